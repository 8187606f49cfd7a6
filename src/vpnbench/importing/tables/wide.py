"""Recast a table with a column for each VPN or run, or a row for each metric, with a row for each trial."""

import re
from dataclasses import dataclass, replace

from vpnbench.importing.tables.column import UNNAMED
from vpnbench.importing.tables.grid import Cell
from vpnbench.importing.tables.headings import (
    DIFFERENCE,
    QUANTITY,
    RUN,
    STATISTIC,
    VPN,
    WHICH_RUN,
    is_measured,
    split_unit,
)
from vpnbench.importing.tables.numbers import unit_in
from vpnbench.importing.tables.table import WORDS, Holds, Table, cell_at, text_at, with_unit
from vpnbench.model.selection import Selection, column_key
from vpnbench.model.source import Doubt
from vpnbench.model.units import RATE, TIME, scale_of

_CONDITIONS = ("streams", "parallel", "threads", "mtu", "size", "duration", "port", "window")
_OUR_LABELS = ("workload", "link", "status", "reason", "run_id", "direction")
_NUMBER = re.compile(r"#?(\d{1,4})(?:st|nd|rd|th)?")
_OWN_RUN = re.compile(rf"{RUN.pattern}[ _#]*(\d{{1,4}})$", re.IGNORECASE)
_EDGES = " _-:,/"


@dataclass(frozen=True)
class _Heading:
    """What one column of results stands for."""

    target: str = ""
    run: str = ""
    quantity: str = ""
    unit: str = ""


def with_a_row_each(
    table: Table, selection: Selection, group: int | None, is_named: bool, doubts: list[Doubt]
) -> Table:
    """`group` is the column that seems to name the targets. A table that has that shape is left as it is."""
    if table.is_ours or any(map(table.find, selection.metrics)):
        return table
    results = [
        i
        for i, name in enumerate(table.names)
        if i != group and table.holds(i) != Holds.TEXT
        # Every run of a VPN may have failed.
        if table.holds(i) != Holds.NOTHING or VPN.search(name) or _NUMBER.search(name)
    ]
    headings = _of_runs(table, results)
    if not (headings or is_named or selection.group):
        headings = _of_vpns(table, results, group)
    if not headings and "metric" in table.columns and len(results := _unnumbered(table, results)) == 1:
        headings = {results[0]: _Heading()}
    if not headings:
        return table
    later = (table.names[i] for i in results if i > min(headings) and i not in headings)
    if unused := [name for name in later if not STATISTIC.search(name)]:
        doubts.append(table.doubt(f"{', '.join(unused)} belongs to no one trial, and was not used."))
    if any(one.target for one in headings.values()) and table.keys[0] in WHICH_RUN:
        table = _numbered_rows(table, doubts)
    return _recast(table, headings, group, selection)


def _numbered_rows(table: Table, doubts: list[Doubt]) -> Table:
    """Under numbered runs, a row with no number is worked out from them."""
    rows = [(line, row) for line, row in table.rows if re.search(r"\d", text_at(row, 0))]
    if not 0 < len(rows) < len(table.rows) or rows != table.rows[: len(rows)]:
        return table
    doubts.append(table.doubt("rows with no run's number were not used.", table.rows[len(rows)][0]))
    return replace(table, rows=rows)


def _unnumbered(table: Table, results: list[int]) -> list[int]:
    return [i for i in results if table.keys[i] not in (*WHICH_RUN, *_CONDITIONS)]


def _split(name: str) -> tuple[str, str, str]:
    """Whatever else it says, its quantity and its unit."""
    rest, unit = split_unit(name)
    quantity = " ".join(QUANTITY.findall(rest))
    return re.sub(r"\(\s*\)", "", QUANTITY.sub("", rest)).strip(_EDGES), quantity, unit


def _of_runs(table: Table, results: list[int]) -> dict[int, _Heading]:
    headings = {}
    for index in results:
        rest, quantity, unit = _split(table.names[index])
        # cpu0 and cpu1 are cores.
        if (number := _NUMBER.fullmatch(RUN.sub("", rest).strip(_EDGES))) and (
            RUN.search(rest) or quantity.lower() != "cpu"
        ):
            headings[index] = _Heading(run=number[1], quantity=quantity, unit=unit)
    runs = sorted({int(one.run) for one in headings.values()})
    is_counted = len(runs) > 1 and runs[0] <= 1 and runs[-1] - runs[0] == len(runs) - 1
    is_said = len(runs) > 1 and all(RUN.search(table.names[index]) for index in headings)
    return headings if is_counted or is_said else {}


def _of_vpns(table: Table, results: list[int], group: int | None) -> dict[int, _Heading]:
    parts = {i: _split(table.names[i]) for i in _unnumbered(table, results)}
    headings = {
        i: _Heading(target.strip(_EDGES), "".join(run), quantity, unit)
        for i, (rest, quantity, unit) in parts.items()
        for target, *run in [_OWN_RUN.split(rest)]
        if target and not (STATISTIC.fullmatch(rest) or DIFFERENCE.search(rest))
    }
    # `wireguard mean` is worked out from `wireguard run 1` and the rest.
    with_runs = {one.target for one in headings.values() if one.run}
    headings = {
        i: one
        for i, one in headings.items()
        if not (STATISTIC.search(one.target) and STATISTIC.sub("", one.target).strip(_EDGES) in with_runs)
    }
    targets = {one.target for one in headings.values()}
    if group is None:
        # Other names than VPNs' count only where nothing else could be meant.
        is_meant = len(headings) == len(parts) and len({(h.quantity, h.unit) for h in headings.values()}) == 1
    elif table.keys[group] in ("target", "vpn") or any(map(VPN.search, set(table.texts(group)))):
        return {}
    else:
        is_meant = all(map(is_measured, set(table.texts(group))))
    is_wide = len(targets) > 1 or len(with_runs) == 1 < len(headings)
    return headings if is_wide and (is_meant or any(map(VPN.search, targets))) else {}


def _recast(table: Table, headings: dict[int, _Heading], group: int | None, selection: Selection) -> Table:
    has_targets = any(one.target for one in headings.values())
    before, group = range(min(headings)), None if has_targets else group
    after = (i for i in range(min(headings), len(table.names)) if i not in headings)
    kept = [*before, *(i for i in after if table.holds(i) in WORDS)]
    labels = [i for i in before if i != group and table.keys[i] not in (*WHICH_RUN, *_OUR_LABELS)]
    labels += [0] * (has_targets and not table.keys[0] and table.holds(0) == Holds.TEXT and 0 in kept)
    naming = (i for i in labels if table.keys[i] == "metric" or all(map(is_measured, table.texts(i))))
    of_metric = next(naming, None)
    settings = (
        i for i in labels if i != of_metric and (table.keys[i] in _CONDITIONS or not _counts(table, i))
    )
    conditions = [i for i in settings if table.parts_rows(i, group)]
    said = next(iter([*selection.metrics, *filter(is_measured, (table.names[0], table.title))]), "")
    is_given = of_metric is not None or bool(selection.metrics)
    written = next(filter(None, (unit_in(cell_at(row, i)) for _, row in table.rows for i in headings)), "")

    trials: dict[tuple[int, str, str], tuple[int, list[Cell], dict[str, Cell]]] = {}
    for position, (line, row) in enumerate(table.rows):
        own = text_at(row, of_metric) if of_metric is not None else said
        setting = ", ".join(_condition(table, row, index) for index in conditions)
        for index, heading in headings.items():
            cell = cell_at(row, index)
            if cell != "":
                metric, unit = _metric(heading, own, is_given, written)
                known = [*(cell_at(row, i) for i in kept), heading.target, heading.run, setting]
                trial = trials.setdefault((position, heading.target, heading.run), (line, known, {}))
                if metric in trial[2]:
                    raise table.named_twice(table.names[index])
                trial[2][metric] = with_unit(cell, unit)
    metrics = list(dict.fromkeys(metric for _, _, own in trials.values() for metric in own))
    is_round = any("round" in table.names[index].casefold() for index in headings)
    has_workload = "workload" in table.columns
    added = ["target" * has_targets, "round" * is_round, "direction" if has_workload else "workload"]
    names = [*(table.names[i] for i in kept), *added]
    rows = [(line, [*known, *(own.get(m, "") for m in metrics)]) for line, known, own in trials.values()]
    measured = list(range(len(names), len(names) + len(metrics)))
    return replace(table, names=names + metrics, rows=rows, measured=measured)


def _counts(table: Table, index: int) -> bool:
    return all(
        RUN.sub("", text).strip(_EDGES + "#") == str(n) for n, text in enumerate(table.texts(index), 1)
    )


def _condition(table: Table, row: list[Cell], index: int) -> str:
    return f"{table.names[index]}=" * (table.holds(index) == Holds.NUMBERS) + text_at(row, index)


def _metric(heading: _Heading, context: str, is_given: bool, written: str) -> tuple[str, str]:
    """Its name, and the unit of its bare numbers. The context is a row's label, --metric, or a title."""
    if is_given:
        quantity, unit = split_unit(context)
        if not (heading.quantity or heading.unit):
            return context, ""
    else:
        found = (split_unit(word)[1] for word in context.split())
        units = {one for one in found if one == "%" or (one[1:] and scale_of(one)[0] in (RATE, TIME, "%"))}
        quantities = set(QUANTITY.findall(context.casefold()))
        quantity, unit = (one.pop() if len(one) == 1 else "" for one in (quantities, units))
    unit = heading.unit or unit
    kind = scale_of(unit or written)[0]
    quantity = heading.quantity or quantity or {RATE: "throughput", TIME: "time"}.get(kind, UNNAMED)
    return ("throughput_mbps" if (column_key(quantity), kind) == ("throughput", RATE) else quantity), unit
