"""Which of a document's tables hold results, and whose. Each is checked against the others."""

from vpnbench.importing.tables import headings
from vpnbench.importing.tables.headings import ANY_VPN, EQUIPMENT, QUANTITY, SETUP, VPN, is_measured, is_name
from vpnbench.importing.tables.table import Holds, Table, is_output
from vpnbench.model.base import grouped
from vpnbench.model.selection import Selection, folded


def name_by_titles(tables: list[Table]) -> None:
    """Like tables, of which one stands under a VPN's name, go by the headings of that level."""
    for alike in grouped((one for one in tables if not _lists_vpns(one)), lambda one: one.keys[0]).values():
        paths = {table: table.path or (table.short_title,) for table in alike}
        # With no VPN's name anywhere, the headings name the targets only if no row can.
        has_no_other = alike[0].holds(0) != Holds.TEXT and any(map(is_measured, alike[0].names))
        has_no_other &= not any(VPN.search(text) for path in paths.values() for text in path)
        for depth in reversed(range(max(map(len, paths.values())))):
            names = {
                t: path[depth] for t, path in paths.items() if path[depth:] and _is_a_target(path[depth])
            }
            if len({*names.values()}) > 1 and (has_no_other or any(map(ANY_VPN.search, names.values()))):
                common = set.intersection(*({*paths[table]} for table in names)) | {*names.values()}
                for table, name in names.items():
                    rest = [text for text in paths[table] if text not in common] + QUANTITY.findall(name)
                    table.target, table.section = QUANTITY.sub("", name).strip(" -:,"), ", ".join(rest)
                break


def with_results(tables: list[Table], selection: Selection, is_all: bool) -> list[Table]:
    """Those that name VPNs and what was measured, and those that go on with the same rows."""
    measured = [table for table in tables if selection.metrics or _is_measurement(table)]
    sure = [table for table in measured or tables * is_all if selection.group or _is_of_vpns(table)]
    # One that is headed as the set-up must have the same figures as the others.
    others = [table for table in sure if not SETUP.search(table.title)] or sure
    sure = [one for one in sure if one in others or any({*one.keys[1:]} & {*o.keys[1:]} for o in others)]
    likely = [table for table in measured if not _is_of_equipment(table)]
    if is_all and not sure and all(_labels(table) & _labels(likely[0]) for table in likely):
        return likely
    labels = {label for table in sure for label in _labels(table)}
    return [table for table in tables if table in sure or (table in likely and _labels(table) & labels)]


def may_hold_results(table: Table) -> bool:
    is_likely = _is_measurement(table) and not _is_of_equipment(table)
    return not SETUP.search(table.title) and (is_likely or _is_of_vpns(table))


def _is_a_target(title: str) -> bool:
    is_other = is_measured(title) or EQUIPMENT.search(title) or headings.KIND_OF_TEST.match(title)
    return is_name(title) and not (SETUP.search(title) if VPN.search(title) else is_other)


def _labels(table: Table) -> set[str]:
    return set(map(folded, table.texts(0)))


def _is_of_equipment(table: Table) -> bool:
    return bool(EQUIPMENT.search(f"{table.title} {table.names[0]}"))


def _lists_vpns(table: Table) -> bool:
    shows_vpn = VPN.fullmatch if _is_of_equipment(table) else ANY_VPN.search
    is_said = table.columns.keys() & {"target", "vpn"} or any(map(VPN.search, table.names[1:]))
    return bool(is_said) or any(map(shows_vpn, {*table.texts(0), *table.texts(1)}))


def _is_of_vpns(table: Table) -> bool:
    is_titled = is_name(table.short_title) and (VPN.search(table.title) or "result" in folded(table.title))
    return bool(table.target or (is_titled and not EQUIPMENT.search(table.title))) or _lists_vpns(table)


def _is_measurement(table: Table) -> bool:
    cells = [str(cell) for _, row in table.rows[:50] for cell in row]
    return any(map(is_output, cells)) or any(map(is_measured, (table.title, *table.names, *cells)))
