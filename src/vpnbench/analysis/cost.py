"""What a rate costs with each VPN, in cores and in money."""

from dataclasses import dataclass

from vpnbench.analysis.interval import Mean
from vpnbench.analysis.questions import Prices
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.units import BITS_PER_MBIT, BYTES_PER_GB

_MONTH_S = 730 * 3600


@dataclass(frozen=True)
class Cost:
    """What was not measured, or has no price, is None."""

    target: str
    cores: float | None  # Both ends together, beyond the bare link's.
    cores_margin: float | None
    wire_overhead_pct: float | None
    cpu_per_month: float | None
    traffic_per_month: float | None
    is_beyond_measured: bool


def costs(link: LinkStudy, prices: Prices | None) -> list[Cost]:
    return [_cost(link, target, prices) for target in link.rivals] if prices else []


def _cost(link: LinkStudy, target: str, prices: Prices) -> Cost:
    def first(metric: str, *families: str) -> Mean | None:
        groups = (one.group(target) for family in families for one in link.find(metric, family))
        return next((group.mean for group in groups if group), None)

    gb_per_s = prices.rate_mbps * BITS_PER_MBIT / 8 / BYTES_PER_GB
    cpu, rate = first("cpu_s_per_gb", "cpu"), first("throughput_mbps", "tcp")
    # At the `cpu` workload's steady rate there are next to no retransmits in it.
    overhead = first("wire_overhead_pct", "cpu", "tcp")
    cores = max(cpu.value, 0) * gb_per_s if cpu else None
    payload_gb = gb_per_s * _MONTH_S if prices.gb_per_month is None else prices.gb_per_month
    wire_gb = payload_gb * (1 + overhead.value / 100) if overhead else None
    return Cost(
        target=target,
        cores=cores,
        cores_margin=cpu.margin * gb_per_s if cpu and cpu.margin is not None else None,
        wire_overhead_pct=overhead.value if overhead else None,
        cpu_per_month=None
        if cores is None or prices.core_per_month is None
        else cores * prices.core_per_month,
        traffic_per_month=None if wire_gb is None or prices.per_gb is None else wire_gb * prices.per_gb,
        is_beyond_measured=bool(rate and rate.value < prices.rate_mbps),
    )
