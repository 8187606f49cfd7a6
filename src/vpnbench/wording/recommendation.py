"""A recommendation, and what must be said with it, in short sentences."""

from collections.abc import Sequence

from vpnbench.analysis.conclusions import LinkConclusions
from vpnbench.model.units import significant
from vpnbench.wording import figures
from vpnbench.wording.applications import in_use
from vpnbench.wording.asked import DOUBTS
from vpnbench.wording.names import listing, name_of, topic, workload_of
from vpnbench.wording.omissions import OMISSIONS, covered
from vpnbench.wording.phrasebook import MOST_NAMED, Phrasebook
from vpnbench.wording.verdicts import NO_VERDICT, failures

_RISKS_IN_A_SENTENCE = 3


GROUNDS = Phrasebook(
    {
        **NO_VERDICT,
        "none.enough": "no VPN{is_selected:? in this selection} meets the needs",
        "none.sound_enough": "each VPN misses the needs, fails too often or has too few trials",
        "none.measured": "no VPN{is_selected:? in this selection} was measured{failed:? successfully}",
        "none.arrived": "these runs say what was sent, and not what arrived",
        "none.direction": "vpnbench does not know whether higher or lower values of these metrics are better",
        "none.to_compare": "{is_selected:?in this selection, }only {target:name} was measured"
        "{failed:names? successfully (@ failed)}, and one trial is too few to judge it",
        "none.succeeded": "too few trials succeeded to show how much the results vary",
        "none.repeated": "one trial each does not show how much a result varies, "
        "so measure each VPN twice or more",
        "only.working": "It is the only VPN{is_selected:? in this selection} that worked.",
        "only.judged": "It is the only VPN{is_selected:? in this selection} with enough trials to judge.",
        "only.enough": "It is the only VPN{is_selected:? in this selection} that "
        "{is_sure:?clearly meets|may meet} the needs.",
        "unreliable": "{target:name} is passed over: it failed {own:out_of} trials, "
        "and {other:name} {theirs:out_of?@|none}.",
        "tie": "{target:name} comes first by name",
        "tie.simplest": "{target:name} is the simplest to run",
        "tie.failures": "{target:name} failed less often",
        "unmet.bare": "The bare link misses the needs too: {reasons:doubts}.",
        "unmet.choice": "No VPN is sure to meet the needs. For {target:name}, {reasons:doubts}.",
        "unmet.other": "{target:name} {is_sure:?does|may} not meet the needs: {reasons:doubts}.",
        "failures.choice": "{target:name} failed {failed} of its {made} trials, and is judged on the rest. "
        "Find out why before you use it.",
        "failures.others": "These trials failed and are left out of the results: {counts:failures}.",
        "failures.workloads": "Every trial of {scopes:workloads} failed, "
        "so the recommendation does not take that into account.",
        "lost_packets": "Packets were lost{scope:place}: {losses:losses}.",
        "unranked": "There are too few measurements to rank {targets:names}.",
        "unshared": "The score leaves out figures that cannot be compared: {comparisons:topics}.",
        "unshared.target": "{target:name} is judged without figures that it lacks: {comparisons:topics}.",
        "unweighted": "None of the metrics in --weights could be compared, so the default weights are used.",
    },
    doubts=lambda reasons: ". Also, ".join(map(DOUBTS.say, reasons)),
    out_of=lambda counts: " of ".join(map(str, counts)),
    failures=lambda counts: listing(failures(counts), MOST_NAMED),
    workloads=lambda scopes: listing(map(workload_of, scopes), MOST_NAMED),
    losses=lambda losses: listing((f"{name} {significant(pct, 2)}%" for name, pct in losses), MOST_NAMED),
    topics=lambda comparisons: listing(map(topic, comparisons), _RISKS_IN_A_SENTENCE, "; "),
)


def because(concluded: LinkConclusions) -> str:
    omitted = map(OMISSIONS.say, concluded.common_omissions)
    return " ".join([*sentences(concluded), *omitted, *qualifications(concluded)])


def sentences(concluded: LinkConclusions) -> list[str]:
    """Paragraphs: the choice and why, what it is like to use, and what it may lose."""
    found, is_selected = concluded.recommendation, concluded.study.selection.is_narrow
    reasons = [GROUNDS.say(one.plus(is_selected=is_selected)) for one in concluded.grounds.reasons]
    if not (choice := found.choose):
        lone = _of_one_vpn(concluded)[:-1] if found.link.is_of_one_vpn else []
        return [" ".join([*lone, f"There is no recommendation: {reasons[0]}.", *reasons[1:]])]
    if found.link.is_of_one_vpn:
        opening = _of_one_vpn(concluded)
    elif found.is_tie:
        opening = [*_tie(concluded, reasons[0]), *_differences(concluded), *reasons[1:]]
    else:
        opening = [f"Choose {name_of(choice)}.", *_differences(concluded), *_of_line(concluded), *reasons]
    closing = " ".join([*_risks(concluded), *_others(concluded)])
    return [" ".join(opening), *in_use(found.link, choice), *filter(None, [closing])]


def qualifications(concluded: LinkConclusions) -> list[str]:
    """What must be said in the same breath."""
    return [*map(OMISSIONS.say, concluded.omissions), *map(GROUNDS.say, concluded.grounds.reservations)]


def _line(concluded: LinkConclusions) -> str:
    planned, runs = concluded.link.planned, concluded.study.runs
    is_emulated = (planned and planned.is_shaped) or (runs and not any(run.is_on_a_line for run in runs))
    return "the link" if is_emulated else "your line"


def _of_one_vpn(concluded: LinkConclusions) -> list[str]:
    name, share = (
        name_of(concluded.link.rivals[0]),
        figures.share_of_line(concluded.grounds.rates, _line(concluded)),
    )
    first = [f"{name} {share}."] if share else []
    only = f"is the only VPN {covered(concluded.study)}, so there is nothing to choose."
    return [*first, f"{'It' if share else name} {only}"]


def _who(concluded: LinkConclusions, names: Sequence[str], pair: str) -> str:
    if len(names) < len(concluded.link.rivals) or concluded.link.broken:
        return listing(map(name_of, names), MOST_NAMED)
    return f"All {figures.number(len(names))} VPNs" if names[2:] else pair


def _at_rates(concluded: LinkConclusions) -> str:
    return (said := figures.rates(concluded.grounds.rates)) and f", at {said}"


def _of_line(concluded: LinkConclusions) -> list[str]:
    """Who fills it, or else what the choice gets of it, where the grounds have that."""
    grounds, line = concluded.grounds, _line(concluded)
    if grounds.filling:
        return [f"{_who(concluded, grounds.filling, 'Both VPNs')} fill {line}{_at_rates(concluded)}."]
    return [f"It {share}."] if (share := figures.share_of_line(grounds.rates, line)) else []


def _tie(concluded: LinkConclusions, why: str) -> list[str]:
    found, grounds = concluded.recommendation, concluded.grounds
    who = _who(concluded, found.best, "The two VPNs")
    if grounds.filling:
        opening = [*_of_line(concluded), *[f"{who} tie."] * (len(grounds.filling) > len(found.best))]
    elif grounds.is_trade:
        opening = [f"{who} come out level."]
    else:
        state = ("cannot be told apart in these trials" if grounds.is_blurred else "are tied") + _at_rates(
            concluded
        )
        if len(grounds.rates) == 1 and grounds.rates[0].bare_mbps:
            state += f", or {figures.share(grounds.rates[0])} of {_line(concluded)}"
        opening = [f"{who} {state}."]
    if grounds.is_blurred:
        advice = "More rounds may set them apart"
    elif found.outcome_of_needs(found.best[0]) == "enough":
        advice = f"{'Any of them' if found.best[2:] else 'Either'} will do"
    else:
        advice = "Nothing sets them apart"
    return [*opening, f"{advice}; {why}."]


def _differences(concluded: LinkConclusions) -> list[str]:
    said, differences = list[str](), concluded.grounds.differences
    turn = next((one for one in differences if one.worth < 0), None)
    for one in differences:
        clause = "but " * (one is turn and bool(said)) + figures.difference(
            one, concluded.recommendation.scores.rate_mbps
        )
        said.append(f"{clause[0].upper()}{clause[1:]}.")
    return said


def _risks(concluded: LinkConclusions) -> list[str]:
    found = concluded.recommendation
    if not (found.ranking and found.ranking.targets[1:]):
        return []
    if any(own.is_tested for own in found.gives_up.values()):
        sureness = f"With {concluded.study.confidence:.0%} confidence,"
    else:
        sureness = "The trials never varied, so no statistical test is possible. As measured,"
    if not (risks := [figures.risk(own) for own in found.gives_up.values() if own.share and own.amount]):
        return [f"{sureness} no other VPN is better in any figure that counts."]
    first, rest = risks[:_RISKS_IN_A_SENTENCE], risks[_RISKS_IN_A_SENTENCE:]
    return [
        f"{sureness} you lose at most {listing(first)} against any other VPN.",
        *[f"You also lose at most {listing(rest, _RISKS_IN_A_SENTENCE)}."] * bool(rest),
    ]


def _others(concluded: LinkConclusions) -> list[str]:
    found = concluded.recommendation
    fates = (
        (
            [one for one in found.contenders if one not in (*found.best, *found.passed_over)],
            "is still a contender",
            "are still contenders",
        ),
        (found.ruled_out, "is ruled out", "are ruled out"),
    )
    return [
        f"{listing(map(name_of, names), MOST_NAMED)} {many if names[1:] else one}."
        for names, one, many in fates
        if names
    ]
