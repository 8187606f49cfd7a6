"""The time and the traffic that a run will take."""

from collections.abc import Iterable
from dataclasses import dataclass

from vpnbench.model.plan import Plan, Workload
from vpnbench.model.units import BITS_PER_MBIT
from vpnbench.runner.batches import is_sliced
from vpnbench.runner.pilot import pilot_workload
from vpnbench.runner.schedule import Visit
from vpnbench.runner.slicing import Slicing, scaled
from vpnbench.workloads.catalog import WORKLOADS

ASSUMED_RATE_BPS = 1e9
_VISIT_OVERHEAD_S = 0.4
_TRIAL_OVERHEAD_S = 0.2
_SLICED_OVERHEAD_S = 0.1  # It does not wait for iperf3 to report.
_DRAIN_S = 0.08  # After each slice.
_REQUESTS = 30  # To each node, for a trial or for bringing a target up.
# One tunnelled acknowledgement for every two full packets.
_ACKNOWLEDGEMENT_SHARE = 0.05


@dataclass
class Estimate:
    seconds: float = 0
    hub_sends: float = 0  # Bytes.
    spoke_sends: float = 0
    assumes_rate: bool = False


def trial_seconds(plan: Plan, workload: Workload, rtt_s: float = 0) -> float:
    overhead_s = _SLICED_OVERHEAD_S if is_sliced(plan, workload) else _TRIAL_OVERHEAD_S
    return _flowing_seconds(plan, workload, rtt_s) + overhead_s * (1 + (workload.peers or 0) / 2)


def _flowing_seconds(plan: Plan, workload: Workload, rtt_s: float) -> float:
    kind = WORKLOADS[workload.kind]
    if kind.share_of_link:
        workload = scaled(workload, plan.scaled, rtt_s)
    asked = plan.slices if is_sliced(plan, workload) else 1
    slicing = Slicing(workload, asked, bool(kind.share_of_link), rtt_s)
    if slicing.planned == 1:
        return kind.expected_seconds(workload)
    settling_s = slicing.warmup_s + (slicing.planned - 1) * slicing.least_settling_s
    return settling_s + workload.duration + slicing.planned * _DRAIN_S * kind.share_of_link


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
        # The way to a far node is taken to be as long as the path that is measured.
        rtt_s = 2 * visit.link.delay_ms / 1000 + control_round_trip_s
        seconds = control_round_trip_s * _REQUESTS * (1 + len(visit.workloads)) * visit.peers
        seconds += sum(trial_seconds(plan, workload, rtt_s) for workload in visit.workloads)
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
            forward = rate_bps / 8 * _flowing_seconds(plan, workload, rtt_s)
            back = forward * _ACKNOWLEDGEMENT_SHARE
            total.spoke_sends += back if kind.direction == "down" else forward
            total.hub_sends += back if kind.direction == "up" else forward
    return total
