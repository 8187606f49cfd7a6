"""Work through a schedule, making each trial durable before the next starts."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, Protocol

from vpnbench.errors import SkipError, TrialError
from vpnbench.hosts.counters.cgroups import ContainerCpu
from vpnbench.hosts.network import Counters
from vpnbench.model.line import limit_bps
from vpnbench.model.plan import Target, Workload
from vpnbench.model.run import ALPHA, MarkerProof, Run
from vpnbench.model.trial import IGNORED_SETTINGS, RISK, TUNNEL_AGE, EndFacts, Trial
from vpnbench.runner.connection import Circumstances, Outcome, as_trial_error, probe, run_trial
from vpnbench.runner.planning.batches import batches, is_sliced, lane_of, with_workloads
from vpnbench.runner.planning.looks import risk_at
from vpnbench.runner.planning.pilot import PILOT, conclude, cpu_rate_mbps
from vpnbench.runner.planning.schedule import Visit, pairing_id, trial_id
from vpnbench.runner.planning.timing import Timetable, Timing
from vpnbench.runner.preflight import Skips
from vpnbench.runner.proving.black_hole import black_hole
from vpnbench.runner.proving.proof import marker_checks, send_marker
from vpnbench.runner.steps import Steps, alone, in_turns, together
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

    def starting(self, visits: Sequence[Visit], workload: Workload) -> None:
        return

    def finished(self, trial: Trial) -> None:
        return


class Publishing(Protocol):
    """It shares the controller's machine, and so must keep out of the timed windows."""

    cpu: ContainerCpu
    has_metricbeat: bool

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
    counted: list[Counters | None] = field(default_factory=list)
    since: float = field(default_factory=time.monotonic)


class Runner:
    def __init__(
        self,
        run: Run,
        timetable: Timetable,
        testbed: Testbed,
        writer: RunWriter,
        skips: Skips,
        observer: Observer,
        guard: TrafficGuard | None = None,
        publishing: Publishing | None = None,
    ) -> None:
        self._run, self._info, self._timetable = run, run.info, timetable
        self._testbed, self._writer, self._skips = testbed, writer, skips
        self._observer, self._publishing = observer, publishing
        self._tunnels: dict[tuple[str, int], Tunnel] = {}
        self._direct = run.info.plan.direct
        self._guard = guard

    def execute(
        self,
        pilots: Sequence[Visit],
        visits: Sequence[Visit],
        ends_after: Callable[[int], bool] | None = None,
    ) -> None:
        """`ends_after` is asked after each round, when nothing is being timed."""
        for link, own in groupby(pilots, lambda visit: visit.link):
            # A target has one visit for each kind of pilot, and is not up twice at a time.
            kinds = groupby(own, lambda visit: visit.workloads)
            conclude(
                self._info, link, [trial for _, alike in kinds for trial in self._on_one_link(list(alike))]
            )
            self._writer.save_info(self._info)
        standing: dict[Target, _Connection] = {}
        with ExitStack() as made:
            for number, own in groupby(visits, lambda visit: visit.round):
                if self._info.plan.together:
                    self._all_at_once(list(own), standing, made)
                else:
                    for _, alike in groupby(own, lambda visit: (visit.link, visit.peers)):
                        self._on_one_link(list(alike))
                if self._publishing:
                    self._publishing.catch_up()
                if ends_after and ends_after(number):
                    break
        self._info.finished = datetime.now(UTC)
        self._writer.save_info(self._info)

    def _on_one_link(self, visits: Sequence[Visit]) -> list[Trial]:
        """For the workloads that can be sliced, the tunnels are up together. For the rest, one at a time."""
        plan, trials = self._info.plan, list[Trial]()
        sliced, whole = (list(with_workloads(plan, visits, is_so)) for is_so in (True, False))
        for batch in (*batches(plan, sliced, self._testbed.has_port_for_each), *([visit] for visit in whole)):
            if self._tunnels and batch[0].round and not all(map(self._skips.of_visit, batch)):
                time.sleep(plan.pause)
            with ExitStack() as made:
                connections = [_Connection(visit) for visit in batch]
                for connection in connections:
                    made.enter_context(connection.made)
                    self._connect(connection)
                for workload in dict.fromkeys(workload for visit in batch for workload in visit.workloads):
                    trials += self._trials(
                        [c for c in connections if workload in c.visit.workloads], workload
                    )
        return trials

    def _trials(self, connections: Sequence[_Connection], workload: Workload) -> Iterator[Trial]:
        first, paths_s = connections[0].visit, [one.path.rtt_s for one in connections if one.path]
        timing = self._timetable.of(first.link, workload, not first.round, paths_s)
        workload = timing.workload
        for company in [connections] if timing.slicing else ([one] for one in connections):
            self._observer.starting([one.visit for one in company], workload)
            steps = [self._trial(one, one.visit, timing, len(company)) for one in company]
            order = random.Random(f"{self._info.plan.seed} {first.round} {first.link.name} {workload.name}")
            outcomes = in_turns(steps, order) if timing.slicing else [alone(steps[0])]
            yield from (self._record(c.visit, outcome) for c, outcome in zip(company, outcomes, strict=True))
            is_long = workload.duration >= _LONG_TRIAL_S and any(one.trial.window_end for one in outcomes)
            if self._publishing and is_long:
                self._publishing.catch_up()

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
                self._observer.starting(due, workload)
                timing = self._timetable.of(due[0].link, workload)
                outcomes = together([self._trial(standing[v.target], v, timing, len(due)) for v in due])
                for visit, outcome in zip(due, outcomes, strict=True):
                    self._record(visit, outcome)

    def _connect(self, connection: _Connection) -> None:
        visit = connection.visit
        self._observer.starting([visit], visit.workloads[0])
        try:
            if reason := self._skips.of_visit(visit):
                raise SkipError(reason)
            tunnel = connection.tunnel = self._tunnel(visit)
            # The next tunnel may want this one's port, from another shell on the same machine.
            for end in tunnel.wiring.ends:
                connection.made.callback(end.node.channel.settle)
            connection.made.callback(self._keep_files, visit, tunnel)
            connection.ends = connection.made.enter_context(tunnel.up())
            rtt_s = self._timetable.round_trip_s(visit.link)
            path = probe(tunnel, visit.link, next(iter(self._testbed.branches), None), rtt_s)
            connection.checks = marker_checks(self._prove(visit, tunnel, path), tunnel)
            connection.path = path
        except Exception as fault:
            connection.fault = as_trial_error(fault)
            if connection.tunnel and not isinstance(fault, SkipError):
                connection.fault = TrialError(f"{connection.fault}{connection.tunnel.describe_refused()}")

    def _keep_files(self, visit: Visit, tunnel: Tunnel) -> None:
        self._writer.save_files(self._visit_folder(visit), tunnel.logs)
        pairing = pairing_id(self._info.plan, visit.target, visit.link)
        self._writer.save_files(f"{layout.CONFIGS}/{pairing}", tunnel.configs)

    def _trial(self, connection: _Connection, visit: Visit, timing: Timing, company: int) -> Steps[Outcome]:
        workload = timing.workload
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
        direction = WORKLOADS[workload.kind].direction
        if (line := self._info.sustained_on(visit.link, direction)) and line.rate_bps:
            limit = limit_bps(visit.link, direction, [line])
            path = replace(path, limit_bps=limit, sustained_bps=line.rate_bps if line.burst_s else None)
        if self._guard:
            allowance = self._guard.allowance(visit.link, workload, connection.tunnel.largest_segment)
            path = replace(path, most_bytes=allowance and max(allowance // company, 1))
        # `direct` is a baseline only where it runs, and on the same hosts.
        against_idle = self._direct.name in self._skips.targets or self._hosts(visit.target) != self._hosts(
            self._direct
        )
        stack = self._publishing.cpu if self._publishing else None
        # A tunnel of the user's also carries their own traffic, between our trials too.
        counted = connection.counted if timing.is_long and not visit.target.is_users else None
        around = Circumstances(against_idle, stack, company > 1 and not timing.slicing, counted)
        return (
            yield from run_trial(
                blank, timing, connection.tunnel, path, self._fixed_rate(visit, workload), around
            )
        )

    def _record(self, visit: Visit, outcome: Outcome) -> Trial:
        if visit.round:
            self._writer.add_trial(outcome.trial, outcome.series, outcome.raw)
            self._run.trials.append(outcome.trial)
        else:
            kind = f"{outcome.trial.kind}-" if len(visit.workloads) > 1 else ""
            self._writer.save_files(
                self._visit_folder(visit), {kind + n: text for n, text in outcome.raw.items()}
            )
        self._observer.finished(outcome.trial)
        return outcome.trial

    def _hosts(self, target: Target) -> set[str]:
        return {end.node.boot_id for end in self._testbed.ends(target)}

    def _tunnel(self, visit: Visit) -> Tunnel:
        plan = self._info.plan
        wiring = self._testbed.wire(visit.target, visit.link, visit.peers, lane_of(plan, visit.target))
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
            if self._info.plan.has_sites and not proof.fault:
                proof.fault = black_hole(tunnel, path)
                proof.is_black_hole = bool(proof.fault)
            self._info.proofs.append(proof)
            self._writer.save_info(self._info)
        if proof.fault:
            raise TrialError(proof.fault)
        return proof

    def _fixed_rate(self, visit: Visit, workload: Workload) -> float | None:
        if not needs_pilot(workload):
            return workload.rate_mbps
        known = len(self._info.pilots)
        rate = cpu_rate_mbps(self._run, visit.link)
        if len(self._info.pilots) > known:
            self._writer.save_info(self._info)
        return rate

    def _blank(self, visit: Visit, workload: Workload, ends: list[EndFacts]) -> Trial:
        """A trial is failed and unproven until it has been measured and proven."""
        target, parameters = visit.target, WORKLOADS[workload.kind].parameters(workload)
        if rate := self._fixed_rate(visit, workload):
            parameters["rate_mbps"] = rate
        ignored = tunnel_for(target).ignored_settings(target, ends)
        nowhere = [name for name, nodes in ignored.items() if len(nodes) == len(ends[:2])]
        details: dict[str, Any] = {IGNORED_SETTINGS: ignored} if ignored else {}
        if (risk := risk_at(self._info, visit.round)) < ALPHA:
            details[RISK] = risk
        return Trial(
            run_id=self._info.run_id,
            trial_id=trial_id(self._info.plan, visit, workload) if visit.round else "pilot",
            round=visit.round,
            target=target.name,
            vpn=target.vpn,
            workload=workload.name,
            kind=workload.kind,
            link=visit.link.name,
            topology=self._info.plan.topology,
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
        plan, first = self._info.plan, visit.workloads[0]
        is_second = not is_sliced(plan, first) and any(is_sliced(plan, one) for one in plan.workloads)
        if not visit.round:
            is_second = first.name != PILOT
        which = f"-{layout.slug(first.name)}" if first.peers or is_second else ""
        return f"{layout.RAW}/{when}-{pairing_id(plan, visit.target, visit.link)}{which}"


def _is_alive(connection: _Connection) -> bool:
    if not (connection.path and connection.tunnel):
        return False
    try:
        connection.tunnel.check_daemons()
    except TrialError:
        return False
    return True
