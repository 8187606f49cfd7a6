"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from vpnbench.errors import RefusalError
from vpnbench.store import layout


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give the place to write to. A fault leaves what was there before. A pipe is written as it is."""
    real = path.resolve()
    is_plain = (real.is_file() or not path.exists()) and os.access(real.parent, os.W_OK)
    # /dev/stdout leads to a file that the shell has opened, and may be appending to.
    is_plain &= not path.absolute().is_relative_to("/dev") or path.absolute() == real
    draft = real.with_name(f".vpnbench-{os.getpid()}.new") if is_plain else path
    try:
        yield draft
        if is_plain:
            if real.exists():
                shutil.copymode(real, draft)
            draft.replace(real)
    except OSError as error:
        raise RefusalError(
            f"cannot write {path}: {error.strerror}.", "Check that its folder exists, is yours, and has room."
        ) from None
    finally:
        if is_plain:
            draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def check_not_a_source(out: Path, arguments: Sequence[str]) -> None:
    named = (Path(text) for argument in arguments for text in (argument, argument.partition("=")[2]) if text)
    is_a_runs = out.name in (layout.INFO, layout.TRIALS)
    if out.exists() and (is_a_runs or any(path.is_file() and path.samefile(out) for path in named)):
        raise RefusalError(f"{out} holds measurements, and would be overwritten.", "Choose another --out.")
