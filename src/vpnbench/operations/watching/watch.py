"""Make one light run, judge it against the history, and hand the verdict to whatever raises alarms."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from vpnbench.config.watching import WatchRequest
from vpnbench.elastic.services import ELASTICSEARCH, stack_services
from vpnbench.errors import RefusalError, UnreachableError
from vpnbench.operations.measuring.execution import Watcher
from vpnbench.operations.measuring.live import LivePublishing
from vpnbench.operations.measuring.run import measure
from vpnbench.operations.measuring.traffic import describe_bound
from vpnbench.operations.reading.sources import conclusions_of_folder, open_run
from vpnbench.store import layout
from vpnbench.store.files import replacing
from vpnbench.store.history import History
from vpnbench.user import tell, warn

if TYPE_CHECKING:
    from vpnbench.analysis.trend.check import Check

_FIRST_KEPT = 30


def watch(request: WatchRequest, watcher: Watcher) -> "Check":
    with History(request.history) as history:
        obstacle = _make_run(request, history, watcher)
        # Only now, since the libraries behind them are large.
        from vpnbench.analysis.trend.check import Unreached
        from vpnbench.operations.watching.trend import check_sources, write_page
        from vpnbench.report.prometheus import to_prometheus

        ledger, check = history.ledger, check_sources(request.trend, [str(request.history)])
        ledger.unreached_since = (ledger.unreached_since or datetime.now(UTC)) if obstacle else None
        if obstacle and ledger.unreached_since:
            reason = f"{obstacle.cause.rstrip('.')}. {obstacle.remedy}".strip()
            check = replace(check, unreached=Unreached(" ".join(reason.split()), ledger.unreached_since))
        else:
            check = _with_needs(check, request)
        ledger.precious = sorted(set(_precious(check, min(_FIRST_KEPT, request.most_kept // 2))))
        history.prune(request.most_kept)
        if request.prometheus:
            with replacing(request.prometheus) as draft:
                draft.write_bytes(to_prometheus(check, request.run.site_name))
        write_page(check, request.history / layout.TREND)
    _publish(check, request)
    return check


def _make_run(request: WatchRequest, history: History, watcher: Watcher) -> UnreachableError | None:
    run = request.run
    if not run.machines.is_remote and (bound := describe_bound(run.plan)):
        tell(bound)
    # Beforehand, so that a run that is killed is still known to be ours.
    history.ledger.made.append(run.run_id)
    history.save()
    try:
        measure(run, watcher, LivePublishing(run.elastic, run.invocation, is_live=False))
    except UnreachableError as obstacle:
        return obstacle
    except RefusalError as refusal:
        history.prune(request.most_kept)
        # Without the advice to resume it, which the next check makes needless.
        raise RefusalError(refusal.cause, refusal.remedy) from refusal
    return None


def _with_needs(check: "Check", request: WatchRequest) -> "Check":
    from vpnbench.wording.asked import unmet_needs

    run = request.run
    assert run.out
    if not check.runs or check.runs[-1].run_id != run.run_id:
        raise RefusalError(
            f"{request.history} holds a run that is dated later than this one, so this one was not judged.",
            "Check this machine's clock, and move that run away.",
        )
    unmet = unmet_needs(conclusions_of_folder(run.out, run.questions)) if run.questions.needs else []
    return (
        replace(check, unmet=unmet) if run.fails_unmet else replace(check, remarks=[*unmet, *check.remarks])
    )


def _precious(check: "Check", first: int) -> Iterator[str]:
    """Without the runs that show what was normal, a drop that lasts would become the normal."""
    yield from (run.run_id for run in check.runs[:first])
    for finding in check.regressions:
        assert finding.figure.shift
        around = (*finding.figure.shift.before[-first // 2 :], finding.since)
        yield from (check.runs[place].run_id for place in around)


def _publish(check: "Check", request: WatchRequest) -> None:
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
            if run.out and not check.unreached:
                publish_source(publisher, open_run(run.out), run.site_name)
            publisher.add(check_documents(check, run.site_name))
    except RefusalError as failure:
        warn("Warning: this check was not published: %s %s", failure.cause, failure.remedy)
    else:
        import_dashboards(cluster)
        tell(f"Published to Elasticsearch, as part of the site {run.site_name}.")
