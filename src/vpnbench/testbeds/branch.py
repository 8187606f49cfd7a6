"""Spokes behind a router, all of them network namespaces of vpnbench's own. The link's settings go on the
router, and here a spoke may be cut off or moved without harm to any machine."""

from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network

from vpnbench.errors import RefusalError
from vpnbench.hosts.network import batch, has_ipv6
from vpnbench.model.link import ETHERNET_MTU, PLAIN_LINK, Link
from vpnbench.nodes.node import WALL_CLOCK, End, Node, read_time
from vpnbench.testbeds import shaping

INTERFACE = "link0"
UPLINK, _DOWNLINK = SIDES = ("hub", "spoke")  # The router's two interfaces.
# From the ranges set aside for benchmarks (RFC 2544 and 5180).
_NETWORK, _NETWORK6 = IPv4Network("198.18.2.0/24"), IPv6Network("2001:2:0:2::/64")
_OTHER_ADDRESS = 254
_NOW = " ".join(WALL_CLOCK)


def set_sysctls(node: Node, *settings: str) -> None:
    """Only for a namespace of our own, as each has its own /proc/sys/net."""
    pairs = (setting.split("=") for setting in settings)
    node.run("sh", "-ec", "; ".join(f"echo {value} >/proc/sys/net/{name}" for name, value in pairs))


class Branch:
    def __init__(
        self, router: Node, nodes: Sequence[Node], upstream: tuple[Node, str], host: End | None = None
    ) -> None:
        """`upstream` is the other end of the router's uplink, and `host` a machine's own way out."""
        self.router = router
        self.spokes = [End(node, node, INTERFACE, host) for node in nodes]
        self._upstream, self._link = upstream, PLAIN_LINK
        self._addresses = [_NETWORK[2], _NETWORK[_OTHER_ADDRESS]]  # The first spoke's, and its next.
        # A rate limit on its ICMP would show as loss at mtr's first hop.
        set_sysctls(router, "ipv4/ip_forward=1", "ipv4/icmp_ratelimit=0")
        # One spoke needs no bridge, which would cost each packet a little.
        self._ports = [f"port{number}" for number in range(len(nodes))] if len(nodes) > 1 else []
        commands = [f"link add name {_DOWNLINK} type bridge"] if self._ports else []
        for port, node in zip(self._ports or [_DOWNLINK], nodes, strict=True):
            commands.append(f"link add name {port} type veth peer name {INTERFACE} netns {node.network_pid}")
        commands += [f"link set dev {port} master {_DOWNLINK} up" for port in self._ports]
        batch(
            router, *commands, f"address add {_NETWORK[1]}/24 dev {_DOWNLINK}", f"link set dev {_DOWNLINK} up"
        )
        shaping.act_as_wire(router, UPLINK, *(self._ports or [_DOWNLINK]))
        for number, node in enumerate(nodes, 2):
            connect(node, f"{_NETWORK[number]}/24", str(_NETWORK[1]))

    def check_link(self, link: Link) -> None:
        if link.is_ipv6 and not has_ipv6(self.router):
            raise RefusalError(f"link {link.name!r} is IPv6, which is off in this kernel.", "Turn IPv6 on.")
        shaping.check_support(self.router, UPLINK, link)

    def set_link(self, link: Link) -> bool:
        """Say whether it was another before."""
        if link == self._link:
            return False
        mtu = link.mtu or ETHERNET_MTU
        batch(self.router, *(f"link set dev {name} mtu {mtu}" for name in (*self._ports, *SIDES)))
        for node, interface in (self._upstream, *((end.node, INTERFACE) for end in self.spokes)):
            node.run("ip", "link", "set", "dev", interface, "mtu", mtu)
            # What a smaller link taught it must not outlast that link.
            if interface == INTERFACE:
                for version in ("-4", "-6"):
                    node.attempt("ip", version, "route", "flush", "cache")
        if link.is_ipv6:
            set_sysctls(self.router, "ipv6/conf/all/forwarding=1", "ipv6/icmp/ratelimit=0")
            serve6(self.router, _DOWNLINK, f"{_NETWORK6[1]}/64")
            for number, end in enumerate(self.spokes, 2):
                connect6(end.node, f"{_NETWORK6[number]}/64", str(_NETWORK6[1]))
        shaping.shape(self.router, link, SIDES)
        self._link = link
        return True

    def cut(self, seconds: float) -> float:
        """Drop all for so long, and give the machine's time as that ends."""
        script = f'nft "$0"; sleep {seconds:g}; {_NOW}; nft delete table netdev outage'
        rules = shaping.dropping("outage", SIDES)
        return read_time(
            self.router.run("sh", "-ec", script, rules, timeout=seconds + 15, label="cut the link")
        )

    def move_spoke(self) -> float:
        """Give the first spoke another IPv4 address, and give the machine's time as it loses the old."""
        (old, new), node = self._addresses, self.spokes[0].node
        self._addresses.reverse()
        set_sysctls(node, f"ipv4/conf/{INTERFACE}/promote_secondaries=1")
        steps = (
            f"ip address {verb} {address}/24 dev {INTERFACE}"
            for verb, address in (("add", new), ("del", old))
        )
        return read_time(node.run("sh", "-ec", "; ".join((*steps, _NOW))))


def connect(node: Node, address: str, gateway: str) -> None:
    up = (f"link set dev {name} up" for name in ("lo", INTERFACE))
    batch(node, f"address add {address} dev {INTERFACE}", *up, f"route add default via {gateway}")
    shaping.act_as_card(node, INTERFACE)


def serve6(router: Node, interface: str, address: str) -> None:
    """A router asks for its neighbours from a link-local address, and the kernel's own takes 2 s to come."""
    batch(router, *(f"address replace {own} dev {interface} nodad" for own in (address, "fe80::1/64")))


def connect6(node: Node, address: str, gateway: str) -> None:
    batch(node, f"address replace {address} dev {INTERFACE} nodad", f"route replace ::/0 via {gateway}")
