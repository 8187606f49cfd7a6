"""The metrics that any workload may give. A workload declares those that are its own alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

Better = Literal["higher", "lower"]


class Weights(NamedTuple):
    """How much a metric counts in the choice, under each name that --weights takes."""

    default: float
    bulk: float
    interactive: float
    small_device: float


@dataclass(frozen=True)
class Need:
    """A key of --need."""

    name: str
    noun: str = ""  # In a sentence, where the name will not do.
    parse: Callable[[str], float] | None = None  # Where the metric's unit is not rule enough.


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    better: Better | None
    meaning: str
    # Set where verdicts go by differences and not ratios: the difference that is too small to matter.
    margin: float | None = None
    role: str = ""  # What it stands for in the choice. With `weights`, it is a key of --weights.
    label: str = ""
    heading: str = ""  # Over its column on the first screen.
    least_margin: float = 0  # Where it goes by ratios: a difference that nobody feels, whatever its ratio.
    weights: Weights | None = None
    # Added to a figure before the choice takes ratios, since nobody feels the ratio of two small amounts.
    cushion: float | None = None
    need: Need | None = None
    stands_in_for: str = ""  # A better metric of the same role, which some sources lack.
    # It is what was measured less a baseline that each trial names, and so may be zero or less.
    has_baseline: bool = False

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def is_from_probes(self) -> bool:
        return self.name.startswith("rtt_") or self.name in ("loss_pct", "jitter_ms")


CPU_COST = "cpu_s_per_gb"
CORE = "% of one core"
FELT_MS = 0.5
CUSHION_MS = 20
FELT_LOSS_PCT = 1

COMMON_METRICS = (
    Metric(
        "throughput_mbps",
        "Mbit/s",
        "higher",
        "Payload that arrived, over the measured duration",
        role="throughput",
        label="Throughput",
        heading="Mbit/s",
        weights=Weights(0.5, 0.8, 0.2, 0.25),
        need=Need("rate"),
    ),
    Metric("throughput_peak_mbps", "Mbit/s", "higher", "The best step of the receiver's time series"),
    Metric(
        "sent_mbps",
        "Mbit/s",
        None,
        "What was sent: in `udp*`, and in a file that does not know what arrived",
        heading="sent Mbit/s",
    ),
    Metric("wire_overhead_pct", "%", "lower", "Bytes on the link beyond the payload, headers included", 0.5),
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
        "Probes to the last hop that got no reply; in `udp*`, packets lost; in `call`, the worse direction's",
        0.1,
        role="loss",
        label="Loss",
        heading="loss %",
        need=Need("loss"),
    ),
    Metric(
        "jitter_ms",
        "ms",
        "lower",
        "Mean change of round-trip time between probes; in `udp*` and `call`, of one-way delay",
        label="Jitter",
        heading="jitter ms",
        need=Need("jitter"),
    ),
    Metric(
        "rtt_mean_ms",
        "ms",
        "lower",
        "Mean round-trip time: idle in `latency`, loaded in `tcp-*`",
        role="latency",
        label="Mean RTT",
        heading="RTT ms",
        stands_in_for="rtt_p50_ms",
        cushion=CUSHION_MS,
        least_margin=FELT_MS,
    ),
    Metric("rtt_sd_ms", "ms", "lower", "Standard deviation of round-trip time"),
    Metric("rtt_min_ms", "ms", "lower", "Shortest round trip", least_margin=FELT_MS),
    Metric(
        "rtt_p50_ms",
        "ms",
        "lower",
        "Median round trip: idle in `latency`, loaded in `tcp-*`",
        role="latency",
        label="Median RTT",
        heading="median ms",
        weights=Weights(0.3, 0.05, 0.7, 0.15),
        cushion=CUSHION_MS,
        need=Need("latency"),
        least_margin=FELT_MS,
    ),
    Metric(
        "rtt_p90_ms", "ms", "lower", "90th percentile of the probes, by nearest rank", least_margin=FELT_MS
    ),
    Metric(
        "rtt_p99_ms",
        "ms",
        "lower",
        "99th percentile; the longest, with under 100 probes",
        label="99th percentile RTT",
        need=Need("p99"),
        least_margin=FELT_MS,
    ),
    Metric("rtt_max_ms", "ms", "lower", "Longest round trip", least_margin=FELT_MS),
    Metric("probes", "probes", None, "Probes sent to the last hop in the measured duration"),
    Metric(
        CPU_COST,
        "CPU-s/GB",
        "lower",
        "The hosts' time less other programs' and the baseline in `cpu_baseline`. At least the daemons' own",
        0.25,
        "cpu",
        "CPU per GB",
        heading="s/GB",
        weights=Weights(0.2, 0.15, 0.1, 0.6),
        cushion=1,  # In cores, as which it is scored.
        need=Need("cpu"),
        has_baseline=True,
    ),
    Metric("host_cpu_s_per_gb", "CPU-s/GB", "lower", "Busy time of every host, less steal, in `cpu`", 0.25),
    Metric("daemon_cpu_s_per_gb", "CPU-s/GB", "lower", "Own time of both VPN daemons, in `cpu`", 0.25),
    Metric(
        "idle_cpu_s_per_gb",
        "CPU-s/GB",
        None,
        "The hosts' while idle, less others', where `direct` is no baseline",
    ),
    Metric("hub_cpu_pct", CORE, "lower", "Mean busy time of the hub's whole host", 2),
    Metric("hub_cpu_peak_pct", CORE, "lower", "The busiest step of the hub's host", 2),
    Metric("spoke_cpu_pct", CORE, "lower", "Mean busy time of the spoke's whole host", 2),
    Metric("spoke_cpu_peak_pct", CORE, "lower", "The busiest step of the spoke's host", 2),
    Metric("hub_daemon_cpu_pct", CORE, "lower", "Own time of the hub's VPN daemon", 2),
    Metric("spoke_daemon_cpu_pct", CORE, "lower", "Own time of the spoke's VPN daemon", 2),
    Metric("hub_container_cpu_pct", CORE, "lower", "The cgroup of the hub's VPN container", 2),
    Metric("spoke_container_cpu_pct", CORE, "lower", "The cgroup of the spoke's VPN container", 2),
    *(
        Metric(f"{role}_{name}_pct", CORE, None, meaning.format(role))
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
        heading="hub mem MB",
    ),
    Metric("spoke_memory_mb", "MB", "lower", "Largest resident size of the spoke's VPN daemon"),
    Metric("context_switches_per_s", "1/s", "lower", "Context switches of both VPN daemons"),
    Metric("other_cpu_pct", CORE, None, "User-mode time of programs outside the run, on the worst host"),
    Metric("steal_pct", CORE, None, "Time that the hypervisor withheld, on the worst host"),
    Metric("stack_cpu_pct", CORE, None, "The Elastic stack's containers, left out of their host's figures"),
    Metric("nic_throttled", "packets", None, "Growth of a cloud NIC's `*_allowance_exceeded` counters"),
    Metric("link_packets", "packets", None, "Packets on the link, both ways, warm-up included"),
    Metric(
        "link_packets_per_mb",
        "1/MB",
        "lower",
        "The same, for each MB that arrived",
        label="Packets on the link",
    ),
    Metric("fragments", "packets", "lower", "IP fragments that the ends made, warm-up included", 10),
    Metric("udp_drops", "packets", "lower", "Dropped at the ends' full UDP buffers, warm-up included", 10),
    Metric("tun_drops", "packets", "lower", "Dropped at the tunnel interfaces' queues, warm-up included", 10),
)
