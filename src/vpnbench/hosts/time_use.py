"""This machine's CPU time, by two accounts."""

import os
import time
from pathlib import Path
from typing import NamedTuple


class TimeUse(NamedTuple):
    """Seconds over all cores, from some start."""

    busy: float  # As every run counts it.
    not_idle: float
    stolen: float


def read_time_use() -> TimeUse:
    total, *cores = (
        line.split() for line in Path("/proc/stat").read_text().splitlines() if line.startswith("cpu")
    )
    user, nice, system, idle, waiting, irq, softirq, steal = (
        int(n) / os.sysconf("SC_CLK_TCK") for n in total[1:9]
    )
    return TimeUse(
        user + nice + system + irq + softirq, len(cores) * time.monotonic() - idle - waiting, steal
    )
