"""Choose a testbed, and get what it needs."""

import os
import sys
from collections.abc import Iterable
from dataclasses import replace

from vpnbench.cli.text import STARTED_BY, confirm, notify
from vpnbench.errors import RefusalError
from vpnbench.hosts.docker import find_engine
from vpnbench.hosts.packages import System
from vpnbench.hosts.tools import COMMON_TOOLS, Tool, names
from vpnbench.model.plan import Plan
from vpnbench.model.site import LOCAL, Site
from vpnbench.nodes.namespace import choose_privilege
from vpnbench.testbeds.compose import Compose, images_for
from vpnbench.testbeds.lab import LAB_TOOLS, Lab
from vpnbench.testbeds.outlet import BRANCH_TOOLS
from vpnbench.testbeds.ssh import SshTestbed
from vpnbench.testbeds.testbed import Needs, Testbed
from vpnbench.tunnels.catalog import tunnel_for


def prepare_testbed(site: Site, plan: Plan) -> Testbed:
    """`auto` prefers Compose. Without it the hub is this machine: a spoke that was named always stays."""
    needs = Needs.of(plan)
    if (
        site.testbed == "auto"
        and not site.spoke
        and (needs.outgrow(1) or any(link.needs_lab for link in plan.links))
    ):
        notify("Using the lab, because containers cannot carry all of this plan.")
    elif site.testbed != Lab.name and not site.hub:
        try:
            return _prepare_compose(site, plan, needs)
        except RefusalError as obstacle:
            if site.testbed == Compose.name or sys.platform != "linux":
                remedy = f"{obstacle.remedy} Two servers need no Docker: --hub user@a --spoke user@b."
                raise RefusalError(f"{obstacle.cause}.", remedy) from None
            instead = "This machine itself is the hub" if site.spoke else "Using the lab"
            notify(f"{instead}, because {obstacle.cause}.")
        site = replace(site, hub=LOCAL if site.spoke else None)
    vpn_tools = [tool for target in plan.targets for tool in tunnel_for(target).tools]
    if site.hub:
        if LOCAL in (site.hub, *site.spokes):
            _set_up_here(COMMON_TOOLS, [*vpn_tools, *(BRANCH_TOOLS if needs != Needs() else ())])
        return SshTestbed(site, plan.targets, needs)
    _set_up_here(LAB_TOOLS, vpn_tools)
    return Lab(
        choose_privilege(needs_real_root=any(target.data_plane == "dco" for target in plan.targets)), needs
    )


def _prepare_compose(site: Site, plan: Plan, needs: Needs) -> Compose:
    engine = find_engine()
    if absent := engine.missing_images(images_for(plan.targets), site):
        notify(f"Building images, which takes a few minutes the first time: {', '.join(absent)}")
        engine.build(absent, site)
    return Compose(engine, site, plan.targets, needs)


def _set_up_here(essential: Iterable[Tool], wanted: Iterable[Tool]) -> None:
    here = System()
    # Setting up is start.sh's job. An installed `vpnbench run` only says what is missing.
    if STARTED_BY in os.environ:
        install_missing([*essential, *wanted], here)
    if sys.platform == "linux" and (absent := here.lacks(essential)):
        raise RefusalError(f"this machine lacks {names(absent)}.", here.advice(absent))


def install_missing(tools: Iterable[Tool], system: System) -> None:
    """Ask first, on a terminal."""
    # A running strongSwan would load new plugins at its next start. That is for its owner to decide.
    harmless = [tool for tool in system.lacks(tools) if not (tool.disturbs and system.locate(tool.disturbs))]
    if not (packages := system.packages(harmless)):
        return
    who = f"The {system.node.name}" if system.node else "This machine"
    notify(f"{who} lacks these packages: {' '.join(packages)}")
    if not sys.stdin.isatty() or confirm(
        "Install them? No service will be enabled or started.", default=True
    ):
        system.install(packages)
