"""Metricbeat's CPU figures for each container, cut to each trial's window."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import datetime
from statistics import fmean

from elasticsearch import Elasticsearch

from vpnbench.elastic import mapping
from vpnbench.elastic.client import explained
from vpnbench.elastic.search import all_hits
from vpnbench.model.trial import Trial

FEWEST_SAMPLES = 3
# A sample is stamped as Metricbeat asks, and the engine then watches for one of the next two seconds.
_LONGEST_LOOK_S = 2
_Series = tuple[list[float], list[float]]  # Times, and % of one core.


def with_container_cpu(client: Elasticsearch, trials: Sequence[Trial]) -> list[Trial]:
    runs = {run_id: _by_service(client, run_id) for run_id in {t.run_id for t in trials if t.window_start}}
    return [_with_figures(trial, runs.get(trial.run_id, {})) for trial in trials]


def _by_service(client: Elasticsearch, run_id: str) -> dict[str, _Series]:
    with explained():
        if not client.count(index=mapping.METRICBEAT, ignore_unavailable=True)["count"]:
            return {}
    filters = [{"term": {"vpnbench.run_id": run_id}}, {"exists": {"field": "docker.cpu.total.pct"}}]
    fields = ("@timestamp", "vpnbench.service", "docker.cpu.total.pct")
    services: dict[str, _Series] = {}
    for hit in all_hits(client, mapping.METRICBEAT, filters, "@timestamp", fields):
        if service := hit.get("vpnbench", {}).get("service"):
            times, values = services.setdefault(service, ([], []))
            times.append(datetime.fromisoformat(hit["@timestamp"]).timestamp())
            values.append(100 * hit["docker"]["cpu"]["total"]["pct"])
    return dict(sorted(services.items()))


def _with_figures(trial: Trial, services: dict[str, _Series]) -> Trial:
    # The window of a sliced trial is mostly other targets' time.
    if trial.status != "ok" or not trial.window_start or not trial.window_end or (trial.slices or 1) > 1:
        return trial
    first, last = trial.window_start.timestamp(), trial.window_end.timestamp() - _LONGEST_LOOK_S
    figures: dict[str, float] = {}
    for service, (times, values) in services.items():
        if len(inside := values[bisect_left(times, first) : bisect_right(times, last)]) >= FEWEST_SAMPLES:
            column = f"metricbeat_{service.replace('-', '_')}_cpu"
            figures |= {f"{column}_pct": fmean(inside), f"{column}_peak_pct": max(inside)}
    return trial.model_copy(update={"metrics": trial.metrics | figures})
