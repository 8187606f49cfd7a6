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
    def spans_zero(self) -> bool:
        return self.margin is not None and abs(self.value) <= self.margin


def mean_of(values: Sequence[float], pilot: Sequence[float] = ()) -> Mean:
    """With a pilot it is Stein's interval, which has the pilot's variance and degrees of freedom."""
    n, pilot = len(values), pilot or values
    if n == 1:
        return Mean(n, values[0], None)
    return Mean(n, fmean(values), float(stdtrit(len(pilot) - 1, 0.975)) * stdev(pilot) / math.sqrt(n))
