import re
from statistics import median

import pytest

from support.measuring import assert_measured
from support.passes import noisy
from support.product import vpnbench
from support.programs import programs  # noqa: F401
from vpnbench.errors import RefusalError
from vpnbench.model.link import Link
from vpnbench.model.plan import Target
from vpnbench.nodes.namespace import choose_privilege
from vpnbench.runner.connection import probe
from vpnbench.testbeds.lab import Lab
from vpnbench.testbeds.shaping import queue_bytes
from vpnbench.testbeds.testbed import Demands
from vpnbench.tunnels.direct import Direct

DIRECT = Target.model_validate("direct")


def test_loss_applies_in_each_direction(lab):
    wiring = lab.wire(DIRECT, Link.model_validate("loss=10%"))
    lab.spoke.node.run("ping", "-c", 1, "-i", "0.1", "-w", 5, wiring.dial_address)
    said = lab.spoke.node.run("ping", "-q", "-c", 1500, "-i", "0.002", "-W", "0.2", wiring.dial_address)
    # 19% of round trips are lost, give or take four standard deviations.
    with noisy():
        assert 1154 <= int(re.search(r"(\d+) received", said)[1]) <= 1276


@pytest.mark.parametrize("link", ["unshaped", "loss=0.1%"])
def test_the_wire_carries_single_packets_and_the_receiver_joins_them(lab, link):
    address = lab.wire(DIRECT, Link.model_validate(link)).dial_address
    places = {"wire": (lab.router, "forward"), "receiver": (lab.hub.node, "input")}
    for node, hook in places.values():
        chain = f"chain c {{ type filter hook {hook} priority 0; meta length > 1500 counter; counter; }}"
        node.run("nft", f"table ip test {{ {chain}; }}")
    with lab.hub.node.start("iperf3", "-s", "--forceflush") as server:
        while "listening" not in server.output():
            assert server.status() is None
        lab.spoke.node.run("iperf3", "-c", address, "-n", "100M")
    (large, every), (joined, _) = (
        map(int, re.findall(r"packets (\d+)", node.run("nft", "list table ip test")))
        for node, _ in places.values()
    )
    assert (large, every > 60_000, joined > 0) == (0, True, True)


@pytest.mark.alone
@pytest.mark.usefixtures("programs")
def test_a_limit_that_is_never_reached_leaves_wireguard_gos_rate_alone(measure):
    plan = 'links = ["unshaped", "rate=50gbit"]\ntargets = [{ vpn = "wireguard", data_plane = "userspace" }]'
    run = measure(plan, workload="tcp-up", rounds=3, warmup=0.3, duration=0.7, slices=1)
    assert_measured(run)
    plain, limited = (
        median(t.metrics["throughput_mbps"] for t in run.trials if t.link == link.name and not t.is_direct)
        for link in run.info.plan.links
    )
    with noisy():
        assert limited == pytest.approx(plain, rel=0.2)


def test_a_link_can_be_taken_off_again(lab):
    lab.wire(DIRECT, Link.model_validate("rate=1mbit,loss=50%"))
    lab.wire(DIRECT, Link.model_validate("unshaped"))
    assert "tbf" not in lab.router.run("tc", "qdisc")
    assert lab.router.run("nft", "list", "ruleset") == ""


def test_delay_is_refused_exactly_where_there_is_no_netem(lab, tmp_path):
    has_netem = lab.router.attempt("tc", "qdisc", "add", "dev", "lo", "root", "netem").ok
    if has_netem:
        lab.check_link(Link.model_validate("delay=20ms"))
        return
    with pytest.raises(RefusalError, match="has no netem"):
        lab.check_link(Link.model_validate("delay=20ms"))
    assert "modprobe sch_netem" in vpnbench("--link", "delay=20ms", status=2).stderr
    assert not (tmp_path / "results").exists()


def test_tunnel_mtus_fit_a_small_link(measure):
    run = measure(link="mtu=1300,rate=30mbit", rounds=1, workload="tcp-up", warmup=0.4, duration=0.6)
    assert_measured(run)
    mtus = {trial.target: trial.observed("mtu") for trial in run.trials}
    assert mtus == {"direct": "1300", "wireguard": "1240", "openvpn": "1244", "ipsec": "1235"}


def test_the_queue_holds_a_bandwidth_delay_product():
    assert queue_bytes(Link.model_validate("rate=100mbit,delay=40ms")) == 1_000_000


@pytest.mark.parametrize("peers", [1, 2])
def test_a_new_ipv6_link_carries_its_first_packet(peers):
    with Lab(choose_privilege(), Demands(peers=peers)) as new:
        address = new.wire(DIRECT, Link.model_validate("outer=ipv6")).dial_address
        # A router that could not yet ask for its neighbour would ask again after a second.
        with noisy():
            assert new.spoke.node.attempt("ping", "-c", 1, "-W", "0.9", address).ok


@pytest.mark.parametrize(("link", "is_answered"), [("unshaped", False), ("loss=0.1%", True)])
def test_three_silent_seconds_mean_a_firewall_only_on_a_plain_link(lab, link, is_answered):
    link = Link.model_validate(link)
    bare = Direct(DIRECT, lab.wire(DIRECT, link))
    fifteen_probes = "icmp type echo-request limit rate 1/day burst 15 packets drop"
    chain = f"chain c {{ type filter hook forward priority 0; {fifteen_probes}; }}"
    lab.router.run("nft", f"table ip test {{ {chain}; }}")
    with bare.up():
        assert probe(bare, link).answers_ping == is_answered
