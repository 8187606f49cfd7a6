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
from vpnbench.importing.tables.headings import RUN, VPN, WHICH_RUN, is_measured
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
from vpnbench.model.selection import Selection, folded, matches
from vpnbench.model.trial import ENCRYPTED, RISK
from vpnbench.workloads.catalog import OPTIONS

GROUP_COLUMNS = ("target", "vpn", "protocol", "group", "name")
# What vpnbench's own CSV says about a trial, so that it reads back the same.
END_FACTS = ("data_plane", "implementation", "version", "cipher", "mtu", "path")
LABELS = ("run_id", "round", "workload", "link", "status", "reason", "vpn", "trial_id", "streams", *END_FACTS)
TIMES = ("started", "timestamp", "date")  # The first that a table has says when its run started.
FACTS = (*END_FACTS, "kernel")
PARAMETERS = {"warmup_s": "warmup", "duration_s": "duration", "rate_mbps": "rate_mbps"}
_NOT_METRICS = {
    *(*LABELS, *PARAMETERS, "", "unnamed_0", "id", "index", "run", "trial", "iteration"),
    *("date", "time", "timestamp", "started"),
}
_KIND_OF_TEST = re.compile(
    r"(.*_)?(protocol|proto|transport|mode|test|type|scenario)|parallel|threads|mtu|size"
)
_SAYS_FAILED = re.compile(rf"(?:iperf3?: )?(?:{FAILURE.pattern})(?:[:!.].*| [-(].*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    line: int
    group: str
    labels: dict[str, str]
    metrics: dict[str, float]
    failure: str = ""
    run: Found | None = None  # Where a cell holds a tool's output.


@dataclass
class TableReader:
    selection: Selection
    name: str | None  # The group of every row, where the user gave the file one.
    doubts: list[str] = field(default_factory=list)

    def read(self, table: Table) -> list[Row]:
        _check_shape(table)

        def note(doubt: str) -> None:
            self.doubts.append(f"{table.name}, {doubt}")

        group = None if self.name else self._group(table)
        names = ", ".join(filter(None, table.names))
        table = with_a_row_each(table, self.selection, group, bool(self.name), note)
        name = self.name
        if not name and (group := self._group(table)) is None and VPN.search(table.title):
            name = table.short_title
        if not name and group is None:
            if twice := [text for text, count in Counter(table.names).items() if text and count > 1]:
                remedy = "Put each target's name into the headings of its columns."
                raise table.refusal(table.line, f"two columns are named {twice[0]!r}", remedy)
            remedy = f"Give --group ({names}), or name it: NAME=FILE."
            raise table.refusal(table.line, "it is not clear which column names the targets", remedy)
        conditions = [(table.index(column), values) for column, values in self.selection.where.items()]
        rows = [(n, row) for n, row in table.rows if all(matches(text_at(row, i), v) for i, v in conditions)]
        results = self._results(table, {group, *(index for index, _ in conditions)})
        columns = [
            read_column(table, index, rows, self.selection.decimal)
            for index in results
            if table.holds(index) != Holds.OUTPUT
        ]
        for doubt in _doubts(table, rows, group, results, columns):
            note(doubt)
        return list(self._trials(table, rows, name or group or 0, results, columns))

    def _group(self, table: Table) -> int | None:
        if self.selection.group:
            return table.index(self.selection.group)
        known = [table.columns[key] for key in GROUP_COLUMNS if key in table.columns]
        if known and table.keys[known[0]] != "protocol":
            return known[0]
        texts = [i for i in range(len(table.names)) if table.holds(i) == Holds.TEXT]
        of_vpns = [
            i
            for i in (*known, *texts)
            if (names := set(table.texts(i)))
            and any(map(VPN.search, names))
            and (i in known or len(names) > 1)
        ]
        # Dates, and `run 1`, name no target.
        free = [
            i
            for i in texts
            if table.keys[i] not in (*WHICH_RUN - {""}, "status")
            and not all(RUN.sub("", text).strip(" #").isdecimal() for text in table.texts(i))
        ]
        if of_vpns and (len(set(of_vpns)) == 1 or of_vpns[0] in known):
            return of_vpns[0]
        return known[0] if known else free[0] if len(free) == 1 else None

    def _results(self, table: Table, taken: set[int | None]) -> list[int]:
        skipped = (*_NOT_METRICS, *_options(table))
        free = table.measured or [
            i for key, i in table.columns.items() if i not in taken and key not in skipped
        ]
        numbers, outputs = (
            [i for i in free if table.holds(i) == kind] for kind in (Holds.NUMBERS, Holds.OUTPUT)
        )
        # Figures beside the output that they were taken from would count twice.
        is_asked = not table.measured and any(map(table.find, self.selection.metrics))
        if outputs and not is_asked and not any(is_measured(table.names[i]) for i in numbers):
            return outputs
        chosen = [table.index(column) for column in self.selection.metrics]
        return chosen or table.measured or [table.index(table.names[i]) for i in numbers]

    def _trials(
        self, table: Table, rows: Rows, group: int | str, results: list[int], columns: list[Column]
    ) -> Iterator[Row]:
        """The group is a column, or the name of every row."""
        keys = (*LABELS, *PARAMETERS, *_options(table), "direction", "time", *TIMES, *FACTS)
        places = {key: table.columns[key] for key in keys if table.columns.get(key, group) != group}
        # In vpnbench's own tables, the status has said it.
        others = [i for i in range(len(table.names)) if i != group and table.holds(i) in WORDS]
        others = [] if table.is_ours else others
        outputs = [index for index in results if table.holds(index) == Holds.OUTPUT]
        spellings: dict[str, str] = {}
        for position, (line, row) in enumerate(rows):
            if isinstance(group, int) and not text_at(row, group):
                raise table.refusal(line, f"{table.names[group]} is empty", "Fill in each row's group.")
            own = group if isinstance(group, str) else text_at(row, group)
            labels = {key: text_at(row, index) for key, index in places.items()}
            if direction := folded(labels.pop("direction", "")):
                labels["workload"] = f"{labels.get('workload', '')} {direction}".strip()
            metrics = {c.name: value for c in columns if (value := c.values[position]) is not None}
            said = [text_at(row, i) for i in results if is_failure(cell_at(row, i))]
            said += filter(_SAYS_FAILED.fullmatch, (text_at(row, i) for i in others))
            odd = [
                f"{c.name} cannot be {c.impossible[position]:g}" for c in columns if position in c.impossible
            ]
            failure = f"the row says {said[0][:100]}" if said else odd[0] if odd and not metrics else ""
            own = spellings.setdefault(folded(normalize("NFKC", own)).rstrip("."), own)
            trial = Row(line, own, labels, metrics, failure)
            runs = [] if failure else [run for i in outputs for run in _runs_in(table, line, cell_at(row, i))]
            if not (runs or failure) and any(is_output(cell_at(row, index)) for index in outputs):
                trial = replace(trial, failure="its cell holds only a part of a run's output")
            yield from [replace(trial, run=run) for run in runs] or [trial]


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


def _doubts(
    table: Table, rows: Rows, group: int | None, results: list[int], columns: list[Column]
) -> Iterator[str]:
    top = f"line {table.line}"
    for column in columns:
        if column.impossible:
            position, value = next(iter(column.impossible.items()))
            count = len(column.impossible)
            more = f", like {count - 1} more" * (count > 1)
            yield f"line {rows[position][0]}: {column.name} cannot be {value:g}, so that is left out{more}."
        if column.name == UNNAMED and table.measured:
            yield f"{top}: nothing says what the numbers are. Name them, as with --metric latency_ms."
    if any(column.holds_means for column in columns):
        yield f"{top}: these are means, and each counts as one trial. A verdict needs the trials themselves."
    if table.statistics:
        line, count = table.statistics[0][0], len(table.statistics)
        yield f"line {line}: rows of totals or means were not used ({count} in all)."
    for line, row in table.notes:
        if any(map(is_failure, row)):
            yield f"line {line}: a failure that names no target was not used."
    if not table.is_ours:
        yield from (f"{top}: {doubt}" for doubt in _doubts_of_columns(table, rows, group, results))


def _doubts_of_columns(table: Table, rows: Rows, group: int | None, results: list[int]) -> Iterator[str]:
    targets = [text_at(row, group) if group is not None else "" for _, row in rows]
    for index, (name, key) in enumerate(zip(table.names, table.keys, strict=True)):
        texts = (folded(text_at(row, index)) for _, row in rows)
        if index == group:
            continue
        if _KIND_OF_TEST.fullmatch(key) and table.holds(index) != Holds.OUTPUT and not table.measured:
            # `test 1` and `test 2` are repeats.
            kinds = {
                (target, re.sub(r"(?<=[a-z ])\d+$", "", text))
                for target, text in zip(targets, texts, strict=True)
            }
            if len(kinds) > len(set(targets)) and (key != "test" or table.holds(index) == Holds.TEXT):
                yield f"rows that differ in {name} are pooled. Choose one with --where {name}=VALUE."
        elif index not in results:
            is_prose = (
                table.holds(index) == Holds.TEXT and is_measured(name) and re.search(r"\d", "".join(texts))
            )
            if is_prose or table.holds(index) == Holds.OUTPUT:
                yield f"the column {name} looks like results, and was not used."
