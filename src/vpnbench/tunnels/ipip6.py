"""IP in IPv6, with no encryption: what a tunnel costs before any cipher does."""

from vpnbench.errors import SkipError
from vpnbench.hosts.network import (
    Counters,
    can_add_interface,
    describe_interface,
    interface_counters,
    route_to,
)
from vpnbench.model.trial import EndFacts
from vpnbench.nodes.node import End, Node
from vpnbench.tunnels.settings import CLAMP, INNER, MTU
from vpnbench.tunnels.tunnel import Tunnel


class Ipip6(Tunnel):
    vpn = "ipip6"
    default_port = 0
    default_mtu = 1420
    overhead = 20  # The outer header, as for the others; over IPv6 it has 20 bytes more.
    data_planes = ("kernel",)
    joins_sites = True
    settings = (MTU, INNER, CLAMP)

    @classmethod
    def kernel_obstacle(cls, node: Node) -> str:
        # Documentation addresses: without its own, it would collide with the module's fallback device.
        if can_add_interface(node, "ip6tnl", "local", "2001:db8::1", "remote", "2001:db8::2"):
            return ""
        return "the kernel has no IP-in-IPv6 tunnels; run `modprobe ip6_tunnel`"

    def start(self, end: End) -> None:
        wiring, interface = self.wiring, self._interfaces[end]
        if ":" not in wiring.dial_address or len(wiring.spokes) > 1:
            raise SkipError(f"{self.vpn} joins one spoke to the hub, over an IPv6 link")
        outer = [wiring.dial_address, route_to(wiring.spokes[0].node, wiring.dial_address).source]
        local, remote = outer if end is wiring.hub else reversed(outer)
        kind = ("type", "ip6tnl", "mode", "any", "encaplimit", "none", "local", local, "remote", remote)
        self._undo_later(end, "ip", "link", "delete", interface)
        end.node.run("ip", "link", "add", interface, *kind)
        end.node.run("ip", "link", "set", interface, "mtu", self.mtu, "up")
        end.node.run(
            "ip", "address", "add", f"{wiring.inner_address(end)}/{wiring.subnet.prefixlen}", "dev", interface
        )
        self._route_far_site(end)

    def _observe(self, end: End) -> EndFacts:
        return EndFacts(
            node=end.node.name,
            data_plane="kernel",
            implementation="Linux",
            version=end.node.kernel_release,
            mtu=describe_interface(end.node, self._interfaces[end]).mtu,
        )

    def counters(self, spoke: End) -> Counters:
        return interface_counters(spoke.node, self._interfaces[spoke])
