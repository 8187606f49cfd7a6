"""The three ways in which people get vpnbench."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from statistics import fmean

import pytest

from support.product import ROOT, SHORT, shim
from support.programs import programs  # noqa: F401
from vpnbench.errors import RefusalError
from vpnbench.hosts.software.packages import System
from vpnbench.store.reader import read_run

MAIN_JOB = ("--rounds", "1", "--workload", "tcp-up", "--link", "rate=30mbit", *SHORT)

pytestmark = pytest.mark.slow


def shell(*argv, **options):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def proven(export):
    return sorted(
        r["target"] for r in csv.DictReader(export.stdout.splitlines()) if r["tunnel_verified"] == "true"
    )


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The working tree as a repository of its own, in an awkward place."""
    folder = tmp_path_factory.mktemp("checkout") / "my vpn $bench"
    listed = shell("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).stdout.split("\0")
    for name in (name for name in listed if (ROOT / name).is_file()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "test"]):
        shell("git", *command, cwd=folder)
    return folder


@pytest.mark.usefixtures("programs")
def test_start_sets_up_once_and_works_from_anywhere(checkout, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(checkout / "start.sh")
    (tmp_path / "typer.py").write_text("raise SystemExit('the working directory is not on the path')")
    monkeypatch.setenv("PIP_COMPILE", "0")
    assert "Setting up" in shell("./link", *MAIN_JOB).stderr
    export = shell(checkout / "tools" / "export.py", "--format", "csv")
    assert export.stderr == ""
    assert proven(export) == ["ipsec", "openvpn", "wireguard"]
    assert shell("git", "status", "--porcelain", cwd=checkout).stdout == ""


def test_the_wheel_runs_the_python_examples_and_a_copy_from_git_the_command(checkout, tmp_path):
    shell(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=checkout)
    shell(sys.executable, "-m", "venv", "--without-pip", "env")
    pip = (sys.executable, "-m", "pip", "--python", "env/bin/python", "-q")
    shell(*pip, "install", "--no-compile", *tmp_path.glob("*.whl"))
    assert len(list(Path("env").glob("lib/*/site-packages/vpnbench/py.typed"))) == 1
    assert len(list(Path("env").glob("lib/*/site-packages/vpnbench/_assets/tailscale/added/*.go"))) == 2
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    Path("script.py").write_text("".join(examples))
    done = shell("env/bin/python", "script.py")
    assert done.stderr == ""
    table, answer, report, regressions, error = re.fullmatch(
        r"(target\n.*float64)\n(.*)\n(.*)\n(.*)\n(.*)\n", done.stdout, re.DOTALL
    ).groups()
    trials = read_run(Path("first")).trials
    for target, mean in map(str.split, table.splitlines()[1:-1]):
        assert float(mean) == pytest.approx(
            fmean(t.metrics["throughput_mbps"] for t in trials if t.target == target)
        )
    assert (
        proven(shell("env/bin/vpnbench", "export", "first", "--format", "csv"))
        == ["openvpn"] * 2 + ["wireguard"] * 2
    )
    # Two rounds may end in a choice or in any kind of tie.
    exported = shell("env/bin/vpnbench", "export", "first", "--need", "rate=1mbit", "--format", "json")
    assert answer == json.loads(exported.stdout)["links"][0]["recommendation"]["because"]
    assert re.search("WireGuard|OpenVPN", answer)
    assert (
        "Which are enough" not in Path(report).read_text() and "<h1>" in Path("first/report.html").read_text()
    )
    assert regressions == "[]"
    assert "Did you mean 'wireguard'?" in error

    # This one finds its libraries installed.
    shell(*pip, "uninstall", "--yes", "vpnbench")
    shell("git", "clone", "-q", checkout, tmp_path / "clone")
    shell(*pip, "install", "--no-compile", f"git+file://{tmp_path}/clone")
    shutil.rmtree(tmp_path / "clone")
    shell("env/bin/vpnbench", "quick", *MAIN_JOB)
    assert proven(shell("env/bin/vpnbench", "export", "--format", "csv")) == ["ipsec", "openvpn", "wireguard"]


@pytest.mark.parametrize("status", [0, 100])
def test_the_package_managers_output_is_shown_only_when_it_fails(tmp_path, monkeypatch, capfd, status):
    """The shell that would install stands in for apt, which cannot be made to fail on demand."""
    monkeypatch.setenv("PATH", shim(tmp_path / "bin", "sh", f"echo Unpacking; exit {status}")["PATH"])
    monkeypatch.setattr("os.geteuid", lambda: 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(RefusalError, match="which ends:\nUnpacking") if status else nullcontext():
        System().install(["iperf3"])
    assert capfd.readouterr() == ("", "")
    assert [log.read_text() for log in tmp_path.glob("*.log")] == ["Unpacking\n"] * bool(status)
