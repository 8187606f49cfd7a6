"""Connecting, recovering and rekeying."""

from dataclasses import replace

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.experiments.variants import found, number, parameter
from vpnbench.analysis.study import Study
from vpnbench.wording.experiments.base import Experiment, curve, means, where

_EVENTS = {"restart": "a restart of the hub", "roam": "a change of the spoke's address"}


def resilience(study: Study) -> Experiment:
    timed = [*found(study, "connect_ms", "connect"), *found(study, "recover_ms", "recover")]
    findings = [f"{_occasion(one)}{where(study, one)}: {means(one.groups, 'ms')}." for one in timed]
    findings += (
        f"Probes lost during a rekey{where(study, one)}: {means(one.groups, '')}."
        for one in found(study, "lost_packets", "rekey")
    )
    curves = curve(
        "Until the first packet through",
        timed,
        "Event",
        lambda c: c.scope.label + where(study, c),
        is_log=True,
    )
    return Experiment("Resilience", findings, [replace(one, y_title="Time (ms)") for one in curves])


def _occasion(comparison: Comparison) -> str:
    if comparison.scope.kind == "connect":
        return "Time from connecting to the first packet through"
    event = _EVENTS.get(
        str(parameter(comparison, "event")), f"an outage of {number(comparison, 'outage'):g} s"
    )
    return f"Time until packets pass again after {event}"
