"""What limited each result, with the evidence and what to try."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.derived import is_fragmenting, is_reference
from vpnbench.analysis.findings.drift import drifts
from vpnbench.analysis.findings.fullness import (
    BUSY_THREAD_PCT,
    LOSS_PCT,
    SATURATED_PCT,
    Fullness,
    idle_round_trip_s,
    is_bbr,
    is_lossy,
    is_relayed,
    is_rising,
    pct_of_segments,
    waits_for_window,
)
from vpnbench.analysis.groups import Group
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.link import LONG_PATH_S
from vpnbench.model.run import HostFacts
from vpnbench.model.units import significant, version_numbers
from vpnbench.tunnels.catalog import kind_of
from vpnbench.workloads.catalog import load_of

_ROLES = ("hub", "spoke")
_FAR_FASTER = 1.25
_DROP_PCT, _STEAL_PCT = 0.05, 10
_THREADED_IPERF3 = (3, 16)
_BY_HAND = "Lengthen the queue with `ip link set DEVICE txqueuelen N`."


class Cause(StrEnum):
    # Each of these can be the limit.
    LINK_RATE = auto()
    ALL_CORES = auto()
    ONE_CORE = auto()
    IPERF3 = auto()
    TCP_WINDOW = auto()
    RELAY = auto()
    LOSS = auto()
    RAMP = auto()
    ONE_STREAM = auto()
    UNCLEAR = auto()
    # These make a limit lower than it need be. Many drops are one themselves.
    TUN_DROPS = auto()
    UDP_DROPS = auto()
    FRAGMENTATION = auto()
    USERSPACE = auto()
    NO_AES = auto()
    STEAL = auto()
    DRIFT = auto()


@dataclass(frozen=True)
class Finding:
    cause: str  # A Cause, or one that a VPN knows of itself.
    evidence: str
    advice: str


@dataclass(frozen=True)
class Explanation:
    target: str
    workload: str
    findings: list[Finding]  # The limit first.


@dataclass(frozen=True)
class _Result:
    """One target's throughput in one workload. Each figure is the median over its trials."""

    link: LinkStudy
    comparison: Comparison
    group: Group
    hosts: dict[str, HostFacts]

    def __getitem__(self, metric: str) -> float:
        return self.group.typical(metric)

    @property
    def fullness(self) -> Fullness:
        return self.link.fullness(self.comparison)

    @property
    def shares_a_host(self) -> bool:
        known = [self.hosts[role].boot_id for role in _ROLES if role in self.hosts]
        return len(set(known)) < len(known)

    @property
    def roles(self) -> dict[str, str]:
        """How to name each host: two ends on one are one."""
        known = {role: f"the {role}" for role in _ROLES if role in self.hosts}
        return {"hub": "the shared host"} if self.shares_a_host else known


def explain(study: Study, link: LinkStudy) -> list[Explanation]:
    """Only runs hold the evidence, and only a workload that goes flat out has a limit."""
    runs = {source.info.run_id: source.info for source in study.sources if source.info}
    explanations = []
    for one in link.find("throughput_mbps"):
        for group in one.groups if load_of(one.scope.kind).has_limit and not one.scope.is_paced else ():
            if info := runs.get(group.trials[0].run_id):
                result = _Result(link, one, group, {host.node: host for host in info.hosts})
                explanations.append(Explanation(group.name, one.scope.label, _findings(result)))
    return explanations


def _findings(result: _Result) -> list[Finding]:
    limit = next((finding for check in _LIMITS for finding in check(result)), _UNCLEAR)
    # Behind a full link nothing else makes a difference, except what wastes that link.
    checks = (_fragmentation, _drift) if limit.cause == Cause.LINK_RATE else _BURDENS
    return [limit, *(finding for check in checks for finding in check(result) if finding != limit)]


_UNCLEAR = Finding(
    Cause.UNCLEAR,
    "Unclear: vpnbench saw no limit from CPU, link rate, TCP window or packet loss.",
    "Try the plan `streams`: if more streams are faster, one flow is the limit, and not the path.",
)


def _directions(result: _Result) -> int:
    return 2 if load_of(result.comparison.scope.kind).direction == "both" else 1


def _link(evidence: str) -> Iterator[Finding]:
    if evidence:
        advice = "Choose by latency and CPU cost. Only a faster link gives more throughput."
        yield Finding(Cause.LINK_RATE, f"The link's rate: {evidence}.", advice)


def _link_rate(result: _Result) -> Iterator[Finding]:
    fullness, group = result.fullness, result.group
    if by_rate := fullness.by_rate(group):
        return _link(by_rate)
    is_like_all = result.link.is_link_limited(result.comparison) and not is_reference(group.trials[0])
    if is_like_all or (group.is_direct and fullness.by_likeness()):
        return _link(fullness.by_signs(group) or fullness.by_likeness())
    return _link(fullness.by_signs(group) if fullness.is_surely_full else "")


def _signs_of_link_rate(result: _Result) -> Iterator[Finding]:
    return _link(result.fullness.by_signs(result.group))


def _several(result: _Result) -> str:
    several = result.fullness.several
    if not (several and result.fullness.needs_several):
        return ""
    theirs = significant(several.throughput_mbps)
    return f" {several.streams} streams at once get {theirs} Mbit/s on {several.target}."


def _one_stream(result: _Result) -> Iterator[Finding]:
    if several := _several(result):
        advice = "Use several streams, or another congestion control; the plan `streams` compares them."
        yield Finding(Cause.ONE_STREAM, f"One stream does not fill the path.{several}", advice)


def _ramp(result: _Result) -> Iterator[Finding]:
    if is_rising(result.group):
        evidence = (
            f"TCP was still speeding up: the rate rose by {result['rise_pct']:.0f}% while it was measured."
        )
        yield Finding(Cause.RAMP, evidence + _several(result), "Use a longer --warmup.")


def _iperf3(result: _Result) -> Iterator[Finding]:
    trial, direct = result.group.trials[0], result.comparison.direct
    streams = trial.parameters.get("streams")
    flows = (streams if isinstance(streams, int) else 1) * _directions(result)
    for role, side in (("spoke", "client"), ("hub", "server")):
        version = str(trial.details.get(f"iperf3_{side}", ""))
        is_threaded = version_numbers(version) >= _THREADED_IPERF3
        busy = result[f"{role}_iperf3_cpu_pct"] / (flows if is_threaded else 1)
        # Softirqs that interrupt it are charged to it, and are the path's work.
        if busy < BUSY_THREAD_PCT or result[f"{role}_softirq_pct"] >= busy / 2:
            continue
        if direct and direct.mean.value > _FAR_FASTER * result.group.mean.value:
            evidence = (
                f"One core: the kernel does the VPN's work in the system calls of iperf3 on the {role}, "
                f"whose thread is {busy:.0f}% busy."
            )
            yield Finding(
                Cause.ONE_CORE, evidence, "One flow runs on one core. Use several streams, or a larger MTU."
            )
        else:
            advice = "Use more streams" + (
                "." if is_threaded else ", and iperf3 3.16 or later, which has a thread for each."
            )
            yield Finding(
                Cause.IPERF3,
                f"iperf3 itself: {version} on the {role} keeps a thread {busy:.0f}% busy.",
                advice,
            )


def _all_cores(result: _Result) -> Iterator[Finding]:
    for role, name in result.roles.items():
        cores, busy = (
            result.hosts[role].cores,
            result[f"{role}_cpu_pct"] + result["steal_pct"] + result["stack_cpu_pct"],
        )
        if (
            cores > 1
            and busy >= SATURATED_PCT * cores
            and not result.fullness.has_cores_to_spare(result.group)
        ):
            evidence = (
                f"All cores: the {cores} cores of {name} are {min(busy / cores, 100):.0f}% busy; "
                f"the largest share is {_consumer(result, role)}."
            )
            yield Finding(
                Cause.ALL_CORES, evidence, "Use more or faster cores, and one machine for each end."
            )


def _one_core(result: _Result) -> Iterator[Finding]:
    trial = result.group.trials[0]
    has_kernel = "userspace" in trial.observed("data_plane") and _heeds(result, "data_plane")
    ways = ", a larger MTU, or the kernel's data plane" if has_kernel else " or a larger MTU"
    advice = f"More cores will not help one thread: use a faster core{ways}."
    for role in _ROLES:
        if (busy := result[f"{role}_thread_pct"]) >= BUSY_THREAD_PCT:
            evidence = f"One core: a thread of {_daemon(result, role)} is {busy:.0f}% busy."
            yield Finding(Cause.ONE_CORE, evidence, advice)
    for role, name in result.roles.items():
        if (busy := result[f"{role}_core_pct"]) >= SATURATED_PCT + 5:
            evidence = (
                f"One core: the busiest core of {name} is {busy:.0f}% busy; "
                f"the largest share is {_consumer(result, role)}."
            )
            is_softirq = result[f"{role}_softirq_pct"] > busy / 2
            if not is_softirq and result.fullness.has_cores_to_spare(result.group):
                continue
            yield Finding(
                Cause.ONE_CORE,
                evidence,
                "Spread packets over cores with RSS or RPS." if is_softirq else advice,
            )


def _consumer(result: _Result, role: str) -> str:
    """The largest user of a host. A process's own time includes the softirqs that interrupt it."""
    ends = [role] if len(result.roles) > 1 else _ROLES
    softirq = result[f"{role}_softirq_pct"]
    if softirq > result[f"{role}_cpu_pct"] / 2:
        return f"softirq ({softirq:.0f}% of a core)"
    users = {_daemon(result, end): result[f"{end}_daemon_cpu_pct"] for end in ends}
    users |= {f"iperf3 on the {end}": result[f"{end}_iperf3_cpu_pct"] for end in ends}
    users |= {"softirq": softirq, "other programs": result["other_cpu_pct"]}
    name, busy = max(users.items(), key=lambda user: user[1])
    return f"{name} ({busy:.0f}% of a core)"


def _daemon(result: _Result, role: str) -> str:
    names = (end.implementation for end in result.group.trials[0].ends if end.node == role)
    return f"{next(names, '') or 'the VPN'} on the {role}"


def _window(result: _Result) -> Iterator[Finding]:
    if waits_for_window(result.group):
        rtt_ms = result["rtt_mean_ms"]
        evidence = (
            f"The TCP window: the sender waited for it {result['window_limited_pct']:.0f}% of the time, "
            f"with about {significant(result['throughput_mbps'] * rtt_ms / 8)} kB in flight"
        )
        if rate := result.fullness.rate_mbps:
            evidence += f", where the link's bandwidth-delay product is {significant(rate * rtt_ms / 8)} kB"
        advice = "Raise tcp_rmem and tcp_wmem at both ends, or use more streams."
        yield Finding(Cause.TCP_WINDOW, f"{evidence}.{_several(result)}", advice)


def _relay(result: _Result) -> Iterator[Finding]:
    """It drops what it cannot pass on in time, which TCP takes for loss on the path."""
    if is_relayed(result.group):
        resent = significant(pct_of_segments(result.group, "retransmits"), 2)
        evidence = f"The relay: every packet passed through it, and {resent}% of segments were retransmitted."
        is_forced = "path" in result.group.trials[0].settings
        remedy = "Leave out `path`" if is_forced else "Open the VPN's UDP port"
        yield Finding(Cause.RELAY, evidence, f"{remedy}, so that the VPN can take a direct path.")


def _lost_in_fragments(result: _Result) -> Iterator[Finding]:
    """The path itself loses nothing."""
    if (direct := result.comparison.direct) and is_lossy(result.group) and not is_lossy(direct):
        yield from _fragmentation(result)


def _loss(result: _Result) -> Iterator[Finding]:
    # A plain link inside one host has no hop to lose packets. Several streams overrun its receiver.
    is_clean = result.shares_a_host and (link := result.link.planned) and not link.is_shaped
    if is_lossy(result.group) and not is_clean:
        resent = significant(pct_of_segments(result.group, "retransmits"), 2)
        evidence = f"Loss on the path: {resent}% of segments were retransmitted."
        advice = "Find the lossy hop in mtr's output. BBR copes with loss better than cubic."
        yield Finding(Cause.LOSS, evidence + _several(result), advice)


def _many_drops(result: _Result) -> Iterator[Finding]:
    """As many as would hold TCP back if the path had lost them."""
    return _drops(result, LOSS_PCT)


def _drops_on_a_long_path(result: _Result) -> Iterator[Finding]:
    """Cubic takes seconds to recover from each, and waits for its window while it repairs them."""
    group = result.group
    is_slow_to_recover = idle_round_trip_s(group) >= LONG_PATH_S and not is_bbr(group.trials[0])
    if is_slow_to_recover and result.fullness.is_behind_direct(group):
        yield from _drops(result)


def _heeds(result: _Result, name: str) -> bool:
    """Whether a plan can give this target that setting, and its data plane would follow it."""
    trial = result.group.trials[0]
    own = () if "config" in trial.settings else kind_of(trial.vpn).settings
    return any(
        one.name == name and one.only_for in (None, end.data_plane) for one in own for end in trial.ends[:2]
    )


def _drops(result: _Result, least_pct: float = _DROP_PCT) -> Iterator[Finding]:
    queue = "Lengthen the queue with `queue_length`; `vpnbench tune` tries that."
    buffers = "`socket_buffer`, or " * _heeds(result, "socket_buffer")
    places = (
        (Cause.TUN_DROPS, "the tun queue", queue if _heeds(result, "queue_length") else _BY_HAND),
        (Cause.UDP_DROPS, "full UDP buffers", f"Enlarge the buffers with {buffers}net.core.rmem_default."),
    )
    for cause, place, advice in sorted(places, key=lambda one: -result[str(one[0])]):
        if pct_of_segments(result.group, cause) >= least_pct:
            yield Finding(cause, f"{result[cause]:,.0f} packets per trial were dropped at {place}.", advice)


def _fragmentation(result: _Result) -> Iterator[Finding]:
    if all(map(is_fragmenting, result.group.trials)):
        evidence = f"The tunnel's ends created {result['fragments']:,.0f} IP fragments per trial."
        yield Finding(
            Cause.FRAGMENTATION,
            evidence,
            "Lower the MTU. One lost fragment loses the whole packet, and some paths drop all fragments.",
        )


def _implementation(result: _Result) -> Iterator[Finding]:
    trial = result.group.trials[0]
    ends = [end for end in trial.ends[:2] if kind_of(trial.vpn).is_fallback(end)]
    if ends and not trial.settings.keys() & {"data_plane", "interface"}:
        evidence = f"The VPN fell back to userspace on the {' and the '.join(end.node for end in ends)}."
        yield Finding(Cause.USERSPACE, evidence, "`vpnbench doctor` says how to get the kernel's data plane.")
    if advice := next(filter(None, map(kind_of(trial.vpn).advice, trial.ends[:2])), None):
        yield Finding(advice.cause, advice.evidence, advice.remedy)


def _no_aes(result: _Result) -> Iterator[Finding]:
    cipher = result.group.trials[0].observed("cipher")
    lacking = [name for role, name in result.roles.items() if "aes" not in result.hosts[role].cpu_flags]
    if lacking and cipher.startswith("AES"):
        evidence = f"{cipher} runs without AES instructions on {' and '.join(lacking)}."
        yield Finding(
            Cause.NO_AES, evidence, "Enable them (`vpnbench doctor` says how), or use ChaCha20-Poly1305."
        )


def _steal(result: _Result) -> Iterator[Finding]:
    if (steal := result["steal_pct"]) >= _STEAL_PCT:
        yield Finding(
            Cause.STEAL, f"CPU steal by the hypervisor took {steal:.0f}% of a core.", "Use dedicated cores."
        )


def _drift(result: _Result) -> Iterator[Finding]:
    run_id = result.group.trials[0].run_id
    for change in drifts(
        trial for trial in result.comparison.scope.trials if trial.run_id == run_id
    ).values():
        evidence = f"Throughput without a VPN drifted by {change:+.0%} over the rounds."
        yield Finding(
            Cause.DRIFT,
            evidence,
            "Check for a burstable instance out of credit, or for thermal throttling, and run again.",
        )


_Checks = Sequence[Callable[[_Result], Iterator[Finding]]]
# The first that holds is the limit. A slow receiver also closes its window, so CPU goes before that.
_LIMITS: _Checks = (
    _link_rate,
    _iperf3,
    _all_cores,
    _one_core,
    _ramp,
    _signs_of_link_rate,
    _drops_on_a_long_path,
    _window,
    _relay,
    _lost_in_fragments,
    _loss,
    _many_drops,
    _one_stream,
)
_BURDENS: _Checks = (_drops, _fragmentation, _implementation, _no_aes, _steal, _drift)
