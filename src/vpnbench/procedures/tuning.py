"""Search one VPN's settings. The search only names a candidate: picking the best of many noisy figures
flatters it, so its gain is measured afresh."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from vpnbench.errors import TrialError
from vpnbench.model.link import Link
from vpnbench.model.plan import FIT, Target, Workload
from vpnbench.model.trial import Trial
from vpnbench.procedures.bench import Measure
from vpnbench.tunnels.catalog import tunnel_for

Changes = dict[str, Any]
GOALS = {"throughput": "throughput_mbps", "latency": "rtt_mean_ms", "cpu": "cpu_s_per_gb"}

_BUFFER = 4 * 2**20  # The kernel cuts it to net.core.rmem_max, which stays as it is.
# Nothing here weakens security: ChaCha20-Poly1305 has the default's 256-bit key, and AES-128 has not.
_EVERYWHERE: tuple[Changes, ...] = (
    {"mtu": FIT},
    {"mtu": 1280},
    {"mtu": 9000},
    {"mss": 1200},
    {"cipher": "ChaCha20-Poly1305"},
)
_IN_USERSPACE: tuple[Changes, ...] = (
    {"queue_length": 100},
    {"queue_length": 5000},
    {"socket_buffer": 65_536},
    {"socket_buffer": _BUFFER},
    # Neither helps much while the other still drops.
    {"socket_buffer": _BUFFER, "queue_length": 5000},
    {"fast_io": True},
    {"threads": 1},
)
_IN_KERNEL: tuple[Changes, ...] = ({"data_plane": "userspace"},)
KEYS = tuple(dict.fromkeys(key for changes in (*_EVERYWHERE, *_IN_USERSPACE, *_IN_KERNEL) for key in changes))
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
    free = kind.settings.keys() - {*fixed, *default.settings, *(["mss"] if "mtu" in fixed else [])}
    for changes in (*_EVERYWHERE, *(_IN_USERSPACE if is_userspace else _IN_KERNEL)):
        if changes.keys() <= free and changes.get("cipher", "") in ("", *kind.ciphers[1:]):
            yield changes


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
        started, self._tried = time.monotonic(), set[str]()
        (first,) = self._measure([default], self._transfer, self._link, 1)
        if first.status != "ok":
            raise TrialError(first.reason)
        visit_s, workload = time.monotonic() - started, self._workload(first)
        is_userspace = any(end.data_plane == "userspace" for end in first.ends)
        options = list(candidates(default, is_userspace, self._fixed))

        def stage(name: str, some: Sequence[Changes], share: float) -> list[tuple[float, Changes]]:
            rounds = max(int((started + seconds - time.monotonic()) * share / visit_s / (len(some) + 1)), 1)
            settings = f"{len(some)} setting{'s' * (len(some) > 1)}"
            self._tell(f"{default.name}: {name} {settings} in {rounds} round{'s' * (rounds > 1)}")
            return self._ranked(default, some, workload, rounds)

        promising = (
            [one for gain, one in stage("trying", options, _SCREENING_SHARE) if gain > 0] if options else []
        )
        # The better of two values for a key goes last, and so stands.
        combined = {key: value for changes in reversed(promising) for key, value in changes.items()}
        finalists = promising[:FINALISTS] + [combined] * (
            len(promising) > 1 and combined not in promising[:FINALISTS]
        )
        ranked = stage("looking closer at", finalists, 1) if finalists else []
        best = ranked[0][1] if ranked and ranked[0][0] > _WORTH_CONFIRMING else None
        return Search(
            default, len(self._tried), _changed(default, best, f"{default.name}-tuned") if best else None
        )

    def _workload(self, first: Trial) -> Workload:
        if self._goal != "cpu":
            return self._transfer
        rate = f"{first.metrics['throughput_mbps'] / 2:.3f}mbit"
        return self._transfer.model_copy(update={"name": "cpu", "kind": "cpu", "rate": rate})

    def _ranked(
        self, default: Target, some: Sequence[Changes], workload: Workload, rounds: int
    ) -> list[tuple[float, Changes]]:
        """The log of each one's gain, best first. One that cannot run, or ever fails, is out."""
        targets = [_changed(default, changes, f"candidate {number}") for number, changes in enumerate(some)]
        trials = self._measure([default, *targets], workload, self._link, rounds)
        metric = "host_cpu_s_per_gb" if self._goal == "cpu" else GOALS[self._goal]

        def level(target: Target, name: str) -> float:
            values = [trial.metrics.get(name, 0) for trial in trials if trial.target == target.name]
            passed = [math.log(value) for value in values if value > 0]
            return fmean(passed) if passed and (target is default or len(passed) == rounds) else math.nan

        if math.isnan(level(default, metric)):
            reasons = (trial.reason for trial in trials if trial.target == default.name and trial.reason)
            raise TrialError(f"its default gave no figure to compare with: {next(reasons, metric)}")
        self._tried |= {
            repr(changes)
            for target, changes in zip(targets, some, strict=True)
            if not math.isnan(level(target, metric))
        }
        sign = 1 if self._goal == "throughput" else -1
        gains = [
            (sign * (level(target, metric) - level(default, metric)), changes)
            for target, changes in zip(targets, some, strict=True)
            if level(target, "throughput_mbps") - level(default, "throughput_mbps") > _LEAST_THROUGHPUT
        ]
        return sorted((one for one in gains if not math.isnan(one[0])), key=lambda one: -one[0])


def _changed(default: Target, changes: Changes, name: str) -> Target:
    return default.model_copy(update={"name": name, **changes})
