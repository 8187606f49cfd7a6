"""What limited each result."""

from vpnbench.analysis.conclusions import LinkConclusions
from vpnbench.report.sheets.sheet import Sheet
from vpnbench.wording.findings import Finding, finding


def limits(concluded: LinkConclusions) -> Sheet:
    """Workloads with the same causes share their rows, which have the first one's figures."""
    alike: dict[tuple[str, ...], tuple[list[Finding], list[str]]] = {}
    for one in sorted(concluded.explanations, key=lambda one: concluded.link.targets.index(one.target)):
        said = list(map(finding, one.findings))
        alike.setdefault((one.target, *(own.cause for own in said)), (said, []))[1].append(one.workload)
    rows = []
    for (target, *_), (said, (first, *others)) in alike.items():
        for number, own in enumerate(said):
            names = ["", ""] if number else [target, first + f" (and {', '.join(others)})" * bool(others)]
            rows.append([*names, own.evidence, own.advice.replace("`", "")])
    note = "The first row of each result is its main limit. Further rows are smaller limits." if rows else ""
    return Sheet("What limited each result", ("target", "workload", "evidence", "what to try"), rows, note, 4)
