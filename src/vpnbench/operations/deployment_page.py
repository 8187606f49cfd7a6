"""The page that goes with a deployment's configs."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from vpnbench.hosts.pki import IN_PRODUCTION
from vpnbench.report.markup import markdown_text
from vpnbench.tunnels.deployment import Blueprint, Deployment, Installation

_FORWARDING = "/etc/sysctl.d/90-vpnbench.conf"


@dataclass(frozen=True)
class Handover:
    title: str
    target: str
    run_id: str
    blueprint: Blueprint
    deployment: Deployment
    notes: Sequence[str]


def deployment_page(handover: Handover) -> str:
    return "\n\n".join(_paragraphs(handover)) + "\n"


def _paragraphs(handover: Handover) -> Iterator[str]:
    blueprint, deployment = handover.blueprint, handover.deployment
    addressing, networks = blueprint.addressing, blueprint.addressing.site_networks
    yield f"# {handover.title} between {' and '.join(map(str, networks)) if networks else 'two hosts'}"
    settings = "".join(
        f", `{name} = {json.dumps(value)}`"
        for name, value in blueprint.target.settings.items()
        if name != "mtu"
    )
    yield (
        f"These are the configs of the target {markdown_text(handover.target)} in vpnbench's run "
        f"{markdown_text(handover.run_id)}, with the settings that it measured: "
        f"an MTU of {blueprint.mtu}{settings}. "
        f"The hub is at `{addressing.dial_address}`. Paths and package names are for Debian and Ubuntu."
    )
    yield from handover.notes
    yield "## The port"
    yield deployment.opening
    for role, end in deployment.ends.items():
        yield f"## On the {role}"
        yield f"{deployment.software} Then copy the folder `{role}` over SSH, and run this in it as root:"
        yield "\n".join(("```sh", *_commands(end, forwards=bool(networks)), "```"))
    yield "## After installing"
    yield "\n".join(f"- {line}" for line in _afterwards(handover))


def _commands(end: Installation, forwards: bool) -> Iterator[str]:
    yield from (f"install -D -b -m 600 {file.name} {file.place}" for file in end.files if file.place)
    if forwards:
        yield f"echo net.ipv4.ip_forward=1 >{_FORWARDING}"
        yield f"sysctl -p {_FORWARDING}"
    yield from end.start


def _afterwards(handover: Handover) -> Iterator[str]:
    addressing, deployment = handover.blueprint.addressing, handover.deployment
    if addressing.site_networks:
        hub, spoke = addressing.site_networks
        yield (
            f"In the hub's site, route {spoke} to the hub. In the spoke's site, route {hub} to the spoke. "
            "In a cloud, use its route table, and turn off the gateway's source and destination check."
        )
        yield "Let each gateway's firewall forward between the two networks. Docker and ufw block that."
        yield (
            "If a gateway masquerades, exempt the traffic between the two networks. "
            "Packets whose source address is rewritten no longer match the tunnel."
        )
        yield "To check the tunnel, ping a host in one site from a host in the other."
    if deployment.has_addresses:
        yield (
            f"Inside the tunnel, the hub is {addressing.address_of(0)} "
            f"and the spoke {addressing.address_of(1)}."
        )
    yield from deployment.notes
    if deployment.has_certificates:
        yield (
            f"The certificates expire on {datetime.now(UTC) + IN_PRODUCTION.after:%Y-%m-%d}. "
            "The key of their certificate authority (CA) was not kept, so nobody can issue more. "
            "To renew them, write and install new configs."
        )
    if any(file.place and file.name != "clamp.nft" for end in deployment.ends.values() for file in end.files):
        yield "The two folders hold private keys. Delete them once they are installed."
