"""What changed between two runs, for people and for programs."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from vpnbench.analysis.changes.gate import Contrast
from vpnbench.analysis.changes.results import Change
from vpnbench.report.sheets import statistics
from vpnbench.report.sheets.sheet import Block, Line, Sheet
from vpnbench.wording.changes import figure_of, regressions, warnings
from vpnbench.wording.verdicts import format_mean


def compose_changes(contrast: Contrast) -> Iterator[Block]:
    changes, environment = contrast.changes, contrast.environment
    rows = [
        [
            figure_of(contrast, change),
            change.old.name,
            change.outcome,
            format_mean(change.old.mean),
            change.new and format_mean(change.new.mean),
            change.pair and statistics.effect(change.pair),
        ]
        for change in changes
        if not change.is_side_figure
        or change.outcome in ("better", "worse")
        or change.looks_far_worse(contrast.threshold or change.comparison.margin)
    ]
    if rows:
        columns = ("metric", "target", "change", "old", "new", "new against old (interval)")
        note = "Loss and jitter are shown only where they changed." if len(rows) < len(changes) else ""
        yield Sheet("Results", columns, rows, note, text_columns=3)
    yield Sheet(
        "Environment", ("what", "old", "new"), environment, "" if environment else "Nothing differs.", 3
    )
    yield from (Line(f"Warning: {warning}", "warning") for warning in warnings(contrast))
    yield from (Line(f"Regression: {regression}.", "alarm") for regression in regressions(contrast))


def changes_as_data(contrast: Contrast) -> dict[str, Any]:
    return {
        "changes": [_change(change, contrast.threshold) for change in contrast.changes],
        "failures": [asdict(one) | {"is_sure": one.is_sure} for one in contrast.failures],
        "environment": [dict(zip(("what", "old", "new"), row, strict=True)) for row in contrast.environment],
        "fail_beyond": contrast.threshold,
        "passes": contrast.passes,
        "regressions": regressions(contrast),
        "warnings": list(warnings(contrast)),
    }


def _change(change: Change, threshold: float | None) -> dict[str, Any]:
    metric, scope, pair = change.comparison.metric, change.comparison.scope, change.pair
    return {
        "metric": metric.name,
        "unit": metric.unit,
        "better": metric.better,
        "where": {"workload": scope.workload, "link": scope.link, **scope.variant},
        "target": change.old.name,
        "change": change.outcome,
        "old": statistics.describe(change.old),
        "new": change.new and statistics.describe(change.new),
        "scale": pair and pair.scale,
        "estimate": pair and pair.estimate,
        "interval": pair and pair.interval and list(pair.interval),
        "p_adjusted": pair and pair.p_adjusted,
        "is_regression": None if threshold is None else change.is_regression(threshold),
    }
