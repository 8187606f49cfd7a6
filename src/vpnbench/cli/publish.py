"""`vpnbench publish` and `vpnbench stack`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from vpnbench.analysis.questions import Questions
from vpnbench.cli.clusters import require_cluster, site_name, stack_settings
from vpnbench.cli.questions import read_selection
from vpnbench.cli.settings import Settings, gather
from vpnbench.cli.studies import open_sources, study_of
from vpnbench.cli.text import notify
from vpnbench.elastic import credentials, stack
from vpnbench.elastic.client import ElasticError, connect
from vpnbench.elastic.documents import Documents
from vpnbench.elastic.kibana import COMPARISON, Kibana
from vpnbench.elastic.publisher import Publisher
from vpnbench.elastic.services import ELASTICSEARCH, KIBANA, running_services
from vpnbench.errors import RefusalError, unknown
from vpnbench.hosts.docker import find_engine, require_engine
from vpnbench.model.cluster import SOURCE_PREFIX, Cluster
from vpnbench.model.selection import Selection
from vpnbench.model.source import Source

_ACTIONS = ("up", "down", "status")


def publish_command(arguments: Sequence[str], flags: Mapping[str, Any]) -> int:
    settings, selection = gather({}), read_selection(flags)
    sources = open_sources(arguments, selection)
    if replace(selection, decimal=None) != Selection() and not all(source.is_table for source in sources):
        raise RefusalError("--group, --metric and --where are for tables: a run is published whole.")
    cluster, links = require_cluster(settings), []
    with connect(cluster) as client:
        for source in sources:
            documents, was_new = publish_source(Publisher(client), source, site_name(settings))
            state = "published" if was_new else "already there"
            print(f"{SOURCE_PREFIX}{documents.run_id}  {source.name}: {len(source.trials)} trials, {state}")
            links.append(comparison_link(cluster, documents))
    has_dashboards = import_dashboards(cluster)
    for link in filter(None, links):
        notify(f"Dashboard: {link}")
    return int(bool(cluster.kibana_url) and not has_dashboards)


def publish_source(publisher: Publisher, source: Source, site: str) -> tuple[Documents, bool]:
    documents = Documents(source, site)
    return documents, publisher.publish(documents, lambda: study_of([source], Selection(), Questions()))


def comparison_link(cluster: Cluster, documents: Documents) -> str | None:
    return Kibana(cluster).link(COMPARISON, documents.run_id, *documents.span) if cluster.kibana_url else None


def import_dashboards(cluster: Cluster) -> bool:
    if not cluster.kibana_url:
        return False
    try:
        Kibana(cluster).import_dashboards()
    except ElasticError as failure:
        notify(f"The dashboards were not imported: {failure.cause} {failure.remedy}")
        return False
    return True


def how_to_sign_in() -> str:
    return f"Sign in as vpnbench, with VPNBENCH_PASSWORD from {credentials.passwords_file()}"


def stack_command(action: str, settings: Settings) -> int:
    if action not in _ACTIONS:
        raise RefusalError(unknown("action", action, _ACTIONS))
    require_engine()
    if action == "down":
        removed = stack.down()
        print(f"Removed {', '.join(removed)}. The data stays." if removed else "The stack is not running.")
        return 0
    is_whole = True
    if action == "up":
        try:
            cluster = stack.up(find_engine(), stack_settings(settings))
        except RefusalError as failure:
            raise RefusalError(f"the stack cannot start: {failure.cause}", failure.remedy) from None
        with connect(cluster) as client:
            Publisher(client).prepare()
        is_whole = import_dashboards(cluster)
    running = running_services()
    for name in dict.fromkeys((ELASTICSEARCH, KIBANA, *running)):
        service = running.get(name)
        print(
            f"{name:14} {f'{service.status}  {service.url or str()}'.strip() if service else 'not running'}"
        )
    if KIBANA in running:
        notify(how_to_sign_in())
    return int(not (is_whole and ELASTICSEARCH in running and KIBANA in running))
