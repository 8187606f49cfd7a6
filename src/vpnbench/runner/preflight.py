"""Find out what a testbed can run, before anything is measured or written."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from vpnbench.errors import RefusalError, TrialError, UnreachableError
from vpnbench.hosts.software.tools import missing, names
from vpnbench.model.link import PLAIN_LINK
from vpnbench.model.plan import DIRECT_TARGET, Plan, Target, Workload
from vpnbench.model.run import Condition
from vpnbench.runner.planning.schedule import Visit
from vpnbench.runner.port_probe import PortReport, probe_port
from vpnbench.testbeds.testbed import Testbed
from vpnbench.tunnels.catalog import tunnel_for
from vpnbench.workloads.catalog import WORKLOADS


@dataclass
class Skips:
    """Why parts of a plan cannot run, each by its name."""

    targets: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    workloads: dict[str, str] = field(default_factory=dict)
    bare_udp: str = ""

    def of_visit(self, visit: Visit) -> str:
        return self.links.get(visit.link.name) or self.targets.get(visit.target.name, "")

    def of_workload(self, visit: Visit, workload: Workload) -> str:
        is_bare_udp = visit.target.is_direct and WORKLOADS[workload.kind].protocol == "udp"
        if WORKLOADS[workload.kind].needs_fixed_rate and tunnel_for(visit.target).is_out_of_sight:
            return "the tunnel's CPU is spent on its gateways, which vpnbench does not see"
        return self.workloads.get(workload.name, self.bare_udp if is_bare_udp else "")


def preflight(plan: Plan, testbed: Testbed) -> Skips:
    """Refuse what the plan insists on and cannot have, or a plan of which nothing is left."""
    skips = Skips(links=_check_links(plan, testbed))
    skips.targets = {
        target.name: reason for target in plan.targets if (reason := target_obstacle(target, testbed))
    }
    if skips.targets and all(target.is_direct or target.name in skips.targets for target in plan.targets):
        causes = "\n".join(f"  {reason}" for reason in skips.targets.values())
        raise RefusalError(f"no VPN of the plan can run:\n{causes}", "`vpnbench doctor` gives the remedies.")
    skips.workloads = {one.name: why for one in plan.workloads if (why := workload_obstacle(one, testbed))}
    if testbed.has_firewalls:
        dialling = [t for t in plan.targets if t.name not in skips.targets and not t.is_users]
        skips.targets |= _check_ports(dialling, testbed, has_vpn=len(plan.targets) > 1)
        has_udp = any(WORKLOADS[workload.kind].protocol == "udp" for workload in plan.workloads)
        if has_udp and plan.direct.name not in skips.targets:
            skips.bare_udp = _open_to_spokes(plan.direct, "udp", testbed).fault
    return skips


def _check_links(plan: Plan, testbed: Testbed) -> dict[str, str]:
    refusals: dict[str, RefusalError] = {}
    for link in plan.links:
        try:
            testbed.check_link(link)
        except RefusalError as refusal:
            refusals[link.name] = refusal
    if len(refusals) == len(plan.links):
        raise next(iter(refusals.values()))
    return {name: f"{refusal.cause} {refusal.remedy}".rstrip(".") for name, refusal in refusals.items()}


def target_obstacle(target: Target, testbed: Testbed) -> str:
    kind = tunnel_for(target)
    if reason := testbed.obstacle(target):
        return reason
    try:
        hub, *spokes = testbed.ends(target)
        for end in spokes if target.is_users else (hub, *spokes):
            kind.choose_data_plane(target, end.node)
        kind.vet(target, spokes[0].node, hub.node)
    except TrialError as obstacle:
        if target.data_plane != "auto":
            raise RefusalError(
                f"target {target.name!r} pins the {target.data_plane} data plane, but {obstacle}.",
                'Mend that, or set data_plane = "auto".',
            ) from None
        return str(obstacle)
    return ""


def workload_obstacle(workload: Workload, testbed: Testbed) -> str:
    for end in testbed.ends(DIRECT_TARGET):
        if absent := missing(WORKLOADS[workload.kind].tools, end.tools.locate):
            getting = f"`vpnbench doctor --workload {workload.kind} --install` gets it"
            return f"the {end.tools.name} lacks {names(absent)}, which `{workload.kind}` needs; {getting}"
    return ""


def _open_to_spokes(target: Target, protocol: str, testbed: Testbed) -> PortReport:
    """Learn from which address each spoke's machine reaches a port."""
    wiring = testbed.wire(target, PLAIN_LINK)
    reports = [
        probe_port(replace(wiring, spokes=(spoke,)), protocol, target.is_direct)
        for spoke in (wiring.spokes[0], *testbed.exits()[1:])
    ]
    testbed.admit(target.vpn, [address for report in reports for address in report.senders])
    return next((report for report in reports if report.fault), reports[0])


def _check_ports(targets: Sequence[Target], testbed: Testbed, has_vpn: bool) -> dict[str, str]:
    """A blocked VPN stops the run before it costs anything. The TCP ports can be done without."""
    ports = [(t, (t.vpn, protocol)) for t in targets for protocol in tunnel_for(t).protocols_of(t)]
    examples = {port: target for target, port in ports}
    reports = {port: _open_to_spokes(target, port[1], testbed) for port, target in examples.items()}
    if proxied := [vpn for (vpn, _), report in reports.items() if report.is_proxied]:
        testbed.conditions[Condition.USERLAND_PROXY] = ", ".join(dict.fromkeys(proxied))
    blocked = {port: report for port, report in reports.items() if report.fault}
    if blocked and (not has_vpn or any(protocol == "udp" for _, protocol in blocked)):
        raise UnreachableError(
            "\n".join(f"{vpn}: {report.fault}." for (vpn, _), report in blocked.items()),
            "\n".join(dict.fromkeys(report.remedy for report in blocked.values() if report.remedy)),
        )
    return {target.name: blocked[port].fault for target, port in ports if port in blocked}
