"""`calibrate`, `tune` and `--precision`, on real tunnels."""

import json
import math
import re
import shutil
import time
from pathlib import Path
from statistics import fmean, stdev

import pytest
from scipy.stats import t as student

from support.passes import noisy
from support.product import FIXTURES, shim, vpnbench
from vpnbench.model.units import significant
from vpnbench.store.reader import read_run

BRIEF = ("--warmup", "0.4", "--duration", "0.6")


def calibrate(*flags, status=(0, 1), **options):
    """Whether a noisy machine meets the tolerances is for `calibrate` itself to say."""
    done = vpnbench("calibrate", *flags, "--format", "json", timeout=600, status=status, **options)
    print(done.stdout)
    checks = {check["name"]: check for check in json.loads(done.stdout)["checks"]}
    assert done.returncode == any(check["outcome"] == "miss" for check in checks.values())
    for check in (check for check in checks.values() if check["allowed"]):
        low, high = check["allowed"]
        assert low < check["expected"] < high
        assert (check["outcome"] == "ok") == (low <= check["measured"] <= high)
    return checks


def assert_near(check, expected, tolerance, within):
    """A figure that equals the expected one to every digit was not measured."""
    assert check["expected"] == pytest.approx(expected, abs=0.005)
    assert check["allowed"] == pytest.approx(
        [expected * (1 - tolerance), expected * (1 + tolerance)], rel=0.002
    )
    with noisy():
        assert 0 < abs(check["measured"] / check["expected"] - 1) < within


@pytest.mark.slow
def test_calibrate_measures_a_known_rate():
    checks = calibrate("--vpn", "ipsec", "--only", "rate")
    assert_near(checks["throughput, ipsec"], 45.60, 0.01, within=0.05)
    assert_near(checks["throughput, direct"], 47.82, 0.01, within=0.05)


@pytest.mark.slow
def test_calibrate_measures_a_known_loss_and_the_noise_floor():
    checks = calibrate("--vpn", "ipsec", "--only", "loss,noise", "--rounds", 3, "--duration", 1)
    assert (checks["loss, UDP"]["expected"], checks["loss, mtr"]["expected"]) == pytest.approx((5, 9.75))
    spread, *found = map(float, re.findall(r"([\d.]+)%", checks["ipsec against itself"]["note"]))
    for rounds, percent in zip((5, 10, 30), found, strict=True):
        reach = student.ppf(1 - 0.05 / 6, rounds - 1) + student.ppf(0.8, rounds - 1)
        expected = 100 * math.expm1(reach * spread / 100 / math.sqrt(rounds))
        assert percent == pytest.approx(expected, abs=0.7, rel=0.01)
    with noisy():
        # 18,750 packets, of which 5% are lost, with 99.9% sureness.
        assert checks["loss, UDP"]["allowed"] == pytest.approx([4.48, 5.53], abs=0.06)
        assert checks["loss, UDP"]["measured"] == pytest.approx(5, rel=0.2)


@pytest.mark.alone
@pytest.mark.slow
def test_calibrate_measures_a_known_load():
    checks = calibrate("--only", "cpu")
    assert_near(checks["CPU load"], 70, 0.05, within=0.2)
    assert_near(checks["CPU load, waking 1000 times a second"], 50, 0.05, within=0.1)


def test_calibrate_exits_1_when_the_instrument_is_off(tmp_path):
    script = '[ "$1" = --check ] || exec /usr/sbin/nft "$(echo "$*" | sed "s/< 5000000/< 9000000/g")"'
    check = calibrate("--only", "loss", env=shim(tmp_path / "bin", "nft", script), status=1)["loss, UDP"]
    assert check["outcome"] == "miss"
    with noisy():
        assert check["measured"] == pytest.approx(9, rel=0.2)


@pytest.mark.slow
def test_tune_confirms_the_gain_of_an_mtu_that_fits_a_jumbo_link():
    flags = ("--vpn", "openvpn", "--fix", "cipher,fast_io,socket_buffer,queue_length,mss", "--budget", "75s")
    said = vpnbench("tune", *flags, *BRIEF, "--link", "mtu=9000", "--out", "run", status=(0, 1)).stdout
    print(said)
    run = read_run(Path("run"))
    tuned, default = (
        [t.metrics["throughput_mbps"] for t in run.trials if (t.target, t.kind) == (name, "tcp-up")]
        for name in ("openvpn-tuned", "openvpn")
    )
    gains = [math.log(ours / theirs) for ours, theirs in zip(tuned, default, strict=True)]
    with noisy():
        assert fmean(gains) > 0.1 + 3 * stdev(gains) / math.sqrt(len(gains))
    assert "openvpn: a gain in throughput, confirmed" in said
    assert "tun-mtu 8944" in said
    assert "Loaded latency" in said
    assert f"confirmed in {run.info.plan.rounds} fresh rounds" in said
    # The figures are the confirming run's own.
    assert (
        f"Throughput, {significant(fmean(tuned))} against {significant(fmean(default))} Mbit/s: better"
        in said
    )
    assert {end.mtu for t in run.trials if t.target == "openvpn-tuned" for end in t.ends} == {8944}


@pytest.mark.slow
def test_tune_claims_no_gain_behind_a_link_that_every_setting_fills():
    flags = ("--vpn", "wireguard", "--fix", "mtu", "--link", "rate=30mbit", "--budget", "75s")
    said = vpnbench("tune", *flags, *BRIEF, status=(0, 1)).stdout
    assert re.match("wireguard: (the default is already best|no gain is confirmed)", said)
    # Two lengths of the queue and one thread; with the kernel's WireGuard, only userspace.
    assert re.search(r"\b(3 settings were|1 setting was) tried", said)
    assert "On both" not in said


def test_calibrate_checks_the_slices():
    checks = calibrate("--vpn", "wireguard", "--only", "slices", "--rounds", 3, "--duration", 0.6)
    assert checks["sliced against whole trials, unshaped"]["measured"] > 0
    with noisy():
        assert 0 < abs(checks["sliced against whole trials, rate=50mbit"]["measured"] - 1) < 0.05


def test_a_stored_run_is_extended_by_rounds_and_by_precision_and_keeps_its_question():
    shutil.copytree(FIXTURES / "format-1", "run")
    before = read_run(Path("run"))
    said = vpnbench("--resume", "run", "--rounds", 2, "--need", "rate=1mbit").stdout
    run = read_run(Path("run"))
    assert run.trials[:4] == before.trials
    # It goes on as it began, in whole trials.
    assert [(trial.round, trial.slices) for trial in run.trials[4:]] == [(2, 1)] * 4
    assert "OpenVPN gets 9" in said
    assert "interrupted" not in said
    assert "The needs are a rate of at least 1 Mbit/s" in vpnbench("export", "run").stdout
    assert "this one has 2" in vpnbench("--resume", "run", "--rounds", 1, status=2).stderr


def test_precision_adds_rounds_until_the_budget_ends_and_states_the_confidence_that_is_left():
    Path("plan.toml").write_text('workloads = ["tcp-up"]\ntargets = ["wireguard"]')
    began = time.monotonic()
    vpnbench("plan.toml", "--warmup", 0, "--duration", 0.5, "--out", "run", "--rounds", 2)
    budget_s = 3 * (time.monotonic() - began)  # On a busy host, the first rounds use up a fixed one.
    done = vpnbench("--resume", "run", "--precision", "0.1%", "--budget", f"{budget_s:.0f}s")
    run = read_run(Path("run"))
    rounds = run.info.plan.rounds
    assert [trial.round for trial in run.trials] == sorted([*range(1, rounds + 1)] * 2)
    assert run.info.precision.needed_rounds > rounds == run.info.looks[-1].round > 2
    assert f"the budget allowed {rounds}" in done.stdout
    assert "extended after round 2," in done.stdout
    assert "mean ± 94% confidence interval" in done.stdout


@pytest.mark.alone  # Among other tests, transfers this short do not fill the link.
def test_a_plan_stops_once_its_choice_is_settled_and_can_then_be_extended():
    Path("plan.toml").write_text("""
        rounds = 12
        stop_early = true
        workloads = [{ kind = "tcp-up", warmup = 0.2, duration = 0.4 }]
        targets = ["openvpn", "wireguard"]
        links = ["rate=20mbit"]
    """)
    # Only their rates are a true tie. Their queues can differ by 2 ms, which is the edge of the margin.
    done = vpnbench("plan.toml", "--weights", "throughput=1", "--out", "run")
    made = read_run(Path("run")).info.plan.rounds
    with noisy():
        assert f"The result is settled after {made} rounds." in done.stderr
        assert "Both VPNs fill the link, at 18." in done.stdout
        assert "Either will do; WireGuard is the simplest to run." in done.stdout
    assert "The run has" not in done.stdout

    done = vpnbench("--resume", "run", "--rounds", made + 2)
    assert read_run(Path("run")).trials[-1].round == made + 2
    assert "With 95% confidence" in done.stdout
