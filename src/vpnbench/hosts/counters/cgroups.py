"""The CPU time of containers on the controller's own machine, read without the engine's help."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_ROOTS = (Path("/sys/fs/cgroup/cpuacct"), Path("/sys/fs/cgroup"))  # v1, v2
_DEEPEST = 7  # A rootless engine's.
_LOOK_S = 0.5


class ContainerCpu:
    """Containers that are on another machine, or in Docker Desktop's, are not found and count nothing."""

    def __init__(self, container_ids: Iterable[str]) -> None:
        self._used_s = {counter: 0.0 for container in container_ids if (counter := _find_counter(container))}

    def __bool__(self) -> bool:
        return bool(self._used_s)

    def seconds(self) -> float:
        for counter in self._used_s:
            # One that has stopped keeps its last count.
            with suppress(OSError):
                words = counter.read_text().split()
                self._used_s[counter] = int(words[1]) / 1e6 if len(words) > 1 else int(words[0]) / 1e9
        return sum(self._used_s.values())

    def await_quiet(self, most_cores: float, for_s: float, timeout_s: float) -> bool:
        quiet_since = started = time.monotonic()
        while self and time.monotonic() - quiet_since < for_s:
            if time.monotonic() - started > timeout_s:
                return False
            before = self.seconds()
            time.sleep(_LOOK_S)
            if self.seconds() - before > most_cores * _LOOK_S:
                quiet_since = time.monotonic()
        return True


def _find_counter(container_id: str) -> Path | None:
    root = next(root for root in _ROOTS if root.is_dir() or root == _ROOTS[-1])
    name = "cpuacct.usage" if root == _ROOTS[0] else "cpu.stat"
    patterns = (f"{'*/' * depth}*{container_id}*/{name}" for depth in range(_DEEPEST))
    return next((counter for pattern in patterns for counter in root.glob(pattern)), None)
