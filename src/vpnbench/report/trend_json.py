"""A check, for programs."""

from collections.abc import Iterable
from typing import Any

from vpnbench.analysis.trend.causes import Coincidence
from vpnbench.analysis.trend.check import Check, Finding
from vpnbench.analysis.trend.figures import Figure
from vpnbench.wording.trend import alarms, finding_in_words, gaps, headline, notes


def check_as_data(check: Check) -> dict[str, Any]:
    unreached = check.unreached
    findings = {one.figure.key: one for one in check.findings}
    return {
        "status": check.status,
        "summary": headline(check),
        "alarms": alarms(check),
        "left_out": gaps(check),
        "fail_beyond": check.threshold,
        "newest": None if unreached or not check.runs else _run(check, -1),
        "runs": [_run(check, place) for place in range(len(check.runs))],
        "regressions": [] if unreached else [finding_in_words(check, one) for one in check.regressions],
        "figures": [] if unreached else [_figure(check, one, findings.get(one.key)) for one in check.figures],
        "outages": [
            {
                "target": one.target,
                "where": {"link": one.link, "workload": one.workload or None},
                **vars(one.outcomes),
                "since": _run(check, one.since),
                "cause": one.cause,
                "also_changed": _changes(check, check.outage_coincidences(one)),
            }
            for one in (() if unreached else check.outages)
        ],
        "unreachable": unreached and {"reason": unreached.reason, "since": unreached.since.isoformat()},
        "warnings": [] if unreached else list(notes(check)),
    }


def _figure(check: Check, figure: Figure, finding: Finding | None) -> dict[str, Any]:
    return {
        "metric": figure.metric.name,
        "unit": figure.metric.unit,
        "better": figure.metric.better,
        "where": {"link": figure.key.link, "workload": figure.key.workload},
        "target": figure.key.target,
        "verdict": figure.verdict,
        "is_regression": figure.is_regression,
        "newest": None if figure.is_overdue else figure.newest,
        "normal": figure.normal,
        "now": figure.now,
        "change": figure.change,
        "alarm_at": figure.alarm_at,
        "shape": figure.shift and figure.shift.shape,
        "since": finding and _run(check, finding.since),
        "cause": finding and finding.blame.cause,
        "also_changed": _changes(check, finding.coincidences if finding else ()),
        "values": [figure.means.get(place) for place in range(len(check.runs))],
    }


def _run(check: Check, place: int) -> dict[str, str]:
    return {"run_id": check.runs[place].run_id, "started": check.runs[place].started.isoformat()}


def _changes(check: Check, found: Iterable[Coincidence]) -> list[dict[str, str]]:
    return [{"what": one.what, "old": one.old, "new": one.new, **_run(check, one.run)} for one in found]
