"""Run the command line in a copy of this process, which has loaded SciPy already: that takes a second."""

import os
import signal
import subprocess
import sys
import tempfile
import traceback
from importlib import import_module

_OPERATIONS = ("reading.export", "reading.compare", "measuring.run")


def can_fork(command):
    """The library that draws a report's charts has threads, which a copy would wait for in vain."""
    return command in ("export", "compare") or "vl_convert" not in sys.modules


def run_forked(arguments, env, timeout):
    for name in ("cli.app", *(f"operations.{one}" for one in _OPERATIONS), "report.as_json"):
        import_module(f"vpnbench.{name}")
    import_module("scipy.stats")
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        if not (child := os.fork()):
            signal.alarm(timeout)
            os._exit(_as_the_command(arguments, env, stdout, stderr))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        stdout.seek(0), stderr.seek(0)
        return subprocess.CompletedProcess(arguments, status, stdout.read(), stderr.read())


def _as_the_command(arguments, env, stdout, stderr):
    os.environ.update(env)
    sys.argv, sys.stdout, sys.stderr = ["vpnbench", *arguments], stdout, stderr
    try:
        sys.modules["vpnbench.cli.app"].main()
    except SystemExit as end:
        return end.code
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush(), sys.stderr.flush()
