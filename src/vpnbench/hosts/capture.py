"""Watch the packets on a node's interface, as tcpdump's text."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Literal

from vpnbench.errors import TrialError
from vpnbench.nodes.node import Node, Process

_START_TIMEOUT_S = 15
_PRINTING = ("-l", "-n", "-t", "-q")
# As root, tcpdump insists on changing user, which a user namespace forbids. So there a script of ours does
# the capturing, and tcpdump, which a second namespace makes a nobody, only reads it.
_THROUGH_TAP = (
    'python=$0 tap=$1 interface=$2; shift 2; "$python" -I -c "$tap" "$interface" | unshare --user "$@"'
)


@contextmanager
def capturing(
    node: Node, interface: str, direction: Literal["in", "out"], expression: str, in_hex: bool = False
) -> Iterator[Process]:
    """Give the capture once it is listening. Each packet is a line that starts with IP, then its bytes."""
    if node.rootless_python:
        assert direction == "out"
        tap = (files(__package__) / "packet_tap.py").read_text()
        argv = ["sh", "-c", _THROUGH_TAP, node.rootless_python, tap, interface, "tcpdump", "-r", "-"]
    else:
        argv = [
            "tcpdump",
            "-i",
            interface,
            "-Q",
            direction,
            "-p",
            "-Z",
            "root",
            "-s",
            "1500",
            "--immediate-mode",
        ]
    with node.start(*argv, *_PRINTING, "-x" if in_hex else "-A", expression) as capture:
        capture.await_output("listening on", _START_TIMEOUT_S)
        if "listening on" not in (said := capture.output()):
            raise TrialError(f"tcpdump cannot capture on the {node.name}: {' '.join(said.split())[-200:]}")
        yield capture
