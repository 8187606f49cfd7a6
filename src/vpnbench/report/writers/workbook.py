"""A document as xlsx. Figures are numbers there, and nothing that a user typed becomes a formula."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from vpnbench.report.sheets.sheet import Block, Figures, Line, Sheet, exact

_LONGEST_TITLE = 31
_WIDTHS = (12, 40)


@dataclass(frozen=True)
class _Row:
    cells: Sequence[object]
    font: Font | None = None


def to_xlsx(opening: Iterable[Block], rest: Sequence[Block], data: Iterable[Sheet]) -> bytes:
    """The first page has the opening. Each other sheet gets its own; those of `data` hold plain values."""
    book = Workbook(write_only=True)

    def add(title: str, rows: Iterable[_Row], headings: Sequence[object], frozen: str | None) -> None:
        page = book.create_sheet(re.split(r"[,:\[\]*?/\\]", title)[0][: _LONGEST_TITLE - 3])
        page.freeze_panes = frozen
        for number, heading in enumerate(headings, 1):
            width = min(max(len(str(heading)) + 2, _WIDTHS[0]), _WIDTHS[1])
            page.column_dimensions[get_column_letter(number)].width = width
        for row in rows:
            cells = []
            for value in row.cells:
                if isinstance(value, str | bool | datetime):
                    cell = WriteOnlyCell(page, ILLEGAL_CHARACTERS_RE.sub(" ", exact(value)))
                    cell.data_type = "s"
                    if row.font:
                        cell.font = row.font
                    cells.append(cell)
                else:
                    cells.append(value)
            page.append(cells)

    blocks = [*opening, *(block for block in rest if isinstance(block, Line))]
    first = next(_table(block) for block in blocks if isinstance(block, Sheet))
    add("Answer", (row for block in blocks for row in _on_first_page(block)), next(first).cells, None)
    for sheet in (block for block in rest if isinstance(block, Sheet) and block.rows):
        rows = list(_table(sheet))
        add(
            sheet.title,
            [*rows, _Row([]), _Row([sheet.title]), _Row([sheet.note or None])],
            rows[0].cells,
            "A2",
        )
    for sheet in data:
        plain = (_Row(cells) for part in ([sheet.columns], sheet.rows) for cells in part)
        add(sheet.title, plain, sheet.columns, "A2")
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def _on_first_page(block: Block) -> Iterator[_Row]:
    if isinstance(block, Line):
        fonts = {"title": Font(bold=True, size=16), "answer": Font(bold=True), "alarm": Font(bold=True)}
        yield _Row([block.text], fonts.get(block.tone))
    else:
        yield from (
            _Row([]),
            _Row([block.title], Font(bold=True)),
            *_table(block),
            _Row([block.note or None]),
        )


def _table(sheet: Sheet) -> Iterator[_Row]:
    """A column of figures with intervals becomes several."""
    rows = [list(row) for row in sheet.rows]
    parts = [
        list(
            dict.fromkeys(part for row in rows if isinstance(cell := row[n], Figures) for part in cell.parts)
        )
        for n in range(len(sheet.columns))
    ]
    names = [name.replace("\n", " ") for name in sheet.columns]
    headings = [
        h for name, own in zip(names, parts, strict=True) for h in (name, *(f"{name} {p}" for p in own))
    ]
    yield _Row(headings, Font(bold=True))
    for row in rows:
        yield _Row([value for cell, own in zip(row, parts, strict=True) for value in _values(cell, own)])


def _values(cell: object, parts: Sequence[str]) -> list[object]:
    if isinstance(cell, Figures):
        return [cell.value, *map(cell.parts.get, parts)]
    return [None if cell in ("-", "") else cell, *[None] * len(parts)]
