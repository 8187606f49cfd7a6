"""One iperf3 test, with a server of its own and a deadline."""

import math
import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache

from vpnbench.errors import CapReachedError, TrialError
from vpnbench.hosts.network import is_listening
from vpnbench.nodes.node import Node, Process, wait_until
from vpnbench.workloads.load import Path
from vpnbench.workloads.tools.iperf3_report import Report, read_report

Spawn = Callable[..., Process]

_LISTEN_TIMEOUT_S = 10
_CONNECT_TIMEOUT_MS = 8000
_FINISH_TIMEOUT_S = 10
# Before the first byte of payload iperf3 takes these, and one more for each stream.
SETUP_ROUND_TRIPS = 4
# On a long path the meter runs this far ahead of iperf3, so that its last look finds the connection open.
_HEAD_START_S = 0.1
# A stopped client's server drops the interval under way, and its clock starts later than ours.
_LAST_REPORT_S = 0.4
_HELD = ("sh", "-c", 'kill -s STOP $$; exec "$@"', "sh")


def spawning_into(made: ExitStack) -> Spawn:
    """For a transfer outside any trial, whose output is not kept."""
    return lambda _, node, *argv: made.enter_context(node.start(*argv))


class Transfer:
    def __init__(
        self, path: Path, spawn: Spawn, step: float, *options: str | int, is_held: bool = False
    ) -> None:
        """A client that is held stops itself until it gets SIGCONT."""
        self._path = path
        common = ("iperf3", "--json", "--interval", f"{step:g}")
        listen = ("--server", "--one-off", "--bind", path.listen_address, "--port", path.listen_port)
        self.server = spawn("iperf3-server.json", path.hub, *common, *listen)
        self._await_server()
        patience_ms = _CONNECT_TIMEOUT_MS + round(4000 * path.rtt_s)
        dial = ("--client", path.address, "--port", path.port, "--connect-timeout", patience_ms)
        self.client = spawn(
            "iperf3-client.json", path.spoke, *(_HELD if is_held else ()), *common, *dial, *options
        )
        self.client.await_start()

    def _await_server(self) -> None:
        def has_settled() -> bool:
            return is_listening(self._path.hub, self._path.listen_port) or self.server.status() is not None

        if not wait_until(has_settled, _LISTEN_TIMEOUT_S):
            raise TrialError(f"iperf3's server was not listening after {_LISTEN_TIMEOUT_S} s")
        if self.server.status() is not None:
            read_report(self.server.output())
            raise TrialError("iperf3's server exited before the test")

    def check(self) -> None:
        if self.client.status() is not None:
            read_report(self.client.output())

    def finish(self, was_stopped: bool = False) -> tuple[Report, Report]:
        """Give the client's report and the server's."""
        timeout = _FINISH_TIMEOUT_S + 20 * self._path.rtt_s
        reports = []
        for side, process in (("client", self.client), ("server", self.server)):
            if not process.wait(timeout):
                raise TrialError(
                    f"iperf3's {side} hung for {timeout:.0f} s past its time: the path went dead"
                )
            reports.append(read_report(process.output(), was_stopped))
        return reports[0], reports[1]


class TimedTransfer(Transfer):
    """One that lasts for so many seconds, and keeps within the path's cap."""

    def __init__(
        self,
        path: Path,
        spawn: Spawn,
        step: float,
        seconds: float,
        *options: str | int,
        is_held: bool = False,
        streams: int = 1,
    ) -> None:
        # iperf3 takes a time or a size, not both. Under a cap it gets the size, and is stopped on time.
        extent = ("--bytes", path.most_bytes) if path.most_bytes else ("--time", math.ceil(seconds))
        super().__init__(path, spawn, step, *extent, *options, is_held=is_held)
        # One round trip has passed when the next command reaches the spoke.
        self._setup_s = (SETUP_ROUND_TRIPS + streams - 1) * path.rtt_s
        # A repair takes a round trip, and may then span an edge. Many held peers are too many to look at.
        self.has_slow_repairs = path.is_long and not is_held
        self.lead_s = self._setup_s - _HEAD_START_S * self.has_slow_repairs
        self._seconds = seconds
        self.begin()

    def begin(self) -> None:
        """Called again when a client that was held is let go."""
        self._due = time.monotonic() + self._setup_s + self._seconds

    def check(self) -> None:
        has_ended = self.client.status() is not None
        super().check()
        if has_ended and self._path.most_bytes:
            raise CapReachedError("a trial used up what was left, and is not kept")

    def reports(self) -> tuple[Report, Report]:
        is_capped = bool(self._path.most_bytes)
        late_s = _LAST_REPORT_S + 2 * self._path.rtt_s if is_capped else 0
        if self.client.status() is None:
            time.sleep(max(self._due + late_s - time.monotonic(), 0))
        if is_capped:
            self.check()
            self.client.stop()
        return self.finish(was_stopped=is_capped)


@cache
def iperf3_version(node: Node) -> tuple[int, ...]:
    found = re.match(r"iperf (\d+)\.(\d+)", node.run("iperf3", "--version"))
    return tuple(map(int, found.groups())) if found else ()
