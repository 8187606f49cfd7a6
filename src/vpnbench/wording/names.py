"""What things are called, one by one and in lists."""

from collections.abc import Iterable

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.groups import Scope, with_variant
from vpnbench.model.metrics import Metric
from vpnbench.model.source import TABLE
from vpnbench.model.units import BYTES_PER_GB, BYTES_PER_MB, significant
from vpnbench.tunnels.catalog import TUNNELS
from vpnbench.workloads.catalog import family

_ROLE_NAMES = {"throughput": "Throughput", "latency": "Idle latency", "cpu": "CPU per GB"}
_SIZES, _SIZE_UNITS = ("size", "window"), ((BYTES_PER_GB, "GB"), (BYTES_PER_MB, "MB"), (1000, "kB"))
_LARGEST_IN_BYTES = 9999  # A packet's size stays in bytes.


def listing(names: Iterable[str], most: int | None = None, between: str = "") -> str:
    """`a, b and c`, or joined by `between`. Well past `most`, the rest are only counted."""
    own = list(names)
    if most and own[most + 1 :]:
        own[most:] = ["and " * bool(between) + f"{len(own) - most} more"]
    return between.join(own) if between else ", ".join([*own[:-2], " and ".join(own[-2:])])


def name_of(target: str) -> str:
    """In a sentence. A name that the user gave stays as it is."""
    return TUNNELS[target].title if target in TUNNELS else target


def rate_of(*mbps: float) -> str:
    """One rate, or a range."""
    scale, unit, digits = (1000, "Gbit/s", 2) if min(mbps) >= 1000 else (1, "Mbit/s", 3)
    return f"{' to '.join(dict.fromkeys(significant(one / scale, digits) for one in mbps))} {unit}"


def value_of(parameter: str, value: str) -> str:
    if parameter in _SIZES and value.isdecimal() and (count := float(value)) > _LARGEST_IN_BYTES:
        return next(f"{count / scale:g} {unit}" for scale, unit in _SIZE_UNITS if count >= scale)
    return value


def workload_of(scope: Scope) -> str:
    """For a sentence. Its label, which tables show, has sizes in bytes."""
    return with_variant(scope.workload, {name: value_of(name, text) for name, text in scope.variant.items()})


def place_of(scope: Scope) -> str:
    """What follows a figure's name in a sentence."""
    return {TABLE: "", "latency": " on the idle path"}.get(scope.label, f" in {workload_of(scope)}")


def title_of(metric: Metric, kind: str, label: str) -> str:
    """Of a metric in the workload that has this kind and label."""
    if metric.label and family(kind) in ("latency", "cpu") and metric.role in _ROLE_NAMES and label == kind:
        return "Mean idle latency" if metric.stands_in_for else _ROLE_NAMES[metric.role]
    if metric.role == "latency" and metric.label and family(kind) == "tcp":
        return f"{'Mean latency' if metric.stands_in_for else 'Latency'} under load, {label}"
    is_plain = label == TABLE or (metric.label and label == metric.role)
    return metric.title if is_plain else f"{metric.title}, {label}"


def subject(comparison: Comparison) -> str:
    """For a table."""
    return title_of(comparison.metric, comparison.scope.kind, comparison.scope.label)


def topic(comparison: Comparison) -> str:
    """For a sentence."""
    return title_of(comparison.metric, comparison.scope.kind, workload_of(comparison.scope))


def noun_of(metric: Metric) -> str:
    """Inside a sentence, where only an abbreviation keeps its capitals."""
    if metric.role in ("throughput", "latency", "loss"):
        return metric.role
    label = metric.label
    return (label[0].lower() + label[1:] if label[1:2].islower() else label) or metric.name
