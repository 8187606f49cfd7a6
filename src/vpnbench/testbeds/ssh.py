"""Two machines that run the VPNs themselves, each reached over SSH or this one."""

from functools import cached_property

from vpnbench.hosts.network import addresses, default_route, is_listening, route_to, snmp_counter
from vpnbench.hosts.ping import SMALL_PACKET, round_trip_s
from vpnbench.model.plan import Target
from vpnbench.nodes.node import End
from vpnbench.nodes.ssh import client_address
from vpnbench.testbeds.machine import Machine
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
        named = self._hub.connection.configured("hostname") if self._hub.connection else None
        self._address = self._hub_address(machines.hub_address or named or client_address(self._spoke.node))
        self._entrances: dict[str, Entrance] = {}
        if self._demands.shapes or self._demands.outgrow(len(self._spokes)):
            self._open_branches(self._address)

    def _hub_machine(self) -> Machine:
        return self._hub

    def _hub_end(self, target: Target) -> End:
        return End(self._hub.vpn_node(target), self._hub.node, self._hub_interface)

    @cached_property
    def _hub_interface(self) -> str:
        assert self._spoke
        route = route_to(self._spoke.node, self._address)
        # Behind NAT, the spoke's own address may mean something else to the hub, or nothing.
        if route.gateway and default_route(self._hub.node):
            return self._default_interface(self._hub)
        return route_to(self._hub.node, route.source).interface

    def _entrance(self, vpn: str) -> Entrance:
        if vpn not in self._entrances:
            kind = TUNNELS[vpn]
            port = choose_port(
                port_setting(vpn),
                kind.default_port,
                kind.protocols[0],
                self._chosen,
                lambda port: (
                    not any(is_listening(self._hub.node, port, one) for one in protocols(vpn, self._targets))
                ),
            )
            self._entrances[vpn] = Entrance(port, self._address, port)
        return self._entrances[vpn]

    def _pings_reach_hub(self) -> bool:
        return self._is_pinged

    @cached_property
    def _is_pinged(self) -> bool:
        """A cloud's one-to-one NAT passes pings on, and a home router answers them itself."""
        assert self._spoke
        if any(str(own.ip) == self._address for own in addresses(self._hub.node)):
            return True
        before = snmp_counter(self._hub.node, "Icmp", "InEchos")
        round_trip_s(self._spoke.node, self._address, SMALL_PACKET, 2)
        return snmp_counter(self._hub.node, "Icmp", "InEchos") > before
