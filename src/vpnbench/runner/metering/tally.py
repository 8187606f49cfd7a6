"""What the ends' network stacks counted while a trial had the link, and at no other time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, reduce
from operator import add

from vpnbench.hosts.counters.netstat import Netstat, ask_netstat
from vpnbench.hosts.counters.nic import throttled_packets
from vpnbench.nodes.node import End
from vpnbench.tunnels.tunnel import Tunnel

_Look = list[Callable[[], Netstat]]


class Tally:
    def __init__(self, tunnel: Tunnel) -> None:
        self._devices = {end: tunnel.device(end) for end in tunnel.wiring.ends}
        self._throttling = list(filter(_can_be_throttled, tunnel.wiring.ends[:2]))
        self._turns: list[tuple[_Look, _Look]] = []
        self.throttled = 0 if self._throttling else None

    @contextmanager
    def counting(self) -> Iterator[None]:
        throttled, before = self._throttled(), self._look()
        # A later turn resumes its load at the sender alone, and could get ahead of a far receiver's reading.
        if self._turns:
            for wait in before:
                wait()
        yield
        self._turns.append((before, self._look()))
        if self.throttled is not None:
            self.throttled += max(self._throttled() - throttled, 0)

    @property
    def moved(self) -> list[Netstat]:
        """The hub's first."""
        return [reduce(add, own) for own in zip(*(_between(*turn) for turn in self._turns), strict=True)]

    def moved_so_far(self) -> list[Netstat]:
        """From the first turn until now, and so with what others sent in between."""
        return _between(self._turns[0][0], self._look())

    def _look(self) -> _Look:
        look = [ask_netstat(end.tools, end.link_interface, device) for end, device in self._devices.items()]
        # A far node reads in time, since what it is told to do next waits behind this.
        for end in self._devices:
            if not end.tools.channel.is_remote:
                end.tools.channel.settle()
        return look

    def _throttled(self) -> int:
        return sum(throttled_packets(end) or 0 for end in self._throttling)


@cache
def _can_be_throttled(end: End) -> bool:
    return throttled_packets(end) is not None


def _between(before: _Look, after: _Look) -> list[Netstat]:
    return [later() - earlier() for earlier, later in zip(before, after, strict=True)]
