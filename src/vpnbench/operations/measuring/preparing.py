"""Choose a testbed, and get what it needs."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from vpnbench.config.measuring import Setup
from vpnbench.errors import RefusalError
from vpnbench.hosts.docker import find_engine
from vpnbench.hosts.software.go_build import build
from vpnbench.hosts.software.packages import System
from vpnbench.hosts.software.programs import cache_folder
from vpnbench.hosts.software.tools import Tool, essential_for, names
from vpnbench.model.machines import LOCAL, Machines
from vpnbench.model.plan import DIRECT_TARGET, Plan
from vpnbench.nodes.namespace import Privilege, choose_privilege
from vpnbench.testbeds.compose import Compose, images_for
from vpnbench.testbeds.lab import LAB_TOOLS, Lab
from vpnbench.testbeds.outlet import BRANCH_TOOLS
from vpnbench.testbeds.ssh import SshTestbed
from vpnbench.testbeds.testbed import Demands, Testbed
from vpnbench.tunnels.catalog import tunnel_for
from vpnbench.user import confirm, tell, warn
from vpnbench.workloads.catalog import WORKLOADS

_IN_THE_LAB = "Using the lab (network namespaces on this machine)"


@contextmanager
def open_testbed(setup: Setup, plan: Plan) -> Iterator[Testbed]:
    with prepare_testbed(setup, plan) as testbed:
        if setup.invocation.may_install:
            build_missing(plan, testbed)
        yield testbed


def prepare_testbed(setup: Setup, plan: Plan) -> Testbed:
    """`auto` prefers Compose. Without it the hub is this machine: a spoke that was named always stays."""
    machines, demands = setup.machines, Demands.of(plan)
    if (
        machines.testbed == "auto"
        and not machines.spoke
        and (demands.outgrow(1) or any(link.needs_lab for link in plan.links))
    ):
        tell(f"{_IN_THE_LAB}, because containers cannot carry all of this plan.")
    elif machines.testbed != Lab.name and not machines.hub:
        try:
            return _prepare_compose(machines, plan, demands)
        except RefusalError as obstacle:
            if machines.testbed == Compose.name or sys.platform != "linux":
                remedy = f"{obstacle.remedy} Two servers need no Docker: --hub user@a --spoke user@b."
                raise RefusalError(f"{obstacle.cause}.", remedy) from None
            instead = "This machine itself is the hub" if machines.spoke else _IN_THE_LAB
            tell(f"{instead}, because {obstacle.cause}.")
        machines = replace(machines, hub=LOCAL if machines.spoke else None)
    if machines.hub:
        if LOCAL in (machines.hub, *machines.spokes):
            wanted = [*tools_of(plan), *(BRANCH_TOOLS if demands != Demands() else ())]
            _set_up_here(essential_for("hub" if machines.hub == LOCAL else "spoke"), wanted, setup)
        return SshTestbed(machines, plan.targets, demands)
    _set_up_here(LAB_TOOLS, tools_of(plan), setup)
    return Lab(lab_privilege(plan), demands)


def lab_privilege(plan: Plan) -> Privilege:
    return choose_privilege(needs_real_root=any(target.data_plane == "dco" for target in plan.targets))


def tools_of(plan: Plan) -> list[Tool]:
    of_vpns = (tool for target in plan.targets for tool in tunnel_for(target).tools)
    return [*of_vpns, *(tool for workload in plan.workloads for tool in WORKLOADS[workload.kind].tools)]


def _prepare_compose(machines: Machines, plan: Plan, demands: Demands) -> Compose:
    engine = find_engine()
    if absent := engine.missing_images(images_for(plan.targets), machines):
        tell(f"Building images, which takes a few minutes the first time: {', '.join(absent)}")
        engine.build(absent, machines)
    return Compose(engine, machines, plan.targets, demands)


def _set_up_here(essential: Iterable[Tool], wanted: Iterable[Tool], setup: Setup) -> None:
    here = System()
    if setup.invocation.may_install:
        install_missing([*essential, *wanted], here, setup.is_agreed)
    if sys.platform == "linux" and (absent := here.lacks(essential)):
        raise RefusalError(f"this machine lacks {names(absent)}.", here.advice(absent))


def build_missing(plan: Plan, testbed: Testbed) -> None:
    """Only what a node will run, which depends on its kernel. A failure costs only what needs the program."""
    nodes = [end.node for end in (*testbed.ends(DIRECT_TARGET), *testbed.exits()[1:])]
    wanted = {
        (program, node.host.architecture): None
        for target in plan.targets
        if not testbed.obstacle(target)
        for node in (nodes[1:] if target.is_users else nodes)
        for program in tunnel_for(target).programs_to_build(target, node)
    }
    for program, architecture in wanted:
        tell(f"Building {program.name} {program.version} in {cache_folder()}: {program.takes}, once.")
        try:
            build(program, architecture)
        except (RefusalError, OSError) as failure:
            warn("Warning: %s cannot be built: %s.", program.name, failure)


def install_missing(tools: Iterable[Tool], system: System, is_agreed: bool = False) -> None:
    """Ask first, on a terminal. What cannot be had costs only the targets that need it."""
    if not (packages := system.offer(system.lacks(tools)).harmless):
        return
    who = f"The {system.node.name}" if system.node else "This machine"
    tell(f"{who} lacks these packages: {' '.join(packages)}")
    if not (is_agreed or confirm("Install them? No service will be enabled or started.", default=True)):
        return
    if refusals := system.install(packages):
        said = "".join(f"\n  {line.strip()}" for line in refusals)
        warn("%s", f"{who} cannot get all of them:{said}\n{system.other_sources()}".strip())
