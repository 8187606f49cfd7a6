"""Find the figures that have changed: at once, by a step that shows only over several runs, or by a slide."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

import numpy as np

from vpnbench.analysis.trend.normal import FEWEST_RUNS, RECENT_RUNS, Track, critical, replay

# Of a false alarm in one check, over all figures. The promise is 1%, and real noise is less tame than theory.
_RISK_AT_ONCE, _RISK_OVER_RUNS = 0.007, 0.001
# Neighbouring runs are taken to resemble each other at least this much, as they do on real links.
_LEAST_CORRELATION, _MOST_CORRELATION = 0.5, 0.9
LATEST = 3  # Runs that say where a figure stands now.

Shape = Literal["step", "slide"]


@dataclass(frozen=True)
class Shift:
    shape: Shape
    before: list[int]  # The runs that show what was normal.
    since: list[int]  # The rest, up to the newest.
    normal: float
    now: float

    @property
    def size(self) -> float:
        """Positive is worse."""
        return self.now - self.normal


def find_shifts(tracks: Sequence[Track], alarming: int) -> list[Shift | None]:
    """One for each track, as of its last run. Only `alarming` of them can raise an alarm."""
    replay(tracks, _RISK_AT_ONCE / max(alarming, 1))
    return [_shift(track, _RISK_OVER_RUNS / max(alarming, 1)) if track.normal else None for track in tracks]


def _shift(track: Track, risk: float) -> Shift | None:
    assert track.normal
    at_once = None
    if track.spell:
        before, now = track.usual[-RECENT_RUNS:], _latest(track, track.spell)
        at_once = Shift("step", before, track.spell, track.normal.level, now)
        if abs(at_once.size) <= track.least_change:
            at_once = None
    runs = [run for run in track.usual if run not in track.blips] + track.spell
    # A long history may hold several changes, which no single step or slide fits.
    spans = [runs, runs[-RECENT_RUNS:]] if len(runs) > 1.5 * RECENT_RUNS else [runs]
    gradual = next(filter(None, (_fitted(track, span, risk / len(spans)) for span in spans)), None)
    if at_once and at_once.size > 0:
        began_earlier = gradual and gradual.since[0] < at_once.since[0] and gradual.size > at_once.size
        return gradual if began_earlier else at_once
    return gradual or at_once


def _latest(track: Track, runs: Sequence[int]) -> float:
    return median(track.values[run] for run in runs[-LATEST:])


def _fitted(track: Track, runs: list[int], risk: float) -> Shift | None:
    """The step or slide that fits best, if it is for the worse, beyond chance and still there."""
    if (count := len(runs)) < FEWEST_RUNS + 2:
        return None
    values = np.array([track.values[run] for run in runs])
    shape, start = _best_fit(values - values.mean())
    progress = np.maximum(np.arange(count) - start + 1, 0) / (count - start)
    profile = progress if shape == "slide" else np.ceil(progress)
    size, normal = np.polyfit(profile, values, 1)
    residuals = values - normal - size * profile
    scatter = max(float(residuals @ residuals), 1e-300)
    # The sample's own correlation runs low, and more so after a fit.
    alike = float(residuals[1:] @ residuals[:-1]) / scatter + 3 / count
    alike = min(max(alike, _LEAST_CORRELATION), _MOST_CORRELATION)
    variance = max(scatter / (count - 3), track.least_noise**2) * min(
        (1 + alike) / (1 - alike), count - start
    )
    error = math.sqrt(variance / (count * profile.var()))
    looks = math.log(count)  # Neighbouring starts are nearly the same test.
    is_sure = size > max(critical(count - 3, risk / looks) * error, track.least_change)
    if not is_sure or _latest(track, runs) - normal < size / 2:
        return None
    return Shift(shape, runs[:start], runs[start:], float(normal), float(normal + size))


def _best_fit(centred: "np.typing.NDArray[np.float64]") -> tuple[Shape, int]:
    """By least squares, for every start at once. The start is the first run that is off the normal."""
    count = len(centred)
    length = np.arange(count, 0, -1, dtype=float)
    to_end = np.cumsum(centred[::-1])[::-1]
    weighted = np.cumsum(to_end[::-1])[::-1]
    total, squares = length * (length + 1) / 2, length * (length + 1) * (2 * length + 1) / 6
    steps, slides = slice(FEWEST_RUNS, count - 1), slice(1, count - FEWEST_RUNS + 1)
    of_steps = to_end[steps] ** 2 / (length - length**2 / count)[steps]
    of_slides = weighted[slides] ** 2 / (squares - total**2 / count)[slides]
    if of_slides.max() > of_steps.max():
        return "slide", slides.start + int(of_slides.argmax())
    return "step", steps.start + int(of_steps.argmax())
