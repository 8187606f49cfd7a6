"""The line of figures that iperf 2 and iperf3 both print, for an interval or for a whole run."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from vpnbench.errors import RefusalError
from vpnbench.importing.logs.found import SENDER_ONLY, Found, is_ellipsis
from vpnbench.model.units import BITS_PER_MBIT

NO_SUM = "these lines are of several streams or runs, and no SUM line says which belong together"
SUM = "SUM"
MOST_STREAMS = 512
ROUNDING = 0.02  # Of two figures with three digits each.
_NUMBER = r"\d{1,20}(?:[.,]\d{1,9})?"
_TAG = re.compile(r"\[ *(?P<stream>SUM|\*?\d+)(?:-\d+)?\](?:\[(?P<role>[TR]X-[CS])\])?")
_ROW = re.compile(
    rf"{_TAG.pattern}\s+(?P<start>{_NUMBER})- *(?P<end>{_NUMBER})\s+sec"
    rf"\s+(?P<size>{_NUMBER})\s+(?P<size_prefix>[KMGT]?)Bytes"
    rf"\s+(?P<rate>{_NUMBER})\s+(?P<prefix>[KMGT]?)(?P<unit>bits|Bytes)/sec(?P<rest>.*)"
)
_SIDE = re.compile("sender|receiver")
_JITTER = re.compile(rf"\s+({_NUMBER}) ms\s")
_LOST = re.compile(r"\s(-?\d{1,20})/ *(\d{1,20}) +\(\S{1,12}%\)")
_COUNT = re.compile(r"\s+(\d{1,20})(?:\s|$)")
_PREFIXES = ("", "K", "M", "G", "T")
_IN_FLIGHT_S = 0.3


@dataclass(frozen=True)
class Row:
    line: int
    stream: str
    role: str  # In a run that goes both ways.
    start: float
    end: float
    bytes: float
    mbps: float
    side: str  # Only iperf3's summary says whose figure it is.
    count: int | None  # Retransmits, or datagrams sent.
    jitter_ms: float | None
    datagrams: tuple[int, int] | None  # Lost, and due.
    time_digits: int
    is_omitted: bool
    is_coherent: bool  # Whether its bytes, its time and its rate agree.

    @property
    def is_udp(self) -> bool:
        return self.jitter_ms is not None or self.datagrams is not None


def read_row(number: int, line: str) -> Row | None:
    """Several rows that were pasted as one line are not read, since their ends cannot be told apart."""
    if line.count("/sec") != 1 or not (match := _ROW.search(line)):
        return None
    (start, _), (end, end_step), (size, size_step), (rate, rate_step) = (
        _printed(match[key]) for key in ("start", "end", "size", "rate")
    )
    # Bits go by thousands, and bytes by 1024s.
    power = _PREFIXES.index(match["prefix"])
    bits = 1000**power if match["unit"] == "bits" else 8 * 1024**power
    octets = 1024 ** _PREFIXES.index(match["size_prefix"])
    least, most = ((rate + way * rate_step) * bits * (end - start + way * end_step) / 8 for way in (-1, 1))
    rest = match["rest"]
    side, lost = _SIDE.search(rest), _LOST.search(rest)
    jitter, count = _JITTER.match(rest), _COUNT.match(rest)
    return Row(
        line=number,
        stream=match["stream"],
        role=match["role"] or "",
        start=start,
        end=end,
        bytes=size * octets,
        mbps=rate * bits / BITS_PER_MBIT,
        side=side[0] if side else "",
        count=int(count[1]) if count and not jitter else None,
        jitter_ms=_printed(jitter[1])[0] if jitter else None,
        datagrams=(max(int(lost[1]), 0), int(lost[2])) if lost else None,
        time_digits=round(-math.log10(end_step)),
        is_omitted="omitted" in rest,
        is_coherent=least / 1.5 <= (size + size_step) * octets and (size - size_step) * octets <= most * 1.5,
    )


def _printed(text: str) -> tuple[float, float]:
    """A number, and the worth of its last digit."""
    plain = text.replace(",", ".")
    return float(plain), 10.0 ** -len(plain.partition(".")[2])


def check_streams(count: int, row: Row) -> None:
    if count > MOST_STREAMS:
        raise RefusalError(
            f"line {row.line}: a run has over {MOST_STREAMS} streams.", "Keep only its SUM lines."
        )


def is_remark(line: str) -> bool:
    """iperf prints a summary in one piece, so other text parts the rows before it from those after it."""
    return bool(line.strip()) and not _TAG.search(line) and not is_ellipsis(line)


def add_up(streams: Sequence[Row], total: Row) -> bool:
    return math.isclose(sum(row.bytes for row in streams), total.bytes, rel_tol=ROUNDING)


def count_streams(rows: Iterable[Row]) -> int | None:
    """Of a parallel run. Lines may be missing, so only streams that add up to their SUM are all of them."""
    streams: dict[tuple[object, ...], dict[str, Row]] = defaultdict(dict)
    for row in rows:
        own = streams[row.start, row.role, row.side, row.is_udp]
        if row.stream != SUM:
            own[row.stream] = row
        elif len(own) > 1 and all(one.bytes for one in own.values()) and add_up([*own.values()], row):
            return len(own)
    return None


def add_figures(found: Found, arrived: Sequence[Row], sent: Sequence[Row]) -> None:
    """From the rows that add up to each side's total."""
    used = arrived or sent
    found.parameters["duration"] = float(round(min(row.end - row.start for row in (*arrived, *sent))))
    if odd := [row.line for row in used if not row.is_coherent]:
        found.error = f"the rate in line {odd[0]} contradicts its bytes and its time"
    elif not any(row.mbps for row in used):
        found.error = "nothing arrived, or too little for the unit that iperf printed"
    if not arrived:
        found.metrics[SENDER_ONLY] = sum(row.mbps for row in sent)
        return
    received = sum(row.bytes for row in arrived)
    found.metrics |= {"throughput_mbps": sum(row.mbps for row in arrived), "received_bytes": round(received)}
    if jitters := [row.jitter_ms for row in arrived if row.jitter_ms is not None]:
        found.metrics["jitter_ms"] = max(jitters)
    if counts := [row.datagrams for row in arrived if row.datagrams]:
        lost, due = map(sum, zip(*counts, strict=True))
        stated = 100 * lost / due if due else 0
        if sent_bytes := sum(row.bytes for row in sent):
            counted = due / (sum(row.datagrams[1] for row in sent if row.datagrams) or due or 1)
            found.metrics["loss_pct"] = believed_loss_pct(stated, received / sent_bytes, counted, sent[0].end)
        elif due and lost <= due:
            found.metrics["loss_pct"] = stated


def believed_loss_pct(stated: float, arrived_share: float, counted_share: float, seconds: float) -> float:
    """The receiver's count of lost datagrams is wrong between some versions, and blind once a path dies.

    The bytes then show it. They also lack what was still on its way at the end, which is no loss."""
    on_its_way = min(max(1 - counted_share, 0), _IN_FLIGHT_S / (seconds or 1))
    missing = max(1 - arrived_share, 0)
    return stated if -ROUNDING <= missing - stated / 100 <= ROUNDING + on_its_way else round(100 * missing, 3)


def add_series(found: Found, intervals: Sequence[Row], is_received: bool) -> None:
    """The intervals are those that add up to the run: the SUM rows of a parallel one."""
    rates: dict[float, float] = defaultdict(float)
    for row in intervals:
        if not row.is_omitted and row.end - row.start > 0.05:
            rates[row.end] += row.mbps
    metric = "throughput_mbps" if is_received else SENDER_ONLY
    found.series = [(t, metric, rate) for t, rate in rates.items()]
    if is_received and rates:
        found.metrics["throughput_peak_mbps"] = max(rates.values())
