"""Site to site in the lab, and the applications."""

import json
import re
import tempfile
from pathlib import Path

import pytest

from support.measuring import assert_measured, by_name, faults, shortened
from support.passes import noisy
from support.product import rows, shim, vpnbench
from support.programs import KEYS, programs  # noqa: F401
from vpnbench.hosts.counters.netstat import ask_netstat

SITES = {"topology": "site-to-site", "rounds": 1, "warmup": 0.4, "duration": 0.6}


@pytest.mark.slow
@pytest.mark.usefixtures("programs")
def test_the_office_plan_proves_every_vpn_and_recommends_one():
    plan = shortened("office", ('"10MB"', '"5MB"'))
    flags = ("--workload", "call,web,file", "--rounds", 2, "--duration", 0.5, "--link", "rate=50mbit")
    said = vpnbench("run", plan, *flags, "--out", "run").stdout
    assert re.search(
        r"(?:Choose|;) (\w+)\b.* With \1, calls .* during an upload .* loads in .* 1 GB takes about", said
    )
    assert "forwarding: ipsec, nebula, openvpn, tailscale, wireguard." in said
    made = rows("run")
    assert len(made) == 36
    for row in made:
        assert (row["status"], row["topology"]) == ("ok", "site-to-site") and "forwarded" in row["checks"]
        # Nothing is quicker than the link, beyond the burst that its bucket allows.
        assert row["workload"] != "file" or float(row["transfer_s"]) > 8 * 5 / 50
        assert row["workload"] != "web" or float(row["page_ms"]) > 0.85 * 8 * 600 / 50
        assert row["workload"] != "call" or 0 < float(row["load_mbps"]) < 60
    page = Path("run/report.html").read_text()
    assert (
        "during an upload" in page and "gateways forwarded" in page and "Forwarding for a whole" not in page
    )
    assert not [p for p in Path("run").rglob("*") if p.is_file() and re.search(KEYS, p.read_text())]
    assert (
        "which the run recommends" in vpnbench("configs", "run", "--hub-address", "hub", "--out", "c").stdout
    )


@pytest.mark.early
def test_without_clamping_blocked_icmp_is_a_black_hole_with_a_cure():
    flags = ("--rounds", 1, "--vpn", "wireguard,ipsec", "--workload", "tcp-down", "--out", "run")
    said = vpnbench("run", "clamping", *flags, status=1).stdout
    failed = {(row["target"], row["link"]): row["reason"] for row in rows("run") if row["status"] != "ok"}
    assert failed.keys() == {(f"unclamped {vpn}", "pmtud=blocked") for vpn in ("wireguard", "ipsec")}
    assert re.match(r"MTU black hole.*MSS to 1380", failed["unclamped wireguard", "pmtud=blocked"])
    assert "wireguard without clamping against with it, tcp-down, on unshaped" in said
    assert "It flows through wireguard and ipsec. The cure is to clamp" in said


def test_every_kind_of_trial_is_forwarded(measure):
    run = measure(
        """
        targets = [{ vpn = "openvpn", mss = 1000 }, { vpn = "wireguard", inner = "ipv6" }, "ipsec"]
        workloads = ["tcp-bidir", "udp", "latency", "path-mtu", "connect"]
        """,
        **SITES,
    )
    assert_measured(run)
    trials = by_name(run)
    assert {t.reason for t in run.trials if t.target == "wireguard"} == {"the sites' networks are IPv4"}
    measured = [trial for trial in run.trials if trial.status == "ok"]
    assert len(measured) == 14
    assert all(t.evidence.forwarded_bytes >= t.evidence.received_bytes > 0 for t in measured)
    assert [trials[name, "path-mtu"].metrics["path_mtu"] for name in ("openvpn", "ipsec")] == [1420, 1400]
    # The spoke's gateway, the hub's, and the host.
    assert len(trials["openvpn", "latency"].details["hops"]) == 3
    assert trials["openvpn", "tcp-bidir"].metrics["link_packets_per_mb"] > 1e6 / 1000


def test_traffic_that_a_gateway_sent_itself_is_not_proven(measure, tmp_path, monkeypatch):
    """The client runs on the spoke's gateway, so the tunnel and the link do carry all of it."""
    script = """case "$*" in *--client*--bitrate*) ;; *--client*--time*)
        exec nsenter --net=/proc/$PPID/ns/net /usr/bin/iperf3 "$@" --bind 198.19.0.193 ;; esac
        exec /usr/bin/iperf3 "$@" """
    monkeypatch.setenv("PATH", shim(tmp_path / "bin", "iperf3", script)["PATH"])
    run = measure(vpn="wireguard", workload="tcp-up", slices=1, **SITES)
    reason = by_name(run)["wireguard", "tcp-up"].reason
    assert reason.startswith("traffic bypassed the gateways"), reason


def test_a_far_hub_that_is_slow_to_read_its_counters_still_counts_every_byte(measure, monkeypatch):
    def ask_slowly(node, *interfaces):
        if node.name == "hub":
            node.channel.is_remote = True
            node.ask("sleep", "0.3")
        return ask_netstat(node, *interfaces)

    monkeypatch.setattr("vpnbench.runner.metering.tally.ask_netstat", ask_slowly)
    run = measure(vpn="wireguard", workload="tcp-up", link="rate=30mbit", slices=3, **SITES)
    assert_measured(run)
    assert [trial.slices > 1 for trial in run.trials] == [True, True]


def test_a_call_sees_the_loss_of_its_link(measure):
    run = measure(vpn="wireguard", workload="call", link="loss=10%", rounds=1, warmup=0, duration=6)
    assert_measured(run)
    for trial in run.trials:
        packets = json.loads(next(Path("run/raw", trial.trial_id).glob("irtt.json")).read_text())["stats"]
        assert 3 < trial.metrics["loss_up_pct"] < 20 and 3 < trial.metrics["loss_down_pct"] < 20
        assert 2 < trial.metrics["mos"] < 4.1 and "load_mbps" not in trial.metrics
        with noisy():
            assert trial.metrics["loss_up_pct"] == pytest.approx(packets["upstream_loss_percent"], abs=3)


def test_applications_run_over_ipv6_and_a_file_needs_no_room(measure):
    run = measure(
        """
        targets = [{ vpn = "wireguard", inner = "ipv6" }]
        workloads = ["call", { kind = "web", objects = 1 }, { kind = "file", size = "8MiB" }]
        """,
        rounds=1,
        warmup=0,
        duration=0.5,
    )
    assert_measured(run)
    assert by_name(run)["wireguard", "file"].metrics["received_bytes"] == 8 * 2**20


@pytest.mark.parametrize(
    ("workload", "tool", "script", "said"),
    [
        ("file", "curl", '/usr/bin/curl "$@" | tr a b', "the file arrived damaged"),
        (
            "file",
            "curl",
            'exec /usr/bin/curl "$@" --max-time 0.001 --limit-rate 1k',
            "the file did not arrive",
        ),
        ("web", "nginx", 'rm "$2/www/object"; exec /usr/sbin/nginx "$@"', "missing or cut short"),
        ("web", "nginx", "echo no such module; exit 1", "nginx did not start on the hub: no such module"),
    ],
)
def test_what_did_not_arrive_is_never_a_quick_result(measure, monkeypatch, workload, tool, script, said):
    # nginx is run by nobody, who may not enter tmp_path.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        monkeypatch.setenv("PATH", shim(Path(folder), tool, script)["PATH"])
        run = measure(vpn="direct", workload=workload, rounds=1, warmup=0, duration=0.5)
    ((_, _, reason),) = faults(run)
    assert said in reason
