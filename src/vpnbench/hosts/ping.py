"""Single probes of a chosen size that may not be fragmented."""

import math
import re
from dataclasses import dataclass

from vpnbench.model.link import IPV6_LEAST_MTU
from vpnbench.nodes.node import COMMAND_TIMEOUT_S, Node

SMALL_PACKET = 84
_SMALLEST_MTU = 576
_ICMP_HEADER = 8
_FIRST_TTLS = (64, 128, 255)
FIRST_PATIENCE_S = 3  # While the round trip is not known. The longest that a link may have is 2 s.


def ip_header(address: str) -> int:
    return 40 if ":" in address else 20


@dataclass(frozen=True)
class Echo:
    rtt_s: float
    routers: int  # On the reply's way back.


def echo(
    node: Node, address: str, packet_bytes: int, patience_s: int, count: int = 1, pattern: str = ""
) -> Echo | None:
    """The quickest reply. It probes until so many came, so a lossy link is not taken for a dead one."""
    size = ("-M", "do", "-s", packet_bytes - ip_header(address) - _ICMP_HEADER)
    filling = ("-p", pattern) if pattern else ()
    pace = ("-c", count, "-i", "0.2" if count == 1 else "0.02", "-w", patience_s)
    timeout = patience_s + COMMAND_TIMEOUT_S
    said = node.attempt("ping", "-n", *pace, *size, *filling, address, timeout=timeout).output
    replies = [(float(ms), int(ttl)) for ttl, ms in re.findall(r"ttl=(\d+) time=([\d.]+) ms", said)]
    if not replies:
        return None
    ms, ttl = min(replies)
    return Echo(ms / 1000, min(first - ttl for first in _FIRST_TTLS if first >= ttl))


def round_trip_s(node: Node, address: str, packet_bytes: int, patience_s: int) -> float | None:
    reply = echo(node, address, packet_bytes, patience_s)
    return reply.rtt_s if reply else None


def patience_for(rtt_s: float, least_s: int = 1) -> int:
    """Whole seconds, in which a probe that can be answered is."""
    return least_s + math.floor(2 * rtt_s)


def path_mtu(node: Node, address: str, most: int) -> int:
    """Find the largest packet that is answered. Where none is, nothing is learnt and `most` stands."""
    fits, too_large = IPV6_LEAST_MTU if ":" in address else _SMALLEST_MTU, most
    if not (first := echo(node, address, fits, FIRST_PATIENCE_S)):
        return most
    if echo(node, address, most, patience_for(first.rtt_s, 2)):
        return most
    while too_large - fits > 1:
        middle = (fits + too_large) // 2
        if echo(node, address, middle, patience_for(first.rtt_s)):
            fits = middle
        else:
            too_large = middle
    return fits
