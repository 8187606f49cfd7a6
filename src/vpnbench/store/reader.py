"""Open a run folder, also one that is being written or was cut short."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from vpnbench.errors import RefusalError
from vpnbench.model.base import Record, explain
from vpnbench.model.run import FORMAT_VERSION, Run, RunInfo
from vpnbench.model.source import Source, printable
from vpnbench.model.trial import Sample, Trial
from vpnbench.store import layout
from vpnbench.user import warn

_Kind = TypeVar("_Kind", bound=Record)


def read_run(folder: Path) -> Run:
    info, path = _read_info(folder), folder / layout.TRIALS
    trials: dict[object, Trial] = {}
    listed = list(_read_lines(path, Trial))
    for trial in listed:
        if (
            trials.setdefault((trial.trial_id, trial.round, trial.link, trial.target, trial.workload), trial)
            != trial
        ):
            raise _damaged(str(path), f"it has two different records of trial {trial.trial_id}")
    if doubled := len(listed) - len(trials):
        warn("%s lists %d of its trials again. Each counts once.", path, doubled)
    return Run(info, list(trials.values()))


def read_series(folder: Path, trial: Trial) -> Iterator[Sample]:
    return _read_lines(folder / layout.SERIES / f"{trial.trial_id}.jsonl", Sample)


def latest_run(results: Path) -> Path:
    found = list(results.glob(f"*/{layout.INFO}"))
    if not found:
        raise RefusalError(f"there is no run under {results}/.", "Name a run folder, or make a run first.")
    return max(found, key=lambda info: info.stat().st_mtime).parent


def _read_info(folder: Path) -> RunInfo:
    path = folder / layout.INFO
    if not path.is_file():
        cause = f"it has no {layout.INFO}" if folder.is_dir() else "there is no such folder"
        raise RefusalError(f"{folder} is not a run folder: {cause}.", "Name a folder that a run wrote.")
    text = path.read_bytes()
    try:
        version = json.loads(text)["format_version"]
        is_newer = version > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise _damaged(str(path), "it is not a run's description") from None
    if is_newer:
        raise RefusalError(
            f"{folder} has format version {version}, and this vpnbench reads up to {FORMAT_VERSION}.",
            "Upgrade vpnbench.",
        )
    return _parse(text, RunInfo, str(path))


def _read_lines(path: Path, kind: type[_Kind]) -> Iterator[_Kind]:
    if not path.exists():
        return
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip() and (line.endswith(b"\n") or is_whole(line)):
                yield _parse(line, kind, f"{path}, line {number},")


def is_whole(last_line: bytes) -> bool:
    """Tell a record that only lacks its line end from one that a crash or a full disk cut short."""
    try:
        json.loads(last_line)
    except ValueError:
        return False
    return True


def _parse(text: bytes, kind: type[_Kind], where: str) -> _Kind:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        place, cause = explain(error)
        raise _damaged(where, f"{'.'.join(map(str, place))} {cause[:200]}".strip()) from None


def _damaged(where: str, cause: str) -> RefusalError:
    return RefusalError(f"{where} is damaged: {cause}.", "Restore it from a copy, or mend it by hand.")


def open_folder(folder: Path) -> Source:
    run, root = read_run(folder), folder / layout.CONFIGS
    files = sorted(path for path in root.rglob("*") if path.is_file())
    configs = {str(path.relative_to(root)): path.read_text(errors="replace") for path in files}
    return Source(
        printable(str(folder)),
        run.trials,
        partial(read_series, folder),
        run.info,
        configs,
        identity=run.info.run_id,
    )
