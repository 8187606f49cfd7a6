"""Put a host behind a gateway. Each tunnel gives the two their addresses while it is up."""

from contextlib import ExitStack
from ipaddress import IPv4Network

from vpnbench.hosts.counters.netstat import SITE_INTERFACE
from vpnbench.hosts.network import batch
from vpnbench.nodes.nested import nested
from vpnbench.nodes.node import Node
from vpnbench.testbeds.branch import set_sysctls
from vpnbench.testbeds.shaping import act_as_card
from vpnbench.tunnels.wiring import SiteNetworks


def divided(lane: IPv4Network, has_sites: bool) -> tuple[IPv4Network, SiteNetworks | None]:
    """With sites, the tunnel keeps half of its lane's addresses, and each site gets a quarter."""
    if not has_sites:
        return lane, None
    subnet, rest = lane.subnets()
    hub, spoke = rest.subnets()
    return subnet, (hub, spoke)


def site_name(gateway: str) -> str:
    return f"{gateway}-site"


def open_site(gateway: Node, made: ExitStack) -> Node:
    """Behind a namespace of vpnbench's own."""
    # A rate limit on its ICMP would show as loss at mtr's first hop.
    set_sysctls(gateway, "ipv4/ip_forward=1", "ipv4/icmp_ratelimit=0")
    host = made.enter_context(nested(site_name(gateway.name), gateway.host))
    plug_in(host, gateway)
    return host


def plug_in(host: Node, gateway: Node) -> None:
    own = f"name {SITE_INTERFACE}"
    batch(host, f"link add {own} type veth peer {own} netns {gateway.network_pid}")
    for node in (gateway, host):
        batch(node, "link set dev lo up", f"link set dev {SITE_INTERFACE} up")
        act_as_card(node, SITE_INTERFACE)
