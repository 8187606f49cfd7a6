"""Settings from flags, the environment and `.env`, in that order of precedence."""

import io
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from dotenv.parser import parse_stream
from pydantic import TypeAdapter, ValidationError

from vpnbench.assets import ASSETS
from vpnbench.cli.text import notify, read_text
from vpnbench.errors import RefusalError, nearest, unknown
from vpnbench.model.base import explain
from vpnbench.testbeds.ports import PORT_SETTINGS

_PREFIX = "VPNBENCH_"
_Value = TypeVar("_Value")

# Each setting's names in the environment; the first that is set wins. A flag has the setting's own name.
_PREFIXED = (
    *("plan", "vpn", "workload", "rounds", "duration", "warmup", "pause", "link", "seed"),
    *(
        "testbed",
        "hub",
        "spoke",
        "max_bytes",
        "base_image",
        "build_network",
        "stack",
        "site",
        "precision",
        "budget",
    ),
)
_BARE = (
    *(
        "hub_address",
        "ssh_port",
        "ssh_config",
        "wg_conf",
        "wg_conf_address",
        "ovpn_conf",
        "ovpn_conf_address",
    ),
    *("conf_server", *(name.lower() for name in PORT_SETTINGS)),
    *(f"elasticsearch_{name}" for name in ("hosts", "username", "password", "api_key", "ca_file", "port")),
    *("kibana_url", "kibana_port", "elastic_version"),
)
NAMES: dict[str, tuple[str, ...]] = {
    **{setting: (_PREFIX + setting.upper(),) for setting in _PREFIXED},
    **{setting: (setting.upper(),) for setting in _BARE},
    # The names that people's own scripts already set.
    "spoke": ("VPNBENCH_SPOKE", "EC2_IP"),
    "spoke_user": ("EC2_USER",),
    "ssh_key": ("SSH_KEY_PATH",),
    "duration": ("VPNBENCH_DURATION", "TEST_DURATION"),
    "pause": ("VPNBENCH_PAUSE", "STABILIZE_TIME"),
}
_KNOWN = [name for names in NAMES.values() for name in names]
_CLOSE = 0.8


@dataclass(frozen=True)
class Given:
    text: str
    source: str  # How an error names it.
    is_flag: bool = False

    def parsed(self, kind: type[_Value] | Any) -> _Value:
        try:
            return TypeAdapter(kind).validate_python(self.text)
        except ValidationError as error:
            place, cause = explain(error)
            raise RefusalError(": ".join([self.source, *map(str, place), cause])) from None

    def items(self) -> list[str]:
        items = [item.strip() for item in self.text.split(",") if item.strip()]
        if not items:
            raise RefusalError(f"{self.source}: the list is empty; separate its names with commas.")
        return list(dict.fromkeys(items))


def chosen(flag: str, text: str | None, what: str, valid: Collection[str]) -> list[str]:
    """The names in a flag's list, each one of those that are valid; none if it was not given."""
    names = [] if text is None else Given(text, flag).items()
    if wrong := next((name for name in names if name not in valid), None):
        raise RefusalError(f"{flag}: {unknown(what, wrong, valid)}")
    return names


Settings = Mapping[str, Given]


def gather(flags: Mapping[str, Any]) -> Settings:
    """An empty value in the environment or in `.env` counts as not set."""
    environment = {name: Given(os.environ[name], name) for name in _KNOWN if os.environ.get(name)}
    layers = (environment, _read_dotenv())
    settings = {}
    for setting, names in NAMES.items():
        flag = flags.get(setting)
        if isinstance(flag, list | tuple):
            flag = ",".join(flag) if flag else None
        if isinstance(flag, bool):
            flag = str(flag)
        if flag is not None:
            source = "PLAN" if setting == "plan" else f"--{setting.replace('_', '-')}"
            settings[setting] = Given(flag, source, is_flag=True)
        elif found := [layer[name] for layer in layers for name in names if name in layer]:
            settings[setting] = found[0]
    return settings


def _read_dotenv() -> dict[str, Given]:
    """Read the working directory's `.env`, else the one beside start.sh. Values are never expanded."""
    path = next((place for place in (Path(".env"), ASSETS / ".env") if place.is_file()), None)
    if not path:
        return {}
    values, foreign = {}, []
    for binding in parse_stream(io.StringIO(read_text(path))):
        original = binding.original.string
        blank_lines = original[: len(original) - len(original.lstrip())].count("\n")
        where = f"{path}, line {binding.original.line + blank_lines}"
        if binding.error or (binding.key and binding.value is None):
            raise RefusalError(
                f"{where}: this is not NAME=value.", "Close any quote, or start the line with #."
            )
        if not binding.key:
            continue
        if binding.key not in _KNOWN:
            _refuse_if_misspelt(binding.key, where)
            foreign.append(binding.key)
        elif binding.value:
            values[binding.key] = Given(binding.value, f"{where}: {binding.key}")
        else:
            values.pop(binding.key, None)
    if foreign:
        notify(f"{path}: not vpnbench's, so ignored: {', '.join(foreign)}")
    return values


def _refuse_if_misspelt(name: str, where: str) -> None:
    """A `.env` may be shared with other programs, so only what looks meant for vpnbench is an error."""
    bare = {known.removeprefix(_PREFIX): known for known in _KNOWN}
    if guess := nearest(name.upper().removeprefix(_PREFIX), bare, _CLOSE):
        raise RefusalError(f"{where}: unknown setting {name!r}. Did you mean {bare[guess]!r}?")
    if name.upper().startswith(_PREFIX) or nearest(name, _KNOWN, _CLOSE):
        raise RefusalError(f"{where}: {unknown('setting', name, _KNOWN)}")
