"""Whether TCP filled the link, by evidence. The answer and the findings both ask here, and so agree."""

import math
from dataclasses import dataclass
from statistics import fmean

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.groups import Group
from vpnbench.analysis.observation import Observation
from vpnbench.model.formulas.settling import is_long
from vpnbench.model.link import TCP_HEADERS
from vpnbench.model.run import SeveralStreams
from vpnbench.model.trial import PATH_RTT, RELAYED_PATH, Trial
from vpnbench.model.units import BITS_PER_MBIT
from vpnbench.workloads.catalog import load_of

# Framing alone leaves a VPN 95% of what the bare link carries, and 91% of the link's rate.
_SHARE_OF_DIRECT, _FULL_SHARE_OF_RATE = 0.9, 0.86
# A relay adds TLS and a TCP of its own, which leave 85% of the rate.
_RELAYED_SHARE_OF_RATE = 0.8
_MORE = 1.05  # Several streams get more than one, beyond the noise of a single trial.
_WAITING_PCT, _RISING_PCT = 25, 10
LOSS_PCT = 0.3
MOSTLY = 0.5  # What is seen in this share of a result's trials holds for the result.
SATURATED_PCT, BUSY_THREAD_PCT = 85, 80
# A queue adds this share of the idle round trip, and this much more.
_QUEUE_SHARE, _QUEUE_MS = 0.25, 2


def idle_round_trip_s(group: Group) -> float:
    rtt_s = group.trials[0].details.get(PATH_RTT)
    return rtt_s if isinstance(rtt_s, float) else 0


def is_bbr(trial: Trial) -> bool:
    return str(trial.details.get("congestion_control")).startswith("bbr")


def is_relayed(trial: Trial) -> bool:
    return RELAYED_PATH in trial.observed("path") and load_of(trial.kind).keeps_its_path()


def is_on_long_path(group: Group) -> bool:
    return is_long(idle_round_trip_s(group))


def has_queue(group: Group) -> bool:
    idle_ms = 1000 * idle_round_trip_s(group)
    return bool(idle_ms) and group.typical("rtt_p50_ms") > idle_ms * (1 + _QUEUE_SHARE) + _QUEUE_MS


def waits_for_window(group: Group) -> bool:
    return group.typical("window_limited_pct") >= _WAITING_PCT


def _segment_bytes(group: Group) -> int:
    return min((end.mtu or 1500 for end in group.trials[0].ends), default=1500) - TCP_HEADERS


def pct_of_segments(group: Group, count: str) -> float:
    segments = group.typical("received_bytes") / _segment_bytes(group)
    return 100 * group.typical(count) / segments if segments else 0


def is_lossy(group: Group) -> bool:
    """On the path: neither in the ends' own queues, nor in one that TCP itself filled."""
    if (
        has_queue(group)
        or group.typical("tun_drops") + group.typical("udp_drops") >= group.typical("retransmits") / 2
    ):
        return False
    share, rtt_s = pct_of_segments(group, "retransmits") / 100, idle_round_trip_s(group)
    if not (share and is_on_long_path(group)):
        return 100 * share >= LOSS_PCT
    # On a long path far less is enough. By Mathis's formula, this is about what such loss leaves a stream.
    left_mbps = 1.22 * 8 * _segment_bytes(group) / rtt_s / math.sqrt(share) / BITS_PER_MBIT
    return left_mbps <= 2 * group.mean.value


def is_rising(group: Group) -> bool:
    return group.typical("rise_pct") >= _RISING_PCT and not is_lossy(group)


def keeps_a_core_busy(group: Group) -> bool:
    return any(
        group.typical(f"{role}_core_pct") >= SATURATED_PCT
        or group.typical(f"{role}_thread_pct") >= BUSY_THREAD_PCT
        for role in ("hub", "spoke")
    )


@dataclass(frozen=True)
class Fullness:
    """Of one comparison of TCP throughputs."""

    comparison: Comparison
    given_mbps: float | None  # The rate that was set or stated, in the workload's direction.
    several: SeveralStreams | None
    measured_mbps: float | None  # The rate that a long transfer found.

    @property
    def rate_mbps(self) -> float | None:
        return min(filter(None, (self.given_mbps, self.measured_mbps)), default=None)

    @property
    def _yardstick(self) -> Group | None:
        return self.comparison.group(self.several.target) if self.several else self.comparison.direct

    @property
    def needs_several(self) -> bool:
        """Whether several streams got clearly more than this workload did."""
        if not (self.several and (group := self._yardstick)):
            return False
        enough = _MORE if waits_for_window(group) else 1 / _SHARE_OF_DIRECT
        return self.several.throughput_mbps > enough * group.mean.value

    def has_cores_to_spare(self, group: Group) -> bool:
        """The same hosts carried more in several streams, and this target gets what one stream did."""
        own = self._yardstick
        return bool(self.needs_several and own and group.mean.value >= _SHARE_OF_DIRECT * own.mean.value)

    def is_behind_direct(self, group: Group) -> bool:
        direct, own = self.comparison.direct, group.typical("throughput_mbps")
        return bool(direct and own < _SHARE_OF_DIRECT * direct.typical("throughput_mbps"))

    def by_rate(self, group: Group) -> Observation | None:
        """The evidence that the rate is known and reached, if it is."""
        if not self.rate_mbps or (self.needs_several and waits_for_window(group)):
            return None
        share = group.typical("throughput_mbps") / self.rate_mbps
        least = (
            _RELAYED_SHARE_OF_RATE if fmean(map(is_relayed, group.trials)) >= MOSTLY else _FULL_SHARE_OF_RATE
        )
        code = "link_rate.outrun" if self.measured_mbps and share > 1 else "link_rate.reached"
        rate = self.rate_mbps, self.rate_mbps == self.given_mbps
        return Observation(code, share=share, rate=rate) if share >= least else None

    @property
    def is_surely_full(self) -> bool:
        """However busy the hosts are: a queue stands on the path, and several streams get no more."""
        return bool(self.several and (own := self._yardstick) and own.is_direct and has_queue(own))

    def by_signs(self, group: Group) -> Observation | None:
        """Evidence that holds unless a host is the limit."""
        if self.needs_several or is_rising(group):
            return None
        if not (yardstick := self._yardstick) or group is yardstick:
            return self._own_signs(group)
        is_full = self.by_rate(yardstick) or self._own_signs(yardstick)
        # Medians, so that a few disturbed trials do not hide what limits the rest.
        own, full = group.typical("throughput_mbps"), yardstick.typical("throughput_mbps")
        if is_full and own >= _SHARE_OF_DIRECT * full > 0:
            return Observation("link_rate.like_full", share=own / full, full=yardstick.name)
        return None

    def _own_signs(self, group: Group) -> Observation | None:
        if self.several and group is self._yardstick:
            return Observation("link_rate.streams", several=self.several)
        # Without the bare link beside it, a VPN's queue may be its own.
        if not self.rate_mbps and group.is_direct and has_queue(group):
            idle, loaded = 1000 * idle_round_trip_s(group), group.typical("rtt_p50_ms")
            return Observation("link_rate.queue", idle_ms=idle, loaded_ms=loaded)
        return None

    def by_likeness(self) -> Observation | None:
        """Targets that cost very different work all get the same, and nothing else explains that."""
        direct, means = self.comparison.direct, [group.mean.value for group in self.comparison.rivals]
        if not (direct and means):
            return None
        if min(means) < _SHARE_OF_DIRECT * direct.mean.value or max(means) > 1.1 * direct.mean.value:
            return None
        is_held_back = self.needs_several or waits_for_window(direct) or is_lossy(direct) or is_rising(direct)
        if self.by_rate(direct) or self.by_signs(direct) or not (self.rate_mbps or is_held_back):
            return Observation("link_rate.alike", mbps=direct.mean.value)
        return None

    @property
    def is_filled_by_all(self) -> bool:
        rivals = self.comparison.rivals
        return bool(self.by_likeness() or (rivals and all(map(self.by_rate, rivals))))
