"""Single packets to a port, watched at both ends. They show whether it is open, and from which address."""

import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import IPv4Address

from vpnbench.hosts.capture import capturing
from vpnbench.hosts.network import default_route, route_to
from vpnbench.nodes.node import End, Process, wait_until

# One packet, and another only after a second of silence: more would look like a scan.
_TRIES, _PATIENCE_S = 3, 1
_START_TIMEOUT_S = 10
# One cycle of one hop is one packet. mtr cuts the first TTL to the largest that it knows so far.
_ONE_PACKET = ("--max-ttl", 60, "--first-ttl", 60, "--report-cycles", 1, "--interval", "0.1")
_UDP, _UDP_HEADER, _TCP_HEADER = 17, 8, 20
_TCP_TIMESTAMP = re.compile(rb"\x08\x0a....\0\0\0\0", re.DOTALL)


@dataclass(frozen=True)
class Knocked:
    has_left: bool
    arrivals: set[str]  # The senders of all that looked like it, which may be anybody's.
    spoke: set[str]  # The spoke's addresses, after any NAT.
    stand_in: str | None  # The hub's own router or proxy, if that sent it on under its own address.


def knock(
    spoke: End,
    hub: End,
    address: str,
    protocol: str,
    ports: tuple[int, int],
    has_passed: Callable[[], object] = lambda: True,
) -> Knocked:
    """`ports` are the one that is dialled and the one that the hub sees."""
    # Nobody else knows these, so nobody else's packet is taken for the spoke's.
    pattern, size = 1 + secrets.randbelow(255), 100 + secrets.randbelow(400)
    shape = f"udp[20] = {pattern}" if protocol == "udp" else "tcp[tcpflags] & tcp-syn != 0"
    leaving = f"ip and {protocol} dst port {ports[0]} and dst host {address}"
    arriving = f"ip and {protocol} dst port {ports[1]} and {shape}"
    mtr = ("mtr", "--raw", "--no-dns", f"--{protocol}", "--port", ports[0], *_ONE_PACKET)
    with (
        capturing(hub.tools, hub.link_interface, "in", arriving, in_hex=True) as at_hub,
        capturing(spoke.tools, spoke.link_interface, "out", leaving, in_hex=True) as at_spoke,
    ):

        def look() -> tuple[bool, set[str], set[str]]:
            sent = {mark for packet in _packets(at_spoke) for mark in _marks(packet)}
            came = [(str(IPv4Address(packet[12:16])), _marks(packet)) for packet in _packets(at_hub)]
            return bool(sent), {one for one, _ in came}, {one for one, marks in came if marks & sent}

        router = default_route(hub.tools)
        gateway = router.gateway if router else None

        def is_settled() -> bool:
            _, arrivals, own = look()
            return bool((own or gateway in arrivals) and has_passed())

        for _ in range(_TRIES):
            with _sending(spoke, *mtr, "--bitpattern", pattern, "--psize", size, address):
                if wait_until(is_settled, _PATIENCE_S):
                    break
        has_left, arrivals, own = look()
    # The spoke may itself be the hub's router.
    if gateway in arrivals and gateway != route_to(spoke.tools, address).source and own <= {gateway}:
        return Knocked(has_left, arrivals, set(), gateway)
    return Knocked(has_left, arrivals, own, None)


@contextmanager
def _sending(spoke: End, *mtr: str | int) -> Iterator[None]:
    """The packet has left when the block begins."""
    with spoke.tools.start(*mtr) as sender:
        wait_until(lambda: "x " in sender.output() or sender.status() is not None, _START_TIMEOUT_S)
        yield


def _packets(capture: Process) -> Iterator[bytes]:
    for dump in re.findall(r"^IP .*\n((?:\s+0x\w+: .*\n)+)", capture.output(), re.MULTILINE):
        packet = bytes.fromhex(re.sub(r"0x\w+:", "", dump))
        # tcpdump may not have printed all of it yet.
        if len(packet) >= (length := int.from_bytes(packet[2:4])):
            yield packet[:length]


def _marks(packet: bytes) -> set[bytes]:
    """What NAT leaves alone. Some firewalls renumber TCP's bytes, and others its timestamps."""
    segment = packet[4 * (packet[0] & 0xF) :]
    if packet[9] == _UDP:
        return {segment[_UDP_HEADER:]}
    return {segment[4:8], *_TCP_TIMESTAMP.findall(segment[_TCP_HEADER:])}
