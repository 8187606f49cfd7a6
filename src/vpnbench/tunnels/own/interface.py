"""A tunnel that the user already has: Tailscale, Nebula, a production config."""

import shlex
from functools import partial
from ipaddress import IPv4Address
from typing import Annotated, ClassVar

from pydantic import Field

from vpnbench.errors import TrialError, UnreachableError
from vpnbench.hosts.network import Counters, interface_counters, interface_with, interfaces_of_kinds, route_to
from vpnbench.model.plan import OWN, DataPlane, Target
from vpnbench.model.trial import EndFacts
from vpnbench.nodes.node import End, Node, wait_until
from vpnbench.tunnels.own.far_end import FarEnd, as_failed_trial
from vpnbench.tunnels.own.observed import TUNNEL_INTERFACE_KINDS, observe
from vpnbench.tunnels.own.tailscale import DAEMON, OwnTailscale
from vpnbench.tunnels.settings import (
    ADDRESS,
    INTERFACE,
    MTU,
    SERVER,
    Setting,
)
from vpnbench.tunnels.tunnel import CONNECT_TIMEOUT_S, Tunnel
from vpnbench.tunnels.vpn import TakenPath
from vpnbench.tunnels.wiring import Wiring

_COMMAND_TIMEOUT_S = 60
_DOWN_TIMEOUT_S = 10
ENCRYPTS = Setting("encrypted", bool)
_UP, _DOWN = (Setting(name, Annotated[str, Field(pattern=r"^[^\x00]+$")]) for name in ("up", "down"))


class Own(Tunnel):
    vpn = OWN
    default_port = 0
    default_mtu = 1500
    overhead = 0
    data_planes = ("kernel",)
    settings: ClassVar[tuple[Setting, ...]] = (MTU, INTERFACE, ADDRESS, SERVER, _UP, _DOWN, ENCRYPTS)

    def __init__(self, target: Target, wiring: Wiring) -> None:
        super().__init__(target, wiring)
        self._spoke, self._interface = wiring.spokes[0], INTERFACE.of(target) or ""
        self._is_dco, self._has_far_end = False, bool(ADDRESS.of(target))
        self._tailscale: OwnTailscale | None = None

    @classmethod
    def choose_data_plane(cls, target: Target, node: Node) -> DataPlane:
        """There is nothing to choose; it is observed once the tunnel is up."""
        return "kernel"

    @classmethod
    def vet(cls, target: Target, spoke: Node, server: Node) -> None:
        if _has_interface(spoke, INTERFACE.of(target)):
            _far_end(target, spoke, server).candidates()
        elif not _UP.of(target):
            tunnels = interfaces_of_kinds(spoke, TUNNEL_INTERFACE_KINDS)
            raise UnreachableError(
                f"{target.name}: the spoke has no interface {INTERFACE.of(target)}. "
                + (f"Its tunnels are: {', '.join(tunnels)}." if tunnels else "It has no tunnel that is up."),
                "Bring the tunnel up first, or give its target an `up` command in a plan.",
            )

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
        if not self._has_far_end:
            far_end = _far_end(target, node, self.wiring.hub.node)
            # A daemon makes its interface first, and its routes once it has connected.
            wait_until(far_end.reachable, CONNECT_TIMEOUT_S)
            with as_failed_trial():
                self.far_address = far_end.find(far_end.candidates(), self._interface, is_routed=True)
            self._has_far_end = True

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
        facts = observe(end.node, self._interface)
        self._is_dco, self.mtu = facts.data_plane == "dco", self._fixed_mtu or facts.mtu or self.mtu
        if facts.implementation == DAEMON:
            self._tailscale = OwnTailscale(end.node, self._interface, self.far_address)
            self.wake()
            facts.path = self._tailscale.path
        return facts

    def _observe_ends(self) -> list[EndFacts]:
        """The far end too, where its address is on a tunnel's interface."""
        server = self.wiring.hub.node
        interface = interface_with(server, self.far_address)
        if interface not in interfaces_of_kinds(server, TUNNEL_INTERFACE_KINDS):
            return super()._observe_ends()
        return [observe(server, interface).model_copy(update={"mtu": None}), *super()._observe_ends()]

    def device(self, end: End) -> str | None:
        return self._interface if end is self._spoke else None

    def counters(self, spoke: End) -> Counters | None:
        # A DCO interface's counters are wrong on some kernels, and 0 on others.
        if self._is_dco:
            return None
        counters = interface_counters(spoke.node, self._interface)
        return self._tailscale.with_paths(counters) if self._tailscale else counters

    def wake(self) -> None:
        if self._tailscale:
            self._tailscale.wake()

    def path_between(self, earlier: Counters, later: Counters) -> TakenPath | None:
        return self._tailscale.path_between(earlier, later) if self._tailscale else None


def _far_end(target: Target, spoke: Node, server: Node) -> FarEnd:
    interface = INTERFACE.of(target)
    return FarEnd(target, spoke, server, f"--tunnel {interface}=ADDRESS", partial(_detour, spoke, interface))


def _detour(spoke: Node, interface: str, address: IPv4Address) -> str:
    try:
        taken = route_to(spoke, str(address)).interface
    except TrialError:
        return "the spoke has no route to it"
    return "" if taken == interface else f"the spoke reaches it through {taken}, and not {interface}"


def _has_interface(node: Node, name: str) -> bool:
    return node.attempt("ip", "link", "show", "dev", name, quiet=True).ok
