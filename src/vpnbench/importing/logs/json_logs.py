"""Find the JSON of iperf3 and mtr in a text, also inside that of other tools."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from vpnbench.errors import RefusalError
from vpnbench.importing.logs import iperf3_json, mtr_report
from vpnbench.importing.logs.found import UNKNOWN, Found, iperf_workload

DEEPEST_NESTING = 100
MOST_BROKEN_DOCUMENTS = 1000
UNREAD = "bits_per_second"  # It stays in the place of figures that belong to no whole document.
_ANY_TEST = iperf_workload(False, UNKNOWN)
_JSON_START = re.compile(r'\{\s*"|\[\s*\{\s*"')
_KNOWN_START = re.compile(r'\{\s*"(?:(start)"\s*:\s*\{|(event)"\s*:|(report)"\s*:\s*\{)')
_NEXT_START = re.compile(rf"{_KNOWN_START.pattern}|^[{{\[]", re.MULTILINE)
# Old versions of iperf3 print these bare.
_NOT_A_NUMBER = re.compile(r"(?<=:)[ \t]{0,8}-?(?:nan|inf)\b")
_ECHO = "Server JSON output:\n"  # With --get-server-output, after the client's own account of the run.
_DAMAGE = (AttributeError, LookupError, TypeError, ValueError, OverflowError, OSError)


class JsonScanner:
    def __init__(self, name: str, read_text: Callable[[str, int], list[Found]]) -> None:
        """`read_text` reads a string that stands so deep in a document."""
        self._name, self._read_text = name, read_text
        self._broken = 0
        self._stream: tuple[int, dict[str, Any]] | None = None

    def scan(self, text: str, depth: int) -> tuple[list[Found], str]:
        """Give the runs, and the text with blank lines in the place of their documents."""
        text = _NOT_A_NUMBER.sub("null", text)
        runs: list[Found] = []
        rest: list[str] = []
        position = kept_to = counted_to = 0
        line = 1
        while start := _JSON_START.search(text, position):
            line += text.count("\n", counted_to, start.start())
            counted_to = start.start()
            found = [] if text.endswith(_ECHO, 0, start.start()) else runs
            before = len(found)
            value, position = self._decode(text, start.start(), line, found)
            if value is not None:
                found += self._walk(value, line, depth)
                is_unread = len(found) == before and not self._stream
                mark = UNREAD * (is_unread and text.find(UNREAD, start.start(), position) >= 0)
                rest += [text[kept_to : start.start()], mark + "\n" * text.count("\n", counted_to, position)]
                kept_to = position
        return runs + self._close_stream(), "".join([*rest, text[kept_to:]])

    def _decode(self, text: str, start: int, line: int, runs: list[Found]) -> tuple[object, int]:
        """Give a document and its end; or None, and where to look next."""
        try:
            return json.JSONDecoder(strict=False).raw_decode(text, start)
        except RecursionError:
            raise self._too_deep(line) from None
        except ValueError as error:
            self._broken += 1
            if self._broken > MOST_BROKEN_DOCUMENTS:
                cause = f"over {MOST_BROKEN_DOCUMENTS} pieces of broken JSON"
                raise RefusalError(f"{self._name}, line {line}: {cause}.", "Cut out the runs.") from None
            known = _KNOWN_START.match(text, start)
            # A broken event of a stream shows as a stream with no end.
            if known and not (known[2] and self._stream):
                where = f"line {error.lineno}" if isinstance(error, json.JSONDecodeError) else "a number"
                tool, workload = ("mtr", "latency") if known[3] else ("iperf3", _ANY_TEST)
                runs.append(Found(line, tool, workload, error=f"the JSON is cut off or damaged at {where}"))
            following = _NEXT_START.search(text, start + 1)
            return None, following.start() if following else len(text)

    def _walk(self, value: object, line: int, depth: int) -> Iterator[Found]:
        """Another tool's wrapper may hold a report anywhere, also as a string."""
        if depth > DEEPEST_NESTING:
            raise self._too_deep(line)
        if isinstance(value, dict):
            if iperf3_json.is_document(value):
                yield _guarded(iperf3_json.read_document, value, Found(line, "iperf3", _ANY_TEST))
                return
            if mtr_report.is_document(value):
                yield _guarded(mtr_report.read_document, value, Found(line, "mtr", "latency"))
                return
            if value.keys() == {"event", "data"}:
                yield from self._take_event(value["event"], value["data"], line)
                return
            value = list(value.values())
        if isinstance(value, list):
            for item in value:
                yield from self._walk(item, line, depth + 1)
        elif isinstance(value, str) and (
            "\n" in value.strip() or '"intervals"' in value or '"hubs"' in value
        ):
            for found in self._read_text(value.replace("\r\n", "\n"), depth + 1):
                yield replace(found, line=line, lines=[line])

    def _take_event(self, event: object, data: object, line: int) -> Iterator[Found]:
        """Put --json-stream's events together into the document that --json would have printed."""
        if event == "start" or (event == "error" and not self._stream):
            yield from self._close_stream()
            self._stream = (line, {"start": {}, "intervals": []})
        if not self._stream:
            return
        document = self._stream[1]
        if event == "interval":
            document["intervals"].append(data)
        elif event in ("start", "end", "error"):
            document[event] = data
        if event == "end":
            yield from self._close_stream()

    def _close_stream(self) -> list[Found]:
        if not self._stream:
            return []
        (line, document), self._stream = self._stream, None
        return [_guarded(iperf3_json.read_document, document, Found(line, "iperf3", _ANY_TEST))]

    def _too_deep(self, line: int) -> RefusalError:
        cause = f"its JSON is nested over {DEEPEST_NESTING} deep"
        return RefusalError(f"{self._name}, line {line}: {cause}.", "Cut the report out of it.")


def _guarded(
    read: Callable[[dict[str, Any], int], Found], document: dict[str, Any], fallback: Found
) -> Found:
    """A document with a field missing or of the wrong type is a failed trial."""
    try:
        return read(document, fallback.line)
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        fallback.error = f"{fallback.tool}'s JSON cannot be read: {cause[:100]}"
        return fallback
