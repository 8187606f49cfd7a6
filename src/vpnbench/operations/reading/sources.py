"""From the sources that a user names to trials, and to a study of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from vpnbench.analysis.derived import with_derived
from vpnbench.analysis.parting import with_conditions_apart
from vpnbench.analysis.questions import Questions
from vpnbench.config.questions import with_stored
from vpnbench.config.reading import Reading
from vpnbench.errors import RefusalError, unknown
from vpnbench.importing.sources import open_source
from vpnbench.importing.tables.headings import heading_key, split_unit
from vpnbench.model.cluster import SOURCE_PREFIX
from vpnbench.model.fingerprint import repeats
from vpnbench.model.selection import Selection, column_key, matches
from vpnbench.model.source import Source
from vpnbench.model.trial import ENCRYPTED, Trial
from vpnbench.model.units import scale_of
from vpnbench.report.sheets.columns import COLUMNS
from vpnbench.report.sheets.sheet import exact
from vpnbench.store.layout import RESULTS
from vpnbench.store.reader import latest_run, open_folder
from vpnbench.user import tell, warn
from vpnbench.workloads.catalog import METRICS

if TYPE_CHECKING:
    from elasticsearch import Elasticsearch

    from vpnbench.analysis.conclusions import Conclusions
    from vpnbench.analysis.study import Study

_MOST_CHOICES = 20


def open_sources(reading: Reading, tells_doubts: bool = True) -> list[Source]:
    return with_conditions_apart(open_as_written(reading, tells_doubts))


def open_as_written(reading: Reading, tells_doubts: bool = True) -> list[Source]:
    """A copy counts once, and so does a run beside a table that was exported from it."""
    unique: dict[str, Source] = {}
    for argument in reading.sources or [str(latest_run(RESULTS))]:
        source = _open_published(argument, reading) or open_source(argument, reading.selection)
        if (first := unique.setdefault(source.identity, source)) is not source:
            tell(f"{source.name} is the same as {first.name}, and counts once.")
            continue
        for doubt in source.doubts if tells_doubts else ():
            warn(f"Warning: {doubt}")
        if source.table:
            unique[source.table.identity] = source.table
    runs = {source.info.run_id for source in unique.values() if source.info}
    return [
        replace(
            source, trials=with_derived([t for t in source.trials if source.info or t.run_id not in runs])
        )
        for source in _without_repeats(_with_one_name_each(list(_without_doubled_rows(unique.values()))))
    ]


def _without_doubled_rows(sources: Iterable[Source]) -> Iterator[Source]:
    """Exports that were joined, or that overlap, name a trial twice by its run and its id."""
    seen = set()
    for source in sources:
        kept = []
        for trial in source.trials:
            names = (trial.run_id, trial.trial_id, trial.target, trial.workload, trial.link, trial.round)
            key = (*names, *trial.metrics.items())
            if not (source.is_table and trial.run_id != source.name):
                kept.append(trial)
            elif key not in seen:
                seen.add(key)
                kept.append(trial)
        if doubled := len(source.trials) - len(kept):
            warn(f"{source.name} lists {doubled} trials again. Each counts once.")
        yield replace(source, trials=kept)


def _with_one_name_each(sources: Sequence[Source]) -> list[Source]:
    """Tables may differ in a column's spelling or unit. vpnbench's own stands, or else the first."""
    own = [dict.fromkeys(name for trial in source.trials for name in trial.metrics) for source in sources]
    spellings: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in dict.fromkeys(name for names in own for name in names):
        bare, unit = split_unit(name)
        spellings[column_key(bare), scale_of(unit)[0]].append(name)
    renamed: dict[str, tuple[str, float]] = {}
    for names in spellings.values():
        if all(len(together.keys() & names) < 2 for together in own):
            kept = max(names, key=METRICS.__contains__)
            scales = {name: scale_of(split_unit(name)[1])[1] for name in names}
            renamed |= {name: (kept, scales[name] / scales[kept]) for name in names if name != kept}

    def respelt(trial: Trial) -> Trial:
        pairs = ((renamed.get(name, (name, 1)), value) for name, value in trial.metrics.items())
        return trial.model_copy(update={"metrics": {name: value * factor for (name, factor), value in pairs}})

    return [
        replace(source, trials=list(map(respelt, source.trials))) if names.keys() & renamed else source
        for source, names in zip(sources, own, strict=True)
    ]


def _without_repeats(sources: Sequence[Source]) -> Iterator[Source]:
    """Logs overlap, and people bring both the client's and the server's. Each given name keeps its own."""
    by_name: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for index, source in enumerate(sources):
        for trial in source.trials if source.fingerprints else ():
            by_name[trial.target if source.is_named else ""].append((index, trial.trial_id))
    repeated = {
        places[position]
        for places in by_name.values()
        for position in repeats([sources[index].fingerprints[trial_id] for index, trial_id in places])
    }
    for index, source in enumerate(sources):
        kept = [trial for trial in source.trials if (index, trial.trial_id) not in repeated]
        if count := len(source.trials) - len(kept):
            tell(f"{source.name}: another file has {count} of its runs too. Each counts once.")
        if kept or not count:
            yield replace(source, trials=kept)


def _open_published(argument: str, reading: Reading) -> Source | None:
    if not argument.startswith(SOURCE_PREFIX) or Path(argument).exists():
        return None
    from vpnbench.elastic.reader import open_published

    return open_published(elasticsearch(reading), argument.removeprefix(SOURCE_PREFIX))


def elasticsearch(reading: Reading) -> "Elasticsearch":
    """Loaded only here, as few commands need it."""
    from vpnbench.elastic.client import connect
    from vpnbench.elastic.stack import require_cluster

    assert reading.elastic
    return connect(require_cluster(reading.elastic))


def select(sources: Sequence[Source], selection: Selection) -> list[Trial]:
    """Tables have applied the selection to their own columns already."""
    trials = [trial for source in sources if not source.is_table for trial in source.trials]
    if trials:
        for name, values in selection.where.items():
            column = _column("--where", name)
            present = dict.fromkeys(exact(column(trial)) for source in sources for trial in source.trials)
            for value in values:
                if not any(matches(cell, [value]) for cell in present):
                    choices = unknown("value", value, list(present)[:_MOST_CHOICES])
                    raise RefusalError(f"no trial has {name}={value}: {choices}")
            trials = [trial for trial in trials if matches(exact(column(trial)), values)]
        if selection.group and column_key(selection.group) != "target":
            trials = _regrouped(trials, selection.group)
    trials += [trial for source in sources if source.is_table for trial in source.trials]
    if selection.where and not trials:
        wanted = " and ".join(f"{name}={' or '.join(values)}" for name, values in selection.where.items())
        raise RefusalError(f"no trial has {wanted}.", "Check the values; `export --format csv` shows them.")
    return trials


def study_of(sources: Sequence[Source], selection: Selection, questions: Questions) -> "Study":
    # SciPy takes most of a second to load, and neither a CSV of trials nor a run in progress needs it.
    from vpnbench.analysis.study import Study

    trials = select(sources, selection)
    present = list(dict.fromkeys(name for trial in trials for name in trial.metrics))
    metrics = tuple(_metric_named(name, present) for name in selection.metrics)
    questions = with_stored(questions, [source.info.question for source in sources if source.info])
    if questions.peer_rate_mbps and not any(trial.kind == "scale" for trial in trials):
        tell("--peer-rate has no answer here: it needs the trials of `run scale`.")
    return Study(sources, trials, replace(questions, metrics=metrics), selection)


def conclusions_of(sources: Sequence[Source], selection: Selection, questions: Questions) -> "Conclusions":
    from vpnbench.analysis.conclusions import conclude

    return conclude(study_of(sources, selection, questions))


def _metric_named(given: str, present: Sequence[str]) -> str:
    """A column whose cells name their unit has it added to its name."""
    known = {heading_key(name): name for name in (*METRICS, *present)}
    bare = {column_key(split_unit(name)[0] or name): name for name in present}
    bare |= {column_key(name.rpartition(" (")[0]): name for name in present if " (" in name}
    if not (found := known.get(heading_key(given)) or bare.get(column_key(given))):
        raise RefusalError(f"--metric: {unknown('metric', given, known.values())}")
    return found


def open_run(folder: Path) -> Source:
    return with_derived_metrics(open_folder(folder))


def with_derived_metrics(source: Source) -> Source:
    return replace(source, trials=with_derived(source.trials))


def conclusions_of_folder(folder: Path, questions: Questions) -> "Conclusions":
    return conclusions_of([open_run(folder)], Selection(), questions)


def _column(flag: str, name: str) -> Callable[[Trial], object]:
    if column_key(name) not in COLUMNS:
        raise RefusalError(f"{flag}: {unknown('column', name, COLUMNS)}")
    return COLUMNS[column_key(name)]


def _regrouped(trials: list[Trial], name: str) -> list[Trial]:
    """Targets are never pooled: with several, each keeps its name beside the column's value."""
    column, key = _column("--group", name), column_key(name)
    has_several = len({trial.target for trial in trials}) > 1
    # What is compared no longer keeps trials apart.
    merged: dict[str, object] = {key: f"every {key}"} if key in ("link", "workload", "topology") else {}

    def renamed(trial: Trial) -> Trial:
        value = exact(column(trial)) or "unset"
        target = f"{trial.target}, {value}" if has_several and value != trial.target else value
        # One target's groups are rivals, whatever it is.
        plain = {"vpn": "", "settings": {k: v for k, v in trial.settings.items() if k != ENCRYPTED}}
        return trial.model_copy(update={"target": target, **({} if has_several else plain), **merged})

    return [renamed(trial) for trial in trials]
