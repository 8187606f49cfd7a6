"""The three ways in which people get vpnbench."""

import csv
import os
import shutil
import subprocess
import sys

import pytest

from support.product import ROOT, SHORT

MAIN_JOB = ("--rounds", "1", "--workload", "tcp-up", "--link", "rate=30mbit", *SHORT)

pytestmark = pytest.mark.early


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


def test_start_sets_up_once_and_works_from_anywhere(checkout, tmp_path):
    (tmp_path / "link").symlink_to(checkout / "start.sh")
    (tmp_path / "typer.py").write_text("raise SystemExit('the working directory is not on the path')")
    assert "Setting up" in shell("./link", *MAIN_JOB).stderr
    export = shell(checkout / "tools" / "export.py", "--format", "csv")
    assert export.stderr == ""
    assert proven(export) == ["ipsec", "openvpn", "wireguard"]
    assert shell("git", "status", "--porcelain", cwd=checkout).stdout == ""


def test_a_copy_from_the_wheel_or_from_git_runs_outside_the_checkout(checkout, tmp_path):
    shell(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=checkout)
    shell("git", "clone", "-q", checkout, tmp_path / "clone")
    shell(sys.executable, "-m", "venv", "env")
    pip = ("env/bin/python", "-m", "pip", "-q")
    # The second finds its libraries installed.
    for source in (*tmp_path.glob("*.whl"), f"git+file://{tmp_path}/clone"):
        shell(*pip, "install", "--no-compile", source)
        if str(source).startswith("git+"):
            shutil.rmtree(tmp_path / "clone")
        shell("env/bin/vpnbench", "quick", *MAIN_JOB)
        export = shell("env/bin/vpnbench", "export", "--format", "csv")
        assert proven(export) == ["ipsec", "openvpn", "wireguard"]
        shell(*pip, "uninstall", "--yes", "vpnbench")
        shutil.rmtree("results")
