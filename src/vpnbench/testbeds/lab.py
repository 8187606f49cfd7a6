"""The embedded testbed: a hub, a router that is the link, and a spoke, each a network namespace."""

from ipaddress import IPv4Network, IPv6Network

from vpnbench.hosts.facts import read_facts
from vpnbench.hosts.network import batch
from vpnbench.hosts.software.tools import COMMON_TOOLS, LINK_TOOLS, NAMESPACE_TOOLS
from vpnbench.model.link import ETHERNET_MTU, Link
from vpnbench.model.machines import spoke_name
from vpnbench.model.plan import Target
from vpnbench.model.run import HostFacts
from vpnbench.nodes.namespace import FirstNamespace, Privilege
from vpnbench.nodes.nested import nested
from vpnbench.nodes.node import End
from vpnbench.testbeds.branch import INTERFACE, UPLINK, Branch, connect, connect6, serve6
from vpnbench.testbeds.sites import divided, open_site
from vpnbench.testbeds.testbed import Demands, Testbed
from vpnbench.tunnels.catalog import VPN_TOOLS, tunnel_for
from vpnbench.tunnels.direct import Direct
from vpnbench.tunnels.wiring import Wiring

LAB_TOOLS = (*COMMON_TOOLS, *LINK_TOOLS, *NAMESPACE_TOOLS)

# From the ranges set aside for benchmarks (RFC 2544 and 5180). No namespace has a route to the outside.
_HUB_NETWORK, _HUB_NETWORK6 = IPv4Network("198.18.1.0/24"), IPv6Network("2001:2:0:1::/64")
_ONE_SPOKE = Demands()
_PORT_STEP = 10  # VPNs may have neighbouring ports.


class Lab(Testbed):
    name = "lab"
    has_port_for_each = True

    def __init__(self, privilege: Privilege, demands: Demands = _ONE_SPOKE) -> None:
        super().__init__(demands)
        self.privilege = privilege
        # For each VPN, the order in which its lanes were first used.
        self._lanes: dict[str, dict[int, int]] = {}

    def _build(self) -> None:
        self.router = router = self._made.enter_context(FirstNamespace("router", self.privilege))
        hub, spoke = (self._made.enter_context(router.sibling(name)) for name in ("hub", "spoke"))
        batch(
            router,
            f"link add name {UPLINK} type veth peer name {INTERFACE} netns {hub.network_pid}",
            f"address add {_HUB_NETWORK[1]}/24 dev {UPLINK}",
            f"link set dev {UPLINK} up",
        )
        connect(hub, f"{_HUB_NETWORK[2]}/24", str(_HUB_NETWORK[1]))
        more = [self._made.enter_context(nested(spoke_name(n), spoke)) for n in range(1, self._demands.peers)]
        self.branches = [Branch(router, [spoke, *more], (hub, INTERFACE))]
        self.hub, self.spoke = End(hub, hub, INTERFACE), self.branches[0].spokes[0]
        gateways = (hub, spoke) if self._demands.has_sites else ()
        self._site_hosts = tuple(open_site(gateway, self._made) for gateway in gateways)

    def facts(self) -> list[HostFacts]:
        tools = (*LAB_TOOLS, *VPN_TOOLS)
        facts = read_facts(self.hub.node, tools)
        return [facts, facts.model_copy(update={"node": self.spoke.node.name})]

    def ends(self, target: Target) -> tuple[End, ...]:
        return self._refuse_users_tunnel(target) if target.is_users else (self.hub, self.spoke)

    def check_link(self, link: Link) -> None:
        self.branches[0].check_link(link)

    def wire(self, target: Target, link: Link, peers: int = 1, lane: int = 0) -> Wiring:
        if self.branches[0].set_link(link) and link.is_ipv6:
            serve6(self.router, UPLINK, f"{_HUB_NETWORK6[1]}/64")
            connect6(self.hub.node, f"{_HUB_NETWORK6[2]}/64", str(_HUB_NETWORK6[1]))
        lanes = self._lanes.setdefault(target.vpn, {})
        port = tunnel_for(target).default_port + _PORT_STEP * (
            lanes.setdefault(lane, len(lanes)) if lane else 0
        )
        subnet, site_networks = divided(IPv4Network(f"198.19.{lane}.0/24"), self._demands.has_sites)
        return Wiring(
            hub=self.hub,
            spokes=tuple(self.branches[0].spokes[:peers]),
            listen_port=port,
            dial_address=str((_HUB_NETWORK6 if link.is_ipv6 else _HUB_NETWORK)[2]),
            dial_port=port,
            subnet=subnet,
            site_networks=site_networks,
            site_hosts=self._site_hosts,
            blocks_pmtud=link.blocks_pmtud,
            link_mtu=link.mtu or ETHERNET_MTU,
            traffic_port=Direct.default_port + lane,
            may_roam=self._demands.roams,
        )
