"""What `watch` found, as documents for the History dashboard."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from vpnbench.analysis.trend.check import Check
from vpnbench.elastic import mapping
from vpnbench.elastic.documents import Action, action_of, body_of
from vpnbench.model.topology import link_label
from vpnbench.wording.trend import alarms, changes_in_a_line, headline


def check_documents(check: Check, site: str) -> Iterator[Action]:
    """One for the verdict, and one for each figure that is worse, which marks it in the charts."""
    now, newest = datetime.now(UTC), check.runs[-1] if check.runs else None

    def action(kind: str, number: int, own: dict[str, Any]) -> Action:
        body = body_of(kind, now, {"site": site, **own})
        return action_of(mapping.ANALYSIS, f"{site}:{now.timestamp()}:{kind}:{number}", body)

    text = [headline(check), *alarms(check), *filter(None, [changes_in_a_line(check)])]
    verdict: dict[str, Any] = {"analysis": {"verdict": check.status, "text": text}}
    if newest:
        links = {link: link_label(link, newest.kind[1]) for link in newest.links}
        # So that the dashboard's filters keep it.
        workloads = sorted({workload for *_, workload in newest.outcomes if workload})
        verdict |= {"vpn": sorted({*newest.vpns.values()}), "link": [*links.values()], "workload": workloads}
        for number, finding in enumerate([] if check.unreached else check.regressions):
            key = finding.figure.key
            about = {"target": key.target, "vpn": newest.vpns[key.target], "workload": key.workload}
            labels = {"link": links[key.link], "label": f"{key.target}, {key.workload}, {links[key.link]}"}
            figure = {"metric": key.metric, "cause": finding.blame.cause, "mean": finding.figure.normal}
            yield action(
                "regression", number, {"run_id": newest.run_id, **about, **labels, "analysis": figure}
            )
    yield action("check", 0, verdict)
