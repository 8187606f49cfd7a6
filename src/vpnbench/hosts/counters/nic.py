"""A cloud's network card, and its count of the packets that passed the instance's allowance."""

import re

from vpnbench.nodes.node import End


def throttled_packets(end: End) -> int | None:
    """Packets that the card under this end queued or dropped; None if it keeps no such count."""
    card = end.host or end
    statistics = card.tools.attempt("ethtool", "-S", card.link_interface).output
    counts = re.findall(r"_allowance_exceeded: (\d+)", statistics)
    return sum(map(int, counts)) if counts else None
