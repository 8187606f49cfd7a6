"""One column of a table as a metric: its name, and its numbers in one unit."""

import re
from dataclasses import dataclass, field

from vpnbench.importing.tables.grid import Rows
from vpnbench.importing.tables.headings import DIFFERENCE, heading_key, is_measured, split_unit
from vpnbench.importing.tables.numbers import MARGIN, AmbiguousError, decimal_mark, read_number
from vpnbench.importing.tables.table import Table, cell_at, is_gap
from vpnbench.model.selection import column_key
from vpnbench.model.units import RATE, TIME, scale_of
from vpnbench.workloads.catalog import METRICS

UNNAMED = "value"
_ROUND_TRIP = re.compile(r"(?!.*(?:sd|dev|jitter|loss|lost|min)).*(?<![a-z])(?:latency|rtt|ping)(?![a-z])")
_SHARE_LOST = re.compile(r".*loss.*(?:%|pct|percent)")


@dataclass
class Column:
    name: str
    values: list[float | None]
    impossible: dict[int, str] = field(default_factory=dict)  # By position, why a value is left out.
    holds_means: bool = False


def read_column(table: Table, index: int, rows: Rows, mark: str | None) -> Column:
    """A unit in the cells joins the name as if the heading had it. Where it has one, they are converted."""
    name, numbers = table.names[index], _numbers(table, index, rows, mark)
    units = {number[1] for number in numbers if number} - {""}
    metric = METRICS.get(heading_key(name))
    unit = metric.unit if metric else split_unit(name)[1]
    if units and not unit:
        unit = units.pop() if len(units) == 1 else _common_unit(min(units))
        name = name if f"_{column_key(name)}".endswith(f"_{column_key(unit)}") else f"{name} ({unit})"
        metric = METRICS.get(heading_key(name))
    is_mixed = len(units) > 1 and (name != table.names[index] or table.measured)
    kind, scale = scale_of(unit.removesuffix(" of one core"))
    scales = {own: scale_of(own) for own in {number[1] for number in numbers if number}}
    column = Column(metric.name if metric else name, [])
    is_unbounded = table.is_ours or bool(metric and metric.has_baseline)
    least, most = _bounds(column.name, {number[0] for number in numbers if number}, is_unbounded)
    for position, ((line, row), number) in enumerate(zip(rows, numbers, strict=True)):
        value, own = number or (None, "")
        if value is not None and (own or is_mixed):
            if scales[own][0] != kind:
                cause = f"{table.names[index]} is in {unit}, not {own}" if own else f"{value:g} has no unit"
                raise table.refusal(line, cause, "Use one unit, or rename the column.")
            value *= scales[own][1] / scale
        if value is not None and not least <= value <= most:
            column.impossible[position], value = f"{column.name} cannot be {value:g}", None
        column.values.append(value)
        column.holds_means |= bool(number and MARGIN.search(str(cell_at(row, index))))
    return column


def _common_unit(unit: str) -> str:
    kind = scale_of(unit)[0]
    return kind if kind in (RATE, TIME) else unit


def _bounds(name: str, values: set[float], is_unbounded: bool) -> tuple[float, float]:
    """Scripts write -1 or 0 where they measured nothing. A difference may be anything, as CPU per GB is."""
    folded, anything = name.casefold(), float("inf")
    if is_unbounded or DIFFERENCE.search(name):
        return -anything, anything
    is_amount = is_measured(name) or name == UNNAMED or {value for value in values if value <= 0} == {-1}
    least = 0 if is_amount else -anything
    return 1e-9 if _ROUND_TRIP.match(folded) else least, 100 if _SHARE_LOST.match(folded) else anything


def _numbers(table: Table, index: int, rows: Rows, mark: str | None) -> list[tuple[float, str] | None]:
    cells = [cell_at(row, index) for _, row in rows]
    mark = mark or decimal_mark(cells) or decimal_mark(cell for _, row in table.rows[:1000] for cell in row)
    # Semicolons between cells hint at a decimal comma. With no such hint, the mark is a point.
    if not (mark or table.delimiter == ";" or any("," in str(cell) for cell in cells if not is_gap(cell))):
        mark = "."
    numbers: list[tuple[float, str] | None] = []
    for (line, _), cell in zip(rows, cells, strict=True):
        try:
            numbers.append(None if is_gap(cell) else read_number(cell, mark))
        except ValueError as error:
            is_ambiguous = isinstance(error, AmbiguousError)
            remedy = "Give --decimal . or --decimal ," if is_ambiguous else "Mend that cell."
            raise table.refusal(line, f"{table.names[index]}: {error}", remedy) from None
    return numbers
