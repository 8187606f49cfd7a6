"""Consoles that print users' text as it is."""

from typing import TextIO

from rich.console import Console

_WIDTH_IN_A_PIPE = 160


def make_console(stderr: bool = False, file: TextIO | None = None) -> Console:
    console = Console(stderr=stderr, file=file, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH_IN_A_PIPE
    return console
