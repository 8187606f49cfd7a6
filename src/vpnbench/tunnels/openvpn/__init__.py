"""OpenVPN: a server and clients with a CA and tls-crypt, with data channel offload (DCO) where present."""

import re
import secrets
import textwrap
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar

from vpnbench.hosts.network import Counters, can_add_interface, describe_interface, is_real_root, port_of
from vpnbench.hosts.pki import IN_PRODUCTION, Authority
from vpnbench.hosts.software.tools import Tool
from vpnbench.model.plan import DataPlane, Target
from vpnbench.model.trial import EndFacts
from vpnbench.model.units import version_numbers
from vpnbench.nodes.node import End, Node, Process
from vpnbench.tunnels.confinement import private_view
from vpnbench.tunnels.deployment import ROLES, Blueprint, Deployment, File, Installation, opening
from vpnbench.tunnels.settings import (
    BOTH_QUEUES,
    CIPHER,
    CLAMP,
    DATA_PLANE,
    INNER,
    KEEPALIVE,
    MSS,
    MTU,
    QUEUE_LENGTH,
    REKEY,
    SOCKET_BUFFER,
    TRANSPORT,
    Setting,
    cipher_named,
)
from vpnbench.tunnels.tunnel import Tunnel
from vpnbench.tunnels.vpn import Sessions
from vpnbench.tunnels.wiring import Wiring

_OPENVPN = Tool("openvpn", "openvpn", "openvpn", oldest=(2, 5))
_FAST_IO = Setting("fast_io", bool, line="fast-io", only_for="userspace", tries=(True,))
_FIRST_WITHOUT_FAST_IO = (2, 7)
_ALLOWED_FOLDER = "/etc/openvpn"
_READY = "Initialization Sequence Completed"
# The server logs its data channel a second late, but at once the cipher that it pushed.
_CIPHER = re.compile(r"(?:Data Channel: (?:using negotiated )?cipher '|PUSH_REPLY\b.*,cipher )([\w-]+)", re.I)
_STATISTICS = re.compile(r"TCP/UDP read bytes,(\d+)\n.*TCP/UDP write bytes,(\d+)\n")


def _issue(authority: Authority, names: Sequence[str]) -> Iterator[dict[str, str]]:
    """Each end's files. The first is the server."""
    static_key = textwrap.fill(secrets.token_hex(256), 32)
    tls_crypt = f"-----BEGIN OpenVPN Static key V1-----\n{static_key}\n-----END OpenVPN Static key V1-----\n"
    for name in names:
        identity = authority.issue(name, is_server=name == names[0])
        yield {
            "ca.crt": authority.certificate,
            "end.crt": identity.certificate,
            "end.key": identity.key,
            "tls-crypt.key": tls_crypt,
        }


class OpenVpn(Tunnel):
    vpn = "openvpn"
    title = "OpenVPN"
    nicknames = ("ovpn", "open vpn")
    place = 2
    colour = "#E69F00"
    default_port = 1194
    protocols = ("udp", "tcp")
    default_mtu = 1420
    overhead = 20 + 8 + 4 + 8 + 16  # IPv4, UDP, opcode and peer id, packet id (4 bytes before 2.7), tag
    data_planes = ("dco", "userspace")
    tools = (_OPENVPN,)
    ciphers = ("AES-256-GCM", "AES-128-GCM", "ChaCha20-Poly1305")
    cipher_spellings: ClassVar = {cipher: cipher.upper() for cipher in ciphers}
    has_one_thread = True
    joins_sites = True
    settings: ClassVar[tuple[Setting, ...]] = (
        MTU.written("tun-mtu {}\nmssfix 0"),
        MSS.written("# Once it is up: ip route replace PEER_NETWORK dev tun0 advmss {}"),
        CIPHER.written("data-ciphers {}"),
        SOCKET_BUFFER.written("sndbuf {0}\nrcvbuf {0}"),
        QUEUE_LENGTH.written("txqueuelen {}"),
        _FAST_IO,
        DATA_PLANE.written("disable-dco"),
        TRANSPORT.written("proto {}"),
        KEEPALIVE,
        REKEY.written("reneg-sec {}"),
        INNER,
        CLAMP,
    )
    tuned_together = (BOTH_QUEUES,)

    def __init__(self, target: Target, wiring: Wiring) -> None:
        super().__init__(target, wiring)
        self._commands: dict[End, tuple[str, ...]] = {}

    @classmethod
    def ignores(cls, setting: Setting, target: Target, end: EndFacts) -> bool:
        if setting is _FAST_IO and (
            cls.protocol_of(target) == "tcp" or version_numbers(end.version) >= _FIRST_WITHOUT_FAST_IO
        ):
            return True
        return super().ignores(setting, target, end)

    @classmethod
    def kernel_obstacle(cls, node: Node) -> str:
        version = _OPENVPN.version(node)
        if "[DCO]" not in node.attempt("openvpn", "--version").output:
            return f"OpenVPN {version} was built without DCO; install 2.6 or later with it"
        kind, remedy = (
            ("ovpn", "use Linux 6.16 or later")
            if version_numbers(version) >= (2, 7)
            else ("ovpn-dco", "install openvpn-dco-dkms (Linux's own `ovpn` needs OpenVPN 2.7)")
        )
        if kind == "ovpn":
            # Adding an interface does not load this module, but asking for its netlink family does.
            node.attempt("genl", "ctrl", "get", "name", kind)
        if not can_add_interface(node, kind):
            return f"OpenVPN {version} needs the `{kind}` module for DCO; {remedy}, and run as real root"
        return "" if is_real_root(node) else "DCO needs real root, not a user namespace; run with sudo"

    @classmethod
    def added_bytes(cls, end: EndFacts) -> int:
        has_long_ids = not end.version.startswith(("2.5", "2.6")) and end.data_plane == "userspace"
        return cls.overhead if has_long_ids else cls.overhead - 4

    @classmethod
    def deployed(cls, blueprint: Blueprint) -> Deployment:
        target, ends = blueprint.target, {}
        for role, side, own in zip(
            ROLES, ("server", "client"), _issue(Authority(IN_PRODUCTION), ROLES), strict=True
        ):
            # OpenVPN itself falls back to userspace on a gateway without DCO.
            values = cls._values(target, "userspace" if blueprint.wants_userspace else "dco")
            interface, folder = f"ovpn-{role}", f"/etc/openvpn/{side}"
            text = blueprint.render(role, f"{role}.conf.j2", interface, credentials=own, **values)
            files = [File(f"{role}.conf", text, f"{folder}/{role}.conf")]
            if side == "server":
                files.append(File("ccd/spoke", blueprint.render(role, "iroute.j2"), f"{folder}/ccd/spoke"))
            ends[role] = Installation(files, f"openvpn-{side}@{role}", interface)
        port = opening(cls.protocol_of(target), blueprint.addressing.listen_port)
        return Deployment(ends, ["openvpn"], port, has_certificates=True)

    @cached_property
    def _credentials(self) -> dict[End, dict[str, str]]:
        names = list(map(self.wiring.name_of, self.wiring.ends))
        return dict(zip(self.wiring.ends, _issue(Authority(), names), strict=True))

    def start(self, end: End) -> None:
        for name, text in self._credentials[end].items():
            self._put(end, name, text)
        is_hub = end is self.wiring.hub
        values = self._values(self.target, self._data_plane(end))
        self._put_config(end, "openvpn.conf", "hub.conf.j2" if is_hub else "spoke.conf.j2", None, **values)
        if is_hub and self.wiring.sites:
            self._put_config(end, f"ccd/{self.wiring.name_of(self.wiring.spokes[0])}", "iroute.j2")
        self._commands[end] = self._started_in(end.node, self._folder(end))
        # A DCO interface outlives a daemon that was killed.
        self._undo_later(end, "ip", "link", "delete", self._interfaces[end])
        if is_hub:
            daemon = self._launch(end)
            self._await(end, lambda: _READY in daemon.output(), "sign of readiness")
            self._limit_segments(end)

    @classmethod
    def _values(cls, target: Target, data_plane: DataPlane) -> dict[str, object]:
        return {"use_dco": data_plane == "dco", "cipher": cls.spelled_cipher(target)}

    def dial(self, spoke: End) -> None:
        self._launch(spoke)

    def _launch(self, end: End) -> Process:
        return self._start_daemon(end, *self._commands[end], "--config", "openvpn.conf")

    @staticmethod
    def _started_in(node: Node, folder: str) -> tuple[str, ...]:
        view = private_view(node, folder, _ALLOWED_FOLDER)
        return (*view, "openvpn", "--cd", _ALLOWED_FOLDER if view else folder)

    def await_connection(self, spoke: End) -> None:
        self._await_hub(spoke, lambda: _READY in self.daemons[spoke].output())
        self._limit_segments(spoke)

    def sessions(self, spoke: End) -> Sessions:
        log = self.daemons[spoke].output()
        connections = log.count("Peer Connection Initiated")
        return Sessions(log.count("Control Channel: TLS") - connections, connections - 1)

    def _observe(self, end: End) -> EndFacts:
        daemon = self.daemons[end]
        self._await(end, lambda: _CIPHER.search(daemon.output()), "negotiated cipher")
        # The log says [DCO] even when it is off; the interface's kind is the evidence.
        interface = describe_interface(end.node, self._interfaces[end])
        return EndFacts(
            node=end.node.name,
            data_plane="userspace" if interface.kind == "tun" else "dco",
            implementation="OpenVPN",
            version=_OPENVPN.version(end.node),
            cipher=cipher_named(_CIPHER.findall(daemon.output())[-1]),
            mtu=interface.mtu,
            port=port_of(end.node, daemon.pid, self.protocol_of(self.target)),
        )

    def counters(self, spoke: End) -> Counters:
        # The client's own statistics are right under DCO, where the interface's and the server's are not.
        daemon = self.daemons[spoke]
        known = len(_STATISTICS.findall(daemon.output()))
        spoke.node.call("kill", "-s", "USR2", daemon.pid)
        self._await(spoke, lambda: len(_STATISTICS.findall(daemon.output())) > known, "statistics")
        received, sent = _STATISTICS.findall(daemon.output())[-1]
        return Counters(int(sent), int(received))
