"""A wire like a real one, and its rate, delay and loss, on interfaces that vpnbench made."""

from collections.abc import Sequence

from vpnbench.errors import RefusalError
from vpnbench.model.link import ETHERNET_HEADER, ETHERNET_MTU, Link
from vpnbench.model.units import plain_number
from vpnbench.nodes.node import Node

_SHORTEST_QUEUE_S = 0.02
# Tokens for this long cover a late timer on a busy host, so that the rate is still met.
_BURST_S = 0.005
_LOSS_STEPS = 10**8
_SMALLEST_FRAME = 64
_UNLIMITED_RATE_BPS = 100e9
_BUNDLING = ("tso", "tx-udp-segmentation", "tx-gso-list")


def check_support(node: Node, interface: str, link: Link) -> None:
    """Try each part of a link on an idle interface."""
    if link.delay_ms and not _can_add_queue(node, interface, "netem", "delay", "1ms"):
        raise RefusalError(
            f"the {node.name}'s kernel has no netem, so it cannot emulate the delay of link {link.name!r}.",
            "Run `modprobe sch_netem` (on Fedora, install kernel-modules-extra first), "
            "or leave out delay and jitter: rate and loss work without it.",
        )
    if link.rate_bps and not _can_add_queue(node, interface, *_token_bucket(link)):
        raise RefusalError(
            f"link {link.name!r} has a rate, which needs tbf, and the {node.name}'s kernel has none.",
            "Run `modprobe sch_tbf`.",
        )
    if link.loss_pct and not (tried := node.attempt("nft", "--check", _loss_rules([interface], link))).ok:
        raise RefusalError(
            f"link {link.name!r} has loss, which needs nftables: {tried.errors.partition(chr(10))[0]}",
            "Run `modprobe -a nf_tables nft_numgen`.",
        )


def act_as_wire(node: Node, *interfaces: str) -> None:
    """Split offloaded bundles as they leave. A veth would pass them whole, which no real wire does."""
    for interface in interfaces:
        for feature in _BUNDLING:
            # Older kernels lack some of these features.
            node.attempt("ethtool", "-K", interface, feature, "off")


def act_as_card(node: Node, interface: str) -> None:
    """A host's end of a wire. Like a real card it joins what arrives, if its peer acts as a wire."""
    act_as_wire(node, interface)
    node.attempt("ethtool", "-K", interface, "gro", "on")


def shape(node: Node, link: Link, sides: Sequence[str]) -> None:
    """On a router's two interfaces, queue what leaves and drop a share of what arrives."""
    for interface in sides:
        node.attempt("tc", "qdisc", "delete", "dev", interface, "root")
        add = ("tc", "qdisc", "add", "dev", interface)
        if link.delay_ms:
            node.run(*add, "root", "handle", "1:", *_delay_line(link))
        if link.rate_bps:
            node.run(*add, *(("parent", "1:1") if link.delay_ms else ("root",)), *_token_bucket(link))
    node.attempt("nft", "delete table netdev vpnbench")
    if link.loss_pct:
        node.run("nft", _loss_rules(sides, link))


def queue_bytes(link: Link) -> int:
    """One bandwidth-delay product, which lets a single TCP flow fill the link, and never very little."""
    round_trip_s = max(2 * link.delay_ms / 1000, _SHORTEST_QUEUE_S)
    return max(round((link.rate_bps or 0) / 8 * round_trip_s), 16 * _frame(link))


def _frame(link: Link) -> int:
    return (link.mtu or ETHERNET_MTU) + ETHERNET_HEADER


def _token_bucket(link: Link) -> tuple[str, ...]:
    rate = link.rate_bps or 0
    burst = max(round(rate / 8 * _BURST_S), 2 * _frame(link))
    return ("tbf", "rate", f"{rate:.0f}bit", "burst", str(burst), "limit", str(queue_bytes(link)))


def _delay_line(link: Link) -> tuple[str, ...]:
    # It must hold every packet in flight: only the token bucket behind it may drop.
    in_flight = _UNLIMITED_RATE_BPS / 8 * (link.delay_ms + link.jitter_ms) / 1000 / _SMALLEST_FRAME
    delay = (f"{plain_number(link.delay_ms)}ms", f"{plain_number(link.jitter_ms)}ms")
    # With a rate of its own, netem keeps packets in order whatever their jitter.
    in_order = ("rate", f"{_UNLIMITED_RATE_BPS:.0f}bit") if link.jitter_ms else ()
    overtaking = ("reorder", f"{plain_number(link.reorder_pct)}%") if link.reorder_pct else ()
    return ("netem", "limit", str(max(round(in_flight), 10_000)), "delay", *delay, *overtaking, *in_order)


def _loss_rules(interfaces: Sequence[str], link: Link) -> str:
    share = max(round(link.loss_pct / 100 * _LOSS_STEPS), 1)
    # iperf3 opens a UDP test with one 4-byte packet each way, and hangs if either is lost.
    return dropping(
        "vpnbench", interfaces, f"numgen random mod {_LOSS_STEPS} < {share}", "udp length 12 accept; "
    )


def dropping(table: str, interfaces: Sequence[str], which: str = "", sparing: str = "") -> str:
    """Rules that drop IP packets as they arrive. ARP and its IPv6 twin pass: they belong to the wire."""
    chains = (
        f"chain drop{number} {{ type filter hook ingress device {interface} priority 0; "
        "icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept; "
        f"{sparing}meta protocol {{ ip, ip6 }} {which} drop; }};"
        for number, interface in enumerate(interfaces)
    )
    return f"table netdev {table} {{ {' '.join(chains)} }}"


def _can_add_queue(node: Node, interface: str, *queue: str) -> bool:
    added = node.attempt("tc", "qdisc", "add", "dev", interface, "root", *queue).ok
    node.attempt("tc", "qdisc", "delete", "dev", interface, "root")
    return added
