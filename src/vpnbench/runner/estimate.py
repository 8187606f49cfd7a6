"""The time and the traffic that a run will take."""

from collections.abc import Iterable
from dataclasses import dataclass

from vpnbench.model.plan import Plan, Workload
from vpnbench.model.units import BITS_PER_MBIT
from vpnbench.runner.pilot import pilot_workload
from vpnbench.runner.schedule import Visit
from vpnbench.workloads.catalog import WORKLOADS

ASSUMED_RATE_BPS = 1e9
_VISIT_OVERHEAD_S = 0.4
_TRIAL_OVERHEAD_S = 0.2
_REQUESTS = 30  # To each node, for a trial or for bringing a target up.
# One tunnelled acknowledgement for every two full packets.
_ACKNOWLEDGEMENT_SHARE = 0.05


@dataclass
class Estimate:
    seconds: float = 0
    hub_sends: float = 0  # Bytes.
    spoke_sends: float = 0
    assumes_rate: bool = False


def trial_seconds(workload: Workload) -> float:
    return WORKLOADS[workload.kind].expected_seconds(workload) + _TRIAL_OVERHEAD_S * (
        1 + (workload.peers or 0) / 2
    )


def pilot_visits(plan: Plan, piloted_links: Iterable[str] = ()) -> list[Visit]:
    """Round 0: each target once on each link that has had no pilot."""
    workload, done = pilot_workload(plan), set(piloted_links)
    if not workload:
        return []
    links = (link for link in plan.links if link.name not in done)
    return [Visit(0, link, target, (workload,)) for link in links for target in plan.targets]


def estimate(visits: Iterable[Visit], plan: Plan, control_round_trip_s: float = 0) -> Estimate:
    """Traffic is for targets that fill the link: its own rate, else an assumed one."""
    total = Estimate()
    for visit in visits:
        seconds = control_round_trip_s * _REQUESTS * (1 + len(visit.workloads)) * visit.peers
        seconds += sum(map(trial_seconds, visit.workloads))
        if plan.together:
            total.seconds += seconds / len(plan.targets)
        else:
            total.seconds += (
                seconds + _VISIT_OVERHEAD_S * (1 + visit.peers) / 2 + (plan.pause if visit.round else 0)
            )
        for workload in visit.workloads:
            kind = WORKLOADS[workload.kind]
            rate_bps = (kind.rate_of(workload) or 0) * BITS_PER_MBIT * visit.peers
            if not rate_bps:
                rate_bps = (visit.link.rate_bps or ASSUMED_RATE_BPS) * kind.share_of_link
                total.assumes_rate |= bool(rate_bps) and not visit.link.rate_bps
            forward = rate_bps / 8 * kind.expected_seconds(workload)
            back = forward * _ACKNOWLEDGEMENT_SHARE
            total.spoke_sends += back if kind.direction == "down" else forward
            total.hub_sends += back if kind.direction == "up" else forward
    return total
