"""A hub of containers, one for each VPN. The spoke is a machine reached over SSH, or containers too."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress

from vpnbench.errors import RefusalError
from vpnbench.hosts.counters.nic import throttled_packets
from vpnbench.hosts.docker import Engine, image_name, on_host_network, remove_leftovers, site_service
from vpnbench.hosts.network import addresses, batch, default_interface, default_route, interface_with
from vpnbench.model.link import ETHERNET_MTU, Link
from vpnbench.model.machines import LOCAL, Machines
from vpnbench.model.plan import DIRECT, DIRECT_TARGET, Target
from vpnbench.model.run import Condition
from vpnbench.nodes.node import End, Node
from vpnbench.testbeds import shaping
from vpnbench.testbeds.containers import is_address_here, is_free_here, running
from vpnbench.testbeds.machine import Machine, hub_name
from vpnbench.testbeds.ports import HUB_PORTS, HubPort, choose_port, port_setting
from vpnbench.testbeds.real_link import Entrance, RealLink
from vpnbench.testbeds.sites import plug_in, site_name
from vpnbench.testbeds.testbed import Demands
from vpnbench.tunnels.catalog import TUNNELS
from vpnbench.tunnels.wiring import Wiring

_FIRST_OPEN_PORT = 1024
_DOCKER_INTERFACE = "eth0"
_INNER_INTERFACE, _OUTER_INTERFACE = "link0", "outer"
# The two ports of the bridge that stands in for the lab's router.
_SIDES = ("toward-spoke", "toward-hub")


def images_for(targets: Sequence[Target]) -> list[str]:
    return list(
        dict.fromkeys(
            [*(target.vpn for target in targets if not target.is_users and target.vpn in TUNNELS), DIRECT]
        )
    )


class Compose(RealLink):
    name = "compose"

    def __init__(
        self, engine: Engine, machines: Machines, targets: Sequence[Target], demands: Demands
    ) -> None:
        super().__init__(machines, targets, demands)
        self._engine, self._vpns = engine, images_for(targets)
        self._links: dict[str, Link] = {}
        self.has_firewalls = bool(machines.spoke)

    def _build(self) -> None:
        machines = self._chosen
        self._open_spokes()
        if self._spoke:
            self._address = self._hub_address(hub_name(machines, None, self._spoke))
        if self._spoke and (self._demands.outgrow(len(self._spokes)) or self._makes_sites):
            self._open_branches(self._address)
        self._shapes_links = self._demands.shapes and not self.branches
        # A real line that nothing is put on has its own wire and cards.
        self._makes_wire = self._shapes_links or not self._spoke
        remove_leftovers()
        wanted = [port for port in HUB_PORTS.values() if port.vpn in self._vpns]
        self._ports = {port.setting: self._choose_port(port) for port in wanted}
        # A spoke container needs no published port, so none is opened to the network.
        variables = {name: str(port) for name, port in self._ports.items()}
        variables["PUBLISH_ON"] = "0.0.0.0" if machines.spoke else "127.0.0.1"
        published: dict[str, list[str]] = {vpn: [] for vpn in self._vpns}
        for port in wanted:
            mapping = f"{variables['PUBLISH_ON']}:{self._ports[port.setting]}:{port.usual}"
            published[port.vpn] += (f"{mapping}/{protocol}" for protocol in port.protocols)
        roles = {service: "hub" for vpn in self._vpns for service in (f"{vpn}-node", _tools_service(vpn))}
        if not machines.spoke:
            roles |= {_spoke_service(vpn): "spoke" for vpn in self._vpns}
        gateways = {f"{vpn}-node": _tools_service(vpn) for vpn in self._vpns if self._makes_sites}
        if gateways and not machines.spoke:
            gateways[_spoke_service(DIRECT)] = _spoke_service(DIRECT)
        roles |= {site_service(gateway): site_name(roles[gateway]) for gateway in gateways}
        self._nodes = self._made.enter_context(running(self._engine, machines, roles, variables, published))
        for gateway, tools in gateways.items():
            host = self._site_hosts[self._nodes[tools]] = self._nodes[site_service(gateway)]
            plug_in(host, self._nodes[tools])
        if self._makes_wire:
            for vpn in self._vpns:
                _insert_wire(self._nodes[_tools_service(vpn)], has_router=True)
        if not self._spoke:
            _insert_wire(self._nodes[_spoke_service(DIRECT)], has_router=False)
            spoke = addresses(self._nodes[_spoke_service(DIRECT)], _INNER_INTERFACE)[0]
            for vpn in self._vpns:
                self.admit(vpn, [str(spoke.ip)])
        if self._engine.desktop:
            self.conditions[Condition.DESKTOP_ENGINE] = self._engine.desktop
        self._host = self._open_host() if self._spoke else None

    def _open_host(self) -> End | None:
        """A container on the host's own network, where the card there counts what it throttles."""
        shell = on_host_network(image_name(DIRECT, self._chosen), "--cap-drop", "ALL")
        # An engine that remaps users lets no container onto that network.
        with suppress(RefusalError), ExitStack() as made:
            node = made.enter_context(Node("hub's host", shell, is_container=True))
            interface = interface_with(node, self._address) or default_interface(node)
            if throttled_packets(host := End(node, node, interface)) is not None:
                self._made.enter_context(made.pop_all())
                return host
        return None

    def _choose_port(self, port: HubPort) -> int:
        def is_free(number: int) -> bool:
            return all(is_free_here(number, protocol) for protocol in port.protocols)

        # A rootless engine cannot publish a low port, nor can Docker Desktop on loopback.
        avoids_low = self._engine.is_rootless or bool(self._engine.desktop) or not self._spoke
        usual = port.usual + 10_000 * (avoids_low and port.usual < _FIRST_OPEN_PORT)
        return choose_port(port.setting, usual, port.protocols[0], self._chosen, is_free)

    def _hub_machine(self) -> Machine:
        return self._machine("server", LOCAL)

    def _hub_end(self, target: Target) -> End:
        interface = _INNER_INTERFACE if self._makes_wire else _DOCKER_INTERFACE
        node, tools = self._nodes[f"{target.vpn}-node"], self._nodes[_tools_service(target.vpn)]
        return End(node, tools, interface, self._host)

    def _spoke_end(self, target: Target, number: int = 0) -> End:
        if self._spoke:
            return super()._spoke_end(target, number)
        return End(
            self._nodes[_spoke_service(target.vpn)], self._nodes[_spoke_service(DIRECT)], _INNER_INTERFACE
        )

    def _entrance(self, vpn: str) -> Entrance:
        port = TUNNELS[vpn].default_port
        if self._spoke:
            return Entrance(port, self._address, self._ports[port_setting(vpn)])
        hub = self._hub_end(Target(name=vpn, vpn=vpn))
        return Entrance(port, str(addresses(hub.tools, hub.link_interface)[0].ip), port)

    def _pings_reach_hub(self) -> bool:
        # A ping cannot follow a published port: it ends at the engine's host, short of a shaped link.
        return not self._spoke or (is_address_here(self._address) and not self._shapes_links)

    def spare_ports(self, vpn: str) -> dict[int, int]:
        chosen = ((HUB_PORTS[setting], number) for setting, number in self._ports.items())
        return {port.usual: number for port, number in chosen if port.vpn == vpn and port.is_spare}

    def check_link(self, link: Link) -> None:
        super().check_link(link)
        if self._shapes_links:
            shaping.check_support(self.ends(DIRECT_TARGET)[0].tools, _SIDES[0], link)

    def wire(self, target: Target, link: Link, peers: int = 1, lane: int = 0) -> Wiring:
        wiring = super().wire(target, link, peers, lane)
        if self._shapes_links and self._links.get(target.vpn) != link:
            tools = wiring.hub.tools
            tools.run("ip", "link", "set", _INNER_INTERFACE, "mtu", link.mtu or ETHERNET_MTU)
            shaping.shape(tools, link, _SIDES)
            self._links[target.vpn] = link
        return wiring


def _tools_service(vpn: str) -> str:
    return f"{vpn}-node" if vpn == DIRECT else f"{vpn}-tools"


def _spoke_service(vpn: str) -> str:
    return "spoke-node" if vpn == DIRECT else f"{vpn}-spoke"


def _insert_wire(node: Node, has_router: bool) -> None:
    """Give a container a wire and a card, all inside its own network. Docker's end of eth0 is not ours.

    eth0 - bridge - outer = link0, which takes over eth0's addresses.

    A router is a place for link settings in both directions:

    eth0 - bridge - outer = toward-spoke - bridge - toward-hub = link0
    """
    address, route = addresses(node, _DOCKER_INTERFACE)[0], default_route(node)
    mac = node.read(f"/sys/class/net/{_DOCKER_INTERFACE}/address").strip()
    wire = (_OUTER_INTERFACE, *(_SIDES if has_router else ()))
    commands = [
        f"address flush dev {_DOCKER_INTERFACE}",
        f"link set {_DOCKER_INTERFACE} address 02:00:00:00:00:01",
        f"link add {_INNER_INTERFACE} address {mac} type veth peer name {wire[-1]}",
    ]
    bridges = {"edge": (_DOCKER_INTERFACE, _OUTER_INTERFACE)}
    if has_router:
        commands.append(f"link add {_OUTER_INTERFACE} type veth peer name {_SIDES[0]}")
        bridges["router"] = _SIDES
    for bridge, ports in bridges.items():
        commands += [
            f"link add {bridge} up type bridge",
            *(f"link set {port} master {bridge} up" for port in ports),
        ]
        # Or the bridge too would answer for the container's address, and traffic would stop there.
        commands.append(f"link set {bridge} arp off")
    commands += [f"address add {address} dev {_INNER_INTERFACE}", f"link set {_INNER_INTERFACE} up"]
    if route:
        commands.append(f"route add default via {route.gateway}")
    batch(node, *commands)
    shaping.act_as_wire(node, *wire)
    shaping.act_as_card(node, _INNER_INTERFACE)
