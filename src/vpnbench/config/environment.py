"""Settings from flags, the environment and `.env`, in that order of precedence."""

import io
import os
from pathlib import Path

from dotenv.parser import parse_stream

from vpnbench.assets import ASSETS
from vpnbench.config.given import Flags, Given, Settings, read_text
from vpnbench.errors import RefusalError, nearest, unknown
from vpnbench.testbeds.ports import HUB_PORTS
from vpnbench.tunnels.catalog import FROM_CONFIG
from vpnbench.user import tell, warn

_PREFIX = "VPNBENCH_"

# Each setting's names in the environment; the first that is set wins. A flag has the setting's own name.
_PREFIXED = (
    *(
        "plan",
        "vpn",
        "tunnel",
        "workload",
        "rounds",
        "duration",
        "warmup",
        "slices",
        "pause",
        "line_time",
        "link",
        "topology",
        "seed",
        "precision",
        "budget",
    ),
    *("testbed", "hub", "spoke", "max_bytes", "base_image", "build_network", "stack", "site"),
)
_BARE = (
    *(
        "hub_address",
        "spoke_address",
        "ssh_port",
        "ssh_config",
        "conf_server",
        *(name.lower() for name in HUB_PORTS),
    ),
    *(f"{kind.config_setting}{ending}" for kind in FROM_CONFIG.values() for ending in ("", "_address")),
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


def gather(flags: Flags) -> Settings:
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
    values, foreign, unread = {}, [], []
    for binding in parse_stream(io.StringIO(read_text(path))):
        original = binding.original.string
        blank_lines = original[: len(original) - len(original.lstrip())].count("\n")
        line = binding.original.line + blank_lines
        where = f"{path}, line {line}"
        if binding.error and not any(name in original.upper() for name in (_PREFIX, *_KNOWN)):
            unread.append(str(line))
        elif binding.error or (binding.key in _KNOWN and binding.value is None):
            raise RefusalError(
                f"{where}: this is not NAME=value.", "Close any quote, or start the line with #."
            )
        if not binding.key:
            continue
        if binding.key not in _KNOWN:
            if not _is_likely_typo(binding.key, where):
                foreign.append(binding.key)
        elif binding.value:
            values[binding.key] = Given(binding.value, f"{where}: {binding.key}")
        else:
            values.pop(binding.key, None)
    if unread:
        warn(f"Warning: {path}, line {', '.join(unread)}: this is not NAME=value, and is ignored.")
    if foreign:
        tell(f"{path}: not vpnbench's, so ignored: {', '.join(foreign)}")
    return values


def _is_likely_typo(name: str, where: str) -> bool:
    """A `.env` may be shared with other programs, so only a name with our prefix can be an error."""
    bare = {known.removeprefix(_PREFIX): known for known in _KNOWN}
    near = nearest(name.upper().removeprefix(_PREFIX), bare, _CLOSE)
    guess = bare[near] if near else nearest(name, _KNOWN, _CLOSE)
    if name.upper().startswith(_PREFIX):
        cause = (
            f"unknown setting {name!r}. Did you mean {guess!r}?"
            if guess
            else unknown("setting", name, _KNOWN)
        )
        raise RefusalError(f"{where}: {cause}")
    if guess:
        warn(f"Warning: {where}: {name!r} is not vpnbench's, and is ignored. Did you mean {guess!r}?")
    return bool(guess)
