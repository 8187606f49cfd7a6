"""What `watch` found, as documents for the History dashboard."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from elasticsearch import Elasticsearch

from vpnbench.analysis.trend.check import Check
from vpnbench.elastic import mapping
from vpnbench.elastic.client import explained
from vpnbench.elastic.documents import Action, action_of, body_of
from vpnbench.model.topology import link_label
from vpnbench.store.history import Ledger
from vpnbench.wording.trend import alarms, changes_in_a_line, gaps, headline


def check_documents(check: Check, site: str, ledger: Ledger) -> Iterator[Action]:
    """One for the verdict, and one for each figure that is worse, which marks it in the charts."""
    now, newest = datetime.now(UTC), check.runs[-1] if check.runs else None

    def action(kind: str, number: int, own: dict[str, Any]) -> Action:
        body = body_of(kind, now, {"site": site, **own})
        return action_of(mapping.ANALYSIS, f"{site}:{now.timestamp()}:{kind}:{number}", body)

    text = [headline(check), *alarms(check), *gaps(check), *filter(None, [changes_in_a_line(check)])]
    verdict: dict[str, Any] = {"analysis": {"verdict": check.status, "text": text}}
    verdict["record"] = ledger.model_dump_json(exclude={"made", "pruned"})
    if newest:
        links = {link: link_label(link, newest.kind[1]) for link in newest.links}
        # So that the dashboard's filters keep it.
        workloads = sorted({workload for *_, workload in newest.outcomes if workload})
        verdict |= {"vpn": sorted({*newest.vpns.values()}), "link": [*links.values()], "workload": workloads}
        own = [one for one in check.regressions if one.figure.key in newest.points and not ledger.failure]
        for number, finding in enumerate(own):
            key = finding.figure.key
            about = {"target": key.target, "vpn": newest.vpns[key.target], "workload": key.workload}
            labels = {"link": links[key.link], "label": f"{key.target}, {key.workload}, {links[key.link]}"}
            figure = {"metric": key.metric, "cause": finding.blame.cause, "mean": finding.figure.normal}
            yield action(
                "regression", number, {"run_id": newest.run_id, **about, **labels, "analysis": figure}
            )
    yield action("check", 0, verdict)


def last_check(client: Elasticsearch, site: str) -> Ledger:
    """What the site's last check knew that no run shows."""
    terms = [{"term": {"vpnbench.site": site}}, {"term": {"event.dataset": "vpnbench.check"}}]
    with explained():
        found = client.search(
            index=mapping.ANALYSIS,
            query={"bool": {"filter": terms}},
            sort="@timestamp:desc",
            size=1,
            ignore_unavailable=True,
        )
    records = (hit["_source"]["vpnbench"].get("record") for hit in found["hits"]["hits"])
    return Ledger.model_validate_json(next(records, None) or "{}")
