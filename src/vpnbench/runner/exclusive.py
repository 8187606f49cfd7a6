"""One benchmark at a time on a machine: a second would take CPU from the first and spoil both."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vpnbench.errors import RefusalError

# One place for every user, whatever their TMPDIR.
_LOCK = Path("/tmp/vpnbench.lock")


@contextmanager
def sole_benchmark(description: str) -> Iterator[None]:
    descriptor = _acquire()
    try:
        with suppress(OSError):
            os.fchmod(descriptor, 0o666)
        with suppress(OSError):
            os.ftruncate(descriptor, 0)
            os.write(descriptor, os.fsencode(f"process {os.getpid()}, {description}"))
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
            holder = "".join(filter(str.isprintable, said)) or "just starting"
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
