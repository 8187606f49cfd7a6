"""Find out whether TCP's full-size packets get from site to site. The hosts' MTU is larger than the tunnel's,
so they do only if the gateways clamp the segment size, or the hosts hear that their packets are too big."""

from contextlib import ExitStack

from vpnbench.hosts.sockets import COMMAND, Sockets
from vpnbench.model.link import TCP_AND_IP_HEADERS
from vpnbench.model.trial import HANGING_TCP
from vpnbench.nodes.node import Node, Process, wait_until
from vpnbench.tunnels.tunnel import Tunnel
from vpnbench.workloads.load import Path
from vpnbench.workloads.transfer import Transfer

_SMALL_SEGMENT = 400
_BLOCK_BYTES = 32_768
_ENOUGH_BYTES = 4000  # More than iperf3's control connection sends, and than a block's short last segment.
_PATIENCE_S, _PATIENCE_ROUND_TRIPS = 3, 20


def black_hole(tunnel: Tunnel, path: Path) -> str:
    """Name it and its cure, if TCP hangs with the hosts' own segment size and flows with a small one."""
    for is_up, way in ((True, "spoke's site to the hub's"), (False, "hub's site to the spoke's")):
        # Lost handshakes can use up one try, so it must hang again after the small packets have passed.
        tries = ((), ("--set-mss", _SMALL_SEGMENT), ())
        if all(_flows(path, is_up, *options) == bool(options) for options in tries):
            mss = tunnel.mtu - TCP_AND_IP_HEADERS
            if tunnel.clamped_mss:
                cure = "lower the target's `mtu` or `mss`"
            else:
                how = "" if tunnel.is_out_of_sight else " (`clamp = true`)"
                cure = (
                    f"clamp TCP's MSS to {mss} on the gateways{how}, "
                    'or let ICMP "fragmentation needed" reach the hosts'
                )
            return f"{HANGING_TCP} from the {way}, though it flows in small packets; {cure}"
    return ""


def _flows(path: Path, is_up: bool, *options: str | int) -> bool:
    sender, which = (
        (path.spoke, f"dport = :{path.port}") if is_up else (path.hub, f"sport = :{path.listen_port}")
    )
    # A host that has learnt the path's MTU, as from our own pings, asks for small packets for ten minutes.
    for host in (path.spoke, path.hub):
        host.attempt("ip", "-4", "route", "flush", "cache")
    with ExitStack() as made:

        def spawn(_: str, node: Node, *argv: str | int) -> Process:
            return made.enter_context(node.start(*argv))

        def has_flowed() -> bool:
            transfer.check()
            sockets = Sockets(sender.attempt(*COMMAND, which, quiet=True).output)
            return sockets.total("bytes_acked") > _ENOUGH_BYTES

        pace = ("--time", 600, "--bitrate", "200K", "--length", _BLOCK_BYTES)
        transfer = Transfer(path, spawn, 1, *pace, *(() if is_up else ("--reverse",)), *options)
        return wait_until(has_flowed, _PATIENCE_S + _PATIENCE_ROUND_TRIPS * path.rtt_s)
