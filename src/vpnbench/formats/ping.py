"""ping's output from Linux, BSD, macOS and BusyBox."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from vpnbench.formats.found import CUT_OFF, Found, figure, host_address, is_loopback
from vpnbench.model.round_trips import summarize

_NUMBER = r"\d{1,12}(?:[.,]\d{1,9})?"
_OPENING = re.compile(r"\bPING6? ?(?:\(\d+=\S+ bytes\) \S+ --> )?(\S+(?: \([\da-fA-F.:]+\))?)")
_REPLY = re.compile(rf"bytes from .{{1,300}}?seq=(\d+) .{{0,40}}?time[=<]({_NUMBER}) ?ms")
_STATISTICS = re.compile(r"--- (\S+) ping6? statistics")
_COUNTS = re.compile(r"\b(\d{1,12}) packets transmitted, (\d{1,12}) (?:packets )?received")
_TIMES = re.compile(rf"min/avg/max\S* = ({_NUMBER})/({_NUMBER})/({_NUMBER})(?:/({_NUMBER}))?")
_SUMMARY_METRICS = ("rtt_min_ms", "rtt_mean_ms", "rtt_max_ms", "rtt_sd_ms")


@dataclass
class _Session:
    found: Found
    replies: list[float] = field(default_factory=list)
    has_duplicates: bool = False
    counts: tuple[int, int] | None = None
    times: dict[str, float] = field(default_factory=dict)


def read_text(lines: Iterable[tuple[int, str]]) -> Iterator[Found]:
    session: _Session | None = None
    for number, line in lines:
        opening = _OPENING.search(line) if "PING" in line and "bytes" in line else None
        closing = _STATISTICS.search(line)
        if named := opening or (closing if not session or session.counts else None):
            if session:
                yield _conclude(session)
            peer = host_address(named[1]).rstrip(":")
            session = _Session(Found(number, "ping", "latency", peer=peer, is_loopback=is_loopback(peer)))
        elif session and (reply := _REPLY.search(line)):
            if "DUP" in line:
                session.has_duplicates = True
            else:
                session.replies.append(figure(reply[2].replace(",", ".")))
        elif session and (counts := _COUNTS.search(line)):
            session.counts = (int(counts[1]), int(counts[2]))
        elif session and (times := _TIMES.search(line)):
            given = zip(_SUMMARY_METRICS, times.groups(), strict=True)
            session.times = {metric: figure(text.replace(",", ".")) for metric, text in given if text}
    if session:
        yield _conclude(session)


def _conclude(session: _Session) -> Found:
    found = session.found
    if not session.counts:
        found.error = CUT_OFF
        return found
    sent, received = session.counts
    if not sent or not received:
        found.error = "ping got no reply"
        return found
    has_every_reply = len(session.replies) == received
    # ping's own summary has more digits than its lines, but counts duplicates.
    times = {} if session.has_duplicates and has_every_reply else session.times
    found.metrics = (summarize(session.replies) if has_every_reply else {}) | times
    found.metrics |= {"probes": sent, "loss_pct": 100 * max(sent - received, 0) / sent}
    found.series = [(float(number), "rtt_ms", rtt) for number, rtt in enumerate(session.replies)]
    return found
