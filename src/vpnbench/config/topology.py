"""The rules for a plan's topology, and for what goes only with one of the two."""

from typing import Annotated

from pydantic import AfterValidator

from vpnbench.errors import RefusalError, unknown
from vpnbench.model.plan import OWN, Plan
from vpnbench.model.topology import HOST_TO_HOST, SITE_TO_SITE, TOPOLOGIES
from vpnbench.tunnels.settings import CLAMP, CONFIG, INTERFACE

_WITH_SITES = f"Add --topology {SITE_TO_SITE}"


def _known(given: str) -> str:
    if (name := given.strip().lower()) not in TOPOLOGIES:
        raise ValueError(unknown("topology", given, TOPOLOGIES))
    return name


TOPOLOGY = Annotated[str, AfterValidator(_known)]


def check_topology(plan: Plan) -> None:
    (_check_with_sites if plan.has_sites else _check_without_sites)(plan)


def _check_with_sites(plan: Plan) -> None:
    if crowded := next((one for one in plan.workloads if (one.peers or 1) > 1), None):
        raise RefusalError(
            f"{SITE_TO_SITE} joins two sites, and workload {crowded.name!r} has {crowded.peers} peers.",
            f"Run it with --topology {HOST_TO_HOST}.",
        )
    if client := next(filter(CONFIG.of, plan.targets), None):
        raise RefusalError(
            f"target {client.name!r} is a client's config, which has no site behind it.",
            f"Run it with --topology {HOST_TO_HOST}, or leave it out with --vpn.",
        )
    if named := next(filter(INTERFACE.of, plan.targets), None):
        raise RefusalError(
            f"target {named.name!r} names an interface, and a host behind a gateway has none for the tunnel.",
            f"Give only the far host's address, as in --tunnel 10.1.0.5, or use --topology {HOST_TO_HOST}.",
        )


def _check_without_sites(plan: Plan) -> None:
    for target in plan.targets:
        if CLAMP.of(target) is not None:
            raise RefusalError(
                f"target {target.name!r} sets `clamp`, which is for gateways that forward.",
                f"{_WITH_SITES}, or leave `clamp` out.",
            )
        if target.vpn == OWN and not INTERFACE.of(target):
            raise RefusalError(
                f"target {target.name!r} is a tunnel of your own, and needs its `interface` on the spoke.",
                f"{_WITH_SITES} if the two hosts are behind its gateways, and so have none.",
            )
    if blocked := next((link for link in plan.links if link.blocks_pmtud), None):
        raise RefusalError(
            f"link {blocked.name!r} blocks path MTU discovery, which only hosts behind gateways rely on.",
            f"{_WITH_SITES}, or leave `pmtud` out.",
        )
