"""`tcp-up`, `tcp-down` and `tcp-bidir`: TCP as fast as it goes, and the latency under that load."""

from typing import ClassVar

from vpnbench.model.formulas.settling import FLAT_OUT, rise_pct
from vpnbench.model.keys import Key
from vpnbench.model.metrics import Metric
from vpnbench.workloads.keys import CONGESTION, STREAMS, TIMES, WINDOW
from vpnbench.workloads.load import Headline, Measurement
from vpnbench.workloads.tools.probing import Probing
from vpnbench.workloads.tools.streaming import Streaming

_MAIN = ("throughput_mbps", "sent_mbps", "rtt_p50_ms", "rtt_p99_ms", "retransmits")


class TcpUp(Streaming):
    kind = "tcp-up"
    keys: ClassVar[tuple[Key, ...]] = (*TIMES, STREAMS, CONGESTION, WINDOW)
    metrics: ClassVar[tuple[Metric, ...]] = (
        Metric(
            "rise_pct",
            "%",
            None,
            "On a long path, how far the rate rose from the window's first half to its second",
        ),
    )
    headline = Headline(_MAIN, place=1, topic="Upload")
    has_limit = True
    least_times = FLAT_OUT
    can_be_sliced = True

    def start(self) -> float:
        self._probing = Probing(self.path, self.spawn, self.workload)
        return self._begin(self.rate_of(self.workload))

    def mark_edge(self) -> None:
        self._probing.mark_edge()
        super().mark_edge()

    def mark_middle(self) -> None:
        self._stream.look_at_socket()

    def round_trip_s(self) -> float:
        return self._sliced.round_trip_s()

    def pause(self) -> None:
        self._probing.pause()
        super().pause()

    def resume(self) -> None:
        self._probing.resume()
        super().resume()

    def finish(self) -> Measurement:
        # The probes first, since iperf3 takes some round trips to end.
        probed = self._probing.measure_beside_load()
        measured = self._stream.measure()
        measured.add(probed)
        may_rise = self._stream.has_slow_repairs and self.direction != "both"
        if may_rise and (rise := rise_pct(measured.steps_mbps())) is not None:
            measured.metrics["rise_pct"] = rise
        return measured


class TcpDown(TcpUp):
    kind = "tcp-down"
    headline = Headline(_MAIN, place=2, topic="Download")
    direction = "down"
    can_be_sliced = True


class TcpBidir(TcpUp):
    kind = "tcp-bidir"
    metrics = (
        Metric("up_mbps", "Mbit/s", "higher", "The spoke's share of `tcp-bidir`'s sending"),
        Metric("down_mbps", "Mbit/s", "higher", "The hub's share"),
    )
    headline = Headline(_MAIN, place=3)
    direction = "both"
    # Each iperf3 also receives, and one that is held would let the other's queue never drain.
    can_be_sliced = False
