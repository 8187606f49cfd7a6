"""Import the dashboards, and make links to them."""

import json
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote

import certifi
import urllib3

from vpnbench.assets import ASSETS
from vpnbench.elastic.client import ElasticError, one_line, refusal
from vpnbench.model.cluster import Cluster

SAVED_OBJECTS = ASSETS / "dashboards" / "vpnbench.ndjson"
LIVE, COMPARISON = "vpnbench-live", "vpnbench-comparison"
_IMPORT_TIMEOUT_S = 60
_REFRESH_MS = 10_000
_MARGIN = timedelta(seconds=30)
_BY_HAND = f"Import {SAVED_OBJECTS} by hand, under Stack Management, Saved Objects."


class Kibana:
    def __init__(self, cluster: Cluster) -> None:
        assert cluster.kibana_url
        self._url = cluster.kibana_url.rstrip("/")
        headers = {"kbn-xsrf": "vpnbench"}
        if cluster.api_key:
            headers["authorization"] = f"ApiKey {cluster.api_key}"
        elif cluster.username:
            credentials = f"{cluster.username}:{cluster.password}".encode()
            headers["authorization"] = f"Basic {b64encode(credentials).decode()}"
        self._http = urllib3.PoolManager(
            headers=headers, retries=False, ca_certs=str(cluster.ca_file or certifi.where())
        )

    def is_ready(self) -> bool:
        """A degraded Kibana works: some plugin of it, such as the task manager, is slow."""
        try:
            return self._ask("GET", "/api/status", 2)["status"]["overall"]["level"] in (
                "available",
                "degraded",
            )
        except (LookupError, TypeError):
            return False
        except ElasticError as failure:
            if failure.is_denial:
                raise
            return False

    def import_dashboards(self) -> None:
        """Kibana answers 200 also when it took nothing."""
        text = SAVED_OBJECTS.read_text(encoding="utf-8")
        file = {"file": (SAVED_OBJECTS.name, text, "application/ndjson")}
        answer = self._ask(
            "POST", "/api/saved_objects/_import?overwrite=true", _IMPORT_TIMEOUT_S, fields=file
        )
        sent, taken = len(text.splitlines()), answer.get("successCount", 0)
        if answer.get("success") is not True or taken != sent:
            errors = one_line(json.dumps(answer.get("errors", "it gave no reason")))
            raise ElasticError(f"Kibana took {taken} of {sent} saved objects: {errors}.", _BY_HAND)

    def link(
        self, dashboard: str, run_id: str, start: datetime, end: datetime | None, refreshes: bool = False
    ) -> str:
        """With no end, the dashboard shows the run so far."""
        until = _rison(_instant(end + _MARGIN)) if end else "now"
        refresh = f"refreshInterval:(pause:{'!f' if refreshes else '!t'},value:{_REFRESH_MS})"
        time = f"({refresh},time:(from:{_rison(_instant(start - _MARGIN))},to:{until}))"
        query = f"(query:(language:kuery,query:{_rison(f'vpnbench.run_id:{json.dumps(run_id)}')}))"
        # A terminal ends a link at a quote or a last bracket, so those are escaped too.
        state = f"_g={quote(time, safe=':,')}&_a={quote(query, safe=':,')}"
        return f"{self._url}/app/dashboards#/view/{dashboard}?{state}"

    def _ask(self, method: str, path: str, timeout_s: float, **options: Any) -> dict[str, Any]:
        try:
            reply = self._http.request(method, self._url + path, timeout=timeout_s, **options)
        except urllib3.exceptions.HTTPError as error:
            raise ElasticError(
                f"Kibana does not answer: {type(error).__name__}.", "Check KIBANA_URL."
            ) from None
        try:
            answer = reply.json()
        except ValueError:
            answer = None
        if reply.status != 200:
            raise refusal(
                reply.status, isinstance(answer, dict) and answer.get("message"), "Kibana", _BY_HAND
            )
        if not isinstance(answer, dict):
            raise ElasticError("Kibana's answer is not JSON.", f"Check KIBANA_URL. {_BY_HAND}")
        return answer


def _instant(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _rison(text: str) -> str:
    return "'" + text.replace("!", "!!").replace("'", "!'") + "'"
