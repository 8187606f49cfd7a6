"""One run of a tool, found in somebody's file."""

import math
import re
from dataclasses import dataclass, field
from datetime import datetime
from ipaddress import ip_address

from pydantic import JsonValue

from vpnbench.model.fingerprint import Fingerprint

CUT_OFF = "the output is cut off before its summary"
SENDER_ONLY = "sent_mbps"
_LARGEST_FIGURE = 1e30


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


def iperf3_workload(is_udp: bool, is_reverse: bool, is_bidirectional: bool) -> str:
    direction = "bidir" if is_bidirectional else "down" if is_reverse else "up"
    return f"udp-{direction}".removesuffix("-up") if is_udp else f"tcp-{direction}"
