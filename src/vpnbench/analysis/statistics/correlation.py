"""How metrics move together, across the trials of all VPNs."""

import math
import warnings
from dataclasses import dataclass
from itertools import combinations

import scipy

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.study import LinkStudy

_FEWEST = 4
_MOST_METRICS = 12


@dataclass(frozen=True)
class Correlation:
    a: Comparison
    b: Comparison
    n: int
    pearson: float
    spearman: float
    p: float  # Of Spearman's.


def correlations(link: LinkStudy) -> list[Correlation]:
    """Two workloads' figures go together where they have the same target and round."""
    chosen = list(dict.fromkeys([*link.headline, *link.of_role("loaded"), *link.find("retransmits", "tcp")]))
    found = []
    for (a, xs), (b, ys) in combinations([(one, _by_visit(one)) for one in chosen[:_MOST_METRICS]], 2):
        x, y = ([values[key] for key in xs if key in ys] for values in (xs, ys))
        if len(x) >= _FEWEST and len(set(x)) > 1 and len(set(y)) > 1:
            with warnings.catch_warnings(action="ignore"):
                figures = (scipy.stats.pearsonr(x, y).statistic, *scipy.stats.spearmanr(x, y))
            if all(map(math.isfinite, figures)):
                found.append(Correlation(a, b, len(x), *map(float, figures)))
    return found


def _by_visit(comparison: Comparison) -> dict[object, float]:
    return {
        (group.name, trial.run_id, trial.round if group.by_round else trial.trial_id): value
        for group in comparison.rivals
        for trial, value in zip(group.trials, group.values.tolist(), strict=True)
    }
