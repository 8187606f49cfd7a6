"""Each finding with its condition caused for real, and its silence where the condition is absent."""

import os
import subprocess
from pathlib import Path
from statistics import median

import pytest

from support import made_up
from support.measuring import assert_measured
from support.passes import noisy
from support.product import shim
from support.said import explain, study_of_folder
from vpnbench.analysis.questions import Questions
from vpnbench.analysis.study import Study
from vpnbench.model.link import PLAIN_LINK
from vpnbench.model.plan import DIRECT_TARGET, Workload
from vpnbench.model.source import Source
from vpnbench.procedures.bench import Bench
from vpnbench.store.reader import read_run

# Each test bounds the figures that its finding rests on, and most of them are the whole host's.
pytestmark = pytest.mark.alone

# This machine's hypervisor may steal at any time.
UNCAUSED = {"steal"}


def findings_of(study):
    found = explain(study)
    print(*found, *(trial.metrics for trial in study.trials), sep="\n")
    return {
        one.target: {f.cause: f.evidence for f in one.findings if f.cause not in UNCAUSED} for one in found
    }


def typical(target, metric, trials=None):
    own = (trial for trial in trials or read_run(Path("run")).trials if trial.target == target)
    return median(trial.metrics.get(metric, 0) for trial in own)


def busiest(target, part):
    return max(typical(target, f"{role}_{part}_pct") for role in ("hub", "spoke"))


def of_all_cores(target, trials=None):
    return sum(typical(target, metric, trials) for metric in ("hub_cpu_pct", "steal_pct")) / os.cpu_count()


def assert_cpu_to_spare(target):
    assert max(of_all_cores(target), *(busiest(target, one) for one in ("core", "thread", "iperf3_cpu"))) < 80


@pytest.fixture
def causes(measure):
    def run(targets='"direct"', workload='"tcp-up"', **flags):
        plan = f"targets = [{targets}]\nworkloads = [{workload}]"
        measure(plan, **{"rounds": 1, "warmup": 0.5, "duration": 1.5} | flags)
        return findings_of(study_of_folder(Path("run")))

    return run


def test_the_links_rate_and_then_nothing_else_but_fragments(causes):
    found = causes('"openvpn", { vpn = "wireguard", mtu = 2800 }', link="rate=30mbit")
    with noisy():
        assert min(typical(target, "throughput_mbps") for target in found) > 0.87 * 30
    assert list(found["openvpn"]) == list(found["direct"]) == ["link_rate"]
    assert list(found["wireguard"]) == ["link_rate", "fragmentation"]


def test_loss(causes):
    """With much more loss, TCP's timeouts double until one outlasts the trial, and nothing arrives."""
    found = causes(workload='{ kind = "tcp-up", congestion = "cubic" }', link="loss=3%", duration=4)
    with noisy():
        assert_cpu_to_spare("direct")
        assert typical("direct", "window_limited_pct") < 25 and typical("direct", "rtt_p50_ms") < 2
    assert list(found["direct"]) == ["loss"]


def test_the_tcp_window(causes):
    found = causes(
        '{ vpn = "openvpn", data_plane = "userspace" }',
        '{ kind = "tcp-up", window = 4096 }',
        link="rate=900mbit",
    )
    with noisy():
        assert_cpu_to_spare("openvpn")
    assert list(found["openvpn"]) == ["tcp_window"]
    assert "bandwidth-delay product" in found["openvpn"]["tcp_window"]


def test_one_core_and_who_used_it(causes):
    """A window that fits the queues: after drops TCP pauses, the core idles, and they are the limit."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        found = causes('"openvpn"', '{ kind = "tcp-up", congestion = "cubic", window = 65536 }')
    finally:
        os.sched_setaffinity(0, allowed)
    assert "userspace" in found["openvpn"]
    assert not {"old_implementation", "no_aes", "fragmentation"} & found["openvpn"].keys()
    with noisy():
        assert busiest("openvpn", "core") >= 90 and of_all_cores("openvpn") < 85
        assert busiest("openvpn", "daemon_cpu") > max(
            busiest("openvpn", "softirq"), typical("openvpn", "other_cpu_pct")
        )
    assert "the largest share is OpenVPN on the" in found["openvpn"].get("one_core", "")


def test_all_cores(causes):
    hogs = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(3 * os.cpu_count())]
    try:
        found = causes()
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    with noisy():
        assert of_all_cores("direct") >= 85 and typical("direct", "other_cpu_pct") > 50 * os.cpu_count()
    assert "other programs" in found["direct"].get("all_cores", "")


def test_softirq(lab):
    rules = "; ".join(f"ip daddr 10.0.{n // 250}.{n % 250} counter" for n in range(3000))
    table = f"table ip slow {{ chain c {{ type filter hook forward priority 0; {rules}; }}; }}\n"
    lab.router.run("nft", "-f", lab.router.write("slow.nft", table))
    for end in (lab.hub, lab.spoke):
        end.node.call("pin", min(os.sched_getaffinity(0)))
    trials = Bench(lab).measure(
        [DIRECT_TARGET], Workload(kind="tcp-up", warmup=0.5, duration=1.5), PLAIN_LINK, 1
    )
    info = made_up.run(trials, hosts=lab.facts()).info.model_copy(update={"run_id": "bench"})
    found = findings_of(Study([Source("bench", trials, info=info)], trials, Questions()))
    with noisy():
        assert typical("direct", "hub_core_pct", trials) >= 90 and of_all_cores("direct", trials) < 85
        assert typical("direct", "hub_softirq_pct", trials) > typical("direct", "hub_cpu_pct", trials) / 2
    assert "the largest share is softirq" in found["direct"].get("one_core", "")


def test_iperf3_itself(causes, tmp_path, monkeypatch):
    """With tiny writes, nearly all the work is its own."""
    script = 'case "$*" in *--client*--time*) set -- "$@" --length 16 ;; esac\nexec /usr/bin/iperf3 "$@"'
    monkeypatch.setenv("PATH", shim(tmp_path / "bin", "iperf3", script)["PATH"])
    found = causes(rounds=3, warmup=0.2, duration=0.8)
    with noisy():
        assert busiest("direct", "iperf3_cpu") >= max(80, 2 * busiest("direct", "softirq"))
    assert list(found["direct"].keys() - {"drift"}) == ["iperf3"]


def test_drops_at_each_of_the_two_queues_and_an_old_implementation(causes):
    targets = """
        { name = "tun", vpn = "openvpn", queue_length = 2, socket_buffer = "4MB" },
        { name = "udp", vpn = "openvpn", queue_length = 50000, socket_buffer = 4096 },
        "wireguard",
    """
    found = causes(targets, '{ kind = "tcp-up", congestion = "cubic", streams = 4 }')
    is_old = "0.0.2022" in subprocess.check_output(["wireguard-go", "--version"], text=True)
    assert ("old_implementation" in found["wireguard"]) == is_old
    drops = {"tun_drops", "udp_drops"}
    with noisy():
        for target, other in (("tun", "udp"), ("udp", "tun")):
            segments = typical(target, "received_bytes") / 1368
            assert typical(target, f"{other}_drops") < 0.0005 * segments < typical(target, f"{target}_drops")
    assert (drops & found["tun"].keys(), drops & found["udp"].keys()) == (
        {"tun_drops"},
        {"udp_drops"},
    )
    assert not any("loss" in own for own in found.values())


def test_a_baseline_that_drifts_and_a_limit_that_cannot_be_seen(causes, tmp_path, monkeypatch):
    """Each transfer is paced slower than the last, which nothing that vpnbench reads can explain."""
    script = f"""case "$*" in *--client*--time*)
        echo >>{tmp_path}/count
        set -- "$@" --bitrate $((120 - 20 * $(wc -l <{tmp_path}/count)))M --length 8K ;;
    esac\nexec /usr/bin/iperf3 "$@" """
    monkeypatch.setenv("PATH", shim(tmp_path / "bin", "iperf3", script)["PATH"])
    found = causes(rounds=5, warmup=0.2, duration=0.8)
    with noisy():
        assert_cpu_to_spare("direct")
        rates = [trial.metrics["throughput_mbps"] for trial in read_run(Path("run")).trials]
        assert rates == pytest.approx([100, 80, 60, 40, 20], abs=8)
    assert list(found["direct"]) == ["unclear", "drift"]


def test_no_userspace_vpn_drops_at_its_socket_by_default(measure):
    plan = """
        targets = [{ vpn = ["openvpn", "ipsec"], data_plane = "userspace" }, "nebula"]
        workloads = [{ kind = "tcp-up", congestion = "bbr" }]"""
    run = measure(plan, rounds=1, warmup=0.5, duration=1.5)
    assert_measured(run)
    with noisy():
        # With the kernel's usual buffer, each drops about a tenth of its packets.
        for trial in run.trials:
            assert trial.metrics["udp_drops"] < 0.005 * trial.metrics["received_bytes"] / 1368, trial.target
