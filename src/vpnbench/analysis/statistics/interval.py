"""A mean with its t interval. The trial is the unit, never its seconds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from scipy.special import stdtrit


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


def mean_of(values: Sequence[float], first_stage: Sequence[float] = ()) -> Mean:
    """With a first stage it is Stein's interval, with that stage's variance and degrees of freedom."""
    n, first_stage = len(values), first_stage or values
    if n == 1:
        return Mean(n, values[0], None)
    return Mean(
        n, fmean(values), float(stdtrit(len(first_stage) - 1, 0.975)) * stdev(first_stage) / math.sqrt(n)
    )
