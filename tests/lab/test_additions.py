"""A VPN and a workload that are only their own files."""

import json
import re
from pathlib import Path

import pytest

from support.added import PLAN, project_with_additions
from support.product import rows, vpnbench


def test_they_show_up_in_plans_doctor_the_report_and_the_exports():
    env = project_with_additions()
    for old, new, said in (
        ("mark = 7", "mark = 700", "mark: should be less than or equal to 255"),
        ('"wgpsk"', '"wireguard"', "wireguard takes no `mark`"),
        ('"big-ping"', '"latency"', "`latency` takes no `packet`"),
    ):
        Path("plan.toml").write_text(PLAN.replace(old, new))
        assert said in vpnbench("plan.toml", env=env, status=2).stderr
    Path("plan.toml").write_text(PLAN)
    checks = vpnbench("doctor", "plan.toml", env=env).stdout
    assert re.search(r"^(ok|note) +wgpsk ", checks, re.MULTILINE)
    assert re.search(r"^ok +workloads +big-ping$", checks, re.MULTILINE)

    done = vpnbench("plan.toml", "--out", "run", env=env)
    assert re.search(r"round 2/2: .*big-ping: .*marked [\d.]+, .* ms", done.stderr)
    assert re.search(r"\. With \w+, large RTT is", done.stdout)
    assert "FwMark = 7" in next(Path("run/configs").glob("marked*/spoke/wg.conf")).read_text()
    report = Path("run/report.html").read_text()
    assert 'alt="Chart: Large RTT, big-ping"' in report
    assert "#7B3294" in report
    own = [row for row in rows("run", env=env) if row["vpn"] == "wgpsk"]
    assert [(row["tunnel_verified"], row["packet"]) for row in own] == [("true", "900")] * 2
    (analysis,) = json.loads(vpnbench("export", "run", "--format", "json", env=env).stdout)["analyses"]
    assert (analysis["metric"], analysis["unit"], analysis["better"]) == ("big_rtt_ms", "ms", "lower")
    # The CSV has six decimals, and the JSON all of a float's.
    assert analysis["groups"][1]["max"] == pytest.approx(
        max(float(row["big_rtt_ms"]) for row in own), abs=1e-6
    )

    def asked(*flags, status=0):
        return vpnbench("export", "run", *flags, env=env, status=status)

    assert re.search(r"With \w+, large RTT is [\d.]+ ms\.", done.stdout)
    (link,) = json.loads(asked("--weights", "big=3,cpu=1", "--format", "json").stdout)["links"]
    assert link["recommendation"]["weights"] == {"big": 1}
    assert link["rankings"].keys() == {"yours", "default", "bulk", "interactive", "small-device"}
    assert "a large round trip of at most 1000 ms" in asked("--need", "big=1s", "--fail-unmet").stdout
    assert "big in big-ping is" in asked("--need", "big=1us", "--fail-unmet", status=1).stderr
    assert "write it like 20ms" in asked("--need", "big=5", status=2).stderr

    # A vpnbench without them still opens the run, and says why it cannot go on with it.
    assert [row["big_rtt_ms"] for row in rows("run") if row["vpn"] == "wgpsk"] == [
        row["big_rtt_ms"] for row in own
    ]
    assert "has 'wgpsk', which this vpnbench does not know" in vpnbench("--resume", "run", status=2).stderr
