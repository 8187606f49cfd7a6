"""Learn what is normal for each figure, run by run, and keep the runs that were not normal out of it.

Values here are oriented so that larger is worse, and are logarithms where a figure goes by ratios."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from statistics import fmean, median

from scipy.special import stdtrit

FEWEST_RUNS = 5
RECENT_RUNS = 30
_LONGEST_BLIP = 2  # Runs. A spell that ends this soon was noise, and counts as that from then on.
_FARTHEST_BLIP = 2  # Reaches. Or a deep drop that comes and goes would pass for noise.
_OUTLIER_SHARE, _OUTLIER_RISK = 0.1, 0.001
_MOST_BORROWED_DF = 18
# Errors by which one run must pass the least change. Real noise has more wild runs than the t test expects.
_SURELY_BEYOND = 1.8


@dataclass(frozen=True)
class Normal:
    level: float
    variance: float
    runs: int
    df: int

    def error(self, own_error: float) -> float:
        """Of one more run. A run whose own trials disagree says less."""
        return math.sqrt(max(self.variance, own_error**2) + self.variance / self.runs)


@dataclass
class Track:
    """One figure. Runs go by their place in the history, and a run that lacks the figure has no value."""

    values: Mapping[int, float]
    errors: Mapping[int, float]  # Of each run's own mean.
    bests: Mapping[int, float]  # Each run's best trial.
    least_change: float  # A smaller one does not count.
    least_noise: float = 0
    family: str = ""  # Figures of one family tell of each other's noise.
    has_direction: bool = True  # Without one, no change is known to be a gain.

    usual: list[int] = field(default_factory=list)
    blips: set[int] = field(default_factory=set)  # Those of `usual` that looked like a change at first.
    spell: list[int] = field(default_factory=list)  # The runs since it left the normal, if it has.
    is_worse: bool = False  # That spell.
    normal: Normal | None = None  # What the last run was judged against.
    reach: float = 0  # How far from it that run could lie.

    def level_of(self, runs: Sequence[int]) -> float:
        return fmean(self.values[run] for run in runs)

    def judge(self, run: int, normal: Normal, risk: float) -> None:
        away = self.values[run] - normal.level
        self.normal = normal
        self.reach = usual_reach = self._reach(normal, risk, 0)
        # Trials that disagree are no excuse if even the best of them is bad.
        if self.bests[run] - normal.level <= usual_reach:
            self.reach = self._reach(normal, risk, self.errors[run])
        if self.spell:
            # Or the runs of a lasting drop would slip into the normal one by one.
            held = self.level_of(self.spell[-FEWEST_RUNS:]) - normal.level
            if (away > 0) != self.is_worse or abs(away) < min(abs(held) / 2, self.reach):
                self._end_spell(normal, usual_reach)
        if self.spell or abs(away) > self.reach:
            self.spell.append(run)
            self.is_worse = away > 0
        else:
            self.usual.append(run)
        if self.has_direction and not self.is_worse and len(self.spell) == FEWEST_RUNS:
            self._adopt_spell()

    def _reach(self, normal: Normal, risk: float, own_error: float) -> float:
        error = normal.error(own_error)
        return max(critical(normal.df, risk) * error, self.least_change + _SURELY_BEYOND * error)

    def _end_spell(self, normal: Normal, reach: float) -> None:
        if len(self.spell) <= _LONGEST_BLIP:
            near = [
                run for run in self.spell if abs(self.values[run] - normal.level) <= _FARTHEST_BLIP * reach
            ]
            self.usual += near
            self.blips.update(near)
        self.spell = []

    def _adopt_spell(self) -> None:
        """A lasting gain is the new normal, unless it only undoes a part of a slide."""
        lost = self.level_of(self.spell) - self.level_of(self.usual[:FEWEST_RUNS])
        self.usual = [*(self.usual if lost > self.least_change else ()), *self.spell]
        self.spell = []


@cache
def critical(df: int, risk: float) -> float:
    return float(-stdtrit(df, risk))


def replay(tracks: Sequence[Track], risk: float) -> None:
    """Judge each run as it was judged when it was the newest. `risk` is for one figure in one run."""
    for run in sorted({run for track in tracks for run in track.values}):
        families: dict[str, list[tuple[Track, Normal]]] = defaultdict(list)
        for track in (track for track in tracks if run in track.values):
            if len(track.usual) < FEWEST_RUNS:
                track.usual.append(run)
            else:
                families[track.family].append((track, _own_normal(track)))
        for members in families.values():
            shared = median(own.variance for _, own in members)
            for track, own in members:
                track.judge(run, _helped(own, shared, len(members) - 1), risk)


def _own_normal(track: Track) -> Normal:
    recent = without_outliers(track.usual[-RECENT_RUNS:], track)
    level, variance = _moments(track.values[run] for run in recent)
    return Normal(level, max(variance, track.least_noise**2), len(recent), len(recent) - 1)


def _helped(own: Normal, shared: float, others: int) -> Normal:
    """A few runs may agree by chance. Its kin guard a figure against that, so it needs less room for it."""
    borrowed = min(others * own.df * 2 // 3, 2 * own.df - 4, _MOST_BORROWED_DF)
    pooled = (own.df * own.variance + borrowed * shared) / (own.df + borrowed)
    return Normal(own.level, max(own.variance, pooled), own.runs, own.df + borrowed)


def without_outliers(runs: Sequence[int], track: Track) -> list[int]:
    """One wild run would hide every change for a long time. Those that keep coming are the noise."""
    values = [track.values[run] for run in runs]
    if max(values) - min(values) <= track.least_change:
        return list(runs)
    centre = median(values)
    ranked = sorted(runs, key=lambda run: abs(track.values[run] - centre))
    for kept in range(len(runs) - math.ceil(_OUTLIER_SHARE * len(runs)), len(runs)):
        level, variance = _moments(track.values[run] for run in ranked[:kept])
        reach = critical(kept - 1, _OUTLIER_RISK / len(runs)) * math.sqrt(variance * (1 + 1 / kept))
        if abs(track.values[ranked[kept]] - level) > max(reach, track.least_change):
            return sorted(ranked[:kept])
    return list(runs)


def _moments(values: Iterable[float]) -> tuple[float, float]:
    own = list(values)
    mean = fmean(own)
    return mean, sum((value - mean) ** 2 for value in own) / (len(own) - 1)
