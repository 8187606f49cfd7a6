"""All that one of a user's files holds: runs of tools, tables, or both."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from vpnbench.errors import RefusalError
from vpnbench.importing.logs.found import Found
from vpnbench.importing.logs.search import read_log
from vpnbench.importing.refused import recognised, refuse_binary
from vpnbench.importing.tables import markdown, own_summary
from vpnbench.importing.tables.grid import DELIMITERS, Grid, read_delimited, read_workbook, records
from vpnbench.importing.tables.headings import VPN, as_unit, is_measured
from vpnbench.importing.tables.numbers import looks_numeric, unit_in
from vpnbench.importing.tables.table import Table, find_tables, is_failure, is_output
from vpnbench.importing.tables.trials import GROUP_COLUMNS, Row, TableReader
from vpnbench.importing.text import decode
from vpnbench.model.selection import column_key

_ZIP = b"PK\x03\x04"
_HEADER = re.compile(r"^(?!Mtr_Version)[^\n{}:=]{0,60}?([\t;,|])[^\n{}:=]{1,5000}$", re.MULTILINE)
_TOOL_TEXT = re.compile(r"[{}\[\]:=]|iperf")
_LONGEST_NAME = 4  # In words.
_LINES_LISTED = 5
_ONE_LINE = "1 line looks like a result and was"


@dataclass
class Contents:
    runs: list[Found] = field(default_factory=list)
    has_remarks: bool = False  # Between its runs.
    rows: list[Row] = field(default_factory=list)


def read_contents(data: bytes, name: str, reader: TableReader) -> Contents:
    """What was left out or is unclear joins the reader's doubts."""
    refuse_binary(data, name)
    if data.startswith(_ZIP):
        return Contents(rows=_one_sheet(read_workbook(data, name), reader))
    text = decode(data)
    if text.startswith("run_id,"):  # vpnbench's own CSV quotes the tools' errors in its reasons.
        return Contents(rows=_one_sheet([read_delimited(text, name)], reader))
    grids = list(markdown.read_tables(text, name))
    rest = _blanked(text, {line for grid in grids for line, _ in grid.rows})
    delimited = _delimited_lines(rest)
    log = read_log(_blanked(rest, delimited), name)
    # WinMTR draws a table.
    if (
        not log.runs
        and (not (grids or delimited) or "WinMTR" in text)
        and (refusal := recognised(text, name))
    ):
        raise refusal
    if summary := own_summary.as_trials(grids):
        reader.doubts.append(f"{name}: of vpnbench's own Markdown, only the tables of means are read.")
        # Its warnings quote the tools' errors.
        log = replace(log, runs=[run for run in log.runs if not run.error])
        rows = _one_sheet([summary], reader)
    elif grids or log.runs:
        if delimited:
            grids.append(read_delimited(_blanked(text, set(range(text.count("\n") + 2)) - delimited), name))
        rows = _among_prose(_tables(grids, reader), reader, is_all=not log.runs)
    else:
        is_json = text.lstrip().startswith(("{", "["))
        rows = [] if is_json else _one_sheet([read_delimited(text, name)], reader)
    if unused := sorted(set(log.unused) - {row.line for row in rows}):
        listed = ", ".join(map(str, unused[:_LINES_LISTED])) + ", ..." * (len(unused) > _LINES_LISTED)
        seen = f"{len(unused)} lines look like results and were" if unused[1:] else _ONE_LINE
        remedy = "Check whether you need them; docs/sources.md lists what is read."
        reader.doubts.append(f"{name}: {seen} not used (line {listed}). {remedy}")
    return Contents(log.runs, log.has_remarks, rows)


def _blanked(text: str, numbers: set[int]) -> str:
    """The other lines keep their numbers."""
    return "\n".join("" if n in numbers else line for n, line in enumerate(text.split("\n"), 1))


def _wanted(reader: TableReader) -> list[str]:
    selection = reader.selection
    return [column for column in (selection.group, *selection.metrics, *selection.where) if column]


def _tables(grids: Sequence[Grid], reader: TableReader) -> list[Table]:
    wanted = set(map(column_key, _wanted(reader)))
    return [table for grid in grids for table in find_tables(grid, wanted)]


def _fitting(tables: list[Table], reader: TableReader) -> list[Table]:
    return [table for table in tables if all(map(table.find, _wanted(reader)))]


def _one_sheet(grids: Sequence[Grid], reader: TableReader) -> list[Row]:
    tables = _tables(grids, reader)
    fitting = _fitting(tables, reader) or [table for table in tables if table.name == tables[0].name]
    fitting = [table for table in fitting if table.name.endswith(", sheet Trials")] or fitting
    if len(sheets := dict.fromkeys(table.name for table in fitting)) > 1:
        raise RefusalError(
            f"several sheets could be meant: {'; '.join(sheets)}.", "Save the one you mean by itself."
        )
    return _kept_apart([(table, reader.read(table)) for table in fitting])


def _among_prose(tables: list[Table], reader: TableReader, is_all: bool) -> list[Row]:
    """Tables of hardware and the like are passed over."""
    if is_all and len(tables) == 1:
        return reader.read(tables[0])
    read: list[tuple[Table, list[Row]]] = []
    refusals = []
    for table in _fitting(tables, reader) or tables:
        try:
            rows = reader.read(table) if _is_about_vpns(table, reader) else []
        except RefusalError as refusal:
            refusals.append(refusal)
            reader.doubts.append(f"{refusal.cause} That table was not used. {refusal.remedy}".strip())
            continue
        if any(row.metrics or row.run for row in rows):
            read.append((table, rows))
        elif any(looks_numeric(cell) for _, row in table.rows for cell in row):
            reader.doubts.append(f"{table.name}, line {table.line}: that table was not used.")
    if is_all and refusals and not read:
        raise refusals[0]
    return _kept_apart(read)


def _kept_apart(read: list[tuple[Table, list[Row]]]) -> list[Row]:
    """Tables of one metric are workloads of their own, unless each is one target's."""
    measured = [metric for _, rows in read for metric in {metric for row in rows for metric in row.metrics}]
    titles = [table.short_title for table, _ in read]
    is_by_target = all(row.group == table.short_title for table, rows in read for row in rows)
    if len(measured) == len(set(measured)) or is_by_target:
        return [row for _, rows in read for row in rows]
    is_titled = all(titles) and len(set(titles)) == len(titles)
    return [
        replace(row, labels=row.labels | {"workload": f"{label} {row.labels.get('workload', '')}".strip()})
        for title, (table, rows) in zip(titles, read, strict=True)
        for label in [title if is_titled else f"line {table.line}"]
        for row in rows
    ]


def _is_about_vpns(table: Table, reader: TableReader) -> bool:
    words = (
        table.title,
        *table.names,
        *(cell for _, row in table.rows[:50] for cell in row if isinstance(cell, str)),
    )
    is_named = bool(table.columns.keys() & {"target", "vpn"}) or any(map(VPN.search, words))
    is_timed = any(
        is_measured(name) and not re.search("cpu|mem", name, re.IGNORECASE) for name in table.names
    )
    return is_named or is_timed or bool(_wanted(reader))


def _delimited_lines(text: str) -> set[int]:
    """Those of a plain table, so that a run beside it is told from a run in one of its cells."""
    header = next((match for match in _HEADER.finditer(text) if _is_header(match[0])), None)
    if not header:
        return set()
    delimiter = max(DELIMITERS, key=header[0].count)
    above = text.count("\n", 0, header.start())
    reader = records(text[header.start() :], delimiter)
    width, last, own, pending = len(next(reader)), 1, set[int](), set[int]()
    with suppress(csv.Error):
        for cells in reader:
            pending.update(range(above + last + 1, above + reader.line_num + 1))
            last = reader.line_num
            if len(cells) == width and any(map(_is_result, cells)) and cells[0] and not is_output(cells[0]):
                own |= pending
                pending.clear()
            # Units and titles belong to it if more of its rows follow.
            elif not all(
                len(cell.split()) <= _LONGEST_NAME and not _TOOL_TEXT.search(cell) for cell in cells
            ):
                pending.clear()
    return own and own | {above + 1}


def _is_header(line: str) -> bool:
    names = [name.strip(' "') for name in line.split(max(DELIMITERS, key=line.count))]
    return all(len(name.split()) <= _LONGEST_NAME and not looks_numeric(name) for name in names) and any(
        column_key(name) in GROUP_COLUMNS or VPN.search(name) or is_measured(name) for name in names
    )


def _is_result(cell: str) -> bool:
    unit = unit_in(cell.strip())
    return (looks_numeric(cell.strip()) and as_unit(unit) == unit) or is_failure(cell) or is_output(cell)
