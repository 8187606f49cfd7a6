"""How far apart the machines are, and the times that follow from that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from vpnbench.hosts.ping import FIRST_PATIENCE_S, SMALL_PACKET, echo
from vpnbench.model.line import Sustained
from vpnbench.model.link import LONG_PATH_S, Link
from vpnbench.model.plan import Plan, Workload
from vpnbench.nodes.node import Node
from vpnbench.runner.metering.reading import control_round_trip_s
from vpnbench.runner.preflight import Skips
from vpnbench.testbeds.testbed import Testbed
from vpnbench.tunnels.settings import SERVER
from vpnbench.workloads.catalog import WORKLOADS

_PINGS = 5


@dataclass(frozen=True)
class Distances:
    round_trips_s: Mapping[str, float] = field(default_factory=dict)  # By link, as measured.
    control_s: float = 0  # To the hub and to the spoke, summed.
    sustained: Sequence[Sustained] = ()

    def round_trip_s(self, link: Link) -> float:
        """Until it is measured, the way to a far node is taken to be as long as the path."""
        return self.round_trips_s.get(link.name, 2 * link.delay_ms / 1000 + self.control_s)

    def is_long(self, link: Link) -> bool:
        return self.round_trip_s(link) >= LONG_PATH_S


UNMEASURED = Distances()


def measure_distances(plan: Plan, testbed: Testbed, skips: Skips, known: Mapping[str, float]) -> Distances:
    """A link's first round trip stands for the whole run, so that its trials have one length."""
    control_s = control_round_trip_s(end.tools for end in testbed.ends(plan.direct))
    guessed, round_trips_s = Distances({}, control_s), dict(known)
    # A tunnel of the user's may end at another machine than the hub.
    elsewhere = (t for t in plan.targets if SERVER.of(t) and t.name not in skips.targets)
    others_s = [control_round_trip_s(end.tools for end in testbed.ends(target)) for target in elsewhere]
    for link in plan.links:
        if link.name not in known and link.name not in skips.links:
            wiring = testbed.wire(plan.direct, link)
            rtt_s = pinged_s(wiring.spokes[0].tools, wiring.dial_address) or guessed.round_trip_s(link)
            round_trips_s[link.name] = max([rtt_s, *others_s])
    return Distances(round_trips_s, control_s)


def pinged_s(spoke: Node, address: str) -> float | None:
    reply = echo(spoke, address, SMALL_PACKET, FIRST_PATIENCE_S, _PINGS)
    return reply.rtt_s if reply else None


def scaled(workload: Workload, keys: tuple[str, ...], rtt_s: float) -> Workload:
    """With each of these times long enough for such a path."""
    least = WORKLOADS[workload.kind].least_times(rtt_s) if rtt_s >= LONG_PATH_S else {}
    return workload.model_copy(
        update={key: max(getattr(workload, key), least[key]) for key in keys if key in least}
    )
