"""What a run of iperf3 measured, by whatever is left of its text."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

from vpnbench.importing.logs.found import CUT_OFF, UNKNOWN, Found, Lines, iperf_workload, is_loopback
from vpnbench.importing.logs.iperf3_runs import Run, runs_in
from vpnbench.importing.logs.iperf_rows import NO_SUM, SUM, Row, add_figures, add_series, count_streams
from vpnbench.model.units import BITS_PER_MBIT

_PEER_STOPPED = "the other end was stopped before the test was over"


def read_text(lines: Lines) -> Iterator[Found]:
    latest = None
    for run in runs_in(lines):
        if run.is_echo:
            # Without its opening it may be another run, and its lines stay unused.
            if latest and run.has_opening:
                latest.lines += run.lines
        elif run.has_opening or run.error or run.connections or run.intervals or run.summary:
            yield (latest := _conclude(run))


def _conclude(run: Run) -> Found:
    intervals = [row for rows in run.intervals.values() for row in rows]
    rows = sorted([*intervals, *run.summary], key=lambda row: row.line)
    role = rows[0].role if rows else ""
    is_server = role.endswith("S") if role else run.is_server
    direction = "bidir" if role else _direction(run, intervals)
    is_udp = any(row.is_udp for row in run.summary or rows) or (run.is_udp and not run.summary)
    found = Found(run.lines[0], "iperf3", iperf_workload(is_udp, direction), lines=run.lines)
    _add_ends(found, run, is_server)
    if direction == UNKNOWN and run.has_opening and run.connections and not (is_server or run.is_reverse):
        # Between these two lines, a download would have had its own.
        direction = found.presumed_direction = "up"
    found.error = run.error or _PEER_STOPPED * _lost_its_peer(run)
    if found.error:
        return found

    streams = {*run.connections, *(row.stream for row in rows)}
    is_parallel = SUM in streams or len(streams) > 1 + bool(role)
    totals = [row for row in run.summary if (row.stream == SUM) == is_parallel]
    sent, arrived, unmarked = ([r for r in totals if r.side == side] for side in ("sender", "receiver", ""))
    # A server never learns what arrived at the client, and an old one prints a zero for it.
    is_blank = arrived and not (is_udp or any(row.bytes for row in arrived)) and run.has_delivered
    if is_blank or (is_server and direction in ("down", "bidir")):
        sent, arrived = [row for row in sent or unmarked if row.role != "RX-S"], []
    elif unmarked:
        arrived = [_arrived(row, run, bool(is_server)) for row in unmarked]
    elif not arrived and intervals:
        sent = []  # The output broke off. Somebody who wants the sender's line keeps only that.
    if len(arrived or sent) < 1 + (bool(role) and not is_server):
        found.error = NO_SUM if is_parallel and run.summary and not totals else CUT_OFF
        return found
    sent = sent if len(sent) >= len(arrived) else []

    if not is_udp and (counts := [row.count for row in sent if row.count is not None]):
        found.metrics["retransmits"] = sum(counts)
    add_figures(found, arrived, sent)
    if count := count_streams(rows) if is_parallel else 1:
        found.parameters["streams"] = count
    elif not (run.connections or intervals):
        # Nothing shows that the other rows are streams of this run.
        found.lines = sorted({*run.lines} - {row.line for row in run.summary if row.stream != SUM})
    if direction != UNKNOWN and is_server is not None:
        steps = [row for row in intervals if (row.stream == SUM) == is_parallel]
        add_series(found, steps, is_received=direction == ("up" if is_server else "down"))
    if run.connections:
        figures = [replace(row, line=0) for row in rows]
        found.identity = hashlib.sha256(repr((run.connections, figures)).encode()).hexdigest()
    return found


def _add_ends(found: Found, run: Run, is_server: bool | None) -> None:
    found.peer, found.is_server = run.host, bool(is_server)
    for ends in run.connections.values():
        found.is_loopback = is_loopback(ends.far, ends.own)
        if is_server is not None:
            found.peer = ends.own if is_server else ends.far
            found.add_stream(ends.own_port, ends.far_port)


def _direction(run: Run, intervals: list[Row]) -> str:
    """Every sign must agree."""
    # Only a sender's intervals count something, and only a receiver's have jitter.
    sends = {row.count is not None for row in intervals if row.count is not None or row.is_udp}
    if intervals and not sends and (run.has_retransmits or any(r.count is not None for r in run.summary)):
        sends = {False}
    if run.is_server and (sides := {row.side for row in run.summary if row.side and row.bytes}):
        sends.add("receiver" not in sides)
    signs = {"down"} if run.is_reverse else set()
    if run.is_server is not None:
        signs |= {"down" if one == run.is_server else "up" for one in sends}
    return signs.pop() if len(signs) == 1 else UNKNOWN


def _lost_its_peer(run: Run) -> bool:
    """iperf3 then repeats its last interval and overstates the rate. Only stderr says so in words."""
    spans = (
        [(row.start, row.end) for row in rows[-2:] if not row.is_omitted] for rows in run.intervals.values()
    )
    return any(len(two) == 2 and two[0] == two[1] and two[0][1] > two[0][0] for two in spans)


def _arrived(row: Row, run: Run, is_server: bool) -> Row:
    """An old version's one UDP line gives what that end sent, so a receiver's intervals must stand in."""
    if not row.bytes and (count := sum(one.bytes for one in run.intervals.get(row.stream, ()))) and row.end:
        return replace(row, bytes=count, mbps=8 * count / row.end / BITS_PER_MBIT)
    lost, due = row.datagrams or (0, 0)
    share = max(1 - lost / due, 0) if due and not is_server else 1
    return replace(row, bytes=row.bytes * share, mbps=row.mbps * share)
