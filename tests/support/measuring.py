"""Real runs in the tests' own process, for tests that read the trials and need no report."""

import itertools
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.product import ROOT, excuse_stalls
from vpnbench.analysis.questions import Questions
from vpnbench.cli.run import run_command
from vpnbench.cli.settings import gather
from vpnbench.store.reader import read_run


@pytest.fixture
def measure(monkeypatch):
    """The report would take an emulated CPU minutes. The first run's folder is `run`."""
    monkeypatch.setitem(sys.modules, "vpnbench.cli.report", SimpleNamespace(conclude_run=lambda *_: None))
    folders = (Path(f"run{number or ''}") for number in itertools.count())

    def run(text=None, **flags):
        folder = next(folders)
        if text:
            flags["plan"] = f"{folder}.toml"
            Path(flags["plan"]).write_text(text)
        given = gather({name: str(value) for name, value in flags.items()})
        run_command(given, folder, None, dry_run=False, yes=False, questions=Questions())
        return read_run(folder)

    return run


def shortened(name, *changes):
    """A ready plan with some of its text replaced, as a file here."""
    text = (ROOT / "plans" / f"{name}.toml").read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    assert tomllib.loads(text)
    Path(f"{name}.toml").write_text(text)
    return f"{name}.toml"


def by_name(run):
    return {(trial.target, trial.workload): trial for trial in run.trials}


def assert_measured(run):
    excuse_stalls([reason for _, _, reason in faults(run)])
    assert faults(run) == []


def faults(run):
    return [(trial.target, trial.workload, trial.reason) for trial in run.trials if trial.status == "failed"]
