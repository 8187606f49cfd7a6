"""Work through a schedule, making each trial durable before the next starts."""

import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, Protocol

from vpnbench.errors import SkipError, TrialError
from vpnbench.hosts.cgroups import ContainerCpu
from vpnbench.model.plan import Target, Workload
from vpnbench.model.run import MarkerProof, Run
from vpnbench.model.trial import FIRST_STAGE_ROUNDS, IGNORED_SETTINGS, TUNNEL_AGE, EndFacts, Trial
from vpnbench.runner.connection import Circumstances, Outcome, as_trial_error, probe, run_trial
from vpnbench.runner.pilot import conclude
from vpnbench.runner.preflight import Skips
from vpnbench.runner.proof import marker_checks, send_marker
from vpnbench.runner.schedule import Visit, pairing_id, trial_id
from vpnbench.runner.steps import Steps, alone, together
from vpnbench.runner.traffic_cap import TrafficGuard
from vpnbench.store import layout
from vpnbench.store.writer import RunWriter
from vpnbench.testbeds.testbed import Testbed
from vpnbench.tunnels.catalog import tunnel_for
from vpnbench.tunnels.tunnel import Tunnel
from vpnbench.workloads.catalog import WORKLOADS, needs_pilot
from vpnbench.workloads.load import Path

# Shorter trials are published a round at a time: the pause would be a large share of each.
_LONG_TRIAL_S = 20


class Observer:
    """Hears of each trial. This one does nothing with it."""

    def starting(self, visit: Visit, workload: Workload) -> None:
        return

    def finished(self, trial: Trial) -> None:
        return


class Publishing(Protocol):
    """It shares the controller's machine, and so must keep out of the timed windows."""

    cpu: ContainerCpu

    def catch_up(self) -> None: ...


@dataclass
class _Connection:
    """One visit's target. It has a path once it is up and proven."""

    visit: Visit
    made: ExitStack = field(default_factory=ExitStack)
    tunnel: Tunnel | None = None
    ends: list[EndFacts] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    path: Path | None = None
    fault: TrialError | None = None
    since: float = field(default_factory=time.monotonic)


class Runner:
    def __init__(
        self,
        run: Run,
        testbed: Testbed,
        writer: RunWriter,
        skips: Skips,
        observer: Observer,
        guard: TrafficGuard | None = None,
        publishing: Publishing | None = None,
    ) -> None:
        self._run, self._info = run, run.info
        self._testbed, self._writer, self._skips = testbed, writer, skips
        self._observer, self._publishing = observer, publishing
        self._tunnels: dict[tuple[str, int], Tunnel] = {}
        self._direct = run.info.plan.direct
        self._guard = guard

    def execute(self, pilots: Sequence[Visit], visits: Sequence[Visit]) -> None:
        for link in dict.fromkeys(visit.link for visit in pilots):
            trials = [trial for visit in pilots if visit.link == link for trial in self._visit(visit)]
            passed = {
                trial.target: trial.metrics["throughput_mbps"] for trial in trials if trial.status == "ok"
            }
            self._info.pilots.append(conclude(link, passed))
            self._writer.save_info(self._info)
        standing: dict[Target, _Connection] = {}
        with ExitStack() as made:
            for _, own in groupby(visits, lambda visit: visit.round):
                if self._info.plan.together:
                    self._all_at_once(list(own), standing, made)
                else:
                    self._in_turn(own)
                if self._publishing:
                    self._publishing.catch_up()
        self._info.finished = datetime.now(UTC)
        self._writer.save_info(self._info)

    def _in_turn(self, visits: Iterable[Visit]) -> None:
        for visit in visits:
            if self._tunnels and not self._skips.of_visit(visit):
                time.sleep(self._info.plan.pause)
            self._visit(visit)

    def _visit(self, visit: Visit) -> list[Trial]:
        connection, trials = _Connection(visit), []
        with connection.made:
            self._connect(connection)
            for workload in visit.workloads:
                self._observer.starting(visit, workload)
                trials.append(self._record(visit, alone(self._trial(connection, visit, workload))))
                if self._publishing and workload.duration >= _LONG_TRIAL_S and trials[-1].window_end:
                    self._publishing.catch_up()
        return trials

    def _all_at_once(
        self, visits: Sequence[Visit], standing: dict[Target, _Connection], made: ExitStack
    ) -> None:
        """A tunnel stays up from round to round. One that has died, or never came up, is tried afresh."""
        for visit in visits:
            if (known := standing.get(visit.target)) and not _is_alive(known):
                standing.pop(visit.target).made.close()
            if visit.target not in standing:
                standing[visit.target] = _Connection(visit)
                made.enter_context(standing[visit.target].made)
                self._connect(standing[visit.target])
        for workload in self._info.plan.workloads:
            if due := [visit for visit in visits if workload in visit.workloads]:
                self._observer.starting(due[0], workload)
                outcomes = together([self._trial(standing[v.target], v, workload, len(due)) for v in due])
                for visit, outcome in zip(due, outcomes, strict=True):
                    self._record(visit, outcome)

    def _connect(self, connection: _Connection) -> None:
        visit = connection.visit
        self._observer.starting(visit, visit.workloads[0])
        try:
            if reason := self._skips.of_visit(visit):
                raise SkipError(reason)
            tunnel = connection.tunnel = self._tunnel(visit)
            connection.made.callback(self._keep_files, visit, tunnel)
            connection.ends = connection.made.enter_context(tunnel.up())
            path = probe(tunnel, visit.link, next(iter(self._testbed.branches), None))
            connection.checks = marker_checks(self._prove(visit, tunnel, path))
            connection.path = path
        except Exception as fault:
            connection.fault = as_trial_error(fault)

    def _keep_files(self, visit: Visit, tunnel: Tunnel) -> None:
        self._writer.save_files(self._visit_folder(visit), tunnel.logs)
        pairing = pairing_id(self._info.plan, visit.target, visit.link)
        self._writer.save_files(f"{layout.CONFIGS}/{pairing}", tunnel.configs)

    def _trial(
        self, connection: _Connection, visit: Visit, workload: Workload, company: int = 1
    ) -> Steps[Outcome]:
        blank, path, fault = self._blank(visit, workload, connection.ends), connection.path, connection.fault
        if not fault and (reason := self._skips.of_workload(visit, workload)):
            fault = SkipError(reason)
        if fault or not (path and connection.tunnel):
            assert fault
            blank.reason = str(fault)
            if isinstance(fault, SkipError):
                blank.status, blank.tunnel_verified = "skipped", None
            return Outcome(blank)
        blank.checks = connection.checks
        if self._info.plan.together:
            blank.details[TUNNEL_AGE] = round(time.monotonic() - connection.since, 1)
        if self._guard:
            allowance = self._guard.allowance(visit.link, workload, connection.tunnel.largest_segment)
            path = replace(path, most_bytes=allowance and max(allowance // company, 1))
        # `direct` is a baseline only where it runs, and on the same hosts.
        against_idle = self._direct.name in self._skips.targets or self._hosts(visit.target) != self._hosts(
            self._direct
        )
        around = Circumstances(against_idle, self._publishing.cpu if self._publishing else None, company > 1)
        return (
            yield from run_trial(
                blank, workload, connection.tunnel, path, self._fixed_rate(visit, workload), around
            )
        )

    def _record(self, visit: Visit, outcome: Outcome) -> Trial:
        if visit.round:
            self._writer.add_trial(outcome.trial, outcome.series, outcome.raw)
            self._run.trials.append(outcome.trial)
        else:
            self._writer.save_files(self._visit_folder(visit), outcome.raw)
        self._observer.finished(outcome.trial)
        return outcome.trial

    def _hosts(self, target: Target) -> set[str]:
        return {end.node.boot_id for end in self._testbed.ends(target)}

    def _tunnel(self, visit: Visit) -> Tunnel:
        plan = self._info.plan
        # `direct` keeps the first lane, whose port is the one that the hub's side lets in.
        lane = 1 + plan.targets.index(visit.target) if plan.together and not visit.target.is_direct else 0
        wiring = self._testbed.wire(visit.target, visit.link, visit.peers, lane)
        key = (pairing_id(plan, visit.target, visit.link), visit.peers)
        if key not in self._tunnels:
            self._tunnels[key] = tunnel_for(visit.target)(visit.target, wiring)
        return self._tunnels[key]

    def _prove(self, visit: Visit, tunnel: Tunnel, path: Path) -> MarkerProof:
        """The marker is sent once a run for each target and link, and its verdict stands."""
        names = (visit.target.name, visit.link.name)
        proof = next((proof for proof in self._info.proofs if (proof.target, proof.link) == names), None)
        if not proof:
            proof = send_marker(tunnel, visit.link, path)
            self._info.proofs.append(proof)
            self._writer.save_info(self._info)
        if proof.fault:
            raise TrialError(proof.fault)
        return proof

    def _fixed_rate(self, visit: Visit, workload: Workload) -> float | None:
        if not needs_pilot(workload):
            return workload.rate_mbps
        return next(pilot.cpu_rate_mbps for pilot in self._info.pilots if pilot.link == visit.link.name)

    def _blank(self, visit: Visit, workload: Workload, ends: list[EndFacts]) -> Trial:
        """A trial is failed and unproven until it has been measured and proven."""
        target, parameters = visit.target, WORKLOADS[workload.kind].parameters(workload)
        if rate := self._fixed_rate(visit, workload):
            parameters["rate_mbps"] = rate
        ignored = tunnel_for(target).ignored_settings(target, ends)
        nowhere = [name for name, nodes in ignored.items() if len(nodes) == len(ends[:2])]
        details: dict[str, Any] = {IGNORED_SETTINGS: ignored} if ignored else {}
        if self._info.precision:
            details[FIRST_STAGE_ROUNDS] = self._info.precision.first_stage_rounds
        return Trial(
            run_id=self._info.run_id,
            trial_id=trial_id(self._info.plan, visit, workload) if visit.round else "pilot",
            round=visit.round,
            target=target.name,
            vpn=target.vpn,
            workload=workload.name,
            kind=workload.kind,
            link=visit.link.name,
            settings={name: value for name, value in target.settings.items() if name not in nowhere},
            parameters=parameters,
            status="failed",
            ends=ends,
            details=details,
            tunnel_verified=None if target.is_direct else False,
        )

    def _visit_folder(self, visit: Visit) -> str:
        when = f"r{visit.round}" if visit.round else "pilot"
        # Where a round visits a target several times, its first workload tells them apart.
        first = visit.workloads[0]
        which = f"-{layout.slug(first.name)}" if first.peers else ""
        return f"{layout.RAW}/{when}-{pairing_id(self._info.plan, visit.target, visit.link)}{which}"


def _is_alive(connection: _Connection) -> bool:
    if not (connection.path and connection.tunnel):
        return False
    try:
        connection.tunnel.check_daemons()
    except TrialError:
        return False
    return True
