"""Each ready plan in a shortened form, and each new measurement against a cause that is known."""

import json
import os
import re
import signal
import threading
from html import escape
from pathlib import Path
from statistics import linear_regression

import pytest

from support import made_up
from support.measuring import assert_measured, by_name, faults, shortened
from support.passes import noisy
from support.product import (
    SHORT,
    STEADY,
    eventually,
    finish,
    rows,
    shim,
    start,
    trials_so_far,
    vpnbench,
)
from support.said import study_of_folder
from vpnbench.model.link import PLAIN_LINK
from vpnbench.model.plan import Target, Workload
from vpnbench.model.units import significant
from vpnbench.runner.connection import probe, run_trial
from vpnbench.runner.planning.timing import Timing
from vpnbench.runner.steps import alone
from vpnbench.store.reader import read_run
from vpnbench.tunnels.catalog import TUNNELS
from vpnbench.tunnels.ipsec import Ipsec
from vpnbench.wording.experiments.catalog import experiments

VPNS = ("wireguard", "openvpn", "ipsec")


def ready(plan, experiment, *flags):
    """Run it as a user would. Its finding must be on the screen and in the report, beside its own chart."""
    screen = vpnbench("run", plan, "--rounds", 1, *SHORT, *flags, "--out", "run", timeout=900).stdout
    (own,) = (one for one in experiments(study_of_folder(Path("run"))) if one.name == experiment)
    report = Path("run/report.html").read_text().replace("&#39;", "&#x27;")
    assert own.findings[0] in screen
    assert escape(own.findings[0].replace("`", "")) in report
    assert f'alt="Chart: {escape(own.curves[0].title)}"' in report
    run = read_run(Path("run"))
    for trial in (trial for trial in run.trials if trial.status == "ok"):
        assert trial.is_direct or trial.tunnel_verified
    return run, own


def shown(trial, metric="throughput_mbps"):
    return significant(trial.metrics[metric])


def one_trial(lab, vpn, once_up=lambda: None, **workload):
    target = Target(name=vpn, vpn=vpn)
    tunnel = TUNNELS[vpn](target, lab.wire(target, PLAIN_LINK))
    with tunnel.up():
        path = probe(tunnel, PLAIN_LINK, lab.branches[0])
        once_up()
        blank = made_up.trial(vpn, status="failed")
        trial = alone(run_trial(blank, Timing(Workload(**workload)), tunnel, path, None)).trial
    assert trial.status == "ok", trial.reason
    return trial


def drop(lab, rule):
    lab.router.run(
        "nft", f"table ip test {{ chain c {{ type filter hook forward priority 0; {rule} drop; }}; }}"
    )


def test_study_pins_each_end_to_its_own_cores(tmp_path, monkeypatch):
    seen = tmp_path / "seen"
    script = f'echo "$4" $(grep Cpus_allowed_list /proc/self/status) >>{seen}; exec /usr/bin/iperf3 "$@"'
    monkeypatch.setenv("PATH", shim(tmp_path / "bin", "iperf3", script)["PATH"])
    run, own = ready("study", "Study", "--vpn", "direct", "--link", "rate=200mbit", *STEADY)
    assert {trial.kind for trial in run.trials} == {"tcp-up", "tcp-down", "udp", "latency", "cpu"}
    hub, spoke = (host.pinned_to for host in run.info.hosts)
    assert hub and spoke and not set(hub) & set(spoke)
    assert re.match(
        rf"Pinning: the hub ran on cores? {hub[0]}\b.*the spoke ran on cores? {spoke[0]}\b", own.findings[0]
    )
    lines = [line.split() for line in seen.read_text().splitlines()]
    for side, cores in (("--server", hub), ("--client", spoke)):
        allowed = {words[-1] for words in lines if words[0] == side}
        ranges = [re.findall(r"(\d+)-?(\d*)", one) for one in allowed]
        assert [[n for a, b in own for n in range(int(a), int(b or a) + 1)] for own in ranges] == [
            sorted(cores)
        ]


def test_streams():
    plan = shortened("streams", ("1, 2, 4, 8, 16", "1, 16"))
    run, own = ready(plan, "Streams", "--vpn", "ipsec", "--link", "rate=60mbit")
    trials, said = by_name(run), " ".join(own.findings)
    for congestion in ("cubic", "bbr"):
        one, many = (trials["ipsec", f"tcp-up {congestion} streams={count}"] for count in (1, 16))
        for trial, count in ((one, 1), (many, 16)):
            assert trial.details["congestion_control"] == congestion
            raw = json.loads(Path("run/raw", trial.trial_id, "iperf3-server.json").read_text())
            assert len(raw["start"]["connected"]) == count
        counts = "16 streams, its best of several, against 1"
        assert f"tcp-up {congestion}: ipsec with {counts}: {shown(many)} against {shown(one)} Mbit/s" in said
    cubic, bbr = (trials["ipsec", f"tcp-up {name} streams=1"] for name in ("cubic", "bbr"))
    assert f"bbr against cubic: {shown(bbr)} against {shown(cubic)} Mbit/s" in said
    both = trials["ipsec", "tcp-bidir"]
    assert (both.slices, cubic.slices > 1) == (1, True)
    assert f"up + down: ipsec {shown(both, 'up_mbps')} + {shown(both, 'down_mbps')} Mbit/s" in said
    assert {row["streams"] for row in rows("run")} == {"1", "16", ""}


def test_each_of_both_directions_gets_its_own_rate(lab):
    def limit():
        for side, rate in (("hub", "20mbit"), ("spoke", "10mbit")):
            lab.router.run(
                "tc",
                "qdisc",
                "add",
                "dev",
                side,
                "root",
                "tbf",
                "rate",
                rate,
                "burst",
                9000,
                "latency",
                "20ms",
            )

    both = one_trial(lab, "openvpn", limit, kind="tcp-bidir", congestion="cubic", duration=2).metrics
    assert both["throughput_mbps"] == pytest.approx(both["up_mbps"] + both["down_mbps"])
    with noisy():
        assert 12 < both["up_mbps"] < 20 and 6 < both["down_mbps"] < 10


def test_an_unknown_congestion_control_is_skipped(measure):
    plan = 'workloads = [{ kind = "tcp-up", congestion = "nosuch" }]'
    (trial,) = measure(plan, vpn="direct", rounds=1, warmup=0.4, duration=0.6).trials
    assert trial.status == "skipped"
    assert "does not offer nosuch" in trial.reason


@pytest.mark.early
def test_udp_finds_the_rate_and_the_packets_that_a_link_allows():
    plan = shortened("udp", ("64, 128, 256, 512, 1024, 1400", "64, 1400"), ("50mbit", "5mbit"))
    run, own = ready(plan, "UDP", "--vpn", "openvpn", "--link", "rate=20mbit")
    trials, said = by_name(run), " ".join(own.findings)
    paced = trials["openvpn", "udp"]
    assert (
        f"loss is openvpn {shown(paced, 'loss_pct')} %, and jitter openvpn {shown(paced, 'jitter_ms')} ms"
        in said
    )
    assert f"1% loss: openvpn {shown(trials['openvpn', 'udp-max'])}, direct " in said
    assert paced.metrics["jitter_ms"] > 0
    for size in (64, 1400):
        flood = trials["openvpn", f"udp-flood size={size}"]
        assert f"{size}-byte packets: openvpn {shown(flood, 'packets_per_s')} " in said
    assert all(trial.metrics["loss_pct"] < 1 for trial in run.trials if trial.kind == "udp-max")
    for target, added in (("direct", 14), ("openvpn", 14 + 52)):
        paced, top, large, small = (
            trials[target, name].metrics
            for name in ("udp", "udp-max", "udp-flood size=1400", "udp-flood size=64")
        )
        with noisy():
            assert paced["throughput_mbps"] == pytest.approx(5, rel=0.1)
            assert paced["loss_pct"] == 0
            assert top["throughput_mbps"] == pytest.approx(20 * 1372 / (1400 + added), rel=0.12)
            assert large["packets_per_s"] == pytest.approx(20e6 / 8 / (1400 + added), rel=0.12)
            assert small["packets_per_s"] > 3 * large["packets_per_s"]


def test_udp_counts_a_known_loss_at_the_receiver(lab):
    drop(lab, "iifname spoke meta length > 1000 meta length < 1400 numgen inc mod 10 == 0")
    metrics = one_trial(lab, "wireguard", kind="udp", rate="10mbit", size=1200, duration=2).metrics
    with noisy():
        assert metrics["loss_pct"] == pytest.approx(10, abs=0.3)
        assert metrics["throughput_mbps"] / metrics["sent_mbps"] == pytest.approx(0.9, abs=0.03)


def test_networks_runs_what_this_kernel_can_and_says_why_not_the_rest():
    plan = shortened("networks", ('"regions", "mobile", "satellite", "lossy"', '"mobile"'))
    run, own = ready(plan, "Networks", "--vpn", "openvpn")
    tcp, udp, bare = (
        next(t for t in run.trials if (t.target, t.link, t.kind) == (name, "lan", "tcp-up"))
        for name in ("openvpn-tcp", "openvpn", "direct")
    )
    said, share = " ".join(own.findings), udp.metrics["throughput_mbps"] / bare.metrics["throughput_mbps"]
    assert f"openvpn-tcp against openvpn, tcp-up, on lan: {shown(tcp)} against {shown(udp)} Mbit/s" in said
    assert f"On lan, tcp-up, of the bare link's {shown(bare)} Mbit/s: openvpn {share:.0%}, " in said
    assert (
        "proto tcp4-client" in next(Path("run/configs").glob("openvpn-tcp*/spoke/openvpn.conf")).read_text()
    )
    for trial in run.trials:
        assert trial.status == "ok" or (trial.link == "mobile" and "netem" in trial.reason)


@pytest.mark.early
def test_mtu_discovers_each_path_and_sees_fragments_just_where_they_are_forced():
    plan = shortened(
        "mtu",
        (
            'mtu = [1500, 4000, 9000], outer = ["ipv4", "ipv6"]',
            'mtu = 9000, rate = "60mbit" }, { outer = "ipv6", rate = "60mbit"',
        ),
    )
    names = "wireguard mtu=fit,wireguard mtu=8000,openvpn inner=ipv6,ipsec inner=ipv6"
    run, own = ready(plan, "MTU", "--vpn", names)
    jumbo, ipv6 = (link.name for link in run.info.plan.links)
    found = {(t.target, t.link): t.metrics["path_mtu"] for t in run.trials if t.kind == "path-mtu"}
    assert [found["wireguard mtu=fit", link] for link in (jumbo, ipv6)] == [9000 - 60, 1500 - 80]
    assert [found["direct", link] for link in (jumbo, ipv6)] == [9000, 1500]
    assert found["ipsec inner=ipv6", ipv6] == 1400
    fragmenting = "these targets fragment packets, which a real path may drop: wireguard mtu=8000."
    assert f"On {ipv6}, {fragmenting}" in own.findings
    assert "Path MTU: every target passes packets of just its own MTU." in own.findings
    for trial in (trial for trial in run.trials if trial.kind == "tcp-up"):
        if (trial.target, trial.link) == ("wireguard mtu=8000", ipv6):
            # Six fragments carry each segment.
            with noisy():
                expected = 6 * trial.evidence.received_bytes / 7948
                assert trial.metrics["fragments"] == pytest.approx(expected, rel=0.25)
        else:
            assert trial.metrics["fragments"] == 0


def test_path_mtu_finds_a_black_hole(lab):
    trial = one_trial(lab, "direct", lambda: drop(lab, "meta length > 1491"), kind="path-mtu")
    assert trial.metrics["path_mtu"] == 1491


def test_ciphers_are_each_confirmed_as_negotiated():
    run, own = ready("ciphers", "Ciphers", "--workload", "tcp-up", "--link", "rate=30mbit")
    tunnels = [trial for trial in run.trials if not trial.is_direct]
    assert len(tunnels) == 7
    assert all([end.cipher for end in trial.ends] == [trial.target.split()[1]] * 2 for trial in tunnels)
    for vpn in ("openvpn", "ipsec"):
        worst, _, best = sorted(
            (t for t in tunnels if t.vpn == vpn), key=lambda t: t.metrics["throughput_mbps"]
        )
        pair = f"{best.target} against {worst.target}, the two furthest apart"
        assert f"{pair}: {shown(best)} against {shown(worst)} Mbit/s" in " ".join(own.findings)


def test_a_cipher_other_than_the_plans_fails_the_trial(measure, tmp_path, monkeypatch):
    script = '[ "$1" = --cd ] && set -- "$@" --data-ciphers AES-256-GCM\nexec /usr/sbin/openvpn "$@"'
    monkeypatch.setenv("PATH", shim(tmp_path / "bin", "openvpn", script)["PATH"])
    run = measure('targets = [{ vpn = "openvpn", cipher = "aes-128-gcm" }]', workload="path-mtu", rounds=1)
    assert faults(run) == [
        ("openvpn", "path-mtu", "the plan asks for AES-128-GCM, but the hub negotiated AES-256-GCM")
    ]


@pytest.mark.early
def test_resilience():
    plan = shortened("resilience", ("5, 70", "2"), ("rekey = 30", "rekey = 6, keepalive = 1"))
    # WireGuard's rekey takes two minutes to come.
    run, own = ready(plan, "Resilience", "--workload", "connect,recover")
    trials, said = by_name(run), " ".join(own.findings)
    assert trials["direct", "connect"].status == "skipped"
    for workload, metric, occasion in (
        ("connect", "connect_ms", "to the first packet through"),
        ("recover outage=2", "recover_ms", "an outage of 2 s"),
        ("recover restart", "recover_ms", "a restart of the hub"),
        ("recover roam", "recover_ms", "a change of the spoke's address"),
    ):
        figures = ", ".join(f"{vpn} {shown(trials[vpn, workload], metric)}" for vpn in VPNS)
        assert f"{occasion}: {figures}" in said
    # The hub's daemon saw the spoke at both of its addresses.
    log = next(Path("run/raw").glob("r1-ipsec*/hub.log")).read_text()
    assert set(re.findall(r"198\.18\.2\.\d+", log)) == {"198.18.2.2", "198.18.2.254"}
    with noisy():
        for target in (*VPNS, "direct"):
            outage = trials[target, "recover outage=2"].metrics
            assert 2000 <= outage["outage_ms"] == pytest.approx(2000 + outage["recover_ms"], abs=300)
            assert 80 < outage["lost_packets"] <= outage["outage_ms"] / 10 + 5
            assert 0 < trials[target, "recover roam"].metrics["recover_ms"] < 20_000
        assert trials["direct", "recover outage=2"].metrics["recover_ms"] < 300
        assert all(1 < trials[vpn, "connect"].metrics["connect_ms"] < 5000 for vpn in VPNS)
        # The timers are known: OpenVPN gives up after six keepalives, and WireGuard after 10 + 5 s.
        assert trials["openvpn", "recover restart"].metrics["outage_ms"] == pytest.approx(7000, abs=2500)
        restart = trials["wireguard", "recover restart"].metrics
        assert restart["outage_ms"] == pytest.approx(15_200, abs=1500)
        # Nearly all of that passes after the hub is back.
        assert 10_000 < restart["recover_ms"] < restart["outage_ms"]


def test_connect_includes_a_known_delay_of_the_first_packet(lab):
    """WireGuard sends its handshake again after 5 s."""
    trial = one_trial(
        lab, "wireguard", lambda: drop(lab, "udp length 156 numgen inc mod 100 == 0"), kind="connect"
    )
    with noisy():
        assert trial.metrics["connect_ms"] == pytest.approx(5300, abs=500)


def test_ipsec_recovers_from_a_hub_that_answers_before_it_has_its_config(lab, monkeypatch):
    swanctl = Ipsec._swanctl

    def late(tunnel, end, *arguments):
        if arguments[0] == "--load-all":
            eventually(lambda: "no IKE config found" in tunnel.daemons[end].output(), 60)
        return swanctl(tunnel, end, *arguments)

    def delay_the_config():
        monkeypatch.setattr(Ipsec, "_swanctl", late)

    trial = one_trial(lab, "ipsec", delay_the_config, kind="recover", event="restart")
    with noisy():
        assert 0 < trial.metrics["recover_ms"] < 3000


def test_rekey_waits_for_a_real_one_and_counts_what_is_lost_around_it(measure):
    plan = 'targets = [{ vpn = ["openvpn", "ipsec"], rekey = 5 }]\nlinks = ["unshaped", "loss=10%"]'
    run = measure(plan, workload="rekey", rounds=1)
    for vpn, sign in (("openvpn", "soft reset"), ("ipsec", "outbound CHILD_SA")):
        assert [sign in log.read_text() for log in Path("run/raw").glob(f"r1-{vpn}*/spoke.log")] == [True] * 2
    assert_measured(run)
    for trial in (trial for trial in run.trials if not trial.is_direct):
        share = trial.metrics["lost_packets"] / trial.metrics["probes"]
        with noisy():
            # Two seconds on each side, and a probe every 10 to 20 ms.
            assert 200 <= trial.metrics["probes"] < 600
            assert share < 0.02 if trial.link == "unshaped" else share == pytest.approx(0.19, abs=0.11)


@pytest.mark.late
@pytest.mark.slow
def test_scale_with_fifty_real_peers_on_every_vpn(measure):
    plan = 'workloads = [{ kind = "scale", peers = 50, rate = "400kbit" }]'
    run = measure(plan, rounds=1, warmup=2, duration=2)
    assert faults(run) == []
    config = next(Path("run/configs").glob("wireguard*/hub/wg.conf")).read_text()
    assert len({line for line in config.splitlines() if line.startswith("PublicKey")}) == 50
    for trial in run.trials:
        rates = trial.details["peer_mbps"]
        assert (len({end.node for end in trial.ends}), len(rates)) == (51, 50)
        assert trial.is_direct or trial.evidence.tunnel_bytes > trial.evidence.received_bytes
        figures = [trial.metrics[name] for name in ("throughput_mbps", "peer_mbps", "slowest_peer_mbps")]
        assert figures == pytest.approx([sum(rates), sum(rates) / 50, min(rates)])
    with noisy():
        assert [trial.metrics["throughput_mbps"] for trial in run.trials] == pytest.approx([20] * 4, rel=0.3)
        assert min(trial.metrics["slowest_peer_mbps"] for trial in run.trials) > 0.1


def test_scale_fits_a_capacity():
    plan = shortened(
        "scale",
        ("1, 5, 10, 25, 50], rate", "1, 2, 4], rate"),
        ("1, 5, 10, 25, 50", "4"),
        ('["500kbit", "2mbit"]', '"5mbit"'),
    )
    flags = ("--vpn", "openvpn", "--link", "rate=60mbit", "--warmup", 0.8, "--duration", 1.2)
    run, own = ready(plan, "Scale", *flags)
    paced = [t for t in run.trials if not t.is_direct and "rate_mbps" in t.parameters]
    loads = [5 * trial.parameters["peers"] for trial in paced]
    with noisy():
        assert all(
            0.95 <= t.metrics["throughput_mbps"] / load <= 1.1 for t, load in zip(paced, loads, strict=True)
        )
    slope, intercept = linear_regression(loads, [trial.metrics["hub_daemon_cpu_pct"] for trial in paced])
    (figures,) = own.figures
    assert figures["fits"][0]["coefficients"] == pytest.approx(
        {"intercept": intercept, "offered_mbps": slope}
    )
    assert figures["capacity"]["limit_pct"] == 80
    assert "where its single thread stops" in " ".join(own.findings)
    with noisy():
        assert 0 < slope * (max(loads) + 5) < 80 - intercept
    assert figures["capacity"]["is_extrapolated"]
    assert figures["capacity"]["peers"] == min(int((80 - intercept) / slope / 5), 10_000)


def test_fairness_shows_a_peer_that_is_held_back(measure, tmp_path, monkeypatch):
    slow = 'case "$*" in *--client*5202*) set -- "$@" --bitrate 2M ;; esac\nexec /usr/bin/iperf3 "$@"'
    monkeypatch.setenv("PATH", shim(tmp_path / "bin", "iperf3", slow)["PATH"])
    plan = 'workloads = [{ kind = "scale", peers = 2, rate = "10mbit" }]'
    (trial,) = measure(plan, vpn="direct", rounds=1, warmup=1, duration=2).trials
    with noisy():
        assert trial.metrics["slowest_peer_mbps"] == pytest.approx(2, rel=0.1)
        assert trial.metrics["fairness"] == pytest.approx(12**2 / (2 * (10**2 + 2**2)), abs=0.03)


def test_endurance_keeps_every_tunnel_up_counts_rekeys_and_outlives_a_daemon_and_an_interruption():
    plan = shortened("endurance", ('"ipsec"', '{ vpn = "ipsec", rekey = 5 }'))
    process = start("run", plan, "--duration", 2, "--out", "run")
    eventually(lambda: trials_so_far(Path("run")) >= 12)
    os.kill(descendants(process.pid, "openvpn")[0], signal.SIGKILL)
    eventually(lambda: trials_so_far(Path("run")) >= 24)
    process.send_signal(signal.SIGINT)
    assert "trials are kept" in finish(process, 130).stderr
    trials = read_run(Path("run")).trials
    own = {vpn: [trial for trial in trials if trial.target == vpn] for vpn in VPNS}
    assert len({trial.ends[1].port for trial in own["wireguard"]}) == 1
    assert own["openvpn"][-1].status == "ok"
    said = vpnbench("export", "run").stdout
    assert re.findall(r"^(\w+): .*brought up again 1 time", said, re.MULTILINE) == ["openvpn"]
    rekeys = sum(trial.metrics["rekeys"] for trial in own["ipsec"])
    assert re.search(
        rf"^ipsec: .* {rekeys:g} rekeys, 0 reconnects, in {len(own['ipsec'])} trials", said, re.MULTILINE
    )
    assert "Throughput, endurance" in Path(vpnbench("report", "run").stdout.strip()).read_text()
    # A round's trials start one after another, which on a busy host can outlast so short a window.
    rounds = [[t for t in trials if t.round == number and t.window_end] for number in range(1, 7)]
    whole = [own for own in rounds if len(own) == 1 + len(VPNS)]
    assert any(max(t.window_start for t in own) < min(t.window_end for t in own) for own in whole)
    with noisy():
        assert rekeys == pytest.approx((own["ipsec"][-1].details["tunnel_age_s"] + 3) // 5, abs=1)


def descendants(pid, name):
    children = [
        int(word) for path in Path(f"/proc/{pid}/task").glob("*/children") for word in _read(path).split()
    ]
    named = [child for child in children if _read(Path(f"/proc/{child}/comm")).strip() == name]
    return named + [one for child in children for one in descendants(child, name)]


def _read(path):
    try:
        return path.read_text()
    except OSError:
        return ""


def test_endurance_sees_a_stall_of_known_length(lab):
    cut = threading.Timer(2.5, lab.branches[0].cut, [2])
    metrics = one_trial(lab, "openvpn", cut.start, kind="endurance", warmup=0.2, duration=7.8).metrics
    # TCP doubles its wait after each try, so it comes back some time after the link does.
    assert metrics["reconnects"] == 0
    with noisy():
        assert metrics["stalls"] == 1
        assert 1.6 <= metrics["stalled_s"] <= 4.2
