"""The targets that settings add to a plan: the user's own client configs, and tunnels that are up."""

import re
from collections.abc import Iterator

from vpnbench.config.entries import read_target
from vpnbench.config.given import Given, Settings
from vpnbench.errors import RefusalError
from vpnbench.model.machines import Machines
from vpnbench.model.plan import Plan, Target
from vpnbench.tunnels.catalog import FROM_CONFIG
from vpnbench.tunnels.settings import ADDRESS, CONFIG, INTERFACE, SERVER, Setting


def own_targets(settings: Settings) -> Iterator[Target]:
    for vpn, kind in FROM_CONFIG.items():
        if (setting := kind.config_setting) in settings:
            given = {CONFIG: settings[setting], ADDRESS: settings.get(f"{setting}_address")}
            entry = {"name": setting.replace("_", "-"), "vpn": vpn, **_fields(given, settings)}
            yield read_target(entry, settings[setting].source)
    yield from _by_interface(settings)


def flagged_targets(settings: Settings) -> list[Target]:
    """A tunnel that is named on the command line is measured, whatever --vpn leaves out."""
    return list(_by_interface(settings)) if "tunnel" in settings and settings["tunnel"].is_flag else []


def check_own_targets(plan: Plan, machines: Machines) -> None:
    """Refuse what no machine needs to be asked about."""
    if not (own := next((target for target in plan.targets if target.is_users), None)):
        return
    if not machines.spoke:
        raise RefusalError(
            f"target {own.name!r} is a tunnel of your own, and no machine was named that has it.",
            "Name that machine with --spoke.",
        )
    if not any(link.is_untouched for link in plan.links):
        raise RefusalError(
            f"link {plan.links[0].name!r} is set on a path of vpnbench's, which {own.name!r} does not pass.",
            "Leave out --link, or that target.",
        )


def _by_interface(settings: Settings) -> Iterator[Target]:
    if not (tunnels := settings.get("tunnel")):
        return
    for item in tunnels.items():
        interface, has_address, address = (part.strip() for part in item.partition("="))
        if re.fullmatch(r"\d+(\.\d+)+", item):
            given: dict[Setting, Given | None] = {ADDRESS: Given(item, tunnels.source)}
        else:
            given = {
                INTERFACE: Given(interface, tunnels.source),
                ADDRESS: Given(address, tunnels.source) if has_address else None,
            }
        yield read_target(_fields(given, settings), tunnels.source)


def _fields(given: dict[Setting, Given | None], settings: Settings) -> dict[str, object]:
    with_server = given | {SERVER: settings.get("conf_server")}
    return {key.name: value.parsed(key.rule) for key, value in with_server.items() if value}
