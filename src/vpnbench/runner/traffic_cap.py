"""`--max-bytes`: a cap on what hub and spoke send together."""

from collections.abc import Sequence
from dataclasses import dataclass

from vpnbench.errors import CapReachedError, RefusalError
from vpnbench.hosts.network import interface_counters
from vpnbench.model.link import Link
from vpnbench.model.plan import Workload
from vpnbench.model.units import format_bytes
from vpnbench.nodes.node import End
from vpnbench.workloads.catalog import WORKLOADS
from vpnbench.workloads.keys import SIZE

# What a byte of payload can cost on the wire: headers, the tunnel's framing, acknowledgements, retransmits.
_WIRE_FACTOR = 1.35
_OUTER_HEADERS, _UDP_HEADERS, _TCP_HEADERS = 110, 48, 72  # Each with IPv6.
# What is still in flight when a sender learns that it must stop.
_RESERVE_BYTES = 8_000_000
_PROBE_BYTES_PER_S = 100_000


@dataclass(frozen=True)
class Cap:
    """One that is not hard stands for consent that nobody gave, and is only looked at between trials."""

    bytes: int
    is_hard: bool


class TrafficGuard:
    """Counts all that crosses the spokes' interfaces, so their other traffic counts too."""

    def __init__(self, cap: Cap, exits: Sequence[End]) -> None:
        self.cap, self._exits = cap, exits
        self._start = self._crossed()

    def allowance(self, link: Link, workload: Workload, largest_segment: int) -> int | None:
        """The payload that the next trial may send. iperf3 itself stops at it, so no rate can overrun it."""
        if not self.cap.is_hard:
            if self._crossed() - self._start > self.cap.bytes:
                sent = format_bytes(self.cap.bytes)
                cause = f"the link is faster than assumed, and the run has sent over {sent}."
                raise RefusalError(cause, "To go on, add --yes or --max-bytes.")
            return None
        seconds = WORKLOADS[workload.kind].expected_seconds(workload)
        left = (
            self.cap.bytes - (self._crossed() - self._start) - _RESERVE_BYTES - _PROBE_BYTES_PER_S * seconds
        )
        if left < _PROBE_BYTES_PER_S:
            raise CapReachedError(f"what is left of {format_bytes(self.cap.bytes)} is too little for a trial")
        # The headers of small packets outweigh their payload, and TCP may acknowledge each one.
        if WORKLOADS[workload.kind].protocol == "udp":
            size = SIZE.of(workload) or largest_segment
            factor = (size + _OUTER_HEADERS) / max(size - _UDP_HEADERS, 1)
        else:
            factor = (largest_segment + 2 * _OUTER_HEADERS + _TCP_HEADERS) / (largest_segment - _TCP_HEADERS)
        factor = max(factor, _WIRE_FACTOR)
        return round(left / factor * (1 - link.loss_pct / 100))

    def _crossed(self) -> int:
        counters = (interface_counters(end.tools, end.link_interface) for end in self._exits)
        return sum(one.sent + one.received for one in counters)
