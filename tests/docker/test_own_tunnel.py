"""Tunnels that the user set up, with a server that vpnbench does not start."""

from pathlib import Path

import pytest

from support.hosts import SERVER, SPOKE
from support.product import SHORT, STEADY, eventually, rows, vpnbench
from vpnbench.tunnels.pki import Authority

RUN = Path("run")
PAIR = ("--yes", "--hub", f"root@{SERVER}", "--spoke", f"ubuntu@{SPOKE}")
ONCE = ("--yes", "--rounds", 1, *STEADY, "--out", RUN)


def put(host, path, text):
    host.run(f"cat >'{path}'", input=text)


@pytest.fixture
def wireguard(spoke, server):
    """A production server, and the spoke's config for it as wg-quick takes it."""
    keys = [server.run("wg genkey").strip() for _ in range(2)]
    public = [server.run("wg pubkey", input=key).strip() for key in keys]
    put(server, "/srv/wg.conf", f"[Interface]\nPrivateKey={keys[0]}\nListenPort=7000\n")
    server.run(f"""
        wireguard-go wg0 </dev/null >/dev/null 2>&1; wg setconf wg0 /srv/wg.conf
        wg set wg0 peer {public[1]} allowed-ips 10.9.0.2
        ip address add 10.9.0.1/24 dev wg0; ip link set wg0 up
    """)
    config = (
        f"[Interface]\nPrivateKey = {keys[1]}\nAddress = 10.9.0.2/24 # ours\nMTU = 1380\n\n"
        f"[Peer]\nPublicKey = {public[0]}\nEndpoint = {SERVER}:7000\nAllowedIPs = 10.9.0.0/24, 10.50.0.0/16\n"
    )
    put(spoke, "/srv/wg7.conf", config)
    return config


def own_rows(name):
    return [row for row in rows(RUN) if row["target"] == name]


def test_a_tunnel_by_interface_with_up_and_down_commands(wireguard, spoke, at_office):
    Path("own.toml").write_text(
        '[[targets]]\nname = "mine; $(x)"\ninterface = "wg7"\naddress = "10.9.0.1"\n'
        'up = "wg-quick up /srv/wg7.conf"\ndown = "wg-quick down /srv/wg7.conf"\n'
    )
    vpnbench("own.toml", *PAIR, *ONCE, **at_office)
    own = own_rows("mine; $(x)")
    assert {(row["status"], row["tunnel_verified"], row["mtu"]) for row in own} == {("ok", "true", "1380")}
    assert own[0]["checks"] == "marker; tunnel counters; link counters"
    assert own[-1]["cpu_baseline"] == "direct"
    assert "wg7" not in spoke.run("ip link")
    upload = {name: float(value) for name, value in own[0].items() if name.endswith("_pct") and value}
    assert upload["hub_daemon_cpu_pct"] > 0
    assert upload.get("spoke_daemon_cpu_pct", 0) > 0 or own[0]["data_plane"] == "kernel"

    # One that is up already is measured as it is, and stays up.
    spoke.run("wg-quick up /srv/wg7.conf </dev/null >/dev/null 2>&1")
    vpnbench("own.toml", *PAIR, *SHORT, "--rounds", 1, "--workload", "latency", **at_office)
    assert "wg7" in spoke.run("ip link")
    at_office["env"]["WG_CONF"] = "/srv/wg7.conf"
    assert "up on the spoke already" in vpnbench(*PAIR, "quick", status=2, **at_office).stderr


def test_an_address_that_is_not_behind_the_interface_is_caught(wireguard, spoke, at_office):
    spoke.run("wg-quick up /srv/wg7.conf </dev/null >/dev/null 2>&1")
    Path("own.toml").write_text(f'targets = [{{interface = "wg7", address = "{SERVER}"}}]')
    vpnbench("own.toml", *PAIR, *ONCE, "--workload", "tcp-up", status=1, **at_office)
    assert "bypassed the tunnel" in own_rows("wg7")[0]["reason"]


def test_a_hub_that_is_reached_through_another_tunnel_is_no_bare_link(wireguard, spoke, net, at_office):
    spoke.run("wg-quick up /srv/wg7.conf </dev/null >/dev/null 2>&1")
    at_office["env"]["HUB_ADDRESS"] = "10.9.0.1"
    screen = vpnbench(*PAIR, *ONCE, "--vpn", "openvpn", "--workload", "latency", **at_office).stdout
    assert "The link itself is a tunnel: the spoke reaches the hub through wg7" in screen


def test_wg_conf_runs_without_its_hooks_and_keeps_its_key_on_the_spoke(wireguard, spoke, at_office):
    hooked = wireguard.replace("MTU", "DNS = 10.9.0.1\nPostUp = touch /srv/hooked\nMTU")
    put(spoke, "/srv/my office.conf", "\ufeff" + hooked.replace("\n", "\r\n"))
    before = spoke.state()
    at_office["env"] |= {"WG_CONF": "/srv/my office.conf", "CONF_SERVER": f"root@{SERVER}"}
    arguments = ("--hub", "local", "--spoke", f"ubuntu@{SPOKE}", "--vpn", "wg-conf", "-v")
    said = vpnbench(*arguments, *ONCE, **at_office).stderr
    assert {(row["status"], row["tunnel_verified"]) for row in own_rows("wg-conf")} == {("ok", "true")}
    # Its server is not the hub, so `direct` is no baseline for it.
    assert own_rows("wg-conf")[-1]["cpu_baseline"] == "idle"
    spoke.returns_to(before)
    stored = "".join(path.read_text() for path in RUN.rglob("*") if path.is_file())
    assert wireguard.split()[3] not in stored + said


def test_ovpn_conf_runs_and_what_its_server_pushes_is_ignored(spoke, server, at_office):
    authority = Authority()

    def inline(name, is_server):
        identity = authority.issue(name, is_server)
        parts = {"ca": authority.certificate, "cert": identity.certificate, "key": identity.key}
        return "dev tun\n" + "".join(f"<{tag}>\n{text}</{tag}>\n" for tag, text in parts.items())

    pushes = 'push "redirect-gateway def1"\npush "route 10.60.0.0 255.255.0.0"\n'
    put(
        server,
        "/srv/server.conf",
        f"server 10.8.0.0 255.255.255.0\nport 7001\ndh none\n{pushes}{inline('s', True)}",
    )
    server.run("openvpn --config /srv/server.conf --topology subnet --daemon")
    eventually(lambda: ":7001" in server.run("ss -Hlun"))
    put(
        spoke,
        "/srv/client.ovpn",
        f"client\nremote {SERVER} 7001\nnobind\ndaemon\nlog /srv/log\n{inline('c', False)}",
    )
    before = spoke.state()
    at_office["env"]["OVPN_CONF"] = "/srv/client.ovpn"
    vpnbench(*PAIR, *ONCE, "--vpn", "ovpn-conf", **at_office)
    assert {(row["status"], row["tunnel_verified"]) for row in own_rows("ovpn-conf")} == {("ok", "true")}
    spoke.returns_to(before)
    log = next(RUN.glob("raw/r1-ovpn-conf.?.?/spoke.log")).read_text()
    assert "removed by filter: 'redirect-gateway def1'" in log
    assert "route_v4_add" not in log

    spoke.run("cd /srv; openvpn --config client.ovpn --route-noexec")
    assert "up on the spoke already" in vpnbench(*PAIR, "quick", status=2, **at_office).stderr


def test_configs_that_would_take_the_default_route_are_refused(wireguard, spoke, at_office):
    halves = "route 0.0.0.0 128.0.0.0\nroute 128.0.0.0 128.0.0.0"
    allowed = ("0.0.0.0/0", "0.0.0.0/1,128.0.0.0/1", "::/0")
    for setting, text in (
        *(("WG_CONF", wireguard.replace("10.50.0.0/16", routes)) for routes in allowed),
        *(("OVPN_CONF", f"client\r\n{lines}\r\n") for lines in ("  redirect-gateway def1", halves)),
    ):
        put(spoke, "/srv/config", text)
        options = at_office | {"env": at_office["env"] | {setting: "/srv/config"}}
        said = vpnbench(*PAIR, "quick", status=2, **options).stderr
        assert "would take over the spoke's default route" in said
    assert not Path("results").exists()
