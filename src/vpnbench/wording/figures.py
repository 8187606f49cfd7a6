"""The figures that decided a recommendation, and the most that it may lose."""

import math
from collections.abc import Callable, Sequence

from vpnbench.analysis.choice.grounds import Difference, Rates
from vpnbench.analysis.choice.recommendation import Shortfall
from vpnbench.analysis.choice.score import LOADED
from vpnbench.analysis.comparison import Comparison
from vpnbench.model.metrics import CPU_COST, Metric
from vpnbench.model.source import TABLE
from vpnbench.model.units import significant
from vpnbench.wording.names import listing, name_of, noun_of, rate_of, workload_of

_NUMBERS = dict(enumerate(("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"), 2))
_WAYS = {"tcp-up": "up", "tcp-down": "down"}
_MOST_RATES = 2
_LEAST_CORES = 0.01


def number(count: int) -> str:
    return _NUMBERS.get(count, str(count))


def difference(one: Difference, cpu_mbps: float | None) -> str:
    """A clause whose subject is the choice."""
    comparison, rival = one.figure.comparison, name_of(one.rival)
    metric, place = comparison.metric, "" if one.stands_for_all else _place(comparison)
    if metric.name == CPU_COST:
        at = rate_of(cpu_mbps) if cpu_mbps else "its own rate"
        return f"it would need {_cores(one.mine)} at {at}, against {significant(one.theirs, 2)} for {rival}"
    mine, theirs = (_figure(value, metric) for value in (one.mine, one.theirs))
    if metric.unit == "Mbit/s":
        if one.mine > one.theirs > 0:
            return f"it carried {mine}{place}, {_times(one.mine / one.theirs)} {rival}"
        return f"it carried {'only ' * (one.worth < 0)}{mine}{place}, against {theirs} for {rival}"
    if one.figure.part == LOADED:
        noun, place = "round trip under load", place and f" in {workload_of(comparison.scope)}"
    elif metric.role == "latency" and metric.label:
        noun = "idle " * (comparison.scope.kind == "latency") + "round trip"
    else:
        # A table's own column goes by its name, which has its unit.
        noun = noun_of(metric) if metric.label else metric.name
    return f"its {noun}{place} is {mine}, against {theirs} for {rival}"


def rates(some: Sequence[Rates]) -> str:
    """Empty where they are too many for a sentence."""
    said = (rate_of(one.least, one.most) + _place(one.comparisons[0]) * (len(some) > 1) for one in some)
    return listing(said) * (len(some) <= _MOST_RATES)


def share(one: Rates) -> str:
    assert one.bare_mbps
    return _percent(one.middle / one.bare_mbps)


def share_of_line(some: Sequence[Rates], line: str) -> str:
    """What one VPN gets, as the predicate of a sentence. Empty where that cannot be said in one."""
    if not some or some[_MOST_RATES:] or not all(one.bare_mbps for one in some):
        return (said := rates(some)) and f"carried {said}"
    shares = [
        share(one) + f" of {line}" * (one is some[0]) + _place(one.comparisons[0]) * (len(some) > 1)
        for one in some
    ]
    return f"gets {listing(shares)}: {listing(map(_out_of, some))}"


def _out_of(one: Rates) -> str:
    own, bare = rate_of(one.middle), rate_of(one.bare_mbps or 0)
    return f"{own.removesuffix(bare.split()[-1]).strip()} of {bare}"


def _place(comparison: Comparison) -> str:
    label = workload_of(comparison.scope)
    return "" if label == TABLE else f" {_WAYS.get(label, f'in {label}')}"


def _figure(value: float, metric: Metric) -> str:
    if metric.unit == "Mbit/s":
        return rate_of(value)
    return significant(value) + (metric.unit if metric.unit in ("", "%") else f" {metric.unit}")


def _cores(count: float) -> str:
    return f"{significant(count, 2)} cores"


def _times(ratio: float) -> str:
    if ratio < 1.95:
        return f"{_percent(ratio - 1)} more than"
    is_whole = abs(ratio / round(ratio) - 1) < 0.03
    times = f"{number(round(ratio)) if is_whole else significant(ratio, 2)} times"
    return f"{times.replace('two times', 'twice')} as much as"


def risk(shortfall: Shortfall) -> str:
    """In its unit where a person thinks of it so, and else in percent."""
    metric, amount = shortfall.comparisons[0].metric, significant(shortfall.amount, 2)
    if metric.name == CPU_COST:
        return _cores(shortfall.amount) if shortfall.amount > _LEAST_CORES else f"{_LEAST_CORES} cores"
    if metric.role == "loss":
        return f"{amount} percentage points in loss"
    if metric.unit and (metric.least_margin or metric.margin):
        return f"{amount} {metric.unit} in {noun_of(metric)}"
    return f"{_percent(shortfall.share, math.ceil)} in {noun_of(metric)}"


def _percent(part: float, whole: Callable[[float], int] = round) -> str:
    return f"{significant(100 * part, 2)}%" if part > 10 else f"{max(whole(100 * part), int(part > 1e-12))}%"
