"""A table that every output format can print."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from vpnbench.model.units import plain_number, significant


@dataclass(frozen=True)
class Sheet:
    title: str
    columns: Sequence[str]
    rows: Iterable[Sequence[object]]
    note: str = ""
    text_columns: int = 1  # So many stand first, and the rest hold figures.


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
