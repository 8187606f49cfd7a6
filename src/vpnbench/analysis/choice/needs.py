"""`--need`: which VPNs are enough."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.groups import Scope
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.metrics import Metric
from vpnbench.model.source import TABLE
from vpnbench.model.units import significant, unit_factor, with_sizes
from vpnbench.workloads.catalog import APPLICATIONS, METRICS, NEEDS

_LINE_ERROR = 0.02  # One transfer has no confidence interval.
Outcome = Literal["enough", "unclear", "not enough"]


@dataclass(frozen=True)
class Sufficiency:
    target: str
    outcome: Outcome
    reasons: list[str]


def judge_needs(link: LinkStudy, needs: Mapping[str, float]) -> list[Sufficiency]:
    """A need must hold in every workload that measures it, over the whole of the 95% interval."""
    results = []
    for target in link.rivals if needs else ():
        doubts = [doubt for need, limit in needs.items() for doubt in _doubts(link, target, need, limit)]
        outcomes = {outcome for outcome, _ in doubts}
        worst: Outcome = "not enough" if "not enough" in outcomes else "unclear" if outcomes else "enough"
        results.append(Sufficiency(target, worst, [reason for outcome, reason in doubts if outcome == worst]))
    return results


def unmet_needs(study: Study) -> list[str]:
    """A sentence for each link on which no VPN is surely enough."""
    said = []
    for link in study.links:
        judged = judge_needs(link, study.questions.needs)
        if not any(one.outcome == "enough" for one in judged):
            on = f" on {link.link}" if study.links[1:] else ""
            why = "; ".join(f"{one.target}: {one.reasons[0]}" for one in judged) or "no VPN was measured"
            rounds = " More rounds may settle it." * any(one.outcome == "unclear" for one in judged)
            said.append(f"No VPN surely meets --need{on} ({why}).{rounds}")
    return said if study.links else ["No VPN meets --need, since nothing was measured."]


def is_least(need: str) -> bool:
    """Whether its limit is a floor."""
    return NEEDS[need][1].better == "higher"


def place_of(scope: Scope) -> str:
    """What follows a figure's name in a sentence."""
    return {TABLE: "", "latency": " on the idle path"}.get(scope.label, f" in {with_sizes(scope.label)}")


def _relevant(link: LinkStudy, metric: Metric) -> list[Comparison]:
    if metric.role == "throughput":
        return link.of_role(metric.role)
    return link.find_best(metric) or (link.of_role(metric.role) if metric.role == "latency" else [])


def _doubts(link: LinkStudy, target: str, need: str, limit: float) -> Iterator[tuple[Outcome, str]]:
    if not (comparisons := _relevant(link, NEEDS[need][1])):
        hidden = ", or --metric leaves it out" if link.chosen_metrics else ""
        role = NEEDS[need][1].role
        hint = f" (`{role}` measures it)" if role in APPLICATIONS else ""
        yield "unclear", f"{need} was not measured{hint}{hidden}"
    for one in comparisons:
        where, unit = f"{need}{place_of(one.scope)}", NEEDS[need][1].unit
        if failed := sum(trial.target == target and trial.status == "failed" for trial in one.scope.trials):
            yield "unclear", f"{where}: {failed} of its trials failed"
        factor = 1 if one.metric.name in METRICS else unit_factor(one.metric.name, unit)
        if not (group := one.group(target)):
            yield "unclear", f"{where} was not measured"
        elif factor is None:
            yield "unclear", f"the name {one.metric.name!r} does not give its unit"
        elif need == "rate" and (most := link.line.ceiling(one, group)) and most < (1 + _LINE_ERROR) * limit:
            seen = f"{where} is at most {significant(most)} {unit} once the line's burst is over"
            is_short = min(most, group.mean.value + (group.mean.margin or 0)) < (1 - _LINE_ERROR) * limit
            yield "not enough" if is_short else "unclear", seen
        else:
            value, margin = group.mean.value * factor, (group.mean.margin or 0) * factor
            room, seen = (
                value - limit if is_least(need) else limit - value,
                f"{where} is {significant(value)}",
            )
            if group.mean.margin is None:
                yield "unclear", f"{seen} {unit}, from one trial"
            elif room < margin:
                yield "not enough" if room < -margin else "unclear", f"{seen} ±{significant(margin)} {unit}"
            elif need == "rate" and not link.line.may_be_trusted_for(one, (1 - _LINE_ERROR) * limit):
                yield "unclear", f"{seen} {unit} in short trials, but the line may sustain less"
