"""iperf 2's text. It marks no summary: a stream's total is its last row, which starts at zero."""

import hashlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from vpnbench.importing.logs.found import (
    CUT_OFF,
    UNKNOWN,
    Found,
    Lines,
    are_two_hosts,
    host_address,
    iperf_workload,
    is_loopback,
)
from vpnbench.importing.logs.iperf_rows import (
    NO_SUM,
    ROUNDING,
    SUM,
    Row,
    add_figures,
    add_series,
    check_streams,
    count_streams,
    is_remark,
    read_row,
)

TOOL = "iperf"
_BANNER = re.compile(r"(?:Client connecting to ([^\s,]+),|Server listening on) (TCP|UDP) port (\d{1,5})")
_CONNECTED = re.compile(
    r"(\d+)\] local ([^\s%]+)\S* port (\d{1,5}) connected with ([^\s%]+)\S* port (\d{1,5})"
)
_ERROR = re.compile(r"connect failed: .*")
_PREAMBLE = re.compile(r"^\W*$|\[ ID\]| size|TOS |WARNING|Binding|congestion")
_UDP_OPENING = re.compile(r"UDP buffer size:|ing \d+ byte datagrams")
_UDP_CLOSING = re.compile(r"\] Sent \d+ datagrams|Server Report:|Lost/Total|ack of last datagram")
OWN_WORDS = re.compile(f"{_BANNER.pattern}|{_CONNECTED.pattern}|{_UDP_OPENING.pattern}|Server Report:")


@dataclass(frozen=True)
class _Connection:
    hosts: tuple[str, str]  # This end's, and the other's.
    ports: tuple[int, int]
    is_accepted: bool
    is_reverse: bool
    is_duplex: bool


@dataclass
class _Run:
    listening_port: int
    lines: list[int] = field(default_factory=list)
    host: str = ""
    dialled_port: int = 0
    protocol: str = ""
    error: str = ""
    is_parted: bool = False
    connections: dict[str, _Connection] = field(default_factory=dict)
    # By stream, and by whether a UDP receiver reported them.
    rows: dict[tuple[str, bool], list[Row]] = field(default_factory=dict)

    def take(self, number: int, line: str) -> bool:
        """False where the line is another run's."""
        if row := read_row(number, line):
            check_streams(len(self.rows) // 2, row)
            if not self._can_follow(row):
                return False
            self.rows.setdefault((row.stream, row.is_udp), []).append(row)
            self.protocol, self.is_parted = "UDP" if row.is_udp else self.protocol, False
        elif banner := _BANNER.search(line):
            if self.rows or (banner[1] and self.dialled_port):
                return False
            self.protocol, self.is_parted = banner[2], False
            if not banner[1]:
                self.listening_port = int(banner[3])
            else:
                self.host, self.dialled_port = "" if self.connections else banner[1], int(banner[3])
        elif connected := _CONNECTED.search(line):
            stream, own, own_port, far, far_port = connected.groups()
            if self.rows or stream in self.connections or are_two_hosts(self.host, host_address(far)):
                return False
            ports = int(own_port), int(far_port)
            is_accepted = ports[1] != self.dialled_port and ports[0] in (self.listening_port, min(ports))
            hosts, flags = (host_address(own), host_address(far)), ("(reverse)" in line, "-duplex)" in line)
            self.connections[stream], self.is_parted = _Connection(hosts, ports, is_accepted, *flags), False
        elif error := _ERROR.search(line):
            if self.rows:
                return False
            self.error = f"iperf: {error[0].strip()}"
        elif _UDP_OPENING.search(line):
            if self.rows:
                return False
            self.protocol = "UDP"
        else:
            is_own = not self.rows and _PREAMBLE.search(line)
            self.is_parted |= (
                is_remark(line) and not is_own and bool(self.rows or self.host or self.connections)
            )
            if _UDP_CLOSING.search(line):
                self.protocol = self.protocol or "UDP" if "[ ID]" in line else "UDP"
            elif "[ ID]" not in line:
                return True
        self.lines.append(number)
        return True

    def _can_follow(self, row: Row) -> bool:
        sent = self.rows.get((row.stream, False)) if row.datagrams and self.protocol != "UDP" else None
        if self.error or (sent and not _reports_on(row, sent[-1])):
            return False
        if not (earlier := self.rows.get((row.stream, row.is_udp))):
            if not self.rows:
                return not self.is_parted
            totals = self.totals(False) | self.totals(True)
            is_known = row.stream in (SUM, *self.connections) or (row.stream, False) in self.rows
            return not (totals and row.start) and (is_known or not (self.is_parted or SUM in totals))
        last = earlier[-1]
        if len(earlier) > 1 and last.start == 0:
            return False
        if row.start or last.start:
            return row.start >= last.start if row.start else row.end >= (last.start + last.end) / 2
        # With one interval for the whole run, the total repeats it.
        is_repeat = bool(self.connections) and math.isclose(row.bytes, last.bytes, rel_tol=ROUNDING)
        return not self.is_parted and (row.end >= 1.5 * last.end or is_repeat)

    def totals(self, is_reported: bool) -> dict[str, Row]:
        """A lone row of up to a second is more often a first interval than a whole run."""
        lasts = ((rows[-1], len(rows)) for (_, kind), rows in self.rows.items() if kind == is_reported)
        return {row.stream: row for row, count in lasts if row.start == 0 and (count > 1 or row.end > 1)}


def _reports_on(report: Row, sent: Row) -> bool:
    lost, due = report.datagrams or (0, 0)
    return math.isclose(report.bytes * due, sent.bytes * (due - lost), rel_tol=ROUNDING)


def read_text(lines: Lines) -> Iterator[Found]:
    runs = [_Run(0)]
    for number, line in lines:
        if not runs[-1].take(number, line):
            runs.append(_Run(runs[-1].listening_port))
            runs[-1].take(number, line)
    outward: _Connection | None = None
    for run in runs:
        first = next(iter(run.connections.values()), None)
        # With -r, the server dials back once the client has finished.
        is_way_back = bool(
            first and outward and first.hosts == outward.hosts and first.is_accepted != outward.is_accepted
        )
        outward = None if is_way_back else first
        if run.host or run.error or first or run.rows:
            yield _conclude(run, first, is_way_back)


def _conclude(run: _Run, first: _Connection | None, is_way_back: bool) -> Found:
    connections = run.connections.values()
    is_duplex = any(one.is_duplex for one in connections)
    is_both_ways = is_duplex or len({one.is_accepted for one in connections}) > 1
    rows = sorted((row for own in run.rows.values() for row in own), key=lambda row: row.line)
    is_down = is_way_back or (first and first.is_reverse) or any(row.stream[0] == "*" for row in rows)
    direction = "bidir" if is_both_ways else "down" if is_down else "up" if first or run.host else UNKNOWN
    is_udp = run.protocol == "UDP"
    found = Found(run.lines[0], TOOL, iperf_workload(is_udp, direction), run.host, lines=run.lines)
    if first:
        found.is_server = first.is_accepted != is_way_back and not (is_both_ways and run.host)
        found.peer, found.is_loopback = first.hosts[not found.is_server], is_loopback(*first.hosts[::-1])
        found.identity = hashlib.sha256(repr((connections, [row.bytes for row in rows])).encode()).hexdigest()
    for one in connections:
        found.add_stream(*one.ports)

    streams = {*run.connections, *(row.stream.lstrip("*") for row in rows)}
    is_parallel = not is_both_ways and (SUM in streams or len(streams) > 1)
    count = count_streams(rows) if is_parallel else len(connections) // (2 - is_duplex) if is_both_ways else 1
    totals = run.totals(False), run.totals(True)
    # A UDP client has a SUM of what it sent, and none of the server's reports.
    parts = count * (1 + is_both_ways) if count and (SUM in totals[0] or not is_parallel) else None
    own, reported = (_whole(one, is_parallel, parts) for one in totals)
    if run.error or not (own or reported):
        found.error = run.error or (NO_SUM if is_parallel and SUM not in streams else CUT_OFF)
        return found
    # TCP delivers what it was given, and iperf 2 tells a sender no more.
    add_figures(found, *((reported, own) if is_udp else (own, [])))
    found.parameters |= {"streams": count} if count else {}
    steps = [step for row in own or reported for step in run.rows[row.stream, row.is_udp][:-1]]
    if direction != UNKNOWN and (len(steps) > 1 or not steps):
        add_series(found, steps, is_received=not is_both_ways and found.is_server == (direction == "up"))
    elif len(steps) == 1 and not first:
        # It may as well be a shorter run.
        found.lines.remove(steps[0].line)
    return found


def _whole(totals: dict[str, Row], is_parallel: bool, parts: int | None) -> list[Row]:
    """The rows that add up to the run, if they are all there."""
    streams = [row for stream, row in totals.items() if stream != SUM]
    return [totals[SUM]] if is_parallel and SUM in totals else streams if len(streams) == parts else []
