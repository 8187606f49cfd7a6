"""Each check is shown to fail, on a real tunnel with a real fault."""

import os
import queue
import random
import re
import threading
import time
from contextlib import ExitStack

import pytest

from support import made_up
from support.passes import noisy
from support.product import SHORT, rows, shim, vpnbench
from vpnbench.errors import TrialError
from vpnbench.model.link import Link
from vpnbench.model.plan import Target, Workload
from vpnbench.model.trial import STALLED
from vpnbench.runner.connection import probe, run_trial
from vpnbench.runner.metering.reading import units_of
from vpnbench.runner.planning.slicing import Slicing
from vpnbench.runner.planning.timing import Timing
from vpnbench.runner.proving.proof import send_marker
from vpnbench.runner.steps import alone, in_turns
from vpnbench.tunnels.catalog import TUNNELS

VPNS = ("wireguard", "openvpn", "ipsec")
LINK = Link.model_validate("rate=50mbit")


def tunnel_for(lab, vpn, **settings):
    target = Target(name=vpn, vpn=vpn, **settings)
    return TUNNELS[vpn](target, lab.wire(target, LINK))


def measure(tunnel, path, kind="tcp-up", rate=None, duration=0.6, slices=1):
    workload = Workload(name=kind, kind=kind, warmup=0.4, duration=duration)
    blank = made_up.trial(tunnel.vpn, workload=kind, status="failed", tunnel_verified=False)
    if slices == 1:
        return alone(run_trial(blank, Timing(workload), tunnel, path, rate)).trial
    timing = Timing(workload, slicing=Slicing(workload, slices, is_tcp=kind != "latency"))
    return in_turns([run_trial(blank, timing, tunnel, path, rate)], random.Random(0))[0].trial


def route_around(lab, tunnel):
    """Send the tunnel's inner addresses over the bare link."""
    for end, other, network in ((lab.hub, lab.spoke, 1), (lab.spoke, lab.hub, 2)):
        own, far = tunnel.wiring.inner_address(end), tunnel.wiring.inner_address(other)
        end.node.run("ip", "xfrm", "policy", "flush")
        end.node.run("ip", "route", "replace", far, "via", f"198.18.{network}.1", "src", own)
        lab.router.run("ip", "route", "replace", own, "via", f"198.18.{network}.2")


@pytest.mark.parametrize("vpn", VPNS)
def test_traffic_that_bypasses_a_live_tunnel_is_caught_by_counters_and_by_marker(lab, vpn):
    tunnel = tunnel_for(lab, vpn)
    with tunnel.up():
        path = probe(tunnel, LINK)
        assert send_marker(tunnel, LINK, path).fault == ""
        route_around(lab, tunnel)
        for kind, slices in (("tcp-up", 1), ("tcp-down", 1), ("latency", 1), ("tcp-up", 2), ("latency", 2)):
            trial = measure(tunnel, path, kind, slices=slices)
            assert (trial.status, trial.tunnel_verified, trial.metrics) == ("failed", False, {})
            assert "bypassed the tunnel" in trial.reason
        assert "crossed the link unencrypted" in send_marker(tunnel, LINK, path).fault


def test_traffic_over_loopback_is_caught(lab):
    tunnel = tunnel_for(lab, "direct")
    with tunnel.up():
        path = probe(tunnel, LINK)
        looped = type(path)(**vars(path) | {"spoke": lab.hub.node})
        assert "bypassed the link" in measure(tunnel, looped).reason
        assert "bypassed the link" in measure(tunnel, looped, slices=2).reason
        assert "bypassed the link" in send_marker(tunnel, LINK, looped).fault


def test_a_tunnel_that_does_not_encrypt_fails_the_run(tmp_path):
    null_cipher = (
        '[ "$1" = --cd ] && set -- "$@" --data-ciphers none --auth none\nexec /usr/sbin/openvpn "$@"'
    )
    env = shim(tmp_path / "bin", "openvpn", null_cipher)
    done = vpnbench("--vpn", "openvpn", "--workload", "tcp-up", "--rounds", 1, *SHORT, env=env, status=1)
    assert "the marker crossed the link unencrypted" in done.stdout
    assert {(r["target"], r["status"], r["tunnel_verified"]) for r in rows()} == {
        ("openvpn", "failed", "false"),
        ("direct", "ok", ""),
    }


def test_ipsec_counters_are_summed_across_rekeys(lab):
    tunnel = tunnel_for(lab, "ipsec")
    with tunnel.up():
        before, old_sa = tunnel.counters(lab.spoke), re.search(r"spi-in=\w+", tunnel._list_sas(lab.spoke))[0]
        # Nobody asks for the counters between this traffic and the rekey.
        lab.spoke.node.run("ping", "-c", 20, "-i", "0.01", "-s", 972, tunnel.far_address)
        tunnel._swanctl(lab.spoke, "--rekey", "--child", "tunnel")
        deadline = time.monotonic() + 20
        while old_sa in tunnel._list_sas(lab.spoke):
            assert time.monotonic() < deadline
            time.sleep(0.2)
        moved = tunnel.counters(lab.spoke) - before
        assert (moved.sent, moved.received) == (20_000, 20_000)


@pytest.mark.parametrize("vpn", [*VPNS, "direct"])
def test_a_black_hole_is_named(lab, vpn, monkeypatch):
    monkeypatch.setattr("vpnbench.runner.connection._PROBE_PATIENCE_S", 1)
    tunnel = tunnel_for(lab, vpn)
    lab.router.run(
        "nft", "table ip hole { chain c { type filter hook forward priority 0; meta length > 1440 drop; }; }"
    )
    with tunnel.up(), pytest.raises(TrialError, match="MTU black hole"):
        probe(tunnel, LINK)


@pytest.mark.parametrize("slices", [1, 3])
def test_a_cpu_trial_that_cannot_deliver_its_rate_fails(lab, slices):
    tunnel = tunnel_for(lab, "direct")
    with tunnel.up():
        trial = measure(tunnel, probe(tunnel, LINK), "cpu", rate=60, slices=slices)
    assert trial.status == "failed"
    assert "of 60 Mbit/s, under 95%" in trial.reason


@pytest.mark.alone
@pytest.mark.parametrize("is_busy", [False, True])
def test_a_cpu_trial_that_falls_short_names_a_stall_only_if_there_was_one(lab, is_busy):
    tunnel = tunnel_for(lab, "wireguard", data_plane="userspace")
    with tunnel.up(), ExitStack() as made:
        path = probe(tunnel, LINK)
        if is_busy:
            for daemon in tunnel.daemons.values():
                lab.router.run("sh", "-c", f"renice 19 $(ls /proc/{daemon.pid}/task)")
            for _ in range(4 * os.cpu_count()):
                made.enter_context(lab.router.start("sh", "-c", "while :; do :; done"))
        trial = measure(tunnel, path, "cpu", rate=60, duration=1.6)
    assert "under 95%" in trial.reason
    assert ("while a busy host stalled it" in trial.reason, STALLED in trial.details) == (is_busy, is_busy)


def test_a_stopped_iperf3_is_never_sent_a_signal_that_it_could_catch(tmp_path):
    """Any thread may take it once the process goes on, and in 3.16 and 3.17 a worker crashes."""
    flags = ("--vpn", "wireguard", "--workload", "tcp-up,tcp-down", "--rounds", 1, "--slices", 3)
    vpnbench(*flags, *SHORT, "--link", "rate=20mbit", "--out", "run")
    for kind, sender, receiver in (("tcp-up", "client", "server"), ("tcp-down", "server", "client")):
        (folder,) = tmp_path.glob(f"run/raw/*wireguard*{kind}*")
        ends = {side: (folder / f"iperf3-{side}.json").read_text() for side in (sender, receiver)}
        assert ("interrupt" in ends[sender], "interrupt" in ends[receiver]) == (False, True)


def test_an_iperf3_that_spins_when_paced_is_paced_by_the_kernel(tmp_path):
    env = shim(
        tmp_path / "bin", "iperf3", '[ "$1" = --version ] && exec echo iperf 3.16\nexec /usr/bin/iperf3 "$@"'
    )
    arguments = (
        "--vpn",
        "direct",
        "--workload",
        "cpu",
        "--rounds",
        1,
        "--link",
        "rate=20mbit",
        "--duration",
        2,
    )
    said = vpnbench(*arguments, "-v", env=env).stderr
    assert "--fq-rate" in said
    assert "--bitrate" not in said


@pytest.mark.parametrize("slices", [1, 3])
def test_a_path_that_dies_in_mid_trial_costs_only_that_trial(lab, monkeypatch, slices):
    monkeypatch.setattr("vpnbench.workloads.tools.sliced_stream._DRAIN_TIMEOUT_S", 1)
    monkeypatch.setattr("vpnbench.workloads.tools.transfer._FINISH_TIMEOUT_S", 1)
    tunnel = tunnel_for(lab, "wireguard")
    with tunnel.up():
        path = probe(tunnel, LINK)
        lab.router.run(
            "nft",
            "table ip cut { chain c { type filter hook forward priority 0; quota over 1 mbytes drop; }; }",
        )
        assert "the path went dead" in measure(tunnel, path, slices=slices).reason
        lab.router.run("nft", "delete table ip cut")
        assert measure(tunnel, path, slices=slices).status == "ok"


@pytest.mark.alone
def test_a_known_load_outside_the_run_is_noticed(lab):
    tunnel = tunnel_for(lab, "direct")
    with tunnel.up(), lab.router.start("sh", "-c", "while :; do :; done"):
        metrics = measure(tunnel, probe(tunnel, LINK), "latency", duration=1.6).metrics
    with noisy():
        assert 60 < metrics["other_cpu_pct"] <= metrics["hub_cpu_pct"] + 1


def test_a_slow_control_connection_does_not_move_the_window(lab, monkeypatch):
    monkeypatch.setattr("vpnbench.runner.metering.reading._CLOCK_TRUSTED_S", 1e9)
    channel, outgoing = lab.spoke.node.channel, queue.Queue()
    send = channel._send

    def deliver():
        while (item := outgoing.get()) is not None:
            time.sleep(max(item[0] - time.monotonic(), 0))
            send(item[1])

    tunnel = tunnel_for(lab, "direct")
    workload = Workload(name="latency", kind="latency", warmup=0.2, duration=0.8)
    with tunnel.up():
        path = probe(tunnel, LINK)
        units_of(lab.spoke.node)
        threading.Thread(target=deliver, daemon=True).start()
        channel._send = lambda text: outgoing.put((time.monotonic() + 0.25, text))
        outcome = alone(run_trial(made_up.trial(), Timing(workload), tunnel, path, None))
        channel._send = send
        outgoing.put(None)
    # 0.8 s of probes, 50 ms apart; and a reading every step, although each takes longer than that to arrive.
    with noisy():
        assert 13 <= outcome.trial.metrics["probes"] <= 18
        times = [s.t for s in outcome.series if (s.metric, s.node) == ("host_cpu_pct", "spoke")]
        assert times == pytest.approx([0.25, 0.45, 0.65, 0.85, 1.05], abs=0.12)


def test_round_trips_reach_a_hub_behind_twenty_silent_hops(lab):
    """The router drops what twenty routers would, and takes as much from the replies' lifetime."""
    rules = "icmp type echo-request ip ttl < 20 drop; icmp type echo-reply ip ttl set 44"
    lab.router.run("nft", f"table ip far {{ chain c {{ type filter hook forward priority 0; {rules}; }}; }}")
    tunnel = tunnel_for(lab, "direct")
    with tunnel.up():
        trial = measure(tunnel, probe(tunnel, LINK), "latency", duration=2)
    hops = trial.details["hops"]
    assert (len(hops), hops[-1]["address"], trial.metrics["loss_pct"]) == (21, tunnel.destination.address, 0)
    with noisy():
        assert trial.metrics["probes"] >= 10
        assert sum(hop["probes"] for hop in hops) <= 2 * 220


@pytest.mark.parametrize("slices", [1, 3])
def test_a_card_whose_counters_lag_still_gives_a_proof_but_no_overhead(tmp_path, slices):
    """A veth cannot lag, so `cat` shows each namespace's counters as they were up to two seconds ago."""
    script = f"""for file; do
        if [ "$file" = /proc/net/dev ]; then
            file={tmp_path}/$(stat -Lc %i /proc/self/ns/net)-$(($(date +%s) / 2))
            [ -e "$file" ] || /usr/bin/cat /proc/net/dev >"$file"
        fi
        /usr/bin/cat "$file" || failed=1
    done
    [ $# -gt 0 ] || exec /usr/bin/cat; exit ${{failed:-0}}"""
    flags = ("--vpn", "wireguard", "--workload", "tcp-up", "--rounds", 2, "--link", "rate=20mbit", *SHORT)
    screen = vpnbench(*flags, "--slices", slices, env=shim(tmp_path / "bin", "cat", script)).stdout
    assert "network card (link0) lag" in " ".join(screen.split())
    assert {(row["status"], row["wire_overhead_pct"]) for row in rows()} == {("ok", "")}
