"""Say what a file is, where it cannot be read."""

import re

from vpnbench.errors import RefusalError

_UNPACK, _AS_TEXT = "Unpack it first.", "Give the figures as text, or as a table."
_BINARY = (
    (rb"\x1f\x8b", "packed with gzip", _UNPACK),
    (rb"BZh\d1AY", "packed with bzip2", _UNPACK),
    (rb"\xfd7zXZ", "packed with xz", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "packed with zstd", _UNPACK),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7z or rar archive", _UNPACK),
    (rb"(?s:.{257})ustar[\0 ]", "a tar archive", _UNPACK),
    (rb"\xd0\xcf\x11\xe0", "an old or encrypted Excel file", "Save it as xlsx or CSV."),
    (rb"%PDF-", "a PDF", _AS_TEXT),
    (rb"\x89PNG|\xff\xd8\xff", "a picture", _AS_TEXT),
)
_TEXTS = (
    (r"(?:STREAM|RESPONSE|MAERTS) TEST", "netperf's output", "Put its figures in a table."),
    (r"WinMTR statistics", "WinMTR's report", "Put the last hop's figures in a table."),
    (r"My traceroute|Restart statistics", "mtr's live screen", "Give the output of mtr --report."),
    (r"^ *\d+\.\|--", "hops of mtr without the header that names their columns", "Keep the line with HOST:."),
    (r"^\d{14}[.\d]*,[\d.]+,\d+,", "iperf 2's CSV", "Give its text, without -y C."),
    (r'"bits_per_second":', "a part of iperf3's JSON", "Give the whole of it."),
    (r"(?i)^ *Jmin *=", "an AmneziaWG config", "Bring that tunnel up, and measure it with `run --tunnel`."),
    (r"<html|<table", "a web page", "Paste its table into a spreadsheet, and save that as xlsx or CSV."),
)
WHAT_IS_READ = (
    "vpnbench reads run folders; the output of iperf3, iperf 2, mtr --report and ping; "
    "and tables in CSV, TSV, xlsx or Markdown. docs/sources.md has the details."
)


def refuse_binary(data: bytes, name: str) -> None:
    for start, kind, remedy in _BINARY:
        if re.match(start, data):
            raise RefusalError(f"{name} is {kind}.", remedy)


def refuse_text(text: str, name: str) -> None:
    for sign, kind, remedy in _TEXTS:
        if re.search(sign, text, re.MULTILINE):
            raise RefusalError(f"{name} holds {kind}, which vpnbench does not read.", remedy)
