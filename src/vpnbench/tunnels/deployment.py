"""What a VPN is told, and what it gives, to be deployed on two real gateways."""

from collections.abc import Sequence
from dataclasses import dataclass

from vpnbench.model.plan import DataPlane, Target
from vpnbench.tunnels.settings import Setting
from vpnbench.tunnels.templates import common_values, render
from vpnbench.tunnels.wiring import Addressing

ROLES = ("hub", "spoke")


@dataclass(frozen=True)
class Blueprint:
    """A target as it was measured, on the user's own addresses."""

    target: Target
    settings: Sequence[Setting]
    addressing: Addressing
    mtu: int
    data_planes: dict[str, DataPlane]  # By role.

    @property
    def has_userspace(self) -> bool:
        return "userspace" in self.data_planes.values()

    def render(self, role: str, template: str, interface: str = "", **own: object) -> str:
        """One of the templates that the benchmark runs on."""
        shared = common_values(
            self.target, self.settings, self.addressing, ROLES.index(role), self.mtu, interface
        )
        return render(f"{self.target.vpn}/{template}", {**shared, "is_deployed": True, **own})


@dataclass(frozen=True)
class File:
    name: str
    text: str
    place: str = ""  # Where it goes on its gateway. With none, it is run from where it is.


@dataclass(frozen=True)
class Installation:
    """One end's."""

    files: Sequence[File]
    start: Sequence[str]  # Commands, as root.


@dataclass(frozen=True)
class Deployment:
    ends: dict[str, Installation]  # By role.
    software: str  # What to install first, as a sentence.
    opening: str  # Which port to open, as a sentence.
    has_certificates: bool = False
    has_addresses: bool = True  # Whether the ends take those of the blueprint's subnet.
    notes: Sequence[str] = ()


def as_service(unit: str) -> list[str]:
    """A restart also takes up new keys where the old ones are in use."""
    return [f"systemctl enable {unit}", f"systemctl restart {unit}"]


def installing(*packages: str) -> str:
    return f"First run `apt-get install {' '.join(packages)}` there."


def opening(protocol: str, port: int) -> str:
    return (
        f"Open {protocol.upper()} port {port} to the hub: in its firewall or security group, and on any NAT "
        "router in front of it. The spoke dials out, and needs no open port."
    )
