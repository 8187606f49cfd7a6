"""What only a mesh VPN has: a path that can change, a control server, and a program of our building."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from support import made_up
from support.measuring import assert_measured, by_name
from support.passes import noisy
from support.product import SHORT, environment, eventually, finish, needs_root, rows, start, vpnbench
from support.programs import MESH_TARGETS, programs  # noqa: F401
from support.said import explain, study_of_folder
from support.traces import Traces
from vpnbench.analysis.derived import is_bundled, with_derived
from vpnbench.config.entries import read_target
from vpnbench.errors import RefusalError
from vpnbench.hosts.software.go_build import build
from vpnbench.model.link import PLAIN_LINK, Link
from vpnbench.model.plan import Workload
from vpnbench.nodes.namespace import choose_privilege
from vpnbench.runner.connection import probe, run_trial
from vpnbench.runner.planning.timing import Timing
from vpnbench.runner.steps import alone
from vpnbench.testbeds.lab import Lab
from vpnbench.tunnels.catalog import TUNNELS, tunnel_for

pytestmark = pytest.mark.slow
with_programs = pytest.mark.usefixtures("programs")
SLOW_LINK = Link.model_validate("rate=10mbit")


def tunnel_in(lab, link=PLAIN_LINK, **settings):
    target = read_target(settings, "the test")
    return tunnel_for(target)(target, lab.wire(target, link))


def trial_of(tunnel, ends, duration):
    blank = made_up.trial(tunnel.target.name, status="failed").model_copy(update={"ends": ends})
    workload = Workload(kind="tcp-up", warmup=0.2, duration=duration)
    return alone(run_trial(blank, Timing(workload), tunnel, probe(tunnel, SLOW_LINK), None)).trial


def block_udp(lab, after):
    chain = f"chain c {{ type filter hook forward priority 0; meta l4proto udp quota over {after} drop; }}"
    lab.router.run("nft", f"table ip test {{ {chain}; }}")


@with_programs
def test_a_trial_whose_path_changed_fails_and_so_does_one_with_no_direct_path(lab):
    tunnel = tunnel_in(lab, SLOW_LINK, vpn="tailscale")
    with tunnel.up() as ends:
        block_udp(lab, after="500 kbytes")
        changed = trial_of(tunnel, ends, 18)
        assert changed.status == "failed"
        assert re.match(r"its path changed .*: [\d,]+ bytes went direct, and [\d,]+ through", changed.reason)
        assert "no direct path" in trial_of(tunnel, ends, 1).reason


@with_programs
def test_the_path_of_a_users_own_tailscale_is_told(tmp_path, monkeypatch):
    """It has the two names that a package gives its programs."""
    (tmp_path / "bin").mkdir()
    (built,) = TUNNELS["tailscale"].programs
    daemon = shutil.copy(built.file(os.uname().machine), tmp_path / "bin/tailscaled")
    (tmp_path / "bin/tailscale").symlink_to(daemon)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setattr(TUNNELS["tailscale"], "_program", lambda *_: str(daemon))
    with Lab(choose_privilege()) as lab:
        for path in ("direct", "relay"):
            theirs = tunnel_in(lab, SLOW_LINK, vpn="tailscale", path=path)
            with theirs.up():
                interface = theirs.device(theirs.wiring.spokes[0])
                own = tunnel_in(lab, SLOW_LINK, name="mine", interface=interface, address=theirs.far_address)
                with own.up() as ends:
                    trial = trial_of(own, ends, 1)
            assert (trial.status, trial.observed("path"), trial.observed("version")) == (
                "ok",
                path,
                "1.102.5",
            )


@with_programs
def test_kill_9_leaves_nothing():
    traces = Traces()
    process = start("--vpn", "tailscale,nebula", "--link", "rate=10mbit", env=traces.env, process_group=0)

    def tailscale_daemons():
        # tailscaled gets none of our environment, so `traces` does not know it.
        count = 0
        for name in Path("/proc").glob("[0-9]*/comm"):
            with suppress(OSError):
                count += name.read_text().startswith("vpnb-tailscaled")
        return count

    # Either tunnel may come up first, and iperf3 probes it before the other is started.
    eventually(lambda: tailscale_daemons() >= 3 and traces.named("nebula") and traces.named("iperf3"), 120)
    os.killpg(process.pid, signal.SIGKILL)
    finish(process, -9)
    eventually(lambda: traces.are_gone() and not tailscale_daemons(), 10)


@with_programs
def test_the_experiments_run_or_say_why_not(measure):
    run = measure(f"""
        rounds = 1
        warmup = 0.5
        duration = 1
        targets = {MESH_TARGETS}
        workloads = [
            "connect",
            {{ kind = "recover", event = ["roam", "restart"] }},
            "path-mtu",
            {{ kind = "scale", peers = 3, rate = "500kbit" }},
        ]
    """)
    assert_measured(run)
    trials = by_name(run)
    assert all(trial.tunnel_verified for trial in run.trials if not trial.is_direct)
    mtus = [trials[name, "path-mtu"].metrics["path_mtu"] for name in ("tailscale", "relay", "nebula")]
    assert mtus == [1280, 1280, 1300]
    with noisy():
        # A spoke that came back on another port would wait 10 s.
        assert trials["tailscale", "connect"].metrics["connect_ms"] < 4000

    _, nebula = sorted(measure(vpn="nebula", workload="rekey", rounds=1).trials, key=lambda one: one.target)
    assert (nebula.status, "no key that lasts" in nebula.reason) == ("skipped", True)


@with_programs
def test_nebulas_other_cipher_ipv6_and_what_limits_a_relay(measure):
    targets = """[
        { name = "chacha", vpn = "nebula", cipher = "chacha20-poly1305" },
        { name = "six", vpn = "tailscale", inner = "ipv6", mtu = "fit" },
        { name = "relay", vpn = "tailscale", path = "relay" },
    ]"""
    run = measure(
        f"targets = {targets}", link="outer=ipv6", workload="tcp-up", rounds=1, warmup=0.4, duration=0.6
    )
    assert_measured(run)
    trials = by_name(run)
    assert trials["chacha", "tcp-up"].observed("cipher") == "ChaCha20-Poly1305"
    assert "cipher: chachapoly" in next(Path("run/configs").glob("chacha*/hub/nebula.yml")).read_text()
    assert trials["six", "tcp-up"].observed("mtu") == "1420"
    study = study_of_folder(Path("run"))
    (limit,) = (one.findings[0].cause for one in explain(study) if one.target == "relay")
    assert limit not in ("loss", "unclear")


@with_programs
def test_each_datagram_of_a_bundle_has_its_headers_counted(measure):
    workload = 'workloads = [{ kind = "cpu", rate = "40mbit" }]\nlinks = ["unshaped", "mtu=1500"]'
    run = measure(workload, vpn="tailscale", rounds=1, warmup=0.5, duration=1.5)
    assert_measured(run)
    own = {trial.link: trial for trial in with_derived(run.trials) if not trial.is_direct}
    assert {link: is_bundled(trial) for link, trial in own.items()} == {"unshaped": False, "mtu=1500": False}
    with noisy():
        for trial in own.values():
            assert trial.metrics["wire_overhead_pct"] == pytest.approx(100 * (1354 / 1228 - 1), abs=1.5)


def test_a_program_that_is_not_built_costs_only_its_target():
    once = ("--rounds", 1, "--workload", "latency", *SHORT, "--out", "run")
    remedy = "vpnb-tailscaled is not built yet; `vpnbench doctor --vpn tailscale --install` gets it"
    vpnbench("--vpn", "nebula,tailscale", *once)
    outcomes = {row["target"]: (row["status"], remedy in row["reason"]) for row in rows("run")}
    assert outcomes == {"direct": ("ok", False), "nebula": ("ok", False), "tailscale": ("skipped", True)}
    assert remedy in vpnbench("doctor", "--vpn", "tailscale", status=2).stdout


def test_a_source_with_another_checksum_is_not_built(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (pinned,) = TUNNELS["wireguard"].programs
    with pytest.raises(
        RefusalError, match=f"came with the checksum {re.escape(pinned.checksum)}, and not h1:x"
    ):
        build(replace(pinned, checksum="h1:x"), "x86_64")
    assert [path.name for path in (tmp_path / "vpnbench").iterdir()] == ["building.lock"]


@needs_root
def test_a_toolchain_is_fetched_where_gosumdb_is_off_and_removed_without_root(tmp_path):
    """Without these two capabilities, root meets a read-only folder as any user does."""
    script = """if True:
        from dataclasses import replace
        from vpnbench.hosts.software.go_build import build
        from vpnbench.tunnels.catalog import TUNNELS
        build(replace(*TUNNELS["wireguard"].programs, checksum="h1:x", least_go=(9,)), "x86_64")
    """
    argv = ["setpriv", "--bounding-set=-dac_override,-fowner", sys.executable, "-c", script]
    env = environment(XDG_CACHE_HOME=str(tmp_path), GOSUMDB="off")
    assert "came with the checksum" in subprocess.run(argv, env=env, capture_output=True, text=True).stderr
    assert [path.name for path in (tmp_path / "vpnbench").iterdir()] == ["building.lock"]
