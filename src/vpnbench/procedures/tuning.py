"""Search one VPN's settings. The search only names a candidate: picking the best of many noisy figures
flatters it, so its gain is measured afresh."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from vpnbench.analysis.derived import is_fragmenting, net_cpu
from vpnbench.errors import TrialError
from vpnbench.model.link import Link
from vpnbench.model.plan import Target, Workload
from vpnbench.model.trial import Trial
from vpnbench.procedures.bench import Measure
from vpnbench.tunnels.catalog import KINDS, tunnel_for
from vpnbench.tunnels.settings import CIPHER, DATA_PLANE, MSS, MTU
from vpnbench.workloads.catalog import WEIGHED

Changes = dict[str, Any]
GOALS = {role: WEIGHED[role].name for role in ("throughput", "latency", "cpu")}

TUNABLE = tuple(dict.fromkeys(one.name for kind in KINDS.values() for one in kind.settings if one.tries))
FINALISTS = 3
_WORTH_CONFIRMING = math.log(1.02)
_SCREENING_SHARE = 0.55
# Any queue is short if little passes through it.
_LEAST_THROUGHPUT = math.log(0.8)


@dataclass(frozen=True)
class Search:
    default: Target
    tried: int
    best: Target | None


def candidates(default: Target, is_userspace: bool, fixed: Collection[str]) -> Iterator[Changes]:
    """A lower MSS is a lower MTU by another name, so fixing the MTU fixes both."""
    kind = tunnel_for(default)
    taken = {*fixed, *default.settings, *([MSS.name] if MTU.name in fixed else [])}
    free = {
        setting.name: setting
        for setting in kind.settings
        if setting.name not in taken
        and (setting.only_for is None or (setting.only_for == "userspace") == is_userspace)
    }
    if is_userspace:
        free.pop(DATA_PLANE.name, None)
    for name, setting in free.items():
        yield from (
            {name: value} for value in setting.tries if name != CIPHER.name or value in kind.ciphers[1:]
        )
    yield from (dict(changes) for changes in kind.tuned_together if changes.keys() <= free.keys())


class Tuner:
    def __init__(
        self,
        measure: Measure,
        transfer: Workload,
        link: Link,
        goal: str,
        fixed: Collection[str],
        tell: Callable[[str], None],
    ) -> None:
        self._measure, self._transfer, self._link = measure, transfer, link
        self._goal, self._fixed, self._tell = goal, fixed, tell

    def search(self, default: Target, seconds: float) -> Search:
        started = time.monotonic()
        (first,) = self._measure([default], self._transfer, self._link, 1)
        if first.status != "ok":
            raise TrialError(first.reason)
        visit_s, workload = time.monotonic() - started, self._workload(first)
        is_userspace = any(end.data_plane == "userspace" for end in first.ends)
        kind = tunnel_for(default)
        idle = [s.name for s in kind.settings if all(kind.ignores(s, default, end) for end in first.ends)]
        if not (options := list(candidates(default, is_userspace, [*self._fixed, *idle]))):
            raise TrialError("--fix, the plan and its data plane leave no setting to try")

        def stage(name: str, some: Sequence[Changes], share: float) -> list[tuple[float, Changes]]:
            rounds = max(int((started + seconds - time.monotonic()) * share / visit_s / (len(some) + 1)), 1)
            settings = f"{len(some)} setting{'s' * (len(some) > 1)}"
            self._tell(f"{default.name}: {name} {settings} in {rounds} round{'s' * (rounds > 1)}")
            return self._ranked(default, some, workload, rounds)

        promising = [one for gain, one in stage("trying", options, _SCREENING_SHARE) if gain > 0]
        if not (tried := self._measured):
            raise TrialError(f"none of its {len(options)} other settings gave a figure here")
        # The better of two values for a key goes last, and so stands.
        combined = {key: value for changes in reversed(promising) for key, value in changes.items()}
        finalists = promising[:FINALISTS] + [combined] * (
            len(promising) > 1 and combined not in promising[:FINALISTS]
        )
        ranked = stage("looking closer at", finalists, 1) if finalists else []
        best = ranked[0][1] if ranked and ranked[0][0] > _WORTH_CONFIRMING else None
        return Search(default, tried, _changed(default, best, f"{default.name}-tuned") if best else None)

    def _workload(self, first: Trial) -> Workload:
        if self._goal != "cpu":
            return self._transfer
        rate = f"{first.metrics['throughput_mbps'] / 2:.3f}mbit"
        return self._transfer.model_copy(update={"name": "cpu", "kind": "cpu", "rate": rate})

    def _ranked(
        self, default: Target, some: Sequence[Changes], workload: Workload, rounds: int
    ) -> list[tuple[float, Changes]]:
        """The log of each one's gain, best first. One that cannot run, or ever fails, is out.

        So is one that fragments: that is quick in a clean lab, and many real paths drop fragments."""
        targets = [_changed(default, changes, f"candidate {number}") for number, changes in enumerate(some)]
        trials = self._measure([default, *targets], workload, self._link, rounds)
        metric, fragmenting = GOALS[self._goal], {trial.target for trial in trials if is_fragmenting(trial)}

        def level(target: Target, name: str) -> float:
            own = [trial.metrics for trial in trials if trial.target == target.name]
            values = [net_cpu(one) if name == GOALS["cpu"] else one.get(name, 0) for one in own]
            passed = [math.log(value) for value in values if value > 0]
            return fmean(passed) if passed and (target is default or len(passed) == rounds) else math.nan

        if math.isnan(level(default, metric)):
            reasons = (trial.reason for trial in trials if trial.target == default.name and trial.reason)
            raise TrialError(f"its default gave no figure to compare with: {next(reasons, metric)}")
        self._measured = sum(not math.isnan(level(target, metric)) for target in targets)
        sign = 1 if self._goal == "throughput" else -1
        gains = [
            (sign * (level(target, metric) - level(default, metric)), changes)
            for target, changes in zip(targets, some, strict=True)
            if level(target, "throughput_mbps") - level(default, "throughput_mbps") > _LEAST_THROUGHPUT
            and (target.name not in fragmenting or default.name in fragmenting)
        ]
        return sorted((one for one in gains if not math.isnan(one[0])), key=lambda one: -one[0])


def _changed(default: Target, changes: Changes, name: str) -> Target:
    return default.model_copy(update={"name": name, **changes})
