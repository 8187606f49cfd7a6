"""`tcp-burst-up` and `tcp-burst-down`: TCP at full speed until a size or a time is reached, whichever comes
first. So its traffic and its time both have a bound, however fast or slow the link is."""

import math
import time
from itertools import accumulate
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field, JsonValue

from vpnbench.errors import CapReachedError, TrialError
from vpnbench.model.formulas.settling import BRIEF
from vpnbench.model.keys import Key
from vpnbench.model.plan import Workload
from vpnbench.model.trial import LASTED
from vpnbench.model.units import BYTES_PER_GB, BYTES_PER_MB, parse_bytes
from vpnbench.workloads.keys import TIMES
from vpnbench.workloads.load import Headline, Load, Measurement
from vpnbench.workloads.tools.iperf3_report import Interval, Report, mean_mbps
from vpnbench.workloads.tools.probing import Probing
from vpnbench.workloads.tools.stream import DIRECTION_FLAGS
from vpnbench.workloads.tools.transfer import SETUP_ROUND_TRIPS, Transfer

_SIZE = Key(
    "size", Annotated[int, Field(ge=BYTES_PER_MB, le=20 * BYTES_PER_GB), BeforeValidator(parse_bytes)]
)
_USUAL_BYTES = 25 * BYTES_PER_MB
_STEP_S = 0.1
# The receiver counts whole blocks, and on a slow link a short burst has only a few large ones.
_BLOCK_BYTES = 16_384
# iperf3 takes a moment to start, and loses the step under way when it is stopped.
_LATE_S = 0.15
_LEAST_PROBED_S = 0.2
_MOST_STEPS_MENDED = 100  # Over a longer time, what TCP held back hardly counts.


def _without_backlog(receiver: Report, timed: list[Interval]) -> list[Interval]:
    """After a loss, TCP holds data back and then hands it over at once. Slow start ends with such a loss, so
    a short timed span would count the warm-up's data too. A fair span begins and ends where nothing is held
    back, which is on the upper hull of the bytes received over time."""
    every = receiver.between(0, math.inf)
    peaks = accumulate((one.mbps for one in every), max)
    has_stalled = any(one.mbps < peak / 2 for one, peak in zip(every[:-1], peaks, strict=False))
    if not has_stalled or len(timed) > _MOST_STEPS_MENDED:
        return timed
    late = every[every.index(timed[0]) :]
    within = 2 * len(late) // 3
    spans = (
        max((late[start : end + 1] for end in range(within, len(late))), key=mean_mbps)
        for start in range(within + 1)
    )
    span = min(spans, key=mean_mbps)
    # No backlog is that large, so the link itself stood still.
    return span if mean_mbps(span) > 2 / 3 * mean_mbps(timed) else timed


class BurstUp(Load):
    kind = "tcp-burst-up"
    keys: ClassVar[tuple[Key, ...]] = (*TIMES, _SIZE)
    headline = Headline(("throughput_mbps",), place=4)
    is_timed = False
    least_times = BRIEF
    needs_hosts_alone = True

    @classmethod
    def most_bytes(cls, workload: Workload) -> int:
        return _SIZE.of(workload) or _USUAL_BYTES

    @classmethod
    def parameters(cls, workload: Workload) -> dict[str, JsonValue]:
        return super().parameters(workload) | {"size": cls.most_bytes(workload)}

    @classmethod
    def expected_seconds(cls, workload: Workload) -> float:
        return workload.seconds + _LATE_S

    def finish(self) -> Measurement:
        workload, path, size = self.workload, self.path, self.most_bytes(self.workload)
        if path.most_bytes and size > path.most_bytes:
            raise CapReachedError("the next burst is larger than what is left")
        extent = ("--bytes", str(size), "--length", str(_BLOCK_BYTES))
        transfer = Transfer(path, self.spawn, _STEP_S, *DIRECTION_FLAGS[self.direction], *extent)
        setup_s = (SETUP_ROUND_TRIPS + 1) * path.rtt_s
        end = time.monotonic() + setup_s + self.expected_seconds(workload)
        time.sleep(setup_s + workload.warmup)
        # Only now, since probes in the queue change how slow start ends, and so what TCP holds back.
        probing = Probing(path, self.spawn, workload)
        probing.await_start()
        probing.mark_edge()
        is_cut = not transfer.client.wait(max(end - time.monotonic(), 0))
        probing.mark_edge()
        if is_cut:
            transfer.client.stop()
        client, server = transfer.finish(was_stopped=is_cut)
        receiver = server if self.direction == "up" else client
        lasted_s = max((interval.end for interval in receiver.intervals), default=0)
        # Where the size ends it early, the warm-up shrinks with it.
        warmup_s = workload.warmup * min(lasted_s / workload.seconds, 1)
        timed = receiver.between(warmup_s, workload.seconds) or receiver.between(0, workload.seconds)
        if timed and path.is_long:
            timed = _without_backlog(receiver, timed)
        if not (received := sum(interval.bytes for interval in timed)):
            raise TrialError("nothing arrived in the measured duration")
        metrics = {"throughput_mbps": mean_mbps(timed), "received_bytes": received}
        measured = Measurement(metrics, [], [receiver.received_bytes], {LASTED: round(lasted_s, 3)})
        # After a burst that its size ends early, the probes meet an idle path.
        if lasted_s >= workload.warmup + _LEAST_PROBED_S + 2 * path.rtt_s:
            measured.add(probing.measure_beside_load())
        return measured


class BurstDown(BurstUp):
    kind = "tcp-burst-down"
    direction = "down"
