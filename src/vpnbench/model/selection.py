"""Which trials and metrics to look at: --group, --metric and --where."""

import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from unicodedata import normalize


@dataclass(frozen=True)
class Selection:
    group: str | None = None
    metrics: tuple[str, ...] = ()
    where: dict[str, list[str]] = field(default_factory=dict)  # Any of a column's values, and every column.
    decimal: str | None = None
    direction: str | None = None  # Of iperf's runs, where their text does not say.

    @property
    def is_narrow(self) -> bool:
        return bool(self.where or self.metrics)

    @property
    def flags(self) -> str:
        """Those that make the result another than that of the whole."""
        conditions = (f"{column}={value}" for column, values in self.where.items() for value in values)
        pairs = [*(("--where", one) for one in conditions), *(("--metric", one) for one in self.metrics)]
        pairs += [("--group", self.group)] if self.group else []
        return shlex.join(word for pair in pairs for word in pair)


def folded(text: str) -> str:
    """Equal for texts that differ only in letter case, or in how their accents are encoded."""
    return normalize("NFC", text).casefold()


def column_key(name: str) -> str:
    """`Throughput (Mbps)` and `throughput_mbps` are one column."""
    return re.sub(r"[\W_]+", "_", folded(name)).strip("_")


def matches(cell: str, wanted: Iterable[str]) -> bool:
    def comparable(text: str) -> str | float:
        with suppress(ValueError):
            return float(text.replace(",", "."))
        return folded(text.strip())

    return comparable(cell) in map(comparable, wanted)
