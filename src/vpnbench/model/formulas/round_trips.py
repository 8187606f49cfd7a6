"""Figures from single probes."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import fmean, stdev


def nearest_rank(ranked: Sequence[float], percent: int) -> float:
    return ranked[math.ceil(len(ranked) * percent / 100) - 1]


def mean_change(delays: Iterable[float]) -> float:
    """Jitter."""
    return fmean(abs(later - earlier) for earlier, later in pairwise(delays))


def summarize(round_trips: Sequence[float | None]) -> dict[str, float]:
    """None is a probe without a reply."""
    answered = [rtt for rtt in round_trips if rtt is not None]
    metrics: dict[str, float] = {"probes": len(round_trips)}
    if round_trips:
        metrics["loss_pct"] = 100 * (len(round_trips) - len(answered)) / len(round_trips)
    if answered:
        ranked = sorted(answered)
        metrics |= {"rtt_mean_ms": fmean(answered), "rtt_min_ms": ranked[0], "rtt_max_ms": ranked[-1]}
        metrics |= {f"rtt_p{p}_ms": nearest_rank(ranked, p) for p in (50, 90, 99)}
    if len(answered) > 1:
        metrics["rtt_sd_ms"] = stdev(answered)
        metrics["jitter_ms"] = mean_change(answered)
    return metrics
