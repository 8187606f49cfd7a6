"""Which machines a run uses, and how they are reached."""

import re
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

LOCAL = "local"
DEFAULT_BASE_IMAGE = "debian:13-slim"
GIVING_SPOKE_ADDRESS = "set SPOKE_ADDRESS to the address or network from which the hub sees the spoke come"

_DESTINATION = re.compile(
    r"(?:ssh://)?(?:(?P<user>\w[\w.@-]*)@)?(?P<host>\w[\w.-]*|\[[0-9a-fA-F:.]+\])(?::(?P<port>\d{1,5}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class SshDestination:
    user: str | None
    host: str
    port: int | None

    @classmethod
    def parse(cls, text: str) -> "SshDestination":
        match = _DESTINATION.fullmatch(text)
        if not match or not 0 < int(match["port"] or 22) < 2**16:
            raise ValueError(f"cannot read {text!r}; write it like user@host, user@host:2222 or {LOCAL}")
        return cls(match["user"], match["host"].strip("[]"), int(match["port"]) if match["port"] else None)


def spoke_name(number: int) -> str:
    return f"spoke-{number + 1}" if number else "spoke"


def _check_destination(text: str) -> str:
    SshDestination.parse(text)
    return text


def _check_host_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", text, re.ASCII):
        raise ValueError(f"cannot read {text!r}; give an IPv4 address or a host's name, with no port")
    return text


Destination = Annotated[str, AfterValidator(_check_destination)]
HostName = Annotated[str, AfterValidator(_check_host_name)]
Port = Annotated[int, Field(ge=1, lt=2**16)]


@dataclass(frozen=True)
class Machines:
    testbed: str = "auto"
    hub: str | None = None
    spoke: str | None = None
    more_spokes: tuple[str, ...] = ()
    hub_address: str | None = None
    spoke_addresses: tuple[IPv4Network, ...] = ()  # Admitted beside those that are learnt.
    ssh_port: int | None = None
    ssh_key: Path | None = None
    ssh_config: Path | None = None
    ports: dict[str, int] = field(default_factory=dict)  # Those that the user chose, by setting name.
    base_image: str = DEFAULT_BASE_IMAGE
    build_network: str = "default"

    @property
    def spokes(self) -> tuple[str, ...]:
        return (self.spoke, *self.more_spokes) if self.spoke else ()

    @property
    def named(self) -> list[tuple[str, str]]:
        """Each that is named, with its role."""
        spokes = [(spoke_name(number), spoke) for number, spoke in enumerate(self.spokes)]
        return [("hub", self.hub), *spokes] if self.hub else spokes

    @property
    def uses_this_machine(self) -> bool:
        return self.hub in (None, LOCAL) or LOCAL in self.spokes

    @property
    def is_remote(self) -> bool:
        return any(machine not in (None, LOCAL) for machine in (self.hub, *self.spokes))
