"""A list in a plan's entry stands for one entry for each of its values."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any

from vpnbench.errors import RefusalError
from vpnbench.tunnels.catalog import SETTINGS
from vpnbench.workloads.catalog import KEYS

_MOST_ENTRIES = 500
# What goes first in a name, and needs no key before it.
_KINDS = ("name", "vpn", "kind")
_SELF_EVIDENT = {key.name for key in (*SETTINGS.values(), *KEYS.values()) if key.is_self_evident}


def expand(entries: list[Any], where: str, is_named: bool) -> Iterator[tuple[int, Any]]:
    """Each with the number of the entry that it came from. A link is named by its settings already."""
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
            yield number, entry
            continue
        for values in product(*axes.values()):
            one = entry | dict(zip(axes, values, strict=True))
            yield number, (one | _name(one, list(axes)) if axes and (is_named or "name" in one) else one)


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
