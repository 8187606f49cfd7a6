"""iperf3's JSON output."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from vpnbench.errors import TrialError
from vpnbench.model.units import BITS_PER_MBIT

# A server that is sending may meet the closed socket before it reads the client's goodbye.
# Or the two were already exchanging their results.
_CLIENT_LEFT = re.compile(
    "client has terminated|unable to write to stream socket"
    "|unable to (send|receive) (results|control message)|control socket has closed"
)


@dataclass(frozen=True)
class Interval:
    """All streams of one side, between two of its reports."""

    start: float
    end: float
    bytes: int
    retransmits: int | None = None
    packets: int | None = None  # For a UDP receiver, those that were due: it counts the lost ones too.
    lost_packets: int | None = None
    jitter_ms: float | None = None

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def mbps(self) -> float:
        return mean_mbps([self])


@dataclass(frozen=True)
class Report:
    """What one side, client or server, saw of one test."""

    intervals: list[Interval]
    version: str
    congestion_control: str
    extra_data: str
    streams: list[list[dict[str, Any]]] = field(default_factory=list)  # Each interval's.
    out_of_order: int = 0
    received_until_stop: int = 0  # A stopped client's server has its unfinished interval only in this total.

    @property
    def received_bytes(self) -> int:
        """Over the whole test, if this side is the receiver."""
        return max(sum(interval.bytes for interval in self.intervals), self.received_until_stop)

    def one_way(self, sending: bool) -> "Report":
        """Of a test in both directions. Only some versions sum the two apart, and all list the streams."""
        own = ([stream for stream in streams if stream["sender"] == sending] for streams in self.streams)
        return replace(self, intervals=[_interval(*streams) for streams in own if streams])

    def between(self, start: float, end: float) -> list[Interval]:
        """iperf3's timer runs a little late or early, so an interval belongs where its middle falls."""
        return [i for i in self.intervals if i.seconds > 0 and start <= (i.start + i.end) / 2 < end]


def mean_mbps(intervals: Sequence[Interval]) -> float:
    return sum(i.bytes for i in intervals) * 8 / sum(i.seconds for i in intervals) / BITS_PER_MBIT


def read_report(text: str, was_stopped: bool = False) -> Report:
    """Some versions exit 0 on an error, so the report alone says whether the test worked."""
    document = _first_document(text)
    if document is None:
        raise TrialError(f"iperf3 gave no report: {' '.join(text.split())[-200:] or 'it printed nothing'}")
    if "error" in document and not (was_stopped and _CLIENT_LEFT.search(document["error"])):
        raise TrialError(f"iperf3: {document['error']}")
    try:
        intervals, end = document["intervals"], document["end"]
        # When its peer is stopped, iperf3 reports its last interval a second time.
        if len(intervals) > 1 and _span(intervals[-1]) == _span(intervals[-2]):
            del intervals[-1]
        datagrams = [stream["udp"] for stream in end.get("streams", ()) if "udp" in stream]
        is_cut_short = "error" in document and "accepted_connection" in document["start"]
        return Report(
            intervals=[_interval(one["sum"]) for one in intervals],
            version=document["start"].get("version", "").removeprefix("iperf "),
            congestion_control=end.get("sender_tcp_congestion", ""),
            extra_data=document.get("extra_data", ""),
            streams=[one.get("streams", []) for one in intervals],
            out_of_order=sum(stream.get("out_of_order", 0) for stream in datagrams),
            received_until_stop=end.get("sum_received", {}).get("bytes", 0) if is_cut_short else 0,
        )
    except (KeyError, TypeError) as error:
        raise TrialError(f"iperf3's report lacks {error}") from None


def _span(interval: Mapping[str, Any]) -> tuple[float, float]:
    return interval["sum"]["start"], interval["sum"]["end"]


def _interval(*streams: Mapping[str, Any]) -> Interval:
    def total(key: str) -> int | None:
        return sum(stream[key] for stream in streams) if key in streams[0] else None

    first = streams[0]
    counts = (total("retransmits"), total("packets"), total("lost_packets"))
    return Interval(first["start"], first["end"], total("bytes") or 0, *counts, first.get("jitter_ms"))


def _first_document(text: str) -> dict[str, Any] | None:
    """Warnings may stand before and after the JSON."""
    decoder = json.JSONDecoder(object_pairs_hook=_with_first_error)
    try:
        document: dict[str, Any] = decoder.raw_decode(text, text.index("{"))[0]
    except ValueError:
        return None
    return document


def _with_first_error(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Later ones follow from it, as when a timer reads the sockets that a server has just closed."""
    return dict(pairs + [pair for pair in pairs if pair[0] == "error"][:1])
