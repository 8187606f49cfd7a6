"""Round 0: transfers that set the `cpu` workload's rate, show whether one stream fills a long link, and find
what a real one sustains."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from vpnbench.model.formulas.settling import ROUGH, SEVERAL_STREAMS, WARMUP
from vpnbench.model.line import Sustained
from vpnbench.model.link import Link
from vpnbench.model.plan import Plan, Workload
from vpnbench.model.run import Pilot, Run, RunInfo, SeveralStreams
from vpnbench.model.trial import BURST, LASTED, Trial
from vpnbench.runner.planning.batches import batches, is_sliced
from vpnbench.runner.planning.schedule import Visit
from vpnbench.runner.planning.timing import Timetable
from vpnbench.workloads.catalog import WORKLOADS, needs_pilot
from vpnbench.workloads.keys import STREAMS
from vpnbench.workloads.line import LineDown, LineUp
from vpnbench.workloads.tcp import TcpDown, TcpUp

PILOT = "pilot"
_LONGEST_WARMUP_S = 2
_LONGEST_DURATION_S = 2
_SEVERAL = 8
_LINE_KINDS = (LineUp, LineDown)


def pilot_visits(
    timetable: Timetable, begun: RunInfo | None = None, skipped: Collection[str] = ()
) -> list[Visit]:
    """Those that a run has yet to make."""
    plan, visits = timetable.plan, list[Visit]()
    barest = next((one for one in (plan.direct, *plan.targets) if one.name not in skipped), plan.direct)
    for link in plan.links:
        rtt_s = timetable.long_round_trip_s(link)
        is_piloted = begun and any(pilot.link == link.name for pilot in begun.pilots)
        if not (is_piloted or _standing_in(plan)) and (pilot := _pilot_workload(plan, rtt_s)):
            visits += (Visit(0, link, target, (pilot,)) for target in plan.targets)
        done = {one.kind for one in begun.several_streams if one.link == link.name} if begun else set()
        if rtt_s and (several := tuple(one for one in _several_streams(plan, rtt_s) if one.kind not in done)):
            visits.append(Visit(0, link, barest, several))
        # Last, since it uses up a line's allowance, and the others stand for short trials.
        if lines := tuple(_line_transfers(plan, link, rtt_s, begun)):
            visits.append(Visit(0, link, barest, lines))
    return visits


def _line_transfers(plan: Plan, link: Link, rtt_s: float, begun: RunInfo | None) -> Iterator[Workload]:
    for kind in _LINE_KINDS if plan.line_time and not link.is_shaped else ():
        if not (begun and begun.sustained_on(link, kind.direction)):
            yield Workload(
                name=kind.kind, kind=kind.kind, warmup=WARMUP.seconds(rtt_s), duration=plan.line_time
            )


def _standing_in(plan: Plan) -> Workload | None:
    """Round 1's plain `tcp-up` saves a pilot, if all of it precedes `cpu`."""
    paced = next(filter(needs_pilot, plan.workloads), None)
    earlier = takewhile(lambda workload: not WORKLOADS[workload.kind].needs_fixed_rate, plan.workloads)
    transfer = next(
        (workload for workload in earlier if workload.kind == TcpUp.kind and not workload.options), None
    )
    if not (paced and transfer and is_sliced(plan, paced)):
        return None
    visits = [Visit(1, plan.links[0], target, (transfer,)) for target in plan.targets]
    return transfer if len(batches(plan, visits, has_port_for_each=False)) == 1 else None


def cpu_rate_mbps(run: Run, link: Link) -> float | None:
    if not any(pilot.link == link.name for pilot in run.info.pilots):
        transfer = _standing_in(run.info.plan)
        assert transfer
        _add_pilot(
            run.info, link, [t for t in run.trials if (t.link, t.workload) == (link.name, transfer.name)]
        )
    return next(pilot.cpu_rate_mbps for pilot in run.info.pilots if pilot.link == link.name)


def _pilot_workload(plan: Plan, long_rtt_s: float) -> Workload | None:
    """As long as a `cpu` trial, up to a few seconds; None if the plan has none."""
    paced = next((w for w in plan.workloads if needs_pilot(w)), None)
    if not paced:
        return None
    times = {
        "warmup": min(paced.warmup, _LONGEST_WARMUP_S),
        "duration": min(paced.duration, _LONGEST_DURATION_S),
    }
    return Workload(name=PILOT, kind=TcpUp.kind, **(ROUGH.at(long_rtt_s) if long_rtt_s else times))


def _several_streams(plan: Plan, rtt_s: float) -> Iterator[Workload]:
    for kind in (TcpUp.kind, TcpDown.kind):
        if single := next((w for w in plan.workloads if w.kind == kind and (STREAMS.of(w) or 1) == 1), None):
            yield single.model_copy(
                update={
                    "name": f"{kind}, {_SEVERAL} streams",
                    "streams": _SEVERAL,
                    **SEVERAL_STREAMS.at(rtt_s),
                }
            )


def conclude(info: RunInfo, link: Link, trials: Sequence[Trial]) -> None:
    """Keep what a link's pilot trials showed."""
    lines = [trial for trial in trials if issubclass(WORKLOADS[trial.kind], _LINE_KINDS)]
    info.sustained += map(_sustained, lines)
    if own := [trial for trial in trials if trial.workload == PILOT]:
        _add_pilot(info, link, own)
    info.several_streams += (
        SeveralStreams(
            link=link.name,
            target=trial.target,
            kind=trial.kind,
            streams=_SEVERAL,
            throughput_mbps=trial.metrics["throughput_mbps"],
        )
        for trial in trials
        if trial.workload != PILOT and trial.status == "ok" and trial not in lines
    )


def _sustained(trial: Trial) -> Sustained:
    return Sustained.model_validate(
        {
            **{key: trial.details[key] for key in (LASTED, BURST) if key in trial.details},
            **trial.metrics,
            "link": trial.link,
            "direction": WORKLOADS[trial.kind].direction,
            "through": "" if trial.is_direct else trial.target,
            "reason": trial.reason,
        }
    )


def _add_pilot(info: RunInfo, link: Link, trials: Sequence[Trial]) -> None:
    each = {trial.target: trial.metrics["throughput_mbps"] for trial in trials if trial.status == "ok"}
    line = info.sustained_on(link, "up")
    rate = min(*each.values(), (line and line.throughput_mbps) or math.inf) / 2 if each else None
    info.pilots.append(Pilot(link=link.name, throughput_mbps=each, cpu_rate_mbps=rate))
