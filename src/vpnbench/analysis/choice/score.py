"""The score: a weighted sum of logarithms of what a person gets from a VPN.

Two VPNs are compared on the figures that both have, so no third VPN has a say. The error of their gap comes
from how each round, or each trial where there are none, moves each figure (the delta method)."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np
from scipy.special import stdtrit

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.groups import Group, Values
from vpnbench.analysis.questions import Questions
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.metrics import CPU_COST
from vpnbench.model.run import ALPHA
from vpnbench.model.units import GB_PER_MBIT
from vpnbench.workloads.catalog import APPLICATIONS, WEIGHED, family

LOADED, LOSS = "loaded", "loss"
_MOST_MBPS = 1000  # Few carry more for long, unless they say so.
_TINY = 1e-9
# A direction that lags further has collapsed, and what the opposite one has beyond that counts for nothing.
_MOST_LAG, _OPPOSITE = 4, {"tcp-up": "tcp-down", "tcp-down": "tcp-up"}


@dataclass(frozen=True, eq=False)
class Figure:
    comparison: Comparison
    role: str  # Whose weight it shares.
    part: str  # Latency has two, idle and loaded, which get half of its weight each.


@dataclass(frozen=True)
class Felt:
    """One VPN's figure, as it counts."""

    value: float  # In the metric's unit, but a CPU cost in cores.
    worth: float  # Its logarithm, and higher is better.
    slope: float  # Of that, against the mean.
    group: Group


@dataclass(frozen=True)
class Gap:
    """One VPN's score less another's."""

    terms: dict[Figure, float]
    error: float
    df: float
    risk: float
    margin: float  # What the figures' own margin is worth in the heaviest role.

    @cached_property
    def size(self) -> float:
        return sum(self.terms.values())

    def is_sure(self, others: int) -> bool:
        """It is beyond the margin, and no chance among so many comparisons."""
        return self.size > max(self.margin, reach(self.df, others, self.risk) * self.error) and self.error > 0

    @property
    def is_small(self) -> bool:
        """For one that is not sure. A trial that stalled moves it by its error, and must not decide."""
        return self.size - self.error <= self.noisy_margin

    @property
    def is_no_real_loss(self) -> bool:
        """The other is not ahead by the margin, and more rounds are unlikely to show it well beyond that."""
        most = reach(self.df, 1, ALPHA) * self.error - self.size
        return -self.size <= self.margin and most <= self.noisy_margin

    @property
    def noisy_margin(self) -> float:
        """No number of rounds tells a gap just inside the margin from one just outside it."""
        return 2 * self.margin


def reach(df: float, others: int, risk: float) -> float:
    """In standard errors, one-sided against so many others. Šidák's bound holds for unequal variances too."""
    return float(stdtrit(df, (1 - risk) ** (1 / others)))


class Scores:
    def __init__(self, link: LinkStudy, questions: Questions) -> None:
        self.link = link
        parts = {role: link.of_role(role) for role in WEIGHED}
        parts[LOADED] = [one for one in link.of_role(LOADED) if one not in parts["latency"]]
        # A plan or a table with none of those weighs its own leading figures, all alike.
        self.has_roles = any(parts.values())
        for one in () if self.has_roles or link.only_sent else link.headline:
            parts.setdefault(one.metric.name, []).append(one)
        self.left_out = [one for own in parts.values() for one in own if one.no_verdict]
        # What TCP or a call lost is in its own figure already.
        lossy = (one for one in link.losses if family(one.scope.kind) not in ("tcp", *APPLICATIONS))
        parts[LOSS] = [*lossy][: self.has_roles]
        self.figures = [
            Figure(one, "latency" if part == LOADED else part, part)
            for part, own in parts.items()
            for one in own
            if not one.no_verdict
        ]
        bare = list(filter(None, map(link.bare_mbps, link.of_role("throughput"))))
        self.rate_mbps = questions.rate_mbps or (min(fmean(bare), _MOST_MBPS) if bare else None)
        self.felt = {
            name: {
                figure: self._felt(figure, group)
                for figure in self.figures
                if (group := figure.comparison.group(name)) and group.mean.n > 1
            }
            for name in link.rivals
        }

    def gb_per_s(self, name: str) -> float:
        """At which its cores are counted. Where nobody knows the link's rate, its own stands in."""
        if not (mbps := self.rate_mbps):
            found = (one.group(name) for one in self.link.find("throughput_mbps"))
            mbps = min(max((group.mean.value for group in found if group), default=_MOST_MBPS), _MOST_MBPS)
        return mbps * GB_PER_MBIT

    def _felt(self, figure: Figure, group: Group) -> Felt:
        metric, value = figure.comparison.metric, self.link.lasting(figure.comparison, group)
        scale, sign = float(value == group.mean.value), 1 if metric.better == "higher" else -1
        if metric.name == CPU_COST:
            scale = self.gb_per_s(group.name)
            value = max(value, 0) * scale
        if figure.role == LOSS:
            # A tunnel is only as good as the share of packets that it delivers.
            amount, scale, sign = 100 - value, -1, 1
        elif metric.cushion is None:
            # Such that what is too small to matter counts as little as it does in a ratio.
            amount = value + (sign < 0) * (metric.margin or metric.least_margin) / Questions.margin
        else:
            amount = value + metric.cushion
        # The logarithm but for a constant, and still in order at zero and below.
        worth, slope = sign * math.asinh(amount / _TINY), sign * scale / math.hypot(amount, _TINY)
        if (lag := self._lag(figure.comparison, group.name)) > _MOST_LAG:
            worth, slope = worth - math.log(lag / _MOST_LAG), 2 * slope
        return Felt(value, worth, slope, group)

    def _lag(self, comparison: Comparison, name: str) -> float:
        """How many times its share of the bare link is smaller in this direction than in the opposite one."""
        shares = self._shares_of_link.get(name, {})
        opposite = _OPPOSITE.get(comparison.scope.kind)
        others = (share for one, share in shares.items() if one.scope.kind == opposite)
        return min(others, default=0) / max(shares.get(comparison, math.inf), _TINY)

    @cached_property
    def _shares_of_link(self) -> dict[str, dict[Comparison, float]]:
        shares: dict[str, dict[Comparison, float]] = {}
        for one in self.link.of_role("throughput"):
            if one.metric.unit and (bare := self.link.bare_mbps(one)):
                for group in one.rivals:
                    shares.setdefault(group.name, {})[one] = self.link.lasting(one, group) / bare
        return shares

    def gap(self, name: str, other: str, weights: Mapping[str, float]) -> Gap:
        mine, theirs = self.felt[name], self.felt[other]
        shares = _shares([figure for figure in mine if figure in theirs], weights)
        (by_round, own), (others_by_round, others) = (self.moves(one, shares) for one in (name, other))
        groups = [felt[figure].group for felt in (mine, theirs) for figure in shares]
        paired = [group.mean.n - 1 for group in groups if group.by_round]
        variances = [(float(np.sum((by_round - others_by_round) ** 2)), min(paired, default=1)), own, others]
        variance = sum(part for part, _ in variances)
        is_varied = variance > _TINY**2
        return Gap(
            terms={one: share * (mine[one].worth - theirs[one].worth) for one, share in shares.items()},
            error=math.sqrt(variance) * is_varied,
            df=1 / sum((part / variance) ** 2 / df for part, df in variances) if is_varied else 1,  # Welch's.
            risk=min(group.risk for group in groups),
            margin=max(weights.get(one.role, 0) * math.log1p(one.comparison.margin) for one in shares),
        )

    def moves(self, name: str, shares: Mapping[Figure, float]) -> tuple[Values, tuple[float, int]]:
        """How each round moves its score. Of trials that have no round, the variance and its freedom."""
        by_round, covariances = self._moves[name]
        own = np.array([shares.get(figure, 0) * felt.slope for figure, felt in self.felt[name].items()])
        unpaired = (group.mean.n - 1 for one in shares if not (group := self.felt[name][one].group).by_round)
        return own @ by_round, (max(float(own @ covariances @ own), 0), min(unpaired, default=1))

    def own_shares(self, name: str, weights: Mapping[str, float]) -> dict[Figure, float]:
        return _shares(list(self.felt[name]), weights)

    @cached_property
    def _moves(self) -> dict[str, tuple[Values, Values]]:
        """For each VPN's means, how the rounds move them, and their covariances from other trials."""
        groups = {name: [felt.group for felt in own.values()] for name, own in self.felt.items()}
        rounds = _columns(group.by_round for own in groups.values() for group in own)
        found = {}
        for name, own in groups.items():
            rows = [[] if group.by_round else _trial_keys(group) for group in own]
            by_trial = _spread_out(own, rows, _columns(rows))
            found[name] = _spread_out(own, [group.by_round for group in own], rounds), by_trial @ by_trial.T
        return found


def _trial_keys(group: Group) -> list[Hashable]:
    """A row of a table gives several figures, which may move together."""
    keys: list[Hashable] = [(trial.run_id, trial.trial_id) for trial in group.trials]
    return keys if len(set(keys)) == len(keys) else list(enumerate(keys))


def _columns(rows: Iterable[Collection[Hashable]]) -> dict[Hashable, int]:
    return {key: column for column, key in enumerate(dict.fromkeys(key for row in rows for key in row))}


def _spread_out(
    groups: Sequence[Group], rows: Sequence[Collection[Hashable]], columns: Mapping[Hashable, int]
) -> Values:
    moves = np.zeros((len(groups), len(columns)))
    for place, (group, keys) in enumerate(zip(groups, rows, strict=True)):
        if keys:
            moves[place, [columns[key] for key in keys]] = group.moves
    return moves


def _shares(figures: Sequence[Figure], weights: Mapping[str, float]) -> dict[Figure, float]:
    """A role's parts share its weight equally, and so do a part's figures."""
    in_part = Counter((one.role, one.part) for one in figures)
    in_role = Counter(role for role, _ in in_part)
    return {
        one: weight / in_role[one.role] / in_part[one.role, one.part]
        for one in figures
        if (weight := 1 if one.role == LOSS else weights.get(one.role, 0))
    }
