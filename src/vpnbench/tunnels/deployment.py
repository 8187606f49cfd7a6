"""What a VPN is told, and what it gives, to be deployed on two real gateways."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network

from vpnbench.model.plan import Target
from vpnbench.model.trial import EndFacts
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
    measured: dict[str, EndFacts]  # By role.
    architectures: dict[str, str]  # By role, where the run tells it.

    @property
    def wants_userspace(self) -> bool:
        """By the plan's wish. A fallback of the machines that were measured binds no gateway."""
        return self.target.data_plane == "userspace"

    @property
    def was_in_userspace(self) -> bool:
        return any(end.data_plane == "userspace" for end in self.measured.values())

    def values(self, role: str, interface: str = "") -> dict[str, object]:
        shared = common_values(
            self.target, self.settings, self.addressing, ROLES.index(role), self.mtu, interface
        )
        return {**shared, "is_deployed": True, "role": role, "wants_userspace": self.wants_userspace}

    def render(self, role: str, template: str, interface: str = "", **own: object) -> str:
        """A template of the VPN's folder. Its configs are the ones that the benchmark runs on."""
        return render(f"{self.target.vpn}/{template}", self.values(role, interface) | own)


@dataclass(frozen=True)
class File:
    name: str
    content: str | bytes
    place: str = ""  # Where `install` puts it. With none, the VPN's own steps use it.
    is_secret: bool = True


@dataclass(frozen=True)
class Installation:
    """One end's."""

    files: Sequence[File]
    unit: str  # The systemd service that runs the VPN, without its ending.
    interface: str
    steps: str = ""  # Shell functions that replace the `vpn_` ones of gateway.sh.


@dataclass(frozen=True)
class Deployment:
    ends: dict[str, Installation]  # By role.
    packages: Sequence[str]
    opening: str  # Which port to open, as a sentence.
    software: str = ""  # What else to know of what to install, as sentences.
    joining: Sequence[str] = ()  # Commands that follow `install`.
    leaving: str = ""  # What to do after `remove`, as a sentence.
    has_certificates: bool = False
    is_shared: bool = False  # Its service and its interface may carry the user's other tunnels too.
    has_policies: bool = False  # The kernel may encrypt its packets on their way to any interface.
    fixed_port: int | None = None  # Its service listens there, whichever port is dialled.
    # Where it hands out the ends' addresses itself, and not from the blueprint's subnet.
    own_ranges: Sequence[IPv4Network | IPv6Network] = ()
    notes: Sequence[str] = ()


def drop_in(unit: str, *lines: str) -> File:
    """Settings for a package's own service."""
    text = "".join(f"{line}\n" for line in ("[Service]", *lines))
    place = f"/etc/systemd/system/{unit}.service.d/vpnbench.conf"
    return File(f"{unit}.service.d/vpnbench.conf", text, place, is_secret=False)


def opening(protocol: str, port: int) -> str:
    return (
        f"Open {protocol.upper()} port {port} to the hub: in its firewall or security group, and on any NAT "
        "router in front of it. The spoke dials out, and needs no open port."
    )
