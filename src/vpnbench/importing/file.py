"""The trials in one of a user's own files."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import JsonValue, ValidationError

from vpnbench.errors import RefusalError
from vpnbench.importing.contents import read_contents
from vpnbench.importing.logs.found import UNKNOWN, Found, figure
from vpnbench.importing.logs.search import Log
from vpnbench.importing.refused import WHAT_IS_READ
from vpnbench.importing.tables.headings import without_vpn
from vpnbench.importing.tables.trials import END_FACTS, FACTS, PARAMETERS, TIMES, Row, TableReader
from vpnbench.importing.text import read_bytes
from vpnbench.model.link import UNSHAPED
from vpnbench.model.plan import DIRECT
from vpnbench.model.selection import Selection
from vpnbench.model.source import (
    LOOPBACK,
    ROW_FACTS,
    ROW_LINE,
    ROW_OTHERS,
    ROW_STARTED,
    TABLE,
    Doubt,
    Source,
    printable,
)
from vpnbench.model.topology import HOST_TO_HOST
from vpnbench.model.trial import ENCRYPTED, RISK, STALLED, STALLED_IN_A_TABLE, EndFacts, Sample, Trial
from vpnbench.workloads.catalog import OPTIONS, kind_in_table

_ROUND = re.compile(r"([0-9]{1,9})(?:[.,]0+)?")


def open_file(path: Path, target: str | None, selection: Selection) -> Source:
    data, name = read_bytes(path), printable(str(path))
    identity = f"{target}={hashlib.sha256(data).hexdigest()}"
    reader = TableReader(selection, target)
    log, rows = read_contents(data, name, reader)
    if not (log.runs or rows or selection.where):
        cause = f"{name} holds no run of iperf, mtr or ping, and no table with a header and numbers."
        raise RefusalError(cause, WHAT_IS_READ)
    runs = [*log.runs, *(row.run for row in rows if row.run)]
    doubts = [*reader.doubts, *_settle_directions(name, runs, selection.direction)]
    table = _from_rows(name + " (table)" * bool(log.runs), rows, identity, bool(target))
    if not log.runs:
        return replace(table, doubts=(*doubts,), unselected=reader.unselected)
    targets = [target] * len(log.runs) if target else _targets(name, log, doubts)
    trials = [
        _from_run(name, run, _from_row(name, Row(run.line, own, {}, {}, {}), str(number)))
        for number, (run, own) in enumerate(zip(log.runs, targets, strict=True), 1)
    ]
    doubts += _differing_commands(name, targets, log.runs)
    by_id = {trial.trial_id: run for trial, run in zip(trials, log.runs, strict=True)}
    return Source(
        name,
        trials,
        lambda trial: _series(by_id[trial.trial_id]),
        identity=identity,
        is_named=bool(target),
        fingerprints={trial_id: run.fingerprint for trial_id, run in by_id.items()},
        doubts=(*doubts,),
        unselected=reader.unselected,
        table=replace(table, identity=f"table {identity}") if rows else None,
    )


def _settle_directions(name: str, runs: Sequence[Found], direction: str | None) -> Iterator[Doubt]:
    for run in runs:
        run.settle_direction(direction or UNKNOWN)
    if unsure := [run for run in runs if run.lacks_direction and not run.error]:
        yield Doubt(
            f"{name}, line {unsure[0].line}",
            f"nothing says which way {_count(unsure)} went, so {unsure[0].workload} may mix uploads and "
            "downloads. Give --direction up or down, or keep each command above its output.",
        )


def _targets(name: str, log: Log, doubts: list[Doubt]) -> list[str]:
    """A run with no address goes by the file's name, and its line where the file may hold several targets."""
    nameless = [run for run in log.runs if not (run.peer or run.error)]
    is_mixed = log.has_remarks or any(run.peer for run in log.runs)
    if nameless and (is_mixed or nameless[1:]):
        outcome = "each is a target of its own" if is_mixed else f"all count as {Path(name).stem}"
        said = f"nothing says whom {_count(nameless)} reached, so {outcome}."
        remedy = "Keep each VPN's runs in a file of their own, and give NAME=FILE."
        doubts.append(Doubt(f"{name}, line {nameless[0].line}", f"{said} {remedy}"))
    return [
        printable(run.peer) or Path(name).stem + f":{run.line}" * (is_mixed and not run.error)
        for run in log.runs
    ]


def _differing_commands(name: str, targets: Sequence[str], runs: Sequence[Found]) -> list[Doubt]:
    """Text does not state a rate, a packet size or an interface."""
    firsts: dict[str, Found] = {}
    for target, run in zip(targets, runs, strict=True):
        pool = repr((target, run.tool, run.workload, run.parameters))
        if run.command and not run.error and (first := firsts.setdefault(pool, run)).command != run.command:
            said = f"runs of different commands are pooled as {target}."
            remedy = "If they measure different things, give each a file and a name."
            return [Doubt(f"{name}, lines {first.line} and {run.line}", f"{said} {remedy}")]
    return []


def _count(runs: Sequence[Found]) -> str:
    return f"{len(runs)} runs" if runs[1:] else "this run"


def _from_run(name: str, run: Found, named: Trial) -> Trial:
    details = named.details | {"tool": run.tool, "tool_version": printable(run.version), "line": run.line}
    label = "" if named.workload in (TABLE, run.workload) else f" {named.workload}"
    return named.model_copy(
        update={
            "workload": run.workload + label,
            "kind": run.workload,
            "parameters": run.parameters,
            "status": "failed" if run.error else "ok",
            "reason": printable(f"{run.error} ({name}, line {run.line})") if run.error else "",
            "started": run.started,
            "details": details | run.details | ({LOOPBACK: True} if run.is_loopback else {}),
            "metrics": {} if run.error else {metric: float(value) for metric, value in run.metrics.items()},
        }
    )


def _series(run: Found | None) -> Iterable[Sample]:
    points = run.series if run and not run.error else []
    return (Sample(t=t, metric=metric, value=value, node="", host="") for t, metric, value in points)


def _from_rows(name: str, rows: Sequence[Row], identity: str, is_named: bool) -> Source:
    trials, runs, in_line = [], {}, Counter[int]()
    metrics: dict[str | None, set[str]] = defaultdict(set)
    bare = set() if is_named else without_vpn({row.group for row in rows if "trial_id" not in row.labels})
    for row in rows:
        metrics[row.labels.get("workload")].update(row.metrics)
    for row in rows:
        in_line[row.line] += 1
        trial = _from_row(name, row, f"{row.line}" + f".{in_line[row.line]}" * (in_line[row.line] > 1))
        trial.kind = kind_in_table(
            trial.workload, metrics[row.labels.get("workload")], "trial_id" in row.labels
        )
        trial.vpn = DIRECT if row.group in bare else trial.vpn
        trials.append(_from_run(name, row.run, trial) if row.run else trial)
        runs[trial.trial_id] = row.run
    return Source(
        name, trials, lambda trial: _series(runs.get(trial.trial_id)), is_table=True, identity=identity
    )


def _from_row(name: str, row: Row, place: str) -> Trial:
    labels, group = row.labels, printable(row.group)
    status, number = labels.get("status", "").casefold(), _ROUND.fullmatch(labels.get("round", ""))
    is_missing = status in ("failed", "skipped") or row.failure or not row.metrics
    parameters: dict[str, JsonValue] = {}
    for column, parameter in PARAMETERS.items():
        with suppress(ValueError):
            parameters[parameter] = figure(labels.get(column))
    parameters |= {name: printable(labels[name]) for name in OPTIONS if labels.get(name)}
    workload = printable(labels.get("workload") or TABLE)
    reason = labels.get("reason") or f"{row.failure or 'no value'} ({name}, line {row.line})"
    return Trial(
        run_id=printable(labels.get("run_id") or name),
        trial_id=printable(labels.get("trial_id") or f"{Path(name).name}#{place}"),
        round=int(number[1]) if number else None,
        target=group,
        vpn=DIRECT if group.casefold() == DIRECT else printable(labels.get("vpn") or group).casefold(),
        workload=workload,
        kind=workload,
        link=printable(labels.get("link") or UNSHAPED),
        topology=printable(labels.get("topology") or HOST_TO_HOST).casefold(),
        settings={ENCRYPTED: False} if labels.get(ENCRYPTED, "").casefold() == "false" else {},
        parameters=parameters,
        ends=_ends(labels),
        details=_details(row),
        status="ok" if not is_missing else "skipped" if status == "skipped" else "failed",
        reason=printable(reason) if is_missing else "",
        metrics={} if is_missing else {printable(metric): value for metric, value in row.metrics.items()},
    )


def _details(row: Row) -> dict[str, JsonValue]:
    labels, details = row.labels, dict[str, JsonValue]({ROW_OTHERS: {**row.others}} if row.others else {})
    if "run_id" not in labels:
        return details
    with suppress(ValueError):
        details[RISK] = figure(labels.get(RISK))
    details |= {STALLED: True} if STALLED_IN_A_TABLE in labels.get("reason", "") else {}
    started = next((labels[key] for key in TIMES if key in labels), "")
    if started and ":" not in started and ":" in labels.get("time", ""):
        started = f"{started} {labels['time']}"
    facts: dict[str, JsonValue] = {name: printable(labels[name]) for name in FACTS if labels.get(name)}
    return details | {ROW_LINE: row.line, ROW_STARTED: printable(started), ROW_FACTS: facts}


def _ends(labels: dict[str, str]) -> list[EndFacts]:
    """An export writes `hub/spoke` where the ends differ."""
    sides = {fact: printable(labels[fact]).split("/") for fact in END_FACTS if labels.get(fact)}
    try:
        return [
            EndFacts.model_validate({"node": node, **{fact: values[side] for fact, values in sides.items()}})
            for node, side in (("hub", 0), ("spoke", -1))
        ]
    except ValidationError:
        return []
