"""Real outputs and certified values."""

import csv
import json
import math
import re
from pathlib import Path

import pytest

from support.product import SHARED, needs_shared, vpnbench
from vpnbench.importing.sources import open_source
from vpnbench.model.selection import Selection

pytestmark = needs_shared
CASES = [
    case | {"file": listing.parent / case["file"]}
    for listing in (SHARED / folder / "expected.tsv" for folder in ("", "typed", "documents"))
    if listing.exists()
    for case in csv.DictReader(listing.read_text().splitlines(), delimiter="\t")
]


def analyses(*arguments):
    return json.loads(vpnbench("export", *arguments, "--format", "json").stdout)["analyses"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['file'].name}:{case['column']}")
def test_expected_values(case):
    word = case.get("or_refused_naming")
    done = vpnbench("export", case["file"], "--format", "csv", status=(0, 2) if word else 0)
    if done.returncode:
        assert word in done.stderr.replace(str(case["file"]), "")
        return
    table = list(csv.DictReader(done.stdout.splitlines()))
    assert table
    assert sum(row["status"] == "ok" for row in table) == int(case["ok_trials"])
    found, expected = [row[case["column"]] for row in table if row[case["column"]]], case["values"].split()
    if case["column"] in ("target", "workload"):
        assert found == expected
    else:
        assert list(map(float, found)) == pytest.approx(list(map(float, expected)), rel=1e-5, abs=6e-4)


def test_known_statistics():
    table = SHARED / "tables/three-vpns-synthetic.csv"
    (analysis,) = analyses(table, "--group", "protocol", "--metric", "throughput_mbps")
    assert {
        g["name"]: [g["n"], *(round(x, 3) for x in (g["mean"], g["sd"], *g["ci95"]))]
        for g in analysis["groups"]
    } == {
        "wireguard": [30, 842.792, 41.943, 827.130, 858.454],
        "ipsec": [30, 477.164, 36.653, 463.478, 490.850],
        "openvpn": [30, 316.822, 27.559, 306.532, 327.113],
    }
    anova = analysis["anova"]
    assert (anova["df_between"], anova["df_within"]) == (2, 87)
    assert (round(anova["f"], 4), round(anova["eta_squared"], 5)) == (1693.4956, 0.97496)
    assert (round(analysis["welch"]["statistic"], 3), round(analysis["levene"]["p"], 5)) == (
        1628.196,
        0.01523,
    )


def test_repeated_runs_from_two_tables():
    files = [
        f"{name}={SHARED}/tables/korvoj-{name}-{rest}.csv"
        for name, rest in (("native", "mtu1450"), ("netbird", "direct"))
    ]
    where = ("--where", "transport-protocol=tcp", "--where", "loss=0", "--where", "delay=0")
    (analysis,) = analyses(*files, "--metric", "bandwidth", *where)
    assert [(g["name"], g["n"], round(g["mean"], 2)) for g in analysis["groups"]] == [
        ("native", 100, 768.99),
        ("netbird", 100, 707.45),
    ]


@pytest.mark.parametrize(
    ("name", "digits"), [("AtmWtAg", 9), ("SiRstv", 9), ("SmLs01", 9), ("SmLs04", 9), ("SmLs07", 4)]
)
def test_f_matches_nist(name, digits):
    text = (SHARED / "nist" / f"{name}.dat").read_text()
    certified = float(re.search(r"^Between .* (\S+)\s*$", text, re.MULTILINE)[1])
    data = [",".join(line.split()) for line in text.rpartition("Data:")[2].splitlines()[1:]]
    Path("nist.csv").write_text("\n".join(["group,y", *data]))
    (analysis,) = analyses("nist.csv", "--group", "group", "--metric", "y")
    assert math.isclose(analysis["anova"]["f"], certified, rel_tol=10**-digits)


def test_one_run_each_gives_its_table_and_no_verdict():
    log = SHARED / "iperf3/seoul-tokyo-openvpn-wireguard.log"
    screen = vpnbench("export", log).stdout
    assert re.search(
        r"^10\.8\.0\.1 +234 +2514 +0 +33\.8\n10\.0\.0\.1 +329 +426 +0 +36\.6", screen, re.MULTILINE
    )
    assert "no verdict from one trial each" in screen
    assert "Efficiency" not in screen
    assert {pair["verdict"] for one in analyses(log) for pair in one["pairs"]} == {"inconclusive"}


def test_loopback_is_named_first():
    assert vpnbench("export", f"wireguard={SHARED}/iperf3/v3.19.1-loopback.json").stdout.startswith(
        "This ran over loopback"
    )


def test_files_that_have_no_row_of_expected_values():
    def read(name):
        return open_source(str(SHARED / name), Selection())

    omitted = read("iperf3/text-tcp-omit.txt")
    assert len(list(omitted.series(omitted.trials[0]))) == 60
    sent = read("iperf3/v3.6-server-udp-reverse-array.json").trials
    assert [(t.workload, round(t.metrics["sent_mbps"], 3), "throughput_mbps" in t.metrics) for t in sent] == [
        ("tcp-down", 1.093, False),
        ("udp-down", 0.979, False),
    ]
    assert "Address already in use" in read("iperf3/text-server-error.txt").trials[0].reason
    assert read("ping/linux-dup.txt").trials[0].metrics["rtt_min_ms"] == 0.586
    assert read("ping/linux-dup.txt").trials[0].metrics["rtt_max_ms"] < 382
