"""Runs that give no figures, and whether a check can do without them."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from vpnbench.analysis.trend.attendance import is_late
from vpnbench.analysis.trend.normal import RECENT_RUNS
from vpnbench.analysis.trend.summary import RunSummary
from vpnbench.model.source import Unjudged

# A table's time may be a local one that names no zone.
_AHEAD_IN_A_TABLE, _AHEAD = timedelta(hours=14), timedelta(minutes=1)


def misdated(runs: Sequence[RunSummary], now: datetime) -> list[RunSummary]:
    """Such a run would stay the newest, and hide those that really are. Runs that only go on past the
    present at their usual pace are still in order, whichever clock is wrong."""
    for place, run in enumerate(runs):
        is_ahead = run.started > now + (_AHEAD if run.machines else _AHEAD_IN_A_TABLE)
        if is_ahead and place and is_late([one.started for one in runs[:place][-RECENT_RUNS:]], run.started):
            return list(runs[place:])
    return []


def that_matter(
    unjudged: Sequence[Unjudged], runs: Sequence[RunSummary], since: datetime
) -> Iterator[Unjudged]:
    """Any that may be a target's latest run. `since` is the oldest of the targets' latest starts."""
    times = [run.started for run in runs[-RECENT_RUNS:]]
    # Runs of something else may have been taking turns with these all along.
    takes_turns = any(one.is_unselected and times[0] <= one.started <= times[-1] for one in unjudged)
    for one in (one for one in unjudged if one.started > since):
        if not one.is_unselected or (
            one.started > times[-1] and (not takes_turns or is_late(times, one.started))
        ):
            yield one
