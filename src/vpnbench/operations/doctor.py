"""Check what a plan can measure on these machines, and say how to get the rest."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from itertools import product

from vpnbench.config.measuring import Setup
from vpnbench.errors import RefusalError, TrialError
from vpnbench.hosts.checkup import Check, State, check_installed, check_machine, check_tun
from vpnbench.hosts.docker import find_engine
from vpnbench.hosts.lock import sole_benchmark
from vpnbench.hosts.software.packages import System
from vpnbench.hosts.software.tools import COMMON_TOOLS, LINK_TOOLS, essential_for
from vpnbench.model.link import PLAIN_LINK, Link
from vpnbench.model.machines import LOCAL, Machines
from vpnbench.model.plan import Plan, Target
from vpnbench.nodes.namespace import choose_privilege
from vpnbench.nodes.node import Node
from vpnbench.operations.measuring.preparing import (
    build_missing,
    install_missing,
    lab_privilege,
    prepare_testbed,
    tools_of,
)
from vpnbench.runner.port_probe import probe_port
from vpnbench.runner.preflight import target_obstacle, workload_obstacle
from vpnbench.testbeds.compose import Compose
from vpnbench.testbeds.lab import LAB_TOOLS, Lab
from vpnbench.testbeds.machine import Machine
from vpnbench.testbeds.ssh import SshTestbed
from vpnbench.testbeds.testbed import Testbed
from vpnbench.tunnels.catalog import tunnel_for
from vpnbench.tunnels.settings import CIPHERS

_LINK_PARTS = {"link rate": "rate=100mbit", "link loss": "loss=1%", "link delay": "delay=20ms"}


def doctor(setup: Setup, install: bool) -> Iterator[Check]:
    """Each check as it is made."""
    machines, plan = setup.machines, setup.plan
    if machines.testbed != Lab.name and not machines.hub:
        try:
            engine = find_engine()
            yield Check("ok", "Docker", f"engine {engine.version}, with `{' '.join(engine.compose_command)}`")
            if engine.desktop:
                yield Check(
                    "note", "Docker", f"{engine.desktop} is no representative hub", "Use a Linux host."
                )
        except RefusalError as obstacle:
            is_needed = machines.testbed == Compose.name or sys.platform != "linux"
            yield Check("miss" if is_needed else "note", "Docker", obstacle.cause, obstacle.remedy)
            if is_needed:
                return
            machines = replace(machines, hub=LOCAL) if machines.spoke else Machines(Lab.name)
    basics = list(
        _check_lab(setup, install)
        if machines.testbed == Lab.name
        else _check_machines(replace(setup, machines=machines), install)
    )
    yield from basics
    if any(check.state == "miss" for check in basics):
        return
    # A shaped link in the plan gives Compose's containers a place to try link settings.
    with_shaping = plan.model_copy(
        update={"links": (*plan.links, Link.model_validate(_LINK_PARTS["link rate"]))}
    )
    try:
        with ExitStack() as made:
            if machines.testbed != Lab.name and machines.uses_this_machine:
                made.enter_context(sole_benchmark("`doctor`"))
            if machines.testbed == Lab.name:
                testbed: Testbed = Lab(lab_privilege(plan))
            else:
                testbed = prepare_testbed(
                    replace(setup, machines=machines), plan if machines.hub else with_shaping
                )
            made.enter_context(testbed)
            if install:
                build_missing(plan, testbed)
            yield from _check_testbed(testbed, plan)
    except RefusalError as refusal:
        yield Check("miss", "testbed", refusal.cause, refusal.remedy)


def _check_lab(setup: Setup, install: bool) -> Iterator[Check]:
    tools = (*LAB_TOOLS, *tools_of(setup.plan))
    if install:
        install_missing(tools, System(), setup.is_agreed)
    yield from check_installed(tools, System(), LAB_TOOLS)
    try:
        yield Check("ok", "privileges", choose_privilege())
    except RefusalError as refusal:
        yield Check("miss", "privileges", refusal.cause, refusal.remedy)


def _check_machines(setup: Setup, install: bool) -> Iterator[Check]:
    machines, tools = setup.machines, (*COMMON_TOOLS, *tools_of(setup.plan), *LINK_TOOLS)
    for role, destination in machines.named:
        try:
            with Machine(role, destination, machines) as machine:
                yield Check("ok", f"{role} privileges", f"root on {destination}")
                if install:
                    install_missing(tools, machine.system, setup.is_agreed)
                yield from _about(role, check_installed(tools, machine.system, essential_for(role)))
        except RefusalError as refusal:
            yield Check("miss", role, refusal.cause, refusal.remedy)


def _about(role: str, checks: Iterable[Check]) -> Iterator[Check]:
    return (replace(check, subject=f"{role} {check.subject}".strip()) for check in checks)


def _check_testbed(testbed: Testbed, plan: Plan) -> Iterator[Check]:
    yield Check("ok", "testbed", testbed.name)
    # Where the spoke is of our own making, it is the hub's twin.
    roles = ("hub", "spoke") if testbed.has_firewalls else ("",)
    runnable: list[Target] = []
    for target in plan.targets:
        try:
            ends = testbed.ends(target)
        except TrialError as obstacle:
            yield Check("miss", target.vpn, str(obstacle), "See the note on that machine's tools.")
            continue
        except RefusalError as refusal:
            yield Check("miss", target.name, refusal.cause, refusal.remedy)
            continue
        if target.is_users or target.data_plane != "auto":
            yield _check_as_planned(target, testbed)
        if not target.is_users and all(target.vpn != other.vpn for other in runnable):
            runnable.append(target)
            for role, end in zip(roles, ends, strict=False):
                yield from _about(role, _check_data_planes(target, end.node))
    if vpn := next((target for target in runnable if not target.is_direct), None):
        for role, end in zip(roles, testbed.ends(vpn), strict=False):
            yield from _about(role, [check_tun(end.node)])
    hosts, kinds = testbed.facts(), dict.fromkeys(map(tunnel_for, runnable))
    ciphers = {kind.title: kind.ciphers[0] for kind in kinds if kind.ciphers}
    for role, facts in zip(roles, hosts, strict=False):
        yield from _about(
            role, check_machine(facts, (*COMMON_TOOLS, *dict.fromkeys(tools_of(plan))), ciphers)
        )
        if "aes" not in facts.cpu_flags and not testbed.has_firewalls:
            yield _check_cost_of_aes()
    if len(versions := {host.versions.get("iperf3", "") for host in hosts}) > 1:
        finding = f"the ends have {' and '.join(sorted(versions))}"
        yield Check("note", "iperf3", finding, "They work together, and each trial records both.")
    yield from _check_workloads(testbed, plan)
    if testbed.name != SshTestbed.name and not any(target.is_users for target in plan.targets):
        yield from _check_links(testbed, _LINK_PARTS, "note")
    planned = {f"link {link.name}": link for link in plan.links if not link.is_plain}
    yield from _check_links(testbed, planned, "miss")
    if testbed.has_firewalls:
        yield from _check_ports(testbed, runnable)


def _check_cost_of_aes() -> Check:
    from vpnbench.procedures.cipher_timer import make_ciphers, time_message

    ciphers, packet = make_ciphers(), bytes(1400)
    aes, chacha = (
        len(packet) * 8 / time_message(ciphers[name], packet)["encrypt"] / 1e6 for name in CIPHERS[1:]
    )
    finding = f"one core encrypts {aes:.0f} Mbit/s with AES-256-GCM, and {chacha:.0f} with ChaCha20-Poly1305"
    return Check("note", "cost of no AES", finding, "Until they are exposed, use the faster.")


def _check_data_planes(target: Target, node: Node) -> Iterator[Check]:
    if target.is_direct:
        return
    kind = tunnel_for(target)
    obstacles = {plane: kind.obstacle(node, plane) for plane in kind.data_planes}
    offered, best = [plane for plane, obstacle in obstacles.items() if not obstacle], kind.data_planes[0]
    if best in offered:
        yield Check("ok", kind.vpn, f"data planes: {', '.join(offered)}")
    elif offered:
        yield Check("note", kind.vpn, f"falls back to {offered[0]}", f"For {best}: {obstacles[best]}.")
    else:
        yield Check("miss", kind.vpn, "cannot run", "; ".join(dict.fromkeys(obstacles.values())) + ".")
    for program in kind.programs:
        if offered and program.only_for in (None, offered[0]):
            if program.provide(node):
                yield Check(
                    "ok", kind.vpn, f"{program.name} is built from {program.module} {program.version}"
                )
            else:
                finding = f"{program.name} is the system's, which may be old and slow"
                yield Check("note", kind.vpn, finding, "`vpnbench doctor --install` builds a current one.")


def _check_as_planned(target: Target, testbed: Testbed) -> Check:
    try:
        obstacle = target_obstacle(target, testbed)
    except RefusalError as refusal:
        return Check("miss", target.name, refusal.cause, refusal.remedy)
    return (
        Check("miss", target.name, obstacle) if obstacle else Check("ok", target.name, "can run as planned")
    )


def _check_workloads(testbed: Testbed, plan: Plan) -> Iterator[Check]:
    obstacles = {workload.kind: workload_obstacle(workload, testbed) for workload in plan.workloads}
    if able := [kind for kind, obstacle in obstacles.items() if not obstacle]:
        yield Check("ok", "workloads", ", ".join(able))
    yield from (
        Check("miss", kind, obstacle, "See the note on the tools.")
        for kind, obstacle in obstacles.items()
        if obstacle
    )


def _check_links(testbed: Testbed, links: Mapping[str, Link | str], if_not: State) -> Iterator[Check]:
    for subject, example in links.items():
        try:
            testbed.check_link(Link.model_validate(example))
            yield Check("ok", subject, "available")
        except RefusalError as refusal:
            yield Check(if_not, subject, refusal.cause, refusal.remedy)


def _check_ports(testbed: Testbed, targets: list[Target]) -> Iterator[Check]:
    for target in targets:
        wiring = testbed.wire(target, PLAIN_LINK)
        spares = [
            replace(wiring, listen_port=listened, dial_port=published)
            for listened, published in testbed.spare_ports(target.vpn).items()
        ]
        for entrance, protocol in product((wiring, *spares), tunnel_for(target).protocols_of(target)):
            report, subject = probe_port(entrance, protocol, target.is_direct), f"{target.vpn} port"
            if report.fault and entrance is not wiring:
                yield Check("note", subject, report.fault, "vpnbench's own spokes do not need it.")
            elif report.fault:
                yield Check("note" if target.is_direct else "miss", subject, report.fault, report.remedy)
            elif report.is_proxied:
                finding = f"{report.port} passes through Docker's userland proxy"
                yield Check("note", subject, finding, "Let Docker manage its iptables rules, as root.")
            else:
                yield Check("ok", subject, f"{report.port} on {entrance.dial_address} is open")
