"""Prove that traffic takes the path that a trial is named after."""

import re
import secrets
from collections.abc import Sequence
from contextlib import ExitStack

from vpnbench.errors import TrialError
from vpnbench.hosts.capture import capturing
from vpnbench.hosts.counters.netstat import Netstat
from vpnbench.hosts.network import Counters
from vpnbench.model.link import Link
from vpnbench.model.run import MarkerProof
from vpnbench.model.trial import Evidence
from vpnbench.nodes.node import wait_until
from vpnbench.tunnels.tunnel import Tunnel
from vpnbench.workloads.load import Direction, Path
from vpnbench.workloads.tools.transfer import Transfer, spawning_into

FORWARDED = "forwarded"
_CAPTURE_TIMEOUT_S = 10
_SHOWN_AS = {"udp": "UDP", "tcp": "tcp [1-9]"}


def weigh(tunnel: Counters | None, link: Counters, direction: Direction, received_bytes: int) -> Evidence:
    """From what the tunnel's own counters and the link's moved by, at a spoke."""
    return Evidence(
        received_bytes=received_bytes,
        tunnel_bytes=None if tunnel is None else _carried(tunnel, direction),
        link_bytes=_carried(link, direction),
    )


def forwarded_bytes(hub: Netstat | None, spoke: Netstat, direction: Direction) -> int:
    """The lesser of what the gateways' kernels passed between their sites and the tunnel.

    A proxy on a gateway would move the same bytes, but its kernel would count no forwarded packet."""
    sides = [(spoke, Counters(spoke.site_received_bytes, spoke.site_sent_bytes))]
    sides += [(hub, Counters(hub.site_sent_bytes, hub.site_received_bytes))] if hub else []
    return min(_carried(moved, direction) if gateway.forwarded_packets else 0 for gateway, moved in sides)


def _carried(moved: Counters, direction: Direction) -> int:
    """`sent` is towards the hub."""
    return moved.sent * (direction != "down") + moved.received * (direction != "up")


def summed(each: Sequence[Evidence]) -> Evidence:
    def total(field: str) -> int | None:
        counts = [getattr(one, field) for one in each]
        return None if None in counts else sum(counts)

    return Evidence.model_validate({field: total(field) for field in Evidence.model_fields})


def counter_fault(evidence: Evidence) -> str:
    counts = {
        "tunnel": evidence.tunnel_bytes,
        "link": evidence.link_bytes,
        "gateways": evidence.forwarded_bytes,
    }
    for carrier, carried in counts.items():
        if carried is not None and carried < evidence.received_bytes:
            return (
                f"traffic bypassed the {carrier}: {evidence.received_bytes:,} bytes arrived, "
                f"but the {carrier} counted only {carried:,}"
            )
    return ""


def counter_checks(evidence: Evidence) -> list[str]:
    counts = {
        "tunnel counters": evidence.tunnel_bytes,
        "link counters": evidence.link_bytes,
        FORWARDED: evidence.forwarded_bytes,
    }
    return [check for check, count in counts.items() if count is not None]


def marker_checks(proof: MarkerProof, tunnel: Tunnel) -> list[str]:
    if tunnel.is_out_of_sight:
        return ["marker arrived"]
    return ["marker", *(["tunnel packets"] if proof.tunnel_packets else [])]


def send_marker(tunnel: Tunnel, link: Link, path: Path) -> MarkerProof:
    """Send a marker to the workloads' own server, and look for it in what leaves the spoke."""
    marker = f"vpnbench-marker-{secrets.token_hex(8)}"
    wiring, spoke = tunnel.wiring, tunnel.wiring.spokes[0]
    with ExitStack() as made:
        spawn = spawning_into(made)
        # Outgoing only: kernel ESP shows an incoming packet a second time, decrypted, on the same interface.
        wanted = (
            f"port {wiring.dial_port} or tcp port {path.port} or icmp or icmp6 or ip6 proto 4 or ip6 proto 41"
        )
        if tunnel.target.is_users:
            # Its ports are unknown. Other TCP is left out: it holds others' text, and this capture's.
            wanted = f"tcp port {path.port} or ((ip or ip6) and not tcp)"
        capture = made.enter_context(capturing(spoke.tools, spoke.link_interface, "out", wanted))
        try:
            _, server = Transfer(
                path, spawn, 0.1, "--bytes", 512, "--length", 512, "--extra-data", marker
            ).finish()
        except TrialError as fault:
            if tunnel.target.is_direct or "unable to connect" not in str(fault):
                raise
            raise TrialError(
                f"pings pass through the tunnel, but TCP port {path.port} does not ({fault}); in the "
                f"{path.hub.name}'s firewall, allow that port to {path.address} from inside the tunnel"
            ) from None
        # A capture that shows this last packet has shown all before it.
        last = f"end-{secrets.token_hex(2)}"
        spawn(
            "last",
            spoke.tools,
            "ping",
            "-n",
            "-c",
            1,
            "-I",
            spoke.link_interface,
            "-p",
            last.encode().hex(),
            path.address if tunnel.is_out_of_sight else wiring.dial_address,
        )
        is_whole = wait_until(lambda: last in capture.output(), _CAPTURE_TIMEOUT_S)
        capture.stop()
        seen = capture.output()
    if not is_whole or re.search(r"^[1-9]\d* packets? dropped by kernel", seen, re.MULTILINE):
        raise TrialError(
            "the capture of the link lost packets, so it proves nothing; is the spoke overloaded?"
        )
    tunnel_packets = len(
        re.findall(
            rf"^IP6? \S+ > \S+\.{wiring.dial_port}: {_SHOWN_AS[tunnel.protocol_of(tunnel.target)]}",
            seen,
            re.MULTILINE,
        )
    )
    encrypts = tunnel.target.encrypted if tunnel.target.is_users else bool(tunnel.ciphers)
    proof = MarkerProof(
        target=tunnel.target.name,
        link=link.name,
        arrived=server.extra_data == marker,
        captured_packets=len(re.findall(r"^IP6? \S+ > \S+: ", seen, re.MULTILINE)),
        tunnel_packets=None if tunnel.target.is_users else tunnel_packets if encrypts else 0,
        marker_on_link=marker in seen,
    )
    # A host's own network is in the clear: only its gateway encrypts.
    proof.fault = _marker_fault(proof, encrypts and not tunnel.is_out_of_sight)
    return proof


def _marker_fault(proof: MarkerProof, encrypts: bool) -> str:
    if not proof.arrived:
        return "the marker did not arrive at the hub's iperf3; both ends need iperf3 3.6 or later"
    if not encrypts:
        return "" if proof.marker_on_link else "traffic bypassed the link: its capture lacks the marker"
    if proof.marker_on_link:
        return "traffic bypassed the tunnel: the marker crossed the link unencrypted"
    return (
        "" if proof.tunnel_packets != 0 else "traffic bypassed the link: its capture holds no tunnel packet"
    )
