"""Nebula, with a CA of the run's own. The spokes know where the hub is, so there is no lighthouse."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from ipaddress import IPv4Interface
from typing import ClassVar

from vpnbench.hosts.network import Counters, describe_interface, interface_counters, port_of
from vpnbench.hosts.ping import SMALL_PACKET, round_trip_s
from vpnbench.hosts.pki import IN_PRODUCTION
from vpnbench.hosts.software.tools import Tool
from vpnbench.model.trial import EndFacts
from vpnbench.nodes.node import End
from vpnbench.tunnels.deployment import ROLES, Blueprint, Deployment, File, Installation, opening
from vpnbench.tunnels.nebula.pki import NebulaAuthority
from vpnbench.tunnels.settings import (
    BOTH_QUEUES,
    CIPHER,
    CLAMP,
    MSS,
    MTU,
    QUEUE_LENGTH,
    SOCKET_BUFFER,
    Setting,
)
from vpnbench.tunnels.tunnel import Tunnel
from vpnbench.tunnels.vpn import Sessions
from vpnbench.tunnels.wiring import Addressing

_NEBULA = Tool("nebula", "nebula", "nebula", version_flag="-version", oldest=(1, 5))
_READY = "Nebula interface is active"
_HANDSHAKE = "Handshake message received"


def _issue(
    authority: NebulaAuthority, addressing: Addressing, names: Sequence[str]
) -> Iterator[dict[str, str]]:
    """Each end's files. The first is the hub."""
    for number, name in enumerate(names):
        address = IPv4Interface(f"{addressing.address_of(number)}/{addressing.subnet.prefixlen}")
        own = authority.issue(name, address, addressing.site_networks and addressing.site_networks[number])
        yield {"ca.crt": authority.certificate, "end.crt": own.certificate, "end.key": own.key}


class Nebula(Tunnel):
    vpn = "nebula"
    title = "Nebula"
    place = 5
    colour = "#D55E00"
    default_port = 4242
    default_mtu = 1300
    overhead = 20 + 8 + 16 + 16  # IPv4, UDP, header, tag
    data_planes = ("userspace",)
    tools = (_NEBULA,)
    cipher_spellings: ClassVar = {"AES-256-GCM": "aes", "ChaCha20-Poly1305": "chachapoly"}
    ciphers = tuple(cipher_spellings)
    tells_cipher = False
    has_one_thread = True
    joins_sites = True
    settings: ClassVar[tuple[Setting, ...]] = (
        MTU.written("tun:\n  mtu: {}"),
        MSS.written("# Once it is up: ip route replace PEER_NETWORK dev nebula1 advmss {}"),
        CIPHER.written("cipher: {}"),
        QUEUE_LENGTH.written("tun:\n  tx_queue: {}"),
        SOCKET_BUFFER.written("listen:\n  read_buffer: {0}\n  write_buffer: {0}"),
        CLAMP,
    )
    tuned_together = (BOTH_QUEUES,)

    @classmethod
    def deployed(cls, blueprint: Blueprint) -> Deployment:
        ends, cipher = {}, cls.spelled_cipher(blueprint.target)
        issued = _issue(NebulaAuthority(IN_PRODUCTION), blueprint.addressing, ROLES)
        for role, own in zip(ROLES, issued, strict=True):
            interface = f"nebula-{role}"
            text = blueprint.render(role, "nebula.yml.j2", interface, cipher=cipher, credentials=own)
            files = [File(f"{role}.yml", text, f"/etc/nebula/{role}.yml")]
            ends[role] = Installation(files, f"nebula@{role}", interface)
        notes = [
            "The hub is also the lighthouse. The spoke reports to it, which keeps the tunnel open both ways."
        ]
        port = opening("udp", blueprint.addressing.listen_port)
        return Deployment(ends, ["nebula"], port, has_certificates=True, notes=notes)

    @cached_property
    def _credentials(self) -> dict[End, dict[str, str]]:
        names = list(map(self.wiring.name_of, self.wiring.ends))
        return dict(zip(self.wiring.ends, _issue(NebulaAuthority(), self.wiring, names), strict=True))

    def start(self, end: End) -> None:
        for name, text in self._credentials[end].items():
            self._put(end, name, text)
        self._put_config(end, "nebula.yml", "nebula.yml.j2", cipher=self.spelled_cipher(self.target))
        if end is self.wiring.hub:
            self._launch(end)
            self._await_interface(end)

    def dial(self, spoke: End) -> None:
        self._launch(spoke)

    def _launch(self, end: End) -> None:
        self._start_daemon(end, "env", "-C", self._folder(end), "nebula", "-config", "nebula.yml")

    def _await_interface(self, end: End) -> None:
        self._await(end, lambda: _READY in self.daemons[end].output(), "sign of readiness")
        self._limit_segments(end)

    def await_connection(self, spoke: End) -> None:
        """It shakes hands only once it has a packet to send."""
        self._await_interface(spoke)
        self._await_hub(
            spoke, lambda: round_trip_s(spoke.tools, self.far_address, SMALL_PACKET, 3) is not None
        )

    def sessions(self, spoke: End) -> Sessions:
        return Sessions(reconnects=self.daemons[spoke].output().count(_HANDSHAKE) - 1)

    def _observe(self, end: End) -> EndFacts:
        return EndFacts(
            node=end.node.name,
            data_plane="userspace",
            implementation="Nebula",
            version=_NEBULA.version(end.node),
            # It negotiates none, and tells none. Ends with different ciphers never finish a handshake.
            cipher=CIPHER.of(self.target) or self.ciphers[0],
            mtu=describe_interface(end.node, self._interfaces[end]).mtu,
            port=port_of(end.node, self.daemons[end].pid, "udp"),
        )

    def counters(self, spoke: End) -> Counters:
        # Its own statistics count no bytes.
        return interface_counters(spoke.node, self._interfaces[spoke])
