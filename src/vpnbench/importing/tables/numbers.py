"""Numbers as people type them in tables. What could be read two ways is never guessed."""

import re
from collections.abc import Iterable

from vpnbench.importing.logs.found import is_address
from vpnbench.importing.tables.grid import Cell
from vpnbench.model.units import UNIT

MISSING = {"", "-", "\u2013", "\u2014", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
MISSING |= {"n.a.", "tbd", "skipped", "untested", "not tested", "not measured", "not run"}
_LARGEST = 1e100
_UNIT = r"(%|[A-Za-z\u00b5\u03bc/]{1,12})"
_NUMBER = re.compile(
    r"([+-]?[.,]?[0-9][0-9.,]{0,60})([eE][+-]?[0-9]{1,3})?"
    rf"(?: ?(?:±|\+/?-) ?[0-9.,]{{1,30}})? {{0,9}}{_UNIT}?(?: ?(?:±|\+/?-) ?[0-9.,]{{1,30}} ?\3?)?"
    # A difference or a remark in brackets, or a footnote's mark or a symbol. A unit there must not be lost.
    rf"(?: ?[(\[](?!(?i:{UNIT})[)\]])[^()\[\]]{{1,40}}[)\]])?"
    r"(?: ?[*\u2020-\u2bff\ufe0f\U0001f300-\U0001faff])*"
)
MARGIN = re.compile(r"±|\+/?-")
# What scripts and spreadsheets write in the place of a figure.
FAILURE = re.compile(
    r"(?<!\w)(?:err(?:or)?|fail(?:ed|ure)?|timed?[ _-]?out|unreachable|refused|crash(?:ed)?|aborted|dnf"
    r"|-?inf(?:inity)?)(?!\w)|#(?:DIV/0|VALUE|REF|NUM)!",
    re.IGNORECASE,
)
_DOTTED = re.compile(r"[0-9]{1,4}\.[0-9]{1,2}\.[0-9.]{1,20}")
_DIGIT_GAP = re.compile(r"(?<=[0-9])[ \u00a0\u202f\u2009'\u2019](?=[0-9]{3}(?![0-9]))")


class AmbiguousError(ValueError):
    """1,234 is a little over one, or over a thousand."""


def _match(text: str) -> re.Match[str] | None:
    plain = _DIGIT_GAP.sub("", text).replace("\u2212", "-").replace("\u00a0", " ").replace("\u202f", " ")
    return _NUMBER.fullmatch(plain.lstrip("~\u2248 ").removeprefix("'").removeprefix('="').removesuffix('"'))


def is_dotted(cell: Cell) -> bool:
    """An address, a version or a date. Some addresses would also read as thousands."""
    return isinstance(cell, str) and bool(
        _DOTTED.fullmatch(cell) or (cell.count(".") == 3 and is_address(cell))
    )


def looks_numeric(cell: Cell) -> bool:
    return isinstance(cell, float) or (bool(_match(cell)) and not is_dotted(cell))


def unit_in(cell: Cell) -> str:
    match = _match(cell) if isinstance(cell, str) else None
    return (match and match[3]) or ""


def _readings(digits: str) -> dict[str, str]:
    """The number that each decimal mark would make of these digits."""
    readings = {}
    for mark, gap in (".,", ",."):
        whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:\{gap}[0-9]{{2,3}})*\{gap}[0-9]{{3}}"
        if re.fullmatch(rf"[+-]?(?:{whole})(?:\{mark}[0-9]*)?", digits):
            readings[mark] = digits.replace(gap, "").replace(mark, ".")
    return readings


def decimal_mark(cells: Iterable[Cell]) -> str | None:
    """The mark that these cells show beyond doubt, if they agree on one."""
    matches = (_match(cell) for cell in cells if isinstance(cell, str) and not is_dotted(cell))
    marks = {next(iter(found)) for match in matches if match and len(found := _readings(match[1])) == 1}
    return marks.pop() if len(marks) == 1 else None


def read_number(cell: Cell, mark: str | None) -> tuple[float, str]:
    """Give the value, and any unit written after it."""
    if isinstance(cell, float):
        value, unit = cell, ""
    else:
        match = _match(cell)
        readings = _readings(match[1]) if match else {}
        if not match or not readings or (mark and mark not in readings):
            raise ValueError(
                f"{cell[:40]!r} is not a number" + (f" with the decimal mark {mark!r}" if readings else "")
            )
        if not mark and len(set(readings.values())) > 1:
            raise AmbiguousError(f"{cell!r} could be {' or '.join(readings.values())}")
        value, unit = float(readings[mark or next(iter(readings))] + (match[2] or "")), match[3] or ""
    if not abs(value) < _LARGEST:
        raise ValueError(f"{cell!r} is out of range")
    return value, unit
