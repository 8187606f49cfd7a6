"""WireGuard: the kernel's, else wireguard-go."""

from base64 import b64encode
from functools import cached_property
from typing import ClassVar

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from vpnbench.errors import reading_output_of
from vpnbench.hosts.network import Counters, can_add_interface, describe_interface
from vpnbench.hosts.software.programs import Program
from vpnbench.hosts.software.tools import Tool
from vpnbench.model.keys import whole
from vpnbench.model.trial import EndFacts
from vpnbench.model.units import version_numbers
from vpnbench.nodes.node import End, Node
from vpnbench.tunnels.confinement import private_view
from vpnbench.tunnels.deployment import ROLES, Blueprint, Deployment, File, Installation, drop_in, opening
from vpnbench.tunnels.settings import (
    CIPHER,
    CLAMP,
    DATA_PLANE,
    INNER,
    KEEPALIVE,
    MSS,
    MTU,
    QUEUE_LENGTH,
    Setting,
)
from vpnbench.tunnels.tunnel import Tunnel
from vpnbench.tunnels.vpn import Advice, Sessions

# Ubuntu 22.04's package calls it `wireguard`.
_WIREGUARD_GO = Tool(
    "wireguard-go", "wireguard-go", None, places=("wireguard-go", "/usr/bin/wireguard"), only_for="userspace"
)
# Distributions' builds are old, and that of 2022 is several times slower.
_CURRENT = Program(
    name=_WIREGUARD_GO.name,
    module="golang.zx2c4.com/wireguard",
    version="v0.0.0-20261024220952-b3bc704ef0ee",
    checksum="h1:hByBPN/P/BVzJ591rJfvNhdoL94vmBtRbnVw77QJL20=",
    least_go=(1, 23, 1),
    takes="about a minute",
    only_for="userspace",
)
_CURRENT_CALLS_ITSELF = "0.0.20250522"
_BUILDING = f"env GOBIN=$PWD go install {_CURRENT.module}@{_CURRENT.version} && mv wireguard wireguard-go"
_ON_A_GATEWAY = "/usr/local/lib/vpnbench"
_FIRST_TO_BATCH = (0, 0, 20230000)
_THREADS = Setting("threads", whole(1, 1024), only_for="userspace", tries=(1,))
_SOCKETS = "/run/wireguard"
_ALLOWED_FOLDER = "/etc/wireguard"
# AppArmor lets `wg` read a pipe, and no file of ours.
_SETCONF = 'cat "$0" | wg setconf "$1" /proc/self/fd/0'
# It also judges a socket by the path that it was bound at, and wireguard-go's is fixed.
_BIND_IN_ALLOWED_FOLDER = (
    f'mount -n -t tmpfs vpnbench /run && ln -s {_ALLOWED_FOLDER} {_SOCKETS} && exec "$@"'
)


class WireGuard(Tunnel):
    vpn = "wireguard"
    title = "WireGuard"
    nicknames = ("wg", "wire guard", "boringtun")
    place = 1
    colour = "#0072B2"
    default_port = 51820
    default_mtu = 1420
    overhead = 20 + 8 + 16 + 16  # IPv4, UDP, header, tag
    data_planes = ("kernel", "userspace")
    tools = (Tool("wg", "wireguard-tools", "wireguard-tools"), _WIREGUARD_GO)
    programs = (_CURRENT,)
    fixed_rekey_s = 120
    joins_sites = True
    ciphers = ("ChaCha20-Poly1305",)
    settings: ClassVar[tuple[Setting, ...]] = (
        MTU.written("MTU = {}"),
        MSS.written("PostUp = ip route replace PEER_NETWORK dev %i advmss {}"),
        QUEUE_LENGTH.written("PostUp = ip link set %i txqueuelen {}"),
        _THREADS.written("# In wireguard-go's environment: GOMAXPROCS={}"),
        KEEPALIVE.written("PersistentKeepalive = {}"),
        DATA_PLANE.written("# Make the interface with wireguard-go, and not in the kernel."),
        CIPHER,
        INNER,
        CLAMP,
    )

    @classmethod
    def advice(cls, end: EndFacts) -> Advice | None:
        if end.implementation != "wireguard-go" or not () < version_numbers(end.version) < _FIRST_TO_BATCH:
            return None
        evidence = f"wireguard-go {end.version} moves one packet for each system call."
        remedy = "A build from 2023 or later moves them in batches; `vpnbench doctor --install` gets one."
        return Advice("old_implementation", evidence, remedy)

    @classmethod
    def kernel_obstacle(cls, node: Node) -> str:
        if can_add_interface(node, "wireguard"):
            return ""
        return "the kernel has no WireGuard; use Linux 5.6 or later, and run `modprobe wireguard`"

    @classmethod
    def deployed(cls, blueprint: Blueprint) -> Deployment:
        keys, ends = {role: X25519PrivateKey.generate() for role in ROLES}, {}
        peers = [(blueprint.addressing.address_of(1), _public(keys["spoke"]))]
        for role, key in keys.items():
            name, known = f"wg-{role}", {"peers": peers, "hub_public_key": _public(keys["hub"])}
            text = blueprint.render(role, f"{role}.conf.j2", name, private_key=_private(key), **known)
            config = File(f"{name}.conf", text, f"/etc/wireguard/{name}.conf")
            ends[role] = _installation(blueprint, role, name, config)
        packages, software = ["wireguard-tools"], ""
        measured = {end.version for end in blueprint.measured.values() if end.data_plane == "userspace"}
        where = "The plan asked for" if blueprint.wants_userspace else "A kernel without WireGuard needs"
        if _CURRENT_CALLS_ITSELF in measured:
            software = (
                f"{where} wireguard-go. `install` takes the build that the run measured from the gateway's "
                f"folder. If the folder has no file `wireguard-go`, first build it there: `{_BUILDING}`."
            )
        elif measured:
            packages.append(_WIREGUARD_GO.apt)
            software = f"{where} wireguard-go. The run measured the distribution's own build of it."
        port = opening("udp", blueprint.addressing.listen_port)
        return Deployment(ends, packages, port, software)

    @cached_property
    def _keys(self) -> dict[End, X25519PrivateKey]:
        return {end: X25519PrivateKey.generate() for end in self.wiring.ends}

    def start(self, end: End) -> None:
        wiring, values = self.wiring, dict[str, object]()
        if end is wiring.hub:
            values["peers"] = [
                (wiring.inner_address(spoke), _public(self._keys[spoke])) for spoke in wiring.spokes
            ]
        else:
            values["hub_public_key"] = _public(self._keys[wiring.hub])
        secrets = self._secrets(end)
        self._put_config(
            end, "wg.conf", "hub.conf.j2" if end is wiring.hub else "spoke.conf.j2", secrets, **values
        )
        self._raise_interface(end, f"{wiring.inner_address(end)}/{wiring.subnet.prefixlen}")
        if end is wiring.hub:
            self._configure(end)

    def _secrets(self, end: End) -> dict[str, str]:
        return {"private_key": _private(self._keys[end])}

    def dial(self, spoke: End) -> None:
        """The interface is up, so setting the keepalive starts the handshake at once."""
        self._handshakes: set[str] = set()
        self._configure(spoke)

    def _configure(self, end: End) -> None:
        end.node.run(
            "sh", "-c", _SETCONF, f"{self._folder(end)}/wg.conf", self._interfaces[end], label="wg setconf"
        )

    def _raise_interface(self, end: End, address: str) -> None:
        node, interface = end.node, self._interfaces[end]
        if self._data_plane(end) == "kernel":
            self._undo_later(end, "ip", "link", "delete", interface)
            node.run("ip", "link", "add", interface, "type", "wireguard")
        else:
            self._start_wireguard_go(end)
        self._address_interface(end, address)

    def _start_wireguard_go(self, end: End) -> None:
        node, folder, name = end.node, self._folder(end), f"{self._interfaces[end]}.sock"
        socket = f"{_SOCKETS}/{name}"
        if not node.locate(_SOCKETS):
            self._undo_later(end, "rmdir", "--ignore-fail-on-non-empty", _SOCKETS)
        self._undo_later(end, "rm", "-f", socket, f"{folder}/{name}")
        if view := private_view(node, folder, _ALLOWED_FOLDER):
            view += ("sh", "-c", _BIND_IN_ALLOWED_FOLDER, "sh")
            node.run("mkdir", "-p", _SOCKETS)
            node.run("ln", "-s", f"{folder}/{name}", socket)
        threads = ("env", f"GOMAXPROCS={_THREADS.of(self.target)}") if _THREADS.of(self.target) else ()
        program = _WIREGUARD_GO.path(node.locate) or _WIREGUARD_GO.name
        self._start_daemon(end, *view, *threads, program, "--foreground", self._interfaces[end])
        self._await(end, lambda: node.locate(socket), "control socket")

    def sessions(self, spoke: End) -> Sessions:
        """WireGuard tells only its latest handshake, so this must be asked more often than it rekeys."""
        self._handshakes.update(self._show(spoke, "latest-handshakes")[1::2])
        return Sessions(rekeys=len(self._handshakes) - 1)

    def await_connection(self, spoke: End) -> None:
        def has_shaken_hands() -> bool:
            reply = spoke.node.attempt("wg", "show", self._interfaces[spoke], "latest-handshakes", quiet=True)
            return reply.ok and any(when != "0" for when in reply.output.split()[1::2])

        self._await_hub(spoke, has_shaken_hands)

    def _observe(self, end: End) -> EndFacts:
        interface = describe_interface(end.node, self._interfaces[end])
        in_kernel = interface.kind == "wireguard"
        return EndFacts(
            node=end.node.name,
            data_plane="kernel" if in_kernel else "userspace",
            implementation="Linux" if in_kernel else "wireguard-go",
            version=end.node.kernel_release if in_kernel else _WIREGUARD_GO.version(end.node),
            cipher=self.ciphers[0],  # The protocol has no other.
            mtu=interface.mtu,
            port=self._listen_port(end),
        )

    def counters(self, spoke: End) -> Counters:
        peers = self._show(spoke, "transfer")
        with reading_output_of("wg"):
            return Counters(sent=sum(map(int, peers[2::3])), received=sum(map(int, peers[1::3])))

    def _listen_port(self, end: End) -> int:
        shown = self._show(end, "listen-port")
        with reading_output_of("wg"):
            return int(shown[0])

    def _show(self, end: End, field: str) -> list[str]:
        return end.node.run("wg", "show", self._interfaces[end], field).split()


def _installation(blueprint: Blueprint, role: str, interface: str, config: File) -> Installation:
    unit, program = f"wg-quick@{interface}", f"{_ON_A_GATEWAY}/{_CURRENT.name}"
    files, service = [config], [f"Environment=WG_QUICK_USERSPACE_IMPLEMENTATION={program}"]
    architecture = blueprint.architectures.get(role, "")
    built = _CURRENT.file(architecture)
    if is_sent := blueprint.measured[role].version == _CURRENT_CALLS_ITSELF and built.exists():
        files.append(File(built.name, built.read_bytes()))
    # Or a name that does not resolve would hold up the boot. vpnbench-upkeep tries again.
    service.append("Environment=WG_ENDPOINT_RESOLUTION_RETRIES=1")
    if threads := _THREADS.of(blueprint.target):
        service.append(f"Environment=GOMAXPROCS={threads}")
    if blueprint.wants_userspace:
        script = blueprint.render(role, "userspace.sh.j2", interface, program=program)
        files.append(File("userspace.sh", script, f"{_ON_A_GATEWAY}/userspace.sh", is_secret=False))
        service += ["ExecStart=", f"ExecStart=/usr/bin/env sh {files[-1].place}"]
    values = {"program": program, "architecture": architecture * is_sent, "building": _BUILDING}
    steps = blueprint.render(role, "steps.sh.j2", interface, **values)
    return Installation([*files, drop_in(unit, *service)], unit, interface, steps)


def _private(key: X25519PrivateKey) -> str:
    return b64encode(key.private_bytes_raw()).decode()


def _public(key: X25519PrivateKey) -> str:
    return b64encode(key.public_key().public_bytes_raw()).decode()
