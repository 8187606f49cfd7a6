"""`--precision`: a pilot, and then as many rounds as it shows to be needed."""

from itertools import pairwise
from statistics import median
from typing import Annotated

from pydantic import BeforeValidator, Field

from vpnbench.analysis.derived import with_derived
from vpnbench.analysis.questions import Questions
from vpnbench.cli.settings import Settings
from vpnbench.cli.text import notify
from vpnbench.errors import RefusalError
from vpnbench.model.plan import MOST_ROUNDS, Plan
from vpnbench.model.run import Precision, Run, RunInfo
from vpnbench.model.source import Source
from vpnbench.model.units import format_duration, parse_percent, parse_seconds
from vpnbench.runner.estimate import estimate
from vpnbench.runner.schedule import schedule

_FEWEST_PILOT_ROUNDS = 5
_USUAL_BUDGET_S = 3600
_Percent = Annotated[float, Field(ge=0.1, le=50), BeforeValidator(parse_percent)]
_Seconds = Annotated[float, Field(gt=0, le=30 * 86_400), BeforeValidator(parse_seconds)]


def time_budget(settings: Settings, usual_s: float) -> float:
    return settings["budget"].parsed(_Seconds) if "budget" in settings else usual_s


def ask_for_precision(info: RunInfo, settings: Settings) -> None:
    if "precision" not in settings:
        if "budget" in settings and settings["budget"].is_flag:
            raise RefusalError("--budget limits the rounds that --precision adds.", "Give both, or neither.")
        return
    if info.plan.rounds < _FEWEST_PILOT_ROUNDS and "rounds" in settings:
        raise RefusalError(
            f"{settings['rounds'].source}: under --precision these rounds are the pilot, "
            f"which needs {_FEWEST_PILOT_ROUNDS} or more."
        )
    info.plan = info.plan.model_copy(update={"rounds": max(info.plan.rounds, _FEWEST_PILOT_ROUNDS)})
    percent: float = settings["precision"].parsed(_Percent)
    budget_s = time_budget(settings, _USUAL_BUDGET_S)
    if (pilot_s := _seconds(info.plan)) > budget_s:
        raise RefusalError(
            f"the pilot alone takes {format_duration(pilot_s)}, "
            f"and the budget is {format_duration(budget_s)}.",
            "Raise --budget, or choose a smaller plan.",
        )
    info.precision = Precision(share=percent / 100, pilot_rounds=info.plan.rounds, budget_s=budget_s)


def is_undecided(info: RunInfo) -> bool:
    return bool(info.precision and info.precision.needed_rounds is None)


def longest_plan(info: RunInfo) -> Plan:
    """What the user must agree to, before the pilot has spoken."""
    if not (info.precision and is_undecided(info)):
        return info.plan
    return _within_budget(info.plan, info.precision, _seconds(info.plan) / info.plan.rounds, MOST_ROUNDS)


def describe_pilot(info: RunInfo) -> str:
    return (
        f"That is the most that the budget allows. The pilot, {info.plan.rounds} rounds in about "
        f"{format_duration(_seconds(info.plan))}, decides how many of the others are needed."
    )


def decide_rounds(run: Run) -> None:
    """Once, from the pilot alone."""
    from vpnbench.analysis.precision import rounds_needed
    from vpnbench.analysis.study import Study

    info, asked, trials = run.info, run.info.precision, with_derived(run.trials)
    assert asked
    pilot = Study([Source(info.run_id, trials, info=info)], trials, Questions())
    asked.needed_rounds, subject = rounds_needed(pilot, asked.pilot_rounds, asked.share)
    starts = {trial.round: trial.started for trial in reversed(trials) if trial.started}
    gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(sorted(starts.values()))]
    info.plan = _within_budget(info.plan, asked, median(gaps or [asked.budget_s]), asked.needed_rounds)
    if asked.needed_rounds == asked.pilot_rounds:
        notify(f"The pilot's {asked.pilot_rounds} rounds are enough for ±{100 * asked.share:g}%.")
        return
    info.finished = None if info.plan.rounds > asked.pilot_rounds else info.finished
    allowed = f"; the budget allows {info.plan.rounds}" if info.plan.rounds < asked.needed_rounds else ""
    notify(f"±{100 * asked.share:g}% needs {asked.needed_rounds} rounds in all, for {subject}{allowed}.")


def _within_budget(plan: Plan, asked: Precision, round_s: float, wanted: int) -> Plan:
    rounds = min(wanted, int(asked.budget_s / round_s), MOST_ROUNDS)
    return plan.model_copy(update={"rounds": max(rounds, asked.pilot_rounds)})


def _seconds(plan: Plan) -> float:
    return estimate(schedule(plan), plan).seconds
