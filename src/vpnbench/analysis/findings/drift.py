"""A trend in the bare link's throughput over a run's rounds."""

from collections.abc import Iterable
from statistics import linear_regression, stdev

from scipy.special import stdtrit

from vpnbench.model.trial import Trial

_DRIFT_SHARE = 0.1


def drifts(trials: Iterable[Trial]) -> dict[tuple[str, str], float]:
    """By link and workload, for the trials of one run."""
    baselines: dict[tuple[str, str], dict[int, float]] = {}
    for trial in trials:
        if trial.is_direct and trial.round and (rate := trial.metrics.get("throughput_mbps")):
            baselines.setdefault((trial.link, trial.workload), {})[trial.round] = rate
    return {key: change for key, by_round in baselines.items() if (change := _trend(by_round))}


def _trend(by_round: dict[int, float]) -> float | None:
    """The fitted change over the run as a share of its start, if it is both large and significant."""
    rounds, rates, n = list(by_round), list(by_round.values()), len(by_round)
    if n < 4:
        return None
    slope, intercept = linear_regression(rounds, rates)
    scatter = sum((rate - intercept - slope * number) ** 2 for number, rate in by_round.items()) / (n - 2)
    slope_error = (scatter / (n - 1)) ** 0.5 / stdev(rounds)
    change = slope * (max(rounds) - min(rounds)) / max(intercept + slope * min(rounds), min(rates))
    return change if abs(change) > _DRIFT_SHARE and abs(slope) > stdtrit(n - 2, 0.975) * slope_error else None
