"""What can be checked of the dashboards and their import without Kibana."""

import json
from datetime import UTC, datetime
from urllib.parse import unquote

import pytest

from support import dashboards
from support.elastic import server
from support.product import SHARED, needs_shared, vpnbench
from vpnbench.elastic.client import ElasticError
from vpnbench.elastic.kibana import COMPARISON, LIVE, SAVED_OBJECTS, Kibana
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
    fields = [control["explicitInput"]["fieldName"] for control in dashboards.controls(dashboard).values()]
    assert fields == [f"vpnbench.{name}" for name in ("run_id", "vpn", "workload", "link")]


def test_no_panel_mixes_workloads_or_links_or_counts_failed_trials():
    ours = [one for one in dashboards.lenses() if "vpnbench." in one[1][0]["match_phrase"]["event.dataset"]]
    assert len(ours) > 10
    for title, filters, columns in ours:
        terms = [column for column in columns.values() if column["operationType"] == "terms"]
        by = {field for column in terms for field in dashboards.fields(column)}
        assert "vpnbench.label" in by or {"vpnbench.workload", "vpnbench.link"} <= by, title
        assert all(column["params"]["size"] >= 20 and not column["params"]["otherBucket"] for column in terms)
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
        (403, {"message": "Forbidden"}, "403: Forbidden"),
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


def test_a_link_shows_the_run_and_its_name_stays_text():
    start, end = (datetime(2026, 1, 1, hour, tzinfo=UTC) for hour in (1, 2))
    link = Kibana(Cluster((), kibana_url="https://k/s/team/")).link(COMPARISON, "a') or \"!&", start, end)
    address, _, state = link.partition("?")
    assert address == "https://k/s/team/app/dashboards#/view/vpnbench-comparison"
    assert list(map(unquote, state.split("&"))) == [
        "_g=(refreshInterval:(pause:!t,value:10000),time:(from:'2026-01-01T00:59:30Z',to:'2026-01-01T02:00:30Z'))",
        """_a=(query:(language:kuery,query:'vpnbench.run_id:"a!') or \\"!!&"'))""",
    ]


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
