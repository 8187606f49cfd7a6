"""Every target that a plan can name. A VPN is found by its module here, and is listed nowhere."""

from vpnbench.assets import vpn_folders
from vpnbench.model.plan import OWN, Target
from vpnbench.plugins import classes_in
from vpnbench.tunnels.own.gateways import OwnGateways
from vpnbench.tunnels.settings import CONFIG, INTERFACE
from vpnbench.tunnels.tunnel import Tunnel

_CLASSES: list[type[Tunnel]] = sorted(
    (kind for kind in classes_in(__package__, Tunnel) if hasattr(kind, "vpn")),
    key=lambda kind: (kind.place, kind.vpn),
)
KINDS = {kind.vpn: kind for kind in _CLASSES if "vpn" in vars(kind)}
NAMEABLE = {vpn: kind for vpn, kind in KINDS.items() if vpn != OWN}
# These have a folder, an image and a port on the hub.
TUNNELS = {vpn: kind for vpn, kind in KINDS.items() if vpn in vpn_folders()}
FROM_CONFIG = {kind.vpn: kind for kind in _CLASSES if kind.config_setting}
VPN_TOOLS = tuple(dict.fromkeys(tool for kind in KINDS.values() for tool in kind.tools))
# Where several VPNs have a key, this is the first one's.
SETTINGS = {setting.name: setting for kind in reversed(_CLASSES) for setting in kind.settings}
# What people's own tables call VPNs, also those that vpnbench cannot run.
KNOWN_NAMES = (
    *NAMEABLE,
    *(name for kind in NAMEABLE.values() for name in kind.nicknames),
    *("zerotier", "netbird", "netmaker", "tinc", "softether"),
    *("openconnect", "anyconnect", "l2tp", "pptp", "sstp"),
    *("baseline", "native", "no vpn", "no tunnel", "without vpn"),
)


def tunnel_for(target: Target) -> type[Tunnel]:
    if target.vpn == OWN and not INTERFACE.of(target):
        return OwnGateways
    return (FROM_CONFIG if CONFIG.of(target) else KINDS)[target.vpn]


def kind_named(name: str) -> type[Tunnel] | None:
    """The VPN with whose name or nickname this begins, as `WireGuard (kernel)` and `wg0` do."""
    return next((k for k in TUNNELS.values() if name.casefold().startswith((k.vpn, *k.nicknames))), None)


def kind_of(vpn: str) -> type[Tunnel]:
    """For reading results, which may name any VPN. The base class declares nothing."""
    return KINDS.get(vpn, Tunnel)
