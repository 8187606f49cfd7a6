"""Read a text as one of a user's files."""

from pathlib import Path

from vpnbench.importing.sources import open_source
from vpnbench.model.selection import Selection


def opened(content, **selection):
    Path("file").write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_source("file", Selection(**selection))


def read(content, **selection):
    return opened(content, **selection).trials


def rates(content, **selection):
    return [trial.metrics.get("throughput_mbps") for trial in read(content, **selection)]


def doubts(content, **selection):
    return "\n".join(map(str, opened(content, **selection).doubts))
