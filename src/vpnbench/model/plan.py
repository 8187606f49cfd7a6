"""What to measure: targets, links and workloads, so many rounds."""

from collections.abc import Mapping
from typing import Any, Final, Literal

from vpnbench.model.base import OpenSpec, Spec
from vpnbench.model.link import PLAIN_LINK, Link
from vpnbench.model.topology import HOST_TO_HOST, SITE_TO_SITE
from vpnbench.model.units import BITS_PER_MBIT, parse_rate

DIRECT = "direct"
OWN = "own"
AUTO: Final = "auto"
MOST_ROUNDS, MOST_SLICES = 10_000, 1000
Slices = int | Literal["auto"]
DataPlane = Literal["kernel", "dco", "userspace", "none"]


class Target(OpenSpec):
    name: str
    vpn: str
    data_plane: str = "auto"
    encrypted: bool = True

    @classmethod
    def from_text(cls, text: str) -> Mapping[str, Any]:
        return {"vpn": text}

    @classmethod
    def with_defaults(cls, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        if "interface" in fields:
            fields = {"vpn": OWN, "name": fields["interface"], **fields}
        elif "address" in fields and not {"vpn", "config"} & fields.keys():
            fields = {"vpn": OWN, "name": fields["address"], **fields}
        either = fields.get("vpn", fields.get("name"))
        return fields if either is None else {"name": either, "vpn": either, **fields}

    @property
    def is_direct(self) -> bool:
        return self.vpn == DIRECT

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_dump(exclude={"name", "vpn"}, exclude_defaults=True, exclude_none=True)

    @property
    def is_users(self) -> bool:
        """Whether the far end is the user's, and not a hub that vpnbench starts."""
        return self.vpn == OWN or self.get("config") is not None


class Workload(OpenSpec):
    name: str
    kind: str
    warmup: float = 1
    duration: float = 3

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
    def peers(self) -> int | None:
        peers: int | None = self.get("peers")
        return peers

    @property
    def rate_mbps(self) -> float | None:
        return parse_rate(self.get("rate")) / BITS_PER_MBIT if self.get("rate") else None

    @property
    def seconds(self) -> float:
        return round(self.warmup + self.duration, 1)

    @property
    def step(self) -> float:
        """The spacing of the time series: the longest that falls on both edges of the window."""
        warmup, duration = round(self.warmup * 10), round(self.duration * 10)
        steps = (10, 5, 2, 1)
        return next(s for s in steps if warmup % s == duration % s == 0 and duration >= 2 * s) / 10


DIRECT_TARGET = Target(name=DIRECT, vpn=DIRECT)


class Plan(Spec):
    """A resolved plan: every workload carries its own times, and `direct` is among the targets."""

    name: str = ""
    description: str = ""
    rounds: int = 5
    stop_early: bool = False  # Once the choice is settled. Its rounds are then the most that it makes.
    seed: int
    topology: str = HOST_TO_HOST
    slices: Slices = 1  # Of a trial. A stored plan that does not say had whole trials.
    scaled: tuple[str, ...] = ()  # Of `warmup`, `duration` and `rounds`, those that follow a long path.
    within: float | None = None  # Seconds that the rounds must fit in, where they follow a long path.
    line_time: float = 0  # Seconds each way, for what a real link sustains.
    pause: float = 0
    details: bool = False
    stack: bool = True
    pin: bool = False  # Ends that share a host each get their own cores.
    together: bool = False  # Every tunnel stays up for the whole run, and all carry their trials at once.
    targets: tuple[Target, ...]
    workloads: tuple[Workload, ...]
    links: tuple[Link, ...] = (PLAIN_LINK,)

    @property
    def has_sites(self) -> bool:
        return self.topology == SITE_TO_SITE

    @property
    def direct(self) -> Target:
        return next(target for target in self.targets if target.is_direct)
