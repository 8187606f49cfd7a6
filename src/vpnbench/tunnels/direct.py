"""The bare link, measured like any other target."""

from vpnbench.errors import SkipError
from vpnbench.model.plan import DIRECT, Target
from vpnbench.model.trial import EndFacts
from vpnbench.nodes.node import End
from vpnbench.tunnels.tunnel import Destination, Tunnel
from vpnbench.tunnels.wiring import Wiring


class Direct(Tunnel):
    vpn = DIRECT
    place = 10
    colour = "#666666"
    default_port = 5201
    default_mtu = 1500
    overhead = 0
    data_planes = ("none",)
    joins_sites = True
    protocols = ("tcp", "udp")

    def __init__(self, target: Target, wiring: Wiring) -> None:
        super().__init__(target, wiring)
        self.mtu = wiring.link_mtu

    @classmethod
    def listens_to(cls, target: Target) -> tuple[str, ...]:
        return cls.protocols

    @property
    def destination(self) -> Destination:
        wiring = self.wiring
        anywhere = "::" if ":" in wiring.dial_address else "0.0.0.0"
        return Destination(wiring.dial_address, wiring.dial_port, anywhere, wiring.listen_port)

    def _check_carried(self) -> None:
        if self.wiring.sites and ":" in self.wiring.dial_address:
            raise SkipError("the sites' networks are IPv4, which a bare IPv6 link does not carry")

    def _observe(self, end: End) -> EndFacts:
        return EndFacts(node=end.node.name, data_plane="none", mtu=self.mtu)

    def counters(self, spoke: End) -> None:
        return None
