"""The time and the traffic that a run will take."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from vpnbench.model.formulas.settling import SLOW_START_ROUND_TRIPS
from vpnbench.model.line import limit_bps
from vpnbench.model.plan import Plan, Workload
from vpnbench.model.units import BITS_PER_MBIT
from vpnbench.runner.planning.pilot import pilot_visits
from vpnbench.runner.planning.schedule import Visit, schedule
from vpnbench.runner.planning.timing import Timetable
from vpnbench.workloads.catalog import WORKLOADS
from vpnbench.workloads.keys import STREAMS
from vpnbench.workloads.tools.transfer import SETUP_ROUND_TRIPS

ASSUMED_RATE_BPS = 1e9
_VISIT_OVERHEAD_S = 0.4
_TRIAL_OVERHEAD_S = 0.2
_SLICED_OVERHEAD_S = 0.1  # It does not wait for iperf3 to report.
_DRAIN_S = 0.08  # After each slice.
# Replies that are waited for from each node, and further round trips of the path.
_VISIT_REQUESTS, _TRIAL_REQUESTS, _SLICED_REQUESTS = 15, 7, 30
_VISIT_ROUND_TRIPS, _ENDING_ROUND_TRIPS = 5, 3
_LONGEST_RUN_S, _FEWEST_ROUNDS = 600, 3
# One tunnelled acknowledgement for every two full packets.
_ACKNOWLEDGEMENT_SHARE = 0.05
_PAYLOAD_SHARE = 0.9


@dataclass
class Estimate:
    seconds: float = 0
    hub_sends: float = 0  # Bytes.
    spoke_sends: float = 0
    assumes_rate: bool = False


def trial_seconds(timetable: Timetable, visit: Visit, workload: Workload) -> float:
    kind, rtt_s = WORKLOADS[workload.kind], timetable.round_trip_s(visit.link)
    in_turns = bool(timetable.of(visit.link, workload, not visit.round).slicing)
    seconds = (_SLICED_OVERHEAD_S if in_turns else _TRIAL_OVERHEAD_S) * (1 + (workload.peers or 0) / 2)
    if kind.share_of_link:
        seconds += (SETUP_ROUND_TRIPS + (STREAMS.of(workload) or 1) + _ENDING_ROUND_TRIPS) * rtt_s
    seconds += timetable.control_s * (_SLICED_REQUESTS if in_turns else _TRIAL_REQUESTS) * visit.peers
    return seconds + _flowing_seconds(timetable, visit, workload)


def _flowing_seconds(timetable: Timetable, visit: Visit, workload: Workload) -> float:
    kind, timing = WORKLOADS[workload.kind], timetable.of(visit.link, workload, not visit.round)
    if slicing := timing.slicing:
        return slicing.least_seconds + slicing.planned * _DRAIN_S * kind.share_of_link
    rate_bps = limit_bps(visit.link, kind.direction, timetable.sustained)
    copying_s = _copying_seconds(workload, rate_bps or ASSUMED_RATE_BPS, timetable.round_trip_s(visit.link))
    return kind.flowing_seconds(timing.workload, rate_bps) + copying_s


def _copying_seconds(workload: Workload, rate_bps: float, rtt_s: float) -> float:
    if not (count := WORKLOADS[workload.kind].payload_bytes(workload)):
        return 0
    return 8 * count / (_PAYLOAD_SHARE * rate_bps) + SLOW_START_ROUND_TRIPS * rtt_s


def round_seconds(timetable: Timetable) -> float:
    return estimate(schedule(timetable.plan.model_copy(update={"rounds": 1})), timetable).seconds


def with_fitting_rounds(timetable: Timetable) -> Timetable:
    """Longer trials mean fewer of them, where the plan leaves its rounds to the path."""
    plan = timetable.plan
    copies = any(WORKLOADS[one.kind].payload_bytes(one) for one in plan.workloads)
    if "rounds" not in plan.scaled or not (copies or any(map(timetable.long_round_trip_s, plan.links))):
        return timetable
    pilots_s, round_s = estimate(pilot_visits(timetable), timetable).seconds, round_seconds(timetable)
    longest_s, fewest = (plan.within, 1) if plan.within else (_LONGEST_RUN_S, _FEWEST_ROUNDS)
    rounds = max(math.floor((longest_s - pilots_s) / round_s), fewest)
    return replace(timetable, plan=plan.model_copy(update={"rounds": min(rounds, plan.rounds)}))


def estimate(visits: Iterable[Visit], timetable: Timetable) -> Estimate:
    """Traffic is for targets that fill the link: its own rate, else an assumed one."""
    plan, total, proven = timetable.plan, Estimate(), set()
    for visit in visits:
        rtt_s = timetable.round_trip_s(visit.link)
        # The first visit also sends the marker.
        connectings = 1 + ((visit.link.name, visit.target.name) not in proven)
        proven.add((visit.link.name, visit.target.name))
        seconds = connectings * (
            _VISIT_ROUND_TRIPS * rtt_s + _VISIT_REQUESTS * timetable.control_s * visit.peers
        )
        seconds += sum(trial_seconds(timetable, visit, workload) for workload in visit.workloads)
        if plan.together:
            total.seconds += seconds / len(plan.targets)
        else:
            total.seconds += (
                seconds + _VISIT_OVERHEAD_S * (1 + visit.peers) / 2 + (plan.pause if visit.round else 0)
            )
        for workload in visit.workloads:
            _add_traffic(total, timetable, visit, workload)
    return total


def seconds_for(plan: Plan) -> float:
    """Of its rounds, between machines that are close together."""
    return estimate(schedule(plan), Timetable(plan)).seconds


def most_payload(visits: Iterable[Visit]) -> int | None:
    """None unless every trial ends at a size of its own."""
    sizes = [WORKLOADS[one.kind].most_bytes(one) for visit in visits for one in visit.workloads]
    return None if None in sizes else sum(filter(None, sizes))


def _add_traffic(total: Estimate, timetable: Timetable, visit: Visit, workload: Workload) -> None:
    kind, seconds = WORKLOADS[workload.kind], _flowing_seconds(timetable, visit, workload)
    for direction in ("up", "down") if kind.direction == "both" else (kind.direction,):
        rate_bps = (kind.rate_of(workload) or 0) * BITS_PER_MBIT * visit.peers
        if not rate_bps:
            known_bps = limit_bps(visit.link, direction, timetable.sustained)
            rate_bps = (known_bps or ASSUMED_RATE_BPS) * kind.share_of_link
            total.assumes_rate |= bool(rate_bps) and not known_bps
        forward = kind.payload_bytes(workload) / _PAYLOAD_SHARE or rate_bps / 8 * seconds
        if most := kind.most_bytes(workload) or kind.enough_bytes(workload, rate_bps):
            forward = min(forward, most / _PAYLOAD_SHARE)
        back = forward * _ACKNOWLEDGEMENT_SHARE
        total.spoke_sends += forward if direction == "up" else back
        total.hub_sends += back if direction == "up" else forward
