"""A network stack's counts of packets, fragments and drops."""

import re
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cache

from vpnbench.errors import reading_output_of
from vpnbench.model.link import ETHERNET_HEADER
from vpnbench.nodes.node import Node

# Its name starts as a tunnel's does, so that Tailscale ignores the addresses that come and go on it.
SITE_INTERFACE = "vpnb-site"
FILES = ("/proc/net/snmp", "/proc/net/snmp6", "/proc/net/dev")
_FULL_BUFFERS = ("UdpRcvbufErrors", "UdpSndbufErrors", "Udp6RcvbufErrors", "Udp6SndbufErrors")
_SEND_AND_COUNT = """for try in 1 2 3; do
    { cat /proc/net/dev; timeout -s INT 0.1 ping -n -c 1 -I "$1" "$2"; cat /proc/net/dev; } |
        grep -F -e "$1:" -e transmitted | grep -v PING
done"""


@dataclass(frozen=True)
class Netstat:
    link_packets: int
    link_sent_bytes: int
    link_received_bytes: int
    fragments: int
    udp_drops: int
    tun_drops: int
    forwarded_packets: int
    site_sent_bytes: int  # On a gateway, to its site.
    site_received_bytes: int
    tun_received_bytes: int
    tun_received_packets: int

    def __add__(self, other: "Netstat") -> "Netstat":
        return Netstat(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __sub__(self, earlier: "Netstat") -> "Netstat":
        return Netstat(
            *(max(now - then, 0) for now, then in zip(astuple(self), astuple(earlier), strict=True))
        )


def ask_netstat(node: Node, link_interface: str, tunnel_interface: str | None) -> Callable[[], Netstat]:
    """The node reads them now, and the answer is waited for when it is needed."""
    header = uncounted_header(node, link_interface)
    wait = node.ask(*node.entering, "cat", *FILES)
    return cache(lambda: parse_netstat(wait().output, link_interface, tunnel_interface, header))


@cache
def uncounted_header(node: Node, interface: str) -> int:
    """A veth that joins what arrives counts it without Ethernet's header. Ask once it has had packets."""
    statistics = node.attempt("ethtool", "-S", interface).output
    return ETHERNET_HEADER * bool(re.search(r"(?s)peer_ifindex.*_xdp_packets: [1-9]", statistics))


@cache
def counters_lag(node: Node, interface: str, address: str) -> bool:
    """Some drivers fetch their counts from the card only every second or two."""
    rows = node.attempt("sh", "-c", _SEND_AND_COUNT, "sh", interface, address).output
    row = rf"^ *{re.escape(interface)}:(.*)\n"
    tries = re.findall(rf"{row}1 packets transmitted.*\n{row}", rows, re.MULTILINE)
    return any(before == after for before, after in tries)


@reading_output_of("/proc/net")
def parse_netstat(text: str, link_interface: str, tunnel_interface: str | None, header: int = 0) -> Netstat:
    counts: dict[str, int] = {}
    rows: dict[str, list[str]] = {}
    for line in text.splitlines():
        name, *values = line.replace(":", " ").split()
        if len(values) == 1 and values[0].isdecimal():
            counts[name] = int(values[0])
        elif name in ("Ip", "Udp") and name in rows:
            counts |= {name + key: int(value) for key, value in zip(rows[name], values, strict=True)}
        else:
            rows[name] = values
    # An interface's row: bytes, packets, errors, drops and four more as received, then the same as sent.
    names = (link_interface, tunnel_interface, SITE_INTERFACE)
    link, tunnel, site = (rows.get(name or "", ["0"] * 16) for name in names)
    return Netstat(
        link_packets=int(link[1]) + int(link[9]),
        link_sent_bytes=int(link[8]),
        link_received_bytes=int(link[0]) + header * int(link[1]),
        fragments=counts.get("IpFragCreates", 0) + counts.get("Ip6FragCreates", 0),
        udp_drops=sum(counts.get(name, 0) for name in _FULL_BUFFERS),
        tun_drops=int(tunnel[11]),
        forwarded_packets=counts.get("IpForwDatagrams", 0),
        site_sent_bytes=int(site[8]),
        site_received_bytes=int(site[0]),
        tun_received_bytes=int(tunnel[0]),
        tun_received_packets=int(tunnel[1]),
    )
