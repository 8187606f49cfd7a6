"""Find out whether TCP's full-size packets get from site to site. The hosts' MTU is larger than the tunnel's,
so they do only if the gateways clamp the segment size, or the hosts hear that their packets are too big."""

from contextlib import ExitStack

from vpnbench.hosts.counters.sockets import COMMAND, Sockets
from vpnbench.model.link import TCP_AND_IP_HEADERS
from vpnbench.nodes.node import wait_until
from vpnbench.tunnels.tunnel import Tunnel
from vpnbench.workloads.load import Direction, Path
from vpnbench.workloads.tools.stream import DIRECTION_FLAGS
from vpnbench.workloads.tools.transfer import Transfer, spawning_into

_WAYS: dict[Direction, str] = {"up": "spoke's site to the hub's", "down": "hub's site to the spoke's"}
_SMALL_SEGMENT = 400
_BLOCK_BYTES = 32_768
_ENOUGH_BYTES = 4000  # More than iperf3's control connection sends, and than a block's short last segment.
_PATIENCE_S, _PATIENCE_ROUND_TRIPS = 3, 20


def black_hole(tunnel: Tunnel, path: Path) -> str:
    """Name it and its cure, if TCP hangs with the hosts' own segment size and flows with a small one."""
    for direction, way in _WAYS.items():
        # Lost handshakes can use up one try, so it must hang again after the small packets have passed.
        tries = ((), ("--set-mss", _SMALL_SEGMENT), ())
        if all(_flows(path, direction, *options) == bool(options) for options in tries):
            mss = tunnel.mtu - TCP_AND_IP_HEADERS
            if tunnel.clamped_mss:
                cure = "lower the target's `mtu` or `mss`"
            else:
                how = "" if tunnel.is_out_of_sight else " (`clamp = true`)"
                cure = (
                    f"clamp TCP's MSS to {mss} on the gateways{how}, "
                    'or let ICMP "fragmentation needed" reach the hosts'
                )
            hanging = f"TCP connects and then hangs from the {way}, though it flows in small packets"
            return f"MTU black hole: {hanging}; {cure}"
    return ""


def _flows(path: Path, direction: Direction, *options: str | int) -> bool:
    sender, which = path.sender(direction)
    # A host that has learnt the path's MTU, as from our own pings, asks for small packets for ten minutes.
    for host in (path.spoke, path.hub):
        host.attempt("ip", "-4", "route", "flush", "cache")
    with ExitStack() as made:

        def has_flowed() -> bool:
            transfer.check()
            sockets = Sockets(sender.attempt(*COMMAND, which, quiet=True).output)
            return sockets.total("bytes_acked") > _ENOUGH_BYTES

        pace = ("--time", 600, "--bitrate", "200K", "--length", _BLOCK_BYTES)
        transfer = Transfer(path, spawning_into(made), 1, *pace, *DIRECTION_FLAGS[direction], *options)
        return wait_until(has_flowed, _PATIENCE_S + _PATIENCE_ROUND_TRIPS * path.rtt_s)
