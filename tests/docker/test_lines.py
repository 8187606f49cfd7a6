"""Real lines whose first seconds are faster than the rest."""

import json
import re
from pathlib import Path

import pytest

from support.hosts import SERVER, SPOKE, firewall
from support.long_path import Line, allow_burst
from support.passes import noisy
from support.product import SHORT, rows, vpnbench
from vpnbench.store.reader import read_run

pytestmark = pytest.mark.early

RUN = Path("run")
PAIR = ("--yes", "--hub", f"root@{SERVER}", "--spoke", f"root@{SPOKE}")
PAYLOAD, TUNNELLED = 1448 / 1514, 1368 / 1494


def link_of_run(*flags):
    return json.loads(vpnbench("export", RUN, "--format", "json", *flags).stdout)["links"][0]


def test_a_line_with_an_allowance_is_given_at_what_it_sustains(net, spoke, server, at_office):
    allow_burst(net, spoke, SERVER, mbps=15, peak_mbps=60, megabytes=16)
    allow_burst(net, server, SPOKE, mbps=25, peak_mbps=60, megabytes=10)
    flags = ("--vpn", "wireguard", "--workload", "tcp-up,tcp-down", "--rounds", 2, "--line-time", 10)
    screen = vpnbench(*PAIR, *flags, *SHORT, "--out", RUN, **at_office).stdout
    line, table = link_of_run()["line"], rows(RUN)
    assert {row["workload"] for row in table} == {"tcp-up", "tcp-down"}
    ups = [float(r["throughput_mbps"]) for r in table if (r["vpn"], r["workload"]) == ("wireguard", "tcp-up")]
    with noisy():
        assert line == pytest.approx({"up_mbps": 15 * PAYLOAD, "down_mbps": 25 * PAYLOAD}, rel=0.05)
        assert sum(ups) / len(ups) > 18
    both = r"The line sustains 1[345]\.\d Mbit/s up and 2[2-5]\.\d Mbit/s down, but short trials got \d"
    assert re.search(both, screen) and re.search(both, (RUN / "report.html").read_text())
    assert "once the line's burst is over" in vpnbench("export", RUN, "--need", "rate=17mbit").stdout

    # More rounds do not load the line again.
    before = read_run(RUN).info.sustained
    vpnbench("--yes", "--resume", RUN, "--rounds", 3, **at_office)
    assert read_run(RUN).info.sustained == before


def test_behind_a_firewall_the_line_is_measured_through_the_tunnel(net, spoke, server, at_office):
    firewall(server, "input", "iifname eth0 tcp dport 5201 drop")
    allow_burst(net, spoke, SERVER, mbps=15, peak_mbps=60, megabytes=16)
    allow_burst(net, server, SPOKE, mbps=25, peak_mbps=60, megabytes=10)
    flags = ("--vpn", "wireguard", "--workload", "tcp-up", "--rounds", 2, "--line-time", 10)
    screen = vpnbench(*PAIR, *flags, *SHORT, "--out", RUN, **at_office).stdout
    link = link_of_run("--need", "rate=17mbit")
    assert link["line"].pop("through") == "wireguard"
    with noisy():
        assert link["line"] == pytest.approx(
            {"up_mbps": 15 * TUNNELLED, "down_mbps": 25 * TUNNELLED}, rel=0.05
        )
    assert [one["outcome"] for one in link["needs"]] == ["not enough"]
    assert "Mbit/s down through wireguard, but short trials got" in screen


def test_the_lines_transfers_keep_within_the_cap(net, spoke, server, at_office):
    def crossed():
        return sum(map(int, spoke.run("cat /sys/class/net/eth0/statistics/?x_bytes").split()))

    flags = ("--vpn", "direct", "--workload", "tcp-up", "--rounds", 1, "--line-time", 20, "--out", RUN)
    with Line(net, spoke, SPOKE, rtt_ms=2, mbps=50):
        said = vpnbench(*PAIR, *flags, *SHORT, "--max-bytes", "60MB", **at_office).stdout
        assert crossed() <= 60e6
    assert link_of_run()["line"] == {"up_mbps": None, "down_mbps": None}
    assert "up and down was not measured: its share of --max-bytes ran out" in said
    assert [row["status"] for row in rows(RUN)] == ["ok"]


def test_udp_max_is_what_a_policer_sustains(spoke, server, at_office):
    firewall(server, "input", "meta l4proto udp limit rate over 1250000 bytes/second burst 65536 bytes drop")
    flags = ("--vpn", "direct", "--workload", "udp-max", "--rounds", 1, "--warmup", 0.5, "--duration", 1.5)
    vpnbench(*PAIR, *flags, "--link", "line=20mbit", "--out", RUN, **at_office)
    (trial,) = read_run(RUN).trials
    with noisy():
        assert trial.metrics["throughput_mbps"] == pytest.approx(10 * 1372 / 1400, rel=0.05)


def test_a_dry_run_goes_by_the_real_round_trip(net, spoke, server, at_office):
    with Line(net, spoke, SPOKE, rtt_ms=150, mbps=10):
        before = spoke.state()
        done = vpnbench(*PAIR, "--dry-run", "--line-time", 20, **at_office)
        spoke.returns_to(before, 5)
    assert re.search(r"between the spoke and the hub takes 1[5-9]\d ms", done.stderr)
    assert "tcp-up: 4 s of warm-up, 9 s measured" in done.stdout
    assert "First, up to 20 s each way with no VPN" in done.stdout


def test_a_dry_run_still_estimates_for_a_spoke_that_is_not_up(net, at_office):
    done = vpnbench("--hub", "local", "--spoke", "root@127.0.0.1:1", "--dry-run", **at_office)
    assert "The round trip could not be measured" in done.stderr
    assert "With a round trip of 250 ms" in done.stdout
