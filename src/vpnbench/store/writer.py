"""Write a run folder so that whatever was finished survives a crash or a full disk."""

import fcntl
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from vpnbench.errors import RefusalError
from vpnbench.model.base import Record
from vpnbench.model.run import RunInfo
from vpnbench.model.trial import Sample, Trial
from vpnbench.store import layout
from vpnbench.store.files import replacing
from vpnbench.store.reader import is_whole


def check_unused(folder: Path) -> None:
    """Refuse a place where a new run would overwrite something, or could not be written."""
    if (folder / layout.INFO).exists():
        raise RefusalError(
            f"{folder} already holds a run, and a run is never overwritten.",
            "Choose another --out, or finish that run with --resume.",
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RefusalError(f"{folder} exists and is not an empty folder.", "Choose another --out.")
    parent = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise RefusalError(
            f"cannot create {folder}: {parent} is not a folder that you can write to.",
            "Choose another --out.",
        )


class RunWriter:
    """The only writer of one folder, until it is closed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with self._writing():
            self._make_folder(folder)
            self._lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise RefusalError(f"another run is writing to {folder}.", "Wait for it to end.") from None
        except OSError:
            pass  # Some network file systems cannot lock a folder.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)

    def save_info(self, info: RunInfo) -> None:
        self.save_whole(layout.INFO, info.model_dump_json(indent=2) + "\n")

    def save_whole(self, name: str, text: str) -> None:
        with replacing(self.folder / name) as draft:
            self._write(draft, text)
        with self._writing():
            os.fsync(self._lock)

    def save_files(self, subfolder: str, files: Mapping[str, str]) -> None:
        with self._writing():
            for name, text in files.items():
                self._write(self.folder / subfolder / name, text)

    def add_trial(self, trial: Trial, series: Iterable[Sample], raw: Mapping[str, str]) -> None:
        """The record goes last, so a trial that is listed has all its files."""
        self.save_files(f"{layout.RAW}/{trial.trial_id}", raw)
        if samples := "".join(sample.model_dump_json() + "\n" for sample in series):
            self.save_files(layout.SERIES, {f"{trial.trial_id}.jsonl": samples})
        self.append(layout.TRIALS, trial)

    def append(self, name: str, record: Record) -> None:
        with self._writing():
            self._write(self.folder / name, record.model_dump_json() + "\n", mode="a")
            os.fsync(self._lock)

    def mend_last_line(self, name: str = layout.TRIALS) -> None:
        """Drop a record that was cut short, so that the next one starts on its own line."""
        path = self.folder / name
        if not path.exists():
            return
        with self._writing(), path.open("r+b") as file:
            tail = file.read().rpartition(b"\n")[2]
            if is_whole(tail):
                file.write(b"\n")
            else:
                file.truncate(file.tell() - len(tail))

    def _write(self, path: Path, text: str, mode: str = "w") -> None:
        self._make_folder(path.parent)
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        _give_to_user(path)

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir(exist_ok=True)
            _give_to_user(folder)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RefusalError(
                f"cannot write to {self.folder}: {error.strerror}.",
                "Free some space there, or check its permissions.",
            ) from None


def _give_to_user(path: Path) -> None:
    """After `sudo vpnbench`, results still belong to the person who typed it."""
    user, group = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if os.geteuid() == 0 and user.isdecimal() and group.isdecimal():
        try:
            os.chown(path, int(user), int(group), follow_symlinks=False)
        except PermissionError:
            return  # FAT and root-squashed NFS have no owners to give.
