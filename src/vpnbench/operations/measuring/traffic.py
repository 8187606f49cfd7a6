"""Say what a run will take before it starts, since cloud traffic costs money."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from vpnbench.errors import RefusalError
from vpnbench.model.plan import Plan
from vpnbench.model.units import BYTES_PER_GB, format_bytes, format_duration
from vpnbench.runner.planning.estimate import ASSUMED_RATE_BPS, Estimate, estimate, most_payload
from vpnbench.runner.planning.schedule import Visit, schedule
from vpnbench.runner.planning.timing import Timetable
from vpnbench.runner.traffic_cap import Cap
from vpnbench.user import confirm, tell
from vpnbench.workloads.catalog import WORKLOADS
from vpnbench.workloads.keys import DURATION
from vpnbench.workloads.line import LineUp

_ASK_ABOVE_BYTES = 10 * BYTES_PER_GB
FAR_S = 0.25  # Half-way round the world.


def describe_schedule(visits: Sequence[Visit], timetable: Timetable) -> Iterator[str]:
    plan = timetable.plan
    yield f"Plan {plan.name}; --seed {plan.seed} repeats this order."
    for workload in plan.workloads:
        own = timetable.of(min(plan.links, key=timetable.round_trip_s), workload).workload
        times = f": {own.warmup:g} s of warm-up, {own.duration:g} s measured"
        yield f"  {workload.name}{times if DURATION in WORKLOADS[workload.kind].keys else ''}"
    if any(visit.workloads[0].kind == LineUp.kind and not visit.round for visit in visits):
        yield f"  First, up to {plan.line_time:g} s each way with no VPN, for what the line sustains."
    if plan.scaled:
        yield "  On a long path TCP's times grow with the round trip, and so does the traffic."
    for (number, link, peers), group in groupby(visits, lambda v: (v.round, v.link.name, v.peers)):
        when = f"Round {number}" if number else "Pilot"
        crowd = f", {peers} peers" if peers > 1 else ""
        yield f"{when}, link {link}{crowd}: {', '.join(dict.fromkeys(visit.target.name for visit in group))}"
    yield _describe(visits, estimate(visits, timetable))
    yield from filter(None, [describe_bound(plan)])


def describe_bound(plan: Plan, runs_a_month: int = 0) -> str:
    """Empty unless the plan itself bounds its traffic."""
    if not (most := most_payload(schedule(plan))):
        return ""
    monthly = f" At one an hour, that is at most {format_bytes(runs_a_month * most)} a month." * bool(
        runs_a_month
    )
    return f"However fast the link is, one run sends at most {format_bytes(most)}, plus headers.{monthly}"


def describe_far(visits: Sequence[Visit], timetable: Timetable) -> str:
    total = estimate(visits, timetable)
    sent_gb = (total.hub_sends + total.spoke_sends) / BYTES_PER_GB
    return (
        f"That is for machines close together. With a round trip of {1000 * FAR_S:g} ms, it takes about "
        f"{format_duration(total.seconds)}, and the two send {sent_gb:,.2f} GB."
    )


def agree_on_traffic(
    visits: Sequence[Visit], timetable: Timetable, is_agreed: bool, cap: Cap | None, notes: Sequence[str] = ()
) -> Cap | None:
    """Give the cap that holds for the run."""
    total = estimate(visits, timetable)
    bound = describe_bound(timetable.plan)
    tell("\n".join([_describe(visits, total), *([bound] if bound else notes)]))
    if cap:
        tell(f"The run stops before the two together pass {format_bytes(cap.bytes)}.")
    if is_agreed or cap:
        return cap
    if total.hub_sends + total.spoke_sends <= _ASK_ABOVE_BYTES:
        return Cap(_ASK_ABOVE_BYTES, is_hard=False)
    if not confirm("Cloud traffic costs money. Go on?", default=False):
        raise RefusalError(
            f"this run may send over {format_bytes(_ASK_ABOVE_BYTES)}, and nobody has agreed to that.",
            "Give --yes, or a cap such as --max-bytes 10GB, or a shorter plan such as `quick`.",
        )
    return None


def _describe(visits: Sequence[Visit], total: Estimate) -> str:
    trials = sum(len(visit.workloads) for visit in visits if visit.round)
    lines = [
        f"{trials} trials, about {format_duration(total.seconds)}.",
        f"The spoke sends about {total.spoke_sends / BYTES_PER_GB:,.2f} GB and the hub "
        f"{total.hub_sends / BYTES_PER_GB:,.2f} GB, if every target fills the link.",
    ]
    if total.assumes_rate:
        lines.append(f"That assumes {ASSUMED_RATE_BPS / 1e9:g} Gbit/s, and scales with the real rate.")
    return "\n".join(lines)
