"""Text to and from the user: their files, our notes, and questions."""

import codecs
import os
import sys
from pathlib import Path

from vpnbench.errors import RefusalError

# start.sh sets this to its own path.
STARTED_BY = "_VPNBENCH_START"
_LARGEST_FILE = 2**20


def read_text(path: Path) -> str:
    """Read a settings file as any editor may have saved it."""
    with path.open("rb") as file:
        data = file.read(_LARGEST_FILE + 1)
    if len(data) > _LARGEST_FILE:
        raise RefusalError(f"{path} is over 1 MiB, which no plan or .env is.", "Check the file's name.")
    try:
        text = data.decode(
            "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RefusalError(f"{path}, line {line}: this is not UTF-8 text.", "Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def notify(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def confirm(question: str, default: bool) -> bool:
    print(f"{question} [{'Y/n' if default else 'y/N'}] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        return False
    return answer.strip().lower() in ("y", "yes") if answer.strip() else default


def program_name() -> str:
    """The command as the user starts it."""
    return os.environ.get(STARTED_BY, "vpnbench")
