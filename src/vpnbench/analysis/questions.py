"""What the user asks of an analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from vpnbench.model.metrics import Weights
from vpnbench.model.units import GB_PER_MBIT
from vpnbench.workloads.catalog import WEIGHED

_MONTHLY_GB_PER_MBPS = 730 * 3600 * GB_PER_MBIT
# Only what a run measured shares the weight.
READY_WEIGHTS: dict[str, Mapping[str, float]] = {
    use.replace("_", "-"): {role: getattr(one.weights, use) for role, one in WEIGHED.items()}
    for use in Weights._fields
}


@dataclass(frozen=True)
class Prices:
    given_rate_mbps: float | None  # By default the volume, spread evenly.
    core_per_month: float | None = None
    per_gb: float | None = None
    gb_per_month: float | None = None  # By default the rate, all month long.

    @property
    def rate_mbps(self) -> float:
        if self.given_rate_mbps is None:
            return self.payload_gb / _MONTHLY_GB_PER_MBPS
        return self.given_rate_mbps

    @property
    def payload_gb(self) -> float:
        if self.gb_per_month is None:
            return (self.given_rate_mbps or 0) * _MONTHLY_GB_PER_MBPS
        return self.gb_per_month


@dataclass(frozen=True)
class Questions:
    metrics: tuple[str, ...] = ()
    margin: float = 0.05
    better: Literal["higher", "lower"] | None = None  # For a table's own metrics.
    weights: Mapping[str, float] = field(default_factory=lambda: READY_WEIGHTS["default"])
    needs: Mapping[str, float] = field(default_factory=dict)
    prices: Prices | None = None
    peer_rate_mbps: float | None = None
    asked: Mapping[str, str] = field(default_factory=dict)  # The text of those four, which a run stores.

    @property
    def rate_mbps(self) -> float | None:
        """The rate that the user will carry, if they said."""
        return max(self.needs.get("rate", 0), self.prices.rate_mbps if self.prices else 0) or None
