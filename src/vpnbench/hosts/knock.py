"""Single packets to a port, watched at both ends. They show whether it is open, and from which address."""

import re
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network

from vpnbench.hosts.capture import capturing
from vpnbench.hosts.network import addresses, default_route
from vpnbench.nodes.node import End, Process, wait_until

# One packet, and another only after a second of silence: more would look like a scan.
_TRIES, _PATIENCE_S = 3, 1
_START_TIMEOUT_S = 10
# One cycle of one hop is one packet. mtr cuts the first TTL to the largest that it knows so far.
_ONE_PACKET = ("--max-ttl", 60, "--first-ttl", 60, "--report-cycles", 1, "--interval", "0.1")
_PRIVATE = tuple(map(IPv4Network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")))
_UDP, _UDP_HEADER, _TCP_HEADER = 17, 8, 20
_TCP_TIMESTAMP = re.compile(rb"\x08\x0a....\0\0\0\0", re.DOTALL)


@dataclass(frozen=True)
class Knocked:
    has_left: bool
    arrivals: set[str]  # The senders of all that looked like it, which may be anybody's.
    spoke: set[str]  # The spoke's addresses, after any NAT.
    stand_in: str | None  # What forwards the hub's port, if that puts its own address on everybody's packets.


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

        for _ in range(_TRIES):
            with spoke.tools.start(*mtr, "--bitpattern", pattern, "--psize", size, address) as sender:
                sender.await_output("x ", _START_TIMEOUT_S)  # The packet has left.
                if wait_until(lambda: look()[2] and has_passed(), _PATIENCE_S):
                    break
        has_left, arrivals, own = look()
    if own:
        stand_in = _on_the_hubs_side(spoke, hub, address, own)
    else:
        # A proxy dials again, so nothing of the spoke's packet is left.
        router = default_route(hub.tools) if arrivals and hub.tools.is_container else None
        stand_in = router.gateway if router and router.gateway in arrivals else None
    return Knocked(has_left, arrivals, set() if stand_in else own, stand_in)


def _on_the_hubs_side(spoke: End, hub: End, dialled: str, senders: set[str]) -> str | None:
    """Behind NAT, a sender that is the hub's neighbour or is private cannot be the spoke's own NAT."""
    hubs = addresses(hub.tools)
    if IPv4Address(dialled) in (one.ip for one in hubs):
        return None
    inside = [one.network for one in hubs]
    if not any(IPv4Address(dialled) in network for network in _PRIVATE):
        inside += _PRIVATE
    others = senders - {str(one.ip) for one in addresses(spoke.tools)}
    return next((one for one in others if any(IPv4Address(one) in network for network in inside)), None)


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
