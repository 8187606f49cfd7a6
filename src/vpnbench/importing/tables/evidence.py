"""Which of a document's tables hold results, and whose. Each is checked against the others."""

from vpnbench.importing.tables.headings import ANY_VPN, EQUIPMENT, KIND_OF_TEST, VPN, is_measured, is_name
from vpnbench.importing.tables.table import Table, is_output
from vpnbench.model.base import grouped
from vpnbench.model.selection import Selection, folded


def name_by_titles(tables: list[Table]) -> None:
    """Like tables, of which one stands under a VPN's name, are one target's each."""
    titled = (one for one in tables if _is_a_target(one.short_title) and not _lists_vpns(one))
    for alike in grouped(titled, lambda table: (*table.keys,)).values():
        for table in alike if alike[1:] and any(ANY_VPN.search(one.title) for one in alike) else ():
            table.target = table.short_title


def with_results(tables: list[Table], selection: Selection, is_all: bool) -> list[Table]:
    """Those that name VPNs and what was measured, and those that go on with the same rows."""
    measured = [table for table in tables if selection.metrics or _is_measurement(table)]
    sure = [table for table in measured or tables * is_all if selection.group or _is_of_vpns(table)]
    likely = [table for table in measured if not _is_of_equipment(table)]
    if is_all and not sure and all(_labels(table) & _labels(likely[0]) for table in likely):
        return likely
    labels = {label for table in sure for label in _labels(table)}
    return [table for table in tables if table in sure or (table in likely and _labels(table) & labels)]


def may_hold_results(table: Table) -> bool:
    return _is_of_vpns(table) or (_is_measurement(table) and not _is_of_equipment(table))


def _is_a_target(title: str) -> bool:
    is_other = is_measured(title) or EQUIPMENT.search(title) or KIND_OF_TEST.match(title)
    return bool(VPN.search(title)) or (is_name(title) and not is_other)


def _labels(table: Table) -> set[str]:
    return set(map(folded, table.texts(0)))


def _is_of_equipment(table: Table) -> bool:
    return bool(EQUIPMENT.search(f"{table.title} {table.names[0]}"))


def _lists_vpns(table: Table) -> bool:
    shows_vpn = VPN.fullmatch if _is_of_equipment(table) else ANY_VPN.search
    is_said = table.columns.keys() & {"target", "vpn"} or any(map(VPN.search, table.names[1:]))
    return bool(is_said) or any(map(shows_vpn, {*table.texts(0), *table.texts(1)}))


def _is_of_vpns(table: Table) -> bool:
    is_titled = VPN.search(table.title) and is_name(table.short_title) and not EQUIPMENT.search(table.title)
    return bool(table.target or is_titled) or _lists_vpns(table)


def _is_measurement(table: Table) -> bool:
    cells = [str(cell) for _, row in table.rows[:50] for cell in row]
    return any(map(is_output, cells)) or any(map(is_measured, (table.title, *table.names, *cells)))
