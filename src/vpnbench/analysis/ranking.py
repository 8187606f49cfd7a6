"""A weighted efficiency index, and how firmly it ranks the VPNs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.groups import Group, Values
from vpnbench.analysis.questions import ROLES
from vpnbench.analysis.study import LinkStudy

RESAMPLES = 1000
FIRM_SHARE = 0.95
_TIE = 1e-9


@dataclass(frozen=True)
class Standing:
    target: str
    index: float
    scores: dict[str, float]  # By role; 1 is the best VPN's.
    first_share: float  # Of the resamples.


@dataclass(frozen=True)
class Ranking:
    weights: dict[str, float]  # Of the roles that were measured, adding up to 1.
    standings: list[Standing]

    @property
    def is_firm(self) -> bool:
        return self.standings[0].first_share >= FIRM_SHARE


def _can_rank(comparison: Comparison) -> bool:
    """One trial cannot be resampled, so nothing would show how little it says."""
    return bool(comparison.pairs) and all(len(group.values) > 1 for group in comparison.rivals)


class Ranker:
    """Scores each VPN on each role once, in the data as it is (column 0) and in every resample."""

    def __init__(self, link: LinkStudy) -> None:
        used = {role: list(filter(_can_rank, link.of_role(role))) for role in ROLES}
        every = [one for own in used.values() for one in own]
        self._targets = [name for name in link.rivals if all(one.group(name) for one in every)]
        groups = [group for one in every for group in one.rivals]
        self._random = np.random.default_rng(0)
        # Whole rounds are drawn, the same for every target and metric, which keeps the pairing.
        self._rounds = {key: n for n, key in enumerate(dict.fromkeys(k for g in groups for k in g.by_round))}
        self._draws = self._draw(len(self._rounds)) if self._rounds else None
        self._scores = {
            role: np.mean([self._score(one, link.is_link_limited(one)) for one in own], axis=0)
            for role, own in used.items()
            if own and len(self._targets) > 1
        }

    def rank(self, weights: Mapping[str, float]) -> Ranking | None:
        if not (total := sum(weights.get(role, 0) for role in self._scores)):
            return None
        shares = {role: weights.get(role, 0) / total for role in self._scores}
        index = np.sum([shares[role] * scores for role, scores in self._scores.items()], axis=0)
        leads = index[:, 1:] >= index[:, 1:].max(axis=0) - _TIE
        first_shares = (leads / leads.sum(axis=0)).mean(axis=1)
        standings = [
            Standing(
                target=name,
                index=float(index[row, 0]),
                scores={role: float(scores[row, 0]) for role, scores in self._scores.items()},
                first_share=float(first_shares[row]),
            )
            for row, name in enumerate(self._targets)
        ]
        return Ranking(shares, sorted(standings, key=lambda standing: -standing.index))

    def _score(self, comparison: Comparison, is_link_limited: bool) -> Values:
        if is_link_limited:
            return np.ones((len(self._targets), RESAMPLES + 1))
        means = np.array([self._means(group) for group in comparison.groups if group.name in self._targets])
        # A cost below its margin, zero or negative too, is as good as any.
        means = np.maximum(means, comparison.metric.margin or _TIE)
        scores: Values = (
            means.min(axis=0) / means if comparison.metric.better == "lower" else means / means.max(axis=0)
        )
        return scores

    def _means(self, group: Group) -> Values:
        if group.by_round and self._draws is not None:
            counts = self._draws[:, [self._rounds[key] for key in group.by_round]]
        else:
            counts = self._draw(len(group.values))
        drawn = counts.sum(axis=1)
        means = np.where(drawn > 0, counts @ group.values / np.maximum(drawn, 1), group.mean.value)
        return np.concatenate([[group.mean.value], means])

    def _draw(self, size: int) -> NDArray[np.float32]:
        """How often each resample holds each item."""
        counts = np.empty((RESAMPLES, size), dtype=np.float32)
        for row in counts:
            row[:] = np.bincount(self._random.integers(size, size=size), minlength=size)
        return counts
