"""All that one of a user's files holds: runs of tools, tables, or both."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from vpnbench.errors import RefusalError
from vpnbench.importing.logs.search import Log, read_log
from vpnbench.importing.refused import refuse_binary, refuse_text
from vpnbench.importing.tables import evidence, markdown, own_summary
from vpnbench.importing.tables.grid import DELIMITERS, Grid, read_delimited, read_workbook, records
from vpnbench.importing.tables.headings import VPN, as_unit, is_measured, is_name
from vpnbench.importing.tables.numbers import looks_numeric, unit_in
from vpnbench.importing.tables.table import Table, find_tables, is_failure, is_output
from vpnbench.importing.tables.trials import GROUP_COLUMNS, Row, TableReader
from vpnbench.importing.text import decode
from vpnbench.model.selection import Selection, column_key
from vpnbench.model.source import Doubt

_ZIP = b"PK\x03\x04"
_HEADER = re.compile(r"^(?!Mtr_Version)[^\n{}:=]{0,60}?([\t;,|])[^\n{}:=]{1,5000}$", re.MULTILINE)
_TOOL_TEXT = re.compile(r"[{}\[\]:=]|iperf")
_LISTED = 5
_ONE_LINE = "1 line looks like a result and was"


def read_contents(data: bytes, name: str, reader: TableReader) -> tuple[Log, list[Row]]:
    """What was left out or is unclear joins the reader's doubts."""
    refuse_binary(data, name)
    if data.startswith(_ZIP):
        return Log([], [], False), _one_sheet(read_workbook(data, name), reader)
    text = decode(data)
    if text.startswith("run_id,"):  # vpnbench's own CSV quotes the tools' errors in its reasons.
        return Log([], [], False), _one_sheet([read_delimited(text, name)], reader)
    grids = list(markdown.read_tables(text, name))
    rest = _blanked(text, {line for grid in grids for line, _ in grid.rows})
    delimited = _delimited_lines(rest)
    log = read_log(_blanked(rest, delimited), name)
    if not log.runs and (not (grids or delimited) or "WinMTR" in text):  # WinMTR draws a table.
        refuse_text(text, name)
    if summary := own_summary.as_trials(grids):
        reader.doubts.append(Doubt(name, "of vpnbench's own Markdown, only the tables of means are read."))
        # Its warnings quote the tools' errors.
        log = replace(log, runs=[run for run in log.runs if not run.error])
        rows = _one_sheet([summary], reader)
    elif grids or log.runs:
        if delimited:
            grids.append(read_delimited(_blanked(text, set(range(text.count("\n") + 2)) - delimited), name))
        rows = _among_prose(grids, reader, is_all=not log.runs)
    else:
        is_json = text.lstrip().startswith(("{", "["))
        rows = [] if is_json else _one_sheet([read_delimited(text, name)], reader)
    if unused := sorted(set(log.unused) - {row.line for row in rows}):
        listed = ", ".join(map(str, unused[:_LISTED])) + ", ..." * (len(unused) > _LISTED)
        seen = f"{len(unused)} lines look like results and were" if unused[1:] else _ONE_LINE
        remedy = "Check whether you need them; docs/sources.md lists what is read."
        reader.doubts.append(Doubt(name, f"{seen} not used (line {listed}). {remedy}", is_unread=True))
    return log, rows


def _blanked(text: str, numbers: set[int]) -> str:
    """The other lines keep their numbers."""
    return "\n".join("" if n in numbers else line for n, line in enumerate(text.split("\n"), 1))


def _tables(grids: Sequence[Grid], selection: Selection) -> tuple[list[Table], list[Table]]:
    """All, and those that have the columns which the user named."""
    wanted = [column for column in (selection.group, *selection.metrics, *selection.where) if column]
    tables = [table for grid in grids for table in find_tables(grid, set(map(column_key, wanted)))]
    evidence.name_by_titles([] if selection.group else tables)
    return tables, [table for table in tables if all(map(table.find, wanted))]


def _one_sheet(grids: Sequence[Grid], reader: TableReader) -> list[Row]:
    tables, fitting = _tables(grids, reader.selection)
    fitting = fitting or [table for table in tables if table.name == tables[0].name]
    fitting = [table for table in fitting if table.name.endswith(", sheet Trials")] or fitting
    if len(sheets := dict.fromkeys(table.name for table in fitting)) > 1:
        cause = f"several sheets could be meant: {'; '.join(sheets)}."
        raise RefusalError(cause, "Save the one you mean by itself.")
    return [*_kept_apart([(table, reader.read(table)) for table in fitting])]


def _among_prose(grids: Sequence[Grid], reader: TableReader, is_all: bool) -> list[Row]:
    every, fitting = _tables(grids, reader.selection)
    tables, read, refusals = fitting or every, [], []
    chosen = evidence.with_results(tables, reader.selection, is_all or bool(reader.name))
    for table in every:
        doubt = table.doubt("that table was not used. If it holds results, choose it with --group.")
        try:
            if table in chosen:
                read.append((table, reader.read(table)))
                continue
        except RefusalError as refusal:
            refusals.append(refusal)
            doubt = Doubt("A table was not used", f"{refusal.cause} {refusal.remedy}".strip())
        if any(looks_numeric(cell) for _, row in table.rows for cell in row):
            reader.doubts.append(
                doubt._replace(is_unread=table in tables and evidence.may_hold_results(table))
            )
    if is_all and not read:
        found = "; ".join(f"line {table.line} ({', '.join(table.names[:4])})" for table in tables[:_LISTED])
        cause = f"{grids[0].name}: nothing shows that a table holds results: {found}."
        raise refusals[0] if refusals else RefusalError(cause, "Name its column of targets with --group.")
    return [*_kept_apart(read)]


def _kept_apart(read: list[tuple[Table, list[Row]]]) -> Iterator[Row]:
    """Tables of one metric are workloads of their own, unless each is one target's."""
    measured = [metric for _, rows in read for metric in {metric for row in rows for metric in row.metrics}]
    titles, is_shared = Counter(table.short_title for table, _ in read), len(measured) > len(set(measured))
    for table, rows in read:
        label = table.short_title if table.title and titles[table.short_title] == 1 else f"line {table.line}"
        if table.target or all(row.group == table.short_title for row in rows):
            label = table.section
        for row in rows:
            workload = f"{label * is_shared} {row.labels.get('workload', '')}".strip()
            yield replace(row, labels=row.labels | {"workload": workload}) if workload else row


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
            elif not all(is_name(cell) and not _TOOL_TEXT.search(cell) for cell in cells if cell.strip()):
                pending.clear()
    return own and own | {above + 1}


def _is_header(line: str) -> bool:
    names = [name.strip(' "') for name in line.split(max(DELIMITERS, key=line.count))]
    return all(is_name(name) and not looks_numeric(name) for name in names if name) and any(
        column_key(name) in GROUP_COLUMNS or VPN.search(name) or is_measured(name) for name in names
    )


def _is_result(cell: str) -> bool:
    unit = unit_in(cell.strip())
    return (looks_numeric(cell.strip()) and as_unit(unit) == unit) or is_failure(cell) or is_output(cell)
