"""From a plan's file and the settings to a resolved plan."""

import secrets
import tomllib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from vpnbench.assets import ASSETS
from vpnbench.cli.matrix import expand
from vpnbench.cli.settings import Given, Settings
from vpnbench.cli.text import read_text
from vpnbench.errors import RefusalError, unknown
from vpnbench.model.base import explain
from vpnbench.model.link import Link
from vpnbench.model.plan import (
    DIRECT,
    DIRECT_TARGET,
    FIT,
    OWN,
    Duration,
    Plan,
    Rounds,
    Seed,
    Target,
    Warmup,
    Workload,
)
from vpnbench.tunnels.catalog import FROM_CONFIG, NAMEABLE, tunnel_for
from vpnbench.workloads.catalog import WORKLOADS

_READY = ASSETS / "plans"
_DEFAULT = "default"
_CONFIGS = {"wg_conf": "wireguard", "ovpn_conf": "openvpn"}
_USERS_KEYS = {"interface", "address", "server", "up", "down", "encrypted"}
_TIMES = {"warmup": Warmup, "duration": Duration}
_Item = TypeVar("_Item", Target, Workload)


def ready_plans() -> list[str]:
    return sorted(path.stem for path in _READY.glob("*.toml"))


def resolve_plan(settings: Settings) -> Plan:
    path = _find(settings.get("plan"))
    plan, plan_times = _load(path)
    changes: dict[str, Any] = {
        key: settings[key].parsed(kind)
        for key, kind in (("rounds", Rounds), ("seed", Seed), ("pause", Warmup))
        if key in settings
    }
    if "link" in settings:
        changes["links"] = (settings["link"].parsed(Link),)

    targets = [*plan.targets, *_config_targets(settings)]
    if "vpn" in settings:
        targets = _select(settings["vpn"], targets, Target, "vpn", NAMEABLE, {})
    if not any(target.is_direct for target in targets):
        targets.append(DIRECT_TARGET)
    workloads = list(plan.workloads)
    if "workload" in settings:
        workloads = _select(settings["workload"], workloads, Workload, "kind", WORKLOADS, plan_times)
    times: dict[str, float] = {
        key: settings[key].parsed(kind) for key, kind in _TIMES.items() if key in settings
    }
    changes |= {
        "targets": targets,
        "workloads": [workload.model_copy(update=times) for workload in workloads],
    }
    resolved = _validate(Plan, dict(plan) | changes, path)
    if resolved.together and (fault := _together_fault(resolved)):
        raise RefusalError(f"{path}: a plan with `together` {fault}.")
    return resolved


def _config_targets(settings: Settings) -> Iterator[Target]:
    for setting, vpn in _CONFIGS.items():
        if setting in settings:
            keys = {"config": setting, "address": f"{setting}_address", "server": "conf_server"}
            given = {key: settings[name] for key, name in keys.items() if name in settings}
            fields = {
                key: one.parsed(Target.model_fields[key].rebuild_annotation()) for key, one in given.items()
            }
            yield Target(name=setting.replace("_", "-"), vpn=vpn, **fields)


def _find(given: Given | None) -> Path:
    if not given:
        return _READY / f"{_DEFAULT}.toml"
    path = Path(given.text)
    if path.exists() and not path.is_dir():
        return path
    if given.text in ready_plans():
        return _READY / f"{given.text}.toml"
    raise RefusalError(
        f"{given.source}: there is no such file, and {unknown('plan', given.text, ready_plans())}"
    )


def _load(path: Path) -> tuple[Plan, dict[str, Any]]:
    """Give the plan, and its times for workloads that have none of their own."""
    try:
        document = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RefusalError(f"{path} is not valid TOML: {error}.", "docs/plans.md has an example.") from None
    if not document:
        raise RefusalError(f"{path} is empty.", "docs/plans.md has an example.")
    keys = [*Plan.model_fields, *_TIMES]
    for key in document:
        if key not in keys:
            raise RefusalError(f"{path}: {unknown('key', key, keys)}")
    times = {key: document.pop(key) for key in _TIMES if key in document}
    _validate(Workload, {"kind": "", "name": "times", **times}, path)

    default = tomllib.loads((_READY / f"{_DEFAULT}.toml").read_text())
    lists = {key: default[key] for key in ("targets", "workloads")}
    document = {"name": path.stem, "seed": secrets.randbelow(2**32), **lists, **document}
    for key in ("targets", "workloads", "links"):
        if key in document:
            document[key] = expand(document[key], f"{path}: {key}", is_named=key != "links")
    if isinstance(document["workloads"], list):
        tables = (Workload.from_text(w) if isinstance(w, str) else w for w in document["workloads"])
        document["workloads"] = [{**times, **w} if isinstance(w, dict) else w for w in tables]
    plan = _validate(Plan, document, path)
    for number, workload in enumerate(plan.workloads, 1):
        if fault := _workload_fault(workload):
            raise RefusalError(f"{path}: workloads, entry {number}: {fault}")
    for number, target in enumerate(plan.targets, 1):
        if fault := _target_fault(target) or _settings_fault(target):
            raise RefusalError(f"{path}: targets, entry {number}: {fault}")
    return plan, times


def _workload_fault(workload: Workload) -> str:
    if workload.kind not in WORKLOADS:
        return unknown("workload", workload.kind, WORKLOADS)
    keys = WORKLOADS[workload.kind].keys
    if extra := workload.options.keys() - keys:
        return f"`{workload.kind}` takes no `{min(extra)}`; it takes {', '.join(('name', *keys))}."
    if workload.outage and workload.event not in (None, "outage"):
        return f"`outage` is the length of an outage, and this event is a {workload.event}."
    return ""


def _together_fault(plan: Plan) -> str:
    vpns = [target.vpn for target in plan.targets if not target.is_users]
    if len(set(vpns)) < len(vpns) or len(plan.links) > 1:
        return "takes one link, and one target for each VPN, since each has one port"
    kinds = (WORKLOADS[workload.kind] for workload in plan.workloads)
    apart = next((kind.kind for kind in kinds if not kind.is_timed or kind.kind in ("cpu", "scale")), None)
    return f"cannot run `{apart}`, which needs the hosts to itself" if apart else ""


def _settings_fault(target: Target) -> str:
    kind = tunnel_for(target)
    keys = ("mtu",) if target.is_users else tuple(kind.settings)
    if extra := target.settings.keys() - {*keys, *_USERS_KEYS, "config", "data_plane"}:
        what = "a tunnel of your own" if target.is_users else target.vpn
        return f"{what} takes no `{min(extra)}`; it takes {', '.join(keys)}."
    if target.cipher not in (None, *kind.ciphers):
        return f"{target.vpn} offers only {', '.join(kind.ciphers)}."
    return (
        f'mtu = "{FIT}" is for tunnels that vpnbench sets up.'
        if target.is_users and target.mtu == FIT
        else ""
    )


def _target_fault(target: Target) -> str:
    given = target.model_dump(exclude_defaults=True).keys()
    if target.vpn == OWN and target.name != DIRECT:
        if not (target.interface and target.address):
            return "a tunnel of your own needs its `interface` on the spoke, and the far end's `address`."
        extra = given & {"config", "data_plane"}
        return f"a tunnel named by its interface takes no `{min(extra)}`." if extra else ""
    if target.vpn not in (*NAMEABLE, OWN):
        return unknown("VPN", target.vpn, NAMEABLE)
    if target.config and target.vpn not in FROM_CONFIG:
        return f"`config` is for {' and '.join(FROM_CONFIG)}; name any other tunnel by its `interface`."
    if extra := given & _USERS_KEYS - ({"address", "server"} if target.config else set()):
        return f"`{min(extra)}` is for a tunnel of your own, which has an `interface` and no `vpn`."
    if (target.is_direct or target.name == DIRECT) and target != DIRECT_TARGET:
        return f"`{DIRECT}` is the bare link, with that name and no settings; set an MTU on the link instead."
    planes = ("auto", *NAMEABLE[target.vpn].data_planes)
    return (
        "" if target.data_plane in planes else unknown(f"{target.vpn} data plane", target.data_plane, planes)
    )


_Spec = TypeVar("_Spec", Plan, Workload)


def _validate(kind: type[_Spec], document: dict[str, Any], path: Path) -> _Spec:
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        place, cause = explain(error)
        where = ", ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in place)
        raise RefusalError(": ".join(filter(None, (str(path), where, cause)))) from None


def _select(
    given: Given,
    planned: Sequence[_Item],
    kind: type[_Item],
    field: str,
    catalog: Collection[str],
    defaults: dict[str, Any],
) -> list[_Item]:
    """Each name picks the plan's entries of that name or kind, else a new one of that kind."""
    chosen: list[_Item] = []
    for name in given.items():
        if matching := [item for item in planned if name in (item.name, getattr(item, field))]:
            chosen += matching
        elif name in catalog:
            chosen.append(kind.model_validate({field: name, **defaults}))
        else:
            valid = dict.fromkeys([*(item.name for item in planned), *catalog])
            raise RefusalError(
                f"{given.source}: {unknown('VPN' if kind is Target else 'workload', name, valid)}"
            )
    return list(dict.fromkeys(chosen))
