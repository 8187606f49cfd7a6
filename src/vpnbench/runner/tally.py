"""What the ends' network stacks counted while a trial had the link, and at no other time."""

from collections.abc import Iterator
from contextlib import contextmanager

from vpnbench.hosts.netstat import Netstat, read_netstat
from vpnbench.runner.reading import throttled_packets
from vpnbench.tunnels.tunnel import Tunnel


class Tally:
    def __init__(self, tunnel: Tunnel) -> None:
        self._devices = {end: tunnel.device(end) for end in tunnel.wiring.ends}
        self._throttling = [
            end
            for end in tunnel.wiring.ends[:2]
            if throttled_packets(end.tools, end.link_interface) is not None
        ]
        self.moved: list[Netstat] = []  # The hub's first.
        self.throttled = 0 if self._throttling else None

    @contextmanager
    def counting(self) -> Iterator[None]:
        throttled, before = self._throttled(), self._netstats()
        yield
        moved = [later - earlier for earlier, later in zip(before, self._netstats(), strict=True)]
        self.moved = [a + b for a, b in zip(self.moved, moved, strict=True)] if self.moved else moved
        if self.throttled is not None:
            self.throttled += max(self._throttled() - throttled, 0)

    def _netstats(self) -> list[Netstat]:
        return [read_netstat(end.tools, end.link_interface, device) for end, device in self._devices.items()]

    def _throttled(self) -> int:
        return sum(throttled_packets(end.tools, end.link_interface) or 0 for end in self._throttling)
