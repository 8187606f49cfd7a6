"""One real run of every VPN and workload, and what it shows and stores."""

import json
import re
from itertools import product
from statistics import fmean, median

import pytest

from support.measuring import assert_measured
from support.passes import noisy
from support.product import rows, vpnbench
from vpnbench.store.reader import read_run, read_series
from vpnbench.workloads.catalog import METRICS

VPNS = ("wireguard", "openvpn", "ipsec")
# TCP payload in a full packet, and that packet's Ethernet frame.
FRAMING = {"direct": (1448, 1514), "wireguard": (1368, 1494), "openvpn": (1368, 1486), "ipsec": (1348, 1478)}


pytestmark = [pytest.mark.xdist_group("benchmark"), pytest.mark.early, pytest.mark.late]


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a run") / "with spaces"
    times = ("--rounds", 2, "--warmup", 0.5, "--duration", 1.5)
    return folder, vpnbench("--testbed", "lab", *times, "--link", "rate=30mbit", "--out", folder, "-v")


@pytest.fixture
def run(benchmark):
    return read_run(benchmark[0])


def test_every_trial_is_measured_and_every_tunnel_proven(benchmark, run):
    table = rows(benchmark[0])
    assert len(table) == 32
    assert {(row["target"], row["status"], row["tunnel_verified"]) for row in table} == {
        ("direct", "ok", ""),
        *((vpn, "ok", "true") for vpn in VPNS),
    }
    assert {(p.target, p.arrived, p.marker_on_link, p.tunnel_packets > 0) for p in run.info.proofs} == {
        ("direct", True, True, False),
        *((vpn, True, False, True) for vpn in VPNS),
    }


def test_throughput_is_what_the_framing_allows(run):
    for target, (payload, frame) in FRAMING.items():
        for workload in ("tcp-up", "tcp-down"):
            own = [t for t in run.trials if (t.target, t.workload) == (target, workload)]
            # A wrong count would show in both. A stall moves one, either way.
            shares = [trial.metrics["throughput_mbps"] / (30 * payload / frame) for trial in own]
            with noisy():
                assert any(0.95 < share < 1.02 for share in shares), (target, workload, shares)


@pytest.mark.alone
def test_on_a_quiet_machine_throughput_is_within_one_percent(measure):
    run = measure(link="rate=50mbit", workload="tcp-up,tcp-down", rounds=3, warmup=0.4, duration=1)
    assert_measured(run)
    for (target, (payload, frame)), kind in product(FRAMING.items(), ("tcp-up", "tcp-down")):
        rates = [t.metrics["throughput_mbps"] for t in run.trials if (t.target, t.kind) == (target, kind)]
        with noisy():
            assert median(rates) == pytest.approx(50 * payload / frame, rel=0.01), (target, kind, rates)


def test_each_workload_has_its_metrics_and_no_others(benchmark, run):
    assert {name for trial in run.trials for name in trial.metrics} <= set(METRICS)
    columns = ("throughput_mbps", "retransmits", "loss_pct", "rtt_mean_ms", "rtt_p99_ms", "cpu_s_per_gb")
    filled = {
        r["workload"]: [c for c in columns if r[c]] for r in rows(benchmark[0]) if r["target"] == "ipsec"
    }
    assert filled == {
        "tcp-up": list(columns[:5]),
        "tcp-down": list(columns[:5]),
        "latency": list(columns[2:5]),
        "cpu": ["throughput_mbps", "retransmits", "cpu_s_per_gb"],
    }


def test_a_full_queue_shows_in_loaded_latency(run):
    least = {t.workload: t.metrics["rtt_p50_ms"] for t in run.trials if t.is_direct and t.kind != "cpu"}
    with noisy():
        assert min(least["tcp-up"], least["tcp-down"]) > 2 * least["latency"]


def test_cpu_runs_at_half_the_slowest_pilot(run):
    (pilot,) = run.info.pilots
    assert len(pilot.throughput_mbps) == 4
    for trial in (trial for trial in run.trials if trial.kind == "cpu"):
        assert trial.parameters["rate_mbps"] == min(pilot.throughput_mbps.values()) / 2
        with noisy():
            assert 0.95 <= trial.metrics["throughput_mbps"] / pilot.cpu_rate_mbps < 1.15


def test_both_ends_are_named_as_observed_and_dial_from_new_ports(run):
    expected = {"wireguard": ("ChaCha20-Poly1305", 1420), "openvpn": ("AES-256-GCM", 1420)}
    for vpn in VPNS:
        own = [trial for trial in run.trials if trial.target == vpn]
        for end in (end for trial in own for end in trial.ends):
            assert (end.cipher, end.mtu) == expected.get(vpn, ("AES-256-GCM", 1400))
            assert re.match(r"\d+\.\d+", end.version)
        assert len({trial.ends[1].port for trial in own}) == 2


def test_time_series_cover_the_trial(benchmark, run):
    trial = next(t for t in run.trials if (t.target, t.workload) == ("ipsec", "tcp-down"))
    samples = list(read_series(benchmark[0], trial))
    assert {(s.metric, s.node) for s in samples} >= {
        ("throughput_mbps", "spoke"),
        ("retransmits", "hub"),
        ("rtt_ms", "spoke"),
        *((m, n) for m in ("host_cpu_pct", "daemon_memory_mb", "link_sent_mbps") for n in ("hub", "spoke")),
    }
    assert sum(s.metric == "rtt_ms" for s in samples) == trial.metrics["probes"]
    assert sum(s.metric == "throughput_mbps" for s in samples) == trial.slices
    # iperf3's own count, against the kernel's.
    raw = json.loads((benchmark[0] / "raw" / trial.trial_id / "iperf3-client.json").read_text())
    assert trial.evidence.received_bytes == pytest.approx(raw["end"]["sum_received"]["bytes"], rel=0.01)


def test_the_slices_of_a_round_take_turns_and_add_up_to_the_duration(benchmark, run):
    for workload in ("tcp-up", "tcp-down", "latency", "cpu"):
        own = [trial for trial in run.trials if (trial.round, trial.workload) == (1, workload)]
        assert min(trial.slices for trial in own) > 1
        assert max(trial.window_start for trial in own) < min(trial.window_end for trial in own)
    for trial in (trial for trial in run.trials if trial.kind != "latency"):
        seconds = trial.metrics["received_bytes"] * 8e-6 / trial.metrics["throughput_mbps"]
        # The link's counters hold this trial's bytes, and not those of the three in between.
        assert 1 < trial.evidence.link_bytes / trial.evidence.received_bytes < 2
        with noisy():
            assert 1.5 < seconds < 2.2


def test_the_screen_has_a_row_for_each_target_with_intervals(benchmark, run):
    screen, progress = benchmark[1].stdout, benchmark[1].stderr
    for target in (*VPNS, "direct"):
        assert next(line for line in screen.splitlines() if line.startswith(f"{target} ")).count("±") >= 3
    assert re.search(r"^\w+ +choose ", screen, re.MULTILINE)
    assert "both ends on one machine" in screen
    assert len(screen.splitlines()) <= 24
    assert re.findall(r"^round (.*?): .* left\)$", progress, re.MULTILINE) == ["1/2", "2/2"]
    assert "[spoke] iperf3 --json" in progress
    assert "\x1b" not in screen + progress
    for target, kind in product(FRAMING, ("tcp-up", "tcp-down")):
        rates = [t.metrics["throughput_mbps"] for t in run.trials if (t.target, t.kind) == (target, kind)]
        with noisy():
            assert fmean(rates) > 0.87 * 30
    assert "fill the link" in screen
    assert "The link is the limit" in (benchmark[0] / "report.html").read_text()


def test_no_key_is_stored_or_echoed(benchmark):
    folder, done = benchmark
    stored = {path: path.read_text() for path in folder.rglob("*") if path.is_file()}
    assert any("PrivateKey = <private_key>" in text for text in stored.values())
    for text in (*stored.values(), done.stdout, done.stderr):
        assert not re.search(r"PRIVATE KEY|Static key|PrivateKey = [^<&]", text)


def test_doctor_agrees_with_what_the_run_got(run):
    report = vpnbench("doctor").stdout
    for subject in (
        "privileges",
        "tun",
        "hypervisor",
        "AES flags",
        "vector flags",
        "iperf3 3.",
        "link delay",
    ):
        assert subject in report
    for trial in (trial for trial in run.trials if not trial.is_direct):
        fell_back = bool(re.search(rf"note +{trial.vpn} +falls back to userspace *\n +For ", report))
        assert fell_back == (trial.observed("data_plane") == "userspace")
