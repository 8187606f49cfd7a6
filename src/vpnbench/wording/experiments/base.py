"""An experiment's outcome, and the phrases that all of them use."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pydantic import JsonValue

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.groups import Group
from vpnbench.analysis.statistics.verdict import judge
from vpnbench.analysis.study import Study
from vpnbench.model.units import significant


@dataclass(frozen=True)
class Point:
    target: str
    x: float | str
    value: float
    margin: float | None = None


@dataclass(frozen=True)
class Curve:
    title: str
    x_title: str
    y_title: str
    points: list[Point]
    x_scale: Literal["linear", "log", "names"] = "names"
    is_log: bool = False
    note: str = ""
    fitted: list[Point] = field(default_factory=list)  # A model's line, with its prediction interval.


@dataclass(frozen=True)
class Experiment:
    name: str
    findings: list[str]
    curves: list[Curve]
    figures: list[dict[str, JsonValue]] = field(default_factory=list)  # For programs.


def where(study: Study, comparison: Comparison) -> str:
    """The link, if there are several."""
    return f", on {comparison.scope.link}" if len(study.links) > 1 else ""


def curve(
    title: str,
    comparisons: Sequence[Comparison],
    x_title: str,
    x: Callable[[Comparison], float | str],
    x_scale: Literal["linear", "log", "names"] = "names",
    is_log: bool = False,
) -> list[Curve]:
    """One curve, or none if nothing was measured."""
    points = [Point(g.name, x(one), g.mean.value, g.mean.margin) for one in comparisons for g in one.groups]
    if not points:
        return []
    metric = comparisons[0].metric
    y_title = f"{metric.title} ({metric.unit})".removesuffix(" ()")
    return [
        Curve(title, x_title, y_title, points, x_scale, is_log and all(point.value > 0 for point in points))
    ]


def against(a: Group, b: Group, comparison: Comparison, family: int) -> str:
    """How a stands to b, by the rule of every verdict. `family` is how many such pairs were looked at."""
    pair, unit = judge(a, b, comparison.metric, comparison.margin, max(family, 1)), comparison.metric.unit
    figures = f"{significant(a.mean.value)} against {significant(b.mean.value)} {unit}"
    if pair.n < 2:
        return f"{figures}, with no verdict from one trial each"
    if pair.winner and pair.interval:
        low, high = map(significant, pair.interval)
        size = f"{low} to {high} times" if pair.scale == "ratio" else f"a difference of {low} to {high}"
        return f"{figures}: {'better' if pair.verdict == 'a_better' else 'worse'} ({size})"
    return f"{figures}: {'equivalent' if pair.verdict == 'equivalent' else 'no clear difference'}"


def means(groups: Iterable[Group], unit: str) -> str:
    return (
        ", ".join(f"{group.name} {significant(group.mean.value)}" for group in groups) + f" {unit}".rstrip()
    )
