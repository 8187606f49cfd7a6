"""One check: the latest figures judged against those before them, and what that leaves out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from vpnbench.analysis.observation import Observation
from vpnbench.analysis.trend.attendance import Attendance
from vpnbench.analysis.trend.causes import Blame, Coincidence, blame, coincidences
from vpnbench.analysis.trend.figures import Figure, follow_figures
from vpnbench.analysis.trend.lineage import lineage
from vpnbench.analysis.trend.normal import FEWEST_RUNS
from vpnbench.analysis.trend.outages import Outage, find_outages
from vpnbench.analysis.trend.summary import Outcomes, RunSummary
from vpnbench.analysis.trend.unjudged import misdated, that_matter
from vpnbench.errors import RefusalError
from vpnbench.model.source import Unjudged

Status = Literal["alarm", "incomplete", "ok", "too little history"]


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
    gaps: Sequence[Observation] = ()  # What was left out and may hide an alarm.
    asides: Sequence[Observation] = ()  # What was left out and cannot.
    selection: str = ""  # The flags.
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
            "incomplete" if self.gaps else "too little history" if self.earlier_runs < FEWEST_RUNS else "ok"
        )

    @property
    def watched(self) -> list[Figure]:
        return [one for one in self.figures if one.may_alarm and one.metric.better and not one.is_overdue]

    @property
    def earlier_runs(self) -> int:
        """Of the latest figures, the most that any has. One whose work has changed starts anew, and so
        may hide a drop: then it is the fewest that any of those has."""
        if anew := [one for one in self.watched if len(one.means) <= FEWEST_RUNS < len(one.places)]:
            return min(len(one.means) - 1 for one in anew)
        last = max((one.places[-1] for one in self.watched), default=0)
        return max((len(one.means) - 1 for one in self.watched if one.places[-1] == last), default=0)

    @property
    def has_links(self) -> bool:
        return len({*(one.key.link for one in self.figures), *(one.link for one in self.outages)}) > 1

    @property
    def troubled(self) -> list[tuple[str, Outcomes]]:
        """Targets that lack trials in the newest run, short of an outage."""
        down = {(one.link, one.target) for one in self.outages}
        whole = ((key, own) for key, own in self.runs[-1].outcomes.items() if not key[2]) if self.runs else ()
        return [(key[1], own) for key, own in whole if key[:2] not in down and (own.failed or not own.ok)]

    @property
    def all_coincidences(self) -> list[Coincidence]:
        found = [one for finding in self.regressions for one in finding.coincidences]
        found += (one for outage in self.outages for one in self.outage_coincidences(outage))
        return sorted({(one.what, one.run): one for one in found}.values(), key=lambda one: one.run)

    def outage_coincidences(self, outage: Outage) -> list[Coincidence]:
        found = coincidences(Attendance(self.runs), outage.link, outage.target, outage.since)
        return [] if outage.is_missing else list(found)

    def with_gaps(self, *more: Observation) -> "Check":
        return replace(self, gaps=[*more, *self.gaps])


def check_newest(
    summaries: Sequence[RunSummary], threshold: float, unjudged: Sequence[Unjudged] = ()
) -> Check:
    """Each figure is judged as of the last run that had it."""
    ordered = sorted(summaries, key=lambda run: run.started)
    ahead = misdated(ordered, datetime.now(UTC))
    if not (ordered := ordered[: len(ordered) - len(ahead)]):
        return Check(threshold, gaps=list(map(_left_out, unjudged)))
    attendance = Attendance(runs := lineage(ordered))
    every, outages = follow_figures(attendance, threshold), list(find_outages(attendance))
    down = {(one.link, one.target, one.workload) for one in outages}

    def is_down(figure: Figure) -> bool:
        return any((*figure.key.subject, own) in down for own in ("", figure.key.workload))

    figures = [one for one in every if one.is_established or is_down(one) or not one.is_overdue]
    _check_order(runs, figures)
    gone = [one for one in every if one.is_overdue and not is_down(one)]
    # A short burst may leave no time for probes, and its throughput is still there to be judged.
    missed = [one for one in gone if one.is_established and one.may_alarm and not one.is_under_load]
    latest = {one.key.subject: one.places[-1] for one in sorted(figures, key=lambda one: one.places[-1])}
    oldest = min((latest[one.key.subject] for one in figures if not one.is_overdue), default=-1)
    serious = list(that_matter(unjudged, runs, runs[oldest].started))
    gaps = [
        *(Observation("gap.future", run=one.run_id, started=one.started) for one in ahead[:1]),
        *map(_left_out, serious[-1:]),
        *_of_figures(figures, [one for one in missed if one.metric.better], runs),
    ]
    asides = [_left_out(one) for one in unjudged if not (one.is_unselected or one in serious[-1:])]
    if elsewhere := len(ordered) - len(runs):
        asides.append(Observation("aside.elsewhere", count=elsewhere))
    if rare := [one for one in gone if one not in missed]:
        asides.append(Observation("aside.gone", figures=rare))
    findings = [_finding(one, figures, attendance) for one in figures if one.shift]
    return Check(threshold, runs, figures, findings, outages, gaps, asides)


def _finding(figure: Figure, figures: Sequence[Figure], attendance: Attendance) -> Finding:
    assert figure.shift
    since, is_slide = figure.shift.since[0], figure.shift.shape == "slide"
    found = coincidences(attendance, figure.key.link, figure.key.target, since, is_slide)
    return Finding(figure, since, blame(figure, figures), list(found))


def _left_out(run: Unjudged) -> Observation:
    return Observation("gap.run", started=run.started, cause=run.cause)


def _of_figures(
    figures: Sequence[Figure], missed: Sequence[Figure], runs: Sequence[RunSummary]
) -> Iterator[Observation]:
    if missed and runs[-1].is_finished:
        yield Observation(
            "gap.figures", figures=missed, run=runs[max(o.places[-1] for o in missed) + 1].run_id
        )
    elif missed:
        yield Observation("gap.unfinished", figures=missed)
    if unlike := [one for one in figures if one.may_alarm and one.is_worse_than_other_work]:
        yield Observation(
            "gap.unlike", figures=unlike, run=runs[max(min(one.means) for one in unlike)].run_id
        )
    aimless = [one for one in figures if one.may_alarm and not one.metric.better]
    if moved := [
        one for one in aimless if one.shift or len(aimless) == sum(one.may_alarm for one in figures)
    ]:
        yield Observation("gap.direction", names=[*dict.fromkeys(one.metric.name for one in moved)])


def _check_order(runs: Sequence[RunSummary], figures: Sequence[Figure]) -> None:
    for before, last in ([runs[place] for place in one.places[-2:]] for one in figures if one.places[1:]):
        if before.started == last.started:
            raise RefusalError(
                f"runs {before.run_id!r} and {last.run_id!r} have the same start, so neither is the newest.",
                "Give their times of day too, as in 2026-03-31 14:00.",
            )
