"""Say what a run will take before it starts, since cloud traffic costs money."""

import sys
from collections.abc import Sequence
from itertools import groupby
from typing import Annotated

from pydantic import BeforeValidator, Field

from vpnbench.cli.settings import Settings
from vpnbench.cli.text import confirm, notify
from vpnbench.errors import RefusalError
from vpnbench.model.plan import Plan
from vpnbench.model.units import BYTES_PER_GB, format_bytes, format_duration, parse_bytes
from vpnbench.runner.budget import Cap
from vpnbench.runner.estimate import ASSUMED_RATE_BPS, Estimate, estimate
from vpnbench.runner.schedule import Visit
from vpnbench.workloads.catalog import WORKLOADS

_ASK_ABOVE_BYTES = 10 * BYTES_PER_GB
_SMALLEST_CAP = 20_000_000
_Cap = Annotated[int, Field(ge=_SMALLEST_CAP), BeforeValidator(parse_bytes)]


def byte_cap(settings: Settings) -> Cap | None:
    return Cap(settings["max_bytes"].parsed(_Cap), is_hard=True) if "max_bytes" in settings else None


def print_schedule(plan: Plan, visits: Sequence[Visit]) -> None:
    print(f"Plan {plan.name}; --seed {plan.seed} repeats this order.")
    for workload in plan.workloads:
        times = f": {workload.warmup:g} s of warm-up, {workload.duration:g} s measured"
        print(f"  {workload.name}{times if 'duration' in WORKLOADS[workload.kind].keys else ''}")
    for (number, link, peers), group in groupby(visits, lambda v: (v.round, v.link.name, v.peers)):
        when = f"Round {number}" if number else "Pilot"
        crowd = f", {peers} peers" if peers > 1 else ""
        print(f"{when}, link {link}{crowd}: {', '.join(visit.target.name for visit in group)}")
    print(_describe(visits, estimate(visits, plan)))


def agree_on_traffic(plan: Plan, visits: Sequence[Visit], is_agreed: bool, cap: Cap | None) -> Cap | None:
    """Give the cap that holds for the run."""
    total = estimate(visits, plan)
    notify(_describe(visits, total))
    if cap:
        notify(f"The run stops before the two together pass {format_bytes(cap.bytes)}.")
    if is_agreed or cap:
        return cap
    if total.hub_sends + total.spoke_sends <= _ASK_ABOVE_BYTES:
        return Cap(_ASK_ABOVE_BYTES, is_hard=False)
    if not (sys.stdin.isatty() and confirm("Cloud traffic costs money. Go on?", default=False)):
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
