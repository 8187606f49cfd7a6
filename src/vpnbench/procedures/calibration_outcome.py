"""What a calibration shows."""

from collections.abc import Iterator, Sequence

from vpnbench.model.units import significant
from vpnbench.procedures.calibration import Check
from vpnbench.report.sheets.sheet import Block, Line, Sheet


def calibration_document(checks: Sequence[Check]) -> Iterator[Block]:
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
        advice = (
            "Stop other programs and calibrate again. "
            "Until it passes, do not trust such measurements on this machine."
        )
        yield Line(f"These checks missed their allowed range: {'; '.join(missed)}. {advice}", "alarm")
