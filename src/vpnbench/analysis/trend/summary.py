"""All that a trend needs of one run. A long history holds these, and not the runs' trials."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from vpnbench.analysis.changes.environment import environment_of
from vpnbench.analysis.changes.results import LIKE_RATE_SHARE
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.groups import Group
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.metrics import Metric
from vpnbench.model.plan import DIRECT
from vpnbench.model.source import ROW_FACTS, ROW_OTHERS, TABLE
from vpnbench.model.trial import CPU_BASELINE, Trial
from vpnbench.workloads.catalog import METRICS, family

_FELT_STEAL_PCT = 5
HARMLESS = "hardly any"  # A fact that takes this value explains no alarm.


class Key(NamedTuple):
    link: str
    workload: str
    metric: str
    target: str

    @property
    def subject(self) -> tuple[str, str]:
        return self.link, self.target


@dataclass(frozen=True, slots=True)
class Point:
    """One target's mean of one metric in one run."""

    metric: Metric
    kind: str  # Of its workload.
    mean: float
    error: float  # The mean's, from the run's own trials.
    best: float  # Of those trials.
    work: Mapping[str, str]
    rate_mbps: float | None

    def is_like(self, other: "Point") -> bool:
        rates = (self.rate_mbps or 0, other.rate_mbps or 0)
        return self.work == other.work and math.isclose(*rates, rel_tol=LIKE_RATE_SHARE)


@dataclass
class Outcomes:
    ok: int = 0
    failed: int = 0
    skipped: int = 0
    reason: str = ""  # The first that a trial gave.


@dataclass(frozen=True)
class RunSummary:
    run_id: str
    started: datetime
    kind: tuple[str, str]  # The testbed, if it is known, and the topology.
    machines: tuple[str, ...]
    links: tuple[str, ...]
    vpns: Mapping[str, str]  # By target.
    points: Mapping[Key, Point]
    outcomes: Mapping[tuple[str, str, str], Outcomes]  # By link, target and workload; "" is all workloads.
    facts: Mapping[str, str] = field(default_factory=dict)
    is_finished: bool = True

    @cached_property
    def subjects(self) -> frozenset[tuple[str, str]]:
        """The links and targets that it tried."""
        return frozenset([*(key.subject for key in self.points), *(key[:2] for key in self.outcomes)])

    def is_direct(self, target: str) -> bool:
        return self.vpns.get(target) == DIRECT

    def on_links(self, names: Mapping[str, str]) -> "RunSummary":
        """With other names for its links."""
        return replace(
            self,
            links=tuple(names[link] for link in self.links),
            points={key._replace(link=names[key.link]): point for key, point in self.points.items()},
            outcomes={(names[key[0]], *key[1:]): outcomes for key, outcomes in self.outcomes.items()},
        )


def summarize(study: Study, run_id: str, started: datetime) -> RunSummary:
    info = next(iter(study.runs), None)
    facts = dict(environment_of(study)) | dict(_further_facts(study))
    # A target that ran on two data planes has two names in the study, and is one line here.
    renamed = study.given_names
    points = {
        Key(link.link, one.scope.label, one.metric.name, renamed[group.name]): _point(one, group)
        for link in study.links
        for one in _watched(link)
        for group in sorted(one.groups, key=lambda group: len(group.values))
    }
    outcomes: dict[tuple[str, str, str], Outcomes] = defaultdict(Outcomes)
    for trial in study.trials:
        for workload in ("", trial.workload):
            own_outcomes = outcomes[trial.link, renamed[trial.target], workload]
            setattr(own_outcomes, trial.status, getattr(own_outcomes, trial.status) + 1)
            own_outcomes.reason = own_outcomes.reason or trial.reason
    vpns = {trial.target: trial.vpn for trial in study.trials}
    return RunSummary(
        run_id,
        started,
        kind=(info.testbed if info else "", facts["topology"]),
        machines=(info.site_name, *(info.machines.get(role, "") for role in ("hub", "spoke")))
        if info
        else (),
        links=tuple(link.link for link in study.links),
        vpns={renamed[name]: vpns[name] for name in study.targets},
        points=points,
        outcomes=dict(outcomes),
        facts=facts,
        is_finished=not info or bool(info.finished),
    )


def _watched(link: LinkStudy) -> list[Comparison]:
    """What a report leads with, latency under load, idle loss, and every column of somebody's own table."""
    more = (
        one
        for one in link.main
        if one.metric.name not in METRICS
        or one.scope.kind == TABLE
        or (one.metric.name == "loss_pct" and family(one.scope.kind) == "latency")
    )
    every = dict.fromkeys([*link.headline, *link.of_role("loaded"), *more])
    return [one for one in every if one.metric.better or one.lacks_direction]


def _point(comparison: Comparison, group: Group) -> Point:
    trial, count = group.trials[0], len(group.values)
    return Point(
        comparison.metric,
        comparison.scope.kind,
        float(group.values.mean()),
        float(group.values.std(ddof=1)) / math.sqrt(count) if count > 1 else 0,
        float(group.values.min() if comparison.metric.better == "lower" else group.values.max()),
        group.work | {CPU_BASELINE: str(trial.details.get(CPU_BASELINE, DIRECT))},
        trial.number("rate_mbps"),
    )


def _further_facts(study: Study) -> Iterator[tuple[str, str]]:
    for info in study.runs:
        yield "site", info.site_name
        yield from ((role, info.machines[role]) for role in ("hub", "spoke") if role in info.machines)
        yield from ((f"{host.node} boot id", host.boot_id[:8]) for host in info.hosts)
    for link in study.links:
        if link.planned:
            settings = link.planned.model_dump(exclude={"name"}, exclude_none=True)
            if (text := _spelt(settings)) != link.link and link.link != "unshaped":
                yield f"link {link.link}", text
    for trial in study.trials:
        if trial.status == "ok":
            yield f"{trial.target} settings", _spelt(trial.settings)
            if implementation := trial.observed("implementation"):
                yield f"{trial.target} implementation", implementation
        for row in (own for own in map(trial.details.get, (ROW_FACTS, ROW_OTHERS)) if isinstance(own, dict)):
            yield from ((f"{trial.target} {name}", str(value)) for name, value in row.items())
    if stolen := [trial.metrics["steal_pct"] for trial in study.trials if "steal_pct" in trial.metrics]:
        is_felt = fmean(stolen) > _FELT_STEAL_PCT
        yield "CPU taken by the hypervisor", f"over {_FELT_STEAL_PCT}% of a core" if is_felt else HARMLESS
    if routes := [route for trial in study.trials if trial.is_direct and (route := _route(trial))]:
        yield "route", max(routes, key=routes.count)


def _spelt(settings: Mapping[str, object]) -> str:
    return ",".join(f"{name}={value}" for name, value in settings.items()) or "no settings"


def _route(trial: Trial) -> str:
    hops = trial.details.get("hops")
    addresses = (
        [hop.get("address") or "?" for hop in hops if isinstance(hop, dict)] if isinstance(hops, list) else []
    )
    return " > ".join(map(str, addresses))
