"""The hub's ports: the user's choice, else each VPN's usual one, else the next that is free."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from vpnbench.errors import RefusalError
from vpnbench.model.machines import Machines
from vpnbench.model.plan import Target
from vpnbench.tunnels.catalog import TUNNELS
from vpnbench.tunnels.vpn import Vpn
from vpnbench.user import warn


@dataclass(frozen=True)
class HubPort:
    setting: str
    vpn: str
    usual: int
    protocols: tuple[str, ...]
    is_spare: bool = False


def port_setting(vpn: str) -> str:
    return f"{vpn.upper()}_PORT"


def _ports_of(kind: type[Vpn]) -> Iterator[HubPort]:
    yield HubPort(port_setting(kind.vpn), kind.vpn, kind.default_port, kind.protocols)
    for name, number in kind.spare_ports.items():
        yield HubPort(port_setting(f"{kind.vpn}_{name}"), kind.vpn, number, kind.protocols[:1], is_spare=True)


HUB_PORTS = {port.setting: port for kind in TUNNELS.values() for port in _ports_of(kind)}


def protocols(vpn: str, targets: Sequence[Target]) -> set[str]:
    own = [Target(name=vpn, vpn=vpn), *(target for target in targets if target.vpn == vpn)]
    return {protocol for target in own for protocol in TUNNELS[vpn].listens_to(target)}


def choose_port(
    setting: str, usual: int, protocol: str, machines: Machines, is_free: Callable[[int], bool]
) -> int:
    if chosen := machines.ports.get(setting):
        if not is_free(chosen):
            raise RefusalError(
                f"{setting}: {protocol.upper()} port {chosen} is in use on the hub.",
                "Choose another, or unset it.",
            )
        return chosen
    port = next(port for port in range(usual, 2**16) if port not in machines.ports.values() and is_free(port))
    if port != usual:
        warn("%s port %d is in use on the hub, so %s is %d.", protocol.upper(), usual, setting, port)
    return port
