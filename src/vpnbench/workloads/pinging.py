"""Workloads that are made of pings, and have no timed window."""

import re
from abc import abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

from vpnbench.errors import SkipError, TrialError
from vpnbench.hosts.ping import path_mtu, patience_for
from vpnbench.model.keys import Key
from vpnbench.model.metrics import Metric
from vpnbench.model.plan import Workload
from vpnbench.nodes.node import wait_until
from vpnbench.workloads.load import Headline, Load, Measurement, Path
from vpnbench.workloads.tools.transfer import Spawn

_INTERVAL_S = "0.01"
_REPLY = re.compile(r"^\[([\d.]+)\] \d+ bytes from .* icmp_seq=(\d+) .*time=([\d.]+) ms$", re.MULTILINE)
_PROOF_BYTES, _PROOF_COUNT = 400, 5
_LARGEST_PACKET = 65_000
GAP_METRICS = (
    Metric("outage_ms", "ms", "lower", "The longest gap between replies, in `recover` and `rekey`", 25),
    Metric(
        "lost_packets",
        "probes",
        "lower",
        "Probes lost over an event or a rekey",
        1,
        label="Packets lost",
        heading="probes lost",
    ),
)


@dataclass(frozen=True)
class Reply:
    number: int
    arrived: float  # By the spoke's machine.
    rtt_s: float

    @property
    def sent(self) -> float:
        return self.arrived - self.rtt_s


class Pings:
    """A probe every 10 ms or a tick or two more, from before an event until after it."""

    def __init__(self, path: Path, spawn: Spawn) -> None:
        self._ping = spawn("ping.txt", path.spoke, "ping", "-n", "-D", "-i", _INTERVAL_S, path.address)
        self._replies: list[Reply] = []
        self._read = 0
        if not self.first_after(0, 10 + path.rtt_s):
            raise TrialError(f"{path.address} answered no ping before the event")

    def replies(self) -> list[Reply]:
        text = self._ping.output()
        end = text.rfind("\n") + 1
        found = _REPLY.findall(text, self._read, end)
        self._replies += (Reply(int(number), float(when), float(ms) / 1000) for when, number, ms in found)
        self._read = end
        return self._replies

    def first_after(self, when: float, patience_s: float) -> Reply | None:
        """The first reply to arrive, among the probes that were sent from then on."""
        if not wait_until(lambda: (replies := self.replies()) and replies[-1].sent >= when, patience_s):
            return None
        return next(reply for reply in self._replies if reply.sent >= when)


def gaps(replies: list[Reply]) -> dict[str, float]:
    numbers = {reply.number for reply in replies}
    longest_s = max(later.arrived - earlier.arrived for earlier, later in pairwise(replies))
    probes = max(numbers) - min(numbers) + 1
    return {"outage_ms": 1000 * longest_s, "lost_packets": probes - len(numbers), "probes": probes}


class Pinged(Load):
    """The work is in `start`. It may reset a tunnel's counters, so a few pings after it are the proof."""

    direction = "down"
    keys: ClassVar[tuple[Key, ...]] = ()
    share_of_link = 0
    is_of_pings = True
    is_timed = False
    needs_hosts_alone = True

    @classmethod
    def expected_seconds(cls, workload: Workload) -> float:
        return 1

    def start(self) -> float:
        if not self.path.answers_ping:
            raise SkipError(f"{self.path.address} answers no ping")
        self._metrics = self._measure()
        for process in self.processes.values():
            process.stop()
        return 0

    @abstractmethod
    def _measure(self) -> dict[str, float]: ...

    def finish(self) -> Measurement:
        pace = (
            "-c",
            _PROOF_COUNT,
            "-i",
            _INTERVAL_S,
            "-w",
            patience_for(self.path.rtt_s, 10),
            "-s",
            _PROOF_BYTES,
        )
        said = self.path.spoke.attempt("ping", "-n", *pace, self.path.address).output
        if not (replies := len(re.findall(r"time=[\d.]+ ms$", said, re.MULTILINE))):
            raise TrialError("the path went dead again at once")
        return Measurement(self._metrics, [], [replies * _PROOF_BYTES])


class PathMtu(Pinged):
    kind = "path-mtu"
    metrics = (
        Metric(
            "path_mtu",
            "bytes",
            None,
            "The largest packet that may not be fragmented and gets a reply",
            label="Path MTU",
            heading="bytes",
        ),
    )
    headline = Headline(("path_mtu",))

    def _measure(self) -> dict[str, float]:
        return {"path_mtu": path_mtu(self.path.spoke, self.path.address, _LARGEST_PACKET)}
