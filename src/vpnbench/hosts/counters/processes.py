"""The CPU time of a host's programs, as /proc/PID/stat has it."""

import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

# A process has this name and start time in every PID namespace, whatever its id is there.
Identity = tuple[str, int]
_SCHEDULERS_CLOCK = 2


@dataclass(frozen=True)
class Program:
    pid: int
    parent: int
    identity: Identity
    own_s: float
    system_s: float  # Part of its own.
    reaped_s: float  # Of its children that have ended.


@dataclass(frozen=True)
class Census:
    """Every program on a host. The kernel's threads are none."""

    time: float
    programs: list[Program]

    def lineage(self, program: Program) -> Iterator[Program]:
        """It, and all above it."""
        seen = set()
        while program.pid not in seen:
            yield program
            seen.add(program.pid)
            program = self._by_pid.get(program.parent, program)

    def others(self, ours: Collection[Identity]) -> dict[tuple[int, int], Program]:
        """All but these and what they started, by id and start time."""
        theirs = (one for one in self.programs if all(up.identity not in ours for up in self.lineage(one)))
        return {(one.pid, one.identity[1]): one for one in theirs}

    @cached_property
    def _by_pid(self) -> dict[int, Program]:
        return {one.pid: one for one in self.programs}


def parse_programs(text: str, tick_s: float) -> Iterator[Program]:
    for pid, name, rest in re.findall(r"^(\d+) \((.*)\) (\w(?: -?\d+){22})", text, re.MULTILINE):
        # In proc(5), ppid is field 4, the four times 14 to 17, starttime 22 and vsize 23.
        field = dict(enumerate(map(int, rest.split()[1:]), 4))
        user, system, *reaped = (field[number] * tick_s for number in range(14, 18))
        if field[23]:
            yield Program(int(pid), field[4], (name, field[22]), user + system, system, sum(reaped))


def census_here() -> Census:
    """On its own machine the controller can read each program's clock, which is finer than /proc."""
    texts, programs = [], []
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            texts.append((path / "stat").read_text(errors="replace"))
    for one in list(parse_programs("".join(texts), 1 / os.sysconf("SC_CLK_TCK"))):
        with suppress(OSError):
            programs.append(replace(one, own_s=time.clock_gettime(~one.pid << 3 | _SCHEDULERS_CLOCK)))
    return Census(time.monotonic(), programs)


def used_by_others(first: Census, last: Census, ours: Collection[Identity]) -> tuple[float, float]:
    """The seconds that they used, and the part of that in the kernel."""
    # One of ours that ends adds all its time to that of its parent's children.
    above_ours = {up.pid for one in first.programs if one.identity in ours for up in first.lineage(one)}
    ended = first.others(ours)
    own_s = system_s = reaped_s = 0.0
    for key, one in last.others(ours).items():
        before = ended.pop(key, None) or replace(one, own_s=0, system_s=0, reaped_s=0)
        own_s += one.own_s - before.own_s
        system_s += one.system_s - before.system_s
        reaped_s += 0 if one.pid in above_ours else one.reaped_s - before.reaped_s
    reaped_s -= sum(one.own_s + one.reaped_s for one in ended.values())
    return own_s + max(reaped_s, 0), system_s
