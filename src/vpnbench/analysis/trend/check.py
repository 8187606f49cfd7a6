"""One check: the newest run judged against those before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from vpnbench.analysis.trend.causes import Blame, Coincidence, blame, coincidences
from vpnbench.analysis.trend.figures import Figure, follow_figures
from vpnbench.analysis.trend.lineage import lineage
from vpnbench.analysis.trend.outages import Outage, find_outages
from vpnbench.analysis.trend.summary import Key, Outcomes, Point, RunSummary
from vpnbench.errors import RefusalError

Status = Literal["alarm", "ok", "too little history"]


@dataclass(frozen=True)
class Finding:
    """A figure that has shifted, either way."""

    figure: Figure
    since: int
    blame: Blame
    coincidences: list[Coincidence]


@dataclass(frozen=True)
class Unreached:
    """`watch` could make no run."""

    reason: str
    since: datetime


@dataclass(frozen=True)
class Check:
    threshold: float
    runs: Sequence[RunSummary] = ()
    figures: Sequence[Figure] = ()
    findings: Sequence[Finding] = ()
    outages: Sequence[Outage] = ()
    left_out: int = 0  # Runs from elsewhere.
    remarks: Sequence[str] = ()  # Of whoever asked for the check.
    unreached: Unreached | None = None  # With it, the runs and figures are only the past.
    unmet: Sequence[str] = ()  # Needs that --fail-unmet insists on.

    @property
    def regressions(self) -> list[Finding]:
        return [one for one in self.findings if one.figure.is_regression]

    @property
    def status(self) -> Status:
        if self.unreached or self.outages or self.regressions or self.unmet:
            return "alarm"
        return (
            "ok" if any(one.may_alarm and one.track.normal for one in self.figures) else "too little history"
        )

    @property
    def earlier_runs(self) -> int:
        """The most that any figure has."""
        return max((len(one.means) - 1 for one in self.figures if one.may_alarm), default=0)

    @property
    def troubled(self) -> list[tuple[str, Outcomes]]:
        """Targets that lack trials in the newest run, short of an outage."""
        whole = ((key, own) for key, own in self.runs[-1].outcomes.items() if not key[2]) if self.runs else ()
        return [
            (key[1], own) for key, own in whole if key[:2] not in self._down and (own.failed or not own.ok)
        ]

    @property
    def gone(self) -> dict[Key, Point]:
        """What the run before measured and the newest did not, short of an outage."""
        earlier = self.runs[-2].points if self.runs[1:] else {}
        missing = (key for key in earlier if key not in self.runs[-1].points)
        return {key: earlier[key] for key in missing if (key.link, key.target) not in self._down}

    @property
    def _down(self) -> set[tuple[str, str]]:
        return {(one.link, one.target) for one in self.outages}

    @property
    def all_coincidences(self) -> list[Coincidence]:
        found = [one for finding in self.regressions for one in finding.coincidences]
        found += (one for outage in self.outages for one in self.outage_coincidences(outage))
        return sorted({(one.what, one.run): one for one in found}.values(), key=lambda one: one.run)

    def outage_coincidences(self, outage: Outage) -> list[Coincidence]:
        return list(coincidences(self.runs, outage.target, outage.since))


def check_newest(summaries: Sequence[RunSummary], threshold: float) -> Check:
    if not summaries:
        return Check(threshold)
    runs = lineage(sorted(summaries, key=lambda run: run.started))
    _check_can_be_judged(runs)
    figures = follow_figures(runs, threshold)
    findings = [
        Finding(
            one,
            one.shift.since[0],
            blame(one, figures),
            list(coincidences(runs, one.key.target, one.shift.since[0], one.shift.shape == "slide")),
        )
        for one in figures
        if one.shift
    ]
    return Check(threshold, runs, figures, findings, list(find_outages(runs)), len(summaries) - len(runs))


def _check_can_be_judged(runs: Sequence[RunSummary]) -> None:
    newest = runs[-1]
    if runs[1:] and runs[-2].started == newest.started:
        raise RefusalError(
            f"runs {runs[-2].run_id!r} and {newest.run_id!r} have the same start, so neither is the newest.",
            "Give their times of day too, as in 2026-03-31 14:00.",
        )
    if runs[1:] and runs[-2].has_vpn and not newest.has_vpn:
        raise RefusalError(
            f"the newest run, {newest.run_id!r}, has no figure of any VPN, though the run before it has.",
            "Make another run. To judge only the link, add --where target=direct.",
        )
