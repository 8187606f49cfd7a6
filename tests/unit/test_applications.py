"""The E-model against the standard, a call's figures, and applications in needs and the recommendation."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import made_up
from support.product import vpnbench
from vpnbench.analysis.choice.recommendation import recommend
from vpnbench.analysis.questions import READY_WEIGHTS
from vpnbench.errors import TrialError
from vpnbench.model.formulas.e_model import burst_ratio, mos, rating
from vpnbench.wording.applications import in_use
from vpnbench.workloads.applications.call import judge_call
from vpnbench.workloads.tools.irtt_report import Exchange


def test_the_defaults_give_the_standards_rating():
    """G.107, clause 7.7."""
    assert round(rating(0, 0), 1) == 93.2
    assert round(mos(rating(0, 0)), 2) == 4.41


@pytest.mark.parametrize(
    ("r", "score"), [(90, 4.34), (80, 4.03), (70, 3.60), (60, 3.10), (50, 2.58), (-5, 1), (120, 4.5)]
)
def test_ratings_become_the_standards_scores(r, score):
    """G.107, annex B and its table B.1."""
    assert mos(r) == pytest.approx(score, abs=0.0061)


@pytest.mark.parametrize("delay_ms", range(0, 351, 25))
def test_delay_costs_what_the_published_fit_of_the_standard_says(delay_ms):
    """Cole and Rosenbluth's two straight lines, which cut the curve's bend."""
    fitted = 0.024 * delay_ms + 0.11 * max(delay_ms - 177.3, 0)
    assert rating(0, 0) - rating(delay_ms, 0) == pytest.approx(fitted, abs=1.3)


@pytest.mark.parametrize(("loss_pct", "ratio", "cost"), [(1, 1, 3.64), (5, 1, 15.78), (5, 2, 17.21)])
def test_loss_costs_what_equation_7_29_gives_for_g711_with_concealment(loss_pct, ratio, cost):
    assert rating(0, 0) - rating(0, loss_pct, ratio) == pytest.approx(cost, abs=0.01)


@given(st.floats(0, 3000), st.floats(0, 99), st.floats(1, 500), st.floats(0, 1))
def test_more_delay_or_loss_never_sounds_better(delay_ms, loss_pct, more_ms, more_pct):
    # The standard's talker echo has a bump below 5 ms, which no call has.
    here, worse = (
        mos(rating(d + 5, p)) for d, p in ((delay_ms, loss_pct), (delay_ms + more_ms, loss_pct + more_pct))
    )
    assert 1 <= worse <= here + 1e-9 <= 4.41


def test_bursts_are_told_from_scattered_loss():
    assert burst_ratio([False] * 50) == burst_ratio([True] * 50) == 1
    assert burst_ratio([n % 20 == 0 for n in range(200)]) == 1
    assert burst_ratio([n % 100 in (50, 51) for n in range(200)]) == pytest.approx(1.96, abs=0.01)
    assert burst_ratio([80 <= n < 100 for n in range(200)]) == 2


def call(offset_ms=0, lost=lambda n: "", extra_ms=lambda n: 0):
    """200 packets over 20 ms each way."""
    return [
        Exchange(n / 50, lost(n))
        if lost(n)
        else Exchange(n / 50, "", 40 + extra_ms(n), 20 + offset_ms + extra_ms(n), 20 - offset_ms)
        for n in range(200)
    ]


def test_each_direction_has_its_own_loss_and_the_worse_one_scores():
    judged = judge_call(
        call(lost=lambda n: {1: "up", 11: "up", 21: "up", 31: "up", 5: "down"}.get(n % 40, ""))
    )
    assert (judged["loss_up_pct"], judged["loss_down_pct"]) == pytest.approx((10, 100 * 5 / 180))
    assert judged["loss_pct"] == pytest.approx(10) and judged["mouth_to_ear_ms"] == 80
    assert judged["mos"] == pytest.approx(mos(rating(80, 10)))


def test_the_clocks_need_not_agree_and_a_late_packet_is_not_heard():
    def late(n):
        return 100 * (n % 50 == 25)

    judged = judge_call(call(extra_ms=late))
    assert judge_call(call(offset_ms=-86_400_000, extra_ms=late)) == pytest.approx(judged)
    assert (judged["late_pct"], judged["loss_pct"], judged["jitter_down_ms"]) == pytest.approx((2, 0, 0))
    assert judged["jitter_up_ms"] == pytest.approx(800 / 199)
    assert judged["mos"] == pytest.approx(mos(rating(80, 2)))


def test_a_silent_call_has_no_score():
    with pytest.raises(TrialError, match="went silent"):
        judge_call(call(lost=lambda n: "unknown"))


def office(size=10**7, **scores):
    """wireguard is quick with files, and openvpn with pages."""
    own = {
        "call": ("mos", {"load": True}, {"wireguard": 4.3, "openvpn": 4.3} | scores),
        "web": ("page_ms", {"objects": 30, "size": 20_000}, {"wireguard": 600, "openvpn": 300}),
        "file": ("transfer_s", {"size": size}, {"wireguard": 2, "openvpn": 4}),
    }
    return [
        made_up.trial(
            name, n, kind, {metric: mean * (1 + (n - 2) / 1000 * (1 + len(name)))}, parameters=parameters
        )
        for kind, (metric, parameters, means) in own.items()
        for name, mean in means.items()
        for n in (1, 2, 3)
    ]


@pytest.mark.parametrize(("weights", "choice"), [("interactive", "openvpn"), ("bulk", "wireguard")])
def test_the_weights_choose_among_applications(weights, choice):
    study = made_up.study(office(), weights=READY_WEIGHTS[weights])
    found = recommend(study.links[0], study.questions)
    assert found.choose == choice and set(found.gives_up) == {"mos", "page_ms", "transfer_s"}


@pytest.mark.parametrize(
    ("flags", "choice"),
    [
        (("--need", "mos=4"), "wireguard"),
        (("--need", "page=0.4s"), "openvpn"),
        (("--need", "transfer=3s"), "wireguard"),
        (("--need", "mos=4,page=400ms"), None),
        (("--weights", "call=1"), "wireguard"),
        (("--weights", "web=1"), "openvpn"),
    ],
)
def test_they_can_be_needed_and_weighed(tmp_path, flags, choice):
    run = made_up.save(made_up.run(office(openvpn=3.2)), tmp_path / "run")
    (link,) = json.loads(vpnbench("export", run, "--format", "json", *flags).stdout)["links"]
    assert link["recommendation"]["choose"] == choice


def test_a_tables_own_column_of_such_a_name_is_not_weighed(tmp_path):
    rows = (f"wireguard,web,{900 + n},2\nopenvpn,web,{700 + n},4.4\n" for n in range(3))
    (tmp_path / "own.csv").write_text("vpn,workload,throughput_mbps,mos\n" + "".join(rows))
    (link,) = json.loads(vpnbench("export", "own.csv", "--format", "json").stdout)["links"]
    assert link["recommendation"]["weights"] == {"throughput": 1}


def test_an_export_reads_back_the_same_whatever_its_workloads_are_named(tmp_path):
    trials = [t.model_copy(update={"workload": f"my {t.kind}", "slices": 1}) for t in office()]
    run = made_up.save(made_up.run(office()), tmp_path / "run")
    (run / "trials.jsonl").write_text("".join(t.model_dump_json() + "\n" for t in trials))
    vpnbench("export", run, "--out", "run.csv")
    first, again = (
        json.loads(vpnbench("export", one, "--format", "json").stdout) for one in (run, "run.csv")
    )
    assert again["links"][0]["recommendation"]["because"] == first["links"][0]["recommendation"]["because"]
    assert "slices" not in {analysis["metric"] for analysis in again["analyses"]}


def test_page_one_says_what_they_are_like():
    def said(trials, target="wireguard"):
        return in_use(made_up.study(trials).links[0], target)

    assert said(office()) == [
        "With WireGuard, calls stay good during an upload (MOS 4.30), a page of 0.6 MB loads in 0.60 s "
        "and 1 GB takes about 3 min 20 s (10 MB took 2.0 s)."
    ]
    steady = made_up.rounds("tcp-down", wireguard=[88, 88, 88])
    assert "1 GB takes about 92 s" in said([*office(), *steady])[0]
    assert said(office(size=1000))[0].endswith("and 1 kB takes 2.0 s.")
    for grouped in ("10,000,000", "10.000.000", "10 000 000", "10000000.0"):
        assert said(office(size=grouped)) == said(office())
    assert "and 1 GB takes 2.0 s." in said(office(size=10**9))[0]
    assert "calls are poor during an upload (MOS 3.20)" in said(office(openvpn=3.2), "openvpn")[0]
    assert "(MOS 4.05, though they may be fair)" in said(office(wireguard=4.05))[0]
    assert said(steady) == []
