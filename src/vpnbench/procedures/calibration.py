"""Measure what is known beforehand, the way that every run measures, and compare."""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

import numpy as np
import scipy
from scipy.special import stdtrit

from vpnbench.analysis.groups import Group
from vpnbench.analysis.statistics.verdict import POWER, judge
from vpnbench.errors import RefusalError
from vpnbench.model.link import ETHERNET_HEADER, PLAIN_LINK, TCP_HEADERS, Link
from vpnbench.model.plan import AUTO, DIRECT_TARGET, Target, Workload
from vpnbench.model.run import ALPHA
from vpnbench.model.trial import Trial
from vpnbench.procedures.bench import Bench
from vpnbench.testbeds.lab import Lab
from vpnbench.tunnels.catalog import tunnel_for
from vpnbench.workloads.catalog import METRICS

_RATE_MBPS, _LOSS_PCT, _DELAY_MS, _LOAD_PCT = 50, 5, 40, 70
_SURENESS = 0.999
_REPEATS, _RATE_ROUNDS = 3, 5
_PAIRS_OF_THREE = 3
_SLICING_SHARE = 0.03
_WAKING_PCT = (10, 60)
# It keeps its own CPU clock at a share of the wall clock, in bursts that are out of step with the tick.
_BURNER = """
import sys, time
share, began, used = float(sys.argv[1]), time.monotonic(), time.process_time()
while True:
    while time.process_time() - used < share * (time.monotonic() - began):
        for _ in range(20000): pass
    time.sleep(0.0237)
"""
# Like a VPN on a slow line, it works a little and sleeps. It is in step with the tick, so a sampled account
# misses it or counts it whole. What a wake-up costs is not known, and is the same in both loads.
_WAKER = """
import sys, time
share, period = float(sys.argv[1]), 0.001
while True:
    time.sleep(period - time.monotonic() % period)
    until = time.monotonic() + share * period
    while time.monotonic() < until: pass
"""


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Literal["ok", "miss", "skipped"]
    unit: str = ""
    expected: float | None = None
    measured: float | None = None
    allowed: tuple[float, float] | None = None
    note: str = ""


def within(
    name: str, unit: str, expected: float, measured: float, allowed: tuple[float, float], note: str = ""
) -> Check:
    outcome: Literal["ok", "miss"] = "ok" if allowed[0] <= measured <= allowed[1] else "miss"
    return Check(name, outcome, unit, expected, measured, allowed, note)


def _around(value: float, share: float) -> tuple[float, float]:
    return value * (1 - share), value * (1 + share)


def _failure(name: str, trials: Sequence[Trial]) -> Check | None:
    return next((Check(name, "miss", note=trial.reason) for trial in trials if trial.status != "ok"), None)


def _median(trials: Sequence[Trial], metric: str) -> float:
    return median(trial.metrics[metric] for trial in trials)


class Calibration:
    def __init__(self, lab: Lab, vpns: Sequence[Target], transfer: Workload, rounds: int) -> None:
        """`transfer` and `rounds` are for the noise floor, which belongs to trials of one length."""
        self._lab, self._measure = lab, Bench(lab).measure
        self._vpns, self._transfer, self._rounds = vpns, transfer, rounds

    def rate(self) -> Iterator[Check]:
        link = Link.model_validate(f"rate={_RATE_MBPS}mbit")
        if skipped := self._unsupported("throughput", link):
            yield skipped
            return
        # In rounds: while a hypervisor stalls the machine, the link itself falls short of its rate.
        targets = (*self._vpns, DIRECT_TARGET)
        measured = self._measure(targets, _timed("tcp-up", 2), link, _RATE_ROUNDS)
        for target in targets:
            name, trials = f"throughput, {target.name}", [t for t in measured if t.target == target.name]
            if failure := _failure(name, trials):
                yield failure
                continue
            end = trials[0].ends[-1]
            assert end.mtu
            frame = end.mtu + tunnel_for(target).added_bytes(end) + ETHERNET_HEADER
            allowed = _RATE_MBPS * (end.mtu - TCP_HEADERS) / frame
            yield within(name, "Mbit/s", allowed, _median(trials, "throughput_mbps"), _around(allowed, 0.01))

    def loss(self) -> Iterator[Check]:
        link, share = Link.model_validate(f"loss={_LOSS_PCT}%"), _LOSS_PCT / 100
        if skipped := self._unsupported("loss", link):
            yield skipped
            return
        datagrams = Workload(name="udp", kind="udp", warmup=1, duration=3, rate="10mbit", size=228)
        # A round trip meets the loss twice.
        for name, workload, chance in (
            ("UDP", datagrams, share),
            ("mtr", _timed("latency", 10), 1 - (1 - share) ** 2),
        ):
            (trial,) = self._measure([DIRECT_TARGET], workload, link, 1)
            if failure := _failure(f"loss, {name}", [trial]):
                yield failure
                continue
            metrics, lost = trial.metrics, trial.metrics["loss_pct"]
            count = round(
                metrics.get("probes") or metrics["packets_per_s"] * workload.duration / (1 - lost / 100)
            )
            low, high = (
                100 * float(end) / count for end in scipy.stats.binom.interval(_SURENESS, count, chance)
            )
            yield within(f"loss, {name}", "%", 100 * chance, lost, (low, high))

    def delay(self) -> Iterator[Check]:
        link, name = Link.model_validate(f"delay={_DELAY_MS}ms"), "delay, round trip"
        if skipped := self._unsupported(name, link):
            yield skipped
            return
        bare, delayed = (
            self._measure([DIRECT_TARGET], _timed("latency", 2), one, 1)[0] for one in (PLAIN_LINK, link)
        )
        yield _failure(name, [bare, delayed]) or within(
            name,
            "ms",
            2 * _DELAY_MS,
            delayed.metrics["rtt_p50_ms"] - bare.metrics["rtt_p50_ms"],
            _around(2 * _DELAY_MS, 0.05),
        )

    def cpu(self) -> Iterator[Check]:
        """As in a run, the cost is the host's busy time less that of a trial beside it."""
        yield self._load("CPU load", _BURNER, 0, _LOAD_PCT)
        yield self._load("CPU load, waking 1000 times a second", _WAKER, *_WAKING_PCT)

    def _load(self, name: str, program: str, least_pct: int, most_pct: int) -> Check:
        trials: dict[int, list[Trial]] = {least_pct: [], most_pct: []}
        for _ in range(_REPEATS):
            for pct, own in trials.items():
                with self._lab.router.start(sys.executable, "-I", "-c", program, str(pct / 100)):
                    own += self._measure([DIRECT_TARGET], _timed("latency", 3), PLAIN_LINK, 1)
        known, (light, heavy) = most_pct - least_pct, trials.values()
        return _failure(name, light + heavy) or within(
            name,
            "% of a core",
            known,
            _median(heavy, "hub_cpu_pct") - _median(light, "hub_cpu_pct"),
            _around(known, 0.05),
        )

    def slices(self) -> Iterator[Check]:
        """Sliced trials of one VPN under two names, in alternation with whole ones."""
        for link, rounds in (
            (PLAIN_LINK, self._rounds),
            (Link.model_validate(f"rate={_RATE_MBPS}mbit"), _REPEATS),
        ):
            name = f"sliced against whole trials, {link.name}"
            if skipped := self._unsupported(name, link):
                yield skipped
                continue
            whole = _timed("tcp-up", max(2 * self._transfer.duration, 1))
            sides = [
                (
                    self._measure(self._twins, self._transfer, link, 1, AUTO),
                    self._measure(self._vpns[:1], whole, link, 1),
                )
                for _ in range(rounds)
            ]
            if failure := _failure(name, [trial for pair in sides for side in pair for trial in side]):
                yield failure
                continue
            logs = [math.log(_median(a, "throughput_mbps") / _median(b, "throughput_mbps")) for a, b in sides]
            error = float(np.std(logs, ddof=1)) / math.sqrt(rounds)
            # Behind a rate limit there is next to no noise to allow for.
            reach = _SLICING_SHARE + link.is_plain * float(stdtrit(rounds - 1, (1 + _SURENESS) / 2)) * error
            yield within(name, "ratio", 1, math.exp(np.mean(logs)), (math.exp(-reach), math.exp(reach)))

    @property
    def _twins(self) -> list[Target]:
        return [self._vpns[0], self._vpns[0].model_copy(update={"name": "twin"})]

    def noise(self) -> Iterator[Check]:
        twins = self._twins
        name, trials = (
            f"{twins[0].name} against itself",
            self._measure(twins, self._transfer, PLAIN_LINK, self._rounds, AUTO),
        )
        if failure := _failure(name, trials):
            yield failure
            return
        a, b = (_group(twin.name, trials) for twin in twins)
        pair = judge(a, b, METRICS["throughput_mbps"], 0, round(ALPHA / (1 - _SURENESS)))
        assert pair.interval
        spread, reach = float(np.std(np.log(a.values / b.values), ddof=1)), pair.interval[1] / pair.estimate
        plans = ", ".join(f"{detectable(spread, rounds):.0%} with {rounds} rounds" for rounds in (5, 10, 30))
        note = (
            f"Noise floor: two trials of one target, {self._transfer.duration:g} s each, "
            f"differ by {spread:.1%} (sd). "
            f"Among three VPNs, a plan finds a difference in throughput four times in five if it is {plans}."
        )
        yield within(name, "ratio", 1, pair.estimate, (1 / reach, reach), note)

    def _unsupported(self, name: str, link: Link) -> Check | None:
        try:
            self._lab.check_link(link)
        except RefusalError as refusal:
            return Check(name, "skipped", note=refusal.cause)
        return None


def detectable(spread: float, rounds: int) -> float:
    """The least ratio, less 1, that a verdict finds four times in five, given the sd of paired log ratios."""
    reach = stdtrit(rounds - 1, 1 - ALPHA / _PAIRS_OF_THREE / 2) + stdtrit(rounds - 1, POWER)
    return math.expm1(float(reach) * spread / math.sqrt(rounds))


def _timed(kind: str, duration: float) -> Workload:
    return Workload(name=kind, kind=kind, warmup=1, duration=duration)


def _group(name: str, trials: Sequence[Trial]) -> Group:
    own = [trial for trial in trials if trial.target == name]
    return Group(name, own, np.array([trial.metrics["throughput_mbps"] for trial in own]))
