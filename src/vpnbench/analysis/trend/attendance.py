"""Tell what has gone missing from what only has runs of its own, or a slower pace."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from itertools import pairwise

from vpnbench.analysis.trend.normal import RECENT_RUNS
from vpnbench.analysis.trend.summary import RunSummary

_USUALLY = 0.75
_PATIENCE = 1.5  # In longest pauses.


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
        """Of something that these runs had: its time has passed, or a run like them came without it."""
        if (last := places[-1]) == len(self.runs) - 1:
            return False
        if is_late([self.runs[place].started for place in places[-RECENT_RUNS:]], self.runs[-1].started):
            return True
        own, span = set(places), range(places[0], last + 1)
        for later in set(self._vpns[last + 1 :]):
            alike = [place for place in span if not later or later & self._vpns[place]][-RECENT_RUNS:]
            if alike and len(own.intersection(alike)) >= _USUALLY * len(alike):
                return True
        return False


def is_late(times: Sequence[datetime], then: datetime) -> bool:
    pauses = [later - earlier for earlier, later in pairwise(times)]
    return then > times[-1] and (not pauses or then - times[-1] > _PATIENCE * max(pauses))
