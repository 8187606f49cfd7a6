"""Find out, in seconds, whether a spoke's packets reach a port on the hub, and if not, where they stop."""

from dataclasses import dataclass

from vpnbench.hosts.capture import capturing
from vpnbench.hosts.knock import IS_KNOCK, PATIENCE_S, TRIES, knock, sources
from vpnbench.hosts.network import default_route, snmp_counter
from vpnbench.nodes.node import wait_until
from vpnbench.tunnels.wiring import Wiring

# Nothing listens yet, so the kernel's count of packets turned away shows that they passed the hub's firewall.
_TURNED_AWAY = {"udp": ("Udp", "NoPorts"), "tcp": ("Tcp", "OutRsts")}


@dataclass(frozen=True)
class PortReport:
    port: str
    fault: str = ""
    remedy: str = ""
    is_proxied: bool = False


def probe_port(wiring: Wiring, protocol: str) -> PortReport:
    hub, spoke, address = wiring.hub, wiring.spokes[0], wiring.dial_address
    port = f"{protocol.upper()} port {wiring.dial_port}"
    leaving = f"{protocol} dst port {wiring.dial_port} and dst host {address}"
    arriving = f"{protocol} dst port {wiring.listen_port} and {IS_KNOCK[protocol]}"
    before = snmp_counter(hub.tools, *_TURNED_AWAY[protocol])
    with (
        capturing(hub.tools, hub.link_interface, "in", arriving) as at_hub,
        capturing(spoke.tools, spoke.link_interface, "out", leaving) as at_spoke,
    ):

        def has_passed() -> bool:
            return (
                bool(sources(at_hub.output())) and snmp_counter(hub.tools, *_TURNED_AWAY[protocol]) > before
            )

        def passes() -> bool:
            with knock(spoke.tools, address, protocol, wiring.dial_port):
                return wait_until(has_passed, PATIENCE_S)

        is_open = any(passes() for _ in range(TRIES))
        senders, has_left = sources(at_hub.output()), bool(sources(at_spoke.output()))
    if is_open:
        # Docker's own NAT keeps the spoke's address. Its proxy dials again, from the bridge.
        gateway = default_route(hub.tools) if hub.tools.is_container else None
        return PortReport(port, is_proxied=bool(gateway and gateway.gateway in senders))
    if senders:
        return PortReport(
            port, f"{port} reaches the hub, whose own firewall drops it", "Allow it in, on the hub."
        )
    if not has_left:
        return PortReport(
            port, f"{port} is blocked by the spoke's own firewall", "Allow it out, on the spoke."
        )
    remedy = (
        "Open it on the hub's side: allow it in that firewall or security group, and forward it on any "
        "NAT router. "
        f"If {address} is not the hub's public address, set HUB_ADDRESS."
    )
    return PortReport(port, f"{port} leaves the spoke for {address}, but does not reach the hub", remedy)
