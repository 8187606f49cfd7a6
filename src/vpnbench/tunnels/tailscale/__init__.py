"""Tailscale, with a control server and a relay of the run's own on the hub. It needs no account."""

import re
import secrets
import time
from functools import cached_property, partial
from ipaddress import ip_network
from typing import ClassVar, Literal

from vpnbench.errors import TrialError
from vpnbench.hosts.addressing import free_port
from vpnbench.hosts.network import Counters, describe_interface, port_of
from vpnbench.hosts.ping import SMALL_PACKET, round_trip_s
from vpnbench.hosts.pki import Authority, Identity
from vpnbench.hosts.software.programs import Program
from vpnbench.model.plan import Target
from vpnbench.model.trial import DIRECT_PATH, RELAYED_PATH, EndFacts
from vpnbench.nodes.node import End
from vpnbench.tunnels.daemon_log import telling_lines
from vpnbench.tunnels.deployment import ROLES, Blueprint, Deployment, File, Installation, drop_in
from vpnbench.tunnels.settings import CIPHER, CLAMP, INNER, MSS, MTU, QUEUE_LENGTH, Setting
from vpnbench.tunnels.tailscale.client import STAYS_AWAKE_S, Client, describe_split, is_stray, moved_by_path
from vpnbench.tunnels.tunnel import Tunnel
from vpnbench.tunnels.vpn import Sessions, TakenPath

# All that a packet meets, and what tells of it. What uploads logs, looks for captive portals, maps ports, or
# changes DNS, routes or the firewall is not in the program at all.
_FEATURES = "netstack,gro,linkspeed,listenrawdisco,advertiseroutes,useroutes,health,usermetrics"
_TAILSCALED = Program(
    # Not `tailscaled`, so that nobody takes it for the host's own.
    name="vpnb-tailscaled",
    module="tailscale.com",
    version="v1.102.5",
    checksum="h1:2jK9VxQU4Vq/tyR7f2U2NqINxU0pV7R14TDBFsfguHE=",
    least_go=(1, 26, 6),
    takes="a few minutes",
    package="./cmd/tailscaled",
    added="tailscale/added",
    tags_from=("./cmd/featuretags", "--min", f"--add={_FEATURES},cli,unixsocketidentity,tailnetlock"),
    stamps=("tailscale.com/version.shortStamp", "tailscale.com/version.longStamp"),
)
_PATH = Setting("path", Literal["direct", "relay"], is_self_evident=True)
_STOCK_PORT = 41641
_STOCK_RANGES = (ip_network("100.64.0.0/10"), ip_network("fd7a:115c:a1e0::/48"))
_LOOPBACK = "127.0.0.1"
_STUN_PORTS = 31_000  # Below those that Linux hands out.
_CHATTER = re.compile(r"^.*(?:\[v\d\]|warming-up).*$", re.MULTILINE)
_NO_HANDSHAKE = "0001-01-01T00:00:00Z"


class Tailscale(Tunnel):
    vpn = "tailscale"
    title = "Tailscale"
    nicknames = ("headscale",)
    place = 4
    colour = "#332288"
    default_port = _STOCK_PORT + 1  # A host's own Tailscale may have that one.
    protocols = ("udp", "tcp")
    default_mtu = 1280
    overhead = 20 + 8 + 16 + 16  # IPv4, UDP, header, tag
    data_planes = ("userspace",)
    is_lamed_by_move = True  # For two minutes it does not notice that its control connection is gone.
    programs = (_TAILSCALED,)
    fixed_rekey_s = 120  # It runs WireGuard's protocol.
    joins_sites = True
    ciphers = ("ChaCha20-Poly1305",)
    settings: ClassVar[tuple[Setting, ...]] = (
        _PATH,
        MTU.written("# In tailscaled's environment: TS_DEBUG_MTU={}"),
        MSS.written("# Once it is up: ip route replace PEER_NETWORK dev tailscale0 table 52 advmss {}"),
        QUEUE_LENGTH.written("# Once it is up: ip link set tailscale0 txqueuelen {}"),
        CIPHER,
        INNER,
        CLAMP,
    )

    @classmethod
    def protocols_of(cls, target: Target) -> tuple[str, ...]:
        """The control server and the relay share the TCP port."""
        return cls.protocols[1:] if _PATH.of(target) == RELAYED_PATH else cls.protocols

    @classmethod
    def deployed(cls, blueprint: Blueprint) -> Deployment:
        ends, has_own_mtu = {}, blueprint.mtu != cls.default_mtu
        for role in ROLES:
            files = [File("tailscale-up.sh", blueprint.render(role, "up.sh.j2"))]
            files += [drop_in("tailscaled", f"Environment=TS_DEBUG_MTU={blueprint.mtu}")] * has_own_mtu
            steps = blueprint.render(role, "steps.sh.j2", "tailscale0", has_own_mtu=has_own_mtu)
            ends[role] = Installation(files, "tailscaled", "tailscale0", steps)
        approving = "approve each gateway's subnet route, and " * bool(blueprint.addressing.site_networks)
        notes = [
            f"Each gateway prints a link to log in with, and makes its own keys. In the admin console, "
            f"{approving}turn off key expiry for both, or they drop out after 180 days."
        ]
        if blueprint.addressing.site_networks:
            notes.append("Each site admits only the other. Your tailnet's other members cannot reach it.")
        if _PATH.of(blueprint.target) == RELAYED_PATH:
            notes.append("The run measured the relay. Tailscale uses one only where it finds no direct path.")
        port = (
            f"No port must be open. For a direct path, let UDP port {_STOCK_PORT} in to the hub, "
            "and check with `tailscale status` that no relay is used."
        )
        return Deployment(
            ends,
            [],
            port,
            "Also install Tailscale, from tailscale.com.",
            joining=["sh tailscale-up.sh"],
            leaving="If it joined the tailnet only for this tunnel, also run `tailscale logout`.",
            is_shared=True,
            own_ranges=_STOCK_RANGES,
            notes=notes,
        )

    @property
    def _path(self) -> str:
        return str(_PATH.of(self.target) or DIRECT_PATH)

    @cached_property
    def _credentials(self) -> tuple[str, Identity, str]:
        authority = Authority()
        server = authority.issue("hub", is_server=True, addresses=(_LOOPBACK, self.wiring.dial_address))
        return authority.certificate, server, f"tskey-auth-{secrets.token_hex(16)}"

    def _program(self, end: End) -> str:
        _TAILSCALED.provide(end.node)
        return end.node.locate(_TAILSCALED.name) or _TAILSCALED.name

    def _client(self, end: End) -> Client:
        socket = f"--socket={self._folder(end)}/tailscaled.sock"
        return Client(end.node, ("env", "TS_BE_CLI=1", self._program(end), socket))

    def _server(self, end: End) -> str:
        """The hub may be unable to reach its own public address."""
        return f"{_LOOPBACK}:{self.wiring.listen_port}" if end is self.wiring.hub else self.wiring.dialled

    def start_services(self) -> None:
        wiring, hub = self.wiring, self.wiring.hub
        certificate, server, auth_key = self._credentials
        for end in wiring.ends:
            self._put(end, "ca.crt", certificate)
        self._put(hub, "server.crt", server.certificate)
        self._put(hub, "server.key", server.key)
        self._ports: dict[End, int | None] = {}
        wanted = _STUN_PORTS + wiring.listen_port % 1000
        self._stun_ports = {end: free_port(end.tools, wanted, "udp") for end in wiring.ends}
        members = [
            {
                "Name": self.wiring.name_of(end),
                "Address": wiring.inner_address(end),
                "Relay": self._server(end),
                # With no address for the hub, there is only the relay.
                "Endpoints": [wiring.dialled] if end is hub and self._path == DIRECT_PATH else [],
                "STUNPort": self._stun_ports[end],
            }
            for end in wiring.ends
        ]
        self._put_config(hub, "tailnet.json", "tailnet.json.j2", {"auth_key": auth_key}, members=members)
        command = (*self._in_folder(hub), self._program(hub), "tailnet")
        service = self._start_service("tailnet", *command, "tailnet.json", "server.crt", "server.key")
        self._await(hub, lambda: "the tailnet is ready" in service.output(), "control server")

    def _in_folder(self, end: End) -> tuple[str, ...]:
        """With none of the user's environment, and trusting only the run's CA."""
        return ("env", "-i", "-C", self._folder(end), "SSL_CERT_FILE=ca.crt", "SSL_CERT_DIR=none")

    def start(self, end: End) -> None:
        values = {"server": self._server(end), "hostname": self.wiring.name_of(end)}
        self._put_config(
            end, "tailscaled.json", "tailscaled.json.j2", {"auth_key": self._credentials[2]}, **values
        )
        # This build leaves the interface's address and route to us.
        self._undo_later(end, "ip", "link", "delete", self._interfaces[end])
        end.node.run("ip", "tuntap", "add", "dev", self._interfaces[end], "mode", "tun")
        self._address_interface(end, f"{self.wiring.inner_address(end)}/{self.wiring.subnet.prefixlen}")
        if end is self.wiring.hub:
            self._launch(end, self.wiring.listen_port)
            self._await(end, lambda: self._is_running(end), "login")

    def dial(self, spoke: End) -> None:
        self._handshakes: set[str] = set()
        # As when installed, it keeps its port over a restart. The hub trusts the old one for 6.5 s.
        self._launch(spoke, self._ports.get(spoke) or 0)

    def _launch(self, end: End, port: int) -> None:
        folder = self._folder(end)
        self._start_daemon(
            end,
            *self._in_folder(end),
            # Or the ends would try each other's private addresses, which may lead anywhere.
            "TS_DEBUG_OMIT_LOCAL_ADDRS=1",
            # Or it would make /var/lib/tailscale, and read what a host's own Tailscale keeps there.
            f"TS_LOGS_DIR={folder}",
            f"TS_DEBUG_MTU={self.mtu}",
            f"VPNBENCH_STUN_PORT={self._stun_ports[end]}",
            self._program(end),
            *("--config=tailscaled.json", f"--statedir={folder}", f"--socket={folder}/tailscaled.sock"),
            *(f"--tun={self._interfaces[end]}", f"--port={port}", "--no-logs-no-support"),
        )

    def _telling(self, end: End) -> str:
        return telling_lines(_CHATTER.sub("", self.daemons[end].output() if end in self.daemons else ""))

    def _is_running(self, end: End) -> bool:
        return "-> Running" in self.daemons[end].output()

    def await_connection(self, spoke: End) -> None:
        self._await_hub(spoke, lambda: self._is_running(spoke), "tcp")
        self._await_hub(spoke, partial(self._is_on_path, spoke))
        self._awake_until = time.monotonic() + STAYS_AWAKE_S

    def _is_on_path(self, spoke: End) -> bool:
        """It looks for a direct path only while it has something to send, and each end finds its own."""
        if round_trip_s(spoke.tools, self.far_address, SMALL_PACKET, 3) is None:
            return False
        ends = ((spoke, self.far_address), (self.wiring.hub, self.wiring.inner_address(spoke)))
        return all(self._client(end).path_to(address) == self._path for end, address in ends)

    def wake(self) -> None:
        for spoke in self.wiring.spokes if time.monotonic() > self._awake_until else ():
            self._await(spoke, partial(self._is_on_path, spoke), f"{self._path} path")

    def sessions(self, spoke: End) -> Sessions:
        """It tells only its latest handshake, so this must be asked more often than it rekeys."""
        self._handshakes.add(self._client(spoke).peer(self.far_address).get("LastHandshake", _NO_HANDSHAKE))
        return Sessions(rekeys=max(len(self._handshakes - {_NO_HANDSHAKE}) - 1, 0))

    def _observe(self, end: End) -> EndFacts:
        other = self.wiring.spokes[0] if end is self.wiring.hub else self.wiring.hub
        client = self._client(end)
        path = client.path_to(self.wiring.inner_address(other))
        self._ports[end] = port_of(end.node, self.daemons[end].pid, "udp") if path == DIRECT_PATH else None
        return EndFacts(
            node=end.node.name,
            data_plane="userspace",
            implementation="tailscaled",
            version=client.status().get("Version", ""),
            cipher=self.ciphers[0],  # The protocol has no other.
            mtu=describe_interface(end.node, self._interfaces[end]).mtu,
            port=self._ports[end],
            path=path,
        )

    def counters(self, spoke: End) -> Counters:
        if not (counters := self._client(spoke).counters()):
            raise TrialError(f"tailscaled on the {spoke.node.name} does not tell its counters")
        return counters

    def path_between(self, earlier: Counters, later: Counters) -> TakenPath:
        moved = moved_by_path(earlier, later)
        total = sum(moved.values())
        is_kept = is_stray(total - moved[self._path], total)
        self._awake_until = time.monotonic() + STAYS_AWAKE_S if moved[self._path] == total else 0
        return (
            TakenPath(self._path)
            if is_kept
            else TakenPath(max(moved, key=moved.__getitem__), describe_split(moved))
        )
