"""Sheets as CSV. Nothing that a user typed becomes a formula."""

import csv
from typing import TextIO

from vpnbench.report.sheets.sheet import Sheet, exact

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(sheet: Sheet, output: TextIO) -> None:
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(_csv_cell, sheet.columns))
    writer.writerows(map(_csv_cell, row) for row in sheet.rows)


def _csv_cell(value: object) -> str:
    text = exact(value).replace("\r", " ")
    # A leading apostrophe keeps a spreadsheet from running the text.
    return f"'{text}" if isinstance(value, str) and text.lstrip().startswith(_FORMULA_STARTS) else text
