"""From the settings to the machines that a run uses."""

import os
from ipaddress import IPv4Network
from pathlib import Path
from typing import Annotated

from pydantic import Field

from vpnbench.config.given import Given, Settings, one_of, read_setting
from vpnbench.errors import RefusalError
from vpnbench.model.machines import DEFAULT_BASE_IMAGE, LOCAL, Destination, HostName, Machines, Port
from vpnbench.testbeds.ports import HUB_PORTS
from vpnbench.tunnels.catalog import TUNNELS
from vpnbench.user import tell

_TESTBEDS = ("auto", "lab", "compose", "ssh")
_FILES = ("ssh_key", "ssh_config")
_MACHINE_SETTINGS = (
    *("hub", "spoke", "spoke_user", "hub_address", "spoke_address", "ssh_port"),
    *("base_image", "build_network", *_FILES),
    *(name.lower() for name in HUB_PORTS),
)
_DockerName = Annotated[str, Field(pattern=r"^\w[\w./:@-]*$")]


def resolve_machines(settings: Settings) -> Machines:
    given = settings.get("testbed")
    testbed = one_of(given.source, given.text, "testbed", _TESTBEDS) if given else "auto"
    named = [settings[role] for role in ("spoke", "hub") if role in settings]
    if given and testbed == "lab":
        _check_lab(given, named)
        return Machines(testbed)
    spokes = _spokes(settings)
    machines = Machines(
        testbed=testbed,
        hub=read_setting(settings, "hub", Destination),
        spoke=next(iter(spokes), None),
        more_spokes=tuple(spokes[1:]),
        hub_address=read_setting(settings, "hub_address", HostName),
        spoke_addresses=_networks(settings.get("spoke_address")),
        ssh_port=read_setting(settings, "ssh_port", Port),
        ssh_key=existing_file(settings.get("ssh_key")) if named else None,
        ssh_config=existing_file(settings.get("ssh_config")) if named else None,
        ports={name: port for name in HUB_PORTS if (port := read_setting(settings, name.lower(), Port))},
        base_image=read_setting(settings, "base_image", _DockerName, DEFAULT_BASE_IMAGE),
        build_network=read_setting(settings, "build_network", _DockerName, "default"),
    )
    _check_machines(machines)
    return machines


def _spokes(settings: Settings) -> list[str]:
    if not (given := settings.get("spoke")):
        return []
    user = f"{settings['spoke_user'].text}@" if "spoke_user" in settings else ""
    named = (name if "@" in name or name == LOCAL else user + name for name in given.items())
    return [Given(name, given.source).parsed(Destination) for name in named]


def _networks(given: Given | None) -> tuple[IPv4Network, ...]:
    if not given:
        return ()
    try:
        return tuple(map(IPv4Network, given.items()))
    except ValueError:
        raise RefusalError(
            f"{given.source}: {given.text!r} is not a list of IPv4 addresses or networks.",
            "Write it like 203.0.113.7, or like 203.0.113.7,198.51.100.0/24.",
        ) from None


def _check_lab(testbed: Given, named: list[Given]) -> None:
    for machine in named:
        if machine.is_flag or not testbed.is_flag:
            raise RefusalError(
                f"{machine.source} names a machine, and {testbed.source} asks for the lab.",
                "Leave one of them out.",
            )
        tell(f"--testbed lab: {machine.source} is not used.")


def _check_machines(machines: Machines) -> None:
    if machines.hub and machines.testbed == "compose":
        raise RefusalError(
            "a Compose hub is this machine's Docker, so it takes no --hub.", "Use --testbed ssh."
        )
    if (machines.testbed == "ssh" or machines.hub or LOCAL in machines.spokes) and not (
        machines.hub and machines.spoke
    ):
        raise RefusalError(
            "the ssh testbed needs both --hub and --spoke.",
            f"Give each as user@host, or one of them as `{LOCAL}`.",
        )
    if machines.hub in machines.spokes:
        raise RefusalError(
            f"the hub and the spoke are both {machines.hub}.", "For one machine, use --testbed lab."
        )
    taken = [(port, HUB_PORTS[name].protocols[0]) for name, port in machines.ports.items()]
    if len(set(taken)) < len(taken):
        raise RefusalError("two VPNs are given the same port.", f"Check {', '.join(machines.ports)}.")
    for name, port in machines.ports.items():
        kind = TUNNELS[HUB_PORTS[name].vpn]
        if not HUB_PORTS[name].is_spare and (why := kind.barred_ports.get(port)):
            raise RefusalError(f"{name}: {why}.", f"Use {kind.default_port}, or any other.")


def existing_file(given: Given | None) -> Path | None:
    if not given:
        return None
    # Scripts write `~/.ssh/key` and `$HOME/.ssh/key`, and count on a shell to expand them.
    path = Path(os.path.expanduser(os.path.expandvars(given.text))).absolute()  # noqa: PTH111
    if not path.exists():
        raise RefusalError(f"{given.source}: there is no file {path}.", "Check the path.")
    return path


def machines_record(settings: Settings) -> dict[str, str]:
    """What a run stores, so that --resume finds the same machines from any folder."""
    if not any(role in settings for role in ("spoke", "hub")):
        return {name: settings[name].text for name in ("base_image", "build_network") if name in settings}
    kept = {name: settings[name].text for name in _MACHINE_SETTINGS if name in settings}
    return kept | {name: str(existing_file(settings[name])) for name in _FILES if name in kept}


def resumed_settings(settings: Settings, testbed: str, record: dict[str, str]) -> Settings:
    """The run's own testbed and machines. Only a flag changes a machine, as when its address has changed."""
    stored = {name: Given(text, f"the run's {name}") for name, text in {**record, "testbed": testbed}.items()}
    flags = {name: settings[name] for name in ("hub", "spoke") if name in record and name in settings}
    moved = {name: given for name, given in flags.items() if given.is_flag}
    fresh = {name: settings[name] for name in ("hub_address", "spoke_address", *_FILES) if name in settings}
    return stored | fresh | moved
