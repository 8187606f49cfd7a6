"""One run of a tool, found in somebody's file."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from ipaddress import ip_address

from pydantic import JsonValue

from vpnbench.model.fingerprint import Fingerprint

Lines = Sequence[tuple[int, str]]  # With their numbers.
UNKNOWN = "unknown"  # The direction of a run whose output does not show it.
CUT_OFF = "the output is cut off before its summary"
SENDER_ONLY = "sent_mbps"
_LARGEST_FIGURE = 1e30
_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}|(?:[\da-fA-F]{0,4}:){2,7}[\da-fA-F]{1,4}")
_ELLIPSIS = re.compile(
    r"[^\w.…]*(?:\.{2,}|…|⋮|[.:])[.…\s\])>]*"
    r"|\W*(?:\w+ ){0,4}(?:snip(?:ped)?|cut|omitted|removed|trimmed|truncated|skipped|more lines)\W*",
    re.IGNORECASE,
)


@dataclass
class Found:
    line: int
    tool: str
    workload: str
    peer: str = ""  # The server's address, or the last hop's.
    error: str = ""
    started: datetime | None = None
    version: str = ""
    is_loopback: bool = False
    parameters: dict[str, JsonValue] = field(default_factory=dict)
    details: dict[str, JsonValue] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    series: list[tuple[float, str, float | None]] = field(default_factory=list)  # Time, metric, value.
    identity: str = ""
    is_server: bool = False
    cookie: str = ""
    ports: set[tuple[int, int]] = field(default_factory=set)
    presumed_direction: str = UNKNOWN  # It stands unless the command line says otherwise.
    command: tuple[str, ...] = ()  # The words of the one that stands above it.
    lines: list[int] = field(default_factory=list)  # Those of a text that it accounts for.

    @property
    def lacks_direction(self) -> bool:
        return self.workload.endswith(UNKNOWN)

    def settle_direction(self, direction: str) -> None:
        """What the output itself shows stands."""
        if self.lacks_direction:
            self.workload = iperf_workload(self.workload.startswith("udp"), direction)

    def add_stream(self, own_port: int, far_port: int) -> None:
        self.ports.add((far_port, own_port) if self.is_server else (own_port, far_port))

    @property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(
            identity=self.identity,
            is_server=self.is_server,
            cookie=self.cookie,
            ports=frozenset(self.ports),
            workload=self.workload,
            is_ok=not self.error,
            throughput_mbps=self.metrics.get("throughput_mbps"),
        )


def figure(value: object) -> float:
    """A measured quantity, also where it was written as a string."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError(f"{str(value)[:40]!r} is not a number")
    number = float(str(value).rstrip("%"))
    if not math.isfinite(number) or not 0 <= number < _LARGEST_FIGURE:
        raise ValueError(f"{str(value)[:40]!r} is out of range")
    return number


def host_address(name: str) -> str:
    """Give the address where a name spells one out, as `host (10.0.0.1)` and AWS's `ip-10-0-0-1` do."""
    if inside := re.search(r"\(([\da-fA-F.:]+)\)", name):
        return inside[1]
    spelt = re.match(r"(?:ip|ec2)-(\d+)-(\d+)-(\d+)-(\d+)\.", name)
    return ".".join(spelt.groups()) if spelt else name.removeprefix("::ffff:")


def is_loopback(peer: str, own: str = "") -> bool:
    """Linux also takes loopback to any address of its own."""
    try:
        return ip_address(peer).is_loopback or peer == own
    except ValueError:
        return peer.partition(".")[0] in ("localhost", "ip6-localhost")


def is_address(text: str) -> bool:
    try:
        return bool(ip_address(text))
    except ValueError:
        return False


def address_in(line: str) -> str:
    return next(filter(is_address, _ADDRESS.findall(line)), "")


def are_two_hosts(one: str, other: str) -> bool:
    """A name may stand for any address."""
    return is_address(one) and is_address(other) and ip_address(one) != ip_address(other)


def is_ellipsis(line: str) -> bool:
    """A line that says that others were left out here."""
    return len(line) < 80 and bool(_ELLIPSIS.fullmatch(line))


def iperf_workload(is_udp: bool, direction: str) -> str:
    """The direction is up, down, bidir or unknown."""
    return f"udp-{direction}".removesuffix("-up") if is_udp else f"tcp-{direction}"
