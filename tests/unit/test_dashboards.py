"""What can be checked of the dashboards and their import without Kibana."""

import json
from datetime import UTC, datetime
from urllib.parse import unquote

import pytest

from support import dashboards
from support.elastic import server
from support.product import SHARED, needs_shared, vpnbench
from support.screen.settings import check
from vpnbench.elastic.client import ElasticError
from vpnbench.elastic.kibana import COMPARISON, LIVE, SAVED_OBJECTS, Kibana
from vpnbench.elastic.mapping import FIELDS
from vpnbench.model.cluster import Cluster

REAL = SHARED / "kibana" / "exported-dashboard.ndjson"


def shape(value, place=""):
    """Each place in a document with the type found there. Generated ids count as one key."""
    if place.endswith("JSON"):
        value = json.loads(value)
    found = {(place, type(value))}
    if isinstance(value, dict):
        for key, item in value.items():
            found |= shape(item, f"{place}.{'ID' if key.count('-') == 4 else key}")
    return found.union(*(shape(item, f"{place}[]") for item in value)) if isinstance(value, list) else found


@needs_shared
def test_the_structure_is_that_of_a_real_export():
    real = {one["type"]: one for one in dashboards.objects(REAL)}
    for one in dashboards.objects():
        model = real[one["type"]]
        assert one.keys() <= model.keys() and one["attributes"].keys() <= model["attributes"].keys()
        assert all(one[key] == model[key] for key in ("coreMigrationVersion", "typeMigrationVersion"))
        ours, theirs = shape(one), shape(model)
        assert not {place for place, kind in ours if kind is type(None)}
        assert not {(place, kind) for place, kind in ours - theirs if place in dict(theirs)}
    # What every real Lens panel has, ours have.
    lens = [shape(panel) for panel in dashboards.panels(real["dashboard"]) if panel["type"] == "lens"]
    for dashboard in dashboards.dashboards():
        for panel in (panel for panel in dashboards.panels(dashboard) if panel["type"] == "lens"):
            assert set.intersection(*lens) <= shape(panel)


@pytest.mark.parametrize("dashboard", dashboards.dashboards(), ids=lambda one: one["id"])
def test_every_reference_resolves(dashboard):
    wanted = {f"controlGroup_{name}:optionsListDataView" for name in dashboards.controls(dashboard)}
    panels = dashboards.panels(dashboard)
    links = panels[0]["embeddableConfig"]["attributes"]["links"]
    wanted |= {f"{panels[0]['panelIndex']}:{link['destinationRefName']}" for link in links}
    for panel in (panel for panel in panels if panel["type"] == "lens"):
        state = panel["embeddableConfig"]["attributes"]["state"]
        ((name, layer),) = state["datasourceStates"]["formBased"]["layers"].items()
        wanted.add(f"{panel['panelIndex']}:indexpattern-datasource-layer-{name}")
        assert all(column in json.dumps(state["visualization"]) for column in (name, *layer["columns"]))
    assert {reference["name"] for reference in dashboard["references"]} == wanted
    known = {(one["type"], one["id"]) for one in dashboards.objects()}
    assert {(reference["type"], reference["id"]) for reference in dashboard["references"]} <= known
    assert {("dashboard", LIVE), ("dashboard", COMPARISON)} <= known
    assert len({panel["panelIndex"] for panel in panels}) == len(panels)
    for control in dashboards.controls(dashboard).values():
        assert FIELDS[control["explicitInput"]["fieldName"]]["type"] == "keyword"


@pytest.mark.parametrize("dashboard", dashboards.dashboards(), ids=lambda one: one["id"])
def test_the_renderer_knows_every_setting(dashboard):
    for panel in dashboards.panels(dashboard):
        check(panel["embeddableConfig"], panel["type"])


@pytest.mark.parametrize(
    ("setting", "changed"),
    [('"bar_stacked"', '"bar_unstacked"'), ('"valueLabels": "hide"', '"curveType": "CURVE_MONOTONE_X"')],
)
def test_the_renderer_refuses_what_it_does_not_know(setting, changed):
    with pytest.raises(AssertionError, match="does not know"):
        for panel in json.loads(
            dashboards.named("live")["attributes"]["panelsJSON"].replace(setting, changed)
        ):
            check(panel["embeddableConfig"], panel["type"])


def test_no_table_mixes_runs_workloads_or_links_or_counts_failed_trials():
    ours = [
        (title, filters, columns)
        for title, filters, columns in dashboards.lenses()
        if any(
            one["sourceField"].startswith("vpnbench.") and not one["isBucketed"] for one in columns.values()
        )
    ]
    assert len(ours) == 3
    for title, filters, columns in ours:
        terms = [column for column in columns.values() if column["operationType"] == "terms"]
        by = {column["sourceField"] for column in terms}
        assert {"vpnbench.run_id", "vpnbench.workload", "vpnbench.link"} <= by, title
        assert all(column["params"]["size"] >= 20 for column in terms[1:])
        assert not any(column["params"]["otherBucket"] for column in terms), title
        is_analysis = {"match_phrase": {"vpnbench.analysis.is_main": True}} in filters
        assert is_analysis or {"match_phrase": {"vpnbench.status": "ok"}} in filters, title


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (
            200,
            {"success": False, "successCount": 4, "errors": [{"id": "vpnbench-live"}]},
            "4 of 5.*vpnbench-live",
        ),
        (200, {"success": True, "successCount": 0}, "0 of 5"),
        (200, "<html>Sign in", "not JSON"),
        (500, {"message": "Out of order"}, "500: Out of order"),
        (502, {"statusCode": 502}, "502: Bad Gateway"),
        (404, "<html>", "404: Not Found"),
    ],
)
def test_the_importer_does_not_take_an_answer_for_success(status, body, said):
    text = body if isinstance(body, str) else json.dumps(body)
    with (
        server(lambda _: (status, {}, text.encode())) as url,
        pytest.raises(ElasticError, match=said) as caught,
    ):
        Kibana(Cluster((), kibana_url=url)).import_dashboards()
    assert str(SAVED_OBJECTS) in caught.value.remedy


@pytest.mark.parametrize(
    ("status", "level", "is_ready"),
    [
        (200, "available", True),
        (200, "degraded", True),
        (503, "unavailable", False),
        (200, "critical", False),
    ],
)
def test_a_kibana_that_works_is_ready(status, level, is_ready):
    body = json.dumps({"status": {"overall": {"level": level}}}).encode()
    with server(lambda _: (status, {}, body)) as url:
        assert Kibana(Cluster((), kibana_url=url)).is_ready() == is_ready


def test_a_kibana_that_refuses_the_user_is_not_waited_for():
    with server(lambda _: (401, {}, b"{}")) as url, pytest.raises(ElasticError, match="401: Unauthorized"):
        Kibana(Cluster((), kibana_url=url)).is_ready()


def test_a_link_shows_the_run_and_its_name_stays_text():
    start, end = (datetime(2026, 1, 1, hour, tzinfo=UTC) for hour in (1, 2))
    link = Kibana(Cluster((), kibana_url="https://k/s/team/")).link(COMPARISON, "a') or \"!&", start, end)
    address, _, state = link.partition("?")
    assert address == "https://k/s/team/app/dashboards#/view/vpnbench-comparison"
    assert list(map(unquote, state.split("&"))) == [
        "_g=(refreshInterval:(pause:!t,value:10000),time:(from:'2026-01-01T00:59:30Z',to:'2026-01-01T02:00:30Z'))",
        """_a=(query:(language:kuery,query:'vpnbench.run_id:"a!') or \\"!!&"'))""",
    ]


@pytest.mark.parametrize(("refreshes", "pause"), [(True, "pause:!f"), (False, "pause:!t")])
def test_a_link_to_a_run_under_way_refreshes_only_if_asked(refreshes, pause):
    kibana, start = Kibana(Cluster((), kibana_url="https://k")), datetime(2026, 1, 1, tzinfo=UTC)
    link = unquote(kibana.link(COMPARISON, "run", start, None, refreshes))
    assert pause in link and "to:now" in link


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"HOSTS": "ftp://localhost"}, "not an address"),
        ({"HOSTS": "localhost:port"}, "not an address"),
        ({"HOSTS": "http://me:hunter2@localhost"}, "holds credentials"),
        ({"HOSTS": "http://localhost,https://localhost"}, "mixes"),
        ({"PASSWORD": "hunter2"}, "go together"),
        ({"API_KEY": "hunter2"}, "neither an encoded"),
        ({"API_KEY": "a:b", "USERNAME": "me"}, "both set"),
        ({"CA_FILE": ".env"}, "no PEM"),
    ],
)
def test_bad_cluster_settings_stop_a_run_before_it_starts(settings, said):
    env = {f"ELASTICSEARCH_{name}": value for name, value in ({"HOSTS": "localhost"} | settings).items()}
    message = vpnbench("--dry-run", env=env, status=2).stderr
    assert said in message
    assert "hunter2" not in message
