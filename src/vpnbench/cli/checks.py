"""`doctor`'s checks, each printed as it is made."""

from collections.abc import Iterable

from rich.text import Text

from vpnbench.hosts.checkup import Check, State
from vpnbench.report.writers.console import make_console

_STYLES = {"ok": "green", "note": "yellow", "miss": "bold red"}
_SUBJECT_WIDTH = 21


def show_checks(checks: Iterable[Check]) -> set[State]:
    """Give the states that there were."""
    console, states = make_console(), set()
    for check in checks:
        lead = Text.assemble((f"{check.state:6}", _STYLES[check.state]), f"{check.subject:{_SUBJECT_WIDTH}} ")
        console.print(lead + check.finding, soft_wrap=True)
        if check.remedy:
            console.print(" " * len(lead) + check.remedy, soft_wrap=True)
        states.add(check.state)
    return states
