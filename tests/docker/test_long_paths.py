"""A spoke at the far end of a delay line, reached over SSH through that line."""

import re
from datetime import timedelta
from pathlib import Path

import pytest

from support.hosts import ROUTER, SERVER, SPOKE, firewall
from support.long_path import Line
from support.passes import noisy
from support.product import rows, vpnbench
from support.programs import programs  # noqa: F401
from support.said import explain, study_of_folder, warnings
from vpnbench.hosts.ping import path_mtu
from vpnbench.nodes.node import Node

pytestmark = pytest.mark.early

RUN = Path("run")
ONCE = ("--yes", "--hub", f"root@{SERVER}", "--spoke", f"root@{SPOKE}", "--rounds", 1, "--out", RUN)


def bare(workloads, *flags, **options):
    Path("plan.toml").write_text(f'targets = ["direct"]\nworkloads = [{workloads}]')
    return vpnbench("plan.toml", *ONCE, *flags, **options)


def limits(study):
    return {(one.target, one.workload): one.findings[0] for one in explain(study)}


def assert_the_hosts_could_do_more(study):
    for trial, several in zip(study.trials, study.sources[0].info.several_streams, strict=True):
        assert several.throughput_mbps > 1.2 * trial.metrics["throughput_mbps"]
        assert max(trial.metrics[f"{role}_softirq_pct"] for role in ("hub", "spoke")) < 45


@pytest.mark.late
@pytest.mark.usefixtures("programs")
def test_the_default_plan_follows_the_round_trip(net, spoke, server, at_office):
    """With the wireguard-go that vpnbench builds, which hands over segments in bundles."""
    with Line(net, spoke, SPOKE, rtt_ms=80, mbps=20):
        before = spoke.state()
        done = vpnbench(*ONCE, "--vpn", "wireguard", "--link", "line=20mbit", **at_office)
        # The programs that were sent stay for the next run.
        spoke.run(
            "rm -r /srv/home/.cache/vpnbench/programs; rm -d /srv/home/.cache/vpnbench /srv/home/.cache"
        )
        spoke.returns_to(before)
    study = study_of_folder(RUN)
    info, trials = study.sources[0].info, {(t.target, t.kind): t for t in study.trials}
    assert "so TCP gets 1.5 s of warm-up and 3 s measured" in done.stderr
    assert {(t.parameters["warmup"], t.slices) for t in study.trials if t.kind != "latency"} == {(1.5, 1)}
    assert [(one.target, one.kind) for one in info.several_streams] == [
        ("direct", "tcp-up"),
        ("direct", "tcp-down"),
    ]
    assert (
        info.pilots[0].cpu_rate_mbps
        == min(trials[name, "tcp-up"].metrics["throughput_mbps"] for name in study.targets) / 2
    )
    assert "slow_start" not in {caveat.kind for caveat in warnings(study)}
    assert info.conditions == {}
    minutes, seconds = re.search(r"testbed: about (?:(\d+) min )?(\d+) s", done.stderr).groups("0")
    with noisy():
        for kind in ("tcp-up", "tcp-down", "cpu"):
            # 126 bytes of headers go with each 1368 of payload.
            assert trials["wireguard", kind].metrics["wire_overhead_pct"] == pytest.approx(9.2, abs=1.5)
        for kind in ("tcp-up", "tcp-down"):
            assert trials["direct", kind].metrics["throughput_mbps"] == pytest.approx(
                20 * 1448 / 1514, rel=0.08
            )
            assert trials["wireguard", kind].metrics["throughput_mbps"] > 0.87 * 20
        foreseen = timedelta(minutes=int(minutes), seconds=int(seconds))
        assert 0.6 < foreseen / (info.finished - min(t.started for t in study.trials)) < 2
    assert {finding.cause for finding in limits(study).values()} == {"link_rate"}


def test_the_window_and_tcps_start_are_told_from_the_link(net, spoke, server, at_office):
    workloads = """
        { kind = "tcp-up", window = "64kB", warmup = 2, duration = 2 },
        { kind = "tcp-down", warmup = 0, duration = 1.4 }"""
    with Line(net, spoke, SPOKE, rtt_ms=150, mbps=30):
        done = bare(workloads, **at_office)
    study = study_of_folder(RUN)
    found, warned = limits(study), {caveat.kind: str(caveat) for caveat in warnings(study)}
    assert [trial.parameters["warmup"] for trial in study.trials] == [2, 0]
    assert "too short for a 15" in warned["slow_start"]
    with noisy():
        assert_the_hosts_could_do_more(study)
        up, down = (trial.metrics for trial in study.trials)
        assert up["window_limited_pct"] >= 25 and up["rise_pct"] < 10 <= down["rise_pct"]
        assert down["retransmits"] == 0
    assert found["direct", "tcp-up"].cause == "tcp_window"
    assert "8 streams at once get" in found["direct", "tcp-up"].evidence
    assert found["direct", "tcp-down"].cause == "ramp"
    assert "unsettled" in warned
    assert "One stream does not fill the path" in done.stdout


def test_loss_that_a_short_path_would_not_feel_is_the_limit(net, spoke, server, at_office):
    with Line(net, spoke, SPOKE, rtt_ms=40, mbps=100) as line:
        line.lose(0.2)
        bare('{ kind = "tcp-up", congestion = "cubic", warmup = 3, duration = 12 }', **at_office)
    study = study_of_folder(RUN)
    metrics = study.trials[0].metrics
    with noisy():
        assert_the_hosts_could_do_more(study)
        assert metrics["rtt_p50_ms"] < 50 and metrics["window_limited_pct"] < 25
        # Enough was lost to explain the rate.
        assert (
            metrics["throughput_mbps"] * (metrics["retransmits"] * 1448 / metrics["received_bytes"]) ** 0.5
            > 0.18
        )
    assert limits(study)["direct", "tcp-up"].cause == "loss"


def test_a_long_flood_leaves_room_for_ssh(net, spoke, server, at_office):
    with Line(net, spoke, SPOKE, rtt_ms=40, mbps=5):
        bare('{ kind = "udp-flood", duration = 20 }', **at_office)
    (trial,) = study_of_folder(RUN).trials
    with noisy():
        assert trial.metrics["throughput_mbps"] < trial.details["flood_held_to_mbps"] < 8


def test_the_path_mtu_is_found_beyond_a_second_of_round_trip(net, spoke):
    firewall(net.router, "input", "meta length > 1400 drop")
    with Line(net, spoke, SPOKE, rtt_ms=1100, mbps=10), Node("spoke", [*spoke.enter, "sh"]) as node:
        node.run("ping", "-c", 1, "-w", 8, ROUTER)
        assert path_mtu(node, ROUTER, 1500) == 1400


def test_ec2s_jumbo_frames(net, spoke, server, at_office):
    net.router.run("for port in to2 to3 wan; do ip link set $port mtu 9001; done")
    for host in (spoke, server):
        host.run("ip link set eth0 mtu 9001")
    Path("plan.toml").write_text('targets = [{ vpn = "wireguard", mtu = "fit" }]\nworkloads = ["path-mtu"]')
    vpnbench("plan.toml", *ONCE, "--link", "mtu=9001", **at_office)
    assert {row["vpn"]: float(row["path_mtu"]) for row in rows(RUN)} == {
        "direct": 9001,
        "wireguard": 9001 - 60,
    }
