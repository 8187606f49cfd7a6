"""The request of `configs`. What the user typed goes into config files, so it is held to a narrow form."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Interface, IPv4Network, ip_address
from pathlib import Path

from vpnbench.config.given import Flags
from vpnbench.config.questions import parsed
from vpnbench.config.reading import Reading, reading_request
from vpnbench.errors import RefusalError
from vpnbench.tunnels.deployment import ROLES
from vpnbench.tunnels.wiring import SiteNetworks

_LABEL = r"(?!-)[a-z0-9-]{1,63}(?<!-)"
_HOST_NAME = re.compile(rf"(?=.{{1,253}}$)({_LABEL}\.)*(?!\d+$){_LABEL}")
_SHORTEST_PREFIX = 8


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
    reading = reading_request([flags["run"]], {})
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
    if _HOST_NAME.fullmatch(text.removesuffix(".")):
        return text
    try:
        address = ip_address(text.removeprefix("[").removesuffix("]") if "%" not in text else "")
    except ValueError:
        raise ValueError(
            f"{given!r} is not a host's name or address; write it like vpn.example.com, with no user or port"
        ) from None
    if address.is_unspecified or address.is_multicast or address.is_loopback:
        raise ValueError(f"no spoke can dial {address}; give the hub's public address or name")
    return str(address)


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
    return written.network
