"""The one rule that says whether two targets differ."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from vpnbench.analysis.groups import Group, Values
from vpnbench.model.metrics import Metric
from vpnbench.model.run import ALPHA

MOST_ROUNDS = 1000
POWER = 0.8
LARGEST_LOG = 700

Verdict = Literal["a_better", "b_better", "different", "equivalent", "inconclusive"]


@dataclass(frozen=True)
class Pair:
    a: str
    b: str
    difference: float  # Of the means, a less b.
    scale: Literal["ratio", "difference"]
    estimate: float  # a over b, or a less b, by the test.
    margin: float
    is_paired: bool
    n: int
    verdict: Verdict = "inconclusive"
    interval: tuple[float, float] | None = None  # None where there is no variance.
    p_adjusted: float | None = None
    more_rounds: int | None = None

    @property
    def winner(self) -> str | None:
        return {"a_better": self.a, "b_better": self.b}.get(self.verdict)


@dataclass(frozen=True)
class Contrast:
    """a less b, or the log of a over b."""

    centre: float
    error: float  # 0 where there is no variance.
    df: float
    n: int
    is_ratio: bool
    is_paired: bool
    level: float  # Of the two together.


def contrast(a: Group, b: Group, as_ratio: bool) -> Contrast:
    """It is a ratio only if every value is above zero."""
    rounds = [key for key in a.by_round if key in b.by_round]
    is_paired = len(rounds) >= 2
    x, y = (np.array([g.by_round[key] for key in rounds]) if is_paired else g.values for g in (a, b))
    level, is_ratio = float(np.mean([x.mean(), y.mean()])), as_ratio and bool(min(x.min(), y.min()) > 0)
    if is_ratio:
        x, y = np.log(x), np.log(y)
    n = min(len(x), len(y))
    error, df = _standard_error(x, y, is_paired) if n > 1 else (0.0, 1.0)
    if error <= 1e-14 * max(abs(x).max(), abs(y).max()):
        error = 0
    return Contrast(float(x.mean() - y.mean()), error, df, n, is_ratio, is_paired, level)


def judge(a: Group, b: Group, metric: Metric, margin: float, comparisons: int) -> Pair:
    """`comparisons` is the size of the family that Bonferroni's correction covers."""
    found = contrast(a, b, as_ratio=metric.margin is None)
    centre, error, df, n, is_ratio = found.centre, found.error, found.df, found.n, found.is_ratio
    if is_ratio:
        least = min(a.mean.value, b.mean.value)
        margin = max(margin, metric.least_margin / least if least > 0 else 0)
        bound = math.log1p(margin)
    elif metric.margin is None:
        bound = max(margin * abs(found.level), metric.least_margin)
    else:
        bound = metric.margin

    def shown(value: float) -> float:
        return math.exp(min(value, LARGEST_LOG)) if is_ratio else value

    pair = Pair(
        a=a.name,
        b=b.name,
        difference=a.mean.value - b.mean.value,
        scale="ratio" if is_ratio else "difference",
        estimate=shown(centre),
        margin=margin if is_ratio else bound,
        is_paired=found.is_paired,
        n=n,
    )
    if not error:
        return replace(pair, verdict="equivalent") if n > 1 and abs(centre) <= bound else pair
    alpha = min(a.risk, b.risk) / comparisons
    half = float(stdtrit(df, 1 - alpha / 2)) * error
    p = min(2 * float(stdtr(df, -abs(centre) / error)) * ALPHA / alpha, 1.0)
    pair = replace(pair, interval=(shown(centre - half), shown(centre + half)), p_adjusted=p)
    if abs(centre) + half <= bound:
        return replace(pair, verdict="equivalent")
    is_unfelt = abs(centre) <= bound
    if abs(centre) > half and not is_unfelt:
        if not metric.better:
            return replace(pair, verdict="different")
        return replace(pair, verdict="a_better" if (centre > 0) == (metric.better != "lower") else "b_better")
    room = bound - abs(centre) if is_unfelt else abs(centre)
    return replace(pair, more_rounds=_more_rounds(room, error, df, n, alpha))


def _standard_error(x: Values, y: Values, is_paired: bool) -> tuple[float, float]:
    """With its degrees of freedom; Welch's where the trials are not paired."""
    if is_paired:
        return float(np.std(x - y, ddof=1)) / math.sqrt(len(x)), len(x) - 1
    of_x, of_y = (float(np.var(values, ddof=1)) / len(values) for values in (x, y))
    if not of_x + of_y:
        return 0, 1
    share = of_x / (of_x + of_y)
    return math.sqrt(of_x + of_y), 1 / (share**2 / (len(x) - 1) + (1 - share) ** 2 / (len(y) - 1))


def _more_rounds(room: float, error: float, df: float, n: int, alpha: float) -> int | None:
    """The rounds that would settle it four times in five, if the mean and the spread stay as they are."""
    totals = np.arange(n + 1, n + MOST_ROUNDS + 1)
    reach = (stdtrit(df * (totals - 1) / (n - 1), 1 - alpha / 2) + ndtri(POWER)) * error * np.sqrt(n / totals)
    enough = totals[reach < room]
    return int(enough[0]) - n if len(enough) else None
