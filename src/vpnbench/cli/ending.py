"""How every command ends."""

import sys
import traceback
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn

import typer

from vpnbench.cli import terminal
from vpnbench.errors import TRACEBACKS, BugError, Error, as_error
from vpnbench.user import warn

TRACEBACK_FLAG = "--traceback"
_REFUSED = 2
_INTERRUPTED = 130


def concluding(command: Callable[..., int]) -> Callable[..., NoReturn]:
    """Turn a command's end, whichever it is, into a message and an exit status."""

    @wraps(command)
    def concluded(**flags: Any) -> NoReturn:
        terminal.attach(flags.get("verbose", False), TRACEBACK_FLAG in sys.argv)
        try:
            with as_error():
                try:
                    status = command(**flags)
                finally:
                    sys.stdout.flush()
        except KeyboardInterrupt as interrupt:
            status = _complain("Interrupted.", interrupt, _INTERRUPTED)
        except Error as error:
            if TRACEBACK_FLAG in sys.argv and not isinstance(error, BugError):
                TRACEBACKS.debug("%s", traceback.format_exc().rstrip())
            status = _complain(f"Error: {error}", error, _REFUSED)
        raise typer.Exit(status)

    return concluded


def _complain(message: str, cause: BaseException, status: int) -> int:
    warn("\n".join([message, *getattr(cause, "__notes__", [])]))
    return status
