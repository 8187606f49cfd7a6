"""Sort trials into what may be compared: one metric, one workload with one set of parameters, one link."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np
from numpy.typing import NDArray

from vpnbench.analysis.statistics.interval import Mean, mean_of
from vpnbench.model.base import grouped
from vpnbench.model.plan import OWN
from vpnbench.model.run import ALPHA
from vpnbench.model.topology import link_label
from vpnbench.model.trial import CPU_BASELINE, RISK, Trial
from vpnbench.model.units import plain_number

Values = NDArray[np.float64]
RoundKey = tuple[str, int]
_FOLLOWING_THE_PATH = ("warmup", "duration", "rate_mbps")
_LEAST_RISK = 1e-6


@dataclass(frozen=True, eq=False)
class Group:
    """One target's measured trials."""

    name: str
    trials: list[Trial]
    values: Values

    @property
    def is_direct(self) -> bool:
        return self.trials[0].is_direct

    @property
    def work(self) -> dict[str, str]:
        """The parameters that say what was done. Times and rates follow the path or a pilot."""
        own = self.trials[0].parameters.items()
        return {name: str(value).casefold() for name, value in own if name not in _FOLLOWING_THE_PATH}

    def typical(self, metric: str) -> float:
        """The median of any metric over these trials; 0 if none has it."""
        return median([trial.metrics[metric] for trial in self.trials if metric in trial.metrics] or [0])

    @cached_property
    def risk(self) -> float:
        """Of each interval. It is lower where the run had several chances to stop."""
        stated = (trial.details.get(RISK) for trial in self.trials)
        return min([ALPHA, *(one for one in stated if isinstance(one, float) and one >= _LEAST_RISK)])

    @cached_property
    def moves(self) -> Values:
        """How far each trial moves the mean. Their squares add up to its variance."""
        count = len(self.values)
        return (self.values - self.mean.value) / math.sqrt((count - 1) * count)

    @property
    def drawn_interval(self) -> tuple[float, float]:
        """It stops at zero, unless a trial was below that."""
        low, high = (self.mean.value + side * (self.mean.margin or 0) for side in (-1, 1))
        return (low if self.values.min() < 0 else max(low, 0)), high

    @cached_property
    def mean(self) -> Mean:
        return mean_of(self.values.tolist(), self.risk)

    @cached_property
    def by_round(self) -> dict[RoundKey, float]:
        """Empty unless each trial has a round of its own."""
        pairs = zip(self.trials, self.values.tolist(), strict=True)
        keyed = {(trial.run_id, trial.round): value for trial, value in pairs if trial.round is not None}
        return keyed if len(keyed) == len(self.trials) else {}


@dataclass(frozen=True, eq=False)
class Scope:
    """Trials that differ only in their target and round. Failed ones are here too."""

    link: str
    workload: str
    kind: str
    variant: dict[str, str]  # The parameters that tell it from another scope of the same workload.
    trials: list[Trial]

    @property
    def label(self) -> str:
        return with_variant(self.workload, self.variant)

    @property
    def is_paced(self) -> bool:
        return "rate_mbps" in self.trials[0].parameters

    @property
    def metric_names(self) -> list[str]:
        return list(dict.fromkeys(name for trial in self.trials for name in trial.metrics))

    def failed(self, target: str) -> int:
        """Its trials that failed, and not for the host's noise."""
        return sum(trial.target == target and trial.is_own_failure for trial in self.trials)

    def groups(self, metric: str, order: Sequence[str]) -> list[Group]:
        measured = (trial for trial in self.trials if trial.status == "ok" and metric in trial.metrics)
        by_target = grouped(measured, lambda trial: trial.target)
        return [
            Group(name, trials, np.array([trial.metrics[metric] for trial in trials], dtype=float))
            for name in order
            if (trials := by_target.get(name))
        ]


def split_into_scopes(trials: Iterable[Trial]) -> list[Scope]:
    return [
        Scope(link, workload, members[0].kind, variant, members)
        for (link, workload), own in grouped(trials, lambda trial: (trial.link, trial.workload)).items()
        for variant, members in _variants(own, lambda trial: trial.parameters)
    ]


def with_distinct_links(trials: Sequence[Trial]) -> Sequence[Trial]:
    """Where both topologies meet, each gets a link of its own, and so its own figures and its own choice."""
    if len({trial.topology for trial in trials}) < 2:
        return trials
    return [trial.model_copy(update={"link": link_label(trial.link, trial.topology)}) for trial in trials]


def with_distinct_targets(trials: Sequence[Trial]) -> list[Trial]:
    """One name for one thing: a target that ran with other settings or another data plane gets another."""

    def identity(trial: Trial) -> dict[str, object]:
        # A tunnel of ours is held to the path in its settings, and the user's takes its own.
        path = {"path": trial.observed("path")} if trial.vpn == OWN else {}
        return {"vpn": trial.vpn, **trial.settings, "data_plane": trial.observed("data_plane"), **path}

    renamed = {
        id(trial): trial.model_copy(update={"target": with_variant(name, variant)})
        for name, own in grouped(trials, lambda trial: trial.target).items()
        for variant, members in _variants(own, identity)
        for trial in members
        if variant
    }
    return [renamed.get(id(trial), trial) for trial in trials]


def baselines(groups: Iterable[Group]) -> set[str]:
    details = (trial.details for group in groups for trial in group.trials)
    return {str(one[CPU_BASELINE]) for one in details if CPU_BASELINE in one}


def _variants(
    trials: Sequence[Trial], describe: Callable[[Trial], Mapping[str, object]]
) -> list[tuple[dict[str, str], list[Trial]]]:
    """Split trials by a description, and give for each part only the entries that tell it apart."""
    keys = [json.dumps(describe(trial), sort_keys=True) for trial in trials]
    # A trial that failed may never have learnt its own description, so it starts no part.
    measured = Counter(key for key, trial in zip(keys, trials, strict=True) if trial.status == "ok")
    parts: dict[str, list[Trial]] = {key: [] for key in measured or keys[:1]}
    for key, trial in zip(keys, trials, strict=True):
        parts.get(key, next(iter(parts.values()))).append(trial)
    described = [json.loads(key) for key in parts]
    names = sorted({name for one in described for name in one})
    differing = [name for name in names if any(one.get(name) != described[0].get(name) for one in described)]
    return [
        ({name: _text(one.get(name)) for name in differing}, members)
        for one, members in zip(described, parts.values(), strict=True)
    ]


def _text(value: object) -> str:
    return plain_number(value) if isinstance(value, float) else "unset" if value in (None, "") else str(value)


def with_variant(name: str, variant: Mapping[str, str]) -> str:
    return f"{name} ({', '.join(f'{key}={value}' for key, value in variant.items())})" if variant else name


def as_number(parameter: object) -> float:
    """Or 0. An exported table gives a parameter as text, which a spreadsheet may have grouped."""
    if isinstance(parameter, int | float):
        return parameter
    found = re.fullmatch(r"(\d+(?:\W\d{3})*)(?:[.,]0{1,2})?", str(parameter))
    return float(re.sub(r"\D", "", found[1])) if found else 0
