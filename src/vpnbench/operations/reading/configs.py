"""Write both ends' configs for one target of a run, as it was measured."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path

from vpnbench.analysis.derived import is_fragmenting
from vpnbench.config.deploying import ConfigsRequest
from vpnbench.config.entries import read_target
from vpnbench.config.given import checked
from vpnbench.config.reading import Reading
from vpnbench.deploying.folder import IGNORE_ALL, check_free, write_folder
from vpnbench.deploying.gateway import gateway_files
from vpnbench.deploying.page import Handover, deployment_page
from vpnbench.errors import RefusalError, unknown
from vpnbench.model.keys import whole
from vpnbench.model.plan import Target
from vpnbench.model.run import RunInfo
from vpnbench.model.source import Source
from vpnbench.model.trial import Trial
from vpnbench.operations.reading.sources import conclusions_of, open_sources
from vpnbench.store import layout
from vpnbench.testbeds.ports import port_setting
from vpnbench.tunnels.catalog import tunnel_for
from vpnbench.tunnels.deployment import ROLES, Blueprint, Deployment
from vpnbench.tunnels.settings import CLAMP, INNER, MTU, REKEY
from vpnbench.tunnels.wiring import Addressing
from vpnbench.wording.names import listing
from vpnbench.wording.recommendation import because, sentences

PAGE = "README.md"
# Far from the usual offices and VPCs. Two sites and a hub's address cannot cover all four.
_SUBNETS = tuple(
    map(IPv4Network, ("10.213.0.0/24", "172.29.213.0/24", "192.168.213.0/24", "198.19.213.0/24"))
)
_SHORTEST_KEY_S = 3600


def write_configs(request: ConfigsRequest) -> list[str]:
    """Give what to tell the user."""
    _check_place(request.out)
    (source,) = open_sources(request.reading)
    if not (info := source.info):
        raise RefusalError(
            f"{source.name} is not a run of vpnbench, so it does not say how its VPNs were set up.",
            "Give a run's folder.",
        )
    name, why = (request.target, []) if request.target else _recommended(source, request.reading)
    target, trials = _measured(info, source.trials, name)
    kind, blueprint = tunnel_for(target), _blueprint(info, target, trials, request)
    if not (deployment := kind.deployed(blueprint)):
        raise RefusalError(f"vpnbench has no stock configs for {target.vpn}.", "Name another --target.")
    _check_ranges(kind.title, deployment, request)
    handover = Handover(
        title=kind.title,
        target=target.name,
        run_id=info.run_id,
        blueprint=blueprint,
        deployment=deployment,
        notes=_differences(info, target, blueprint),
    )
    files: dict[str, str | bytes] = {}
    for role in ROLES:
        own = {**IGNORE_ALL, **{one.name: one.content for one in gateway_files(blueprint, deployment, role)}}
        files |= {f"{role}/{name}": content for name, content in own.items()}
    write_folder(request.out, files | {PAGE: deployment_page(handover)})
    how = "as you asked" if request.target else "which the run recommends"
    return [
        *([] if request.reading.sources else [f"The latest run is {source.name}."]),
        *why,
        f"Wrote the configs of {target.name}, {how}, to {request.out / 'hub'} and {request.out / 'spoke'}.",
        *handover.notes,
        f"Nothing was installed. {request.out / PAGE} says how to install them, and which port to open.",
    ]


def _check_place(out: Path) -> None:
    real = out.resolve()
    if run := next((one for one in (real, *real.parents) if (one / layout.TRIALS).exists()), None):
        raise RefusalError(
            f"--out is inside the run folder {run}, which people share, and the configs hold keys.",
            "Choose a folder outside it.",
        )
    check_free(out)


def _check_ranges(title: str, deployment: Deployment, request: ConfigsRequest) -> None:
    for role, network in zip(ROLES, request.site_networks or (), strict=False):
        if taken := next((one for one in deployment.own_ranges if one.overlaps(network)), None):
            raise RefusalError(
                f"--{role}-net {network} overlaps {taken}, from which {title} takes its own addresses.",
                "Name another --target, or renumber that site.",
            )


def _recommended(source: Source, reading: Reading) -> tuple[str, list[str]]:
    """With the reasons, where there is one link."""
    found = conclusions_of([source], reading.selection, reading.questions).shown_links
    choices = {one.link.link: choice for one in found if (choice := one.recommendation.choose)}
    names = dict.fromkeys(trial.target for trial in source.trials if trial.tunnel_verified)
    remedy = (
        f"Name one with --target: {', '.join(names)}." if names else "Make a run in which a VPN is proven."
    )
    if not choices:
        raise RefusalError(sentences(found[0])[0] if found else "the run has no trial yet.", remedy)
    if len(set(choices.values())) > 1:
        each = listing([f"{choice} on {link}" for link, choice in choices.items()])
        raise RefusalError(f"the run recommends {each}.", remedy)
    return next(iter(choices.values())), [] if found[1:] else [because(found[0])]


def _measured(info: RunInfo, trials: Sequence[Trial], name: str) -> tuple[Target, list[Trial]]:
    planned = {target.name: target for target in info.plan.targets}
    if not (target := planned.get(name)):
        ours = (one.name for one in planned.values() if not (one.is_direct or one.is_users))
        raise RefusalError(f"--target: {unknown('target', name, ours)}")
    if target.is_direct or target.is_users:
        what = "the bare link" if target.is_direct else "a tunnel of your own"
        raise RefusalError(f"{name} is {what}, so there is nothing to deploy.", "Name another --target.")
    own = [trial for trial in trials if trial.target == name]
    if not (measured := [trial for trial in own if trial.status == "ok" and trial.ends[1:]]):
        why = f": {own[0].reason}" if own and own[0].reason else ""
        raise RefusalError(f"the run has no proven trial of {name}{why}.", "Name another --target.")
    if MTU.of(target) and any(map(is_fragmenting, measured)):
        raise RefusalError(
            f"the MTU of {name}, {MTU.of(target)}, made it fragment packets, which many paths drop.",
            "Name another --target, or run `tune` again.",
        )
    # A run may come from anybody, and its settings go into configs that root will load.
    entry = {"name": name, "vpn": target.vpn, **target.settings}
    return read_target(entry, f"the run's target {name!r}"), measured


def _blueprint(info: RunInfo, target: Target, trials: Sequence[Trial], request: ConfigsRequest) -> Blueprint:
    kind, setting = tunnel_for(target), port_setting(target.vpn)
    given = info.machines.get(setting.lower(), "").strip()
    port = checked(int(given), whole(1, 65_535), setting) if given.isdecimal() else kind.default_port
    addressing = Addressing(
        listen_port=port,
        dial_address=request.hub_address,
        dial_port=port,
        subnet=_subnet(target, request),
        site_networks=request.site_networks,
    )
    if (REKEY.of(target) or _SHORTEST_KEY_S) < _SHORTEST_KEY_S:
        target = target.model_copy(update={REKEY.name: None})
    # The least fits every link that was measured.
    mtu = min(end.mtu or kind.default_mtu for trial in trials for end in trial.ends)
    measured = dict(zip(ROLES, trials[-1].ends, strict=False))
    # It goes into a script, and a run may come from anybody.
    architectures = {host.node: host.architecture for host in info.hosts if host.architecture.isidentifier()}
    return Blueprint(target, kind.settings, addressing, mtu, measured, architectures)


def _subnet(target: Target, request: ConfigsRequest) -> IPv4Network | IPv6Network:
    if INNER.of(target) == "ipv6":
        if request.site_networks:
            raise RefusalError(
                f"{target.name} carries IPv6, and the sites' networks are IPv4.", "Name another --target."
            )
        return IPv6Network((0xFD << 120 | secrets.randbits(40) << 80, 64))
    taken: list[IPv4Network | IPv6Network] = [*(request.site_networks or ())]
    with suppress(ValueError):
        taken.append(ip_network(request.hub_address))
    return next(subnet for subnet in _SUBNETS if not any(map(subnet.overlaps, taken)))


def _differences(info: RunInfo, measured: Target, blueprint: Blueprint) -> list[str]:
    """Where what is deployed is not what was measured."""
    notes, has_sites = [], bool(blueprint.addressing.site_networks)
    if has_sites and not info.plan.has_sites:
        notes.append("The run was host to host, so it did not measure forwarding for these sites.")
    if info.plan.has_sites and not has_sites:
        notes.append(
            "These configs join only the two hosts. To join their sites, give --hub-net and --spoke-net."
        )
    if has_sites and CLAMP.of(measured) is False:
        notes.append("This target has no MSS clamping, so TCP will hang wherever a firewall drops ICMP.")
    if (
        any(map(tunnel_for(measured).is_fallback, blueprint.measured.values()))
        and not blueprint.wants_userspace
    ):
        notes.append(
            "The run fell back to userspace. A gateway whose kernel has this VPN will use that instead, "
            "which is usually faster, but was not measured."
        )
    if REKEY.of(measured) != REKEY.of(blueprint.target):
        notes.append(
            f"The run changed keys every {REKEY.of(measured)} s. The configs keep the VPN's own lifetime."
        )
    return notes
