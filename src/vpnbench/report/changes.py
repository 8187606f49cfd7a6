"""What changed between two runs, for people and for programs."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from vpnbench.analysis.answer import subject
from vpnbench.analysis.changes.gate import Contrast
from vpnbench.analysis.changes.results import UNPAIRED, Change
from vpnbench.report.document import Block, Line
from vpnbench.report.sheets import statistics as tables
from vpnbench.report.sheets.overview import format_mean
from vpnbench.report.sheets.sheet import Sheet


def _warnings(contrast: Contrast) -> Iterator[str]:
    unlike = (one for one in contrast.changes if one.why_unlike and not one.is_side_figure)
    yield from dict.fromkeys(f"{subject(one.comparison)} is not compared: {one.why_unlike}" for one in unlike)
    yield from (f"{one}." for one in contrast.failures)
    yield UNPAIRED


def compose_changes(contrast: Contrast) -> Iterator[Block]:
    changes, environment = contrast.changes, contrast.environment
    has_links = len({change.comparison.scope.link for change in changes}) > 1
    rows = [
        [
            subject(change.comparison) + (f", {change.comparison.scope.link}" if has_links else ""),
            change.old.name,
            change.outcome,
            format_mean(change.old.mean),
            change.new and format_mean(change.new.mean),
            change.pair and tables.effect(change.pair),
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
    yield from (Line(f"Warning: {warning}", "warning") for warning in _warnings(contrast))
    yield from (Line(f"Regression: {regression}.", "alarm") for regression in contrast.regressions)


def changes_as_data(contrast: Contrast) -> dict[str, Any]:
    return {
        "changes": [_change(change, contrast.threshold) for change in contrast.changes],
        "failures": [asdict(one) | {"is_sure": one.is_sure} for one in contrast.failures],
        "environment": [dict(zip(("what", "old", "new"), row, strict=True)) for row in contrast.environment],
        "fail_beyond": contrast.threshold,
        "passes": contrast.passes,
        "regressions": contrast.regressions,
        "warnings": list(_warnings(contrast)),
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
        "old": tables.describe(change.old),
        "new": change.new and tables.describe(change.new),
        "scale": pair and pair.scale,
        "estimate": pair and pair.estimate,
        "interval": pair and pair.interval and list(pair.interval),
        "p_adjusted": pair and pair.p_adjusted,
        "is_regression": None if threshold is None else change.is_regression(threshold),
    }
