"""Looks at a whole trial's connections while they run, for what the kernel knows and iperf3 does not."""

import secrets
from collections.abc import Callable
from statistics import fmean

from vpnbench.hosts.counters.netstat import FILES, parse_netstat, uncounted_header
from vpnbench.hosts.counters.sockets import COMMAND, Sockets, stamped_sockets
from vpnbench.hosts.ping import ip_header
from vpnbench.model.link import TIMESTAMPED_TCP_HEADER
from vpnbench.model.trial import WIRE_BYTES, WIRE_PAYLOAD_BYTES
from vpnbench.model.units import BITS_PER_MBIT
from vpnbench.nodes.node import Node
from vpnbench.workloads.load import Direction, Measurement, Path

_Look = tuple[float, Sockets]  # With the node's own time.
_OF_CONTROL = 10  # More segments than iperf3's control connection has.
_BUNDLED = 1.02  # So many more bytes arrived than the counted segments can hold.


class Looks:
    """One in the middle of the window. Where repairs are slow, one more at each of its edges."""

    def __init__(self, path: Path, direction: Direction, has_edges: bool) -> None:
        self._path, self._direction, self._name = path, direction, secrets.token_hex(4)
        self._has_edges = has_edges
        self._at_spoke, self._at_sender = path.sender("up"), path.sender(direction)
        self._is_taken = False

    def at_edge(self) -> None:
        if self._has_edges:
            self.take()

    def take(self) -> None:
        self._is_taken = True
        self._record("sender", *self._at_sender)
        if self._has_edges:
            end = self._path.link_end
            self._record("spoke", *self._at_spoke)
            end.record(f"{self._name}.link", *end.entering, "cat", *FILES)

    def _record(self, part: str, node: Node, which: str) -> None:
        node.record(f"{self._name}.{part}", "stamped", *node.entering, *COMMAND, "--memory", which)

    def ask(self) -> Callable[[Measurement, float], None]:
        """Fetch them. What this gives adds their figures to a measurement of that duration."""
        parts = [(self._at_sender[0], "sender"), (self._path.spoke, "spoke"), (self._path.link_end, "link")]
        wanted = parts[: self._is_taken * (3 if self._has_edges else 1)]
        asked = [node.collect_later(f"{self._name}.{part}") for node, part in wanted]

        def add_to(measured: Measurement, duration: float) -> None:
            looks = [
                look
                for text in (asked[0]() if asked else ())
                if (look := stamped_sockets(text)) and look[1].text
            ]
            if looks:
                _add_senders(measured, looks, duration)
            if looks and asked[1:]:
                self._add_wire(measured, looks[-1][1], asked[1](), asked[2]())

        return add_to

    def _add_wire(
        self, measured: Measurement, sender: Sockets, sockets: list[str], samples: list[str]
    ) -> None:
        """What was sent again counts as payload too, so the ratio is the tunnel's own and not the path's."""
        is_up, counts = self._direction == "up", list[tuple[int, int]]()
        segment_bytes = sender.total("bytes_sent") / max(sender.total("data_segs_out"), 1)
        path = self._path
        header = uncounted_header(path.link_end, path.link_interface)
        # A daemon may join segments as it hands them over, and the socket counts each bundle as one.
        seen = [Sockets(text) for text in sockets]
        is_bundled = any(
            own.total("bytes_received") > _BUNDLED * own.total("data_segs_in") * segment_bytes
            for own in seen[1:]
        )
        for own, sample in zip(seen, samples, strict=True):
            net = parse_netstat(sample, path.link_interface, path.device, header)
            # What the spoke itself dropped is on one side of the account only. And a receiver's count of
            # bytes stands still behind a lost packet, while that of segments does not.
            if is_up:
                carried, payload = (
                    net.link_sent_bytes,
                    own.total("bytes_sent") - net.tun_drops * segment_bytes,
                )
            else:
                headers = net.tun_received_packets * (ip_header(path.address) + TIMESTAMPED_TCP_HEADER)
                arrived = (
                    net.tun_received_bytes - headers
                    if is_bundled
                    else own.total("data_segs_in") * segment_bytes
                )
                carried, payload = net.link_received_bytes, arrived + net.udp_drops * segment_bytes
            if own.total("data_segs_out" if is_up else "data_segs_in") > _OF_CONTROL:
                counts.append((carried, round(payload)))
        if counts[1:] and counts[-1][1] > counts[0][1]:
            (carried, payload), (carried_later, payload_later) = counts[0], counts[-1]
            measured.details |= {
                WIRE_BYTES: carried_later - carried,
                WIRE_PAYLOAD_BYTES: payload_later - payload,
            }


def _add_senders(measured: Measurement, looks: list[_Look], duration: float) -> None:
    (began, first), (ended, last) = looks[0] if looks[1:] else (0, Sockets("")), looks[-1]
    metrics, arrived = measured.metrics, last.acknowledged_bytes - first.acknowledged_bytes
    if (busy_ms := last.total("busy") - first.total("busy")) > 0:
        metrics["window_limited_pct"] = 100 * (last.window_limited_ms - first.window_limited_ms) / busy_ms
        if looks[1:]:
            seen_pct = 100 * fmean(sockets.is_out_of_buffer for _, sockets in looks)
            metrics["window_limited_pct"] = max(metrics["window_limited_pct"], seen_pct)
    # iperf3 gets what arrives behind a lost packet only after the repair, which may be across an edge.
    is_whole = len(looks) == 3 and arrived > 0 and abs(ended - began - duration) < duration / 4
    if is_whole and last.has_lost_packets:
        metrics["throughput_mbps"] = 8 * arrived / (ended - began) / BITS_PER_MBIT
        metrics["received_bytes"] = round(arrived * duration / (ended - began))
        metrics["throughput_peak_mbps"] = max(metrics["throughput_peak_mbps"], metrics["throughput_mbps"])
