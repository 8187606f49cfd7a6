"""People's files as text, whatever saved them."""

import re
from pathlib import Path

from vpnbench.errors import RefusalError

LARGEST_FILE_BYTES = 200_000_000
# Among more, a short file is often taken for the wrong one. UTF-16 with no mark reads once its NULs are gone.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-9;?]{0,40}[ -/]?[@-~]|\x1b\][^\x07\x1b\n]{0,300}(?:\x07|\x1b\\)|[\ufeff\x00\x1a]"
)
_QUOTE_MARKS = re.compile(r"^(?: {0,3}>(?!\d))+ ?", re.MULTILINE)


def read_bytes(path: Path) -> bytes:
    # A pipe or a device has no size to ask for.
    too_large = path.stat().st_size > LARGEST_FILE_BYTES
    with path.open("rb") as file:
        data = b"" if too_large else file.read(LARGEST_FILE_BYTES + 1)
    if too_large or len(data) > LARGEST_FILE_BYTES:
        raise RefusalError(f"{path} is over {LARGEST_FILE_BYTES // 10**6} MB.", "Split it into smaller ones.")
    return data


def decode(data: bytes) -> str:
    """Give text with plain line ends, and without a terminal's colours or a mail's quote marks."""
    from charset_normalizer import from_bytes

    text = str(from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False).best())
    return _QUOTE_MARKS.sub("", re.sub(r"\r+\n?", "\n", _TERMINAL_CODES.sub("", text)))
