"""Remove what a run left because its own clean-up was killed too."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from vpnbench.errors import RefusalError
from vpnbench.hosts.docker import remove_leftovers, require_engine
from vpnbench.hosts.leftovers import sweep
from vpnbench.hosts.lock import sole_benchmark
from vpnbench.hosts.software.programs import remove_built, remove_sent
from vpnbench.model.machines import LOCAL, Machines
from vpnbench.nodes.node import FOLDER_PREFIX
from vpnbench.testbeds.machine import Machine
from vpnbench.user import tell


@dataclass
class Cleaned:
    removed: list[str] = field(default_factory=list)
    failed_steps: int = 0


def clean(machines: Machines, images: bool) -> Cleaned:
    cleaned = Cleaned()
    with sole_benchmark("`clean`"):
        _clean(machines, images, cleaned)
    return cleaned


def _clean(machines: Machines, images: bool, cleaned: Cleaned) -> None:
    try:
        require_engine()
    except RefusalError as obstacle:
        tell(f"No containers were looked at: {obstacle.cause}.")
    else:
        cleaned.removed += remove_leftovers(with_images=images)
    cleaned.removed += remove_built() if images else ()
    roles = {destination: role for role, destination in machines.named}
    folders = Path(FOLDER_PREFIX)
    if any(folders.parent.glob(f"{folders.name}*")):
        roles.setdefault(LOCAL, "controller")
    for destination, role in roles.items():
        with Machine(role, destination, machines) as machine:
            _clean_machine(machine, images, cleaned)


def _clean_machine(machine: Machine, images: bool, cleaned: Cleaned) -> None:
    swept = sweep(machine.node)
    extent = "" if swept.failed_steps else ", with all that its journal listed"
    cleaned.removed += (f"{folder} on the {machine.role}{extent}" for folder in swept.released)
    cleaned.failed_steps += swept.failed_steps
    if swept.live:
        tell(f"A run is using the {machine.role}, and was left alone.")
        return
    if machine.connection and images:
        cleaned.removed += (f"{folder} on the {machine.role}" for folder in remove_sent(machine.node))
    if machine.connection and machine.has_docker:
        removed = remove_leftovers(images, partial(machine.node.run, "docker", timeout=60))
        cleaned.removed += (f"{thing} on the {machine.role}" for thing in removed)
