"""Round trips by mtr, with every probe kept."""

import math
from collections.abc import Callable

from pydantic import JsonValue

from vpnbench.errors import TrialError
from vpnbench.formats.mtr import Probe, Trace, read_raw
from vpnbench.model.plan import Workload
from vpnbench.model.round_trips import summarize
from vpnbench.model.trial import Sample
from vpnbench.nodes.node import Process, wait_until
from vpnbench.workloads.load import Measurement, Path

INTERVAL_S = 0.05
_PACKET_BYTES = 64
# mtr gives up with 1024 probes unanswered. These two keep a path of silent hops below that.
_REPLY_TIMEOUT_S = 2
_MOST_SILENT_HOPS = 10
_SHORTEST_GRACE_S = 0.25


class Probing:
    def __init__(self, path: Path, spawn: Callable[..., Process], workload: Workload) -> None:
        self._path, self._workload = path, workload
        self._edges: list[int] = []
        # More cycles than there is time for. Left to end by itself, mtr waits out its whole grace time.
        cycles = math.ceil((workload.seconds + 60) / INTERVAL_S)
        self._mtr = spawn(
            "mtr.txt",
            path.spoke,
            *("mtr", "--raw", "--no-dns", "--interval", INTERVAL_S, "--report-cycles", cycles),
            *("--psize", _PACKET_BYTES, "--timeout", _REPLY_TIMEOUT_S, "--max-unknown", _MOST_SILENT_HOPS),
            path.address,
        )

    def check(self) -> None:
        if self._mtr.status() is not None:
            raise TrialError(f"mtr ended early: {' '.join(self._mtr.output().splitlines()[-2:])}")

    def mark_edge(self) -> None:
        self._mtr.mark()

    def measure(self) -> Measurement:
        """Give the figures of the probes sent between the two edges; with no reply, only the hops."""
        self.check()
        lines = self._mtr.output().splitlines()
        self._edges = [sum(line.startswith("x ") for line in lines[:mark]) for mark in self._mtr.marks()]
        longest_ms = max((probe.rtt_ms or 0 for probe in self._trace().probes), default=0)
        grace_s = min(max(3 * longest_ms / 1000, _SHORTEST_GRACE_S), _REPLY_TIMEOUT_S)
        wait_until(lambda: None not in self._round_trips(self._trace()), grace_s)
        trace = self._trace()
        round_trips = self._round_trips(trace)
        replies = sum(rtt is not None for rtt in round_trips)
        if not replies:
            return Measurement({}, [], [0], {"hops": self._hops(trace)})
        spoke, spacing = self._path.spoke, self._workload.duration / len(round_trips)
        peer = self._path.hub.name
        series = [
            Sample(t=n * spacing, metric="rtt_ms", value=rtt, node=spoke.name, host=spoke.boot_id, peer=peer)
            for n, rtt in enumerate(round_trips)
        ]
        return Measurement(
            summarize(round_trips), series, [replies * _PACKET_BYTES], {"hops": self._hops(trace)}
        )

    def measure_beside_load(self) -> Measurement:
        """The throughput stands, also where the path drops ICMP or mtr gives up."""
        try:
            return self.measure()
        except TrialError as fault:
            return Measurement({}, [], [0], {"mtr_fault": str(fault)})

    def _trace(self) -> Trace:
        return read_raw(self._mtr.output())

    def _in_window(self, trace: Trace) -> list[Probe]:
        return trace.probes[self._edges[0] : self._edges[1]]

    def _round_trips(self, trace: Trace) -> list[float | None]:
        # Until it has an answer, mtr also tries longer lifetimes. Those probes reach the last hop too.
        last = trace.hop_of(self._path.address)
        return [probe.rtt_ms for probe in self._in_window(trace) if last and probe.hop >= last]

    def _hops(self, trace: Trace) -> list[JsonValue]:
        last = trace.hop_of(self._path.address) or max(trace.addresses, default=0) + 1
        hops: list[JsonValue] = []
        for hop in range(1, last + 1):
            round_trips = [probe.rtt_ms for probe in self._in_window(trace) if min(probe.hop, last) == hop]
            hops.append({"hop": hop, "address": trace.addresses.get(hop), **summarize(round_trips)})
        return hops
