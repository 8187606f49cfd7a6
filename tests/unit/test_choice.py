"""The choice: runs whose answer is plain, the properties that hold for every run, and how it is said."""

import csv
import json
import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from support import made_up
from support.made_up import rounds, study, study_of_run
from support.product import SHARED, needs_shared, vpnbench
from support.said import because, concluded
from support.simulated import Truth, one_round
from vpnbench.analysis.conclusions import conclude
from vpnbench.analysis.questions import READY_WEIGHTS, Prices
from vpnbench.model.trial import STALLED
from vpnbench.report.html import build_report
from vpnbench.wording import recommendation as wording

NAMES = ("wireguard", "openvpn", "ipsec", "nebula")
LINE = Truth(46, 46)
SEEDS = range(40)


def run_of(count=12, seed=0, noise=0.005, **truths):
    random = np.random.default_rng(seed)
    return [trial for number in range(1, count + 1) for trial in one_round(random, number, truths, noise)]


def choice(trials, **questions):
    return concluded(study(trials, **questions)).recommendation


def failing(trials, target, numbers, workloads=None, **fields):
    def fails(trial):
        return (
            trial.target == target
            and trial.round in numbers
            and trial.workload in (workloads or [trial.workload])
        )

    return [
        t.model_copy(update={"status": "failed", "metrics": {}, **fields}) if fails(t) else t for t in trials
    ]


def any_truth(random):
    mbps, idle_ms = 10 ** random.uniform(1, 3.5), 10 ** random.uniform(-1, 2)
    cpu = 10 ** random.uniform(-1, 2)
    return Truth(mbps, mbps * random.uniform(0.5, 2), idle_ms, idle_ms + random.uniform(1, 200), cpu, 0.3)


def any_run(seed):
    """Its VPNs are near each other, so that small things decide."""
    random = np.random.default_rng(seed)
    base = any_truth(random)
    truths = {name: Truth(*(base * random.uniform(0.8, 1.25, len(base)))) for name in NAMES[:3]}
    trials = run_of(int(random.integers(2, 13)), seed, 0.05, **truths, nebula=any_truth(random))
    return trials, random


@needs_shared
def test_every_shared_run_gets_its_choice():
    with (SHARED / "choices/expected.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) >= 10
    for row in rows:
        (link,) = json.loads(vpnbench("export", SHARED / "choices" / row["file"], "--format", "json").stdout)[
            "links"
        ]
        found = link["recommendation"]
        assert (found["choose"], found["tie"]) == (row["choose"], row["tie"] == "true"), row
        assert found["settled"]


@pytest.mark.parametrize("seed", SEEDS)
def test_one_that_fails_clearly_more_often_is_not_chosen_however_fast_it_is(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(4, 13))
    trials = run_of(count, seed, wireguard=Truth(9000, 9000, 1, 1, 0.1), openvpn=any_truth(random))
    numbers = random.choice(
        range(1, count + 1), random.integers(max(-(-count // 4), 2), count + 1), replace=False
    )
    assert choice(failing(trials, "wireguard", numbers)).choose == "openvpn"
    assert choice(failing(trials, "wireguard", numbers, ["cpu"])).choose == "wireguard"


def test_a_dead_round_counts_for_more_than_one_failed_trial():
    trials = failing(run_of(wireguard=Truth(90, 90), openvpn=LINE), "wireguard", range(11))
    assert choice(failing(trials, "openvpn", range(9), ["latency"])).choose == "openvpn"


def test_a_stalled_host_leaves_a_need_met_also_in_a_table_of_trials():
    reason = "delivered 20 of 23 Mbit/s, under 95%, while a busy host stalled it for 0.30 s"
    trials = run_of(wireguard=Truth(900, 900), openvpn=LINE)
    stalled = failing(trials, "wireguard", range(9), ["cpu"], details={STALLED: 0.3}, reason=reason)
    vpnbench("export", made_up.save(made_up.run(stalled), Path("run")), "--out", "trials.csv")
    for source in ("run", "trials.csv"):
        assert vpnbench("export", source, "--need", "cpu=10").stdout.startswith("Choose WireGuard.")


def test_one_failure_does_not_outweigh_speed_but_breaks_a_tie_and_settles_nothing():
    fast = choice(failing(run_of(3, wireguard=Truth(900, 900), openvpn=LINE), "wireguard", [2]))
    assert (fast.choose, fast.contenders, fast.is_settled) == ("wireguard", ["openvpn"], False)
    said = because(failing(run_of(4, wireguard=LINE, openvpn=LINE), "wireguard", [2]))
    assert "Either will do; OpenVPN failed less often." in said


def test_failures_that_all_share_seldom_rule_out_the_best():
    ruled_out, trials = 0, run_of(wireguard=Truth(900, 900), openvpn=LINE, ipsec=LINE)
    for seed in range(300):
        random, own = np.random.default_rng(seed), trials
        for name in NAMES[:3]:
            own = failing(own, name, 1 + np.flatnonzero(random.random(12) < 0.15))
        ruled_out += "wireguard" in choice(own).ruled_out
    assert ruled_out <= 0.05 * 300


@pytest.mark.parametrize("seed", SEEDS)
def test_no_third_vpn_changes_the_gap_between_two(seed):
    trials, random = any_run(seed)
    # With or without the bare link, and with a figure that only some have.
    left_out = [("nebula", "cpu"), ("nebula", "tcp-down"), ("openvpn", "latency")][seed % 3]
    trials = [t for t in trials if (t.target, t.workload) != left_out and not (seed % 2 and t.is_direct)]
    weights = READY_WEIGHTS[random.choice(["default", "bulk"])]
    whole = choice(trials, weights=weights).ranking
    for pair in combinations(NAMES, 2):
        alone = choice([t for t in trials if t.target in (*pair, "direct")], weights=weights).ranking
        gap, by_itself = whole.gaps[pair], alone.gaps[pair]
        assert gap.size / gap.margin == pytest.approx(by_itself.size / by_itself.margin)


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_makes_up_for_a_direction_that_collapsed(seed):
    random = np.random.default_rng(seed)
    sound = Truth(*random.uniform(100, 900, 2), 30, 80, 20)
    lame = sound._replace(idle_ms=20, loaded_ms=40, cpu=5)
    fast, slow = 30 * max(sound[:2]), min(sound[:2]) / 10
    lame = lame._replace(up=fast, down=slow) if seed % 2 else lame._replace(up=slow, down=fast)
    trials = run_of(5, seed, direct=Truth(fast, fast), wireguard=lame, openvpn=sound)
    assert choice(trials).ruled_out == ["wireguard"]


def test_a_vpn_rules_out_no_other_with_a_direction_that_was_not_measured():
    trials = run_of(wireguard=LINE, openvpn=Truth(900, 900))
    said = because([t for t in trials if (t.target, t.workload) != ("openvpn", "tcp-down")])
    assert " Mbit/s up, 20 times as much" in said and "WireGuard is still a contender" in said
    assert "OpenVPN is judged without figures that it lacks: Throughput, tcp-down" in said


@pytest.mark.parametrize(
    ("wireguard", "openvpn", "chosen", "is_tie"),
    [
        ((0.9, 1), (0.1, 0.2), "wireguard", True),
        ((70, 90), (20, 40), "openvpn", False),
        ((20, 200), (20, 40), "openvpn", False),
        ((301, 320), (298, 316), "wireguard", True),
    ],
)
def test_latency_counts_as_it_is_felt(wireguard, openvpn, chosen, is_tie):
    found = choice(run_of(wireguard=Truth(46, 46, *wireguard), openvpn=Truth(46, 46, *openvpn)))
    assert (found.choose, found.is_tie) == (chosen, is_tie)


@pytest.mark.parametrize(
    ("mbps", "questions", "chosen"),
    [
        (40, {}, "wireguard"),
        (900, {}, "ipsec"),
        (900, {"needs": {"rate": 20}}, "wireguard"),
        (900, {"prices": Prices(20)}, "wireguard"),
        (40, {"prices": Prices(900)}, "ipsec"),
    ],
)
def test_cpu_counts_as_cores_at_the_users_rate(mbps, questions, chosen):
    trials = run_of(wireguard=Truth(mbps, mbps, cpu=20), ipsec=Truth(mbps, mbps, cpu=3))
    assert choice(trials, **questions).choose == chosen


def test_a_cost_that_cannot_be_told_from_zero_still_counts():
    trials = [t for t in run_of(5, wireguard=Truth(920, 920), ipsec=Truth(900, 900)) if t.workload != "cpu"]
    trials += rounds("cpu", "cpu_s_per_gb", wireguard=[20, 21, 19, 20, 20], ipsec=[-1, 1, 0, 2, -1])
    assert because(trials).startswith("Choose IPsec. It would need 0.02")
    assert choice(trials).ruled_out == ["wireguard"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_tie_names_the_simplest_in_every_rerun_and_whatever_the_order(seed):
    names = np.random.default_rng(seed).permutation(NAMES[seed % 2 :])
    found = choice(run_of(4, seed, **{str(name): LINE._replace(cpu_noise=0.4) for name in names}))
    assert (found.choose, len(found.best), found.ruled_out) == (NAMES[seed % 2], len(names), [])


def test_a_tie_knows_a_vpn_by_the_name_that_a_table_gives_it():
    assert choice(run_of(**{"IPsec": LINE, "a": LINE, "wg0": LINE, "OpenVPN (UDP)": LINE})).choose == "wg0"
    assert "a comes first by name" in because(run_of(b=LINE, a=LINE))


def test_one_stalled_trial_neither_decides_nor_settles():
    trials = run_of(6, wireguard=LINE, openvpn=LINE)
    next(t for t in trials if t.target == "wireguard").metrics["throughput_mbps"] = 2
    found = choice(trials)
    assert (found.choose, found.is_tie, found.is_settled) == ("wireguard", True, False)


@pytest.mark.parametrize(
    ("truths", "opening"),
    [
        (
            {"ipsec": Truth(45.6, 45.6), "openvpn": LINE, "wireguard": Truth(45.8, 45.8)},
            "All three VPNs fill your line, at 45.6 to 46.0 Mbit/s. "
            "Any of them will do; WireGuard is the simplest to run.",
        ),
        (
            {
                "ipsec": Truth(46, 46, cpu=60, cpu_noise=0),
                "openvpn": LINE,
                "wireguard": LINE._replace(cpu_noise=0),
            },
            "All three VPNs fill your line, at 46.0 Mbit/s. WireGuard and OpenVPN tie. Either will do; "
            "WireGuard is the simplest to run. "
            "It would need 0.036 cores at 47.8 Mbit/s, against 0.36 for IPsec.",
        ),
        (
            {"openvpn": Truth(14, 46), "wireguard": Truth(14, 46)},
            "Both VPNs fill your line, at 14.0 Mbit/s up and 46.0 Mbit/s down. Either will do;",
        ),
        (
            {"openvpn": Truth(620, 620), "wireguard": Truth(3100, 3100)},
            "Choose WireGuard. It carried 3.1 Gbit/s, five times as much as OpenVPN. With 95% confidence,",
        ),
        (
            {
                "openvpn": Truth(640, 640, cpu=1, cpu_noise=0),
                "wireguard": Truth(900, 900, cpu=12.5, cpu_noise=0),
            },
            "The two VPNs come out level. Either will do; WireGuard is the simplest to run. "
            "It carried 900 Mbit/s, 41% more than OpenVPN. But it would need 1.5 cores at 936 Mbit/s,",
        ),
    ],
)
def test_it_is_said_with_the_figures_that_decided(truths, opening):
    assert because(run_of(noise=1e-5, **truths)).startswith(opening)


@pytest.mark.parametrize("seed", SEEDS)
def test_its_sentences_are_short(seed):
    trials, random = any_run(seed)
    trials = failing(trials, "ipsec", range(seed % 5))
    said = because(trials, needs={"rate": random.uniform(10, 900)} if seed % 3 else {})
    assert max(len(sentence.split()) for sentence in re.split(r"\. ", said)) <= 27, said


def test_one_vpn_gets_its_share_of_the_line_and_no_choice():
    trials = [*rounds(wg0=[9, 9.1, 8.9], direct=[48] * 3), *rounds("tcp-down", wg0=[46] * 3, direct=[48] * 3)]
    folder = made_up.save(made_up.run(trials, site={"spoke": "me@office", "hub": "root@cloud"}), Path("run"))
    text = vpnbench("export", folder).stdout
    assert text.startswith(
        "wg0 gets 19% of your line up and 96% down: 9.00 of 48.0 Mbit/s and 46.0 of 48.0 Mbit/s."
    )
    assert "From office (spoke) to cloud (hub), over a line of 48.0 Mbit/s" in text
    assert not re.search("Choose wg0|wg0 +choose", text)


def test_it_says_when_the_bare_link_misses_a_need_too():
    trials = run_of(wireguard=LINE, openvpn=LINE)
    assert "The bare link misses the needs too: rate in tcp-down is 47.8" in because(
        trials, needs={"rate": 80}
    )
    assert "bare link" not in because(trials, needs={"rate": 47})


def test_page_one_has_latency_under_load_and_each_links_doubts():
    near = run_of(wireguard=Truth(46, 46, loaded_ms=400), openvpn=LINE)
    text = vpnbench("export", made_up.save(made_up.run(near), Path("run"))).stdout
    assert re.search(r"loaded ms.*\nwireguard +ruled out .* (39|40)\d ±", text, re.DOTALL)

    far = [t.model_copy(update={"link": "far"}) for t in failing(near, "openvpn", range(13))]
    conclusions = conclude(study_of_run(made_up.run([*near, *far])))
    assert (
        wording.sentences(conclusions.links[1])[0]
        == "Choose WireGuard. It gets 96% of the link: 45.9 of 47.7 Mbit/s. It is the only VPN that worked."
    )
    first_page = (
        build_report(conclusions).html.partition('<section class="first">')[2].partition("</section>")[0]
    )
    assert re.search(r"Link far\..*failed.*openvpn 48 of 48", first_page)


@pytest.mark.parametrize(
    ("workloads", "details"), [(["latency"], {}), (["tcp-up", "tcp-down"], {STALLED: 1})]
)
def test_a_vpn_that_a_few_failures_leave_unranked_keeps_the_run_going(workloads, details):
    trials = run_of(3, wireguard=Truth(900, 900), openvpn=Truth(650, 650), ipsec=LINE)
    found = choice(failing(trials, "wireguard", [1, 2], workloads, details=details))
    assert (found.contenders, found.is_settled) == (["wireguard"], False)
