"""One check: the newest run judged against those before it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from vpnbench.analysis.column_metrics import OWN_COLUMN
from vpnbench.analysis.trend.causes import Blame, Coincidence, blame, coincidences
from vpnbench.analysis.trend.figures import Figure, follow_figures
from vpnbench.analysis.trend.lineage import lineage
from vpnbench.analysis.trend.outages import Outage, find_outages
from vpnbench.analysis.trend.summary import RunSummary
from vpnbench.errors import RefusalError

Status = Literal["alarm", "ok", "too little history"]
_MOST_NAMED = 6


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
    notes: Sequence[str] = ()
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
    outages = list(find_outages(runs))
    notes = list(_notes(runs, len(summaries) - len(runs), figures, outages))
    return Check(threshold, runs, figures, findings, outages, notes)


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


def _notes(
    runs: Sequence[RunSummary], left_out: int, figures: Sequence[Figure], outages: Sequence[Outage]
) -> Iterator[str]:
    newest, down = runs[-1], {(one.link, one.target) for one in outages}
    if left_out:
        yield (
            f"Left out: {left_out} of the runs, because they were made on another testbed, topology, link or "
            "pair of machines than the newest one."
        )
    for (link, target, workload), own in newest.outcomes.items():
        if not workload and (link, target) not in down and (own.failed or not own.ok):
            total = own.ok + own.failed + own.skipped
            what = f"{own.failed} of {total} trials failed" if own.failed else "every trial was skipped"
            yield f"{target}: {what} in the newest run: {own.reason.rstrip('.')}."
    gone = {
        f"{key.target} ({point.subject})" if key.target in newest.vpns else key.target: None
        for key, point in (runs[-2].points.items() if runs[1:] else ())
        if key not in newest.points and (key.link, key.target) not in down
    }
    if gone:
        more = ", and more" * (len(gone) > _MOST_NAMED)
        names = ", ".join([*gone][:_MOST_NAMED])
        yield f"The run before measured these, and the newest did not: {names}{more}."
    if own_columns := {
        one.metric.name: one.metric.better for one in figures if one.metric.meaning == OWN_COLUMN
    }:
        ways = "; ".join(f"{name}: {better} is better" for name, better in own_columns.items())
        yield f"In the table's own columns ({ways}), --metric and --better set the direction."
