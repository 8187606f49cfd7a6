"""From stored trials to the screen and the CSV."""

import pytest

from support import made_up
from support.made_up import trial
from support.product import ROOT, rows, vpnbench
from vpnbench.analysis.caveats import Kind, find_caveats
from vpnbench.analysis.derived import with_cpu_cost
from vpnbench.model.trial import EndFacts
from vpnbench.workloads.catalog import METRICS


def shown(tmp_path, trials):
    return vpnbench("export", made_up.save(made_up.run(trials), tmp_path / "run")).stdout


def kinds(trials):
    return {caveat.kind for caveat in find_caveats(made_up.run(trials))} - {Kind.FEW_ROUNDS}


def cpu(target, number, busy):
    return trial(target, number, "cpu", {"host_cpu_s_per_gb": busy})


def test_cpu_cost_is_against_direct_in_the_same_round_and_may_be_negative():
    trials = [cpu("direct", 1, 2), cpu("direct", 2, 5), *(cpu("ipsec", n, 4) for n in (1, 2, 3))]
    assert [t.metrics.get("cpu_s_per_gb") for t in with_cpu_cost(trials)] == [None, None, 2, -1, None]


def test_a_cost_whose_interval_spans_zero_is_below_resolution(tmp_path):
    trials = [cpu("direct", 1, 2), cpu("direct", 2, 5), cpu("ipsec", 1, 4), cpu("ipsec", 2, 4)]
    assert "below resolution" in shown(tmp_path, trials)


def test_a_failed_trial_is_shown_and_left_out_of_the_mean(tmp_path):
    trials = [trial(number=n, metrics={"throughput_mbps": rate}) for n, rate in enumerate((90, 100, 110), 1)]
    screen = shown(tmp_path, [*trials, trial(number=4, status="failed", reason="it hung")])
    # t(2) = 4.303, and the standard error is 10 / sqrt(3).
    assert "100 ±25" in screen
    assert "it hung" in screen
    assert [row["throughput_mbps"] for row in rows(tmp_path / "run")] == ["90", "100", "110", ""]


def test_users_text_stays_text(tmp_path):
    name = '=1+1,"[red]:smile:'
    screen = shown(tmp_path, [trial(name, vpn="ipsec", metrics={"throughput_mbps": 1, "cpu_s_per_gb": -2})])
    assert name in screen
    (row,) = rows(tmp_path / "run")
    assert (row["target"], row["cpu_s_per_gb"]) == (f"'{name}", "-2")


def test_a_fallback_is_named_at_the_top_unless_the_plan_pinned_it(tmp_path):
    ends = [EndFacts(node="hub", data_plane="kernel"), EndFacts(node="spoke", data_plane="userspace")]
    assert shown(tmp_path, [trial(ends=ends)]).startswith("Userspace fallback: wireguard.")
    assert rows(tmp_path / "run")[0]["data_plane"] == "kernel/userspace"
    assert kinds([trial(ends=ends, settings={"data_plane": "userspace"})]) == set()


@pytest.mark.parametrize(
    ("metrics", "expected"),
    [
        ({"other_cpu_pct": 3, "steal_pct": 2, "nic_throttled": 0}, set()),
        ({"other_cpu_pct": 40}, {Kind.NOISE}),
        ({"steal_pct": 40}, {Kind.NOISE}),
        ({"nic_throttled": 5}, {Kind.THROTTLED}),
    ],
)
def test_noise(metrics, expected):
    assert kinds([trial(metrics=metrics)]) == expected


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ((900, 820, 690, 610, 500), {Kind.DRIFT}),
        ((900, 600, 950, 580, 800), set()),
        ((95, 94, 93, 92, 91), set()),
    ],
)
def test_drift_must_be_large_and_steady(rates, expected):
    assert (
        kinds([trial("direct", n, metrics={"throughput_mbps": r}) for n, r in enumerate(rates, 1)])
        == expected
    )


def test_the_reference_page_lists_every_metric_as_declared():
    page = (ROOT / "docs" / "results.md").read_text()
    for metric in METRICS.values():
        assert f"| `{metric.name}` | {metric.unit} | {metric.better or ''} | {metric.meaning} |" in page


@pytest.mark.parametrize(("rtt_s", "expected"), [(0.2, {Kind.SLOW_START}), (0.03, set())])
def test_a_warm_up_that_is_short_for_the_path(rtt_s, expected):
    fields = {"details": {"path_rtt_s": rtt_s}, "parameters": {"warmup": 1.0}}
    assert kinds([trial(metrics={"throughput_mbps": 5}, **fields)]) == expected


def test_a_skip_that_nothing_can_mend_is_given_no_remedy():
    skipped = made_up.trial("direct", status="skipped", reason="it needs a VPN")
    said = [str(one) for one in find_caveats(made_up.run([made_up.trial(), skipped]))]
    assert "direct: 1 trial skipped: it needs a VPN. The results leave out skipped trials." in said
