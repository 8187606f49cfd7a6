"""The two ways in which things go wrong: the run cannot go on, or one trial is lost."""

from collections.abc import Iterable
from difflib import get_close_matches


class RefusalError(Exception):
    """Bad input, or a host that cannot run the plan. Ends the command with status 2."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}\n{remedy}" if remedy else cause)
        self.cause = cause
        self.remedy = remedy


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
