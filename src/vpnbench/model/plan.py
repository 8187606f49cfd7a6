"""What to measure: targets, links and workloads, so many rounds."""

import re
from collections.abc import Mapping
from ipaddress import IPv4Address
from typing import Annotated, Any, Literal, Protocol, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from vpnbench.errors import unknown
from vpnbench.model.base import Name, Spec
from vpnbench.model.link import PLAIN_LINK, IpVersion, Link
from vpnbench.model.site import Destination
from vpnbench.model.units import BITS_PER_MBIT, parse_bytes, parse_rate, parse_seconds

DIRECT = "direct"
OWN = "own"
IPIP6 = "ipip6"
FIT = "fit"
CIPHERS = ("AES-128-GCM", "AES-256-GCM", "ChaCha20-Poly1305")
MOST_PEERS = 200
MOST_ROUNDS = 10_000
# A workload's keys that are columns of an export under their own names.
OPTIONS = ("streams", "congestion", "window", "size", "peers", "event", "outage")
DataPlane = Literal["kernel", "dco", "userspace", "none"]

_PINNABLE = ("auto", "kernel", "dco", "userspace")
_LONGEST_IPERF3_TEST_S = 86_400


def _check_tenths(seconds: float) -> float:
    # iperf3 reports at most ten times a second, and the warm-up is cut at one of its reports.
    if abs(seconds * 10 - round(seconds * 10)) > 1e-6:
        raise ValueError(f"{seconds:g} is not a multiple of 0.1 s")
    return round(seconds, 1)


def _not_boolean(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError(f"should be a number, not {str(given).lower()}")
    return given


def _check_full_path(path: str) -> str:
    if not path.startswith("/") or not path.isprintable():
        raise ValueError(f"give the file's full path on the spoke, not {path!r}")
    return path


def _check_interface(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,14}", name, re.ASCII):
        raise ValueError(f"{name!r} is not the name of a network interface")
    return name


def cipher_named(name: str) -> str:
    """Each VPN spells them its own way. One that is none of ours stays as it is."""
    return next((ours for ours in CIPHERS if ours.casefold() == name.replace("_", "-").casefold()), name)


def _check_cipher(name: str) -> str:
    if cipher_named(name) not in CIPHERS:
        raise ValueError(unknown("cipher", name, CIPHERS))
    return cipher_named(name)


def _check_rate(text: str) -> str:
    if not 1e4 <= parse_rate(text) <= 100e9:
        raise ValueError(f"{text} is outside 10kbit to 100gbit")
    return text


def _whole(least: int, most: int) -> Any:
    return Field(default=None, ge=least, le=most, strict=True)


_Size = Annotated[int, Field(ge=4096, le=2**28), BeforeValidator(parse_bytes)]
Command = Annotated[str, Field(pattern=r"^[^\x00]+$")]
_IN_SECONDS = (BeforeValidator(parse_seconds), AfterValidator(_check_tenths))
Warmup = Annotated[float, Field(le=600), *_IN_SECONDS]
Duration = Annotated[float, Field(ge=0.5, le=_LONGEST_IPERF3_TEST_S - 600), *_IN_SECONDS]
Rounds = Annotated[int, Field(ge=1, le=MOST_ROUNDS), BeforeValidator(_not_boolean)]
Seed = Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_not_boolean)]


class Target(Spec):
    name: Name
    vpn: str
    data_plane: str = "auto"
    mtu: int | Literal["fit"] | None = None
    cipher: Annotated[str, AfterValidator(_check_cipher)] | None = None
    transport: Literal["udp", "tcp"] | None = None
    inner: IpVersion | None = None
    mss: int | None = _whole(200, 65_000)
    queue_length: int | None = _whole(1, 100_000)
    socket_buffer: _Size | None = None
    fast_io: bool | None = None
    threads: int | None = _whole(1, 1024)
    keepalive: int | None = _whole(1, 600)
    rekey: int | None = _whole(5, 86_400)
    # For a tunnel of the user's own:
    config: Annotated[str, AfterValidator(_check_full_path)] | None = None
    interface: Annotated[str, AfterValidator(_check_interface)] | None = None
    address: IPv4Address | None = None
    server: Destination | None = None
    up: Command | None = None
    down: Command | None = None
    encrypted: bool = True

    @classmethod
    def from_text(cls, text: str) -> Mapping[str, Any]:
        return {"vpn": text}

    @classmethod
    def with_defaults(cls, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        if "interface" in fields:
            fields = {"vpn": OWN, "name": fields["interface"], **fields}
        either = fields.get("vpn", fields.get("name"))
        return fields if either is None else {"name": either, "vpn": either, **fields}

    @field_validator("mtu", mode="before")
    @classmethod
    def _check_mtu(cls, mtu: object) -> object:
        if isinstance(mtu, str) and mtu.strip().isdecimal():
            mtu = int(mtu)
        if mtu not in (None, FIT) and not (isinstance(mtu, int) and 500 <= mtu <= 65_000):
            raise ValueError(f'should be a whole number from 500 to 65000, or "{FIT}", not {mtu!r}')
        return mtu

    @field_validator("data_plane")
    @classmethod
    def _check_data_plane(cls, data_plane: str) -> str:
        if data_plane not in _PINNABLE:
            raise ValueError(unknown("data plane", data_plane, _PINNABLE))
        return data_plane

    @property
    def is_direct(self) -> bool:
        return self.vpn == DIRECT

    @property
    def fixed_mtu(self) -> int | None:
        return self.mtu if isinstance(self.mtu, int) else None

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"name", "vpn"}, exclude_defaults=True)

    @property
    def is_users(self) -> bool:
        """Whether the far end is the user's, and not a hub that vpnbench starts."""
        return self.vpn == OWN or self.config is not None


class Workload(Spec):
    name: Name
    kind: str
    warmup: Warmup = 1
    duration: Duration = 3
    streams: int | None = _whole(1, 128)
    congestion: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,14}$")] | None = None
    window: _Size | None = None
    rate: Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(_check_rate)] | None = None
    size: int | None = _whole(64, 65_000)  # Of an IP packet inside the tunnel.
    peers: int | None = _whole(1, MOST_PEERS)
    event: Literal["outage", "restart", "roam"] | None = None
    outage: Annotated[float, Field(ge=1, le=300), *_IN_SECONDS] | None = None

    @classmethod
    def from_text(cls, text: str) -> Mapping[str, Any]:
        return {"kind": text}

    @classmethod
    def with_defaults(cls, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        either = fields.get("kind", fields.get("name"))
        return fields if either is None else {"name": either, "kind": either, **fields}

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(exclude={"name", "kind", "warmup", "duration"}, exclude_none=True)

    @property
    def rate_mbps(self) -> float | None:
        return parse_rate(self.rate) / BITS_PER_MBIT if self.rate else None

    @property
    def seconds(self) -> float:
        return round(self.warmup + self.duration, 1)

    @property
    def step(self) -> float:
        """The spacing of the time series: the longest that falls on both edges of the window."""
        warmup, duration = round(self.warmup * 10), round(self.duration * 10)
        steps = (10, 5, 2, 1)
        return next(s for s in steps if warmup % s == duration % s == 0 and duration >= 2 * s) / 10


class _Named(Protocol):
    @property
    def name(self) -> str: ...


_Item = TypeVar("_Item", bound=_Named)


def _check_items(items: tuple[_Item, ...]) -> tuple[_Item, ...]:
    names = [item.name for item in items]
    if not names:
        raise ValueError("needs at least one entry")
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{name!r} is listed twice; give each its own name")
    return items


DIRECT_TARGET = Target(name=DIRECT, vpn=DIRECT)


class Plan(Spec):
    """A resolved plan: every workload carries its own times, and `direct` is among the targets."""

    name: str = ""
    description: str = ""
    rounds: Rounds = 5
    seed: Seed
    pause: Warmup = 0
    details: bool = False
    stack: bool = True
    pin: bool = False  # Ends that share a host each get their own cores.
    together: bool = False  # Every tunnel stays up for the whole run, and all carry their trials at once.
    targets: Annotated[tuple[Target, ...], AfterValidator(_check_items)]
    workloads: Annotated[tuple[Workload, ...], AfterValidator(_check_items)]
    links: Annotated[tuple[Link, ...], AfterValidator(_check_items)] = (PLAIN_LINK,)

    @property
    def direct(self) -> Target:
        return next(target for target in self.targets if target.is_direct)
