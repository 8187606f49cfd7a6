"""One look at a node's clock and counters."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from vpnbench.errors import TrialError, reading_output_of
from vpnbench.hosts.network import Counters
from vpnbench.nodes.node import Node, read_time

_CLOCK_PROBES = 5
_CLOCK_TRUSTED_S = 300
_CORE = re.compile(r"^cpu\d.*", re.MULTILINE)
_NOT_BUSY = (3, 4, 7)  # In a core's row: idle, iowait and steal.


@dataclass(frozen=True)
class ProcessReading:
    user_s: float  # With that of the children that have ended.
    cpu_s: float
    resident_bytes: int


@dataclass(frozen=True)
class Reading:
    time: float  # On the controller's monotonic clock.
    scheduled_s: float  # Of all tasks that the node's cgroups show, by the scheduler's clock.
    awake_s: float  # Of all cores: the time less their idle time.
    sampled_s: float  # Their busy time, as the kernel samples it at its tick.
    user_s: float
    steal_s: float
    softirq_s: float
    container_s: float | None
    link: Counters | None
    processes: dict[int, ProcessReading]
    stack_s: float | None = None  # The Elastic stack's time, where it was taken out of the others.


def busy_s(first: Reading, last: Reading) -> float:
    """The tick misses work that is in step with it, and on some kernels so does the idle time. The scheduler
    times every task exactly, and misses only interrupts. So the largest account is the nearest.

    The tick says how much of the steal to take off, since a core's wait to wake counts as idle too."""
    awake_s, steal_s = last.awake_s - first.awake_s, last.steal_s - first.steal_s
    not_idle_s = min(max(last.sampled_s - first.sampled_s, awake_s - steal_s), awake_s)
    return max(not_idle_s, last.scheduled_s - first.scheduled_s)


@dataclass(frozen=True)
class NodeUnits:
    tick_s: float
    page_bytes: int
    clock_offset_s: float  # Add it to the node's clock to get the controller's.
    round_trip_s: float  # Of the control connection.
    cores: int


def units_of(node: Node) -> NodeUnits:
    """Measured again every few minutes, as clocks drift apart."""
    return _measure_units(node, time.monotonic() // _CLOCK_TRUSTED_S)


def control_round_trip_s(nodes: Iterable[Node]) -> float:
    """Summed. Where the controller is at one end, that is about the path's own."""
    return sum(units_of(node).round_trip_s for node in nodes)


@lru_cache(maxsize=256)
def _measure_units(node: Node, _period: float) -> NodeUnits:
    """The node stamps its own readings, since a request may wait in a full queue on its way there."""
    probes = []
    for _ in range(_CLOCK_PROBES):
        asked = time.monotonic()
        said = node.call("clock").output
        answered = time.monotonic()
        probes.append((answered - asked, (asked + answered) / 2 - clock_in(said)))
    ticks, page = (int(node.run("getconf", name)) for name in ("CLK_TCK", "PAGESIZE"))
    round_trip_s, offset_s = min(probes)
    cores = len(_CORE.findall(node.read("/proc/stat")))
    return NodeUnits(1 / ticks, page, offset_s, round_trip_s, cores)


def clock_in(text: str) -> float:
    """From the line that library.sh's `clock` adds to it."""
    if not (found := re.search(r"^clock (.*)", text, re.MULTILINE)):
        raise TrialError("cannot read a node's clock")
    return read_time(found[1])


def take_reading(node: Node, interface: str, *pids: int) -> Reading:
    return parse_reading(node.call(*node.sampling, "sample", interface, *pids).output, units_of(node))


@reading_output_of("/proc")
def parse_reading(text: str, units: NodeUnits) -> Reading:
    rows = [line.split() for line in text.splitlines() if line]
    single = {row[0]: row[1:] for row in rows}
    if "cpu" not in single:
        raise TrialError("cannot read /proc/stat on a node")
    user, nice, system, idle, waiting, irq, softirq, steal = (
        int(n) * units.tick_s for n in single["cpu"][:8]
    )
    net, now = single.get("net"), clock_in(text)
    processes = {}
    for _, pid, *stat in (row for row in rows if row[0] == "process"):
        # The fields after the name: utime is 14 in proc(5), stime 15, cutime 16 and rss 24.
        own_user, own_system = int(stat[11]) * units.tick_s, int(stat[12]) * units.tick_s
        processes[int(pid)] = ProcessReading(
            own_user + int(stat[13]) * units.tick_s, own_user + own_system, int(stat[21]) * units.page_bytes
        )
    return Reading(
        time=now + units.clock_offset_s,
        scheduled_s=sum(float(row[1]) for row in rows if row[0] == "scheduled"),
        awake_s=units.cores * now - idle - waiting,
        sampled_s=user + nice + system + irq + softirq,
        user_s=user + nice,
        steal_s=steal,
        softirq_s=softirq,
        container_s=int(single["cgroup"][0]) / 1e6 if "cgroup" in single else None,
        link=Counters(sent=int(net[8]), received=int(net[0])) if net else None,
        processes=processes,
    )


@dataclass(frozen=True)
class Edge:
    """A closer look, taken only as the window opens and as it closes."""

    uptime_s: float
    cores_s: dict[str, float]  # Busy time.
    threads_s: dict[str, float]  # The daemon's.
    switches: int


@reading_output_of("/proc")
def parse_edge(text: str, units: NodeUnits) -> Edge:
    uptime_s = float(text.split()[0])
    cores = {
        name: uptime_s - sum(int(ticks[column]) for column in _NOT_BUSY) * units.tick_s
        for name, *ticks in map(str.split, _CORE.findall(text))
    }
    threads = {
        thread: sum(map(int, stat.split()[11:13])) * units.tick_s
        for thread, stat in re.findall(r"^(\d+) \(.*\) (.*)", text, re.MULTILINE)
    }
    switches = sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", text)))
    return Edge(uptime_s, cores, threads, switches)
