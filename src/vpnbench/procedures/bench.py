"""Run small plans, one after another, on a testbed that stays up."""

import secrets
import tempfile
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from vpnbench import __version__
from vpnbench.model.link import Link
from vpnbench.model.plan import DIRECT_TARGET, Plan, Slices, Target, Workload
from vpnbench.model.run import Run, RunInfo
from vpnbench.model.trial import Trial
from vpnbench.runner.loop import Observer, Runner
from vpnbench.runner.planning.schedule import schedule
from vpnbench.runner.planning.timing import Timetable
from vpnbench.runner.preflight import Skips
from vpnbench.runner.traffic_cap import TrafficGuard
from vpnbench.store.writer import RunWriter
from vpnbench.testbeds.testbed import Testbed

# The trials of these targets in one workload over one link, in so many shuffled rounds.
Measure = Callable[[Sequence[Target], Workload, Link, int], list[Trial]]


class Bench:
    """Its trials are proven like any other, and are not kept."""

    def __init__(
        self,
        testbed: Testbed,
        guard: TrafficGuard | None = None,
        round_trips_s: Mapping[str, float] | None = None,
    ) -> None:
        self._testbed, self._guard, self._round_trips_s = testbed, guard, dict(round_trips_s or {})

    def measure(
        self, targets: Sequence[Target], workload: Workload, link: Link, rounds: int, slices: Slices = 1
    ) -> list[Trial]:
        everyone = tuple(dict.fromkeys([*targets, DIRECT_TARGET]))
        plan = Plan(
            seed=secrets.randbelow(2**32),
            rounds=rounds,
            slices=slices,
            targets=everyone,
            workloads=(workload,),
            links=(link,),
        )
        info = RunInfo(
            run_id="bench",
            vpnbench_version=__version__,
            started=datetime.now(UTC),
            command=[],
            testbed="",
            plan=plan,
        )
        run, visits = Run(info, []), [visit for visit in schedule(plan) if visit.target in targets]
        with tempfile.TemporaryDirectory(prefix="vpnbench-") as folder, RunWriter(Path(folder)) as writer:
            Runner(
                run,
                Timetable(plan, self._round_trips_s),
                self._testbed,
                writer,
                Skips(),
                Observer(),
                self._guard,
            ).execute([], visits)
        return run.trials
