"""A workload that is one TCP stream, whole or in slices."""

from vpnbench.workloads.load import Load
from vpnbench.workloads.tools.sliced_stream import SlicedStream
from vpnbench.workloads.tools.stream import Stream


class Streaming(Load):
    def _begin(self, rate_mbps: float | None) -> float:
        kind = SlicedStream if self.is_sliced else Stream
        self._stream = kind(self.path, self.spawn, self.workload, self.direction, rate_mbps)
        return self._stream.lead_s

    @property
    def _sliced(self) -> SlicedStream:
        assert isinstance(self._stream, SlicedStream)
        return self._stream

    def check(self) -> None:
        self._stream.check()

    def mark_edge(self) -> None:
        self._stream.mark_edge()

    def pause(self) -> None:
        self._sliced.pause()

    def resume(self) -> None:
        self._sliced.resume()
