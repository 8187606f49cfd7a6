"""What a testbed tells a tunnel."""

from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network

from vpnbench.nodes.node import End


@dataclass(frozen=True)
class Wiring:
    """Where a tunnel runs. The hub listens on one port, and spokes may dial another through NAT."""

    hub: End
    spokes: tuple[End, ...]
    listen_port: int
    dial_address: str
    dial_port: int
    subnet: IPv4Network | IPv6Network
    link_mtu: int
    traffic_port: int  # A free TCP port for iperf3 inside the tunnel.
    pings_reach_hub: bool = True  # Over the bare link they may end at a NAT router.
    may_roam: bool = False  # Whether the run will change a spoke's address.
    passes_fragments: bool = True
    is_hub_exposed: bool = True  # Whether the bare link reaches every port of the hub, or only one.

    @property
    def ends(self) -> tuple[End, ...]:
        return (self.hub, *self.spokes)

    @property
    def dialled(self) -> str:
        """The hub's address and port, as a URL writes them."""
        address = f"[{self.dial_address}]" if ":" in self.dial_address else self.dial_address
        return f"{address}:{self.dial_port}"

    def inner_address(self, end: End) -> str:
        return str(self.subnet[1 + self.ends.index(end)])
