"""Nodes on other machines, through one multiplexed connection of the system's OpenSSH."""

import re
import secrets
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from vpnbench import user
from vpnbench.errors import RefusalError, UnreachableError
from vpnbench.model.machines import Machines, SshDestination
from vpnbench.nodes.channel import NodeLostError
from vpnbench.nodes.node import Node, echo

_OPTIONS = (
    "ConnectTimeout=10",
    # A dead connection is noticed at about the time that the node's lease runs out.
    "ServerAliveInterval=4",
    "ServerAliveCountMax=3",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "RemoteCommand=none",
    "RequestTTY=no",
)
# The master leaves by itself this long after its last session, also when the controller was killed.
_LINGER_S = 10
_BATCH_TIMEOUT_S = 60
# One line with no special quoting, so that any login shell can pass it on.
_AS_ROOT = 'echo; echo "connection $SSH_CONNECTION"; [ "$(id -u)" = 0 ] && exec "$@"; exec sudo -n "$@"'

_CAUSES = (
    (
        r"HOST IDENTIFICATION HAS CHANGED|Host key for .* has changed",
        "its host key has changed",
        "If you rebuilt that machine, forget the old key with `{forget}`. If not, someone may be in between.",
    ),
    (
        r"Host key verification failed",
        "its host key is not known yet",
        "Connect once with `{command}`, and check the fingerprint that it shows.",
    ),
    (
        r"UNPROTECTED PRIVATE KEY FILE",
        "ssh ignores a key that others can read",
        "Run `chmod 600` on the key.",
    ),
    (
        r"Permission denied \(|Too many authentication failures",
        "it refused the key",
        "Check the user's name and SSH_KEY_PATH. Load a key that has a passphrase with `ssh-add`.",
    ),
    (r"Could not resolve hostname", "its name does not resolve", "Check the spelling, or give its address."),
    (
        r"Connection refused|timed out|No route to host|Network is unreachable",
        "nothing answers on its SSH port",
        "Check that it is running, SSH_PORT, and that its firewall lets this machine in.",
    ),
)


class SshConnection:
    def __init__(self, role: str, destination: str, machines: Machines) -> None:
        self._who = f"the {role}, {destination}"
        self.destination = SshDestination.parse(destination)
        self._socket = f"/tmp/vpnbench-{secrets.token_hex(8)}.ssh"
        port = self.destination.port or machines.ssh_port
        given = {"-F": machines.ssh_config, "-i": machines.ssh_key, "-l": self.destination.user, "-p": port}
        self._reach = [word for flag, value in given.items() if value for word in (flag, str(value))]
        self._options = [*_OPTIONS, *(["IdentitiesOnly=yes"] if machines.ssh_key else [])]

    def __enter__(self) -> Self:
        if not shutil.which("ssh"):
            raise RefusalError("there is no ssh on this machine.", "Install OpenSSH's client.")
        can_ask = user.is_present()
        asking = () if can_ask else ("-o", "BatchMode=yes")
        master = self._ssh(
            "-o", "ControlMaster=yes", "-o", f"ControlPersist={_LINGER_S}", "-N", "-f", *asking
        )
        echo("controller", master)
        # A file and not a pipe, which the master would hold open.
        with tempfile.TemporaryFile() as log:
            try:
                timeout = None if can_ask else _BATCH_TIMEOUT_S
                done = subprocess.run(
                    master, stdin=subprocess.DEVNULL, stdout=log, stderr=log, timeout=timeout
                )
            except subprocess.TimeoutExpired:
                raise self._explain("the login timed out") from None
            if done.returncode:
                log.seek(0)
                raise self._explain(log.read().decode(errors="replace"))
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(self._ssh("-O", "exit"), stdin=subprocess.DEVNULL, capture_output=True, timeout=5)

    def open_node(self, name: str, shell: Sequence[str] = ("sh",), is_container: bool = False) -> Node:
        # With a proxy that always fails, ssh cannot quietly make a second connection when the first is gone.
        session = self._ssh("-o", "ControlMaster=no", "-o", "ProxyCommand=false")
        try:
            node = Node(
                name, [*session, shlex.join(["sh", "-c", _AS_ROOT, "vpnbench", *shell])], is_container
            )
        except NodeLostError as error:
            if not re.search(r"sudo", error.detail):
                raise UnreachableError(f"cannot get a shell on {self._who}: {error.detail}") from None
            cause = "wants a password" if "password" in error.detail else f"fails ({error.detail})"
            raise RefusalError(
                f"on {self._who}, sudo {cause}.",
                "Log in as root, or put `USER ALL=(ALL) NOPASSWD: ALL` in a file under /etc/sudoers.d there.",
            ) from None
        node.channel.is_remote = True
        return node

    def configured(self, option: str) -> str:
        """What OpenSSH makes of an option, after the user's config."""
        shown = subprocess.run(self._ssh("-G"), capture_output=True, text=True, timeout=15).stdout
        match = re.search(rf"^{option} (.*)$", shown, re.MULTILINE)
        return match[1] if match else ""

    def _ssh(self, *arguments: str) -> list[str]:
        options = [word for option in self._options for word in ("-o", option)]
        return ["ssh", *arguments, *options, *self._reach, "-S", self._socket, "--", self.destination.host]

    def _explain(self, said: str) -> RefusalError:
        host, port = self.configured("hostname"), self.configured("port")
        hints = {
            "command": shlex.join(["ssh", *self._reach, self.destination.host]),
            "forget": shlex.join(["ssh-keygen", "-R", host if port == "22" else f"[{host}]:{port}"]),
        }
        last_line = (said.strip().splitlines() or ["ssh said nothing"])[-1]
        cause, remedy = next(
            ((cause, remedy) for pattern, cause, remedy in _CAUSES if re.search(pattern, said)),
            ("ssh failed", "Try `{command}` by hand."),
        )
        return UnreachableError(
            f"cannot log in to {self._who}: {cause} ({last_line})", remedy.format(**hints)
        )


def client_address(node: Node) -> str | None:
    """The controller's address as an SSH node sees it."""
    match = re.search(r"^connection (\S+) \d+ \S+ \d+$", node.channel.greeting, re.MULTILINE)
    return match[1].removeprefix("::ffff:") if match else None
