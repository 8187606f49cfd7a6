"""What a line sustains, from made-up transfers, and what follows from it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import made_up
from support.product import vpnbench
from support.said import answer, warnings
from vpnbench.analysis.choice.needs import judge_needs
from vpnbench.analysis.questions import Questions
from vpnbench.analysis.study import Study
from vpnbench.model.line import Sustained, tail_of
from vpnbench.model.source import Source


@given(st.floats(1, 1000), st.floats(1.3, 20), st.floats(0, 14), st.randoms())
def test_the_rate_after_a_burst_is_found(mbps, factor, burst_s, noise):
    def arrived(seconds):
        # A look finds the count up to 10 ms late or early.
        flowed_s = seconds + (factor - 1) * min(seconds, burst_s) + noise.uniform(-0.01, 0.01)
        return round(mbps * 125_000 * flowed_s)

    assert tail_of([(step / 2, arrived(step / 2)) for step in range(41)]).mbps == pytest.approx(
        mbps, rel=0.02
    )


def test_a_dip_in_the_middle_is_no_fall():
    tail = tail_of([(second, 125_000 * (second - (second > 10))) for second in range(31)])
    assert (tail.has_fallen, tail.seconds) == (False, 30)


def behind(sustained_mbps, **of_direct):
    trials = made_up.rounds(wireguard=[90, 91, 92], openvpn=[91, 90, 92], direct=[95, 95.1, 94.9])
    for trial in trials:
        trial.metrics |= of_direct if trial.is_direct else {"wire_overhead_pct": 9.2}
    line = Sustained(link="unshaped", direction="up", throughput_mbps=sustained_mbps, lasted_s=21)
    return made_up.run(trials, sustained=[line])


def study_of(run):
    return Study([Source("made up", run.trials, info=run.info)], run.trials, Questions())


@pytest.mark.parametrize(("need", "outcome"), [(40, "enough"), (45.8, "unclear"), (47, "not enough")])
def test_needs_go_by_the_sustained_rate_less_the_vpns_headers(need, outcome):
    assert set(outcomes(behind(47.82), need).values()) == {outcome}


def outcomes(run, need):
    return {one.target: one.outcome for one in judge_needs(study_of(run).links[0], {"rate": need})}


def test_no_rate_is_enough_on_a_line_whose_transfer_failed():
    assert set(outcomes(behind(None), 40).values()) == {"unclear"}
    assert set(outcomes(behind(None), 200).values()) == {"not enough"}


@pytest.mark.parametrize(
    ("sustained", "thread_pct", "need", "expected", "is_burst"),
    [
        (45, 10, 40, ("enough", "enough"), True),
        (45, 10, 60, ("not enough", "not enough"), True),
        (90, 10, 60, ("enough", "enough"), False),
        (90, 10, 200, ("not enough", "unclear"), False),
        (70, 99, 80, ("unclear", "unclear"), False),
    ],
)
def test_a_transfer_through_a_vpn_proves_only_its_own_rate(sustained, thread_pct, need, expected, is_burst):
    trials = made_up.rounds(wireguard=[90, 91, 92], openvpn=[300, 301, 302])
    for trial in trials:
        trial.metrics |= {"wire_overhead_pct": 9.2, "hub_thread_pct": thread_pct}
    line = Sustained(link="unshaped", direction="up", through="wireguard", throughput_mbps=sustained)
    run = made_up.run(trials, sustained=[line])
    assert tuple(outcomes(run, need).values()) == expected
    study = study_of(run)
    assert ("burst" in {caveat.kind for caveat in warnings(study)}) == is_burst
    (link,) = study.links
    rate = link.fullness(link.of_role("throughput")[0]).rate_mbps
    assert rate == (pytest.approx(sustained * 1.092) if is_burst else None)


def test_the_answer_does_not_give_a_bursts_rate_as_the_links():
    study = study_of(behind(47.82))
    assert answer(study)[0].endswith("fills it in tcp-up, and it sustains 47.8 Mbit/s up.")


@pytest.mark.parametrize(
    ("sustained", "core_pct", "is_burst"), [(94, 10, False), (70, 10, True), (70, 99, False), (30, 99, True)]
)
def test_a_burst_is_claimed_only_where_busy_hosts_cannot_explain_the_gap(sustained, core_pct, is_burst):
    study = study_of(behind(sustained, hub_core_pct=core_pct))
    assert ("burst" in {caveat.kind for caveat in warnings(study)}) == is_burst


def test_a_steady_line_is_on_page_one_and_in_the_json(tmp_path):
    folder = made_up.save(behind(95.2), tmp_path / "run")
    assert "With no VPN, the line sustained 95.2 Mbit/s up for 21 s." in vpnbench("export", folder).stdout
    (link,) = json.loads(vpnbench("export", folder, "--format", "json").stdout)["links"]
    assert link["line"] == {"up_mbps": 95.2, "down_mbps": None}


@pytest.mark.parametrize("given", ["-1", "2h", "long"])
def test_a_wrong_line_time_is_named(given):
    assert "--line-time" in vpnbench("--dry-run", f"--line-time={given}", status=2).stderr
