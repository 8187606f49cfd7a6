"""Judge the newest run against those before it, and write the page."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC
from pathlib import Path

from vpnbench.analysis.questions import Questions
from vpnbench.analysis.trend.check import Check, check_newest
from vpnbench.analysis.trend.summary import RunSummary, summarize
from vpnbench.config.reading import Reading
from vpnbench.config.watching import MOST_RUNS, TrendRequest, time_since
from vpnbench.errors import RefusalError
from vpnbench.formats.table_trials import FACTS
from vpnbench.formats.times import read_times
from vpnbench.model.cluster import SOURCE_PREFIX
from vpnbench.model.source import ROW_LINE, ROW_STARTED, Source
from vpnbench.model.trial import Trial
from vpnbench.operations.export import check_not_a_source
from vpnbench.operations.sources import elasticsearch, open_run, open_sources, study_of, with_derived_metrics
from vpnbench.report.trend_page import build_trend_page
from vpnbench.store import layout
from vpnbench.store.files import replacing
from vpnbench.store.history import runs_in
from vpnbench.user import tell, warn

# A trend asks none of the questions that a run may have stored.
_UNASKED = dict.fromkeys(("need", "cost", "weights", "peer_rate"), "none")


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
    reading, summaries, refusal = request.reading, dict[str, RunSummary](), None
    questions = Questions(better=reading.questions.better, asked=_UNASKED)
    for run_id, source in _runs(reading, names):
        if not source.trials or run_id in summaries:
            continue
        _check_count(len(summaries) + 1)
        try:
            study = study_of([source], reading.selection, questions)
        except RefusalError as unmatched:  # Another run may have what --where or --metric asks for.
            refusal = unmatched
            continue
        started = source.info.started if source.info else min(t.started for t in source.trials if t.started)
        summaries[run_id] = summarize(study, run_id, started.astimezone(UTC))
    if refusal and not summaries:
        raise refusal
    return check_newest(_from(request.since, list(summaries.values())), request.threshold)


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
        yield from _in_files(open_sources(replace(reading, sources=tuple(files))))


def _in_folder(folder: Path) -> Iterator[tuple[str, Source]]:
    _check_count(len(places := runs_in(folder)))
    for place in places:
        try:
            yield (source := open_run(place)).identity, source
        except RefusalError as damage:
            warn("Warning: %s That run is left out.", damage.cause)


def _in_files(sources: Sequence[Source]) -> Iterator[tuple[str, Source]]:
    """A run's rows may be spread over several tables."""
    runs: dict[str, list[Trial]] = defaultdict(list)
    for source in sources:
        if source.info:
            yield source.identity, source
        else:
            for trial in _with_times(source):
                runs[trial.run_id].append(trial)
    _check_count(len(runs))
    yield from ((run_id, Source(run_id, trials, is_table=True)) for run_id, trials in runs.items())


def _with_times(source: Source) -> list[Trial]:
    def place(trial: Trial) -> str:
        return f"{source.name}, line {trial.details[ROW_LINE]}"

    if not all(ROW_LINE in trial.details for trial in source.trials):
        raise RefusalError(
            f"{source.name} does not say which run each result belongs to.",
            "A trend needs run folders, or a table with the columns run_id and started.",
        )
    if nameless := next((trial for trial in source.trials if trial.run_id == source.name), None):
        raise RefusalError(f"{place(nameless)}: run_id is empty.", "Fill it in on every row.")
    texts = {id(trial): str(trial.details[ROW_STARTED]) for trial in source.trials}
    dated = {trial.run_id for trial in source.trials if texts[id(trial)]}
    if undated := next((trial for trial in source.trials if trial.run_id not in dated), None):
        raise RefusalError(
            f"{place(undated)}: nothing says when run {undated.run_id!r} started.",
            "Give the table a column `started`, with times like 2026-03-31 14:00.",
        )
    times = read_times({texts[id(t)]: place(t) for t in reversed(source.trials) if texts[id(t)]})
    return [
        trial.model_copy(
            update={
                "started": times.get(texts[id(trial)]),
                # A kernel 6.1 is no result.
                "metrics": {
                    name: value for name, value in trial.metrics.items() if name.casefold() not in FACTS
                },
            }
        )
        for trial in source.trials
    ]
