"""A weighted efficiency index, and which VPNs it shows to be worse than the best.

Hsu's comparisons with the best need an error for each difference of two indices. It comes from how each
round, or each trial where there are none, moves each index (the delta method), so the pairing is kept."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.groups import Group, Values
from vpnbench.analysis.questions import READY_WEIGHTS
from vpnbench.analysis.statistics.verdict import ALPHA
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.base import grouped
from vpnbench.model.metrics import FELT_LOSS_PCT
from vpnbench.workloads.catalog import APPLICATIONS, WEIGHED, family

_DRAWS = 1000
_TIE = 1e-9


@dataclass(frozen=True)
class Standing:
    target: str
    index: float
    scores: dict[str, float]  # By role; 1 is the best VPN's.
    first_share: float  # Of draws from the indices' errors.


@dataclass(frozen=True)
class Ranking:
    weights: dict[str, float]  # Of the roles that were measured, adding up to 1.
    standings: list[Standing]
    beaten_by: dict[str, list[str]]  # For each VPN, those that are surely better.

    @property
    def contenders(self) -> list[str]:
        return [one.target for one in self.standings[1:] if not self.beaten_by[one.target]]

    @property
    def is_firm(self) -> bool:
        return not self.contenders


@dataclass(frozen=True)
class _Scores:
    """A row for each VPN."""

    felt: Values  # 1 within the margin of the best.
    exact: Values
    moves: Values  # A column for each round or trial. The squares of a row add up to its variance.

    @classmethod
    def weighted(cls, parts: Sequence[tuple[float, "_Scores"]]) -> "_Scores":
        fields = ("felt", "exact", "moves")
        return cls(*(np.sum([share * getattr(one, name) for share, one in parts], axis=0) for name in fields))


def reach(df: Values | float, others: int) -> Values:
    """In standard errors, one-sided against so many others. Šidák's bound holds for unequal variances too."""
    return np.asarray(stdtrit(df, (1 - ALPHA) ** (1 / others)))


def tolerance(comparison: Comparison, best: float) -> float:
    """How far from the best a figure may be, and nobody feel it."""
    metric = comparison.metric
    return max(metric.margin or 0, metric.least_margin, comparison.margin * abs(best))


def is_below_resolution(comparison: Comparison) -> bool:
    return comparison.metric.has_baseline and any(g.mean.spans_zero for g in comparison.rivals)


def _has_spread(comparison: Comparison, target: str) -> bool:
    return bool((group := comparison.group(target)) and len(group.values) > 1)


class Ranker:
    def __init__(self, link: LinkStudy) -> None:
        self._link = link
        by_role = {role: own for role in WEIGHED if (own := link.of_role(role))}
        # A plan or a table with none of those weighs its own leading figures, all alike.
        self.has_roles = bool(by_role)
        for one in () if by_role or link.only_sent else link.headline:
            by_role.setdefault(one.metric.name, []).append(one)
        every = [one for own in by_role.values() for one in own if not one.no_verdict]
        self.targets = self._rankable(every)
        shared = [one for one in every if self.targets and all(_has_spread(one, t) for t in self.targets)]
        self.unshared = [one for own in by_role.values() for one in own if one not in shared]
        # Where nothing else was measured, costs that cannot be told from zero are all there is.
        resolved = [one for one in shared if not is_below_resolution(one)] or shared
        self.unresolved = [one for one in shared if one not in resolved]
        self.weighed = {
            role: used for role, own in by_role.items() if (used := [one for one in own if one in resolved])
        }

    def _rankable(self, every: Sequence[Comparison]) -> list[str]:
        """A VPN whose trials failed loses its place. Where some were not measured in everything, either they
        or those metrics are left out: whichever keeps more."""
        tested = [name for name in self._link.rivals if any(_has_spread(one, name) for one in every)]
        shared = [one for one in every if sum(_has_spread(one, name) for name in tested) > 1] or every
        sound = [
            n for n in tested if all(_has_spread(c, n) or not c.scope.failed(n) for c in shared)
        ] or tested
        has = {name: frozenset(one for one in every if _has_spread(one, name)) for name in sound}
        options = dict.fromkeys([*has.values(), *(frozenset([one]) for one in every)])
        crowds = [[name for name in sound if option <= has[name]] for option in options]

        def kept(crowd: list[str]) -> tuple[bool, float]:
            roles = {one.metric.role for one in every if all(one in has[name] for name in crowd)}
            return len(crowd) > 1, len(crowd) * sum(READY_WEIGHTS["default"].get(role, 1) for role in roles)

        return max(crowds, key=kept, default=[])

    def rank(self, weights: Mapping[str, float]) -> Ranking | None:
        given = {role: weights.get(role, 0) if self.has_roles else 1 for role in self.weighed}
        if not (total := sum(given.values())):
            return None
        shares = {role: weight / total for role, weight in given.items()}
        index = _Scores.weighted([(shares[role], scores) for role, scores in self._scores.items()])
        index = self._with_loss(index)
        first_shares = self._first_shares(index)
        order = sorted(
            range(len(self.targets)),
            key=lambda row: (
                -round(float(index.felt[row]), 9),
                *self.tie_breakers(self.targets[row]),
                -index.exact[row],
            ),
        )
        standings = [
            Standing(
                target=self.targets[row],
                index=float(index.felt[row]),
                scores={role: float(scores.felt[row]) for role, scores in self._scores.items()},
                first_share=float(first_shares[row]),
            )
            for row in order
        ]
        beaten_by = {
            name: [
                better
                for better in self._better_than(row, index)
                if not (weights.get("cpu") and self.is_surely_cheaper(name, better))
            ]
            for row, name in enumerate(self.targets)
        }
        return Ranking(shares, standings, beaten_by)

    def is_surely_cheaper(self, name: str, other: str) -> bool:
        """In a CPU cost that the index leaves out, which therefore cannot rule it out."""
        pairs = (pair for one in self.unresolved for pair in one.pairs)
        return any({pair.a, pair.b} == {name, other} and pair.winner == name for pair in pairs)

    def tie_breakers(self, name: str) -> tuple[float, float]:
        """Its share of failed trials, and its CPU cost: below resolution, the most that this may be."""
        costs = [*self.weighed.get("cpu", ()), *self.unresolved]
        means = [(one, group.mean) for one in costs if (group := one.group(name))]
        failed, made = self._link.failures.get(name, (0, 1))
        cost = sum(mean.value + (mean.margin or 0) * (one in self.unresolved) for one, mean in means)
        return failed / made, cost

    def _better_than(self, row: int, index: _Scores) -> list[str]:
        if len(self.targets) < 2:
            return []
        squares = (index.moves - index.moves[row]) ** 2
        parts = np.array([squares[:, columns].sum(axis=1) for columns, _ in self._strata])
        variances = parts.sum(axis=0)
        # Satterthwaite's; with rounds there is one stratum, and so their own degrees of freedom.
        dfs = np.array([[df] for _, df in self._strata])
        df = 1 / np.maximum(((parts / np.maximum(variances, _TIE**2)) ** 2 / dfs).sum(axis=0), _TIE)
        errors = np.sqrt(variances)
        is_sure = (errors > _TIE) & (index.felt - index.felt[row] > reach(df, len(self.targets) - 1) * errors)
        return [name for name, sure in zip(self.targets, is_sure, strict=True) if sure]

    def _first_shares(self, index: _Scores) -> Values:
        random, df = np.random.default_rng(0), min(df for _, df in self._strata)
        root = np.linalg.qr(index.moves.T, mode="r")
        errors = (
            random.normal(size=(_DRAWS, len(root))) @ root / np.sqrt(random.chisquare(df, (_DRAWS, 1)) / df)
        )
        drawn = index.felt + errors
        leads = drawn >= drawn.max(axis=1, keepdims=True) - _TIE
        return np.asarray((leads / leads.sum(axis=1, keepdims=True)).mean(axis=0))

    def _groups(self, comparison: Comparison) -> list[Group]:
        return [group for name in self.targets if (group := comparison.group(name))]

    @cached_property
    def loss(self) -> Comparison | None:
        """Loss that anybody would feel. What TCP or a call lost is in its own score already."""
        for one in self._link.losses:
            is_shared = self.targets and all(_has_spread(one, name) for name in self.targets)
            if is_shared and self.has_roles and family(one.scope.kind) not in ("tcp", *APPLICATIONS):
                return one if max(group.mean.value for group in self._groups(one)) >= FELT_LOSS_PCT else None
        return None

    @cached_property
    def _every_group(self) -> list[Group]:
        weighed = [*(one for own in self.weighed.values() for one in own), *filter(None, [self.loss])]
        return [group for one in weighed for group in self._groups(one)]

    @cached_property
    def _columns(self) -> dict[Hashable, int]:
        keys = dict.fromkeys(key for group in self._every_group for key in group.moves)
        return {key: column for column, key in enumerate(keys)}

    @cached_property
    def _strata(self) -> list[tuple[list[int], int]]:
        """The columns that share a variance, with its degrees of freedom."""
        strata = grouped(self._every_group, lambda group: None if group.by_round else group.name)
        return [
            (sorted({self._columns[key] for g in own for key in g.moves}), min(len(g.moves) for g in own) - 1)
            for own in strata.values()
        ]

    @cached_property
    def _scores(self) -> dict[str, _Scores]:
        return {
            role: _Scores.weighted([(1 / len(own), self._score(one)) for one in own])
            for role, own in self.weighed.items()
        }

    def _estimates(self, comparison: Comparison) -> tuple[Values, Values]:
        groups, moves = self._groups(comparison), np.zeros((len(self.targets), len(self._columns)))
        for row, group in enumerate(groups):
            moves[row, [self._columns[key] for key in group.moves]] = list(group.moves.values())
        return np.array([group.mean.value for group in groups]), moves

    def _with_loss(self, scores: _Scores) -> _Scores:
        """A tunnel is only as good as the share of packets that it delivers."""
        if not self.loss:
            return scores
        lost, moves = self._estimates(self.loss)
        beyond = lost - lost.min()
        felt, exact = (np.clip(1 - (beyond - slack) / 100, 0, 1) for slack in (FELT_LOSS_PCT, 0))
        of_loss = (moves[lost.argmin()] - moves) / 100
        both = scores.moves * felt[:, None] + of_loss * scores.felt[:, None]
        return _Scores(scores.felt * felt, scores.exact * exact, both)

    def _score(self, comparison: Comparison) -> _Scores:
        """Within the margin a score keeps its error, since the truth may lie outside."""
        means, moves = self._estimates(comparison)
        if self._link.is_link_limited(comparison):
            return _Scores(np.ones(len(means)), np.ones(len(means)), np.zeros_like(moves))
        sign = 1 if comparison.metric.better == "higher" else -1
        row = int((sign * means).argmax())
        best, slack, own = means[row], tolerance(comparison, means[row]), means[:, None]
        if means.min() < 0 or best + slack <= 0:
            # Shares mean nothing here, so the shortfall is taken against the largest figure.
            scale = max(np.abs(means).max(), slack, _TIE)
            short = sign * (best - means)
            return _Scores(
                np.clip(1 - (short - slack) / scale, 0, 1),
                1 - short / scale,
                sign * (moves - moves[row]) / scale,
            )
        if sign > 0:
            enough = max(best**2 / (best + slack), _TIE)
            felt = np.minimum(means / enough, 1)
            return _Scores(
                felt, means / max(best, _TIE), (moves - own / max(best, _TIE) * moves[row]) / enough
            )
        enough = best + slack
        felt = enough / np.maximum(means, enough)
        of_own = felt[:, None] * moves / np.maximum(own, enough)
        return _Scores(felt, (best + _TIE) / (means + _TIE), felt[:, None] * moves[row] / enough - of_own)
