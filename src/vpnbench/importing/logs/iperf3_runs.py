"""Tell iperf3's runs apart in a text from which any line may have been cut.

iperf3 prints a run in one fixed order. So a run ends at the first line that cannot follow its earlier ones,
by that order or by their figures."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum, auto

from vpnbench.importing.logs.found import Lines, are_two_hosts, host_address
from vpnbench.importing.logs.iperf_rows import ROUNDING, SUM, Row, check_streams, is_remark, read_row

_OPENING = re.compile(r"(Connecting to host|Accepted connection from) ([^\s,]+)")
_REVERSE = re.compile(r"Reverse mode(?:, remote host (\S+))?")
_CONNECTED = re.compile(r"(\d+)\] local (\S+) port (\d{1,5}) connected to (\S+) port (\d{0,5})")
_ERROR = re.compile(r"iperf3: ((?:error|interrupt) - .*|the client has .*)")
_PORT = 5201
_COMING_BACK = ("RX-C", "TX-S")
# What TCP's buffers may hold when a run ends, and when its omitted seconds do.
_UNDELIVERED_BYTES, _EARLY_BYTES = 2**26, 2**23


class Stage(IntEnum):
    NOTHING = auto()
    OPENING = auto()
    REVERSE = auto()
    CONNECTED = auto()
    INTERVALS = auto()
    SUMMARY = auto()
    OVER = auto()


@dataclass(frozen=True)
class Connection:
    own: str
    own_port: int
    far: str
    far_port: int


@dataclass
class Run:
    lines: list[int] = field(default_factory=list)
    stage: Stage = Stage.NOTHING
    host: str = ""  # As the client was given it.
    is_server: bool | None = None
    has_opening: bool = False
    is_reverse: bool = False
    is_udp: bool = False
    has_retransmits: bool = False
    is_new: bool = False  # By the last header, its version names a side in every summary line.
    is_echo: bool = False  # --get-server-output prints the server's account after the client's.
    error: str = ""
    connections: dict[str, Connection] = field(default_factory=dict)  # By stream.
    intervals: dict[str, list[Row]] = field(default_factory=dict)
    summary: list[Row] = field(default_factory=list)
    _follows_rule: bool = False
    _is_old_summary: bool = False
    _is_parted: bool = False

    @property
    def has_delivered(self) -> bool:
        """TCP goes on sending only while its data is acknowledged."""
        later = (row for rows in self.intervals.values() for row in rows[2:])
        return any(row.bytes for row in later) or any(row.bytes > _EARLY_BYTES for row in self.summary)

    def take(self, number: int, line: str) -> bool:
        """False where the line is another run's."""
        is_taken: bool | None
        if row := read_row(number, line):
            check_streams(max(len(self.summary) // 2, len(self.intervals)), row)
            # Only an old version's UDP summary names no side.
            is_total = row.side or (row.datagrams and self._is_old_total(row))
            is_taken = self._take_total(row) if is_total else self._take_interval(row)
        elif (is_taken := self._take_text(line)) is None:
            is_own = not self.summary and "Starting Test" in line
            self._is_parted |= self.stage > Stage.NOTHING and is_remark(line) and not is_own
            return True
        if is_taken and (self.stage > Stage.NOTHING or "[ ID]" in line):
            self.lines.append(number)
        return bool(is_taken)

    def _is_old_total(self, row: Row) -> bool:
        is_long_and_alone = not row.start and row.end >= 2 and not (self.intervals or self.is_new)
        return self._is_old_summary or is_long_and_alone

    def _take_text(self, line: str) -> bool | None:
        """None for a line that iperf3 did not print, or that says nothing."""
        if opening := _OPENING.search(line):
            if self.stage > Stage.NOTHING:
                return False
            self.stage, self.has_opening, self.is_server = Stage.OPENING, True, "Accepted" in opening[1]
            self.host = "" if self.is_server else opening[2]
            self.is_echo &= self.is_server
        elif reverse := _REVERSE.search(line):
            if self.stage > Stage.OPENING or self.is_server or are_two_hosts(self.host, reverse[1] or ""):
                return False
            self.stage, self.is_server, self.is_reverse = Stage.REVERSE, False, True
            self.host = self.host or reverse[1] or ""
        elif connected := _CONNECTED.search(line):
            stream, own, own_port, far, far_port = connected.groups()
            ends = Connection(host_address(own), int(own_port), host_address(far), int(far_port or 0))
            return self._take_connection(stream, ends)
        elif "[ ID]" in line or "- - - - -" in line or "Summary Results" in line:
            if self.stage >= Stage.SUMMARY:
                return False
            self.is_udp = "Datagrams" in line if "[ ID]" in line else self.is_udp
            self.has_retransmits |= "Retr" in line and bool(self.intervals)
            self._is_old_summary = self._follows_rule and "Bandwidth" in line
            self.is_new = "Bitrate" in line or (self.is_new and "Bandwidth" not in line)
            self._follows_rule = "[ ID]" not in line
        elif error := _ERROR.search(line):
            return self._take_error(error[1].strip())
        elif "iperf Done" in line:
            self.stage, self.is_server = Stage.OVER, bool(self.is_server)
        elif "Server listening on" in line:
            return self.stage == Stage.NOTHING
        else:
            return None
        return True

    def _take_connection(self, stream: str, ends: Connection) -> bool:
        far = next((known.far for known in self.connections.values()), self.host)
        if self.stage > Stage.CONNECTED or stream in self.connections or are_two_hosts(far, ends.far):
            return False
        if self.is_server is None and (ends.own_port == _PORT) != (ends.far_port == _PORT):
            self.is_server = ends.own_port == _PORT
        self.stage, self.connections[stream], self._is_parted = Stage.CONNECTED, ends, False
        return True

    def _take_error(self, error: str) -> bool:
        is_before_start = bool(re.search("unable to (connect to server|start listener)|is busy", error))
        if self.stage > (Stage.REVERSE if is_before_start else Stage.SUMMARY):
            return False
        is_server_leaving = self.is_server and self.summary and "server has terminated" in error
        # Between runs, only an error is news: the rest is stderr that was printed ahead of its run.
        if not is_server_leaving and (self.stage > Stage.NOTHING or error.startswith("error")):
            self.stage, self.error = Stage.OVER, f"iperf3: {error}"
        return True

    def _take_interval(self, row: Row) -> bool:
        if self.stage > Stage.INTERVALS or not self._has_roles_like(row):
            return False
        earlier = self.intervals.setdefault(row.stream + row.role, [])
        if earlier and (earlier[-1].is_omitted, row.is_omitted) != (True, False):
            last = earlier[-1]
            # A run whose peer was stopped repeats its last interval.
            is_next = row.start > last.start or (row.start, row.bytes) == (last.start, last.bytes)
            if row.is_omitted != last.is_omitted or not (is_next or last.end == last.start):
                return False
        self.stage, self._is_parted = Stage.INTERVALS, False
        earlier.append(row)
        return True

    def _take_total(self, row: Row) -> bool:
        # A remark may be noise within a whole run. Where lines are missing too, it may head another.
        is_whole = not self.summary and any(
            rows[-1].end > row.end - 1 for rows in self.intervals.values() if rows
        )
        if self.stage > Stage.SUMMARY or (self._is_parted and not is_whole) or not self._has_roles_like(row):
            return False
        if not (_can_follow(self.summary, row) if self.summary else self._can_sum_up(row)):
            return False
        self.stage, self._is_parted = Stage.SUMMARY, False
        self.summary.append(row)
        return True

    def _has_roles_like(self, row: Row) -> bool:
        first = next((rows[0] for rows in (self.summary, *self.intervals.values()) if rows), row)
        return first.role[-1:] == row.role[-1:] and not (row.role and self.is_reverse)

    def _can_sum_up(self, total: Row) -> bool:
        rows = [row for row in self.intervals.get(total.stream + total.role, ()) if not row.is_omitted]
        if not total.is_udp and rows and (self.is_udp or rows[-1].is_udp):
            return False
        if not rows or not total.bytes or total.is_udp or total.stream == SUM:
            return True
        listed, seconds = sum(row.bytes for row in rows), sum(row.end - row.start for row in rows)
        is_whole = seconds > (1 - ROUNDING) * total.end
        return not (
            rows[-1].start > total.end
            or _exceeds(listed, total.bytes, _UNDELIVERED_BYTES)
            or (is_whole and _exceeds(total.bytes, listed, _UNDELIVERED_BYTES))
        )


def _can_follow(summary: list[Row], row: Row) -> bool:
    last = summary[-1]
    if _place(row) <= _place(last) or row.is_udp != last.is_udp:
        return False
    alike = [one for one in summary if (one.side, one.role) == (row.side, row.role)]
    if alike and abs(alike[-1].end - row.end) > 1:
        return False
    if row.stream == SUM and sum(one.bytes for one in alike) > (1 + ROUNDING) * row.bytes:
        return False
    # An old server, and a run that was stopped, print a zero for the side that they do not know.
    if (last.stream, last.role) != (row.stream, row.role) or not (last.bytes and row.bytes):
        return True
    if row.stream == SUM:
        return not _exceeds(row.bytes, last.bytes, _UNDELIVERED_BYTES)
    has_lost_some = not row.is_udp and _exceeds(last.bytes, row.bytes, _UNDELIVERED_BYTES)
    return not (has_lost_some or _exceeds(row.bytes, last.bytes, _EARLY_BYTES))


def _place(row: Row) -> tuple[bool, float, bool]:
    stream = int(row.stream) if row.stream.isdecimal() else float("inf")
    return row.role in _COMING_BACK, stream, row.side != "sender"


def _exceeds(count: float, other: float, buffered: float) -> bool:
    return count > 1.1 * other + buffered


def runs_in(lines: Lines) -> Iterator[Run]:
    run = Run()
    for number, line in lines:
        if "Server output:" in line and run.stage == Stage.SUMMARY:
            yield run
            run = Run(is_echo=True)
        elif not run.take(number, line):
            yield run
            run = Run(is_new=run.is_new)
            run.take(number, line)
    yield run
