"""How the trials of one workload are cut into slices, which take turns and so meet the same noise."""

import math
from functools import cached_property
from statistics import median

from vpnbench.model.formulas.settling import RESUMING_ROUND_TRIPS
from vpnbench.model.plan import AUTO, MOST_SLICES, Slices, Workload

# A sender that was held needs about this long to be back at its rate. A slice shorter than the usual one
# tells no more for its time, and the looks at its edges take a larger share of it.
_SHORTEST_SETTLING_S, _USUAL_S, _SHORTEST_S = 0.05, 0.2, 0.1
_LONGEST_SETTLING_S = 3
# iperf3 gives a silent peer up after 120 s, which two turns of every other target must stay under.
LONGEST_TURN_S, MOST_TARGETS = 5, 8
_MOST_CHOSEN, _LEAST_MEASURED = 100, 0.8
_REQUESTS = 8  # To each node, for a slice.


class Slicing:
    """Shared by the trials that take turns. Their first slices show how full the queues get, and the later
    ones follow from that."""

    def __init__(
        self, workload: Workload, asked: Slices, is_tcp: bool, rtt_s: float = 0, control_s: float = 0
    ) -> None:
        self._duration, self._asked = workload.duration, asked
        self.least_settling_s = max(_SHORTEST_SETTLING_S, RESUMING_ROUND_TRIPS * rtt_s) if is_tcp else 0
        self._handling_s = rtt_s + _REQUESTS * control_s
        self.planned = self._count(self.least_settling_s)
        self.first_s = workload.duration / self.planned
        # The later slices' settling is part of the warm-up. The rest of it comes before the first.
        later_s = (self.planned - 1) * self.least_settling_s
        self.warmup_s = max(workload.warmup - later_s, self.least_settling_s)
        self.round_trips_s: list[float] = []
        self.drains_s: list[float] = []

    @property
    def least_seconds(self) -> float:
        """For which a trial's traffic flows."""
        return self.warmup_s + (self.planned - 1) * self.least_settling_s + self._duration

    @cached_property
    def later(self) -> list[tuple[float, float]]:
        """For each later slice, the seconds that it settles for and those that it is measured for."""
        settling_s = self.settling_s(median(self.round_trips_s))
        count = max(
            self._count(settling_s + median(self.drains_s)) - 1,
            math.ceil((self._duration - self.first_s) / LONGEST_TURN_S),
        )
        return [(settling_s, (self._duration - self.first_s) / count)] * count

    def settling_s(self, loaded_round_trip_s: float) -> float:
        return max(
            self.least_settling_s, min(RESUMING_ROUND_TRIPS * loaded_round_trip_s, _LONGEST_SETTLING_S)
        )

    def _count(self, unmeasured_s: float) -> int:
        """Left to itself, it makes a slice about as long as all that goes with it."""
        if self._asked == AUTO:
            cost_s = unmeasured_s + self._handling_s
            wanted = min(self._fitting(max(_USUAL_S, _LEAST_MEASURED * cost_s)), _MOST_CHOSEN)
        else:
            wanted = min(int(self._asked), self._fitting(_SHORTEST_S))
        fewest = math.ceil(self._duration / LONGEST_TURN_S)
        fits = fewest <= (_MOST_CHOSEN if self._asked == AUTO else MOST_SLICES)
        return max(wanted, fewest) if wanted > 1 and fits else 1

    def _fitting(self, length_s: float) -> int:
        return math.floor(round(self._duration / length_s, 6))
