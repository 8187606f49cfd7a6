"""Targets that the newest run could not measure. That takes no history to be an alarm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scipy.special import bdtrc

from vpnbench.analysis.trend.causes import Cause
from vpnbench.analysis.trend.normal import RECENT_RUNS
from vpnbench.analysis.trend.summary import Outcomes, RunSummary

_RISK = 0.0001


@dataclass(frozen=True)
class Outage:
    link: str
    target: str
    workload: str  # Empty for all of them.
    outcomes: Outcomes
    since: int  # The first of the runs in a row that had it.
    cause: Cause


def find_outages(runs: Sequence[RunSummary]) -> Iterator[Outage]:
    newest = runs[-1]
    down = set()
    for key in sorted(newest.outcomes, key=lambda key: bool(key[2])):
        link, target, workload = key
        if (link, target) in down or (newest.has_vpn and newest.is_direct(target)):
            continue
        history = [run.outcomes.get(key, Outcomes()) for run in runs]
        since = len(runs)
        while since and _is_mostly_missing(history[since - 1]):
            since -= 1
        if since < len(runs) and _is_alarming(history[-1], history[:since][-RECENT_RUNS:], not workload):
            if not workload:
                down.add((link, target))
            yield Outage(link, target, workload, history[-1], since, _cause(newest, link, workload))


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


def _cause(newest: RunSummary, link: str, workload: str) -> Cause:
    bare = (newest.outcomes.get((link, name, workload)) for name in newest.vpns if newest.is_direct(name))
    direct = next(bare, None)
    if not direct or not (direct.ok or direct.failed):
        return "unknown"
    return "link" if direct.failed > direct.ok else "vpn"
