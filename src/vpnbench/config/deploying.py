"""The request of `configs`. What the user typed goes into config files, so it is held to a narrow form."""

import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Interface, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from pathlib import Path

from vpnbench.config.given import Flags, parsed
from vpnbench.config.reading import Reading, reading_request
from vpnbench.errors import RefusalError
from vpnbench.tunnels.deployment import ROLES
from vpnbench.tunnels.wiring import SiteNetworks

_LABEL = r"(?!-)[a-z0-9-]{1,63}(?<!-)"
_HOST_NAME = re.compile(rf"(?=.{{1,253}}$)({_LABEL}\.)*(?!\d+$){_LABEL}")
_SHORTEST_PREFIX = 8
_OWN_NAME = re.compile(r"local|(.+\.)?(ip6-)?(localhost[46]?|loopback)(\.localdomain[46]?)?")
# No router passes these on.
_UNROUTED = {
    ip_network(network): kind
    for kind, networks in {
        "reserved": ("0.0.0.0/8", "240.0.0.0/4", "::/128"),
        "for a machine's own loopback": ("127.0.0.0/8", "::1/128"),
        "link-local": ("169.254.0.0/16", "fe80::/10"),
        "for multicast": ("224.0.0.0/4", "ff00::/8"),
    }.items()
    for network in networks
}
_PUBLIC = "give the hub's public address or name"


@dataclass(frozen=True)
class ConfigsRequest:
    reading: Reading
    target: str | None
    hub_address: str
    site_networks: SiteNetworks | None
    out: Path


def configs_request(flags: Flags) -> ConfigsRequest:
    hub_address = parsed("--hub-address", flags["hub_address"], _host)
    site_networks = _site_networks(flags, hub_address)
    reading = reading_request([flags["run"]] if flags.get("run") else [], {})
    return ConfigsRequest(reading, flags.get("target"), hub_address, site_networks, Path(flags["out"]))


def _site_networks(flags: Flags, hub_address: str) -> SiteNetworks | None:
    given = {f"--{role}-net": flags.get(f"{role}_net") for role in ROLES}
    networks = {flag: parsed(flag, ",".join(texts), _network) for flag, texts in given.items() if texts}
    if not networks:
        return None
    if len(networks) == 1:
        raise RefusalError(
            f"{next(iter(networks))} names one site, and a tunnel joins two.",
            "Give both --hub-net and --spoke-net, or neither for a tunnel between the two hosts alone.",
        )
    hub, spoke = networks.values()
    if hub.overlaps(spoke):
        raise RefusalError(
            f"--hub-net {hub} and --spoke-net {spoke} overlap, so no route could tell them apart.",
            "Renumber one of the sites.",
        )
    for flag, network in networks.items():
        if re.fullmatch(r"[\d.]+", hub_address) and ip_address(hub_address) in network:
            raise RefusalError(
                f"--hub-address {hub_address} is inside {flag}, and must be reached outside the tunnel.",
                "Give the address that the hub has on the link between the sites: its public one.",
            )
    return hub, spoke


def _host(given: str) -> str:
    text = given.strip().lower()
    if _OWN_NAME.fullmatch(text.removesuffix(".")):
        raise ValueError(f"no spoke can dial {text}, which on the spoke is the spoke itself; {_PUBLIC}")
    if _HOST_NAME.fullmatch(text.removesuffix(".")):
        # A resolver reads a name such as 0x7f000001 as a number.
        with suppress(OSError):
            return _host(socket.inet_ntoa(socket.inet_aton(text)))
        return text
    try:
        address = ip_address(text.removeprefix("[").removesuffix("]") if "%" not in text else "")
    except ValueError:
        raise ValueError(
            f"{given!r} is not a host's name or address; write it like vpn.example.com, with no user or port"
        ) from None
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    if why := _why_unrouted(ip_network(address)):
        raise ValueError(f"no spoke can dial {address}, since {why}; {_PUBLIC}")
    return str(address)


def _why_unrouted(network: IPv4Network | IPv6Network) -> str:
    return next((f"{block} is {kind}" for block, kind in _UNROUTED.items() if block.overlaps(network)), "")


def _network(given: str) -> IPv4Network:
    if "," in given:
        raise ValueError("a site has one network here; give one that covers all of its subnets")
    try:
        written = IPv4Interface(given.strip() if "/" in given else "")
    except ValueError:
        raise ValueError(f"{given!r} is not one IPv4 network; write it like 192.168.1.0/24") from None
    if written.ip != written.network.network_address:
        raise ValueError(f"{written} is a host's address; its network is {written.network}")
    if written.network.prefixlen < _SHORTEST_PREFIX:
        raise ValueError(f"{written} is wider than any site; give a /{_SHORTEST_PREFIX} or less")
    if why := _why_unrouted(written.network):
        raise ValueError(f"no site can have {written}, since {why}; give a network like 192.168.1.0/24")
    return written.network
