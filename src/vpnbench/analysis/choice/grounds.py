"""Why a recommendation is what it is, and what must be said with it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from vpnbench.analysis.choice.needs import missed_by_bare_link
from vpnbench.analysis.choice.recommendation import Recommendation, effort
from vpnbench.analysis.choice.score import Figure
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.observation import Observation
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.base import grouped
from vpnbench.model.metrics import FELT_LOSS_PCT
from vpnbench.model.units import unit_factor

_MOST_UNMET, _MOST_DIFFERENCES = 4, 2
_ALIKE = 1.25


@dataclass(frozen=True)
class Difference:
    """Between the choice and one rival, in one part of the score."""

    figure: Figure  # The one that differs most.
    stands_for_all: bool  # The part's other figures are much the same, and these are their means.
    rival: str
    mine: float
    theirs: float
    worth: float  # In the score, for the choice.


@dataclass(frozen=True)
class Rates:
    """What some VPNs carried in one or more workloads, in Mbit/s."""

    comparisons: list[Comparison]
    least: float
    most: float
    bare_mbps: float | None

    @property
    def middle(self) -> float:
        return (self.least + self.most) / 2


@dataclass(frozen=True)
class Grounds:
    reservations: list[Observation]
    reasons: Sequence[Observation] = ()  # What no figure shows, or why there is no choice.
    differences: Sequence[Difference] = ()  # Those for the choice, and then those against it.
    rates: Sequence[Rates] = ()  # Of those that fill the link, those that tie, or the only eligible one.
    # The eligible VPNs if they all fill the link, or else the tied ones if they do.
    filling: Sequence[str] = ()
    is_blurred: bool = False  # They tie for their noise, and are not close.
    is_trade: bool = False  # They tie because each is ahead in something.


def grounds_of(found: Recommendation, needs: Mapping[str, float]) -> Grounds:
    link, ranking, choice = found.link, found.ranking, found.choose
    reservations = list(_reservations(found, needs))
    if link.is_of_one_vpn:
        return Grounds(reservations, [] if choice else [_why_none(found)], rates=_rates(link, link.rivals))
    passed_over = [
        Observation(
            "unreliable",
            target=name,
            own=link.failures[name],
            other=one.other,
            theirs=link.failures.get(one.other),
        )
        for name, one in found.passed_over.items()
    ]
    if not (choice and ranking):
        return Grounds(reservations, [_why_none(found), *passed_over])
    if not (rival := next((name for name in found.eligible if name != choice), None)):
        return Grounds(reservations, [*_why_alone(found), *passed_over], rates=_rates(link, [choice]))
    filling = next(
        (names for names in (found.eligible, found.best) if names[1:] and _fill_link(link, names)), []
    )
    if not found.is_tie:
        return Grounds(
            reservations, passed_over, _differences(found, choice, rival), _rates(link, filling), filling
        )
    gaps = [ranking.gaps[found.eligible[0], name] for name in found.best]
    is_blurred = any(gap.size > gap.noisy_margin for gap in gaps)
    traded = _differences(found, choice, next(name for name in found.eligible if name in found.best[1:]))
    is_trade = not is_blurred and len({one.worth > 0 for one in traded}) > 1
    behind = [name for name in filling if name not in found.best]
    return Grounds(
        reservations,
        [_tie_break(found), *passed_over],
        traded if is_trade else _differences(found, choice, behind[0])[:1] if behind else [],
        _rates(link, filling or found.best),
        filling,
        is_blurred,
        is_trade,
    )


def _differences(found: Recommendation, choice: str, rival: str) -> list[Difference]:
    """Each that is worth more than the margin. Where the choice is ahead, at least the largest."""
    assert found.ranking
    gap, felt, every = found.ranking.gaps[choice, rival], found.scores.felt, []
    for (part, _), own in grouped(gap.terms, lambda one: (one.part, gap.terms[one] > 0)).items():
        top = max(own, key=lambda one: abs(gap.terms[one]))
        values = [[felt[name][one].value for one in own] for name in (choice, rival)]
        is_all = len(own) == sum(one.part == part for one in found.scores.figures) and all(
            map(_are_alike, values)
        )
        mine, theirs = map(fmean, values) if is_all else (felt[name][top].value for name in (choice, rival))
        every.append(Difference(top, is_all, rival, mine, theirs, sum(gap.terms[one] for one in own)))
    every.sort(key=lambda one: -one.worth)
    ahead = [one for one in every if one.worth > gap.margin] or every[: rival not in found.best]
    behind = [one for one in reversed(every) if one.worth < -gap.margin]
    return [*ahead[:_MOST_DIFFERENCES], *behind[:_MOST_DIFFERENCES]]


def _are_alike(values: Sequence[float]) -> bool:
    return max(values) <= _ALIKE * min(values) or len(values) == 1


def _rates(link: LinkStudy, names: Sequence[str]) -> list[Rates]:
    """All workloads together where they are much the same."""
    each = [
        Rates([one], min(rates), max(rates), link.bare_mbps(one))
        for one in link.of_role("throughput")
        if (factor := 1 if one.metric.unit else unit_factor(one.metric.name, "Mbit/s"))
        and (rates := [factor * link.lasting(one, group) for group in one.rivals if group.name in names])
    ]
    bare = [one.bare_mbps for one in each if one.bare_mbps]
    if not (each[1:] and _are_alike([one.least for one in each]) and _are_alike(bare or [0])):
        return each
    least, most = min(one.least for one in each), max(one.most for one in each)
    return [Rates([one.comparisons[0] for one in each], least, most, fmean(bare) if bare else None)]


def _fill_link(link: LinkStudy, names: Sequence[str]) -> bool:
    def is_filled(one: Comparison) -> bool:
        fullness, groups = link.fullness(one), [group for group in one.rivals if group.name in names]
        return link.is_link_limited(one) or (one in transfers and all(map(fullness.by_rate, groups)))

    transfers = link.find("throughput_mbps", "tcp")
    return bool(own := link.of_role("throughput")) and all(map(is_filled, own))


def _tie_break(found: Recommendation) -> Observation:
    efforts = [effort(found.link, name) for name in found.best]
    code = (
        "tie.failures" if efforts[0] > min(efforts) else "tie.simplest" if efforts[0] < efforts[1] else "tie"
    )
    return Observation(code, target=found.choose)


def _why_alone(found: Recommendation) -> Iterator[Observation]:
    assert found.ranking
    if len(found.ranking.targets - found.passed_over.keys()) > 1:
        yield Observation("only.enough", is_sure=found.outcome_of_needs(found.eligible[0]) == "enough")
    elif not found.link.rivals[1:]:
        yield Observation("only.working")
    elif not (found.passed_over or found.ranking.targets[1:]):
        yield Observation("only.judged")


def _why_none(found: Recommendation) -> Observation:
    link = found.link
    if found.needs and all(one.outcome == "not enough" for one in found.needs):
        return Observation("none.enough")
    if found.ranking:
        return Observation("none.sound_enough")
    if not link.rivals:
        return Observation("none.measured", failed=link.broken)
    if link.only_sent:
        return Observation("none.arrived")
    if not link.headline:
        return Observation("none.direction")
    if obstacle := next((one.no_verdict for one in link.headline if one.no_verdict), None):
        return obstacle
    if len(link.rivals) == 1:
        return Observation("none.to_compare", target=link.rivals[0], failed=link.broken)
    tried = (Counter(t.target for t in scope.trials if t.status != "skipped") for scope in link.scopes)
    is_repeated = any(counts[name] > 1 for counts in tried for name in link.rivals)
    has_failed = link.failures.keys() & link.rivals
    return Observation("none.succeeded" if is_repeated and has_failed else "none.repeated")


def _reservations(found: Recommendation, needs: Mapping[str, float]) -> Iterator[Observation]:
    link, ranking, choice = found.link, found.ranking, found.choose or ""
    if missed := missed_by_bare_link(link, needs):
        yield Observation("unmet.bare", reasons=missed[:_MOST_UNMET])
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
    if not ranking or link.is_of_one_vpn:
        return
    if unranked := [name for name in link.rivals if name not in (*ranking.targets, *found.ruled_out)]:
        yield Observation("unranked", targets=unranked)
    if unshared := found.scores.left_out:
        yield Observation("unshared", comparisons=unshared)
    for name in ranking.targets[:_MOST_UNMET]:
        if lacking := [one.comparison for one in found.scores.figures if one not in found.scores.felt[name]]:
            yield Observation("unshared.target", target=name, comparisons=lacking)
    if found.ignores_weights:
        yield Observation("unweighted")
