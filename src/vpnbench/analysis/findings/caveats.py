"""What a reader must know before trusting a run's figures."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from statistics import median_high

from vpnbench.analysis.findings.drift import drifts
from vpnbench.model.plan import OWN
from vpnbench.model.run import Condition, Run
from vpnbench.model.settling import is_warmup_short, warmup_s
from vpnbench.model.source import LOOPBACK, Source
from vpnbench.model.trial import (
    COUNTERS_LAG,
    CPU_BASELINE,
    ENDS_AT_ROUTER,
    IGNORED_SETTINGS,
    PATH_RTT,
    RELAYED_PATH,
    UNPROVEN,
    Trial,
)
from vpnbench.model.units import significant
from vpnbench.tunnels.catalog import kind_of
from vpnbench.workloads.catalog import load_of

# Noise matters once it is this share of a core, and of the trial's own use.
_NOISE_PCT = 10
_FEW_ROUNDS = 5


class Kind(StrEnum):
    FALLBACK = auto()
    LOOPBACK = auto()
    IMPORTED = auto()
    POOLED = auto()
    INCOMPLETE = auto()
    FAILED = auto()
    SKIPPED = auto()
    NOISE = auto()
    THROTTLED = auto()
    DRIFT = auto()
    SLOW_START = auto()
    UNSETTLED = auto()
    ONE_STREAM = auto()
    BURST = auto()
    LINE_UNKNOWN = auto()
    IGNORED_SETTING = auto()
    RELAYED = auto()
    TESTBED = auto()
    BURSTABLE = auto()
    NAT_ROUTER = auto()
    IDLE_BASELINE = auto()
    PARTIAL_PROOF = auto()
    RESUMED = auto()
    EXTENDED = auto()
    FEW_ROUNDS = auto()
    IMPRECISE = auto()
    SHARED_HOST = auto()


@dataclass(frozen=True)
class Caveat:
    kind: Kind
    seen: str
    matters: str
    remedy: str

    @property
    def goes_first(self) -> bool:
        """Whether a reader must see it before any figure."""
        return self.kind in (Kind.FALLBACK, Kind.LOOPBACK, Kind.BURST)

    def __str__(self) -> str:
        return f"{self.seen} {self.matters} {self.remedy}".rstrip()


def find_caveats(run: Run) -> list[Caveat]:
    return [caveat for check in _CHECKS for caveat in check(run)]


def caveats_of(sources: Sequence[Source]) -> list[Caveat]:
    runs = [Run(source.info, source.trials) for source in sources if source.info]
    imported = [trial for source in sources if not source.info for trial in source.trials]
    found = [*(caveat for run in runs for caveat in find_caveats(run)), *_imported(sources, imported)]
    if len(runs) > 1:
        seen = f"The trials of {len(runs)} runs are pooled."
        found.append(
            Caveat(
                Kind.POOLED,
                seen,
                "The means mix different hosts or times.",
                "Use `vpnbench compare` to compare two runs.",
            )
        )
    return list(dict.fromkeys(found))


def _imported(sources: Sequence[Source], trials: Sequence[Trial]) -> Iterator[Caveat]:
    if looped := [trial.run_id for trial in trials if trial.details.get(LOOPBACK)]:
        seen = f"This ran over loopback: {_listing(looped)}."
        yield Caveat(
            Kind.LOOPBACK,
            seen,
            "The traffic crossed no link and no tunnel.",
            "Measure again against the tunnel address of the far end.",
        )
    sent = (trial for trial in trials if "sent_mbps" in trial.metrics)
    if unreceived := [trial.run_id for trial in sent if "throughput_mbps" not in trial.metrics]:
        seen = f"A sender does not know what arrived: {_listing(unreceived)}."
        yield Caveat(
            Kind.IMPORTED,
            seen,
            "Only the sending rate (`sent_mbps`) is shown.",
            "Use the client's whole output.",
        )
    yield from (Caveat(Kind.IMPORTED, doubt, "", "") for source in sources for doubt in source.doubts)
    yield from _in_userspace(trials)
    yield from _left_out(trials, "See the file.", "See the file.")
    if trials:
        is_named = all(source.is_named for source in sources)
        remedy = (
            "A vpnbench run proves the path and shuffles the order."
            if is_named
            else "Name their targets as NAME=FILE."
        )
        yield Caveat(
            Kind.IMPORTED,
            "Some trials come from files.",
            "vpnbench cannot check which path they took, or in what order they ran.",
            remedy,
        )


def _measured(run: Run) -> list[Trial]:
    return [trial for trial in run.trials if trial.status == "ok"]


def _listing(names: Iterable[str]) -> str:
    return ", ".join(sorted(set(names)))


def _fallback(run: Run) -> Iterator[Caveat]:
    return _in_userspace(_measured(run))


def _in_userspace(trials: Sequence[Trial]) -> Iterator[Caveat]:
    fallen = [
        trial.target
        for trial in trials
        if trial.vpn != OWN
        and "data_plane" not in trial.settings
        and any(map(kind_of(trial.vpn).is_fallback, trial.ends))
    ]
    if fallen:
        yield Caveat(
            Kind.FALLBACK,
            f"Userspace fallback: {_listing(fallen)}.",
            "Kernel data planes may rank differently.",
            "`vpnbench doctor` says how to get them.",
        )


def _incomplete(run: Run) -> Iterator[Caveat]:
    if len(run.trials) < run.info.planned_trials:
        yield Caveat(
            Kind.INCOMPLETE,
            f"The run has {len(run.trials)} of its {run.info.planned_trials} trials.",
            "Some targets may have more trials than others.",
            "Finish it with --resume.",
        )


def _missing(run: Run) -> Iterator[Caveat]:
    """A skip's own reason has the remedy, where there is one."""
    return _left_out(run.trials, "Logs are under raw/.", "")


def _left_out(trials: Sequence[Trial], if_failed: str, if_skipped: str) -> Iterator[Caveat]:
    def counted(names: Iterable[str], count: int, status: str) -> str:
        return f"{_listing(names)}: {count} {'trial' if count == 1 else 'trials'} {status}"

    reasons: dict[str, Counter[str]] = {}
    skipped: dict[str, list[str]] = {}
    for trial in trials:
        if trial.status == "failed":
            reasons.setdefault(trial.target, Counter())[trial.reason] += 1
        elif trial.status == "skipped":
            skipped.setdefault(trial.reason.rstrip("."), []).append(trial.target)
    for target, own in reasons.items():
        reason, lead = own.most_common(1)[0][0].rstrip("."), ", for example" if len(own) > 1 else ""
        seen = f"{counted([target], own.total(), 'failed')}{lead}: {reason}."
        yield Caveat(Kind.FAILED, seen, "The results leave out failed trials.", if_failed)
    for reason, targets in skipped.items():
        seen = f"{counted(targets, len(targets), 'skipped')}: {reason}."
        yield Caveat(Kind.SKIPPED, seen, "The results leave out skipped trials.", if_skipped)


def _resolution_pct(trial: Trial) -> float:
    """/proc counts in hundredths of a second, so each slice's time may be off by one."""
    duration = trial.parameters.get("duration")
    return trial.slices / duration if trial.slices and isinstance(duration, int | float) else 0


def _noise(run: Run) -> Iterator[Caveat]:
    for metric, thief, remedy in (
        ("other_cpu_pct", "Other programs used", "Stop them and run again."),
        ("steal_pct", "CPU steal took", "Use dedicated cores, or more rounds."),
    ):
        noisy = [
            trial
            for trial in _measured(run)
            if trial.metrics.get(metric, 0) - _resolution_pct(trial)
            > max(_NOISE_PCT, trial.metrics.get("hub_cpu_pct", 0) * _NOISE_PCT / 100)
        ]
        if noisy:
            worst = max(trial.metrics[metric] for trial in noisy)
            yield Caveat(
                Kind.NOISE,
                f"{thief} up to {worst:.0f}% of a core in {len(noisy)} of {len(_measured(run))} trials "
                f"({_listing(trial.target for trial in noisy)}).",
                "That can change a close result.",
                remedy,
            )


def _throttled(run: Run) -> Iterator[Caveat]:
    if targets := [trial.target for trial in _measured(run) if trial.metrics.get("nic_throttled")]:
        yield Caveat(
            Kind.THROTTLED,
            f"The cloud's network card throttled {len(targets)} trials ({_listing(targets)}).",
            "Those trials show the instance's network limit, not the VPN's.",
            "Use a larger instance, or set a rate with --link.",
        )


def _drift(run: Run) -> Iterator[Caveat]:
    if changes := drifts(run.trials):
        (_, workload), change = max(changes.items(), key=lambda item: abs(item[1]))
        yield Caveat(
            Kind.DRIFT,
            f"Without a VPN, {workload} drifted by {change:+.0%} from the first round to the last.",
            "The means mix different conditions.",
            "Check for a burstable instance that ran out of credit, or for thermal throttling.",
        )


def _slow_start(run: Run) -> Iterator[Caveat]:
    """Each trial is held to its own round trip. A slice settles by itself."""
    short: dict[str, list[float]] = {}
    for trial in _measured(run):
        rtt_s, warmup = trial.details.get(PATH_RTT), trial.parameters.get("warmup")
        is_tcp = "throughput_mbps" in trial.metrics and load_of(trial.kind).protocol == "tcp"
        if is_tcp and (trial.slices or 1) == 1 and isinstance(rtt_s, float) and isinstance(warmup, float):
            short.setdefault(trial.link, []).append(rtt_s * is_warmup_short(warmup, rtt_s))
    for link, round_trips_s in short.items():
        if rtt_s := median_high(round_trips_s):
            where = f" on {link}" if run.info.plan.links[1:] else ""
            yield Caveat(
                Kind.SLOW_START,
                f"The warm-up is too short for a {significant(1000 * rtt_s)} ms round trip{where}.",
                "Throughput may show TCP's slow start more than the VPN.",
                f"Use --warmup {warmup_s(rtt_s):g} or more.",
            )


def _counters_lag(run: Run) -> Iterator[Caveat]:
    if cards := [str(t.details[COUNTERS_LAG]) for t in _measured(run) if COUNTERS_LAG in t.details]:
        yield Caveat(
            Kind.PARTIAL_PROOF,
            f"The counters of the spoke's network card ({_listing(cards)}) lag.",
            "Its bytes cannot be assigned to single trials, so wire overhead is not measured "
            "and the proof of the path is weaker.",
            "Use the other machine as the spoke.",
        )


def _ignored_settings(run: Run) -> Iterator[Caveat]:
    ignored = {trial.target: trial.details.get(IGNORED_SETTINGS) for trial in _measured(run)}
    for target, settings in ignored.items():
        for name, nodes in settings.items() if isinstance(settings, dict) else ():
            where = " and the ".join(map(str, nodes)) if isinstance(nodes, list) else nodes
            yield Caveat(
                Kind.IGNORED_SETTING,
                f"{target}: `{name}` has no effect on the {where}, "
                "whose data plane, transport or version ignores it.",
                "The results do not show the effect of this setting.",
                "Remove it, or set a `data_plane` that supports it.",
            )


def _relayed(run: Run) -> Iterator[Caveat]:
    relayed = [t for t in _measured(run) if t.slices and RELAYED_PATH in t.observed("path")]
    if ours := [trial.target for trial in relayed if trial.vpn != OWN]:
        yield Caveat(
            Kind.RELAYED,
            f"The relay ran on the hub ({_listing(ours)}), which is a relay's best case.",
            "A public relay makes the path longer, and is shared with other users.",
            "",
        )
    if theirs := [trial.target for trial in relayed if trial.vpn == OWN]:
        yield Caveat(
            Kind.RELAYED,
            f"Traffic went through a relay, and not directly ({_listing(theirs)}).",
            "The results depend on the relay as much as on the VPN.",
            "Open the VPN's UDP port in the firewall at one end.",
        )


def _testbed(run: Run) -> Iterator[Caveat]:
    if engine := run.info.conditions.get(Condition.DESKTOP_ENGINE):
        yield Caveat(
            Kind.TESTBED,
            f"The hub ran in {engine}, which is unrepresentative.",
            "Its virtual machine and userspace network limit every target.",
            "Use a Linux host as the hub.",
        )
    if vpns := run.info.conditions.get(Condition.USERLAND_PROXY):
        yield Caveat(
            Kind.TESTBED,
            f"Traffic passed through Docker's userland proxy ({vpns}).",
            "It copies each packet, which costs throughput and CPU.",
            "Use a Docker engine that runs as root and manages its own iptables rules.",
        )
    if interface := run.info.conditions.get(Condition.INSIDE_A_TUNNEL):
        yield Caveat(
            Kind.TESTBED,
            f"The link itself is a tunnel: the spoke reaches the hub through {interface}.",
            "Every target, `direct` too, ran inside it.",
            "Set HUB_ADDRESS to the hub's public address.",
        )
    if spokes := run.info.conditions.get(Condition.SPOKE_IN_NAMESPACE):
        yield Caveat(
            Kind.TESTBED,
            f"Traffic began in namespaces on the {spokes}, behind a NAT that vpnbench set up.",
            "That costs every target a little CPU there, and adds two hops.",
            "Compare it with runs that were set up the same way.",
        )
    for host in {host.node: host for host in run.info.hosts if host.is_burstable}.values():
        yield Caveat(
            Kind.BURSTABLE,
            f"The {host.node} is a burstable {host.instance_type}.",
            "Its CPU and network slow down when its credit runs out.",
            "Use an instance type with dedicated CPU for long runs.",
        )


def _narrower_method(run: Run) -> Iterator[Caveat]:
    trials = _measured(run)
    if routers := [str(trial.details[ENDS_AT_ROUTER]) for trial in trials if ENDS_AT_ROUTER in trial.details]:
        yield Caveat(
            Kind.NAT_ROUTER,
            f"* Without a VPN, mtr ends at a NAT router ({_listing(routers)}) and does not reach the hub.",
            "The latency that each VPN adds cannot be calculated.",
            "Compare the VPNs with each other.",
        )
    if targets := [trial.target for trial in trials if trial.details.get(CPU_BASELINE) == "idle"]:
        yield Caveat(
            Kind.IDLE_BASELINE,
            f"† CPU is taken against an idle baseline ({_listing(targets)}), "
            "because there is no `direct` trial.",
            "The cost therefore includes the work of TCP and iperf3.",
            "Compare only figures with the same mark.",
        )
    if targets := [
        t.target for t in trials if t.tunnel_verified and t.evidence and t.evidence.tunnel_bytes is None
    ]:
        yield Caveat(
            Kind.PARTIAL_PROOF,
            f"The tunnel's own counters cannot be trusted ({_listing(targets)}).",
            "Only a test marker in the traffic and the link's counters prove its path.",
            "Name its config with OVPN_CONF for the full proof.",
        )


def _unseen_gateways(run: Run) -> Iterator[Caveat]:
    if targets := [trial.target for trial in _measured(run) if UNPROVEN in trial.details]:
        yield Caveat(
            Kind.PARTIAL_PROOF,
            f"vpnbench could not inspect your own gateways ({_listing(targets)}).",
            "The traffic arrived, but nothing proves that a tunnel carried or encrypted it.",
            "Check the tunnel's counters on a gateway.",
        )


def _resumed(run: Run) -> Iterator[Caveat]:
    if run.info.resumed:
        yield Caveat(
            Kind.RESUMED,
            "The run was interrupted and resumed.",
            "A round may compare trials that ran at very different times.",
            "Start a new run if the hosts changed in between.",
        )


def _extended(run: Run) -> Iterator[Caveat]:
    # A single round has no verdict to see.
    if earlier := [rounds for rounds in run.info.extended_from if 1 < rounds < run.info.plan.rounds]:
        looks = len(earlier) + 1
        yield Caveat(
            Kind.EXTENDED,
            f"The run was extended after round {' and '.join(map(str, earlier))}, "
            "when results were already visible.",
            "If rounds were added until a difference appeared, a false difference appears up to "
            f"{min(5 * looks, 100)}% of the time instead of 5%.",
            "To confirm the result, start a new run with this many rounds.",
        )


def _few_rounds(run: Run) -> Iterator[Caveat]:
    if (rounds := run.info.plan.rounds) < _FEW_ROUNDS:
        yield Caveat(
            Kind.FEW_ROUNDS,
            "The run has only one round." if rounds == 1 else f"The run has only {rounds} rounds.",
            "There are no confidence intervals." if rounds == 1 else "Confidence intervals are wide.",
            f"To add more, use --resume RUN_FOLDER --rounds {_FEW_ROUNDS}.",
        )


def _imprecise(run: Run) -> Iterator[Caveat]:
    asked, rounds = run.info.precision, run.info.plan.rounds
    if asked and (asked.needed_rounds or 0) > rounds:
        yield Caveat(
            Kind.IMPRECISE,
            f"A precision of ±{100 * asked.share:g}% needs {asked.needed_rounds} rounds, "
            f"but the budget allowed {rounds}.",
            "The confidence intervals are valid, but some are wider than you asked for.",
            "Raise --budget, or leave out the noisiest workload.",
        )


def _shared_host(run: Run) -> Iterator[Caveat]:
    nodes_by_host = Counter(host.boot_id for host in run.info.hosts if host.node in ("hub", "spoke"))
    if shared := next((host for host in run.info.hosts if nodes_by_host[host.boot_id] > 1), None):
        yield Caveat(
            Kind.SHARED_HOST,
            f"Hub and spoke share one host with {shared.cores} cores.",
            "They compete for its CPUs, and the CPU figures cover both ends.",
            "Expect different rates between two machines.",
        )


_CHECKS: tuple[Callable[[Run], Iterator[Caveat]], ...] = (
    _fallback,
    _incomplete,
    _missing,
    _noise,
    _throttled,
    _drift,
    _slow_start,
    _ignored_settings,
    _relayed,
    _testbed,
    _narrower_method,
    _counters_lag,
    _unseen_gateways,
    _resumed,
    _extended,
    _few_rounds,
    _imprecise,
    _shared_host,
)
