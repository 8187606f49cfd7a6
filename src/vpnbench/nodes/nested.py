"""A network namespace on another node. It shares that node's shell, so fifty cost one SSH session."""

from collections.abc import Iterator
from contextlib import contextmanager

from vpnbench.errors import RefusalError
from vpnbench.nodes.node import Node, wait_until

_OPEN_TIMEOUT_S = 20
_HOLD = "echo ready; exec sleep 2147483647"


class _Nested(Node):
    def __init__(self, name: str, host: Node, holder: int) -> None:
        self.name, self._host, self._holder = name, host, holder
        self.channel, self.folder, self._entries = host.channel, host.folder, host._entries
        self.is_container, self.rootless_python = False, host.rootless_python
        self.entering = ("nsenter", f"--net=/proc/{holder}/ns/net")
        self.sampling = ("in_network", str(holder))

    @property
    def host(self) -> Node:
        return self._host

    @property
    def network_pid(self) -> int:
        return self._holder


@contextmanager
def nested(name: str, host: Node) -> Iterator[Node]:
    """The namespace lasts as long as one process, which is in the host's journal."""
    with host.start("unshare", "--net", "sh", "-c", _HOLD) as holder:
        wait_until(holder.output, _OPEN_TIMEOUT_S)
        if (said := holder.output().strip()) != "ready":
            raise RefusalError(
                f"the {host.name} cannot make a network namespace: {said}.",
                "It needs real root, and not a container's.",
            )
        yield _Nested(name, host, holder.pid)
