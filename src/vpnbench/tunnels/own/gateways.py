"""A site-to-site tunnel that the user already has, seen from two hosts behind its gateways."""

from ipaddress import IPv4Address

from vpnbench.errors import RefusalError, TrialError, UnreachableError
from vpnbench.hosts.network import addresses, describe_interface, route_to
from vpnbench.hosts.ping import path_mtu
from vpnbench.model.link import ETHERNET_MTU
from vpnbench.model.plan import DataPlane, Target
from vpnbench.model.trial import EndFacts
from vpnbench.nodes.node import End, Node
from vpnbench.tunnels.own.interface import ENCRYPTS, Own
from vpnbench.tunnels.own.observed import TUNNEL_INTERFACE_KINDS
from vpnbench.tunnels.settings import ADDRESS, MTU, SERVER


class OwnGateways(Own):
    """Its ends are the hosts. vpnbench never touches the gateways, and sees nothing of them."""

    settings = (MTU, ADDRESS, SERVER, ENCRYPTS)
    is_out_of_sight = True
    _has_mtu = False

    @classmethod
    def choose_data_plane(cls, target: Target, node: Node) -> DataPlane:
        return "none"

    @classmethod
    def vet(cls, target: Target, spoke: Node, server: Node) -> None:
        address, name = ADDRESS.of(target), target.name
        if IPv4Address(address) not in (one.ip for one in addresses(server)):
            raise RefusalError(
                f"{name}: the {server.name} does not have the address {address}, to serve the trials at.",
                "Name the host that has it with --hub, with CONF_SERVER, or with the target's `server`.",
            )
        try:
            route = route_to(spoke, address)
        except TrialError:
            raise UnreachableError(
                f"{name}: the spoke has no route to {address}.", "Route the far site through its gateway."
            ) from None
        if describe_interface(spoke, route.interface).kind in TUNNEL_INTERFACE_KINDS:
            raise RefusalError(
                f"{name}: the spoke has this tunnel's interface, {route.interface}, so it is a gateway.",
                f"Name a host behind it, or measure host to host with --tunnel {route.interface}={address}.",
            )
        if not route.gateway:
            raise RefusalError(
                f"{name}: {address} is on the spoke's own network, with no gateway in between.",
                "Give the address of a host in the other site.",
            )

    def _connect(self) -> None:
        """Only probes can tell the tunnel's MTU from here."""
        if not (self._fixed_mtu or self._has_mtu):
            spoke = self.wiring.spokes[0]
            most = min(describe_interface(spoke.tools, spoke.link_interface).mtu, ETHERNET_MTU)
            self.mtu, self._has_mtu = path_mtu(spoke.tools, self.far_address, most), True

    def _observe_ends(self) -> list[EndFacts]:
        return []

    def _find_users_daemons(self) -> dict[End, int]:
        return {}

    def device(self, end: End) -> None:
        return None

    def counters(self, spoke: End) -> None:
        return None
