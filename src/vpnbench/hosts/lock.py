"""One benchmark at a time on a machine: a second would take CPU from the first and spoil both.

A run that starts on the machine and one that reaches it over SSH take the same lock."""

import fcntl
import getpass
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from vpnbench.errors import RefusalError
from vpnbench.nodes.node import Node, wait_until

# One place for every user, whatever their TMPDIR.
_LOCK = Path("/tmp/vpnbench.lock")


_HOLD_TIMEOUT_S = 15


def _this_process() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = f"user {os.getuid()}"
    return f"process {os.getpid()} of {user} on {socket.gethostname()}"


def _holder(purpose: str) -> str:
    return f"{_this_process()}, since {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC, {purpose}"


def _as_shown(holder: str) -> str:
    return "".join(filter(str.isprintable, holder)) or "just starting"


def lock_node(node: Node, purpose: str, made: ExitStack) -> str | None:
    """Hold another machine's lock until `made` closes or the lease ends. If it is taken, say by whom."""
    script = (files(__package__) / "lock.sh").read_text()
    holder = _holder(purpose).encode(errors="replace").decode()
    with ExitStack() as attempt:
        # This removes the file only if nobody holds it.
        attempt.enter_context(
            node.undoing(
                "sh",
                "-c",
                '{ ! flock -n 9 || [ ! "$0" -ef /proc/self/fd/9 ] || rm "$0"; } 9<"$0"',
                str(_LOCK),
            )
        )
        holding = attempt.enter_context(
            node.start("sh", "-c", script, "lock", str(_LOCK), holder, node.channel.keeper_pid)
        )
        wait_until(lambda: holding.output().endswith("\n") or holding.status() is not None, _HOLD_TIMEOUT_S)
        outcome, _, other = holding.output().strip().partition(" ")
        if outcome == "held":
            made.enter_context(attempt.pop_all())
        elif outcome != "taken":
            raise RefusalError(f"cannot lock the {node.name}: {outcome} {other}.", f"Check {_LOCK} there.")
    return None if outcome == "held" or other.startswith(f"{_this_process()},") else _as_shown(other)


@contextmanager
def sole_benchmark(purpose: str) -> Iterator[None]:
    descriptor = _acquire()
    try:
        with suppress(OSError):
            os.fchmod(descriptor, 0o666)
        with suppress(OSError):
            os.ftruncate(descriptor, 0)
            os.write(descriptor, os.fsencode(_holder(purpose)))
        yield
    finally:
        with suppress(OSError):
            _LOCK.unlink()
        os.close(descriptor)


def _acquire() -> int:
    while True:
        descriptor = _open()
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            said = os.read(descriptor, 500).decode(errors="replace")
            os.close(descriptor)
            holder = _as_shown(said)
            raise RefusalError(
                f"another benchmark is running on this machine ({holder}), and this one would disturb it.",
                "Wait for it to end, or stop it.",
            ) from None
        # The last holder may have removed the file between our opening and locking it.
        if os.fstat(descriptor).st_nlink:
            return descriptor
        os.close(descriptor)


def _open() -> int:
    # Linux refuses O_CREAT on another user's file in /tmp, even to root.
    while True:
        with suppress(FileExistsError):
            return os.open(_LOCK, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        with suppress(FileNotFoundError):
            return os.open(_LOCK, os.O_RDWR | os.O_NOFOLLOW)
