"""Send sources to Elasticsearch, and the dashboards to Kibana."""

from dataclasses import dataclass, replace

from vpnbench.analysis.questions import Questions
from vpnbench.config.reading import PublishRequest
from vpnbench.elastic import credentials, stack
from vpnbench.elastic.client import ElasticError, connect
from vpnbench.elastic.documents import Documents
from vpnbench.elastic.kibana import COMPARISON, Kibana
from vpnbench.elastic.publisher import Publisher
from vpnbench.errors import RefusalError
from vpnbench.model.cluster import SOURCE_PREFIX, Cluster
from vpnbench.model.selection import Selection
from vpnbench.model.source import Source
from vpnbench.operations.reading.sources import conclusions_of, open_sources
from vpnbench.user import tell


@dataclass(frozen=True)
class Published:
    lines: list[str]  # One for each source, with the name under which it can be read back.
    lacks_dashboards: bool


def publish(request: PublishRequest) -> Published:
    sources, selection = open_sources(request.reading), request.reading.selection
    if replace(selection, decimal=None, direction=None) != Selection() and not all(
        source.is_table for source in sources
    ):
        raise RefusalError("--group, --metric and --where are for tables: a run is published whole.")
    cluster, lines, links = stack.require_cluster(request.elastic), [], []
    with connect(cluster) as client:
        for source in sources:
            documents, was_new = publish_source(Publisher(client), source, request.site_name)
            state = "published" if was_new else "already there"
            lines.append(
                f"{SOURCE_PREFIX}{documents.run_id}  {source.name}: {len(source.trials)} trials, {state}"
            )
            links.append(comparison_link(cluster, documents))
    has_dashboards = import_dashboards(cluster)
    for link in filter(None, links):
        tell(f"Dashboard: {link}")
    return Published(lines, bool(cluster.kibana_url) and not has_dashboards)


def publish_source(publisher: Publisher, source: Source, site: str) -> tuple[Documents, bool]:
    documents = Documents(source, site)
    return documents, publisher.publish(documents, lambda: conclusions_of([source], Selection(), Questions()))


def comparison_link(cluster: Cluster, documents: Documents) -> str | None:
    return Kibana(cluster).link(COMPARISON, documents.run_id, *documents.span) if cluster.kibana_url else None


def import_dashboards(cluster: Cluster) -> bool:
    if not cluster.kibana_url:
        return False
    try:
        Kibana(cluster).import_dashboards()
    except ElasticError as failure:
        tell(f"The dashboards were not imported: {failure.cause} {failure.remedy}")
        return False
    return True


def how_to_sign_in() -> str:
    return f"Sign in as vpnbench, with VPNBENCH_PASSWORD from {credentials.passwords_file()}"
