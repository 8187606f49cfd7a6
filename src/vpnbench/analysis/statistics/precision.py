"""How many rounds make intervals of a given width, by Stein's two-stage rule.

Stopping as soon as intervals look tight favours samples that happen to vary little. Stein's rule takes the
variance from a first stage alone, fixes the rounds from it, and keeps that variance for the final
intervals."""

import math
from collections.abc import Iterator

from vpnbench.analysis.study import Study


def widths(study: Study, precision: float) -> Iterator[tuple[str, float]]:
    """For each mean and each pair of the answer, its interval's half-width over the one asked for."""
    for one in (one for link in study.links for one in link.headline):
        subject = f"{one.metric.name} in {one.scope.label}"
        # A figure near zero has no useful share, so there the metric's own margin is tight enough.
        floor = one.metric.margin or one.metric.least_margin
        for group in one.rivals:
            if group.mean.margin and (wanted := max(precision * abs(group.mean.value), floor)):
                yield f"{group.name}'s {subject}", group.mean.margin / wanted
        for pair in one.pairs:
            if pair.interval:
                low, high = pair.interval
                if pair.scale == "ratio":
                    least = min(group.mean.value for group in one.rivals if group.name in (pair.a, pair.b))
                    share = (
                        math.log(high / low) / 2 / math.log1p(max(precision, one.metric.least_margin / least))
                    )
                else:
                    size = max(abs(g.mean.value) for g in one.rivals if g.name in (pair.a, pair.b))
                    share = (high - low) / 2 / max(precision * size, pair.margin)
                yield f"{pair.a} against {pair.b}, {subject}", share


def rounds_needed(first_stage: Study, first_stage_rounds: int, precision: float) -> tuple[int, str]:
    """With what needs the most."""
    subject, share = max(widths(first_stage, precision), key=lambda width: width[1], default=("", 0))
    return max(math.ceil(first_stage_rounds * share**2), first_stage_rounds), subject
