"""A folder of runs, and the record that `watch` keeps in its own."""

import shutil
from datetime import datetime
from pathlib import Path

from pydantic import Field, ValidationError

from vpnbench.errors import RefusalError
from vpnbench.model.base import Record
from vpnbench.store import layout
from vpnbench.store.writer import RunWriter


def runs_in(folder: Path) -> list[Path]:
    """Empty for anything but a folder that holds run folders."""
    if not folder.is_dir() or (folder / layout.INFO).exists():
        return []
    return sorted(info.parent for info in folder.glob(f"*/{layout.INFO}"))


class Ledger(Record):
    made: list[str] = Field(default_factory=list)  # The folders of the runs that `watch` made, oldest first.
    precious: list[str] = Field(default_factory=list)  # The runs that the last verdict rests on.
    unreached_since: datetime | None = None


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
        path = folder / layout.LEDGER
        try:
            self.ledger = Ledger.model_validate_json(path.read_bytes()) if path.exists() else Ledger()
        except ValidationError:
            self.__exit__()
            raise RefusalError(
                f"{path} is damaged.", "Remove it. The runs stay, and `watch` will never remove those."
            ) from None

    def save(self) -> None:
        self.save_whole(layout.LEDGER, self.ledger.model_dump_json(indent=2) + "\n")

    def prune(self, most: int) -> None:
        """Remove the oldest of our own runs, down to `most`. The precious ones go last."""
        there = {path.name for path in self.folder.iterdir() if path.is_dir() and not path.is_symlink()}
        own = [name for name in self.ledger.made if name in there]
        precious = set(self.ledger.precious)
        surplus = sorted(own[:-1], key=lambda name: name in precious)[: max(len(own) - most, 0)]
        with self._writing():
            for name in surplus:
                # First what makes it a run, so that a folder that is half gone is not read as one.
                (self.folder / name / layout.INFO).unlink(missing_ok=True)
                shutil.rmtree(self.folder / name)
        self.ledger.made = [name for name in own if name not in surplus]
        self.save()
