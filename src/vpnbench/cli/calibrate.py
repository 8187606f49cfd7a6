"""`vpnbench calibrate`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Annotated

from pydantic import Field

from vpnbench.cli.plans import resolve_plan
from vpnbench.cli.settings import Settings, chosen
from vpnbench.cli.testbeds import prepare_testbed
from vpnbench.cli.text import notify
from vpnbench.errors import RefusalError
from vpnbench.model.site import Site
from vpnbench.model.units import significant
from vpnbench.procedures.calibration import Calibration, Check
from vpnbench.report.console import make_console
from vpnbench.report.document import Block, Line
from vpnbench.report.sheet import Sheet
from vpnbench.report.terminal import print_document
from vpnbench.runner.exclusive import sole_benchmark
from vpnbench.runner.preflight import preflight
from vpnbench.testbeds.lab import Lab

_USUAL_ROUNDS = 8
_Rounds = Annotated[int, Field(ge=3, le=1000)]
_PARTS = ("rate", "loss", "delay", "cpu", "noise")


def calibrate_command(settings: Settings, only: str | None, form: str | None) -> int:
    parts = chosen("--only", only, "check", _PARTS) or _PARTS
    is_json = bool(chosen("--format", form, "format", ["json"]))
    # A `.env` describes the user's link and runs, and these checks need neither.
    flags = {name: given for name, given in settings.items() if given.is_flag}
    rounds: int = flags["rounds"].parsed(_Rounds) if "rounds" in flags else _USUAL_ROUNDS
    plan, checks = resolve_plan(flags), list[Check]()
    with sole_benchmark("`calibrate`"), prepare_testbed(Site(Lab.name), plan) as lab:
        assert isinstance(lab, Lab)
        skipped = preflight(plan, lab).targets
        checks += (Check(f"throughput, {name}", "skipped", note=reason) for name, reason in skipped.items())
        vpns = [target for target in plan.targets if not target.is_direct and target.name not in skipped]
        if not vpns:
            raise RefusalError("--vpn: name a VPN, and not only `direct`.")
        calibration = Calibration(lab, vpns, plan.workloads[0], rounds)
        for part in parts:
            notify(f"Checking {part}")
            checks += getattr(calibration, part)()
    if is_json:
        print(json.dumps({"checks": list(map(asdict, checks))}, indent=2))
    else:
        print_document(_document(checks), make_console())
    return int(any(check.outcome == "miss" for check in checks))


def _document(checks: Sequence[Check]) -> Iterator[Block]:
    rows = [
        [
            f"{check.name} ({check.unit})" if check.unit else check.name,
            check.outcome,
            check.expected and float(check.expected),
            check.measured,
            f"{check.measured / check.expected - 1:+.2%}"
            if check.expected and check.measured is not None
            else None,
            check.allowed and " to ".join(significant(end, 4) for end in check.allowed),
        ]
        for check in checks
    ]
    yield Sheet(
        "Calibration, in the lab",
        ("check", "", "expected", "measured", "error", "allowed"),
        rows,
        text_columns=2,
    )
    yield from (
        Line(check.note if check.unit else f"{check.name}: {check.note}") for check in checks if check.note
    )
    if missed := [check.name for check in checks if check.outcome == "miss"]:
        advice = "Stop other programs and calibrate again. Until it passes, distrust such figures here."
        yield Line(f"Missed: {'; '.join(missed)}. {advice}", "alarm")
