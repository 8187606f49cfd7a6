import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from support.made_up import rounds, study, trial
from support.said import answer, concluded
from vpnbench.analysis.choice.cost import costs
from vpnbench.analysis.choice.needs import judge_needs
from vpnbench.analysis.conclusions import conclude
from vpnbench.analysis.questions import Prices
from vpnbench.report.as_json import to_json
from vpnbench.report.document import compose
from vpnbench.report.writers.markup import to_markdown

A, B, C = [100, 104, 97, 110, 102], [90, 95, 86, 99, 95], [80, 70, 95, 60, 85]


def only(trials, **questions):
    (comparison,) = study(trials, **questions).comparisons
    return comparison


def said(trials, **questions):
    made = study(trials, **questions)
    return answer(made)


def simulate(random, means, noise, count=5, drift=0.0, **names):
    """Shuffled rounds on a host whose speed drifts from trial to trial."""
    values = {name: [] for name in means}
    for number in range(count):
        for place, name in enumerate(random.permutation(list(means))):
            level = 1 + drift * (number + place / len(means)) / count
            values[name].append(means[name] * level * math.exp(random.normal(0, noise)))
    return rounds(**names, **values)


def test_with_drift_and_no_difference_at_most_one_analysis_in_twenty_has_a_false_verdict():
    random, tries, same = np.random.default_rng(1), 2000, {"a": 100, "b": 100, "c": 100}
    false = sum(
        any(pair.winner for pair in only(simulate(random, same, 0.08, drift=-0.4)).pairs)
        for _ in range(tries)
    )
    assert 0.01 < false / tries <= 0.05 + 2 * math.sqrt(0.05 * 0.95 / tries)


@pytest.mark.parametrize(
    ("gap", "noise", "verdict", "least"), [(0.2, 0.05, "a_better", 0.8), (0.01, 0.002, "equivalent", 0.99)]
)
def test_five_rounds_find_a_large_gap_and_call_a_small_one_equivalent(gap, noise, verdict, least):
    random, means = np.random.default_rng(3), {"a": 100 * (1 + gap), "b": 100, "c": 100}
    assert (
        np.mean([only(simulate(random, means, noise)).pairs[0].verdict == verdict for _ in range(500)])
        >= least
    )


@pytest.mark.parametrize(
    ("paired", "test"), [(True, stats.ttest_rel), (False, lambda *s: stats.ttest_ind(*s, equal_var=False))]
)
def test_the_interval_is_scipys_on_logs_and_bonferroni_corrected(paired, test):
    pair = only(rounds(paired=paired, a=A, b=B, c=C, direct=[900] * 5)).pairs[0]
    expected = test(np.log(A), np.log(B))
    assert pair.interval == pytest.approx(np.exp(expected.confidence_interval(1 - 0.05 / 3)))
    assert pair.p_adjusted == pytest.approx(expected.pvalue * 3)
    assert (pair.is_paired, pair.difference) == (paired, pytest.approx(9.6))


def test_cpu_goes_by_differences_and_lower_is_better():
    (pair,) = only(rounds("cpu", "cpu_s_per_gb", a=[-0.1, 0.2, 0.1], b=[3, 3.2, 2.9])).pairs
    assert (pair.scale, pair.verdict) == ("difference", "a_better")


@pytest.mark.parametrize("wide", [C, [20, 150, 85, 10, 170]])
def test_the_classical_tests_are_scipys_and_leave_direct_out(wide):
    comparison = only(rounds(a=A, b=B, c=wide, direct=[900, 910, 905, 899, 901]))
    assert (comparison.tests.anova.f, comparison.tests.anova.p) == pytest.approx(stats.f_oneway(A, B, wide))
    method, found = comparison.post_hoc
    assert method == ("Tukey" if wide is C else "Games-Howell")
    assert found["a", "b"] == pytest.approx(
        stats.tukey_hsd(A, B, wide, equal_var=wide is C).pvalue[0, 1], rel=1e-6
    )


def test_the_rounds_that_it_asks_for_usually_settle_it():
    noise = np.array([-1.26, -0.63, 0, 0.63, 1.26]) * 0.1
    (pair,) = only(rounds(a=100 * np.exp(0.1 + noise), b=[100] * 5)).pairs
    assert pair.verdict == "inconclusive"
    random, count = np.random.default_rng(4), 5 + pair.more_rounds
    again = (rounds(a=100 * np.exp(random.normal(0.1, 0.1, count)), b=[100] * count) for _ in range(400))
    assert 0.7 < np.mean([only(trials).pairs[0].verdict != "inconclusive" for trials in again]) < 0.92


def test_a_full_link_is_said_first_and_crowns_nobody():
    trials = rounds(wireguard=[91.5, 91.6, 91.5], openvpn=[92.0, 92.1, 92.1], direct=[95.6] * 3)
    (sentence,) = said(trials, margin=0.001)
    assert sentence.startswith("The link is the limit")
    assert not concluded(study(trials)).rankings["bulk"].is_firm


def test_unlike_parameters_and_settings_are_never_pooled():
    trials = [
        trial(number=n, metrics={"throughput_mbps": n}, parameters={"duration": 3 + n % 2}) for n in (1, 2, 3)
    ]
    assert [(c.scope.label, c.groups[0].mean.n) for c in study(trials).comparisons] == [
        ("tcp-up (duration=4)", 2),
        ("tcp-up (duration=3)", 1),
    ]
    trials = [trial(metrics={"throughput_mbps": 1}, settings=settings) for settings in ({}, {"mtu": 1280})]
    assert study(trials).targets == ["wireguard (mtu=unset)", "wireguard (mtu=1280)"]


def test_no_overhead_follows_from_a_nat_router():
    trials = rounds("latency", "rtt_mean_ms", a=A, direct=B)
    assert only(trials).overheads
    trials[-1].details["mtr_ends_at_router"] = "203.0.113.1"
    assert only(trials).overheads == []


def three_roles():
    return [
        *rounds(fast=[199, 200, 201], lean=[99, 100, 101]),
        *rounds("latency", "rtt_mean_ms", fast=[4, 4, 4], lean=[2, 2, 2]),
        *rounds("cpu", "cpu_s_per_gb", fast=[7.9, 8, 8.1], lean=[1.9, 2, 2.1]),
        *rounds("cpu", "wire_overhead_pct", fast=[10] * 3, lean=[5] * 3),
    ]


def test_the_index_and_its_weights():
    rankings = concluded(study(three_roles())).rankings
    # With no bare link, each one's cores are taken at its own rate.
    behind = 0.5 * math.log(100 / 200) - 0.3 * math.log(22 / 24) - 0.2 * math.log(1.025 / 1.2)
    standings = [(one.target, one.index) for one in rankings["default"].standings]
    assert standings == [("fast", 1), ("lean", pytest.approx(math.exp(behind)))]
    assert rankings["default"].is_firm
    assert rankings["small-device"].standings[1].index > standings[1][1]


@pytest.mark.parametrize(
    ("needs", "outcomes"),
    [
        ({"rate": 90}, ["enough", "enough"]),
        ({"rate": 99}, ["enough", "unclear"]),
        ({"rate": 150, "cpu": 9}, ["enough", "not enough"]),
        ({"rate": 90, "p99": 60}, ["unclear", "unclear"]),
    ],
)
def test_a_need_must_hold_over_the_whole_interval(needs, outcomes):
    assert [one.outcome for one in judge_needs(study(three_roles()).links[0], needs)] == outcomes


def test_cost():
    fast, lean = costs(
        study(three_roles()).links[0], Prices(160, core_per_month=25, per_gb=0.1, gb_per_month=1000)
    )
    # 160 Mbit/s is 0.02 GB/s.
    assert (fast.cores, fast.cpu_per_month, fast.traffic_per_month) == pytest.approx((0.16, 4, 110))
    assert (fast.is_beyond_measured, lean.is_beyond_measured) == (False, True)


AWKWARD = st.lists(st.sampled_from([0, 0, 1, 1, -1, 2.5, 1e-30, 1e30, 1e12 + 0.4]), max_size=4)


@settings(max_examples=60)
@given(
    AWKWARD,
    AWKWARD,
    AWKWARD,
    st.booleans(),
    st.sampled_from([("tcp-up", "throughput_mbps"), ("cpu", "cpu_s_per_gb")]),
)
def test_any_groups_get_words_and_never_nan(a, b, direct, paired, names):
    trials = [
        *rounds(*names, paired, a=a, b=b, direct=direct),
        trial("gone", workload=names[0], status="failed"),
    ]
    made = study(trials, needs={"rate": 1}, prices=Prices(10, 1, 1))
    assert all(link["answer"] for link in json.loads(to_json(conclude(made)))["links"])
    assert not {"nan", "inf", "xnan", "xinf"} & set(to_markdown(compose(conclude(made))).lower().split())
