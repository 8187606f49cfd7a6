"""The standard streams: notes, questions and documents."""

import io
import json
import logging
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from vpnbench import user
from vpnbench.errors import TRACEBACKS

if TYPE_CHECKING:
    from vpnbench.report.sheets.sheet import Block


class _Outlet(io.FileIO):
    """When its reader has gone, as after `| head`, the command still finishes and gives its own status."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            if isinstance(error, BrokenPipeError):
                return len(data)
            raise OSError(error.errno, error.strerror, self.name) from None


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Through the current sys.stderr, which the progress bar replaces to keep its own line whole.
        print(record.getMessage(), file=sys.stderr, flush=True)


def _reopened(stream: TextIO, name: str, errors: str) -> TextIO:
    outlet = _Outlet(stream.fileno(), "w", closefd=False)
    outlet.name = name
    return io.TextIOWrapper(
        io.BufferedWriter(outlet), stream.encoding, errors, line_buffering=stream.isatty()
    )


def attach(is_verbose: bool, shows_tracebacks: bool) -> None:
    sys.stdout = _reopened(sys.stdout, "standard output", "replace")
    sys.stderr = _reopened(sys.stderr, "standard error", "backslashreplace")
    logging.getLogger("vpnbench").addHandler(_Echo())
    logging.getLogger("vpnbench").setLevel(logging.DEBUG if is_verbose else logging.INFO)
    if shows_tracebacks:
        TRACEBACKS.setLevel(logging.DEBUG)
    if sys.stdin and sys.stdin.isatty():
        user.asker.set(_ask)


def _ask(question: str, default: bool) -> bool:
    print(f"{question} [{'Y/n' if default else 'y/N'}] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        return False
    return answer.strip().lower() in ("y", "yes") if answer.strip() else default


def show(blocks: Iterable["Block"]) -> None:
    from vpnbench.report.writers.console import make_console
    from vpnbench.report.writers.terminal import print_document

    print_document(blocks, make_console())


def wants_json(flags: Mapping[str, Any]) -> bool:
    from vpnbench.config.given import chosen

    return bool(chosen("--format", flags["format"], "format", ["json"]))


def fails_for(unmet: Sequence[str]) -> bool:
    """Say which needs --fail-unmet misses."""
    for sentence in unmet:
        user.warn("%s", sentence)
    return bool(unmet)


def show_json(data: object) -> None:
    print(json.dumps(data, indent=2))
