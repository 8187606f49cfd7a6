"""Split tables into runs, by their columns run_id and started."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from vpnbench.errors import RefusalError
from vpnbench.importing.tables.times import read_times
from vpnbench.importing.tables.trials import FACTS
from vpnbench.model.source import ROW_LINE, ROW_STARTED, Source
from vpnbench.model.trial import Trial


def runs_in_tables(sources: Sequence[Source]) -> Iterator[tuple[str, Source]]:
    """A run's rows may be spread over several tables."""
    runs: dict[str, list[Trial]] = defaultdict(list)
    for source in sources:
        if source.info:
            yield source.identity, source
        else:
            for trial in _with_times(source):
                runs[trial.run_id].append(trial)
    _check_ids_are_not_reused(runs)
    yield from ((run_id, Source(run_id, trials, is_table=True)) for run_id, trials in runs.items())


def _with_times(source: Source) -> Iterator[Trial]:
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
    for trial in source.trials:
        # A kernel 6.1 is no result.
        metrics = {name: value for name, value in trial.metrics.items() if name.casefold() not in FACTS}
        yield trial.model_copy(update={"started": times.get(texts[id(trial)]), "metrics": metrics})


def _check_ids_are_not_reused(runs: Mapping[str, Sequence[Trial]]) -> None:
    """With ids such as `mon`, next week's run would be averaged into this week's."""
    times = {run_id: sorted({one.started for one in own if one.started}) for run_id, own in runs.items()}
    spans = sorted((own[0], own[-1]) for own in times.values())
    for run_id, own in times.items():
        for earlier, later in pairwise(own):
            following = bisect_right(spans, earlier, key=lambda span: span[0])
            if following < len(spans) and spans[following][1] < later:
                raise RefusalError(
                    f"run_id {run_id!r} has rows from {earlier:%Y-%m-%d %H:%M} and from "
                    f"{later:%Y-%m-%d %H:%M} UTC, and another run lies between them.",
                    "Give each run an id of its own. For one run that was resumed, give its rows one time.",
                )
