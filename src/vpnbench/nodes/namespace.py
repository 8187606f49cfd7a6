"""Nodes that are network namespaces on this machine, inside one PID namespace that dies with its first."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from typing import Literal

from vpnbench import user
from vpnbench.errors import RefusalError
from vpnbench.nodes.channel import NodeLostError
from vpnbench.nodes.node import SEARCH_PATH, Node

Privilege = Literal["root", "user namespace", "sudo"]

TUN = "/dev/net/tun"
# A /run of its own keeps keys off the disk, and each daemon's socket apart from every other's.
_PRIVATE_SHELL = "mount -t tmpfs -o mode=755 vpnbench /run && exec sh"
_NAMESPACES = ("--net", "--mount", "--pid", "--fork", "--mount-proc")


def choose_privilege(needs_real_root: bool = False) -> Privilege:
    """Take the least that lets the lab make namespaces and tun devices."""
    if sys.platform != "linux" or not shutil.which("unshare"):
        raise RefusalError(
            "the lab needs Linux and util-linux's unshare.", "Install util-linux, or use a Linux machine."
        )
    if os.geteuid() == 0:
        return "root"
    if not needs_real_root and _user_namespaces_work():
        return "user namespace"
    if obtain_sudo("The lab cannot run in a user namespace here, so it needs sudo."):
        return "sudo"
    raise RefusalError(
        "the lab needs root here: it cannot run in a user namespace, and sudo is missing, refused, "
        "or wants a password with no terminal to ask on.",
        f"Run it on a terminal or as root, or allow user namespaces and `chmod 0666 {TUN}`.",
    )


def obtain_sudo(reason: str) -> bool:
    """Make `sudo -n` work, asking for the password if there is a terminal."""
    if not shutil.which("sudo"):
        return False
    if _succeeds(["sudo", "-n", "true"]):
        return True
    if not user.is_present():
        return False
    user.tell(reason)
    return subprocess.run(["sudo", "-v"], check=False).returncode == 0


def _user_namespaces_work() -> bool:
    # Ubuntu lets the namespace be made and then denies its capabilities, so use them.
    ip = shutil.which("ip", path=SEARCH_PATH) or "ip"
    trial = f"mount -t tmpfs vpnbench /run && {ip} tuntap add mode tun"
    return _succeeds(["unshare", "--map-root-user", *_NAMESPACES, "sh", "-c", trial])


def _succeeds(argv: Sequence[str]) -> bool:
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=20, check=False)
    except subprocess.TimeoutExpired:
        return False
    return done.returncode == 0


class FirstNamespace(Node):
    """Its keeper is the init of a PID namespace: when that exits, the kernel ends the whole lab."""

    def __init__(self, name: str, privilege: Privilege) -> None:
        self._sudo = ["sudo", "-n"] if privilege == "sudo" else []
        self._is_rootless = privilege == "user namespace"
        user = ["--map-root-user"] if self._is_rootless else []
        unshare = ["unshare", *user, *_NAMESPACES, "--kill-child", "sh", "-c", _PRIVATE_SHELL]
        try:
            super().__init__(name, [*self._sudo, "sh", "-c", 'echo $$; exec "$@"', "vpnbench", *unshare])
        except NodeLostError as error:
            raise RefusalError(
                f"cannot make the lab's namespaces: {error.detail}",
                "In a container, the lab needs SYS_ADMIN, NET_ADMIN and /dev/net/tun.",
            ) from None
        self._outer_pid = int(self.channel.greeting.split()[-1])

    def sibling(self, name: str) -> Node:
        """Open another network namespace under the same init."""
        inside = f"/proc/{self._outer_pid}/ns"
        user = [f"--user={inside}/user", "--preserve-credentials"] if self._is_rootless else []
        enter = ["nsenter", *user, f"--mount={inside}/mnt", f"--pid={inside}/pid_for_children"]
        node = Node(name, [*self._sudo, *enter, "unshare", "--net", "--mount", "sh", "-c", _PRIVATE_SHELL])
        node.rootless_python = sys.executable if self._is_rootless else None
        return node
