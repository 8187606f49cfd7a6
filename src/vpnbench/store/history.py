"""A folder of runs, and the record that `watch` keeps in its own."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import Field, ValidationError

from vpnbench.errors import RefusalError
from vpnbench.model.base import Record
from vpnbench.store import layout
from vpnbench.store.writer import RunWriter

_STARTED = re.compile(rb'"started": ?"([\d-]{10}T[\d:.]+(?:Z|[+-]\d\d:\d\d))"')


def runs_in(folder: Path) -> list[Path]:
    """Empty for anything but a folder that holds run folders, whole or not."""
    if not folder.is_dir() or (folder / layout.INFO).exists():
        return []
    return sorted({one.parent for name in (layout.INFO, layout.TRIALS) for one in folder.glob(f"*/{name}")})


def start_of_damaged(folder: Path) -> datetime:
    """By whichever of its files still says so, or else by the folder's own time."""
    for name in (layout.INFO, layout.TRIALS):
        with suppress(OSError, ValueError):
            if found := _STARTED.search((folder / name).read_bytes()):
                return datetime.fromisoformat(found[1].decode())
    return datetime.fromtimestamp(folder.stat().st_mtime, UTC)


class Ledger(Record):
    """Beyond the list of its runs, what the last check's verdict rested on that no run shows."""

    made: list[str] = Field(default_factory=list)  # The folders of the runs that `watch` made, oldest first.
    pruned: int = 0  # So that the loss of their record shows.
    fail_beyond: float | None = None
    since: str | None = None
    unreached_since: datetime | None = None
    failure: str = ""  # Why it made no run.
    unmet: list[str] = Field(default_factory=list)


class PrunedRun(Record):
    """All that a verdict needs of a run whose folder is gone."""

    run_id: str
    started: datetime
    is_finished: bool
    kind: tuple[str, str]
    machines: tuple[str, ...]
    links: tuple[str, ...]
    vpns: dict[str, str]
    # Link, workload, metric and target; the workload's kind; mean, error and best; its work and its rate.
    points: list[tuple[str, str, str, str, str, float, float, float, dict[str, str], float | None]]
    # Link, target and workload; trials that were ok, failed and skipped; a reason.
    outcomes: list[tuple[str, str, str, int, int, int, str]]
    facts: dict[str, str]


def read_ledger(folder: Path) -> Ledger | None:
    path = folder / layout.LEDGER
    try:
        return Ledger.model_validate_json(path.read_bytes()) if path.is_file() else None
    except ValidationError:
        raise RefusalError(
            f"{path} is damaged.", "Remove it. The runs stay, and `watch` will never remove those."
        ) from None


def read_pruned(folder: Path) -> Iterator[PrunedRun]:
    """Without damaged lines, which the ledger's count then reveals."""
    if (path := folder / layout.PRUNED).is_file():
        with path.open("rb") as lines:
            for line in lines:
                with suppress(ValidationError):
                    yield PrunedRun.model_validate_json(line)


class History(RunWriter):
    """Only one `watch` at a time has it open."""

    def __init__(self, folder: Path) -> None:
        if (folder / layout.INFO).exists() or (folder.exists() and not folder.is_dir()):
            what = "one run" if folder.is_dir() else "a file"
            raise RefusalError(
                f"--history: {folder} is {what}, and not a folder for many runs.",
                "Name a new or empty folder.",
            )
        super().__init__(folder)
        try:
            self.ledger = read_ledger(folder) or Ledger()
        except RefusalError:
            self.__exit__()
            raise

    def save(self) -> None:
        self.save_whole(layout.LEDGER, self.ledger.model_dump_json(indent=2) + "\n")

    def surplus(self, most: int) -> list[Path]:
        """The oldest of our own runs, beyond `most`."""
        there = {path.name for path in self.folder.iterdir() if path.is_dir() and not path.is_symlink()}
        self.ledger.made = [name for name in self.ledger.made if name in there]
        return [self.folder / name for name in self.ledger.made[:-most]]

    def remove(self, folder: Path, record: PrunedRun | None) -> None:
        if record:
            self.append(layout.PRUNED, record)
            self.ledger.pruned += 1
        with self._writing():
            # First what makes it a run, so that a folder that is half gone is not read as one.
            for name in (layout.INFO, layout.TRIALS):
                (folder / name).unlink(missing_ok=True)
            shutil.rmtree(folder)
        self.ledger.made.remove(folder.name)
