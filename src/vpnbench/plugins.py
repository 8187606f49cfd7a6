"""Find the VPNs and the workloads, so that adding one changes no other file."""

from importlib import import_module
from pkgutil import walk_packages
from typing import Any


def classes_in(package: str | None, base: type) -> list[Any]:
    """The subclasses that the package's modules define."""
    found = []
    for listed in walk_packages(import_module(str(package)).__path__, f"{package}."):
        if listed.name != f"{package}.catalog":
            classes = (one for one in vars(import_module(listed.name)).values() if isinstance(one, type))
            found += [one for one in classes if one.__module__ == listed.name and issubclass(one, base)]
    return found
