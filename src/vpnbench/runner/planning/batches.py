"""Which of a round's visits have their tunnels up together, so that their trials can take turns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vpnbench.model.plan import Plan, Target, Workload
from vpnbench.runner.planning.schedule import Visit
from vpnbench.runner.planning.slicing import MOST_TARGETS
from vpnbench.tunnels.catalog import tunnel_for
from vpnbench.workloads.catalog import WORKLOADS

_LANES = 250


def is_sliced(plan: Plan, workload: Workload) -> bool:
    return plan.slices != 1 and not plan.together and WORKLOADS[workload.kind].can_be_sliced


def lane_of(plan: Plan, target: Target) -> int:
    """`direct` keeps the first lane, whose port is the one that the hub's side lets in."""
    has_lanes = plan.together or any(is_sliced(plan, workload) for workload in plan.workloads)
    return 1 + plan.targets.index(target) % _LANES if has_lanes and not target.is_direct else 0


def with_workloads(plan: Plan, visits: Sequence[Visit], sliced: bool) -> Iterator[Visit]:
    for visit in visits:
        if own := tuple(workload for workload in visit.workloads if is_sliced(plan, workload) == sliced):
            yield replace(visit, workloads=own)


def batches(plan: Plan, visits: Sequence[Visit], has_port_for_each: bool) -> list[list[Visit]]:
    """Without a port for each target, the hub has one for each VPN."""

    def clash(a: Target, b: Target) -> bool:
        if not (tunnel_for(a).tolerates_others(a) and tunnel_for(b).tolerates_others(b)):
            return True
        shares_port = a.vpn == b.vpn and not (a.is_users or b.is_users)
        has_own_port = has_port_for_each and tunnel_for(a).default_port
        return lane_of(plan, a) == lane_of(plan, b) or (shares_port and not has_own_port)

    found: list[list[Visit]] = []
    for visit in visits:
        roomy = (batch for batch in found if len(batch) < MOST_TARGETS)
        batch = next((own for own in roomy if not any(clash(visit.target, v.target) for v in own)), None)
        if batch:
            batch.append(visit)
        else:
            found.append([visit])
    return found
