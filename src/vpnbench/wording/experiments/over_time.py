"""What changed as a long run went on: `endurance`, and a pinned `study`."""

from collections.abc import Sequence

from vpnbench.analysis.experiments.endurance import hours_in, restarts, slope, total
from vpnbench.analysis.experiments.variants import found
from vpnbench.analysis.study import Study
from vpnbench.model.trial import Trial
from vpnbench.model.units import significant
from vpnbench.wording.experiments.base import Curve, Experiment, Point, where
from vpnbench.workloads.catalog import METRICS

_MOST_POINTS = 300
_TRENDS = {
    "hub_memory_mb": "the hub's memory",
    "spoke_memory_mb": "the spoke's memory",
    "rtt_mean_ms": "the round trip",
    "throughput_mbps": "throughput",
}


def endurance(study: Study) -> Experiment:
    findings, curves = [], []
    for scope in (scope for link in study.links for scope in link.scopes if scope.kind == "endurance"):
        if not (hours := hours_in(scope.trials)):
            continue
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
    counts = [f"{total(trials, 'stalls'):g} stalls ({total(trials, 'stalled_s'):.1f} s in total)"]
    told = (name for name in ("rekeys", "reconnects") if any(name in t.metrics for t in trials))
    counts += (f"{total(trials, name):g} {name}" for name in told)
    if again := restarts(trials):
        counts.append(f"brought up again {again} time{'s' * (again > 1)}")
    failed = sum(trial.status == "failed" for trial in trials)
    return f"{', '.join(counts)}, in {len(trials)} trials{f', of which {failed} failed' if failed else ''}."


def _trends(trials: Sequence[Trial], hours: dict[int, float]) -> str:
    if not (slopes := {name: own for name in _TRENDS if (own := slope(trials, name, hours))}):
        return "There are too few trials to show a trend."
    trends = "; ".join(
        f"{_TRENDS[name]} {'grew' if one.per_hour > 0 else 'fell'} by "
        f"{significant(abs(one.per_hour))} ±{significant(one.margin, 2)} {METRICS[name].unit} an hour"
        for name, one in slopes.items()
        if one.is_notable
    )
    return f"Over the run, {trends or 'memory, round trip and throughput show no trend'}."


def _cores(pinned: list[int]) -> str:
    return f"core{'s' * (len(pinned) > 1)} {','.join(map(str, pinned))}" if pinned else "all its cores"


def steadiness(study: Study) -> Experiment:
    hosts = [host for run in study.runs if run.plan.pin for host in run.hosts]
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
