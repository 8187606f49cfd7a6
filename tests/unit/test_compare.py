"""The gate of `compare --fail-beyond`."""

import json
import re
from pathlib import Path

import pytest

from support import made_up
from support.made_up import rounds
from support.product import vpnbench

STEADY = [100, 102, 99, 101, 100, 98, 103, 100, 101, 99]


def gate(old, new, status, *flags):
    folders = [made_up.save(made_up.run(trials), Path(name)) for name, trials in (("old", old), ("new", new))]
    done = vpnbench("compare", *folders, "--fail-beyond", "10%", *flags, status=status)
    return done.stdout + done.stderr


def turned(trials, status, target, count):
    for trial in [trial for trial in trials if trial.target == target][:count]:
        trial.status, trial.metrics, trial.reason = status, {}, "it hung"
    return trials


def both():
    return rounds(a=STEADY, b=STEADY)


@pytest.mark.parametrize(
    ("new", "said"),
    [
        (rounds(a=STEADY), "b, Throughput, tcp-up (missing)"),
        (turned(both(), "skipped", "b", 10), "b, Throughput, tcp-up (skipped)"),
    ],
    ids=["missing", "skipped"],
)
def test_it_does_not_pass_a_vpn_that_it_did_not_measure(new, said):
    assert f"the new run did not measure {said}" in gate(both(), new, 2)
    vpnbench("compare", "old", "new", "--fail-beyond", "10%", "--where", "target=a")
    vpnbench("compare", "old", "new")


def test_it_does_not_pass_a_workload_that_it_did_not_measure():
    assert "Mean idle latency (missing)" in gate(
        [*both(), *rounds("latency", "rtt_mean_ms", a=STEADY)], both(), 2
    )


@pytest.mark.parametrize(("trials", "failed", "status"), [(10, 7, 1), (10, 10, 1), (10, 1, 0), (5, 3, 2)])
def test_a_target_that_now_fails_often(trials, failed, status):
    old, new = (rounds(a=STEADY[:trials], b=STEADY[:trials]) for _ in range(2))
    said = gate(old, turned(new, "failed", "b", failed), status)
    assert f"b now fails {failed} of {trials} trials, and failed 0 of {trials}" in said


def test_a_few_failures_in_each_workload_add_up():
    def run(failed):
        kinds = ("tcp-up", "tcp-down", "tcp-bidir")
        return [
            trial for kind in kinds for trial in turned(rounds(kind, a=STEADY[:5]), "failed", "a", failed)
        ]

    assert "Regression: a now fails 6 of 15 trials" in gate(run(0), run(2), 1)


def latency(metric, values):
    trials = rounds("latency", "rtt_mean_ms", a=STEADY[: len(values)])
    for trial, value in zip(trials, values, strict=True):
        trial.metrics[metric] = value
    return trials


@pytest.mark.parametrize(
    ("metric", "old", "new", "status"),
    [
        ("loss_pct", [0] * 5, [12, 11.7, 12.5, 11, 13], 1),
        ("loss_pct", [0] * 3, [3, 25, 8], 1),
        ("loss_pct", [0] * 2, [3, 25], 2),
        ("loss_pct", [0] * 3, [0, 20, 16], 2),
        ("loss_pct", [0] * 5, [0, 0, 1.7, 0, 0], 0),
        ("loss_pct", [5, 6, 4], [6.5, 7, 9], 0),
        ("jitter_ms", [1, 1.1, 0.9, 1], [4, 4.4, 3.8, 4.1], 1),
        ("jitter_ms", [1, 1.1, 0.9], [2, 30, 6], 2),
        ("jitter_ms", [0.020, 0.021, 0.019, 0.020], [0.040, 0.041, 0.039, 0.042], 0),
    ],
)
def test_loss_and_jitter(metric, old, new, status):
    said = gate(latency(metric, old), latency(metric, new), status)
    assert bool(re.search(r"Regression: a, (Loss|Jitter), latency", said)) == (status == 1)
    assert bool(re.search(r"^(Loss|Jitter), latency +a ", said, re.MULTILINE)) or not status


def test_it_does_not_pass_loss_that_it_did_not_measure():
    said = gate(latency("loss_pct", [0] * 5), rounds("latency", "rtt_mean_ms", a=STEADY[:5]), 2)
    assert "did not measure a, Loss, latency (missing)" in said


@pytest.mark.parametrize(
    ("metric", "new", "status"),
    [
        ("throughput_mbps", [5, 20, 10], 2),
        ("throughput_mbps", [101, 5, 6], 2),
        ("throughput_mbps", [85, 60], 2),
        ("throughput_mbps", [101, 70, 80], 0),
        ("throughput_mbps", [300, 900, 2000], 0),
        ("rtt_mean_ms", [300, 900, 2000], 2),
        ("rtt_mean_ms", [5, 20, 10], 0),
    ],
)
def test_a_collapse_too_erratic_for_the_test_does_not_pass(metric, new, status):
    kind = "latency" if metric == "rtt_mean_ms" else "tcp-up"
    old, new = ([*rounds(kind, metric, a=own, b=STEADY[:3], c=STEADY[:3])] for own in (STEADY[:3], new))
    said = gate(old, new, status, "--format", "json")
    document, _ = json.JSONDecoder().raw_decode(said)
    assert document["changes"][0]["change"] == "inconclusive"
    assert (document["regressions"], document["passes"]) == ([], status == 0)
    assert ("too few trials to be sure: a, " in said) == (status == 2)


@pytest.mark.parametrize(
    ("rate", "scale", "status", "said"),
    [
        (180, 3, 1, "Regression: a, CPU"),
        (222, 3, 1, "Regression: a, CPU"),
        (180, 1.02, 0, ""),
        (270, 0.8, 0, "is not compared"),
        (270, 1, 2, "cannot be compared"),
        (180, 1.15, 2, "was sent at a lower rate, which may be why"),
        (120, 3, 2, "cannot be compared: it was sent at 200 Mbit/s, and now at 120"),
    ],
)
def test_cpu_cost_is_gated_although_the_pilots_differ(rate, scale, status, said):
    def run(rate, scale):
        paced = rounds("cpu", "cpu_s_per_gb", a=[scale * cost for cost in (10, 10.2, 9.9)])
        return [*both(), *(trial.model_copy(update={"parameters": {"rate_mbps": rate}}) for trial in paced)]

    assert said in gate(run(200, 1), run(rate, scale), status)
