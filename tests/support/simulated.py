"""Runs of the default plan whose truth is known, and which stop by the product's own rule."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from support import made_up
from vpnbench.analysis.conclusions import conclude
from vpnbench.analysis.questions import Questions
from vpnbench.model.run import Precision
from vpnbench.model.trial import RISK
from vpnbench.operations.measuring.stopping import ends_after
from vpnbench.runner.planning.looks import planned_looks, risk_at

ROUNDS, PRECISION_ROUNDS = 12, 150  # The plan's, and what the usual budget allows in the lab.
STALLS, STALLED_SHARE = 0.05, 0.2  # One transfer in twenty gets a fifth of its rate.


class Truth(NamedTuple):
    up: float
    down: float
    idle_ms: float = 20
    loaded_ms: float = 40
    cpu: float = 6
    cpu_noise: float = 0.02


# In each case the first is the best. The figure is the noise of a transfer.
CASES = {
    "a clear winner": (
        {"wireguard": Truth(900, 900), "openvpn": Truth(650, 650), "ipsec": Truth(600, 600)},
        0.04,
    ),
    "all fill the line": (
        {"openvpn": Truth(46, 46), "wireguard": Truth(45.8, 45.8), "ipsec": Truth(45.6, 45.6)},
        0.005,
    ),
    "all fill it, and CPU is noisy": (
        {name: Truth(46, 46, 40, 68, 50, 0.3) for name in ("openvpn", "ipsec", "wireguard")},
        0.005,
    ),
    "equal and noisy": (dict.fromkeys(("ipsec", "openvpn", "wireguard"), Truth(600, 600)), 0.15),
    "a close call": (
        {"ipsec": Truth(630, 630), "wireguard": Truth(600, 600), "openvpn": Truth(590, 590)},
        0.05,
    ),
}


def one_round(random, number, truths, noise=0.005, stalls=0, **fields):
    """A round's own noise is shared by its trials."""
    shared, trials = random.normal(1, noise / 2), []

    def about(value, spread):
        return value * math.exp(random.normal(-(spread**2) / 2, spread))

    def add(name, workload, **metrics):
        trials.append(made_up.trial(name, number, workload, metrics, **fields))

    bare = Truth(*(1.04 * max(truth[way] for truth in truths.values()) for way in (0, 1)))
    for name, truth in ({"direct": bare} | truths).items():
        for workload, mbps in (("tcp-up", truth.up), ("tcp-down", truth.down)):
            rate = about(shared * mbps, noise) * (STALLED_SHARE if random.random() < stalls else 1)
            add(name, workload, throughput_mbps=rate, rtt_p50_ms=about(truth.loaded_ms, 0.03))
        add(name, "latency", rtt_p50_ms=about(truth.idle_ms, 0.01))
        cost = {"cpu_s_per_gb": about(truth.cpu, truth.cpu_noise)}
        add(name, "cpu", **({} if name == "direct" else cost))
    return trials


def stopping_run(random, truths, noise, stalls=0, precision=None, stop_early=True, **questions):
    run = made_up.run(one_round(random, 1, truths, noise, stalls))
    info = run.info
    most = PRECISION_ROUNDS if precision else ROUNDS
    info.plan = info.plan.model_copy(update={"rounds": most, "stop_early": stop_early})
    info.precision = precision and Precision(share=precision, least_rounds=ROUNDS, budget_s=3600)
    info.looks, info.question = planned_looks(info), questions
    for number in range(2, most + 1):
        run.trials.extend(
            one_round(random, number, truths, noise, stalls, details={RISK: risk_at(info, number)})
        )
        if ends_after(run, Questions(), number):
            break
    return run


def error_rates(case, tries, stalls=0, **options):
    """The share of runs, or of intervals, in which each thing happened."""
    (truths, noise), random = CASES[case], np.random.default_rng(1)
    seen, of = Counter(), Counter()

    def count(what, has_happened):
        seen[what] += has_happened
        of[what] += 1

    for _ in range(tries):
        run = stopping_run(random, truths, noise, stalls, **options)
        found = conclude(made_up.study_of_run(run)).links[0].recommendation
        count("rounds", run.info.plan.rounds)
        count("the best is ruled out", next(iter(truths)) in found.ruled_out)
        count("wireguard is chosen", found.choose == "wireguard")
        lost = 1 - truths[found.choose].up / max(truth.up for truth in truths.values())
        count("bounds", lost <= found.gives_up["throughput_mbps"].share)
        for one in found.link.of_role("throughput"):
            count(
                "ratios",
                all(p.interval[0] <= truths[p.a].up / truths[p.b].up <= p.interval[1] for p in one.pairs),
            )
            for group in one.rivals:
                (low, high), steady = group.mean.interval, truths[group.name].up
                count("steady means", low <= steady <= high)
                count("means", low <= steady * (1 - stalls * (1 - STALLED_SHARE)) <= high)
    return {what: seen[what] / of[what] for what in of}
