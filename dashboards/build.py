# /// script
# requires-python = ">=3.12"
# dependencies = ["kb-dashboard-core==0.4.1", "jinja2", "cryptography"]
# ///
"""Print the saved objects: uv run dashboards/build.py >dashboards/vpnbench.ndjson"""

import json
import sys
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from kb_dashboard_core.dashboard.config import Dashboard
from kb_dashboard_core.dashboard_compiler import render

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "src"))

from vpnbench.report.charts.colours import own_colours  # noqa: E402
from vpnbench.workloads.catalog import METRICS  # noqa: E402

NAMES = ("comparison", "live", "path", "history")
# Without these, Kibana runs old migrations over the objects, and the panels import but stay blank.
CORE_VERSION, TYPE_VERSIONS = "8.8.0", {"dashboard": "10.2.0", "index-pattern": "8.0.0"}
# The compiler stamps these, and Kibana sets its own.
STAMPS = ("created_at", "created_by", "updated_at", "updated_by", "version")
DATA_VIEW = {
    "type": "index-pattern",
    "id": "vpnbench",
    "attributes": {"name": "vpnbench", "title": "vpnbench-*", "timeFieldName": "@timestamp"},
    "references": [],
}
TEMPLATES = Environment(
    loader=FileSystemLoader(HERE), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


def loaded(name: str, **values: object) -> Any:
    text = TEMPLATES.get_template(f"{name}.yaml").render(
        colours=own_colours(), metrics=METRICS, vega=vega, **values
    )
    return yaml.safe_load(text)


def vega(name: str, **values: object) -> str:
    return json.dumps({"spec": loaded(f"vega/{name}", **values)}, ensure_ascii=False)


def compiled(name: str) -> dict[str, Any]:
    source = loaded(name)
    saved = json.loads(render(Dashboard.model_validate(source)).model_dump_json(by_alias=True))
    panels = json.loads(saved["attributes"]["panelsJSON"])
    for panel, given in zip(panels, source["panels"], strict=True):
        if panel["type"] == "lens":
            mend(panel["embeddableConfig"], given)
    saved["attributes"]["panelsJSON"] = json.dumps(panels)
    return {key: value for key, value in saved.items() if key not in STAMPS}


def mend(lens: dict[str, Any], given: dict[str, Any]) -> None:
    """What the compiler leaves out, or does otherwise than Lens."""
    lens["description"] = given.get("description")
    (layer,) = lens["attributes"]["state"]["datasourceStates"]["formBased"]["layers"].values()
    columns = layer["columns"]
    # A series has a row for an empty interval, and so a gap, only if its terms come before the time.
    layer["columnOrder"].sort(key=lambda name: columns[name]["operationType"] != "terms")
    ranked = {one["label"] for one in given["lens"].get("breakdowns", []) if "sort" in one}
    for column in columns.values():
        if column["sourceField"] == "@timestamp":
            column["dataType"] = "date"
        elif column["operationType"] == "terms" and column["label"] not in ranked:
            column["params"] |= {"orderBy": {"type": "alphabetical"}, "orderDirection": "asc"}


def without_nulls(value: Any, key: str = "") -> Any:
    """Kibana 9 refuses a null where 8 ignored it, also inside the JSON that it keeps as text."""
    if isinstance(value, dict):
        return {name: without_nulls(item, name) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return json.dumps(without_nulls(json.loads(value))) if key.endswith("JSON") else value


if __name__ == "__main__":
    for saved in (DATA_VIEW, *map(compiled, NAMES)):
        versions = {
            "coreMigrationVersion": CORE_VERSION,
            "typeMigrationVersion": TYPE_VERSIONS[saved["type"]],
        }
        print(json.dumps(without_nulls(saved | versions | {"managed": False}), sort_keys=True))
