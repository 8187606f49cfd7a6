import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.measuring import by_name
from support.product import (
    ROOT,
    SHORT,
    STEADY,
    eventually,
    excuse_stalls,
    finish,
    needs_root,
    rows,
    shim,
    start,
    trials_so_far,
    vpnbench,
)
from support.programs import programs  # noqa: F401
from support.traces import Traces
from vpnbench.tunnels.catalog import TUNNELS

RUN = Path("run")
SMALL = ("--workload", "tcp-up", "--link", "rate=50mbit", *SHORT)


def slots(table):
    return [(row["round"], row["target"], row["workload"]) for row in table]


def assert_resumes(folder, total, **options):
    kept = rows(folder)
    assert 0 < len(kept) < total
    vpnbench("--resume", folder, **options)
    table = rows(folder)
    assert table[: len(kept)] == kept
    assert len(set(slots(table))) == len(table) == total
    assert {row["status"] for row in table} == {"ok"}


@pytest.mark.parametrize(
    ("stop", "status", "daemon"),
    [
        (signal.SIGINT, 130, "/usr/lib/ipsec/charon"),
        (signal.SIGTERM, 130, "openvpn --cd"),
        (signal.SIGKILL, -9, "/usr/lib/ipsec/charon"),
    ],
)
def test_a_signal_leaves_nothing_and_the_run_resumes(stop, status, daemon):
    traces = Traces()
    process = start(*SMALL, "--rounds", 2, "--out", RUN, env=traces.env, process_group=0)
    eventually(lambda: trials_so_far(RUN) and traces.named(daemon) and traces.named("iperf3"))
    os.killpg(process.pid, stop)
    done = finish(process, status)
    if stop != signal.SIGKILL:
        assert "--resume run" in done.stderr
    eventually(traces.are_gone, 5)
    assert_resumes(RUN, 8)


@needs_root
def test_a_full_disk_stops_the_run_cleanly_and_it_resumes(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160k", "test", disk], check=True)
    try:
        traces = Traces()
        done = vpnbench(*SMALL, "--rounds", 2, "--out", disk / "run", env=traces.env, status=2)
        assert "No space left on device" in done.stderr
        assert "--resume" in done.stderr
        assert traces.are_gone()
        subprocess.run(["mount", "-o", "remount,size=10m", disk], check=True)
        assert_resumes(disk / "run", 8)
    finally:
        subprocess.run(["umount", disk], check=True)


def test_a_vpn_that_will_not_start_fails_alone_with_its_logs_words(tmp_path):
    env = shim(tmp_path / "bin", "openvpn", '[ "$1" = --cd ] && rm "$2/end.key"\nexec /usr/sbin/openvpn "$@"')
    vpnbench("--rounds", 1, "--workload", "tcp-up,cpu", *STEADY, "--link", "rate=50mbit", env=env, status=1)
    table = rows()
    own = [row for row in table if row["target"] == "openvpn"]
    assert [(row["status"], row["throughput_mbps"]) for row in own] == [("failed", "")] * 2
    assert all("--key fails with 'end.key'" in row["reason"] for row in own)
    excuse_stalls([row["reason"] for row in table if row not in own and row["reason"]])
    assert [row["status"] for row in table if row not in own] == ["ok"] * 6


def test_a_daemon_that_dies_in_mid_trial_is_named_and_is_back_next_round():
    traces = Traces()
    arguments = ("--vpn", "openvpn", "--workload", "latency", "--rounds", 2, "--warmup", 0, "--duration", 2)
    process = start(*arguments, env=traces.env)
    eventually(lambda: traces.named("mtr --raw") and len(traces.named("openvpn --cd")) == 2)
    os.kill(min(traces.named("openvpn --cd")), signal.SIGKILL)
    finish(process, 1)
    own = [row for row in rows() if row["target"] == "openvpn"]
    assert [row["status"] for row in own] == ["failed", "ok"]
    assert "exited with status 137" in own[0]["reason"]


def test_a_second_run_is_told_that_it_would_disturb_the_first():
    first = start(*SMALL, "--rounds", 2, "--out", RUN)
    eventually(lambda: (RUN / "run.json").exists())
    for arguments in (("--out", "second"), ("--resume", RUN)):
        said = vpnbench(*arguments, status=2).stderr
        assert re.search(
            rf"process {first.pid} of \S+ on \S+, since [\d: -]+ UTC, writing to /.*/run\)", said
        )
        assert "would disturb it" in said
    finish(first, 0)
    assert len(rows(RUN)) == 8
    assert not Path("second").exists()

    before = {path: path.read_bytes() for path in RUN.rglob("*.json*")}
    assert "never overwritten" in vpnbench("--out", RUN, status=2).stderr
    vpnbench("--resume", RUN)
    assert {path: path.read_bytes() for path in RUN.rglob("*.json*")} == before


@pytest.mark.parametrize(
    ("vpn", "plane"), [(v, p) for v, k in TUNNELS.items() for p in k.data_planes if v != "direct"]
)
def test_a_pinned_data_plane_is_given_or_refused(vpn, plane, request):
    if vpn == "tailscale":
        request.getfixturevalue("programs")
    Path("pin.toml").write_text(f'targets = [{{vpn = "{vpn}", data_plane = "{plane}"}}]')
    done = vpnbench(
        "pin.toml", *SMALL, "--rounds", 1, "--out", RUN, status=0 if plane == "userspace" else (0, 2)
    )
    if done.returncode:
        assert f"pins the {plane} data plane, but the hub cannot run {vpn}" in done.stderr
        assert not RUN.exists()
    else:
        assert {row["data_plane"] for row in rows(RUN)} == {plane, "none"}
        assert "fallback" not in done.stdout


def test_no_key_is_on_a_command_line():
    traces, seen = Traces(), set()
    process = start(*SMALL, "--rounds", 1, "--vpn", "wireguard", env=traces.env)
    keys = set()
    while process.poll() is None:
        processes = traces.processes()
        seen.update(processes.values())
        for pid in processes:
            try:
                for config in Path(f"/proc/{pid}/root/run").glob("vpnbench-*/*/wg.conf"):
                    assert config.stat().st_mode & 0o777 == 0o600
                    keys.update(
                        line.split()[-1] for line in config.read_text().splitlines() if "Private" in line
                    )
            except OSError:
                continue
    finish(process, 0)
    assert len(keys) == 2
    assert not any(key in command for key in keys for command in seen)


def test_a_trial_during_which_the_controller_stood_still_fails():
    traces = Traces()
    flags = (
        "--vpn",
        "direct",
        "--workload",
        "tcp-up",
        "--link",
        "rate=20mbit",
        "--warmup",
        0,
        "--duration",
        2,
    )
    process = start(*flags, "--rounds", 2, "--out", RUN, env=traces.env)
    eventually(lambda: traces.named("mtr --raw"))
    process.send_signal(signal.SIGSTOP)
    time.sleep(4)
    process.send_signal(signal.SIGCONT)
    finish(process, 1)
    first, second = rows(RUN)
    assert (first["status"], first["rtt_mean_ms"]) == ("failed", "")
    assert re.match("the controller was suspended for [45] s", first["reason"])
    excuse_stalls([second["reason"]])
    assert second["status"] == "ok"


def test_a_run_whose_reader_has_gone_still_ends_with_its_report():
    flags = ("--vpn", "direct", "--workload", "path-mtu", "--rounds", 1, "--out", RUN)
    vpnbench(*flags, prefix=("bash", "-o", "pipefail", "-c", '"$@" 2>&1 | head -1', "bash"))
    assert "<h1>" in (RUN / "report.html").read_text()


def test_a_bug_of_ours_is_not_blamed_on_a_tool_and_has_a_traceback(tmp_path):
    shutil.copytree(ROOT / "src", "src")
    for name in ("plans", "wireguard", "direct"):
        Path(name).symlink_to(ROOT / name)
    with Path("src/vpnbench/workloads/pinging.py").open("a") as module:
        module.write("PathMtu._measure = lambda self: {}['oops']\n")
    with Path("src/vpnbench/report/document.py").open("a") as module:
        module.write("last_screen = lambda *_, **__: int('oops')\n")
    env = shim(tmp_path / "bin", "wg", '[ "$3" = listen-port ] && exec echo none\nexec /usr/bin/wg "$@"')
    flags = ("--vpn", "wireguard", "--workload", "path-mtu", "--rounds", 1)
    for more in ((), ("--traceback",)):
        process = start(*flags, *more, env=env | {"PYTHONPATH": str(tmp_path / "src")})
        said = process.communicate()[1]
        assert process.returncode == 2
        assert "direct, path-mtu: failed: a bug in vpnbench: KeyError('oops') in pinging.py, line" in said
        assert "wireguard, path-mtu: failed: the output of wg could not be read" in said
        assert re.search(r"Error: a bug in vpnbench: ValueError.* in document.py, line", said)
        assert said.count("Traceback") == 2 * len(more)


def test_a_setting_that_has_no_effect_is_not_stored_as_applied(measure):
    plan = 'targets = [{ vpn = "openvpn", transport = "tcp", fast_io = true }]'
    run = measure(plan, workload="path-mtu", rounds=1)
    assert by_name(run)["openvpn", "path-mtu"].settings == {"transport": "tcp"}
    assert "openvpn: `fast_io` has no effect on the hub and the spoke" in vpnbench("export", RUN).stdout


def test_doctor_checks_the_plan_and_the_vpns_that_are_named():
    assert "openvpn" not in vpnbench("doctor", "--vpn", "ipsec").stdout.partition("versions")[0]
    Path("plan.toml").write_text(
        'targets = ["ipsec", { interface = "ts0", address = "10.0.0.1" }]\nlinks = ["loss=1%"]'
    )
    said = vpnbench("doctor", "plan.toml", status=2).stdout
    assert re.findall(r"^miss +(\S+)", said, re.MULTILINE) == ["ts0"]
    assert re.search(r"^ok +link loss=1% +available", said, re.MULTILINE)
    assert "wireguard" not in said.partition("versions")[0]
