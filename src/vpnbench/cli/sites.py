"""From the settings to the machines that a run uses."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from vpnbench.cli.settings import Given, Settings
from vpnbench.cli.text import notify
from vpnbench.errors import RefusalError, unknown
from vpnbench.model.site import DEFAULT_BASE_IMAGE, LOCAL, Destination, HostName, Port, Site
from vpnbench.testbeds.ports import PORT_SETTINGS

_TESTBEDS = ("auto", "lab", "compose", "ssh")
_FILES = ("ssh_key", "ssh_config")
_SITE_SETTINGS = (
    *("hub", "spoke", "spoke_user", "hub_address", "ssh_port", "base_image", "build_network", *_FILES),
    *(name.lower() for name in PORT_SETTINGS),
)
_DockerName = Annotated[str, Field(pattern=r"^\w[\w./:@-]*$")]


def resolve_site(settings: Settings) -> Site:
    given = settings.get("testbed")
    if given and given.text not in _TESTBEDS:
        raise RefusalError(f"{given.source}: {unknown('testbed', given.text, _TESTBEDS)}")
    testbed = given.text if given else "auto"
    named = [settings[role] for role in ("spoke", "hub") if role in settings]
    if given and testbed == "lab":
        _check_lab(given, named)
        return Site(testbed)

    def value(setting: str, kind: object) -> Any:
        return settings[setting].parsed(kind) if setting in settings else None

    spokes = _spokes(settings)
    site = Site(
        testbed=testbed,
        hub=value("hub", Destination),
        spoke=next(iter(spokes), None),
        more_spokes=tuple(spokes[1:]),
        hub_address=value("hub_address", HostName),
        ssh_port=value("ssh_port", Port),
        ssh_key=existing_file(settings.get("ssh_key")) if named else None,
        ssh_config=existing_file(settings.get("ssh_config")) if named else None,
        ports={name: port for name in PORT_SETTINGS if (port := value(name.lower(), Port))},
        base_image=value("base_image", _DockerName) or DEFAULT_BASE_IMAGE,
        build_network=value("build_network", _DockerName) or "default",
    )
    _check_machines(site)
    return site


def _spokes(settings: Settings) -> list[str]:
    if not (given := settings.get("spoke")):
        return []
    user = f"{settings['spoke_user'].text}@" if "spoke_user" in settings else ""
    named = (name if "@" in name or name == LOCAL else user + name for name in given.items())
    return [Given(name, given.source).parsed(Destination) for name in named]


def _check_lab(testbed: Given, named: list[Given]) -> None:
    for machine in named:
        if machine.is_flag or not testbed.is_flag:
            raise RefusalError(
                f"{machine.source} names a machine, and {testbed.source} asks for the lab.",
                "Leave one of them out.",
            )
        notify(f"--testbed lab: {machine.source} is not used.")


def _check_machines(site: Site) -> None:
    if site.hub and site.testbed == "compose":
        raise RefusalError(
            "a Compose hub is this machine's Docker, so it takes no --hub.", "Use --testbed ssh."
        )
    if (site.testbed == "ssh" or site.hub or LOCAL in site.spokes) and not (site.hub and site.spoke):
        raise RefusalError(
            "the ssh testbed needs both --hub and --spoke.",
            f"Give each as user@host, or one of them as `{LOCAL}`.",
        )
    if site.hub in site.spokes:
        raise RefusalError(
            f"the hub and the spoke are both {site.hub}.", "For one machine, use --testbed lab."
        )
    udp_ports = [port for name, port in site.ports.items() if name != "DIRECT_PORT"]
    if len(set(udp_ports)) < len(udp_ports):
        raise RefusalError("two VPNs are given the same port.", f"Check {', '.join(site.ports)}.")
    if site.ports.get("IPSEC_PORT") == 500:
        raise RefusalError("IPSEC_PORT: IKE on port 500 cannot carry ESP in UDP.", "Use 4500, or any other.")


def existing_file(given: Given | None) -> Path | None:
    if not given:
        return None
    # Scripts write `~/.ssh/key` and `$HOME/.ssh/key`, and count on a shell to expand them.
    path = Path(os.path.expanduser(os.path.expandvars(given.text))).absolute()  # noqa: PTH111
    if not path.exists():
        raise RefusalError(f"{given.source}: there is no file {path}.", "Check the path.")
    return path


def site_record(settings: Settings) -> dict[str, str]:
    """What a run stores, so that --resume finds the same machines from any folder."""
    if not any(role in settings for role in ("spoke", "hub")):
        return {name: settings[name].text for name in ("base_image", "build_network") if name in settings}
    kept = {name: settings[name].text for name in _SITE_SETTINGS if name in settings}
    return kept | {name: str(existing_file(settings[name])) for name in _FILES if name in kept}


def resumed_settings(settings: Settings, testbed: str, record: dict[str, str]) -> Settings:
    """The run's own testbed and machines. Only a flag changes a machine, as when its address has changed."""
    stored = {name: Given(text, f"the run's {name}") for name, text in {**record, "testbed": testbed}.items()}
    flags = {name: settings[name] for name in ("hub", "spoke") if name in record and name in settings}
    moved = {name: given for name, given in flags.items() if given.is_flag}
    fresh = {name: settings[name] for name in ("hub_address", *_FILES) if name in settings}
    return stored | fresh | moved
