"""How long TCP takes to settle. The warm-ups and durations that follow a path's round trip are here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

# From this round trip on, TCP's start and its repairs take a real share of a trial.
_LONG_PATH_S = 0.01
# Slow start reaches a gigabit in these.
SLOW_START_ROUND_TRIPS = 12
# After a pause: BBR remembers a rate for ten, and a link that has been idle lets a burst through.
RESUMING_ROUND_TRIPS = 12
SHORTEST_DURATION_S = 2
# BBR nearly stops for 0.2 s and a round trip or two, from 10 s after it last saw its shortest round trip.
BBR_PERIOD_S = 10
# Below this round trip a trial ends before the first dip, which would cost it under 3.5%.
# From there on the window holds it, as a long transfer does. It mostly comes eight round trips after 10 s.
_DIPS_MATTER_S, _WITH_DIP_WARMUP_S, _WITH_DIP_DURATION_S = 0.12, 4, 9


@dataclass(frozen=True)
class Span:
    round_trips: float = 0
    least_s: float = 0
    is_fine: bool = False  # In tenths of a second. Halves let the meter read the hosts less often.

    def seconds(self, rtt_s: float) -> float:
        exact = max(self.least_s, self.round_trips * rtt_s)
        return round(exact, 1) if self.is_fine else math.ceil(round(2 * exact, 1)) / 2


@dataclass(frozen=True)
class LeastTimes:
    """What a kind of traffic needs on a long path."""

    warmup: Span = Span()
    duration: Span = Span()
    meets_dips: bool = False

    def at(self, rtt_s: float) -> dict[str, float]:
        warmup, duration = self.warmup.seconds(rtt_s), self.duration.seconds(rtt_s)
        if self.meets_dips and rtt_s >= _DIPS_MATTER_S:
            warmup, duration = max(warmup, _WITH_DIP_WARMUP_S), max(warmup, _WITH_DIP_DURATION_S)
        return {"warmup": warmup, "duration": duration}


# By its end, TCP has repaired slow start's overshoot.
WARMUP = Span(16, least_s=1)
FLAT_OUT = LeastTimes(WARMUP, Span(32, SHORTEST_DURATION_S), meets_dips=True)
# The warm-up also lets iperf3 make up for what it could not send during slow start.
PACED = LeastTimes(WARMUP, Span(8, SHORTEST_DURATION_S))
# The upload needs the warm-up to fill the queue.
BESIDE_AN_UPLOAD = LeastTimes(WARMUP, Span(least_s=SHORTEST_DURATION_S))
BRIEF = LeastTimes(Span(WARMUP.round_trips, is_fine=True), Span(8, is_fine=True))
# Until its first answer, mtr probes in bursts.
PROBES = LeastTimes(Span(1, is_fine=True), Span(least_s=1))
# Five pages, of eleven each.
PAGES = LeastTimes(duration=Span(55))
# A little short of the steady state will do for a pilot, whose rate is halved.
ROUGH = LeastTimes(Span(SLOW_START_ROUND_TRIPS, least_s=1), Span(4, least_s=1))
SEVERAL_STREAMS = LeastTimes(WARMUP, Span(12, SHORTEST_DURATION_S))


def is_long(rtt_s: float) -> bool:
    return rtt_s >= _LONG_PATH_S


def is_warmup_short(seconds: float, rtt_s: float) -> bool:
    return max(seconds, 0.1) < SLOW_START_ROUND_TRIPS * rtt_s


def bbr_dip_s(rtt_s: float) -> float:
    """The sending time that one dip costs."""
    return 0.2 + 1.5 * rtt_s


def rise_pct(rates: Sequence[float]) -> float | None:
    """From the first half's median to the second's, which one repair or dip does not move."""
    if not (half := len(rates) // 2):
        return None
    first, second = median(rates[:half]), median(rates[-half:])
    return 100 * (second - first) / max(first, second) if first or second else None
