"""Sheets as CSV and xlsx. Nothing that a user typed becomes a formula."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import datetime
from typing import TextIO

from vpnbench.report.sheet import Sheet, exact

_FORMULA_STARTS = ("=", "+", "-", "@")
_LONGEST_TITLE = 31


def write_csv(sheet: Sheet, output: TextIO) -> None:
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(_csv_cell, sheet.columns))
    writer.writerows(map(_csv_cell, row) for row in sheet.rows)


def _csv_cell(value: object) -> str:
    text = exact(value).replace("\r", " ")
    # A leading apostrophe keeps a spreadsheet from running the text.
    return f"'{text}" if isinstance(value, str) and text.lstrip().startswith(_FORMULA_STARTS) else text


def to_xlsx(sheets: Iterable[Sheet]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    def cell(value: object) -> object:
        if not isinstance(value, str | bool | datetime):
            return value
        made = WriteOnlyCell(page, ILLEGAL_CHARACTERS_RE.sub(" ", exact(value)))
        made.data_type = "s"
        return made

    book = Workbook(write_only=True)
    for sheet in sheets:
        page = book.create_sheet(re.split(r"[,:\[\]*?/\\]", sheet.title)[0][: _LONGEST_TITLE - 3])
        page.freeze_panes = "A2"
        page.append([cell(name.replace("\n", " ")) for name in sheet.columns])
        for row in sheet.rows:
            page.append([cell(value) for value in row])
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()
