"""Tailscale and Nebula on machines that have a way out, a firewall and a Tailscale of their own."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.engine import docker
from support.hosts import ROUTER, SERVER, SPOKE
from support.product import SHORT, rows, vpnbench
from support.programs import MESH_TARGETS, programs  # noqa: F401

pytestmark = [pytest.mark.usefixtures("programs"), pytest.mark.slow]
ONCE = ("mesh.toml", "--yes", "--rounds", 1, *SHORT, "--workload", "tcp-up,latency", "--out", "run")
PAIR = ("--hub", f"root@{SERVER}", "--spoke", f"ubuntu@{SPOKE}")
PROVEN = {("tailscale", "direct", "true"), ("relay", "relay", "true"), ("nebula", "", "true")}
# What a Tailscale of the host's keeps, and any other would take from it.
THEIRS = """
    ip tuntap add dev tailscale0 mode tun; ip address add 100.64.0.7/32 dev tailscale0
    ip link set tailscale0 up
    ip route add 100.64.0.0/10 dev tailscale0 table 52
    for rule in '5210 lookup main' '5230 lookup default' '5250 unreachable'; do
        ip rule add fwmark 0x80000/0xff0000 priority $rule
    done
    ip rule add priority 5270 lookup 52
    nft 'add table ip filter; add chain ip filter ts-input'
    mkdir -p /run/tailscale /var/lib/tailscale; touch /run/tailscale/tailscaled.sock
"""


@pytest.fixture(autouse=True)
def _plan(_no_settings_from_outside):
    Path("mesh.toml").write_text(f"targets = {MESH_TARGETS}")


def outcomes():
    return {(r["target"], r["path"], r["tunnel_verified"]) for r in rows("run") if r["target"] != "direct"}


@contextmanager
def capturing(host, name, wanted):
    """Into a file of that name, from all of the host's interfaces."""
    with Path(name).open("w") as file:
        argv = [*host.network, "tcpdump", "-i", "any", "-lnq", "--immediate-mode", "-s", "100", wanted]
        with subprocess.Popen(argv, stdout=file, stderr=subprocess.PIPE, text=True) as capture:
            try:
                assert any(line.startswith("listening on") for line in capture.stderr)
                yield
            finally:
                capture.terminate()


def test_over_ssh_nothing_tries_to_leave_and_the_hosts_tailscale_is_untouched(spoke, server, at_office):
    for host in (spoke, server):
        host.run(THEIRS)
    before = spoke.state(), server.state()
    inside = (f"dst host {SPOKE}", f"dst host {SERVER}", "dst net 198.19.0.0/16", "dst net 127.0.0.0/8")
    # The router is only where the controller's SSH comes from. An interface announces itself to its link.
    ours = ("(tcp and src port 22)", "dst net ff02::/16", f"(igmp and src host {ROUTER})")
    # tailscaled tries its interface's offloads with a packet from itself to itself.
    allowed = " or ".join((*inside, *ours, "(src host 100.100.100.100 and dst host 100.100.100.100)"))
    leaving = f"port 53 or ((ip or ip6) and not ({allowed}))"
    with capturing(spoke, "spoke", leaving), capturing(server, "hub", leaving):
        for host in (spoke, server):
            host.run(f"ping -c 1 {ROUTER}")
        said = vpnbench(*ONCE, *PAIR, **at_office).stderr
    assert outcomes() == PROVEN
    for name in ("spoke", "hub"):
        # That ping shows that the capture would have seen it.
        ping, *others = Path(name).read_text().strip().splitlines()
        assert f"> {ROUTER}: ICMP echo request" in ping
        assert others == []
    assert re.findall(r"Sending vpnb-tailscaled to the (\w+)", said) == ["hub", "spoke"]

    Path("empty").mkdir()
    at_office["env"]["XDG_CACHE_HOME"] = str(Path("empty").absolute())
    assert (
        "/.cache/vpnbench/programs on the spoke" in vpnbench("clean", *PAIR, "--images", **at_office).stdout
    )
    for host, earlier in zip((spoke, server), before, strict=True):
        host.run("rm -d /srv/home/.cache/vpnbench /srv/home/.cache")
        host.returns_to(earlier, 10)


def test_in_compose_from_behind_nat_and_both_of_tailscales_protocols_are_probed(net, hub, spoke):
    remote = ("--spoke", f"ubuntu@{SPOKE}")
    net.forward(udp=(41642, 4242))
    report = vpnbench("doctor", "--vpn", "tailscale", *remote, status=(0, 2), **hub).stdout
    states = {protocol: state for state, protocol in re.findall(r"(?m)^(\w+) .* (\w+) port 41642", report)}
    assert states == {"UDP": "ok", "TCP": "miss"}

    net.forward(udp=(41642, 4242), tcp=(41642, 5201))
    vpnbench(*ONCE, *remote, "--workload", "tcp-down", "--link", "rate=20mbit", **hub)
    assert outcomes() == PROVEN
    assert docker(hub["env"], "ps", "--all", "--quiet") == ""
