"""CSV, TSV and xlsx files as rows of cells."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vpnbench.errors import RefusalError
from vpnbench.importing.text import LARGEST_FILE_BYTES

if TYPE_CHECKING:
    from _csv import Reader

MOST_ROWS = 500_000
MOST_COLUMNS = 1000
DELIMITERS = "\t;,|"
_QUOTED = re.compile(r'(?<![^\s;,|])"(?:[^"]|"")*+"?')
Cell = str | float  # A spreadsheet's numbers need no parsing.
Rows = list[tuple[int, list[Cell]]]  # With their line numbers.


@dataclass(frozen=True)
class Grid:
    name: str
    rows: Rows  # None of them is empty.
    delimiter: str = ""
    title: str | None = None  # Markdown has the text above a table, and its first row is surely the header.
    path: tuple[str, ...] = ()  # The headings that it stands under, the nearest last.
    means_of: str = ""  # The link, where vpnbench marked it as a table of means.


def read_delimited(text: str, name: str) -> Grid:
    declared = re.match(r'"?sep=(.)"?\n', text)
    delimiter = declared[1] if declared else max(DELIMITERS, key=lambda d: _consistency(text[:100_000], d))
    reader = records(text, delimiter, strict=True)
    rows: Rows = []
    try:
        for cells in reader:
            keep_row(rows, reader.line_num, list(cells), name)
    except csv.Error as error:
        where = f"{name}, line {rows[-1][0] + 1 if rows else 1}"
        raise RefusalError(f"{where}: {error}.", "Look for a quote that is not closed.") from None
    return Grid(name, rows[1:] if declared else rows, delimiter)


def records(text: str, delimiter: str, strict: bool = False) -> "Reader":
    csv.field_size_limit(LARGEST_FILE_BYTES)  # A cell may hold all of iperf3's JSON.
    # Spaces after a closing quote are padding, and no error.
    padded = (
        re.sub(rf'"[ ]+(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE) if '" ' in text else text
    )
    return csv.reader(io.StringIO(padded), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _consistency(sample: str, delimiter: str) -> int:
    """How many lines a delimiter splits into one same number of cells. What is quoted may hold any."""
    widths = Counter(line.count(delimiter) for line in _QUOTED.sub("", sample).split("\n")[:200])
    return max((lines for width, lines in widths.items() if width), default=0)


def read_workbook(data: bytes, name: str) -> list[Grid]:
    """A grid for each sheet that is not hidden."""
    import openpyxl

    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if not any(part.filename.startswith("xl/") for part in parts):
            raise RefusalError(
                f"{name} is a zip archive, or a document of another program than Excel.",
                "Unpack it, or save it as xlsx or CSV.",
            )
        if sum(part.file_size for part in parts) > LARGEST_FILE_BYTES:
            raise RefusalError(f"{name} unpacks to over {LARGEST_FILE_BYTES // 10**6} MB.", "Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):
            grids = []
            for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    grids.append(Grid(f"{name}, sheet {sheet.title}", []))
                    sheet.reset_dimensions()
                    for number, row in enumerate(sheet.iter_rows(), 1):
                        cells = [_cell(cell.value, cell.number_format) for cell in row]
                        keep_row(grids[-1].rows, number, cells, name)
            return grids
    except RefusalError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise.
        raise RefusalError(
            f"{name} is not a readable xlsx file: {error}", "Save it again, or as CSV."
        ) from None


def _cell(value: object, number_format: str | None) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        # A cell that shows 5% holds 0.05.
        return float(value) * (100 if re.search(r'%(?!")', number_format or "") else 1)
    return "" if value is None else str(value)


def keep_row(rows: Rows, number: int, cells: list[Cell], name: str) -> None:
    cells = [cell.strip().strip("\u200b") if isinstance(cell, str) else cell for cell in cells]
    while cells and cells[-1] == "":
        cells.pop()
    if len(rows) >= MOST_ROWS or len(cells) > MOST_COLUMNS:
        limits = f"over {MOST_ROWS:,} rows or {MOST_COLUMNS:,} columns"
        raise RefusalError(f"{name}, line {number}: the table has {limits}.", "Split it, or drop columns.")
    if cells:
        rows.append((number, cells))
