"""The hub's ports: the user's choice, else each VPN's usual one, else the next that is free."""

import logging
from collections.abc import Callable, Sequence

from vpnbench.errors import RefusalError
from vpnbench.model.plan import Target
from vpnbench.model.site import Site
from vpnbench.tunnels.catalog import TUNNELS

IKE_SETTING = "IPSEC_IKE_PORT"
_log = logging.getLogger("vpnbench.notes")


def port_setting(vpn: str) -> str:
    return f"{vpn.upper()}_PORT"


PORT_SETTINGS = (*map(port_setting, TUNNELS), IKE_SETTING)


def protocols(vpn: str, targets: Sequence[Target]) -> set[str]:
    kind = TUNNELS[vpn]
    return {kind.protocol, *(kind.protocol_of(target) for target in targets if target.vpn == vpn)}


def choose_port(setting: str, usual: int, protocol: str, site: Site, is_free: Callable[[int], bool]) -> int:
    if chosen := site.ports.get(setting):
        if not is_free(chosen):
            raise RefusalError(
                f"{setting}: {protocol.upper()} port {chosen} is in use on the hub.",
                "Choose another, or unset it.",
            )
        return chosen
    port = next(port for port in range(usual, 2**16) if port not in site.ports.values() and is_free(port))
    if port != usual:
        _log.warning("%s port %d is in use on the hub, so %s is %d.", protocol.upper(), usual, setting, port)
    return port
