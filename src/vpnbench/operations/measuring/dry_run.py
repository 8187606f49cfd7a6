"""What a run would do, and what it would refuse of the user's own tunnels. The machines are only read."""

from collections.abc import Callable
from contextlib import ExitStack

from vpnbench.config.measuring import RunRequest
from vpnbench.errors import RefusalError, TrialError
from vpnbench.hosts.network import resolve
from vpnbench.model.machines import LOCAL, Machines
from vpnbench.model.plan import Plan, Target
from vpnbench.model.units import significant
from vpnbench.operations.measuring.run import preview
from vpnbench.runner.distances import pinged_s
from vpnbench.runner.metering.reading import control_round_trip_s
from vpnbench.runner.planning.timing import Timetable
from vpnbench.testbeds.machine import Machine, hub_name
from vpnbench.tunnels.catalog import tunnel_for
from vpnbench.tunnels.settings import SERVER
from vpnbench.user import tell

_Reach = Callable[[str, str], Machine]  # By its role and its destination.


def dry_run(request: RunRequest) -> list[str]:
    machines, lines = request.machines, preview(request, None)
    with ExitStack() as made:
        opened: dict[str, Machine] = {}

        def reach(role: str, destination: str) -> Machine:
            if destination not in opened:
                opened[destination] = made.enter_context(Machine(role, destination, machines))
            return opened[destination]

        _vet([target for target in request.plan.targets if target.is_users], machines, reach)
        if machines.is_remote and not (request.resumed and request.resumed.info.round_trips_s):
            try:
                return preview(request, _distances(request.plan, machines, reach))
            except (RefusalError, TrialError) as obstacle:
                tell(f"The round trip could not be measured: {str(obstacle).splitlines()[0].rstrip('.')}.")
    return lines


def _distances(plan: Plan, machines: Machines, reach: _Reach) -> Timetable:
    assert machines.spoke
    spoke = reach("spoke", machines.spoke)
    hub = reach("hub", machines.hub) if machines.hub and machines.hub != LOCAL else None
    control_s = control_round_trip_s(one.node for one in (spoke, hub) if one)
    address = resolve(spoke.node, name) if (name := hub_name(machines, hub, spoke)) else None
    rtt_s = (address and pinged_s(spoke.node, address)) or control_s
    tell(f"A round trip between the spoke and the hub takes {significant(1000 * rtt_s)} ms.")
    return Timetable(plan, {link.name: rtt_s + 2 * link.delay_ms / 1000 for link in plan.links}, control_s)


def _vet(targets: list[Target], machines: Machines, reach: _Reach) -> None:
    for target in targets:
        assert machines.spoke
        kind, spoke = tunnel_for(target), reach("spoke", machines.spoke).node
        far = SERVER.of(target) or machines.hub or LOCAL
        try:
            kind.choose_data_plane(target, spoke)
            kind.vet(target, spoke, reach("hub" if far == machines.hub else "server", far).node)
        except TrialError as obstacle:
            tell(f"A run would skip {target.name}: {obstacle}.")
