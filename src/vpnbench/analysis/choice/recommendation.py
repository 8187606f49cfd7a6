"""The one VPN to choose on a link, and the most that the choice can lose."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from vpnbench.analysis.choice.needs import Sufficiency, judge_needs
from vpnbench.analysis.choice.ranking import Ranking, rank
from vpnbench.analysis.choice.reliability import Excess, excesses
from vpnbench.analysis.choice.score import Scores, reach
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.questions import READY_WEIGHTS, Questions
from vpnbench.analysis.statistics.verdict import LARGEST_LOG, contrast
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.base import grouped
from vpnbench.model.metrics import CPU_COST
from vpnbench.tunnels.catalog import kind_named


@dataclass(frozen=True)
class Shortfall:
    """The most by which the choice may be worse than the best in one metric, in the worst workload."""

    comparisons: list[Comparison]
    share: float  # Of the best.
    amount: float  # In the metric's unit, but a CPU cost in cores.
    is_tested: bool  # It is not where the trials never varied.


@dataclass(frozen=True)
class Recommendation:
    link: LinkStudy
    scores: Scores
    needs: list[Sufficiency]
    ranking: Ranking | None = None
    ignores_weights: bool = False  # They were all on what was not measured.
    excesses: dict[str, Excess] = field(default_factory=dict)
    eligible: list[str] = field(default_factory=list)  # By failures and needs. The highest score is first.
    best: list[str] = field(default_factory=list)  # The choice, and then those that tie with it.
    ruled_out: list[str] = field(default_factory=list)

    @property
    def choose(self) -> str | None:
        return next(iter(self.best), None)

    @property
    def is_tie(self) -> bool:
        return len(self.best) > 1

    @property
    def passed_over(self) -> dict[str, Excess]:
        """For their failures."""
        return {name: one for name, one in self.excesses.items() if one.is_clear}

    @property
    def contenders(self) -> list[str]:
        """Those that may be the best, the tied ones included."""
        names = dict.fromkeys([*self.best, *self.ranking.order, *self.link.rivals] if self.ranking else [])
        return [name for name in names if name != self.choose and name not in self.ruled_out]

    @property
    def order(self) -> list[str]:
        """Every VPN, the choice first."""
        return list(dict.fromkeys([*self.best, *self.contenders, *self.ruled_out, *self.link.rivals]))

    @property
    def is_settled(self) -> bool:
        """Every need is decided, and every rival is ruled out, or tied and no real loss.

        Of a lone VPN, its rates must be known within the margin."""
        if not (ranking := self.ranking) or any(one.is_open for one in self.needs):
            return False
        if not (choice := self.choose):
            return not self.contenders
        if self.link.is_of_one_vpn:
            rates = ((one, group.mean) for one in self.link.of_role("throughput") for group in one.rivals)
            return all((mean.margin or 0) <= one.margin * mean.value for one, mean in rates)
        # More rounds do nothing for one that is unranked because its trials are skipped.
        rivals = (name for name in self.contenders if name in ranking.targets or name in self.link.failures)
        return not _fails_more(self.excesses, choice) and all(
            name in self.best and ranking.gaps[choice, name].is_no_real_loss for name in rivals
        )

    @cached_property
    def gives_up(self) -> dict[str, Shortfall]:
        """By metric."""
        if not (self.ranking and (choice := self.choose)):
            return {}
        weighed = (one.comparison for one in self.scores.own_shares(choice, self.ranking.weights))
        return {
            name: _shortfall(own, choice, self.ranking.targets, self.scores.gb_per_s(choice))
            for name, own in grouped(weighed, lambda one: one.metric.name).items()
        }

    def outcome_of_needs(self, target: str) -> str:
        return next((one.outcome for one in self.needs if one.target == target), "enough")

    def verdict_on(self, target: str) -> str:
        if self.link.is_of_one_vpn:
            return ""
        if target in self.best:
            return "choose" if target == self.choose else "tied"
        return "contender" if target in self.contenders else "ruled out" if target in self.ruled_out else ""


def recommend(link: LinkStudy, questions: Questions) -> Recommendation:
    """First a VPN must work, then meet the needs, and only then does its score count."""
    scores, needs = Scores(link, questions), judge_needs(link, questions.needs)
    asked = rank(scores, questions.weights)
    if not (ranking := asked or rank(scores, READY_WEIGHTS["default"])):
        return Recommendation(link, scores, needs)
    failing, outcomes = excesses(link, ranking.order), {one.target: one.outcome for one in needs}
    working = [name for name in ranking.order if not (name in failing and failing[name].is_clear)]
    enough, unclear = ([t for t in working if outcomes.get(t, "enough") == o] for o in ("enough", "unclear"))
    eligible = enough or unclear
    level = ranking.level_with_best(eligible) if eligible else []
    trusted = [name for name in enough or unclear[:1] if not _fails_more(failing, name)]

    def is_out(name: str) -> bool:
        if outcomes.get(name) == "not enough" or name in link.broken:
            return True
        if name in failing and failing[name].p <= min(gap.risk for gap in ranking.gaps.values()):
            return True
        return name in ranking.targets and name not in level and ranking.is_beaten(name, trusted)

    return Recommendation(
        link,
        scores,
        needs,
        ranking,
        ignores_weights=not asked,
        excesses=failing,
        eligible=eligible,
        best=sorted(level, key=lambda name: (_fails_more(failing, name), effort(link, name), name)),
        ruled_out=list(filter(is_out, dict.fromkeys([*ranking.order, *link.rivals, *link.broken]))),
    )


def _fails_more(failing: dict[str, Excess], name: str) -> bool:
    return name in failing and failing[name].is_notable


def effort(link: LinkStudy, name: str) -> tuple[float, int]:
    """To run it: its VPN's place, and then how many settings it needs. No measurement has a say."""
    trial = next(one for one in link.trials if one.target == name)
    kind = kind_named(trial.vpn) or kind_named(name)
    return kind.place if kind else math.inf, len(trial.settings)


def _shortfall(
    comparisons: list[Comparison], choice: str, ranked: Sequence[str], gb_per_s: float
) -> Shortfall:
    """Hsu's upper bound. It holds for every VPN at once, and so for one that the same trials chose."""
    shares, amounts, is_tested = [0.0], [0.0], False
    for one in comparisons:
        own, is_higher = one.group(choice), one.metric.better == "higher"
        rivals = [group for group in one.rivals if group.name in ranked and group.mean.n > 1]
        assert own
        best = (max if is_higher else min)(group.mean.value for group in rivals)
        for other in (group for group in rivals if group is not own):
            pair = (other, own) if is_higher else (own, other)
            found, apart = contrast(*pair, as_ratio=True), contrast(*pair, as_ratio=False)
            bound, amount = (
                c.centre + reach(c.df, len(rivals) - 1, own.risk) * c.error for c in (found, apart)
            )
            is_tested |= found.error > 0
            amounts.append(amount)
            if found.is_ratio:
                shares.append(
                    -math.expm1(-max(bound, 0)) if is_higher else math.expm1(min(bound, LARGEST_LOG))
                )
            else:
                # The best may be zero, and then its margin is the least that counts.
                share = bound / (max(abs(best), one.metric.margin or 0) or abs(own.mean.value) or 1)
                shares.append(min(share, 1) if is_higher else share)
    unit = gb_per_s if comparisons[0].metric.name == CPU_COST else 1
    return Shortfall(comparisons, max(shares), unit * max(amounts), is_tested)
