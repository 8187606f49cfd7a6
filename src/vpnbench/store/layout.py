"""The names inside a run folder."""

import re
from pathlib import Path

RESULTS = Path("results")  # Where run folders go, unless the user names one.
INFO = "run.json"
TRIALS = "trials.jsonl"
REPORT = "report.html"
LEDGER, PRUNED, TREND = "watch.json", "pruned.jsonl", "trend.html"  # Beside the run folders of a history.
SERIES = "series"
RAW = "raw"
CONFIGS = "configs"


def slug(name: str) -> str:
    """Make a user's name safe as part of a file name. It is not unique: callers add a number."""
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:30] or "x"


def page_of(whole: str, flags: str) -> str:
    """The page of a selection, or of another question, never takes the place of the folder's own."""
    return whole.replace(".", f"-{slug(flags)}.") if flags else whole
