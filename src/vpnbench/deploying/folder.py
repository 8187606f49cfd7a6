"""Write a folder that holds keys, whole or not at all."""

import fcntl
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from vpnbench.errors import RefusalError
from vpnbench.store.writer import check_unused

_DRAFT = ".vpnbench-draft"
# The folder is often inside a clone, and its keys must not be committed.
IGNORE_ALL = {".gitignore": "*\n"}


def check_free(out: Path) -> None:
    """What an attempt that was killed left there is no obstacle."""
    if not (out / _DRAFT).is_dir():
        check_unused(out)


def write_folder(out: Path, files: Mapping[str, str | bytes]) -> None:
    """A new folder appears by one rename. One that exists may be a mount point, or a shell's own."""
    entries = dict.fromkeys(name.partition("/")[0] for name in files)
    try:
        out = out.resolve()
        out.parent.mkdir(parents=True, exist_ok=True)
        home = out if out.exists() else out.parent
        with _alone_in(home):
            draft = home / _DRAFT
            _discard(draft, out, entries)
            check_unused(out)
            try:
                drafted = {f"whole/{name}": content for name, content in files.items()}
                for name, content in {**IGNORE_ALL, **drafted}.items():
                    _write_private(draft / name, content)
                if home == out:
                    for entry in entries:
                        (draft / "whole" / entry).rename(out / entry)
                else:
                    (draft / "whole").rename(out)
            except BaseException:
                _discard(draft, out, entries)
                raise
            shutil.rmtree(draft)
    except OSError as error:
        raise RefusalError(
            f"cannot write {out}: {error.strerror}. Nothing was written.",
            "Free some space there, or choose another --out.",
        ) from None


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    lock = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def _discard(draft: Path, out: Path, entries: Collection[str]) -> None:
    """With the entries that had left it, if it was being moved."""
    whole = draft / "whole"
    if draft.parent == out and (whole / [*entries][-1]).exists():
        for entry in entries:
            if not (whole / entry).exists() and (out / entry).exists():
                (out / entry).rename(whole / entry)
    shutil.rmtree(draft, ignore_errors=True)


def _write_private(path: Path, content: str | bytes) -> None:
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir(mode=0o700)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
