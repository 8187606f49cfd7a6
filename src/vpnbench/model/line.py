"""What a real line sustains. Many allow a burst first, which is all that a short trial sees."""

from collections.abc import Sequence
from dataclasses import dataclass

from vpnbench.model.base import Record
from vpnbench.model.link import ETHERNET_HEADER, ETHERNET_MTU, TCP_HEADERS, Link
from vpnbench.model.units import BITS_PER_MBIT

DIRECTIONS = ("up", "down")
USUAL_LINE_S = 20
# A rate that is given for a line counts whole frames, and TCP delivers this share of them.
PAYLOAD_SHARE = (ETHERNET_MTU - TCP_HEADERS) / (ETHERNET_MTU + ETHERNET_HEADER)
CLEARLY_BELOW = 0.9
Progress = Sequence[tuple[float, int]]  # Seconds, and the bytes that had arrived by then.


class Sustained(Record):
    """One continuous transfer."""

    link: str
    direction: str
    through: str = ""  # A VPN's name, where the bare link is closed.
    throughput_mbps: float | None = None  # None if it could not be measured.
    lasted_s: float = 0
    burst_s: float = 0  # For so long it was faster at first.
    reason: str = ""

    @property
    def rate_bps(self) -> float | None:
        """None through a VPN, which may be slower than the line."""
        if self.through or not self.throughput_mbps:
            return None
        return self.throughput_mbps * BITS_PER_MBIT / PAYLOAD_SHARE


def limit_bps(link: Link, direction: str, measured: Sequence[Sustained]) -> float | None:
    """The most that a link carries for long, by what was set, stated or measured."""
    if direction == "both":
        up, down = (limit_bps(link, way, measured) for way in DIRECTIONS)
        return up and down and up + down
    own = (one.rate_bps for one in measured if (one.link, one.direction) == (link.name, direction))
    return min(filter(None, (link.limit_bps(direction), *own)), default=None)


@dataclass(frozen=True)
class Tail:
    """The end of a transfer, from the last time that its rate fell."""

    mbps: float
    seconds: float
    has_fallen: bool


def tail_of(progress: Progress) -> Tail:
    """A fall is where the bytes are furthest ahead of an even rate."""
    (began, first), (ended, last) = progress[0], progress[-1]
    even = (last - first) / (ended - began)
    place = max(range(len(progress)), key=lambda n: progress[n][1] - even * progress[n][0])
    before, after = progress[: place + 1], progress[place:]
    if before[1:] and after[1:] and _mbps(after) < CLEARLY_BELOW * _mbps(before):
        # The step in which it fell has some of both rates.
        rest = tail_of(after[1:] if after[2:] else after)
        return Tail(rest.mbps, rest.seconds, has_fallen=True)
    return Tail(_mbps(progress), ended - began, has_fallen=False)


def _mbps(progress: Progress) -> float:
    (began, first), (ended, last) = progress[0], progress[-1]
    return 8 * (last - first) / (ended - began) / BITS_PER_MBIT
