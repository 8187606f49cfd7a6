"""The kernel's own account of TCP connections, as `ss -Htin` prints it."""

import re
from dataclasses import dataclass

from vpnbench.nodes.node import read_time

COMMAND = ("ss", "-Htin", "state", "established")
_FULL_BUFFER, _LITTLE_UNSENT = 0.6, 0.05


@dataclass(frozen=True)
class Sockets:
    """Sums over the connections that were listed. ss leaves out a figure that is 0."""

    text: str

    def total(self, field: str) -> int:
        return sum(map(int, re.findall(rf"\b{field}:(\d+)", self.text)))

    @property
    def retransmits(self) -> int:
        return sum(map(int, re.findall(r"\bretrans:\d+/(\d+)", self.text)))

    @property
    def unacknowledged_bytes(self) -> int:
        return sum(map(int, re.findall(r"^\d+\s+(\d+)\s", self.text, re.MULTILINE)))

    @property
    def acknowledged_bytes(self) -> int:
        """With those that wait at the receiver for a lost packet before them."""
        return sum(one.total("bytes_acked") + one.total("sacked") * one.total("mss") for one in self._each)

    @property
    def has_lost_packets(self) -> bool:
        return bool(self.retransmits or self.total("sacked"))

    @property
    def window_limited_ms(self) -> int:
        return self.total("rwnd_limited") + self.total("sndbuf_limited")

    @property
    def is_out_of_buffer(self) -> bool:
        """Nearly all that a send buffer takes is in flight. It needs `--memory`.

        A writer wakes only when a third of the buffer is free, and the kernel counts little of that wait."""
        sizes = re.findall(r"\btb(\d+),f\d+,w(\d+)", self.text)
        is_full = any(int(used) >= _FULL_BUFFER * int(size) for size, used in sizes)
        return is_full and self.total("notsent") < _LITTLE_UNSENT * self.unacknowledged_bytes

    @property
    def round_trip_s(self) -> float:
        return max(map(float, re.findall(r"\brtt:([\d.]+)/", self.text)), default=0) / 1000

    def seconds_since(self, event: str) -> list[float]:
        """For each connection: `lastrcv` is its last data, and `lastack` its last acknowledgement."""
        return [one.total(event) / 1000 for one in self._each]

    @property
    def _each(self) -> list["Sockets"]:
        return [Sockets(line) for line in self.text.splitlines() if line[:1].isspace()]

    @property
    def congestion_control(self) -> str:
        """That of the connection that sent most, and so not iperf3's control connection."""
        found = re.findall(r"^\s+(\w+) .*?\bbytes_acked:(\d+)", self.text, re.MULTILINE)
        return str(max(found, key=lambda one: int(one[1]), default=[""])[0])


def stamped_sockets(text: str) -> tuple[float, Sockets] | None:
    """From library.sh's `stamped`, with the node's own time. None if ss failed."""
    listing, is_stamped, stamp = text.rpartition("clock ")
    return (read_time(stamp), Sockets(listing)) if is_stamped else None
