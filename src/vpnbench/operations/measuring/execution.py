"""The steps of a run that `run` and `tune` share."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from vpnbench import __version__
from vpnbench.analysis.questions import Questions
from vpnbench.config.measuring import Invocation, Recording
from vpnbench.model.formulas.settling import WARMUP, is_warmup_short
from vpnbench.model.machines import LOCAL
from vpnbench.model.plan import Plan
from vpnbench.model.run import Run, RunInfo
from vpnbench.model.units import format_duration, significant
from vpnbench.operations.measuring.stopping import describe_looks, ends_after, within_budget
from vpnbench.runner.distances import measure_distances
from vpnbench.runner.loop import Observer, Publishing, Runner
from vpnbench.runner.planning.estimate import estimate, with_fitting_rounds
from vpnbench.runner.planning.looks import planned_looks
from vpnbench.runner.planning.pilot import pilot_visits
from vpnbench.runner.planning.schedule import Visit, schedule
from vpnbench.runner.planning.timing import Timetable, times_of
from vpnbench.runner.preflight import Skips
from vpnbench.runner.traffic_cap import TrafficGuard
from vpnbench.store.writer import RunWriter
from vpnbench.testbeds.testbed import Testbed
from vpnbench.user import tell
from vpnbench.workloads.catalog import WORKLOADS

if TYPE_CHECKING:
    from vpnbench.analysis.conclusions import Conclusions


class Watcher:
    """Hears of a run's progress. This one does nothing with it."""

    def watching(self, visits: Sequence[Visit], timetable: Timetable) -> AbstractContextManager[Observer]:
        return nullcontext(Observer())

    def concluded(self, conclusions: "Conclusions") -> None:
        return


def new_run(plan: Plan, request: Recording) -> Run:
    info = RunInfo(
        run_id=request.run_id,
        vpnbench_version=__version__,
        started=datetime.now(UTC),
        command=[word.encode(errors="replace").decode() for word in request.invocation.arguments],
        testbed="",
        site_name=request.site_name,
        plan=plan,
    )
    return Run(info, [])


def remaining(
    timetable: Timetable, run: Run, skipped: Collection[str] = ()
) -> tuple[list[Visit], list[Visit]]:
    visits = schedule(timetable.plan, run.trials)
    return (pilot_visits(timetable, run.info, skipped) if visits else []), visits


def fitted(timetable: Timetable, run: Run) -> Timetable:
    """With what a run knows already. Its rounds follow the path or the budget once, as it begins."""
    info = run.info
    timetable = replace(timetable, sustained=info.sustained, kept_times=times_of(run.trials))
    if info.round_trips_s or info.resumed or info.extended_from:
        return timetable
    if info.precision:
        return replace(timetable, plan=within_budget(timetable, run, info.precision))
    return with_fitting_rounds(timetable)


def with_timetable(info: RunInfo, timetable: Timetable) -> RunInfo:
    """A copy that has the timetable's rounds, and the looks that follow from them."""
    own = info.model_copy(update={"plan": timetable.plan})
    return own if info.looks or info.extended_from else own.model_copy(update={"looks": planned_looks(own)})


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
    questions: Questions = field(default_factory=Questions)

    def execute(self, guard: TrafficGuard | None, publishing: Publishing | None = None) -> None:
        info = self.run.info
        with self.resumable(guard):
            timetable = measure_distances(info.plan, self.testbed, self.skips, info.round_trips_s)
        timetable = fitted(
            replace(timetable, is_sampled=bool(publishing and publishing.has_metricbeat)), self.run
        )
        info.looks = with_timetable(info, timetable).looks
        asked, info.plan, info.round_trips_s = info.plan, timetable.plan, dict(timetable.round_trips_s)
        pilots, visits = remaining(timetable, self.run, self.skips.targets)
        self.writer.save_info(info)
        if not visits:
            return
        for sentence in _describe_long_paths(asked, timetable):
            tell(sentence)
        due = [visit for visit in (*pilots, *visits) if not self.skips.of_visit(visit)]
        seconds = estimate(due, timetable).seconds
        looks = describe_looks(self.run)
        took = f"{'at most ' * bool(looks)}about {format_duration(seconds)}"
        tell(" ".join([f"Run {info.run_id} on the {self.testbed.name} testbed: {took}.", *looks]))
        with self.resumable(guard), self.watcher.watching(due, timetable) as observer:
            runner = Runner(
                self.run, timetable, self.testbed, self.writer, self.skips, observer, guard, publishing
            )
            runner.execute(pilots, visits, partial(ends_after, self.run, self.questions))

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


def _describe_long_paths(asked: Plan, timetable: Timetable) -> Iterator[str]:
    plan = timetable.plan
    transfers = [one for one in plan.workloads if WORKLOADS[one.kind].has_limit and not one.rate_mbps]
    for link in plan.links if transfers else ():
        if rtt_s := timetable.round_trips_s.get(link.name):
            own, least_s = timetable.of(link, transfers[0]).workload, WARMUP.seconds(rtt_s)
            where = f" on {link.name}" if plan.links[1:] else ""
            said = f"A round trip{where} takes {significant(1000 * rtt_s)} ms"
            if is_warmup_short(own.warmup, rtt_s):
                yield f"{said}. The warm-up stays at {own.warmup:g} s as set, but TCP needs {least_s:g} s."
            elif own != transfers[0]:
                yield f"{said}, so TCP gets {own.warmup:g} s of warm-up and {own.duration:g} s measured."
    if plan.rounds < asked.rounds:
        yield f"To save time, the rounds are cut from {asked.rounds} to {plan.rounds}. --rounds sets them."
