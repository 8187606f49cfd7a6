"""How many rounds make intervals of a given width."""

import math
from collections.abc import Iterator

import numpy as np

from vpnbench.analysis.study import Study
from vpnbench.model.run import ALPHA

# No interval allows for a stall that its trials have not met. So many meet one that comes once in twenty.
_STALL_TRIALS = math.ceil(math.log(ALPHA) / math.log(1 - 1 / 20))
_STALLED_SHARE = 0.75  # Of the median.


def _widths(study: Study, precision: float) -> Iterator[tuple[str, float]]:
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


def _rounds_for_stalls(study: Study, rounds: int) -> int:
    """All transfers together show that the hosts do not stall. Once one has, each mean needs its own."""
    groups = [group for link in study.links for one in link.of_role("throughput") for group in one.groups]
    if any(group.values.min() < _STALLED_SHARE * np.median(group.values) for group in groups):
        return _STALL_TRIALS
    return math.ceil(_STALL_TRIALS * rounds / sum(len(group.values) for group in groups)) if groups else 0


def rounds_needed(study: Study, rounds: int, precision: float) -> tuple[int, str]:
    """If the spread stays as it is in these rounds, and with what needs the most."""
    subject, share = max(_widths(study, precision), key=lambda width: width[1], default=("", 0))
    return max(
        (math.ceil(rounds * share**2), subject), (_rounds_for_stalls(study, rounds), "rare stalls to show")
    )
