"""The indices, and the type of every field. ECS names stand where they exist, and ours under `vpnbench`."""

from collections.abc import Mapping
from typing import Any

from elasticsearch import AuthorizationException, BadRequestError, Elasticsearch

from vpnbench.workloads.catalog import KEYS, METRICS

RUNS, TRIALS, SAMPLES, HOPS, ANALYSIS = INDICES = tuple(
    f"vpnbench-{name}" for name in ("runs", "trials", "samples", "hops", "analysis")
)
METRICBEAT = "vpnbench-metricbeat"
NUMERIC_PARAMETERS = ("rate_mbps", *(name for name, key in KEYS.items() if key.is_number))
# Above the built-in templates, and Metricbeat's own.
_PRIORITY = 250


def _typed(kind: str, prefix: str, names: str) -> dict[str, dict[str, object]]:
    options: dict[str, dict[str, object]] = {
        "keyword": {"type": "keyword", "ignore_above": 1024},
        # Kept in the document, and in no index.
        "stored": {"type": "keyword", "index": False, "doc_values": False, "ignore_above": 1},
    }
    return {prefix + name: options.get(kind, {"type": kind}) for name in names.split()}


_SHARED = {
    **_typed("date", "", "@timestamp"),
    **_typed("keyword", "", "event.dataset host.name vpnbench.run_id vpnbench.site vpnbench.vpn"),
}
FIELDS = {
    **_SHARED,
    **_typed("date", "event.", "start end created"),
    **_typed("keyword", "", "ecs.version agent.type agent.version event.outcome event.reason host.boot.id"),
    **_typed("keyword", "", "host.architecture host.os.kernel host.os.full cloud.machine.type"),
    **_typed("keyword", "vpnbench.", "target workload link label status trial_id testbed plan digest"),
    **_typed("keyword", "vpnbench.", "data_plane implementation cipher path topology parameters colour"),
    **_typed("long", "vpnbench.", "format_version round trial_number trial_count sample_count"),
    **_typed("long", "vpnbench.", "planned_rounds planned_trials"),
    **_typed("boolean", "vpnbench.", "tunnel_verified"),
    **_typed("stored", "vpnbench.", "record"),
    **_typed("double", "vpnbench.metrics.", " ".join(METRICS)),
    **_typed("double", "vpnbench.parameter.", " ".join(NUMERIC_PARAMETERS)),
    **_typed("keyword", "vpnbench.sample.", "metric node peer"),
    **_typed("double", "vpnbench.sample.", "t value"),
    **_typed("long", "vpnbench.", "sample.number hop.number analysis.n"),
    **_typed("keyword", "vpnbench.", "hop.address"),
    **_typed("double", "vpnbench.hop.", "rtt_mean_ms rtt_p99_ms loss_pct"),
    **_typed("keyword", "vpnbench.analysis.", "metric pair verdict effect cause text"),
    **_typed("keyword", "vpnbench.analysis.", "choose recommendation alarms"),
    **_typed("boolean", "vpnbench.analysis.", "is_main"),
    **_typed("double", "vpnbench.analysis.", "mean sd ci95_low ci95_high p_adjusted"),
}
_SHARES = "user.pct system.pct softirq.pct irq.pct steal.pct idle.pct total.pct"
METRICBEAT_FIELDS = {
    **_SHARED,
    **_typed("keyword", "", "container.id container.name metricset.name system.network.name"),
    **_typed("keyword", "", "vpnbench.service docker.network.interface"),
    **_typed("long", "", "event.duration system.core.id system.cpu.cores docker.memory.usage.total"),
    **_typed("long", "", "docker.network.inbound.bytes docker.network.outbound.bytes"),
    **_typed("long", "", "system.network.in.bytes system.network.out.bytes system.memory.actual.used.bytes"),
    **_typed("double", "docker.", "cpu.total.pct network.in.bytes network.out.bytes"),
    **_typed("double", "system.cpu.", _SHARES),
    **_typed("double", "system.core.", _SHARES),
}
# Metricbeat's data stream exists only once it has shipped, and Lens draws no panel with an unknown field.
_INDEX_FIELDS = METRICBEAT_FIELDS | FIELDS


def install(client: Elasticsearch) -> None:
    """A user who may only write can still publish, once somebody else has made the indices."""
    try:
        for name, fields, options in (
            ("vpnbench", _INDEX_FIELDS, {"index_patterns": list(INDICES)}),
            (METRICBEAT, METRICBEAT_FIELDS, {"index_patterns": [METRICBEAT], "data_stream": {}}),
        ):
            # No settings: Serverless refuses those for shards and replicas.
            template = {"mappings": _mappings(fields)}
            client.indices.put_index_template(
                name=name, body={"priority": _PRIORITY, "template": template, **options}
            )
        for index in INDICES:
            _make_or_extend(client, index)
    except AuthorizationException:
        if not client.indices.exists(index=INDICES):
            raise


def _make_or_extend(client: Elasticsearch, index: str) -> None:
    try:
        client.indices.create(index=index)
    except BadRequestError as error:
        if error.error != "resource_already_exists_exception":
            raise
        # An earlier release made it, with fewer metrics.
        client.indices.put_mapping(index=index, body=_mappings(_INDEX_FIELDS))


def _mappings(fields: Mapping[str, object]) -> dict[str, Any]:
    return {"dynamic": False, "properties": fields}
