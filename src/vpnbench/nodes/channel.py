"""One long-lived shell on a node, reached through any command that ends in `sh`."""

import os
import re
import secrets
import selectors
import shlex
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files

from vpnbench.errors import UnreachableError
from vpnbench.user import warn

LEASE_S = 15
_HEARTBEAT_S = 2
_OPEN_TIMEOUT_S = 60
_CLOSE_TIMEOUT_S = 15
# Time for a reply to cross a congested link, on top of its command's own deadline.
_REPLY_MARGIN_S = 15


class NodeLostError(UnreachableError):
    """The node's shell could not be opened, or stopped answering."""

    def __init__(self, node: str, detail: str) -> None:
        super().__init__(f"lost the {node}: {detail}", "It undoes what the run made there within 30 s.")
        self.detail = detail


@dataclass(frozen=True)
class Reply:
    status: int
    output: str
    errors: str

    @property
    def ok(self) -> bool:
        return self.status == 0


Later = Callable[[], Reply]


@dataclass
class _Request:
    token: str
    timeout: float
    on_reply: Callable[[Reply], object] | None
    reply: Reply | None = None


class Channel:
    """Requests are carried out in order. The node cleans itself when the channel closes or falls silent."""

    def __init__(self, name: str, shell: Sequence[str], folder: str) -> None:
        self._name = name
        self.is_remote = False  # Each reply that is waited for then costs a round trip of the network.
        self.asked = 0
        self._unanswered: deque[_Request] = deque()
        self._received = bytearray()
        self._complaints = bytearray()
        self._sending = threading.Lock()
        self._closed = threading.Event()
        self.usable = self._has_opened = False
        # A process group of its own keeps Ctrl-C from ending the shell before it has cleaned up.
        self._process = subprocess.Popen(
            shell, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, process_group=0
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._input = self._process.stdin
        self._streams = selectors.DefaultSelector()
        self._streams.register(self._process.stdout, selectors.EVENT_READ, self._received)
        self._streams.register(self._process.stderr, selectors.EVENT_READ, self._complaints)
        try:
            self._send(_keeper_script(folder))
            ready = self._receive(rb"\nready %b (\d+)\n" % re.escape(folder.encode()), _OPEN_TIMEOUT_S)
        except BaseException:
            self.close()
            raise
        self.greeting, self.keeper_pid = ready[0], int(ready[1])
        self.usable = self._has_opened = True
        threading.Thread(target=self._beat, daemon=True).start()

    def ask(
        self, words: Sequence[str], timeout: float, on_reply: Callable[[Reply], object] | None = None
    ) -> Later:
        """Call a function of library.sh, or a shell built-in. Give a way to wait for its reply."""
        if not self.usable:
            raise NodeLostError(self._name, "its shell is closed")
        request = _Request(secrets.token_hex(8), timeout, on_reply)
        self._unanswered.append(request)
        self.asked += 1
        self._send(shlex.join(["reply", request.token, *words]) + "\n")

        def wait() -> Reply:
            while not request.reply:
                self._take_reply()
            return request.reply

        return wait

    def settle(self) -> None:
        """Wait until all that was asked is done."""
        while self.usable and self._unanswered:
            self._take_reply()

    def _take_reply(self) -> None:
        if not self.usable:
            raise NodeLostError(self._name, "its shell is closed")
        # An interrupt between here and the reply leaves the channel out of step for good.
        self.usable = False
        request = self._unanswered.popleft()
        trailer = rb"\n%b (\d+)\n(.*)\n%b\n" % (request.token.encode(), request.token.encode())
        output, status, errors = self._receive(trailer, request.timeout + _REPLY_MARGIN_S)
        request.reply, self.usable = Reply(int(status), output, errors), True
        if request.on_reply:
            request.on_reply(request.reply)

    def post(self, words: Sequence[str]) -> None:
        """Call a function that prints nothing, and do not wait for it."""
        self._send(shlex.join(words) + "\n")

    def close(self) -> None:
        """End the lease, and wait while the node cleans itself."""
        self.usable = False
        self._closed.set()
        with suppress(OSError):
            self._input.close()
        try:
            self._process.wait(_CLOSE_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            with suppress(PermissionError):
                self._process.kill()
        if self._has_opened and self._streams.get_map():
            for key, _ in self._streams.select(0):
                key.data.extend(os.read(key.fd, 1 << 16))
            warn_of_failed_undoing(self._name, self._complaints.decode(errors="replace"))
        self._streams.close()
        for stream in (self._process.stdout, self._process.stderr):
            if stream:
                stream.close()

    def _beat(self) -> None:
        while not self._closed.wait(_HEARTBEAT_S):
            self._send("\n")

    def _send(self, text: str) -> None:
        # A broken pipe shows as the end of the shell's output, where its last words can be read.
        with self._sending, suppress(OSError, ValueError):
            self._input.write(text.encode())
            self._input.flush()

    def _receive(self, trailer: bytes, timeout: float) -> list[str]:
        """Give what came before the trailer, then the trailer's groups."""
        deadline = time.monotonic() + timeout
        while not (match := re.search(trailer, self._received, re.DOTALL)):
            if not self._streams.get_map():
                words = self._complaints or (b"" if self._has_opened else self._received)
                said = " | ".join(words.decode(errors="replace").strip().splitlines()[-2:])
                raise NodeLostError(self._name, said or "its shell ended")
            if not (ready := self._streams.select(deadline - time.monotonic())):
                raise NodeLostError(self._name, f"no answer in {timeout:.0f} s")
            for key, _ in ready:
                if chunk := os.read(key.fd, 1 << 16):
                    key.data.extend(chunk)
                else:
                    self._streams.unregister(key.fileobj)
        parts = [part.decode(errors="replace") for part in (self._received[: match.start()], *match.groups())]
        del self._received[: match.end()]
        return parts


def warn_of_failed_undoing(node: str, said: str) -> int:
    """Give how many steps the node says have failed."""
    failures = re.findall(r"^not undone: (?:timeout \d+ )?(.*?)[: ]*$", said, re.MULTILINE)
    for failure in failures:
        warn("Warning: a clean-up step failed on the %s, so something may be left there: %s", node, failure)
    return len(failures)


def _keeper_script(folder: str) -> str:
    scripts = files(__package__)
    library = shlex.quote((scripts / "library.sh").read_text())
    return f"library={library}\n{(scripts / 'keeper.sh').read_text()}\nkeep {folder} {LEASE_S}\n"
