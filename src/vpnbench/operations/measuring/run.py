"""Make a run, or finish one, and write its report."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from vpnbench.config.measuring import RunRequest
from vpnbench.errors import RefusalError
from vpnbench.hosts.lock import sole_benchmark
from vpnbench.model.run import Run
from vpnbench.operations.measuring.execution import (
    Execution,
    Watcher,
    describe_testbed,
    fitted,
    new_run,
    remaining,
    with_timetable,
)
from vpnbench.operations.measuring.live import LivePublishing
from vpnbench.operations.measuring.preparing import open_testbed
from vpnbench.operations.measuring.stopping import check_budget, describe_looks, extend
from vpnbench.operations.measuring.traffic import FAR_S, agree_on_traffic, describe_far, describe_schedule
from vpnbench.runner.pinning import pin_ends
from vpnbench.runner.planning.schedule import Visit
from vpnbench.runner.planning.timing import Timetable
from vpnbench.runner.preflight import preflight
from vpnbench.runner.traffic_cap import Cap, TrafficGuard
from vpnbench.store import layout
from vpnbench.store.reader import read_run
from vpnbench.store.writer import RunWriter, check_unused
from vpnbench.testbeds.testbed import Demands
from vpnbench.user import tell


@dataclass(frozen=True)
class Measured:
    folder: Path
    has_failures: bool
    unmet: tuple[str, ...] = ()  # Needs that --fail-unmet insists on.


def run(request: RunRequest, watcher: Watcher) -> Measured:
    publishing = LivePublishing(request.elastic, request.invocation)
    measured = measure(request, watcher, publishing)
    # Only now, since the libraries behind them are large.
    from vpnbench.operations.reading.report import write_report
    from vpnbench.operations.reading.sources import conclusions_of_folder
    from vpnbench.wording.asked import unmet_needs

    conclusions = conclusions_of_folder(measured.folder, request.questions)
    # This comes first, as it needs no disk.
    watcher.concluded(conclusions)
    write_report(measured.folder, conclusions)
    publishing.finish(measured.folder)
    return replace(measured, unmet=tuple(unmet_needs(conclusions))) if request.fails_unmet else measured


def preview(request: RunRequest, measured: Timetable | None) -> list[str]:
    """The schedule, the time and the bytes. Nothing is started."""
    begun, _ = _begin(request)
    visits, timetable = _foreseen(begun, measured)
    looks = describe_looks(Run(with_timetable(begun.info, timetable), begun.trials))
    return [*describe_schedule(visits, timetable), *([] if measured else _if_far(begun, request)), *looks]


def measure(request: RunRequest, watcher: Watcher, publishing: LivePublishing) -> Measured:
    (begun, folder), cap = _begin(request), request.cap
    visits, timetable = _foreseen(begun)
    plan = timetable.plan
    if visits:
        if request.machines.is_remote:
            cap = agree_on_traffic(visits, timetable, request.is_agreed, cap, _if_far(begun, request))
        with ExitStack() as made:
            if request.machines.uses_this_machine:
                made.enter_context(sole_benchmark(f"writing to {folder.absolute()}"))
            testbed = made.enter_context(open_testbed(request, plan))
            skips = preflight(plan, testbed)
            writer = made.enter_context(RunWriter(folder))
            # Look again, now that nobody else can write here.
            if request.resumed:
                writer.mend_last_line()
                begun = read_run(folder)
                if len(begun.trials) < begun.info.planned_trials:
                    begun.info.resumed.append(datetime.now(UTC))
                extend(begun, request)
            else:
                check_unused(folder)
            describe_testbed(begun.info, testbed, request)
            execution = Execution(
                begun, testbed, writer, skips, watcher, request.invocation, request.questions
            )
            _make_trials(execution, cap, publishing)
    elif request.questions.asked or request.precision:
        with RunWriter(folder) as writer:
            writer.save_info(begun.info)
    return Measured(folder, any(trial.status == "failed" for trial in begun.trials))


def _foreseen(begun: Run, apart: Timetable | None = None) -> tuple[list[Visit], Timetable]:
    """Before the run has reached any machine."""
    info, apart = begun.info, apart or Timetable(begun.info.plan)
    known = Timetable(info.plan, info.round_trips_s or apart.round_trips_s, apart.control_s)
    pilots, visits = remaining(timetable := fitted(known, begun), begun)
    return [*pilots, *visits], timetable


def _if_far(begun: Run, request: RunRequest) -> list[str]:
    if not request.machines.is_remote or begun.info.round_trips_s:
        return []
    return [describe_far(*_foreseen(begun, Timetable(begun.info.plan, control_s=FAR_S)))]


def _begin(request: RunRequest) -> tuple[Run, Path]:
    if request.resumed:
        begun = Run(request.resumed.info.model_copy(deep=True), request.resumed.trials)
        extend(begun, request)
    else:
        begun = new_run(request.plan, request)
    folder = request.out or layout.RESULTS / begun.info.run_id
    if not request.resumed:
        begun.info.precision, begun.info.question = request.precision, dict(request.questions.asked)
        check_budget(begun.info)
        check_unused(folder)
    if (spokes := len(request.machines.spokes)) > (peers := Demands.of(request.plan).peers):
        raise RefusalError(
            f"{spokes} spokes are named, and this plan has work for {peers}.",
            "Name fewer, or run the plan `scale`.",
        )
    return begun, folder


def _make_trials(execution: Execution, cap: Cap | None, publishing: LivePublishing) -> None:
    info, testbed, skips = execution.run.info, execution.testbed, execution.skips
    pinned = pin_ends(info.plan, testbed, skips.targets) if info.plan.pin else {}
    for host in info.hosts:
        host.pinned_to = pinned.get(host.node, [])
        if host.is_burstable:
            tell(f"The {host.node} is a burstable {host.instance_type}: it slows once out of credit.")
    for name, reason in (*skips.targets.items(), *skips.links.items()):
        tell(f"Skipping {name}: {reason}.")
    execution.writer.save_info(info)
    with ExitStack() as made:
        with execution.resumable(None):
            publishing.start(execution.run, execution.writer.folder, made)
        guard = TrafficGuard(cap, testbed.exits()) if cap else None
        execution.execute(guard, publishing)
