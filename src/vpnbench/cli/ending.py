"""How every command ends."""

import logging
import os
import sys
from collections.abc import Callable
from typing import NoReturn

import typer

from vpnbench.cli.text import notify
from vpnbench.errors import RefusalError, TrialError

_REFUSED = 2
_INTERRUPTED = 130


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Through the current sys.stderr, which the progress bar replaces to keep its own line whole.
        notify(record.getMessage())


def conclude(command: Callable[[], int], verbose: bool = False) -> NoReturn:
    """Turn a command's end, whichever it is, into a message and an exit status."""
    logging.getLogger("vpnbench").addHandler(_Echo())
    logging.getLogger("vpnbench").setLevel(logging.INFO if verbose else logging.WARNING)
    try:
        status = command()
        sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        status = _complain("Interrupted.", interrupt, _INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except (RefusalError, TrialError) as refusal:
        status = _complain(f"Error: {refusal}", refusal, _REFUSED)
    except OSError as error:
        status = _complain(
            f"Error: {error.filename or 'input or output'}: {error.strerror}.", error, _REFUSED
        )
    raise typer.Exit(status)


def _complain(message: str, cause: BaseException, status: int) -> int:
    notify("\n".join([message, *getattr(cause, "__notes__", [])]))
    return status
