"""Find out, in seconds, whether a spoke's packets reach a port on the hub, and if not, where they stop."""

from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import IPv4Address

from vpnbench.hosts.knock import Knocked, knock
from vpnbench.hosts.network import default_route, snmp_counter
from vpnbench.model.machines import GIVING_SPOKE_ADDRESS
from vpnbench.tunnels.wiring import Wiring

# Nothing listens yet, so the kernel's count of packets turned away shows that they passed the hub's firewall.
_TURNED_AWAY = {"udp": ("Udp", "NoPorts"), "tcp": ("Tcp", "OutRsts")}


@dataclass(frozen=True)
class PortReport:
    port: str
    fault: str = ""
    remedy: str = ""
    is_proxied: bool = False
    senders: Collection[str] = ()  # Whom the hub must admit there.


def probe_port(wiring: Wiring, protocol: str, is_bare: bool) -> PortReport:
    hub, address = wiring.hub, wiring.dial_address
    port = f"{protocol.upper()} port {wiring.dial_port}"
    before = snmp_counter(hub.tools, *_TURNED_AWAY[protocol])

    def has_passed() -> bool:
        return snmp_counter(hub.tools, *_TURNED_AWAY[protocol]) > before

    ports = (wiring.dial_port, wiring.listen_port)
    seen = knock(wiring.spokes[0], hub, address, protocol, ports, has_passed)
    if seen.arrivals and has_passed():
        return _open_port(wiring, port, seen, is_bare)
    if seen.arrivals:
        return PortReport(
            port, f"{port} reaches the hub, whose own firewall drops it", "Allow it in, on the hub."
        )
    if not seen.has_left:
        return PortReport(
            port, f"{port} is blocked by the spoke's own firewall", "Allow it out, on the spoke."
        )
    remedy = (
        "Open it on the hub's side: allow it in that firewall or security group, and forward it on any "
        "NAT router. "
        f"If {address} is not the hub's public address, set HUB_ADDRESS."
    )
    return PortReport(port, f"{port} leaves the spoke for {address}, but does not reach the hub", remedy)


def _open_port(wiring: Wiring, port: str, seen: Knocked, is_bare: bool) -> PortReport:
    # Docker's own NAT keeps the spoke's address. Its proxy dials again, from the bridge.
    bridge = default_route(wiring.hub.tools) if seen.stand_in and wiring.hub.tools.is_container else None
    is_proxied = bool(bridge and bridge.gateway == seen.stand_in)
    is_given = any(IPv4Address(one) in given for one in seen.arrivals for given in wiring.admitted or ())
    if seen.spoke or is_given:
        return PortReport(port, is_proxied=is_proxied, senders=seen.spoke)
    if not seen.stand_in:
        fault = f"the spoke's packets to {port} cannot be told from others', so the hub keeps it closed"
        return PortReport(port, f"{fault}; {GIVING_SPOKE_ADDRESS}")
    # A VPN serves nobody who lacks this run's keys, but the bare link's servers would serve anybody.
    if not is_bare:
        return PortReport(port, is_proxied=is_proxied, senders=[seen.stand_in])
    fault = (
        f"everybody's packets to {port} reach the hub from {seen.stand_in}, so it keeps that port closed; "
        f"let a firewall in front of it admit only the spoke, and set SPOKE_ADDRESS={seen.stand_in}"
    )
    return PortReport(port, fault, is_proxied=is_proxied)
