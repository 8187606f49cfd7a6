"""What is done for every VPN. A tunnel acts only through nodes, so it runs on every testbed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from ipaddress import IPv6Network
from secrets import token_hex

from vpnbench.errors import SkipError, TrialError
from vpnbench.hosts.network import can_open_tun, has_ipv6, interface_with, new_interface_name, tun_holder
from vpnbench.hosts.ping import ip_header
from vpnbench.hosts.software.programs import Program
from vpnbench.hosts.software.tools import missing, names
from vpnbench.model.link import IPV6_LEAST_MTU, TCP_AND_IP_HEADERS
from vpnbench.model.plan import DataPlane, Target
from vpnbench.model.trial import EndFacts
from vpnbench.nodes.node import End, Node, Process, wait_until
from vpnbench.tunnels import admission
from vpnbench.tunnels.daemon_log import telling_lines
from vpnbench.tunnels.gateways import join_sites
from vpnbench.tunnels.settings import (
    ADDRESS,
    CIPHER,
    CLAMP,
    FIT,
    INNER,
    MSS,
    MTU,
    QUEUE_LENGTH,
    REKEY,
    segment_size,
)
from vpnbench.tunnels.templates import common_values, render
from vpnbench.tunnels.vpn import Vpn
from vpnbench.tunnels.wiring import Wiring

CONNECT_TIMEOUT_S = 20.0


@dataclass(frozen=True)
class Destination:
    """Where a workload's server listens, and what a spoke dials to reach it."""

    address: str
    port: int
    listen_address: str
    listen_port: int


class Tunnel(Vpn):
    """One target on one link. Its keys last for the run; `up` starts it afresh each time."""

    def __init__(self, target: Target, wiring: Wiring) -> None:
        self.target = target
        if INNER.of(target) == "ipv6":
            # A private prefix that is as free as the IPv4 subnet that it is made from.
            prefix = (0xFD76 << 112) | (int(wiring.subnet.network_address) << 80)
            wiring = replace(wiring, subnet=IPv6Network((prefix, 64)))
        self.wiring = wiring
        fitting = wiring.link_mtu - self.overhead - (ip_header(wiring.dial_address) - 20)
        self._fixed_mtu: int | None = None if MTU.of(target) == FIT else MTU.of(target)
        self.mtu = self._fixed_mtu or (fitting if MTU.of(target) == FIT else min(self.default_mtu, fitting))
        self._fragments = self.mtu > fitting and not target.is_users
        self.far_address = str(ADDRESS.of(target) or wiring.inner_address(wiring.hub))
        # The far end of a user's own tunnel is theirs, and is left alone.
        self._ends = wiring.spokes if target.is_users else wiring.ends
        self.daemons: dict[End, Process] = {}
        self._services: dict[str, Process] = {}
        self._users_daemons: dict[End, int] = {}
        self.configs: dict[str, str] = {}
        self.logs: dict[str, str] = {}
        self._interfaces = {end: new_interface_name() for end in wiring.ends}
        self._chosen: dict[End, DataPlane] = {}
        self._made: dict[End, ExitStack] = {}
        self.password = token_hex(8) if target.is_users else ""  # For the first ping, in hex.

    def _connect(self) -> None:
        self.start_services()
        for end in self.wiring.ends:
            self.start(end)
        for spoke in self.wiring.spokes:
            self.dial(spoke)
        for spoke in self.wiring.spokes:
            self.await_connection(spoke)

    def redial_if_turned_away(self, spoke: End) -> None:
        """After a restart of the hub, where a daemon that is half started can make a spoke give up."""

    def stop(self, end: End) -> None:
        self._keep_log(end)
        self.daemons.pop(end, None)
        self._made[end].close()

    @property
    def label(self) -> str:
        """What messages call it."""
        return self.target.name if self.target.is_users else self.vpn

    @property
    def rekey_s(self) -> int | None:
        """How long a key lasts, where that is known."""
        return self.fixed_rekey_s or REKEY.of(self.target)

    def device(self, end: End) -> str | None:
        """The tunnel's own interface, if it has one."""
        return self._interfaces[end]

    @property
    def largest_segment(self) -> int:
        """Of TCP inside the tunnel, as a whole IP packet."""
        return segment_size(self.target, self.mtu) + TCP_AND_IP_HEADERS

    @property
    def clamped_mss(self) -> int | None:
        """What its gateways lower TCP's segment size to, if they do."""
        is_clamped = self.wiring.sites and CLAMP.of(self.target) is not False
        return segment_size(self.target, self.mtu) if is_clamped else None

    def daemon_pids(self) -> dict[End, list[int]]:
        """Ours, or the user's at the ends of their own tunnel. The one that moves the packets is first."""
        pids = {end: [pid] for end, pid in self._users_daemons.items()}
        pids |= {end: [daemon.pid] for end, daemon in self.daemons.items()}
        for service in self._services.values():
            pids[self.wiring.hub].append(service.pid)
        return pids

    @classmethod
    def ignored_settings(cls, target: Target, ends: Sequence[EndFacts]) -> dict[str, list[str]]:
        """For each setting that has no effect at the hub or at the first spoke, those nodes."""
        given = (setting for setting in cls.settings if setting.of(target) is not None)
        nodes = {one.name: [end.node for end in ends[:2] if cls.ignores(one, target, end)] for one in given}
        return {name: own for name, own in nodes.items() if own}

    @classmethod
    def obstacle(cls, node: Node, data_plane: DataPlane) -> str:
        """Say why a node cannot run a data plane; nothing if it can."""
        unbuilt = [p.name for p in cls.programs if p.only_for in (None, data_plane) and not p.provide(node)]
        needed = [tool for tool in cls.tools if tool.only_for in (None, data_plane)]
        getting = f"`vpnbench doctor --vpn {cls.vpn} --install` gets it"
        if absent := missing(needed, node.locate):
            return f"{names(absent)} is not installed; {getting}"
        if lacking := set(unbuilt) - {tool.name for tool in needed}:
            return f"{min(lacking)} is not built yet; {getting}"
        if data_plane != "userspace":
            return cls.kernel_obstacle(node)
        return "" if can_open_tun(node) else "/dev/net/tun cannot be opened; run `modprobe tun`"

    @classmethod
    def programs_to_build(cls, target: Target, node: Node) -> list[Program]:
        unbuilt = [one for one in cls.programs if not one.file(node.host.architecture).exists()]
        if not unbuilt:
            return []
        allowed = [plane for plane in cls.data_planes if target.data_plane in ("auto", plane)]
        used = next((p for p in allowed if p == "userspace" or not cls.kernel_obstacle(node)), None)
        return [program for program in unbuilt if program.only_for in (None, used)]

    @classmethod
    def choose_data_plane(cls, target: Target, node: Node) -> DataPlane:
        obstacles: dict[str, DataPlane] = {}
        for data_plane in cls.data_planes:
            if target.data_plane in ("auto", data_plane):
                if not (obstacle := cls.obstacle(node, data_plane)):
                    return data_plane
                obstacles[obstacle] = data_plane
        with_planes = (f"{obstacle} ({data_plane})" for obstacle, data_plane in obstacles.items())
        causes = "; ".join(with_planes if len(cls.data_planes) > 1 else obstacles)
        raise TrialError(f"the {node.name} cannot run {cls.vpn}: {causes}")

    @property
    def destination(self) -> Destination:
        site, port = self.wiring.sites.get(self.wiring.hub), self.wiring.traffic_port
        address = site.host_address if site else self.far_address
        return Destination(address, port, address, port)

    @contextmanager
    def up(self) -> Iterator[list[EndFacts]]:
        """Connect, and give what each end turned out to be. Leaving the block removes all of it."""
        self.daemons.clear()
        self._services.clear()
        self.logs.clear()
        self._check_carried()
        with ExitStack() as made:
            try:
                for end in self._ends:
                    made.enter_context(end.node.undoing("rm", "-rf", self._folder(end)))
                name = self._interfaces[self.wiring.hub]
                if self.wiring.admitted is not None:
                    made.enter_context(admission.admitting(self.wiring, name, self._admission()))
                join_sites(self.wiring, made, name, self.clamped_mss, self.target.is_direct)
                self._lasting = made.enter_context(ExitStack())
                for end in self._ends:
                    self._made[end] = made.enter_context(ExitStack())
                self._connect()
                facts = self._observe_ends()
                self._users_daemons = self._find_users_daemons() if self.target.is_users else {}
                yield facts
            except TrialError as fault:
                fault.args = (f"{fault}{self.describe_refused()}",)
                raise
            finally:
                for end in self.daemons:
                    self._keep_log(end)
                for name, service in self._services.items():
                    if service.node.channel.usable:
                        self.logs[f"{name}.log"] = service.output()

    def describe_refused(self) -> str:
        """To follow a fault: whom the hub has turned away since `up`."""
        wiring = self.wiring
        can_tell = wiring.admitted is not None and wiring.hub.tools.channel.usable
        return admission.describe_refused(wiring, self._interfaces[wiring.hub]) if can_tell else ""

    def _admission(self) -> Iterator[str]:
        wiring = self.wiring
        if self.target.is_users:
            yield from admission.inside_users_tunnel(wiring, self.far_address, self.password)
            return
        if not self.target.is_direct:
            # A mesh's hub dials its own control server.
            yield "iif lo accept"
        # On a machine, only the ports that were found free are ours.
        protocols = self.protocols if wiring.hub.tools.is_container else self.listens_to(self.target)
        spare = self.spare_ports.values() if wiring.hub.tools.is_container else ()
        yield from admission.on_the_link(wiring, protocols, [wiring.listen_port, *spare])
        yield admission.inside_our_tunnel(wiring)

    def _observe_ends(self) -> list[EndFacts]:
        return [self._confirm(end) for end in self._ends]

    def _find_users_daemons(self) -> dict[End, int]:
        hub, spoke = self.wiring.ends[:2]
        devices = {hub: interface_with(hub.tools, self.far_address), spoke: self.device(spoke)}
        return {end: pid for end, name in devices.items() if name and (pid := tun_holder(end.tools, name))}

    def _check_carried(self) -> None:
        if self._fragments and not self.wiring.passes_fragments:
            raise SkipError(
                f"an MTU of {self.mtu} fragments, and vpnbench's router on the spoke passes no fragments"
            )
        if self.wiring.sites and not self.joins_sites:
            raise SkipError(f"{self.vpn} has no routes between sites")
        if INNER.of(self.target) != "ipv6":
            return
        if self.wiring.sites:
            raise SkipError("the sites' networks are IPv4")
        if self.mtu < IPV6_LEAST_MTU:
            raise SkipError(f"IPv6 needs an MTU of {IPV6_LEAST_MTU}, and this tunnel's is {self.mtu}")
        if without := next((end for end in self._ends if not has_ipv6(end.node)), None):
            raise SkipError(f"IPv6 is off on the {without.node.name}")

    def _keep_log(self, end: End) -> None:
        if end in self.daemons and end.node.channel.usable:
            name = f"{end.node.name}.log"
            self.logs[name] = self.logs.get(name, "") + self.daemons[end].output()

    def check_daemons(self, *ends: End) -> None:
        for end, daemon in self.daemons.items():
            if (not ends or end in ends) and (status := daemon.status()) is not None:
                raise TrialError(
                    f"{self.label} on the {end.node.name} exited with status {status}: {self._telling(end)}"
                )
        for name, service in self._services.items():
            if (status := service.status()) is not None:
                said = telling_lines(service.output())
                raise TrialError(f"{self.label}'s {name} on the hub exited with status {status}: {said}")

    def _confirm(self, end: End) -> EndFacts:
        facts = self._observe(end)
        if self.target.data_plane not in ("auto", facts.data_plane):
            raise TrialError(
                f"the plan pins the {self.target.data_plane} data plane, "
                f"but the {end.node.name} came up with {facts.data_plane}: {self._telling(end)}"
            )
        if (cipher := CIPHER.of(self.target)) not in (None, facts.cipher):
            raise TrialError(f"the plan asks for {cipher}, but the {end.node.name} negotiated {facts.cipher}")
        return facts

    def _address_interface(self, end: End, address: str) -> None:
        interface = self._interfaces[end]
        end.node.run("ip", "address", "add", address, "dev", interface)
        queue = ("txqueuelen", QUEUE_LENGTH.of(self.target)) if QUEUE_LENGTH.of(self.target) else ()
        end.node.run("ip", "link", "set", interface, "mtu", self.mtu, *queue, "up")
        self._limit_segments(end)
        self._route_far_site(end)

    def _route_far_site(self, end: End) -> None:
        if far := self.wiring.far_site(end):
            end.node.run("ip", "route", "add", str(far.network), "dev", self._interfaces[end])

    def _limit_segments(self, end: End) -> None:
        """The subnet's two halves are more specific than the interface's own route."""
        for half in self.wiring.subnet.subnets() if MSS.of(self.target) else ():
            route = (str(half), "dev", self._interfaces[end], "advmss", MSS.of(self.target))
            end.node.run("ip", "route", "replace", *route)

    def _data_plane(self, end: End) -> DataPlane:
        if end not in self._chosen:
            self._chosen[end] = self.choose_data_plane(self.target, end.node)
        return self._chosen[end]

    def _start_daemon(self, end: End, *argv: str) -> Process:
        self.daemons[end] = self._made[end].enter_context(end.node.start(*argv))
        return self.daemons[end]

    def _start_service(self, name: str, *argv: str) -> Process:
        self._services[name] = self._lasting.enter_context(self.wiring.hub.node.start(*argv))
        return self._services[name]

    def _undo_later(self, end: End, *argv: str | int) -> None:
        self._made[end].enter_context(end.node.undoing(*argv))

    def _folder(self, end: End) -> str:
        return f"{end.node.folder}/{self._interfaces[end]}"

    def _put(self, end: End, name: str, text: str) -> str:
        return end.node.write(f"{self._interfaces[end]}/{name}", text)

    def _put_config(
        self, end: End, name: str, template: str, secrets: Mapping[str, str] | None = None, **values: object
    ) -> str:
        """Write a config to a node, and keep a copy in which each secret is only a placeholder."""
        wiring = self.wiring
        shared = common_values(
            self.target, self.settings, wiring, wiring.ends.index(end), self.mtu, self._interfaces[end]
        )
        placeholders = {key: f"<{key}>" for key in secrets or {}}
        path = f"{self.vpn}/{template}"
        # Further spokes differ from the first only in their address.
        if end in wiring.ends[:2]:
            self.configs[f"{end.node.name}/{name}"] = render(path, shared | values | placeholders)
        return self._put(end, name, render(path, {**shared, **values, **(secrets or {})}))

    def _await(self, end: End, is_ready: Callable[[], object], what: str) -> None:
        """Wait for readiness, and give up at once if a daemon exits."""

        def is_ready_and_alive() -> object:
            self.check_daemons(end, self.wiring.hub)
            return is_ready()

        if not wait_until(is_ready_and_alive, CONNECT_TIMEOUT_S):
            log = f": {self._telling(end)}" if end in self.daemons else ""
            raise TrialError(
                f"{self.label} on the {end.node.name}: no {what} in {CONNECT_TIMEOUT_S:g} s{log}"
            )

    def _await_hub(self, spoke: End, is_connected: Callable[[], object], protocol: str = "") -> None:
        protocol = (protocol or self.protocol_of(self.target)).upper()
        hub = f"{self.wiring.dial_address}, {protocol} port {self.wiring.dial_port},"
        self._await(spoke, is_connected, f"handshake with {'its server' if self.target.is_users else hub}")

    def _telling(self, end: End) -> str:
        return telling_lines(self.daemons[end].output() if end in self.daemons else "")
