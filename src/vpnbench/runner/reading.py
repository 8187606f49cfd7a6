"""One look at a node's clock and counters."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from vpnbench.errors import TrialError, reading_output_of
from vpnbench.hosts.network import Counters
from vpnbench.nodes.node import Node

_CLOCK_PROBES = 5
_CLOCK_TRUSTED_S = 300
# /proc/uptime is cut to hundredths, so it is half of one behind on average.
_HALF_A_TICK_S = 0.005


@dataclass(frozen=True)
class ProcessReading:
    user_s: float  # With that of the children that have ended.
    cpu_s: float
    resident_bytes: int


@dataclass(frozen=True)
class Reading:
    time: float  # On the controller's monotonic clock.
    busy_s: float  # All cores, less steal.
    user_s: float
    steal_s: float
    softirq_s: float
    container_s: float | None
    link: Counters | None
    processes: dict[int, ProcessReading]
    stack_s: float | None = None  # The Elastic stack's time, where it was taken out of the others.


@dataclass(frozen=True)
class NodeUnits:
    tick_s: float
    page_bytes: int
    clock_offset_s: float  # Add it to the node's uptime to get the controller's clock.
    round_trip_s: float = 0  # Of the control connection.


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
        uptime = float(node.call("sample", "lo").output.split()[1]) + _HALF_A_TICK_S
        answered = time.monotonic()
        probes.append((answered - asked, (asked + answered) / 2 - uptime))
    ticks, page = (int(node.run("getconf", name)) for name in ("CLK_TCK", "PAGESIZE"))
    return NodeUnits(1 / ticks, page, *reversed(min(probes)))


def take_reading(node: Node, interface: str) -> Reading:
    return parse_reading(node.call(*node.sampling, "sample", interface).output, units_of(node))


@reading_output_of("/proc")
def parse_reading(text: str, units: NodeUnits) -> Reading:
    rows = [line.split() for line in text.splitlines() if line]
    single = {row[0]: row[1:] for row in rows}
    if "clock" not in single or "cpu" not in single:
        raise TrialError("cannot read /proc/uptime and /proc/stat on a node")
    user, nice, system, _, _, irq, softirq, steal = (int(ticks) * units.tick_s for ticks in single["cpu"][:8])
    net = single.get("net")
    processes = {}
    for _, pid, *stat in (row for row in rows if row[0] == "process"):
        # The fields after the name: utime is 14 in proc(5), stime 15, cutime 16 and rss 24.
        own_user, own_system = int(stat[11]) * units.tick_s, int(stat[12]) * units.tick_s
        processes[int(pid)] = ProcessReading(
            own_user + int(stat[13]) * units.tick_s, own_user + own_system, int(stat[21]) * units.page_bytes
        )
    return Reading(
        time=float(single["clock"][0]) + _HALF_A_TICK_S + units.clock_offset_s,
        busy_s=user + nice + system + irq + softirq,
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
    cores = {
        name: sum(int(ticks[column]) for column in (0, 1, 2, 5, 6)) * units.tick_s
        for name, *ticks in map(str.split, re.findall(r"^cpu\d.*", text, re.MULTILINE))
    }
    threads = {
        thread: sum(map(int, stat.split()[11:13])) * units.tick_s
        for thread, stat in re.findall(r"^(\d+) \(.*\) (.*)", text, re.MULTILINE)
    }
    switches = sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", text)))
    return Edge(float(text.split()[0]), cores, threads, switches)
