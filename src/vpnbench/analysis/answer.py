"""The verdicts on each leading metric, in plain words."""

from collections import Counter

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.statistics.verdict import MOST_ROUNDS, Pair
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.units import significant, with_sizes
from vpnbench.workloads.catalog import family

_MOST_NAMED_PAIRS = 3
_MOST_SENTENCES = 7
_ROLE_NAMES = {"throughput": "Throughput", "latency": "Idle latency", "cpu": "CPU per GB"}


def answer(study: Study, link: LinkStudy) -> list[str]:
    limited = [one for one in link.headline if link.is_link_limited(one)]
    sentences, is_run = [], all(source.info for source in study.sources)
    if limited:
        where = " and ".join(with_sizes(one.scope.label) for one in limited)
        slowest = significant(min(group.mean.value for one in limited for group in one.rivals))
        is_burst = any(map(link.line.outrun_by, limited))
        rate = f"and it sustains {link.line.in_words()}" if is_burst else f"at {slowest} Mbit/s or more"
        sentences.append(f"The link is the limit: every VPN fills it in {where}, {rate}.")
    contested = [one for one in link.headline if one not in limited and len(one.rivals) > 1]
    if len(contested) <= _MOST_SENTENCES or not is_run:
        sentences += [f"{with_sizes(subject(one))}: {_sentence(one, one.pairs)}" for one in contested]
    else:
        sentences.append(_tally(contested))
    if not sentences:
        measured = (
            f"Only {link.rivals[0]} was measured" if len(link.rivals) == 1 else "No two VPNs share a metric"
        )
        sentences.append(
            f"{measured if link.rivals else 'No VPN was measured'}, so there is nothing to compare."
        )
    failed = Counter(trial.target for trial in link.trials if trial.status == "failed")
    made = Counter(trial.target for trial in link.trials)
    if counts := [f"{target} {count} of {made[target]}" for target, count in failed.items()]:
        sentences.append(f"This leaves out trials that failed: {', '.join(counts)}.")
    return sentences


def _tally(contested: list[Comparison]) -> str:
    outcomes: Counter[str] = Counter()
    for one in contested:
        pairs = one.pairs
        winner, wins = next(iter(Counter(filter(None, (p.winner for p in pairs))).most_common(1)), ("", 0))
        if wins == len(one.rivals) - 1:
            outcomes[f"{winner} is best"] += 1
        elif pairs and all(pair.verdict == "equivalent" for pair in pairs):
            outcomes["all are equivalent"] += 1
        else:
            outcomes["the leaders are too close to call"] += 1
    counts = (f"{outcome} in {count}" for outcome, count in outcomes.most_common())
    return f"Of {len(contested)} comparisons, {listing(list(counts))}. The Verdicts table lists each one."


def subject(comparison: Comparison) -> str:
    scope, metric = comparison.scope, comparison.metric
    if (
        metric.label
        and family(scope.kind) in ("latency", "cpu")
        and metric.role in _ROLE_NAMES
        and scope.label == scope.kind
    ):
        return "Mean idle latency" if metric.name == "rtt_mean_ms" else _ROLE_NAMES[metric.role]
    is_plain = scope.label == "table" or (metric.label and scope.label == metric.role)
    return metric.title if is_plain else f"{metric.title}, {scope.label}"


def _sentence(comparison: Comparison, pairs: list[Pair]) -> str:
    if not pairs:
        return comparison.notes[-1]
    if all(pair.n < 2 for pair in pairs):
        return "no verdict from one trial each."
    if all(pair.verdict == "equivalent" for pair in pairs):
        return f"{listing([group.name for group in comparison.rivals])} are equivalent."
    sign = 1 if comparison.metric.better == "lower" else -1
    ranked = [group.name for group in sorted(comparison.rivals, key=lambda group: sign * group.mean.value)]
    best = ranked[0]
    against = {other: next(p for p in pairs if {p.a, p.b} == {best, other}) for other in ranked[1:]}
    beaten = [other for other, pair in against.items() if pair.winner == best]
    if len(beaten) == len(against):
        runner_up = ranked[1]
        return f"{best} is best, {size_of(against[runner_up], best, comparison.metric.unit)} {runner_up}."
    clauses = [f"{best} is better than {listing(beaten)}"] if beaten else []
    if equal := [other for other, pair in against.items() if pair.verdict == "equivalent"]:
        clauses.append(f"{listing([best, *equal])} are equivalent")
    clauses += [
        f"{p.winner} is better than {p.b if p.winner == p.a else p.a}"
        for p in pairs
        if p.winner not in (None, best)
    ]
    open_pairs = [pair for pair in against.values() if pair.verdict == "inconclusive"]
    clauses += map(what_would_settle, reversed(open_pairs[:_MOST_NAMED_PAIRS]))
    return f"{best} has the best mean; {'; '.join(clauses)}."


def what_would_settle(pair: Pair) -> str:
    between = f"{pair.a} against {pair.b}"
    if not pair.interval:
        return f"{between} cannot be tested, because the trials never varied"
    unit = "round" if pair.is_paired else "trial"
    count = f"about {pair.more_rounds}" if pair.more_rounds else f"over {MOST_ROUNDS}"
    return f"{between} needs {count} more {unit}{'' if pair.more_rounds == 1 else 's'}"


def size_of(pair: Pair, first: str, unit: str) -> str:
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


def listing(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else "".join(names)
