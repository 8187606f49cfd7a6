"""The recommendation: its simulated error rates, what it follows, and that every output tells one story."""

import json
import math
import re
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from scipy import stats

from support import made_up
from support.made_up import rounds, study, trial
from support.product import vpnbench
from support.said import because, concluded
from vpnbench.analysis.choice.cost import costs
from vpnbench.analysis.conclusions import conclude
from vpnbench.analysis.questions import READY_WEIGHTS, Prices
from vpnbench.report.as_json import to_json
from vpnbench.report.charts.choice import choice_chart
from vpnbench.report.charts.trials import Charts
from vpnbench.wording.names import value_of

TRIES = 1000
# 5%, and two standard errors of the simulation.
AT_MOST = 0.05 + 2 * math.sqrt(0.05 * 0.95 / TRIES)
KINDS = (("tcp-up", "throughput_mbps"), ("latency", "rtt_p50_ms"), ("cpu", "cpu_s_per_gb"))
WOBBLE = np.array([0.99, 1.004, 1.01, 0.996, 1])


def made(trials, **questions):
    return concluded(study(trials, **questions)).recommendation


def steady(**truths):
    """Each target has its throughput, latency and CPU cost, and a wobble of its own."""
    return [
        one
        for place, names in enumerate(KINDS)
        for one in rounds(
            *names, **{name: own[place] * np.roll(WOBBLE, n) for n, (name, own) in enumerate(truths.items())}
        )
    ]


def simulated(random, truths, count=5, paired=True):
    """A round's noise is shared, and the last target is twice as noisy as the others."""
    shared = random.normal(0, 0.1 * paired, count)
    noises = dict.fromkeys(truths, 0.05) | {list(truths)[-1]: 0.1}
    return [
        one
        for place, names in enumerate(KINDS[: len(truths["a"])])
        for one in rounds(
            *names,
            paired,
            **{
                name: own[place]
                * np.exp(shared + random.normal(-(noises[name] ** 2) / 2, noises[name], count))
                for name, own in truths.items()
            },
        )
    ]


@pytest.mark.parametrize(
    ("truths", "count", "paired"),
    [
        ({"a": (100, 20, 8), "b": (100, 20, 8), "c": (100, 20, 8)}, 10, True),
        # Each is best at something, and `a` only just wins.
        ({"a": (120, 20, 40), "b": (103, 20, 8), "c": (120, 30.8, 8)}, 5, True),
        ({"a": (120, 20, 40), "b": (103, 20, 8), "c": (120, 30.8, 8)}, 3, False),
        (dict.fromkeys("abcdef", (100,)), 4, True),
        ({"a": (104,), "b": (100,)}, 5, True),
    ],
    ids=["equal", "trade-offs", "three unpaired trials", "six VPNs", "a small lead"],
)
def test_the_best_is_seldom_ruled_out_and_the_bounds_cover(truths, count, paired):
    random, ruled_out, uncovered = np.random.default_rng(1), 0, np.zeros(len(truths["a"]))
    for _ in range(TRIES):
        found = made(simulated(random, truths, count, paired))
        assert sorted([found.choose, *found.contenders, *found.ruled_out]) == list(truths)
        ruled_out += "a" in found.ruled_out
        for place, (_, metric) in enumerate(KINDS[: len(uncovered)]):
            figures = [own[place] for own in truths.values()]
            best = min(figures) if place else max(figures)
            if metric in found.gives_up:
                uncovered[place] += abs(truths[found.choose][place] / best - 1) > found.gives_up[metric].share
    print(ruled_out / TRIES, uncovered / TRIES)
    assert ruled_out / TRIES <= AT_MOST
    assert uncovered.max() / TRIES <= AT_MOST


def test_it_rules_out_what_is_really_worse():
    random, truths = np.random.default_rng(2), {"a": (120, 20, 8), "b": (100, 20, 10), "c": (80, 20, 14)}
    found = [made(simulated(random, truths, 10)).ruled_out for _ in range(100)]
    assert found.count(["b", "c"]) >= 90


def test_the_bound_is_a_one_sided_t_bound_against_each_of_the_others():
    a, b, c = [100, 104, 97, 110, 102], [101, 99, 98, 104, 100], [50, 52, 49, 55, 50]
    expected = stats.ttest_rel(np.log(b), np.log(a), alternative="less").confidence_interval(0.95**0.5).high
    found = made(rounds(a=a, b=b, c=c))
    assert (found.choose, found.contenders, found.ruled_out) == ("a", ["b"], ["c"])
    assert found.gives_up["throughput_mbps"].share == pytest.approx(1 - math.exp(-expected))
    assert made(rounds(a=a, c=c)).gives_up["throughput_mbps"].share == 0


def test_idle_latency_goes_by_the_median_where_there_is_one():
    trials = [
        trial(name, n, "latency", {"rtt_p50_ms": median + n / 10, "rtt_mean_ms": mean + n % 2})
        for name, median, mean in (("stalled", 10, 40), ("slow", 20, 20))
        for n in (1, 2, 3)
    ]
    assert made(trials).choose == "stalled"
    for one in trials[:3]:
        del one.metrics["rtt_p50_ms"]
    assert (made(trials).choose, list(made(trials).gives_up)) == ("slow", ["rtt_mean_ms"])


TRADE_OFF = {"fast": (200, 200, 8), "lean": (100, 10, 2)}


@pytest.mark.parametrize(
    ("questions", "choice", "ruled_out", "words"),
    [
        ({}, "lean", ["fast"], "But it carried only 100 Mbit/s, against 200 Mbit/s for fast."),
        (
            {"weights": READY_WEIGHTS["bulk"]},
            "fast",
            ["lean"],
            "It carried 200 Mbit/s, twice as much as lean.",
        ),
        ({"needs": {"rate": 150}}, "fast", ["lean"], "the only VPN that clearly meets the needs"),
        ({"needs": {"rate": 100}}, "fast", [], "lean is still a contender"),
        ({"needs": {"rate": 200}}, "fast", ["lean"], "No VPN is sure to meet the needs"),
        ({"needs": {"rate": 300}}, None, ["lean", "fast"], "no VPN meets the needs"),
    ],
)
def test_it_follows_the_weights_and_the_needs(questions, choice, ruled_out, words):
    found = made(steady(**TRADE_OFF), **questions)
    assert (found.choose, found.ruled_out) == (choice, ruled_out)
    assert words in because(steady(**TRADE_OFF), **questions)


def test_only_one_trial_each_leaves_it_without_a_choice():
    assert "one trial each" in because(rounds(a=[1], b=[2]))
    assert made(rounds(a=[1, 2])).choose == "a"
    assert made(rounds("connect", "connect_ms", a=[90, 95, 99], b=[10, 12, 11])).ruled_out == ["a"]
    said = because(rounds(a=[1, 2], b=[2, 4]), weights={"cpu": 1})
    assert said.startswith("Choose b.") and "default weights are used" in said


def failing(target, *numbers):
    return [trial(target, number, status="failed") for number in numbers]


@pytest.mark.parametrize(
    ("trials", "reason"),
    [
        (rounds(a=[1], direct=[2]), "only a was measured, and one trial is too few"),
        ([*rounds(a=[1]), *failing("b", 1)], "only a was measured successfully (b failed)"),
        ([*rounds(a=[1]), *failing("direct", 1)], "only a was measured, and"),
        ([*rounds(direct=[1, 2]), *failing("a", 1, 2)], "no VPN was measured successfully"),
        ([*rounds(a=[1], b=[2]), *failing("a", 2), *failing("b", 2)], "too few trials succeeded"),
        ([*rounds(a=[1], b=[2]), *failing("c", 1)], "one trial each"),
    ],
)
def test_it_gives_the_true_reason_for_having_no_choice(trials, reason):
    assert f"There is no recommendation: {reason}" in because(trials)


def test_the_one_vpn_that_worked_is_not_said_to_be_the_only_one_measured():
    said = because([*rounds(a=[1, 2]), *failing("b", 1, 2)])
    assert said.startswith(
        "Choose a. It carried 1.50 Mbit/s. It is the only VPN that worked. b is ruled out."
    )


def test_sentences_give_sizes_in_units_and_exported_names_keep_their_bytes():
    trials = [
        trial(name, n, "file", {"transfer_s": seconds + n / 100}, parameters={"size": size})
        for size in (20_000, 10**7)
        for name, seconds in (("a", 1), ("b", 2))
        for n in (1, 2, 3)
    ]
    whole = study(trials)
    document = json.loads(to_json(conclude(whole)))
    said = " ".join(document["links"][0]["answer"])
    assert "file (size=20 kB)" in said and "file (size=10 MB)" in said
    assert [one["where"]["size"] for one in document["analyses"]] == ["20000", "10000000"]
    assert any("size=10000000" in chart.title for chart in Charts(whole, whole.links[0]).dots())
    assert value_of("size", "1400") == "1400"


def test_failed_trials_are_said_and_a_vpn_with_no_figure_takes_no_metric_from_the_others():
    trials = steady(a=(200, 20, 8), b=(100, 20, 8), broken=(300, 10, 2))
    for one in trials:
        if one.workload == "tcp-up" and (one.target == "broken" or (one.target, one.round) == ("a", 1)):
            one.status, one.metrics = "failed", {}
    found = made(trials)
    assert (found.choose, found.ruled_out) == ("a", ["broken"])
    assert "a failed 1 of its 15 trials, and is judged on the rest" in because(trials)


def test_loss_is_shown_and_counts_against_latency():
    trials = [
        trial(
            name,
            n,
            "latency",
            {"rtt_p50_ms": rtt + n / 10, "rtt_mean_ms": rtt, "loss_pct": loss + n % 2 * loss / 10},
        )
        for name, rtt, loss in (("lossy", 86, 12), ("whole", 87, 0))
        for n in (1, 2, 3, 4)
    ]
    text = vpnbench("export", made_up.save(made_up.run(trials), Path("run"))).stdout
    assert text.startswith("Choose whole")
    assert "Packets were lost on the idle path: lossy 13%" in text
    assert len(re.findall(r"^lossy .* 12\.6 ±", text, re.MULTILINE)) == 2


def test_a_vpn_with_only_a_ping_takes_no_metric_from_the_others():
    found = made([*steady(a=(100, 10, 50), b=(900, 12, 5)), *rounds("latency", "rtt_p50_ms", c=30 * WOBBLE)])
    assert (found.choose, found.contenders, found.ruled_out) == ("b", ["c"], ["a"])


def test_a_tables_own_loss_column_outweighs_a_little_speed_and_is_given_as_the_reason():
    lines = [f"a,{110 + n},{30 + n}\nb,{100 - n},0\n" for n in range(4)]
    Path("t.csv").write_text("vpn,throughput,Loss %\n" + "".join(lines))
    text = vpnbench("export", "t.csv").stdout
    assert text.startswith("Choose b. Its Loss % is 0, against 31.5 for a. But its throughput is 98.5")


def test_no_interval_is_drawn_below_zero():
    whole = study(rounds("latency", "rtt_p50_ms", a=[1, 9], b=[2, 3]))
    drawn = [
        *Charts(whole, whole.links[0]).dots(),
        choice_chart([concluded(whole)], {"a": "red", "b": "blue"}),
    ]
    lows = re.findall(r'low": (-?[\d.]+)', json.dumps([chart.spec for chart in drawn]))
    assert min(map(float, lows)) == 0


def test_the_index_the_verdicts_and_the_recommendation_agree():
    random = np.random.default_rng(3)
    for _ in range(20):
        truths = {name: tuple(random.uniform(1, 1.3, 3) * (100, 20, 8)) for name in "abc"}
        document = json.loads(to_json(conclude(study(simulated(random, truths, int(random.integers(2, 8)))))))
        (link,) = document["links"]
        found, ranking = link["recommendation"], link["rankings"]["default"]
        assert ranking["standings"][0]["target"] in [found["choose"], *found["tied"]]
        assert ranking["is_firm"] == (not found["contenders"])
        assert "no clear winner" not in json.dumps(link)
        for analysis, sentence in zip(document["analyses"], link["answer"], strict=True):
            has_winner = any(pair["verdict"].endswith("better") for pair in analysis["pairs"])
            assert has_winner == bool(re.search("is best|is better", sentence))


def test_a_tables_own_columns_get_a_recommendation():
    Path("t.csv").write_text(
        "vpn,Bandwidth (Gbit/s),Ping (us)\n" + "a,0.9,200\na,0.91,210\nb,0.5,100\nb,0.52,90\n" * 2
    )
    (link,) = json.loads(vpnbench("export", "t.csv", "--format", "json").stdout)["links"]
    found = link["recommendation"]
    assert (found["choose"], found["ruled_out"], found["gives_up"]["Bandwidth (Gbit/s)"]) == ("a", ["b"], 0)
    assert link["rankings"]["default"]["standings"][0]["scores"] == pytest.approx(
        {"throughput": 1, "latency": 20.095 / 20.205}
    )
    assert "vpnbench did not see" in found["holds_for"]


def test_the_cost_of_a_volume_has_a_total_with_its_margin():
    trials = [*steady(a=(200, 20, 8)), *rounds("cpu", "wire_overhead_pct", a=[9, 10, 11])]
    # 2,628 GB in 730 hours is 0.001 GB/s.
    (cost,) = costs(study(trials).links[0], Prices(None, core_per_month=1000, per_gb=0.1, gb_per_month=2628))
    assert (cost.cores, cost.total_per_month) == pytest.approx((0.008, 8 + 262.8 * 1.1))
    of_cpu = 8 * stats.t.ppf(0.975, 4) * stats.sem(WOBBLE)
    assert cost.total_per_month_margin == pytest.approx(of_cpu + 2.628 * stats.t.ppf(0.975, 2) / math.sqrt(3))


def test_the_cost_does_not_bill_what_a_flat_out_transfer_sends_twice():
    trials = [
        *rounds("tcp-up", "wire_overhead_pct", a=[14, 15]),
        *rounds("tcp-down", "wire_overhead_pct", a=[9, 9]),
    ]
    (cost,) = costs(study(trials).links[0], Prices(None, per_gb=0.1, gb_per_month=1000))
    assert cost.wire_overhead_pct == 9


@pytest.fixture
def asked():
    question = {"need": "rate=150mbit", "weights": "small-device", "cost": "volume=2TB,core=25"}
    return made_up.save(made_up.run(steady(**TRADE_OFF), question=question), Path("asked"))


def test_a_runs_question_stands_until_another_is_asked(asked):
    def choice(*flags):
        said = vpnbench("export", asked, "--format", "json", *flags).stdout
        return json.loads(said)["links"][0]["recommendation"]["choose"]

    assert (choice(), choice("--need", "none"), choice("--need", "cpu=9", "--weights", "bulk")) == (
        "fast",
        "lean",
        "fast",
    )
    text = vpnbench("export", asked).stdout
    assert "The needs are a rate of at least 150 Mbit/s" in text
    assert "Traffic is 2,000 GB of payload a month. A core costs 25 a month." in text

    other = made_up.run(steady(**TRADE_OFF), question={"need": "rate=5mbit"})
    other.info.run_id = "other"
    said = vpnbench("export", asked, made_up.save(other, Path("other")), status=2).stderr
    assert "different --need: rate=150mbit and rate=5mbit" in said


def test_the_markdown_and_the_workbook_open_with_page_one(asked):
    lines = vpnbench("export", asked, "--format", "md").stdout.split("\n\n")
    assert (lines[0], lines[1][:10], lines[2][:13]) == ("# Which VPN?", "2026-01-01", "**Choose fast")
    vpnbench("export", asked, "--out", "book.xlsx")
    book = openpyxl.load_workbook("book.xlsx")
    first = list(book.worksheets[0].values)
    assert (first[0][0], first[1][0][:10], first[2][0][:11]) == ("Which VPN?", "2026-01-01", "Choose fast")
    row = next(row for row in first if row[0] == "fast")
    assert row[1:4] == (
        "choose",
        pytest.approx(200),
        pytest.approx(200 * stats.t.ppf(0.975, 4) * stats.sem(WOBBLE)),
    )
    texts = {
        cell
        for sheet in book.worksheets[:-1]
        for row in sheet.values
        for cell in row
        if isinstance(cell, str)
    }
    assert [text for text in texts if re.match(r"[<x+-]?\d[\d.,]*( ±.*| \(.*| Tukey)?$", text)] == []
