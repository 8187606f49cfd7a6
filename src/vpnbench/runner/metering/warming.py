"""A new daemon is slow while its heap grows, since each fresh page costs a fault. A long-lived one is not."""

import time
from collections.abc import Mapping, Sequence

from vpnbench.model.units import BYTES_PER_MB
from vpnbench.nodes.node import End
from vpnbench.runner.metering.reading import take_reading

# Below this growth, the faults cost wireguard-go about 2% of its rate, and they fall only slowly.
_FAST_BYTES_PER_S = 50 * BYTES_PER_MB
_STEP_S, _LONGEST_S = 0.25, 3


class Warming:
    """Made as a trial's traffic is about to start."""

    def __init__(self, daemons: Mapping[End, Sequence[int]]) -> None:
        self._daemons = daemons
        self._resident_bytes = self._read()
        self._began = self._looked = time.monotonic()

    def wait(self) -> None:
        """With the traffic flowing, until the daemons' memory has stopped growing fast."""
        while self._is_growing() and self._looked + _STEP_S < self._began + _LONGEST_S:
            time.sleep(_STEP_S)

    def _is_growing(self) -> bool:
        before, since = self._resident_bytes, self._looked
        self._resident_bytes, self._looked = self._read(), time.monotonic()
        return self._resident_bytes - before > _FAST_BYTES_PER_S * (self._looked - since)

    def _read(self) -> int:
        readings = (take_reading(end.observer, "lo", *pids) for end, pids in self._daemons.items() if pids)
        return sum(process.resident_bytes for one in readings for process in one.processes.values())
