"""How far apart the machines are."""

from collections.abc import Mapping

from vpnbench.hosts.ping import FIRST_PATIENCE_S, SMALL_PACKET, echo
from vpnbench.model.plan import Plan
from vpnbench.nodes.node import Node
from vpnbench.runner.metering.reading import control_round_trip_s
from vpnbench.runner.planning.timing import Timetable
from vpnbench.runner.preflight import Skips
from vpnbench.testbeds.testbed import Testbed
from vpnbench.tunnels.settings import SERVER

_PINGS = 5


def measure_distances(plan: Plan, testbed: Testbed, skips: Skips, known: Mapping[str, float]) -> Timetable:
    """A link's first round trip stands for the whole run, so that its trials have one length."""
    control_s = control_round_trip_s(end.tools for end in testbed.ends(plan.direct))
    guessed, round_trips_s = Timetable(plan, control_s=control_s), dict(known)
    # A tunnel of the user's may end at another machine than the hub.
    elsewhere = (t for t in plan.targets if SERVER.of(t) and t.name not in skips.targets)
    others_s = [control_round_trip_s(end.tools for end in testbed.ends(target)) for target in elsewhere]
    for link in plan.links:
        if link.name not in known and link.name not in skips.links:
            wiring = testbed.wire(plan.direct, link)
            rtt_s = pinged_s(wiring.spokes[0].tools, wiring.dial_address) or guessed.round_trip_s(link)
            round_trips_s[link.name] = max([rtt_s, *others_s])
    return Timetable(plan, round_trips_s, control_s)


def pinged_s(spoke: Node, address: str) -> float | None:
    reply = echo(spoke, address, SMALL_PACKET, FIRST_PATIENCE_S, _PINGS)
    return reply.rtt_s if reply else None
