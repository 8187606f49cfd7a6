"""Output of iperf, mtr and ping as people trim and paste it. The runs went between network namespaces."""

# ruff: noqa: RUF001

import gzip
import io
import json
import random
import re
import tarfile
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

import vpnbench as api
from support.files import doubts, opened, rates, read
from support.product import FIXTURES, rows, vpnbench
from vpnbench.errors import RefusalError
from vpnbench.importing.logs.search import read_log

TEXT = {path.stem: path.read_text() for path in (FIXTURES / "runs").iterdir()}


class Truth(NamedTuple):
    command: str
    workload: str
    value: float  # What arrived; ping's mean round trip; mtr's loss. No two are the same.


RUNS = {
    "iperf3-up": Truth("iperf3 -c 192.0.2.1 -t 3 -b 70M", "tcp-up", 70.2),
    "iperf3-down": Truth("iperf3 -c 192.0.2.11 -t 3 -b 130M -R", "tcp-down", 130),
    "iperf3-parallel": Truth("iperf3 -c 192.0.2.21 -t 2 -b 15M -P 3", "tcp-up", 45.6),
    "iperf3-parallel-down": Truth("iperf3 -c 192.0.2.1 -t 2 -b 110M -P 2 -R", "tcp-down", 220),
    "iperf3-bidir": Truth("iperf3 -c 192.0.2.11 -t 2 -b 170M --bidir", "tcp-bidir", 340),
    "iperf3-udp": Truth("iperf3 -c 192.0.2.1 -t 2 -b 9M -u", "udp", 8.12),
    "iperf3-udp-down": Truth("iperf3 -c 192.0.2.1 -t 2 -b 6M -u -R", "udp-down", 6),
    "iperf3-udp-parallel": Truth("iperf3 -c 192.0.2.1 -t 2 -b 2M -u -P 2", "udp", 3.71),
    "iperf3-omit": Truth("iperf3 -c 192.0.2.1 -t 1 -O 1 -b 90M", "tcp-up", 90.2),
    "iperf2-up": Truth("iperf -c 192.0.2.1 -t 2 -b 40M", "tcp-up", 42.1),
    "iperf2-intervals": Truth("iperf -c 192.0.2.1 -t 3 -i 1 -b 50M", "tcp-up", 52.4),
    "iperf2-parallel": Truth("iperf -c 192.0.2.1 -t 2 -i 1 -P 2 -b 30M", "tcp-up", 63.9),
    "iperf2-down": Truth("iperf -c 192.0.2.1 -t 2 -i 1 -R -b 20M", "tcp-down", 21),
    "iperf2-udp": Truth("iperf -c 192.0.2.1 -u -t 2 -i 1 -b 10M", "udp", 9.36),
    "ping": Truth("ping -c 4 -i .2 192.0.2.11", "latency", 0.083),
    "ping-lossy": Truth("ping -c 4 -i .1 -W .2 198.51.100.3", "latency", 0.093),
    "mtr": Truth("mtr -rn -c 10 -i .1 198.51.100.2", "latency", 20),
    "mtr-lossy": Truth("mtr -rn -c 10 -i .1 198.51.100.3", "latency", 50),
}


def value_of(trial):
    metric = {"ping": "rtt_mean_ms", "mtr": "loss_pct"}.get(trial.details["tool"], "throughput_mbps")
    return trial.metrics.get(metric)


def run_with(value, names):
    """Without its last line, a run's value comes from its replies or its streams, each of them rounded."""
    return next((name for name in names if value == pytest.approx(RUNS[name].value, rel=0.01)), None)


def host_of(name):
    return re.search(r"\d+\.\d+\.\d+\.\d+", RUNS[name].command)[0]


def kept(name, pattern):
    return "".join(line for line in TEXT[name].splitlines(keepends=True) if re.search(pattern, line))


def told(content, **selection):
    return [(trial.target, trial.workload, value_of(trial)) for trial in read(content, **selection)]


def cut(name, chance):
    """Lines at random, or one stretch of them."""
    lines = TEXT[name].splitlines(keepends=True)
    if chance.random() < 0.3:
        first, last = sorted(chance.choices(range(len(lines) + 1), k=2))
        return "".join(chance.choice([lines[first:], lines[first:last], lines[:first] + lines[last:]]))
    share = chance.choice([0.15, 0.4, 0.7, 0.9])
    return "".join(line for line in lines if chance.random() < share)


def is_left_unmarked(name, text):
    """Letter for letter, it could be another run: one stream of several, a router's hop, or UDP as TCP."""
    if name == "iperf2-udp":
        return not re.search("UDP|atagram|Report|%", text)
    if name.startswith("mtr"):
        return " 1.|--" in text and " 2.|--" not in text
    streams = set(re.findall(r"\[ *(\d+|SUM)\]", text))
    return " -P " in RUNS[name].command and len(streams) == 1 and "SUM" not in streams


def test_every_whole_run_is_read_alone_and_among_the_others():
    expected = [(host_of(name), truth.workload, truth.value) for name, truth in RUNS.items()]
    assert [one for name in RUNS for one in told(TEXT[name])] == expected
    assert told("".join(TEXT[name] for name in RUNS)) == expected
    assert not doubts("".join(TEXT[name] for name in RUNS))


@pytest.mark.parametrize("seed", range(4))
def test_whatever_lines_are_cut_each_trial_is_one_of_the_runs(seed):
    chance, measured = random.Random(seed), 0
    for _ in range(300):
        texts = {name: cut(name, chance) for name in chance.sample(sorted(RUNS), chance.randint(2, 5))}
        texts = {name: text for name, text in texts.items() if not is_left_unmarked(name, text)}
        log = chance.choice(["", "\n", "the next one\n"]).join(texts.values())
        with suppress(RefusalError):
            found = [run_with(value, texts) for *_, value in told(log) if value is not None]
            assert None not in found, log
            assert len(found) == len(set(found)), log
            measured += len(found)
    assert measured > 300


@pytest.mark.parametrize("seed", range(4))
def test_under_its_command_a_cut_run_keeps_its_address_and_its_direction(seed):
    chance, measured = random.Random(seed), 0
    for _ in range(300):
        texts = {name: cut(name, chance) for name in chance.sample(sorted(RUNS), chance.randint(2, 5))}
        # Of two commands with no run between them, nothing says whose output follows.
        texts = {name: text for name, text in texts.items() if read_log(text, name).runs}
        log = "".join(f"$ {RUNS[name].command}\n{text}" for name, text in texts.items())
        with suppress(RefusalError):
            for target, workload, value in told(log):
                if value is not None:
                    name = run_with(value, texts)
                    assert name, log
                    assert target == host_of(name) or target.startswith("file"), log
                    assert workload == RUNS[name].workload or workload.endswith("unknown"), log
                    measured += (target, workload) == (host_of(name), RUNS[name].workload)
    assert measured > 300


UP, DOWN = kept("iperf3-up", "receiver"), kept("iperf3-down", "receiver")


def test_last_lines_are_runs_of_their_own_and_say_no_more_than_they_know():
    assert told(UP + DOWN) == [("file", "tcp-unknown", 70.2), ("file", "tcp-unknown", 130)]
    assert re.search(
        "which way 2 runs went.*--direction(.|\n)*whom 2 runs reached.*NAME=FILE", doubts(UP + DOWN)
    )
    assert [target for target, *_ in told(f"a\n{UP}b\n{DOWN}")] == ["file:2", "file:4"]
    assert [target for target, *_ in told(TEXT["ping"] + UP)] == ["192.0.2.11", "file:10"]
    (sent,) = read(kept("iperf3-up", "sender"))
    assert sent.metrics == {"sent_mbps": 70.3, "retransmits": 0}


def test_sender_lines_are_shown_and_rank_nobody():
    for name, run in (("a", "iperf3-up"), ("b", "iperf3-down")):
        line = kept(run, "sender")
        Path(name).write_text("".join(line.replace(" 0 ", f" {name == 'b':d}0{n} ") for n in range(3)))
    screen = vpnbench("export", "a=a", "b=b").stdout
    assert re.match(r"There is no recommendation: these runs say what was sent(.|\n){1,400}\nb +130 ", screen)
    vpnbench("report", "a=a", "b=b")


def test_a_direction_can_be_given_and_overrules_no_evidence():
    Path("log").write_text(UP + TEXT["iperf3-down"])
    assert [row["workload"] for row in rows("a=log", "--direction", "up")] == ["tcp-up", "tcp-down"]
    assert list(api.load("a=log", direction="down").trials()["workload"]) == ["tcp-down"] * 2
    assert "give up" in vpnbench("export", "log", "--direction", "left", status=2).stderr
    for arguments in ((), ("--format", "csv"), ("--format", "json")):
        done = vpnbench("export", "a=log", *arguments)
        assert "which way" in done.stderr if arguments else ("which way" in done.stdout and not done.stderr)
    assert "which way" in api.load("a=log").report("report.html").read_text()


@pytest.mark.parametrize(
    ("above", "target", "workload"),
    [
        ("me@a:~$ sudo iperf3 -Rc hub.example -t3 | tail -3", "hub.example", "tcp-down"),
        (r"PS C:\> .\iperf3.exe --reverse --client=2001:db8::1", "2001:db8::1", "tcp-down"),
        ("With `iperf3 -c 192.0.2.9 -p 5202` I get:", "192.0.2.9", "tcp-up"),
        ("iperf3 -s\niperf3 -c $HUB -R", "file", "tcp-down"),
        ("iperf3 -c <server-ip> \\\n  -t 3 \\\n  -R", "file", "tcp-down"),
        ("All with iperf3 -c 192.0.2.9\nDownload:", "192.0.2.9", "tcp-unknown"),
        ("iperf3 -c 192.0.2.9 $FLAGS", "192.0.2.9", "tcp-unknown"),
        ("iperf3 -c 192.0.2.9\niperf3 -c 192.0.2.8 -R", "file", "tcp-unknown"),
        ("iperf3 -c 192.0.2.9 -u", "file", "tcp-unknown"),
        ("Reverse mode, remote host 192.0.2.9 is sending", "192.0.2.9", "tcp-down"),
        ("Connecting to host 192.0.2.9, port 5201\n[...]", "192.0.2.9", "tcp-unknown"),
    ],
)
def test_what_stands_above_a_summary(above, target, workload):
    assert told(f"{above}\n{DOWN}") == [(target, workload, 130)]


def test_a_command_speaks_for_one_run_and_the_intervals_for_theirs():
    assert told(f"$ iperf3 -c 192.0.2.9\n{UP}{DOWN}")[1] == ("file:3", "tcp-unknown", 130)
    assert told(TEXT["iperf3-down"].replace("Reverse mode", "")) == [("192.0.2.11", "tcp-down", 130)]
    assert [workload for _, workload, _ in told(kept("iperf3-up", "sec|Done"))] == ["tcp-up"]


def test_a_loop_speaks_for_its_runs_up_to_a_remark():
    log = f"$ for i in 1 2; do iperf3 -c hub -R | grep receiver; done\n{UP}{DOWN}later\n{UP}"
    assert [one[:2] for one in told(log)] == [
        ("hub", "tcp-down"),
        ("hub", "tcp-down"),
        ("file:5", "tcp-unknown"),
    ]


@pytest.mark.parametrize(("name", "end"), [("iperf3-down", "receiver"), ("iperf2-down", "2.0500")])
def test_a_run_that_hung_does_not_take_the_summary_under_a_remark(name, end):
    hung, other = read(kept(name, "onnect") + "^C\nThe other VPN works:\n" + kept(name, end))
    assert (hung.status, other.target, value_of(other)) == ("failed", "file:5", RUNS[name].value)


def test_noise_in_a_whole_run_and_a_mail_s_line_breaks_change_nothing():
    whole = TEXT["iperf3-up"]
    for text in (
        whole.replace("- - -\n", "- - -\nkernel: link is up\n"),
        whole.replace(" receiver", "\nreceiver"),
    ):
        assert told(text) == told(whole)


def test_runs_of_different_commands_are_not_pooled_unsaid():
    first, second = (f"$ ping -I {device} 192.0.2.11\n{TEXT['ping']}" for device in ("wg0", "tun0"))
    assert "lines 2 and 12: runs of different commands are pooled" in doubts(first + second)
    assert not doubts(first + first)


def test_a_ping_that_could_not_start_is_a_failed_trial():
    (trial,) = read("$ ping -c 3 192.0.2.1\nping: connect: Network is unreachable\n")
    assert (trial.target, trial.reason) == (
        "192.0.2.1",
        "ping: connect: Network is unreachable (file, line 2)",
    )


def test_streams_count_only_by_their_sum():
    (trial,) = read(kept("iperf3-parallel", r"\d\].*receiver"))
    assert "no SUM line" in trial.reason
    one = kept("iperf3-parallel", r"5\].*receiver")
    assert "one of 3 streams" in read(f"iperf3 -c hub -P 3\n{one}")[0].reason
    total = kept("iperf3-parallel", "SUM.*receiver")
    assert rates(f"{one}(snip)\n{total}") == [45.6]
    assert "1 line looks like a result and was not used (line 1)" in doubts(one + total)
    assert [trial.parameters.get("streams") for trial in read(total + UP)] == [None, 1]
    assert rates(UP + total) == [70.2, 45.6]


def test_figures_that_contradict_the_others_are_not_believed():
    assert read(TEXT["iperf3-udp"])[0].metrics["loss_pct"] == pytest.approx(100 * 152 / 1554)
    # Every tenth datagram was dropped. iperf3 says 20%, as it also counts the losses of the omitted second.
    assert read(TEXT["iperf3-udp-omit"])[0].metrics["loss_pct"] == pytest.approx(
        100 * (1 - 334 / 366), abs=0.01
    )
    for claim in ("0/1554 (0%)", "0/0 (0%)", "0/777 (0%)"):
        halved = TEXT["iperf3-udp"].replace("1.94 MBytes  8.12", "1.07 MBytes  4.50")
        assert read(halved.replace("152/1554 (9.8%)", claim))[0].metrics["loss_pct"] == pytest.approx(
            50, abs=0.3
        )
    sent = {
        "seconds": 2,
        "bytes": 5000,
        "bits_per_second": 20000,
        "packets": 5,
        "lost_packets": 0,
        "jitter_ms": 0,
    }
    end = {"sum_sent": sent, "sum_received": sent | {"bytes": 2000, "bits_per_second": 8000}}
    assert (
        read(json.dumps({"start": {"test_start": {"protocol": "UDP"}}, "end": end}))[0].metrics["loss_pct"]
        == 60
    )
    assert "contradicts its bytes" in read(UP.replace("70.2", "702"))[0].reason
    assert read(TEXT["ping-lossy"].replace("50%", "0%"))[0].metrics["loss_pct"] == 50
    assert "not between" in read(TEXT["ping-lossy"].replace("/0.093/", "/9.3/"))[0].reason


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dual", [("tcp-bidir", 26.6 + 26.2)]),
        ("duplex", [("tcp-bidir", 16.3 + 15.7)]),
        ("tradeoff", [("tcp-up", 37.1), ("tcp-down", 36.7)]),
        ("enhanced", [("tcp-up", 47.7)]),
        ("udp-parallel", [("udp", 4.76 + 4.69)]),
        ("udp-server", [("udp", 9.36)]),
        ("udp-unanswered", [("udp", None)]),
        ("refused", [("tcp-up", None)]),
    ],
)
def test_the_other_forms_of_iperf_2(name, expected):
    assert told(TEXT[f"iperf2-{name}"]) == [("192.0.2.1", *one) for one in expected]


def test_iperf_2_s_totals_are_told_from_its_intervals():
    assert rates(TEXT["iperf2-parallel"] + TEXT["iperf2-parallel-server"]) == [63.9]
    assert "cut off" in read(kept("iperf2-intervals", r"^(?!.*3\.0219)"))[0].reason
    # Other versions print one decimal or two.
    for digits in (1, 2):
        lines = re.sub(r"(\d\.\d{%d})\d*(?=-| sec)" % digits, r"\1", kept("iperf2-up", "sec") * 2)  # noqa: UP031
        assert rates(lines) == [42.1, 42.1]


def test_ping_in_each_language_of_iputils():
    means = [float(mean) for mean in re.findall(r"= [\d.]+/([\d.]+)/", TEXT["ping-languages"])]
    trials = read(TEXT["ping-languages"])
    assert len(means) == 17
    assert [(t.target, t.metrics["loss_pct"], value_of(t)) for t in trials] == [
        ("198.51.100.2", 20, mean) for mean in means
    ]
    assert all("rtt_p50_ms" in trial.metrics for trial in trials)
    timeless = (
        re.sub(r", [^,]*\n(?=rtt)", "\n", TEXT["ping-languages"]) + "We have 4 sites, 3 VPNs, 25% off.\n"
    )
    assert [trial.metrics["loss_pct"] for trial in read(timeless)] == [20] * 17


WINDOWS = {
    "ascii": "Ping statistics for {}:\n"
    "    Packets: Sent = 8, Received = 6, Lost = 2 (25% loss),\n"
    "Approximate round trip times in milli-seconds:\n"
    "    Minimum = 11ms, Maximum = 19ms, Average = 14ms\n",
    "cp850": "Ping-Statistik für {}:\n"
    "    Pakete: Gesendet = 8, Empfangen = 6, Verloren = 2\n"
    "    (25% Verlust),\nCa. Zeitangaben in Millisek.:\n"
    "    Minimum = 11ms, Maximum = 19ms, Mittelwert = 14ms\n",
    "cp866": "Статистика Ping для {}:\n"
    "    Пакетов: отправлено = 8, получено = 6, потеряно = 2\n"
    "    (25% потерь)\nПриблизительное время:\n"
    "    Минимальное = 11мсек, Максимальное = 19 мсек, Среднее = 14 мсек\n",
    "gbk": "{} 的 Ping 统计信息:\n    数据包: 已发送 = 8，已接收 = 6，丢失 = 2 (25% 丢失)，\n"
    "往返行程的估计时间(以毫秒为单位):\n    最短 = 11ms，最长 = 19ms，平均 = 14ms\n",
}


@pytest.mark.parametrize("code_page", WINDOWS)
def test_ping_from_windows(code_page):
    text = (WINDOWS[code_page].format("192.0.2.1") + WINDOWS[code_page].format("2001:db8::1")).replace(
        "\n", "\r\n"
    )
    for encoding in (code_page, "utf-8", "utf-16"):
        assert [(t.target, t.metrics["loss_pct"], value_of(t)) for t in read(text.encode(encoding))] == [
            ("192.0.2.1", 25, 14),
            ("2001:db8::1", 25, 14),
        ]


def test_windows_calls_a_router_s_refusal_a_reply():
    refusals = "Reply from 192.0.2.254: Destination host unreachable.\n" * 2
    assert read(refusals + WINDOWS["ascii"].format("192.0.2.1"))[0].metrics["loss_pct"] == 50


def test_ping_s_last_lines_take_nothing_from_the_run_before():
    assert told(TEXT["ping"] + kept("ping-lossy", "packet loss|rtt")) == [
        ("192.0.2.11", "latency", 0.083),
        ("file:10", "latency", 0.093),
    ]
    broken, whole = read(kept("ping", "PING|bytes from") + kept("ping-lossy", "packet loss|rtt"))
    assert (broken.target, broken.status, whole.target) == ("192.0.2.11", "failed", "file:6")
    assert told("$ ping -I wg0 -c 4 hub | tail -1\n" + kept("ping", "rtt")) == [("hub", "latency", 0.083)]


def test_mtr_that_ends_at_a_router():
    short = kept("mtr", r"^(?!  2\.)")
    for text in (f"{short}[...]\n", f"$ {RUNS['mtr'].command}\n{short}"):
        assert "cut short" in read(text)[0].reason
    assert told(f"$ {RUNS['mtr'].command}\n{TEXT['mtr']}...\n") == [("198.51.100.2", "latency", 20)]
    assert [value for *_, value in told(TEXT["mtr"] + kept("mtr-lossy", r"\|--"))] == [20, 50]


@pytest.mark.parametrize("mark", ["> ", ">> ", "> > ", ">"])
def test_quoted_output(mark):
    log = TEXT["mtr"] + TEXT["ping"] + TEXT["iperf2-up"] + (FIXTURES / "iperf3-reverse.json").read_text()
    assert told("They wrote:\n" + re.sub("(?m)^(?=\\D)|^(?<=\n)", mark, log)) == told(log)


def test_results_that_were_not_used_are_counted():
    log = TEXT["ping"] + "  2.|-- 192.0.2.1  0.0%  10  0.1\n0.00-3.00 sec 25.1 MBytes 70.2 Mbits/sec\n"
    log += '{"sum_received": {"bits_per_second": 1}}\n'
    assert "3 lines look like results and were not used (line 10, 11, 12)" in doubts(log)
    assert len(opened(log).trials) == 1


def zipped(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("log", text)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (gzip.compress(UP.encode(), mtime=0), "gzip"),
        (zipped(UP), "zip archive"),
        (tarfile.TarInfo("log").tobuf(), "tar archive"),
        ("MIGRATED TCP STREAM TEST from 0.0.0.0 to 192.0.2.1\n87380 16384 16384 10.00 941.2\n", "netperf"),
        ("My traceroute [v0.95]\n Host Loss% Snt Avg\n 1. 192.0.2.1 0.0% 8 0.5\n", "mtr --report"),
        (kept("mtr", r"\|--"), "HOST:"),
        ("20261230101822,192.0.2.2,42058,192.0.2.1,5001,1,0.0-2.0,11927612,47334470\n", "iperf 2's CSV"),
        ("Download: 93.1 Mbit/s\n", "vpnbench reads run folders"),
    ],
    ids=range(8),
)
def test_what_is_not_read_is_called_by_its_name(content, named):
    with pytest.raises(RefusalError, match=named):
        read(content)
