"""Start, stop or look at Elasticsearch and Kibana."""

from dataclasses import dataclass

from vpnbench.elastic import stack
from vpnbench.elastic.client import connect
from vpnbench.elastic.publisher import Publisher
from vpnbench.elastic.services import ELASTICSEARCH, KIBANA, running_services
from vpnbench.errors import RefusalError, unknown
from vpnbench.hosts.docker import find_engine, require_engine
from vpnbench.model.cluster import StackSettings
from vpnbench.operations.reading.publish import how_to_sign_in, import_dashboards
from vpnbench.user import tell

_ACTIONS = ("up", "down", "status")


@dataclass(frozen=True)
class StackState:
    lines: list[str]
    is_as_asked: bool


def manage_stack(action: str, settings: StackSettings) -> StackState:
    if action not in _ACTIONS:
        raise RefusalError(unknown("action", action, _ACTIONS))
    require_engine()
    if action == "down":
        removed = stack.down()
        return StackState(
            [f"Removed {', '.join(removed)}. The data stays." if removed else "The stack is not running."],
            True,
        )
    has_dashboards = _start(settings) if action == "up" else True
    running = running_services()
    states = {name: f"{service.status}  {service.url or ''}".strip() for name, service in running.items()}
    lines = [
        f"{name:14} {state}"
        for name, state in (dict.fromkeys((ELASTICSEARCH, KIBANA), "not running") | states).items()
    ]
    if KIBANA in running:
        tell(how_to_sign_in())
    return StackState(lines, has_dashboards and ELASTICSEARCH in running and KIBANA in running)


def _start(settings: StackSettings) -> bool:
    try:
        cluster = stack.up(find_engine(), settings)
    except RefusalError as failure:
        raise RefusalError(f"the stack cannot start: {failure.cause}", failure.remedy) from None
    with connect(cluster) as client:
        Publisher(client).prepare()
    return import_dashboards(cluster)
