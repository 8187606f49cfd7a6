"""Open whatever a user names as a source."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import JsonValue, ValidationError

from vpnbench.errors import RefusalError
from vpnbench.formats.found import Found, figure
from vpnbench.formats.grid import read_delimited, read_workbook
from vpnbench.formats.logs import read_log
from vpnbench.formats.table import END_FACTS, PARAMETERS, OurColumns, Row, read_table
from vpnbench.formats.text import decode, read_bytes
from vpnbench.model.link import UNSHAPED
from vpnbench.model.plan import DIRECT
from vpnbench.model.selection import Selection
from vpnbench.model.source import LOOPBACK, TABLE, Source
from vpnbench.model.trial import ENCRYPTED, EndFacts, Sample, Trial
from vpnbench.store import layout
from vpnbench.store.reader import read_run, read_series
from vpnbench.workloads.catalog import METRICS, OPTIONS

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def open_source(argument: str, selection: Selection) -> Source:
    """`NAME=PATH` names the target of a file's trials."""
    name, _, rest = argument.partition("=")
    target, path = (
        (name, Path(rest)) if name and rest and not Path(argument).exists() else (None, Path(argument))
    )
    if not path.exists():
        raise RefusalError(
            f"there is no file or folder {path}.", "Name a run folder, a table, or a tool's output."
        )
    if path.name in (layout.INFO, layout.TRIALS):
        path = path.parent
    if not path.is_dir():
        return _open_file(path, target and _printable(target), selection)
    if target:
        raise RefusalError(
            f"{path} is a run folder, whose targets have their names.", f"Leave out `{target}=`."
        )
    return open_folder(path)


def open_folder(folder: Path) -> Source:
    run, root = read_run(folder), folder / layout.CONFIGS
    files = sorted(path for path in root.rglob("*") if path.is_file())
    configs = {str(path.relative_to(root)): path.read_text(errors="replace") for path in files}
    return Source(
        _printable(str(folder)),
        run.trials,
        partial(read_series, folder),
        run.info,
        configs,
        identity=run.info.run_id,
    )


def _open_file(path: Path, target: str | None, selection: Selection) -> Source:
    data, name = read_bytes(path), _printable(str(path))
    identity = f"{target}={hashlib.sha256(data).hexdigest()}"
    if data.startswith(_OLD_EXCEL):
        raise RefusalError(f"{name} is an old or encrypted Excel file.", "Save it as xlsx or CSV.")
    if data.startswith(_ZIP):
        grids = read_workbook(data, name)
    else:
        text = decode(data)
        # vpnbench's own CSV quotes the tools' errors in its reasons.
        if not text.startswith("run_id,") and (runs := read_log(text, name)):
            return replace(_from_runs(name, runs, target), identity=identity)
        grids = [] if text.lstrip().startswith(("{", "[")) else [read_delimited(text, name)]
    rows = read_table(grids, selection, target, OurColumns(METRICS, (*OPTIONS, ENCRYPTED)))
    if not rows and not selection.where:
        raise RefusalError(
            f"{name} holds no run of iperf3, mtr or ping, and no table with a header and numbers.",
            "docs/sources.md lists what can be read.",
        )
    return Source(name, [_from_row(name, row) for row in rows], is_table=True, identity=identity)


def _from_runs(name: str, runs: list[Found], target: str | None) -> Source:
    peers = {run.peer for run in runs} - {""}
    fallback = peers.pop() if len(peers) == 1 else Path(name).stem
    trials, points = [], {}
    for number, run in enumerate(runs, 1):
        own = target or _printable(run.peer or fallback)
        details: dict[str, JsonValue] = {
            "tool": run.tool,
            "tool_version": _printable(run.version),
            "line": run.line,
        }
        trials.append(
            Trial(
                run_id=name,
                trial_id=f"{Path(name).name}#{number}",
                round=None,
                target=own,
                vpn=own.casefold(),
                workload=run.workload,
                kind=run.workload,
                link=UNSHAPED,
                parameters=run.parameters,
                status="failed" if run.error else "ok",
                reason=_printable(f"{run.error} ({name}, line {run.line})") if run.error else "",
                started=run.started,
                details=details | run.details | ({LOOPBACK: True} if run.is_loopback else {}),
                metrics={} if run.error else run.metrics,
            )
        )
        points[trials[-1].trial_id] = [] if run.error else run.series

    def series(trial: Trial) -> Iterable[Sample]:
        return (Sample(t=t, metric=m, value=v, node="", host="") for t, m, v in points[trial.trial_id])

    fingerprints = {trial.trial_id: run.fingerprint for trial, run in zip(trials, runs, strict=True)}
    return Source(name, trials, series, is_named=bool(target), fingerprints=fingerprints)


def _from_row(name: str, row: Row) -> Trial:
    labels, group = row.labels, _printable(row.group)
    status, number = labels.get("status", "").casefold(), labels.get("round", "")
    is_missing = status in ("failed", "skipped") or not row.metrics
    parameters: dict[str, JsonValue] = {}
    for column, parameter in PARAMETERS.items():
        with suppress(ValueError):
            parameters[parameter] = figure(labels.get(column))
    parameters |= {name: _printable(labels[name]) for name in OPTIONS if labels.get(name)}
    workload = _printable(labels.get("workload") or TABLE)
    return Trial(
        run_id=_printable(labels.get("run_id") or name),
        trial_id=_printable(labels.get("trial_id") or f"{Path(name).name}#{row.line}"),
        round=int(number) if number.isdecimal() and len(number) < 10 else None,
        target=group,
        vpn=DIRECT if group.casefold() == DIRECT else _printable(labels.get("vpn") or group).casefold(),
        workload=workload,
        kind=workload,
        link=_printable(labels.get("link") or UNSHAPED),
        settings={ENCRYPTED: False} if labels.get(ENCRYPTED, "").casefold() == "false" else {},
        parameters=parameters,
        ends=_ends(labels),
        status="ok" if not is_missing else "skipped" if status == "skipped" else "failed",
        reason=_printable(labels.get("reason") or f"no value ({name}, line {row.line})")
        if is_missing
        else "",
        metrics={} if is_missing else {_printable(metric): value for metric, value in row.metrics.items()},
    )


def _ends(labels: dict[str, str]) -> list[EndFacts]:
    """An export writes `hub/spoke` where the ends differ."""
    sides = {fact: _printable(labels[fact]).split("/") for fact in END_FACTS if labels.get(fact)}
    try:
        return [
            EndFacts.model_validate({"node": node, **{fact: values[side] for fact, values in sides.items()}})
            for node, side in (("hub", 0), ("spoke", -1))
        ]
    except ValidationError:
        return []


def _printable(text: str) -> str:
    """Control characters would act on a terminal, and no spreadsheet can hold them."""
    return (
        text if text.isprintable() else "".join(c if c.isprintable() or c == "\u200d" else " " for c in text)
    )
