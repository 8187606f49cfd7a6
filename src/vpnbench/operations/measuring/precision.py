"""`--precision`: a first stage, and then as many rounds as that shows to be needed."""

from itertools import pairwise
from statistics import median

from vpnbench.analysis.derived import with_derived
from vpnbench.analysis.questions import Questions
from vpnbench.errors import RefusalError
from vpnbench.model.plan import MOST_ROUNDS, Plan
from vpnbench.model.run import Precision, Run, RunInfo
from vpnbench.model.source import Source
from vpnbench.model.units import format_duration
from vpnbench.runner.planning.estimate import seconds_for
from vpnbench.user import tell


def check_budget(info: RunInfo) -> None:
    if info.precision and (first_s := seconds_for(info.plan)) > info.precision.budget_s:
        raise RefusalError(
            f"the pilot alone takes {format_duration(first_s)}, "
            f"and the budget is {format_duration(info.precision.budget_s)}.",
            "Raise --budget, or choose a smaller plan.",
        )


def is_undecided(info: RunInfo) -> bool:
    return bool(info.precision and info.precision.needed_rounds is None)


def longest_plan(info: RunInfo) -> Plan:
    """What the user must agree to, before the first stage has spoken."""
    if not (info.precision and is_undecided(info)):
        return info.plan
    return _within_budget(info.plan, info.precision, seconds_for(info.plan) / info.plan.rounds, MOST_ROUNDS)


def describe_first_stage(info: RunInfo) -> str:
    return (
        f"That is the most that the budget allows. The pilot, {info.plan.rounds} rounds in about "
        f"{format_duration(seconds_for(info.plan))}, decides how many of the others are needed."
    )


def decide_rounds(run: Run) -> None:
    """Once, from the first stage alone."""
    from vpnbench.analysis.statistics.precision import rounds_needed
    from vpnbench.analysis.study import Study

    info, asked, trials = run.info, run.info.precision, with_derived(run.trials)
    assert asked
    had, trials = info.plan.rounds, [one for one in trials if (one.round or 0) <= asked.first_stage_rounds]
    first_stage = Study([Source(info.run_id, trials, info=info)], trials, Questions())
    asked.needed_rounds, subject = rounds_needed(first_stage, asked.first_stage_rounds, asked.share)
    starts = {trial.round: trial.started for trial in reversed(trials) if trial.started}
    gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(sorted(starts.values()))]
    info.plan = _within_budget(info.plan, asked, median(gaps or [asked.budget_s]), asked.needed_rounds)
    if asked.needed_rounds <= had:
        whose = "pilot" if had == asked.first_stage_rounds else "run"
        tell(f"The {whose}'s {had} rounds are enough for ±{100 * asked.share:g}%.")
        return
    info.finished = None if info.plan.rounds > had else info.finished
    allowed = f"; the budget allows {info.plan.rounds}" if info.plan.rounds < asked.needed_rounds else ""
    tell(f"±{100 * asked.share:g}% needs {asked.needed_rounds} rounds in all, for {subject}{allowed}.")


def _within_budget(plan: Plan, asked: Precision, round_s: float, wanted: int) -> Plan:
    rounds = min(wanted, int(asked.budget_s / round_s), MOST_ROUNDS)
    return plan.model_copy(update={"rounds": max(rounds, plan.rounds)})
