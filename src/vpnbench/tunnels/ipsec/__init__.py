"""IPsec: strongSwan with swanctl and IKEv2, over kernel ESP, else kernel-libipsec."""

import json
import re
import secrets
from dataclasses import dataclass
from functools import cached_property
from importlib import resources
from ipaddress import ip_network
from typing import ClassVar

from vpnbench.errors import SkipError, TrialError, reading_output_of
from vpnbench.hosts.network import Counters, describe_interface
from vpnbench.hosts.pki import IN_PRODUCTION, Authority
from vpnbench.model.trial import EndFacts
from vpnbench.nodes.node import End, Node, wait_until
from vpnbench.tunnels.deployment import ROLES, Blueprint, Deployment, File, Installation, opening
from vpnbench.tunnels.ipsec.tools import CHARON, TOOLS
from vpnbench.tunnels.settings import (
    CIPHER,
    CLAMP,
    DATA_PLANE,
    INNER,
    KEEPALIVE,
    MSS,
    MTU,
    QUEUE_LENGTH,
    REKEY,
    USUAL_SOCKET_BUFFER,
    cipher_named,
)
from vpnbench.tunnels.tunnel import Tunnel
from vpnbench.tunnels.vpn import Sessions
from vpnbench.tunnels.wiring import Addressing, Wiring

_CRYPTO_PLUGINS = "random nonce openssl pem pkcs1 pkcs8 x509 pubkey hmac kdf"
_LIBIPSEC_MTU = 1400
_IKE_PORT = 500
_REFUSAL_WAIT_S = 2  # If it is lost, the spoke tries again by itself.
_LAST_PRIORITY = 2**31 - 1

# AppArmor confines charon and swanctl to their standard paths, and charon's pid file has a fixed place. So
# both see this tunnel's files at those paths, in their own mount namespace. /run goes last: it hides $0.
_PRIVATE_VIEW = """set -e
etc=/etc; [ -d /etc/strongswan/swanctl ] && etc=/etc/strongswan
mount --bind "$0/strongswan.conf" $etc/strongswan.conf
mount --bind "$0/swanctl" $etc/swanctl
mkdir -p "$0/run/strongswan"
mount -n --bind "$0/run" /run
exec "$@"
""".strip().replace("\n", "; ")

_THRESHOLDS = re.compile(r"IPv([46]) thresholds: local (\d+) remote (\d+)")
_VERSION = re.compile(r"daemon \(strongSwan (\d[\d.]*)")
_BUFFER_SCRIPT = "socket_buffer.pl"
_LIVE_SA = re.compile(r"spi-in=(\w+) [^{}]*?bytes-in=(\d+)")
_CLOSED_SA = re.compile(r"closing CHILD_SA \S+ with SPIs (\w+)_i \((\d+) bytes\) .* === (\S+)")


@dataclass(frozen=True)
class _Peer:
    name: str
    address: str
    selector: str  # What the tunnel carries for it: that one address, or its site's network.
    reqid: int


def _unused_number() -> int:
    """A reqid or SPI far above those that strongSwan hands out from 1."""
    return 2**24 + secrets.randbelow(2**30)


def _peer(wiring: Wiring, end: End) -> _Peer:
    name, address = wiring.name_of(end), wiring.inner_address(end)
    if site := wiring.sites.get(end):
        return _Peer(name, site.gateway_address, str(site.network), _unused_number())
    return _Peer(name, address, str(ip_network(address)), _unused_number())


def _gateway(role: str, addressing: Addressing, number: int) -> _Peer:
    """As deployed. Its name is apart from any that a strongSwan of the user's has."""
    selectors = ", ".join(map(str, addressing.side_of(number)))
    return _Peer(f"vpnbench-{role}", addressing.address_of(number), selectors, 0)


def _issue(authority: Authority, name: str, is_hub: bool) -> dict[str, str]:
    identity = authority.issue(name, is_server=is_hub)
    return {
        "x509ca/vpnbench-ca.crt": authority.certificate,
        "x509/vpnbench.crt": identity.certificate,
        "private/vpnbench.key": identity.key,
    }


class Ipsec(Tunnel):
    vpn = "ipsec"
    title = "IPsec"
    nicknames = ("ikev", "strongswan", "libreswan")
    place = 3
    colour = "#009E73"
    default_port = 4500
    spare_ports: ClassVar = {"IKE": _IKE_PORT}
    barred_ports: ClassVar = {_IKE_PORT: "IKE on port 500 cannot carry ESP in UDP"}
    default_mtu = _LIBIPSEC_MTU
    overhead = 20 + 8 + 8 + 8 + 3 + 2 + 16  # IPv4, UDP, ESP header, IV, padding, trailer, tag
    data_planes = ("kernel", "userspace")
    cipher_spellings: ClassVar = {
        "AES-256-GCM": "aes256gcm16",
        "AES-128-GCM": "aes128gcm16",
        "ChaCha20-Poly1305": "chacha20poly1305",
    }
    ciphers = tuple(cipher_spellings)
    has_one_thread = True
    joins_sites = True
    settings = (
        MTU.written("# On the route through the tunnel: ip route change PEER_NETWORK ... mtu {}"),
        MSS.written("# On the route through the tunnel: ip route change PEER_NETWORK ... advmss {}"),
        CIPHER.written("esp_proposals = {}"),
        QUEUE_LENGTH.written("# Once charon is up: ip link set ipsec0 txqueuelen {}"),
        DATA_PLANE.written("# Load the kernel-libipsec plugin before kernel-netlink."),
        KEEPALIVE.written("dpd_delay = {}s"),
        REKEY.written("rekey_time = {}s"),
        INNER,
        CLAMP,
    )
    tools = TOOLS

    @classmethod
    def kernel_obstacle(cls, node: Node) -> str:
        # Documentation addresses and no policy: this state can never carry a packet.
        state = ("src", "192.0.2.1", "dst", "192.0.2.2", "proto", "esp", "spi", _unused_number())
        cipher = ("mode", "tunnel", "aead", "rfc4106(gcm(aes))", "0x" + "00" * 36, 128)
        with node.undoing("ip", "xfrm", "state", "delete", *state):
            if node.attempt("ip", "xfrm", "state", "add", *state, *cipher).ok:
                return ""
        return "the kernel has no ESP with AES-GCM; run `modprobe esp4`, or use a kernel with CONFIG_INET_ESP"

    @classmethod
    def added_bytes(cls, end: EndFacts) -> int:
        """ESP pads the packet and its 2-byte trailer to a multiple of 4."""
        return cls.overhead - 3 + -((end.mtu or 0) + 2) % 4

    @classmethod
    def deployed(cls, blueprint: Blueprint) -> Deployment:
        authority, addressing, ends = Authority(IN_PRODUCTION), blueprint.addressing, {}
        hub, spoke = (_gateway(role, addressing, number) for number, role in enumerate(ROLES))
        proposal = cls.spelled_cipher(blueprint.target)
        for role, own, other in zip(ROLES, (hub, spoke), (spoke, hub), strict=True):
            values = {"own": own, "peers": [other], "esp_proposal": proposal, "may_roam": False}
            tunnel = blueprint.render(role, "swanctl.conf.j2", "ipsec0", **values)
            issued = _issue(authority, own.name, own is hub)
            files = [
                File("swanctl.conf", tunnel, "/etc/swanctl/conf.d/vpnbench.conf"),
                *(File(name, text, f"/etc/swanctl/{name}") for name, text in issued.items()),
                File("userspace.conf", blueprint.render(role, "userspace.conf.j2")),
            ]
            steps = blueprint.render(role, "steps.sh.j2", peer=other.name)
            ends[role] = Installation(files, "strongswan", "ipsec0", steps)
        packages = ["strongswan-swanctl", "libstrongswan-standard-plugins", "charon-systemd"]
        packages += ["libcharon-extra-plugins"] * blueprint.was_in_userspace
        notes = [
            "strongSwan trusts a CA for all of its connections. Give `cacerts` to any that you add later, "
            "or it will accept this tunnel's other end too.",
            *["With ESP in userspace, a gateway must have an address of its own in its site's network."]
            * bool(addressing.site_networks and blueprint.was_in_userspace),
            *[f"With ESP in userspace, full speed needs net.core.rmem_default={2 * USUAL_SOCKET_BUFFER}."]
            * blueprint.was_in_userspace,
        ]
        port = opening("udp", addressing.listen_port)
        if addressing.listen_port != cls.default_port:
            port += (
                f" The hub's rules pass that port on to strongSwan's own, {cls.default_port}, "
                "which is the one to allow in a firewall on the hub itself."
            )
        return Deployment(
            ends,
            packages,
            port,
            f"If strongSwan already runs there, leave out {' and '.join(packages[2:])}. "
            "The tunnel then joins that strongSwan, with no restart.",
            has_certificates=True,
            is_shared=True,
            has_policies=True,
            fixed_port=cls.default_port,
            notes=notes,
        )

    @cached_property
    def _peers(self) -> dict[End, _Peer]:
        return {end: _peer(self.wiring, end) for end in self.wiring.ends}

    @cached_property
    def _credentials(self) -> dict[End, dict[str, str]]:
        authority, hub = Authority(), self.wiring.hub
        return {end: _issue(authority, peer.name, end is hub) for end, peer in self._peers.items()}

    def _peers_of(self, end: End) -> list[_Peer]:
        others = self.wiring.spokes if end is self.wiring.hub else (self.wiring.hub,)
        return [self._peers[other] for other in others]

    def start(self, end: End) -> None:
        node, own, is_hub = end.node, self._peers[end], end is self.wiring.hub
        in_userspace = self._data_plane(end) == "userspace"
        if in_userspace and self.mtu > _LIBIPSEC_MTU:
            raise SkipError(
                f"kernel-libipsec cuts packets over {_LIBIPSEC_MTU} bytes; lower the target's mtu"
            )
        policies = "" if in_userspace else node.run("ip", "-s", "-s", "xfrm", "policy", "count")
        for name, text in self._credentials[end].items():
            self._put(end, f"swanctl/{name}", text)
        self._put_config(
            end,
            "strongswan.conf",
            "strongswan.conf.j2",
            crypto_plugins=_CRYPTO_PLUGINS,
            in_userspace=in_userspace,
            # On a shared host, another strongSwan may want port 500.
            ike_port=_IKE_PORT if is_hub and end.tools.is_container else 0,
            nat_t_port=self.wiring.listen_port if is_hub else 0,
            hash_thresholds=_THRESHOLDS.findall(policies),
            acquire_expiry=node.read("/proc/sys/net/core/xfrm_acq_expires").strip() or 30,
        )
        peers = self._peers_of(end)
        self._put_config(
            end,
            "swanctl/swanctl.conf",
            "swanctl.conf.j2",
            own=own,
            peers=peers,
            esp_proposal=self.spelled_cipher(self.target),
            may_roam=self.wiring.may_roam,
        )

        if not self.wiring.sites:
            # Deleting the address also deletes every route that has it as source.
            place = (own.selector, "dev", "lo")
            self._undo_later(end, "ip", "address", "delete", *place)
            node.run("ip", "address", "add", *place, *(["nodad"] if ":" in own.address else []))
        if not in_userspace:
            self._guard_kernel_state(end)
        daemon = self._start_daemon(end, *self._view(end), CHARON.path(node.locate) or CHARON.name)
        self._await(end, lambda: "worker threads" in daemon.output(), "sign of readiness")
        if in_userspace:
            # charon has no setting for this, and net.core.rmem_default is the whole host's. Where it is not
            # allowed, the drops show as a finding.
            script = self._put(
                end, _BUFFER_SCRIPT, (resources.files(__package__) / _BUFFER_SCRIPT).read_text()
            )
            node.attempt("perl", script, daemon.pid, USUAL_SOCKET_BUFFER)
        self._swanctl(end, "--load-all", "--noprompt")
        self._route(end)

    def _guard_kernel_state(self, end: End) -> None:
        """A killed charon leaves its state in the kernel. Remove ours alone: the host may have its own."""
        own = self._peers[end]
        for peer in self._peers_of(end):
            self._undo_later(end, "ip", "xfrm", "state", "deleteall", "reqid", peer.reqid)
            for source, target in ((own, peer), (peer, own)):
                self._undo_later(
                    end, "ip", "xfrm", "policy", "deleteall", "src", source.selector, "dst", target.selector
                )
        # While there is no SA, the route would send packets in the clear.
        far = self.wiring.far_site(end)
        outward = ("src", own.selector, "dst", str(far.network if far else self.wiring.subnet), "dir", "out")
        self._undo_later(end, "ip", "xfrm", "policy", "delete", *outward)
        end.node.run("ip", "xfrm", "policy", "add", *outward, "action", "block", "priority", _LAST_PRIORITY)

    def dial(self, spoke: End) -> None:
        self._swanctl(spoke, "--initiate", "--child", "tunnel", "--timeout", "-1")

    def redial_if_turned_away(self, spoke: End) -> None:
        """charon listens before it has its config, and a spoke that it refuses then gives up."""

        def has_given_up() -> bool:
            since_dialling = self.daemons[spoke].output().rpartition("initiating IKE_SA")[2]
            return "received NO_PROPOSAL_CHOSEN" in since_dialling

        has_refused = "no IKE config found" in self.daemons[self.wiring.hub].output()
        if has_refused and wait_until(has_given_up, _REFUSAL_WAIT_S):
            self.dial(spoke)

    def await_connection(self, spoke: End) -> None:
        self._await_hub(spoke, lambda: re.search(r"CHILD_SA \S+ established", self.daemons[spoke].output()))

    def sessions(self, spoke: End) -> Sessions:
        log = self.daemons[spoke].output()
        rekeys = re.findall(r"outbound CHILD_SA \S+ established|IKE_SA \S+ rekeyed", log)
        return Sessions(len(rekeys), len(re.findall(r"IKE_SA \S+ established", log)) - 1)

    def _route(self, end: End) -> None:
        if tun := self.device(end):
            queue = ("txqueuelen", QUEUE_LENGTH.of(self.target)) if QUEUE_LENGTH.of(self.target) else ()
            end.node.run("ip", "link", "set", tun, "mtu", self.mtu, *queue)
        through = ("dev", tun or end.link_interface, "src", self._peers[end].address, "mtu", self.mtu)
        segments = ("advmss", MSS.of(self.target)) if MSS.of(self.target) else ()
        for peer in self._peers_of(end):
            # An IPv6 route outlives the address that it has as source, and a gateway's address stays.
            if self.wiring.subnet.version == 6 or self.wiring.sites:
                self._undo_later(end, "ip", "route", "delete", peer.selector, *through[:2])
            end.node.run("ip", "route", "replace", peer.selector, *through, *segments)

    def _observe(self, end: End) -> EndFacts:
        sas, peer = self._list_sas(end), self._peers_of(end)[0]
        cipher = re.search(r"spi-in=[^{}]*?encr-alg=(\w+)(?: encr-keysize=(\d+))?", sas)
        port = re.search(r"local-port=(\d+)", sas)
        if not cipher:
            raise TrialError(f"ipsec on the {end.node.name} has no child SA: {self._telling(end)}")
        # swanctl says INSTALLED either way; only kernel ESP has states in the kernel.
        states = end.node.attempt("ip", "xfrm", "state", "list", "nokeys", "reqid", peer.reqid).output
        shown = end.node.run("ip", f"-{self.wiring.subnet.version}", "-j", "route", "show", peer.selector)
        with reading_output_of("ip"):
            route = json.loads(shown)[0]
        route_mtu = route.get("metrics", [{}])[0].get("mtu")
        return EndFacts(
            node=end.node.name,
            data_plane="kernel" if states.strip() else "userspace",
            implementation="strongSwan",
            version="".join(_VERSION.findall(self.daemons[end].output())),
            cipher=f"AES-{cipher[2]}-GCM" if cipher[1] == "AES_GCM_16" else cipher_named(cipher[1]),
            mtu=route_mtu or describe_interface(end.node, route["dev"]).mtu,
            port=int(port[1]) if port else None,
        )

    def counters(self, spoke: End) -> Counters:
        """Each direction by its receiver: at a rekey, charon loses the old SA's latest sent bytes."""
        return Counters(
            sent=self._received(self.wiring.hub, spoke), received=self._received(spoke, self.wiring.hub)
        )

    def _received(self, end: End, other: End) -> int:
        # An SA that a rekey replaced is no longer listed, but charon logs its last count as it closes it.
        peer, by_spi = self._peers[other], dict[str, int]()
        listed = _LIVE_SA.findall(self._list_sas(end, "--ike", peer.name))
        closed = _CLOSED_SA.findall(self.daemons[end].output())
        for spi, count in (*listed, *((spi, count) for spi, count, far in closed if far == peer.selector)):
            by_spi[spi] = max(by_spi.get(spi, 0), int(count))
        return sum(by_spi.values())

    def device(self, end: End) -> str | None:
        created = re.search(r"created TUN device: (\S+)", self.daemons[end].output())
        return created[1] if created else None

    def _list_sas(self, end: End, *which: str) -> str:
        return self._swanctl(end, "--list-sas", "--raw", *which)

    def _swanctl(self, end: End, *arguments: str) -> str:
        return end.node.run(*self._view(end), "swanctl", *arguments, label=f"swanctl {arguments[0]}")

    def _view(self, end: End) -> tuple[str, ...]:
        folder = self._folder(end)
        if end.node.is_container:
            return ("env", f"STRONGSWAN_CONF={folder}/strongswan.conf", f"SWANCTL_DIR={folder}/swanctl")
        return ("unshare", "--mount", "sh", "-c", _PRIVATE_VIEW, folder)
