"""TCP that flows only during its trial's slices, as the receiver's kernel counted or acknowledged it.

Flat out, one connection lasts the whole trial and its sender is held between slices, so TCP keeps what it
has learnt of the path. At a set rate iperf3 would make up for the pause, so each slice has its own."""

import time
from dataclasses import dataclass, replace

from pydantic import JsonValue

from vpnbench.errors import TrialError
from vpnbench.hosts.counters.sockets import COMMAND, Sockets, stamped_sockets
from vpnbench.model.plan import Workload
from vpnbench.model.units import BITS_PER_MBIT
from vpnbench.nodes.node import Node, Process, wait_until
from vpnbench.workloads.keys import LONGEST_TEST_S
from vpnbench.workloads.load import Direction, Measurement, Path, sample
from vpnbench.workloads.tools.stream import Stream
from vpnbench.workloads.tools.transfer import Spawn, iperf3_version

_START_TIMEOUT_S = _DRAIN_TIMEOUT_S = 10
_DRAIN_POLL_S, _SURE_SHARE = 0.005, 0.6
_STALL_S = 0.02
_END_TIMEOUT_S = 2
_OPENING_BYTES = 1000  # More than iperf3 exchanges before the payload.


@dataclass(frozen=True)
class _Side:
    node: Node
    which: tuple[str, ...]  # Picks the trial's connections there.

    def look(self) -> tuple[float, Sockets]:
        """With the node's own time, since a request may wait in a full queue on its way there."""
        said = self.node.call("stamped", *self.node.entering, *COMMAND, *self.which).output
        if not (look := stamped_sockets(said)):
            raise TrialError(f"ss failed on the {self.node.name}")
        return look


@dataclass(frozen=True)
class _Edge:
    at: float  # On the controller's monotonic clock.
    stamp: float  # By that of the node that counted.
    arrived: int
    silent_s: float


class _Flow:
    def __init__(self, sender: _Side, receiver: _Side) -> None:
        self.sender, self.receiver = sender, receiver
        self.edges: list[_Edge] = []
        self.sent: list[Sockets] = []
        self.arrived = 0
        self._drains_s: list[float] = []

    def look_at_sender(self) -> None:
        self.sent.append(self.sender.look()[1])

    def mark_edge(self, awaits_flow: bool) -> None:
        """A stall outlasts a slice. So that each counts whole or not at all, no edge falls in one."""
        deadline, edge = time.monotonic() + _DRAIN_TIMEOUT_S, self._edge()
        while awaits_flow and edge.silent_s > _STALL_S:
            if time.monotonic() > deadline:
                raise TrialError(f"nothing arrived for {_DRAIN_TIMEOUT_S} s: the path went dead")
            time.sleep(_DRAIN_POLL_S)
            edge = self._edge()
        self.edges.append(edge)

    def _edge(self) -> _Edge:
        """The receiver's socket counts what arrives behind a lost packet only once that has been sent again,
        and so in the wrong slice. Its acknowledgements count it at once. They are the second choice,
        because a proxy beside the sender acknowledges what has yet to cross the link."""
        # The look before a slice decides for both of its edges.
        if self.sent[-1].has_lost_packets:
            stamp, sockets = self.sender.look()
            arrived, sign_of_life = sockets.acknowledged_bytes, "lastack"
        else:
            stamp, sockets = self.receiver.look()
            arrived, sign_of_life = sockets.total("bytes_received"), "lastrcv"
        return _Edge(time.monotonic(), stamp, arrived, min(sockets.seconds_since(sign_of_life), default=0))

    def drain(self) -> None:
        """What the sender had queued, or has to send again, must not run into another trial's turn."""
        began = time.monotonic()
        # Looks would only slow it down.
        time.sleep(_SURE_SHARE * min(self._drains_s, default=0))
        while self.sender.look()[1].unacknowledged_bytes:
            if time.monotonic() > began + _DRAIN_TIMEOUT_S:
                raise TrialError(f"TCP had not delivered a slice {_DRAIN_TIMEOUT_S} s on: the path went dead")
            time.sleep(_DRAIN_POLL_S)
        self._drains_s.append(time.monotonic() - began)

    def count_arrived(self) -> None:
        """As a connection ends."""
        self.arrived += self.receiver.look()[1].total("bytes_received")

    def measure(self) -> Measurement:
        slices = list(zip(self.edges[::2], self.edges[1::2], strict=True))
        counts = [last.arrived - first.arrived for first, last in slices]
        lengths = [last.stamp - first.stamp for first, last in slices]
        if min(counts) < 0 or min(lengths) <= 0:
            raise TrialError("the connection closed, or the receiver's clock was set, during a slice")
        if not sum(counts):
            raise TrialError("nothing arrived in the measured duration")
        rates = [8 * count / length / BITS_PER_MBIT for count, length in zip(counts, lengths, strict=True)]
        sent = list(zip(self.sent[::2], self.sent[1::2], strict=True))
        resent = [last.retransmits - first.retransmits for first, last in sent]
        metrics = {
            "throughput_mbps": 8 * sum(counts) / sum(lengths) / BITS_PER_MBIT,
            "throughput_peak_mbps": max(rates),
            "received_bytes": sum(counts),
            "retransmits": sum(resent),
        }
        if busy_ms := sum(last.total("busy") - first.total("busy") for first, last in sent):
            waited = (last.window_limited_ms - first.window_limited_ms for first, last in sent)
            metrics["window_limited_pct"] = 100 * sum(waited) / busy_ms
        source, sink = self.sender.node, self.receiver.node
        series = [
            sample(round(last.at - self.edges[0].at, 3), metric, value, node, peer)
            for metric, values, node, peer in (
                ("throughput_mbps", rates, sink, source),
                ("retransmits", resent, source, sink),
            )
            for (_, last), value in zip(slices, values, strict=True)
        ]
        return Measurement(metrics, series, [self.arrived])


class SlicedStream:
    lead_s = 0.0

    def __init__(
        self, path: Path, spawn: Spawn, workload: Workload, direction: Direction, rate_mbps: float | None
    ) -> None:
        self._path, self._spawn, self._workload = path, spawn, workload
        self._direction, self._rate_mbps = direction, rate_mbps
        hub = _Side(path.hub, (f"sport = :{path.listen_port}",))
        spoke = _Side(path.spoke, (f"dport = :{path.port}", "dst", f"[{path.address}]"))
        self._flow = _Flow(*{"up": (spoke, hub), "down": (hub, spoke)}[direction])
        self._is_flowing = True
        self._open()

    def _open(self) -> None:
        path = self._path
        if path.most_bytes:
            path = replace(path, most_bytes=max(path.most_bytes - self._flow.arrived, 1))
        endless = self._workload.model_copy(update={"warmup": 0, "duration": LONGEST_TEST_S})
        self._stream = Stream(path, self._spawn, endless, self._direction, self._rate_mbps)
        self.has_slow_repairs = self._stream.has_slow_repairs

        def is_flowing() -> bool:
            self.check()
            return self._flow.receiver.look()[1].total("bytes_received") > _OPENING_BYTES

        if not wait_until(is_flowing, _START_TIMEOUT_S + 20 * path.rtt_s):
            raise TrialError(
                "ss showed no byte arriving: the path went dead, "
                "or the kernel lacks tcp_diag and needs --slices 1"
            )

    @property
    def _sender(self) -> Process:
        return self._stream.client if self._direction == "up" else self._stream.server

    def check(self) -> None:
        self._stream.check()

    def resume(self) -> None:
        self._is_flowing = True
        if self._rate_mbps:
            self._stream.server.stop()
            self._open()
        else:
            self._sender.signal("CONT")

    def mark_edge(self) -> None:
        """A look takes a core for some milliseconds, so the sender's are outside the window."""
        if opens := len(self._flow.edges) % 2 == 0:
            self._flow.look_at_sender()
        self._flow.mark_edge(awaits_flow=not self._rate_mbps)
        if not opens:
            self._hold()
            self._flow.look_at_sender()

    def round_trip_s(self) -> float:
        return self._flow.sender.look()[1].round_trip_s

    def _hold(self) -> None:
        if self._is_flowing:
            self._sender.signal("STOP")
        self._is_flowing = False

    def look_at_socket(self) -> None:
        """Every edge does."""

    def pause(self) -> None:
        self._hold()
        self._flow.drain()
        self.check()
        if self._rate_mbps:
            self._end()

    def _end(self) -> None:
        """The receiver tells the sender, which is held and must get no signal but CONT: any of its threads
        could take it, and iperf3 3.16 and 3.17 crash if a worker does."""
        self._flow.count_arrived()
        stream = self._stream
        receiver = stream.server if self._sender is stream.client else stream.client
        receiver.stop()
        receiver.node.channel.settle()
        self._sender.signal("CONT")

    def measure(self) -> Measurement:
        if not self._rate_mbps:
            self._end()
        for process in (self._stream.client, self._stream.server):
            process.wait(_END_TIMEOUT_S + self._path.rtt_s)
        used = self._flow.sent[-1].congestion_control
        self._stream.confirm_congestion(used)
        measured = self._flow.measure()
        versions: dict[str, JsonValue] = {
            f"iperf3_{side}": ".".join(map(str, iperf3_version(node)))
            for side, node in (("client", self._path.spoke), ("server", self._path.hub))
        }
        measured.details |= versions | {"congestion_control": used}
        return measured
