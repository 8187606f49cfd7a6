"""The one interface to a place that runs commands. Namespaces, containers and SSH hosts differ only in
the command that opens their shell."""

import itertools
import logging
import os
import re
import secrets
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from vpnbench.errors import SkipError, TrialError
from vpnbench.nodes.channel import Channel, Later, NodeLostError, Reply, warn_of_failed_undoing

COMMAND_TIMEOUT_S = 15.0
BOOT_ID = "/proc/sys/kernel/random/boot_id"
FOLDER_PREFIX = "/run/vpnbench-"
# Where the controller looks for its own machine's tools, which a user's PATH often leaves out.
SEARCH_PATH = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])
# Prints a node's own time, on the clock that ping stamps its replies with.
WALL_CLOCK = ("date", "+%s.%N")
_TIMED_OUT = (124, 137)
_OF_PACKAGES = ("/usr/", "/bin/", "/sbin/")  # What is there stays for the run.
_FRESH_S = 0.02
_log = logging.getLogger("vpnbench.commands")


class CommandError(TrialError):
    """A command failed or missed its deadline."""


def echo(where: str, argv: Sequence[str], ending: str = "") -> None:
    """Show a command under -v, so that a user can repeat it by hand."""
    _log.debug("[%s] %s%s", where, shlex.join(argv), ending)


def read_time(text: str) -> float:
    """The seconds that a node's clock printed."""
    if not re.fullmatch(r"\d+(\.\d+|e-9)", text.strip()):
        raise SkipError(
            "a node's `date` gives only whole seconds, as BusyBox's does; install coreutils there"
        )
    return float(text)


def wait_until(is_ready: Callable[[], object], timeout: float) -> bool:
    """Poll, eagerly at first, until something is ready or the time is up."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not is_ready():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
        pause = min(pause * 1.3, 0.1)
    return True


class Node:
    """Runs commands as root, holds private files, and keeps a journal of what to undo when its lease ends."""

    # Set on a node in a user namespace: the controller's own Python, which such a node can run.
    rootless_python: str | None = None
    # What goes before a program, and before a function of library.sh, to reach this node's network.
    entering: Sequence[str] = ()
    sampling: Sequence[str] = ()

    def __init__(self, name: str, shell: Sequence[str], is_container: bool = False) -> None:
        self.name = name
        self.is_container = is_container
        self.folder = FOLDER_PREFIX + secrets.token_hex(4)
        echo("controller", shell)
        self.channel = Channel(name, shell, self.folder)
        self._entries = (f"{number:09}" for number in itertools.count())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            with suppress(NodeLostError):
                self.channel.settle()
        finally:
            self.channel.close()

    def attempt(self, *argv: str | int, timeout: float = COMMAND_TIMEOUT_S, quiet: bool = False) -> Reply:
        """Run a command whose failure is an answer."""
        words = [str(word) for word in argv]
        if not quiet:
            echo(self.name, words)
        return self.channel.ask(["timeout", "-k", "1", f"{timeout:g}", *self.entering, *words], timeout)()

    def run(self, *argv: str | int, timeout: float = COMMAND_TIMEOUT_S, label: str = "") -> str:
        """Run a command that must succeed, and give its output. `label` stands for a long one in errors."""
        reply = self.attempt(*argv, timeout=timeout)
        if reply.ok:
            return reply.output
        said = " ".join((reply.errors or reply.output).split())[-300:] or f"status {reply.status}"
        outcome = f"did not finish in {timeout:g} s" if reply.status in _TIMED_OUT else f"failed: {said}"
        raise CommandError(f"on the {self.name}, `{label or shlex.join(map(str, argv))}` {outcome}")

    def call(self, *words: str | int) -> Reply:
        """Call a function of library.sh, a shell built-in, or a program that needs no deadline of its own."""
        return self.ask(*words)()

    def ask(self, *words: str | int, on_reply: Callable[[Reply], object] | None = None) -> Later:
        """The same, without waiting, so that several calls share one round trip."""
        return self.channel.ask([str(word) for word in words], COMMAND_TIMEOUT_S, on_reply)

    def order(self, *words: str | int, on_reply: Callable[[Reply], object] | None = None) -> Later:
        """Have a call done before this node's next. Only a node on this machine is waited for."""
        wait = self.ask(*words, on_reply=on_reply)
        if not self.channel.is_remote:
            wait()
        return wait

    def record(self, name: str, *words: str | int) -> None:
        """Have the node keep a call's output. Nothing waits for it, so no delay bends a schedule."""
        self.channel.post(["record", name, *map(str, words)])

    def collect(self, name: str) -> list[str]:
        """Give each output that was recorded under a name, and forget them."""
        return self.collect_later(name)()

    def collect_later(self, name: str) -> Callable[[], list[str]]:
        wait = self.ask("collect", name)
        return lambda: [text.strip("\n") for text in re.findall(r"(?:.+\n)*\n", wait().output)]

    def start(self, *argv: str | int) -> "Process":
        """Start a background process, which ends with the node at the latest."""
        words = [str(word) for word in argv]
        echo(self.name, words, " &")
        job = next(self._entries)
        return Process(self, job, self.order("start", job, *self.entering, *words))

    def write(self, name: str, text: str) -> str:
        """Put a file of mode 0600 in the node's private folder, and give its path."""

        def check(reply: Reply) -> None:
            if not reply.ok:
                raise CommandError(f"on the {self.name}, cannot write {name}: {reply.errors}")

        self.order("put", name, text, on_reply=check)
        return f"{self.folder}/{name}"

    def read(self, path: str) -> str:
        """Give a file's text, or nothing where there is no such file."""
        return self.call(*self.entering, "cat", path).output

    def locate(self, name: str) -> str | None:
        """Give the path of a program, or of a file named by its full path, if the node has it."""
        if name in self._installed:
            return self._installed[name]
        if name.startswith("/"):
            path = name if self.call("test", "-e", name).ok else None
        else:
            path = self.call("command", "-v", name).output.strip() or None
        if path and path.startswith(_OF_PACKAGES):
            self._installed[name] = path
        return path

    def provide(self, name: str, path: str) -> None:
        """From now on, `locate` finds a program there."""
        self._installed[name] = path

    @cached_property
    def _installed(self) -> dict[str, str]:
        return {}

    @contextmanager
    def undoing(self, *argv: str | int, timeout: int = 5, may_be_gone: bool = True) -> Iterator[None]:
        """Run a command at the end of the block, or when the lease ends. Enter before making the thing."""
        entry, words = next(self._entries), [str(word) for word in argv]
        command = shlex.join(["timeout", str(timeout), *self.entering, *words])
        self.write(f"undo/{entry}", f"{command}\n" if may_be_gone else f"{command}\n# always\n")
        # Nothing is made before its entry is safe.
        self.channel.settle()
        try:
            yield
        finally:
            echo(self.name, words)
            self.undo(entry)

    def undo(self, entry: str) -> None:
        # Where the channel is gone, the keeper does this by itself.
        if self.channel.usable:
            self.order("undo", entry, on_reply=lambda reply: warn_of_failed_undoing(self.name, reply.output))

    @property
    def network_pid(self) -> int:
        """A process in this node's network namespace."""
        return self.channel.keeper_pid

    @property
    def host(self) -> "Node":
        """The node whose files this one has."""
        return self

    @cached_property
    def architecture(self) -> str:
        return self.run("uname", "-m").strip()

    @cached_property
    def kernel_release(self) -> str:
        return self.run("uname", "-r").strip()

    @cached_property
    def boot_id(self) -> str:
        return self.read(BOOT_ID).strip()


class Process:
    """A background process. Leaving its block stops it and removes its output from the node."""

    def __init__(self, node: Node, job: str, started: Later) -> None:
        self.node = node
        self._started = started
        self._status: int | None = None
        self._is_read = False  # As far as it ever will be.
        self._fetched: tuple[float, int] = (0, 0)  # With a status: when, and after how many requests.
        self._job = job
        self._output = ""
        self._lines_read = 0
        self._unfinished_line = ""
        self._is_gone = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_gone = True
        self.node.undo(self._job)

    def await_start(self) -> None:
        self._started()

    @property
    def pid(self) -> int:
        return int(self._started().output)

    def status(self) -> int | None:
        """Give the exit status, or None while it runs."""
        if self._status is None and not self._is_gone:
            channel, wait = self.node.channel, self.node.ask("status", self._job)
            # The output is most often wanted next, and here costs no round trip of its own.
            if channel.is_remote:
                self._fetch()
                self._fetched = (time.monotonic(), channel.asked)
            if (reply := wait()).ok:
                self._status = int(reply.output)
                self._is_read |= channel.is_remote
        return self._status

    def wait(self, timeout: float) -> bool:
        return wait_until(lambda: self.status() is not None, timeout)

    def await_output(self, text: str, timeout: float) -> None:
        """Wait until it has printed this, or has ended."""
        wait_until(lambda: text in self.output() or self.status() is not None, timeout)

    def stop(self) -> None:
        """End it, and keep its output readable."""
        if self._status is None:
            self.node.order("stop", self._job)

    def signal(self, *names: str) -> None:
        self.node.call("signal", self._job, *names)

    def outlive_lease(self) -> None:
        """Let it finish whatever becomes of the controller."""
        self.node.call("rm", f"{self.node.folder}/undo/{self._job}")

    def mark(self) -> None:
        """Note how many lines it has printed by now."""
        self.node.record(f"jobs/{self._job}.marks", "grep", "-c", "", self._log_path)

    def marks_later(self) -> Callable[[], list[int]]:
        wait = self.node.collect_later(f"jobs/{self._job}.marks")
        return lambda: [int(count) for count in wait()]

    @property
    def _log_path(self) -> str:
        return f"{self.node.folder}/jobs/{self._job}.log"

    def output(self) -> str:
        """Give all that it has printed so far, on either stream. Only what is new is fetched."""
        (when, asked), self._fetched = self._fetched, (0, 0)
        if asked != self.node.channel.asked or time.monotonic() - when > _FRESH_S:
            self._fetch()
        return self._output + self._unfinished_line

    def ignore_further_output(self) -> None:
        self._is_read = True

    def _fetch(self) -> None:
        if not (self._is_gone or self._is_read):
            self._is_read = self._status is not None
            fresh = self.node.call("tail", "-n", f"+{self._lines_read + 1}", self._log_path).output
            lines, line_end, self._unfinished_line = fresh.rpartition("\n")
            self._output += lines + line_end
            self._lines_read += fresh.count("\n")


@dataclass(frozen=True)
class End:
    """One side of a link. `tools` shares the network of `node`; in containers it has its own cgroup."""

    node: Node
    tools: Node
    link_interface: str
    host: "End | None" = None  # What has the real card, for an end in a container or a namespace.

    @property
    def observer(self) -> Node:
        """The node that reads the VPN's processes: not its own, where another can see them."""
        return self.tools if self.tools.is_container else self.node
