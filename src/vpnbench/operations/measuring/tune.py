"""Search each VPN's settings, and confirm any gain in a run."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from vpnbench.analysis.questions import Questions
from vpnbench.config.measuring import TuneRequest
from vpnbench.errors import RefusalError, TrialError
from vpnbench.hosts.lock import sole_benchmark
from vpnbench.model.plan import Plan, Target, Workload
from vpnbench.model.units import format_duration
from vpnbench.operations.measuring.execution import Execution, Watcher, describe_testbed, new_run
from vpnbench.operations.measuring.preparing import open_testbed
from vpnbench.operations.measuring.traffic import agree_on_traffic
from vpnbench.operations.reading.report import write_report
from vpnbench.operations.reading.sources import conclusions_of_folder
from vpnbench.procedures.bench import Bench
from vpnbench.procedures.tuning import FINALISTS, Search, Tuner, candidates
from vpnbench.procedures.tuning_outcome import outcomes
from vpnbench.report.sheets.sheet import Block
from vpnbench.runner.distances import measure_distances
from vpnbench.runner.planning.estimate import estimate
from vpnbench.runner.planning.pilot import pilot_visits
from vpnbench.runner.planning.schedule import Visit, schedule
from vpnbench.runner.planning.timing import Timetable
from vpnbench.runner.preflight import preflight
from vpnbench.runner.traffic_cap import TrafficGuard
from vpnbench.store.layout import RESULTS
from vpnbench.store.writer import RunWriter, check_unused
from vpnbench.user import tell

_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 30
_SEARCH_SHARE = 0.5
_LEEWAY = 1.15  # The estimate knows nothing of a VPN that is slow to connect.


@dataclass(frozen=True)
class Tuned:
    outcomes: list[Block]
    has_failures: bool


def tune(request: TuneRequest, watcher: Watcher) -> Tuned:
    plan, machines, out = base_plan(request.plan), request.machines, request.out
    goal, fixed, budget_s = request.goal, request.fixed, request.budget_s
    defaults = [target for target in plan.targets if not target.is_direct]
    _check_budget(plan, defaults, fixed, budget_s)
    if out:
        check_unused(out)
    cap = request.cap
    if machines.is_remote:
        visit = Visit(1, plan.links[0], defaults[0], plan.workloads[:1])
        visits = [visit] * int(budget_s / estimate([visit], Timetable(plan)).seconds)
        cap = agree_on_traffic(visits, Timetable(plan), request.is_agreed, cap)
    with ExitStack() as made:
        if machines.uses_this_machine:
            made.enter_context(sole_benchmark("`tune`"))
        testbed = made.enter_context(open_testbed(request, plan))
        skips, started = preflight(plan, testbed), time.monotonic()
        guard = TrafficGuard(cap, testbed.exits()) if cap else None
        timetable = measure_distances(plan, testbed, skips, {})
        plan = plan.model_copy(
            update={"workloads": tuple(timetable.of(plan.links[0], w).workload for w in plan.workloads)}
        )
        confirming_s = _check_budget(plan, defaults, fixed, budget_s)
        tuner = Tuner(
            Bench(testbed, guard, timetable.round_trips_s).measure,
            plan.workloads[0],
            plan.links[0],
            goal,
            fixed,
            tell,
        )
        search_s = min(_SEARCH_SHARE * budget_s, budget_s - confirming_s)
        searches = _search(tuner, defaults, skips.targets, started + search_s)
        folder = None
        if pairs := [target for one in searches if one.best for target in (one.default, one.best)]:
            run = new_run(_confirming(plan, pairs, started + budget_s - time.monotonic()), request)
            folder = out or RESULTS / run.info.run_id
            check_unused(folder)
            writer = made.enter_context(RunWriter(folder))
            describe_testbed(run.info, testbed, request)
            tell("Confirming against the defaults, in fresh rounds.")
            Execution(run, testbed, writer, skips, watcher, request.invocation).execute(guard)
    study = None
    if folder:
        write_report(folder, conclusions := conclusions_of_folder(folder, Questions()))
        study = conclusions.study
    has_failed = len(searches) < len(defaults) - len(skips.targets.keys() - {plan.direct.name})
    has_failed |= any(trial.status == "failed" for trial in (study.trials if study else ()))
    return Tuned(list(outcomes(searches, study, goal)), has_failed)


def base_plan(plan: Plan) -> Plan:
    targets = tuple(target for target in plan.targets if not target.is_users)
    if len(plan.links) > 1 or len(targets) < 2:
        raise RefusalError(
            "tuning takes one link, and at least one VPN that vpnbench sets up.",
            "Choose them with --link and --vpn.",
        )
    # Another kind lends only its times: its rate or its peers would hide every gain.
    first = next((w for w in plan.workloads if w.kind.startswith("tcp")), None) or Workload(
        name="tcp-up", kind="tcp-up", warmup=plan.workloads[0].warmup, duration=plan.workloads[0].duration
    )
    paced = Workload(name="cpu", kind="cpu", warmup=first.warmup, duration=first.duration)
    return plan.model_copy(
        update={
            "name": "tune",
            "description": "",
            "targets": targets,
            "workloads": (first, paced),
            "together": False,
            "pin": False,
            "stop_early": False,
            "slices": 1,
            "line_time": 0,
            "scaled": tuple(key for key in plan.scaled if key != "rounds"),
        }
    )


def _seconds(plan: Plan) -> float:
    timetable = Timetable(plan)
    return _LEEWAY * estimate([*pilot_visits(timetable), *schedule(plan)], timetable).seconds


def _confirming(plan: Plan, targets: Sequence[Target], seconds: float) -> Plan:
    plans = (
        plan.model_copy(update={"targets": (*targets, plan.direct), "rounds": rounds})
        for rounds in range(_MOST_ROUNDS, _FEWEST_ROUNDS - 1, -1)
    )
    return next(one for one in plans if one.rounds == _FEWEST_ROUNDS or _seconds(one) <= seconds)


def _check_budget(plan: Plan, defaults: Sequence[Target], fixed: Sequence[str], budget_s: float) -> float:
    """Give the least time that confirming takes."""
    twins = [target.model_copy(update={"name": f"{target.name}-tuned"}) for target in defaults]
    confirming_s = _seconds(_confirming(plan, [*defaults, *twins], 0))
    visits = sum(len(list(candidates(target, True, fixed))) + FINALISTS + 4 for target in defaults)
    visit_s = (
        _LEEWAY
        * estimate([Visit(1, plan.links[0], defaults[0], plan.workloads[:1])], Timetable(plan)).seconds
    )
    if (least_s := confirming_s + visits * visit_s) > budget_s:
        raise RefusalError(
            f"a budget of {format_duration(budget_s)} is too short: "
            f"this takes {format_duration(least_s)} at least.",
            "Raise --budget, or name fewer VPNs, or shorten --duration.",
        )
    return confirming_s


def _search(
    tuner: Tuner, defaults: Sequence[Target], skipped: dict[str, str], deadline: float
) -> list[Search]:
    searches = []
    for number, default in enumerate(defaults):
        try:
            if default.name in skipped:
                raise TrialError(skipped[default.name])
            searches.append(tuner.search(default, (deadline - time.monotonic()) / (len(defaults) - number)))
        except TrialError as fault:
            tell(f"{default.name} cannot be tuned: {fault}.")
    return searches
