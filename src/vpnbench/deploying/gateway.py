"""What every gateway gets beside its VPN: the rules, the script that installs and keeps them, its units."""

from jinja2 import PackageLoader

from vpnbench.tunnels.deployment import ROLES, Blueprint, Deployment, File, drop_in
from vpnbench.tunnels.gateways import clamping
from vpnbench.tunnels.settings import CLAMP, MSS, segment_size
from vpnbench.tunnels.templates import templates_from

FOLDER, SCRIPT, RULES = "/etc/vpnbench", "gateway.sh", "rules.nft"
# SELinux lets a service that starts with `env` do what root may.
_RUN = f"/usr/bin/env sh {FOLDER}/{SCRIPT}"
_UNITS = ("vpnbench-guard.service", "vpnbench-upkeep.service")
_TEMPLATES = templates_from(PackageLoader(__package__))


def gateway_files(blueprint: Blueprint, deployment: Deployment, role: str) -> list[File]:
    """All of one end's folder."""
    end, number = deployment.ends[role], ROLES.index(role)
    near, far = map(blueprint.addressing.side_of, (number, 1 - number))
    unrouted = [*(deployment.own_ranges or [blueprint.addressing.subnet]), *far[1:]]
    if deployment.own_ranges:
        # The ends' own addresses are not known yet.
        near, far = near[1:], far[1:]
    values = blueprint.values(role, end.interface) | {
        "deployment": deployment,
        "end": end,
        "folder": FOLDER,
        "run": _RUN,
        "clamping": _clamping(blueprint, deployment),
        "near": near,
        "far": far,
        "unrouted": unrouted,
    }

    def render(name: str, folder: str, **more: object) -> File:
        text = _TEMPLATES.get_template(f"{name}.j2").render(values | more)
        return File(name, text, f"{folder}/{name}", is_secret=False)

    # That service begins by flushing every table, ours too.
    reloading = (f"{key}=-{_RUN} guard" for key in ("ExecStartPost", "ExecReload", "ExecStopPost"))
    files = [
        *end.files,
        render(RULES, FOLDER),
        *(render(unit, "/etc/systemd/system") for unit in _UNITS),
        drop_in("nftables", *reloading),
    ]
    return [*files, render(SCRIPT, FOLDER, files=[file for file in files if file.place])]


def _clamping(blueprint: Blueprint, deployment: Deployment) -> str:
    """Between two hosts, a rule for what arrives does what the benchmark's route did."""
    target, addressing = blueprint.target, blueprint.addressing
    mss = segment_size(target, blueprint.mtu)
    if addressing.site_networks and CLAMP.of(target) is not False:
        return clamping(*addressing.site_networks, mss)
    if MSS.of(target) and not deployment.own_ranges:
        return clamping(addressing.subnet, None, mss, hook="input")
    return ""
