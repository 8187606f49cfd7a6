"""`tcp-up`, `tcp-down` and `tcp-bidir`: TCP as fast as it goes, and the latency under that load."""

from typing import ClassVar

from vpnbench.model.keys import Key
from vpnbench.model.metrics import Metric
from vpnbench.model.settling import flat_out_times, rise_pct
from vpnbench.workloads.keys import CONGESTION, STREAMS, TIMES, WINDOW
from vpnbench.workloads.load import Headline, Load, Measurement
from vpnbench.workloads.tools.probing import Probing
from vpnbench.workloads.tools.sliced_stream import SlicedStream
from vpnbench.workloads.tools.stream import Stream

_MAIN = ("throughput_mbps", "sent_mbps", "rtt_mean_ms", "rtt_p99_ms", "retransmits")


class TcpUp(Load):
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
    can_be_sliced = True

    @classmethod
    def least_times(cls, rtt_s: float) -> dict[str, float]:
        return flat_out_times(rtt_s)

    def start(self) -> float:
        self._probing = Probing(self.path, self.spawn, self.workload)
        kind = SlicedStream if self.is_sliced else Stream
        self._stream = kind(self.path, self.spawn, self.workload, self.direction, self.rate_of(self.workload))
        return self._stream.lead_s

    def check(self) -> None:
        self._stream.check()

    def mark_edge(self) -> None:
        self._probing.mark_edge()
        self._stream.mark_edge()

    def mark_middle(self) -> None:
        self._stream.look_at_socket()

    def round_trip_s(self) -> float:
        assert isinstance(self._stream, SlicedStream)
        return self._stream.round_trip_s()

    def pause(self) -> None:
        assert isinstance(self._stream, SlicedStream)
        self._probing.pause()
        self._stream.pause()

    def resume(self) -> None:
        assert isinstance(self._stream, SlicedStream)
        self._probing.resume()
        self._stream.resume()

    def finish(self) -> Measurement:
        # The probes first, since iperf3 takes some round trips to end.
        probed = self._probing.measure_beside_load()
        measured = self._stream.measure()
        measured.add(probed)
        rise = rise_pct(measured.steps_mbps()) if self.path.is_long and self.direction != "both" else None
        if rise is not None:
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
