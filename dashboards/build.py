# /// script
# requires-python = ">=3.12"
# dependencies = ["kb-dashboard-core==0.4.1"]
# ///
"""Print the saved objects: uv run dashboards/build.py >dashboards/vpnbench.ndjson"""

import json
from pathlib import Path
from typing import Any

import yaml
from kb_dashboard_core.dashboard.config import Dashboard
from kb_dashboard_core.dashboard_compiler import render

HERE = Path(__file__).parent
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


def compiled(name: str) -> dict[str, Any]:
    source = yaml.safe_load((HERE / "shared.yaml").read_text() + (HERE / f"{name}.yaml").read_text())
    saved = json.loads(render(Dashboard.model_validate(source["dashboard"])).model_dump_json(by_alias=True))
    return {key: value for key, value in saved.items() if key not in STAMPS}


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
