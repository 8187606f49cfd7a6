"""The Elastic side of `vpnbench run`. Nothing here can fail a benchmark."""

import shlex
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from vpnbench.config.measuring import Invocation
from vpnbench.elastic.services import ELASTICSEARCH, stack_services
from vpnbench.errors import RefusalError
from vpnbench.hosts.counters.cgroups import ContainerCpu
from vpnbench.hosts.docker import Engine, find_engine, require_engine
from vpnbench.model.cluster import Cluster, ElasticSettings
from vpnbench.model.machines import LOCAL
from vpnbench.model.run import Run
from vpnbench.operations.reading.sources import open_run
from vpnbench.testbeds.compose import Compose
from vpnbench.testbeds.lab import Lab
from vpnbench.testbeds.ssh import SshTestbed
from vpnbench.user import tell

if TYPE_CHECKING:
    from vpnbench.elastic.live import LivePublisher

_QUIET_CORES = 0.15
_FIRST_QUIET_S, _FIRST_PATIENCE_S = 3, 180
_QUIET_S, _PATIENCE_S = 0.5, 4


class LivePublishing:
    """The client is large, so it is loaded only where there is a cluster."""

    def __init__(self, settings: ElasticSettings, invocation: Invocation, is_live: bool = True) -> None:
        """One that is not live sends nothing, and only keeps the stack's CPU time out of the trials."""
        self._is_live = is_live
        self._cluster, self._stack, self._is_wanted = settings.named, settings.stack, settings.wants_stack
        self._program = invocation.program
        self._is_ours = False
        self._live: LivePublisher | None = None
        self.cpu, self.has_metricbeat = ContainerCpu([]), False

    def start(self, run: Run, folder: Path, made: ExitStack) -> None:
        self._cluster = (self._cluster or self._own_cluster(run)) if self._is_live else None
        if self._cluster:
            from vpnbench.elastic.live import LivePublisher

            self._live = LivePublisher(self._cluster, run, folder)
            if self._live.prepare():
                self._live.catch_up()  # The dashboards learn of the plan before its first round is over.
                if run.info.testbed == Compose.name and self._wants_stack(run):
                    self._start_metricbeat(self._cluster, run, made)
                self._show_dashboard(self._cluster, run)
        self.cpu = ContainerCpu(service.container for service in stack_services().values())
        if self.cpu and self._is_live:
            tell("Waiting for the Elastic stack to go quiet.")
            if not self.cpu.await_quiet(_QUIET_CORES, _FIRST_QUIET_S, _FIRST_PATIENCE_S):
                tell("It is still busy, and may slow the trials. Its own CPU time is left out of theirs.")

    def catch_up(self) -> None:
        if self._live and self._live.catch_up() and self._is_ours:
            self.cpu.await_quiet(_QUIET_CORES, _QUIET_S, _PATIENCE_S)

    def finish(self, folder: Path) -> None:
        if not (self._live and self._cluster):
            return
        from vpnbench.operations.reading.publish import comparison_link, publish_source

        try:
            documents, _ = publish_source(self._live.publisher, open_run(folder), "")
        except RefusalError as failure:
            command = shlex.join([self._program, "publish", str(folder)])
            tell(
                f"The run is not fully published: {failure.cause} {failure.remedy}\nCatch up with: {command}"
            )
        else:
            link = comparison_link(self._cluster, documents)
            tell(f"Published as es:{documents.run_id}" + (f". Comparison: {link}" if link else ""))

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
            tell(f"Running without the Elastic stack, {who}.{still}")
            return None
        from vpnbench.elastic import stack

        try:
            cluster = stack.up(self._engine, self._stack)
        except (RefusalError, OSError) as obstacle:
            tell(f"Running without the Elastic stack: {obstacle}")
            return None
        self._is_ours = True
        return cluster

    def _start_metricbeat(self, cluster: Cluster, run: Run, made: ExitStack) -> None:
        from vpnbench.elastic import metricbeat, stack

        try:
            writer = stack.cluster_of(stack_services(), "vpnbench_metricbeat") if self._is_ours else None
            made.enter_context(
                metricbeat.shipping(
                    self._engine, self._stack, writer or cluster, cluster, run.info.run_id, run.info.site_name
                )
            )
        except (RefusalError, OSError) as obstacle:
            tell(f"Running without Metricbeat: {obstacle}")
        else:
            self.has_metricbeat = True

    def _show_dashboard(self, cluster: Cluster, run: Run) -> None:
        from vpnbench.elastic.kibana import LIVE, Kibana
        from vpnbench.operations.reading.publish import how_to_sign_in, import_dashboards

        if import_dashboards(cluster):
            info = run.info
            # The browser is most likely here, and its work would slow the trials.
            is_measured = info.testbed != SshTestbed.name or LOCAL in info.machines.values()
            link = Kibana(cluster).link(LIVE, info.run_id, info.started, None, refreshes=not is_measured)
            tell(f"Live dashboard: {link}")
            if is_measured:
                tell("It does not refresh by itself, since this machine is being measured.")
            if self._is_ours:
                tell(how_to_sign_in())


def _has_engine() -> bool:
    try:
        require_engine()
    except RefusalError:
        return False
    return True
