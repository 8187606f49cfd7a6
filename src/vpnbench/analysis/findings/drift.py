"""A trend in the bare link's throughput over a run's rounds."""

from collections.abc import Iterable

import scipy

from vpnbench.analysis.statistics.verdict import ALPHA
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
    rounds, rates = list(by_round), list(by_round.values())
    if len(rounds) < 4:
        return None
    line = scipy.stats.linregress(rounds, rates)
    span, start = max(rounds) - min(rounds), line.intercept + line.slope * min(rounds)
    change = float(line.slope * span / max(start, min(rates)))
    return change if abs(change) > _DRIFT_SHARE and line.pvalue < ALPHA else None
