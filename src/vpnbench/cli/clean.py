"""`vpnbench clean`: remove what a run left because its own clean-up was killed too."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from vpnbench.cli.settings import Settings
from vpnbench.cli.sites import resolve_site
from vpnbench.cli.text import notify
from vpnbench.errors import RefusalError
from vpnbench.hosts.docker import remove_leftovers, require_engine
from vpnbench.hosts.leftovers import sweep
from vpnbench.model.site import LOCAL, Site
from vpnbench.nodes.node import FOLDER_PREFIX
from vpnbench.runner.exclusive import sole_benchmark
from vpnbench.testbeds.machine import Machine


def clean_command(settings: Settings, images: bool) -> int:
    site, count = resolve_site(settings), 0
    with sole_benchmark("`clean`"):
        for removed in _clean(site, images):
            print(f"Removed {removed}")
            count += 1
    if not count:
        print("Nothing of vpnbench's was left.")
    return 0


def _clean(site: Site, images: bool) -> Iterator[str]:
    try:
        require_engine()
    except RefusalError as obstacle:
        notify(f"No containers were looked at: {obstacle.cause}.")
    else:
        yield from remove_leftovers(with_images=images)
    machines = {destination: role for role, destination in site.machines}
    folders = Path(FOLDER_PREFIX)
    if any(folders.parent.glob(f"{folders.name}*")):
        machines.setdefault(LOCAL, "controller")
    for destination, role in machines.items():
        with Machine(role, destination, site) as machine:
            yield from _clean_machine(machine, images)


def _clean_machine(machine: Machine, images: bool) -> Iterator[str]:
    node, (released, live) = machine.node, sweep(machine.node)
    yield from (f"{folder} on the {machine.role}, with all that its journal listed" for folder in released)
    if live:
        notify(f"A run is using the {machine.role}, and was left alone.")
    elif machine.connection and machine.has_docker:
        removed = remove_leftovers(images, partial(node.run, "docker", timeout=60))
        yield from (f"{thing} on the {machine.role}" for thing in removed)
