"""A tunnel that the user already has: Tailscale, Nebula, a production config."""

import shlex
from typing import Annotated

from pydantic import Field

from vpnbench.errors import TrialError
from vpnbench.hosts.network import Counters, describe_interface, interface_counters
from vpnbench.model.plan import OWN, DataPlane, Target
from vpnbench.model.trial import EndFacts
from vpnbench.nodes.node import End, Node
from vpnbench.tunnels.settings import (
    ADDRESS,
    INTERFACE,
    MTU,
    SERVER,
    Setting,
)
from vpnbench.tunnels.tunnel import Tunnel
from vpnbench.tunnels.wiring import Wiring

_COMMAND_TIMEOUT_S = 60
_DOWN_TIMEOUT_S = 10
_DCO_KINDS = ("ovpn", "ovpn-dco")
TUNNEL_INTERFACE_KINDS = ("tun", "wireguard", "xfrm", "vti", *_DCO_KINDS)
_UP, _DOWN = (Setting(name, Annotated[str, Field(pattern=r"^[^\x00]+$")]) for name in ("up", "down"))


class Own(Tunnel):
    vpn = OWN
    default_port = 0
    default_mtu = 1500
    overhead = 0
    data_planes = ("kernel",)
    settings = (MTU, INTERFACE, ADDRESS, SERVER, _UP, _DOWN, Setting("encrypted", bool))

    def __init__(self, target: Target, wiring: Wiring) -> None:
        super().__init__(target, wiring)
        self._spoke, self._interface = wiring.spokes[0], INTERFACE.of(target) or ""
        self._kind = ""

    @classmethod
    def choose_data_plane(cls, target: Target, node: Node) -> DataPlane:
        """There is nothing to choose; it is observed once the tunnel is up."""
        if not _UP.of(target) and not _has_interface(node, INTERFACE.of(target) or ""):
            raise TrialError(
                f"the {node.name} has no interface {INTERFACE.of(target)}, and the plan no `up` command"
            )
        return "kernel"

    @classmethod
    def tolerates_others(cls, target: Target) -> bool:
        """With no `up` command, it is up beside them anyway."""
        return not _UP.of(target)

    def _connect(self) -> None:
        node, target = self._spoke.node, self.target
        # A tunnel that was up before is somebody's service: it is measured as it is, and stays up.
        if not _has_interface(node, self._interface):
            if _DOWN.of(target):
                down = node.undoing("sh", "-c", _DOWN.of(target), timeout=_DOWN_TIMEOUT_S, may_be_gone=False)
                self._made[self._spoke].enter_context(down)
            if _UP.of(target):
                self._run_up_command(_UP.of(target))
            self._await(
                self._spoke, lambda: _has_interface(node, self._interface), f"interface {self._interface}"
            )

    def _run_up_command(self, command: str) -> None:
        # Into a file, which a daemon that it starts may keep open without holding us up.
        node, log = self._spoke.node, self._put(self._spoke, "up.log", "")
        script = f"umask 022; exec sh -c {shlex.quote(command)} >{log} 2>&1"
        reply = node.attempt("sh", "-c", script, timeout=_COMMAND_TIMEOUT_S)
        self.logs["up.log"] = node.read(log)
        if not reply.ok:
            said = " | ".join(self.logs["up.log"].splitlines()[-3:])
            raise TrialError(f"the `up` command ended with status {reply.status}: {said}")

    def _observe(self, end: End) -> EndFacts:
        interface = describe_interface(end.node, self._interface)
        self._kind, self.mtu = interface.kind, self._fixed_mtu or interface.mtu
        data_plane: DataPlane = "userspace" if self._kind == "tun" else "kernel"
        return EndFacts(
            node=end.node.name,
            data_plane="dco" if self._kind in _DCO_KINDS else data_plane,
            implementation=self._kind,
            mtu=interface.mtu,
        )

    def device(self, end: End) -> str | None:
        return self._interface if end is self._spoke else None

    def counters(self, spoke: End) -> Counters | None:
        # A DCO interface's counters are wrong on some kernels, and 0 on others.
        return None if self._kind in _DCO_KINDS else interface_counters(spoke.node, self._interface)


def _has_interface(node: Node, name: str) -> bool:
    return node.attempt("ip", "link", "show", "dev", name, quiet=True).ok
