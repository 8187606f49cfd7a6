"""Remove a history's old runs, and keep of each all that a verdict needs."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from vpnbench.analysis.column_metrics import metric_named
from vpnbench.analysis.questions import Questions
from vpnbench.analysis.trend.summary import Key, Outcomes, Point, RunSummary, summarize
from vpnbench.config.questions import UNASKED
from vpnbench.errors import RefusalError
from vpnbench.model.selection import Selection, column_key, matches
from vpnbench.operations.reading.sources import open_run, study_of
from vpnbench.store import layout
from vpnbench.store.history import History, PrunedRun

SELECTABLE = ("link", "target", "vpn", "workload")


def prune(history: History, most: int) -> None:
    history.mend_last_line(layout.PRUNED)
    for folder in history.surplus(most):
        # One that is dated in the future stays where the user can move it away.
        if not (run := _summary_of(folder)) or run.started <= datetime.now(UTC):
            history.remove(folder, _stored(run) if run else None)
    history.save()


def _summary_of(folder: Path) -> RunSummary | None:
    try:
        source = open_run(folder)
    except RefusalError:
        return None
    if not (source.info and source.trials):
        return None
    study = study_of([source], Selection(), Questions(asked=UNASKED))
    return summarize(study, source.identity, source.info.started.astimezone(UTC))


def _stored(run: RunSummary) -> PrunedRun:
    points = [(*key, p.kind, p.mean, p.error, p.best, p.work, p.rate_mbps) for key, p in run.points.items()]
    outcomes = [(*key, *astuple(own)) for key, own in run.outcomes.items()]
    return PrunedRun.model_validate(vars(run) | {"points": points, "outcomes": outcomes})


def restored(runs: Iterable[PrunedRun]) -> Iterator[RunSummary]:
    """Most of a run is as in the one before, and shares its memory."""
    last: dict[str, Any] = {}
    keys, works = dict[Key, Key](), dict[str, dict[str, str]]()
    for run in runs:
        points = {
            keys.setdefault(key := Key(*one[:4]), key): Point(
                metric_named(key.metric), *one[4:8], works.setdefault(str(one[8]), one[8]), one[9]
            )
            for one in run.points
        }
        fields = vars(run) | {"points": points, "outcomes": {o[:3]: Outcomes(*o[3:]) for o in run.outcomes}}
        last = {name: last[name] if last.get(name) == value else value for name, value in fields.items()}
        yield RunSummary(**last)


def selected(run: RunSummary, selection: Selection) -> RunSummary | None:
    """None where the selection asks for more than is kept of a pruned run."""
    where, wanted = {column_key(name): own for name, own in selection.where.items()}, set(selection.metrics)
    if selection.group or where.keys() - SELECTABLE or wanted - {key.metric for key in run.points}:
        return None

    def is_kept(link: str, target: str, workload: str) -> bool:
        cells = {"link": link, "target": target, "vpn": run.vpns[target], "workload": workload}
        return all(matches(cells[name], values) for name, values in where.items())

    outcomes = {key: own for key, own in run.outcomes.items() if key[2] and is_kept(*key)}
    subjects = {key[:2] for key in outcomes}
    return replace(
        run,
        links=(links := tuple(link for link in run.links if any(link == own for own, _ in subjects))),
        facts={
            **run.facts,
            "links": "; ".join(links),
            "targets": ", ".join(sorted({t for _, t in subjects})),
        },
        points={
            key: point
            for key, point in run.points.items()
            if is_kept(key.link, key.target, key.workload) and key.metric in (wanted or {key.metric})
        },
        outcomes=outcomes | {(*one, ""): run.outcomes[*one, ""] for one in subjects},
    )
