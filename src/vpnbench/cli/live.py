"""The Elastic side of `vpnbench run`. Nothing here can fail a benchmark."""

import shlex
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from vpnbench.cli.clusters import named_cluster, stack_services, stack_settings
from vpnbench.cli.settings import Settings
from vpnbench.cli.studies import open_sources
from vpnbench.cli.text import notify, program_name
from vpnbench.elastic.services import ELASTICSEARCH
from vpnbench.errors import RefusalError
from vpnbench.hosts.cgroups import ContainerCpu
from vpnbench.hosts.docker import Engine, find_engine, require_engine
from vpnbench.model.cluster import Cluster
from vpnbench.model.run import Run
from vpnbench.model.selection import Selection
from vpnbench.testbeds.compose import Compose
from vpnbench.testbeds.lab import Lab

if TYPE_CHECKING:
    from vpnbench.elastic.live import LivePublisher

_QUIET_CORES = 0.15
_FIRST_QUIET_S, _FIRST_PATIENCE_S = 3, 180
_QUIET_S, _PATIENCE_S = 0.5, 4


class Publishing:
    """A runner's companion. The client is large, so it is loaded only where there is a cluster."""

    def __init__(self, settings: Settings) -> None:
        self._cluster, self._stack = named_cluster(settings), stack_settings(settings)
        given = settings.get("stack")
        self._is_wanted: bool | None = given.parsed(bool) if given else None
        self._is_ours = False
        self._live: LivePublisher | None = None
        self.cpu = ContainerCpu([])

    def start(self, run: Run, folder: Path, made: ExitStack) -> None:
        self._cluster = self._cluster or self._own_cluster(run)
        if self._cluster:
            from vpnbench.elastic.live import LivePublisher

            self._live = LivePublisher(self._cluster, run, folder)
            if self._live.prepare():
                if run.info.testbed == Compose.name and self._wants_stack(run):
                    self._start_metricbeat(self._cluster, run, made)
                self._show_dashboard(self._cluster, run)
        self.cpu = ContainerCpu(service.container for service in stack_services().values())
        if self.cpu:
            notify("Waiting for the Elastic stack to go quiet.")
            if not self.cpu.await_quiet(_QUIET_CORES, _FIRST_QUIET_S, _FIRST_PATIENCE_S):
                notify("It is still busy, and may slow the trials. Its own CPU time is left out of theirs.")

    def catch_up(self) -> None:
        if self._live and self._live.catch_up() and self._is_ours:
            self.cpu.await_quiet(_QUIET_CORES, _QUIET_S, _PATIENCE_S)

    def finish(self, folder: Path) -> None:
        if not (self._live and self._cluster):
            return
        from vpnbench.cli.publish import comparison_link, publish_source

        try:
            (source,) = open_sources([str(folder)], Selection())
            documents, _ = publish_source(self._live.publisher, source, "")
        except RefusalError as failure:
            command = shlex.join([program_name(), "publish", str(folder)])
            notify(
                f"The run is not fully published: {failure.cause} {failure.remedy}\nCatch up with: {command}"
            )
        else:
            link = comparison_link(self._cluster, documents)
            notify(f"Published as es:{documents.run_id}" + (f". Comparison: {link}" if link else ""))

    @cached_property
    def _engine(self) -> Engine:
        return find_engine()

    def _wants_stack(self, run: Run) -> bool:
        return run.info.plan.stack if self._is_wanted is None else self._is_wanted

    def _own_cluster(self, run: Run) -> Cluster | None:
        is_running = ELASTICSEARCH in stack_services()
        # The lab is for machines without Docker, so it starts no stack.
        if not is_running and (run.info.testbed == Lab.name or not _has_engine()):
            return None
        if not self._wants_stack(run):
            who = "as asked" if self._is_wanted is False else "as the plan says"
            still = " It is still running: `vpnbench stack down` stops it." if is_running else ""
            notify(f"Running without the Elastic stack, {who}.{still}")
            return None
        from vpnbench.elastic import stack

        try:
            cluster = stack.up(self._engine, self._stack)
        except (RefusalError, OSError) as obstacle:
            notify(f"Running without the Elastic stack: {' '.join(str(obstacle).splitlines())}")
            return None
        self._is_ours = True
        return cluster

    def _start_metricbeat(self, cluster: Cluster, run: Run, made: ExitStack) -> None:
        from vpnbench.elastic import metricbeat, stack

        try:
            writer = stack.cluster_of(stack_services(), "vpnbench_metricbeat") if self._is_ours else None
            made.enter_context(
                metricbeat.shipping(
                    self._engine, self._stack, writer or cluster, run.info.run_id, run.info.site_name
                )
            )
        except RefusalError as obstacle:
            notify(f"Running without Metricbeat: {obstacle.cause} {obstacle.remedy}")

    def _show_dashboard(self, cluster: Cluster, run: Run) -> None:
        from vpnbench.cli.publish import how_to_sign_in, import_dashboards
        from vpnbench.elastic.kibana import LIVE, Kibana

        if import_dashboards(cluster):
            notify(f"Live dashboard: {Kibana(cluster).link(LIVE, run.info.run_id, run.info.started, None)}")
            if self._is_ours:
                notify(how_to_sign_in())


def _has_engine() -> bool:
    try:
        require_engine()
    except RefusalError:
        return False
    return True
