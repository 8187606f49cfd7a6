"""The steps of a run that `run` and `tune` share."""

import secrets
import shlex
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from vpnbench import __version__
from vpnbench.config.measuring import Invocation, Recording
from vpnbench.model.machines import LOCAL
from vpnbench.model.plan import Plan
from vpnbench.model.run import Run, RunInfo
from vpnbench.model.units import format_duration
from vpnbench.runner.estimate import estimate, pilot_visits
from vpnbench.runner.loop import Observer, Publishing, Runner
from vpnbench.runner.preflight import Skips
from vpnbench.runner.reading import units_of
from vpnbench.runner.schedule import Visit, schedule
from vpnbench.runner.traffic_cap import TrafficGuard
from vpnbench.store.writer import RunWriter
from vpnbench.testbeds.testbed import Testbed
from vpnbench.user import tell

if TYPE_CHECKING:
    from vpnbench.analysis.study import Study


class Watcher:
    """Hears of a run's progress. This one does nothing with it."""

    def watching(self, plan: Plan, visits: Sequence[Visit]) -> AbstractContextManager[Observer]:
        return nullcontext(Observer())

    def concluded(self, study: "Study") -> None:
        return


def new_run(plan: Plan, request: Recording) -> Run:
    now = datetime.now(UTC)
    info = RunInfo(
        run_id=f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}",
        vpnbench_version=__version__,
        started=now,
        command=[word.encode(errors="replace").decode() for word in request.invocation.arguments],
        testbed="",
        site_name=request.site_name,
        plan=plan,
    )
    return Run(info, [])


def remaining(plan: Plan, run: Run) -> tuple[list[Visit], list[Visit]]:
    visits = schedule(plan, run.trials)
    return (pilot_visits(plan, (pilot.link for pilot in run.info.pilots)) if visits else []), visits


def describe_testbed(info: RunInfo, testbed: Testbed, request: Recording) -> None:
    info.testbed, info.machines = testbed.name, dict(request.machines_record)
    if testbed.name == "ssh":
        info.machines.setdefault("hub", LOCAL)
    info.conditions |= testbed.conditions
    known = {(host.node, host.boot_id) for host in info.hosts}
    info.hosts += [host for host in testbed.facts() if (host.node, host.boot_id) not in known]


@dataclass(frozen=True)
class Execution:
    run: Run
    testbed: Testbed
    writer: RunWriter
    skips: Skips
    watcher: Watcher
    invocation: Invocation

    def execute(self, guard: TrafficGuard | None, publishing: Publishing | None = None) -> None:
        info, (pilots, visits) = self.run.info, remaining(self.run.info.plan, self.run)
        self.writer.save_info(info)
        if not visits:
            return
        control_s = sum(units_of(end.tools).round_trip_s for end in self.testbed.ends(info.plan.direct))
        due = [visit for visit in (*pilots, *visits) if not self.skips.of_visit(visit)]
        seconds = estimate(due, info.plan, control_s).seconds
        tell(f"Run {info.run_id} on the {self.testbed.name} testbed: about {format_duration(seconds)}.")
        with self.resumable(guard), self.watcher.watching(info.plan, due) as observer:
            runner = Runner(self.run, self.testbed, self.writer, self.skips, observer, guard, publishing)
            runner.execute(pilots, visits)

    @contextmanager
    def resumable(self, guard: TrafficGuard | None) -> Iterator[None]:
        try:
            yield
        except BaseException as stop:
            run, folder = self.run, self.writer.folder
            capped = ("--max-bytes", str(guard.cap.bytes)) if guard and guard.cap.is_hard else ()
            command = shlex.join([self.invocation.program, "run", "--resume", str(folder), *capped])
            stop.add_note(f"{len(run.trials)} of {run.info.planned_trials} trials are kept in {folder}.")
            stop.add_note(f"Finish the run with: {command}")
            raise
