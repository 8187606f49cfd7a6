"""The tables and the lines of text that every output format can print."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from vpnbench.model.units import plain_number, significant


class Figures(str):
    """A cell that people read as text, and that a workbook stores as its numbers."""

    value: float
    parts: Mapping[str, float | str | None]  # What goes with the value, by the ending of its column's name.

    def __new__(cls, text: str, value: float, parts: Mapping[str, float | str | None] | None = None) -> Self:
        made = super().__new__(cls, text)
        made.value, made.parts = value, parts or {}
        return made


@dataclass(frozen=True)
class Sheet:
    title: str
    columns: Sequence[str]
    rows: Iterable[Sequence[object]]
    note: str = ""
    text_columns: int = 1  # So many stand first, and the rest hold figures.
    means_of: str = ""  # The link, for a table of each target's means, which can be read back.


@dataclass(frozen=True)
class Line:
    text: str
    tone: Literal["title", "alarm", "answer", "plain", "warning"] = "plain"


Block = Line | Sheet


def exact(value: object) -> str:
    """A cell for programs."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            return plain_number(value) if abs(value) >= 1e-3 or not value else repr(value)
        case datetime():
            return value.isoformat(timespec="milliseconds")
    return str(value)


def brief(value: object) -> str:
    """A cell for people."""
    return significant(value, 4) if isinstance(value, float) else "-" if value is None else exact(value)
