"""When a run ends: at the first look that finds its choice settled, or its intervals narrow enough."""

from itertools import pairwise
from statistics import median
from typing import TYPE_CHECKING

from vpnbench.analysis.derived import with_derived
from vpnbench.analysis.questions import Questions
from vpnbench.config.measuring import RunRequest
from vpnbench.config.questions import with_stored
from vpnbench.errors import RefusalError
from vpnbench.model.plan import MOST_ROUNDS, Plan
from vpnbench.model.run import Precision, Run, RunInfo
from vpnbench.model.source import Source
from vpnbench.model.units import format_duration
from vpnbench.runner.planning.estimate import round_seconds
from vpnbench.runner.planning.looks import FIRST_LOOK, looks_taken, looks_up_to
from vpnbench.runner.planning.timing import Timetable
from vpnbench.user import tell

if TYPE_CHECKING:
    from vpnbench.analysis.study import Study


def check_budget(info: RunInfo) -> None:
    asked = info.precision
    if asked and (first_s := asked.least_rounds * round_seconds(Timetable(info.plan))) > asked.budget_s:
        raise RefusalError(
            f"the first {asked.least_rounds} rounds alone take {format_duration(first_s)}, "
            f"and the budget is {format_duration(asked.budget_s)}.",
            "Raise --budget, or choose a smaller plan.",
        )


def within_budget(timetable: Timetable, run: Run, asked: Precision) -> Plan:
    fitting = int(asked.budget_s / (_measured_round_s(run) or round_seconds(timetable)))
    rounds = max(min(fitting, MOST_ROUNDS), asked.least_rounds, timetable.plan.rounds)
    return timetable.plan.model_copy(update={"rounds": rounds})


def describe_looks(run: Run) -> list[str]:
    """Nothing where a run makes all of its rounds."""
    info = run.info
    if not (rounds := [str(look.round) for look in info.looks[:-1] if look.round > run.rounds_made]):
        return []
    goal = f"its results are within {_goal(info.precision)}" if info.precision else "the choice is settled"
    return [f"It stops as soon as {goal}, and checks that after round {', then '.join(rounds)}."]


def extend(run: Run, request: RunRequest) -> None:
    """Whoever extends a run has seen its results, and that counts as a look."""
    info, made = run.info, run.rounds_made
    info.question |= request.questions.asked
    asked = info.precision = None if request.rounds else request.precision or info.precision
    plan, first = info.plan, request.rounds or 0
    if request.rounds:
        plan = plan.model_copy(update={"rounds": request.rounds, "stop_early": False})
    elif asked and (request.precision or not (info.looks or asked.needed_rounds)):
        is_whole = made >= asked.least_rounds and len(run.trials) >= info.planned_trials
        if is_whole and _is_precise(run, asked, made):
            return
        plan = within_budget(Timetable(plan, info.round_trips_s), run, asked)
        first = max(min(asked.needed_rounds or 0, 2 * made), asked.least_rounds, made + 1)
    if first and (plan.rounds != info.plan.rounds or info.has_looks_after(made)):
        # With neither flag, it was interrupted before its looks were planned.
        seen = made if request.rounds or request.precision else 0
        info.extended_from = sorted({*info.extended_from, seen} - {0})
        info.looks, info.finished = looks_up_to(plan.rounds, first, looks_taken(info, seen)), None
    info.plan = plan


def ends_after(run: Run, questions: Questions, number: int) -> bool:
    """If so, its plan is cut to exactly these rounds, and so it is a whole run."""
    info, asked = run.info, run.info.precision
    is_last = number == info.plan.rounds
    is_look = is_last or any(look.round == number for look in info.looks)
    if asked:
        is_late = number >= FIRST_LOOK and (number + 1) * _measured_round_s(run) > asked.budget_s
        if (ends := is_look or is_late) and not _is_precise(run, asked, number):
            tell(f"{_goal(asked)} needs about {asked.needed_rounds} rounds in all, for {asked.needed_for}.")
            ends = is_late
    elif ends := info.plan.stop_early and is_look and not is_last and _is_settled(run, questions):
        tell(f"The result is settled after {number} rounds.")
    if ends and not is_last:
        info.looks = looks_taken(info, number)
    if ends or is_last:
        info.plan = info.plan.model_copy(update={"rounds": number, "stop_early": False})
    return ends


def _goal(asked: Precision) -> str:
    return f"±{100 * asked.share:g}%"


def _study(run: Run, questions: Questions) -> "Study":
    # SciPy is loaded no sooner than it is needed.
    from vpnbench.analysis.study import Study

    trials = with_derived(run.trials)
    return Study([Source(run.info.run_id, trials, info=run.info)], trials, questions)


def _is_settled(run: Run, questions: Questions) -> bool:
    from vpnbench.analysis.conclusions import conclude

    return conclude(_study(run, with_stored(questions, [run.info.question]))).is_settled


def _is_precise(run: Run, asked: Precision, rounds: int) -> bool:
    from vpnbench.analysis.statistics.precision import rounds_needed

    asked.needed_rounds, asked.needed_for = rounds_needed(_study(run, Questions()), rounds, asked.share)
    if is_precise := asked.needed_rounds <= rounds:
        tell(f"{rounds} rounds are enough for {_goal(asked)}.")
    return is_precise


def _measured_round_s(run: Run) -> float:
    """0 before the second round."""
    starts = {trial.round: trial.started for trial in reversed(run.trials) if trial.started}
    gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(sorted(starts.values()))]
    return median(gaps or [0])
