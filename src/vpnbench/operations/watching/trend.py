"""Judge the latest figures against those before them, and write the page."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from vpnbench.analysis.observation import Observation
from vpnbench.analysis.trend.check import Check, Unreached, check_newest
from vpnbench.analysis.trend.summary import RunSummary
from vpnbench.config.watching import MOST_JUDGED, USUAL_THRESHOLD, TrendRequest, time_since
from vpnbench.errors import RefusalError
from vpnbench.operations.watching.gathering import Gathered
from vpnbench.report.trend_page import build_trend_page
from vpnbench.store import layout
from vpnbench.store.files import check_not_a_source, write_whole
from vpnbench.store.history import Ledger, read_ledger, runs_in
from vpnbench.user import tell, warn

_DAWN = datetime.min.replace(tzinfo=UTC)


def trend(request: TrendRequest) -> Check:
    names = request.reading.sources
    ledger = read_ledger(Path(names[0])) if len(names) == 1 else None
    home = Path(names[0]) if ledger or (len(names) == 1 and runs_in(Path(names[0]))) else Path()
    if (out := request.out or home).is_dir():
        out /= layout.page_of(layout.TREND, request.flags * (out / layout.LEDGER).exists())
    check_not_a_source(out, names)
    if ledger:  # So that it gives the verdict that `watch` gave.
        threshold = ledger.fail_beyond if request.threshold is None else request.threshold
        request = replace(request, threshold=threshold, since=request.since or ledger.since)
    check = check_sources(request, names)
    if not (check.runs or check.gaps or check.unreached):
        raise RefusalError(
            f"there is no run with trials in {', '.join(names)}.", "`vpnbench watch` makes them."
        )
    try:
        write_page(check, out)
    except RefusalError as refusal:
        if request.out:
            raise
        warn("Warning: %s Name another place with --out.", refusal.cause)
    return check


def write_page(check: Check, out: Path) -> None:
    write_whole(out, build_trend_page(check).encode())
    tell(f"The page is {out}")


def check_sources(request: TrendRequest, names: Sequence[str]) -> Check:
    (found := Gathered(request.reading)).take(names)
    start = _start(request.since, found.runs)
    runs = [run for run in found.runs.values() if run.started >= start]
    if len(runs) > MOST_JUDGED:
        raise RefusalError(
            f"this history has over {MOST_JUDGED:,} runs.", "Leave out the older ones with --since DATE."
        )
    threshold = USUAL_THRESHOLD if request.threshold is None else request.threshold
    check = check_newest(runs, threshold, [one for one in found.unjudged if one.started >= start])
    check = check.with_gaps(*found.gaps, *(() if request.since else found.lost))
    if runs and (count := sum(started >= start for started in found.unselectable)):
        first = min(runs, key=lambda run: run.started)
        check = check.with_gaps(Observation("gap.pruned", count=count, run=first.run_id))
    asides = [Observation("omitted.column", columns=found.columns)] * bool(found.columns)
    if ignored := len(found.runs) - len(runs):
        asides.append(Observation("aside.since", count=ignored, since=request.since))
    check = replace(check, asides=[*asides, *check.asides], selection=request.reading.selection.flags)
    for ledger in found.ledgers:
        check = _as_last_checked(check, ledger)
    return check


def _as_last_checked(check: Check, ledger: Ledger) -> Check:
    """What stopped `watch` or made it fail stands until its next check."""
    if ledger.unreached_since:
        reason = ledger.failure or "`watch` could not reach a machine or a tunnel."
        return replace(check, unreached=Unreached(reason, ledger.unreached_since))
    if ledger.failure:
        return check.with_gaps(Observation("gap.failed", cause=ledger.failure))
    return replace(check, unmet=[*check.unmet, *ledger.unmet])


def _start(since: str | None, runs: Mapping[str, RunSummary]) -> datetime:
    if since is None:
        return _DAWN
    start = runs[since].started if since in runs else time_since(since)
    if runs and all(run.started < start for run in runs.values()):
        raise RefusalError(
            f"--since: no run started at or after {start:%Y-%m-%d %H:%M} UTC.", "Give an earlier time."
        )
    return start
