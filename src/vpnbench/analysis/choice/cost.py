"""What a rate or a monthly volume costs with each VPN, in cores and in money."""

import math
from dataclasses import dataclass, replace

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.groups import Group
from vpnbench.analysis.questions import Prices
from vpnbench.analysis.statistics.interval import Mean
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.metrics import CPU_COST
from vpnbench.model.source import TABLE
from vpnbench.model.units import GB_PER_MBIT


@dataclass(frozen=True)
class Cost:
    """What was not measured, or has no price, is None. A margin is half the width of a 95% interval."""

    target: str
    cores: float | None  # Both ends together, beyond the bare link's.
    cores_margin: float | None
    wire_overhead_pct: float | None
    cpu_per_month: float | None
    traffic_per_month: float | None
    is_beyond_measured: bool
    cpu_per_month_margin: float | None
    traffic_per_month_margin: float | None
    total_per_month: float | None  # Of all that has a price. None if a part of that was not measured.
    total_per_month_margin: float | None
    payload_gb_per_month: float


def costs(link: LinkStudy, prices: Prices | None) -> list[Cost]:
    return [_cost(link, target, prices) for target in link.rivals] if prices else []


def _cost(link: LinkStudy, target: str, prices: Prices) -> Cost:
    def groups(metric: str, *families: str) -> list[tuple[Comparison, Group]]:
        found = (one for family in families for one in link.find(metric, family))
        return [(one, group) for one in found if (group := one.group(target))]

    gb_per_s = prices.rate_mbps * GB_PER_MBIT
    cpu = next((group.mean for _, group in groups(CPU_COST, "cpu", TABLE)), None)
    rates = (link.lasting(one, group) for one, group in groups("throughput_mbps", "tcp", TABLE))
    # A benchmark that goes flat out overfills queues, and sends again what everyday traffic would not.
    overheads = groups("wire_overhead_pct", "cpu") or groups("wire_overhead_pct", "tcp", TABLE)
    overhead = min((group.mean for _, group in overheads), key=lambda mean: mean.value, default=None)
    cores = cpu and _scaled(replace(cpu, value=max(cpu.value, 0)), gb_per_s)
    wire_gb = overhead and _scaled(replace(overhead, value=100 + overhead.value), prices.payload_gb / 100)
    parts = [(cores, prices.core_per_month), (wire_gb, prices.per_gb)]
    for_cpu, for_traffic = (
        None if price is None or not amount else _scaled(amount, price) for amount, price in parts
    )
    priced = [
        part for part, (_, price) in zip((for_cpu, for_traffic), parts, strict=True) if price is not None
    ]
    return Cost(
        target=target,
        cores=cores.value if cores else None,
        cores_margin=cores.margin if cores else None,
        wire_overhead_pct=overhead.value if overhead else None,
        cpu_per_month=for_cpu.value if for_cpu else None,
        traffic_per_month=for_traffic.value if for_traffic else None,
        is_beyond_measured=next(rates, math.inf) < prices.rate_mbps,
        cpu_per_month_margin=for_cpu.margin if for_cpu else None,
        traffic_per_month_margin=for_traffic.margin if for_traffic else None,
        total_per_month=_total([part.value if part else None for part in priced]),
        # Both come from the same trials, so their errors may go the same way.
        total_per_month_margin=_total([part.margin if part else None for part in priced]),
        payload_gb_per_month=prices.payload_gb,
    )


def _scaled(mean: Mean, factor: float) -> Mean:
    return Mean(mean.n, mean.value * factor, None if mean.margin is None else mean.margin * factor)


def _total(parts: list[float | None]) -> float | None:
    return sum(part or 0 for part in parts) if parts and None not in parts else None
