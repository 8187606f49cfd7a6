"""How long to warm up and measure, and in what slices: one value for each link and workload, which the
estimate and the runner share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from vpnbench.model.formulas.settling import is_long
from vpnbench.model.line import Sustained
from vpnbench.model.link import Link
from vpnbench.model.plan import AUTO, Plan, Workload
from vpnbench.model.trial import Trial
from vpnbench.runner.planning.batches import is_sliced
from vpnbench.runner.planning.slicing import Slicing
from vpnbench.workloads.catalog import WORKLOADS
from vpnbench.workloads.keys import TIMES

# Metricbeat has a figure for a whole trial of this length, and for no slice.
_SAMPLED_TRIAL_S = 10


@dataclass(frozen=True)
class Timing:
    workload: Workload  # With its times on this link.
    is_long: bool = False
    slicing: Slicing | None = None  # With it, the trials take turns.


@dataclass(frozen=True)
class Timetable:
    """A plan, and what is known so far of the links and machines that it will run on."""

    plan: Plan
    round_trips_s: Mapping[str, float] = field(default_factory=dict)  # By link, as measured.
    control_s: float = 0  # To the hub and to the spoke, summed.
    sustained: Sequence[Sustained] = ()
    kept_times: Mapping[tuple[str, str], Mapping[str, object]] = field(default_factory=dict)
    is_sampled: bool = False  # By Metricbeat.

    def round_trip_s(self, link: Link) -> float:
        """Until it is measured, the way to a far node is taken to be as long as the path."""
        return self.round_trips_s.get(link.name, 2 * link.delay_ms / 1000 + self.control_s)

    def long_round_trip_s(self, link: Link) -> float:
        """0 where it is so short that it changes nothing."""
        return rtt_s if is_long(rtt_s := self.round_trip_s(link)) else 0

    def of(
        self, link: Link, workload: Workload, is_pilot: bool = False, paths_s: Sequence[float] = ()
    ) -> Timing:
        """A pilot's workload was made for its link, and keeps its times. `paths_s` are the round trips
        through the targets, once they are up, since a tunnel may take a longer way than its link."""
        plan, kind, long_s = self.plan, WORKLOADS[workload.kind], self.long_round_trip_s(link)
        if plan.scaled and not is_pilot:
            least = kind.least_times.at(long_s) if long_s else {}
            times = {key: max(getattr(workload, key), least[key]) for key in plan.scaled if key in least}
            workload = workload.model_copy(update=self.kept_times.get((link.name, workload.name), times))
        # Each slice on a long path would need a slow start.
        is_better_whole = long_s or (self.is_sampled and workload.duration >= _SAMPLED_TRIAL_S)
        is_alone = len(paths_s or plan.targets) < 2
        if is_alone or not is_sliced(plan, workload) or (plan.slices == AUTO and is_better_whole):
            return Timing(workload, bool(long_s))
        rtt_s = median(paths_s) if paths_s else self.round_trip_s(link)
        slicing = Slicing(workload, plan.slices, bool(kind.share_of_link), rtt_s, self.control_s)
        return Timing(workload, bool(long_s), slicing if slicing.planned > 1 else None)


def times_of(trials: Sequence[Trial]) -> dict[tuple[str, str], dict[str, object]]:
    """By link and workload. A run that another release began keeps the times that it has."""
    return {
        (trial.link, trial.workload): {
            k.name: trial.parameters[k.name] for k in TIMES if k.name in trial.parameters
        }
        for trial in reversed(trials)
        if trial.status == "ok"
    }
