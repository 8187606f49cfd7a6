"""How every command ends."""

import sys
import traceback
from collections.abc import Callable
from typing import Any

from vpnbench.cli import terminal
from vpnbench.errors import TRACEBACKS, BugError, Error, as_error
from vpnbench.user import warn

TRACEBACK_FLAG = "--traceback"
_REFUSED = 2
_INTERRUPTED = 130


def conclude(command: Callable[[dict[str, Any]], int], flags: dict[str, Any]) -> int:
    """Turn a command's end, whichever it is, into a message and an exit status."""
    terminal.attach(flags.get("verbose", False), TRACEBACK_FLAG in sys.argv)
    try:
        with as_error():
            try:
                return command(flags)
            finally:
                sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        return _complain("Interrupted.", interrupt, _INTERRUPTED)
    except Error as error:
        if TRACEBACK_FLAG in sys.argv and not isinstance(error, BugError):
            TRACEBACKS.debug("%s", traceback.format_exc().rstrip())
        return _complain(f"Error: {error}", error, _REFUSED)


def _complain(message: str, cause: BaseException, status: int) -> int:
    warn("\n".join([message, *getattr(cause, "__notes__", [])]))
    return status
