"""Real runs in the tests' own process, for tests that read the trials and need no report."""

import itertools
import tomllib
from pathlib import Path

import pytest

from support.product import ROOT, excuse_stalls
from vpnbench.cli.progress import Screen
from vpnbench.config.measuring import Invocation, run_request
from vpnbench.operations.measuring import run as operation
from vpnbench.operations.measuring.live import LivePublishing
from vpnbench.store.reader import read_run


@pytest.fixture
def measure():
    """The first run's folder is `run`."""
    folders = (Path(f"run{number or ''}") for number in itertools.count())

    def run(text=None, **flags):
        folder = next(folders)
        if text:
            flags["plan"] = f"{folder}.toml"
            Path(flags["plan"]).write_text(text)
        request = run_request(
            {name: str(value) for name, value in flags.items()} | {"out": folder}, Invocation()
        )
        operation.measure(request, Screen(), LivePublishing(request.elastic, request.invocation))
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
