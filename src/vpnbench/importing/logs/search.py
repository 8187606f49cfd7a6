"""Find every run of iperf, mtr and ping in a text, among whatever else it holds."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import TypeVar

from vpnbench.errors import RefusalError
from vpnbench.importing.logs import iperf2, iperf3_text, mtr_report, ping
from vpnbench.importing.logs.commands import Command, commands_in
from vpnbench.importing.logs.found import UNKNOWN, Found, Lines
from vpnbench.importing.logs.iperf_rows import read_row
from vpnbench.importing.logs.json_logs import UNREAD, JsonScanner
from vpnbench.model.fingerprint import repeats

_LONGEST_LINE = 1000
_RESULT = re.compile(
    rf"(?:bits|Bytes)/sec|{UNREAD}|min/avg/max|packet loss|time[=<]\d|\d\.\|--|^MTR\.|Average = \d"
    r"|\d%(?: +[\d.]+){6}|(?:STREAM|RESPONSE|MAERTS) TEST"
)
_IPERF3_WORDS = re.compile(
    r"Connecting to host|Accepted connection|Server listening on \d|Reverse mode|\d connected to"
    r"|\[ ID\].*(?:Bitrate|Retr)|iperf Done|iperf3: "
)
_WRAPPED = re.compile(r"\n *(sender|receiver) *$", re.MULTILINE)  # By a mail program.
# What a writer stresses in pasted output, and the brackets that Markdown has escaped.
_EMPHASIS = re.compile(
    r"(?<![\w\[*])(\*{1,3}|_{1,2}|`(?=\d))(?=[\w\[])([^*_`\n]{1,200})\1|</?(?:b|strong|em|mark)>|\\(?=[][])"
)
_OTHER_WAY = re.compile(r"(?i:download|reverse)|-R\b")
_MOST_CONTINUED = 20
_Item = TypeVar("_Item")
_ROUNDING_MS = 0.1
_Commands = list[tuple[int, Command]]


@dataclass(frozen=True)
class Log:
    runs: list[Found]  # In the order of the file, each once.
    unused: list[int]  # Lines that look like results.
    has_remarks: bool  # Whether other text stands between its runs, which may say that they differ.


def read_log(text: str, name: str) -> Log:
    def read(text: str, depth: int) -> tuple[list[Found], Lines]:
        documents, rest = scanner.scan(text, depth)
        lines = [one for one in enumerate(_EMPHASIS.sub(r"\2", rest).split("\n"), 1) if one[1].strip()]
        try:
            return _runs_in([one for one in lines if len(one[1]) < _LONGEST_LINE], documents), lines
        except RefusalError as refusal:
            raise RefusalError(f"{name}, {refusal.cause}", refusal.remedy) from None

    scanner = JsonScanner(name, lambda text, depth: read(text, depth)[0])
    runs, lines = read(_WRAPPED.sub(r" \1\n", text.replace("\u00a0", " ")), 0)
    used = {number for found in runs for number in found.lines}
    others = [(number, line) for number, line in lines if number not in used]
    repeated = repeats([found.fingerprint for found in runs])
    return Log(
        [found for index, found in enumerate(runs) if index not in repeated],
        [number for number, line in others if _RESULT.search(line)],
        bool(runs) and any(runs[0].line < n < runs[-1].line and re.search(r"\w", line) for n, line in others),
    )


def _runs_in(lines: Lines, documents: list[Found]) -> list[Found]:
    commands: dict[str, _Commands] = defaultdict(list)
    for place, (number, line) in enumerate(lines):
        for _, more in lines[place + 1 : place + _MOST_CONTINUED] if line.endswith("\\") else ():
            line = line[:-1] + more if line.endswith("\\") else line
        for command in commands_in(line):
            commands[_family(command.tool)].append((number, command))
    runs = [*documents]
    for family, read in (("mtr", mtr_report.read_text), ("ping", ping.read_text)):
        runs += (found for _, section in _sections(lines, commands[family]) for found in read(section))
    for opening, section in _sections(lines, commands["iperf"]):
        runs += _iperf_runs(section, opening)
    runs.sort(key=lambda found: found.line)
    _heed_commands(runs, commands, lines)
    for found in runs:
        found.settle_direction(found.presumed_direction)
        _check_round_trips(found)
    return runs


def _heed_commands(runs: list[Found], commands: dict[str, _Commands], lines: Lines) -> None:
    """A command speaks for the next run, and one in a loop for those that follow without a remark."""
    after, latest = 0, None
    for found in runs:
        own = _between(commands[_family(found.tool)], after, found.line)
        remarks = " ".join(line for _, line in _between(lines, own[-1][0] if own else after, found.line - 1))
        # Of several commands in a row, nothing says whose output comes first.
        if len(given := {command for _, command in own}) == 1:
            latest = given.pop()
        elif given or not (latest and latest.is_in_loop) or re.search(r"\w", remarks):
            latest = None
        if latest and _family(latest.tool) == _family(found.tool):
            # "All runs used this command", and then "Download:".
            is_varied = latest.direction == "up" and _OTHER_WAY.search(remarks)
            (replace(latest, direction=UNKNOWN) if is_varied else latest).complete(found)
        after = max(found.lines, default=found.line)


def _between(numbered: Sequence[tuple[int, _Item]], after: int, last: int) -> Sequence[tuple[int, _Item]]:
    start, end = (bisect_right(numbered, line, key=lambda one: one[0]) for line in (after, last))
    return numbered[start:end]


def _family(tool: str) -> str:
    return tool.removesuffix("3")


def _sections(lines: Lines, commands: _Commands) -> Iterator[tuple[Command | None, Lines]]:
    """No run goes on past its tool's next command."""
    starts = [number for number, _ in commands]
    for count, section in groupby(lines, lambda one: bisect_right(starts, one[0])):
        yield commands[count - 1][1] if count else None, list(section)


def _iperf_runs(lines: Lines, command: Command | None) -> Iterator[Found]:
    """The two programs' rows look alike, so each goes with the last line that only one of them prints."""
    is_two: bool | None = True if command and command.tool == iperf2.TOOL else None

    def tell_apart(numbered: tuple[int, str]) -> bool:
        nonlocal is_two
        if row := read_row(*numbered):
            # iperf3 pads its times, unless a paste has lost that.
            if row.time_digits != 2 or row.side or "  sec" in numbered[1]:
                is_two = row.time_digits != 2 and not row.side
            elif is_two is None:
                is_two = "] 0.00-" in numbered[1]
        elif iperf2.OWN_WORDS.search(numbered[1]):
            is_two = True
        elif _IPERF3_WORDS.search(numbered[1]):
            is_two = None if "iperf Done" in numbered[1] else False
        return bool(is_two)

    for is_iperf2, own in groupby(lines, tell_apart):
        yield from (iperf2 if is_iperf2 else iperf3_text).read_text(list(own))


def _check_round_trips(found: Found) -> None:
    times = [
        found.metrics[key] for key in ("rtt_min_ms", "rtt_mean_ms", "rtt_max_ms") if key in found.metrics
    ]
    if any(less > more + _ROUNDING_MS for less, more in pairwise(times)):
        found.error = "its mean round trip is not between its shortest and its longest"
    elif found.metrics.get("loss_pct", 0) > 100:
        found.error = "it lost more than it sent"
