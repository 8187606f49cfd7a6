"""What is both a caveat on a run and a finding on one result. Each has one rule, for whichever trials it is
given, and `share` is how many of them show it."""

from collections.abc import Iterator, Sequence

import scipy

from vpnbench.analysis.findings.fullness import Fullness, is_relayed, is_rising
from vpnbench.analysis.groups import Group, as_number
from vpnbench.analysis.observation import Observation
from vpnbench.model.plan import OWN
from vpnbench.model.run import ALPHA
from vpnbench.model.trial import Trial
from vpnbench.tunnels.catalog import kind_of

# Noise matters once it is this share of a core, and of the trial's own use.
_NOISE_PCT = 10
_DRIFT_SHARE, _FEWEST_ROUNDS = 0.1, 4


def seen_in(
    code: str, some: Sequence[Trial], trials: Sequence[Trial], **facts: object
) -> Iterator[Observation]:
    if some:
        counts = {"count": len(some), "total": len(trials), "share": len(some) / len(trials)}
        yield Observation(code, targets={trial.target for trial in some}, **counts, **facts)


def fallback(trials: Sequence[Trial]) -> Iterator[Observation]:
    def fallen_ends(trial: Trial) -> list[str]:
        is_left_to_us = trial.vpn != OWN and "data_plane" not in trial.settings
        return [end.node for end in trial.ends if is_left_to_us and kind_of(trial.vpn).is_fallback(end)]

    fallen = list(filter(fallen_ends, trials))
    return seen_in("userspace", fallen, trials, nodes=fallen and fallen_ends(fallen[0])[:2])


def disturbed(code: str, metric: str, trials: Sequence[Trial]) -> Iterator[Observation]:
    def is_noisy(trial: Trial) -> bool:
        # /proc counts in hundredths of a second, so each slice's time may be off by one.
        error = (trial.slices or 0) / duration if (duration := trial.number("duration")) else 0
        least = max(_NOISE_PCT, trial.metrics.get("hub_cpu_pct", 0) * _NOISE_PCT / 100)
        return trial.metrics.get(metric, 0) - error > least

    noisy = list(filter(is_noisy, trials))
    return seen_in(code, noisy, trials, worst=max((trial.metrics[metric] for trial in noisy), default=0))


def steal(trials: Sequence[Trial]) -> Iterator[Observation]:
    return disturbed("steal", "steal_pct", trials)


def relay(trials: Sequence[Trial]) -> Iterator[Observation]:
    relayed = list(filter(is_relayed, trials))
    yield from seen_in("relay.ours", [trial for trial in relayed if trial.vpn != OWN], trials)
    yield from seen_in("relay.own", [trial for trial in relayed if trial.vpn == OWN], trials)


def drift(trials: Sequence[Trial]) -> Iterator[Observation]:
    """The largest trend in the bare link's throughput over one run's rounds."""
    baselines: dict[tuple[str, str], dict[int, float]] = {}
    for trial in trials:
        if trial.is_direct and trial.round and (rate := trial.metrics.get("throughput_mbps")):
            baselines.setdefault((trial.link, trial.workload), {})[trial.round] = rate
    if changes := [(change, key[1]) for key, own in baselines.items() if (change := _trend(own))]:
        change, workload = max(changes, key=lambda one: abs(one[0]))
        yield Observation("drift", workload=workload, change=change)


def _trend(by_round: dict[int, float]) -> float | None:
    """The fitted change over the run as a share of its start, if it is both large and significant."""
    rounds, rates = list(by_round), list(by_round.values())
    if len(rounds) < _FEWEST_ROUNDS:
        return None
    line = scipy.stats.linregress(rounds, rates)
    span, start = max(rounds) - min(rounds), line.intercept + line.slope * min(rounds)
    change = float(line.slope * span / max(start, min(rates)))
    return change if abs(change) > _DRIFT_SHARE and line.pvalue < ALPHA else None


def ramp(groups: Sequence[Group]) -> Iterator[Observation]:
    if rising := list(filter(is_rising, groups)):
        most = max(group.typical("rise_pct") for group in rising)
        yield Observation("ramp", targets={group.name for group in rising}, rise_pct=most)


def one_stream(transfers: Sequence[Fullness]) -> Iterator[Observation]:
    if shortfalls := [
        (one.comparison.scope, group, several)
        for one in transfers
        if (several := one.several) and one.needs_several and (group := one.comparison.group(several.target))
        if _streams(group) < several.streams
    ]:
        most = max(_streams(group) for _, group, _ in shortfalls)
        yield Observation("one_stream", shortfalls=shortfalls, streams=most if most > 1 else None)


def _streams(group: Group) -> float:
    return as_number(group.trials[0].parameters.get("streams"))
