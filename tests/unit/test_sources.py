"""People's own files."""

import json
import re
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.files import rates, read
from support.product import FIXTURES, rows, vpnbench
from vpnbench.errors import RefusalError
from vpnbench.importing.sources import open_source
from vpnbench.importing.text import LARGEST_FILE_BYTES
from vpnbench.model.selection import Selection

TEXTS = {path.name: path.read_text() for path in sorted(FIXTURES.iterdir()) if path.is_file()}
REVERSE, PARALLEL = TEXTS["iperf3-reverse.json"], TEXTS["iperf3-parallel.txt"]
DOCUMENT = json.loads(REVERSE)
RATE = DOCUMENT["end"]["sum_received"]["bits_per_second"] / 1e6
TABLE = "vpn,Throughput (Mbps),note\nwireguard,1234.5,a\nwireguard,900.25,b\nipsec,700,c\n"


def as_stream(document):
    events = [
        ("start", document["start"]),
        *(("interval", i) for i in document["intervals"]),
        ("end", document["end"]),
    ]
    return "".join(json.dumps({"event": event, "data": data}) + "\n" for event, data in events)


@pytest.mark.parametrize(
    "content",
    [
        REVERSE,
        f"warning: {{odd}}\n\x1b[32m$ iperf3\x1b[0m\n{REVERSE}\nlogout\n",
        REVERSE * 2,
        REVERSE.replace("\t", "\u00a0"),
        REVERSE.replace("\n", "\r\n").encode("utf-16"),
        REVERSE.encode("utf-16-le"),
        json.dumps({"results": [{"iperf": DOCUMENT}]}),
        json.dumps({"stdout": REVERSE, "stdout_lines": REVERSE.splitlines()}),
        as_stream(DOCUMENT),
        as_stream(DOCUMENT) + REVERSE,
    ],
    ids=range(10),
)
def test_one_run_however_it_was_kept(content):
    (trial,) = read(content)
    assert (trial.workload, trial.metrics["throughput_mbps"], trial.details["loopback"]) == (
        "tcp-down",
        RATE,
        True,
    )


@pytest.mark.parametrize("first_line", [0, 1], ids=["stderr first", "no stderr"])
def test_a_log_whose_peer_was_stopped_gives_no_rate(first_line):
    # It ran at 50 Mbit/s, and its summary says 62.4.
    (trial,) = read("\n".join(TEXTS["iperf3-server-stopped.txt"].splitlines()[first_line:]))
    assert (trial.status, trial.metrics) == ("failed", {})
    assert "the other end was stopped" in trial.reason


def test_text_from_client_and_server():
    printed = float(re.search(r"\[SUM\].* ([\d.]+) Mbits/sec +receiver", PARALLEL)[1])
    (client,), (server,) = read(PARALLEL), read(TEXTS["iperf3-server.txt"])
    assert client.metrics["throughput_mbps"] == server.metrics["throughput_mbps"] == printed
    assert client.parameters == server.parameters == {"duration": 2, "streams": 2}
    (sender,) = read(TEXTS["iperf3-server-reverse.txt"])
    assert (sender.workload, "throughput_mbps" in sender.metrics) == ("tcp-down", False)
    assert sender.metrics["sent_mbps"] == pytest.approx(40, rel=0.03)
    (udp,) = read(TEXTS["iperf3-udp.txt"])
    assert (udp.workload, udp.metrics["throughput_mbps"]) == ("udp", pytest.approx(20, rel=0.01))


@pytest.mark.parametrize("name", ["iperf3-with-server-output.txt", "iperf3-with-server-json.txt"])
def test_the_server_s_account_in_a_client_s_log_is_no_second_run(name):
    client, heading, server = TEXTS[name].partition("\nServer ")
    behind_nat = client + heading + re.sub(r"\b5\d{4}\b", "61000", server)
    assert rates(behind_nat + PARALLEL) == [20.4, *rates(PARALLEL)]


def test_only_the_two_ends_of_one_run_are_merged():
    server = TEXTS["iperf3-server.txt"]
    assert [trial.details["line"] for trial in read(server + PARALLEL)] == [server.count("\n") + 1]
    assert len(read(PARALLEL + server.replace("45876", "45877"))) == 2
    assert len(read(PARALLEL + server.replace("Mbits", "Kbits"))) == 2
    # With --cport, every run has the same ports.
    again = PARALLEL.replace("MBytes", "KBytes")
    assert len(read(PARALLEL + again + server + server.replace("MBytes", "KBytes"))) == 2
    assert len(read(PARALLEL + server + server.replace("MBytes", "KBytes"))) == 2


def test_files_that_overlap_are_announced_and_names_keep_their_own_runs():
    Path("one").write_text(REVERSE)
    Path("all").write_text(PARALLEL + REVERSE)
    assert len(rows("one", "all")) == len(rows("a=one", "a=all")) == 2
    assert len(rows("a=one", "b=all")) == 3
    assert "all: another file has 1 of its runs" in vpnbench("export", "one", "all", "--format", "csv").stderr


def test_an_old_udp_summary_is_what_was_sent_less_what_was_lost():
    old = """Connecting to host 10.0.0.1, port 5201
[ ID] Interval           Transfer     Bandwidth       Total Datagrams
[  4]   0.00-1.00   sec  11.9 MBytes   100 Mbits/sec  1000
- - - - - - - - - - - - - - - - - - - - - - - - -
[ ID] Interval           Transfer     Bandwidth       Jitter    Lost/Total Datagrams
[  4]   0.00-1.00   sec  11.9 MBytes   100 Mbits/sec  0.500 ms  250/1000 (25%)
"""
    assert rates(old) == [75]
    assert rates(old.splitlines()[-1].replace("1.00 ", "10.00").replace("11.9", "119")) == [75]


def test_an_appended_log_keeps_its_order_and_its_failures():
    refused = "iperf3: error - unable to connect to server: Connection refused\n"
    log = [
        REVERSE[:900] + "\n",
        REVERSE,
        refused,
        PARALLEL[:600] + "\n",
        TEXTS["ping.txt"],
        TEXTS["mtr-fields.txt"],
    ]
    trials = read("".join(log))
    assert [trial.status for trial in trials] == ["failed", "ok", "failed", "failed", "ok", "ok"]
    assert "Connection refused" in trials[2].reason
    assert trials[-1].metrics.keys() == {"loss_pct", "probes", "rtt_mean_ms", "rtt_sd_ms", "jitter_ms"}


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_cut_anywhere_never_gives_another_figure(name):
    text = TEXTS[name]
    (whole,) = read(text)
    for cut in {*range(0, len(text), 211), *range(max(len(text) - 450, 0), len(text), 3)}:
        with suppress(RefusalError):
            for trial in read(text[:cut]):
                for metric in trial.metrics.keys() & {
                    "throughput_mbps",
                    "sent_mbps",
                    "loss_pct",
                    "jitter_ms",
                }:
                    assert trial.metrics[metric] == pytest.approx(whole.metrics[metric], rel=0.005), text[
                        :cut
                    ][-120:]


def test_mtr_takes_the_last_hop_and_keeps_silent_ones():
    head = "HOST: a   Loss%  Snt  Avg\n  1.|-- ???  100.0  10  0.0\n"
    (reached,) = read(head + "  2.|-- far (10.0.0.9)  10.0%  10  5.5\n")
    assert (reached.target, reached.metrics["rtt_mean_ms"], len(reached.details["hops"])) == (
        "10.0.0.9",
        5.5,
        2,
    )
    assert read(head)[0].reason.startswith("mtr's destination never answered")
    hubs = [{"count": "1", "host": "10.0.0.9", "Loss%": "2.5", "Avg": "7"}, {"host": "???", "Loss%": "100"}]
    assert (
        read(json.dumps({"report": {"mtr": {"dst": "10.0.0.9"}, "hubs": hubs}}))[0].metrics["loss_pct"] == 2.5
    )
    row = "MTR.0.95,1,OK,10.0.0.9,1,10.0.0.9,{},3.5\n"
    appended = "Mtr_Version,Start_Time,Status,Host,Hop,Ip,Loss%,Avg,\n" + row.format(1) + row.format(2)
    assert [trial.metrics["loss_pct"] for trial in read(appended)] == [1, 2]


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        re.sub(r",[abc]\n", ",05.01.2026\n", TABLE.replace("note", "Date")),
        TABLE.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + TABLE.replace(",", ";").replace("1234.5", "1.234,5").replace("900.25", "900,25"),
        "My results\nJanuary,2026\n\n"
        + TABLE.replace("1234.5", '"1,234.5"')
        + "\n,,\nTotal,2834.75,\nMeasured by night\n",
        TABLE.replace("wireguard,9", "vpn,Throughput (Mbps),note\n WireGuard , 9"),
    ],
    ids=range(6),
)
def test_a_table_however_it_was_saved(content):
    assert [(t.target, t.metrics) for t in read(content)] == [
        (name, {"throughput_mbps": rate})
        for name, rate in (("wireguard", 1234.5), ("wireguard", 900.25), ("ipsec", 700))
    ]


def test_xlsx_with_a_cover_sheet_and_percentages():
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in (["Runs"], [None, "vpn", "loss_pct"], [None, "ipsec", 0.015]):
        sheet.append(row)
    sheet["C3"].number_format = "0.0%"
    book.save("book.xlsx")
    assert read(Path("book.xlsx").read_bytes())[0].metrics == {"loss_pct": 1.5}


@pytest.mark.parametrize(
    ("content", "selection", "expected"),
    [
        ("vpn;rate\na;1,234\n", {}, "file, line 2: rate: '1,234' could be 1234 or 1.234"),
        ("vpn,rate\na,1\na,2\na,fast\n", {}, "line 4: rate: 'fast' is not a number"),
        ("vpn,rate\na,1 Mbps\na,2 ms\n", {}, "line 3: rate is in Mbps, not ms"),
        ("vpn,rate\na,1,5\na,2\nb,3\n", {}, "line 2: 3 cells under a header of 2"),
        ("vpn,rate\na,1\n,2\n", {}, "line 3: vpn is empty"),
        ('vpn,rate\n"a,1\nb,2\n', {}, "line 2: unexpected end of data"),
        (TABLE, {"group": "vnp"}, "unknown column 'vnp'. Did you mean 'vpn'"),
        ("site,host,rate\na,b,1\n", {}, "not clear which column names the targets"),
        ("", {}, "holds no run"),
        (b"PK\x03\x04 broken", {}, "not a readable xlsx"),
        ('{"a":' * 5000, {}, "nested over 100 deep"),
        ('{"a":' * 200 + "1" + "}" * 200, {}, "nested over 100 deep"),
        ('{"start": {\n"' * 3000, {}, "pieces of broken JSON"),
        ("".join(f"[{n}] 0.0-2.0 sec 1 MBytes 4 Mbits/sec\n" for n in range(2000)), {}, "over 512 streams"),
    ],
    ids=range(14),
)
def test_what_is_ambiguous_or_too_much_is_named(content, selection, expected):
    with pytest.raises(RefusalError, match=expected):
        read(content, **selection)


def test_the_decimal_mark_can_be_given_and_a_gap_is_no_zero():
    trials = read("vpn;throughput_mbps\na;1,234\na;n/a\n", decimal=",")
    assert [(t.status, t.metrics) for t in trials] == [("ok", {"throughput_mbps": 1.234}), ("failed", {})]


def test_an_accent_is_the_same_as_one_character_or_two():
    table = "vpn,Durée,rate\nZürich,é,1\nZu\u0308rich,e\u0301,2\nZürich,e,3\n"
    assert [trial.target for trial in read(table)] == ["Zürich"] * 3
    for column, value in (("durée", "é"), ("dure\u0301e", "e\u0301")):
        assert [trial.metrics["rate"] for trial in read(table, where={column: [value]})] == [1, 2]


def test_a_huge_file_is_refused_unread():
    with Path("huge").open("wb") as file:
        file.truncate(LARGEST_FILE_BYTES + 1)
    with pytest.raises(RefusalError, match="over 200 MB"):
        open_source("huge", Selection())


WHOLE = [
    *(*TEXTS.values(), as_stream(DOCUMENT), TABLE),
    *("$ iperf -c a -P 2\n" + path.read_text() for path in sorted((FIXTURES / "runs").iterdir())),
    "## UDP\n| run | ipsec (Mbps) | wireguard |\n|-|-|-|\n| 1 | 5 | **6** |\n| 2 | ERROR | -1 |\n",
    "Speed\nvpn,run 1,run 2\n,Mbps,Mbps\na,1,2\nLatency (ms)\nb,3,4\nmean,2,3\n",
]
SCRAPS = st.sampled_from(
    [*'{}[]",:;-\n\x00 ', "null", "1e999", "-1", "0", "[]", "true", "9" * 40, "\\ud800", "é", "[SUM]"]
)


@settings(max_examples=600, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(WHOLE), st.randoms(), st.lists(SCRAPS, max_size=4))
def test_fuzzed_files_give_trials_or_a_refusal(text, random, scraps):
    pieces = re.split(r"([\w.]+)", text)
    for scrap in scraps:
        pieces[random.randrange(len(pieces))] = scrap
    with suppress(RefusalError):
        for trial in read("".join(pieces)):
            assert bool(trial.reason) == (trial.status != "ok")
            assert bool(trial.metrics) == (trial.status == "ok")
            assert json.loads(trial.model_dump_json())["target"]
