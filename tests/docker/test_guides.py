"""One reader goes through the guides, and types every command that they show."""

import re
from functools import partial
from pathlib import Path

import pytest

from support.cache import sh
from support.deploying import follow_page
from support.gateways import THIS_MACHINE, Gateway
from support.guides import Reader, blocks
from support.hosts import SERVER, SPOKE, firewall
from support.product import eventually
from vpnbench.store.reader import read_run

# Settings stand in for patience, so that the commands stay as they are.
BRIEF = {"VPNBENCH_ROUNDS": "2", "VPNBENCH_WORKLOAD": "tcp-up,latency", "VPNBENCH_SLICES": "1"}
TEXTFILES = "/var/lib/prometheus/node-exporter"


def choose(reader):
    said = [reader.types(block, **BRIEF) for block in blocks("choose")]
    chosen = re.search(r"^(\w+) +choose ", said[3], re.MULTILINE)[1]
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


def timed_check(hub, result):
    """Let the timer fire now, and not within the hour. Give what the service said."""

    def shown(name):
        return hub.run(f"systemctl show --value --property {name} vpnbench-watch").strip()

    earlier = shown("ExecMainExitTimestampMonotonic")
    sooner = "[Timer]\nOnCalendar=\nOnActiveSec=1\nRandomizedDelaySec=0\nAccuracySec=1ms\n"
    hub.write("/etc/systemd/system/vpnbench-watch.timer.d/sooner.conf", sooner)
    hub.run("systemctl daemon-reload; systemctl restart vpnbench-watch.timer")
    eventually(lambda: shown("ExecMainExitTimestampMonotonic") not in (earlier, "0"), 400)
    said = hub.run("journalctl --sync; journalctl --output cat --unit vpnbench-watch")
    assert shown("Result") == result, said
    return said


def watch(reader, spoke):
    first, install, with_prometheus, trend = blocks("watch")
    said = reader.types(first)
    assert "too little history" in said and re.search(r"wg-spoke +\d", said)
    reader.types(install)
    assert "vpnbench-watch.timer" in reader.hub.run("systemctl list-timers")
    assert "too little history" in timed_check(reader.hub, "success")
    assert len(list(reader.clone.glob("history/*/run.json"))) == 2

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
    assert "Alarm: the link could not be measured" in timed_check(reader.hub, "exit-code")
    assert "Alarm: the link could not be measured" in reader.types(trend, status=1)


@pytest.mark.early
def test_the_guides_lead_from_a_clone_to_a_tunnel_that_is_watched(net):
    server, spoke = (net.add_booted(one, partial(Gateway, THIS_MACHINE)) for one in (SERVER, SPOKE))
    for host in (server, spoke):
        host.run("tc qdisc add dev eth0 root tbf rate 30mbit burst 32k latency 20ms")
    reader = Reader(net, server, spoke)
    choose(reader)
    read_the_report(reader)
    deploy(reader, spoke)
    watch(reader, spoke)
