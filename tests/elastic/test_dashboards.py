"""Every panel, drawn in Chromium from the built saved objects and the real Elasticsearch's replies."""

import copy
import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from elasticsearch.helpers import bulk

from support import dashboards, made_up
from support.product import vpnbench
from support.said import study_of_folder
from support.screen import from_link
from support.screen.reader import assert_readable
from vpnbench.elastic.documents import Documents
from vpnbench.elastic.mapping import INDICES, METRICBEAT
from vpnbench.elastic.publisher import Publisher
from vpnbench.model.run import Run
from vpnbench.model.source import Source
from vpnbench.model.trial import EndFacts
from vpnbench.operations.reading.publish import publish_source
from vpnbench.report.charts.colours import colours, own_colours
from vpnbench.store.reader import read_run

NAMES = ("comparison", "live", "path", "history")
OF_METRICBEAT = ("each VPN's container", "Metricbeat")
NASTY = "<b>'\"{{x}}"
RATES = {"wireguard": 900, "openvpn": 400, NASTY: 300, "ipsec": 500, "direct": 45_000}
LINKS = {"lan": 1, "regions": 0.1, "mobile": 0.01}

pytestmark = [pytest.mark.xdist_group("stack"), pytest.mark.longest]


def made(run_id, start, links=("lan",), targets=RATES, rounds=3, version="1", **info):
    """A run in the lab with chosen figures."""
    trials = []
    for number in range(1, rounds + 1):
        for link in links:
            for workload in ("tcp-up", "latency", "cpu"):
                opened = start + timedelta(seconds=len(trials))
                for place, target in enumerate(targets):
                    wobble = 1 + number * (place + 1) % 3 / 100
                    delays = dict.fromkeys(
                        ("rtt_mean_ms", "rtt_p50_ms", "rtt_p99_ms", "jitter_ms"), 1e4 / RATES[target] * wobble
                    )
                    load = {
                        "throughput_mbps": RATES[target] * LINKS[link] * wobble,
                        "spoke_cpu_pct": 50,
                        "retransmits": 0,
                    }
                    cost = {"cpu_s_per_gb": 9e3 / RATES[target] * wobble} if target != "direct" else {}
                    metrics = {
                        "tcp-up": load | delays,
                        "latency": delays | {"loss_pct": 0},
                        "cpu": load | cost,
                    }
                    trials.append(
                        made_up.trial(
                            *(target, number, workload, metrics[workload]),
                            run_id=run_id,
                            trial_id=f"t{len(trials)}",
                            vpn="openvpn" if target == NASTY else target,
                            link=link,
                            parameters={"rate_mbps": 5} if workload == "cpu" else {},
                            window_start=opened,
                            window_end=opened + timedelta(seconds=8),
                            ends=[EndFacts(node="hub", data_plane="kernel", version=version)],
                            details={"hops": [{"rtt_mean_ms": 1}]},
                        )
                    )
    own = {"run_id": run_id, "started": start, "finished": trials[-1].window_end, "site_name": "made"} | info
    return Source(run_id, trials, info=made_up.run(trials).info.model_copy(update=own))


def ship(stack, documents):
    actions = ({"_op_type": "create", "_index": METRICBEAT, "_source": one} for one in documents)
    bulk(stack, actions, refresh=True)


def ago(**length):
    return datetime.now(UTC) - timedelta(**length)


def test_a_real_run_fills_every_panel_from_its_printed_links(first_run, screen):
    folder, done = first_run
    run, study = read_run(folder), study_of_folder(folder)
    (_, following), (name, whole) = map(from_link, re.findall(r"http\S+#/view/\S+", done.stderr))
    shown = {name: screen(name, **whole) for name in NAMES}
    for one in (*shown.values(), screen("live", **following), screen("live", width=1100, **whole)):
        assert_readable(one, colours(study))

    comparison, live = shown[name], shown["live"]
    because = json.loads(vpnbench("export", folder, "--format", "json").stdout)["links"][0]["recommendation"][
        "because"
    ]
    said = comparison.panels[1].text("paragraph")
    assert said.startswith("Userspace fallback")
    assert ". ".join(because.split(". ")[:2]) in said
    rates = [t.metrics["throughput_mbps"] for t in run.trials if t.workload == "tcp-up" and not t.is_direct]
    for panel in (comparison["fastest"], live["steady"]):
        assert sorted(dot["value"] for dot in panel.named("dot") if dot["target"] != "direct") == sorted(
            rates
        )

    assert live["How far"].text("state") == f"Finished: {len(run.trials)} trials"
    assert len(live["How far"].named("stripe")) == len(run.trials)
    areas = live["How hard"].named("area")
    assert {(area["target"], area["heading"]) for area in areas} == {
        (vpn, side) for vpn in ("wireguard", "openvpn") for side in ("cpu", "network")
    }
    assert [one["name"] for one in live["memory"].series] == ["openvpn", "wireguard"]


def test_the_links_keep_the_run_except_to_history(screen):
    for link in screen("history", site="none").panels[0].links:
        kept = link["options"]["useCurrentFilters"], link["options"]["useCurrentDateRange"]
        assert kept == (link["to"] != "vpnbench-history",) * 2
        assert dashboards.by_id(link["to"])["attributes"]["title"] == f"vpnbench: {link['label']}"


def test_what_a_release_published_fills_every_panel(released, screen):
    run = released[0]["_source"]
    chosen = {"run_id": released[0]["_id"], "times": (run["event"]["start"], run["event"]["end"])}
    shown = {name: screen(name, **chosen) for name in NAMES}
    for one in shown.values():
        assert_readable(one)
    answer = next(one for one in released if one["_source"]["event"]["dataset"] == "vpnbench.answer")
    opening = shown["comparison"]["should I choose"]
    assert opening.text("paragraph").startswith(answer["_source"]["vpnbench"]["analysis"]["text"][0])
    assert f"publish es:{chosen['run_id']}" in opening.text("caption")
    # There `direct` is several times as fast as any VPN.
    fastest, steady = shown["comparison"]["fastest"], shown["live"]["steady"]
    assert fastest.text("direct").startswith("direct: ")
    assert max(bar["box"]["width"] for bar in fastest.named("bar")) > fastest.frame["width"] / 3
    assert steady.text("direct").startswith("direct: ")
    assert shown["live"]["spoke's host"].text("heading") == "tcp-up"
    assert (
        min(dot["box"]["top"] for dot in steady.named("dot"))
        < steady.frame["top"] + steady.frame["height"] / 2
    )


def test_a_gap_is_a_gap_and_linear_fitting_would_be_noticed(stack, released, screen):
    """Metricbeat's real documents, less the middle third."""
    shipped = [copy.deepcopy(one["_source"]) for one in released if "metricbeat" in one["_index"]]
    times = sorted(datetime.fromisoformat(one["@timestamp"]) for one in shipped)
    opens, closes = times[len(times) // 3], times[2 * len(times) // 3]
    for one in shipped:
        one["vpnbench"]["run_id"] = "gap"
    ship(stack, (one for one in shipped if not opens < datetime.fromisoformat(one["@timestamp"]) < closes))

    def pieces(saved=None):
        live = screen("live", run_id="gap", times=(times[0], times[-1]), saved=saved)
        return live, [line["pieces"] for panel in live.panels for line in panel.lines]

    live, drawn = pieces()
    assert drawn == [2] * 5
    middle = (opens + (closes - opens) / 2).timestamp() * 1000
    areas = live["How hard"].named("area")
    assert len(areas) == 3 * 2 * 2
    assert not any(min(area["times"]) < middle < max(area["times"]) for area in areas)
    # Lens fits them where it is told nothing, too.
    saved = dashboards.named("live")
    saved["attributes"]["panelsJSON"] = saved["attributes"]["panelsJSON"].replace(
        ', "fittingFunction": "None"', ""
    )
    assert pieces(saved)[1] == [1] * 5


def steady_container(run_id, start, seconds):
    figures = {"cpu": {"total": {"pct": 0.25}}, "network": {"in": {"bytes": 1e6}, "out": {"bytes": 1.5e6}}}
    return (
        {
            "@timestamp": start + timedelta(seconds=second),
            "event": {"dataset": f"docker.{name}"},
            "docker": {name: figures[name]},
            "vpnbench": {"run_id": run_id, "vpn": "ipsec", "service": "ipsec-node"},
        }
        for second in seconds
        for name in figures
    )


def test_a_series_that_grows_stale_while_it_is_drawn_is_drawn_once(stack, screen):
    start = ago(days=60)
    ship(stack, steady_container("stale", start, range(0, 1001, 2)))
    end = start + timedelta(seconds=1000)

    def figures(seconds_later):
        clock = end + timedelta(seconds=seconds_later)
        return screen("live", run_id="stale", times=(start, end), clock=clock)["How hard"].text("figure")

    # The 30 s after which a sample is stale end among the thousand points.
    assert figures(29.5) == "mean 25%, now 25% mean 20 Mbit/s, now 20 Mbit/s"
    assert figures(31) == "mean 25% mean 20 Mbit/s"


def test_a_long_run_gets_means_in_place_of_samples(stack, screen):
    start, hours = ago(days=50), 2
    ship(stack, steady_container("long", start, range(0, hours * 3600, 5)))
    panel = screen("live", run_id="long", times=(start, start + timedelta(hours=hours)))["How hard"]
    assert panel.text("figure") == "mean 25% mean 20 Mbit/s"
    for area in panel.named("area"):
        assert len(area["times"]) < 600
        assert area["box"]["width"] > 0.4 * panel.frame["width"]
    assert "Narrow the time range" in screen("live", run_id="long", times=("now-1y", "now"))["How hard"].text(
        "caption"
    )


def test_a_lab_run_on_several_links(stack, screen):
    source = made("links", ago(days=40), LINKS)
    source.trials[0].status = "failed"
    documents, _ = publish_source(Publisher(stack), source, "")
    expected = own_colours() | {NASTY: "#CC79A7"}
    shown = {name: screen(name, run_id="links", times=documents.span) for name in NAMES}
    for one in (*shown.values(), screen("comparison", run_id="links", width=1100)):
        assert_readable(one, expected, may_be_empty=OF_METRICBEAT)

    comparison, live = shown["comparison"], shown["live"]
    assert comparison["should I choose"].text("choice") == " ".join(f"wireguard on {link}" for link in LINKS)
    fastest = comparison["fastest"]
    assert [bar["target"] for bar in sorted(fastest.named("bar"), key=lambda bar: bar["box"]["top"])] == [
        *("wireguard", "ipsec", "openvpn", NASTY)
    ] * 3
    assert NASTY in fastest.text("name")
    # Each link has its own scale, and the failed trial has no dot.
    widths = [bar["box"]["width"] for bar in fastest.named("bar") if bar["target"] == "wireguard"]
    assert max(widths) < 1.05 * min(widths)
    assert len(fastest.named("dot")) == 3 * 3 * 4 - 1
    is_decided = ["is better" in row["Verdict"] for row in comparison["surely better"].rows]
    assert is_decided == sorted(is_decided, reverse=True) != [is_decided[0]] * len(is_decided)

    assert live["How far"].text("state").endswith(", 1 failed")
    assert len(live["How far"].named("failure")) == 1
    assert "the testbed of this run is lab" in live["How hard"].text("why_empty")
    (zoom,) = live["How far"].named("zoom_link")
    live.page.mouse.click(zoom["box"]["left"] + 5, zoom["box"]["top"] + 5)
    start, end = (time / 1000 for time in live.page.wait_for_function("window.timeFilter").json_value())
    assert 0 < documents.span[0].timestamp() - start < 10 and 0 < end - documents.span[1].timestamp() < 10

    for times in (
        (ago(days=41), documents.span[0] + timedelta(seconds=9)),
        (documents.span[0] + timedelta(seconds=9), "now"),
    ):
        assert "only a part" in screen("comparison", run_id="links", times=times)["fastest"].text("caption")
    assert "only a part" not in fastest.text("caption")

    alone = screen("comparison", run_id="links", link="mobile", workload="latency")
    assert_readable(alone, expected, may_be_empty=("fastest", "least CPU"))
    assert "With 95% confidence" in alone["should I choose"].text("paragraph")


def test_a_run_that_is_going_says_how_far_it_is(stack, screen):
    whole = made("going", ago(minutes=1), rounds=4, finished=None)
    publisher = Publisher(stack)
    for count, state in (
        (0, "Running round 1 of 4: 0 of 60 trials"),
        (30, "Running round 3 of 4: 30 of 60 trials"),
    ):
        source = Source("going", whole.trials[:count], info=whole.info)
        publisher.catch_up(Documents(source, ""))
        stack.indices.refresh(index=INDICES)
        live, comparison = (screen(name, run_id="going") for name in ("live", "comparison"))
        for one in (live, comparison):
            assert_readable(one, own_colours() | {NASTY: "#CC79A7"}, may_be_empty=["?"])
        assert live["How far"].text("state") == state
        (bar,) = live["How far"].named("progress")
        assert bar["box"]["width"] / live["How far"].frame["width"] == pytest.approx(count / 60, abs=0.02)
        assert "no recommendation yet" in comparison["should I choose"].text("why_empty")
        assert len(comparison["fastest"].named("dot")) == 4 * count / 15
    publish_source(publisher, source, "")
    assert (
        screen("live", run_id="going")["How far"].text("state") == "Stopped in round 3 of 4: 30 of 60 trials"
    )


def test_history_opens_on_its_runs_and_shows_what_changed(stack, screen):
    days = [*range(400, 394, -1), *range(370, 366, -1)]
    for place, day in enumerate(days):
        targets = [name for name in ("wireguard", "ipsec", "direct") if (name, place) != ("ipsec", 2)]
        source = made(
            f"day-{day}",
            ago(days=day),
            targets=targets,
            rounds=2,
            version=str(1 + (place > 7)),
            site_name="old",
        )
        publish_source(Publisher(stack), source, "")
    remote = made("remote", ago(days=380), targets=["openvpn"], rounds=2, site_name="old", testbed="ssh")
    publish_source(Publisher(stack), remote, "")
    history = screen("history", site="old")
    assert_readable(history)
    panel = history["throughput"]
    assert [one["text"] for one in panel.named("heading")] == [
        "lab: tcp-up",
        "ssh: tcp-up",
    ]
    dots = [dot["box"] for dot in panel.named("dot") if dot["target"] == "wireguard"]
    assert len(dots) == len(days)
    assert dots[-1]["left"] - dots[0]["left"] > 0.4 * panel.frame["width"]
    assert [place for place, dot in enumerate(dots) if dot["width"] > 1.5 * dots[0]["width"]] == [8]
    lines = [
        (line["target"], len(line["times"]))
        for line in panel.named("line")
        if line["target"] in ("ipsec", "wireguard")
    ]
    assert sorted(lines) == [("ipsec", 2), ("ipsec", 3), ("ipsec", 4), ("wireguard", 4), ("wireguard", 6)]
    assert [(row["Run"], row["Choice"]) for row in history["recommend"].rows if row["Run"] != "remote"] == [
        (f"day-{day}", "wireguard") for day in reversed(days)
    ]
    # With no run chosen, the others show the latest.
    assert "day-367" in screen("comparison", site="old")["should I choose"].text("caption")


def test_watch_publishes_its_alarm_and_trend_reads_the_site_back(stack, screen, monkeypatch):
    """Chosen figures are the history, and a real run behind a rate limit is the newest."""
    monkeypatch.setenv("VPNBENCH_SITE", "watched")
    for day in range(6):
        source = made(
            f"watched-{day}", ago(days=6 - day), targets=["wireguard", "direct"], site_name="watched"
        )
        made_up.save(Run(source.info, source.trials), Path("history", source.name))
        publish_source(Publisher(stack), source, "")
    Path("plan.toml").write_text('rounds = 1\ntargets = ["wireguard"]\nworkloads = ["tcp-up"]\nduration = 1')
    flags = (
        "plan.toml",
        "--history",
        "history",
        "--testbed",
        "lab",
        "--link",
        "rate=10mbit",
        "--format",
        "json",
    )
    found = json.loads(vpnbench("watch", *flags, status=1).stdout)
    stack.indices.refresh(index=INDICES)
    assert json.loads(vpnbench("trend", "es:watched", "--format", "json", status=1).stdout) == found
    assert "Its sites are" in vpnbench("trend", "es:unwatched", status=2).stderr

    history = screen("history", site="watched")
    assert_readable(history)
    assert history["alarm"].text("paragraph").startswith(f"watched: {found['summary']} {found['alarms'][0]}")
    assert [ring["target"] for ring in history["throughput"].named("ring")] == ["wireguard"]
    assert "There is no check" in screen("history", run_id="watched-0")["alarm"].text("caption")

    closed = ("--history", "history", "--hub", "local", "--spoke", "root@127.0.0.1:1", "--testbed", "ssh")
    vpnbench("watch", *closed, status=1)
    stack.indices.refresh(index=INDICES)
    assert "the link could not be measured" in vpnbench("trend", "es:watched", status=1).stdout


def test_a_table_is_drawn_and_no_run_at_all_is_said(screen):
    Path("table.csv").write_text("vpn,throughput_mbps\nwireguard,90\nwireguard,92\nipsec,70\nipsec,71\n")
    run_id = vpnbench("publish", "table.csv").stdout.split()[0].removeprefix("es:")
    for name in NAMES:
        assert_readable(screen(name, run_id=run_id), may_be_empty=["?"])
        nothing = screen(name, run_id="none")
        assert not [(panel.title, panel.faults) for panel in nothing.panels if panel.faults]
        assert "No run matches" in nothing.panels[1].text("why_empty")
    figures = screen("comparison", run_id=run_id)["fastest"].named("figure")
    assert {one["target"]: one["text"] for one in figures} == {"wireguard": "91 ±13", "ipsec": "70.5 ±6.4"}


def test_every_field_exists_before_metricbeat_has_shipped(stack):
    wanted = {column["sourceField"] for _, _, columns in dashboards.lenses() for column in columns.values()}
    assert "system.cpu.softirq.pct" in wanted
    assert wanted <= stack.field_caps(index=INDICES, fields="*")["fields"].keys()
