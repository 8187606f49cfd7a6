"""The user's own WireGuard client config, brought up without wg-quick's routes, DNS and hooks."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Interface, IPv4Network, ip_interface, ip_network

from vpnbench.errors import RefusalError, unknown
from vpnbench.hosts.network import interface_with
from vpnbench.model.plan import Target
from vpnbench.nodes.node import Node
from vpnbench.tunnels.own.config import (
    AS_TEXT,
    UsersConfig,
    already_up_refusal,
    endpoint_addresses,
    public_lines,
    server_refusal,
)
from vpnbench.tunnels.own.far_end import routing_obstacle
from vpnbench.tunnels.settings import CONFIG
from vpnbench.tunnels.wireguard import WireGuard

_KEYS = {
    "interface": (
        *("PrivateKey", "Address", "MTU", "DNS", "ListenPort", "FwMark", "Table", "SaveConfig"),
        *("PreUp", "PostUp", "PreDown", "PostDown"),
    ),
    "peer": ("PublicKey", "PresharedKey", "AllowedIPs", "Endpoint", "PersistentKeepalive"),
}
# Of a key it tells only whether it is well formed: `wg` would print one that is not. Hooks may hold secrets.
_PUBLIC = r"""
s/#.*//; s/[[:space:]]//g
/^$|^\[[a-z]*\]$|^(Address|AllowedIPs|MTU|Endpoint)=/Ib
\%^[A-Za-z]{1,24}=[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$%{ s/=.*/=valid/; b; }
/^[A-Za-z][A-Za-z0-9]{0,23}=/{ s/=.*/=/; b; }
s/.*/?/
"""
# What `wg setconf` knows, less the port and the mark, which may be taken.
_FOR_SETCONF = (
    f"{AS_TEXT} | sed -E 's/#.*//; s/[[:space:]]//g' | "
    r"grep -iE '^(\[|(PrivateKey|PublicKey|PresharedKey|AllowedIPs|Endpoint)=)' | "
    "sed '/^Endpoint/Ia PersistentKeepalive=25' >\"$1\""
)
_OF_AMNEZIA = re.compile(r"J(c|min|max)|[SHIJ][1-5]|Itime", re.IGNORECASE)
_CHECK_THE_FILE = "Name a client's config, as wg-quick takes it."


@dataclass
class _Client:
    addresses: list[IPv4Interface] = field(default_factory=list)
    allowed: list[IPv4Network] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    mtu: int | None = None

    def take(self, key: str, value: str) -> None:
        items = [item for item in value.split(",") if item]
        if key == "Address":
            self.addresses += (one for one in map(ip_interface, items) if isinstance(one, IPv4Interface))
        elif key == "AllowedIPs":
            networks = (ip_network(item, strict=False) for item in items)
            self.allowed += (one for one in networks if isinstance(one, IPv4Network))
        elif key == "MTU":
            if not (value.isdecimal() and 576 <= int(value) < 2**16):
                raise ValueError(f"the MTU should be a whole number from 576 to 65535, not {value!r}")
            self.mtu = int(value)
        elif key == "Endpoint":
            parts = re.fullmatch(r"(?:\[(.+)\]|(.+)):(\d+)", value)
            if not (parts and 0 < int(parts[3]) < 2**16):
                raise ValueError(f"the Endpoint should be HOST:PORT, not {value!r}")
            self.hosts.append(parts[1] or parts[2])
        elif key.endswith("Key") and not value:
            raise ValueError(
                f"the {key} is not a WireGuard key: 44 characters of base64, with nothing around"
            )


class WireGuardConfig(UsersConfig, WireGuard):
    config_setting = "wg_conf"

    @classmethod
    def _vet_config(cls, target: Target, spoke: Node) -> Callable[[IPv4Address], str]:
        path = CONFIG.of(target)
        client = _read(path, spoke)
        if interface := interface_with(spoke, str(client.addresses[0].ip)):
            raise already_up_refusal(path, interface)
        obstacle = routing_obstacle(target, spoke, endpoint_addresses(spoke, path, client.hosts))
        return lambda address: (
            obstacle(address)
            if any(address in network for network in client.allowed)
            else "it is outside the config's AllowedIPs"
        )

    def _bring_up(self) -> None:
        spoke, path = self.wiring.spokes[0], CONFIG.of(self.target)
        client = _read(path, spoke.node)
        self.mtu = self._fixed_mtu or client.mtu or self.mtu
        spoke.node.run(
            "sh", "-c", _FOR_SETCONF, path, self._put(spoke, "wg.conf", ""), label="copy the config"
        )
        self._raise_interface(spoke, f"{client.addresses[0].ip}/32")
        self.dial(spoke)
        self.await_connection(spoke)


def _read(path: str, spoke: Node) -> _Client:
    client, sections = _Client(), list[tuple[str, set[str]]]()
    for number, line in public_lines(spoke, path, _PUBLIC):
        where, (name, is_pair, value) = f"{path}, line {number}", line.partition("=")
        if line.lower() in ("[interface]", "[peer]"):
            sections.append((line.lower()[1:-1], set()))
            continue
        if not (is_pair and sections):
            raise RefusalError(
                f"{where}: this is no Key = value under [Interface] or [Peer].", _CHECK_THE_FILE
            )
        if _OF_AMNEZIA.fullmatch(name):
            raise RefusalError(
                f"{where}: {name} makes this an AmneziaWG config, which WireGuard cannot run.",
                "Bring it up with awg-quick, and give --tunnel INTERFACE in place of the config.",
            )
        section, seen = sections[-1]
        if not (key := next((key for key in _KEYS[section] if key.lower() == name.lower()), None)):
            raise RefusalError(f"{where}, in [{section.title()}]: {unknown('key', name, _KEYS[section])}")
        seen.add(key)
        try:
            client.take(key, value)
        except ValueError as error:
            raise RefusalError(f"{where}: {error}.", "Mend that line.") from None
    _check_whole(path, client, sections)
    return client


def _check_whole(path: str, client: _Client, sections: list[tuple[str, set[str]]]) -> None:
    own = {key for section, keys in sections if section == "interface" for key in keys}
    peers = [keys for section, keys in sections if section == "peer"]
    if "ListenPort" in own and not client.hosts:
        raise server_refusal(path, "it has a ListenPort, and no peer with an Endpoint")
    needed = {
        "PrivateKey": "PrivateKey" in own,
        "IPv4 Address": client.addresses,
        "[Peer] with an Endpoint": client.hosts,
        "PublicKey for one of its peers": all("PublicKey" in keys for keys in peers),
        "IPv4 network in AllowedIPs": client.allowed,
    }
    if lacking := next((what for what, is_there in needed.items() if not is_there), None):
        raise RefusalError(f"{path} has no {lacking}.", _CHECK_THE_FILE)
