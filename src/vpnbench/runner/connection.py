"""A target that is up and has passed its probes, and the trials on it."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from vpnbench.errors import Error, SkipError, TrialError, describe_bug
from vpnbench.hosts.counters.cgroups import ContainerCpu
from vpnbench.hosts.counters.netstat import Netstat, counters_lag
from vpnbench.hosts.network import Counters
from vpnbench.hosts.ping import SMALL_PACKET, echo, patience_for
from vpnbench.model.link import ETHERNET_HEADER, Link
from vpnbench.model.trial import (
    COUNTERS_LAG,
    ENDS_AT_ROUTER,
    PATH_RTT,
    RECONNECTS,
    STALLED,
    STALLED_IN_A_TABLE,
    UNPROVEN,
    Evidence,
    Sample,
    Trial,
)
from vpnbench.nodes.node import wait_until
from vpnbench.runner.controls import PathControls
from vpnbench.runner.metering.meter import Meter, Metered, idle_windows
from vpnbench.runner.metering.reading import control_round_trip_s
from vpnbench.runner.metering.slices import in_slices
from vpnbench.runner.metering.tally import Tally
from vpnbench.runner.metering.usage import (
    OF_LINK,
    OF_WHOLE_HOSTS,
    cost_metrics,
    packet_metrics,
    stalled_s,
    usage_metrics,
    usage_series,
)
from vpnbench.runner.metering.whole import in_one_window
from vpnbench.runner.planning.slicing import Slicing
from vpnbench.runner.planning.timing import Timing
from vpnbench.runner.proving.proof import (
    FORWARDED,
    counter_checks,
    counter_fault,
    forwarded_bytes,
    summed,
    weigh,
)
from vpnbench.runner.steps import Steps
from vpnbench.runner.suspension import awake
from vpnbench.testbeds.branch import Branch
from vpnbench.tunnels.gateways import site_mtu
from vpnbench.tunnels.tunnel import Tunnel
from vpnbench.workloads.catalog import WORKLOADS
from vpnbench.workloads.load import Load, Path

_PROBE_PATIENCE_S = 6
_FIREWALL_PATIENCE_S = 2
_LONGEST_IDLE_S = 10
_LONGEST_LAG_S = 5
_STALL_SHARE = 0.5  # A stall costs more than its own time, since TCP must get going again.
_UNPROVEN = ("tunnel counters", "link counters", "encryption on the link", "implementation")


@dataclass
class Outcome:
    trial: Trial
    series: list[Sample] = field(default_factory=list)
    raw: dict[str, str] = field(default_factory=dict)


def as_trial_error(fault: Exception) -> TrialError:
    """A bug of ours costs a trial and not the run, and is named as one."""
    if isinstance(fault, Error | OSError):
        raise fault
    return fault if isinstance(fault, TrialError) else TrialError(describe_bug(fault))


def probe(tunnel: Tunnel, link: Link, branch: Branch | None = None, link_rtt_s: float = 0) -> Path:
    """Check that small and full-size packets get through, and give the path for the workloads."""
    wiring, destination = tunnel.wiring, tunnel.destination
    (hub, spoke, *more_spokes), link_end = wiring.traffic_ends, wiring.spokes[0]
    mtu = min(tunnel.mtu, site_mtu(wiring)) if wiring.sites else tunnel.mtu
    # Many a firewall drops pings. Through a tunnel there is none in the way.
    is_bare = tunnel.target.is_direct
    # On a link with delay or loss, silence takes longer to mean a firewall.
    least_s = _FIREWALL_PATIENCE_S if is_bare and not link.is_shaped else _PROBE_PATIENCE_S
    small = echo(
        spoke, destination.address, SMALL_PACKET, patience_for(link_rtt_s, least_s), pattern=tunnel.password
    )
    if not small and tunnel.is_out_of_sight:
        raise TrialError(f"{destination.address} answers no ping; is the tunnel up, and is ICMP let through?")
    if not small and not is_bare:
        tunnel.check_daemons()
        raise TrialError(f"{tunnel.label} is up, but {destination.address} answers no ping through it")
    if small:
        full = echo(spoke, destination.address, mtu, patience_for(small.rtt_s, _PROBE_PATIENCE_S))
        if not full:
            raise TrialError(
                f"MTU black hole: small packets pass, but full-size ones of {mtu} bytes vanish; "
                "lower the target's mtu in a plan, or give the link's real MTU with --link mtu=N"
            )
        # The first may have waited for a neighbour's address, or for a handshake.
        rtt_s = min(small.rtt_s, full.rtt_s)
    else:
        rtt_s = link_rtt_s or control_round_trip_s((spoke, hub))
    return Path(
        spoke=spoke,
        hub=hub,
        rtt_s=rtt_s,
        limit_bps=min(filter(None, map(link.limit_bps, ("up", "down"))), default=None),
        mtu=mtu,
        controls=PathControls(tunnel, branch),
        link_end=link_end.tools,
        more_spokes=tuple(more_spokes),
        has_one_port=is_bare and not wiring.is_hub_exposed,
        answers_ping=bool(small),
        routers=small.routers if small else None,
        link_interface=link_end.link_interface,
        added_bytes=tunnel.overhead + ETHERNET_HEADER,
        device=tunnel.device(link_end),
        counters_lag=counters_lag(link_end.tools, link_end.link_interface, wiring.dial_address),
        **vars(destination),
    )


@dataclass(frozen=True)
class Circumstances:
    """What a trial must know beyond its own tunnel."""

    against_idle: bool = False  # CPU is taken against an idle window, for want of `direct`.
    stack: ContainerCpu | None = None
    has_company: bool = (
        False  # Other trials run at the same time, so no figure of a whole host is this one's.
    )
    # With it, a trial leaves the tunnel's counters here, and the next saves the round trips of reading them.
    counted: list[Counters | None] | None = None


_ALONE = Circumstances()


def run_trial(
    blank: Trial,
    timing: Timing,
    tunnel: Tunnel,
    path: Path,
    rate_mbps: float | None,
    around: Circumstances = _ALONE,
) -> Steps[Outcome]:
    """Fill in a trial that so far only has its names. A fault becomes its reason."""
    path, workload = replace(path, is_long=timing.is_long), timing.workload
    load = WORKLOADS[workload.kind](workload, path, rate_mbps, is_sliced=bool(timing.slicing))
    outcome = Outcome(blank.model_copy(update={"started": datetime.now(UTC)}), raw=load.raw)
    trial = outcome.trial
    trial.hosts = sorted({end.node.boot_id for end in tunnel.wiring.ends})
    try:
        if not around.counted:
            tunnel.check_daemons()
        tunnel.wake()
        with awake():
            metrics = yield from _measure(load, timing.slicing, tunnel, outcome, around)
        trial.status, trial.metrics = "ok", metrics
    except SkipError as obstacle:
        trial.status, trial.reason, trial.tunnel_verified = "skipped", str(obstacle), None
    except Exception as fault:
        trial.reason = _root_cause(tunnel, as_trial_error(fault))
    return outcome


def _measure(
    load: Load, slicing: Slicing | None, tunnel: Tunnel, outcome: Outcome, around: Circumstances
) -> Steps[dict[str, float]]:
    trial, wiring, workload, idle = outcome.trial, tunnel.wiring, load.workload, None
    if around.against_idle and load.needs_fixed_rate:
        idle = idle_windows(
            wiring.ends, tunnel.daemon_pids(), min(workload.duration, _LONGEST_IDLE_S), around.stack
        )
    metered: Metered | None
    # A whole trial is counted until its tools have ended, and a sliced one in each of its turns.
    with ExitStack() as whole, load:
        if not load.is_timed:
            load.start()
        counted = [] if around.counted is None else around.counted
        tally, before = Tally(tunnel), counted[:] if counted and load.is_timed else _counters(tunnel)
        counted.clear()
        meter = Meter(load, wiring.ends, tunnel.daemon_pids(), around.stack)
        if slicing:
            metered = yield from in_slices(meter, slicing, tally)
        else:
            whole.enter_context(tally.counting())
            metered = (yield from in_one_window(meter)) if load.is_timed else None
        if metered:
            trial.slices = 1 + len(slicing.later) if slicing else 1
            trial.window_start, trial.window_end = metered.opened_at, metered.closed_at
            outcome.series += usage_series(metered)
        measured = load.finish()
    outcome.series += measured.series
    trial.details |= measured.details | {PATH_RTT: load.path.rtt_s}
    if "rtt_mean_ms" in measured.metrics and not wiring.pings_reach_hub:
        trial.details[ENDS_AT_ROUTER] = load.path.address
    if measured.skip:
        raise SkipError(measured.skip)
    counted += _counters(tunnel)
    in_tunnel = [
        later - earlier if later and earlier else None for earlier, later in zip(before, counted, strict=True)
    ]
    _record_path(trial, tunnel, zip(before, counted, strict=True), load.keeps_its_path())
    _prove(trial, load, tunnel, in_tunnel, tally, measured.received_bytes)
    if measured.fault:
        stall_s = stalled_s(metered, workload.duration) if metered else 0
        if measured.missing_s and stall_s >= _STALL_SHARE * measured.missing_s:
            trial.details[STALLED] = round(stall_s, 3)
            raise TrialError(f"{measured.fault}, {STALLED_IN_A_TABLE} for {stall_s:.2f} s")
        raise TrialError(measured.fault)
    metrics = measured.metrics
    if metered:
        metrics |= usage_metrics(metered)
        if load.needs_fixed_rate:
            metrics |= cost_metrics(metered, metrics["throughput_mbps"], idle)
        if load.share_of_link:
            metrics |= packet_metrics(tally.moved, sum(measured.received_bytes))
    if tally.throttled is not None:
        metrics["nic_throttled"] = tally.throttled
    sees_link = not (load.path.counters_lag or tunnel.is_out_of_sight)
    unknown = {*(OF_WHOLE_HOSTS if around.has_company else ()), *(() if sees_link else OF_LINK)}
    return {name: value for name, value in metrics.items() if name not in unknown}


def _counters(tunnel: Tunnel) -> list[Counters | None]:
    return [tunnel.counters(spoke) for spoke in tunnel.wiring.spokes]


def _record_path(
    trial: Trial, tunnel: Tunnel, looks: Iterable[tuple[Counters | None, Counters | None]], must_keep: bool
) -> None:
    taken = [tunnel.path_between(earlier, later) for earlier, later in looks if earlier and later]
    if not (paths := [path for path in taken if path]):
        return
    names = [paths[0].name] * (len(trial.ends) - len(paths)) + [path.name for path in paths]
    trial.ends = [end.model_copy(update={"path": name}) for end, name in zip(trial.ends, names, strict=True)]
    if must_keep and (change := next((path.change for path in paths if path.change), "")):
        raise TrialError(f"its path changed during the trial: {change}")


def _prove(
    trial: Trial,
    load: Load,
    tunnel: Tunnel,
    in_tunnel: list[Counters | None],
    tally: Tally,
    received: list[int],
) -> None:
    """Each spoke's own tunnel must have carried its own traffic."""

    def weighed(moved: list[Netstat]) -> list[Evidence]:
        each = [
            weigh(own, Counters(link.link_sent_bytes, link.link_received_bytes), load.direction, count)
            for own, link, count in zip(in_tunnel, moved[1:], received, strict=True)
        ]
        if tunnel.wiring.sites:
            ends_short = load.is_of_pings and not tunnel.wiring.pings_reach_hub
            each[0].forwarded_bytes = forwarded_bytes(
                None if ends_short else moved[0], moved[1], load.direction
            )
        return each

    if load.path.counters_lag:
        trial.details[COUNTERS_LAG] = load.path.link_interface
        wait_until(lambda: not any(map(counter_fault, weighed(tally.moved_so_far()))), _LONGEST_LAG_S)
    each = weighed(tally.moved_so_far() if load.path.counters_lag else tally.moved)
    trial.evidence = summed(each)
    if fault := next(filter(None, map(counter_fault, each)), None):
        reset = "it reconnected, which reset its counters, so its path cannot be proven"
        raise TrialError(reset if trial.details.get(RECONNECTS) else fault)
    if tunnel.is_out_of_sight:
        # What stood for the link was the spoke's own network. A reply's TTL shows the routers that it passed.
        trial.evidence.link_bytes, trial.details[UNPROVEN] = None, [*_UNPROVEN]
        trial.checks = [*trial.checks, "host counters", *[FORWARDED] * bool(load.path.routers)]
        return
    trial.checks = [*trial.checks, *counter_checks(trial.evidence)]
    trial.tunnel_verified = None if trial.is_direct else True


def _root_cause(tunnel: Tunnel, fault: TrialError) -> str:
    """A daemon that died explains more than the tool that then hung."""
    try:
        tunnel.check_daemons()
    except TrialError as death:
        return str(death)
    return f"{fault}{tunnel.describe_refused()}"
