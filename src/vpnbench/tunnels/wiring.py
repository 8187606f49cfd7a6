"""What a testbed tells a tunnel."""

from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network

from vpnbench.hosts.network import endpoint
from vpnbench.nodes.node import End, Node

SiteNetworks = tuple[IPv4Network, IPv4Network]  # The hub's first.


@dataclass(frozen=True, kw_only=True)
class Addressing:
    """All that a config says of the network. The hub listens on one port, and spokes may dial another."""

    listen_port: int
    dial_address: str
    dial_port: int
    subnet: IPv4Network | IPv6Network
    site_networks: SiteNetworks | None = None

    @property
    def dialled(self) -> str:
        return endpoint(self.dial_address, self.dial_port)

    def address_of(self, number: int) -> str:
        """Inside the tunnel. The hub is number 0."""
        return str(self.subnet[1 + number])

    def side_of(self, number: int) -> list[IPv4Network | IPv6Network]:
        """All that a deployed tunnel joins at that end: its own address, and then its site."""
        return [ip_network(self.address_of(number)), *(self.site_networks or ())[number : number + 1]]


@dataclass(frozen=True)
class Site:
    """A network behind one end, which is its gateway, and the host there that makes the traffic."""

    gateway: End
    host: Node
    network: IPv4Network

    @property
    def gateway_address(self) -> str:
        return str(self.network[1])

    @property
    def host_address(self) -> str:
        return str(self.network[2])


@dataclass(frozen=True, kw_only=True)
class Wiring(Addressing):
    """Where a tunnel runs, and where its traffic begins and ends."""

    hub: End
    spokes: tuple[End, ...]
    link_mtu: int
    traffic_port: int  # A free port for a workload's server inside the tunnel.
    site_hosts: tuple[Node, ...] = ()  # The hub's first.
    blocks_pmtud: bool = False
    pings_reach_hub: bool = True  # Over the bare link they may end at a NAT router.
    may_roam: bool = False  # Whether the run will change a spoke's address.
    passes_fragments: bool = True
    is_hub_exposed: bool = True  # Whether the bare link reaches every port of the hub, or only one.
    admitted: tuple[IPv4Network, ...] | None = None  # The spokes' addresses. None if nobody else is in reach.

    @property
    def ends(self) -> tuple[End, ...]:
        return (self.hub, *self.spokes)

    @property
    def sites(self) -> dict[End, Site]:
        """By their gateways. There are none host to host."""
        parts = zip(self.ends, self.site_hosts, self.site_networks or (), strict=False)
        return {end: Site(end, host, network) for end, host, network in parts}

    @property
    def traffic_ends(self) -> tuple[Node, ...]:
        """The hub's first."""
        return self.site_hosts or tuple(end.tools for end in self.ends)

    def far_site(self, end: End) -> Site | None:
        return next((site for gateway, site in self.sites.items() if gateway is not end), None)

    def name_of(self, end: End) -> str:
        """In certificates and configs."""
        return f"end{self.ends.index(end)}"

    def inner_address(self, end: End) -> str:
        return self.address_of(self.ends.index(end))
