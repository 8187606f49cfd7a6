"""One reader goes through the guides, and types every command that they show."""

import json
import re
from pathlib import Path

import pytest

from support.cache import sh
from support.guides import Reader, blocks
from support.hosts import firewall
from support.sites import follow_page
from vpnbench.store.reader import read_run

# Settings stand in for patience, so that the commands stay as they are.
BRIEF = {"VPNBENCH_ROUNDS": "2", "VPNBENCH_WORKLOAD": "tcp-up,latency", "VPNBENCH_SLICES": "1"}
TEXTFILES = "/var/lib/prometheus/node-exporter"


def choose(reader):
    said = [reader.types(block, **BRIEF) for block in blocks("choose")]
    chosen = re.search(r"Choose (\w+)", said[3])[1]
    assert f"Wrote the configs of {chosen}, which the run recommends" in said[4]
    proven = {t.target for t in read_run(reader.clone / "results/office").trials if t.tunnel_verified}
    assert proven == {"wireguard", "openvpn", "ipsec"}


def read_the_report(reader):
    for block in blocks("report"):
        reader.types(block.replace("--rounds 24", "--rounds 3"))
    assert max(trial.round for trial in read_run(reader.clone / "results/office").trials) == 3
    assert (reader.clone / "office.xlsx").exists() and list(reader.clone.glob("charts/*.png"))


def deploy(reader, spoke):
    write, copy, ping, tidy = blocks("deploy")
    reader.types(write + copy)
    for role, gateway in (("hub", reader.hub), ("spoke", spoke)):
        follow_page(gateway, reader.clone / "site-vpn", role)
    assert " 2 received" in reader.types(ping)
    reader.types(tidy)


def watch(reader, spoke):
    first, install, with_prometheus, trend = blocks("watch")
    said = reader.types(first)
    assert "too little history" in said and re.search(r"wg-spoke +\d", said)
    reader.types(install)
    service = reader.hub.run("cat /etc/systemd/system/vpnbench-watch.service")
    command = re.search(r"^ExecStart=:(.*)", service, re.M)[1]

    firewall(spoke, "input", "iifname wg-spoke drop")
    reader.hub.run(f"mkdir -p {TEXTFILES}")
    assert "The link works without a VPN, so look at the VPN" in reader.types(with_prometheus, status=1)
    figures = reader.hub.run(f"cat {TEXTFILES}/vpnbench.prom")
    assert re.search(r'^vpnbench_target_up\{.*"wg-spoke"\} 0', figures, re.M)
    assert "could not measure wg-spoke" in reader.types(trend, status=1)
    (rules,) = blocks("watch", "yaml")
    Path("rules.yml").write_text(rules)
    sh("promtool", "check", "rules", "rules.yml")
    assert all(f"\n{name}{{" in figures for name in re.findall(r"vpnbench_\w+", rules))

    firewall(spoke, "input", "tcp dport 22 reject with tcp reset")
    assert "Alarm: the link could not be measured" in reader.types(command, status=1)
    assert json.loads((reader.clone / "history/watch.json").read_text())["unreached_since"]


@pytest.mark.early
def test_the_guides_lead_from_a_clone_to_a_tunnel_that_is_watched(net, server, spoke):
    for host in (server, spoke):
        host.run("tc qdisc add dev eth0 root tbf rate 30mbit burst 32k latency 20ms")
    reader = Reader(net, server, spoke)
    choose(reader)
    read_the_report(reader)
    deploy(reader, spoke)
    watch(reader, spoke)
