"""Have a trial's nodes record their counters, and fetch what they read."""

import secrets
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from vpnbench.hosts.counters.cgroups import ContainerCpu
from vpnbench.hosts.counters.netstat import SITE_INTERFACE
from vpnbench.nodes.channel import Channel
from vpnbench.nodes.node import End, Node
from vpnbench.runner.metering.accounts import Accounts, Shares
from vpnbench.runner.metering.reading import (
    Edge,
    NodeUnits,
    Reading,
    parse_edge,
    parse_reading,
    take_reading,
    units_of,
)
from vpnbench.runner.metering.stack_cpu import StackCpu
from vpnbench.workloads.load import Load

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


class Meter:
    """Reads one trial's nodes. `whole` and `slices` say when."""

    def __init__(
        self,
        load: Load,
        ends: Sequence[End],
        daemons: Mapping[End, Sequence[int]],
        stack: ContainerCpu | None,
    ) -> None:
        self.load, self.daemons, self._ends = load, daemons, ends
        self._name, self._stack_cpu = secrets.token_hex(4), StackCpu(stack)
        self._accounts = Accounts() if load.needs_fixed_rate else None

    def set_clocks(self) -> dict[Channel, NodeUnits]:
        """Before any traffic, which would delay the probes."""
        self._units = {channel: units_of(one.node) for channel, one in self.watch().items()}
        return self._units

    def watch(self) -> dict[Channel, Watched]:
        """One for each shell: peers that are namespaces on one machine share theirs."""
        watched: dict[Channel, Watched] = {}
        for end in self._ends:
            container = None if end.node is end.tools else end.node
            watched.setdefault(end.observer.channel, Watched(end.observer, end.link_interface, container))
            watched.setdefault(end.tools.channel, Watched(end.tools, end.link_interface, None))
        for host in (self.load.path.hub, self.load.path.spoke):
            watched.setdefault(host.channel, Watched(host, SITE_INTERFACE, None))
        for output, process in self.load.processes.items():
            watched[process.node.channel].our_pids.append(process.pid)
            if "iperf3" in output:
                watched[process.node.channel].iperf3_pids.append(process.pid)
        for end, pids in self.daemons.items():
            watched[end.observer.channel].our_pids += pids
            if end in self._ends[:2]:
                watched[end.observer.channel].daemon_pid = pids[0]
        return watched

    def read(self, watched: Collection[Watched], is_edge: bool = True) -> None:
        if self._accounts and is_edge:
            self._accounts.look({one.node: one.our_pids for one in watched})
        for one in watched:
            one.node.record(f"{self._name}.readings", *one.sampling)
        self._stack_cpu.look()

    def look_closely(self, watched: Collection[Watched]) -> None:
        for one in watched:
            one.node.record(f"{self._name}.edges", "at_edge", one.daemon_pid or 0)

    def collect(self, watched: Collection[Watched]) -> Iterator[tuple[Watched, list[Reading], list[Edge]]]:
        parts = (f"{self._name}.readings", f"{self._name}.edges")
        for one, asked in [(one, [one.node.collect_later(part) for part in parts]) for one in watched]:
            (texts, edges), units = (wait() for wait in asked), self._units[one.node.channel]
            readings = self._stack_cpu.taken_from(one.node, [parse_reading(text, units) for text in texts])
            yield one, readings, [parse_edge(text, units) for text in edges]

    def metered(
        self, watched: Mapping[Channel, Watched], opened: float, opened_at: datetime, closed_at: datetime
    ) -> Metered:
        at_ends = [end.observer.channel for end in self._ends[:2]]
        helpers = [one for channel, one in watched.items() if channel not in at_ends]
        shares = self._accounts.shares() if self._accounts else None
        return Metered(
            [watched[channel] for channel in at_ends], helpers, opened, opened_at, closed_at, shares
        )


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
