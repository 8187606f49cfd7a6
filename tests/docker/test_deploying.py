"""`configs`: what it writes is installed by its own page's commands, and started by the stock tools."""

import json
import os
import shutil

import pytest

from support.hosts import SERVER, SPOKE, Host, firewall
from support.product import eventually, vpnbench
from support.programs import STOCK_TAILSCALE, built_programs, programs  # noqa: F401
from support.sites import HUB_HOST, NETWORKS, SPOKE_HOST, answers, follow_page, put_behind, received_mb
from vpnbench.hosts.pki import Authority
from vpnbench.tunnels.catalog import TUNNELS

pytestmark = pytest.mark.xdist_group("deploying")
MTUS = {"wireguard": 1300, "openvpn": 1420, "ipsec": 1380, "nebula": 1300, "tailscale": 1280}
PLAN = """
topology = "site-to-site"
rounds = 1
workloads = ["path-mtu"]
targets = [
    { vpn = "wireguard", mtu = 1300, queue_length = 777 },
    { vpn = "openvpn", cipher = "ChaCha20-Poly1305", rekey = 30 },
    { vpn = "ipsec", mtu = 1380, queue_length = 777 },
    "nebula",
    "tailscale",
]
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deployed")
    (folder / "plan.toml").write_text(PLAN)
    vpnbench("run", folder / "plan.toml", "--testbed", "lab", "--out", folder / "run", env=built_programs())
    return folder / "run"


def start_tailscale(net, hub, spoke):
    """The stock daemon, with vpnbench's control server in the place of Tailscale's own."""
    machine, authority = os.uname().machine, Authority()
    shutil.copy(STOCK_TAILSCALE.file(machine), net.shared / "tailscaled")
    shutil.copy(TUNNELS["tailscale"].programs[0].file(machine), net.shared / "control")
    server = authority.issue("hub", is_server=True, addresses=[SERVER])
    members = [
        {"Name": name, "Address": f"100.64.0.{number}", "Relay": f"{SERVER}:8443", "Endpoints": endpoints}
        for number, (name, endpoints) in enumerate({"hub": [f"{SERVER}:41641"], "spoke": []}.items(), 1)
    ]
    tailnet = json.dumps({"Listen": ":8443", "AuthKey": "test", "Members": members})
    files = {"ca": authority.certificate, "crt": server.certificate, "key": server.key, "tailnet": tailnet}
    for name, text in files.items():
        (net.shared / name).write_text(text)
    started = "cd /mnt/shared; export SSL_CERT_FILE=ca; exec </dev/null >>/tmp/service.log 2>&1"
    hub.run(f"{started}; setsid ./control tailnet tailnet crt key &")
    for gateway in (hub, spoke):
        gateway.run(f"""{started}
            ln -s /mnt/shared/tailscaled /usr/local/bin/tailscale
            setsid ./tailscaled --state=mem: --port=41641 &
            until [ -e /run/tailscale/tailscaled.sock ]; do sleep 0.1; done
        """)
    return f"--login-server=https://{SERVER}:8443 --auth-key=test --timeout=60s --hostname="


@pytest.mark.usefixtures("programs")
@pytest.mark.parametrize("vpn", MTUS)
def test_the_written_configs_join_two_sites(net, server, spoke, run, vpn):
    out = net.shared / "configs"
    vpnbench("configs", run, "--target", vpn, "--hub-address", SERVER, *NETWORKS, "--out", out)
    with Host() as office, Host() as cloud:
        put_behind(server, office, HUB_HOST, 24)
        put_behind(spoke, cloud, SPOKE_HOST, 16)
        for gateway in (server, spoke):
            gateway.run("echo 0 >/proc/sys/net/ipv4/ip_forward")
        logging_in = start_tailscale(net, server, spoke) if vpn == "tailscale" else ""
        for role, gateway in (("hub", server), ("spoke", spoke)):
            follow_page(gateway, out, role, logging_in + role)

        # The hub's site speaks first, so the spoke must have dialled by itself.
        eventually(lambda: answers(office, SPOKE_HOST))
        # With ICMP dropped, only the clamping lets TCP through.
        for host in (office, cloud):
            firewall(host, "input", "icmp type destination-unreachable drop")
        assert answers(cloud, HUB_HOST, MTUS[vpn] - 28) and not answers(cloud, HUB_HOST, MTUS[vpn] - 27)
        assert received_mb(cloud, office, HUB_HOST) > 1
        assert received_mb(office, cloud, SPOKE_HOST) > 1
        if vpn == "ipsec":
            spoke.run("swanctl --terminate --ike hub")
            assert "host" in spoke.run(f"! ip route get {HUB_HOST} 2>&1")
    assert ("qlen 777" in spoke.run("ip link")) == (vpn in ("wireguard", "ipsec"))


@pytest.mark.parametrize("vpn", ["wireguard", "openvpn", "ipsec", "nebula"])
def test_with_no_networks_they_join_the_two_hosts(net, server, spoke, run, vpn):
    out = net.shared / "configs"
    spoke.run(f"echo {SERVER} vpn.example.com >>/etc/hosts")
    said = vpnbench("configs", run, "--target", vpn, "--hub-address", "VPN.example.com", "--out", out).stdout
    assert "join only the two hosts" in said
    assert "the hub is 10.213.0.1 and the spoke 10.213.0.2" in (out / "README.md").read_text()
    for role, gateway in (("hub", server), ("spoke", spoke)):
        follow_page(gateway, out, role)
    eventually(lambda: answers(server, "10.213.0.2"))
    assert received_mb(spoke, server, "10.213.0.1") > 1
    assert SPOKE not in (out / "README.md").read_text()
