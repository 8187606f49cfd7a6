"""Every target that a plan can name."""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec

from vpnbench.assets import vpn_folders
from vpnbench.model.plan import Target
from vpnbench.tunnels.direct import Direct
from vpnbench.tunnels.ipip6 import Ipip6
from vpnbench.tunnels.ipsec import Ipsec
from vpnbench.tunnels.openvpn import OpenVpn
from vpnbench.tunnels.openvpn_config import OpenVpnConfig
from vpnbench.tunnels.own import Own
from vpnbench.tunnels.tunnel import Tunnel
from vpnbench.tunnels.wireguard import WireGuard
from vpnbench.tunnels.wireguard_config import WireGuardConfig

_SHIPPED: tuple[type[Tunnel], ...] = (WireGuard, OpenVpn, Ipsec, Direct)


def _added() -> Iterator[type[Tunnel]]:
    """Any other VPN is a folder with a Dockerfile, and a module of the same name here."""
    for name in vpn_folders():
        if (
            all(kind.vpn != name for kind in _SHIPPED)
            and name.isidentifier()
            and find_spec(f"{__package__}.{name}")
        ):
            members = vars(import_module(f"{__package__}.{name}")).values()
            yield from (one for one in members if isinstance(one, type) and vars(one).get("vpn") == name)


_KINDS = (*_SHIPPED, *_added())
# These have a folder, an image and a port on the hub.
TUNNELS = {kind.vpn: kind for kind in _KINDS}
NAMEABLE: dict[str, type[Tunnel]] = TUNNELS | {Ipip6.vpn: Ipip6}
VPN_TOOLS = tuple(tool for kind in _KINDS for tool in kind.tools)
FROM_CONFIG: dict[str, type[Tunnel]] = {kind.vpn: kind for kind in (WireGuardConfig, OpenVpnConfig)}


def tunnel_for(target: Target) -> type[Tunnel]:
    if target.config:
        return FROM_CONFIG[target.vpn]
    return Own if target.vpn == Own.vpn else NAMEABLE[target.vpn]
