"""Targets that their latest run could not measure, or that have gone missing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scipy.special import bdtrc

from vpnbench.analysis.trend.attendance import Attendance
from vpnbench.analysis.trend.causes import Cause
from vpnbench.analysis.trend.normal import FEWEST_RUNS, RECENT_RUNS
from vpnbench.analysis.trend.summary import Outcomes, RunSummary

_RISK = 0.0001


@dataclass(frozen=True)
class Outage:
    link: str
    target: str
    workload: str  # Empty for all of them.
    outcomes: Outcomes  # None at all, of a target that has gone missing.
    since: int  # The first of the runs in a row that had it.
    cause: Cause

    @property
    def is_missing(self) -> bool:
        return self.outcomes == Outcomes()


def find_outages(attendance: Attendance) -> Iterator[Outage]:
    """A dead tunnel takes no history to be an alarm."""
    runs, down = attendance.runs, set()
    seen: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for place, run in enumerate(runs):
        for key in run.outcomes:
            seen[key].append(place)
    for key, places in sorted(seen.items(), key=lambda item: bool(item[0][2])):
        (link, target, workload), last = key, runs[places[-1]]
        if (link, target) in down or (link in attendance.links_with_vpns and last.is_direct(target)):
            continue
        history = [runs[place].outcomes[key] for place in places]
        since = len(history)
        while since and _is_mostly_missing(history[since - 1]):
            since -= 1
        is_dead = since < len(history) and _is_alarming(
            history[-1], history[:since][-RECENT_RUNS:], not workload
        )
        # A run that was interrupted is no news of a target that it did not reach.
        if attendance.is_overdue(places) and any(run.is_finished for run in runs[places[-1] + 1 :]):
            if workload or sum(bool(one.ok or one.failed) for one in history) < FEWEST_RUNS:
                continue
            yield Outage(*key, Outcomes(), places[-1] + 1, "unknown")
        elif is_dead:
            yield Outage(*key, history[-1], places[since], _cause(last, link, workload))
        else:
            continue
        if not workload:
            down.add((link, target))


def _is_mostly_missing(own: Outcomes) -> bool:
    return own.failed > own.ok or bool(own.skipped and not own.ok)


def _is_alarming(now: Outcomes, before: Sequence[Outcomes], is_whole_target: bool) -> bool:
    ok, failed = sum(one.ok for one in before), sum(one.failed for one in before)
    if not now.ok and now.failed and is_whole_target:
        return True
    if not now.ok and ok and (now.failed > 1 or not now.failed or not failed):
        return True
    # A trial fails now and then on any host, so more than that must fail.
    usual = (failed + 1) / (ok + failed + 2)
    return bool(now.failed and bdtrc(now.failed - 1, now.failed + now.ok, usual) < _RISK)


def _cause(last: RunSummary, link: str, workload: str) -> Cause:
    bare = (last.outcomes.get((link, name, workload)) for name in last.vpns if last.is_direct(name))
    direct = next(bare, None)
    if not direct or not (direct.ok or direct.failed):
        return "unknown"
    return "link" if direct.failed > direct.ok else "vpn"
