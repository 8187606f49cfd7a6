"""Config files from the templates in each VPN's folder."""

from collections.abc import Iterable, Mapping

from jinja2 import BaseLoader, Environment, FileSystemLoader, StrictUndefined

from vpnbench.assets import ASSETS
from vpnbench.model.plan import Target
from vpnbench.tunnels.settings import Setting, socket_buffer
from vpnbench.tunnels.wiring import Addressing


def templates_from(loader: BaseLoader) -> Environment:
    """Only numbers, addresses and names that vpnbench made or checked reach one, so none needs escaping."""
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)


_TEMPLATES = templates_from(FileSystemLoader(ASSETS))


def common_values(
    target: Target, settings: Iterable[Setting], addressing: Addressing, number: int, mtu: int, interface: str
) -> dict[str, object]:
    """What every template may use, for the end of this number. The hub is number 0."""
    hub_net, spoke_net = addressing.site_networks or (None, None)
    return {
        "is_hub": number == 0,
        "is_deployed": False,
        "interface": interface,
        "address": addressing.address_of(number),
        "hub_address": addressing.address_of(0),
        "peer_address": addressing.address_of(0 if number else 1),
        "subnet": addressing.subnet,
        "own_net": spoke_net if number else hub_net,
        "far_net": hub_net if number else spoke_net,
        "listen_port": addressing.listen_port,
        "dial_address": addressing.dial_address,
        "dial_port": addressing.dial_port,
        "dialled": addressing.dialled,
        "mtu": mtu,
        "target": {setting.name: None for setting in settings} | target.settings,
        "socket_buffer": socket_buffer(target),
        "outer_version": 6 if ":" in addressing.dial_address else 4,
        "host_bits": addressing.subnet.max_prefixlen,
    }


def render(template: str, values: Mapping[str, object]) -> str:
    return _TEMPLATES.get_template(template).render(values)
