"""From stored trials to the screen and the CSV."""

import pytest

from support import made_up
from support.made_up import trial
from support.product import ROOT, rows, vpnbench
from support.said import warnings
from vpnbench.analysis.derived import with_cpu_cost, with_derived
from vpnbench.model.trial import EndFacts, Evidence
from vpnbench.workloads.catalog import METRICS


def shown(tmp_path, trials):
    return vpnbench("export", made_up.save(made_up.run(trials), tmp_path / "run")).stdout


def kinds(trials):
    return {caveat.kind for caveat in warnings(made_up.study_of_run(made_up.run(trials)))} - {"few_rounds"}


def cpu(target, number, busy):
    return trial(target, number, "cpu", {"host_cpu_s_per_gb": busy})


def test_cpu_cost_is_against_direct_in_the_same_round_and_may_be_negative():
    trials = [cpu("direct", 1, 2), cpu("direct", 2, 5), *(cpu("ipsec", n, 4) for n in (1, 2, 3))]
    assert [t.metrics.get("cpu_s_per_gb") for t in with_cpu_cost(trials)] == [None, None, 2, -1, None]


@pytest.mark.parametrize(
    ("data_plane", "host", "cost"), [("userspace", 230, 28), ("userspace", 150, 22), ("kernel", 150, -52)]
)
def test_a_cost_leaves_out_other_programs_and_is_at_least_the_daemons_time(data_plane, host, cost):
    bare = trial("direct", 1, "cpu", {"host_cpu_s_per_gb": 52, "other_cpu_s_per_gb": 50})
    metrics = {"host_cpu_s_per_gb": host, "other_cpu_s_per_gb": 200, "daemon_cpu_s_per_gb": 22}
    own = trial("openvpn", 1, "cpu", metrics, ends=[EndFacts(node="hub", data_plane=data_plane)])
    assert with_cpu_cost([bare, own])[1].metrics["cpu_s_per_gb"] == cost


def test_packets_that_a_full_buffer_dropped_are_no_overhead():
    """1,100 packets crossed the link, and 1,000 of them arrived."""
    own = trial(
        "openvpn",
        metrics={"throughput_mbps": 1, "udp_drops": 100, "retransmits": 100},
        ends=[EndFacts(node="hub", data_plane="userspace", mtu=1420)],
        evidence=Evidence(received_bytes=1000 * 1368, link_bytes=1100 * 1486, tunnel_bytes=None),
    )
    assert with_derived([own])[0].metrics["wire_overhead_pct"] == pytest.approx(100 * (1486 / 1368 - 1))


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
        ({"other_cpu_pct": 40}, {"noise"}),
        ({"steal_pct": 40}, {"noise"}),
        ({"nic_throttled": 5}, {"throttled"}),
    ],
)
def test_noise(metrics, expected):
    assert kinds([trial(metrics=metrics)]) == expected


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ((900, 820, 690, 610, 500), {"drift"}),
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


@pytest.mark.parametrize(("rtt_s", "expected"), [(0.2, {"slow_start"}), (0.03, set())])
def test_a_warm_up_that_is_short_for_the_path(rtt_s, expected):
    fields = {"details": {"path_rtt_s": rtt_s}, "parameters": {"warmup": 1.0}}
    assert kinds([trial(metrics={"throughput_mbps": 5}, **fields)]) == expected


def test_a_skip_that_nothing_can_mend_is_given_no_remedy():
    skipped = made_up.trial("direct", status="skipped", reason="it needs a VPN")
    said = [str(one) for one in warnings(made_up.study_of_run(made_up.run([made_up.trial(), skipped])))]
    assert "direct: 1 trial skipped: it needs a VPN. The results leave out skipped trials." in said


@pytest.mark.parametrize(
    ("payload", "overhead"), [(6_820_000, pytest.approx(9.35, abs=0.01)), (3_561_650, None)]
)
def test_a_payload_that_was_counted_in_bundles_gives_no_wire_overhead(payload, overhead):
    stored = trial(
        workload="tcp-down",
        metrics={"throughput_mbps": 18.29, "received_bytes": 6_859_000},
        evidence=Evidence(received_bytes=10_908_432, tunnel_bytes=12_613_612, link_bytes=12_992_703),
        details={"wire_bytes": 7_457_801, "wire_payload_bytes": payload},
    )
    assert with_derived([stored])[0].metrics.get("wire_overhead_pct") == overhead
