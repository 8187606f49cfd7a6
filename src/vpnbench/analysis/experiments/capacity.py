"""From `scale`: the hub's CPU, memory and throughput against its peers, and how many of them it can take."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vpnbench.analysis.derived import hub_cpu_metric, is_single_threaded
from vpnbench.analysis.statistics.fit import Fit, Prediction, Row, fit
from vpnbench.model.trial import Trial

BUSY_SHARE = 0.8
MOST_PEERS = 10_000
_DELIVERED = (0.95, 1.1)


def peers_of(trial: Trial) -> int:
    return int(trial.number("peers") or 1)


def rate_of(trial: Trial) -> float:
    """0 at full speed."""
    return trial.number("rate_mbps") or 0


@dataclass(frozen=True)
class HeldOut:
    """The most peers that were measured, by a fit that was not given them."""

    peers: int
    predicted: Prediction
    measured: float

    @property
    def holds(self) -> bool:
        return abs(self.measured - self.predicted.value) <= self.predicted.margin


@dataclass(frozen=True)
class Model:
    metric: str
    terms: tuple[str, ...]
    fit: Fit
    held_out: HeldOut | None


@dataclass(frozen=True)
class Answer:
    rate_mbps: float
    limit_pct: float  # Of one core.
    peers: int
    fewest: int  # Where the prediction interval's two edges reach the limit.
    most: int
    is_extrapolated: bool


class Capacity:
    """One target on one link."""

    def __init__(self, trials: Sequence[Trial], cores: int) -> None:
        measured = [trial for trial in trials if trial.status == "ok"]
        # A hub that fell behind, or was catching up, does not show what the offered load costs.
        self._paced = [
            trial
            for trial in measured
            if (rate := rate_of(trial))
            and _DELIVERED[0] <= trial.metrics["throughput_mbps"] / rate / peers_of(trial) <= _DELIVERED[1]
        ]
        self.rates = sorted({rate_of(trial) for trial in self._paced})
        self.is_single_threaded = bool(measured) and is_single_threaded(measured[0])
        self._limit_pct = 100 * BUSY_SHARE * (1 if self.is_single_threaded else cores)
        # With one rate, peers and load rise together and cannot be told apart.
        terms = ("peers", "offered_mbps")[len(self.rates) < 2 :]
        cpu_metric = hub_cpu_metric(measured[0]) if measured else ""
        self.cpu = _model(cpu_metric, self._paced, terms, lambda t: self._row(peers_of(t), rate_of(t)))
        self.memory = _model("hub_memory_mb", self._paced, ("peers",), lambda trial: [peers_of(trial)])
        flat_out = [trial for trial in measured if not rate_of(trial)]
        self.throughput = _model(
            "throughput_mbps", flat_out, ("log2_peers",), lambda t: [math.log2(peers_of(t))]
        )

    def _row(self, peers: int, rate_mbps: float) -> Row:
        return [peers, peers * rate_mbps][len(self.rates) < 2 :]

    def cpu_at(self, peers: Sequence[int], rate_mbps: float) -> list[Prediction]:
        assert self.cpu
        return self.cpu.fit.predict([self._row(count, rate_mbps) for count in peers])

    def answer(self, rate_mbps: float | None) -> Answer | None:
        """How many peers at this rate each, by default the highest measured, before 80% CPU."""
        if not self.cpu:
            return None
        rate = rate_mbps or self.rates[-1]
        predictions = self.cpu_at(range(1, MOST_PEERS + 1), rate)

        def fitting(side: int) -> int:
            is_over = (one.value + side * one.margin > self._limit_pct for one in predictions)
            return next((count for count, over in enumerate(is_over) if over), MOST_PEERS)

        peers = fitting(0)
        loads = [peers_of(trial) * rate_of(trial) for trial in self._paced]
        is_beyond = peers > max(map(peers_of, self._paced)) or peers * rate > max(loads)
        is_extrapolated = is_beyond or not self.rates[0] <= rate <= self.rates[-1]
        return Answer(rate, self._limit_pct, peers, fitting(1), fitting(-1), is_extrapolated)


def _model(
    metric: str, trials: Sequence[Trial], terms: tuple[str, ...], row: Callable[[Trial], Row]
) -> Model | None:
    def fitted(some: Sequence[Trial]) -> Fit | None:
        return fit([row(trial) for trial in some], [trial.metrics[metric] for trial in some])

    trials = [trial for trial in trials if metric in trial.metrics]
    if not (whole := fitted(trials)):
        return None
    last = max(trials, key=lambda trial: (peers_of(trial), rate_of(trial)))
    held_out = None
    if rest := fitted([trial for trial in trials if peers_of(trial) < peers_of(last)]):
        values = [trial.metrics[metric] for trial in trials if row(trial) == row(last)]
        held_out = HeldOut(peers_of(last), rest.predict([row(last)])[0], sum(values) / len(values))
    return Model(metric, terms, whole, held_out)
