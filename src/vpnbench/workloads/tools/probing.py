"""Round trips by mtr, with every probe kept."""

import math
import time
from bisect import bisect_left
from collections.abc import Callable

from pydantic import JsonValue

from vpnbench.errors import TrialError
from vpnbench.hosts.ping import patience_for
from vpnbench.model.formulas.round_trips import summarize
from vpnbench.model.plan import Workload
from vpnbench.nodes.node import Process, wait_until
from vpnbench.workloads.load import Measurement, Path, sample
from vpnbench.workloads.tools.mtr_report import Probe, Trace, read_raw

INTERVAL_S = 0.05
_PACKET_BYTES = 64
# mtr probes every hop in each interval. It gives up with 1024 probes unanswered, and routers ration replies.
_MOST_UNANSWERED, _LEAST_GAP_S = 1000, 0.005
_REPLY_TIMEOUT_S = 2
_MOST_HOPS, _SPARE_HOPS = 60, 10
_SHORTEST_GRACE_S = 0.25
_MOST_OVERRUN = 1000  # A sliced trial also probes while it settles and drains.


class Probing:
    def __init__(self, path: Path, spawn: Callable[..., Process], workload: Workload) -> None:
        self._path, self._workload = path, workload
        self._marks: list[int] = []  # Lines of output, at each edge.
        self._times: list[float] = []
        self._lost: set[int] = set()
        self._timeout_s = patience_for(2 * path.rtt_s, _REPLY_TIMEOUT_S)
        # Any hop may be silent, and the way there may be longer than the way back.
        hops = 1 + (path.routers or 0)
        silent = min(2 * (hops - 1) + _SPARE_HOPS, _MOST_HOPS)
        interval_s = max(INTERVAL_S, hops * _LEAST_GAP_S, (silent + 1) * self._timeout_s / _MOST_UNANSWERED)
        # More cycles than there is time for. Left to end by itself, mtr waits out its whole grace time.
        cycles = math.ceil(_MOST_OVERRUN * (workload.seconds + 60) / interval_s)
        self._mtr = spawn(
            "mtr.txt",
            path.spoke,
            *("mtr", "--raw", "--no-dns", "--interval", f"{interval_s:.3g}", "--report-cycles", cycles),
            *("--psize", _PACKET_BYTES, "--timeout", self._timeout_s),
            *("--max-unknown", silent, "--max-ttl", _MOST_HOPS),
            path.address,
        )

    def await_start(self) -> None:
        self._mtr.await_start()

    def check(self) -> None:
        if self._mtr.status() is not None:
            raise TrialError(f"mtr ended early: {' '.join(self._mtr.output().splitlines()[-2:])}")

    def mark_edge(self) -> None:
        self._mtr.mark()
        self._times.append(time.monotonic())

    def pause(self) -> None:
        self._await_replies(self._mtr.marks_later()())
        self._mtr.signal("STOP")

    def resume(self) -> None:
        self._mtr.signal("CONT")

    def measure(self) -> Measurement:
        """Give the figures of the probes sent in the windows; with no reply, only the hops."""
        marks = self._mtr.marks_later()
        self.check()
        trace = self._await_replies(marks())
        self._mtr.ignore_further_output()
        windows = [[probe.rtt_ms for probe in self._to_last_hop(trace, own)] for own in self._windows(trace)]
        round_trips = [rtt for window in windows for rtt in window]
        replies = sum(rtt is not None for rtt in round_trips)
        if not replies:
            return Measurement({}, [], [0], {"hops": self._hops(trace)})
        spoke, times = self._path.spoke, self._times
        lengths = [closed - opened for opened, closed in zip(times[::2], times[1::2], strict=True)]
        scale = self._workload.duration / sum(lengths)
        series = [
            sample(
                opened - times[0] + number * scale * length / len(window),
                "rtt_ms",
                rtt,
                spoke,
                self._path.hub,
            )
            for opened, length, window in zip(times[::2], lengths, windows, strict=True)
            for number, rtt in enumerate(window)
        ]
        return Measurement(
            summarize(round_trips), series, [replies * _PACKET_BYTES], {"hops": self._hops(trace)}
        )

    def _await_replies(self, fresh: list[int]) -> Trace:
        """For the latest window. A probe that is lost stays so: once held, mtr would time a reply wrongly."""
        self._marks += fresh
        trace = self._trace()

        def is_answered() -> bool:
            if self._path.answers_ping and not trace.hop_of(self._path.address):
                return False
            return all(
                probe.rtt_ms is not None for probe in self._to_last_hop(trace, self._windows(trace)[-1])
            )

        def is_answered_now() -> bool:
            nonlocal trace
            trace = self._trace()
            return is_answered()

        if fresh and not is_answered():
            longest_s = max([self._path.rtt_s, *((probe.rtt_ms or 0) / 1000 for probe in trace.probes)])
            wait_until(is_answered_now, min(max(3 * longest_s, _SHORTEST_GRACE_S), self._timeout_s))
        if fresh:
            self._lost |= {probe.line for probe in self._windows(trace)[-1] if probe.rtt_ms is None}
        return trace

    def measure_beside_load(self) -> Measurement:
        """The throughput stands, also where the path drops ICMP or mtr gives up."""
        try:
            return self.measure()
        except TrialError as fault:
            return Measurement({}, [], [0], {"mtr_fault": str(fault)})

    def _trace(self) -> Trace:
        trace = read_raw(self._mtr.output())
        for probe in trace.probes:
            if probe.line in self._lost:
                probe.rtt_ms = None
        return trace

    def _windows(self, trace: Trace) -> list[list[Probe]]:
        edges = [bisect_left(trace.probes, mark, key=lambda probe: probe.line) for mark in self._marks]
        return [trace.probes[first:last] for first, last in zip(edges[::2], edges[1::2], strict=True)]

    def _to_last_hop(self, trace: Trace, probes: list[Probe]) -> list[Probe]:
        # Until it has an answer, mtr also tries longer lifetimes. Those probes reach the last hop too.
        last = trace.hop_of(self._path.address)
        return [probe for probe in probes if last and probe.hop >= last]

    def _hops(self, trace: Trace) -> list[JsonValue]:
        last = trace.hop_of(self._path.address) or max(trace.addresses, default=0) + 1
        probes = [probe for window in self._windows(trace) for probe in window]
        hops: list[JsonValue] = []
        for hop in range(1, last + 1):
            round_trips = [probe.rtt_ms for probe in probes if min(probe.hop, last) == hop]
            hops.append({"hop": hop, "address": trace.addresses.get(hop), **summarize(round_trips)})
        return hops
