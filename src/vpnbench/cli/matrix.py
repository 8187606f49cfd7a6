"""A list in a plan's entry stands for one entry for each of its values."""

from itertools import product
from math import prod
from typing import Any

from vpnbench.errors import RefusalError

_MOST_ENTRIES = 500
# What goes first in a name, and needs no key before it.
_KINDS = ("name", "vpn", "kind")
_SELF_EVIDENT = ("cipher", "congestion", "event", "data_plane", "transport")


def expand(entries: Any, where: str, is_named: bool) -> Any:
    """A link is named by its settings already. Anything that is no list of tables is left to be refused."""
    if not isinstance(entries, list):
        return entries
    expanded = []
    for number, entry in enumerate(entries, 1):
        axes = (
            {key: value for key, value in entry.items() if isinstance(value, list)}
            if isinstance(entry, dict)
            else {}
        )
        if not 0 < prod(map(len, axes.values())) <= _MOST_ENTRIES:
            raise RefusalError(
                f"{where}, entry {number}: its lists must give 1 to {_MOST_ENTRIES} combinations."
            )
        if not isinstance(entry, dict):
            expanded.append(entry)
            continue
        for values in product(*axes.values()):
            one = entry | dict(zip(axes, values, strict=True))
            expanded.append(one | _name(one, list(axes)) if axes and (is_named or "name" in one) else one)
    return expanded


def _name(entry: dict[str, Any], varied: list[str]) -> dict[str, str]:
    """The kind, then the settings. Beside a name of the user's, only those that vary."""
    keys = (
        varied
        if "name" in entry
        else [key for key in entry if key not in (*_KINDS, "warmup", "duration") or key in varied]
    )
    words = [entry[key] for key in _KINDS if key in entry][:1]
    if "name" in entry:
        words += (entry[key] for key in _KINDS[1:] if key in varied)
    words += (
        entry[key] if key in _SELF_EVIDENT else f"{key}={entry[key]}" for key in keys if key not in _KINDS
    )
    return {"name": " ".join(map(str, words))}
