"""What Kibana would ask, asked of the real Elasticsearch after a real run."""

import json
import re
import xml.etree.ElementTree as ET

import pytest

from support import dashboards, made_up
from support.product import rows, vpnbench
from vpnbench.store.reader import read_run

LENSES, VEGAS = list(dashboards.lenses()), list(dashboards.vegas())
TYPES = {"terms": {"keyword", "long"}, "date_histogram": {"date"}, "max": {"date", "long", "double"}}

pytestmark = [pytest.mark.xdist_group("stack"), pytest.mark.longest]


@pytest.fixture
def of_run(first_run):
    return {"term": {"vpnbench.run_id": read_run(first_run[0]).info.run_id}}


def type_of(stack, field):
    (capability,) = stack.field_caps(index="vpnbench-*", fields=field)["fields"][field].values()
    assert capability["aggregatable"]
    return capability["type"]


@pytest.mark.parametrize(("title", "filters", "columns"), LENSES, ids=[one[0] for one in LENSES])
def test_each_lens_panel_finds_its_fields_and_data(stack, of_run, title, filters, columns):
    measures, buckets = {}, []
    for name, column in columns.items():
        operation = column["operationType"]
        if operation == "count":
            continue
        for field in dashboards.fields(column):
            assert type_of(stack, field) in TYPES.get(operation, {"long", "double"})
            if column["isBucketed"]:
                options = (
                    {"size": 100} if operation == "terms" else {"fixed_interval": "5s", "min_doc_count": 1}
                )
                buckets.append({operation: {"field": field, **options}})
            else:
                measures[name] = {operation.replace("average", "avg"): {"field": field}}
    aggs = measures
    for bucket in reversed(buckets):
        aggs = {"by": bucket | {"aggs": aggs}}
    reply = stack.search(
        index="vpnbench-*", query={"bool": {"filter": [of_run, *filters]}}, aggs=aggs, size=0
    )
    leaves = [reply["aggregations"]]
    for _ in buckets:
        leaves = [leaf for branch in leaves for leaf in branch["by"]["buckets"]]
    assert len(leaves) > 2
    for name in measures:
        values = {leaf[name]["value"] for leaf in leaves} - {None}
        # This link loses nothing, and this machine may have no steal.
        assert values if re.search("Loss|Steal", columns[name]["label"]) else values - {0}, columns[name][
            "label"
        ]


def test_each_control_has_choices(stack, of_run):
    for control in dashboards.controls(dashboards.dashboards()[0]).values():
        field = control["explicitInput"]["fieldName"]
        assert type_of(stack, field) == "keyword"
        assert stack.count(
            index="vpnbench-trials", query={"bool": {"filter": [of_run, {"exists": {"field": field}}]}}
        )["count"]


def dots(stack, spec, query):
    """Do as Kibana does: the dashboard's filters become the query, and the reply becomes the data."""
    import vl_convert  # Not at the top: see `can_fork`.

    url = spec["data"]["url"]
    assert url["%context%"] and "query" not in url["body"]
    assert type_of(stack, url["%timefield%"]) == "date"
    reply = stack.search(index=url["index"], body=url["body"] | {"query": query}).body
    svg = vl_convert.vegalite_to_svg(
        json.dumps(spec | {"data": {"values": reply, "format": spec["data"]["format"]}}), vl_version="5.21"
    )
    return sum(mark.get("aria-roledescription") == "circle" for mark in ET.fromstring(svg).iter())


@pytest.mark.parametrize(("title", "spec"), VEGAS, ids=[one[0] for one in VEGAS])
def test_each_vega_panel_draws_a_dot_for_each_trial(stack, first_run, of_run, title, spec):
    (metric,) = re.findall(r"metrics\.(\w+)", json.dumps(spec))
    assert dots(stack, spec, of_run) == sum(bool(row[metric]) for row in rows(first_run[0])) > 0


def test_a_failed_trial_gets_no_dot(stack, tmp_path):
    trials = made_up.rounds(wireguard=[1, 2, 3])
    trials[0].status = "failed"
    vpnbench("publish", made_up.save(made_up.run(trials), tmp_path / "made"))
    assert dots(stack, VEGAS[0][1], {"term": {"vpnbench.run_id": "run"}}) == 2
