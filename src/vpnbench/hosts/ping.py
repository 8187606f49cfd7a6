"""Single probes of a chosen size that may not be fragmented."""

import re

from vpnbench.model.link import IPV6_LEAST_MTU
from vpnbench.nodes.node import Node

SMALL_PACKET = 84
_SMALLEST_MTU = 576
_ICMP_HEADER = 8


def ip_header(address: str) -> int:
    return 40 if ":" in address else 20


def round_trip_s(node: Node, address: str, packet_bytes: int, patience_s: int) -> float | None:
    """Keep probing until one is answered, so that a lossy link is not taken for a dead one."""
    size = ("-M", "do", "-s", packet_bytes - ip_header(address) - _ICMP_HEADER)
    reply = node.attempt("ping", "-n", "-c", 1, "-i", "0.2", "-w", patience_s, *size, address)
    answer = re.search(r"time=([\d.]+) ms", reply.output)
    return float(answer[1]) / 1000 if answer else None


def path_mtu(node: Node, address: str, most: int) -> int:
    """Find the largest packet that is answered. Where none is, nothing is learnt and `most` stands."""
    fits, too_large = IPV6_LEAST_MTU if ":" in address else _SMALLEST_MTU, most
    if round_trip_s(node, address, most, 2) is not None or round_trip_s(node, address, fits, 2) is None:
        return most
    while too_large - fits > 1:
        middle = (fits + too_large) // 2
        if round_trip_s(node, address, middle, 1) is None:
            too_large = middle
        else:
            fits = middle
    return fits
