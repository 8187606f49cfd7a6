"""The table in a grid: its header, units and rows, without the titles, notes and totals around them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import zip_longest

from vpnbench.errors import RefusalError, unknown
from vpnbench.importing.tables.grid import Cell, Grid, Rows
from vpnbench.importing.tables.headings import (
    KIND_OF_TEST,
    MEAN,
    STATISTIC,
    VPN,
    WHICH_RUN,
    as_unit,
    heading_key,
    is_measured,
    joined_headings,
    split_unit,
)
from vpnbench.importing.tables.numbers import FAILURE, MISSING, looks_numeric, unit_in
from vpnbench.model.selection import column_key, folded
from vpnbench.model.source import Doubt
from vpnbench.model.units import plain_number

_HEADER_SEARCH_ROWS = 50
_LONGEST_TITLE = 5  # In words. A longer line is a note.
_OUTPUT = re.compile(
    r'"(?:start|report|event|bits_per_second)"\s*:|\] +[\d.,]+- *[\d.,]+ +sec|min/avg/max|packets transmitted'
)


class Holds(Enum):
    NOTHING = auto()  # But gaps and failures.
    TEXT = auto()
    NUMBERS = auto()
    OUTPUT = auto()  # A tool's, whole in each cell.


WORDS = (Holds.NOTHING, Holds.TEXT)


@dataclass(eq=False)
class Table:
    name: str
    line: int  # The header's.
    names: list[str]
    rows: Rows
    title: str = ""
    delimiter: str = ""
    notes: Rows = field(default_factory=list)  # Rows of one cell that were passed over.
    statistics: Rows = field(default_factory=list)  # So were these totals and means of the other rows.
    measured: list[int] | None = None  # Set where it is known which columns hold the results.
    path: tuple[str, ...] = ()  # The headings above it.
    target: str = ""  # Of every row, where one of those names it.
    section: str = ""  # What the others then say of it.
    _holds: dict[int, Holds] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.keys = [column_key(name) for name in self.names]
        self.columns = {key: index for index, key in enumerate(self.keys) if key}

    @property
    def is_ours(self) -> bool:
        """Whether vpnbench exported it."""
        return "trial_id" in self.columns

    @property
    def short_title(self) -> str:
        return self.title.lstrip("# ").rstrip(":")[:40]

    def find(self, column: str) -> list[int]:
        """A column answers to its name with its unit and without, wherever that is written."""
        key, bare = column_key(column), column_key(split_unit(column)[0])
        return [i for i, own in enumerate(self.keys) if own == key and key] or [
            i
            for i, name in enumerate(self.names)
            if bare
            and column_key(split_unit(name)[0]) == bare
            and (key == bare or heading_key(column) == heading_key(name) or not split_unit(name)[1])
        ]

    def index(self, column: str) -> int:
        if not (found := self.find(column)):
            raise self.refusal(self.line, unknown("column", column, filter(None, self.names)).rstrip("."))
        if len(found) > 1:
            raise self.named_twice(column)
        return found[0]

    def texts(self, index: int) -> list[str]:
        return [text_at(row, index) for _, row in self.rows]

    def holds(self, index: int) -> Holds:
        """By most of its cells, so that a slip among numbers is refused and not taken for a label."""
        if index not in self._holds:
            cells = [cell for _, row in self.rows if not is_gap(cell := cell_at(row, index))]
            kinds = ((Holds.NUMBERS, looks_numeric), (Holds.OUTPUT, is_output))
            # A tie goes to results where the heading or the cells leave no doubt.
            ties = {Holds.NUMBERS: is_measured(self.names[index]), Holds.OUTPUT: True}
            most = (kind for kind, fits in kinds if 2 * sum(map(fits, cells)) + ties[kind] > len(cells))
            self._holds[index] = next(most, Holds.TEXT) if cells else Holds.NOTHING
        return self._holds[index]

    def parts_rows(self, index: int, group: int | str | None) -> bool:
        """Whether one target's rows differ in it."""
        texts = self.texts(index)
        targets = self.texts(group) if isinstance(group, int) else [""] * len(texts)
        return len(set(zip(targets, map(folded, texts), strict=True))) > len(set(targets))

    def doubt(self, text: str, line: int = 0, is_unread: bool = False) -> Doubt:
        return Doubt(f"{self.name}, line {line or self.line}", text, is_unread)

    def named_twice(self, name: str) -> RefusalError:
        remedy = "Rename one. If they are of different targets, put each one's name into its heading."
        return self.refusal(self.line, f"two columns are named {name!r}", remedy)

    def refusal(self, line: int, cause: str, remedy: str = "") -> RefusalError:
        return RefusalError(f"{self.name}, line {line}: {cause}.", remedy)


def cell_at(row: list[Cell], index: int) -> Cell:
    return row[index] if index < len(row) else ""


def text_at(row: list[Cell], index: int) -> str:
    if isinstance(cell := cell_at(row, index), float):
        return plain_number(cell)
    text = " ".join(cell.split())
    # Exports put an apostrophe before what would look like a formula.
    return re.sub(r"^'(?=\s*[=+@-])", "", text) if text.startswith("'") else text


def is_output(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_OUTPUT.search(cell))


def is_failure(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(FAILURE.search(cell)) and not is_output(cell)


def is_gap(cell: Cell) -> bool:
    return (isinstance(cell, str) and cell.casefold() in MISSING) or is_failure(cell)


def with_unit(cell: Cell, unit: str) -> Cell:
    return f"{text_at([cell], 0)} {unit}" if unit and looks_numeric(cell) and not unit_in(cell) else cell


def find_tables(grid: Grid, wanted: set[str]) -> list[Table]:
    """One for each block that has a header or a title of its own. `wanted` are the keys of named columns."""
    header = 0 if grid.title is not None and grid.rows else _find_header(grid, wanted)
    if header is None:
        return []
    above = " ".join(text_at(row, 0) for _, row in grid.rows[:header] if len(row) == 1)
    header, names = _whole_header(grid.rows, header)
    line, cells = grid.rows[header]
    tables = [Table(grid.name, line, names, [], grid.title or above, grid.delimiter, path=grid.path)]
    first_keys = list(map(column_key, _texts(cells[:3])))
    has_vpns = any(VPN.search(text) for _, row in grid.rows[header:][:50] if row[1:] for text in _texts(row))
    lone = (above, *(text_at(row, 0) for _, row in grid.rows[header:] if not row[1:]))
    is_by_vpn = not has_vpns and any(map(VPN.search, lone))  # Then so is a title that no one knows.
    labels = {row[0] for _, row in grid.rows[header + 1 :] if row[1:]}
    for line, row in grid.rows[header + 1 :]:
        table, filled = tables[-1], _texts([cell for cell in row if cell != ""][:2])
        is_words = _is_words(row)
        if is_words and not table.rows and (units := _units(row)):
            tables[-1] = replace(table, names=_with_units(table.names, units))
        elif _says_nothing(row, filled[0], first_keys):
            continue
        elif row[0] in labels and not row[1:]:
            table.rows.append((line, row))  # A target's, with no value.
        elif is_words and (heading := _heading(table, row, is_by_vpn)):
            tables.append(Table(grid.name, line, heading[1], [], heading[0], grid.delimiter))
        elif len(filled) == 1 and not looks_numeric(filled[0]):
            table.notes.append((line, row))
        else:
            is_statistic = _is_statistic(table, row, filled[0], labels)
            (table.statistics if is_statistic else table.rows).append((line, row))
    for table in tables:
        if not table.rows:
            table.rows, table.statistics = table.statistics, []
        _join_unit_columns(table)
    return [table for table in tables if table.rows] or tables[:1]


def _texts(row: list[Cell]) -> list[str]:
    return [text_at(row, index) for index in range(len(row))]


def _is_words(row: Sequence[Cell]) -> bool:
    return not any(looks_numeric(cell) or is_output(cell) or is_failure(cell) for cell in row)


def _says_nothing(row: list[Cell], first: str, header_keys: list[str]) -> bool:
    """A comment, the header again, or a row of dashes."""
    is_dashes = first.casefold() in MISSING and all(text.casefold() in MISSING for text in _texts(row))
    is_header = list(map(column_key, _texts(row[:3]))) == header_keys
    return is_dashes or is_header or bool(re.match(r"#(?!\d+$)", first))


def _heading(table: Table, row: list[Cell], is_by_vpn: bool) -> tuple[str, list[str]] | None:
    """The title and the columns of the block that this row of words opens, if it opens one."""
    texts = _texts(row)
    if len(texts) == 1:
        is_test = (is_measured(texts[0]) or KIND_OF_TEST.search(texts[0])) and not VPN.search(texts[0])
        is_title = is_test or (is_by_vpn and texts[0][0].isalpha())
        return (texts[0], table.names) if is_title and len(texts[0].split()) <= _LONGEST_TITLE else None
    renamed = [new for new, old in zip(texts[1:], table.names[1:], strict=False) if new and is_measured(old)]
    if renamed and column_key(texts[0]) in ("", table.keys[0]) and all(map(is_measured, renamed)):
        return "" if table.rows else table.title, [new or old for new, old in zip_longest(texts, table.names)]
    return None


def _is_statistic(table: Table, row: list[Cell], first: str, labels: set[Cell]) -> bool:
    """`Average`, or `office average` among rows of `office`."""
    if MEAN.search(first) and MEAN.sub("", first).strip(" ():_-") in labels:
        return True
    numbers = (text_at(row, index) for key, index in table.columns.items() if key in WHICH_RUN)
    return any(STATISTIC.fullmatch(text.rstrip(":.")) for text in (first, *numbers))


def _with_units(names: list[str], units: list[str]) -> list[str]:
    pairs = zip_longest(names, units[: len(names)], fillvalue="")
    return [
        f"{name} ({unit})".strip()
        if unit and not (split_unit(name)[1] or column_key(name) in WHICH_RUN - {"", "time"})
        else name
        for name, unit in pairs
    ]


def _find_header(grid: Grid, wanted: set[str]) -> int | None:
    """Titles and notes may stand above it: it is the first wide row of names before a row with a result."""
    rows = [_texts(cells) for _, cells in grid.rows[:_HEADER_SEARCH_ROWS]]
    if wanted:
        for number, cells in enumerate(rows):
            if wanted <= set(map(column_key, cells)) and len(cells) > 1:
                return number
    widths = sorted(len(cells) for cells in rows)
    for number, cells in enumerate(rows):
        named = [cell for cell in cells if cell]
        numbers = [re.sub(r"(st|nd|rd|th)$", "", cell) for cell in named if looks_numeric(cell)]
        # Columns of runs may be headed by their numbers alone.
        is_count = len(numbers) > 1 and numbers == [str(n + 1) for n in range(len(numbers))]
        is_wide = len(cells) >= widths[len(widths) // 2] and len(named) > len(cells) / 2 - 1
        is_names = len(named) > 1 and (is_count or not numbers) and not re.match(r"#.", cells[0])
        later = (cell for row in rows[number + 1 :] for cell in row)
        if is_wide and is_names and any(looks_numeric(cell) or is_output(cell) for cell in later):
            return number
    return None


def _whole_header(rows: Rows, header: int) -> tuple[int, list[str]]:
    """Its last row, and its names. The row that was found may be either of two."""
    for last in range(max(header, 1), min(header + 2, len(rows) - 1)):
        upper, lower, first = _texts(rows[last - 1][1]), _texts(rows[last][1]), rows[last + 1][1]
        is_units = bool(_units(rows[last][1])) and all(upper[1:])
        joined = joined_headings(upper, lower) if _is_words(lower) and not is_units else {}
        if any(looks_numeric(cell_at(first, index)) for index in joined):
            pairs = enumerate(zip_longest(upper, lower, fillvalue=""))
            return last, [joined.get(index, below or above) for index, (above, below) in pairs]
    return header, _texts(rows[header][1])


def _units(row: list[Cell]) -> list[str]:
    """Those of the row under a header, if it holds units."""
    texts = _texts(row)
    if not any(map(as_unit, texts[1:])):
        return []
    return ["" if text.casefold() in (*MISSING, "unit", "units") else text.strip("()[]") for text in texts]


def _join_unit_columns(table: Table) -> None:
    """A column of units belongs to the numbers before it, or else to all those after it."""
    for index in range(1, len(table.names)):
        units = (text_at(row, index) for _, row in table.rows)
        if table.rows and all(as_unit(unit) or not unit for unit in units) and any(table.texts(index)):
            is_after = table.holds(index - 1) == Holds.NUMBERS
            for _, row in table.rows:
                for place in [index - 1] if is_after else range(index + 1, len(row)):
                    if place < len(row):
                        row[place] = with_unit(row[place], text_at(row, index))
                row[index : index + 1] = [""] * (index < len(row))
