"""A table's rows as trials."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from unicodedata import normalize

from vpnbench.importing.logs.found import Found
from vpnbench.importing.logs.search import read_log
from vpnbench.importing.tables.column import UNNAMED, Column, read_column
from vpnbench.importing.tables.grid import Cell, Rows
from vpnbench.importing.tables.headings import QUANTITY, RUN, VPN, WHICH_RUN, is_measured
from vpnbench.importing.tables.numbers import FAILURE
from vpnbench.importing.tables.table import (
    WORDS,
    Holds,
    Table,
    cell_at,
    is_failure,
    is_gap,
    is_output,
    text_at,
)
from vpnbench.importing.tables.wide import with_a_row_each
from vpnbench.model.base import grouped
from vpnbench.model.selection import Selection, folded, matches
from vpnbench.model.source import Doubt
from vpnbench.model.trial import ENCRYPTED, RISK
from vpnbench.workloads.catalog import OPTIONS

GROUP_COLUMNS = ("target", "vpn", "protocol", "group", "name", "tunnel")
# What vpnbench's own CSV says about a trial, so that it reads back the same.
END_FACTS = ("data_plane", "implementation", "version", "cipher", "mtu", "path")
LABELS = ("run_id", "round", "workload", "link", "status", "reason", "vpn", "trial_id", "streams", *END_FACTS)
TIMES = ("started", "timestamp", "date")  # The first that a table has says when its run started.
FACTS = (*END_FACTS, "kernel")
PARAMETERS = {"warmup_s": "warmup", "duration_s": "duration", "rate_mbps": "rate_mbps"}
_NOT_METRICS = {*LABELS, *PARAMETERS, *WHICH_RUN}
_UNDERSTOOD = {*LABELS, *PARAMETERS} - {*END_FACTS}
_DIGIT = re.compile(r"\d")
_SAYS_FAILED = re.compile(rf"(?:iperf3?: )?(?:{FAILURE.pattern})(?:[:!.].*| [-(].*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    line: int
    group: str
    labels: dict[str, str]
    metrics: dict[str, float]
    others: dict[str, str]
    failure: str = ""
    run: Found | None = None  # Where a cell holds a tool's output.


@dataclass
class TableReader:
    selection: Selection
    name: str | None  # The group of every row, where the user gave the file one.
    doubts: list[Doubt] = field(default_factory=list)
    unselected: Counter[str] = field(default_factory=Counter)

    def read(self, table: Table) -> list[Row]:
        _check_shape(table)
        name = self.name or table.target
        group = None if name else self._group(table)
        names = ", ".join(filter(None, table.names))
        table = with_a_row_each(table, self.selection, group, bool(name), self.doubts)
        if not name and (group := self._group(table)) is None and VPN.search(table.title):
            name = table.short_title
        if not name and group is None:
            if twice := [text for text, count in Counter(table.names).items() if text and count > 1]:
                raise table.named_twice(twice[0])
            remedy = f"Give --group ({names}), or name it: NAME=FILE."
            raise table.refusal(table.line, "it is not clear which column names the targets", remedy)
        conditions = [(table.index(column), values) for column, values in self.selection.where.items()]
        split = grouped(table.rows, lambda one: all(matches(text_at(one[1], i), v) for i, v in conditions))
        rows = split.get(True, [])
        self.unselected.update(name or text_at(row, group or 0) for _, row in split.get(False, []))
        results = self._results(table, {group, *(index for index, _ in conditions)})
        numbers = (index for index in results if table.holds(index) != Holds.OUTPUT)
        columns = [read_column(table, index, rows, self.selection.decimal) for index in numbers]
        self.doubts += _doubts(table, rows, columns)
        return list(self._trials(table, rows, name or group or 0, results, columns))

    def _group(self, table: Table) -> int | None:
        if self.selection.group:
            return table.index(self.selection.group)
        known = [table.columns[key] for key in GROUP_COLUMNS if key in table.columns]
        if known and table.keys[known[0]] in GROUP_COLUMNS[:2]:
            return known[0]
        texts = [i for i in range(len(table.names)) if table.holds(i) == Holds.TEXT]
        varied = [i for i in texts if len(set(table.texts(i))) > 1]
        of_vpns = [i for i in dict.fromkeys([*known, *varied]) if any(map(VPN.search, set(table.texts(i))))]
        free = [i for i in texts if table.keys[i] != "status" and not _says_which_run(table, i)]
        # Labels stand before their figures, and remarks after them.
        first = next((i for i in range(len(table.names)) if table.holds(i) not in WORDS), 0)
        leading = [i for i in free if i < first and i in varied]
        choices = (of_vpns[:1] if of_vpns[:1] == known[:1] else of_vpns, known[:1], leading, free)
        return next((own[0] for own in choices if len(own) == 1), None)

    def _results(self, table: Table, taken: set[int | None]) -> list[int]:
        skipped = (*_NOT_METRICS, *_options(table))
        free = table.measured or [i for key, i in table.columns.items() if not (i in taken or key in skipped)]
        is_asked = not table.measured and any(map(table.find, self.selection.metrics))
        # A tool's own output is better evidence than any figure beside it.
        if not is_asked and (outputs := [i for i in free if table.holds(i) == Holds.OUTPUT]):
            return outputs
        chosen = [table.index(column) for column in self.selection.metrics]
        numbers = (i for i in free if table.holds(i) == Holds.NUMBERS)
        return chosen or table.measured or [table.index(table.names[i]) for i in numbers]

    def _further_columns(
        self, table: Table, group: int | str, used: list[int]
    ) -> tuple[list[int], list[int]]:
        """Those that say which test a row is, and all others that may set rows apart."""
        tests, rest = [], []
        for key, index in () if table.is_ours else table.columns.items():
            if index in (group, *used) or key in _UNDERSTOOD or _says_which_run(table, index):
                continue
            name, texts, holds = table.names[index], set(table.texts(index)), table.holds(index)
            is_test = holds == Holds.TEXT and all(map(QUANTITY.search, texts))
            # A condition's values repeat, and a result's hardly do.
            is_result = 2 * len(texts) > len(table.rows) and is_measured(name) and _DIGIT.search(str(texts))
            if key == "direction" or (is_test and not table.measured and table.parts_rows(index, group)):
                tests.append(index)
            elif is_result and not (table.measured or self.selection.is_narrow):
                said = f"the column {name} looks like results, and was not used."
                self.doubts.append(table.doubt(said, is_unread=holds == Holds.TEXT))
            elif holds != Holds.OUTPUT and not (key in FACTS and "run_id" in table.columns):
                rest.append(index)
        return tests, rest

    def _trials(
        self, table: Table, rows: Rows, group: int | str, results: list[int], columns: list[Column]
    ) -> Iterator[Row]:
        """The group is a column, or the name of every row."""
        keys = (*LABELS, *PARAMETERS, *_options(table), "time", *TIMES, *FACTS)
        places = {key: table.columns[key] for key in keys if table.columns.get(key, group) != group}
        # In vpnbench's own tables, the status has said it.
        others = [i for i in range(len(table.names)) if i != group and table.holds(i) in WORDS]
        others = [] if table.is_ours else others
        outputs = [index for index in results if table.holds(index) == Holds.OUTPUT]
        tests, rest = self._further_columns(table, group, results)
        spellings: dict[str, str] = {}
        for position, (line, row) in enumerate(rows):
            if isinstance(group, int) and not text_at(row, group):
                raise table.refusal(line, f"{table.names[group]} is empty", "Fill in each row's group.")
            own = group if isinstance(group, str) else text_at(row, group)
            labels = {key: text_at(row, index) for key, index in places.items()}
            if test := folded(" ".join(text_at(row, index) for index in tests)).strip():
                labels["workload"] = f"{labels.get('workload', '')} {test}".strip()
            metrics = {c.name: value for c in columns if (value := c.values[position]) is not None}
            said = [text_at(row, i) for i in results if is_failure(cell_at(row, i))]
            said += filter(_SAYS_FAILED.fullmatch, (text_at(row, i) for i in others))
            odd = [column.impossible[position] for column in columns if position in column.impossible]
            failure = f"the row says {said[0][:100]}" if said else odd[0] if odd and not metrics else ""
            own = spellings.setdefault(folded(normalize("NFKC", own)).rstrip("."), own)
            trial = Row(line, own, labels, metrics, {table.names[i]: text_at(row, i) for i in rest}, failure)
            runs = [] if failure else [run for i in outputs for run in _runs_in(table, line, cell_at(row, i))]
            if not (runs or failure) and any(is_output(cell_at(row, index)) for index in outputs):
                trial = replace(trial, failure="its cell holds only a part of a run's output")
            yield from [replace(trial, run=run) for run in runs] or [trial]


def _says_which_run(table: Table, index: int) -> bool:
    """Dates, and `run 1`."""
    is_counted = all(RUN.sub("", text).strip(" #").isdecimal() for text in set(table.texts(index)))
    return table.keys[index] in WHICH_RUN - {""} or (is_counted and table.holds(index) == Holds.TEXT)


def _options(table: Table) -> Sequence[str]:
    """Columns that say how a trial was made. In a table that is not ours, they may hold anything."""
    return (*OPTIONS, ENCRYPTED, RISK, "topology", "slices") if table.is_ours else ()


def _runs_in(table: Table, line: int, cell: Cell) -> list[Found]:
    runs = [] if is_gap(cell) else read_log(str(cell), f"{table.name}, the cell in line {line}").runs
    if not (runs or is_gap(cell) or is_output(cell)):
        raise table.refusal(line, f"{str(cell)[:40]!r} is no output of iperf, mtr or ping", "Mend that cell.")
    return [replace(run, line=line) for run in runs]


def _check_shape(table: Table) -> None:
    if {"metric", "mean", "ci95_low"} <= table.columns.keys():
        raise table.refusal(table.line, "this is a summary, and holds no trials", "Export the trials.")
    for line, row in table.rows:
        if len(row) > len(table.names):
            cause = f"{len(row)} cells under a header of {len(table.names)}"
            raise table.refusal(line, cause, "Name every column, and quote a cell that holds the separator.")


def _doubts(table: Table, rows: Rows, columns: list[Column]) -> Iterator[Doubt]:
    for column in columns:
        if column.impossible:
            (position, why), *others = column.impossible.items()
            more = f", like {len(others)} more" * bool(others)
            yield table.doubt(f"{why}, so that is left out{more}.", rows[position][0])
        if column.name == UNNAMED and table.measured:
            yield table.doubt("nothing says what the numbers are. Name them, as with --metric latency_ms.")
    if any(column.holds_means for column in columns):
        yield table.doubt("these are means, and each counts as one trial. A verdict needs the trials.")
    for line, _ in table.statistics[:1]:
        yield table.doubt(f"rows of totals or means were not used ({len(table.statistics)} in all).", line)
    for line in (line for line, row in table.notes if any(map(is_failure, row))):
        yield table.doubt("a failure that names no target was not used.", line, is_unread=True)
