"""Keep time through a trial, and read every node at each step. The controller sleeps in between."""

import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from vpnbench.hosts.counters.cgroups import ContainerCpu
from vpnbench.hosts.counters.netstat import SITE_INTERFACE
from vpnbench.nodes.channel import Channel
from vpnbench.nodes.node import End, Node
from vpnbench.runner.metering.accounts import Accounts, Shares
from vpnbench.runner.metering.reading import Edge, Reading, parse_edge, parse_reading, take_reading, units_of
from vpnbench.runner.metering.stack_cpu import StackCpu
from vpnbench.runner.steps import AFTER_THE_OTHERS, Steps
from vpnbench.workloads.load import Load

_CHECK_CLEARANCE_S = 5
_LATENESS_SHARE = 0.1
_LATENESS_S = 0.1
Idle = tuple[dict[str, list[Reading]], Shares]


@dataclass
class Watched:
    """One node's readings. `window` has those of the measured duration, or none if too few came in time."""

    node: Node
    interface: str
    container: Node | None  # The one that runs only the VPN.
    our_pids: list[int] = field(default_factory=list)
    daemon_pid: int | None = None
    spans: list[tuple[Reading, Reading]] = field(default_factory=list)  # Its steps, or its slices.
    window: list[Reading] = field(default_factory=list)
    iperf3_pids: list[int] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)

    @property
    def sampling(self) -> tuple[str | int, ...]:
        """The call that takes a reading."""
        call = ("sample_container", self.container.channel.keeper_pid) if self.container else ("sample",)
        return (*self.node.sampling, *call, self.interface, *self.our_pids)


@dataclass(frozen=True)
class Metered:
    ends: list[Watched]  # The hub first.
    helpers: list[Watched]  # Nodes that only run tools.
    opened: float  # On the controller's monotonic clock.
    opened_at: datetime
    closed_at: datetime
    shares: Shares | None  # Only where a cost is measured.


def meter(
    load: Load, ends: Sequence[End], daemons: Mapping[End, Sequence[int]], stack: ContainerCpu | None
) -> Steps[Metered]:
    """Start a load, and return as its measured window closes."""
    units = {channel: units_of(one.node) for channel, one in watch(ends, load, {}).items()}
    lead_s = load.start()
    started, workload = time.monotonic() + lead_s, load.workload
    opened_at = datetime.now(UTC) + timedelta(seconds=lead_s + workload.warmup)
    watched = watch(ends, load, daemons)
    name, stack_cpu, accounts = secrets.token_hex(4), StackCpu(stack), accounts_for(load)
    before_window = yield from _keep_time(load, list(watched.values()), started, name, stack_cpu, accounts)
    yield AFTER_THE_OTHERS
    # A request that a full queue held up would show the time after the traffic.
    latest = started + workload.seconds + max(workload.duration * _LATENESS_SHARE, _LATENESS_S)
    asked = [
        [one.node.collect_later(f"{name}.{part}") for part in ("readings", "edges")]
        for one in watched.values()
    ]
    for (channel, one), collecting in zip(watched.items(), asked, strict=True):
        texts, edges = (wait() for wait in collecting)
        readings = stack_cpu.taken_from(one.node, [parse_reading(text, units[channel]) for text in texts])
        one.spans = list(pairwise(readings))
        window = [r for r in readings[before_window:] if r.time <= latest + units[channel].round_trip_s / 2]
        one.window = window if window and window[-1].time - window[0].time >= workload.duration / 2 else []
        one.edges = [parse_edge(text, units[channel]) for text in edges]
    closed_at = opened_at + timedelta(seconds=workload.duration)
    return as_metered(watched, ends, started + workload.warmup, opened_at, closed_at, accounts)


def accounts_for(load: Load) -> Accounts | None:
    return Accounts() if load.needs_fixed_rate else None


def processes_of(watched: Iterable[Watched]) -> dict[Node, list[int]]:
    return {one.node: one.our_pids for one in watched}


def as_metered(
    watched: Mapping[Channel, Watched],
    ends: Sequence[End],
    opened: float,
    opened_at: datetime,
    closed_at: datetime,
    accounts: Accounts | None,
) -> Metered:
    at_ends = [end.observer.channel for end in ends[:2]]
    helpers = [one for channel, one in watched.items() if channel not in at_ends]
    shares = accounts.shares() if accounts else None
    return Metered([watched[channel] for channel in at_ends], helpers, opened, opened_at, closed_at, shares)


def watch(ends: Sequence[End], load: Load, daemons: Mapping[End, Sequence[int]]) -> dict[Channel, Watched]:
    """One for each shell: peers that are namespaces on one machine share theirs."""
    watched: dict[Channel, Watched] = {}
    for end in ends:
        container = None if end.node is end.tools else end.node
        watched.setdefault(end.observer.channel, Watched(end.observer, end.link_interface, container))
        watched.setdefault(end.tools.channel, Watched(end.tools, end.link_interface, None))
    for host in (load.path.hub, load.path.spoke):
        watched.setdefault(host.channel, Watched(host, SITE_INTERFACE, None))
    for output, process in load.processes.items():
        watched[process.node.channel].our_pids.append(process.pid)
        if "iperf3" in output:
            watched[process.node.channel].iperf3_pids.append(process.pid)
    for end, pids in daemons.items():
        watched[end.observer.channel].our_pids += pids
        if end in ends[:2]:
            watched[end.observer.channel].daemon_pid = pids[0]
    return watched


def _keep_time(
    load: Load,
    watched: Sequence[Watched],
    started: float,
    name: str,
    stack_cpu: StackCpu,
    accounts: Accounts | None,
) -> Steps[int]:
    """Have each node record a reading at each step. Give how many came before the window."""
    workload, before_window = load.workload, 0
    first, last = round(workload.warmup / workload.step), round(workload.seconds / workload.step)
    for step in range(last + 1):
        is_edge, due = step in (first, last), started + step * workload.step
        if time.monotonic() - due > workload.step / 2 and not is_edge:
            continue
        yield due
        before_window += step < first
        if accounts and is_edge:
            accounts.look(processes_of(watched))
        for one in watched:
            one.node.record(f"{name}.readings", *one.sampling)
        stack_cpu.look()
        if is_edge:
            load.mark_edge()
            for one in watched:
                one.node.record(f"{name}.edges", "at_edge", one.daemon_pid or 0)
        if step == (first + last) // 2:
            load.mark_middle()
        # This one waits for an answer, so it keeps clear of the edges.
        next_edge = started + (workload.warmup if step < first else workload.seconds)
        if next_edge - time.monotonic() > _CHECK_CLEARANCE_S:
            load.check()
    return before_window


def idle_windows(
    ends: Sequence[End], daemons: Mapping[End, Sequence[int]], seconds: float, stack: ContainerCpu | None
) -> Idle:
    """Of every host, by its boot id, while the tunnel carries nothing."""
    readings: dict[Node, list[Reading]] = {
        node: [] for node in {e.tools.boot_id: e.tools for e in ends}.values()
    }
    ours: dict[Node, Sequence[int]] = dict.fromkeys(readings, ())
    ours |= {end.observer: pids for end, pids in daemons.items()}
    stack_cpu, accounts = StackCpu(stack), Accounts()
    for pause_s in (0, seconds):
        time.sleep(pause_s)
        accounts.look(ours)
        for node, own in readings.items():
            own.append(take_reading(node, "lo"))
            stack_cpu.look()
    windows = {node.boot_id: stack_cpu.taken_from(node, own) for node, own in readings.items()}
    return windows, accounts.shares()
