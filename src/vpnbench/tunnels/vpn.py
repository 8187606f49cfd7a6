"""What a VPN must say and do. `Tunnel` adds what is the same for all of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from vpnbench.hosts.network import Counters
from vpnbench.hosts.software.programs import Program
from vpnbench.hosts.software.tools import Tool
from vpnbench.model.plan import DataPlane, Target
from vpnbench.model.trial import EndFacts
from vpnbench.nodes.node import End, Node
from vpnbench.tunnels.deployment import Blueprint, Deployment
from vpnbench.tunnels.settings import CIPHER, TRANSPORT, Setting

_LAST = 100


@dataclass(frozen=True)
class Sessions:
    """Counts since `up`. None is for what a VPN does not have, or does not tell."""

    rekeys: int | None = None
    reconnects: int | None = None


@dataclass(frozen=True)
class TakenPath:
    """How a mesh VPN's packets went during a trial."""

    name: str
    change: str = ""  # The evidence that they did not all go that way.


@dataclass(frozen=True)
class Advice:
    """Something that holds a VPN's throughput down, for the report's findings."""

    cause: str
    evidence: str
    remedy: str


class Vpn(ABC):
    vpn: ClassVar[str]  # Its name in plans, and that of its folder.
    title: ClassVar[str]  # Its name in a sentence.
    nicknames: ClassVar[tuple[str, ...]] = ()  # What else people's own tables call it.
    place: ClassVar[int]  # Its order in lists, and in a tie: the simplest to run is first.
    colour: ClassVar[str | None]  # Its own in every report. With none, it gets a spare one.

    default_port: ClassVar[int]  # The user moves it with NAME_PORT.
    protocols: ClassVar[tuple[str, ...]] = ("udp",)  # On that port; the default first.
    # What the hub also listens on, and no spoke of ours dials. The user moves each with NAME_KEY_PORT.
    spare_ports: ClassVar[Mapping[str, int]] = {}
    barred_ports: ClassVar[Mapping[int, str]] = {}  # Why NAME_PORT cannot be one of these.

    default_mtu: ClassVar[int]
    overhead: ClassVar[int]  # The most that it adds to a packet, outer IPv4 header included.
    data_planes: ClassVar[tuple[DataPlane, ...]] = ()  # Best first.
    tells_cipher: ClassVar[bool] = True  # As negotiated.
    has_one_thread: ClassVar[bool] = False  # In userspace, for each direction.
    fixed_rekey_s: ClassVar[int | None] = None  # How long a key lasts, where its protocol decides that.
    is_lamed_by_move: ClassVar[bool] = False  # It carries packets from a new address, but is not as before.
    joins_sites: ClassVar[bool] = False  # It routes each site's network to the other.
    ciphers: ClassVar[tuple[str, ...]] = ()  # The default first. With none it is a reference, and no rival.
    cipher_spellings: ClassVar[Mapping[str, str]] = {}  # Where its configs have other names for them.
    tools: ClassVar[tuple[Tool, ...]] = ()
    programs: ClassVar[tuple[Program, ...]] = ()  # Built by vpnbench. Each replaces a tool of its name.

    settings: ClassVar[tuple[Setting, ...]] = ()
    tuned_together: ClassVar[tuple[Mapping[str, Any], ...]] = ()  # Beside each setting's own tries.
    is_out_of_sight: ClassVar[bool] = False  # Its gateways are the user's, and vpnbench has only hosts.
    config_setting: ClassVar[str] = ""  # On a class that runs the user's own config: what names the file.

    def __init_subclass__(cls) -> None:
        """A VPN that starts from another takes over neither its looks nor its stock configs."""
        if "vpn" in vars(cls):
            afresh = {"title": cls.vpn, "nicknames": (), "place": _LAST, "colour": None}
            afresh["deployed"] = vars(Vpn)["deployed"]
            for name, usual in afresh.items():
                setattr(cls, name, vars(cls).get(name, usual))

    @classmethod
    def kernel_obstacle(cls, node: Node) -> str:
        """Say why the kernel cannot move this VPN's packets, with the remedy; nothing if it can."""
        return ""

    @classmethod
    def vet(cls, target: Target, spoke: Node, server: Node) -> None:
        """Refuse, before anything starts, what cannot work or would harm the spoke."""
        return

    @classmethod
    def tolerates_others(cls, target: Target) -> bool:
        """Whether other targets may be up beside it. A config of the user's may claim their addresses."""
        return not target.is_users

    @classmethod
    def is_fallback(cls, end: EndFacts) -> bool:
        return end.data_plane == "userspace" and cls.data_planes[:1] != ("userspace",)

    def start_services(self) -> None:
        """Start what the ends rely on, such as a control server. It outlasts a restart of the hub."""
        return

    def start(self, end: End) -> None:
        """Make the hub listen, or a spoke ready to dial."""
        return

    def dial(self, spoke: End) -> None:
        """One command, which does not wait for the hub: `connect` is timed from here."""
        return

    def await_connection(self, spoke: End) -> None:
        return

    @abstractmethod
    def _observe(self, end: End) -> EndFacts:
        """What the end turned out to be."""

    @abstractmethod
    def counters(self, spoke: End) -> Counters | None:
        """The tunnel's own count of bytes at a spoke since `up`, summed across rekeys."""

    def wake(self) -> None:
        """Before a trial, where an idle tunnel forgets its path."""
        return

    def path_between(self, earlier: Counters, later: Counters) -> TakenPath | None:
        """From two of its `counters`, where it has more than one path."""
        return None

    def sessions(self, spoke: End) -> Sessions:
        return Sessions()

    @classmethod
    def ignores(cls, setting: Setting, target: Target, end: EndFacts) -> bool:
        return setting.only_for not in (None, end.data_plane)

    @classmethod
    def advice(cls, end: EndFacts) -> Advice | None:
        return None

    @classmethod
    def added_bytes(cls, end: EndFacts) -> int:
        """Just what it adds to a full-size packet over IPv4."""
        return cls.overhead

    @classmethod
    def config_line(cls, key: str, value: object) -> str:
        if key == CIPHER.name:
            value = cls.cipher_spellings.get(str(value), value)
        return next(setting.line for setting in cls.settings if setting.name == key).format(value)

    @classmethod
    def spelled_cipher(cls, target: Target) -> str:
        """The target's, or else the default, as its configs name it."""
        cipher: str = CIPHER.of(target) or cls.ciphers[0]
        return cls.cipher_spellings.get(cipher, cipher)

    @classmethod
    def deployed(cls, blueprint: Blueprint) -> Deployment | None:
        """Configs for its stock tools, with fresh keys."""
        return None

    @classmethod
    def protocols_of(cls, target: Target) -> tuple[str, ...]:
        """All that a spoke dials on the hub's port, with that of the tunnel's packets first."""
        return (TRANSPORT.of(target) or cls.protocols[0],)

    @classmethod
    def listens_to(cls, target: Target) -> tuple[str, ...]:
        """The protocols in which the hub's port must be free."""
        return (cls.protocols[0], *cls.protocols_of(target))

    @classmethod
    def protocol_of(cls, target: Target) -> str:
        return cls.protocols_of(target)[0]
