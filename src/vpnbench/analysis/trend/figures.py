"""Each figure, with its history and what has become of it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal

from vpnbench.analysis.statistics.verdict import LARGEST_LOG
from vpnbench.analysis.trend.attendance import Attendance
from vpnbench.analysis.trend.normal import FEWEST_RUNS, RECENT_RUNS, Track
from vpnbench.analysis.trend.shifts import LATEST, Shift, find_shifts
from vpnbench.analysis.trend.summary import Key, Point
from vpnbench.model.metrics import FELT_LOSS_PCT, Metric
from vpnbench.workloads.catalog import family

Verdict = Literal["worse", "better", "changed", "steady", "too little history", "not measured"]
_FELT_UNDER_LOAD_MS = 10


@dataclass(frozen=True, eq=False)
class Figure:
    key: Key
    metric: Metric
    kind: str  # Of its workload.
    is_direct: bool
    may_alarm: bool
    means: Mapping[int, float]  # By the run's place in the history.
    is_ratio: bool
    track: Track
    places: Sequence[int]  # Of the runs that had it, also those whose work was not like the last one's.
    is_overdue: bool
    is_worse_than_other_work: bool  # Which it did before, and with which it cannot be compared.
    shift: Shift | None = None

    @property
    def is_established(self) -> bool:
        return len(self.places) >= FEWEST_RUNS

    @property
    def is_under_load(self) -> bool:
        return _is_under_load(self.metric, self.kind)

    @property
    def verdict(self) -> Verdict:
        if self.is_overdue and not self.is_worse:
            return "not measured"
        if not self.track.normal:
            return "too little history"
        if self.shift and not self.metric.better:
            return "changed"
        return "steady" if not self.shift else "worse" if self.shift.size > 0 else "better"

    @property
    def is_regression(self) -> bool:
        return self.may_alarm and self.is_worse

    @property
    def is_worse(self) -> bool:
        is_stale = self.is_overdue and self.is_under_load  # It may never be measured again, and need not be.
        return bool(self.metric.better and self.shift and self.shift.size > 0 and not is_stale)

    @property
    def newest(self) -> float:
        return self.means[max(self.means)]

    @property
    def normal(self) -> float | None:
        known = self.track.normal
        return None if not known else self.measured(self.shift.normal if self.shift else known.level)

    @property
    def now(self) -> float:
        """Where it stands: after a shift, by the latest runs together."""
        return self.measured(self.shift.now) if self.shift else self.newest

    @property
    def change(self) -> float | None:
        """As a share of the normal."""
        return (self.now - self.normal) / abs(self.normal) if self.normal else None

    @property
    def alarm_at(self) -> float | None:
        """What the newest run had to pass, to be an alarm by itself."""
        known = self.track.normal
        if not (known and self.may_alarm and self.metric.better) or (
            self.shift and self.shift.normal != known.level
        ):
            return None  # A fitted change has a normal of its own.
        return self.measured(known.level + self.track.reach)

    def measured(self, value: float) -> float:
        """From the track's scale back to the metric's unit."""
        value *= _sign(self.metric)
        return math.exp(min(value, LARGEST_LOG)) if self.is_ratio else value


def follow_figures(attendance: Attendance, threshold: float) -> list[Figure]:
    """Each as of the last run that had it. Those of the newest run are first."""
    places: dict[Key, list[int]] = defaultdict(list)
    for place, run in enumerate(runs := attendance.runs):
        for key in run.points:
            places[key].append(place)
    latest = [runs[last] for last in sorted({own[-1] for own in places.values()}, reverse=True)]
    order = [*dict.fromkeys(name for run in latest for name in run.vpns)]
    charts = {one: n for n, one in enumerate(dict.fromkeys(key[:3] for run in latest for key in run.points))}
    keys = sorted(places, key=lambda key: (charts[key[:3]], order.index(key.target)))
    figures = [_figure(key, places[key], attendance, threshold) for key in keys]
    alarming = sum(one.may_alarm and _may_stray(one.track) for one in figures)
    shifts = find_shifts([one.track for one in figures], alarming)
    return [replace(one, shift=shift) for one, shift in zip(figures, shifts, strict=True)]


def _may_stray(track: Track) -> bool:
    """A figure that has never moved, such as no loss, takes no share of the risk."""
    earlier = list(track.values.values())[:-1]
    return len(earlier) >= FEWEST_RUNS and max(earlier) - min(earlier) > track.least_change / 20


def _figure(key: Key, places: list[int], attendance: Attendance, threshold: float) -> Figure:
    runs = attendance.runs
    last, is_direct = runs[places[-1]].points[key], runs[places[-1]].is_direct(key.target)
    points = {place: point for place in places if (point := runs[place].points[key]).is_like(last)}
    means = {place: point.mean for place, point in points.items()}
    metric = last.metric
    is_ratio = metric.margin is None and metric.role != "loss" and min(means.values()) > 0
    track = _track(points, last, is_ratio, threshold)
    track.family = f"{metric.name} {_is_under_load(metric, last.kind)} {is_ratio} {is_direct}"
    track.has_direction = bool(metric.better)
    former = [runs[place].points[key].mean for place in places if place < min(means)][-RECENT_RUNS:]
    was, now = median(former or [0]), median([*means.values()][-LATEST:])
    is_worse = len(former) >= FEWEST_RUNS and _sign(metric) * (now - was) > max(
        threshold * abs(was), _felt(last)
    )
    may_alarm = not (is_direct and key.link in attendance.links_with_vpns)
    is_overdue = attendance.is_overdue(places) or attendance.was_cut_short(key.link, key.target, places[-1])
    return Figure(
        key, metric, last.kind, is_direct, may_alarm, means, is_ratio, track, places, is_overdue, is_worse
    )


def _is_under_load(metric: Metric, kind: str) -> bool:
    return metric.role == "latency" and metric.unit == "ms" and family(kind) == "tcp"


def _felt(point: Point) -> float:
    if _is_under_load(metric := point.metric, point.kind):
        return _FELT_UNDER_LOAD_MS
    return FELT_LOSS_PCT if metric.role == "loss" else metric.margin or metric.least_margin


def _track(points: Mapping[int, Point], last: Point, is_ratio: bool, threshold: float) -> Track:
    metric = last.metric
    sign, is_loss = _sign(metric), metric.role == "loss"
    typical = abs(median(point.mean for point in list(points.values())[:FEWEST_RUNS]))
    felt = _felt(last)
    if not is_ratio:
        values = {place: sign * point.mean for place, point in points.items()}
        errors = {place: point.error for place, point in points.items()}
        bests = {place: sign * point.best for place, point in points.items()}
        # A light run sends few probes, so one that is lost is already a point or more.
        return Track(
            values, errors, bests, max(threshold * typical, felt), least_noise=FELT_LOSS_PCT * is_loss
        )
    share = max(threshold, felt / typical)
    return Track(
        {place: sign * math.log(point.mean) for place, point in points.items()},
        # Not of its own mean alone, or a collapse, which is erratic, would excuse itself.
        {place: point.error / max(point.mean, typical) for place, point in points.items()},
        {
            place: sign * math.log(point.best) if point.best > 0 else -math.inf
            for place, point in points.items()
        },
        math.log1p(share) if sign > 0 else -math.log1p(-min(share, 0.999)),
    )


def _sign(metric: Metric) -> int:
    return 1 if metric.better == "lower" else -1
