"""Columns of somebody's table that set its rows apart, as a site or a network does."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

from vpnbench.analysis.column_metrics import metric_named
from vpnbench.model.base import grouped
from vpnbench.model.link import UNSHAPED
from vpnbench.model.selection import folded
from vpnbench.model.source import ROW_OTHERS, Source, printable
from vpnbench.model.trial import Trial
from vpnbench.model.units import plain_number
from vpnbench.workloads.catalog import METRICS

# A column is a condition of the test if it explains this share of a figure's variance, and moves it this far.
_EXPLAINED, _APART = 0.5, math.log(1.25)
_MOST_VALUES, _ENOUGH_ROWS = 60, 5000
_FEWEST_TURNS = 5
_TURNS = 0.6  # Of the runs. Two values that come by chance change in half of them.


def with_conditions_apart(sources: Sequence[Source]) -> list[Source]:
    """Each value of a column that decides the figures becomes a link, or a variant of its target."""
    return _parted(sources, _explained)


def with_turns_apart(runs: Sequence[Source]) -> list[Source]:
    """The same for a history. There the figures have no say, or a drop would explain itself away."""
    return _parted(runs, _takes_turns)


def _parted(sources: Sequence[Source], evidence: Callable[[str, Sequence[Source]], float]) -> list[Source]:
    tables = [source for source in sources if source.is_table]
    columns = _columns([trial for source in tables for trial in source.trials])
    shares = {name: evidence(name, tables) for name, own in columns.items() if len(own) <= _MOST_VALUES}
    if max(shares.values(), default=0) < _EXPLAINED:
        return list(sources)
    name = max(shares, key=shares.__getitem__)

    variants = _with_variants(name, tables)

    def apart(source: Source) -> Source:
        return replace(source, trials=[_apart(one, name, columns[name], variants) for one in source.trials])

    return _parted([apart(one) if one.is_table else one for one in sources], evidence)


def _with_variants(name: str, tables: Sequence[Source]) -> set[str] | None:
    """The targets that have several values, where those are each one's own ways to run and no condition."""
    pairs = {(trial.target, cell) for one in tables for trial in one.trials if (cell := _cell(trial, name))}
    values_of, targets_of = (Counter(pair[side] for pair in pairs) for side in (0, 1))
    is_crossed = len(values_of) == 1 or min([*values_of.values(), *targets_of.values()]) > 1
    return None if is_crossed else {target for target, count in values_of.items() if count > 1}


def _takes_turns(name: str, runs: Sequence[Source]) -> bool:
    """Within the runs, or from one to the next. A value that only follows another is a change to report."""
    trials = sorted((trial for run in runs for trial in run.trials), key=lambda trial: str(trial.started))
    if any(name in trial.metrics or not _cell(trial, name) for trial in trials):
        return False
    for own in grouped(trials, lambda trial: (trial.target, trial.link, trial.workload)).values():
        cells = [{_cell(t, name) for t in run} for run in grouped(own, lambda trial: trial.run_id).values()]
        is_repeated = 2 * len(set().union(*cells)) <= sum(map(len, cells))
        turns = [place for place, (one, other) in enumerate(pairwise(cells)) if len(one | other) > 1]
        # Only while they did, since one of them may have stopped.
        if is_repeated and len(turns) >= _FEWEST_TURNS and len(turns) > _TURNS * (turns[-1] - turns[0] + 1):
            return True
    return False


def unheeded_columns(trials: Sequence[Trial]) -> dict[str, list[str]]:
    """Those in which rows of one link and workload differ, with their values."""
    scopes = grouped(trials, lambda trial: (trial.link, trial.workload)).values()
    return {name: [*values.values()] for own in scopes for name, values in _columns(own).items()}


def _columns(trials: Sequence[Trial]) -> dict[str, dict[str, str]]:
    """Each with its values, by their folded spelling."""
    values: dict[str, dict[str, str]] = defaultdict(dict)
    for trial in trials:
        if isinstance(others := trial.details.get(ROW_OTHERS), dict):
            for name, text in others.items():
                values[name].setdefault(folded(str(text)), str(text))
    for name in _settings(trials):
        values[name] = {text: text for trial in trials if (text := _cell(trial, name))}
    return {name: own for name, own in values.items() if len(own) > 1}


def _settings(trials: Sequence[Trial]) -> Iterable[str]:
    """Numbers that were set, and not measured: every target has the very same ones."""
    own = [one for one in grouped(trials, lambda trial: trial.target).values() if any(t.metrics for t in one)]
    names = dict.fromkeys(name for trial in trials for name in trial.metrics if name not in METRICS)
    for name in names if own[1:] and len({name for trial in trials for name in trial.metrics}) > 1 else ():
        first, *rest = (Counter(t.metrics[name] for t in one if name in t.metrics) for one in own)
        is_crossed = all(counts.keys() == first.keys() for counts in rest)
        if is_crossed and (not metric_named(name).better or all(counts == first for counts in rest)):
            yield name


def _cell(trial: Trial, name: str) -> str:
    if name in trial.metrics:
        return plain_number(trial.metrics[name])
    others = trial.details.get(ROW_OTHERS)
    return folded(str(others.get(name, ""))) if isinstance(others, dict) else ""


def _explained(name: str, tables: Sequence[Source]) -> float:
    """Of the figure that it explains best. The rows of a dated run count once, since they drift together."""
    units: dict[tuple[str, object, str, object], list[float]] = defaultdict(list)
    for source in tables:
        if not all(_cell(trial, name) for trial in source.trials if trial.metrics):
            return 0  # A remark on a few rows is no condition.
        for trial in random.Random(0).sample(source.trials, min(len(source.trials), _ENOUGH_ROWS)):
            pool, cell = (source.name, trial.target, trial.link, trial.workload), _cell(trial, name)
            unit = trial.trial_id if trial.run_id == source.name else trial.run_id
            for metric, value in trial.metrics.items():
                if metric != name and value > 0:
                    units[metric, pool, cell, unit].append(math.log(value))
    shares = [0.0]
    for metric, keys in grouped(units, lambda key: key[0]).items():
        pools = [
            [[fmean(units[key]) for key in cell] for cell in grouped(own, lambda key: key[2]).values()]
            for own in grouped(keys, lambda key: key[1]).values()
        ]
        cells = [cell for pool in pools for cell in pool]
        is_far = any(max(map(fmean, pool)) - min(map(fmean, pool)) > _APART for pool in pools)
        if is_far and 2 * len(cells) <= sum(map(len, cells)) and metric_named(metric).better:
            whole = [[value for cell in pool for value in cell] for pool in pools]
            shares.append(1 - _variance(cells) / _variance(whole))
    return max(shares)


def _variance(groups: Sequence[Sequence[float]]) -> float:
    squares = ((value - mean) ** 2 for own in groups for mean in [fmean(own)] for value in own)
    return sum(squares) / sum(len(own) - 1 for own in groups)


def _apart(trial: Trial, name: str, spellings: dict[str, str], variants: set[str] | None) -> Trial:
    if not (cell := _cell(trial, name)):
        return trial
    others, label = trial.details.get(ROW_OTHERS), printable(f"{name}={spellings[cell]}")
    rest = {key: text for key, text in others.items() if key != name} if isinstance(others, dict) else {}
    link = label if trial.link == UNSHAPED else f"{trial.link},{label}"
    target = f"{trial.target} ({label})" if trial.target in (variants or ()) else trial.target
    return trial.model_copy(
        update={
            **({"link": link} if variants is None else {"target": target}),
            "metrics": {key: value for key, value in trial.metrics.items() if key != name},
            "details": trial.details | {ROW_OTHERS: rest},
        }
    )
