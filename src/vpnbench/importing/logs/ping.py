"""ping's output from Linux, BSD, macOS, BusyBox and Windows.

Its words change with the language and its figures keep their places, so lines are known by their shape."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from vpnbench.importing.logs.found import (
    CUT_OFF,
    Found,
    Lines,
    address_in,
    figure,
    host_address,
    is_ellipsis,
    is_loopback,
)
from vpnbench.model.formulas.round_trips import summarize

_NUMBER, _COUNT = r"(\d{1,12}(?:[.,]\d{1,9})?)", r"(?<![\d.])(\d{1,12})"
_WORDS, _UNIT = r"[^\d=]{1,60}", r" ?[^\s\d=,;]{1,8}"
_OPENING = re.compile(r"\b(?:PING6?|ПІНГ) ?(?:\(\d+=\S+ bytes\) \S+ --> )?(\S+(?: \([\da-fA-F.:]+\))?)")
_SIZE = re.compile(r"bytes|\d\(\d+\) |\):? \d+ ")
_REPLY = re.compile(
    rf"=(?P<sequence>\d+)\.? (?:ttl|TTL|hlim) ?=\d+ \S{{1,20}}(?P<sign>[=<])(?P<rtt>{_NUMBER})"
)
_CLOSING = re.compile(r"--- (\S+) ping6?[ -]stat|--.* ((?a:[\w-]+\.[\w.-]*\w)).*--", re.IGNORECASE)
_COUNTS = re.compile(rf"{_COUNT} packets transmitted, {_COUNT} (?:packets )?received")
_LOCAL_COUNTS = re.compile(rf"{_COUNT}\D{{1,40}}{_COUNT}[^%]{{1,90}}?(?:{_NUMBER} ?%|%{_NUMBER})")
_TIMES = re.compile(rf"(?:min/avg/max\S*|\brtt [^=]{{5,80}}) = {_NUMBER}/{_NUMBER}/{_NUMBER}(?:/{_NUMBER})?")
_WINDOWS_REPLY = re.compile(rf"(?P<sign>[=<])(?P<rtt>\d{{1,9}}){_UNIT} TTL=(?P<sequence>)")
_WINDOWS_REFUSAL = re.compile(r"[\d.]{7}[^\d:]{0,20}: [^\d=<]{8,80}$")
_WINDOWS_COUNTS = re.compile(rf":{_WORDS}= {_COUNT}{_WORDS}= {_COUNT}{_WORDS}= {_COUNT}\s*(?:\(|$)")
_WINDOWS_TIMES = re.compile(rf"= +{_COUNT}{_WORDS}= +{_COUNT}{_WORDS}= +{_COUNT}{_UNIT}\s*$")
_NO_START = re.compile(
    r"(?:ping6?: |^)connect: .*|Ping request could not find host .*"
    r"|ping6?: .*(?:not known|unknown host|cannot resolve|in name resolution|bad address).*"
)
_MINIMUM = re.compile(r"\b(?:M.{1,2}nim|Мин|最[小短])")
_TIME_METRICS = ("rtt_min_ms", "rtt_mean_ms", "rtt_max_ms", "rtt_sd_ms")
_SEQUENCE_NUMBERS = 30_000  # Well short of where they wrap.
_ROUNDING = 0.01


@dataclass
class _Replies:
    """What ping prints as it runs."""

    lines: list[int] = field(default_factory=list)
    opening: str = ""
    peer: str = ""
    senders: set[str] = field(default_factory=set)
    sequences: set[str] = field(default_factory=set)
    times: list[float] = field(default_factory=list)
    refusals: int = 0  # Windows counts "Destination host unreachable" as received.
    error: str = ""
    has_duplicates: bool = False
    is_coarse: bool = False  # Windows prints "<1ms".


@dataclass
class _Summary:
    lines: list[int] = field(default_factory=list)
    peer: str = ""
    counts: tuple[int, int] | None = None
    is_windows: bool = False
    is_sure: bool = True  # Any line may have two counts and a share, so that needs more of a run around it.
    times: dict[str, float] = field(default_factory=dict)


def read_text(lines: Lines) -> Iterator[Found]:
    """Replies, and the summary after them, are one run unless either shows that it is not the other's."""
    waiting = _Replies()
    for part in _parts(lines):
        if isinstance(part, _Summary) and _are_one_run(waiting, part):
            yield _conclude(waiting, part)
        else:
            yield from _cut_off(waiting)
            if isinstance(part, _Summary) and (part.is_sure or part.times):
                yield _conclude(_Replies(), part)
        waiting = part if isinstance(part, _Replies) else _Replies()
    yield from _cut_off(waiting)


def _parts(lines: Lines) -> list[_Replies | _Summary]:
    parts: list[_Replies | _Summary] = []
    above = (0, "")
    awaits_times = 0  # So many more lines: Windows prints up to two others before its times.
    for number, line in lines:
        if not line.strip() or is_ellipsis(line):
            continue
        last = parts[-1] if parts else None
        open_summary = last if isinstance(last, _Summary) and awaits_times > 0 else None
        awaits_times -= 1
        if summary := _counts(number, line, above):
            parts.append(summary)
            awaits_times = (3 if summary.is_windows else 1) * bool(summary.counts and summary.counts[1])
        elif times := _times(line, follows_windows=bool(open_summary and open_summary.is_windows)):
            parts += [] if open_summary else [_Summary()]
            assert isinstance(parts[-1], _Summary)
            parts[-1].times, awaits_times = times, 0
            parts[-1].lines.append(number)
        elif error := _NO_START.search(line):
            parts += [_Replies([number], error=error[0].strip()), _Replies()]
        elif (opening := _OPENING.search(line)) and _SIZE.search(line):
            parts.append(_Replies([number], line, host_address(opening[1]).rstrip(":")))
        else:
            replies = last if isinstance(last, _Replies) else _Replies()
            replies = _add_reply(replies, number, line)
            parts += [replies] if replies.lines and replies is not last else []
        above = number, line
    return parts


def _add_reply(replies: _Replies, number: int, line: str) -> _Replies:
    """Give the replies that the line now belongs to."""
    if reply := _REPLY.search(line) or _WINDOWS_REPLY.search(line):
        is_duplicate = "!)" in line[reply.end() :]
        is_again = reply["sequence"] in replies.sequences and len(replies.times) < _SEQUENCE_NUMBERS
        replies = _Replies() if is_again and not is_duplicate else replies
        replies.has_duplicates |= is_duplicate
        replies.is_coarse |= reply["sign"] == "<"
        replies.senders.add(address_in(line[: reply.start()]))
        replies.sequences |= {reply["sequence"]} - {""}
        replies.times += [] if is_duplicate else [_figure(reply["rtt"])]
    elif ": " in line and _WINDOWS_REFUSAL.search(line) and address_in(line):
        replies.refusals += 1
    else:
        return replies
    replies.lines.append(number)
    return replies


def _counts(number: int, line: str, above: tuple[int, str]) -> _Summary | None:
    heading, is_sure = above[1], True
    if " = " in line and (match := _WINDOWS_COUNTS.search(line)):
        if int(match[1]) != int(match[2]) + int(match[3]):
            return None
        peer = address_in(heading) if "ping" in heading.casefold() else ""
    elif match := _COUNTS.search(line) or ("%" in line and _LOCAL_COUNTS.search(line)) or None:
        is_heading = "--" in heading and ("ping" in heading.casefold() or not heading.isascii())
        if match.re is _LOCAL_COUNTS:
            is_sure, sent, lost_pct = is_heading, int(match[1]), _figure(match[3] or match[4])
            if not sent or abs(100 - 100 * int(match[2]) / sent - lost_pct) >= 1:
                return None
        named = _CLOSING.search(heading)
        peer = (named and (named[1] or named[2])) or address_in(heading) if is_heading else ""
    else:
        return None
    lines = [above[0], number] if peer else [number]
    return _Summary(lines, peer, (int(match[1]), int(match[2])), match.re is _WINDOWS_COUNTS, is_sure)


def _times(line: str, follows_windows: bool) -> dict[str, float]:
    if " = " not in line:
        return {}
    if match := _TIMES.search(line):
        given = zip(_TIME_METRICS, match.groups(), strict=True)
        return {metric: _figure(text) for metric, text in given if text}
    if (follows_windows or _MINIMUM.search(line)) and (match := _WINDOWS_TIMES.search(line)):
        least, most, mean = map(_figure, match.groups())
        return {"rtt_min_ms": least, "rtt_max_ms": most, "rtt_mean_ms": mean}
    return {}


def _figure(text: str) -> float:
    return figure(text.replace(",", "."))


def _are_one_run(replies: _Replies, summary: _Summary) -> bool:
    # macOS's ping6 opens with addresses alone, and closes with the name.
    names = [word.rstrip(":") for word in re.split(r"[\s()]", replies.opening)]
    if replies.opening and summary.peer and summary.peer not in names and "-->" not in names:
        return False
    if (summary.counts and len(replies.times) > summary.counts[1]) or not replies.lines:
        return False
    if not (replies.times and summary.times) or replies.is_coarse:
        return True
    least, most = summary.times["rtt_min_ms"], summary.times["rtt_max_ms"]
    return least * (1 - _ROUNDING) <= min(replies.times) and max(replies.times) <= most * (1 + _ROUNDING)


def _cut_off(replies: _Replies) -> list[Found]:
    return [_conclude(replies, _Summary())] if replies.opening or replies.times or replies.error else []


def _conclude(replies: _Replies, summary: _Summary) -> Found:
    lines = replies.lines + summary.lines
    sender = next(iter(replies.senders)) if len(replies.senders) == 1 else ""
    peer = replies.peer or summary.peer if summary.peer else sender or replies.peer
    found = Found(lines[0], "ping", "latency", peer=peer, is_loopback=is_loopback(peer), lines=lines)
    found.metrics = summary.times
    if not summary.counts:
        found.error = "" if summary.times else replies.error or CUT_OFF
        return found
    sent, received = summary.counts
    received -= replies.refusals if summary.is_windows else 0
    if not sent or received <= 0:
        found.error = "ping got no reply"
        return found
    if len(replies.times) == received and not replies.is_coarse:
        # ping's own summary has more digits than its lines, but counts duplicates.
        found.metrics = summarize(replies.times) | ({} if replies.has_duplicates else summary.times)
    found.metrics |= {"probes": sent, "loss_pct": 100 * max(sent - received, 0) / sent}
    if not replies.is_coarse:
        found.series = [(float(number), "rtt_ms", rtt) for number, rtt in enumerate(replies.times)]
    return found
