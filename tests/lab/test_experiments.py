"""Each ready plan in a shortened form, and each new measurement against a cause that is known."""

import json
import os
import signal
import threading
from html import escape
from pathlib import Path

import pytest

from support import made_up
from support.measuring import by_name, faults, shortened
from support.product import (
    SHORT,
    STEADY,
    eventually,
    finish,
    noisy,
    rows,
    shim,
    start,
    trials_so_far,
    vpnbench,
)
from vpnbench.analysis.experiments.catalog import experiments
from vpnbench.analysis.questions import Questions
from vpnbench.cli.studies import study_of_folder
from vpnbench.model.link import PLAIN_LINK
from vpnbench.model.plan import Target, Workload
from vpnbench.runner.connection import probe, run_trial
from vpnbench.runner.steps import alone
from vpnbench.store.reader import read_run
from vpnbench.tunnels.catalog import TUNNELS

pytestmark = noisy

VPNS = ("wireguard", "openvpn", "ipsec")


def ready(plan, experiment, *flags):
    """Run it as a user would. Its finding must be on the screen and in the report, beside its own chart."""
    screen = vpnbench("run", plan, "--rounds", 1, *SHORT, *flags, "--out", "run", timeout=900).stdout
    (own,) = (one for one in experiments(study_of_folder(Path("run"), Questions())) if one.name == experiment)
    report = Path("run/report.html").read_text().replace("&#39;", "&#x27;")
    assert own.findings[0] in screen
    assert escape(own.findings[0].replace("`", "")) in report
    assert f'alt="Chart: {escape(own.curves[0].title)}"' in report
    return read_run(Path("run")), own


def one_trial(lab, vpn, once_up=lambda: None, **workload):
    target = Target(name=vpn, vpn=vpn)
    tunnel = TUNNELS[vpn](target, lab.wire(target, PLAIN_LINK))
    with tunnel.up():
        path = probe(tunnel, PLAIN_LINK, lab.branches[0])
        once_up()
        blank = made_up.trial(vpn, status="failed")
        trial = alone(run_trial(blank, Workload(**workload), tunnel, path, None)).trial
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
    run, _ = ready("study", "Study", "--vpn", "direct", *STEADY)
    assert {trial.kind for trial in run.trials} == {"tcp-up", "tcp-down", "udp", "latency", "cpu"}
    hub, spoke = (host.pinned_to for host in run.info.hosts)
    assert hub and spoke and not set(hub) & set(spoke)
    allowed = {line.split()[0]: line.split()[-1] for line in seen.read_text().splitlines()}
    assert (allowed["--server"].split("-")[0], allowed["--client"].split("-")[0]) == (
        str(hub[0]),
        str(spoke[0]),
    )


def test_streams():
    run, _ = ready(shortened("streams", ("1, 2, 4, 8, 16", "1, 16")), "Streams", "--vpn", "ipsec")
    trials = by_name(run)
    for congestion in ("cubic", "bbr"):
        trial = trials["ipsec", f"tcp-up {congestion} streams=16"]
        assert trial.details["congestion_control"] == congestion
        raw = json.loads(Path("run/raw", trial.trial_id, "iperf3-server.json").read_text())
        assert len(raw["start"]["connected"]) == 16
    assert {row["streams"] for row in rows("run")} == {"1", "16", ""}


def test_both_directions_each_get_the_links_rate_and_an_unknown_congestion_control_is_skipped(measure):
    plan = 'workloads = ["tcp-bidir", { kind = "tcp-up", congestion = "nosuch" }]'
    trials = by_name(measure(plan, vpn="direct", rounds=1, warmup=1, duration=2, link="rate=20mbit"))
    both = trials["direct", "tcp-bidir"].metrics
    assert 12 < both["up_mbps"] < 20 and 12 < both["down_mbps"] < 20
    assert both["throughput_mbps"] == pytest.approx(both["up_mbps"] + both["down_mbps"])
    assert trials["direct", "tcp-up"].status == "skipped"
    assert "does not offer nosuch" in trials["direct", "tcp-up"].reason


def test_udp_finds_the_rate_and_the_packets_that_a_link_allows():
    plan = shortened("udp", ("64, 128, 256, 512, 1024, 1400", "64, 1400"), ("50mbit", "5mbit"))
    run, _ = ready(plan, "UDP", "--vpn", "openvpn", "--link", "rate=20mbit")
    for target, added in (("direct", 14), ("openvpn", 14 + 52)):
        trials = {trial.workload: trial.metrics for trial in run.trials if trial.target == target}
        assert trials["udp"]["throughput_mbps"] == pytest.approx(5, rel=0.1)
        assert trials["udp"]["loss_pct"] == 0
        assert trials["udp-max"]["throughput_mbps"] == pytest.approx(20 * 1372 / (1400 + added), rel=0.12)
        assert trials["udp-flood size=1400"]["packets_per_s"] == pytest.approx(
            20e6 / 8 / (1400 + added), rel=0.12
        )
        assert (
            trials["udp-flood size=64"]["packets_per_s"] > 3 * trials["udp-flood size=1400"]["packets_per_s"]
        )


def test_udp_counts_a_known_loss_at_the_receiver(lab):
    drop(lab, "iifname spoke meta length > 1000 meta length < 1400 numgen inc mod 10 == 0")
    metrics = one_trial(lab, "wireguard", kind="udp", rate="10mbit", size=1200, duration=2).metrics
    assert metrics["loss_pct"] == pytest.approx(10, abs=0.3)
    assert metrics["throughput_mbps"] / metrics["sent_mbps"] == pytest.approx(0.9, abs=0.03)


def test_networks_runs_what_this_kernel_can_and_says_why_not_the_rest():
    plan = shortened("networks", ('"regions", "mobile", "satellite", "lossy"', '"mobile"'))
    run, own = ready(plan, "Networks", "--vpn", "openvpn")
    assert "openvpn-tcp against openvpn" in " ".join(own.findings)
    assert (
        "proto tcp4-client" in next(Path("run/configs").glob("openvpn-tcp*/spoke/openvpn.conf")).read_text()
    )
    for trial in run.trials:
        assert trial.status == "ok" or (trial.link == "mobile" and "netem" in trial.reason)


def test_mtu_discovers_each_path_and_sees_fragments_just_where_they_are_forced():
    plan = shortened(
        "mtu", ('mtu = [1500, 4000, 9000], outer = ["ipv4", "ipv6"]', 'mtu = 9000 }, { outer = "ipv6"')
    )
    names = "wireguard mtu=fit,wireguard mtu=8000,openvpn inner=ipv6,ipsec inner=ipv6"
    run, own = ready(plan, "MTU", "--vpn", names)
    found = {(t.target, t.link): t.metrics["path_mtu"] for t in run.trials if t.kind == "path-mtu"}
    assert [found["wireguard mtu=fit", link] for link in ("mtu=9000", "outer=ipv6")] == [9000 - 60, 1500 - 80]
    assert [found["direct", link] for link in ("mtu=9000", "outer=ipv6")] == [9000, 1500]
    assert found["ipsec inner=ipv6", "outer=ipv6"] == 1400
    for trial in (trial for trial in run.trials if trial.kind == "tcp-up"):
        if (trial.target, trial.link) == ("wireguard mtu=8000", "outer=ipv6"):
            # Six fragments carry each segment.
            assert trial.metrics["fragments"] == pytest.approx(
                6 * trial.evidence.received_bytes / 7948, rel=0.25
            )
        else:
            assert trial.metrics["fragments"] == 0
    assert "On outer=ipv6, these fragment, which a real path may punish: wireguard mtu=8000." in own.findings


def test_path_mtu_finds_a_black_hole(lab):
    trial = one_trial(lab, "direct", lambda: drop(lab, "meta length > 1491"), kind="path-mtu")
    assert trial.metrics["path_mtu"] == 1491


def test_ciphers_are_each_confirmed_as_negotiated():
    run, _ = ready("ciphers", "Ciphers", "--workload", "tcp-up")
    tunnels = [trial for trial in run.trials if not trial.is_direct]
    assert len(tunnels) == 7
    assert all([end.cipher for end in trial.ends] == [trial.target.split()[1]] * 2 for trial in tunnels)


def test_a_cipher_other_than_the_plans_fails_the_trial(measure, tmp_path, monkeypatch):
    script = '[ "$1" = --cd ] && set -- "$@" --data-ciphers AES-256-GCM\nexec /usr/sbin/openvpn "$@"'
    monkeypatch.setenv("PATH", shim(tmp_path / "bin", "openvpn", script)["PATH"])
    run = measure('targets = [{ vpn = "openvpn", cipher = "aes-128-gcm" }]', workload="path-mtu", rounds=1)
    assert faults(run) == [
        ("openvpn", "path-mtu", "the plan asks for AES-128-GCM, but the hub negotiated AES-256-GCM")
    ]


def test_resilience():
    plan = shortened("resilience", ("5, 70", "2"), ("rekey = 30", "rekey = 6, keepalive = 1"))
    # WireGuard's rekey takes two minutes to come.
    run, _ = ready(plan, "Resilience", "--workload", "connect,recover")
    trials = by_name(run)
    for target in (*VPNS, "direct"):
        outage = trials[target, "recover outage=2"].metrics
        assert 2000 <= outage["outage_ms"] == pytest.approx(2000 + outage["recover_ms"], abs=300)
        assert outage["lost_packets"] > 80
        assert trials[target, "recover roam"].metrics["recover_ms"] < 20_000
    assert trials["direct", "recover outage=2"].metrics["recover_ms"] < 300
    assert trials["direct", "connect"].status == "skipped"
    assert all(1 < trials[vpn, "connect"].metrics["connect_ms"] < 5000 for vpn in VPNS)
    # The timers are known: OpenVPN gives up after six keepalives, and WireGuard after 10 + 5 s.
    assert trials["openvpn", "recover restart"].metrics["outage_ms"] == pytest.approx(7000, abs=2500)
    assert trials["wireguard", "recover restart"].metrics["outage_ms"] == pytest.approx(15_200, abs=1500)


def test_connect_includes_a_known_delay_of_the_first_packet(lab):
    """WireGuard sends its handshake again after 5 s."""
    trial = one_trial(
        lab, "wireguard", lambda: drop(lab, "udp length 156 numgen inc mod 100 == 0"), kind="connect"
    )
    assert trial.metrics["connect_ms"] == pytest.approx(5300, abs=500)


def test_rekey_waits_for_a_real_one_and_counts_what_is_lost_around_it(measure):
    plan = 'targets = [{ vpn = ["openvpn", "ipsec"], rekey = 5 }]\nlinks = ["unshaped", "loss=10%"]'
    run = measure(plan, workload="rekey", rounds=1)
    for trial in (trial for trial in run.trials if not trial.is_direct):
        share = trial.metrics["lost_packets"] / trial.metrics["probes"]
        assert share < 0.02 if trial.link == "unshaped" else share == pytest.approx(0.19, abs=0.11)
    logs = {
        vpn: next(Path("run/raw").glob(f"r1-{vpn}*/spoke.log")).read_text() for vpn in ("openvpn", "ipsec")
    }
    assert "soft reset" in logs["openvpn"]
    assert "outbound CHILD_SA" in logs["ipsec"]


def test_scale_with_fifty_real_peers_on_every_vpn(measure):
    plan = 'workloads = [{ kind = "scale", peers = 50, rate = "400kbit" }]'
    run = measure(plan, rounds=1, warmup=2, duration=2)
    assert faults(run) == []
    for trial in run.trials:
        assert len({end.node for end in trial.ends}) == 51
        assert trial.metrics["throughput_mbps"] == pytest.approx(20, rel=0.3)
        assert trial.metrics["slowest_peer_mbps"] > 0.1
        assert trial.is_direct or trial.evidence.tunnel_bytes > trial.evidence.received_bytes
    config = next(Path("run/configs").glob("wireguard*/hub/wg.conf")).read_text()
    assert len({line for line in config.splitlines() if line.startswith("PublicKey")}) == 50


def test_scale_fits_a_capacity():
    plan = shortened(
        "scale",
        ("1, 5, 10, 25, 50], rate", "1, 2, 4], rate"),
        ("1, 5, 10, 25, 50", "4"),
        ('["500kbit", "2mbit"]', '"5mbit"'),
    )
    _, own = ready(plan, "Scale", "--vpn", "openvpn", "--warmup", 0.8, "--duration", 1.2)
    (figures,) = own.figures
    assert figures["capacity"]["limit_pct"] == 80
    assert figures["capacity"]["is_extrapolated"]
    assert figures["fits"][0]["coefficients"]["offered_mbps"] > 0
    assert "where its single thread stops" in " ".join(own.findings)


def test_fairness_shows_a_peer_that_is_held_back(measure, tmp_path, monkeypatch):
    slow = 'case "$*" in *--client*5202*) set -- "$@" --bitrate 2M ;; esac\nexec /usr/bin/iperf3 "$@"'
    monkeypatch.setenv("PATH", shim(tmp_path / "bin", "iperf3", slow)["PATH"])
    plan = 'workloads = [{ kind = "scale", peers = 2, rate = "10mbit" }]'
    (trial,) = measure(plan, vpn="direct", rounds=1, warmup=1, duration=2).trials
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
    first = [trial for trial in trials if trial.round == 1]
    assert max(t.window_start for t in first) < min(t.window_end for t in first)
    own = {vpn: [trial for trial in trials if trial.target == vpn] for vpn in VPNS}
    assert len({trial.ends[1].port for trial in own["wireguard"]}) == 1
    age = own["ipsec"][-1].details["tunnel_age_s"] + 3
    assert sum(trial.metrics["rekeys"] for trial in own["ipsec"]) == pytest.approx(age // 5, abs=1)
    assert own["openvpn"][-1].status == "ok"
    said = vpnbench("export", "run").stdout
    assert "brought up again 1 time" in said
    assert "Throughput, endurance" in Path(vpnbench("report", "run").stdout.strip()).read_text()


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
    assert (metrics["stalls"], metrics["reconnects"]) == (1, 0)
    assert 1.6 <= metrics["stalled_s"] <= 4.2
