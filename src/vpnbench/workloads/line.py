"""`line-up` and `line-down`: one continuous transfer, for the rate that is left after any burst.

It has several streams, so that neither TCP's window nor a little loss is taken for the line's rate."""

import math
import time

from pydantic import JsonValue

from vpnbench.errors import SkipError, TrialError
from vpnbench.hosts.counters.sockets import COMMAND, stamped_sockets
from vpnbench.model.formulas.settling import BBR_PERIOD_S, SHORTEST_DURATION_S, WARMUP, LeastTimes
from vpnbench.model.line import Tail, tail_of
from vpnbench.model.plan import Workload
from vpnbench.model.trial import BURST, LASTED
from vpnbench.model.units import BYTES_PER_MB
from vpnbench.workloads.load import Headline, Load, Measurement
from vpnbench.workloads.tools.stream import DIRECTION_FLAGS
from vpnbench.workloads.tools.transfer import SETUP_ROUND_TRIPS, Transfer

_STREAMS = 8
_STEP_S = 0.5
# An allowance is so many bytes, so a fast line has used it up long before the time is over.
_ENOUGH_PER_S = 25 * BYTES_PER_MB
_MOST_OVERTIME = 2
_SHARE_OF_CAP = 0.25
_PATIENCE_S = 10


class LineUp(Load):
    kind = "line-up"
    headline = Headline(("throughput_mbps",))
    is_timed = False
    least_times = LeastTimes(WARMUP)
    needs_hosts_alone = True

    @classmethod
    def flowing_seconds(cls, workload: Workload, rate_bps: float | None) -> float:
        return min(
            workload.seconds, 8 * cls.enough_bytes(workload, rate_bps) / rate_bps if rate_bps else math.inf
        )

    @classmethod
    def enough_bytes(cls, workload: Workload, rate_bps: float) -> float:
        return max(_ENOUGH_PER_S * workload.duration, rate_bps / 8 * (workload.warmup + SHORTEST_DURATION_S))

    def finish(self) -> Measurement:
        path, workload = self.path, self.workload
        setup_s = (SETUP_ROUND_TRIPS + _STREAMS) * path.rtt_s
        longest_s = math.ceil(workload.warmup + _MOST_OVERTIME * workload.duration + _PATIENCE_S)
        extent = (
            ("--bytes", round(_SHARE_OF_CAP * path.most_bytes)) if path.most_bytes else ("--time", longest_s)
        )
        self._transfer = Transfer(
            path, self.spawn, 1, *DIRECTION_FLAGS[self.direction], "--parallel", _STREAMS, *extent
        )
        time.sleep(setup_s + workload.warmup)
        progress = self._follow()
        self._transfer.client.stop()
        tail, lasted_s = tail_of(progress), progress[-1][0] - progress[0][0] + workload.warmup
        if not tail.mbps:
            raise TrialError("nothing arrived in the end: the path went dead")
        details: dict[str, JsonValue] = {
            LASTED: round(lasted_s, 1),
            BURST: round(lasted_s - tail.seconds, 1) * tail.has_fallen,
        }
        return Measurement({"throughput_mbps": tail.mbps}, [], [progress[-1][1] - progress[0][1]], details)

    def _follow(self) -> list[tuple[float, int]]:
        """Until it has lasted long enough, and then until the rate that it fell to has held."""
        progress, enough_s, duration = list[tuple[float, int]](), math.inf, self.workload.duration
        while look := self._look(progress[-1][1] if progress else 0):
            progress.append(look)
            seconds = look[0] - progress[0][0]
            has_moved_enough = look[1] >= _ENOUGH_PER_S * duration and seconds >= SHORTEST_DURATION_S
            if seconds >= duration or has_moved_enough:
                enough_s = min(enough_s, seconds)
                if _has_held(tail_of(progress), seconds) or seconds >= _MOST_OVERTIME * enough_s:
                    return progress
            time.sleep(_STEP_S)
        self._transfer.check()
        if not self.path.most_bytes:
            raise TrialError("ss showed no transfer: the path went dead, or the kernel lacks tcp_diag")
        tail = tail_of(progress) if progress[1:] else None
        if not tail or tail.seconds < (SHORTEST_DURATION_S if tail.has_fallen else duration / 2):
            raise SkipError("its share of --max-bytes ran out too soon")
        return progress

    def _look(self, so_far: int) -> tuple[float, int] | None:
        """None once a stream has ended, or has nothing left to send."""
        sender, which = self.path.sender(self.direction)
        found = stamped_sockets(sender.call("stamped", *sender.entering, *COMMAND, which).output)
        if not found or self._transfer.client.status() is not None:
            return None
        stamp, sockets = found
        is_flowing = sockets.text and sockets.acknowledged_bytes >= so_far
        is_fed = sockets.unacknowledged_bytes or not self.path.most_bytes
        return (stamp, sockets.acknowledged_bytes) if is_flowing and is_fed else None


class LineDown(LineUp):
    kind = "line-down"
    direction = "down"


def _has_held(tail: Tail, seconds: float) -> bool:
    """A whole period of BBR's holds one of its dips, as a long transfer does."""
    return not tail.has_fallen or tail.seconds >= min(BBR_PERIOD_S, seconds / 2)
