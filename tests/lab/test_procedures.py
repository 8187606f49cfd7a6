"""`calibrate`, `tune` and `--precision`, on real tunnels."""

import json
import re
from pathlib import Path

from support.product import SHORT, noisy, rows, shim, vpnbench
from vpnbench.store.reader import read_run

pytestmark = noisy

BRIEF = ("--warmup", "0.3", "--duration", "0.7")


def calibrate(*flags, **options):
    done = vpnbench("calibrate", *flags, "--format", "json", timeout=600, **options)
    print(done.stdout)
    return done.returncode, {check["name"]: check for check in json.loads(done.stdout)["checks"]}


def test_calibrate_measures_what_is_known():
    """Whether a noisy machine meets the tolerances is for `calibrate` itself to say."""
    status, checks = calibrate("--vpn", "ipsec", "--rounds", 3, "--duration", 1, status=(0, 1))
    assert status == any(check["outcome"] == "miss" for check in checks.values())
    assert round(checks["throughput, ipsec"]["expected"], 2) == 45.60
    for name, share in (
        ("throughput, ipsec", 0.05),
        ("throughput, direct", 0.05),
        ("loss, UDP", 0.2),
        ("CPU load", 0.2),
    ):
        assert abs(checks[name]["measured"] / checks[name]["expected"] - 1) < share
    assert re.search(r"\d+% with 5 rounds", checks["ipsec against itself"]["note"])


def test_calibrate_exits_1_when_the_instrument_is_off(tmp_path):
    script = '[ "$1" = --check ] || exec /usr/sbin/nft "$(echo "$*" | sed "s/< 5000000/< 9000000/g")"'
    env = shim(tmp_path / "bin", "nft", script)
    _, checks = calibrate("--only", "loss", env=env, status=1)
    assert checks["loss, UDP"]["outcome"] == "miss"


def test_tune_confirms_a_gain_and_says_that_it_fragments():
    flags = ("--vpn", "openvpn", "--fix", "cipher,fast_io,socket_buffer,queue_length,mss", "--budget", "75s")
    said = vpnbench("tune", *flags, *BRIEF, "--out", "run", status=(0, 1)).stdout
    print(said)
    assert "openvpn: a gain in throughput, confirmed" in said
    assert "tun-mtu 9000" in said
    assert "Its trick is fragmenting" in said
    assert "Loaded latency" in said
    # The figure is the confirming run's own.
    tuned = [
        float(r["throughput_mbps"])
        for r in rows("run")
        if (r["target"], r["workload"]) == ("openvpn-tuned", "tcp-up")
    ]
    assert f"Throughput, {sum(tuned) / len(tuned):.0f} against" in said


def test_tune_claims_no_gain_behind_a_link_that_every_setting_fills():
    flags = ("--vpn", "wireguard", "--fix", "mtu", "--link", "rate=30mbit", "--budget", "75s")
    said = vpnbench("tune", *flags, *BRIEF, status=(0, 1)).stdout
    assert re.match("wireguard: (the default is already best|no gain is confirmed)", said)
    assert "On both" not in said


def test_precision_adds_the_rounds_that_the_pilot_asks_for_within_the_budget():
    flags = ("--vpn", "openvpn", "--workload", "tcp-up", *SHORT, "--out", "run")
    done = vpnbench(*flags, "--precision", "0.1%", "--budget", "25s")
    run = read_run(Path("run"))
    assert run.info.precision.needed_rounds > run.info.plan.rounds > 5
    assert len(run.trials) == 2 * run.info.plan.rounds
    assert f"the budget allowed {run.info.plan.rounds}" in done.stdout
