"""Two machines that run the VPNs themselves, each reached over SSH or this one."""

from functools import cached_property

from vpnbench.errors import UnreachableError
from vpnbench.hosts.knock import knock
from vpnbench.hosts.network import Route, addresses, default_route, is_listening, route_to, snmp_counter
from vpnbench.hosts.ping import SMALL_PACKET, round_trip_s
from vpnbench.model.machines import GIVING_SPOKE_ADDRESS
from vpnbench.model.plan import DIRECT, Target
from vpnbench.nodes.node import End
from vpnbench.testbeds.machine import Machine, hub_name
from vpnbench.testbeds.outlet import open_hub
from vpnbench.testbeds.ports import choose_port, port_setting, protocols
from vpnbench.testbeds.real_link import Entrance, RealLink
from vpnbench.tunnels.catalog import TUNNELS


class SshTestbed(RealLink):
    name = "ssh"
    has_firewalls = True

    def _build(self) -> None:
        machines = self._chosen
        assert machines.hub and machines.spoke
        self._open_spokes()
        assert self._spoke
        self._hub = self._machine("hub", machines.hub)
        self._address = self._hub_address(hub_name(machines, self._hub, self._spoke))
        self._entrances: dict[str, Entrance] = {}
        if self._demands.shapes or self._demands.outgrow(len(self._spokes)) or self._makes_sites:
            self._open_branches(self._address)
        self._gateway = self._open_gateway() if self._makes_sites else None

    def _open_gateway(self) -> End:
        """The machine itself must not forward, so the VPNs run in a namespace that has their ports."""
        vpns = dict.fromkeys([DIRECT, *(t.vpn for t in self._targets if t.vpn in TUNNELS and not t.is_users)])
        ports = [
            (protocol, self._entrance(vpn).listen_port)
            for vpn in vpns
            for protocol in protocols(vpn, self._targets)
        ]
        gateway = open_hub(self._hub, self._way_back, ports, self._spoke_addresses(ports), self._made)
        self._open_site(gateway.node)
        return gateway

    def _spoke_addresses(self, ports: list[tuple[str, int]]) -> set[str]:
        hub = End(self._hub.node, self._hub.node, self._way_back.interface)
        found = set(map(str, self._chosen.spoke_addresses))
        for protocol, port in ports:
            found |= knock(self.exits()[0], hub, self._address, protocol, (port, port)).spoke
        if not found:
            listed = ", ".join(f"{protocol.upper()} {port}" for protocol, port in sorted(ports))
            raise UnreachableError(
                f"the hub cannot learn the spoke's address from its packets to {listed}, so it stays closed.",
                f"Open those ports on the hub's side, and check that {self._address} is its public address, "
                f"or set HUB_ADDRESS. If they are open, {GIVING_SPOKE_ADDRESS}.",
            )
        return found

    def _hub_machine(self) -> Machine:
        return self._hub

    def _hub_end(self, target: Target) -> End:
        return self._gateway or End(self._hub.vpn_node(target), self._hub.node, self._way_back.interface)

    @cached_property
    def _way_back(self) -> Route:
        """From the hub to the spoke. Its gateway is the next hop, and its source what the spoke reaches."""
        assert self._spoke
        hub, there = self._hub.node, route_to(self._spoke.node, self._address)
        # Behind NAT, the spoke's own address may mean something else to the hub, or nothing.
        default = default_route(hub) if there.gateway else None
        if default and not default.gateway:
            return Route(default.interface, self._address, there.source)
        towards = default.gateway if default and default.gateway else there.source
        back = route_to(hub, towards)
        source = self._address if self._has_address else back.source
        return Route(back.interface, source, back.gateway or towards)

    @cached_property
    def _has_address(self) -> bool:
        return any(str(own.ip) == self._address for own in addresses(self._hub.node))

    def _entrance(self, vpn: str) -> Entrance:
        if vpn not in self._entrances:
            kind, needed = TUNNELS[vpn], protocols(vpn, self._targets)
            port = choose_port(
                port_setting(vpn),
                kind.default_port,
                kind.protocols[0],
                self._chosen,
                lambda port: not any(is_listening(self._hub.node, port, one) for one in needed),
            )
            self._entrances[vpn] = Entrance(port, self._address, port)
        return self._entrances[vpn]

    def _pings_reach_hub(self) -> bool:
        return not self._gateway and self._is_pinged

    @cached_property
    def _is_pinged(self) -> bool:
        """A cloud's one-to-one NAT passes pings on, and a home router answers them itself."""
        assert self._spoke
        if self._has_address:
            return True
        before = snmp_counter(self._hub.node, "Icmp", "InEchos")
        round_trip_s(self._spoke.node, self._address, SMALL_PACKET, 2)
        return snmp_counter(self._hub.node, "Icmp", "InEchos") > before
