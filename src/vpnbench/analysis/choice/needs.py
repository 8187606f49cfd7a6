"""`--need`: which VPNs are enough."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.observation import Observation
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.metrics import Metric
from vpnbench.model.units import unit_factor
from vpnbench.workloads.catalog import APPLICATIONS, METRICS, NEEDS

_LINE_ERROR = 0.02  # One transfer has no confidence interval.
_OF_FEW_TRIALS = ("need.interval", "need.one_trial")
Outcome = Literal["enough", "unclear", "not enough"]


@dataclass(frozen=True)
class Sufficiency:
    target: str
    outcome: Outcome
    reasons: list[Observation]

    @property
    def is_open(self) -> bool:
        """More rounds may decide it."""
        return self.outcome == "unclear" and all(one.code in _OF_FEW_TRIALS for one in self.reasons)


def judge_needs(link: LinkStudy, needs: Mapping[str, float]) -> list[Sufficiency]:
    """A need must hold in every workload that measures it, over the whole of the 95% interval."""
    results = []
    for target in link.rivals if needs else ():
        doubts = [doubt for need, limit in needs.items() for doubt in _doubts(link, target, need, limit)]
        outcomes = {outcome for outcome, _ in doubts}
        worst: Outcome = "not enough" if "not enough" in outcomes else "unclear" if outcomes else "enough"
        results.append(Sufficiency(target, worst, [reason for outcome, reason in doubts if outcome == worst]))
    return results


def missed_by_bare_link(link: LinkStudy, needs: Mapping[str, float]) -> list[Observation]:
    """No VPN can be blamed for these."""
    direct = next((trial.target for trial in link.trials if trial.is_direct), None)
    doubts = (one for need in needs for one in _doubts(link, direct, need, needs[need])) if direct else ()
    return list({one.facts["need"]: one for outcome, one in doubts if outcome == "not enough"}.values())


def _relevant(link: LinkStudy, metric: Metric) -> list[Comparison]:
    if metric.role == "throughput":
        return link.of_role(metric.role)
    return link.find_best(metric) or (link.of_role(metric.role) if metric.role == "latency" else [])


def _doubts(link: LinkStudy, target: str, need: str, limit: float) -> Iterator[tuple[Outcome, Observation]]:
    metric = NEEDS[need][1]
    if not (comparisons := _relevant(link, metric)):
        workload = next((kind for kind, lead in APPLICATIONS.items() if lead is metric), "")
        yield "unclear", Observation("need.nowhere", need=need, workload=workload, hidden=link.chosen_metrics)
    for one in comparisons:
        for outcome, doubt in _doubts_in(link, one, target, metric, limit):
            yield outcome, doubt.plus(need=need, scope=one.scope, unit=metric.unit)


def _doubts_in(
    link: LinkStudy, one: Comparison, target: str, metric: Metric, limit: float
) -> Iterator[tuple[Outcome, Observation]]:
    if failed := one.scope.failed(target):
        yield "unclear", Observation("need.failed", count=failed)
    factor = 1 if one.metric.name in METRICS else unit_factor(one.metric.name, metric.unit)
    is_rate, least = metric.role == "throughput", (1 - _LINE_ERROR) * limit
    if not (group := one.group(target)):
        yield "unclear", Observation("need.unmeasured")
    elif factor is None:
        yield "unclear", Observation("need.no_unit", column=one.metric.name)
    elif is_rate and (most := link.line.ceiling(one, group)) and most < (1 + _LINE_ERROR) * limit:
        is_short = min(most, group.mean.value + (group.mean.margin or 0)) < least
        yield "not enough" if is_short else "unclear", Observation("need.burst", value=most)
    else:
        value, margin = group.mean.value * factor, (group.mean.margin or 0) * factor
        room = value - limit if metric.better == "higher" else limit - value
        if group.mean.margin is None:
            yield "unclear", Observation("need.one_trial", value=value)
        elif room < margin:
            doubt = Observation("need.interval", value=value, margin=margin)
            yield "not enough" if room < -margin else "unclear", doubt
        elif is_rate and not link.line.may_be_trusted_for(one, least):
            yield "unclear", Observation("need.unsustained", value=value)
