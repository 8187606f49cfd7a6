"""What limited a result: the evidence, and what to try."""

from dataclasses import dataclass

from vpnbench.analysis.conclusions import LinkConclusions
from vpnbench.analysis.observation import Observation
from vpnbench.model.run import SeveralStreams
from vpnbench.model.units import significant
from vpnbench.wording.phrasebook import Phrasebook

_CAUSES = {
    "link_rate": "the link's rate",
    "all_cores": "all cores",
    "one_core": "one core",
    "iperf3": "iperf3 itself",
    "tcp_window": "the TCP window",
    "relay": "the relay",
    "fragmentation": "IP fragmentation",
    "loss": "packet loss",
    "ramp": "TCP's ramp-up",
    "one_stream": "using one stream",
    "tun_drops": "drops in the tun queue",
    "udp_drops": "drops in UDP buffers",
    "unclear": "an unknown cause",
}
_LARGEST = "the largest share is {user} ({used:.0f}% of a core)."
_BUSIEST = f"One core: the busiest core of the {{host}} is {{busy:.0f}}% busy; {_LARGEST}"
_FASTER_CORE = (
    "More cores will not help one thread: use a faster core"
    "{has_kernel:?, a larger MTU, or the kernel's data plane| or a larger MTU}."
)
_RELAYED = (
    "The relay: every packet passed through it, and {resent:sig2}% of segments were retransmitted.",
    "{is_forced:?Leave out `path`|Open the VPN's UDP port}, so that the VPN can take a direct path.",
)


@dataclass(frozen=True)
class Finding:
    cause: str
    evidence: str
    advice: str


def finding(observation: Observation) -> Finding:
    """A VPN may know of a cause itself, and then has its own words for it."""
    own = observation.facts.get("advice")
    return Finding(own.cause if own else observation.kind, *FINDINGS.parts(observation))


def limits_in_a_line(concluded: LinkConclusions) -> str:
    targets: dict[str, dict[str, None]] = {}
    for one in concluded.explanations:
        targets.setdefault(_CAUSES[one.findings[0].kind], {})[one.target] = None
    causes = "; ".join(f"{cause} ({', '.join(names)})" for cause, names in targets.items())
    return causes and f"Throughput was limited by: {causes}. The report shows why, and what to try."


def _full(evidence: str) -> tuple[str, str]:
    advice = "Choose by latency and CPU cost. Only a faster link gives more throughput."
    return f"The link's rate: {evidence}.", advice


def _streams(several: SeveralStreams) -> str:
    theirs = significant(several.throughput_mbps)
    return f"{several.streams} streams at once get {theirs} Mbit/s on {several.target}."


def _rate(rate: tuple[float, bool]) -> str:
    mbps, is_given = rate
    return f"{mbps:g}" if is_given else significant(mbps)


FINDINGS = Phrasebook(
    {
        "link_rate.reached": _full("the payload alone takes {share:.0%} of its {rate:rate} Mbit/s"),
        "link_rate.outrun": _full("it carries {rate:rate} Mbit/s for long, and these short trials got more"),
        "link_rate.like_full": _full(
            "this target gets {share:.0%} of the throughput of {full}, which fills it"
        ),
        "link_rate.streams": _full(
            "{several.streams} streams at once get about the same, {several.throughput_mbps:sig} Mbit/s"
        ),
        "link_rate.queue": _full("its queue raises the round trip from {idle_ms:sig} to {loaded_ms:sig} ms"),
        "link_rate.alike": _full("every VPN gets about the bare link's {mbps:sig} Mbit/s"),
        "iperf3": (
            "iperf3 itself: {version} on the {role} keeps a thread {busy:.0f}% busy.",
            "Use more streams{is_threaded:?|, and iperf3 3.16 or later, which has a thread for each}.",
        ),
        "all_cores": (
            f"All cores: the {{cores}} cores of the {{host}} are {{busy:.0f}}% busy; {_LARGEST}",
            "Use more or faster cores, and one machine for each end.",
        ),
        "one_core.system_calls": (
            "One core: the kernel does the VPN's work in the system calls of iperf3 on the {role}, "
            "whose thread is {busy:.0f}% busy.",
            "One flow runs on one core. Use several streams, or a larger MTU.",
        ),
        "one_core.thread": ("One core: a thread of {user} is {busy:.0f}% busy.", _FASTER_CORE),
        "one_core.core": (_BUSIEST, _FASTER_CORE),
        "one_core.softirq": (_BUSIEST, "Spread packets over cores with RSS or RPS."),
        "user.daemon": "{name:?@|the VPN} on the {role}",
        "user.iperf3": "iperf3 on the {role}",
        "user.softirq": "softirq",
        "user.others": "other programs",
        "ramp": (
            "TCP was still speeding up: the rate rose by {rise_pct:.0f}% while it was "
            "measured.{faster:streams? @}",
            "Use a longer --warmup.",
        ),
        "tcp_window": (
            "The TCP window: the sender waited for it {waited:.0f}% of the time, "
            "with about {flying_kb:sig} kB "
            "in "
            "flight{product_kb:sig?, where the link's bandwidth-delay product is @ kB}.{faster:streams? @}",
            "Raise tcp_rmem and tcp_wmem at both ends, or use more streams.",
        ),
        "relay.ours": _RELAYED,
        "relay.own": _RELAYED,
        "loss": (
            "Loss on the path: {resent:sig2}% of segments were retransmitted.{faster:streams? @}",
            "Find the lossy hop in mtr's output. BBR copes with loss better than cubic.",
        ),
        "one_stream": (
            "{streams:g?@ streams do|One stream does} not fill the path. {faster:streams}",
            "Use several streams, or another congestion control; the plan `streams` compares them.",
        ),
        "unclear": (
            "Unclear: vpnbench saw no limit from CPU, link rate, TCP window or packet loss.",
            "Try the plan `streams`: if more streams are faster, one flow is the limit, and not the path.",
        ),
        "tun_drops": (
            "{count:,.0f} packets per trial were dropped at the tun queue.",
            "Lengthen the queue with "
            "{is_settable:?`queue_length`; `vpnbench tune` tries that|`ip link set DEVICE txqueuelen N`}.",
        ),
        "udp_drops": (
            "{count:,.0f} packets per trial were dropped at full UDP buffers.",
            "Enlarge the buffers with {is_settable:?`socket_buffer`, or }net.core.rmem_default.",
        ),
        "fragmentation": (
            "The tunnel's ends created {count:,.0f} IP fragments per trial.",
            "Lower the MTU. One lost fragment loses the whole packet, and some paths drop all fragments.",
        ),
        "userspace": (
            "The VPN fell back to userspace on {nodes:nodes}.",
            "`vpnbench doctor` says how to get the kernel's data plane.",
        ),
        "known_to_vpn": ("{advice.evidence}", "{advice.remedy}"),
        "no_aes": (
            "{cipher} runs without AES instructions on {hosts:nodes}.",
            "Enable them (`vpnbench doctor` says how), or use ChaCha20-Poly1305.",
        ),
        "steal": ("CPU steal by the hypervisor took {typical:.0f}% of a core.", "Use dedicated cores."),
        "drift": (
            "Throughput without a VPN drifted by {change:+.0%} over the rounds.",
            "Check for a burstable instance out of credit, or for thermal throttling, and run again.",
        ),
    },
    streams=_streams,
    rate=_rate,
)
