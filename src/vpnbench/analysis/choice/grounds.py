"""Why a recommendation is what it is, and what must be said with it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean
from typing import Literal

from vpnbench.analysis.choice.ranking import tolerance
from vpnbench.analysis.choice.recommendation import Recommendation
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.derived import is_reference
from vpnbench.analysis.observation import Observation
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.metrics import FELT_LOSS_PCT

Side = Literal["ahead", "behind", "level", "link limited"]
_MOST_UNMET = 4


@dataclass(frozen=True)
class Difference:
    """Between the choice and the next best, in one metric, by the means."""

    comparisons: list[Comparison]
    mine: float
    theirs: float
    side: Side


@dataclass(frozen=True)
class Grounds:
    reservations: list[Observation]
    reason: Observation | None  # What the differences do not show, or why there is no choice.
    next_best: str | None = None
    is_among_some: bool = False  # The needs left others out.
    differences: Sequence[Difference] = ()


def grounds_of(found: Recommendation) -> Grounds:
    reservations, link = list(_reservations(found)), found.link
    if not (found.choose and found.ranking):
        return Grounds(reservations, _why_none(found))
    standings, outcome = found.ranking.standings, found.outcome_of_needs(found.choose)
    eligible = [one for one in standings if found.outcome_of_needs(one.target) == outcome]
    if not standings[1:]:
        code = "only.judged" if link.rivals[1:] else "only.measured"
        return Grounds(reservations, Observation(code, failed=_unmeasured(link)))
    if not eligible[1:]:
        return Grounds(reservations, Observation("only.enough", is_sure=outcome == "enough"))
    names = found.choose, eligible[1].target
    differences = [_difference(link, own.comparisons, *names) for own in found.gives_up.values()]
    reason = None if any(one.side == "ahead" for one in differences) else Observation("by_workload")
    if math.isclose(eligible[0].index, eligible[1].index):
        reason = _tie_break(found, *names)
    return Grounds(reservations, reason, names[1], len(eligible) < len(standings), differences)


def _difference(link: LinkStudy, comparisons: list[Comparison], *targets: str) -> Difference:
    means = [[group.mean.value for one in comparisons if (group := one.group(name))] for name in targets]
    # Geometric means where there are any, so that a slow workload counts as much as a fast one.
    mine, theirs = map(geometric_mean if min(map(min, means)) > 0 else fmean, means)
    side: Side = "ahead" if (mine > theirs) == (comparisons[0].metric.better == "higher") else "behind"
    if all(map(link.is_link_limited, comparisons)):
        side = "link limited"
    elif abs(mine - theirs) <= tolerance(comparisons[0], min(mine, theirs)):
        side = "level"
    return Difference(comparisons, mine, theirs, side)


def _tie_break(found: Recommendation, *targets: str) -> Observation:
    mine, theirs = map(found.ranker.tie_breakers, targets)
    if mine == theirs:
        return Observation("tie.unbroken")
    if mine[0] < theirs[0]:
        return Observation("tie.failures")
    return Observation("tie.cpu", is_bound=bool(found.ranker.unresolved))


def _why_none(found: Recommendation) -> Observation:
    link = found.link
    if found.needs and all(one.outcome == "not enough" for one in found.needs):
        return Observation("none.enough")
    if found.ranking:
        return Observation("none.ranked_enough")
    if not link.rivals:
        return Observation("none.measured", failed=_unmeasured(link))
    if link.only_sent:
        return Observation("none.arrived")
    if not link.headline:
        return Observation("none.direction")
    if obstacle := next((one.no_verdict for one in link.headline if one.no_verdict), None):
        return obstacle
    if len(link.rivals) == 1:
        # With a second trial, a lone VPN is recommended.
        is_once = all(group.mean.n == 1 for one in link.headline for group in one.rivals)
        return Observation(
            "none.to_compare", target=link.rivals[0], failed=_unmeasured(link), is_once=is_once
        )
    tried = (Counter(t.target for t in scope.trials if t.status != "skipped") for scope in link.scopes)
    is_repeated = any(counts[name] > 1 for counts in tried for name in link.rivals)
    has_failed = link.failures.keys() & link.rivals
    return Observation("none.succeeded" if is_repeated and has_failed else "none.repeated")


def _unmeasured(link: LinkStudy) -> list[str]:
    """The VPNs that failed, and have no result at all."""
    others = {trial.target for trial in link.trials if trial.status == "ok" or is_reference(trial)}
    return [name for name in link.failures if name not in others]


def _reservations(found: Recommendation) -> Iterator[Observation]:
    link, ranker, choice = found.link, found.ranker, found.choose or ""
    for one in (one for one in found.needs if one.target == choice and one.reasons):
        yield Observation("unmet.choice", target=choice, reasons=one.reasons[:_MOST_UNMET])
    for one in [one for one in found.needs if one.reasons and one.target != choice][:_MOST_UNMET]:
        is_sure = one.outcome != "unclear"
        yield Observation("unmet.other", target=one.target, is_sure=is_sure, reasons=one.reasons[:1])
    if own := link.failures.get(choice):
        yield Observation("failures.choice", target=choice, failed=own[0], made=own[1])
    if others := [(name, *counts) for name, counts in link.failures.items() if name != choice]:
        yield Observation("failures.others", counts=others)
    if link.rivals and (lost := [s for s in link.scopes if all(t.status == "failed" for t in s.trials)]):
        yield Observation("failures.workloads", scopes=lost)
    for loss in link.losses[:1]:
        if lossy := [(g.name, g.mean.value) for g in loss.groups if g.mean.value >= FELT_LOSS_PCT]:
            yield Observation("lost_packets", scope=loss.scope, losses=lossy)
    if not found.ranking:
        return
    if unranked := [name for name in link.rivals if name not in ranker.targets]:
        yield Observation("unranked", targets=unranked)
    if ranker.unresolved:
        yield Observation("unresolved")
        if cheaper := [name for name in ranker.targets if ranker.is_surely_cheaper(name, choice)]:
            yield Observation("unresolved.dearer", target=found.choose, others=cheaper)
    if ranker.unshared:
        yield Observation("unshared", comparisons=ranker.unshared)
    if found.ignores_weights:
        yield Observation("unweighted")
