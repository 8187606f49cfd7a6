"""What limited each result: in a line for the screen, and in full for the report."""

from vpnbench.analysis.findings.limits import Cause, Explanation, explain
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.report.sheets.sheet import Sheet

_NAMES: dict[str, str] = {
    Cause.LINK_RATE: "the link's rate",
    Cause.ALL_CORES: "all cores",
    Cause.ONE_CORE: "one core",
    Cause.IPERF3: "iperf3 itself",
    Cause.TCP_WINDOW: "the TCP window",
    Cause.RELAY: "the relay",
    Cause.FRAGMENTATION: "IP fragmentation",
    Cause.LOSS: "packet loss",
    Cause.RAMP: "TCP's ramp-up",
    Cause.ONE_STREAM: "using one stream",
    Cause.TUN_DROPS: "drops in the tun queue",
    Cause.UDP_DROPS: "drops in UDP buffers",
    Cause.UNCLEAR: "an unknown cause",
}


def limits(study: Study, link: LinkStudy) -> Sheet:
    """Workloads with the same causes share their rows, which have the first one's figures."""
    alike: dict[tuple[str, ...], list[Explanation]] = {}
    for one in sorted(explain(study, link), key=lambda one: link.targets.index(one.target)):
        alike.setdefault((one.target, *(finding.cause for finding in one.findings)), []).append(one)
    rows = []
    for first, *others in alike.values():
        workloads = first.workload + (f" (and {', '.join(one.workload for one in others)})" if others else "")
        for number, finding in enumerate(first.findings):
            names = ["", ""] if number else [first.target, workloads]
            rows.append([*names, finding.evidence, finding.advice.replace("`", "")])
    note = "The first row of each result is its main limit. Further rows are smaller limits." if rows else ""
    return Sheet("What limited each result", ("target", "workload", "evidence", "what to try"), rows, note, 4)


def limits_in_a_line(study: Study, link: LinkStudy) -> str:
    targets: dict[str, dict[str, None]] = {}
    for one in explain(study, link):
        targets.setdefault(_NAMES[one.findings[0].cause], {})[one.target] = None
    causes = "; ".join(f"{cause} ({', '.join(names)})" for cause, names in targets.items())
    return causes and f"Throughput was limited by: {causes}. The report shows why, and what to try."
