"""The path that a Tailscale of the user's takes. Its counters also hold its other peers' traffic."""

import re
import time

from vpnbench.hosts.network import Counters, tun_holder
from vpnbench.hosts.ping import SMALL_PACKET, round_trip_s
from vpnbench.model.trial import DIRECT_PATH
from vpnbench.nodes.node import Node, wait_until
from vpnbench.tunnels.tailscale.client import (
    STAYS_AWAKE_S,
    Client,
    PathCounters,
    describe_split,
    is_stray,
    moved_by_path,
)
from vpnbench.tunnels.vpn import TakenPath

DAEMON = "tailscaled"
_DISCOVERY_S = 5


class OwnTailscale:
    def __init__(self, node: Node, interface: str, far_address: str) -> None:
        arguments = node.read(f"/proc/{tun_holder(node, interface)}/cmdline")
        socket = re.search(r"\0--?socket[=\0]([^\0]+)", arguments)
        self._client = Client(node, ("tailscale", *([f"--socket={socket[1]}"] if socket else [])))
        self._address, self._awake_until = far_address, 0.0
        self.path = self._client.path_to(far_address)

    def wake(self) -> None:
        """An idle peer reads as relayed, so it gets something to send, and time to find a direct path."""

        def is_direct() -> bool:
            round_trip_s(self._client.node, self._address, SMALL_PACKET, 2)
            self.path = self._client.path_to(self._address)
            return self.path == DIRECT_PATH

        if self.path and time.monotonic() > self._awake_until:
            wait_until(is_direct, _DISCOVERY_S)
            self._awake_until = time.monotonic() + STAYS_AWAKE_S

    def with_paths(self, of_interface: Counters) -> PathCounters:
        own = self._client.counters()
        path = self._client.path_to(self._address)
        return PathCounters(of_interface.sent, of_interface.received, own.by_path if own else {}, path)

    def path_between(self, earlier: Counters, later: Counters) -> TakenPath | None:
        assert isinstance(earlier, PathCounters) and isinstance(later, PathCounters)
        if not (earlier.path and later.path):
            return None
        if earlier.path != later.path:
            self._awake_until = 0
            return TakenPath(later.path, f"it was {earlier.path} before, and {later.path} after")
        self._awake_until = time.monotonic() + STAYS_AWAKE_S
        moved, inside = moved_by_path(earlier, later), later - earlier
        total = inside.sent + inside.received
        is_kept = not moved or is_stray(total - moved[later.path], total)
        return TakenPath(later.path, "" if is_kept else describe_split(moved))
