"""From a plan's file and the settings to a resolved plan."""

import secrets
import tomllib
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field

from vpnbench.assets import ASSETS
from vpnbench.config.entries import check_keys, read_link, read_target, read_workload
from vpnbench.config.given import Given, Settings, read_text
from vpnbench.config.matrix import expand
from vpnbench.config.own_tunnels import flagged_targets, own_targets
from vpnbench.config.topology import TOPOLOGY, check_topology
from vpnbench.errors import RefusalError, unknown
from vpnbench.model.line import USUAL_LINE_S
from vpnbench.model.link import Link
from vpnbench.model.plan import AUTO, DIRECT, MOST_ROUNDS, MOST_SLICES, Plan, Target, Workload
from vpnbench.model.units import parse_seconds
from vpnbench.tunnels.catalog import KINDS, NAMEABLE
from vpnbench.workloads.catalog import WORKLOADS
from vpnbench.workloads.keys import DURATION, TIMES, WARMUP

_READY = ASSETS / "plans"
_DEFAULT = "default"
_LONGEST_LINE_S = 3600
_LISTS = ("targets", "on_request", "workloads", "links")
_Item = TypeVar("_Item", Target, Workload)


def _not_boolean(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError(f"should be a number, not {str(given).lower()}")
    return given


def _slices(given: object) -> object:
    text = str(given).strip().lower()
    if text != AUTO and not (text.isdecimal() and 1 <= int(text) <= MOST_SLICES):
        raise ValueError(f'should be a whole number from 1 to {MOST_SLICES}, or "{AUTO}", not {given!r}')
    return AUTO if text == AUTO else int(text)


def _as_list(given: object) -> object:
    if not isinstance(given, list):
        raise ValueError(f"should be a list in [brackets], not {given!r}")
    if not given:
        raise ValueError("needs at least one entry")
    return given


ROUNDS = Annotated[int, Field(ge=1, le=MOST_ROUNDS), BeforeValidator(_not_boolean)]
_RULES = {
    **dict.fromkeys(("name", "description"), str),
    "rounds": ROUNDS,
    "seed": Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_not_boolean)],
    "topology": TOPOLOGY,
    "slices": Annotated[int | str, BeforeValidator(_slices)],
    "scaled": list[Literal["warmup", "duration", "rounds"]],
    "pause": WARMUP.rule,
    "line_time": Annotated[float, Field(ge=0, le=_LONGEST_LINE_S), BeforeValidator(parse_seconds)],
    "within": DURATION.rule,
    **dict.fromkeys(("details", "stack", "pin", "together", "stop_early"), bool),
    **dict.fromkeys(_LISTS, Annotated[list[Any], BeforeValidator(_as_list)]),
    **{key.name: key.rule for key in TIMES},
}


def ready_plans() -> list[str]:
    return sorted(path.stem for path in _READY.glob("*.toml"))


def resolve_plan(settings: Settings) -> Plan:
    def given(*keys: str) -> dict[str, Any]:
        return {key: settings[key].parsed(_RULES[key]) for key in keys if key in settings}

    path = _find(settings.get("plan"))
    plan, plan_times, on_request = _load(path)
    changes = given("rounds", "seed", "pause", "slices", "topology", "line_time")
    # A rest between targets is a wish for whole trials.
    if changes.get("pause", plan.pause) and plan.slices == AUTO:
        changes.setdefault("slices", 1)
    if "link" in settings:
        changes["links"] = (read_link(settings["link"].text, settings["link"].source),)

    targets = [*plan.targets, *own_targets(settings)]
    if "vpn" in settings:
        targets = _select(settings["vpn"], [*targets, *on_request], "vpn", NAMEABLE, read_target)
        targets += [target for target in flagged_targets(settings) if target not in targets]
    if not any(target.is_direct for target in targets):
        targets.append(read_target(DIRECT, str(path)))
    workloads = list(plan.workloads)
    if "workload" in settings:
        read = partial(read_workload, times=plan_times)
        workloads = _select(settings["workload"], workloads, "kind", WORKLOADS, read)
    times = given("warmup", "duration")
    changes |= {
        "stop_early": plan.stop_early and "rounds" not in changes,
        "scaled": tuple(key for key in plan.scaled if key not in times | changes),
        "targets": tuple(targets),
        "workloads": tuple(one.model_copy(update=times) for one in workloads),
    }
    resolved = plan.model_copy(update=changes)
    _check_names(resolved, path)
    check_topology(resolved)
    for one in resolved.workloads:
        if fault := WORKLOADS[one.kind].fault_in(one):
            raise RefusalError(f"workload {one.name!r}: {fault}")
    if resolved.together and (fault := _together_fault(resolved)):
        raise RefusalError(f"{path}: a plan with `together` {fault}.")
    return resolved.model_copy(update={"slices": 1}) if resolved.together else resolved


def check_runnable(stored: Plan) -> None:
    """Another vpnbench may have made the run, with VPNs or workloads that this one lacks."""
    absent = [target.vpn for target in stored.targets if target.vpn not in KINDS]
    if absent := absent + [workload.kind for workload in stored.workloads if workload.kind not in WORKLOADS]:
        raise RefusalError(
            f"the run's plan has {absent[0]!r}, which this vpnbench does not know.",
            "Resume it with the vpnbench that started it.",
        )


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


def _load(path: Path) -> tuple[Plan, dict[str, float], list[Target]]:
    """Give the plan, its times for workloads that have none of their own, and the targets that --vpn adds."""
    try:
        document = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RefusalError(f"{path} is not valid TOML: {error}.", "docs/plans.md has an example.") from None
    if not document:
        raise RefusalError(f"{path} is empty.", "docs/plans.md has an example.")
    default = tomllib.loads((_READY / f"{_DEFAULT}.toml").read_text())
    usual = {
        "name": path.stem,
        "seed": secrets.randbelow(2**32),
        "slices": AUTO,
        "line_time": USUAL_LINE_S,
        "targets": default["targets"],
        "workloads": [workload["kind"] for workload in default["workloads"]],
    }
    fields = usual | check_keys(document, _RULES, str(path), ": ")
    times = {key.name: fields.pop(key.name) for key in TIMES if key.name in fields}
    readers: dict[str, Callable[[object, str], object]] = {
        **dict.fromkeys(("targets", "on_request"), read_target),
        "workloads": partial(read_workload, times=times),
        "links": read_link,
    }
    for key in (key for key in readers if key in fields):
        entries = expand(fields[key], f"{path}: {key}", is_named=key != "links")
        fields[key] = [readers[key](entry, f"{path}: {key}, entry {number}") for number, entry in entries]
    if "scaled" not in fields:
        tables = [times, *(entry for entry in document.get("workloads", ()) if isinstance(entry, dict))]
        fields["scaled"] = [key.name for key in TIMES if not any(key.name in table for table in tables)]
    on_request = fields.pop("on_request", [])
    plan = Plan.model_validate(fields)
    _check_names(plan, path)
    return plan, times, on_request


def _check_names(plan: Plan, path: Path) -> None:
    lists: dict[str, Sequence[Target | Workload | Link]] = {
        "targets": plan.targets,
        "workloads": plan.workloads,
        "links": plan.links,
    }
    for key, entries in lists.items():
        name, count = Counter(entry.name for entry in entries).most_common(1)[0]
        if count > 1:
            raise RefusalError(f"{path}: {key}: {name!r} is listed twice; give each its own name")


def _together_fault(plan: Plan) -> str:
    if plan.slices not in (1, AUTO):
        return "runs its trials all at once, so they have no slices"
    vpns = [target.vpn for target in plan.targets if not target.is_users]
    if len(set(vpns)) < len(vpns) or len(plan.links) > 1:
        return "takes one link, and one target for each VPN, since each has one port"
    apart = next((one.kind for one in plan.workloads if WORKLOADS[one.kind].needs_hosts_alone), None)
    return f"cannot run `{apart}`, which needs the hosts to itself" if apart else ""


def _ready_plan_with(target: str) -> str | None:
    plans = (_load(_READY / f"{name}.toml")[0] for name in ready_plans())
    return next((plan.name for plan in plans if any(one.name == target for one in plan.targets)), None)


def _select(
    given: Given,
    planned: Sequence[_Item],
    field: str,
    catalog: Collection[str],
    read: Callable[[object, str], _Item],
) -> list[_Item]:
    """Each name picks the plan's entries of that name or kind, else a new one of that kind."""
    chosen: list[_Item] = []
    for name in given.items():
        if matching := [item for item in planned if name in (item.name, getattr(item, field))]:
            chosen += matching
        elif name in catalog:
            chosen.append(read(name, given.source))
        elif field == "vpn" and (other := _ready_plan_with(name)):
            raise RefusalError(
                f"{given.source}: this plan has no target {name!r}.", f"The plan `{other}` has it."
            )
        else:
            valid = dict.fromkeys([*(item.name for item in planned), *catalog])
            raise RefusalError(
                f"{given.source}: {unknown('VPN' if field == 'vpn' else 'workload', name, valid)}"
            )
    return list(dict.fromkeys(chosen))
