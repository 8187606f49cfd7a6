"""Who used the hosts' time while a cost was measured. On a slow line a VPN takes a few hundredths of a core,
which is less than other programs vary by, and less than /proc/stat resolves."""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

from vpnbench.hosts.counters.processes import Census, Identity, census_here, parse_programs, used_by_others
from vpnbench.hosts.facts import boot_id_here
from vpnbench.nodes.node import Node
from vpnbench.runner.metering.reading import clock_in, units_of

_NS_PER_S = 1e9
_Look = TypeVar("_Look")


@dataclass(frozen=True)
class Others:
    """The cores that one host's other programs used."""

    cores: float
    system_cores: float

    def without(self, softirq_cores: float) -> float:
        """A program is charged for the softirqs that interrupt it, and those may be the VPN's work."""
        return self.cores - min(self.system_cores, softirq_cores)


@dataclass(frozen=True)
class Shares:
    cores: dict[tuple[Node, int], float]  # Of each of our processes.
    waited_s: float  # The longest that one of their threads was ready, and had no core.
    others: dict[str, Others] | None  # By boot id. None if they could not be told from ours.


class Accounts:
    """It takes a look as each window opens, and another as it closes."""

    def __init__(self) -> None:
        self._name = secrets.token_hex(4)
        self._looks: list[Mapping[Node, Sequence[int]]] = []
        self._here: list[Census] = []
        self._witnesses: dict[str, Node] = {}  # By boot id: a node that sees all of its host.

    def look(self, ours: Mapping[Node, Sequence[int]]) -> None:
        self._looks.append(ours)
        for node in ours:
            if node.boot_id != boot_id_here() and not node.is_container:
                self._witnesses.setdefault(node.boot_id, node)
        # The lab and the containers have PID namespaces of their own.
        if any(node.boot_id == boot_id_here() for node in ours):
            self._here.append(census_here())
        for node in self._witnesses.values():
            node.record(f"{self._name}.census", "census")
        for node, pids in ours.items():
            node.record(f"{self._name}.threads", "threads", *pids)

    def shares(self) -> Shares:
        cores, waits = dict[tuple[Node, int], float](), [0.0]
        identities: dict[str, set[Identity]] = {}
        for node, pids in self._looks[0].items():
            texts = node.collect(f"{self._name}.threads")
            found = parse_programs("\n".join(texts), units_of(node).tick_s)
            identities.setdefault(node.boot_id, set()).update(one.identity for one in found)
            seconds = sum(clock_in(last) - clock_in(first) for first, last in _windows(texts))
            # Where each slice has its own processes, they go by the ids of the first slice's.
            for place, pid in enumerate(pids):
                used = [
                    _used(first, last, look[node][place])
                    for (first, last), look in zip(_windows(texts), self._looks[::2], strict=True)
                ]
                cores[node, pid] = sum(ran_s for ran_s, _ in used) / seconds
                waits.append(sum(waited_s for _, waited_s in used))
        censuses = {boot_id: self._censuses(node) for boot_id, node in self._witnesses.items()}
        censuses |= {boot_id_here(): self._here} if self._here else {}
        others = {boot_id: _others(own, identities[boot_id]) for boot_id, own in censuses.items()}
        known = {boot_id: own for boot_id, own in others.items() if own}
        return Shares(cores, max(waits), known if known.keys() == others.keys() else None)

    def _censuses(self, node: Node) -> list[Census]:
        texts, tick_s = node.collect(f"{self._name}.census"), units_of(node).tick_s
        return [Census(clock_in(text), list(parse_programs(text, tick_s))) for text in texts]


def _windows(looks: Sequence[_Look]) -> list[tuple[_Look, _Look]]:
    return list(zip(looks[::2], looks[1::2], strict=True))


def _used(first: str, last: str, pid: int) -> tuple[float, float]:
    """The time that a process ran, and the longest wait of one of its threads."""
    row = re.compile(rf"^thread /proc/{pid}/task/(\d+) (\d+) (\d+)", re.MULTILINE)
    before = {thread: (int(ran), int(waited)) for thread, ran, waited in row.findall(first)}
    grown = [
        (int(ran) - earlier[0], int(waited) - earlier[1])
        for thread, ran, waited in row.findall(last)
        for earlier in [before.get(thread, (0, 0))]
    ]
    return sum(ran for ran, _ in grown) / _NS_PER_S, max((w for _, w in grown), default=0) / _NS_PER_S


def _others(censuses: Sequence[Census], ours: set[Identity]) -> Others | None:
    windows = _windows(censuses)
    if not ours <= {one.identity for one in chain.from_iterable(census.programs for census in censuses)}:
        return None
    used = [used_by_others(first, last, ours) for first, last in windows]
    seconds = sum(last.time - first.time for first, last in windows)
    return Others(sum(own for own, _ in used) / seconds, sum(system for _, system in used) / seconds)
