"""The short first transfer that sets the `cpu` workload's rate."""

from collections.abc import Mapping

from vpnbench.model.link import Link
from vpnbench.model.plan import Plan, Workload
from vpnbench.model.run import Pilot
from vpnbench.workloads.catalog import needs_pilot
from vpnbench.workloads.tcp import TcpUp

_LONGEST_WARMUP_S = 2
_LONGEST_DURATION_S = 2


def pilot_workload(plan: Plan) -> Workload | None:
    """As long as a `cpu` trial, up to a few seconds; None if the plan has none."""
    paced = next((w for w in plan.workloads if needs_pilot(w)), None)
    if not paced:
        return None
    warmup, duration = min(paced.warmup, _LONGEST_WARMUP_S), min(paced.duration, _LONGEST_DURATION_S)
    return Workload(name="pilot", kind=TcpUp.kind, warmup=warmup, duration=duration)


def conclude(link: Link, throughput_mbps: Mapping[str, float]) -> Pilot:
    rate = min(throughput_mbps.values()) / 2 if throughput_mbps else None
    return Pilot(link=link.name, throughput_mbps=dict(throughput_mbps), cpu_rate_mbps=rate)
