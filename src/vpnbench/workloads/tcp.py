"""`tcp-up`, `tcp-down` and `tcp-bidir`: TCP as fast as it goes, and the latency under that load."""

from typing import ClassVar

from vpnbench.workloads.load import Load, Measurement
from vpnbench.workloads.probing import Probing
from vpnbench.workloads.stream import Stream


class TcpUp(Load):
    kind = "tcp-up"
    keys: ClassVar[tuple[str, ...]] = (*Load.keys, "streams", "congestion", "window")

    def start(self) -> float:
        self._probing = Probing(self.path, self.spawn, self.workload)
        self._stream = Stream(
            self.path, self.spawn, self.workload, self.direction, self.rate_of(self.workload)
        )
        return self._stream.lead_s

    def check(self) -> None:
        self._stream.check()

    def mark_edge(self) -> None:
        self._probing.mark_edge()

    def mark_middle(self) -> None:
        self._stream.look_at_socket()

    def finish(self) -> Measurement:
        measured = self._stream.measure()
        measured.add(self._probing.measure_beside_load())
        return measured


class TcpDown(TcpUp):
    kind = "tcp-down"
    direction = "down"


class TcpBidir(TcpUp):
    kind = "tcp-bidir"
    direction = "both"
