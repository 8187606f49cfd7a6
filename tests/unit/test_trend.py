"""`trend` on runs and tables with chosen figures, and what `watch` does without measuring."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from support.histories import START, check, data, save, steady, worse
from support.product import FIXTURES, vpnbench
from vpnbench.config.measuring import Invocation
from vpnbench.config.watching import watch_request
from vpnbench.errors import RefusalError
from vpnbench.importing.tables.times import read_times
from vpnbench.report.prometheus import to_prometheus
from vpnbench.wording.trend import changes_in_a_line


def test_the_command_says_what_changed_since_when_and_why_and_writes_a_page():
    folders = steady()
    assert "there are 4" in vpnbench("trend", *folders[:5], status=2).stdout
    assert Path("trend.html").exists()
    assert "No alarm" in vpnbench("trend", "history").stdout
    for day in (8, 9):
        save(day, rate=200, version="<b>2")
    screen = vpnbench("trend", "history", status=1).stdout
    assert "from 400 to 200 Mbit/s (-50%), since 2026-03-18 08:00 UTC (2 runs). The VPN is" in screen
    assert "--since run-008" in screen
    page = Path("history/trend.html").read_text()
    assert "wireguard version, from 1 to &lt;b&gt;2" in page and "<b>2" not in page
    assert page.count("<img") == 2


def test_a_limit_on_the_link_goes_on_with_its_history_and_is_named():
    steady()
    save(8, rate=45, direct=48, link="rate=50mbit", hop="10.0.0.2")
    (found,) = worse(data())
    assert (found["cause"], found["since"]["run_id"]) == ("link", "run-008")
    assert [(one["what"], one["old"], one["new"]) for one in found["also_changed"]] == [
        ("links", "wan", "rate=50mbit"),
        ("route", "10.0.0.1", "10.0.0.2"),
    ]


@pytest.mark.parametrize(
    ("before", "now", "said"), [(1, 20, "hypervisor, from hardly any to over 5%"), (20, 1, "No recorded")]
)
def test_a_hypervisor_is_named_if_it_became_busy(before, now, said):
    lines = [f"r{day},2026-03-0{day},wg,{400 + day},{before}" for day in range(1, 8)]
    header = "run_id,started,vpn,throughput_mbps,steal_pct"
    Path("steal.csv").write_text("\n".join([header, *lines, f"r8,2026-03-08,wg,200,{now}"]))
    assert said in changes_in_a_line(check("steal.csv"))


def test_a_change_long_before_or_after_is_no_coincidence():
    for day in range(20):
        save(day, rate=400 if day < 10 else 200, version=str((day > 3) + (day > 16)))
    assert changes_in_a_line(check()) == "No recorded version, setting or route changed at that time."


@pytest.mark.parametrize("other", [{"link": "lte"}, {"site_name": "other"}, {"testbed": "ssh"}])
def test_places_that_are_measured_side_by_side_are_each_judged(other):
    for day in range(16):
        save(day, rate=40, **other) if day % 2 else save(day)
    found = data()
    assert (found["status"], len(found["figures"])) == ("ok", 4)
    assert "Nor are the latest runs of wireguard on wan" in found["summary"]
    save(16, rate=200)
    save(17, rate=40, **other)
    (found,) = worse(data())
    assert (found["since"]["run_id"], found["cause"]) == ("run-016", "vpn")


def test_a_link_that_comes_back_goes_on_with_the_history_and_a_visitor_does_not():
    for day, rate in enumerate([9] * 6 + [30] * 6 + [9]):
        save(day, rate=rate, link=f"rate={rate}mbit")
    assert worse(data())[0]["since"]["run_id"] == "run-012"
    shutil.rmtree("history")
    for day in range(9):
        save(day, rate=40, link="lte") if day == 3 else save(day)
    assert (data()["status"], data()["figures"][0]["values"].count(None), len(data()["runs"])) == ("ok", 0, 8)


@pytest.mark.parametrize("parameters", [{"streams": 4}, {"size": 64}])
def test_other_work_does_not_stand_for_what_was_watched(parameters):
    steady()
    save(8, rate=100, changes={"parameters": parameters})
    assert data()["status"] == "incomplete"


def test_since_accepts_a_change_and_fail_beyond_sets_its_size():
    for day in range(16):
        save(day, rate=400 if day < 8 else 280)
    assert [data(**flags)["status"] for flags in ({}, {"fail_beyond": "40%"})] == ["alarm", "ok"]
    assert data(since="run-008")["figures"] == data(since="2026-03-18")["figures"]
    assert data(since="run-008")["status"] == "ok"
    for since, said in (("run-8x", "id of a run in the history"), ("2030-01-01", "no run started")):
        with pytest.raises(RefusalError, match=said):
            check(since=since)


@pytest.mark.parametrize(("status", "earlier"), [("failed", 0), ("failed", 8), ("skipped", 8)])
def test_a_tunnel_that_is_not_measured_is_an_alarm(status, earlier):
    steady(earlier)
    for day in (8, 9):
        save(day, changes={"status": status, "reason": "no handshake"})
    found = data()
    assert found["status"] == "alarm"
    assert [(o["target"], o["cause"], o["since"]["run_id"]) for o in found["outages"]] == [
        ("wireguard", "vpn", "run-008")
    ]
    assert "no handshake. The link works without a VPN" in found["alarms"][0]
    assert (
        'vpnbench_target_up{link="wan",site="",target="wireguard"} 0.0' in to_prometheus(check(), "").decode()
    )


def test_one_lost_probe_is_no_alarm_and_real_loss_is():
    def status(*losses):
        rows = [f"{day},2026-01-{day + 1:02},wg,0" for day in range(20) for _ in range(3)]
        rows += (f"new,2026-02-01,wg,{loss}" for loss in losses)
        Path("loss.csv").write_text("\n".join(["run_id,started,vpn,loss_pct", *rows]))
        return data("loss.csv")["status"]

    assert [status(0, 0, 10), status(10, 20, 10)] == ["ok", "alarm"]


def test_an_old_damaged_run_is_named_and_a_copy_counts_once():
    folders = steady()
    (folders[2] / "run.json").write_text("{")
    shutil.copytree(folders[3], "history/copy")
    assert (len(data()["runs"]), data()["status"]) == (7, "ok")
    assert "run-002/run.json is damaged" in data()["warnings"][0]


def test_an_exported_table_gives_what_its_runs_give():
    folders = [*steady(), save(8, rate=200, version="2")]
    vpnbench("export", *reversed(folders), "--out", "all.csv")
    assert data("all.csv") == data()


def test_a_released_run_opens():
    assert data(FIXTURES / "format-1")["status"] in ("too little history", "alarm")
    assert data(FIXTURES / "format-1")["figures"]


def table(time_format="%Y-%m-%d %H:%M", header="run_id,started,vpn,throughput_mbps,kernel"):
    rates = [*range(400, 408), 200]
    rows = [
        f"n{day},{START + timedelta(days=day):{time_format}},wireguard,{rates[day]},6.{day // 8}"
        for day in reversed(range(9))
    ]
    Path("table.csv").write_text("\n".join([header, *rows]))
    return "table.csv"


@pytest.mark.parametrize(
    "time_format",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%d %b %Y %H:%M",
        "%Y-%m-%dT10:00:00+02:00",
        "%Y%m%dT%H%M",
        "%Y-%m-%d 10:00 GMT+2",
    ],
)
def test_a_tables_times_may_be_written_in_many_ways(time_format):
    expected = data(table())
    assert data(table(time_format, "Run ID,Date,VPN,Throughput_Mbps,Kernel")) == expected
    (found,) = expected["figures"]
    assert found["since"] == {"run_id": "n8", "started": "2026-03-18T08:00:00+00:00"}
    assert [(one["what"], one["new"]) for one in found["also_changed"]] == [("wireguard kernel", "6.1")]


@pytest.mark.parametrize("text", ["1773129600", "1773129600000", "46091.33333", "10 March 2026 8am"])
def test_times_as_numbers_and_words(text):
    assert read_times({text: ""})[text] == START


@pytest.mark.parametrize(
    ("texts", "said"),
    [
        (["01/02/2026", "02/02/2026"], "day or the month first"),
        (["13/02/2026", "02/14/2026"], "in another order"),
        *(([text], "is not a date") for text in ("08:00", "March 3", "7", "2026-03-10 08:00 XYZ", "9" * 400)),
    ],
)
def test_a_time_is_never_guessed(texts, said):
    with pytest.raises(RefusalError, match=said):
        read_times(dict.fromkeys(texts, "here"))


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("run_id,note,vpn,throughput_mbps,kernel", "a column `started`"),
        ("note,started,vpn,throughput_mbps,kernel", "run_id and started"),
    ],
)
def test_a_table_needs_its_two_columns(header, said):
    with pytest.raises(RefusalError, match=said):
        check(table(header=header))


def rows(*last):
    """Six steady days of three trials, and then the given rows."""
    usual = [f"r{day},2026-03-0{day},{name},10.{day}" for day in range(1, 7) for name in ("wg", "direct") * 3]
    Path("rows.csv").write_text("\n".join(["run_id,started,vpn,rtt_p50_ms", *usual, *last]))
    return "rows.csv"


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ("r1,2026-03-08,wg,50", "'r1' has rows from 2026-03-01 00:00 and from 2026-03-08"),
        ("r10,2026-03-06,wg,50", "'r6' and 'r10' have the same start"),
    ],
)
def test_a_newest_run_is_never_passed_over_in_silence(last, said):
    with pytest.raises(RefusalError, match=said):
        check(rows(last))


@pytest.mark.parametrize(("trials", "status"), [((20, 40, 600), "alarm"), ((10, 10, 20), "ok")])
def test_an_erratic_run_is_excused_only_if_one_of_its_trials_was_normal(trials, status):
    assert data(rows(*(f"r7,2026-03-07,wg,{ms}" for ms in trials)))["status"] == status


def test_the_light_plan_ignores_a_benchmarks_settings_and_measures_only_your_tunnel():
    Path(".env").write_text(
        "VPNBENCH_PLAN=sustained\nVPNBENCH_ROUNDS=50\nVPNBENCH_VPN=ipsec\nVPNBENCH_SPOKE=a@b"
    )
    plans = [
        watch_request({"history": "h", **own}, Invocation()).run.plan for own in ({}, {"tunnel": ["wg0"]})
    ]
    assert [(plan.name, plan.rounds, [target.name for target in plan.targets]) for plan in plans] == [
        ("watch", 3, ["ipsec", "direct"]),
        ("watch", 3, ["wg0", "direct"]),
    ]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--keep", "3"), "--keep"),
        (("--prometheus", "figures.txt"), "not a .prom file"),
        (("--prometheus", "absent/figures.prom"), "not a .prom file"),
        (("--fail-beyond", "10"), "write it like"),
        (("--fail-unmet",), "no need to check"),
        (("--out", "units"), "--systemd"),
        (("--systemd", "--format", "xml"), "--format"),
        (("--since", "last week"), "--since"),
        (("--history", FIXTURES / "format-1"), "is one run"),
    ],
)
def test_watch_refuses_bad_input_before_it_measures(flags, said):
    assert said in vpnbench("watch", "--history", "h", "--testbed", "lab", *flags, status=2).stderr
    assert not list(Path().glob("h/*/"))


def test_fail_unmet_changes_only_the_status():
    folder = save(0)
    plain = vpnbench("export", folder, "--need", "rate=500mbit", "--format", "csv")
    done = vpnbench("export", folder, "--need", "rate=500mbit", "--format", "csv", "--fail-unmet", status=1)
    assert done.stdout == plain.stdout
    assert "No VPN surely meets --need (wireguard: rate in tcp-up is 392" in done.stderr
    assert (
        "More rounds" in vpnbench("export", folder, "--need", "rate=390mbit", "--fail-unmet", status=1).stderr
    )
    stored = save(1, question={"need": "rate=300mbit"})
    assert json.loads(vpnbench("export", stored, "--fail-unmet", "--format", "json").stdout)["links"]
    for command in (("export", folder), ("run", "--dry-run")):
        assert "no need to check" in vpnbench(*command, "--fail-unmet", status=2).stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("KIBANA_URL", "https://elastic:hunter2@kibana.example"),
        ("KIBANA_URL", "elastic:hunter2,x@kibana.example:5601"),
        ("KIBANA_URL", "https://kibana.example/?token=hunter2"),
        ("DOCKER_HOST", "ssh://me:hunter2@engine.example"),
        ("DOCKER_HOST", "tcp://hunter2@engine.example:2375"),
        ("VPNBENCH_BASE_IMAGE", "me:hunter2@registry.example/debian"),
    ],
)
def test_no_setting_carries_a_secret_into_the_unit(name, value):
    done = vpnbench("watch", "--history", "h", "--systemd", env={name: value})
    assert "hunter2" not in done.stdout + done.stderr and f"{name} is left out" in done.stderr


def test_the_unit_keeps_settings_that_only_look_like_secrets_and_starts_by_env():
    env = {
        "VPNBENCH_SPOKE": "me@one.example:2222,me@two.example",
        "VPNBENCH_BASE_IMAGE": "debian:13@sha256:00ff",
        "DOCKER_HOST": "ssh://me@engine.example",
        "KIBANA_URL": "https://kibana.example:5601/base",
    }
    said = vpnbench("watch", "--history", "h", "--systemd", env=env).stdout
    assert all(f"\nEnvironment={name}={value}\n" in said for name, value in env.items())
    # SELinux lets systemd itself run nothing from a home folder.
    assert "\nExecStart=:/usr/bin/env /" in said
