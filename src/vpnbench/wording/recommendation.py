"""A recommendation, and what must be said with it."""

import math
from collections.abc import Callable

from vpnbench.analysis.choice.grounds import Grounds
from vpnbench.analysis.choice.recommendation import Recommendation, Shortfall
from vpnbench.analysis.conclusions import LinkConclusions
from vpnbench.model.metrics import Metric
from vpnbench.model.units import significant
from vpnbench.wording.applications import in_use
from vpnbench.wording.asked import DOUBTS
from vpnbench.wording.names import listing, noun_of, topic, workload_of
from vpnbench.wording.phrasebook import MOST_NAMED, Phrasebook
from vpnbench.wording.verdicts import NO_VERDICT, failures

_TIE = "the measured difference is too small to notice, so"
GROUNDS = Phrasebook(
    {
        **NO_VERDICT,
        "none.enough": "no VPN meets the needs",
        "none.ranked_enough": "no VPN that could be ranked meets the needs",
        "none.measured": "no VPN was measured{failed:? successfully}",
        "none.arrived": "these runs say what was sent, and not what arrived",
        "none.direction": "vpnbench does not know whether higher or lower values of these metrics are better",
        "none.to_compare": "only {target} was measured{failed:some? successfully (@ failed)}, "
        "so there is nothing "
        "to compare it with{is_once:?, and one trial is too few to judge it alone}",
        "none.succeeded": "too few trials succeeded to show how much the results vary",
        "none.repeated": "one trial each does not show how much a result varies, "
        "so measure each VPN twice or more",
        "only.measured": "it is the only VPN that was measured{failed:? successfully}",
        "only.judged": "it is the only VPN with enough trials to judge",
        "only.enough": "it is the only VPN that {is_sure:?clearly meets|may meet} the needs",
        "by_workload": "it leads only when each workload is scored separately",
        "tie.unbroken": f"{_TIE} either is fine",
        "tie.failures": f"{_TIE} fewer failed trials decide",
        "tie.cpu": _TIE + " the {is_bound:?smaller upper bound on|lower} CPU cost decides",
        "unmet.choice": "No VPN is sure to meet the needs; for {target}, {reasons:doubts}.",
        "unmet.other": "{target} {is_sure:?does|may} not meet the needs: {reasons:doubts}.",
        "failures.choice": "{target} failed {failed} of its {made} trials, and is judged on the rest. "
        "Find out why before you use it.",
        "failures.others": "These trials failed and are left out of the results: {counts:failures}.",
        "failures.workloads": "Every trial of {scopes:workloads} failed, "
        "so the recommendation does not take that into account.",
        "lost_packets": "Packets were lost{scope:place}: {losses:losses}.",
        "unranked": "There are too few measurements to rank {targets:some}.",
        "unresolved": "At least one CPU cost cannot be told from zero (below resolution), "
        "so CPU only breaks a tie. The table shows its upper bound.",
        "unresolved.dearer": "Even so, {target} clearly costs more CPU than {others:some}.",
        "unshared": "The ranking leaves out metrics that cannot be compared across all VPNs: "
        "{comparisons:topics}.",
        "unweighted": "None of the metrics in --weights could be compared, so the default weights are used.",
    },
    doubts=lambda reasons: "; ".join(map(DOUBTS.say, reasons)),
    failures=lambda counts: listing(failures(counts), MOST_NAMED),
    workloads=lambda scopes: listing(map(workload_of, scopes), MOST_NAMED),
    losses=lambda losses: listing((f"{name} {significant(pct, 2)}%" for name, pct in losses), MOST_NAMED),
    topics=lambda comparisons: listing(map(topic, comparisons), MOST_NAMED),
)


def because(concluded: LinkConclusions) -> str:
    return " ".join([*sentences(concluded), *qualifications(concluded)])


def sentences(concluded: LinkConclusions) -> list[str]:
    """What to choose and why, and what it is like to use; then what that may lose, and the others' fate."""
    found, why = concluded.recommendation, _why(concluded.recommendation, concluded.grounds)
    if not found.choose:
        return [f"There is no recommendation: {why}."]
    opening, others = [f"Choose {found.choose}: {why}.", *in_use(found.link, found.choose)], _others(found)
    if len(found.ranker.targets) == 1:
        return [*opening, f"It cannot be compared with another VPN{others and f'; {others}'}."]
    risks = [_risk(own) for own in found.gives_up.values() if own.share]
    rest = ", and nothing in the other weighted metrics" * (len(risks) < len(found.gives_up))
    risk = (
        f"you lose at most {listing(risks, MOST_NAMED)} against any other VPN{rest}"
        if risks
        else "no other VPN is better in any weighted metric"
    )
    if not any(own.is_tested for own in found.gives_up.values()):
        sureness = "The trials never varied, so no statistical test is possible. As measured,"
    else:
        sureness = "With 95% confidence" + " in each figure" * (len(risks) > 1) + ","
    return [*opening, f"{sureness} {risk}. {others}."]


def qualifications(concluded: LinkConclusions) -> list[str]:
    """What must be said in the same breath."""
    return list(map(GROUNDS.say, concluded.grounds.reservations))


def _why(found: Recommendation, grounds: Grounds) -> str:
    sides: dict[str, list[str]] = {"ahead": [], "behind": [], "level": [], "link limited": []}
    for one in grounds.differences:
        metric = one.comparisons[0].metric
        how = "in" if one.side == "level" else "more" if one.mine > one.theirs else "less"
        noun = noun_of(metric) + " on average" * (len(one.comparisons) > 1)
        sides[one.side].append(f"{_gap(metric, one.mine, one.theirs)} {how} {noun}")
    ahead, behind, level, filled = (listing(own, MOST_NAMED) for own in sides.values())
    measured = f"{ahead}, which makes up for {behind}" if ahead and behind else ahead or behind
    clauses = [measured and f"measured {measured}", level and f"differs by only {level}"]
    meets = "clearly meets" if found.outcome_of_needs(found.choose or "") == "enough" else "may meet"
    rival = f"{grounds.next_best}, the next best" + f" that {meets} the needs" * grounds.is_among_some
    parts = [
        filled and "it fills the link, as every VPN does",
        f"compared with {rival}, it {', and '.join(filter(None, clauses))}" * any(clauses),
        GROUNDS.say(grounds.reason) if grounds.reason else "",
    ]
    return "; ".join(filter(None, parts))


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
        return f"{_amount(shortfall.amount, metric)} in {noun_of(metric)}"
    return f"{_percent(shortfall.share, math.ceil)} in {noun_of(metric)}"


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
        f"{listing(names, MOST_NAMED)} {many if names[1:] else one}" for names, one, many in fates if names
    )
