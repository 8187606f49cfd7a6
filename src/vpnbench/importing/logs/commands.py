"""A command line that was kept above its output. It says what the trimmed output no longer does."""

import argparse
import re
from dataclasses import dataclass, replace
from functools import cache

from vpnbench.importing.logs import iperf2, mtr_report
from vpnbench.importing.logs.found import (
    CUT_OFF,
    SENDER_ONLY,
    UNKNOWN,
    Found,
    are_two_hosts,
    iperf_workload,
    is_loopback,
)

# Its words end at the shell's next command, or where prose goes on.
_COMMAND = re.compile(r"(?<![\w.-])(iperf3?|ping6?|mtr)(?:\.exe)? +([^|;&<>#`\"]+)")
_PROMPT = re.compile(r"(?:^|[$#%>`❯;&/]|\b(?:sudo|do|time))\s*$")  # noqa: RUF001
_PLACEHOLDER = re.compile(r"<[\w .-]{1,40}>")
_HOST = re.compile(r"(?=.*(?:[a-zA-Z:]|\..*\.))[\w.:%-]*\w")
# After these, ping and mtr take a word that could pass for a host.
_NAMING_OPTIONS = ("-I", "-S", "-M", "-o", "-p", "--interface", "--address", "--order")


@dataclass(frozen=True)
class Command:
    tool: str
    host: str
    direction: str = UNKNOWN
    is_udp: bool = False
    streams: int | None = None
    seconds: int | None = None
    words: tuple[str, ...] = ()
    is_in_loop: bool = False

    def complete(self, found: Found) -> None:
        """Fill in what the output does not say, unless it is plainly the output of another command."""
        if self.tool == "mtr":
            mtr_report.check_destination(found, self.host)
        if are_two_hosts(found.peer, self.host):
            return
        if self.tool.startswith("iperf"):
            # A row of iperf 2's UDP client looks like one of TCP.
            may_be_udp = found.workload.startswith("udp") or found.tool == iperf2.TOOL
            if not found.error and not (may_be_udp if self.is_udp else found.workload.startswith("tcp")):
                return
            self._complete_iperf(found)
        found.command = self.words
        if not found.peer:
            found.peer, found.is_loopback = self.host, found.is_loopback or is_loopback(self.host)

    def _complete_iperf(self, found: Found) -> None:
        if self.is_udp and found.workload.startswith("tcp"):
            found.workload = iperf_workload(True, found.workload.removeprefix("tcp-"))
            found.metrics = {SENDER_ONLY: found.metrics.get("throughput_mbps", 0)}
        found.settle_direction(self.direction)
        if self.streams and found.parameters.setdefault("streams", self.streams) == 1 < self.streams:
            found.error = found.error or f"it is one of {self.streams} streams, and their SUM line is missing"
        # iperf 2 prints a first interval as it does a total.
        duration = found.parameters.get("duration")
        if found.tool == iperf2.TOOL and isinstance(duration, float) and duration < (self.seconds or 0) - 1:
            found.error = CUT_OFF


def commands_in(line: str) -> list[Command]:
    if not ("iperf" in line or "ping" in line or "mtr" in line):
        return []
    line = _PLACEHOLDER.sub("$X", line)
    found: list[Command] = []
    for match in _COMMAND.finditer(line):
        tool, words = match[1].removesuffix("6"), [word.strip("',.()") for word in match[2].split()]
        before = line[: match.start()]
        if tool.startswith("iperf") or _PROMPT.search(before[-20:]):
            read = _iperf_command if tool.startswith("iperf") else _probing_command
            is_in_loop = bool(re.search(r"; *do ", before))
            found += (
                replace(one, words=(*sorted(words),), is_in_loop=is_in_loop) for one in read(tool, words)
            )
    return found


def _probing_command(tool: str, words: list[str]) -> list[Command]:
    free = (word for before, word in zip(["", *words], words, strict=False) if before not in _NAMING_OPTIONS)
    hosts = [word for word in free if _HOST.fullmatch(word) and not word.startswith("-")]
    has_options = any(word.startswith("-") for word in words)
    if len(hosts) == 1 and (has_options or re.search("[.:]", hosts[0])):
        return [Command(tool, hosts[0])]
    return [Command(tool, "")] if has_options else []


def _iperf_command(tool: str, words: list[str]) -> list[Command]:
    try:
        given, rest = _iperf_options().parse_known_args([word.rstrip(":") for word in words])
    except argparse.ArgumentError:
        return []
    if not given.client:
        return []
    # A variable may hold any option, and iperf 2's -d and -r give rows of both directions.
    is_open = any(word.startswith("$") for word in rest) or (tool == iperf2.TOOL and (given.d or given.r))
    is_open |= given.bidir
    direction = UNKNOWN if is_open else "down" if given.reverse else "up"
    streams, seconds = (
        int(text) if re.fullmatch(r"[0-9]{1,9}", text) else None for text in (given.P, given.t)
    )
    host = given.client if _HOST.fullmatch(given.client) else ""
    return [Command(tool, host, direction, given.udp, streams, seconds)]


@cache
def _iperf_options() -> argparse.ArgumentParser:
    """Every short option is declared, as several may be written in one word."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-c", "--client")
    parser.add_argument("-P", "--parallel", dest="P", default="")
    parser.add_argument("-t", "--time", dest="t", default="")
    for flags in (("-R", "--reverse"), ("-u", "--udp"), ("--bidir", "--full-duplex")):
        parser.add_argument(*flags, action="store_true")
    parser.add_argument("-d", "--dualtest", dest="d", action="store_true")
    parser.add_argument("-r", "--tradeoff", dest="r", action="store_true")
    for letter in "46DJNVZemz":
        parser.add_argument(f"-{letter}", action="store_true")
    for letter in "ABCFILMOSTXbfiklnpwxy":
        parser.add_argument(f"-{letter}", nargs="?")
    return parser
