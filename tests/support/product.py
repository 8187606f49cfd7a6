"""Start the product as a user would, and read what it wrote."""

import csv
import io
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.forked import can_fork, run_forked
from support.passes import OutOfBounds

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
SHARED = ROOT.parent / "shared" / "data"
COMMAND = (sys.executable, "-m", "vpnbench")
SHORT = ("--warmup", "0.4", "--duration", "0.6")
# For `cpu`, whose trial fails if a busy host stalls for a twentieth of it. It may follow SHORT.
STEADY = ("--warmup", "1", "--duration", "2")

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared/data")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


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
    return _checked(subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr), status)


def _checked(done, status):
    assert "Traceback" not in done.stderr, done.stderr
    assert "a bug in vpnbench" not in done.stdout + done.stderr, done.stdout + done.stderr
    if (status, done.returncode) == (0, 1):
        excuse_stalls(re.findall(r"^round .*?: failed: (.*)", done.stderr, re.MULTILINE))
    assert done.returncode in (status if isinstance(status, tuple) else (status,)), done.stdout + done.stderr
    return done


def excuse_stalls(reasons):
    """A second try is only for trials that recorded a stall. A fault in the pacing records none."""
    stall = r"while a busy host stalled it|could not be read in time|was suspended"
    if reasons and all(re.search(stall, one) for one in reasons):
        raise OutOfBounds(reasons)


def vpnbench(*arguments, status=0, timeout=300, **options):
    env = options.get("env", {})
    if options.keys() <= {"env"} and "PYTHONPATH" not in env and can_fork(arguments[0]):
        return _checked(run_forked(list(map(str, arguments)), env, timeout), status)
    return finish(start(*arguments, **options), status, timeout)


def rows(*sources, **options):
    return list(
        csv.DictReader(io.StringIO(vpnbench("export", *sources, "--format", "csv", **options).stdout))
    )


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
