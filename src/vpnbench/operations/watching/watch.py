"""Make one light run, judge it against the history, and hand the verdict to whatever raises alarms."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from vpnbench.config.clusters import site_name
from vpnbench.config.environment import gather
from vpnbench.config.watching import WatchRequest
from vpnbench.elastic.services import ELASTICSEARCH, stack_services
from vpnbench.errors import RefusalError, UnreachableError
from vpnbench.operations.measuring.execution import Watcher
from vpnbench.operations.measuring.live import LivePublishing
from vpnbench.operations.measuring.run import measure
from vpnbench.operations.measuring.traffic import describe_bound
from vpnbench.operations.reading.sources import conclusions_of_folder, open_run
from vpnbench.store import layout
from vpnbench.store.files import write_whole
from vpnbench.store.history import History, Ledger
from vpnbench.user import tell, warn

if TYPE_CHECKING:
    from vpnbench.analysis.trend.check import Check


def watch(request: WatchRequest, watcher: Watcher) -> "Check":
    with History(request.history) as history:
        failure = _make_run(request, history, watcher)
        # Only now, since the libraries behind them are large.
        from vpnbench.operations.watching.pruning import prune
        from vpnbench.operations.watching.trend import check_sources, write_page
        from vpnbench.report.prometheus import to_prometheus

        unmet = [] if failure else _unmet(request)
        _record(history, request, failure, unmet * request.run.fails_unmet)
        prune(history, request.most_kept)
        check = check_sources(request.trend, [str(request.history)])
        check = replace(check, remarks=unmet * (not request.run.fails_unmet))
        if not failure and check.runs[-1].run_id != request.run.run_id:
            failure = RefusalError(
                f"{request.history} holds a run that is dated after this one, which is not judged.",
                "Check this machine's clock, and move that run away.",
            )
            _record(history, request, failure, [])
            check = check_sources(request.trend, [str(request.history)])
        if request.prometheus:
            write_whole(request.prometheus, to_prometheus(check, request.run.site_name))
        write_page(check, request.history / layout.TREND)
    _publish(check, request, history.ledger)
    if failure and not check.unreached:
        raise failure
    return check


@contextmanager
def alarming_on_error(prometheus: Path | None) -> Iterator[None]:
    """Or the file would go on saying that all is well."""
    try:
        yield
    except BaseException:
        if prometheus and prometheus.suffix == ".prom":
            from vpnbench.report.prometheus import of_failure

            site = ""
            with suppress(RefusalError):
                site = site_name(gather({}))
            with suppress(RefusalError):
                write_whole(prometheus, of_failure(site))
        raise


def _make_run(request: WatchRequest, history: History, watcher: Watcher) -> RefusalError | None:
    run = request.run
    if not run.machines.is_remote and (bound := describe_bound(run.plan)):
        tell(bound)
    # Beforehand, so that a run that is killed is still known to be ours, and known to be lacking.
    history.ledger.made.append(run.run_id)
    history.ledger.failure = history.ledger.failure or "it is still running, or was killed."
    history.save()
    try:
        measure(run, watcher, LivePublishing(run.elastic, run.invocation, is_live=False))
    except UnreachableError as obstacle:
        return obstacle
    except RefusalError as refusal:
        # Without the advice to resume it, which the next check makes needless.
        return RefusalError(refusal.cause, refusal.remedy)
    return None


def _unmet(request: WatchRequest) -> list[str]:
    from vpnbench.wording.asked import unmet_needs

    run = request.run
    assert run.out
    return unmet_needs(conclusions_of_folder(run.out, run.questions)) if run.questions.needs else []


def _record(history: History, request: WatchRequest, failure: RefusalError | None, unmet: list[str]) -> None:
    ledger = history.ledger
    ledger.fail_beyond, ledger.since, ledger.unmet = request.trend.threshold, request.trend.since, unmet
    ledger.failure = " ".join(f"{failure.cause.rstrip('.')}. {failure.remedy}".split()) if failure else ""
    is_unreached = isinstance(failure, UnreachableError)
    ledger.unreached_since = (ledger.unreached_since or datetime.now(UTC)) if is_unreached else None
    history.save()


def _publish(check: "Check", request: WatchRequest, ledger: Ledger) -> None:
    """To a cluster that is named or up already. A check never starts the stack, and never fails for it."""
    run = request.run
    if not (
        run.elastic.named or (run.elastic.wants_stack is not False and ELASTICSEARCH in stack_services())
    ):
        return
    from vpnbench.elastic.checks import check_documents
    from vpnbench.elastic.client import connect
    from vpnbench.elastic.publisher import Publisher
    from vpnbench.elastic.stack import require_cluster
    from vpnbench.operations.reading.publish import import_dashboards, publish_source

    try:
        cluster = require_cluster(run.elastic)
        with connect(cluster) as client:
            publisher = Publisher(client)
            if run.out and not ledger.failure:
                publish_source(publisher, open_run(run.out), run.site_name)
            publisher.add(check_documents(check, run.site_name, ledger))
    except RefusalError as failure:
        warn("Warning: this check was not published: %s %s", failure.cause, failure.remedy)
    else:
        import_dashboards(cluster)
        tell(f"Published to Elasticsearch, as part of the site {run.site_name}.")
