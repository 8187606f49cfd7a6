"""`scale`: a TCP stream from each of several peers at once, as fast as it goes or at a rate for each."""

from dataclasses import replace
from itertools import groupby

from pydantic import JsonValue

from vpnbench.errors import SkipError, TrialError
from vpnbench.hosts.addressing import free_port
from vpnbench.model.formulas.settling import FLAT_OUT
from vpnbench.model.metrics import CORE, Metric
from vpnbench.model.plan import Workload
from vpnbench.nodes.node import Node, Process, wait_until
from vpnbench.workloads.keys import CONGESTION, PEERS, RATE, TIMES
from vpnbench.workloads.load import Headline, Load, Measurement
from vpnbench.workloads.tools.probing import Probing
from vpnbench.workloads.tools.stream import Stream

# Peers get going a little apart. Each sends this much longer, so none is measured with fewer rivals.
_TAIL_S = 2
_HOLD_TIMEOUT_S = 20


class Scale(Load):
    kind = "scale"
    keys = (*TIMES, PEERS, RATE, CONGESTION)
    metrics = (
        Metric(
            "peer_mbps",
            "Mbit/s",
            "higher",
            "The mean peer's throughput, in `scale`",
            label="Throughput for each peer",
        ),
        Metric("slowest_peer_mbps", "Mbit/s", "higher", "The slowest peer's"),
        Metric(
            "fairness",
            "",
            "higher",
            "Jain's index of the peers' throughputs: 1 if equal, 1/n if one takes all",
            0.02,
            label="Fairness",
        ),
        Metric(
            "hub_cpu_per_peer_pct",
            CORE,
            "lower",
            "`hub_daemon_cpu_pct` over the peers; for a kernel VPN, `hub_cpu_pct`",
            0.2,
        ),
        Metric("hub_memory_per_peer_mb", "MB", "lower", "`hub_memory_mb` over the peers"),
    )
    headline = Headline(
        ("throughput_mbps", "fairness", "rtt_mean_ms"), topic="Many spokes at once", plan="scale"
    )
    needs_hosts_alone = True
    has_limit = True
    least_times = FLAT_OUT

    @classmethod
    def parameters(cls, workload: Workload) -> dict[str, JsonValue]:
        return {"peers": 1, **super().parameters(workload)}

    @classmethod
    def expected_seconds(cls, workload: Workload) -> float:
        return super().expected_seconds(workload) + _TAIL_S

    def start(self) -> float:
        path, spokes = self.path, (self.path.spoke, *self.path.more_spokes)
        if path.more_spokes and path.has_one_port:
            raise SkipError("each peer needs a port of its own, and the bare link reaches the hub on one")
        self._streams: list[Stream] = []
        offset = 0
        for spoke in spokes:
            if self._streams:
                offset = free_port(path.hub, path.listen_port + offset + 1, "tcp") - path.listen_port
            self._streams.append(self._held_stream(spoke, offset, len(spokes)))
        clients = [stream.client for stream in self._streams]
        if not wait_until(lambda: all(map(_is_held, clients)), _HOLD_TIMEOUT_S):
            raise TrialError("the peers' iperf3 did not all start")
        self._probing = Probing(path, self.spawn, self.workload)
        for channel, own in groupby(
            sorted(clients, key=lambda one: id(one.node.channel)), lambda one: one.node.channel
        ):
            channel.post(["kill", "-s", "CONT", *(str(client.pid) for client in own)])
        for stream in self._streams:
            stream.begin()
        return self._streams[0].lead_s

    def _held_stream(self, spoke: Node, offset: int, peers: int) -> Stream:
        path = self.path
        own = replace(
            path,
            spoke=spoke,
            port=path.port + offset,
            listen_port=path.listen_port + offset,
            limit_bps=path.limit_bps and path.limit_bps / peers,
            most_bytes=path.most_bytes and max(path.most_bytes // peers, 1),
        )
        return Stream(
            own, self.spawner(spoke.name), self.workload, self.direction, self.rate_of(self.workload), _TAIL_S
        )

    def check(self) -> None:
        self._streams[0].check()

    def mark_edge(self) -> None:
        self._probing.mark_edge()

    def finish(self) -> Measurement:
        each = [stream.measure() for stream in self._streams]
        rates = [one.metrics["throughput_mbps"] for one in each]
        if not (total := sum(rates)):
            raise TrialError("nothing arrived in the measured duration")
        metrics = {
            name: sum(one.metrics.get(name, 0) for one in each) for name in ("received_bytes", "retransmits")
        }
        metrics |= {
            "throughput_mbps": total,
            "peer_mbps": total / len(rates),
            "slowest_peer_mbps": min(rates),
            "fairness": total**2 / (len(rates) * sum(rate**2 for rate in rates)),
        }
        series = [sample for one in each for sample in one.series if sample.metric == "throughput_mbps"]
        details: dict[str, JsonValue] = {**each[0].details, "peer_mbps": [*rates]}
        measured = Measurement(metrics, series, [one.received_bytes[0] for one in each], details)
        measured.add(self._probing.measure_beside_load())
        return measured


def _is_held(client: Process) -> bool:
    return client.node.read(f"/proc/{client.pid}/stat").rpartition(") ")[2].startswith("T")
