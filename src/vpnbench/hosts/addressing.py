"""Subnets and ports that are free on machines that have other work to do."""

import json
import re
import secrets
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Network

from vpnbench.errors import RefusalError
from vpnbench.hosts.network import is_listening
from vpnbench.nodes.node import Node

# The range set aside for benchmarks first; then private ones, far from the usual VPCs and offices.
_POOLS = tuple(map(IPv4Network, ("198.19.0.0/16", "10.213.0.0/16", "172.29.0.0/16", "192.168.224.0/20")))
# A shorter prefix is a default route, or a VPN's halves of one.
_SHORTEST_PREFIX = 8


def networks_in_use(node: Node) -> Iterator[IPv4Network]:
    routes = json.loads(node.run("ip", "-4", "-j", "route", "show", "table", "all"))
    # A policy-based IPsec tunnel claims addresses without any route.
    policies = re.findall(r"\b\d+(?:\.\d+){3}/\d+", node.attempt("ip", "xfrm", "policy").output)
    for text in (*(route["dst"] for route in routes if route["dst"] != "default"), *policies):
        if (network := IPv4Network(text, strict=False)).prefixlen >= _SHORTEST_PREFIX:
            yield network


def free_subnet(taken: Iterable[IPv4Network]) -> IPv4Network:
    used = set(taken)
    for pool in _POOLS:
        if free := [net for net in pool.subnets(new_prefix=24) if not any(map(net.overlaps, used))]:
            return secrets.choice(free)
    raise RefusalError(
        f"the hub and the spoke route all of {', '.join(map(str, _POOLS))}, so no subnet is free.",
        "Free one /24 in those.",
    )


def free_port(node: Node, wanted: int, protocol: str) -> int:
    return next(port for port in range(wanted, 2**16) if not is_listening(node, port, protocol))
