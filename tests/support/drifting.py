"""Simulated histories of the default plan: three VPNs and `direct`, with drift between runs."""

from datetime import UTC, datetime, timedelta

import numpy as np

from vpnbench.analysis.trend.check import check_newest
from vpnbench.analysis.trend.summary import Key, Point, RunSummary
from vpnbench.workloads.catalog import METRICS

START = datetime(2026, 1, 1, tzinfo=UTC)
TARGETS = ("wireguard", "openvpn", "ipsec", "direct")
LEVELS = {
    ("tcp-up", "throughput_mbps"): 400,
    ("tcp-down", "throughput_mbps"): 400,
    ("latency", "rtt_p50_ms"): 30,
    ("cpu", "cpu_s_per_gb"): 20,
}
KEYS = [Key("wan", *what, target) for what in LEVELS for target in TARGETS]
KEYS.remove(Key("wan", "cpu", "cpu_s_per_gb", "direct"))
TRIALS, TRIAL_NOISE = 12, 0.03
DRIFTS = ("independent", "shared", "lingering", "daily", "uneven", "large", "wild")


def drift(kind, runs, rng, size=0.05):
    """For each run and figure, the logarithm of its true value over the usual one."""
    own = rng.standard_normal((runs, len(KEYS)))
    if kind == "shared":
        own = 0.9 * rng.standard_normal((runs, 1)) + 0.436 * own
    elif kind == "lingering":
        for run in range(1, runs):
            own[run] = 0.5 * own[run - 1] + 0.866 * own[run]
    elif kind == "daily":
        own = 0.707 * own + np.sin(2 * np.pi * (np.arange(runs) / 24 + rng.random()))[:, None]
    elif kind == "uneven":
        own *= [2.4 if key.target == "openvpn" else 0.6 for key in KEYS]
    elif kind == "large":
        own *= 3
    elif kind == "wild":
        own = 0.775 * rng.standard_t(5, own.shape)
    return size * own


def checked(logs, rng, threshold=0.1):
    levels = np.exp(logs) * [LEVELS[key[1:3]] for key in KEYS]
    trials = levels[..., None] * (1 + TRIAL_NOISE * rng.standard_normal((*logs.shape, TRIALS)))
    means, errors = trials.mean(axis=2).tolist(), (trials.std(axis=2, ddof=1) / TRIALS**0.5).tolist()
    is_higher = [METRICS[key.metric].better == "higher" for key in KEYS]
    bests = np.where(is_higher, trials.max(axis=2), trials.min(axis=2)).tolist()
    runs = [
        RunSummary(
            run_id=f"run{number}",
            started=START + timedelta(hours=number),
            kind=("ssh", "host-to-host"),
            machines=(),
            links=("wan",),
            vpns={name: name for name in TARGETS},
            points={
                key: Point(METRICS[key.metric], key.workload, mean, error, best, {}, None)
                for key, mean, error, best in zip(KEYS, *own, strict=True)
            },
            outcomes={},
        )
        for number, own in enumerate(zip(means, errors, bests, strict=True))
    ]
    return check_newest(runs, threshold)


def false_alarms(kind, earlier, checks, rng):
    return np.mean([checked(drift(kind, earlier + 1, rng), rng).status == "alarm" for _ in range(checks)])


def caught(factors, earlier, checks, rng):
    """How often the last check names WireGuard's upload, whose latest runs are multiplied by the factors."""

    def is_caught():
        logs = drift("independent", earlier + len(factors), rng)
        logs[earlier:, 0] += np.log(factors)
        return any(one.figure.key == KEYS[0] for one in checked(logs, rng).regressions)

    return np.mean([is_caught() for _ in range(checks)])
