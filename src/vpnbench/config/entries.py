"""The rules for a plan's targets, workloads and links. They hold for input, and never for a stored plan."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from vpnbench.config.given import checked, one_of, parsed
from vpnbench.errors import RefusalError, unknown
from vpnbench.model.base import Spec
from vpnbench.model.link import ETHERNET_MTU, IPV6_LEAST_MTU, IpVersion, Link, parse_line
from vpnbench.model.plan import DIRECT, DIRECT_TARGET, OWN, Target, Workload
from vpnbench.model.units import parse_milliseconds, parse_percent, parse_rate
from vpnbench.tunnels.catalog import FROM_CONFIG, KINDS, NAMEABLE, SETTINGS, tunnel_for
from vpnbench.tunnels.settings import ADDRESS, CIPHER, CLAMP, CONFIG, FIT, INTERFACE, MSS, MTU
from vpnbench.workloads.catalog import KEYS, WORKLOADS

_LONGEST_NAME = 80
_RATE_RANGE_BPS = (100e3, 100e9)
_LONGEST_DELAY_MS = 1000
_LARGEST_MTU = 9216  # That of most switches. EC2 has 9001.
_Table = Mapping[str, Any]


def _check_name(name: str) -> str:
    if not name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise ValueError(f"a name is 1 to {_LONGEST_NAME} printable characters, not {name!r}")
    return name


Name = Annotated[str, AfterValidator(_check_name)]
_QUANTITIES = {
    "rate": parse_rate,
    "line": parse_line,
    **dict.fromkeys(("delay", "jitter"), parse_milliseconds),
    **dict.fromkeys(("loss", "reorder"), parse_percent),
}
_LINK_RULES = {
    "name": Name,
    **dict.fromkeys(_QUANTITIES, Annotated[str, Field(coerce_numbers_to_str=True)]),
    "mtu": Annotated[int, Field(ge=576, le=_LARGEST_MTU)],
    "outer": IpVersion,
    "pmtud": Literal["works", "blocked"],
}


def check_keys(table: _Table, rules: _Table, where: str, joint: str = ", ") -> dict[str, Any]:
    for key in table:
        one_of(where, key, "key", rules)
    return {key: checked(value, rules[key], f"{where}{joint}{key}") for key, value in table.items()}


def _as_table(entry: object, kind: type[Spec], where: str) -> _Table:
    table = parsed(where, entry, kind.from_text) if isinstance(entry, str) else entry
    if not isinstance(table, Mapping):
        raise RefusalError(f"{where}: should be a name in quotes or a table in {{braces}}, not {entry!r}")
    return kind.with_defaults(table)


def _fields(table: _Table, rules: _Table, kind: type[Spec], where: str) -> dict[str, Any]:
    """A stored plan shows every key, and null where it is not set."""
    fields = check_keys(table, rules, where)
    if "name" not in fields:
        raise RefusalError(f"{where}, name: this key is required")
    return dict.fromkeys(key for key in rules if key not in kind.model_fields) | fields


def read_target(entry: object, where: str) -> Target:
    table = _as_table(entry, Target, where)
    kind = (FROM_CONFIG if CONFIG.name in table else KINDS).get(str(table.get("vpn")))
    declared = (*SETTINGS.values(), *(kind.settings if kind else ()))
    rules = {"name": Name, "vpn": str, **{setting.name: setting.rule for setting in declared}}
    target = Target.model_validate(_fields(table, rules, Target, where))
    if fault := _kind_fault(target) or _settings_fault(target):
        raise RefusalError(f"{where}: {fault}")
    return target


def _kind_fault(target: Target) -> str:
    if target.vpn not in KINDS:
        return unknown("VPN", target.vpn, NAMEABLE)
    if (target.is_direct or target.name == DIRECT) and target != DIRECT_TARGET:
        return f"`{DIRECT}` is the bare link, with that name and no settings; set an MTU on the link instead."
    if target.vpn == OWN:
        if not (INTERFACE.of(target) or ADDRESS.of(target)):
            return "a tunnel of your own needs its `interface` on the spoke, or the far host's `address`."
        extra = target.settings.keys() & {CONFIG.name, "data_plane"}
        return f"a tunnel named by its interface takes no `{min(extra)}`." if extra else ""
    if CONFIG.of(target) and target.vpn not in FROM_CONFIG:
        return f"`config` is for {' and '.join(FROM_CONFIG)}; name any other tunnel by its `interface`."
    planes = ("auto", *KINDS[target.vpn].data_planes)
    return (
        "" if target.data_plane in planes else unknown(f"{target.vpn} data plane", target.data_plane, planes)
    )


def _settings_fault(target: Target) -> str:
    kind = tunnel_for(target)
    keys = [setting.name for setting in kind.settings]
    if extra := target.settings.keys() - {*keys, "data_plane"}:
        if (key := min(extra)) in (setting.name for setting in KINDS[OWN].settings):
            return f"`{key}` is for a tunnel of your own, which has an `interface` and no `vpn`."
        what = "a tunnel of your own" if target.is_users else target.vpn
        return f"{what} takes no `{key}`; it takes {', '.join(keys)}."
    if MSS.of(target) and CLAMP.of(target) is False:
        return "`mss` is what the gateways clamp to, so it does not go with `clamp = false`."
    if (cipher := CIPHER.of(target)) not in (None, *kind.ciphers):
        known = sorted({name for one in KINDS.values() for name in one.ciphers})
        return (
            f"{target.vpn} offers only {', '.join(kind.ciphers)}."
            if cipher in known
            else unknown("cipher", cipher, kind.ciphers)
        )
    return (
        f'mtu = "{FIT}" is for tunnels that vpnbench sets up.'
        if target.is_users and MTU.of(target) == FIT
        else ""
    )


def read_workload(entry: object, where: str, times: Mapping[str, float]) -> Workload:
    """`times` are the plan's, for a workload that has none of its own."""
    table = _as_table(entry, Workload, where)
    kind = WORKLOADS.get(str(table.get("kind")))
    declared = (*KEYS.values(), *(kind.keys if kind else ()))
    rules = {"name": Name, "kind": str, **{key.name: key.rule for key in declared}}
    workload = Workload.model_validate({**times, **_fields(table, rules, Workload, where)})
    if not kind:
        raise RefusalError(f"{where}: {unknown('workload', workload.kind, WORKLOADS)}")
    keys = [key.name for key in kind.keys]
    if extra := workload.options.keys() - keys:
        raise RefusalError(
            f"{where}: `{kind.kind}` takes no `{min(extra)}`; it takes {', '.join(('name', *keys))}."
        )
    if fault := kind.fault_in(workload):
        raise RefusalError(f"{where}: {fault}")
    return workload


def read_link(entry: object, where: str) -> Link:
    link = Link.model_validate(check_keys(_as_table(entry, Link, where), _LINK_RULES, where, ": "))
    for key, parse in _QUANTITIES.items():
        if (text := getattr(link, key)) is not None:
            parsed(f"{where}: {key}", text, parse)
    if fault := _link_fault(link):
        raise RefusalError(f"{where}: {fault}")
    return link


def _link_fault(link: Link) -> str:
    if link.rate_bps is not None and not _RATE_RANGE_BPS[0] <= link.rate_bps <= _RATE_RANGE_BPS[1]:
        return f"rate: {link.rate} is outside 100kbit to 100gbit"
    if link.line and not all(
        _RATE_RANGE_BPS[0] <= bps <= _RATE_RANGE_BPS[1] for bps in parse_line(link.line)
    ):
        return f"line: {link.line} is outside 100kbit to 100gbit"
    if link.delay_ms > _LONGEST_DELAY_MS:
        return f"delay: {link.delay} is over {_LONGEST_DELAY_MS}ms each way"
    if link.jitter_ms > link.delay_ms:
        return f"jitter: {link.jitter} needs a delay at least as long"
    if link.loss_pct >= 100:
        return f"loss: {link.loss} would let nothing through; give less than 100%"
    if link.reorder_pct and (link.reorder_pct > 100 or not link.delay_ms):
        return f"reorder: {link.reorder} needs a delay to overtake, and is at most 100%"
    if link.is_ipv6 and (link.mtu or ETHERNET_MTU) < IPV6_LEAST_MTU:
        return f"mtu: IPv6 needs at least {IPV6_LEAST_MTU}"
    return ""
