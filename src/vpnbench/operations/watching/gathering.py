"""From a trend's sources to a summary of each run, and to what gave none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from vpnbench.analysis.observation import Observation
from vpnbench.analysis.parting import unheeded_columns, with_turns_apart
from vpnbench.analysis.questions import Questions
from vpnbench.analysis.trend.summary import RunSummary, summarize
from vpnbench.config.questions import UNASKED
from vpnbench.config.reading import Reading
from vpnbench.config.watching import MOST_RUNS
from vpnbench.errors import RefusalError
from vpnbench.importing.tables.dated import runs_in_tables
from vpnbench.model.cluster import SOURCE_PREFIX
from vpnbench.model.selection import Selection
from vpnbench.model.source import Source, Unjudged, unread_in
from vpnbench.operations.reading.sources import (
    elasticsearch,
    open_as_written,
    open_run,
    study_of,
    with_derived_metrics,
)
from vpnbench.operations.watching.pruning import restored, selected
from vpnbench.store import layout
from vpnbench.store.history import Ledger, read_ledger, read_pruned, runs_in, start_of_damaged

_UNSELECTED = "it has nothing that the selection keeps."


@dataclass
class Gathered:
    reading: Reading
    runs: dict[str, RunSummary] = field(default_factory=dict)
    unjudged: list[Unjudged] = field(default_factory=list)
    unselectable: list[datetime] = field(default_factory=list)  # The starts of pruned runs.
    ledgers: list[Ledger] = field(default_factory=list)
    gaps: list[Observation] = field(default_factory=list)
    lost: list[Observation] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)  # That part a table's rows, and are not used.

    def take(self, names: Sequence[str]) -> None:
        """One run at a time, so that a long history is never in memory whole."""
        selection = self.reading.selection
        refusals: dict[datetime, RefusalError] = {}
        questions = Questions(better=self.reading.questions.better, asked=UNASKED)
        for count, source in enumerate(self._opened(names), 1):
            _check_count(count)
            if isinstance(source, Unjudged):
                self.unjudged.append(replace(source, started=source.started.astimezone(UTC)))
                continue
            times = [source.info.started] if source.info else (t.started for t in source.trials if t.started)
            run_id, started = source.identity or source.name, min(times).astimezone(UTC)
            if not source.trials:
                self.unjudged.append(Unjudged(started, f"{source.name} has no trial."))
            elif run_id not in self.runs:
                try:
                    study = study_of([source], self.reading.selection, questions)
                    self.runs[run_id] = summarize(study, run_id, started)
                    selection = replace(selection, metrics=study.questions.metrics)
                except RefusalError as refusal:  # Another run may have what --where or --metric asks for.
                    refusals[started] = refusal
                    self.unjudged.append(Unjudged(started, _UNSELECTED, is_unselected=True))
        if refusals and not self.runs:
            raise refusals[max(refusals)]
        for name in names:
            self._take_history(Path(name), selection)

    def _take_history(self, folder: Path, selection: Selection) -> None:
        seen = set()
        for run in restored(read_pruned(folder)):
            seen.add(run.run_id)
            if run.run_id in self.runs:
                continue
            if not (own := selected(run, selection) if selection.flags else run):
                self.unselectable.append(run.started)
            elif own.outcomes:
                self.runs[run.run_id] = own
            else:
                self.unjudged.append(Unjudged(run.started, _UNSELECTED, is_unselected=True))
        if ledger := read_ledger(folder):
            self.ledgers.append(ledger)
            if (count := ledger.pruned - len(seen)) > 0:
                self.lost.append(Observation("gap.lost", count=count, file=folder / layout.PRUNED))

    def _opened(self, names: Sequence[str]) -> Iterator[Source | Unjudged]:
        files = []
        for name in names:
            path = Path(name)
            if name.startswith(SOURCE_PREFIX) and not path.exists():
                yield from self._of_site(name.removeprefix(SOURCE_PREFIX))
            elif (path / layout.INFO).exists():
                yield open_run(path)
            elif path.is_dir():
                yield from _in_folder(path)
            else:
                files.append(name)
        if files:
            yield from self._in_files(tuple(files))

    def _of_site(self, site: str) -> Iterator[Source | Unjudged]:
        from vpnbench.elastic.checks import last_check
        from vpnbench.elastic.reader import open_site

        for source in open_site(client := elasticsearch(self.reading), site, MOST_RUNS):
            yield with_derived_metrics(source) if isinstance(source, Source) else source
        self.ledgers.append(last_check(client, site))

    def _in_files(self, names: tuple[str, ...]) -> Iterator[Source]:
        reading, selection = replace(self.reading, sources=names), self.reading.selection
        sources = open_as_written(reading)
        self.gaps += (Observation("gap.unread", doubt=str(doubt)) for doubt in unread_in(sources))
        runs = dict(runs_in_tables(sources))
        _check_count(len(runs))
        parted = with_turns_apart([*runs.values()])
        self.columns = unheeded_columns([trial for source in parted for trial in source.trials])
        yield from parted
        if selection.where:
            # A table drops the other rows as it is read, and with them the news of a later run.
            whole = open_as_written(replace(reading, selection=replace(selection, where={})), False)
            for run_id, source in runs_in_tables([one for one in whole if not one.info]):
                if run_id not in runs:
                    started = min(trial.started for trial in source.trials if trial.started)
                    self.unjudged.append(Unjudged(started, _UNSELECTED, is_unselected=True))


def _in_folder(folder: Path) -> Iterator[Source | Unjudged]:
    _check_count(len(places := runs_in(folder)))
    for place in places:
        try:
            yield open_run(place)
        except RefusalError as damage:
            yield Unjudged(start_of_damaged(place), damage.cause)


def _check_count(runs: int) -> None:
    if runs > MOST_RUNS:
        raise RefusalError(
            f"these sources hold over {MOST_RUNS:,} runs.", "Leave out some of the older ones."
        )
