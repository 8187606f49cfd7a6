"""After which rounds a run may end, and how much of the risk each of those looks takes."""

import math
from collections.abc import Sequence

from vpnbench.model.run import ALPHA, Look, RunInfo

FIRST_LOOK = 3
_GROWTH = 1.5
# For an extension of a run that has used up its risk. The run then states a lower confidence.
_FURTHER_RISK = 0.01


def looks_up_to(last: int, first: int, taken: Sequence[Look] = ()) -> list[Look]:
    """New looks share what the earlier ones have left. Most runs end at the first, so that takes half."""
    rounds = [min(first, last)]
    while rounds[-1] < last:
        rounds.append(min(max(math.floor(_GROWTH * rounds[-1]), rounds[-1] + 1), last))
    left, later = max(ALPHA - sum(look.risk for look in taken), _FURTHER_RISK), len(rounds) - 1
    risks = [left / 2, *[left / 2 / later] * later] if later else [left]
    # A target's intervals go by the least risk among its trials, so more than that would be wasted.
    most = min((look.risk for look in taken), default=ALPHA)
    return [
        *taken,
        *(Look(round=n, risk=round(min(risk, most), 7)) for n, risk in zip(rounds, risks, strict=True)),
    ]


def planned_looks(info: RunInfo) -> list[Look]:
    """Of a new run, once its rounds are known."""
    first = info.precision.least_rounds if info.precision else FIRST_LOOK
    is_sequential = (info.precision or info.plan.stop_early) and first < info.plan.rounds
    return looks_up_to(info.plan.rounds, first) if is_sequential else []


def risk_at(info: RunInfo, number: int) -> float:
    """Of the look that this round leads to."""
    return next((look.risk for look in info.looks if look.round >= number), ALPHA)


def looks_taken(info: RunInfo, made: int) -> list[Look]:
    """Of a run that ends, or is extended, after so many rounds. A single round has no interval to see."""
    earlier = [look for look in info.looks if look.round < made]
    return [*earlier, Look(round=made, risk=risk_at(info, made))] if made > 1 else []
