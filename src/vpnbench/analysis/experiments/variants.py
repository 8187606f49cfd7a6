"""Pick out the comparisons and the targets that differ in just one thing."""

from collections.abc import Iterable

from pydantic import JsonValue

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.groups import Group, as_number
from vpnbench.analysis.study import Study
from vpnbench.model.base import grouped

_USUAL = (None, "udp", "ipv4", True)


def found(study: Study, metric: str, *kinds: str) -> list[Comparison]:
    return [one for one in study.comparisons if one.metric.name == metric and one.scope.kind in kinds]


def parameter(comparison: Comparison, name: str) -> JsonValue:
    return comparison.scope.trials[0].parameters.get(name)


def number(comparison: Comparison, name: str) -> float:
    return as_number(parameter(comparison, name))


def setting(group: Group, name: str) -> JsonValue:
    return group.trials[0].settings.get(name)


def is_about_mtu(study: Study) -> bool:
    links = [link for run in study.runs for link in run.plan.links]
    return (
        any(trial.kind == "path-mtu" for trial in study.trials)
        or len({(link.mtu, link.outer) for link in links}) > 1
    )


def is_about_clamping(study: Study) -> bool:
    is_blocked = any(link.blocks_pmtud for run in study.runs for link in run.plan.links)
    return is_blocked or any(trial.settings.get("clamp") is False for trial in study.trials)


def by_workload(study: Study, metric: str, *kinds: str) -> dict[str, list[Comparison]]:
    return grouped(found(study, metric, *kinds), lambda one: one.scope.label)


def couples(comparisons: Iterable[Comparison], key: str) -> list[tuple[Comparison, Group, Group]]:
    """Each VPN that sets a key, with its twin that differs only in leaving it at its usual value."""

    def rest(group: Group) -> object:
        trial = group.trials[0]
        return trial.vpn, {name: value for name, value in trial.settings.items() if name != key}

    return [
        (one, group, twins[0])
        for one in comparisons
        for group in one.rivals
        if setting(group, key) not in _USUAL
        if (twins := [g for g in one.groups if setting(g, key) in _USUAL and rest(g) == rest(group)])
    ]
