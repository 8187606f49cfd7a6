"""What the Compose and SSH testbeds share: a link that vpnbench did not make, and must find out about."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv4Network

from vpnbench.errors import RefusalError, SkipError, TrialError, UnreachableError
from vpnbench.hosts.addressing import free_port, free_subnet, networks_in_use
from vpnbench.hosts.facts import read_facts
from vpnbench.hosts.network import default_interface, default_route, describe_interface, resolve, route_to
from vpnbench.hosts.ping import path_mtu
from vpnbench.hosts.software.tools import COMMON_TOOLS
from vpnbench.model.link import ETHERNET_MTU, Link
from vpnbench.model.machines import Machines, spoke_name
from vpnbench.model.plan import DIRECT, DIRECT_TARGET, Target
from vpnbench.model.run import Condition, HostFacts
from vpnbench.nodes.node import End, Node
from vpnbench.testbeds.machine import Machine
from vpnbench.testbeds.outlet import open_branch
from vpnbench.testbeds.sites import divided, open_site
from vpnbench.testbeds.testbed import Demands, Testbed
from vpnbench.tunnels.catalog import TUNNELS, VPN_TOOLS, tunnel_for
from vpnbench.tunnels.direct import Direct
from vpnbench.tunnels.own.observed import TUNNEL_INTERFACE_KINDS
from vpnbench.tunnels.settings import ADDRESS, INTERFACE, SERVER
from vpnbench.tunnels.wiring import Wiring

_LANE_PORTS = 10


@dataclass(frozen=True)
class Entrance:
    """How spokes get to one VPN on the hub."""

    listen_port: int
    dial_address: str
    dial_port: int


class RealLink(Testbed):
    def __init__(self, machines: Machines, targets: Sequence[Target], demands: Demands) -> None:
        super().__init__(demands)
        self._spokes: list[Machine] = []
        self._subnets: dict[int, IPv4Network] = {}
        self._chosen, self._targets = machines, targets
        self._machines: dict[str, Machine] = {}
        self._ends: dict[Target, tuple[End, End]] = {}
        self._site_hosts: dict[Node, Node] = {}  # By their gateways.
        self._carrier: Target | None = None  # The user's tunnel, if it is the only way to the hub.
        self._learnt = defaultdict[str, set[IPv4Network]](set)  # The spokes' addresses, by VPN.

    @property
    def _spoke(self) -> Machine | None:
        return next(iter(self._spokes), None)

    @abstractmethod
    def _hub_end(self, target: Target) -> End: ...

    @abstractmethod
    def _entrance(self, vpn: str) -> Entrance: ...

    @abstractmethod
    def _hub_machine(self) -> Machine:
        """Where the far end of a user's own tunnel is, unless the plan says otherwise."""

    @abstractmethod
    def _pings_reach_hub(self) -> bool: ...

    @property
    def _makes_sites(self) -> bool:
        return self._demands.has_sites and not self._carrier

    def obstacle(self, target: Target) -> str:
        if not self._carrier or target.is_users:
            return ""
        return (
            f"the spoke reaches the hub only through your tunnel {self._carrier.name}; to measure the bare "
            "link and other VPNs too, set HUB_ADDRESS to a public address that leads to the hub"
        )

    def admit(self, vpn: str, addresses: Iterable[str]) -> None:
        self._learnt[vpn].update(map(IPv4Network, addresses))

    def _open_spokes(self) -> None:
        self._spokes = [self._machine(spoke_name(n), spoke) for n, spoke in enumerate(self._chosen.spokes)]

    def _open_branches(self, hub_address: str) -> None:
        """The machines take the peers in turn."""
        names = [spoke_name(number) for number in range(max(self._demands.peers, len(self._spokes)))]
        self.branches = [
            open_branch(machine, hub_address, names[number :: len(self._spokes)], self._made)
            for number, machine in enumerate(self._spokes)
        ]
        self.conditions[Condition.SPOKE_IN_NAMESPACE] = ", ".join(machine.role for machine in self._spokes)
        if self._makes_sites:
            self._open_site(self.branches[0].spokes[0].node)

    def _open_site(self, gateway: Node) -> None:
        self._site_hosts[gateway] = open_site(gateway, self._made)

    def _spoke_end(self, target: Target, number: int = 0) -> End:
        if self.branches and not target.is_users:
            return self.branches[number % len(self.branches)].spokes[number // len(self.branches)]
        return self._machine_end(self._spokes[number], target)

    def _machine_end(self, machine: Machine, target: Target) -> End:
        far = ADDRESS.of(target) if tunnel_for(target).is_out_of_sight else None
        interface = route_to(machine.node, far or self._entrance(DIRECT).dial_address).interface
        # The hub itself may be reached through the tunnel that is to be measured.
        if interface == INTERFACE.of(target) and (default := default_route(machine.node)):
            interface = default.interface
        return End(machine.vpn_node(target), machine.node, interface)

    def exits(self) -> list[End]:
        return [self._machine_end(machine, DIRECT_TARGET) for machine in self._spokes] or super().exits()

    def check_link(self, link: Link) -> None:
        if link.is_ipv6:
            raise RefusalError(f"link {link.name!r}: {self.name} carries no IPv6.", "Use the lab.")
        if link.mtu and link.mtu > ETHERNET_MTU and (carried := self._carried_mtu(link.mtu)) < link.mtu:
            raise RefusalError(
                f"link {link.name!r}: the path from the spoke to the hub carries {carried} bytes at most.",
                "Use the lab, or machines with jumbo frames between them and --testbed ssh.",
            )
        own = next((target for target in self._targets if target.is_users), None)
        if own and not link.is_untouched:
            raise RefusalError(
                f"link {link.name!r} is set on a path of vpnbench's, which {own.name!r} does not pass.",
                "Leave out --link, or that target.",
            )
        for branch in self.branches:
            branch.check_link(link)

    def _machine(self, role: str, destination: str) -> Machine:
        if destination not in self._machines:
            self._machines[destination] = self._made.enter_context(Machine(role, destination, self._chosen))
            self._machines[destination].claim()
        return self._machines[destination]

    def _hub_address(self, name: str | None) -> str:
        assert self._spoke
        if not name or ":" in name or not (address := resolve(self._spoke.node, name)):
            seen = f"finds no IPv4 address for {name}" if name else "cannot tell the hub's address"
            raise RefusalError(
                f"the spoke {seen}.", "Set HUB_ADDRESS to the hub's public IPv4 address or name."
            )
        try:
            interface = route_to(self._spoke.node, address).interface
        except TrialError:
            raise UnreachableError(
                f"the spoke has no route to the hub's address, {address}.", "Set HUB_ADDRESS."
            ) from None
        if describe_interface(self._spoke.node, interface).kind in TUNNEL_INTERFACE_KINDS:
            if not self._chosen.hub_address:
                raise RefusalError(
                    f"the spoke reaches the hub's address, {address}, through another tunnel: {interface}.",
                    "Set HUB_ADDRESS to the hub's public address; or to this one, to measure in there.",
                )
            self.conditions[Condition.INSIDE_A_TUNNEL] = interface
        unseen = (target for target in self._targets if tunnel_for(target).is_out_of_sight)
        self._carrier = next((target for target in unseen if ADDRESS.of(target) == address), None)
        return address

    def ends(self, target: Target) -> tuple[End, End]:
        if not target.is_users and target.vpn not in TUNNELS:
            raise SkipError(f"{target.vpn} runs only in the lab")
        if target not in self._ends:
            hub = self._server_end(target) if target.is_users else self._hub_end(target)
            self._ends[target] = (hub, self._spoke_end(target))
        return self._ends[target]

    def _server_end(self, target: Target) -> End:
        if not self._spoke:
            return self._refuse_users_tunnel(target)
        server = self._machine("server", SERVER.of(target)) if SERVER.of(target) else self._hub_machine()
        return End(server.node, server.node, default_interface(server.node))

    def facts(self) -> list[HostFacts]:
        """One entry for each of hub, spoke and server, with the versions of every container on it."""
        by_name: dict[str, HostFacts] = {}
        ends = [*self.ends(DIRECT_TARGET), *(end for pair in self._ends.values() for end in pair)]
        ends += self.exits()[1:]
        for node in dict.fromkeys(node for end in ends for node in (end.tools, end.node)):
            facts = read_facts(node, (*COMMON_TOOLS, *VPN_TOOLS))
            known = by_name.setdefault(node.name, facts)
            known.versions = facts.versions | known.versions
        return list(by_name.values())

    def wire(self, target: Target, link: Link, peers: int = 1, lane: int = 0) -> Wiring:
        hub, spoke = self.ends(target)
        if peers > 1 and (target.is_users or not self._spokes):
            raise SkipError(
                "several peers need a VPN that vpnbench sets up, in the lab or on a spoke over SSH"
            )
        asked_mtu = link.mtu or ETHERNET_MTU
        link_mtu = asked_mtu if asked_mtu > ETHERNET_MTU else min(asked_mtu, self._path_mtu)
        for branch in self.branches:
            branch.set_link(link)
        entrance = self._entrance(DIRECT if target.is_users else target.vpn)
        has_sites = self._makes_sites and not target.is_users
        subnet, site_networks = divided(self._subnet(lane), has_sites)
        return Wiring(
            hub=hub,
            spokes=(spoke, *(self._spoke_end(target, number) for number in range(1, peers))),
            subnet=subnet,
            site_networks=site_networks,
            site_hosts=(self._site_hosts[hub.tools], self._site_hosts[spoke.tools]) if has_sites else (),
            blocks_pmtud=link.blocks_pmtud,
            link_mtu=link_mtu,
            traffic_port=free_port(hub.tools, Direct.default_port + _LANE_PORTS * lane, "tcp"),
            may_roam=self._demands.roams and bool(self.branches),
            is_hub_exposed=False,
            admitted=(*self._chosen.spoke_addresses, *(() if target.is_users else self._learnt[target.vpn])),
            passes_fragments=not self.branches,
            pings_reach_hub=not target.is_direct or self._pings_reach_hub(),
            **vars(entrance),
        )

    def _subnet(self, lane: int) -> IPv4Network:
        if lane not in self._subnets:
            nodes: list[Node] = [end.tools for end in (*self.ends(DIRECT_TARGET), *self.exits())]
            taken = [network for node in dict.fromkeys(nodes) for network in networks_in_use(node)]
            hub = IPv4Network(self._entrance(DIRECT).dial_address)
            self._subnets[lane] = free_subnet([*taken, hub, *self._subnets.values()])
        return self._subnets[lane]

    @cached_property
    def _path_mtu(self) -> int:
        """Jumbo frames must be asked for: a cloud's interface has them, and its way out does not."""
        return self._carried_mtu(ETHERNET_MTU)

    def _carried_mtu(self, most: int) -> int:
        hub, spoke = self.ends(DIRECT_TARGET)[0], self.exits()[0]
        most = min(most, *(describe_interface(end.tools, end.link_interface).mtu for end in (hub, spoke)))
        return path_mtu(spoke.tools, self._entrance(DIRECT).dial_address, most)
