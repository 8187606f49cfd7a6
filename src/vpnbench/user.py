"""Notes for the user, and questions. The command line listens and answers; under the API nobody does."""

import logging
from collections.abc import Callable
from contextvars import ContextVar

_NOTES = logging.getLogger("vpnbench.notes")
logging.getLogger("vpnbench").addHandler(logging.NullHandler())
tell, warn = _NOTES.info, _NOTES.warning

# Set only where somebody sits at a terminal. It takes a question and its default answer.
asker: ContextVar[Callable[[str, bool], bool] | None] = ContextVar("asker", default=None)


def is_present() -> bool:
    """Whether ssh and sudo may ask for a password."""
    return asker.get() is not None


def confirm(question: str, default: bool) -> bool:
    """With nobody there, the default stands."""
    ask = asker.get()
    return ask(question, default) if ask else default
