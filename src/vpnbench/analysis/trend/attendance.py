"""Tell what has gone missing from what only has runs of its own, or a slower pace."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from statistics import fmean, pstdev

from vpnbench.analysis.trend.normal import FEWEST_RUNS, RECENT_RUNS
from vpnbench.analysis.trend.summary import RunSummary

_USUALLY = 0.75
_DEVIATIONS = 3
_PATIENCE = 1.5  # In usual pauses.


class Attendance:
    def __init__(self, runs: Sequence[RunSummary]) -> None:
        self.runs = runs

    @cached_property
    def _vpns(self) -> list[frozenset[tuple[str, str]]]:
        return [frozenset(one for one in run.subjects if not run.is_direct(one[1])) for run in self.runs]

    @cached_property
    def links_with_vpns(self) -> set[str]:
        """On these, `direct` explains an alarm and raises none."""
        return {link for own in set(self._vpns) for link, _ in own}

    def places_of(self, link: str, target: str) -> list[int]:
        return [place for place, run in enumerate(self.runs) if (link, target) in run.subjects]

    def is_overdue(self, places: Sequence[int]) -> bool:
        """Of something that these runs had: it missed a turn, in a run like them or for too long."""
        recent, last = places[-RECENT_RUNS:], places[-1]
        gaps = [later - earlier for earlier, later in pairwise(recent)] or [1]
        if (absent := len(self.runs) - 1 - last) < _usual(gaps):
            return False
        times, is_chance = [self.runs[place].started for place in recent], absent < _by_chance(gaps)
        return (is_late(times, self.runs[-1].started) and not is_chance) or self._was_left_out(places)

    def was_cut_short(self, link: str, target: str, last: int) -> bool:
        """Since that run, the newest or the target's own latest was interrupted."""
        latest = (self.places_of(link, target)[-1], len(self.runs) - 1) if self.runs[last + 1 :] else ()
        return any(place > last and not self.runs[place].is_finished for place in latest)

    def _was_left_out(self, places: Sequence[int]) -> bool:
        runs, own, span = self.runs, set(places), range(places[0], places[-1] + 1)
        for later in {self._vpns[place] or runs[place].subjects for place in range(span.stop, len(runs))}:
            bare = [place for place in span if not self._vpns[place] and runs[place].subjects == later]
            alike = (bare or [place for place in span if later & runs[place].subjects])[-RECENT_RUNS:]
            if alike and len(own.intersection(alike)) >= _USUALLY * len(alike):
                return True
        return False


def _by_chance(gaps: Sequence[int]) -> float:
    return fmean(gaps) + _DEVIATIONS * pstdev(gaps)


def is_late(times: Sequence[datetime], then: datetime) -> bool:
    pauses = [(later - earlier).total_seconds() for earlier, later in pairwise(times)]
    return (then - times[-1]).total_seconds() > _PATIENCE * _usual(pauses or [0])


def _usual(pauses: Sequence[float]) -> float:
    """The longest that has been reached twice, since one holiday or outage is no schedule."""
    return sorted(pauses)[-2 if len(pauses) >= FEWEST_RUNS else -1]
