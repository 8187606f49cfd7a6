"""Short trials against what the line sustains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.findings.fullness import keeps_a_core_busy
from vpnbench.analysis.groups import Group
from vpnbench.analysis.observation import Observation
from vpnbench.model.line import CLEARLY_BELOW, DIRECTIONS, PAYLOAD_SHARE, Sustained
from vpnbench.workloads.catalog import load_of

_FAR_BELOW = 0.5


@dataclass(frozen=True)
class Line:
    """Of one link. It has no transfers unless the link is a real one."""

    transfers: Sequence[Sustained] = ()

    @property
    def through(self) -> str:
        """The VPN that carried the transfers, if the bare link did not."""
        return next((one.through for one in self.transfers), "")

    def mbps(self, direction: str) -> float | None:
        """The payload that it sustained."""
        if direction == "both":
            up, down = map(self.mbps, DIRECTIONS)
            return up and down and up + down
        rates = [
            one.throughput_mbps
            for one in self.transfers
            if (one.direction, one.through) == (direction, self.through)
        ]
        return fmean(filter(None, rates)) if any(rates) else None

    @property
    def lasted_s(self) -> float:
        return min(one.lasted_s for one in self.transfers if one.throughput_mbps)

    def outrun_by(self, comparison: Comparison) -> float | None:
        """Its rate, where that is clearly below these trials of throughput."""
        if comparison.metric.name != "throughput_mbps":
            return None
        # Where the hosts are the limit, the rate varies without any burst.
        below = _FAR_BELOW if self._is_busy(comparison) else CLEARLY_BELOW
        sustained = self._beside(comparison)
        return sustained if sustained and sustained < below * self._peak_mbps(comparison) else None

    def rate_mbps(self, comparison: Comparison) -> float | None:
        """In whole frames. None if the hosts or the VPN may have held the transfer back."""
        sustained, carrier = self._beside(comparison), self._carrier(comparison)
        if not sustained or ((self.through or self._is_busy(comparison)) and not self.outrun_by(comparison)):
            return None
        return sustained * _with_headers(carrier) if self.through and carrier else sustained / PAYLOAD_SHARE

    def ceiling(self, comparison: Comparison, group: Group) -> float | None:
        """The most that a long transfer gets through this target, where its trials may show more."""
        if not (self.outrun_by(comparison) and (rate := self.rate_mbps(comparison))):
            return None
        return rate / _with_headers(group)

    def may_be_trusted_for(self, comparison: Comparison, mbps: float) -> bool:
        """False where the transfers failed, or went through a VPN and did not reach that rate."""
        sustained = self._beside(comparison)
        return not self.transfers or bool(sustained and (sustained >= mbps or not self.through))

    def _beside(self, comparison: Comparison) -> float | None:
        return self.mbps(load_of(comparison.scope.kind).direction)

    def _carrier(self, comparison: Comparison) -> Group | None:
        return comparison.group(self.through) if self.through else comparison.direct

    def _is_busy(self, comparison: Comparison) -> bool:
        return bool((carrier := self._carrier(comparison)) and keeps_a_core_busy(carrier))

    def _peak_mbps(self, comparison: Comparison) -> float:
        """A VPN's transfer says nothing against the trials of a faster one."""
        groups = (group for group in comparison.groups if self.through in ("", group.name))
        return max((group.mean.value for group in groups), default=0)

    @property
    def rates(self) -> dict[str, float]:
        return {way: mbps for way in DIRECTIONS if (mbps := self.mbps(way))}

    def caveats(self, throughputs: Sequence[Comparison]) -> Iterator[Observation]:
        outrunning = [one for one in throughputs if self.outrun_by(one)]
        if peaks := {
            way: max(map(self._peak_mbps, own))
            for way in DIRECTIONS
            if (own := [one for one in outrunning if load_of(one.scope.kind).direction == way])
        }:
            yield Observation("burst", rates=self.rates, through=self.through, peaks=peaks)
        missing = [one for one in self.transfers if one.reason and not self.mbps(one.direction)]
        for reason in dict.fromkeys(one.reason for one in missing):
            ways = dict.fromkeys(one.direction for one in missing if one.reason == reason)
            yield Observation("line_unknown", ways=ways, reason=reason)


def _with_headers(group: Group) -> float:
    """Bytes on the line for each byte of payload."""
    return max(1 / PAYLOAD_SHARE, 1 + group.typical("wire_overhead_pct") / 100)
