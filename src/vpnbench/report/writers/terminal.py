"""A document on a terminal."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.measure import Measurement
from rich.table import Table

from vpnbench.report.sheets.sheet import Block, Figures, Line, Sheet, brief

_STYLES = {"title": "bold", "alarm": "bold yellow", "answer": "bold", "plain": "", "warning": "yellow"}


def print_document(blocks: Iterable[Block], console: Console) -> None:
    is_first, follows_sheet = True, False
    for block in blocks:
        if follows_sheet or (isinstance(block, Sheet) and not is_first):
            console.print()
        if isinstance(block, Line):
            console.print(block.text, style=_STYLES[block.tone], soft_wrap=not console.is_terminal)
        else:
            _print_sheet(block, console)
        is_first, follows_sheet = False, isinstance(block, Sheet)


def _print_sheet(sheet: Sheet, console: Console) -> None:
    console.print(sheet.title, style="bold", soft_wrap=not console.is_terminal)
    if sheet.rows:
        table = _table(sheet, is_narrow=False)
        if Measurement.get(console, console.options.update_width(10_000), table).maximum > console.width:
            table = _table(sheet, is_narrow=True)
        console.print(table)
    if sheet.note:
        console.print(sheet.note, soft_wrap=not console.is_terminal)


def _table(sheet: Sheet, is_narrow: bool) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0 if is_narrow else 1))
    for number, heading in enumerate(sheet.columns):
        table.add_column(heading, justify="left" if number < sheet.text_columns else "right", overflow="fold")
    for row in sheet.rows:
        table.add_row(*map(_stacked if is_narrow else brief, row))
    return table


def _stacked(cell: object) -> str:
    """A mean breaks at each of its spaces, and other text before a margin."""
    is_mean = isinstance(cell, Figures) and "±" in cell.parts
    return brief(cell).replace(" ", "\n") if is_mean else brief(cell).replace(" ±", "\n±")
