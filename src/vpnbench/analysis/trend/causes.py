"""Why a figure changed: the link or the VPN, and what else changed at that time."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from vpnbench.analysis.trend.attendance import Attendance
from vpnbench.analysis.trend.figures import Figure
from vpnbench.analysis.trend.normal import RECENT_RUNS
from vpnbench.analysis.trend.shifts import LATEST
from vpnbench.analysis.trend.summary import HARMLESS

Cause = Literal["link", "vpn", "both", "unknown"]
# A start that was found by a fit may be this many runs off.
_SLACK, _STABLE = 2, 3


@dataclass(frozen=True)
class Blame:
    cause: Cause
    direct: tuple[float, float] | None = None  # The same figure without a VPN, before and now.


@dataclass(frozen=True)
class Coincidence:
    what: str
    old: str
    new: str
    run: int


def blame(figure: Figure, figures: Sequence[Figure]) -> Blame:
    """The link is the cause where `direct` moved at least half as far in the same runs."""
    assert figure.shift
    if figure.is_direct:
        return Blame("link")
    if figure.metric.has_baseline:
        return Blame("vpn")  # The cost of `direct` has been taken out of it.
    direct = next((one for one in figures if one.is_direct and one.key[:3] == figure.key[:3]), None)
    if not (direct and direct.track.normal):
        return Blame("unknown")
    shift = figure.shift
    # A slide may have begun with the history, and then its first runs stand for what was before.
    spans = (
        [*shift.before, *shift.since][: max(len(shift.before), LATEST)][-RECENT_RUNS:],
        shift.since[-LATEST:],
    )
    before, since = ([run for run in span if run in direct.means] for span in spans)
    if not (before and since):
        return Blame("unknown")
    levels = {
        one.is_direct: [median(one.means[run] for run in span) for span in (before, since)]
        for one in (figure, direct)
    }
    (old, new), (direct_old, direct_new) = levels[False], levels[True]
    error = math.sqrt(direct.track.normal.variance * (1 / len(before) + 1 / len(since)))
    # A link adds its delay and loss to every target, and scales their rates.
    if figure.is_ratio and direct.is_ratio and figure.metric.role != "latency":
        own, bare = math.log(new / old), math.log(direct_new / direct_old)
        has_moved = abs(bare) > direct.track.least_change
    else:
        own, bare = new - old, direct_new - direct_old
        error *= abs(direct_old) if direct.is_ratio else 1
        has_moved = abs(bare) > abs(own) / 4
    own, bare = abs(own), bare * math.copysign(1, own)
    cause: Cause = "unknown"
    if bare >= own / 2 and bare > 2 * error:
        cause = "link"
    elif bare < own / 2 and own - bare > 2 * error:
        cause = "both" if has_moved and bare > 3 * error else "vpn"
    return Blame(cause, (direct_old, direct_new))


def coincidences(
    attendance: Attendance, link: str, target: str, since: int, is_slide: bool = False
) -> Iterator[Coincidence]:
    """Facts that had held, and then changed at about the start; during a slide, at any time in it."""
    own = attendance.places_of(link, target)
    runs, start = [attendance.runs[place] for place in own], bisect_left(own, since)
    others = tuple(
        f"{name} " for name in runs[-1].vpns if name != target and not target.startswith(f"{name} ")
    )
    first = max(start - _SLACK, 1)
    places = range(first, len(runs) if is_slide else min(start + _SLACK + 1, len(runs)))
    for what in (what for what in runs[-1].facts if not what.startswith(others)):
        held = {run.facts[what] for run in runs[max(first - _STABLE, 0) : first] if what in run.facts}
        if len(held) == 1 and runs[-1].facts[what] not in {*held, HARMLESS}:
            (old,) = held
            changed = [place for place in places if runs[place].facts.get(what, old) != old]
            if changed and len({run.facts.get(what) for run in runs[first : start + 1]} - {None}) <= 2:
                yield Coincidence(what, old, runs[changed[0]].facts[what], own[changed[0]])
