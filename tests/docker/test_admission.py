"""During a run, a stranger dials the hub's ports without pause, and only the spoke gets in."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.hosts import ROUTER, SERVER, SPOKE, Host, firewall
from support.product import SHORT, eventually, finish, rows, start, vpnbench

STRANGER = "203.0.113.66"
ONCE = ("--yes", "--no-stack", "--rounds", 1, *SHORT, "--out", "run")
SERVED = ("--workload", "tcp-up,call,web", "--vpn", "wireguard")
PAIR = ("--hub", f"root@{SERVER}", "--spoke", f"root@{SPOKE}")
# Its UDP packet opens a call with irtt.
DIALLING = """
import select, socket, sys
refused = 0
while not select.select([sys.stdin], [], [], 0.01)[0]:
    for address, port, *only_udp in (word.split(":") for word in sys.argv[1:]):
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM)[len(only_udp) :]:
            with socket.socket(type=kind) as line:
                line.settimeout(0.03)
                try:
                    line.connect((address, int(port)))
                    if kind == socket.SOCK_DGRAM:
                        line.send(bytes.fromhex("14a75b01 0102 0280a8d6b907 0380dac409"))
                        line.recv(100)
                    print("connected", address, port, kind.name)
                except OSError:
                    refused += 1
print("refused", refused)
"""


@pytest.fixture
def stranger(net):
    with Host() as host:
        net.router.run(f"ip link add strange up master wan type veth peer name eth0 netns {host.pid}")
        host.run(f"ip address add {STRANGER}/24 dev eth0; ip link set eth0 up")
        yield host


@contextmanager
def dialling(host, *places):
    """Afterwards, the list has each connection that it made."""
    argv, made = [*host.enter, sys.executable, "-c", DIALLING, *places], []
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as dialler:
        try:
            yield made
        finally:
            *connections, refused = dialler.communicate()[0].splitlines()
    assert int(refused.split()[1]) > 10
    made += connections


def statuses():
    return {(row["target"], row["status"]) for row in rows("run")}


def direct_reason():
    return next(row["reason"] for row in rows("run") if row["target"] == "direct")


@pytest.mark.parametrize("topology", ["host-to-host", "site-to-site"])
def test_on_a_hub_over_ssh(spoke, server, stranger, at_office, topology):
    before = server.state()
    with dialling(stranger, f"{SERVER}:5201") as made:
        vpnbench("run", *PAIR, *ONCE, *SERVED, "--topology", topology, **at_office)
    assert made == [] and statuses() == {("wireguard", "ok"), ("direct", "ok")}
    server.returns_to(before, 10)


def test_on_a_compose_hub_whose_ports_are_published(net, spoke, hub, stranger):
    net.forward(udp=(51820, 1194, 5201), tcp=(1194, 5201))
    Path("plan.toml").write_text('targets = [{ vpn = "openvpn", transport = "tcp" }]')
    with dialling(stranger, f"{ROUTER}:5201", f"{ROUTER}:1194") as made:
        vpnbench("run", "plan.toml", *PAIR[2:], *ONCE, *SERVED[:2], **hub)
    assert made == [] and statuses() == {("openvpn", "ok"), ("direct", "ok")}


def test_a_neighbour_does_not_reach_the_tunnels_address_and_nginx_is_not_root(
    spoke, server, stranger, at_office
):
    stranger.run(f"ip route add default via {SERVER}")
    flags = ("--vpn", "wireguard", "--workload", "web", "--duration", 3)
    at_office["env"] |= {"DIRECT_PORT": "443"}
    running = start("run", *PAIR, *ONCE, *flags, **at_office)
    inner = eventually(lambda: server.run("ss -Hltn src 198.19.0.0/16").split()[3:4])[0]
    with dialling(stranger, inner) as made:
        user = eventually(lambda: server.run("ps -C nginx -o uid= || :").split())
        finish(running, 0)
    assert made == [] and statuses() == {("wireguard", "ok"), ("direct", "ok")}
    assert user == ["65534"]


def test_another_member_of_the_users_own_tunnel_is_kept_out(net, spoke, server, stranger, at_office):
    """The tunnel is a plain route here, with NAT, so the hub sees neither of the spoke's addresses."""
    server.run("ip address add 10.9.0.1 dev lo")
    stranger.run(f"ip route add 10.9.0.1 via {SERVER}")
    net.router.run(f"""
        ip route add 10.9.0.1 via {SERVER}; ip address add 203.0.113.9 dev wan
        nft add rule ip nat outward ip daddr 10.9.0.1 ip saddr {SPOKE} snat to 203.0.113.9
    """)
    firewall(net.router, "output", "icmp type redirect drop")
    flags = ("--tunnel", "10.9.0.1", "--topology", "site-to-site", "--vpn", "10.9.0.1", *SERVED[:2])
    with dialling(stranger, "10.9.0.1:5201", "10.9.0.1:5211") as made:
        vpnbench("run", *PAIR, *ONCE, *flags, **at_office)
    assert made == [] and ("10.9.0.1", "failed") not in statuses() and ("10.9.0.1", "ok") in statuses()


def test_behind_a_router_that_hides_every_sender_it_stays_closed_until_told(net, spoke, stranger, at_office):
    net.forward(udp=(51820, 5201))
    # As one of a pair of routers, it is not the hub's default route.
    net.router.run("ip address add 192.168.77.254 dev lan")
    net.router.run("nft add rule ip nat outward oifname lan snat to 192.168.77.254")
    arguments = ("run", "--hub", "local", *PAIR[2:], *ONCE, *SERVED)
    with dialling(stranger, f"{ROUTER}:5201") as made:
        vpnbench(*arguments, **at_office)
    assert made == [] and statuses() == {("wireguard", "ok"), ("direct", "skipped")}
    assert "set SPOKE_ADDRESS=192.168.77.254" in direct_reason()
    at_office["env"] |= {"SPOKE_ADDRESS": "192.168.77.254"}
    # This shows that the stranger's dialling can succeed.
    with dialling(stranger, f"{ROUTER}:5201:udp") as made:
        vpnbench(*arguments[:-1], "direct", "--out", "open", "--workload", "call", **at_office)
    assert made


def test_a_hub_that_cannot_recognise_the_spoke_stays_closed_until_told(net, spoke, server, at_office):
    """The link rewrites the packets of mtr, whose TTL is 60, as a proxy would."""
    rewriting = (
        "ip ttl 60 ip protocol udp @th,64,8 set 0; ip ttl 60 tcp sequence set 1 reset tcp option timestamp"
    )
    chain = f"chain rewriting {{ type filter hook forward priority 0; {rewriting}; }}"
    net.router.run(f"nft 'table bridge test {{ {chain}; }}'")
    before = server.state()
    arguments = ("run", *PAIR, *ONCE, *SERVED, "--topology", "site-to-site")
    said = vpnbench(*arguments, status=2, **at_office).stderr
    assert "cannot learn the spoke's address" in said and "set SPOKE_ADDRESS" in said
    server.returns_to(before, 10)
    said = vpnbench(*arguments[:-2], status=2, **at_office).stderr
    assert "cannot be told from others'" in said and "set SPOKE_ADDRESS" in said
    at_office["env"] |= {"SPOKE_ADDRESS": "spoke"}
    assert "Write it like 203.0.113.7" in vpnbench(*arguments, status=2, **at_office).stderr
    at_office["env"] |= {"SPOKE_ADDRESS": f"{SPOKE}, 203.0.113.0/30"}
    vpnbench(*arguments, "--workload", "tcp-up", **at_office)
    assert statuses() == {("wireguard", "ok"), ("direct", "ok")}


def test_a_spoke_with_several_addresses_is_told_which_was_turned_away(net, server, at_office):
    # Only the packets of mtr, which leave with a TTL of 60, keep the usual address.
    net.router.run("ip address add 203.0.113.9/24 dev wan")
    net.router.run("nft insert rule ip nat outward tcp dport 5201 ip ttl != 59 snat to 203.0.113.9")
    arguments = ("run", *PAIR[:2], "--spoke", "local", *ONCE, *SERVED[2:], "--workload", "tcp-up")
    vpnbench(*arguments, status=1, **at_office)
    assert "turned away 203.0.113.9; if that was the spoke, set SPOKE_ADDRESS" in direct_reason()
    at_office["env"] |= {"SPOKE_ADDRESS": "203.0.113.9"}
    vpnbench(*arguments, "--out", "told", **at_office)


def test_a_hub_without_nftables_is_refused(spoke, server, at_office):
    server.run("rm /usr/sbin/nft")
    said = vpnbench("run", *PAIR, *ONCE, status=2, **at_office).stderr
    assert "the hub lacks nft" in said and "nftables" in said
