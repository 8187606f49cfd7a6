"""The one table of metrics. Export columns and the reference page follow from it."""

import re
from dataclasses import dataclass, replace
from typing import Literal

Better = Literal["higher", "lower"]


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    better: Better | None
    meaning: str
    # Set where verdicts go by differences and not ratios: the difference that is too small to matter.
    margin: float | None = None
    role: str = ""  # What it stands for in the answer and the ranking.
    label: str = ""

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def is_from_probes(self) -> bool:
        return self.name.startswith("rtt_") or self.name in ("loss_pct", "jitter_ms")


_CORE = "% of one core"

METRICS = {
    metric.name: metric
    for metric in (
        Metric(
            "throughput_mbps",
            "Mbit/s",
            "higher",
            "Payload that arrived, over the measured duration",
            role="throughput",
            label="Throughput",
        ),
        Metric("throughput_peak_mbps", "Mbit/s", "higher", "The best step of the receiver's time series"),
        Metric(
            "sent_mbps",
            "Mbit/s",
            None,
            "What was sent: in `udp*`, and in a file that does not know what arrived",
        ),
        Metric(
            "wire_overhead_pct", "%", "lower", "Bytes on the link beyond the payload, headers included", 0.5
        ),
        Metric("received_bytes", "bytes", "higher", "Payload that arrived in the measured duration"),
        Metric(
            "retransmits",
            "segments",
            "lower",
            "TCP segments sent again in the measured duration",
            10,
            label="Retransmits",
        ),
        Metric(
            "loss_pct",
            "%",
            "lower",
            "Probes to the last hop that got no reply; in `udp*`, packets lost",
            0.1,
            label="Loss",
        ),
        Metric(
            "jitter_ms",
            "ms",
            "lower",
            "Mean change of round-trip time between probes; in `udp*`, of one-way delay",
            label="Jitter",
        ),
        Metric(
            "rtt_mean_ms",
            "ms",
            "lower",
            "Mean round-trip time: idle in `latency`, loaded in `tcp-*`",
            role="latency",
            label="Mean RTT",
        ),
        Metric("rtt_sd_ms", "ms", "lower", "Standard deviation of round-trip time"),
        Metric("rtt_min_ms", "ms", "lower", "Shortest round trip"),
        Metric("rtt_p50_ms", "ms", "lower", "Median round trip"),
        Metric("rtt_p90_ms", "ms", "lower", "90th percentile of the probes, by nearest rank"),
        Metric(
            "rtt_p99_ms",
            "ms",
            "lower",
            "99th percentile; the longest, with under 100 probes",
            label="99th percentile RTT",
        ),
        Metric("rtt_max_ms", "ms", "lower", "Longest round trip"),
        Metric("probes", "probes", None, "Probes sent to the last hop in the measured duration"),
        Metric(
            "cpu_s_per_gb",
            "CPU-s/GB",
            "lower",
            "`host_cpu_s_per_gb` less the baseline in `cpu_baseline`",
            0.25,
            "cpu",
            "CPU per GB",
        ),
        Metric(
            "host_cpu_s_per_gb", "CPU-s/GB", "lower", "Busy time of every host, less steal, in `cpu`", 0.25
        ),
        Metric("daemon_cpu_s_per_gb", "CPU-s/GB", "lower", "Own time of both VPN daemons, in `cpu`", 0.25),
        Metric("idle_cpu_s_per_gb", "CPU-s/GB", None, "The same while idle, where `direct` is no baseline"),
        Metric("hub_cpu_pct", _CORE, "lower", "Mean busy time of the hub's whole host", 2),
        Metric("hub_cpu_peak_pct", _CORE, "lower", "The busiest step of the hub's host", 2),
        Metric("spoke_cpu_pct", _CORE, "lower", "Mean busy time of the spoke's whole host", 2),
        Metric("spoke_cpu_peak_pct", _CORE, "lower", "The busiest step of the spoke's host", 2),
        Metric("hub_daemon_cpu_pct", _CORE, "lower", "Own time of the hub's VPN daemon", 2),
        Metric("spoke_daemon_cpu_pct", _CORE, "lower", "Own time of the spoke's VPN daemon", 2),
        Metric("hub_container_cpu_pct", _CORE, "lower", "The cgroup of the hub's VPN container", 2),
        Metric("spoke_container_cpu_pct", _CORE, "lower", "The cgroup of the spoke's VPN container", 2),
        *(
            Metric(f"{role}_{name}_pct", _CORE, None, meaning.format(role))
            for name, meaning in (
                ("core", "The busiest core of the {}'s host"),
                ("softirq", "Softirq time of the {}'s host"),
                ("thread", "The busiest thread of the {}'s VPN daemon"),
                ("iperf3_cpu", "The busiest iperf3 on the {}"),
            )
            for role in ("hub", "spoke")
        ),
        Metric(
            "window_limited_pct",
            "%",
            None,
            "Time that the TCP sender waited for the receiver's window or its own buffer",
        ),
        Metric(
            "hub_memory_mb",
            "MB",
            "lower",
            "Largest resident size of the hub's VPN daemon",
            label="Hub's memory",
        ),
        Metric("spoke_memory_mb", "MB", "lower", "Largest resident size of the spoke's VPN daemon"),
        Metric("context_switches_per_s", "1/s", "lower", "Context switches of both VPN daemons"),
        Metric("other_cpu_pct", _CORE, None, "User-mode time of programs outside the run, on the worst host"),
        Metric("steal_pct", _CORE, None, "Time that the hypervisor withheld, on the worst host"),
        Metric(
            "stack_cpu_pct", _CORE, None, "The Elastic stack's containers, left out of their host's figures"
        ),
        Metric("nic_throttled", "packets", None, "Growth of a cloud NIC's `*_allowance_exceeded` counters"),
        Metric(
            "connect_ms",
            "ms",
            "lower",
            "From the spoke's dialling to the first reply",
            label="Time to connect",
        ),
        Metric(
            "recover_ms", "ms", "lower", "From an event's end to the first reply", 25, label="Time to recover"
        ),
        Metric("outage_ms", "ms", "lower", "The longest gap between replies, in `recover` and `rekey`", 25),
        Metric(
            "lost_packets", "probes", "lower", "Probes lost over an event or a rekey", 1, label="Packets lost"
        ),
        Metric("up_mbps", "Mbit/s", "higher", "The spoke's share of `tcp-bidir`'s sending"),
        Metric("down_mbps", "Mbit/s", "higher", "The hub's share"),
        Metric("packets_per_s", "1/s", "higher", "UDP packets that arrived", label="Packets a second"),
        Metric("reordered_pct", "%", "lower", "UDP packets that arrived after a later one", 0.1),
        Metric(
            "path_mtu",
            "bytes",
            None,
            "The largest packet that may not be fragmented and gets a reply",
            label="Path MTU",
        ),
        Metric("link_packets", "packets", None, "Packets on the link, both ways, warm-up included"),
        Metric(
            "link_packets_per_mb",
            "1/MB",
            "lower",
            "The same, for each MB that arrived",
            label="Packets on the link",
        ),
        Metric("fragments", "packets", "lower", "IP fragments that the ends made, warm-up included", 10),
        Metric(
            "udp_drops", "packets", "lower", "Dropped at the ends' full UDP buffers, warm-up included", 10
        ),
        Metric(
            "tun_drops", "packets", "lower", "Dropped at the tunnel interfaces' queues, warm-up included", 10
        ),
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
            _CORE,
            "lower",
            "`hub_daemon_cpu_pct` over the peers; for a kernel VPN, `hub_cpu_pct`",
            0.2,
        ),
        Metric("hub_memory_per_peer_mb", "MB", "lower", "`hub_memory_mb` over the peers"),
        Metric(
            "stalls", "stalls", "lower", "Spells with under a tenth of the rate arriving, in `endurance`", 0.5
        ),
        Metric("stalled_s", "s", "lower", "Their length together", 0.5, label="Time stalled"),
        Metric("rekeys", "rekeys", None, "New keys in a standing session, since the trial before"),
        Metric(
            "reconnects",
            "sessions",
            "lower",
            "New sessions since the trial before; WireGuard has none to count",
            0.5,
        ),
    )
}

_GUESSES: tuple[tuple[str, Better, str], ...] = (
    ("loss(?!less)|handshake|power|jitter|retrans|mem|(?<![a-z])ram|error|drop|time|overhead", "lower", ""),
    ("latency|rtt|delay|ping", "lower", "latency"),
    ("cpu", "lower", "cpu"),
    ("throughput|bandwidth|goodput|bitrate|speed|[kmg]bps|[kmg]bit", "higher", "throughput"),
    ("(?<![a-z/])(ms|us|secs?|seconds)(?![a-z])", "lower", ""),
)
OWN_COLUMN = "A table's own column"


def metric_named(name: str, better: Better | None = None) -> Metric:
    """A table's own column is taken by its name, unless the user says which way is better."""
    if name in METRICS:
        return METRICS[name]
    own = Metric(name, "", better or "higher", OWN_COLUMN)
    guess = next(((way, role) for words, way, role in _GUESSES if re.search(words, name.casefold())), None)
    return replace(own, better=guess[0], role=guess[1]) if guess and better in (None, guess[0]) else own
