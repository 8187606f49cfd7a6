"""`watch` on real tunnels, with the real promtool and systemd-analyze."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.cache import sh
from support.measuring import assert_measured
from support.passes import noisy
from support.product import vpnbench
from vpnbench.analysis.trend.check import Check
from vpnbench.config.measuring import Invocation
from vpnbench.config.watching import watch_request
from vpnbench.operations.measuring.execution import Watcher
from vpnbench.operations.watching.watch import watch
from vpnbench.report.prometheus import _in_base_unit
from vpnbench.workloads.catalog import METRICS, WORKLOADS

LIGHT = {"history": "history", "vpn": "wireguard", "rounds": "1", "workload": "tcp-burst-down"}
FLAGS = [word for name, value in LIGHT.items() for word in (f"--{name}", value)]


def samples(path):
    sh("promtool", "check", "metrics", input=Path(path).read_text())
    families = text_string_to_metric_families(Path(path).read_text())
    every = (one for family in families for one in family.samples if one.labels.get("metric") != "rtt_p50_ms")
    return {(one.name, one.labels.get("target")): one.value for one in every}


@pytest.mark.alone  # Other tests would slow the machine, which is a change too.
def test_a_rate_limit_that_is_put_on_half_way_is_an_alarm_and_the_link_is_blamed(monkeypatch):
    monkeypatch.setenv("VPNBENCH_SITE", 'a "site"\\')
    first = vpnbench("watch", *FLAGS, "--link", "rate=20mbit", status=2)
    assert "at most 50 MB" in first.stderr and "too little history" in first.stdout
    checks: list[Check] = [
        watch(watch_request(LIGHT | {"link": "rate=20mbit"}, Invocation()), Watcher()) for _ in range(6)
    ]
    limited = ("--link", "rate=3mbit", "--prometheus", "figures.prom", "--format", "json")
    found = json.loads(vpnbench("watch", *FLAGS, *limited, status=(0, 1)).stdout)
    figure, figures = found["figures"][0], samples("figures.prom")
    assert figures["vpnbench_throughput_bytes_per_second", "wireguard"] == figure["newest"] * 125_000
    with noisy():
        for rates in (
            one.means.values() for one in checks[-1].figures if one.metric.name == "throughput_mbps"
        ):
            assert 0.97 * max(rates) < min(rates)
        assert figure["newest"] == pytest.approx(3 * 1368 / 1494, rel=0.1)
    assert [one.status for one in checks] == ["too little history"] * 4 + ["ok"] * 2
    assert (figure["verdict"], figure["cause"], figure["since"]) == ("worse", "link", found["newest"])
    assert figure["also_changed"][0]["new"] == "rate=3mbit"
    assert figures["vpnbench_alarm", None] == figures["vpnbench_regression", "wireguard"] == 1
    later = [
        watch(watch_request(LIGHT | {"link": "rate=3mbit", "keep": "10"}, Invocation()), Watcher())
        for _ in range(5)
    ]
    assert [one.regressions[0].since for one in later] == [7] * 5
    assert len(list(Path("history").glob("*/run.json"))) == 10 and len(later[-1].runs) == 13


def test_a_burst_ends_at_its_size_or_at_its_time(measure):
    run = measure("""
        rounds = 1
        targets = ["direct"]
        links = ["unshaped", "rate=20mbit"]
        workloads = [{ kind = ["tcp-burst-up", "tcp-burst-down"], warmup = 0.3, duration = 1, size = "8MB" }]
    """)
    assert_measured(run)
    assert len(run.trials) == 4
    assert all(trial.evidence.received_bytes < 8.2e6 for trial in run.trials)
    with noisy():
        for trial in run.trials:
            if trial.link == "unshaped":
                assert trial.details["lasted_s"] < 1 and trial.metrics["throughput_mbps"] > 64
            else:
                assert trial.metrics["throughput_mbps"] == pytest.approx(20 * 1448 / 1514, rel=0.05)
                # Idle, it is a tenth of a millisecond. The link's queue holds 20 ms.
                assert 1 < trial.metrics["rtt_p50_ms"] < 45


def test_fail_unmet_is_the_status_of_run_and_watch():
    flags = (*FLAGS[2:], "--link", "rate=10mbit", "--need", "rate=50mbit", "--fail-unmet")
    assert "No VPN surely meets" in vpnbench("run", "watch", *flags, status=1).stderr
    assert "No VPN surely meets" in vpnbench("watch", *FLAGS[:2], *flags, status=1).stdout


def test_promtool_accepts_the_name_of_every_metric_that_can_be_watched():
    leads = {name for kind in WORKLOADS.values() for name in kind.headline.metrics}
    names = {_in_base_unit(METRICS[name])[0] for name in leads}
    assert len(names) == len(leads)
    sh(
        "promtool",
        "check",
        "metrics",
        input="".join(f"# HELP a_{n} x\n# TYPE a_{n} gauge\na_{n} 1\n" for n in names),
    )


def test_systemd_accepts_the_units_and_reads_every_word_as_it_was_given(monkeypatch):
    odd = """a b %h $HOME ${x} "q" 'r' \\ ; é"""
    Path(odd).mkdir()
    monkeypatch.chdir(odd)
    env = {"VPNBENCH_SITE": "50% $x", "ELASTICSEARCH_API_KEY": "id:hunter2"}
    done = vpnbench("watch", "--history", f"{odd}\nUser=x", "--systemd", env=env)
    assert "hunter2" not in done.stdout + done.stderr and "ELASTICSEARCH_API_KEY is left out" in done.stderr
    assert not list(Path().iterdir())
    printed = dict(re.findall(r"^# /etc/systemd/system/(\S+)\n(.*?)(?=\n# /|\Z)", done.stdout, re.M | re.S))
    units = Path("../units").resolve()
    vpnbench("watch", "--history", f"{odd}\nUser=x", "--systemd", "--out", units, env=env)
    assert printed == {path.name: path.read_text() for path in units.iterdir()} and len(printed) == 2

    verify = ["systemd-analyze", "verify", "--man=no", *units.iterdir()]
    verified = subprocess.run(verify, capture_output=True, text=True)
    assert (verified.returncode, "vpnbench" in verified.stdout + verified.stderr) == (0, False), verified
    dump = subprocess.run(
        verify, capture_output=True, text=True, env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    )
    shown = dict(re.findall(r"^\s*(Command Line|WorkingDirectory): (.*)", dump.stdout, re.M))
    assert shown["WorkingDirectory"] == str(Path.cwd())
    words = shlex.split(shown["Command Line"].replace("\\$", "$").replace("\\n", "\n"))
    assert words[-4:] == ["watch", "--history", f"{odd}\nUser=x", "--allow-short-history"]
    assert "Environment: VPNBENCH_SITE=50% $x" in dump.stdout
