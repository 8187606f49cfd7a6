"""A Compose hub behind NAT, and a spoke that is a container or a machine with sshd."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path
from unittest import mock

import pytest

from support import debian13
from support.added import project_with_additions
from support.cache import sh
from support.ena import pretend_ena
from support.engine import docker, programs
from support.hosts import ROUTER, SPOKE, firewall, lift_firewall
from support.passes import noisy
from support.product import (
    ROOT,
    SHORT,
    STEADY,
    eventually,
    finish,
    rows,
    shim,
    start,
    trials_so_far,
    vpnbench,
)
from vpnbench.elastic.metricbeat import shipping
from vpnbench.errors import RefusalError
from vpnbench.hosts.docker import find_engine
from vpnbench.store.reader import read_run, read_series

RUN = Path("run")
VPNS = ["ipsec", "openvpn", "wireguard"]
ONCE = ("--yes", "--rounds", 1, *SHORT, "--out", RUN)
REMOTE = ("--spoke", f"ubuntu@{SPOKE}")


def proven():
    return sorted({row["target"] for row in rows(RUN) if row["tunnel_verified"] == "true"})


def containers(hub, *flags):
    return docker(hub["env"], "ps", *flags, "--format", "{{.Names}}").split()


def image_of(hub, vpn):
    return docker(hub["env"], "images", "--format", "{{.Repository}}:{{.Tag}}", f"vpnbench-{vpn}").split()[0]


def with_env(options, **env):
    return options | {"env": options["env"] | env}


@pytest.mark.late
def test_start_sh_benchmarks_a_spoke_from_behind_nat(net, hub, spoke, monkeypatch):
    """The product's main use, set up as people's own scripts set it."""
    monkeypatch.delenv("VPNBENCH_LINE_TIME")
    Path(".env").write_bytes(
        f'\ufeff# The spoke\r\nexport EC2_IP="{SPOKE}"\r\nEC2_USER=ubuntu\r\nSSH_PORT=2222\r\n'
        "TEST_DURATION=2 # seconds\r\nSTABILIZE_TIME=1\r\n".encode()
    )
    spoke.run(
        """mkdir /run/cloud-init; echo '{"instance-type": "t3.micro"}' >/run/cloud-init/instance-data.json"""
    )
    # The office reaches no package registry, so start.sh sets itself up before it goes there.
    sh(ROOT / "start.sh", "--version", env=os.environ | {"PIP_COMPILE": "0"})
    before, env = spoke.state(), os.environ | hub["env"]
    flags = ("--rounds", "1", "--warmup", "0.5", "--out", RUN, "--yes")
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    done = finish(subprocess.Popen([*hub["prefix"], ROOT / "start.sh", *flags], env=env, **pipes), 0, 900)
    run, screen = read_run(RUN), done.stdout
    # Nor can it get Go's modules there, so it goes on with the system's wireguard-go. It wants nothing else.
    needs_go = any(end.implementation == "wireguard-go" for trial in run.trials for end in trial.ends)
    assert re.findall(r"Warning: (\S+) cannot be built", done.stderr) == ["wireguard-go"] * needs_go
    assert (run.info.testbed, proven()) == ("compose", VPNS)
    assert {trial.status for trial in run.trials} == {"ok"}
    spoke.returns_to(before)
    assert spoke.logins() == 1
    assert containers(hub, "--all") == []
    assert "vpn-net" not in docker(hub["env"], "network", "ls")

    for warning in (f"mtr ends at a NAT router ({ROUTER})", "burstable t3.micro"):
        assert warning in screen
    assert "userland proxy" not in screen
    assert "share one host" not in screen
    assert run.info.plan.pause == 1
    assert [(one.direction, one.reason) for one in run.info.sustained] == [("up", ""), ("down", "")]
    assert {len(trial.hosts) for trial in run.trials} == {2}
    uploads = [trial for trial in run.trials if trial.kind == "tcp-up"]
    assert all(trial.details["iperf3_server"] != trial.details["iperf3_client"] for trial in uploads)
    with noisy():
        for trial in run.trials:
            # The spoke's clock started a day away from ours.
            times = [s.t for s in read_series(RUN, trial) if (s.metric, s.node) == ("host_cpu_pct", "spoke")]
            assert times[-1] == pytest.approx(2, abs=0.3)
        for metrics in (trial.metrics for trial in uploads if not trial.is_direct):
            # With iperf3 in a container of its own, the node's cgroup holds the daemon and little else.
            assert metrics["hub_container_cpu_pct"] == pytest.approx(metrics["hub_daemon_cpu_pct"], abs=6)


@pytest.mark.late
def test_with_no_spoke_a_container_serves_and_the_link_is_shaped_inside(net, hub):
    standalone = with_env(
        hub, DOCKER_CONFIG=str(Path.cwd()), PATH=f"{programs()}/standalone:{hub['env']['PATH']}"
    )
    times = ("--rounds", 1, "--warmup", 0.5, "--duration", 1.5, "--workload", "tcp-up,tcp-down")
    process = start(*times, "--link", "rate=30mbit,mtu=1400", "--out", RUN, **standalone)
    eventually(lambda: trials_so_far(RUN) or process.poll() is not None, 120)
    running = json.loads(docker(hub["env"], "inspect", *containers(hub)))
    assert "tbf" not in net.office.run("tc qdisc")
    finish(process, 0)
    assert proven() == VPNS
    assert not any(container["HostConfig"]["Privileged"] for container in running)
    published = [
        port for c in running for ports in c["HostConfig"]["PortBindings"].values() for port in ports
    ]
    assert {port["HostIp"] for port in published} == {"127.0.0.1"}
    # Docker Desktop refuses a low port there.
    assert min(int(port["HostPort"]) for port in published) >= 1024
    assert {row["version"][:3] for row in rows(RUN) if row["vpn"] == "openvpn"} == {"2.7"}
    # No packet left the spoke larger than the link's MTU.
    assert all(
        t.metrics["link_packets_per_mb"] > 1e6 / 1400 for t in read_run(RUN).trials if t.kind == "tcp-up"
    )
    with noisy():
        assert all(24 < float(row["throughput_mbps"]) < 29 for row in rows(RUN))


def test_remapped_ports_a_small_path_mtu_a_link_and_a_throttled_card_on_the_hub(net, hub, spoke):
    image = image_of(hub, "direct")
    docker(hub["env"], "run", "--name", "ena", image, "sh", "-ec", pretend_ena("docker0"))
    docker(hub["env"], "commit", "ena", image)
    docker(hub["env"], "rm", "ena")
    ports = {"WIREGUARD_PORT": 41820, "OPENVPN_PORT": 41194, "IPSEC_PORT": 44500, "DIRECT_PORT": 45201}
    net.forward(udp=(41820, 41194, 44500), tcp=(45201,))
    net.router.run("ip link set to2 mtu 1440")
    options = with_env(hub, **{name: str(port) for name, port in ports.items()})
    spoke.run(f"ip route add {ROUTER} dev eth0 mtu 1440")
    vpnbench(*REMOTE, *ONCE, "--workload", "tcp-up,tcp-down", "--link", "rate=30mbit,loss=0.2%", **options)
    assert proven() == VPNS
    assert {row["mtu"] for row in rows(RUN) if row["vpn"] == "wireguard"} == {"1380"}
    assert all(float(row["throughput_mbps"]) < 31 for row in rows(RUN))
    assert "tbf" not in spoke.run("tc qdisc")
    assert all(float(row["nic_throttled"]) > 0 for row in rows(RUN))
    eventually(lambda: not containers(hub, "--all"))


def test_a_cut_connection_leaves_both_sides_clean_and_the_run_resumes(net, hub, spoke):
    before = spoke.state()
    arguments = (
        "--vpn",
        "ipsec,wireguard",
        "--workload",
        "tcp-up",
        "--rounds",
        2,
        "--warmup",
        0,
        "--duration",
        2,
    )
    process = start("--spoke", f"root@{SPOKE}", *arguments, "--yes", "--out", RUN, **hub)
    eventually(lambda: trials_so_far(RUN) and {"(charon)", "(iperf3)"} <= set(spoke.state()), 120)
    firewall(net.router, "forward", "drop")
    cut = time.monotonic()
    spoke.returns_to(before, 30)
    eventually(lambda: not containers(hub), 30)
    assert time.monotonic() - cut < 30
    assert "lost the spoke" in finish(process, 2).stderr

    lift_firewall(net.router)
    kept = rows(RUN)
    vpnbench("--resume", RUN, "--yes", **hub)
    assert rows(RUN)[: len(kept)] == kept
    assert sorted((row["round"], row["target"], row["status"]) for row in rows(RUN)) == [
        (number, target, "ok") for number in "12" for target in ("direct", "ipsec", "wireguard")
    ]


def test_a_killed_controller_leaves_both_sides_clean(hub, spoke):
    before = spoke.state()
    process = start(*REMOTE, "--vpn", "wireguard", "--workload", "tcp-up", "--yes", process_group=0, **hub)
    eventually(lambda: "(wireguard-go)" in spoke.state(), 120)
    os.killpg(process.pid, signal.SIGKILL)
    finish(process, -9)
    spoke.returns_to(before, 30)
    eventually(lambda: not containers(hub, "--all"), 30)
    eventually(lambda: "vpn-net" not in docker(hub["env"], "network", "ls"), 10)


def test_blocked_ports_are_named_with_their_side(net, hub, spoke):
    net.forward(udp=(1194, 4500))
    firewall(spoke, "output", "udp dport 1194 drop")
    for probe in ("udp dport 51820", "udp dport 4500", "tcp dport 5201 tcp flags syn"):
        firewall(spoke, "postrouting", f"{probe} counter")
    said = vpnbench(*REMOTE, *ONCE, status=2, **hub).stderr
    # Three to a silent port and one to an open one, unless the host is so slow that it is tried again.
    silent, *answered = map(int, re.findall(r"packets (\d+)", spoke.run("nft list ruleset")))
    assert silent == 3
    assert all(1 <= count <= 3 for count in answered)
    assert f"wireguard: UDP port 51820 leaves the spoke for {ROUTER}, but does not reach the hub" in said
    assert "openvpn: UDP port 1194 is blocked by the spoke's own firewall" in said
    assert "ipsec:" not in said
    assert not RUN.exists()

    report = vpnbench("doctor", *REMOTE, status=2, **hub).stdout
    states = {
        port: state for state, port in re.findall(r"^(\w+) +\w+ port +\w+ port (\d+)", report, re.MULTILINE)
    }
    assert states == {"51820": "miss", "1194": "miss", "4500": "ok", "500": "note", "5201": "ok"}
    assert "the ends have 3." in report


def test_without_direct_cpu_is_taken_against_idle_and_labelled(net, hub, spoke):
    net.forward(tcp=())
    screen = vpnbench(*REMOTE, *ONCE, *STEADY, "--vpn", "openvpn", "--workload", "cpu", **hub).stdout
    by_target = {row["target"]: row for row in rows(RUN)}
    assert by_target["direct"]["status"] == "skipped"
    assert "TCP port 5201" in by_target["direct"]["reason"]
    own = by_target["openvpn"]
    assert own["cpu_baseline"] == "idle"
    cost, host, other, idle, daemons = (
        float(own[f"{whose}cpu_s_per_gb"]) for whose in ("", "host_", "other_", "idle_", "daemon_")
    )
    assert cost == pytest.approx(max(host - other - idle, daemons), abs=1e-4)
    assert "† CPU is taken against an idle baseline" in screen


def test_a_router_that_answers_no_ping_costs_only_the_bare_latency(net, hub, spoke):
    firewall(net.router, "input", "icmp type echo-request drop")
    vpnbench(*REMOTE, *ONCE, "--vpn", "wireguard", "--workload", "tcp-up,latency", **hub)
    assert [(r["target"], r["workload"]) for r in rows(RUN) if r["status"] != "ok"] == [("direct", "latency")]


def test_the_images_openvpn_accepts_an_early_rekey(net, hub, spoke):
    Path("plan.toml").write_text('targets = [{ vpn = "openvpn", rekey = 5 }]\nworkloads = ["rekey"]')
    vpnbench("plan.toml", *REMOTE, "--yes", "--rounds", 1, "--out", RUN, **hub)
    assert [row["status"] for row in rows(RUN) if row["vpn"] == "openvpn"] == ["ok"]
    (log,) = (path.read_text() for path in RUN.glob("raw/r1-openvpn*/spoke.log"))
    assert "soft reset" in log
    assert log.count("Initialization Sequence Completed") == 1


def test_the_userland_proxy_and_a_desktop_engine_are_flagged(net, hub, spoke, tmp_path):
    # With no DNAT rule in its way, docker-proxy gets the traffic.
    net.office.run("iptables -t nat -I PREROUTING -j ACCEPT")
    desktop = 'real=$(PATH=${PATH#*:} command -v docker)\n[ "$1" = info ] || exec "$real" "$@"\n'
    desktop += '"$real" "$@" | sed \'s/"OperatingSystem":"[^"]*"/"OperatingSystem":"Docker Desktop"/\''
    shim(tmp_path / "bin", "docker", desktop)
    options = with_env(hub, PATH=f"{tmp_path}/bin:{hub['env']['PATH']}")
    screen = vpnbench(*REMOTE, *ONCE, "--vpn", "wireguard", "--workload", "tcp-up", **options).stdout
    assert "userland proxy (wireguard, direct)" in screen
    # The proxy hides who is dialling, so nothing may listen that needs no key.
    (bare,) = (row for row in rows(RUN) if row["target"] == "direct")
    assert bare["status"] == "skipped" and "set SPOKE_ADDRESS=" in bare["reason"]
    assert "Docker Desktop, which is unrepresentative" in screen


def test_auto_says_why_it_takes_the_lab_when_images_cannot_be_had(hub):
    options = with_env(hub, VPNBENCH_BASE_IMAGE="localhost:1/absent")
    arguments = (*ONCE, "--vpn", "wireguard", "--workload", "latency")
    assert "cannot be built" in vpnbench(*arguments, "--testbed", "compose", status=2, **options).stderr
    assert "on this machine), because the images cannot be built" in vpnbench(*arguments, **options).stderr
    assert read_run(RUN).info.testbed == "lab"


def test_an_old_buildx_is_named_and_the_remedy_works(hub, tmp_path):
    """Debian 13's own is too old for this Compose."""
    plugins = tmp_path / "config/cli-plugins"
    plugins.mkdir(parents=True)
    for plugin in (*debian13.files().glob("opt/buildx/**/cli-plugins/*"), *programs().glob("plugin/*/*")):
        (plugins / plugin.name).symlink_to(plugin)
    image = image_of(hub, "direct")
    # Its layers stay under another name, so that it can be built with no registry in reach.
    docker(hub["env"], "tag", image, "layers")
    docker(hub["env"], "rmi", image)
    options = with_env(hub, DOCKER_CONFIG=str(plugins.parent), VPNBENCH_BUILD_NETWORK="host")
    arguments = (*ONCE, "--testbed", "compose", "--vpn", "direct", "--workload", "tcp-up")
    said = vpnbench(*arguments, status=2, **options).stderr
    assert re.search(r"buildx plugin is older than the 0\.\d+.*\nUpgrade.*DOCKER_BUILDKIT=0", said)
    vpnbench(*arguments, **with_env(options, DOCKER_BUILDKIT="0"))
    assert [row["status"] for row in rows(RUN)] == ["ok"]


def test_a_snap_is_refused_only_where_it_cannot_read_the_compose_file(hub, tmp_path):
    """snapd cannot run here. The real Docker stands in, started through a `snap` that may hide the file."""
    hiding = 'mount -t tmpfs snap "$0"; exec "$@"'
    script = f"""real=$(PATH=${{PATH#*:}} command -v docker)
        [ -n "$UNSEEN" ] || exec "$real" "$@"
        exec unshare --mount sh -c '{hiding}' "$UNSEEN" "$real" "$@"
    """
    shim(tmp_path / "bin", "snap", script)
    (tmp_path / "bin/docker").symlink_to("snap")
    options = with_env(hub, PATH=f"{tmp_path}/bin:{hub['env']['PATH']}")
    arguments = (*ONCE, "--testbed", "compose", "--vpn", "direct", "--workload", "tcp-up")
    said = vpnbench(*arguments, status=2, **with_env(options, UNSEEN=str(ROOT))).stderr
    assert f"Docker is a snap, which may not read vpnbench's files in {ROOT}.\nPut vpnbench in" in said
    vpnbench(*arguments, **options)
    with mock.patch.dict(os.environ, options["env"]), pytest.raises(RefusalError, match="no-new-privileges"):
        shipping(find_engine(), None, None, None, "run", "site").__enter__()


def test_clean_removes_what_is_ours_and_nothing_else(hub, spoke):
    image = image_of(hub, "direct")
    docker(hub["env"], "run", "--detach", "--name", "theirs", image, "sleep", 300)
    docker(
        hub["env"], "run", "--detach", "--name", "ours", "--label", "vpnbench=container", image, "sleep", 300
    )
    spoke.run("setsid sleep 600 </dev/null >/dev/null 2>&1 &")
    before = spoke.state()
    process = start("--hub", "local", *REMOTE, "--vpn", "ipsec", "--workload", "tcp-up", "--yes", **hub)
    eventually(lambda: {"(charon)", "(mtr)"} <= set(spoke.state()), 60)
    # Every shell of the spoke's keeper dies at once, so nothing is left there to undo the journal.
    # sudo is held meanwhile: if it saw its child stop, it would stop itself for good.
    spoke.run("""
        named() { grep -ls "^[0-9]* ($1)" /proc/[0-9]*/stat | cut -d/ -f3 | grep -vx -e 1 -e $$; }
        sudos=$(named sudo); kill -STOP $sudos; sleep 0.2
        shells=$(named sh); kill -STOP $shells || :; kill -KILL $shells || :
        sleep 0.2; kill -CONT $sudos
    """)
    process.send_signal(signal.SIGTERM)
    finish(process, (2, 130))
    assert "(charon)" in spoke.state()
    try:
        said = vpnbench("clean", *REMOTE, **hub).stdout
        assert containers(hub) == ["theirs"]
    finally:
        docker(hub["env"], "rm", "--force", "theirs")
    assert "container ours" in said
    spoke.returns_to(before, 10)
    assert "Nothing" in vpnbench("clean", *REMOTE, **hub).stdout


def test_a_vpn_that_is_one_folder_and_one_module_gets_its_containers(hub):
    added = with_env(hub, **project_with_additions())
    # Its Dockerfile is WireGuard's, so the build needs only the engine's cache.
    vpnbench("--testbed", "compose", "--vpn", "wgpsk", "--workload", "tcp-up", *ONCE, **added)
    assert proven() == ["wgpsk"]
    assert "PresharedKey = <preshared_key>" in next(RUN.glob("configs/wgpsk*/hub/wg.conf")).read_text()
