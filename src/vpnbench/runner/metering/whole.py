"""Keep time through a whole trial. In its window the controller sleeps, and waits for no node's answer."""

import time
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from vpnbench.runner.metering.meter import Meter, Metered, Watched
from vpnbench.runner.steps import AFTER_THE_OTHERS, Steps

_CHECK_CLEARANCE_S = 5
_LATENESS_SHARE, _LATENESS_S = 0.1, 0.1


def in_one_window(meter: Meter) -> Steps[Metered]:
    """Start a load, and return as its measured window closes."""
    units, workload = meter.set_clocks(), meter.load.workload
    lead_s = meter.load.start()
    started = time.monotonic() + lead_s
    opened_at = datetime.now(UTC) + timedelta(seconds=lead_s + workload.warmup)
    watched = meter.watch()
    before_window = yield from _keep_time(meter, watched.values(), started)
    yield AFTER_THE_OTHERS
    # A request that a full queue held up would show the time after the traffic.
    latest = started + workload.seconds + max(workload.duration * _LATENESS_SHARE, _LATENESS_S)
    for one, readings, edges in meter.collect(watched.values()):
        one.spans, one.edges = list(pairwise(readings)), edges
        in_time = latest + units[one.node.channel].round_trip_s / 2
        window = [reading for reading in readings[before_window:] if reading.time <= in_time]
        one.window = window if window and window[-1].time - window[0].time >= workload.duration / 2 else []
    closed_at = opened_at + timedelta(seconds=workload.duration)
    return meter.metered(watched, started + workload.warmup, opened_at, closed_at)


def _keep_time(meter: Meter, watched: Collection[Watched], started: float) -> Steps[int]:
    """Have each node record a reading at each step. Give how many came before the window."""
    load, workload, before_window = meter.load, meter.load.workload, 0
    first, last = round(workload.warmup / workload.step), round(workload.seconds / workload.step)
    for step in range(last + 1):
        is_edge, due = step in (first, last), started + step * workload.step
        if time.monotonic() - due > workload.step / 2 and not is_edge:
            continue
        yield due
        before_window += step < first
        meter.read(watched, is_edge)
        if is_edge:
            load.mark_edge()
            meter.look_closely(watched)
        if step == (first + last) // 2:
            load.mark_middle()
        # This one waits for an answer, so it keeps clear of the edges.
        next_edge = started + (workload.warmup if step < first else workload.seconds)
        if next_edge - time.monotonic() > _CHECK_CLEARANCE_S:
            load.check()
    return before_window
