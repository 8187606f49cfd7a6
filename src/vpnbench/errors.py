"""The ways in which things go wrong: the command cannot go on, one trial is lost, or we have a bug."""

import logging
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

TRACEBACKS = logging.getLogger("vpnbench.tracebacks")


class Error(Exception):
    """Whatever ends a command with status 2."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}\n{remedy}" if remedy else cause)
        self.cause = cause
        self.remedy = remedy


class RefusalError(Error):
    """Bad input, or a host that cannot run the plan."""


class UnreachableError(RefusalError):
    """A machine, a port or a tunnel is down. `watch` takes that for an alarm, and not for a mistake."""


class BugError(Error):
    """Our own fault, whose traceback has been logged."""


class CapReachedError(RefusalError):
    """The next bytes would pass --max-bytes."""

    def __init__(self, detail: str) -> None:
        super().__init__(
            f"stopped short of --max-bytes: {detail}.", "The cap counts afresh for each command."
        )


class TrialError(Exception):
    """A trial could not be measured or proven. The message is stored as its reason."""


class SkipError(TrialError):
    """This host, link or target cannot carry a trial. That is nobody's fault, and no failure."""


def nearest(name: str, valid: Iterable[str], cutoff: float = 0.5) -> str | None:
    by_folded = {choice.casefold(): choice for choice in valid}
    matches = get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    """Say that a name is not valid, with the nearest one that is and all the choices."""
    choices = list(valid)
    guess = nearest(name, choices)
    hint = f" Did you mean {guess!r}?" if guess else ""
    return f"unknown {what} {name!r}.{hint} Choose from: {', '.join(choices)}."


@contextmanager
def reading_output_of(tool: str) -> Iterator[None]:
    """Around the few lines that parse it. Anywhere else, these exceptions are bugs of ours."""
    try:
        yield
    except (ValueError, LookupError) as fault:
        raise TrialError(f"the output of {tool} could not be read: {fault!r}") from fault


def describe_bug(bug: BaseException) -> str:
    TRACEBACKS.debug("%s", "".join(traceback.format_exception(bug)).rstrip())
    frames = traceback.extract_tb(bug.__traceback__)
    ours = [frame for frame in frames if Path(frame.filename).is_relative_to(Path(__file__).parent)]
    place = f" in {Path(ours[-1].filename).name}, line {ours[-1].lineno}" if ours else ""
    return f"a bug in vpnbench: {bug!r}{place}; please report it, with what --traceback shows"


@contextmanager
def as_error() -> Iterator[None]:
    """Let nothing through but an Error or an interrupt."""
    try:
        yield
    except Error:
        raise
    except Exception as fault:
        if isinstance(fault, TrialError):
            error = Error(str(fault))
        elif isinstance(fault, OSError):
            error = Error(f"{fault.filename or 'input or output'}: {fault.strerror or fault}.")
        else:
            error = BugError(f"{describe_bug(fault)}.")
        for note in getattr(fault, "__notes__", ()):
            error.add_note(note)
        raise error from fault
