"""Start the product as a user would, and read what it wrote."""

import csv
import io
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
SHARED = ROOT.parent / "shared" / "data"
COMMAND = (sys.executable, "-m", "vpnbench")
SHORT = ("--warmup", "0.4", "--duration", "0.6")
# For `cpu`, whose trial fails if a busy host stalls for a twentieth of it. It may follow SHORT.
STEADY = ("--warmup", "1", "--duration", "2")

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared/data")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
# For a test that holds a measured rate, time or CPU share to a bound, which one stall of a shared host can
# break. Never for clean-up or secrets, where a fault that comes only now and then is still ours.
noisy = pytest.mark.flaky(reruns=1, only_rerun=["AssertionError"], rerun_except=["Traceback"])


def environment(**extra):
    return {**os.environ, "PYTHONPATH": str(ROOT / "src"), "PYTHONDONTWRITEBYTECODE": "1", **extra}


def start(*arguments, prefix=(), env=None, **options):
    return subprocess.Popen(
        [*map(str, prefix), *COMMAND, *map(str, arguments)],
        env=environment(**(env or {})),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process, status, timeout=300):
    try:
        stdout, stderr = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert "Traceback" not in stderr, stderr
    assert process.returncode in (status if isinstance(status, tuple) else (status,)), stdout + stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def vpnbench(*arguments, status=0, timeout=300, **options):
    return finish(start(*arguments, **options), status, timeout)


def rows(*sources):
    return list(csv.DictReader(io.StringIO(vpnbench("export", *sources, "--format", "csv").stdout)))


def eventually(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s"
        time.sleep(0.05)
    return result


def trials_so_far(folder):
    path = folder / "trials.jsonl"
    return path.read_text().count("\n") if path.exists() else 0


def shim(folder, name, script):
    """Put a shell script in front of a program, and give the environment in which it is found."""
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}
