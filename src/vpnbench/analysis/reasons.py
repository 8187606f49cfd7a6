"""A recommendation in plain words."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from statistics import fmean, geometric_mean

from vpnbench.analysis.answer import listing, subject
from vpnbench.analysis.applications import in_use
from vpnbench.analysis.choice.needs import place_of
from vpnbench.analysis.choice.ranking import tolerance
from vpnbench.analysis.choice.recommendation import Recommendation, Shortfall
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.derived import is_reference
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.metrics import FELT_LOSS_PCT, Metric
from vpnbench.model.topology import SITE_TO_SITE
from vpnbench.model.units import significant, with_sizes

_MOST_NAMED = 4


def because(found: Recommendation) -> str:
    return " ".join([*sentences(found), *qualifications(found)])


def sentences(found: Recommendation) -> list[str]:
    """What to choose and why, and what it is like to use; then what that may lose, and the others' fate."""
    if not found.choose:
        return [f"There is no recommendation: {_why_none(found)}."]
    others, used = _others(found), in_use(found.link, found.choose)
    if len(found.ranker.targets) == 1:
        measured = "that was measured" + " successfully" * bool(_unmeasured(found.link))
        only = measured if len(found.link.rivals) == 1 else "with enough trials to judge"
        alone = f"Choose {found.choose}: it is the only VPN {only}."
        return [alone, *used, f"It cannot be compared with another VPN{others and f'; {others}'}."]
    risks = [_risk(own) for own in found.gives_up.values() if own.share]
    rest = ", and nothing in the other weighted metrics" * (
        not all(own.share for own in found.gives_up.values())
    )
    risk = (
        f"you lose at most {_some(risks)} against any other VPN{rest}"
        if risks
        else "no other VPN is better in any weighted metric"
    )
    if not any(own.is_tested for own in found.gives_up.values()):
        sureness = "The trials never varied, so no statistical test is possible. As measured,"
    else:
        sureness = "With 95% confidence" + " in each figure" * (len(risks) > 1) + ","
    return [f"Choose {found.choose}: {_why(found)}.", *used, f"{sureness} {risk}. {others}."]


def qualifications(found: Recommendation) -> Iterator[str]:
    """What must be said in the same breath."""
    link, ranker = found.link, found.ranker
    if found.choose and found.outcome_of_needs(found.choose) == "unclear":
        reasons = next(one.reasons for one in found.needs if one.target == found.choose)
        yield f"No VPN is sure to meet the needs; for {found.choose}, {'; '.join(reasons[:_MOST_NAMED])}."
    for one in [one for one in found.needs if one.reasons and one.target != found.choose][:_MOST_NAMED]:
        how = "may not meet" if one.outcome == "unclear" else "does not meet"
        yield f"{one.target} {how} the needs: {one.reasons[0]}."
    made, failed = (
        Counter(t.target for t in link.trials),
        Counter(t.target for t in link.trials if t.status == "failed"),
    )
    if found.choose and found.choose in failed:
        count = f"{failed[found.choose]} of its {made[found.choose]} trials"
        yield f"{found.choose} failed {count}, and is judged on the rest. Find out why before you use it."
    if others := [
        f"{name} {count} of {made[name]}" for name, count in failed.items() if name != found.choose
    ]:
        yield f"These trials failed and are left out of the results: {_some(others)}."
    lost = [with_sizes(s.label) for s in link.scopes if all(t.status == "failed" for t in s.trials)]
    if lost and link.rivals:
        yield f"Every trial of {_some(lost)} failed, so the recommendation does not take that into account."
    yield from _losses(link)
    if not found.ranking:
        return
    if unranked := [name for name in link.rivals if name not in ranker.targets]:
        yield f"There are too few measurements to rank {_some(unranked)}."
    if ranker.unresolved:
        yield (
            "At least one CPU cost cannot be told from zero (below resolution), so CPU only breaks a tie. "
            "The table shows its upper bound."
        )
        if cheaper := [name for name in ranker.targets if ranker.is_surely_cheaper(name, found.choose or "")]:
            yield f"Even so, {found.choose} clearly costs more CPU than {_some(cheaper)}."
    if unshared := [with_sizes(subject(one)) for one in ranker.unshared]:
        yield f"The ranking leaves out metrics that cannot be compared across all VPNs: {_some(unshared)}."
    if found.ignores_weights:
        yield "None of the metrics in --weights could be compared, so the default weights are used."


def holds_for(study: Study, links: list[LinkStudy]) -> str:
    runs = [source.info for source in study.sources if source.info]
    if len(runs) < len(study.sources):
        return "This result applies to the hosts and path behind these files, which vpnbench did not see."
    measured = [t for link in links for t in link.trials if t.target in link.rivals and t.status == "ok"]
    planes = sorted({str(end.data_plane) for trial in measured for end in trial.ends})
    what = f"{listing(planes)} data planes" if planes else "these VPNs"
    set_links = {link.name for info in runs for link in info.plan.links if not link.is_plain}
    shaped = f", over the link {links[0].link}" if len(links) == 1 and links[0].link in set_links else ""
    what += ", site to site," * ({trial.topology for trial in measured} == {SITE_TO_SITE})
    if any(len(trial.hosts) == 1 for trial in measured):
        return (
            f"This result applies to {what} with both ends on one machine{shaped}. "
            "For your real link, use --spoke USER@HOST."
        )
    return f"This result applies to {what} on these hosts and their path{shaped}, at the time of the run."


def _why_none(found: Recommendation) -> str:
    link = found.link
    if found.needs and all(one.outcome == "not enough" for one in found.needs):
        return "no VPN meets the needs"
    if found.ranking:
        return "no VPN that could be ranked meets the needs"
    if not link.rivals:
        return f"no VPN was measured{' successfully' * bool(_unmeasured(link))}"
    if link.only_sent:
        return "these runs say what was sent, and not what arrived"
    if not link.headline:
        return "vpnbench does not know whether higher or lower values of these metrics are better"
    if reason := next((one.notes[-1] for one in link.headline if not one.can_be_judged), ""):
        return reason[0].lower() + reason[1:].rstrip(".")
    if len(link.rivals) == 1:
        return _why_alone(link)
    tried = (Counter(t.target for t in scope.trials if t.status != "skipped") for scope in link.scopes)
    is_repeated = any(counts[name] > 1 for counts in tried for name in link.rivals)
    if is_repeated and any(t.status == "failed" and t.target in link.rivals for t in link.trials):
        return "too few trials succeeded to show how much the results vary"
    return "one trial each does not show how much a result varies, so measure each VPN twice or more"


def _unmeasured(link: LinkStudy) -> list[str]:
    """The VPNs that failed, and have no result at all."""
    measured = {trial.target for trial in link.trials if trial.status == "ok"}
    failed = (t.target for t in link.trials if t.status == "failed" and not is_reference(t))
    return [name for name in dict.fromkeys(failed) if name not in measured]


def _why_alone(link: LinkStudy) -> str:
    failed = _unmeasured(link)
    how = f" successfully ({_some(failed)} failed)" * bool(failed)
    # With a second trial, a lone VPN is recommended.
    is_once = all(group.mean.n == 1 for one in link.headline for group in one.rivals)
    once = ", and one trial is too few to judge it alone" * is_once
    return f"only {link.rivals[0]} was measured{how}, so there is nothing to compare it with{once}"


def _why(found: Recommendation) -> str:
    """Against the next best, by the means."""
    assert found.choose and found.ranking
    choice, outcome = found.choose, found.outcome_of_needs(found.choose)
    eligible = [one for one in found.ranking.standings if found.outcome_of_needs(one.target) == outcome]
    how = "clearly meets" if outcome == "enough" else "may meet"
    if len(eligible) == 1:
        return f"it is the only VPN that {how} the needs"
    rival = eligible[1].target
    ahead, behind, level, fills = list[str](), list[str](), list[str](), False
    for own in found.gives_up.values():
        one, (mine, theirs) = own.comparisons[0], _levels(own.comparisons, choice, rival)
        gap, noun = (
            _gap(one.metric, mine, theirs),
            _noun(one.metric) + " on average" * (len(own.comparisons) > 1),
        )
        if all(map(found.link.is_link_limited, own.comparisons)):
            fills = True
        elif abs(mine - theirs) <= tolerance(one, min(mine, theirs)):
            level.append(f"{gap} in {noun}")
        else:
            is_more = mine > theirs
            side = ahead if is_more == (one.metric.better == "higher") else behind
            side.append(f"{gap} {'more' if is_more else 'less'} {noun}")
    clauses = [f"measured {_some(ahead or behind)}"] * bool(ahead or behind)
    if ahead and behind:
        clauses[0] += f", which makes up for {_some(behind)}"
    clauses += [f"differs by only {_some(level)}"] * bool(level)
    next_best = (
        f"the next best that {how} the needs"
        if len(eligible) < len(found.ranking.standings)
        else "the next best"
    )
    parts = ["it fills the link, as every VPN does"] * fills
    parts += [f"compared with {rival}, {next_best}, it {', and '.join(clauses)}"] * bool(clauses)
    if math.isclose(eligible[0].index, eligible[1].index):
        parts.append(_tie_break(found, choice, rival))
    elif not ahead:
        parts.append("it leads only when each workload is scored separately")
    return "; ".join(parts)


def _tie_break(found: Recommendation, choice: str, rival: str) -> str:
    mine, theirs = map(found.ranker.tie_breakers, (choice, rival))
    if mine == theirs:
        return "the measured difference is too small to notice, so either is fine"
    cost = "smaller upper bound on CPU cost" if found.ranker.unresolved else "lower CPU cost"
    decider = "fewer failed trials decide" if mine[0] < theirs[0] else f"the {cost} decides"
    return f"the measured difference is too small to notice, so {decider}"


def _levels(comparisons: list[Comparison], *targets: str) -> list[float]:
    """Geometric means where there are any, so that a slow workload counts as much as a fast one."""
    means = [[group.mean.value for one in comparisons if (group := one.group(name))] for name in targets]
    average = geometric_mean if min(map(min, means)) > 0 else fmean
    return [average(own) for own in means]


def _noun(metric: Metric) -> str:
    if metric.role in ("throughput", "latency", "loss"):
        return metric.role
    return re.sub(r"^[A-Z](?=[a-z])", lambda first: first[0].lower(), metric.label) or metric.name


def _has_amounts(metric: Metric) -> bool:
    """Whether a person thinks of it in its unit, and not in percent."""
    has_margin = bool(metric.unit and (metric.least_margin or metric.margin))
    return metric.role == "loss" or (has_margin and metric.role != "cpu")


def _gap(metric: Metric, mine: float, theirs: float) -> str:
    if _has_amounts(metric) or min(mine, theirs) <= 0:
        return _amount(abs(mine - theirs), metric)
    return _percent(abs(mine / theirs - 1))


def _amount(value: float, metric: Metric) -> str:
    unit = "percentage points" if metric.role == "loss" else metric.unit.replace("CPU-s/GB", "s")
    return f"{significant(value, 2)} {unit}".rstrip()


def _risk(shortfall: Shortfall) -> str:
    metric = shortfall.comparisons[0].metric
    if _has_amounts(metric):
        return f"{_amount(shortfall.amount, metric)} in {_noun(metric)}"
    return f"{_percent(shortfall.share, math.ceil)} in {_noun(metric)}"


def _percent(share: float, whole: Callable[[float], int] = round) -> str:
    return (
        f"{significant(100 * share, 2)}%" if share > 10 else f"{max(whole(100 * share), int(share > 1e-12))}%"
    )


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
            yield f"Packets were lost{with_sizes(place_of(one.scope))}: {_some(lossy)}."


def _some(names: list[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return listing([*names[:_MOST_NAMED], f"{rest} more"] if rest > 1 else names)
