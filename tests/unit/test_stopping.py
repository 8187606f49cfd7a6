"""Runs that stop early or are extended: where they look, and that their intervals hold all the same."""

import json
import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from support import made_up
from support.product import FIXTURES, vpnbench
from support.said import study_of_folder
from support.simulated import CASES, STALLS, Truth, error_rates, stopping_run
from vpnbench.analysis.conclusions import conclude
from vpnbench.analysis.questions import Questions
from vpnbench.model.run import Precision, Run
from vpnbench.operations.measuring.stopping import extend
from vpnbench.report.html import build_report
from vpnbench.runner.planning.looks import looks_up_to
from vpnbench.store.reader import read_run

TRIES = 300
SLACK = 2 * math.sqrt(0.05 * 0.95 / TRIES)  # The simulation's own error.
LINE, NOISE = CASES["all fill the line"]


def stopped(truths=LINE, **options):
    return stopping_run(np.random.default_rng(0), truths, NOISE, **options)


def extended(run, rounds=None, precision=None):
    extend(run, SimpleNamespace(rounds=rounds, precision=precision, questions=Questions()))
    return [(look.round, look.risk) for look in run.info.looks]


@pytest.mark.parametrize("stalls", [0, STALLS])
@pytest.mark.parametrize("case", CASES)
def test_a_run_that_stops_early_seldom_rules_out_the_best_and_its_intervals_cover(case, stalls):
    found = error_rates(case, TRIES, stalls)
    assert found["the best is ruled out"] <= 0.05
    assert min(found["bounds"], found["ratios"], found["steady means"]) >= 0.95 - SLACK
    assert case == "a close call" or found["wireguard is chosen"] >= 0.95 - SLACK
    if not stalls:
        assert found["rounds"] > 5 if case in ("a close call", "equal and noisy") else found["rounds"] < 4


def test_precision_covers_a_mean_that_rare_stalls_lower():
    assert error_rates("all fill the line", 40, STALLS, precision=0.05)["means"] >= 0.93
    assert stopped(precision=0.05).info.plan.rounds == 12


@pytest.mark.parametrize(("first", "last"), [(3, 12), (3, 4), (12, 10_000), (7, 7)])
def test_the_looks_share_five_percent(first, last):
    looks = looks_up_to(last, first)
    assert (looks[0].round, looks[-1].round) == (first, last)
    assert sum(look.risk for look in looks) == pytest.approx(0.05, abs=1e-5)


def test_a_need_that_is_open_keeps_it_going_and_one_that_rounds_cannot_decide_does_not():
    made = [
        stopped(need=need).info.plan.rounds
        for need in ("rate=20mbit", "rate=45.8mbit", "rate=1gbit", "mos=4")
    ]
    assert made == [3, 12, 3, 3]


def test_a_stopped_run_is_whole_and_its_table_has_the_same_intervals():
    run = stopped()
    folder = made_up.save(run, Path("run"))
    vpnbench("export", folder, "--out", "trials.csv")
    stored, table = (
        json.loads(vpnbench("export", one, "--format", "json").stdout) for one in (folder, "trials.csv")
    )
    rates = [
        t.metrics["throughput_mbps"] for t in run.trials if (t.target, t.workload) == ("openvpn", "tcp-up")
    ]
    for document in (stored, table):
        group = next(one for one in document["analyses"][0]["groups"] if one["name"] == "openvpn")
        assert group["ci95"] == pytest.approx(stats.t.interval(0.975, 2, np.mean(rates), stats.sem(rates)))
    assert stored["warnings"] == []
    assert "The result was settled after 3 rounds." in vpnbench("export", folder).stdout
    # A part of the run need not settle anything.
    part = vpnbench("export", folder, "--where", "round=1", "--where", "workload=tcp-up").stdout
    assert "has only 3 rounds" in part and "was settled" not in part


def test_an_extension_takes_the_risk_that_is_left_or_says_that_it_has_less_confidence():
    early, whole = stopped(), stopped(stop_early=False)
    assert extended(early, 8) == [(3, 0.025), (8, 0.025)]
    assert extended(whole, 24) == [(12, 0.05), (24, 0.01)]
    assert not early.info.plan.stop_early
    said = [
        vpnbench("export", made_up.save(run, Path(name))).stdout
        for name, run in {"a": early, "b": whole}.items()
    ]
    assert "With 95% confidence" in said[0] and "extended" not in said[0]
    assert "With 94% confidence" in said[1] and "extended after round 12" in said[1]
    assert "95% confidence" not in said[1] and "was settled after" not in "".join(said)


def test_extending_until_a_difference_shows_stays_under_the_stated_risk():
    random, false, tries = np.random.default_rng(4), 0, 1000
    for _ in range(tries):
        a, b = np.exp(random.normal(0, 0.2, (2, 20)))
        trials = made_up.rounds(a=a, b=b)
        for trial in trials:
            trial.details = {"risk": 0.01} if trial.round > 10 else {}
        looked_at = (made_up.study([t for t in trials if t.round <= n]) for n in (10, 20))
        false += any(one.comparisons[0].pairs[0].winner for one in looked_at)
    assert false / tries <= 0.06 + 2 * math.sqrt(0.06 * 0.94 / tries)


def test_precision_extends_only_a_run_that_lacks_it():
    def asked(share):
        return Precision(share=share, least_rounds=3, budget_s=3600)

    assert extended(stopped(stop_early=False), precision=asked(0.1)) == []
    run = stopped(stop_early=False)
    looks = extended(run, precision=asked(0.001))
    assert (looks[0], looks[1][0], looks[-1][0]) == ((12, 0.05), 24, run.info.plan.rounds)
    assert (run.info.risk, run.info.finished) == (0.06, None)


def test_a_released_run_that_precision_extended_opens_and_can_be_extended_again():
    folder = FIXTURES / "format-1-extended"
    said = vpnbench("export", folder).stdout
    assert "Both VPNs fill the link, at 18.3 to 18.4 Mbit/s. Either will do; WireGuard is" in said
    page = build_report(conclude(study_of_folder(folder))).html
    assert "lines show 90% confidence" in page and "its 90% confidence" in page and "a 90% confidence" in page
    assert "With 90% confidence" in said and "extended after round 2," in said
    assert extended(read_run(folder), 8) == [(2, 0.05), (5, 0.05), (8, 0.01)]


@pytest.mark.parametrize(
    ("flags", "last_words"),
    [
        ((), "as soon as the choice is settled, and checks that after round 3, then 4, then 6, then 9."),
        (
            ("--precision", "5%"),
            "as soon as its results are within ±5%, and checks that after round 12, then 18,",
        ),
    ],
)
def test_a_dry_run_says_where_it_looks_unless_the_rounds_are_given(flags, last_words):
    assert last_words in vpnbench("--dry-run", *flags).stdout
    assert "as soon as" not in vpnbench("--dry-run", "--rounds", 12).stdout


def test_a_lone_vpn_stops_only_once_its_rate_is_known():
    random, lone = np.random.default_rng(0), {"wireguard": Truth(600, 600)}
    assert [stopping_run(random, lone, noise).info.plan.rounds for noise in (0.005, 0.3)] == [3, 12]


def test_an_interrupted_run_takes_fewer_rounds_than_its_most_and_a_plain_resume_is_no_look():
    run = stopped(need="rate=45.8mbit")
    run = Run(run.info, [trial for trial in run.trials if trial.round <= 5])
    run.info.plan = run.info.plan.model_copy(update={"stop_early": True})
    folder = made_up.save(run, Path("run"))
    assert "checks that after round 6, then 9." in vpnbench("--resume", folder, "--dry-run").stdout
    said = vpnbench("--resume", folder, "--rounds", 8, "--dry-run").stdout
    assert "48 trials" in said and "as soon as" not in said

    run.info.looks, run.info.precision = [], Precision(share=0.05, least_rounds=12, budget_s=3600)
    assert extended(run)[0] == (12, 0.025)
    assert (run.info.risk, run.info.extended_from) == (0.05, [])
