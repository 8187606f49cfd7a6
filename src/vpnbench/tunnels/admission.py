"""While a target is up, let nobody but the spokes reach what listens on the hub.

A table of our own does that. It can only drop, so the hub's own firewall still applies."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from vpnbench.model.machines import GIVING_SPOKE_ADDRESS
from vpnbench.tunnels.wiring import Wiring

_SETS = "".join(
    f"set {name} {{ type ipv4_addr; flags dynamic; size 16; }}\n" for name in ("proven", "refused")
)
_SERVED = "meta l4proto { tcp, udp }"
# Of an echo request: after its header and ping's timestamp.
_PATTERN = "@th,192,64"


@contextmanager
def admitting(wiring: Wiring, name: str, rules: Iterable[str]) -> Iterator[None]:
    hub = wiring.hub.tools
    # A gateway passes its site's packets on, so they never reach its input.
    chain = "\n".join((f"type filter hook {'prerouting' if wiring.sites else 'input'} priority -150", *rules))
    table = f"table inet {name} {{\n{_SETS}chain spokes {{\n{chain}\n}}\n}}\n"
    with hub.undoing("nft", "delete", "table", "inet", name):
        hub.run("nft", "-f", hub.write("admission.nft", table), label="nft, to keep strangers out,")
        yield


def describe_refused(wiring: Wiring, name: str) -> str:
    """A provider's NAT may give the spoke another address for each connection."""
    listed = wiring.hub.tools.attempt("nft", "list", "set", "inet", name, "refused", quiet=True).output
    if not (senders := re.findall(r"\d+(?:\.\d+){3}", listed)):
        return ""
    return f"; the hub turned away {', '.join(senders[:3])}; if that was the spoke, {GIVING_SPOKE_ADDRESS}"


def on_the_link(wiring: Wiring, protocols: Collection[str], ports: Collection[int]) -> Iterator[str]:
    dialled = f"meta l4proto {_any_of(protocols)} th dport {_any_of(ports)}"
    yield from (f"{dialled} ip saddr {network} accept" for network in wiring.admitted or ())
    yield f"{dialled} add @refused {{ ip saddr }}"
    yield f"{dialled} drop"


def inside_our_tunnel(wiring: Wiring) -> str:
    """Linux takes a packet for any of its addresses from any neighbour."""
    ip, site = "ip" if wiring.subnet.version == 4 else "ip6", wiring.sites.get(wiring.hub)
    server = site.host_address if site else wiring.inner_address(wiring.hub)
    ours = _any_of((wiring.subnet, *(wiring.site_networks or ())))
    return f"{ip} daddr {server} {ip} saddr != {ours} {_SERVED} drop"


def inside_users_tunnel(wiring: Wiring, address: str, password: str) -> Iterator[str]:
    """It may have other members, and NAT. So the spoke is whoever pings with the password."""
    yield f"icmp type echo-request {_PATTERN} 0x{password} add @proven {{ ip saddr }}"
    dialled = f"ip daddr {address} {_SERVED} th dport {wiring.traffic_port}"
    yield from (f"{dialled} ip saddr {spoke} accept" for spoke in ("@proven", *(wiring.admitted or ())))
    yield f"{dialled} drop"


def _any_of(values: Iterable[object]) -> str:
    return f"{{ {', '.join(map(str, dict.fromkeys(values)))} }}"
