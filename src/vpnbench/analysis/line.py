"""Short trials against what the line sustains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from vpnbench.analysis.caveats import Caveat, Kind
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.fullness import fastest_mbps, outruns
from vpnbench.analysis.groups import Group
from vpnbench.model.line import PAYLOAD_SHARE, Sustained
from vpnbench.model.units import significant
from vpnbench.workloads.catalog import load_of

DIRECTIONS = ("up", "down")


@dataclass(frozen=True)
class Line:
    """Of one link. It has no transfers unless the link is a real one."""

    transfers: Sequence[Sustained] = ()

    def mbps(self, direction: str) -> float | None:
        """The payload that the bare link sustained."""
        if direction == "both":
            up, down = map(self.mbps, DIRECTIONS)
            return up and down and up + down
        rates = [one.throughput_mbps for one in self.transfers if one.direction == direction]
        return fmean(filter(None, rates)) if any(rates) else None

    @property
    def lasted_s(self) -> float:
        return min(one.lasted_s for one in self.transfers if one.throughput_mbps)

    def outrun_by(self, comparison: Comparison) -> float | None:
        """Its rate, where that is clearly below these trials of throughput."""
        if comparison.metric.name != "throughput_mbps":
            return None
        sustained = self.mbps(load_of(comparison.scope.kind).direction)
        return sustained if sustained and outruns(comparison, sustained) else None

    def ceiling(self, comparison: Comparison, group: Group) -> float | None:
        """The most that a long transfer gets through this target, where its trials may show more."""
        if not (sustained := self.outrun_by(comparison)):
            return None
        return min(sustained, sustained / PAYLOAD_SHARE / (1 + group.typical("wire_overhead_pct") / 100))

    def in_words(self) -> str:
        rates = [f"{significant(mbps)} Mbit/s {way}" for way in DIRECTIONS if (mbps := self.mbps(way))]
        return " and ".join(rates)

    def caveats(self, throughputs: Sequence[Comparison], where: str) -> Iterator[Caveat]:
        """`where` names the link, if there are several."""
        outrunning = [one for one in throughputs if self.outrun_by(one)]
        if peaks := [
            f"{significant(max(map(fastest_mbps, own)))} Mbit/s {way}"
            for way in DIRECTIONS
            if (own := [one for one in outrunning if load_of(one.scope.kind).direction == way])
        ]:
            yield Caveat(
                Kind.BURST,
                f"The line{where} sustains {self.in_words()}, but short trials got {' and '.join(peaks)}.",
                "It allows a burst, so a long transfer gets less than the trials show.",
                "Needs are judged by the sustained rate.",
            )
        for reason in dict.fromkeys(one.reason for one in self.transfers if not self.mbps(one.direction)):
            ways = " and ".join(
                dict.fromkeys(one.direction for one in self.transfers if one.reason == reason)
            )
            yield Caveat(
                Kind.LINE_UNKNOWN,
                f"What the line{where} sustains {ways} was not measured: {reason.rstrip('.')}.",
                "If it allows a burst, a long transfer gets less than the trials show.",
                "",
            )
