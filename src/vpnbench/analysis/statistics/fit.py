"""A linear model by least squares, with prediction intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Row = Sequence[float]
_Array = NDArray[np.float64]


@dataclass(frozen=True)
class Prediction:
    value: float
    margin: float  # A single new trial falls within it 95 times in 100.


class Fit:
    def __init__(self, design: _Array, values: _Array) -> None:
        self._inverse = np.linalg.pinv(design)
        self.coefficients: list[float] = (self._inverse @ values).tolist()  # The intercept first.
        residual = float(((values - design @ self.coefficients) ** 2).sum())
        total, df = float(((values - values.mean()) ** 2).sum()), len(values) - design.shape[1]
        self.r_squared = 1 - residual / total if total else None
        self._scatter: float = float(stdtrit(df, 0.975)) * (residual / df) ** 0.5

    def predict(self, rows: Sequence[Row]) -> list[Prediction]:
        design = _with_intercept(rows)
        leverages = (design @ (self._inverse @ self._inverse.T) * design).sum(axis=1)
        values, margins = design @ self.coefficients, self._scatter * np.sqrt(1 + leverages)
        return list(map(Prediction, values.tolist(), margins.tolist()))

    def slope_margin(self) -> float:
        """Of the first variable's 95% interval."""
        return self._scatter * float(np.linalg.norm(self._inverse[1]))


def fit(rows: Sequence[Row], values: Sequence[float]) -> Fit | None:
    """None unless the rows tell every coefficient apart, with something left over to judge the scatter."""
    if not rows or len(rows) < len(rows[0]) + 2:
        return None
    design = _with_intercept(rows)
    if np.linalg.matrix_rank(design) < design.shape[1]:
        return None
    return Fit(design, np.array(values, dtype=float))


def _with_intercept(rows: Sequence[Row]) -> _Array:
    return np.array([[1, *row] for row in rows], dtype=float)
