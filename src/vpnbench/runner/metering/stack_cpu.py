"""CPU time on the controller's machine that is no part of what is measured: the Elastic stack's."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from vpnbench.hosts.counters.cgroups import ContainerCpu
from vpnbench.hosts.facts import boot_id_here
from vpnbench.nodes.node import Node
from vpnbench.runner.metering.reading import Reading


class StackCpu:
    def __init__(self, containers: ContainerCpu | None) -> None:
        self._containers = containers
        self._looks: list[tuple[float, float]] = []

    def look(self) -> None:
        if self._containers:
            self._looks.append((time.monotonic(), self._containers.seconds()))

    def taken_from(self, node: Node, readings: Sequence[Reading]) -> list[Reading]:
        if not self._looks or node.boot_id != boot_id_here():
            return list(readings)
        return [self._without(reading, self._used_by(reading.time)) for reading in readings]

    @staticmethod
    def _without(reading: Reading, used_s: float) -> Reading:
        less = {
            name: getattr(reading, name) - used_s
            for name in ("scheduled_s", "awake_s", "sampled_s", "user_s")
        }
        return replace(reading, stack_s=used_s, **less)

    def _used_by(self, when: float) -> float:
        """Each look is taken as the nodes are asked, so the nearest one is the reading's own."""
        place = bisect_left(self._looks, (when,))
        return min(self._looks[max(place - 1, 0) : place + 1], key=lambda look: abs(look[0] - when))[1]
