"""Peers and link settings in namespaces of our own, on machines that are reached over SSH."""

import signal
from pathlib import Path

import pytest

from support.ena import pretend_ena
from support.hosts import SERVER, SPOKE, firewall
from support.measuring import by_name
from support.passes import noisy
from support.product import eventually, finish, start, trials_so_far, vpnbench
from vpnbench.store.reader import read_run

RUN = Path("run")
TWO = ("--hub", f"root@{SERVER}", "--spoke", f"ubuntu@{SPOKE}")
SECOND_SPOKE = "203.0.113.4"


def run(plan, *flags, **options):
    Path("plan.toml").write_text(f"rounds = 1\nwarmup = 1\nduration = 1\n{plan}")
    vpnbench("plan.toml", *flags, "--yes", "--out", RUN, **options)
    return read_run(RUN)


def test_a_link_and_its_outage_between_two_machines_spare_the_control_connection(at_office, spoke, server):
    # As on a Docker host. Nothing of ours may depend on this machine's forwarding.
    firewall(spoke, "forward", "drop")
    spoke.run(pretend_ena("eth0"))
    before = spoke.state()
    plan = """
        targets = [{ vpn = "ipsec" }, { vpn = "openvpn", transport = "tcp" }]
        workloads = ["tcp-up", { kind = "udp", rate = "5mbit" }, "connect", { kind = "recover", outage = 1 }]
    """
    trials = by_name(run(plan, *TWO, "--link", "rate=20mbit", **at_office))
    assert spoke.logins() == 1
    spoke.returns_to(before)
    for target in ("ipsec", "openvpn", "direct"):
        assert trials[target, "tcp-up"].metrics["nic_throttled"] > 0
        with noisy():
            assert trials[target, "tcp-up"].metrics["throughput_mbps"] == pytest.approx(18, abs=2.5)
            assert trials[target, "tcp-up"].metrics["rtt_mean_ms"] > 0
            assert trials[target, "udp"].metrics["throughput_mbps"] == pytest.approx(5, rel=0.1)
            assert 1000 <= trials[target, "recover"].metrics["outage_ms"] < 4000


def test_peers_on_two_spokes_reach_a_compose_hub_behind_nat(net, hub, spoke):
    other = net.add_server(SECOND_SPOKE)
    before = spoke.state(), other.state()
    plan = """
        targets = ["wireguard", "ipsec"]
        workloads = [
            # iperf3 makes up for a stall in the warm-up, which in a window of 1 s can add a tenth.
            { kind = "scale", peers = 12, rate = "1mbit", duration = 4 },
            { kind = "recover", event = "roam" },
        ]
    """
    trials = by_name(run(plan, "--spoke", f"ubuntu@{SPOKE}", "--spoke", f"root@{SECOND_SPOKE}", **hub))
    assert "port of its own" in trials["direct", "scale"].reason
    spoke.returns_to(before[0])
    other.returns_to(before[1])
    for crowd in (trials[vpn, "scale"] for vpn in ("wireguard", "ipsec")):
        assert (len(crowd.ends), len(crowd.hosts), crowd.tunnel_verified) == (13, 3, True)
    for vpn in ("wireguard", "ipsec"):
        with noisy():
            assert trials[vpn, "scale"].metrics["throughput_mbps"] == pytest.approx(12, rel=0.1)
            assert trials[vpn, "recover"].metrics["recover_ms"] < 30_000


def test_a_killed_controller_leaves_no_namespace_or_rule_on_the_spoke(at_office, spoke, server):
    before = spoke.state()
    flags = ("--vpn", "wireguard", "--workload", "tcp-up", "--link", "rate=10mbit", "--duration", 1)
    process = start(*TWO, *flags, "--yes", "--out", RUN, **at_office)
    eventually(lambda: trials_so_far(RUN))
    assert "table netdev vpnb" in spoke.run("nft list tables")
    process.send_signal(signal.SIGKILL)
    finish(process, -signal.SIGKILL)
    spoke.returns_to(before, 40)
