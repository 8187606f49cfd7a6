"""A check as a document: its sheets, and then its verdict."""

from collections.abc import Iterator

from vpnbench.analysis.trend.check import Check
from vpnbench.analysis.trend.figures import Figure
from vpnbench.model.units import significant
from vpnbench.report.sheets.sheet import Block, Line, Sheet
from vpnbench.wording.trend import advice, alarms, gaps, headline, name_of, notes, when

_MOST_ALARMS = 6


def compose_check(check: Check) -> Iterator[Block]:
    """The verdict goes last, where it stays in sight."""
    if not check.unreached:
        yield from (sheet for sheet in (figures_sheet(check), changes_sheet(check)) if sheet.rows)
        yield from (Line(note, "warning") for note in notes(check))
    yield Line(headline(check), "answer")
    yield from (Line(alarm, "alarm") for alarm in alarms(check, _MOST_ALARMS))
    yield from (Line(gap, "warning") for gap in gaps(check))
    yield from map(Line, advice(check))


def figures_sheet(check: Check) -> Sheet:
    def is_quiet(figure: Figure) -> bool:
        return figure.metric.role == "loss" and not any(figure.means.values())

    shown = [one for one in check.figures if not is_quiet(one)] or check.figures
    rows = [
        [
            name_of(check, one) + (f" ({one.metric.unit})" if one.metric.unit else ""),
            one.key.target,
            "-" if one.verdict == "too little history" else one.verdict,
            *(
                None if value is None else significant(value)
                for value in (None if one.is_overdue else one.newest, one.normal, one.alarm_at)
            ),
        ]
        for one in shown
    ]
    note = "`direct` is the link without a VPN. " * any(one.is_direct for one in shown)
    note += "Loss is listed only if packets were lost. " * (len(shown) < len(check.figures))
    if not any(one.track.normal for one in shown):
        firsts = [[figure, target, newest] for figure, target, _, newest, *_ in rows]
        return Sheet("The newest run", ("figure", "target", "value"), firsts, note.strip(), text_columns=2)
    note += "One run beyond `alarm at` raises an alarm. A smaller change raises one if it lasts."
    columns = ("figure", "target", "verdict", "newest", "normal", "alarm at")
    return Sheet("The newest run against the normal", columns, rows, note, text_columns=3)


def changes_sheet(check: Check) -> Sheet:
    rows = [[one.what, one.old, one.new, when(check.runs[one.run].started)] for one in check.all_coincidences]
    return Sheet(
        "What else changed at that time", ("what", "before", "after", "first seen"), rows, text_columns=4
    )
