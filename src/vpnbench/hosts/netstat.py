"""A network stack's counts of packets, fragments and drops."""

from dataclasses import astuple, dataclass

from vpnbench.errors import reading_output_of
from vpnbench.nodes.node import Node

_FILES = ("/proc/net/snmp", "/proc/net/snmp6", "/proc/net/dev")
_FULL_BUFFERS = ("UdpRcvbufErrors", "UdpSndbufErrors", "Udp6RcvbufErrors", "Udp6SndbufErrors")


@dataclass(frozen=True)
class Netstat:
    link_packets: int
    link_sent_bytes: int
    link_received_bytes: int
    fragments: int
    udp_drops: int
    tun_drops: int

    def __add__(self, other: "Netstat") -> "Netstat":
        return Netstat(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __sub__(self, earlier: "Netstat") -> "Netstat":
        return Netstat(
            *(max(now - then, 0) for now, then in zip(astuple(self), astuple(earlier), strict=True))
        )


@reading_output_of("/proc/net")
def read_netstat(node: Node, link_interface: str, tunnel_interface: str | None) -> Netstat:
    counts: dict[str, int] = {}
    rows: dict[str, list[str]] = {}
    for line in node.call(*node.entering, "cat", *_FILES).output.splitlines():
        name, *values = line.replace(":", " ").split()
        if len(values) == 1 and values[0].isdecimal():
            counts[name] = int(values[0])
        elif name in ("Ip", "Udp") and name in rows:
            counts |= {name + key: int(value) for key, value in zip(rows[name], values, strict=True)}
        else:
            rows[name] = values
    # An interface's row: bytes, packets, errors, drops and four more as received, then the same as sent.
    link, tunnel = (rows.get(name or "", ["0"] * 16) for name in (link_interface, tunnel_interface))
    return Netstat(
        link_packets=int(link[1]) + int(link[9]),
        link_sent_bytes=int(link[8]),
        link_received_bytes=int(link[0]),
        fragments=counts.get("IpFragCreates", 0) + counts.get("Ip6FragCreates", 0),
        udp_drops=sum(counts.get(name, 0) for name in _FULL_BUFFERS),
        tun_drops=int(tunnel[11]),
    )
