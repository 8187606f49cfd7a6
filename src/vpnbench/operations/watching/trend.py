"""Judge the newest run against those before it, and write the page."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from vpnbench.analysis.questions import Questions
from vpnbench.analysis.trend.check import Check, check_newest
from vpnbench.analysis.trend.summary import RunSummary, summarize
from vpnbench.config.questions import UNASKED
from vpnbench.config.reading import Reading
from vpnbench.config.watching import MOST_RUNS, TrendRequest, time_since
from vpnbench.errors import RefusalError
from vpnbench.importing.tables.dated import runs_in_tables
from vpnbench.model.cluster import SOURCE_PREFIX
from vpnbench.model.source import Source
from vpnbench.operations.reading.sources import (
    elasticsearch,
    open_run,
    open_sources,
    study_of,
    with_derived_metrics,
)
from vpnbench.report.trend_page import build_trend_page
from vpnbench.store import layout
from vpnbench.store.files import check_not_a_source, replacing
from vpnbench.store.history import runs_in
from vpnbench.user import tell, warn
from vpnbench.wording.trend import when


def trend(request: TrendRequest) -> Check:
    names = request.reading.sources
    home = Path(names[0]) if len(names) == 1 and runs_in(Path(names[0])) else Path()
    out = request.out or home
    out = out / layout.TREND if out.is_dir() else out
    check_not_a_source(out, names)
    if not (check := check_sources(request, names)).runs:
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
    with replacing(out) as draft:
        draft.write_text(build_trend_page(check), encoding="utf-8")
    tell(f"The page is {out}")


def check_sources(request: TrendRequest, names: Sequence[str]) -> Check:
    reading, summaries = request.reading, dict[str, RunSummary]()
    unmatched: dict[datetime, RefusalError] = {}
    questions = Questions(better=reading.questions.better, asked=UNASKED)
    for run_id, source in _runs(reading, names):
        if not source.trials or run_id in summaries:
            continue
        _check_count(len(summaries) + 1)
        started = source.info.started if source.info else min(t.started for t in source.trials if t.started)
        try:
            study = study_of([source], reading.selection, questions)
        except RefusalError as refusal:  # Another run may have what --where or --metric asks for.
            unmatched[started] = refusal
            continue
        summaries[run_id] = summarize(study, run_id, started.astimezone(UTC))
    if unmatched and not summaries:
        raise unmatched[max(unmatched)]
    check = check_newest(_from(request.since, list(summaries.values())), request.threshold)
    if unmatched and (last := max(unmatched)) > check.runs[-1].started:
        note = f"A later run ({when(last.astimezone(UTC))}) is not judged: {unmatched[last].cause}"
        return replace(check, remarks=[note])
    return check


def _from(since: str | None, runs: list[RunSummary]) -> list[RunSummary]:
    if since is None:
        return runs
    start = next((run.started for run in runs if run.run_id == since), None) or time_since(since)
    if runs and all(run.started < start for run in runs):
        raise RefusalError(
            f"--since: no run started at or after {start:%Y-%m-%d %H:%M} UTC.", "Give an earlier time."
        )
    return [run for run in runs if run.started >= start]


def _check_count(runs: int) -> None:
    if runs > MOST_RUNS:
        raise RefusalError(
            f"these sources hold over {MOST_RUNS:,} runs.", "Leave out some of the older ones."
        )


def _runs(reading: Reading, names: Sequence[str]) -> Iterator[tuple[str, Source]]:
    """One at a time, so that a long history is never in memory whole."""
    files = []
    for name in names:
        path = Path(name)
        if name.startswith(SOURCE_PREFIX) and not path.exists():
            from vpnbench.elastic.reader import open_site

            for source in open_site(elasticsearch(reading), name.removeprefix(SOURCE_PREFIX), MOST_RUNS):
                yield source.identity, with_derived_metrics(source)
        elif (path / layout.INFO).exists():
            yield (source := open_run(path)).identity, source
        elif path.is_dir():
            yield from _in_folder(path)
        else:
            files.append(name)
    if files:
        runs = list(runs_in_tables(open_sources(replace(reading, sources=tuple(files)))))
        _check_count(len(runs))
        yield from runs


def _in_folder(folder: Path) -> Iterator[tuple[str, Source]]:
    _check_count(len(places := runs_in(folder)))
    for place in places:
        try:
            yield (source := open_run(place)).identity, source
        except RefusalError as damage:
            warn("Warning: %s That run is left out.", damage.cause)
