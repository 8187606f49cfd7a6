"""Parallel streams, congestion control, and both directions at once."""

from collections.abc import Iterator, Sequence

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.experiments.variants import found, number, parameter
from vpnbench.analysis.study import Study
from vpnbench.model.base import grouped
from vpnbench.model.units import significant
from vpnbench.wording.experiments.base import Curve, Experiment, against, curve, where


def streams(study: Study) -> Experiment:
    findings: list[str] = []
    curves: list[Curve] = []
    one_way = [one for one in found(study, "throughput_mbps", "tcp-up", "tcp-down") if not one.scope.variant]

    def series(one: Comparison) -> str:
        return f"{one.scope.kind} {parameter(one, 'congestion') or ''}".strip() + where(study, one)

    for name, own in grouped(one_way, series).items():
        if len({_streams(one) for one in own}) > 1:
            own.sort(key=_streams)
            curves += curve(f"Parallel streams, {name}", own, "Streams", _streams, "log")
            findings += (f"{name}: {sentence}" for sentence in _best_counts(own))
    findings += _congestion(study, one_way)
    both = found(study, "throughput_mbps", "tcp-bidir")
    for one in both:
        link = next(link for link in study.links if link.link == one.scope.link)
        ways = [c for name in ("up_mbps", "down_mbps") for c in link.find(name) if c.scope is one.scope]
        shares = (
            f"{group.name} "
            + " + ".join(significant(g.mean.value) for c in ways if (g := c.group(group.name)))
            for group in one.rivals
        )
        if one.rivals and ways:
            findings.append(f"{one.scope.label}{where(study, one)}, up + down: {', '.join(shares)} Mbit/s.")
    return Experiment("Streams", findings, curves)


def _streams(comparison: Comparison) -> float:
    return number(comparison, "streams") or 1


def _best_counts(own: Sequence[Comparison]) -> Iterator[str]:
    first = own[0]
    for fewest in first.rivals:
        if more := [(one, group) for one in own[1:] if (group := one.group(fewest.name))]:
            best, group = max(more, key=lambda pair: pair[1].mean.value)
            verdict = against(group, fewest, first, len(more) * len(first.rivals))
            counts = f"{_streams(best):g} streams, its best of several, against {_streams(first):g}"
            yield f"{fewest.name} with {counts}: {verdict}."


def _congestion(study: Study, one_way: Sequence[Comparison]) -> Iterator[str]:
    """At the fewest streams that both ran."""
    named = sorted((one for one in one_way if parameter(one, "congestion")), key=_streams)
    for name, own in grouped(named, lambda one: one.scope.kind + where(study, one)).items():
        first, *others = (one for one in own if _streams(one) == _streams(own[0]))
        for other in others:
            for group in other.rivals:
                if base := first.group(group.name):
                    pair = f"{parameter(other, 'congestion')} against {parameter(first, 'congestion')}"
                    verdict = against(group, base, first, len(others) * len(first.rivals))
                    yield f"{name}: {group.name}, {pair}: {verdict}."
