"""The one VPN to choose on a link, and the most that the choice can lose."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from vpnbench.analysis.choice.needs import Sufficiency, judge_needs
from vpnbench.analysis.choice.ranking import Ranker, Ranking, reach
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.questions import READY_WEIGHTS, Questions
from vpnbench.analysis.statistics.verdict import LARGEST_LOG, contrast
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.base import grouped


@dataclass(frozen=True)
class Shortfall:
    """The most by which the choice may be worse than the best in one metric, in the worst workload."""

    comparisons: list[Comparison]
    share: float  # Of the best.
    amount: float  # In the metric's unit.
    is_tested: bool  # It is not where the trials never varied.


@dataclass(frozen=True)
class Recommendation:
    link: LinkStudy
    ranker: Ranker
    needs: list[Sufficiency]
    ranking: Ranking | None = None
    ignores_weights: bool = False  # They were all on what was not measured.
    choose: str | None = None
    contenders: list[str] = field(default_factory=list)
    ruled_out: list[str] = field(default_factory=list)
    gives_up: dict[str, Shortfall] = field(default_factory=dict)

    @property
    def order(self) -> list[str]:
        """Every VPN, the choice first."""
        names = [*filter(None, [self.choose]), *self.contenders, *self.ruled_out, *self.link.rivals]
        return list(dict.fromkeys(names))

    def outcome_of_needs(self, target: str) -> str:
        return next((one.outcome for one in self.needs if one.target == target), "enough")

    def verdict_on(self, target: str) -> str:
        if target == self.choose:
            return "choose"
        return "contender" if target in self.contenders else "ruled out" if target in self.ruled_out else ""


def recommend(link: LinkStudy, questions: Questions) -> Recommendation:
    """A VPN that surely meets the needs goes before one that only may."""
    ranker, needs = Ranker(link), judge_needs(link, questions.needs)
    asked = ranker.rank(questions.weights)
    if not (ranking := asked or ranker.rank(READY_WEIGHTS["default"])):
        return Recommendation(link, ranker, needs)
    outcomes = {one.target: one.outcome for one in needs}
    order = [standing.target for standing in ranking.standings]
    enough, unclear = ([t for t in order if outcomes.get(t, "enough") == o] for o in ("enough", "unclear"))
    choice = next(iter(enough + unclear), None)

    def is_out(target: str) -> bool:
        if outcomes.get(target) == "not enough":
            return True
        if target not in ranking.beaten_by:
            return target in link.failures
        return any(better in (enough or unclear[:1]) for better in ranking.beaten_by[target])

    others = [name for name in dict.fromkeys([*order, *link.rivals]) if name != choice]
    weighed = [one for role, own in ranker.weighed.items() if ranking.weights[role] for one in own]
    by_metric = grouped((*weighed, *filter(None, [ranker.loss])), lambda one: one.metric.name)
    return Recommendation(
        link,
        ranker,
        needs,
        ranking,
        ignores_weights=not asked,
        choose=choice,
        contenders=[name for name in others if not is_out(name)],
        ruled_out=[name for name in others if is_out(name)],
        gives_up={name: _shortfall(own, choice, order) for name, own in by_metric.items()} if choice else {},
    )


def _shortfall(comparisons: list[Comparison], choice: str, ranked: Sequence[str]) -> Shortfall:
    """Hsu's upper bound. It holds for every VPN at once, and so for one that the same trials chose."""
    shares, amounts, is_tested = [0.0], [0.0], False
    for one in comparisons:
        own, is_higher = one.group(choice), one.metric.better == "higher"
        rivals = [group for group in one.rivals if group.name in ranked]
        assert own
        best = (max if is_higher else min)(group.mean.value for group in rivals)
        for other in (group for group in rivals if group is not own):
            found = contrast(other, own, as_ratio=True) if is_higher else contrast(own, other, as_ratio=True)
            bound = max(found.centre + float(reach(found.df, len(rivals) - 1)) * found.error, 0)
            is_tested |= found.error > 0
            if found.is_ratio:
                shares.append(-math.expm1(-bound) if is_higher else math.expm1(min(bound, LARGEST_LOG)))
                amounts.append(shares[-1] * best)
            else:
                # The best may be zero, and then its margin is the least that counts.
                shares.append(bound / (max(abs(best), one.metric.margin or 0) or abs(own.mean.value) or 1))
                amounts.append(bound)
    return Shortfall(comparisons, max(shares), min(max(amounts), math.exp(LARGEST_LOG)), is_tested)
