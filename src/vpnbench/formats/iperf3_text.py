"""iperf3's text output, as it stands in a terminal's log."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from vpnbench.formats.found import (
    CUT_OFF,
    SENDER_ONLY,
    Found,
    figure,
    host_address,
    iperf3_workload,
    is_loopback,
)
from vpnbench.model.units import BITS_PER_MBIT

_NUMBER = r"\d{1,20}(?:[.,]\d{1,9})?"
_ROW = re.compile(
    rf"\[ *(?P<stream>SUM|\d+)\](?:\[(?P<role>[TR]X)-[CS]\])?"
    rf"\s+(?P<start>{_NUMBER})- *(?P<end>{_NUMBER})\s+sec"
    rf"\s+(?P<size>{_NUMBER})\s+(?P<size_prefix>[KMGT]?)Bytes"
    rf"\s+(?P<rate>{_NUMBER})\s+(?P<prefix>[KMGT]?)(?P<unit>bits|Bytes)/sec(?P<rest>.*)"
)
_UDP = re.compile(rf"\s({_NUMBER}) ms\s+(-?\d+)/ *(\d+)")
_OPENING = re.compile(r"(Connecting to host|Accepted connection from) ([^\s,]+)")
_CONNECTED = re.compile(r"\] local (\S+) port (\d+) connected to (\S+) port (\d*)")
_ERROR = re.compile(r"iperf3: ((?:error|interrupt) - .*|the client has .*)")
_PREFIXES = ("", "K", "M", "G", "T")
_PEER_STOPPED = "the other end was stopped before the test was over"


@dataclass(frozen=True)
class _Row:
    stream: str
    role: str | None
    start: float
    end: float
    bytes: float
    mbps: float
    rest: str

    @property
    def side(self) -> str | None:
        return next((side for side in ("sender", "receiver") if side in self.rest), None)


@dataclass
class _Test:
    found: Found
    is_reverse: bool = False
    is_udp: bool = False
    is_old: bool = False
    in_summary: bool = False
    connections: list[str] = field(default_factory=list)
    intervals: list[_Row] = field(default_factory=list)
    summary: list[_Row] = field(default_factory=list)

    @property
    def is_server(self) -> bool:
        return self.found.is_server


def read_text(lines: Iterable[tuple[int, str]]) -> Iterator[Found]:
    test: _Test | None = None
    follows_rule = False
    for number, line in _without_echoes(lines):
        opening, row = _OPENING.search(line), _read_row(line)
        is_next_snippet = bool(test and row and row.side == "sender" and _is_repeated(test, row))
        if test and (opening or is_next_snippet or "iperf Done" in line or "Server listening on" in line):
            yield _conclude(test)
            test = None
        if opening or (not test and (row or "[ ID]" in line)):
            test = _Test(Found(number, "iperf3", "tcp-up", is_server="Accepted" in line))
            test.found.peer = opening[2] if opening and not test.is_server else ""
        if error := _ERROR.search(line):
            if test and not (test.is_server and test.summary and "server has terminated" in line):
                test.found.error = f"iperf3: {error[1].strip()}"
                yield _conclude(test)
                test = None
            elif not test and error[1].startswith("error"):
                yield Found(number, "iperf3", "tcp-up", error=f"iperf3: {error[1].strip()}")
        elif test and row:
            # Only an old version's UDP summary names no side. Any other such line was cut short.
            if row.side or (test.in_summary and test.is_old and "%)" in row.rest):
                test.summary.append(row)
            elif not test.in_summary:
                test.intervals.append(row)
        elif test:
            _read_other_line(test, line, follows_rule)
        follows_rule = "- - - - -" in line or (follows_rule and not line.strip()) or "Summary Results" in line
    if test:
        yield _conclude(test)


def _without_echoes(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """--get-server-output prints the server's account of a run after the client's."""
    has_rows = is_echo = False
    for number, line in lines:
        if "iperf Done" in line or "Connecting to host" in line or _ERROR.search(line):
            has_rows = is_echo = False
        has_rows |= "/sec" in line
        is_echo |= has_rows and "Server output:" in line
        if not is_echo:
            yield number, line


def _read_row(line: str) -> _Row | None:
    if "/sec" not in line or not (match := _ROW.search(line)):
        return None
    start, end, size, rate = (
        figure(match[key].replace(",", ".")) for key in ("start", "end", "size", "rate")
    )
    # Bits go by thousands, and bytes by 1024s.
    power = _PREFIXES.index(match["prefix"])
    bits = rate * (1000**power if match["unit"] == "bits" else 8 * 1024**power)
    size *= 1024 ** _PREFIXES.index(match["size_prefix"])
    return _Row(match["stream"], match["role"], start, end, size, bits / BITS_PER_MBIT, match["rest"])


def _is_repeated(test: _Test, row: _Row) -> bool:
    """People keep only the summaries, one after another."""
    return any(
        (seen.stream, seen.role, seen.side) == (row.stream, row.role, row.side) for seen in test.summary[:300]
    )


def _read_other_line(test: _Test, line: str, follows_rule: bool) -> None:
    if connected := _CONNECTED.search(line):
        own, far = host_address(connected[1]), host_address(connected[3])
        test.found.add_stream(int(connected[2]), int(connected[4] or 0))
        test.found.peer, test.found.is_loopback = own if test.is_server else far, is_loopback(far, own)
        test.connections.append(line[connected.start() :].strip())
    elif "Reverse mode" in line:
        test.is_reverse = True
    elif "[ ID]" in line:
        test.in_summary |= follows_rule
        test.is_udp |= "Datagrams" in line
        test.is_old |= "Bandwidth" in line
        if not test.in_summary and test.is_server:
            test.is_reverse |= "Retr" in line or ("Datagrams" in line and "Jitter" not in line)


def _conclude(test: _Test) -> Found:
    found, rows = test.found, (*test.intervals, *test.summary)
    is_bidirectional = any(row.role for row in rows)
    test.is_udp |= any(_UDP.search(row.rest) for row in test.summary)
    found.workload = iperf3_workload(test.is_udp, test.is_reverse, is_bidirectional)
    if not found.error and _lost_its_peer(test):
        found.error = _PEER_STOPPED
    if found.error:
        return found
    sent, arrived, unmarked = (_totals(test.summary, side) for side in ("sender", "receiver", None))
    is_sending_server = test.is_server and (test.is_reverse or is_bidirectional)
    streams = {(row.stream, row.role) for row in rows if row.stream != "SUM"}
    told = {(row.stream, row.role) for row in test.summary if row.side != "sender" or is_sending_server}
    if not (arrived or unmarked or (is_sending_server and sent)) or (
        streams - told and not _has_sum(arrived + unmarked)
    ):
        found.error = CUT_OFF
        return found

    duration = round(min(row.end - row.start for row in test.summary))
    found.parameters = {
        "duration": float(duration),
        "streams": max(len(streams) // (1 + is_bidirectional), 1),
    }
    if test.connections:
        found.identity = hashlib.sha256(repr((test.connections, rows)).encode()).hexdigest()
    is_receiver = test.is_server != test.is_reverse and not is_bidirectional
    found.series = [(t, "throughput_mbps" if is_receiver else SENDER_ONLY, rate) for t, rate in _steps(test)]
    if not test.is_udp and (counts := [m[1] for row in sent if (m := re.match(r"\s+(\d+)\s", row.rest))]):
        found.metrics["retransmits"] = sum(map(figure, counts))
    if is_sending_server:
        # A server never learns what arrived at the client.
        found.metrics[SENDER_ONLY] = sum(row.mbps for row in sent or unmarked)
        return found

    datagrams = [match.groups() for row in arrived or unmarked if (match := _UDP.search(row.rest))]
    if total := sum(figure(count) for _, _, count in datagrams):
        found.metrics["loss_pct"] = 100 * sum(figure(max(int(lost), 0)) for _, lost, _ in datagrams) / total
        found.metrics["jitter_ms"] = max(figure(jitter.replace(",", ".")) for jitter, _, _ in datagrams)
    # An old client's one UDP line gives what was sent, and the share that was lost.
    share = 1 if arrived or test.is_server else max(1 - found.metrics.get("loss_pct", 0) / 100, 0)
    found.metrics["throughput_mbps"] = share * sum(row.mbps for row in arrived or unmarked)
    found.metrics["received_bytes"] = round(share * sum(row.bytes for row in arrived or unmarked))
    if is_receiver and found.series:
        found.metrics["throughput_peak_mbps"] = max(rate or 0 for _, _, rate in found.series)
    if not found.metrics["throughput_mbps"]:
        found.error = "nothing arrived, or too little for the unit that iperf3 printed"
    return found


def _lost_its_peer(test: _Test) -> bool:
    """iperf3 then repeats its last interval and overstates the rate. Only stderr says so in words."""
    if not test.intervals:
        return False
    last = test.intervals[-1]
    own = [row for row in test.intervals if (row.stream, row.role) == (last.stream, last.role)]
    spans = [(row.start, row.end) for row in own]
    return last.end > last.start and len(spans) > 1 and spans[-1] == spans[-2]


def _has_sum(rows: list[_Row]) -> bool:
    return any(row.stream == "SUM" for row in rows)


def _totals(rows: list[_Row], side: str | None) -> list[_Row]:
    """The rows that add up to one side's total: the sums where there are any, else the streams."""
    own = [row for row in rows if row.side == side]
    return [row for row in own if row.stream == "SUM"] or own


def _steps(test: _Test) -> list[tuple[float, float]]:
    rates: dict[float, float] = {}
    for row in _totals([row for row in test.intervals if "omitted" not in row.rest], None):
        if row.end - row.start > 0.05:
            rates[row.end] = rates.get(row.end, 0) + row.mbps
    return list(rates.items())
