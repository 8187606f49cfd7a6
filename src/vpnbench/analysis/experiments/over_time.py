"""What changed as a long run went on: `endurance`, and a pinned `study`."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from vpnbench.analysis.experiments.base import Curve, Experiment, Point, found, where
from vpnbench.analysis.statistics.fit import fit
from vpnbench.analysis.study import Study
from vpnbench.model.trial import TUNNEL_AGE, Trial
from vpnbench.model.units import significant
from vpnbench.workloads.catalog import METRICS

_HOUR_S = 3600
_MOST_POINTS = 300
# Each is named if its trend over the run is both significant and this large a share of its mean.
_TRENDS = {
    "hub_memory_mb": "the hub's memory",
    "spoke_memory_mb": "the spoke's memory",
    "rtt_mean_ms": "the round trip",
    "throughput_mbps": "throughput",
}
_NOTABLE_SHARE = 0.05


def endurance(study: Study) -> Experiment:
    findings, curves = [], []
    for scope in (scope for link in study.links for scope in link.scopes if scope.kind == "endurance"):
        if not (starts := [trial.started.timestamp() for trial in scope.trials if trial.started]):
            continue
        hours = {id(t): (t.started.timestamp() - min(starts)) / _HOUR_S for t in scope.trials if t.started}
        for target in (name for name in study.targets if any(t.target == name for t in scope.trials)):
            own = [trial for trial in scope.trials if trial.target == target]
            findings.append(f"{target}: {_events(own)} {_trends(own, hours)}")
        for metric, title, unit in (
            ("throughput_mbps", "Throughput", "Mbit/s"),
            ("rtt_mean_ms", "Round trip", "ms"),
            ("hub_memory_mb", "The hub daemon's memory", "MB"),
            ("stalled_s", "Time stalled in each trial", "s"),
        ):
            points = [
                Point(group.name, hours[id(trial)], trial.metrics[metric])
                for group in scope.groups(metric, study.targets)
                for trial in group.trials[:: len(group.trials) // _MOST_POINTS + 1]
                if id(trial) in hours
            ]
            if points:
                curves.append(
                    Curve(f"{title}, {scope.label}", "Hours", f"{title} ({unit})", points, "linear")
                )
    return Experiment("Endurance", findings, curves)


def _events(trials: Sequence[Trial]) -> str:
    def total(metric: str) -> float:
        counts = (trial.metrics.get(metric, trial.details.get(metric)) for trial in trials)
        return sum(count for count in counts if isinstance(count, int | float))

    counts = [f"{total('stalls'):g} stalls ({total('stalled_s'):.1f} s in total)"]
    counts += (
        f"{total(name):g} {name}"
        for name in ("rekeys", "reconnects")
        if any(name in t.metrics for t in trials)
    )
    ages = [age for trial in trials if isinstance(age := trial.details.get(TUNNEL_AGE), int | float)]
    if restarts := sum(later < earlier for earlier, later in pairwise(ages)):
        counts.append(f"brought up again {restarts} time{'s' * (restarts > 1)}")
    failed = sum(trial.status == "failed" for trial in trials)
    return f"{', '.join(counts)}, in {len(trials)} trials{f', of which {failed} failed' if failed else ''}."


def _trends(trials: Sequence[Trial], hours: dict[int, float]) -> str:
    trends, is_tested = [], False
    for metric, name in _TRENDS.items():
        # The first trial holds what a daemon allocates as it warms up.
        own = [trial for trial in trials[1:] if metric in trial.metrics and id(trial) in hours]
        times, values = [hours[id(trial)] for trial in own], [trial.metrics[metric] for trial in own]
        if line := fit([[time] for time in times], values):
            slope, margin, is_tested = line.coefficients[1], line.slope_margin(), True
            if abs(slope) > margin and abs(slope) * (max(times) - min(times)) > _NOTABLE_SHARE * fmean(
                values
            ):
                rate = f"{significant(abs(slope))} ±{significant(margin, 2)} {METRICS[metric].unit} an hour"
                trends.append(f"{name} {'grew' if slope > 0 else 'fell'} by {rate}")
    if not is_tested:
        return "There are too few trials to show a trend."
    return f"Over the run, {'; '.join(trends) or 'memory, round trip and throughput show no trend'}."


def _cores(pinned: list[int]) -> str:
    return f"core{'s' * (len(pinned) > 1)} {','.join(map(str, pinned))}" if pinned else "all its cores"


def steadiness(study: Study) -> Experiment:
    hosts = [
        host for source in study.sources if source.info and source.info.plan.pin for host in source.info.hosts
    ]
    if not hosts:
        return Experiment("Study", [], [])
    places = dict.fromkeys(
        f"the {host.node} ran on {_cores(host.pinned_to)}"
        f" with {f'the {host.governor} governor' if host.governor else 'no visible CPU governor'}"
        for host in hosts
    )
    findings, curves = [f"Pinning: {'; '.join(places)}."], []
    for one in found(study, "throughput_mbps", "tcp-up", "tcp-down"):
        name = one.scope.label + where(study, one)
        if spreads := [
            f"{g.name} {g.values.std(ddof=1) / g.mean.value:.1%}" for g in one.groups if g.mean.n > 1
        ]:
            findings.append(
                f"From round to round, {name} varies by (standard deviation over mean): {', '.join(spreads)}."
            )
        points = [
            Point(g.name, t.round or 0, t.metrics["throughput_mbps"]) for g in one.groups for t in g.trials
        ]
        curves.append(Curve(f"Throughput by round, {name}", "Round", "Throughput (Mbit/s)", points, "linear"))
    return Experiment("Study", findings, curves)
