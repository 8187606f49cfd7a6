"""The page that goes with a deployment's configs."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from vpnbench.deploying.gateway import FOLDER, RULES, SCRIPT
from vpnbench.hosts.pki import IN_PRODUCTION
from vpnbench.report.writers.markup import markdown_text
from vpnbench.tunnels.deployment import Blueprint, Deployment

_PACKAGES = ("nftables", "iputils-ping")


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
        f"The hub is at `{addressing.dial_address}`. Paths and package names are for Debian and Ubuntu. "
        "You can install the two ends in either order."
    )
    yield from handover.notes
    yield "## The port"
    yield deployment.opening
    installing = f"First run `apt-get install {' '.join((*_PACKAGES, *deployment.packages))}` there."
    for role in deployment.ends:
        yield f"## On the {role}"
        yield f"{installing} {deployment.software}".strip()
        yield f"Then copy the folder `{role}` over SSH, and run this in it as root:"
        yield _commands(f"sh {SCRIPT} install", *deployment.joining)
    yield "## After installing"
    yield _listed(_afterwards(handover))
    yield "## What is installed"
    yield _listed(_installed(handover))
    yield "## Removing it"
    if networks:
        yield "First delete the sites' routes to their gateways. Nothing guards that traffic afterwards."
    yield "Run this on each gateway as root. It removes all that `install` made, and leaves the packages."
    yield _commands(f"sh {FOLDER}/{SCRIPT} remove")
    if deployment.leaving:
        yield deployment.leaving


def _commands(*lines: str) -> str:
    return "\n".join(("```sh", *lines, "```"))


def _listed(lines: Iterator[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _afterwards(handover: Handover) -> Iterator[str]:
    addressing, deployment = handover.blueprint.addressing, handover.deployment
    if not deployment.own_ranges:
        yield (
            f"Inside the tunnel, the hub is {addressing.address_of(0)} "
            f"and the spoke {addressing.address_of(1)}. To check the tunnel, ping one from the other, "
            "if its firewall lets pings in."
        )
        if not re.fullmatch(r"[\d.]+|.*:.*", addressing.dial_address):
            yield "The spoke must be able to look up the hub's name while the tunnel is down."
    if addressing.site_networks:
        hub, spoke = addressing.site_networks
        yield (
            f"In the hub's site, route {spoke} to the hub. In the spoke's site, route {hub} to the spoke. "
            "In a cloud, use its route table, and turn off the gateway's source and destination check."
        )
        yield (
            "If a gateway's own firewall drops forwarded packets, let it pass those between the two "
            f"networks. With Docker, run `iptables -I DOCKER-USER -s {hub} -d {spoke} -j ACCEPT`, and again "
            "with the two swapped. To keep both over a reboot, add them as `ExecStartPost=` lines with "
            "`systemctl edit docker`. With ufw, use `ufw route allow`."
        )
        yield "To check the sites, ping a host in one from a host in the other."
    yield from deployment.notes
    if deployment.has_certificates:
        yield (
            f"The certificates expire on {datetime.now(UTC) + IN_PRODUCTION.after:%Y-%m-%d}. "
            "The key of their certificate authority (CA) was not kept, so nobody can issue more. "
            "To renew them, write and install new configs."
        )
    if any(file.place and file.is_secret for end in deployment.ends.values() for file in end.files):
        yield "The two folders hold private keys. Delete them once they are installed."


def _installed(handover: Handover) -> Iterator[str]:
    deployment = handover.deployment
    hub, spoke = (f"`{end.unit}`" for end in deployment.ends.values())
    services = hub if hub == spoke else f"{hub} on the hub, and {spoke} on the spoke"
    yield f"The VPN runs as the service {services}."
    yield (
        f"`vpnbench-guard` loads `{FOLDER}/{RULES}` at boot, before the network. With it, nothing for the "
        "far side leaves unencrypted, even while the VPN is down. It changes no other nftables table."
    )
    yield (
        "`vpnbench-upkeep` brings the tunnel back after a failure, and loads the rules again if they are "
        "flushed. It does not start a service that you stopped."
    )
    if handover.blueprint.addressing.site_networks:
        yield (
            "The tunnel admits only the two networks. `net.ipv4.ip_forward` stays as it is. While that is "
            "off, the gateway forwards only between those networks. While it is on, as on a router or a "
            "Docker host, the gateway also forwards all that it did before."
        )
    yield "A gateway has one such tunnel. Installing other configs replaces it."
