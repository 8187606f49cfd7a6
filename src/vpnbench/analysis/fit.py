"""A linear model by least squares, with prediction intervals."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Row = Sequence[float]


@dataclass(frozen=True)
class Prediction:
    value: float
    margin: float  # A single new trial falls within it 95 times in 100.


class Fit:
    def __init__(self, result: Any) -> None:
        self._result = result
        self.coefficients: list[float] = result.params.tolist()  # The intercept first.
        self.r_squared = float(1 - result.ssr / result.centered_tss) if result.centered_tss else None

    def predict(self, rows: Sequence[Row]) -> list[Prediction]:
        expected = self._result.get_prediction(_with_intercept(rows))
        tops = expected.conf_int(obs=True)[:, 1].tolist()
        return [
            Prediction(mean, top - mean)
            for mean, top in zip(expected.predicted_mean.tolist(), tops, strict=True)
        ]

    def slope_margin(self) -> float:
        """Of the first variable's 95% interval."""
        return float(self._result.conf_int()[1][1] - self.coefficients[1])


def fit(rows: Sequence[Row], values: Sequence[float]) -> Fit | None:
    """None unless the rows tell every coefficient apart, with something left over to judge the scatter."""
    if not rows or len(rows) < len(rows[0]) + 2:
        return None
    design = _with_intercept(rows)
    if np.linalg.matrix_rank(design) < design.shape[1]:
        return None
    from statsmodels.regression.linear_model import OLS

    with warnings.catch_warnings(action="ignore"):
        return Fit(OLS(np.array(values, dtype=float), design).fit())


def _with_intercept(rows: Sequence[Row]) -> Any:
    return np.array([[1, *row] for row in rows], dtype=float)
