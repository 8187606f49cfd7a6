"""Keep time through a trial's slices, and join what the nodes read in them into one window."""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from vpnbench.nodes.channel import Channel
from vpnbench.runner.metering.meter import Meter, Metered, Watched
from vpnbench.runner.metering.reading import (
    Edge,
    ProcessReading,
    Reading,
)
from vpnbench.runner.metering.tally import Tally
from vpnbench.runner.metering.warming import Warming
from vpnbench.runner.planning.slicing import LONGEST_TURN_S, Slicing
from vpnbench.runner.steps import TURN_IS_OVER, Steps

_COUNTED = (
    "time",
    "scheduled_s",
    "awake_s",
    "sampled_s",
    "user_s",
    "steal_s",
    "softirq_s",
    "container_s",
    "stack_s",
)
_Spans = Sequence[tuple[Reading, Reading]]


@dataclass(frozen=True)
class _Window:
    opening_s: float
    opened: float  # On the controller's monotonic clock.
    opened_at: datetime
    closed_at: datetime


def in_slices(meter: Meter, slicing: Slicing, tally: Tally) -> Steps[Metered]:
    """Start a load, and return after its last slice. Nothing of it flows between its turns."""
    load, slices, windows = meter.load, list[dict[Channel, Watched]](), list[_Window]()
    meter.set_clocks()

    def measure(length_s: float) -> None:
        slices.append(meter.watch())
        windows.append(_time_slice(meter, slices[-1].values(), length_s))

    begin: Callable[[], object] = load.start
    parts = max(math.ceil(slicing.warmup_s / LONGEST_TURN_S), 1)
    for _ in range(parts - 1):
        with tally.counting():
            begin()
            time.sleep(slicing.warmup_s / parts)
            load.pause()
        begin = load.resume
        yield TURN_IS_OVER

    warming = Warming(meter.daemons)
    with tally.counting():
        begin()
        began = time.monotonic()
        # The queues are at their fullest this early in a turn, and decide how long TCP takes to settle.
        time.sleep(slicing.least_settling_s)
        slicing.round_trips_s.append(load.round_trip_s())
        settling_s = max(slicing.warmup_s / parts, slicing.settling_s(slicing.round_trips_s[-1]))
        time.sleep(max(began + settling_s - time.monotonic(), 0))
        warming.wait()
        measure(slicing.first_s)
        paused = time.monotonic()
        load.pause()
        slicing.drains_s.append(time.monotonic() - paused)
    yield TURN_IS_OVER

    for settling_s, length_s in slicing.later:
        with tally.counting():
            load.resume()
            # The looks that open a slice are part of its settling.
            time.sleep(max(settling_s - min(one.opening_s for one in windows), 0))
            measure(length_s)
            load.pause()
        yield TURN_IS_OVER

    watched = {}
    for one, readings, edges in meter.collect(slices[0].values()):
        spans, channel = zip(readings[::2], readings[1::2], strict=True), one.node.channel
        # Where each slice has its own processes, they go by the ids of the first slice's.
        aliases = [dict(zip(own[channel].our_pids, one.our_pids, strict=True)) for own in slices]
        renamed = [(_renamed(a, ids), _renamed(b, ids)) for (a, b), ids in zip(spans, aliases, strict=True)]
        watched[channel] = replace(one, spans=renamed, window=_joined(renamed), edges=_joined_edges(edges))
    return meter.metered(watched, windows[0].opened, windows[0].opened_at, windows[-1].closed_at)


def _time_slice(meter: Meter, watched: Collection[Watched], length_s: float) -> _Window:
    """The looks that start a program stay outside the others."""
    began = time.monotonic()
    meter.look_closely(watched)
    meter.load.mark_edge()
    meter.read(watched)
    opened, opened_at = time.monotonic(), datetime.now(UTC)
    time.sleep(length_s)
    meter.read(watched)
    meter.load.mark_edge()
    meter.look_closely(watched)
    # The traffic must not stop before a far node has read its counters.
    for one in watched:
        one.node.call(":")
    return _Window(opened - began, opened, opened_at, opened_at + timedelta(seconds=length_s))


def _renamed(reading: Reading, ids: Mapping[int, int]) -> Reading:
    return replace(reading, processes={ids[pid]: own for pid, own in reading.processes.items()})


def _joined(spans: _Spans) -> list[Reading]:
    """Readings as they would be with nothing between the slices."""
    window = [spans[0][0]]
    for first, last in spans:
        so_far = window[-1]
        sums = {
            name: total + getattr(last, name) - getattr(first, name)
            for name in _COUNTED
            if None not in (total := getattr(so_far, name), getattr(first, name), getattr(last, name))
        }
        processes = {
            pid: ProcessReading(
                total.user_s + later.user_s - earlier.user_s,
                total.cpu_s + later.cpu_s - earlier.cpu_s,
                later.resident_bytes,
            )
            for pid, total in so_far.processes.items()
            if (earlier := first.processes.get(pid)) and (later := last.processes.get(pid))
        }
        window.append(replace(so_far, processes=processes, **sums))
    return window


def _joined_edges(edges: Sequence[Edge]) -> list[Edge]:
    spans = list(zip(edges[::2], edges[1::2], strict=True))

    def used(field: str) -> dict[str, float]:
        pairs = [(getattr(first, field), getattr(last, field)) for first, last in spans]
        return {
            key: sum(later[key] - earlier.get(key, 0) for earlier, later in pairs if key in later)
            for key in pairs[-1][1]
        }

    seconds = sum(last.uptime_s - first.uptime_s for first, last in spans)
    switches = sum(max(last.switches - first.switches, 0) for first, last in spans)
    return [Edge(0, {}, {}, 0), Edge(seconds, used("cores_s"), used("threads_s"), switches)]
