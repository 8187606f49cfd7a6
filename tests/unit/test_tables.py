"""Tables in the shapes that people give them."""

import csv
import io
import json
from pathlib import Path

import openpyxl
import pytest

from support.files import doubts, opened, read
from support.product import FIXTURES, rows, vpnbench
from vpnbench.errors import RefusalError

REVERSE = (FIXTURES / "iperf3-reverse.json").read_text()
UPLOAD = (FIXTURES / "runs" / "iperf3-up.txt").read_text()
RATE = json.loads(REVERSE)["end"]["sum_received"]["bits_per_second"] / 1e6
FOUR = [("ipsec", 610), ("ipsec", 620), ("wireguard", 880), ("wireguard", 890)]
MARKDOWN = "| VPN | Throughput (Mbps) |\n|:--|--:|\n" + "".join(
    f"| {name} | {rate} |\n" for name, rate in FOUR
)


def figures(content, metric="throughput_mbps", **selection):
    trials = read(content, **selection)
    assert len({trial.trial_id for trial in trials}) == len(trials)
    assert {(trial.workload, *trial.metrics) for trial in trials} == {("table", metric)}
    return sorted((trial.target.lower(), trial.metrics[metric]) for trial in trials)


def as_csv(*table):
    csv.writer(text := io.StringIO()).writerows(table)
    return text.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        MARKDOWN,
        f"# Notes\n\nWe ran it twice, at 3, 4 and 5 o'clock.\n{MARKDOWN}So far, so good.\n",
        "".join(f"> {line}\n" for line in MARKDOWN.splitlines()),
        MARKDOWN.replace("| 880", "| **880**").replace("| ipsec", "| [`ipsec`](notes.md)"),
        "".join(f"{line.strip('|')}\n" for line in MARKDOWN.splitlines()),
        f"| Host | CPU cores |\n|-|-|\n| hub | 4 |\n\n{MARKDOWN}",
        "run,ipsec (Mbps),WireGuard (Gbit/s)\n1,610,0.88\n2,620,0.89\naverage,615,0.885\n",
        "date;ipsec_mbps;wireguard_mbps\n05.01.2026;610;880\n06.01.2026;620;890\n",
        "Throughput in Mbit/s\n\n,ipsec,wireguard\nrun 1,610,880\nrun 2,620,890\n",
        "ipsec\twireguard\n610 Mbits/sec\t880 Mbits/sec\n620 Mbits/sec\t0.89 Gbits/sec\n",
        "| VPN | Run 1 (Mbps) | Run 2 (Mbps) | Mean |\n|-|-|-|-|\n"
        "| ipsec | 610 | 620 | 615 |\n| wireguard | 880 | 890 | 885 |\n",
        "run,ipsec_mbps,wireguard_mbps\n1,610,880\n2,~620,890\n"
        "Best,620,890\n% of line rate,62,89\n,615,885\n",
        "vpn,throughput_mbps\nipsec,610\nipsec,620\nipsec average,615\nwireguard,880\nwireguard,890\n",
        "## ipsec\n|Run|Throughput (Mbps)|\n|-|-|\n|1|610|\n|2|620|\n\n"
        "## WireGuard\n|Run|Throughput (Mbps)|\n|-|-|\n|1|880|\n|2|890|\n",
        "run,ipsec\uff08Mbps\uff09,wireguard (Mbps)\n-,-,-\n1,610,880\n2,620,890\n",
        "vpn,throughput_mbps\nipsec,610\nipsec.,620\nwireguard,880\n\uff57ireguard,890\n",
        "run,ipsec,wireguard\nMbps,Mbps,Mbps\n1,610,880\n2,620,890\n",
        "Mbps,1,2\nipsec,610,620\nwireguard,880,890\n",
        "vpn,server,throughput_1_mbps,throughput_2_mbps\nipsec,10.0.0.1,610,620\nwireguard,10.0.1.1,880,890\n",
        "vpn,throughput,unit\nipsec,610,Mbits/sec\nipsec,620,Mbits/sec\nwireguard,.88,Gbits/sec\nwireguard,.89,Gbits/sec\n",
        "vpn,metric,value\n" + "".join(f"{name},throughput_mbps,{rate}\n" for name, rate in FOUR),
        "tunnel,to,version,throughput_mbps\n"
        + "".join(f"{n},192.168.100.200,2.6.12,{r}.000\n" for n, r in FOUR),
        ",ipsec,wireguard\nrun,Throughput (Mbps),Throughput (Mbps)\n1,610,880\n2,620,890\n",
        "Mbps\nipsec,,,wireguard,,\nrun 1,run 2,mean,run 1,run 2,mean\n610,620,615,880,890,885\n",
        "ipsec_run1_mbps,ipsec_run2_mbps,wireguard_run1_mbps,wireguard_run2_mbps\n610,620,880,890\n",
    ],
    ids=range(25),
)
def test_the_same_four_trials(content):
    assert figures(content) == FOUR


def test_a_wide_table_s_numbers_are_named_by_the_user_where_it_does_not():
    table = "run,old,new\n1,12,9\n2,13,\n"
    assert figures(table, "value") == [("new", 9), ("old", 12), ("old", 13)]
    assert "--metric" in doubts(table)
    Path("wide.csv").write_text(table + "3,12,8\n")
    found = json.loads(vpnbench("export", "wide.csv", "--metric", "latency_ms", "--format", "json").stdout)
    assert found["links"][0]["recommendation"]["choose"] == "new"


def test_a_wide_table_s_rows_are_pooled_only_where_they_are_runs():
    trials = read("protocol,wireguard,ipsec\ntcp,1,2\nudp,3,4\n")
    assert [(t.target, t.workload) for t in trials] == [
        (n, w) for w in ("tcp", "udp") for n in ("wireguard", "ipsec")
    ]
    assert {t.workload for t in read("streams,wireguard,ipsec\n1,5,6\n2,7,8\n")} == {"streams=1", "streams=2"}
    trials = read("test,wireguard,ipsec\nThroughput (Mbps),880,610\nLatency (ms),3,4\n")
    assert [t.metrics for t in trials[::2]] == [{"throughput_mbps": 880}, {"Latency (ms)": 3}]
    (trial, _) = read("run,wg_mbps,wg_latency_ms,ipsec_mbps\n1,880,3,610\n")
    assert (trial.target, trial.metrics) == ("wg", {"throughput_mbps": 880, "latency (ms)": 3})


@pytest.mark.parametrize(
    "content",
    [
        ",wireguard,,ipsec,\nrun,up,down,up,down\n1,880,870,610,600\n",
        "run,wireguard,,ipsec,,notes\n,up,down,up,down,\n1,880,870,610,600,calm\n",
        "| | wireguard | | ipsec | |\n|-|-|-|-|-|\n"
        "| run | up | down | up | down |\n| 1 | 880 | 870 | 610 | 600 |\n",
        ",wireguard,,,ipsec,\nrun,up,down,,up,down\n1,880,870,,610,600\n",
        ",up,,down,\nrun,wireguard,ipsec,wireguard,ipsec\n1,880,610,870,600\n",
    ],
    ids=range(5),
)
def test_a_header_of_two_rows(content):
    assert [(trial.target, trial.metrics) for trial in read(content)] == [
        ("wireguard", {"up": 880, "down": 870}),
        ("ipsec", {"up": 610, "down": 600}),
    ]


def test_a_first_row_with_no_value_is_no_second_header():
    trials = read("vpn,outer,inner,throughput_mbps\nopenvpn,udp,udp,\nipsec,udp,udp,610\n")
    assert [(t.target, t.metrics) for t in trials] == [("openvpn", {}), ("ipsec", {"throughput_mbps": 610})]


@pytest.mark.parametrize(
    "header", ["vpn,cpu0,cpu1", "vpn,p50,p99", "vpn,direct_mbps,tunnel_mbps", "name,up,down"]
)
def test_columns_of_metrics_are_no_wide_table(header):
    assert [t.metrics for t in read(f"{header}\na,1,2\n")] == [
        dict(zip(header.split(",")[1:], (1, 2), strict=True))
    ]


@pytest.mark.parametrize(
    ("bare", "unit", "name"),
    [
        ("Throughput", "Mbps", "throughput_mbps"),
        ("Throughput", "Mbits/sec", "throughput_mbps"),
        ("Throughput", "Gbit/s", "Throughput (Gbit/s)"),
        ("Throughput", "MBps", "Throughput (MBps)"),
        ("Latency", "ms", "Latency (ms)"),
        ("CPU", "%", "CPU (%)"),
    ],
)
def test_a_column_keeps_its_name_wherever_its_unit_stands(bare, unit, name):
    for table in (
        f"vpn,{bare} ({unit})\na,7\n",
        f"vpn,{bare}\n,{unit}\na,7\n",
        f"vpn,{bare}\n-,[{unit}]\na,7\n",
        f"vpn,{bare}\na,7 {unit}\n",
        f"vpn,{bare} ({unit})\n,{unit}\na,7 {unit}\n",
    ):
        assert figures(table, name) == [("a", 7)]
        for asked in (bare, f"{bare} ({unit})"):
            assert figures(table, name, metrics=(asked,)) == [("a", 7)]
    assert json.loads(vpnbench("export", "file", "--metric", bare, "--format", "json").stdout)["analyses"]


def test_units_are_converted_within_a_column_and_between_files():
    assert figures("vpn,latency_ms\na,7 ms\na,500 us\n", "latency_ms") == [("a", 0.5), ("a", 7)]
    assert figures("vpn,throughput_mbps\na,1 MBytes/sec\n") == [("a", 8.388608)]
    Path("one").write_text("vpn,Throughput (Gbit/s),Ping (ms)\na,1.5,2\n")
    Path("two").write_text("vpn,throughput_mbps,ping_us\nb,900,300\n")
    assert [(row["throughput_mbps"], row["Ping (ms)"]) for row in rows("one", "two")] == [
        ("1500", "2"),
        ("900", "0.3"),
    ]


@pytest.mark.parametrize(
    "said", ["ERROR", "timeout", "Timed out", "iperf3: error - unable to connect", "#DIV/0!"]
)
def test_a_row_that_says_that_it_failed(said):
    for table in (
        f"vpn,mbps\nb,{said}\nb,{said}\na,5\n",
        f"vpn,mbps,result\nb,0,{said}\nb,,{said}\na,5,no errors\n",
    ):
        first, second, last = read(table)
        assert (first.target, first.status, second.status, last.metrics) == (
            "b",
            "failed",
            "failed",
            {"mbps": 5},
        )
        assert said in first.reason


def test_a_target_with_no_value_is_a_failed_trial_and_no_title():
    trials = read("vpn,mbps\nopenvpn-udp,5\nopenvpn-udp,\nipsec,6\n")
    assert [(t.workload, t.status) for t in trials] == [("table", "ok"), ("table", "failed"), ("table", "ok")]


def test_means_are_passed_over_only_beside_their_runs():
    assert "line 4: rows of totals or means were not used (1 in all)" in doubts(
        "vpn,mbps\na,1\na,3\nMean,2\n"
    )
    assert [t.target for t in read("vpn,mbps\na (mean),1\nstandard,3\n")] == ["a (mean)", "standard"]
    assert [t.workload for t in read("rtt (ms),wg,ipsec\nmin,1,2\navg,3,4\n")] == ["min", "min", "avg", "avg"]


def test_a_vpn_whose_every_run_failed_keeps_its_column():
    trials = read("run,wireguard,ipsec,notes\n1,5,ERROR,\n2,6,timeout,\n")
    assert [(t.target, t.status) for t in trials] == [("wireguard", "ok"), ("ipsec", "failed")] * 2


def test_a_value_that_cannot_be_ranks_nobody():
    table = "vpn,latency_ms,loss_pct,added_latency_ms\na,9,0,-1\na,9.1,0,-2\n"
    table += "b,-1,0,1\nb,0,101,1\nb,20,0,1\nb,21,0,1\n"
    assert [t.metrics.get("latency_ms") for t in read(table)] == [9, 9.1, None, None, 20, 21]
    assert [t.metrics.get("loss_pct") for t in read(table)] == [0, 0, 0, None, 0, 0]
    assert read(table)[0].metrics["added_latency_ms"] == -1
    assert "line 4: latency_ms cannot be -1, so that is left out, like 1 more" in doubts(table)
    assert "throughput_mbps cannot be -1" in read("vpn,throughput_mbps\na,-1\n")[0].reason
    assert [t.metrics for t in read("vpn,Latenz,score\na,-1,-1\nb,4,0\n")] == [
        {"score": -1},
        {"Latenz": 4, "score": 0},
    ]
    assert [t.status for t in read("run,wireguard,ipsec\n1,-1,5\n")] == ["failed", "ok"]


def test_a_round_that_a_spreadsheet_saved():
    assert [t.round for t in read("vpn;round;mbps\na;1.0;5\na;2,00;6\na;2.5;7\n")] == [1, 2, None]
    assert [t.round for t in read("round,wireguard,ipsec\n1.0,5,6\n")] == [1, 1]


def test_output_in_cells_goes_by_its_row():
    padded = REVERSE.replace("{", "{" + " " * 200_000, 1)
    table = [("vpn", "run", "output"), ("a", 1, padded), ("b", 1, UPLOAD), ("b", 2, "timeout")]
    book = openpyxl.Workbook()
    for row in table:
        book.active.append([REVERSE if cell is padded else cell for cell in row])
    book.save("book.xlsx")
    line = UPLOAD.splitlines()[-3]
    plain = f"vpn\toutput\na\t{json.dumps(json.loads(REVERSE))}\nb\t{line}\nb\tERROR\n"
    for content in (as_csv(*table), Path("book.xlsx").read_bytes(), plain):
        assert [
            (t.target, t.workload, t.metrics.get("throughput_mbps")) for t in read(content, direction="up")
        ] == [
            ("a", "tcp-down", RATE),
            ("b", "tcp-up", 70.2),
            ("b", "table", None),
        ]


@pytest.mark.parametrize(
    "table", [MARKDOWN, as_csv(("vpn", "throughput_mbps"), *FOUR)], ids=["markdown", "csv"]
)
def test_a_table_beside_a_run(table):
    for text in (table + UPLOAD, f"{UPLOAD}\n{table}"):
        Path("notes").write_text(text)
        found = [(row["target"], row["workload"], float(row["throughput_mbps"])) for row in rows("notes")]
        assert found == [("192.0.2.1", "tcp-up", 70.2), *((name, "table", rate) for name, rate in FOUR)]
    assert vpnbench("export", "notes", "--table", "series").stdout.count("\n") == 4
    vpnbench("report", "notes")


def test_a_table_beside_other_things_keeps_its_units_and_its_blocks():
    table = "vpn,speed\n,Gbit/s\nTCP\na,1\nUDP\na,2\n"
    for trials in (opened(UPLOAD + table + UPLOAD).table.trials, read(f"{table}\n{MARKDOWN}")[-2:]):
        assert [(t.workload, t.metrics) for t in trials] == [
            ("TCP", {"speed (Gbit/s)": 1}),
            ("UDP", {"speed (Gbit/s)": 2}),
        ]


def test_what_is_left_out_is_said():
    assert "that table was not used" in doubts(f"| Host | Cores |\n|-|-|\n| hub | 4 |\n\n{UPLOAD}")
    assert "not clear which column" in doubts(f"site,host,mbps\nwireguard,ipsec,1\n{UPLOAD}")
    assert "latency looks like results" in doubts("vpn,mbps,latency\na,1,3 to 4\n")
    assert [t.parameters for t in read("vpn,streams,mbps\na,1,1\na,8,2\n")] == [
        {"streams": "1"},
        {"streams": "8"},
    ]
    assert not doubts("vpn,mbps,note\na,1,x\na,2,y\n")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("vpn,mbps\nTCP,\na,1\nUDP,\na,2\n", [("TCP", {"mbps": 1}), ("UDP", {"mbps": 2})]),
        (
            "Upload\nvpn,mbps\na,1\n\nDownload\nvpn,mbps\na,2\n",
            [("Upload", {"mbps": 1}), ("Download", {"mbps": 2})],
        ),
        ("vpn,mbps\na,1\n\nvpn,rtt (ms)\na,2\n", [("table", {"mbps": 1}), ("table", {"rtt (ms)": 2})]),
        (
            "|vpn|mbps|\n|-|-|\n|a|1|\n||rtt (ms)|\n|a|2|\n",
            [("table", {"mbps": 1}), ("table", {"rtt (ms)": 2})],
        ),
        (
            "Speed (Mbps)\nvpn,run 1,run 2\na,1,\n\nLatency (ms)\nvpn,run 1,run 2\na,2,\n",
            [("table", {"speed (Mbps)": 1}), ("table", {"latency (ms)": 2})],
        ),
    ],
    ids=range(5),
)
def test_blocks_of_one_table_are_kept_apart(content, expected):
    assert [(trial.workload, trial.metrics) for trial in read(content)] == expected


def test_tables_and_directions_are_never_pooled():
    trials = read(f"## Upload\n\nAt night.\n\n{MARKDOWN}\n## Download\n{MARKDOWN}")
    assert [trial.workload for trial in trials] == ["Upload"] * 4 + ["Download"] * 4
    assert [t.workload for t in read("vpn,direction,mbps\na,Up,1\na,down,2\n")] == ["up", "down"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (MARKDOWN + "| a | 1 | 2 |\n", "line 7: 3 cells under a header of 2"),
        ("vpn,rate\na,1 Mbps\na,2 Gbps\na,3\n", "line 4: 3 has no unit"),
        ("vpn,run 1,run 2,run 3\na,1.1 Gbps,980 Mbps,1.02\n", "line 2: 1.02 has no unit"),
        ("vpn,speed\na,880 Mbps\nb,250-300 Mbps\n", "line 3: speed: '250-300 Mbps' is not a number"),
        ("vpn,throughput_mbps\na,5 MB/s\n", "is in Mbit/s, not MB/s"),
        ("run,throughput,latency\n1,5,6\n", "not clear which column names the targets"),
        (",,wireguard,,,ipsec,\nrun,up,down,rtt,up,down,rtt\n1,5,6,7,5,6,7\n", "two columns are named 'up'"),
    ],
)
def test_what_cannot_be_told_is_refused(content, expected):
    with pytest.raises(RefusalError, match=expected):
        opened(content)


def test_our_own_markdown_gives_its_means():
    Path("long.csv").write_text(
        as_csv(("vpn", "throughput_mbps", "latency_ms"), *((n, r, r / 100) for n, r in FOUR))
    )
    text = vpnbench("export", "long.csv", "--format", "md").stdout
    assert sorted((t.target, t.metrics) for t in read(text)) == [
        ("ipsec", {"throughput_mbps": 615, "latency_ms": 6.15}),
        ("wireguard", {"throughput_mbps": 885, "latency_ms": 8.85}),
    ]
    assert "these are means" in doubts(text)
    assert [trial.target for trial in read(text + UPLOAD)] == ["192.0.2.1"]
    run = {(row["target"], row["workload"], row["link"]): row for row in rows(FIXTURES / "format-1")}
    trials = read(vpnbench("export", FIXTURES / "format-1", "--format", "md").stdout)
    assert {(t.target, t.workload) for t in trials} >= {
        ("direct", "tcp-up"),
        ("openvpn", "tcp-up"),
        ("openvpn", "cpu"),
    }
    for trial in trials:
        own = run[trial.target, trial.workload, trial.link]
        assert trial.metrics == pytest.approx({name: float(own[name]) for name in trial.metrics}, rel=0.005)
