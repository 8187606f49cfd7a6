"""A check, for node_exporter's textfile collector."""

import re
import time

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from vpnbench.analysis.trend.check import Check
from vpnbench.model.metrics import CORE, Metric

# Prometheus wants base units. For each of ours: the ending of a name, and the factor.
_UNITS = {
    "Mbit/s": ("bytes_per_second", 1e6 / 8),
    "ms": ("seconds", 1e-3),
    "s": ("seconds", 1),
    "%": ("ratio", 0.01),
    CORE: ("cores", 0.01),
    "MB": ("bytes", 1e6),
    "CPU-s/GB": ("seconds_per_byte", 1e-9),
}


def of_failure(site: str) -> bytes:
    return to_prometheus(Check(0), site)


def to_prometheus(check: Check, site: str) -> bytes:
    """What this check did not measure is left out, so that no old figure passes for a new one."""
    registry, gauges = CollectorRegistry(), dict[str, Gauge]()

    def put(name: str, meaning: str, value: float | None, **labels: str) -> None:
        if value is not None:
            if name not in gauges:
                gauges[name] = Gauge(f"vpnbench_{name}", meaning, ["site", *labels], registry=registry)
            gauges[name].labels(site=site, **labels).set(value)

    is_complete = bool(check.runs) and not (check.gaps or check.unreached)
    put(
        "alarm",
        "1 if the last check raised an alarm, or was incomplete.",
        check.status == "alarm" or not is_complete,
    )
    put("check_complete", "1 if the last check ended with no error, and lacked nothing.", is_complete)
    put("check_timestamp_seconds", "When the last check ended.", round(time.time()))
    if check.runs or check.unreached:
        put(
            "reachable", "1 if the last check reached its machines and could make a run.", not check.unreached
        )
    if check.unreached or not check.runs:
        return generate_latest(registry)
    put("history_runs", "Earlier runs that the newest was judged against.", check.earlier_runs)
    missing = {(one.link, one.target, ""): one.outcomes for one in check.outages if one.is_missing}
    for (link, target, workload), own in {**check.runs[-1].outcomes, **missing}.items():
        if not workload and (own.ok or own.failed or any(one.target == target for one in check.outages)):
            put(
                "target_up",
                "1 if any trial of the target was measured.",
                bool(own.ok),
                target=target,
                link=link,
            )
    for figure in check.figures:
        key, (name, factor) = figure.key, _in_base_unit(figure.metric)
        labels = {"target": key.target, "workload": key.workload, "link": key.link}
        meaning = figure.metric.title
        if key in check.runs[-1].points:
            put(name, f"{meaning}: the mean of the newest run.", figure.newest * factor, **labels)
        if (normal := figure.normal) is not None:
            put(
                f"normal_{name}",
                f"{meaning}: what earlier runs show to be normal.",
                normal * factor,
                **labels,
            )
            if figure.may_alarm and figure.verdict != "not measured":
                put(
                    "regression",
                    "1 if the figure has become worse.",
                    figure.is_regression,
                    metric=key.metric,
                    **labels,
                )
    return generate_latest(registry)


def _in_base_unit(metric: Metric) -> tuple[str, float]:
    if metric.unit not in _UNITS:
        return re.sub("_per_s$", "_per_second", metric.name), 1
    ending, factor = _UNITS[metric.unit]
    return f"{re.sub('_(mbps|ms|s|pct|mb|s_per_gb)$', '', metric.name)}_{ending}", factor
