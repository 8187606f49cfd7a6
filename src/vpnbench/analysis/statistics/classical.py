"""The classical tests across all targets. They inform; the verdict is in verdict.py."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import scipy  # It loads `stats`, which takes over a second, only when that is used.
from numpy.typing import ArrayLike

from vpnbench.analysis.groups import Group, Values
from vpnbench.analysis.observation import Observation
from vpnbench.model.run import ALPHA

_SHAPIRO_RANGE = range(3, 5001)
_MOST_POST_HOC_GROUPS = 12


@dataclass(frozen=True)
class Anova:
    f: float
    df_between: int
    df_within: int
    p: float
    ss_between: float
    ss_within: float
    ms_between: float
    ms_within: float
    eta_squared: float
    omega_squared: float


@dataclass(frozen=True)
class Test:
    statistic: float
    p: float
    df: tuple[float, ...] = ()


@dataclass
class Tests:
    """What could not be computed is None, and `notes` says why."""

    anova: Anova | None = None
    welch: Test | None = None
    kruskal: Test | None = None
    levene: Test | None = None
    notes: list[Observation] = field(default_factory=list)


def shapiro(values: Values) -> Test | None:
    if len(values) not in _SHAPIRO_RANGE or not np.ptp(values):
        return None
    return _finite(*scipy.stats.shapiro((values - values[0]) / np.ptp(values)))


def run_tests(groups: Sequence[Group]) -> Tests:
    if len(groups) < 2:
        return Tests(notes=[Observation("untested.one_target")])
    if all(len(group.values) < 2 for group in groups):
        return Tests(notes=[Observation("untested.one_trial")])
    samples = _centred(groups)
    if not any(np.ptp(sample) for sample in samples):
        return Tests(notes=[Observation("untested.no_variance")])
    tests = Tests(anova=_anova(samples))
    if len({len(sample) for sample in samples}) > 1:
        tests.notes.append(Observation("unequal"))
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        tests.kruskal = _finite(*scipy.stats.kruskal(*samples), len(samples) - 1)
        # With two trials, both lie equally far from their median.
        if min(map(len, samples)) > 2:
            tests.levene = _finite(*scipy.stats.levene(*samples, center="median"))
        if all(np.ptp(sample) for sample in samples):
            tests.welch = _welch(samples)
        else:
            tests.notes.append(Observation("untested.welch"))
    return tests


def post_hoc(groups: Sequence[Group], tests: Tests) -> tuple[str, dict[tuple[str, str], float]]:
    """Tukey's p for each pair; Games-Howell's where Levene finds the variances unequal."""
    is_unequal = bool(tests.levene and tests.levene.p < ALPHA and tests.welch)
    method, found = "Games-Howell" if is_unequal else "Tukey", {}
    if not tests.anova or len(groups) > _MOST_POST_HOC_GROUPS:
        return method, {}
    named = list(zip((group.name for group in groups), _centred(groups), strict=True))
    for (a, x), (b, y) in combinations(named, 2):
        # scipy.stats.tukey_hsd integrates for every ordered pair, which takes twice as long.
        of_x, of_y = ((s.var(ddof=1) if is_unequal else tests.anova.ms_within) / len(s) for s in (x, y))
        share = of_x / (of_x + of_y)
        df = (
            1 / (share**2 / (len(x) - 1) + (1 - share) ** 2 / (len(y) - 1))
            if is_unequal
            else tests.anova.df_within
        )
        with warnings.catch_warnings(action="ignore"):
            p = scipy.stats.studentized_range.sf(
                abs(x.mean() - y.mean()) / math.sqrt((of_x + of_y) / 2), len(groups), df
            )
        if math.isfinite(p):
            found[a, b] = min(max(float(p), 0), 1)
    return method, found


def _centred(groups: Sequence[Group]) -> list[Values]:
    """A shift changes no test, and keeps the digits of values that differ only far behind the point."""
    return [group.values - groups[0].values[0] for group in groups]


def _anova(samples: Sequence[Values]) -> Anova | None:
    everything = np.concatenate(samples)
    between = float(sum(len(sample) * (sample.mean() - everything.mean()) ** 2 for sample in samples))
    within = float(sum(((sample - sample.mean()) ** 2).sum() for sample in samples))
    df_between, df_within = len(samples) - 1, len(everything) - len(samples)
    ms_between, ms_within = between / df_between, within / df_within
    if not ms_within or not math.isfinite(f := ms_between / ms_within):
        return None
    return Anova(
        f=f,
        df_between=df_between,
        df_within=df_within,
        p=float(scipy.stats.f.sf(f, df_between, df_within)),
        ss_between=between,
        ss_within=within,
        ms_between=ms_between,
        ms_within=ms_within,
        eta_squared=between / (between + within),
        omega_squared=(between - df_between * ms_within) / (between + within + ms_within),
    )


def _welch(samples: Sequence[Values]) -> Test | None:
    """SciPy gives the statistic and its p, but not the degrees of freedom."""
    sizes = np.array([len(sample) for sample in samples])
    weights = sizes / [sample.var(ddof=1) for sample in samples]
    df_within = (len(samples) ** 2 - 1) / (3 * ((1 - weights / weights.sum()) ** 2 / (sizes - 1)).sum())
    return _finite(*scipy.stats.f_oneway(*samples, equal_var=False), len(samples) - 1, df_within)


def _finite(statistic: float, p: float, *df: float) -> Test | None:
    is_finite = all(map(math.isfinite, (statistic, p, *df)))
    return Test(float(statistic), float(p), tuple(map(float, df))) if is_finite else None


def p_of_more_failures(table: ArrayLike) -> float:
    """Fisher's exact test that the first row fails more often. A row has its failures, and then the rest."""
    return float(scipy.stats.fisher_exact(table, alternative="greater").pvalue)
