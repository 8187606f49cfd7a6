"""`trend` and `watch` never say that all is well on what they pruned, missed or could not read."""

import json
import random
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from support.histories import START, check, data, save, steady, worse
from support.product import FIXTURES, vpnbench
from vpnbench.operations.watching.pruning import prune
from vpnbench.report.prometheus import to_prometheus
from vpnbench.report.trend_page import build_trend_page
from vpnbench.store.history import History

DEAD = {"status": "failed", "reason": "no handshake"}


def watched(folder, keep):
    with History(Path("history")) as history:
        history.ledger.made.append(folder.name)
        prune(history, keep)


@pytest.mark.parametrize("seed", range(4))
def test_any_history_gives_the_same_verdicts_pruned_and_whole(seed):
    rng, state, statuses = random.Random(seed), {"rate": 400}, set()
    for day in range(48):
        if day > 5 and rng.random() < 0.2:
            events = [
                {"rate": rng.choice((100, 250, 400, 1200)), "version": str(day)},
                {"direct": rng.choice((300, 900)), "link": rng.choice(("wan", "lte"))},
                {
                    "changes": rng.choice(
                        (DEAD, {"status": "skipped"}, {"workload": "tcp-down", "kind": "tcp-down"})
                    )
                },
                {"changes": None},
            ]
            state |= rng.choice(events)
        state["rate"] *= 1 - 0.01 * (seed % 2)
        shutil.copytree(folder := save(day, **state), f"whole/{folder.name}")
        watched(folder, keep=rng.choice((10, 12)))
        if day % 3 == 2:
            flags = rng.choice(
                ({}, {}, {"since": "run-002"}, {"fail_beyond": "30%"}, {"where": ["vpn=wireguard"]})
            )
            found = data(**flags)
            assert found == data("whole", **flags)
            statuses.add(found["status"])
    assert {"alarm", "ok"} <= statuses and len(list(Path("history").glob("run-*"))) <= 12


@pytest.mark.parametrize("then", [{"rate": 9}, {"changes": {"status": "skipped", "reason": "wg0 is gone"}}])
def test_an_alarm_outlasts_every_run_that_showed_what_was_normal(then):
    for day, own in enumerate([{"rate": 9}] * 6 + [{"rate": 30}] * 6 + [then] * 40):
        watched(save(day, **own), keep=12)
    assert "since 2026-03-22 08:00 UTC (40 runs)" in data()["alarms"][0]
    assert data(where=["round=1"])["left_out"][0].startswith("This selection needs more than is kept")


def test_pruning_removes_only_our_runs_and_survives_a_crash():
    steady(3)
    Path("history/notes.txt").touch()
    Path("history/linked").symlink_to("run-000")
    Path("history/watch.json").write_text(json.dumps({"made": ["..", "linked", "notes.txt", "never-made"]}))
    for day in range(3, 18):
        watched(save(day), keep=10)
        with Path("history/pruned.jsonl").open("a") as record:
            record.write('{"run_id": "torn')
    left = {path.name for path in Path("history").iterdir()} - {
        f"run-{n:03}" for n in (0, 1, 2, *range(8, 18))
    }
    assert left == {"linked", "notes.txt", "watch.json", "pruned.jsonl"}
    assert len(data()["runs"]) == 18


def test_a_history_that_the_release_wrote_keeps_its_alarm_when_it_is_pruned():
    shutil.copytree(FIXTURES / "format-1-history", "history")
    before = data()
    assert "it fell from 27.7 to 8.23 Mbit/s (-70%), in the newest run" in before["alarms"][0]
    with History(Path("history")) as history:
        prune(history, 1)
    assert data() == before and len(list(Path("history").glob("*/run.json"))) == 1


@pytest.mark.parametrize(
    ("ledger", "status", "said"),
    [
        (
            {"unreached_since": "2026-03-19T08:00:00Z"},
            1,
            "Since 2026-03-19 08:00 UTC: `watch` could not reach",
        ),
        ({"unreached_since": "2026-03-19T08:00:00Z", "failure": "wg0 is gone."}, 1, "wg0 is gone."),
        ({"failure": "the disk is full."}, 2, "The last check of `watch` gave no result: the disk is full."),
        ({"unmet": ["No VPN surely meets --need."]}, 1, "No VPN surely meets --need."),
        ({"fail_beyond": 0.01}, 1, "fell from"),
    ],
)
def test_trend_gives_the_verdict_that_watch_gave(ledger, status, said):
    for day in range(12):
        save(day * 5, rate=400 if day < 11 else 375)
    Path("history/watch.json").write_text(json.dumps(ledger))
    assert said in vpnbench("trend", "history", "--allow-short-history", status=status).stdout
    page = Path("history/trend.html").read_text()
    assert "No alarm" not in page and said.replace("`", "") in page
    vpnbench("trend", "history", "--fail-beyond", "50%", status=0 if "fail_beyond" in ledger else status)
    assert Path("history/trend.html").read_text() == page and Path("history/trend-beyond-50.html").exists()


def table(runs, heading="Site"):
    """Each run is its hour, and a rate for each `vpn` or `vpn@site`."""
    rows = (
        f"r{n},{START + timedelta(hours=hour):%F %R},{vpn},{site or 'office'},"
        f"{rate and rate + n % 3},{20 + n % 2}"
        for n, (hour, rates) in enumerate(runs)
        for name, rate in rates.items()
        for vpn, _, site in [name.partition("@")]
    )
    Path("t.csv").write_text("\n".join([f"run_id,started,vpn,{heading},throughput_mbps,rtt_p50_ms", *rows]))
    return "t.csv"


BOTH = [(24 * day, {"wireguard": 400, "openvpn": 200, "direct": 900}) for day in range(8)]


@pytest.mark.parametrize("left", [{"wireguard": 400}, {"direct": 900}, {"wireguard": 400, "ipsec": 300}])
@pytest.mark.parametrize("days", [1, 40])
def test_a_vpn_that_has_gone_missing_is_an_alarm_until_that_is_accepted(left, days):
    found = data(table([*BOTH, *((24 * day, left) for day in range(8, 8 + days))]))
    assert "openvpn: it has gone missing, and was last measured at 2026-03-17 08:00 UTC." in found["alarms"]
    assert found["status"] == "alarm" and data("t.csv", since="r8")["status"] != "alarm"
    assert data("t.csv", where=["vpn=openvpn"])["status"] == "incomplete"
    assert 'target="openvpn"} 0.0' in to_prometheus(check("t.csv"), "").decode()


def test_a_figure_that_has_gone_missing_leaves_the_check_incomplete():
    table([*BOTH, (192, {"wireguard": "", "openvpn": 200})])
    said = vpnbench("trend", "t.csv", "--allow-short-history", status=2).stdout
    assert "The latest runs lack wireguard (Throughput). If that is intended, add --since r8" in said
    assert "No alarm" not in said + Path("trend.html").read_text()


@pytest.mark.parametrize("names", [("wireguard", "openvpn", "direct"), ("wireguard@fibre", "wireguard@lte")])
@pytest.mark.parametrize("apart", [0, 1])
def test_whatever_has_runs_of_its_own_is_judged_by_its_latest(names, apart):
    def runs(last=1, days=9):
        return [
            (24 * day + apart * place, {name: 400 * (last if (day, place) == (8, 0) else 1)})
            for day in range(days)
            for place, name in enumerate(names)
        ]

    assert data(table(runs()))["status"] == "ok"
    (found,) = worse(data(table(runs(last=0.5))))
    assert (found["target"], found["change"]) == ("wireguard", pytest.approx(-0.5, abs=0.01))
    stopped = [run for run in runs(days=30) if run[0] < 24 * 9 or names[0] not in run[1]]
    assert "gone missing" in data(table(stopped))["alarms"][0]


def test_a_label_that_comes_with_a_drop_does_not_explain_it_away():
    days = [(24 * n, {"wireguard@backup": 100} if n % 7 == 6 else {"wireguard": 400}) for n in range(28)]
    (found,) = worse(data(table(days, "Uplink")))
    assert [(one["what"], one["new"]) for one in found["also_changed"]] == [("wireguard Uplink", "backup")]
    upgraded = [
        (24 * n, {"openvpn": 200} | ({"wireguard@b": 600} if n > 9 else {"wireguard": 400}))
        for n in range(20)
    ]
    assert data(table(upgraded, "Build"))["status"] == "ok"


def test_days_off_and_one_long_pause_are_told_from_going_missing():
    weeks = [(24 * n, {"wireguard": 400} | ({} if n % 7 == 6 else {"openvpn": 200})) for n in range(21)]
    assert data(table(weeks))["status"] == "ok"
    turns = [
        (24 * (n + 60 * (n > 3)) + k, {vpn: 400}) for n in range(9) for k, vpn in enumerate(("openvpn", "wg"))
    ]
    assert data(table([*turns, (24 * 75, {"openvpn": 400})]))["status"] == "ok"
    assert data(table([*turns, *((24 * n, {"wg": 400}) for n in (69, 70, 71))]))["status"] == "alarm"


def test_a_side_experiment_that_has_ended_is_not_missed():
    for day in range(22):
        save(day, rate=100, testbed="compose") if 8 <= day < 14 else save(day)
    assert data()["status"] == "ok" and "Left out: 6 of the runs" in data()["warnings"][0]


def test_a_cost_that_rose_as_its_rate_changed_never_becomes_normal():
    for day in range(20):
        rate, cost = (200, 10) if day < 8 else (140, 30)
        cpu = {"workload": "cpu", "kind": "cpu", "parameters": {"rate_mbps": rate}}
        save(day, changes=cpu | {"metrics": {"cpu_s_per_gb": cost}})
    assert "To accept that, add --since run-008" in data()["left_out"][0]
    assert data(since="run-008")["status"] == "ok"


def test_the_loss_of_pruned_runs_shows():
    for day in range(16):
        watched(save(day), keep=10)
    Path("history/pruned.jsonl").write_text(Path("history/pruned.jsonl").read_text().replace("{", "", 1))
    assert data()["left_out"][0].startswith("1 pruned runs are missing")
    assert data(since="run-001", metric=["throughput"])["status"] == "ok"


def test_a_slower_pace_and_a_new_vpn_are_no_alarm():
    hourly = [(hour, {"wireguard": 400} | ({} if hour % 6 else {"openvpn": 200})) for hour in range(40)]
    found = data(table([*hourly, (40, {"wireguard": 400, "ipsec": 300})]))
    assert found["status"] == "ok"
    assert (
        "not judged: ipsec (Throughput)" in found["summary"] and "latest runs of openvpn" in found["summary"]
    )


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (lambda run: (run / "run.json").write_text("{"), "run.json is damaged"),
        (lambda run: (run / "run.json").unlink(), "it has no run.json"),
        (lambda run: (run / "trials.jsonl").write_text("\0\n"), "line 1, is damaged"),
        (lambda run: [(run / name).write_text("") for name in ("run.json", "trials.jsonl")], "is damaged"),
        (lambda run: (run / "trials.jsonl").unlink(), "has no trial"),
    ],
    ids=range(5),
)
def test_a_newest_run_that_cannot_be_read_leaves_the_check_incomplete(harm, said):
    harm(steady(9)[-1])
    found = data()
    assert found["status"] == "incomplete" and said in found["left_out"][0]
    assert 'vpnbench_alarm{site=""} 1' in to_prometheus(check(), "").decode()


def test_an_interrupted_run_neither_passes_nor_ends_an_alarm():
    steady()
    probes = {"workload": "latency", "kind": "latency", "metrics": {"rtt_p50_ms": 3}}
    folder = save(9, changes=probes, finished=None)
    assert data()["left_out"] == [
        "The newest run is not finished, and lacks wireguard on wan (Throughput, tcp-up). Make another run."
    ]
    (folder / "trials.jsonl").write_text((folder / "trials.jsonl").read_text().splitlines()[1])
    assert (data()["status"], data()["outages"]) == ("incomplete", [])
    save(8, rate=200)
    assert data()["status"] == "alarm"


def test_an_interrupted_run_does_not_pass_where_links_take_turns():
    for day in range(14):
        save(day, link="lte" if day % 2 else "wan")
    save(14, changes={"workload": "latency", "kind": "latency", "metrics": {"rtt_p50_ms": 3}}, finished=None)
    save(15, link="lte")
    assert "lack wireguard on wan (Throughput, tcp-up)" in data()["left_out"][0]


@pytest.mark.parametrize(("rate", "status"), [(400, "incomplete"), (200, "alarm")])
def test_a_run_that_is_dated_in_the_future_hides_nothing(rate, status):
    steady()
    save(8, started=datetime.now(UTC) + timedelta(hours=3))
    save(9, rate=rate)
    found = data()
    assert (found["status"], found["newest"]["run_id"]) == (status, "run-009")
    assert "run-008 is dated in the future" in found["left_out"][0]


def test_local_times_that_run_ahead_of_utc_are_in_order():
    now = (datetime.now(UTC) - START) // timedelta(hours=1)
    assert data(table([(now + hour, {"wireguard": 400}) for hour in (*range(8), 12)]))["status"] == "ok"


def test_a_selection_is_named_and_does_not_pass_once_its_runs_have_stopped():
    for day in range(16):
        save(day, link="lte" if day % 2 else "wan")
    found = data(where=["link=wan"])
    assert found["status"] == "ok" and found["summary"].endswith("This covers only --where link=wan.")
    save(19, link="lte")
    assert "The run of 2026-03-29 08:00 UTC is not judged" in data(where=["link=wan"])["left_out"][0]


def test_a_dead_tunnel_keeps_its_history_on_the_page():
    steady()
    save(8, changes=DEAD)
    (figure,) = (one for one in data()["figures"] if one["target"] != "direct")
    assert (figure["target"], figure["verdict"], figure["newest"]) == ("wireguard", "not measured", None)
    assert len([value for value in figure["values"] if value]) == 8
    assert "The latest runs have no figure of wireguard." in build_trend_page(check())
    assert 'throughput_bytes_per_second{link="wan",site="",target="wireguard"' not in (
        to_prometheus(check(), "").decode().replace("normal_throughput", "")
    )


@pytest.mark.parametrize(("loaded", "status"), [(150, "alarm"), (14, "ok"), (None, "ok")])
def test_latency_under_load_is_watched_where_a_person_would_feel_it(loaded, status):
    for day, rtt in enumerate([8] * 8 + [loaded]):
        save(day, changes={"metrics": {"throughput_mbps": 400} | ({"rtt_p50_ms": rtt} if rtt else {})})
    found = data()
    assert found["status"] == status
    assert ("Latency under load, tcp-up: it rose from 8.00 to 150 ms" in str(found["alarms"])) == (
        loaded == 150
    )


@pytest.mark.parametrize(
    ("last", "better", "status"), [(50, None, "ok"), (500, None, "incomplete"), (500, "lower", "alarm")]
)
def test_a_figure_with_no_direction_blocks_the_gate_once_it_moves(last, better, status):
    rows = [
        f"r{day},2026-03-0{day},wg,{20 + day % 2},{last if day == 9 else 50 + day % 3}"
        for day in range(1, 10)
    ]
    Path("t.csv").write_text("\n".join(["run_id,started,vpn,rtt_p50_ms,Wobble", *rows]))
    assert data("t.csv", better=better)["status"] == status


@pytest.mark.parametrize("flags", [("--keep", "3"), ("--testbed", "lab", "--history", "file")])
def test_a_check_that_ends_in_an_error_does_not_leave_all_well_behind(flags):
    Path("file").touch()
    Path("f.prom").write_text('vpnbench_alarm{site="office"} 0\n')
    vpnbench(
        "watch", "--history", "h", "--prometheus", "f.prom", *flags, status=2, env={"VPNBENCH_SITE": "office"}
    )
    said = Path("f.prom").read_text()
    assert 'vpnbench_alarm{site="office"} 1' in said and 'vpnbench_check_complete{site="office"} 0' in said
