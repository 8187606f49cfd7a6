"""Single packets to a port, which a capture can tell from any other."""

import re
from collections.abc import Collection
from contextlib import ExitStack

from vpnbench.hosts.capture import capturing
from vpnbench.nodes.node import Node, Process, wait_until

# One packet, and another only after a second of silence: more would look like a scan.
TRIES, PATIENCE_S = 3, 1
_START_TIMEOUT_S = 10
# One cycle of one hop is one packet. mtr cuts the first TTL to the largest that it knows so far.
_ONE_PACKET = ("--max-ttl", 60, "--first-ttl", 60, "--report-cycles", 1, "--interval", "0.1", "--psize", 100)
_PATTERN = 118
IS_KNOCK = {"udp": f"udp[20] = {_PATTERN}", "tcp": "tcp[tcpflags] & tcp-syn != 0"}


def knock(node: Node, address: str, protocol: str, port: int) -> Process:
    """The packet has left when this returns. Leave the process's block to end it."""
    mtr = ("mtr", "--raw", "--no-dns", f"--{protocol}", "--port", port, "--bitpattern", _PATTERN)
    sender = node.start(*mtr, *_ONE_PACKET, address)
    wait_until(lambda: "x " in sender.output() or sender.status() is not None, _START_TIMEOUT_S)
    return sender


def sources(capture: str) -> list[str]:
    return re.findall(r"^IP ([\d.]+)\.\d+ > ", capture, re.MULTILINE)


def seen_as(spoke: Node, hub: Node, interface: str, address: str, udp_ports: Collection[int]) -> set[str]:
    """The spoke's addresses as they reach the hub, after any NAT; none if these ports are shut on the way."""
    arriving = f"({' or '.join(f'udp dst port {port}' for port in udp_ports)}) and {IS_KNOCK['udp']}"
    with capturing(hub, interface, "in", arriving) as capture, ExitStack() as made:
        for _ in range(TRIES):
            for port in udp_ports:
                made.enter_context(knock(spoke, address, "udp", port))
            if wait_until(lambda: sources(capture.output()), PATIENCE_S):
                break
        return set(sources(capture.output()))
