"""What a tailscaled, ours or the user's, says about its peers and the paths to them."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from operator import itemgetter
from typing import Any

from vpnbench.errors import reading_output_of
from vpnbench.hosts.network import Counters
from vpnbench.model.trial import DIRECT_PATH, RELAYED_PATH
from vpnbench.nodes.node import Node

_BYTES = re.compile(r'^tailscaled_(in|out)bound_bytes_total\{path="(\w+)"\} (\S+)$', re.MULTILINE)
# Handshakes, and the odd packet while a path is confirmed, may go either way.
_STRAY_SHARE, _STRAY_BYTES = 0.01, 1000
# After 45 s with nothing to send, it sends by the relay again until it has found the direct path anew.
STAYS_AWAKE_S = 20


@dataclass(frozen=True)
class PathCounters(Counters):
    by_path: Mapping[str, int]  # Both ways together.
    path: str = ""  # At that moment, where it was asked for.


def moved_by_path(earlier: Counters, later: Counters) -> dict[str, int]:
    assert isinstance(earlier, PathCounters) and isinstance(later, PathCounters)
    return {path: count - earlier.by_path.get(path, 0) for path, count in later.by_path.items()}


def is_stray(count: int, total: int) -> bool:
    return count <= max(_STRAY_SHARE * total, _STRAY_BYTES)


def describe_split(moved: Mapping[str, int]) -> str:
    return f"{moved[DIRECT_PATH]:,} bytes went direct, and {moved[RELAYED_PATH]:,} through a relay"


@dataclass(frozen=True)
class Client:
    node: Node
    command: Sequence[str]  # `tailscale`, with its daemon's socket.

    def status(self) -> dict[str, Any]:
        """Empty while the daemon does not answer."""
        reply = self.node.attempt(*self.command, "status", "--json", quiet=True)
        with reading_output_of("tailscale status"):
            return dict(json.loads(reply.output)) if reply.ok else {}

    def peer(self, address: str) -> dict[str, Any]:
        """The one that has this address, or the narrowest route to it."""
        routes = [
            (network.prefixlen, peer)
            for peer in (self.status().get("Peer") or {}).values()
            for route in (*(peer.get("TailscaleIPs") or ()), *(peer.get("AllowedIPs") or ()))
            if ip_address(address) in (network := ip_network(route))
        ]
        return dict(max(routes, key=itemgetter(0))[1]) if routes else {}

    def path_to(self, address: str) -> str:
        """`Relay` is set on a direct path too. Only that one has a `CurAddr`."""
        peer = self.peer(address)
        return "" if not peer else DIRECT_PATH if peer.get("CurAddr") else RELAYED_PATH

    def counters(self) -> PathCounters | None:
        """To and from all peers. Tailscale has them from 1.78 on."""
        by_way, by_path = Counter[str](), dict.fromkeys((DIRECT_PATH, RELAYED_PATH), 0)
        for way, path, count in _BYTES.findall(self.node.attempt(*self.command, "metrics", "print").output):
            by_way[way] += int(float(count))
            by_path[DIRECT_PATH if path.startswith("direct") else RELAYED_PATH] += int(float(count))
        return PathCounters(by_way["out"], by_way["in"], by_path) if by_way else None
