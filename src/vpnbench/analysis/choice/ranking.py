"""The VPNs in the order of their scores, and which are surely worse: Hsu's comparisons with the best."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from vpnbench.analysis.choice.reliability import shows_outages
from vpnbench.analysis.choice.score import LOSS, Figure, Gap, Scores

_DRAWS = 1000


@dataclass(frozen=True)
class Standing:
    target: str
    index: float  # e to the power of its score less the leader's.
    scores: dict[str, float]  # By role, in the same way against the best in that role.
    first_share: float  # Of draws from the scores' errors.


@dataclass(frozen=True, eq=False)
class Ranking:
    scores: Scores
    weights: dict[str, float]  # Of the roles that were measured, adding up to 1.
    targets: list[str]

    @cached_property
    def gaps(self) -> dict[tuple[str, str], Gap]:
        return {(a, b): self.scores.gap(a, b, self.weights) for a in self.targets for b in self.targets}

    @cached_property
    def order(self) -> list[str]:
        """By how many others each is ahead of. Where all have the same figures, that is by score."""
        return sorted(self.targets, key=lambda a: -sum(self.gaps[a, b].size > 0 for b in self.targets))

    def is_beaten(self, name: str, by: Sequence[str]) -> bool:
        """Not by one whose rate in some direction is unknown."""
        rates = {figure for figure in self.scores.felt[name] if figure.role == "throughput"}
        rivals = (other for other in by if other != name and rates <= self.scores.felt[other].keys())
        return any(self.gaps[other, name].is_sure(len(self.targets) - 1) for other in rivals)

    def level_with_best(self, among: Sequence[str]) -> list[str]:
        """`among` is in order, and the best is one of the result."""
        best, *others = among
        return [best, *(n for n in others if self.gaps[best, n].is_small and not self.is_beaten(n, among))]

    @property
    def is_firm(self) -> bool:
        return all(self.is_beaten(name, self.order) for name in self.order[1:])

    @cached_property
    def standings(self) -> list[Standing]:
        behind = [self.gaps[name, self.order[0]].size for name in self.order]
        return [
            Standing(name, math.exp(gap), {role: self._in_role(name, role) for role in self.weights}, share)
            for name, gap, share in zip(self.order, behind, self._first_shares(behind), strict=True)
        ]

    def _in_role(self, name: str, role: str) -> float:
        """0 where it was not measured."""
        if not any(figure.role == role for figure in self.scores.felt[name]):
            return 0
        gaps = (self.gaps[name, other].terms.items() for other in self.targets)
        least = min(sum(term for figure, term in terms if figure.role == role) for terms in gaps)
        return math.exp(least / self.weights[role])

    def _first_shares(self, behind: Sequence[float]) -> list[float]:
        random, df = np.random.default_rng(0), self.gaps[self.order[0], self.order[-1]].df
        moves = [self.scores.moves(name, self.scores.own_shares(name, self.weights)) for name in self.order]
        rows = np.hstack([[by_round for by_round, _ in moves], np.diag([own**0.5 for _, (own, _) in moves])])
        root = np.linalg.qr(rows.T, mode="r")
        errors = random.normal(size=(_DRAWS, len(root))) @ root
        drawn = behind + errors / np.sqrt(random.chisquare(df, (_DRAWS, 1)) / df)
        leads = drawn >= drawn.max(axis=1, keepdims=True)
        return [fmean(shares) for shares in (leads / leads.sum(axis=1, keepdims=True)).T.tolist()]


def rank(scores: Scores, weights: Mapping[str, float]) -> Ranking | None:
    """A VPN is ranked if it has the figure that weighs most, and lost none of the others by failing."""

    def having(figure: Figure) -> list[str]:
        return [name for name, felt in scores.felt.items() if figure in felt]

    def weight(figure: Figure) -> float:
        return 0 if figure.role == LOSS else weights.get(figure.role, 0) if scores.has_roles else 1

    measured = [one for one in scores.figures if weight(one) and having(one)]
    if not (figures := [one for one in measured if having(one)[1:]] or measured):
        return None
    lead = max(figures, key=lambda one: (weight(one), len(having(one))))
    vital = [one for one in measured if shows_outages(one.comparison.scope)]
    sound = [
        name
        for name in having(lead)
        if all(one in scores.felt[name] or not one.comparison.scope.failed(name) for one in vital)
    ]
    given = {one.role: weight(one) for one in figures}
    shares = {role: own / sum(given.values()) for role, own in given.items()}
    return Ranking(scores, shares, sound or having(lead))
