"""People's files as text, whatever saved them."""

import codecs
import re
from pathlib import Path

from vpnbench.errors import RefusalError

LARGEST_FILE_BYTES = 200_000_000
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-9;?]{0,40}[ -/]?[@-~]|\x1b\][^\x07\x1b\n]{0,300}(?:\x07|\x1b\\)|[\ufeff\x00\x1a]"
)


def read_bytes(path: Path) -> bytes:
    # A pipe or a device has no size to ask for.
    too_large = path.stat().st_size > LARGEST_FILE_BYTES
    with path.open("rb") as file:
        data = b"" if too_large else file.read(LARGEST_FILE_BYTES + 1)
    if too_large or len(data) > LARGEST_FILE_BYTES:
        raise RefusalError(
            f"{path} is over {LARGEST_FILE_BYTES // 10**6} MB.", "Split it into smaller files."
        )
    return data


def decode(data: bytes) -> str:
    """Give text with plain line ends, and without a terminal's colours."""
    encoding = next((name for bom, name in _BOMS if data.startswith(bom)), None)
    head = data[:400]
    if not encoding and head.count(0) > len(head) / 3:
        encoding = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    text = data.decode(encoding or "utf-8", errors="replace")
    # Windows' own encoding, unless a few damaged bytes stand among good UTF-8.
    if not encoding and "\ufffd" in text and text.replace("\ufffd", "").isascii():
        text = data.decode("cp1252", errors="replace")
    return re.sub(r"\r+\n?", "\n", _TERMINAL_CODES.sub("", text))
