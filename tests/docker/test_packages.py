"""Getting the tools, with the real apt and dnf, on a host that has packages of its own to lose."""

import re
from pathlib import Path

import pytest

from support.debian13 import become_debian13
from support.hosts import SERVER, SPOKE
from support.product import SHORT, eventually, rows, vpnbench
from vpnbench.hosts.software.packages import System
from vpnbench.nodes.node import Node
from vpnbench.store.reader import read_run
from vpnbench.tunnels.ipsec import Ipsec

PAIR = ("--hub", f"ubuntu@{SERVER}", "--spoke", f"root@{SPOKE}")
BRIEF = (*PAIR, "--yes", "--rounds", 1, *SHORT, "--workload", "tcp-up", "--out", "run")
INSIDE = {SERVER: "10.9.0.1", SPOKE: "10.9.0.2"}
# CI's kernel has no ESP.
PRODUCTION = """charon {
    load_modular = no
    load = random nonce openssl hmac kdf kernel-libipsec kernel-netlink socket-default vici
}"""
CONNECTION = """connections {{ office {{
    remote_addrs = {far}
    encap = yes
    local {{ auth = psk }}
    remote {{ auth = psk }}
    children {{ office {{
        local_ts = {own_inside}
        remote_ts = {far_inside}
    }} }}
}} }}
secrets {{ ike {{ secret = only-for-this-test }} }}
"""
RPM = """Name: {name}
Version: 1
Release: 1
Summary: {name}
License: GPL
AutoReqProv: no
%description
%install
install -D /srv/{program} %{{buildroot}}/usr/bin/{program}
%files
/usr/bin/{program}
"""


@pytest.fixture
def debian13(server):
    return become_debian13(server)


def statuses():
    return {row["target"]: row["status"] for row in rows("run")}


def start_ipsec(host, daemon, own, far):
    connection = CONNECTION.format(far=far, own_inside=INSIDE[own], far_inside=INSIDE[far])
    host.run("cat >/etc/strongswan.conf", input=PRODUCTION)
    host.run("cat >/etc/swanctl/swanctl.conf", input=connection)
    host.run(f"ip address add {INSIDE[own]} dev lo; setsid {daemon} </dev/null >/dev/null 2>&1 &")
    eventually(lambda: "uptime" in host.run("swanctl --stats", check=False))
    host.run("swanctl --load-all")


def test_debian_13_keeps_its_charon_systemd_and_its_tunnel_and_is_measured_with_it(
    debian13, spoke, at_office
):
    def production():
        debian13.run(f"ping -c 1 -w 20 -I {INSIDE[SERVER]} {INSIDE[SPOKE]}")
        shown = debian13.run("swanctl --list-sas --raw")
        return re.findall(r"spi-\w+=\w+", shown), debian13.state(), spoke.state()

    start_ipsec(debian13, "/usr/sbin/charon-systemd", SERVER, SPOKE)
    start_ipsec(spoke, "/usr/lib/ipsec/charon", SPOKE, SERVER)
    spoke.run("swanctl --initiate --child office")

    done = vpnbench("doctor", "--install", *PAIR, status=2, **at_office)
    assert "The hub lacks these packages: ethtool openvpn wireguard-go wireguard-tools\n" in done.stderr
    assert "Left out openvpn: Unable to locate package openvpn" in done.stderr
    assert "`sudo apt-get install --no-install-recommends --no-remove openvpn wireguard-go" in done.stdout
    assert re.search(r"hub versions .*ethtool 6.*charon 6\.", done.stdout)

    before = production()
    assert len(before[0]) == 2
    vpnbench(*BRIEF, **at_office)
    assert statuses() == {"direct": "ok", "ipsec": "ok", "openvpn": "skipped", "wireguard": "skipped"}
    (trial,) = (trial for trial in read_run(Path("run")).trials if trial.vpn == "ipsec")
    assert trial.tunnel_verified
    assert re.fullmatch(r"6\.\d+\.\d+", trial.ends[0].version)
    assert production() == before

    # With its program out of sight, apt would trade charon-systemd for the other daemon.
    debian13.run("mv /usr/sbin/charon-systemd /usr/lib/ipsec/plugins/libstrongswan-kernel-libipsec.so /srv")
    with Node("hub", [*debian13.enter, "sh"]) as node:
        system = System(node)
        lacking = system.lacks(Ipsec.tools)
        assert system.offer(lacking).harmless == []
        advice = system.advice(lacking)
        assert "strongswan-charon cannot be installed beside charon-systemd." in advice
        assert "running would load libcharon-extra-plugins at its next start" in advice
        assert re.findall("`(.*?)`", advice) == [
            "sudo apt-get install --no-install-recommends --no-remove libcharon-extra-plugins"
        ]
        (refusal,) = system.install(["strongswan-charon"])
        assert refusal.startswith("Left out strongswan-charon: Packages need to be removed")
    assert "install ok installed" in debian13.run("dpkg --status charon-systemd")


def test_rhel_without_epel_gets_what_there_is_and_is_measured(debian13, spoke, at_office):
    """dnf is real, and so are the programs in its repository. The system around it is Debian's."""
    for program in ("wg", "wireguard-go"):
        spoke.run(f"cp -L $(command -v {program}) /mnt/shared")
    debian13.run("""
        cp /mnt/shared/wg /srv; cp /mnt/shared/wireguard-go /usr/bin
        dpkg --extract /opt/debs/ethtool*.deb /srv; cp /srv/usr/sbin/ethtool /srv
        rm /usr/bin/apt-get /usr/sbin/charon-systemd /usr/sbin/swanctl /etc/os-release
        printf 'ID="rhel"\\nID_LIKE="fedora"\\nVERSION_ID="9.6"\\n' >/etc/os-release
        mkdir -p /etc/yum.repos.d
        printf '[base]\\nbaseurl=file:///srv/rpms\\ngpgcheck=0\\n' >/etc/yum.repos.d/base.repo
    """)
    for name, program in (("ethtool", "ethtool"), ("wireguard-tools", "wg")):
        debian13.run(
            "cat >/srv/spec; rpmbuild -bb -D '_rpmdir /srv/rpms' -D '__os_install_post %nil' /srv/spec",
            input=RPM.format(name=name, program=program),
        )
    debian13.run("createrepo_c /srv/rpms")

    said = vpnbench(*BRIEF, status=2, **at_office).stderr
    assert "the hub lacks ethtool" in said
    assert "on the hub `sudo dnf install --setopt=strict=0 ethtool`" in said
    done = vpnbench("doctor", "--install", *PAIR, status=2, **at_office)
    assert re.findall("No match for argument: (.*)", done.stderr) == ["openvpn", "strongswan"]
    for text in (done.stderr, done.stdout):
        assert "is in EPEL: enable that as Fedora's page" in text
    vpnbench(*BRIEF, **at_office)
    assert statuses() == {"direct": "ok", "wireguard": "ok", "openvpn": "skipped", "ipsec": "skipped"}

    debian13.run("""printf 'ID="amzn"\\nID_LIKE="fedora"\\nVERSION_ID="2023"\\n' >/etc/os-release""")
    with Node("hub", [*debian13.enter, "sh"]) as node:
        assert System(node).advice(System(node).lacks(Ipsec.tools)) == (
            "This system has no package of charon, swanctl. "
            "With Docker there, a VPN that it lacks runs from vpnbench's image."
        )
