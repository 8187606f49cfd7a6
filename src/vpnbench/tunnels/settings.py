"""The keys of a target that several VPNs have. Each VPN lists those that it takes, and may add its own."""

import re
from dataclasses import dataclass, replace
from ipaddress import IPv4Address
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator

from vpnbench.model.keys import Bytes, Key, whole
from vpnbench.model.link import TCP_AND_IP_HEADERS, IpVersion
from vpnbench.model.machines import Destination
from vpnbench.model.plan import DataPlane, Target

FIT = "fit"
CIPHERS = ("AES-128-GCM", "AES-256-GCM", "ChaCha20-Poly1305")


@dataclass(frozen=True)
class Setting(Key):
    line: str = ""  # What sets it in a config of the user's; {} is the value.
    only_for: DataPlane | None = None  # Every other data plane ignores it.
    tries: tuple[Any, ...] = ()  # What `tune` tries. None of them may weaken security.

    def written(self, line: str) -> Self:
        return replace(self, line=line)


def cipher_named(name: str) -> str:
    """Each VPN spells them its own way. One that is none of ours stays as it is."""
    return next((ours for ours in CIPHERS if ours.casefold() == name.replace("_", "-").casefold()), name)


def _check_mtu(mtu: object) -> object:
    if isinstance(mtu, str) and mtu.strip().isdecimal():
        mtu = int(mtu)
    if mtu != FIT and not (isinstance(mtu, int) and 500 <= mtu <= 65_000):
        raise ValueError(f'should be a whole number from 500 to 65000, or "{FIT}", not {mtu!r}')
    return mtu


def _check_full_path(path: str) -> str:
    if not path.startswith("/") or not path.isprintable():
        raise ValueError(f"give the file's full path on the spoke, not {path!r}")
    return path


def _check_interface(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,14}", name, re.ASCII):
        raise ValueError(f"{name!r} is not the name of a network interface")
    return name


MTU = Setting("mtu", Annotated[int | str, BeforeValidator(_check_mtu)], tries=(FIT, 1280))
MSS = Setting("mss", whole(200, 65_000), tries=(1200,))
CLAMP = Setting("clamp", bool)
# ChaCha20-Poly1305 has the usual default's 256-bit key, and AES-128 has not.
CIPHER = Setting(
    "cipher", Annotated[str, AfterValidator(cipher_named)], is_self_evident=True, tries=CIPHERS[2:]
)
QUEUE_LENGTH = Setting("queue_length", whole(1, 100_000), only_for="userspace", tries=(100, 5000))
# The kernel cuts OpenVPN's to net.core.rmem_max, which stays as it is.
SOCKET_BUFFER = Setting("socket_buffer", Bytes, only_for="userspace", tries=(65_536, 4 * 2**20))
# With Linux's usual 208 kB, a daemon that is a millisecond late loses packets. More than this gains nothing.
USUAL_SOCKET_BUFFER = 2**20
# Neither helps much while the other still drops.
BOTH_QUEUES = {setting.name: setting.tries[-1] for setting in (SOCKET_BUFFER, QUEUE_LENGTH)}
DATA_PLANE = Setting("data_plane", str, is_self_evident=True, tries=("userspace",))
TRANSPORT = Setting("transport", Literal["udp", "tcp"], is_self_evident=True)
KEEPALIVE = Setting("keepalive", whole(1, 600))
REKEY = Setting("rekey", whole(5, 86_400))
INNER = Setting("inner", IpVersion)

# For a tunnel of the user's own.
CONFIG = Setting("config", Annotated[str, AfterValidator(_check_full_path)])
INTERFACE = Setting("interface", Annotated[str, AfterValidator(_check_interface)])
ADDRESS = Setting("address", Annotated[IPv4Address, AfterValidator(str)])
SERVER = Setting("server", Destination)


def socket_buffer(target: Target) -> int | None:
    """TCP sizes its own buffers, unless it is given a size."""
    return SOCKET_BUFFER.of(target) or (None if TRANSPORT.of(target) == "tcp" else USUAL_SOCKET_BUFFER)


def segment_size(target: Target, mtu: int) -> int:
    """The largest that TCP may send through a tunnel of this MTU."""
    return int(min(MSS.of(target) or mtu, mtu - TCP_AND_IP_HEADERS))
