"""What makes a tunnel's two ends the gateways of their sites, whatever the VPN. All of it is done in
namespaces of vpnbench's own."""

from contextlib import ExitStack
from ipaddress import IPv4Network, IPv6Network

from vpnbench.hosts.counters.netstat import SITE_INTERFACE
from vpnbench.hosts.network import batch
from vpnbench.model.link import ETHERNET_MTU
from vpnbench.tunnels.wiring import Site, Wiring

LAST_METRIC = 2**31


def site_mtu(wiring: Wiring) -> int:
    return max(ETHERNET_MTU, wiring.link_mtu)


def clamping(
    near: IPv4Network | IPv6Network, far: IPv4Network | None, mss: int, hook: str = "forward"
) -> str:
    """A chain that lowers the segment size in each TCP handshake between these networks."""
    ways, ip = [("saddr", "daddr"), ("daddr", "saddr")], "ip" if near.version == 4 else "ip6"
    matches = (f"{ip} {own} {near}" + (f" ip {other} {far}" if far else "") for own, other in ways)
    rules = (f"{match} tcp flags & (syn | rst) == syn tcp option maxseg size set {mss}" for match in matches)
    return _chain("clamp", f"filter hook {hook} priority -150", *rules)


def join_sites(wiring: Wiring, made: ExitStack, name: str, mss: int | None, is_bare: bool) -> None:
    """Give each site its addresses and its rules. Its tunnel adds the gateway's route to the other."""
    for end, site in wiring.sites.items():
        other = wiring.far_site(end)
        far = other.network if other and not is_bare else None
        _address(site, far, site_mtu(wiring), made)
        chains = [
            *([clamping(site.network, far, mss)] if mss else []),
            *([_dropping_too_big(site)] if wiring.blocks_pmtud else []),
            *(_translating(site, wiring) if is_bare else []),
        ]
        if chains:
            table = f"table ip {name} {{\n{''.join(chains)}}}\n"
            made.enter_context(end.tools.undoing("nft", "delete", "table", "ip", name))
            end.tools.run("nft", "-f", end.tools.write("gateway.nft", table))


def _address(site: Site, far: IPv4Network | None, mtu: int, made: ExitStack) -> None:
    gateway, length = site.gateway.tools, site.network.prefixlen
    # With no tunnel, the far site's packets would follow the default route to wherever it leads.
    nowhere = ("unreachable", str(far), "metric", str(LAST_METRIC))
    if far:
        made.enter_context(gateway.undoing("ip", "route", "delete", *nowhere))
    # A route goes with its source address, and takes along what the host learnt of the path's MTU.
    onward = f"route add {far or 'default'} via {site.gateway_address} src {site.host_address}"
    for node, address, routes in (
        (gateway, site.gateway_address, [f"route add {' '.join(nowhere)}"] if far else []),
        (site.host, site.host_address, [onward]),
    ):
        own = (f"{address}/{length}", "dev", SITE_INTERFACE)
        made.enter_context(node.undoing("ip", "address", "delete", *own))
        batch(node, f"link set dev {SITE_INTERFACE} mtu {mtu}", f"address add {' '.join(own)}", *routes)


def _dropping_too_big(site: Site) -> str:
    rule = f"ip daddr {site.network} icmp type destination-unreachable icmp code frag-needed drop"
    return _chain("too_big", "filter hook postrouting priority 0", rule)


def _translating(site: Site, wiring: Wiring) -> list[str]:
    """No real link routes a site's addresses. With no VPN, an office has NAT and a forwarded port."""
    link = site.gateway.link_interface
    # A bridge in a container would otherwise track a connection before its gateway has seen it.
    elsewhere = f'iifname != {{ "{link}", "{SITE_INTERFACE}" }} notrack'
    chains = [_chain("untracked", "filter hook prerouting priority -300", elsewhere)]
    if site.gateway is not wiring.hub:
        outward = f"ip saddr {site.network} masquerade"
        return [*chains, _chain("outward", "nat hook postrouting priority 100", outward)]
    ours = (f"{protocol} dport {wiring.listen_port}" for protocol in ("tcp", "udp"))
    inward = (
        f'iifname "{link}" {match} dnat to {site.host_address}' for match in (*ours, "icmp type echo-request")
    )
    # Or mtr would take the gateway, which answers from the address that was dialled, for the last hop.
    silent = f'oifname "{link}" icmp type time-exceeded drop'
    return [
        *chains,
        _chain("silent", "filter hook output priority 0", silent),
        _chain("inward", "nat hook prerouting priority -100", *inward),
    ]


def _chain(name: str, kind: str, *rules: str) -> str:
    lines = "".join(f"        {line}\n" for line in (f"type {kind}", *rules))
    return f"    chain {name} {{\n{lines}    }}\n"
