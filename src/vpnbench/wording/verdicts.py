"""The verdicts on each metric."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from vpnbench.analysis.choice.leads import Lead
from vpnbench.analysis.conclusions import LinkConclusions
from vpnbench.analysis.observation import Observation
from vpnbench.analysis.statistics.interval import Mean
from vpnbench.analysis.statistics.verdict import MOST_ROUNDS, Pair
from vpnbench.model.units import significant
from vpnbench.wording.caveats import each_way
from vpnbench.wording.names import listing, topic, workload_of
from vpnbench.wording.omissions import covered
from vpnbench.wording.phrasebook import Phrasebook

_MOST_NAMED_PAIRS = 3
_MOST_SENTENCES = 7
NO_VERDICT = {
    "no_verdict.direction": "nothing says that a higher or a lower value is better, so there is no verdict",
    "no_verdict.crowd": "over {most} groups are too many to compare in pairs",
    "no_verdict.baselines": "these CPU costs were measured against different baselines, "
    "so there is no verdict",
}
NOTES = Phrasebook(
    {
        **NO_VERDICT,
        "absent": "no trial of {targets:sorted} was measured",
        "untested.one_target": "fewer than two targets have trials, so there is nothing to test",
        "untested.one_trial": "each target has one trial, so there is no variance to test against",
        "untested.no_variance": "no target's trials vary, so there is no variance to test against",
        "untested.welch": "Welch's ANOVA needs every target's trials to vary",
        "unequal": "the targets have unequal numbers of trials; prefer Welch's ANOVA",
    }
)


def note(observation: Observation, about: Sequence[str] = ()) -> str:
    clause = NOTES.say(observation) + f" ({'; '.join(about)})" * bool(about)
    return f"{clause[0].upper()}{clause[1:]}."


def answer(concluded: LinkConclusions) -> list[str]:
    link, sentences = concluded.link, []
    if limited := [one.comparison for one in concluded.leads if one.is_link_limited]:
        where = listing((workload_of(one.scope) for one in limited), between=" and ")
        slowest = significant(min(group.mean.value for one in limited for group in one.rivals))
        is_burst = any(map(link.line.outrun_by, limited))
        rate = f"and it sustains {each_way(link.line.rates)}" if is_burst else f"at {slowest} Mbit/s or more"
        sentences.append(f"The link is the limit: every VPN fills it in {where}, {rate}.")
    contested = [one for one in concluded.leads if not one.is_link_limited]
    if len(contested) <= _MOST_SENTENCES or not concluded.study.has_only_runs:
        sentences += [f"{topic(one.comparison)}: {_sentence(one)}" for one in contested]
    else:
        sentences.append(_tally(contested))
    if not sentences:
        few = f"{link.rivals[0]} is the only" if link.rivals else "There is no"
        cause = "No two VPNs share a metric" if link.rivals[1:] else f"{few} VPN {covered(concluded.study)}"
        sentences.append(f"{cause}, so there is nothing to compare.")
    if counts := failures((name, *own) for name, own in link.failures.items()):
        sentences.append(f"This leaves out trials that failed: {', '.join(counts)}.")
    return sentences


def failures(counts: Iterable[tuple[str, int, int]]) -> list[str]:
    return [f"{target} {failed} of {made}" for target, failed, made in counts]


def _tally(contested: list[Lead]) -> str:
    undecided = {True: "all are equivalent", False: "the leaders are too close to call"}
    outcomes = Counter(
        f"{one.best} is best" if one.is_clear else undecided[one.is_level] for one in contested
    )
    counts = listing(f"{outcome} in {count}" for outcome, count in outcomes.most_common())
    return f"Of {len(contested)} comparisons, {counts}. The Verdicts table lists each one."


def _sentence(lead: Lead) -> str:
    comparison, best, against = lead.comparison, lead.best, lead.against
    if comparison.no_verdict:
        return note(comparison.no_verdict)
    if all(pair.n < 2 for pair in comparison.pairs):
        return "no verdict from one trial each."
    if lead.is_level:
        return f"{listing(group.name for group in comparison.rivals)} are equivalent."
    if lead.is_clear:
        runner_up = lead.beaten[0]
        return f"{best} is best, {_size_of(against[runner_up], best, comparison.metric.unit)} {runner_up}."
    clauses = [f"{best} is better than {listing(lead.beaten)}"] if lead.beaten else []
    if equal := [other for other, pair in against.items() if pair.verdict == "equivalent"]:
        clauses.append(f"{listing([best, *equal])} are equivalent")
    clauses += [
        f"{p.winner} is better than {p.b if p.winner == p.a else p.a}"
        for p in comparison.pairs
        if p.winner not in (None, best)
    ]
    open_pairs = [pair for pair in against.values() if pair.verdict == "inconclusive"][:_MOST_NAMED_PAIRS]
    clauses += (f"{pair.a} against {pair.b} {_lack(pair)}" for pair in reversed(open_pairs))
    return f"{best} has the best mean; {'; '.join(clauses)}."


def verdict_on(pair: Pair) -> str:
    if pair.winner:
        return f"{pair.winner} is better"
    if pair.verdict == "different":
        return "they differ"
    if pair.verdict == "equivalent":
        return "equivalent" + ("" if pair.interval else ", with no variance")
    return "none: one trial" if pair.n < 2 else f"inconclusive: {_lack(pair)}"


def note_on(pair: Pair) -> str:
    if pair.n < 2:
        return "One trial gives no variance, so there is no verdict."
    untested = "" if pair.verdict == "equivalent" else ", so it cannot be tested"
    return "" if pair.interval else f"No variance: every trial gave the same difference{untested}."


def _lack(pair: Pair) -> str:
    if not pair.interval:
        return "cannot be tested, because the trials never varied"
    unit = "round" if pair.is_paired else "trial"
    count = f"about {pair.more_rounds}" if pair.more_rounds else f"over {MOST_ROUNDS}"
    return f"needs {count} more {unit}{'' if pair.more_rounds == 1 else 's'}"


def _size_of(pair: Pair, first: str, unit: str) -> str:
    """How one side stands to the other, with the interval."""
    assert pair.interval
    figures = (pair.estimate, *pair.interval)
    if pair.scale == "ratio":
        estimate, *ends = figures if first == pair.a else (1 / max(figure, 1e-300) for figure in figures)
        # Enough digits that an interval which excludes 1 is seen to.
        low, high = (significant(end, 5 if abs(end - 1) < 0.005 else 3) for end in sorted(ends))
        return f"at {significant(estimate)} times ({low} to {high}) that of"
    estimate, *ends = map(abs, figures)
    return f"by {significant(estimate)} {unit} ({significant(min(ends))} to {significant(max(ends))}) against"


def format_mean(mean: Mean) -> str:
    """Three significant digits, and the margin to the same place."""
    if mean.value and not 1e-3 <= abs(mean.value) < 1e15:
        return significant(mean.value) + ("" if mean.margin is None else f" ±{significant(mean.margin, 2)}")
    decimals = max(2 - math.floor(math.log10(abs(mean.value))), 0) if mean.value else 0
    text = f"{mean.value:.{decimals}f}"
    return text if mean.margin is None else f"{text} ±{mean.margin:.{decimals}f}"
