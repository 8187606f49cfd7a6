"""Put each VPN's folder into the wheel."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class VpnFolders(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        for recipe in Path(self.root).glob("*/Dockerfile"):
            build_data["force_include"][str(recipe.parent)] = f"vpnbench/_assets/{recipe.parent.name}"
