"""What reading the user's own client configs has in common."""

from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network

from vpnbench.errors import RefusalError
from vpnbench.model.plan import Target
from vpnbench.nodes.node import Node
from vpnbench.tunnels.settings import (
    CONFIG,
)

# A config that routes a quarter of all addresses means to be the default route, however it spells that.
_DEFAULT_SHARE = 0.25
_WITHOUT_BOM_AND_CR = 'tr -d \'\\r\\357\\273\\277\' <"$0" | grep -iE "$1"'


def read_public_lines(target: Target, spoke: Node, pattern: str) -> list[str]:
    """Fetch only the lines that match, so that keys stay on the spoke."""
    path = str(CONFIG.of(target))
    if not spoke.call("test", "-f", path).ok:
        raise RefusalError(f"the spoke has no file {path}.", "Give the config's full path on the spoke.")
    return spoke.attempt("sh", "-c", _WITHOUT_BOM_AND_CR, path, pattern).output.splitlines()


def refuse_if_default(target: Target, routes: Iterable[IPv4Network | IPv6Network], setting: str) -> None:
    shares = {4: 0.0, 6: 0.0}
    for route in routes:
        shares[route.version] += 2.0**-route.prefixlen
    if max(shares.values()) >= _DEFAULT_SHARE:
        raise default_route_refusal(target, setting)


def default_route_refusal(target: Target, setting: str) -> RefusalError:
    return RefusalError(
        f"{CONFIG.of(target)} would take over the spoke's default route, through its {setting}.",
        "Make a copy that routes only the tunnel's own subnet, and name that.",
    )


def already_up_refusal(target: Target) -> RefusalError:
    return RefusalError(
        f"{CONFIG.of(target)} is up on the spoke already, and a second copy would displace it.",
        "Name it in a plan by its `interface` and the far end's `address`.",
    )
