"""The user's own WireGuard client config, brought up without wg-quick's routes, DNS and hooks."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface, IPv4Network, ip_interface, ip_network

from vpnbench.errors import RefusalError
from vpnbench.hosts.network import addresses
from vpnbench.model.plan import Target
from vpnbench.nodes.node import Node
from vpnbench.tunnels.settings import (
    ADDRESS,
    CONFIG,
    MTU,
    SERVER,
)
from vpnbench.tunnels.users_config import already_up_refusal, read_public_lines, refuse_if_default
from vpnbench.tunnels.wireguard import WireGuard

_PUBLIC = "^[[:space:]]*(Address|AllowedIPs|MTU|Endpoint)[[:space:]]*="
# What `wg setconf` knows, less the port and the mark, which may be taken. The keys never leave the spoke.
_STRIP = (
    "tr -d '\\r\\357\\273\\277' <\"$0\" | "
    "grep -iE '^[[:space:]]*(\\[|(PrivateKey|PublicKey|PresharedKey|AllowedIPs|Endpoint)[[:space:]]*=)' | "
    "sed '/^[[:space:]]*[Ee]ndpoint/a PersistentKeepalive = 25' >\"$1\""
)


@dataclass(frozen=True)
class _Client:
    address: IPv4Interface
    far_address: str
    mtu: int | None


class WireGuardConfig(WireGuard):
    config_setting = "wg_conf"
    settings = (MTU, CONFIG, ADDRESS, SERVER)

    @classmethod
    def vet(cls, target: Target, spoke: Node) -> None:
        client = _read(target, spoke)
        if any(own.ip == client.address.ip for own in addresses(spoke)):
            raise already_up_refusal(target)

    def _connect(self) -> None:
        spoke = self.wiring.spokes[0]
        client = _read(self.target, spoke.node)
        self.far_address, self.mtu = client.far_address, self._fixed_mtu or client.mtu or self.mtu
        config = self._put(spoke, "wg.conf", "")
        spoke.node.run("sh", "-c", _STRIP, str(CONFIG.of(self.target)), config, label="copy the config")
        self._raise_interface(spoke, f"{client.address.ip}/32")
        self.dial(spoke)
        spoke.node.run("ip", "route", "add", f"{self.far_address}/32", "dev", self._interfaces[spoke])
        self.await_connection(spoke)


def _read(target: Target, spoke: Node) -> _Client:
    values: dict[str, list[str]] = {"address": [], "allowedips": [], "mtu": [], "endpoint": []}
    for line in read_public_lines(target, spoke, _PUBLIC):
        key, _, value = line.partition("#")[0].partition("=")
        values[key.strip().lower()] += filter(None, re.split(r"[,\s]+", value))
    try:
        allowed = [ip_network(text, strict=False) for text in values["allowedips"]]
        own = [a for a in map(ip_interface, values["address"]) if isinstance(a, IPv4Interface)]
        mtu = int(values["mtu"][0]) if values["mtu"] else None
    except ValueError as error:
        raise RefusalError(f"{CONFIG.of(target)}: {error}.", "Mend that line.") from None
    refuse_if_default(target, allowed, "AllowedIPs")
    if not own or not values["endpoint"]:
        raise RefusalError(
            f"{CONFIG.of(target)} lacks an IPv4 Address or an Endpoint.", "Name a client's config."
        )
    routed = [network for network in allowed if isinstance(network, IPv4Network)]
    far = ADDRESS.of(target) or _guess_far_end(own[0], routed)
    if not far or not any(far in network for network in routed):
        raise RefusalError(
            f"{CONFIG.of(target)}: the far end's address is unknown, or outside its AllowedIPs.",
            "Set WG_CONF_ADDRESS, or the target's `address`.",
        )
    return _Client(own[0], str(far), mtu)


def _guess_far_end(own: IPv4Interface, routed: list[IPv4Network]) -> IPv4Address | None:
    """By custom the server is the one allowed host, or the first of the tunnel's subnet."""
    near = [network for network in routed if own.ip in network] or routed
    return next((host for host in near[0].hosts() if host != own.ip), None) if len(near) == 1 else None
