"""A table of somebody's trials, a row each."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from vpnbench.errors import RefusalError, unknown
from vpnbench.formats.grid import Cell, Grid
from vpnbench.formats.numbers import MISSING, AmbiguousError, decimal_mark, looks_numeric, read_number
from vpnbench.model.metrics import Metric
from vpnbench.model.selection import Selection, column_key, folded, matches
from vpnbench.model.units import plain_number, unit_factor

_GROUP_COLUMNS = ("target", "vpn", "protocol", "group", "name")
# What vpnbench's own CSV says about a trial, so that it reads back the same.
END_FACTS = ("data_plane", "implementation", "version", "cipher", "mtu")
LABELS = ("run_id", "round", "workload", "link", "status", "reason", "vpn", "trial_id", *END_FACTS)
PARAMETERS = {"warmup_s": "warmup", "duration_s": "duration", "rate_mbps": "rate_mbps"}
_NOT_METRICS = {
    *(*LABELS, *PARAMETERS, "", "unnamed_0", "id", "index", "run", "trial", "iteration"),
    *("date", "time", "timestamp", "started"),
}
_FOOTERS = re.compile(r"(grand |sub)?totals?:?|sum|average|mean|median", re.IGNORECASE)
_HEADER_SEARCH_ROWS = 50
_Rows = list[tuple[int, list[Cell]]]


@dataclass(frozen=True)
class Row:
    line: int
    group: str
    labels: dict[str, str]
    metrics: dict[str, float]


@dataclass(frozen=True)
class OurColumns:
    metrics: Mapping[str, Metric]
    options: Sequence[str]  # They say how a trial was made, and are no results.


def read_table(grids: Sequence[Grid], selection: Selection, name: str | None, ours: OurColumns) -> list[Row]:
    """`name` is the group of every row, where the user gave the file one."""
    wanted = {
        column_key(column) for column in (selection.group, *selection.metrics, *selection.where) if column
    }
    tables = [
        _Table(grid, header, ours) for grid in grids if (header := _find_header(grid, wanted)) is not None
    ]
    fitting = [table for table in tables if wanted <= table.columns.keys()] or tables[:1]
    fitting = [table for table in fitting if table.grid.name.endswith(", sheet Trials")] or fitting
    if len(fitting) > 1:
        sheets = "; ".join(table.grid.name for table in fitting)
        raise RefusalError(f"several sheets could be meant: {sheets}.", "Save the one you mean by itself.")
    return list(fitting[0].read(selection, name)) if fitting else []


def _find_header(grid: Grid, wanted: set[str]) -> int | None:
    """Titles and notes may stand above it: it is the last row of names before the first row with a number."""
    rows = [cells for _, cells in grid.rows[:_HEADER_SEARCH_ROWS]]
    if wanted:
        for number, cells in enumerate(rows):
            if wanted <= {column_key(_text(cell)) for cell in cells} and len(cells) > 1:
                return number
    widths = sorted(len(cells) for cells in rows)
    for number, cells in enumerate(rows):
        named = [cell for cell in cells if cell != ""]
        is_wide = len(cells) >= widths[len(widths) // 2] and len(named) > len(cells) / 2 - 1
        is_names = (
            len(named) > 1 and not any(map(looks_numeric, named)) and not _text(cells[0]).startswith("#")
        )
        if is_wide and is_names and any(looks_numeric(cell) for row in rows[number + 1 :] for cell in row):
            return number
    return None


def _text(cell: Cell) -> str:
    if isinstance(cell, float):
        return plain_number(cell)
    # Exports put an apostrophe before what would look like a formula.
    return re.sub(r"^'(?=\s*[=+@-])", "", " ".join(cell.split()))


class _Table:
    def __init__(self, grid: Grid, header: int, ours: OurColumns) -> None:
        self.grid, self._metrics = grid, ours.metrics
        self._header_line, cells = grid.rows[header]
        self._names = [_text(cell) for cell in cells]
        self._keys = [column_key(name) for name in self._names]
        self.columns = {key: index for index, key in enumerate(self._keys) if key}
        # Only in vpnbench's own tables: in another, a column of such a name may be anything.
        self._options = ours.options if "trial_id" in self.columns else ()
        self._rows = [(line, row) for line, row in grid.rows[header + 1 :] if self._is_data(row)]

    def _is_data(self, row: list[Cell]) -> bool:
        filled = [_text(cell) for cell in row if cell != ""]
        is_note = len(filled) == 1 and not looks_numeric(filled[0])
        is_header_again = [column_key(_text(cell)) for cell in row[:3]] == self._keys[:3]
        return not (is_note or is_header_again or filled[0].startswith("#") or _FOOTERS.fullmatch(filled[0]))

    def read(self, selection: Selection, name: str | None) -> Iterator[Row]:
        if {"metric", "mean", "ci95_low"} <= self.columns.keys():
            raise self._refusal(
                self._header_line, "this is a summary, and holds no trials", "Export the trials."
            )
        for line, row in self._rows:
            if len(row) > len(self._names):
                cause = f"{len(row)} cells under a header of {len(self._names)}"
                raise self._refusal(
                    line, cause, "Name every column, and quote a cell that holds the separator."
                )
        conditions = [(self._index(column), values) for column, values in selection.where.items()]
        rows = [(n, row) for n, row in self._rows if all(matches(_at(row, i), v) for i, v in conditions)]
        group = None if name else self._index(selection.group) if selection.group else self._guess_group()
        chosen = [self._index(column) for column in selection.metrics]
        metrics = chosen or self._guess_metrics({group, *(index for index, _ in conditions)})
        values = dict(self._metric(index, rows, selection.decimal) for index in metrics)
        labels = {
            key: self.columns[key] for key in (*LABELS, *PARAMETERS, *self._options) if key in self.columns
        }
        spellings: dict[str, str] = {}
        for position, (line, row) in enumerate(rows):
            own = name or _at(row, group or 0)
            if not own:
                raise self._refusal(line, f"{self._names[group or 0]} is empty", "Fill in each row's group.")
            yield Row(
                line=line,
                group=spellings.setdefault(folded(own), own),
                labels={key: _at(row, index) for key, index in labels.items() if index != group},
                metrics={key: v for key, column in values.items() if (v := column[position]) is not None},
            )

    def _index(self, column: str) -> int:
        key = column_key(column)
        if key not in self.columns:
            raise self._refusal(
                self._header_line, unknown("column", column, filter(None, self._names)).rstrip(".")
            )
        if self._keys.count(key) > 1:
            raise self._refusal(self._header_line, f"two columns are named {column!r}", "Rename one.")
        return self.columns[key]

    def _metric(self, index: int, rows: _Rows, mark: str | None) -> tuple[str, list[float | None]]:
        """A unit in the cells converts one of vpnbench's metrics, and joins the name of any other."""
        numbers, unit = self._numbers(index, rows, mark)
        if not (metric := self._metrics.get(self._keys[index])):
            return self._names[index] + (f" ({unit})" if unit else ""), numbers
        if (factor := unit_factor(unit, metric.unit) if unit else 1) is None:
            raise self._refusal(
                rows[0][0], f"{metric.name} is in {metric.unit}, not {unit}", "Rename the column."
            )
        return metric.name, [None if number is None else number * factor for number in numbers]

    def _is_numeric(self, index: int) -> bool:
        cells = [row[index] for _, row in self._rows if _at(row, index).casefold() not in MISSING]
        return sum(map(looks_numeric, cells)) > len(cells) / 2

    def _guess_group(self) -> int:
        known = [self.columns[key] for key in _GROUP_COLUMNS if key in self.columns]
        texts = [index for index in self.columns.values() if not self._is_numeric(index)]
        if not known and len(texts) != 1:
            remedy = f"Give --group ({', '.join(filter(None, self._names))}), or name it: NAME=FILE."
            raise self._refusal(self._header_line, "it is not clear which column names the targets", remedy)
        return (known or texts)[0]

    def _guess_metrics(self, taken: set[int | None]) -> list[int]:
        free = [
            i
            for key, i in self.columns.items()
            if i not in taken and key not in (*_NOT_METRICS, *self._options)
        ]
        return [self._index(self._names[index]) for index in free if self._is_numeric(index)]

    def _numbers(self, index: int, rows: _Rows, mark: str | None) -> tuple[list[float | None], str]:
        cells = [row[index] if index < len(row) else "" for _, row in rows]
        mark = (
            mark or decimal_mark(cells) or decimal_mark(cell for _, row in self._rows[:1000] for cell in row)
        )
        # Semicolons between cells hint at a decimal comma. With no such hint, the mark is a point.
        if not mark and self.grid.delimiter != ";" and not any("," in str(cell) for cell in cells):
            mark = "."
        numbers: list[float | None] = []
        units: set[str] = set()
        for (line, _), cell in zip(rows, cells, strict=True):
            if isinstance(cell, str) and cell.casefold() in MISSING:
                numbers.append(None)
                continue
            try:
                value, unit = read_number(cell, mark)
            except ValueError as error:
                remedy = (
                    "Give --decimal . or --decimal ,"
                    if isinstance(error, AmbiguousError)
                    else "Mend that cell."
                )
                raise self._refusal(line, f"{self._names[index]}: {error}", remedy) from None
            units |= {unit} - {""}
            if len(units) > 1:
                raise self._refusal(
                    line, f"{self._names[index]} mixes {' and '.join(sorted(units))}", "Use one unit."
                )
            numbers.append(value)
        return numbers, "".join(units)

    def _refusal(self, line: int, cause: str, remedy: str = "") -> RefusalError:
        return RefusalError(f"{self.grid.name}, line {line}: {cause}.", remedy)


def _at(row: list[Cell], index: int) -> str:
    return _text(row[index]) if index < len(row) else ""
