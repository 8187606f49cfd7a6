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


def number(count: int) -> str:
    return _NUMBERS.get(count, str(count))


def difference(one: Difference, cpu_mbps: float | None) -> str:
    """A clause whose subject is the choice."""
    comparison, rival = one.figure.comparison, name_of(one.rival)
    metric, place = comparison.metric, "" if one.stands_for_all else _place(comparison)
    if metric.name == CPU_COST:
        at = f" at {rate_of(cpu_mbps)}" if cpu_mbps else ""
        return f"it needs {_cores(one.mine)}{at}, against {significant(one.theirs, 2)} for {rival}"
    mine, theirs = (_figure(value, metric) for value in (one.mine, one.theirs))
    if metric.role == "throughput":
        is_ahead = one.mine > one.theirs > 0
        beside = f"{_times(one.mine / one.theirs)} {rival}" if is_ahead else f"against {theirs} for {rival}"
        return f"it carried {mine}{place}, {beside}"
    if one.figure.part == LOADED:
        noun, place = "round trip under load", place and f" in {workload_of(comparison.scope)}"
    else:
        noun = "round trip" if metric.role == "latency" else noun_of(metric)
    return f"its {noun}{place} is {mine}, against {theirs} for {rival}"


def rates(some: Sequence[Rates]) -> str:
    """Empty where they are too many for a sentence."""
    return listing(_range(one, len(some) > 1) for one in some) * (len(some) <= _MOST_RATES)


def share_of_line(some: Sequence[Rates], line: str) -> str:
    """What one VPN gets, as the predicate of a sentence. Empty where that cannot be said in one."""
    if not (known := [(one, one.bare_mbps) for one in some if one.bare_mbps]) or known[_MOST_RATES:]:
        return (said := rates(some)) and f"carried {said}"
    places = [_place(one.comparisons[0]) * (len(some) > 1) for one, _ in known]
    shares, figures = zip(*(_share(*pair) for pair in known), strict=True)
    rest = [share + place for share, place in zip(shares[1:], places[1:], strict=True)]
    return f"gets {listing([f'{shares[0]} of {line}{places[0]}', *rest])}: {listing(figures)}"


def _share(own: Rates, bare_mbps: float) -> tuple[str, str]:
    mbps = (own.least + own.most) / 2
    own_rate, bare = rate_of(mbps), rate_of(bare_mbps)
    return _percent(mbps / bare_mbps), f"{own_rate.removesuffix(bare.split()[-1]).strip()} of {bare}"


def _range(one: Rates, has_place: bool) -> str:
    metric, place = one.comparisons[0].metric, _place(one.comparisons[0]) * has_place
    if metric.unit:
        return rate_of(one.least, one.most) + place
    return f"{' to '.join(dict.fromkeys(map(significant, (one.least, one.most))))} in {metric.name}{place}"


def _place(comparison: Comparison) -> str:
    label = workload_of(comparison.scope)
    return "" if label == TABLE else f" {_WAYS.get(label, f'in {label}')}"


def _figure(value: float, metric: Metric) -> str:
    if metric.unit == "Mbit/s":
        return rate_of(value)
    # Only its name tells the unit of a table's own column.
    unit = metric.unit or (metric.role and not metric.label and f"({metric.name})") or ""
    return significant(value) + (unit if unit in ("", "%") else f" {unit}")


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
        return _cores(shortfall.amount)
    if metric.role == "loss":
        return f"{amount} percentage points in loss"
    if metric.unit and (metric.least_margin or metric.margin):
        return f"{amount} {metric.unit} in {noun_of(metric)}"
    return f"{_percent(shortfall.share, math.ceil)} in {noun_of(metric)}"


def _percent(share: float, whole: Callable[[float], int] = round) -> str:
    return (
        f"{significant(100 * share, 2)}%" if share > 10 else f"{max(whole(100 * share), int(share > 1e-12))}%"
    )
