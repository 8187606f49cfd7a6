"""Many peers on one hub, and the hub's capacity."""

import math
from collections.abc import Sequence
from dataclasses import asdict

from pydantic import JsonValue

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.experiments.capacity import (
    BUSY_SHARE,
    MOST_PEERS,
    Answer,
    Capacity,
    Model,
    peers_of,
    rate_of,
)
from vpnbench.analysis.experiments.variants import number
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.run import HostFacts
from vpnbench.model.trial import Trial
from vpnbench.model.units import significant
from vpnbench.wording.experiments.base import Curve, Experiment, Point, against, curve

_SHOWN = ("throughput_mbps", "peer_mbps", "fairness", "rtt_mean_ms", "hub_memory_mb")


def scale(study: Study) -> Experiment:
    outcome = Experiment("Scale", [], [])
    for link in study.links:
        if trials := [trial for trial in link.trials if trial.kind == "scale"]:
            on = f", on {link.link}" if len(study.links) > 1 else ""
            _flat_out(link, on, outcome)
            hubs = _hubs(study, trials)
            for hub, own in hubs:
                at = f"{on}, run {own[0].run_id}" if len(hubs) > 1 else on
                for target in link.rivals:
                    _capacity(
                        study,
                        [t for t in own if t.target == target],
                        len(hub.pinned_to) or hub.cores,
                        at,
                        outcome,
                    )
    return outcome


def _hubs(study: Study, trials: Sequence[Trial]) -> list[tuple[HostFacts, list[Trial]]]:
    """Each run's own hub, with its trials: two machines have no one capacity."""
    hubs = {info.run_id: host for info in study.runs for host in info.hosts if host.node == "hub"}
    return [(hub, own) for run_id, hub in hubs.items() if (own := [t for t in trials if t.run_id == run_id])]


def _flat_out(link: LinkStudy, on: str, outcome: Experiment) -> None:
    def peers(comparison: Comparison) -> float:
        return number(comparison, "peers")

    by_metric = {
        metric: sorted((one for one in link.find(metric, "scale") if not number(one, "rate_mbps")), key=peers)
        for metric in _SHOWN
    }
    for own in filter(None, by_metric.values()):
        outcome.curves.extend(
            curve(f"{own[0].metric.title}, every peer flat out{on}", own, "Peers", peers, "log")
        )
    totals, fairness = by_metric["throughput_mbps"], by_metric["fairness"]
    for target in link.rivals:
        points = [(one, group) for one in totals if (group := one.group(target))]
        even = [group for one in fairness if (group := one.group(target))]
        if len(points) > 1 and even:
            (first, fewest), (last, most) = points[0], points[-1]
            outcome.findings.append(
                f"{target}{on}, total with {peers(last):g} peers against {peers(first):g}: "
                f"{against(most, fewest, last, len(link.rivals))}. That is "
                f"{significant(most.mean.value / peers(last))} Mbit/s each, "
                f"with a fairness of {even[-1].mean.value:.2f}."
            )


def _capacity(study: Study, trials: Sequence[Trial], cores: int, on: str, outcome: Experiment) -> None:
    if not any(trial.status == "ok" for trial in trials):
        return
    target = trials[0].target
    capacity = Capacity(trials, cores)
    models = [model for model in (capacity.cpu, capacity.memory, capacity.throughput) if model]
    answer = capacity.answer(study.questions.peer_rate_mbps)
    figures: dict[str, JsonValue] = {
        "target": target,
        "link": trials[0].link,
        "capacity": asdict(answer) if answer else None,
    }
    outcome.figures.append(figures | {"fits": [_fit_figures(model) for model in models]})
    if not (answer and capacity.cpu):
        if any(map(rate_of, trials)):
            outcome.findings.append(
                f"{target}{on}: its CPU use cannot be modelled, "
                "because the peers kept their rate at too few different peer counts."
            )
        return
    is_shared = capacity.cpu.metric == "hub_cpu_pct" and any(len(trial.hosts) == 1 for trial in trials)
    sentences = [f"{target}{on}: {_in_words(answer, capacity, cores)}"]
    if is_shared:
        sentences.append("The hub's host also ran the peers, so a dedicated hub can serve more of them.")
    if capacity.throughput:
        peers = max(map(peers_of, trials))
        ceiling = capacity.throughput.fit.predict([[math.log2(peers)]])[0].value
        if 0 < ceiling < answer.peers * answer.rate_mbps:
            sentences.append(
                f"At full speed, {peers} peers moved only {significant(ceiling)} Mbit/s here, "
                f"which is enough for {int(ceiling / answer.rate_mbps)} at that rate."
            )
    outcome.findings.extend(
        [" ".join(sentences), *(f"{target}'s fit: {_describe(model)}" for model in models)]
    )
    counts, rate = sorted({peers_of(trial) for trial in trials}), capacity.rates[-1]
    metric = capacity.cpu.metric
    dots = [
        Point(target, peers_of(t), t.metrics[metric])
        for t in trials
        if rate_of(t) == rate and metric in t.metrics
    ]
    line = [
        Point(target, n, one.value, one.margin)
        for n, one in zip(counts, capacity.cpu_at(counts, rate), strict=True)
    ]
    title = f"The hub's CPU, {target}, {rate:g} Mbit/s each{on}"
    note = "Dots are trials. The line is the fit, and its band the 95% prediction interval."
    outcome.curves.append(Curve(title, "Peers", "% of one core", dots, "linear", note=note, fitted=line))


def _in_words(answer: Answer, capacity: Capacity, cores: int) -> str:
    of = (
        "one core, where its single thread stops"
        if capacity.is_single_threaded
        else f"the hub's {cores} cores"
    )
    count = f"over {MOST_PEERS}" if answer.peers == MOST_PEERS else f"about {answer.peers}"
    spread = f"{answer.fewest} to {answer.most if answer.most < MOST_PEERS else 'any number'}"
    how = (
        "an extrapolation beyond what was measured" if answer.is_extrapolated else "within what was measured"
    )
    each = f"at {answer.rate_mbps:g} Mbit/s each"
    return (
        f"the hub can serve {count} peers ({spread}) {each} "
        f"before it uses {BUSY_SHARE:.0%} of {of}. This is {how}."
    )


def _describe(model: Model) -> str:
    name = {"hub_memory_mb": "memory in MB", "throughput_mbps": "Mbit/s at full speed"}.get(
        model.metric, "CPU in %"
    )
    intercept, *slopes = model.fit.coefficients
    terms = "".join(
        f" {'-' if k < 0 else '+'} {significant(abs(k))} {term}"
        for k, term in zip(slopes, model.terms, strict=True)
    )
    quality = "" if model.fit.r_squared is None else f", R² {model.fit.r_squared:.2f}"
    if not (check := model.held_out):
        return f"{name} = {significant(intercept)}{terms}{quality}; too few points to check it."
    predicted = f"{significant(check.predicted.value)} ±{significant(check.predicted.margin, 2)}"
    return (
        f"{name} = {significant(intercept)}{terms}{quality}. "
        f"Fitted without the trials of {check.peers} peers, it predicts {predicted} for them, "
        f"and {significant(check.measured)} was measured"
        f"{'' if check.holds else '. That is a miss, so do not trust the fit for more peers'}."
    )


def _fit_figures(model: Model) -> JsonValue:
    return {
        "metric": model.metric,
        "coefficients": dict(zip(("intercept", *model.terms), model.fit.coefficients, strict=True)),
        "r_squared": model.fit.r_squared,
        "held_out": asdict(model.held_out) | {"holds": model.held_out.holds} if model.held_out else None,
    }
