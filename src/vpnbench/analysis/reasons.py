"""A recommendation in plain words."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from statistics import fmean

from vpnbench.analysis.answer import listing, subject
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.ranking import FELT_LOSS_PCT, tolerance
from vpnbench.analysis.recommendation import Recommendation, Shortfall
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.metrics import Metric
from vpnbench.model.units import significant

_MOST_NAMED = 4
_NOUNS = {"throughput_mbps": "throughput", "cpu_s_per_gb": "CPU per GB"}


def because(found: Recommendation) -> str:
    return " ".join([*sentences(found), *qualifications(found)])


def sentences(found: Recommendation) -> list[str]:
    """What to choose and why; then what that may lose, and what became of the others."""
    if not found.choose:
        return [f"There is no recommendation: {_why_none(found)}."]
    others = _others(found)
    if len(found.ranker.targets) == 1:
        only = "that was measured" if len(found.link.rivals) == 1 else "with enough trials to judge"
        alone = f"Choose {found.choose}: it is the only VPN {only}."
        return [alone, f"Nothing bounds what it gives up against another{others and f'; {others}'}."]
    risks = [_risk(own) for own in found.gives_up.values() if own.share]
    rest = ", and nothing in the rest" * (not all(own.share for own in found.gives_up.values()))
    risk = f"it gives up at most {_some(risks)}{rest}" if risks else "it is the best in all that was weighed"
    return [f"Choose {found.choose}: {_why(found)}.", f"With 95% confidence {risk}; {others}."]


def qualifications(found: Recommendation) -> Iterator[str]:
    """What must be said in the same breath."""
    link, ranker = found.link, found.ranker
    if found.choose and found.outcome_of_needs(found.choose) == "unclear":
        reasons = next(one.reasons for one in found.needs if one.target == found.choose)
        yield f"No VPN is sure to meet the needs; for {found.choose}, {'; '.join(reasons[:_MOST_NAMED])}."
    made, failed = (
        Counter(t.target for t in link.trials),
        Counter(t.target for t in link.trials if t.status == "failed"),
    )
    if found.choose and found.choose in failed:
        count = f"{failed[found.choose]} of its {made[found.choose]} trials"
        yield f"{found.choose} failed {count}, and is judged on the rest: find out why before you rely on it."
    if others := [
        f"{name} {count} of {made[name]}" for name, count in failed.items() if name != found.choose
    ]:
        yield f"Trials failed, and are left out: {_some(others)}."
    yield from _losses(link)
    if not found.ranking:
        return
    if unranked := [name for name in link.rivals if name not in ranker.targets]:
        yield f"Too few trials were measured to rank {_some(unranked)}."
    if ranker.unresolved:
        yield "CPU is not weighed, since a cost is below resolution; the table has the most that it may be."
    if unshared := [subject(one) for one in ranker.unshared]:
        yield f"These cannot be compared across all the VPNs, and are not weighed: {_some(unshared)}."
    if found.ignores_weights:
        yield "Nothing that --weights names could be weighed, so the default weights stand."


def holds_for(study: Study, links: list[LinkStudy]) -> str:
    runs = [source.info for source in study.sources if source.info]
    if len(runs) < len(study.sources):
        return "It holds for the hosts and the path behind these files, which vpnbench did not see."
    measured = [t for link in links for t in link.trials if t.target in link.rivals and t.status == "ok"]
    planes = sorted({str(end.data_plane) for trial in measured for end in trial.ends})
    what = f"{listing(planes)} data planes" if planes else "these VPNs"
    set_links = {link.name for info in runs for link in info.plan.links if not link.is_plain}
    shaped = f", behind {links[0].link}" if len(links) == 1 and links[0].link in set_links else ""
    if any(len(trial.hosts) == 1 for trial in measured):
        return (
            f"It holds for {what} with both ends on one machine{shaped}. That is not your link: "
            "measure yours with --spoke USER@HOST."
        )
    return f"It holds for {what} on these hosts and the path between them{shaped}, at the time of the run."


def _why_none(found: Recommendation) -> str:
    link = found.link
    if found.needs and all(one.outcome == "not enough" for one in found.needs):
        return "no VPN meets the needs"
    if found.ranking:
        return "no VPN that could be ranked meets the needs"
    if not link.rivals:
        return "no VPN was measured"
    if not link.headline:
        return "of nothing that was measured is more or less known to be better"
    if reason := next((one.notes[-1] for one in link.headline if not one.can_be_judged), ""):
        return reason[0].lower() + reason[1:].rstrip(".")
    return "one trial each does not show how much a result varies, so make two or more (--rounds)"


def _why(found: Recommendation) -> str:
    """Against the best of the others in each metric, by the means."""
    assert found.choose and found.ranking
    choice, pool = found.choose, [one.target for one in found.ranking.standings]
    eligible = [name for name in pool if found.outcome_of_needs(name) == found.outcome_of_needs(choice)]
    lead = ""
    if len(eligible) < len(pool):
        how = "surely meets" if found.outcome_of_needs(choice) == "enough" else "may meet"
        if len(eligible) == 1:
            return f"it is the only VPN that {how} the needs"
        lead = f"it {how} the needs, and "
    ahead, behind, level = list[tuple[str, str]](), list[tuple[str, str]](), list[str]()
    for own in list(found.gives_up.values())[:_MOST_NAMED]:
        one, means = own.comparisons[0], {name: _level(own.comparisons, name) for name in eligible}
        mine, sign = means.pop(choice), 1 if one.metric.better == "higher" else -1
        rival = max(means, key=lambda name: sign * means[name])
        gap, noun = _gap(one.metric, mine, means[rival]), _noun(one.metric)
        if all(map(found.link.is_link_limited, own.comparisons)):
            level.append("fills the link, as every VPN does")
        elif abs(mine - means[rival]) <= tolerance(one, min(mine, means[rival])):
            level.append(f"is within {gap} of {rival} in {noun}")
        else:
            more = f"{gap} {'more' if mine > means[rival] else 'less'} {noun}"
            (ahead if sign * (mine - means[rival]) > 0 else behind).append((more, rival))
    clauses = [*([f"measured {_than(ahead)}"] if ahead else []), *level]
    said = f"it {', and '.join(clauses)}" if clauses else "it is the best all-rounder"
    if behind:
        return f"{lead}{said}; by the weights, that makes up for {_than(behind)}"
    return lead + said + ("" if ahead else f"; {_tie_break(found, eligible)}")


def _than(differences: list[tuple[str, str]]) -> str:
    by_rival = {rival: [what for what, own in differences if own == rival] for _, rival in differences}
    return ", and ".join(f"{listing(own)} than {rival}" for rival, own in by_rival.items())


def _tie_break(found: Recommendation, eligible: list[str]) -> str:
    assert found.ranking
    first, second = [one for one in found.ranking.standings if one.target in eligible][:2]
    if not math.isclose(first.index, second.index):
        return "it is the best all-rounder"
    has_costs = "cpu" in found.ranker.weighed or found.ranker.unresolved
    decider = "the lower CPU cost" if has_costs else "its slight lead"
    return f"nobody would feel the difference, so {decider} decides"


def _level(comparisons: list[Comparison], target: str) -> float:
    return fmean(group.mean.value for one in comparisons if (group := one.group(target)))


def _noun(metric: Metric) -> str:
    if metric.name in ("rtt_p50_ms", "rtt_mean_ms") and metric.role == "latency":
        return "latency"
    return _NOUNS.get(metric.name) or (
        metric.label[0].lower() + metric.label[1:] if metric.label else metric.name
    )


def _has_amounts(metric: Metric) -> bool:
    """Whether a person thinks of it in its unit, and not in percent."""
    return metric.name not in _NOUNS and bool(metric.unit) and bool(metric.least_margin or metric.margin)


def _gap(metric: Metric, mine: float, theirs: float) -> str:
    if _has_amounts(metric) or min(mine, theirs) <= 0:
        return f"{significant(abs(mine - theirs), 2)} {metric.unit}".rstrip()
    return _percent(abs(mine / theirs - 1))


def _risk(shortfall: Shortfall) -> str:
    metric = shortfall.comparisons[0].metric
    if _has_amounts(metric):
        return f"{significant(shortfall.amount, 2)} {metric.unit} in {_noun(metric)}"
    return f"{_percent(shortfall.share, math.ceil)} in {_noun(metric)}"


def _percent(share: float, whole: Callable[[float], int] = round) -> str:
    return f"{significant(100 * share, 2)}%" if share > 10 else f"{max(whole(100 * share), 1)}%"


def _others(found: Recommendation) -> str:
    fates = (
        (found.contenders, "is still a contender", "are still contenders"),
        (found.ruled_out, "is ruled out", "are ruled out"),
    )
    return ", and ".join(
        f"{_some(names)} {many if names[1:] else one}" for names, one, many in fates if names
    )


def _losses(link: LinkStudy) -> Iterator[str]:
    for one in link.losses[:1]:
        if lossy := [
            f"{g.name} {significant(g.mean.value, 2)}%" for g in one.groups if g.mean.value >= FELT_LOSS_PCT
        ]:
            yield f"Packets were lost in {one.scope.label}: {_some(lossy)}."


def _some(names: list[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return listing([*names[:_MOST_NAMED], f"{rest} more"] if rest > 1 else names)
