"""A mean with its t interval. The trial is the unit, never its seconds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from scipy.special import stdtrit

from vpnbench.model.run import ALPHA


@dataclass(frozen=True)
class Mean:
    n: int
    value: float
    margin: float | None  # Half the interval's width. One trial has none.

    @property
    def interval(self) -> list[float] | None:
        return None if self.margin is None else [self.value - self.margin, self.value + self.margin]

    @property
    def spans_zero(self) -> bool:
        return self.margin is not None and abs(self.value) <= self.margin


def mean_of(values: Sequence[float], risk: float = ALPHA) -> Mean:
    if (n := len(values)) == 1:
        return Mean(n, values[0], None)
    return Mean(n, fmean(values), float(stdtrit(n - 1, 1 - risk / 2)) * stdev(values) / math.sqrt(n))
