"""Write both ends' configs for one target of a run, as it was measured."""

import os
import secrets
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path

from vpnbench.analysis.answer import listing
from vpnbench.analysis.reasons import sentences
from vpnbench.analysis.recommendation import recommend
from vpnbench.config.deploying import ConfigsRequest
from vpnbench.config.entries import read_target
from vpnbench.config.given import checked
from vpnbench.config.reading import Reading
from vpnbench.errors import RefusalError, unknown
from vpnbench.model.keys import whole
from vpnbench.model.plan import Target
from vpnbench.model.run import RunInfo
from vpnbench.model.source import Source
from vpnbench.model.trial import Trial
from vpnbench.operations.deployment_page import Handover, deployment_page
from vpnbench.operations.sources import open_sources, study_of
from vpnbench.store import layout
from vpnbench.store.writer import check_unused
from vpnbench.testbeds.ports import port_setting
from vpnbench.tunnels.catalog import tunnel_for
from vpnbench.tunnels.deployment import ROLES, Blueprint, Deployment, File
from vpnbench.tunnels.gateways import clamping, table
from vpnbench.tunnels.settings import CLAMP, INNER, MSS, REKEY, segment_size
from vpnbench.tunnels.wiring import Addressing

PAGE = "README.md"
# Far from the usual offices and VPCs. Two sites and a hub's address cannot cover all four.
_SUBNETS = tuple(
    map(IPv4Network, ("10.213.0.0/24", "172.29.213.0/24", "192.168.213.0/24", "198.19.213.0/24"))
)
_SHORTEST_KEY_S = 3600
_TABLE = "vpnbench_clamp"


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
    handover = Handover(
        title=kind.title,
        target=target.name,
        run_id=info.run_id,
        blueprint=blueprint,
        deployment=_with_clamping(deployment, blueprint),
        notes=_differences(info, target, blueprint),
    )
    files = {f"{role}/{f.name}": f.text for role, end in handover.deployment.ends.items() for f in end.files}
    # The folder is often inside a clone, and its keys must not be committed.
    files |= {f"{role}/.gitignore": "*\n" for role in ROLES}
    # The page goes last, so that it stands only beside whole configs.
    _write(request.out, files | {PAGE: deployment_page(handover)})
    how = "as you asked" if request.target else "which the run recommends"
    return [
        *why,
        f"Wrote the configs of {target.name}, {how}, to {request.out / 'hub'} and {request.out / 'spoke'}.",
        *handover.notes,
        f"Nothing was installed. {request.out / PAGE} says where each file goes, and which port to open.",
    ]


def _check_place(out: Path) -> None:
    real = out.resolve()
    if run := next((one for one in (real, *real.parents) if (one / layout.TRIALS).exists()), None):
        raise RefusalError(
            f"--out is inside the run folder {run}, which people share, and the configs hold keys.",
            "Choose a folder outside it.",
        )
    check_unused(out)


def _recommended(source: Source, reading: Reading) -> tuple[str, list[str]]:
    """With the reasons, where there is one link."""
    study = study_of([source], reading.selection, reading.questions)
    found = [recommend(link, study.questions) for link in study.shown_links]
    choices = {one.link.link: one.choose for one in found if one.choose}
    names = dict.fromkeys(trial.target for trial in source.trials if trial.tunnel_verified)
    remedy = (
        f"Name one with --target: {', '.join(names)}." if names else "Make a run in which a VPN is proven."
    )
    if not choices:
        raise RefusalError(sentences(found[0])[0] if found else "the run has no trial yet.", remedy)
    if len(set(choices.values())) > 1:
        each = listing([f"{choice} on {link}" for link, choice in choices.items()])
        raise RefusalError(f"the run recommends {each}.", remedy)
    return next(iter(choices.values())), [] if found[1:] else [" ".join(sentences(found[0]))]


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
    planes = {role: end.data_plane for role, end in zip(ROLES, trials[-1].ends, strict=False)}
    return Blueprint(target, kind.settings, addressing, mtu, planes)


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


def _with_clamping(deployment: Deployment, blueprint: Blueprint) -> Deployment:
    """Between two hosts, a rule for what arrives does what the benchmark's route did."""
    target, addressing = blueprint.target, blueprint.addressing
    mss = segment_size(target, blueprint.mtu)
    if addressing.site_networks and CLAMP.of(target) is not False:
        chain = clamping(*addressing.site_networks, mss)
    elif MSS.of(target) and deployment.has_addresses:
        chain = clamping(addressing.subnet, None, mss, hook="input")
    else:
        return deployment
    place = "/etc/nftables.d/vpnbench-clamp.nft"
    # So that loading it again replaces its rules.
    emptying = f"table inet {_TABLE}\nflush table inet {_TABLE}\n"
    rules = File("clamp.nft", emptying + table(_TABLE, chain, family="inet"), place)
    ends = {
        role: replace(end, files=[*end.files, rules], start=[f"nft -f {place}", *end.start])
        for role, end in deployment.ends.items()
    }
    note = (
        f"`clamp.nft` clamps TCP's segment size to {mss}, which needs the package nftables. "
        f'To keep it over a reboot, add `include "{place}"` to your firewall\'s nftables config.'
    )
    return replace(deployment, ends=ends, notes=[*deployment.notes, note])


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
    if REKEY.of(measured) != REKEY.of(blueprint.target):
        notes.append(
            f"The run changed keys every {REKEY.of(measured)} s. The configs keep the VPN's own lifetime."
        )
    return notes


def _write(out: Path, files: Mapping[str, str]) -> None:
    """All or nothing, and never over a file that is there."""
    made = []
    try:
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        for role in ROLES:
            (out / role).mkdir(mode=0o700)
            made.append(out / role)
        for name, text in files.items():
            (out / name).parent.mkdir(mode=0o700, exist_ok=True)
            with open(out / name, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(text)
    except BaseException:
        for folder in made:
            shutil.rmtree(folder)
        raise
