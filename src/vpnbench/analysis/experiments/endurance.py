"""What happened to one tunnel as a long run went on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from vpnbench.analysis.statistics.fit import fit
from vpnbench.model.trial import TUNNEL_AGE, Trial

_NOTABLE_SHARE = 0.05


@dataclass(frozen=True)
class Slope:
    per_hour: float
    margin: float
    is_notable: bool  # Both significant and, over the run, a fair share of the mean.


def hours_in(trials: Sequence[Trial]) -> dict[int, float]:
    """Since the first one began, by each trial's `id`."""
    starts = {id(trial): trial.started.timestamp() for trial in trials if trial.started}
    first = min(starts.values(), default=0)
    return {key: (start - first) / 3600 for key, start in starts.items()}


def total(trials: Sequence[Trial], metric: str) -> float:
    counts = (trial.metrics.get(metric, trial.details.get(metric)) for trial in trials)
    return sum(count for count in counts if isinstance(count, int | float))


def restarts(trials: Sequence[Trial]) -> int:
    ages = [age for trial in trials if isinstance(age := trial.details.get(TUNNEL_AGE), int | float)]
    return sum(later < earlier for earlier, later in pairwise(ages))


def slope(trials: Sequence[Trial], metric: str, hours: Mapping[int, float]) -> Slope | None:
    # The first trial holds what a daemon allocates as it warms up.
    own = [trial for trial in trials[1:] if metric in trial.metrics and id(trial) in hours]
    times, values = [hours[id(trial)] for trial in own], [trial.metrics[metric] for trial in own]
    if not (line := fit([[time] for time in times], values)):
        return None
    per_hour, margin = line.coefficients[1], line.slope_margin()
    is_large = abs(per_hour) * (max(times) - min(times)) > _NOTABLE_SHARE * fmean(values)
    return Slope(per_hour, margin, abs(per_hour) > margin and is_large)
