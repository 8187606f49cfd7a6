"""The requests of the operations that touch machines."""

import secrets
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from vpnbench.analysis.questions import Questions
from vpnbench.config.clusters import resolve_elastic, site_name
from vpnbench.config.environment import gather
from vpnbench.config.given import Flags, Given, Settings, chosen, one_of, path_of, read_setting
from vpnbench.config.machines import machines_record, resolve_machines, resumed_settings
from vpnbench.config.own_tunnels import check_own_targets
from vpnbench.config.plans import ROUNDS, check_runnable, resolve_plan
from vpnbench.config.questions import check_has_needs, read_questions, with_stored
from vpnbench.errors import RefusalError
from vpnbench.model.cluster import ElasticSettings
from vpnbench.model.machines import Machines
from vpnbench.model.plan import Plan
from vpnbench.model.run import Precision, Run
from vpnbench.model.units import parse_bytes, parse_percent, parse_seconds
from vpnbench.procedures.tuning import GOALS, TUNABLE
from vpnbench.runner.planning.looks import FIRST_LOOK
from vpnbench.runner.traffic_cap import Cap
from vpnbench.store.reader import read_run
from vpnbench.workloads.catalog import WORKLOADS

CALIBRATIONS = ("rate", "loss", "delay", "cpu", "slices", "noise")
_PLAN_SETTINGS = (
    "plan",
    "vpn",
    "tunnel",
    "workload",
    "duration",
    "warmup",
    "slices",
    "link",
    "topology",
    "line_time",
    "seed",
    "testbed",
)
_NOISE_ROUNDS = 8
_PRECISION_BUDGET_S, _TUNING_BUDGET_S = 3600, 900
_WHOLE_TIMES = {"warmup": "1", "duration": "3"}
_Percent = Annotated[float, Field(ge=0.1, le=50), BeforeValidator(parse_percent)]
_Seconds = Annotated[float, Field(gt=0, le=30 * 86_400), BeforeValidator(parse_seconds)]
_CapBytes = Annotated[int, Field(ge=20_000_000), BeforeValidator(parse_bytes)]
_NoiseRounds = Annotated[int, Field(ge=3, le=1000)]


@dataclass(frozen=True)
class Invocation:
    """How vpnbench was started."""

    arguments: tuple[str, ...] = ()
    program: str = "vpnbench"
    may_install: bool = False  # Setting up is start.sh's job. Anything else only says what is missing.


@dataclass(frozen=True)
class Setup:
    plan: Plan
    machines: Machines
    invocation: Invocation
    is_agreed: bool  # --yes


@dataclass(frozen=True)
class Recording(Setup):
    """For an operation that sends traffic which may cost money, and writes a run folder."""

    run_id: str
    out: Path | None
    site_name: str
    machines_record: dict[str, str]
    cap: Cap | None


@dataclass(frozen=True)
class RunRequest(Recording):
    resumed: Run | None
    precision: Precision | None
    rounds: int | None  # In all, for a run that is resumed.
    elastic: ElasticSettings
    questions: Questions
    fails_unmet: bool


@dataclass(frozen=True)
class TuneRequest(Recording):
    goal: str
    fixed: list[str]
    budget_s: float


@dataclass(frozen=True)
class CalibrateRequest(Setup):
    parts: tuple[str, ...]
    rounds: int


def run_request(flags: Flags, invocation: Invocation) -> RunRequest:
    return resolve_run(gather(flags), flags, invocation)


def resolve_run(settings: Settings, flags: Flags, invocation: Invocation) -> RunRequest:
    questions = read_questions(flags)
    elastic, cap, out = resolve_elastic(settings), _cap(settings), path_of(flags.get("out"))
    resumed, precision, rounds = None, None, None
    if folder := path_of(flags.get("resume")):
        _check_resume(settings, out)
        resumed, out = read_run(folder), folder
        # What a `.env` says of new runs must not lengthen an old one.
        asked = {name: given for name, given in settings.items() if given.is_flag}
        rounds, precision = _extension(asked, resumed)
        plan = resumed.info.plan
        settings = resumed_settings(settings, resumed.info.testbed, resumed.info.machines)
        check_runnable(plan)
    else:
        plan = resolve_plan(settings)
        if precision := _precision(settings, plan.rounds):
            plan = plan.model_copy(update={"rounds": precision.least_rounds, "stop_early": False})
    recording = replace(_recording(plan, settings, flags, invocation), cap=cap, out=out)
    check_own_targets(plan, recording.machines)
    if not resumed and not (recording.machines.is_remote and _goes_flat_out(plan)):
        recording = replace(recording, plan=plan.model_copy(update={"line_time": 0}))
    if fails_unmet := bool(flags.get("fail_unmet")):
        check_has_needs(with_stored(questions, [resumed.info.question] if resumed else []))
    return RunRequest(
        **vars(recording),
        resumed=resumed,
        precision=precision,
        rounds=rounds,
        elastic=elastic,
        questions=questions,
        fails_unmet=fails_unmet,
    )


def _goes_flat_out(plan: Plan) -> bool:
    """One that bounds its own traffic, by a rate or a size, must not fill the line."""
    kinds = ((WORKLOADS[workload.kind], workload) for workload in plan.workloads)
    return any(kind.most_bytes(one) is None and not kind.rate_of(one) for kind, one in kinds)


def tune_request(flags: Flags, invocation: Invocation) -> TuneRequest:
    goal = one_of("--goal", flags.get("goal") or "throughput", "goal", GOALS)
    settings, fixed = gather(flags), chosen("--fix", flags.get("fix"), "setting", TUNABLE)
    # It compares one setting at a time in whole trials, for which the default plan's are too short.
    times = {} if "plan" in settings else {name: Given(text, "tune") for name, text in _WHOLE_TIMES.items()}
    recording = _recording(resolve_plan({**times, **settings}), settings, flags, invocation)
    budget_s = read_setting(settings, "budget", _Seconds, _TUNING_BUDGET_S)
    return TuneRequest(**vars(recording), goal=goal, fixed=fixed, budget_s=budget_s)


def calibrate_request(flags: Flags, invocation: Invocation) -> CalibrateRequest:
    parts = tuple(chosen("--only", flags.get("only"), "check", CALIBRATIONS)) or CALIBRATIONS
    # A `.env` describes the user's link and runs, and these checks need neither.
    settings = {name: given for name, given in gather(flags).items() if given.is_flag}
    rounds = read_setting(settings, "rounds", _NoiseRounds, _NOISE_ROUNDS)
    return CalibrateRequest(
        resolve_plan(settings), Machines("lab"), invocation, bool(flags.get("yes")), parts, rounds
    )


def doctor_request(flags: Flags, invocation: Invocation) -> Setup:
    settings = gather(flags)
    return Setup(resolve_plan(settings), resolve_machines(settings), invocation, bool(flags.get("yes")))


def clean_request(flags: Flags) -> Machines:
    return resolve_machines(gather(flags))


def _recording(plan: Plan, settings: Settings, flags: Flags, invocation: Invocation) -> Recording:
    machines = resolve_machines(settings)
    return Recording(
        plan,
        machines,
        invocation,
        run_id=f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}",
        out=path_of(flags.get("out")),
        site_name=site_name(settings),
        machines_record={} if machines.testbed == "lab" else machines_record(settings),
        cap=_cap(settings),
        is_agreed=bool(flags.get("yes")),
    )


def _cap(settings: Settings) -> Cap | None:
    return Cap(settings["max_bytes"].parsed(_CapBytes), is_hard=True) if "max_bytes" in settings else None


def _precision(settings: Settings, least_rounds: int) -> Precision | None:
    if "precision" not in settings:
        if "budget" in settings and settings["budget"].is_flag:
            raise RefusalError("--budget limits the rounds that --precision adds.", "Give both, or neither.")
        return None
    return Precision(
        share=settings["precision"].parsed(_Percent) / 100,
        least_rounds=max(least_rounds, FIRST_LOOK),
        budget_s=read_setting(settings, "budget", _Seconds, _PRECISION_BUDGET_S),
    )


def _extension(asked: Settings, run: Run) -> tuple[int | None, Precision | None]:
    had = run.rounds_made if run.info.has_looks_after(run.rounds_made) else run.info.plan.rounds
    rounds = read_setting(asked, "rounds", ROUNDS)
    if rounds and rounds < had:
        raise RefusalError(
            f"--rounds counts all of a run's rounds, and this one has {had}.",
            f"Give more than {had} to extend it.",
        )
    if rounds and "precision" in asked:
        raise RefusalError(
            "--rounds and --precision each say how far to extend the run.", "Give one of them."
        )
    return rounds, _precision(asked, FIRST_LOOK)


def _check_resume(settings: Settings, out: Path | None) -> None:
    flags = [settings[key].source for key in _PLAN_SETTINGS if key in settings and settings[key].is_flag]
    if out:
        flags.append("--out")
    if flags:
        raise RefusalError(
            f"--resume finishes a run with its own plan, testbed and folder, so it takes no {flags[0]}.",
            "Write --resume RUN_FOLDER and leave that out, or start a new run.",
        )
