"""What the user asks of an analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

ROLES = ("throughput", "latency", "cpu")
READY_WEIGHTS: dict[str, Mapping[str, float]] = {
    name: dict(zip(ROLES, weights, strict=True))
    for name, weights in {
        "default": (0.5, 0.3, 0.2),
        "bulk": (0.8, 0.05, 0.15),
        "interactive": (0.2, 0.7, 0.1),
        "small-device": (0.25, 0.15, 0.6),
    }.items()
}


@dataclass(frozen=True)
class Prices:
    rate_mbps: float
    core_per_month: float | None = None
    per_gb: float | None = None
    gb_per_month: float | None = None  # By default the rate, all month long.


@dataclass(frozen=True)
class Questions:
    metrics: tuple[str, ...] = ()
    margin: float = 0.05
    better: Literal["higher", "lower"] | None = None  # For a table's own metrics.
    weights: Mapping[str, float] = field(default_factory=lambda: READY_WEIGHTS["default"])
    needs: Mapping[str, float] = field(default_factory=dict)
    prices: Prices | None = None
    peer_rate_mbps: float | None = None
