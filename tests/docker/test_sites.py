"""Site to site on real machines: in containers, over SSH, and through gateways that are not vpnbench's."""

import json
import re
from pathlib import Path

import pytest

from support.hosts import ROUTER, SERVER, SPOKE, firewall, lift_firewall
from support.long_path import Line
from support.product import SHORT, eventually, finish, rows, start, vpnbench
from support.sites import HUB_HOST, NETWORKS, SPOKE_HOST, put_behind

ONCE = ("--topology", "site-to-site", "--rounds", 1, *SHORT, "--no-stack", "--yes", "--out", "run")
FORWARDING = "grep . /proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv4/conf/*/forwarding"


def assert_forwarded(count):
    made = rows("run")
    assert len(made) == count
    for row in made:
        assert (row["status"], row["topology"]) == ("ok", "site-to-site"), row["reason"]
        assert "forwarded" in row["checks"]
        assert row["tunnel_verified"] == ("" if row["target"] == "direct" else "true")
    return made


@pytest.mark.early
def test_in_containers_behind_a_set_link(hub):
    workloads = ("--workload", "tcp-up,latency,call,web,file", "--vpn", "wireguard,ipsec")
    vpnbench("run", "--testbed", "compose", *ONCE, *workloads, "--link", "rate=80mbit", **hub)
    made = assert_forwarded(15)
    # The bare link's NAT does not get round the rate.
    assert all(float(row["transfer_s"]) > 1 for row in made if row["workload"] == "file")


def test_a_compose_hub_behind_nat_and_a_spoke_over_ssh(net, spoke, hub):
    before = spoke.state()
    workloads = ("--workload", "tcp-down,latency,web", "--vpn", "openvpn")
    vpnbench("run", "--spoke", f"root@{SPOKE}", *ONCE, *workloads, **hub)
    assert_forwarded(6)
    spoke.returns_to(before, 10)


@pytest.mark.early
def test_two_servers_that_do_not_forward_stay_so(net, spoke, server, at_office):
    for machine in (spoke, server):
        machine.run("echo 0 >/proc/sys/net/ipv4/ip_forward")
        firewall(machine, "forward", "drop")
    before = [(machine, machine.state(), machine.run(FORWARDING)) for machine in (spoke, server)]
    machines = ("--hub", f"root@{SERVER}", "--spoke", f"ubuntu@{SPOKE}")
    running = start("run", *machines, *ONCE, "--workload", "tcp-up,latency,call", **at_office)
    # Only the spoke gets past the hub's own firewall.
    rules = eventually(lambda: re.findall(r".*dport.*", server.run("nft list ruleset netdev")))
    assert all(f"ip saddr {SPOKE} " in rule for rule in rules)
    finish(running, 0)
    assert_forwarded(12)
    for machine, state, forwarding in before:
        machine.returns_to(state, 10)
        assert machine.run(FORWARDING) == forwarding


@pytest.mark.alone
def test_applications_take_the_round_trips_that_they_must(net, spoke, at_office):
    """This machine is the hub, behind NAT, 80 ms from the spoke."""
    Path("plan.toml").write_text("""
        targets = ["wireguard"]
        workloads = [
            { kind = "web", objects = 18, size = "1kB", warmup = 0, duration = 1 },
            { kind = "file", size = "100kB" },
            { kind = "call", warmup = 0, duration = 1 },
        ]
    """)
    flags = ("--topology", "site-to-site", "--rounds", 1, "--yes", "--no-stack", "--out", "run")
    at_office["env"] |= {"HUB_ADDRESS": ROUTER}
    net.forward(udp=(51820, 5201))
    with Line(net, spoke, SPOKE, rtt_ms=80, mbps=100):
        vpnbench("run", "plan.toml", "--hub", "local", "--spoke", f"root@{SPOKE}", *flags, **at_office)
    for row in assert_forwarded(6):
        if row["workload"] == "web":
            # TCP, TLS and a request for the page. Then TCP, TLS and three requests on each connection.
            assert 3 <= float(row["ttfb_ms"]) / 80 < 3.5
            assert 8 <= float(row["page_ms"]) / 80 < 9
        elif row["workload"] == "file":
            # TCP's handshake, and slow start's 10, 20 and 40 segments and the rest.
            assert 4 <= float(row["transfer_s"]) / 0.08 < 7
        else:
            assert float(row["mouth_to_ear_ms"]) == pytest.approx(40 + 20 + 40, abs=3)
            assert 4.3 < float(row["mos"]) < 4.38


@pytest.mark.early
def test_a_tunnel_between_the_users_own_gateways(net, spoke, server):
    vpnbench("run", "--testbed", "lab", *ONCE, "--vpn", "wireguard", "--workload", "path-mtu")
    vpnbench(
        "configs",
        "run",
        "--target",
        "wireguard",
        "--hub-address",
        SERVER,
        *NETWORKS,
        "--out",
        net.shared / "c",
    )
    office, cloud = (net.add_server(address, is_plugged_in=False) for address in (HUB_HOST, SPOKE_HOST))
    for role, gateway, host, address, length in (
        ("hub", server, office, HUB_HOST, 24),
        ("spoke", spoke, cloud, SPOKE_HOST, 16),
    ):
        put_behind(gateway, host, address, length)
        gateway.run(f"""
            cd /mnt/shared/c/{role}; nft -f rules.nft; echo 1 >/proc/sys/net/ipv4/ip_forward
            wg-quick up ./wg-{role}.conf </dev/null >/dev/null 2>&1
        """)
    eventually(lambda: "1 received" in cloud.run(f"ping -c1 -W1 {HUB_HOST} || :"))
    before = cloud.state()

    def measure(out, *more, tunnel=HUB_HOST, status=0):
        machines = ("--hub", f"root@{HUB_HOST}", "--spoke", f"root@{SPOKE_HOST}", "--tunnel", tunnel)
        flags = (*ONCE[:-1], out, *more)
        return vpnbench("run", *machines, *flags, prefix=office.network, env=net.env, status=status)

    said = measure("own", "--workload", "tcp-up,latency,cpu,call,web,file").stdout
    assert "nothing proves that a tunnel carried or encrypted it" in said and "was proven by" not in said
    made = rows("own")
    own = {row["workload"]: row for row in made if row["target"] == HUB_HOST}
    assert "its gateways" in own.pop("cpu")["reason"]
    for row in own.values():
        assert (row["status"], row["tunnel_verified"], row["wire_overhead_pct"]) == ("ok", "false", "")
        assert row["checks"] == "marker arrived; host counters; forwarded"
    trials = map(json.loads, Path("own/trials.jsonl").read_text().splitlines())
    assert all("encryption on the link" in t["details"]["unproven"] for t in trials if t["status"] == "ok")
    # Nothing else may pass for the bare link, or for another VPN on it.
    assert all("only through your tunnel" in row["reason"] for row in made if row["target"] != HUB_HOST)
    assert "does not have the address" in measure("wrong", tunnel="192.168.1.9", status=2).stderr
    cloud.returns_to(before, 10)

    # Its owner forgets the clamping, and one site drops ICMP. SSH's own large packets must still pass.
    for gateway in (server, spoke):
        gateway.run("nft flush chain inet vpnbench clamp")
        firewall(gateway, "forward", "tcp flags syn tcp dport 22 tcp option maxseg size set 1200")
        firewall(
            gateway, "forward", "tcp flags syn,ack / syn,ack tcp sport 22 tcp option maxseg size set 1200"
        )
    firewall(office, "input", "icmp type destination-unreachable drop")
    measure("hole", "--workload", "tcp-up", status=1)
    (reason,) = {row["reason"] for row in rows("hole") if row["target"] == HUB_HOST}
    assert "MTU black hole" in reason and "from the hub's site" in reason and "MSS to 1380" in reason
    lift_firewall(office)
    measure("mended", "--workload", "tcp-up")
