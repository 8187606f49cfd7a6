"""Not Kibana: its searches, sent to a real Elasticsearch, and its chart libraries, in Chromium."""

import itertools
import json
import os
import re
import shutil
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import unquote

from support import dashboards
from support.browser import offline_page
from support.cache import cached, digest, sh
from support.screen.searches import Context, lens_table, vega_spec
from support.screen.settings import check

HERE = Path(__file__).parent
_COUNT = itertools.count(1)
_UNITS = {"m": timedelta(minutes=1), "y": timedelta(days=365)}


def page_folder():
    """The bundle takes a moment, and the libraries are fetched only when their pins change."""

    def install(folder):
        for name in ("package.json", "package-lock.json"):
            shutil.copy(HERE / name, folder)
        sh("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", cwd=folder)

    libraries = cached(f"screen-libraries-{digest([HERE / 'package-lock.json'])}", install)

    def bundle(folder):
        shutil.copy(HERE / "page.html", folder)
        options = ("--bundle", "--loader=jsx", "--define:global=window", f"--outfile={folder}/bundle.js")
        sh("node_modules/.bin/esbuild", *options, cwd=libraries, input=(HERE / "page.jsx").read_text())

    return cached(f"screen-{digest(sorted(HERE.glob('pa*')))}", bundle)


@dataclass
class Panel:
    """Vega gives `marks`, a Lens chart `series` and `lines`, and a table `rows`."""

    title: str
    description: str
    frame: dict
    links: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    marks: list = field(default_factory=list)
    series: list = field(default_factory=list)
    lines: list = field(default_factory=list)
    rows: list = field(default_factory=list)

    def named(self, *names):
        return [mark for mark in self.marks if mark["name"] in names]

    def text(self, *names):
        return " ".join(mark["text"] for mark in self.named(*names))

    @property
    def is_empty(self):
        return bool(self.named("why_empty")) or not (self.marks or self.series or self.rows or self.links)


@dataclass
class Screen:
    page: object
    context: Context
    panels: list

    def __getitem__(self, words):
        (panel,) = (panel for panel in self.panels if words in panel.title)
        return panel


def from_link(link):
    """The dashboard and the options of `show` for a link that vpnbench printed."""
    name, state = re.search(r"#/view/vpnbench-(\w+)\?(.*)", link).groups()
    times = re.search(r"from:'(.*?)',to:'?(.*?)'?\)", unquote(state)).groups()
    return name, {"times": times, "run_id": re.search(r'run_id:"(.*)"', unquote(state))[1]}


def show(browser, client, name, times=None, width=1440, saved=None, clock=None, **chosen):
    """`chosen` are the values of the controls. `saved` stands in for the built dashboard.

    With `clock`, the page's time starts there, and a millisecond passes whenever it is read."""
    saved = saved or dashboards.named(name)
    attributes = saved["attributes"]
    check(json.loads(attributes["optionsJSON"]), "dashboard")
    start, end = map(_time, times or (attributes["timeFrom"], attributes["timeTo"]))
    context = Context(start, end, [{"match_phrase": {f"vpnbench.{k}": v}} for k, v in chosen.items()])
    given = [_prepared(client, context, saved, panel) for panel in dashboards.panels(saved)]
    page, faults = offline_page(browser, viewport={"width": width, "height": 900}), []
    page.on("pageerror", faults.append)
    page.on("console", lambda said: said.type != "error" or faults.append(said.text))
    if clock:
        page.add_init_script(f"let time = {clock.timestamp() * 1000:.0f}; Date.now = () => time++;")
    page.goto((page_folder() / "page.html").as_uri())
    asked = json.dumps([attributes["title"], given])  # As text it crosses far sooner.
    drawn = json.loads(page.evaluate("async text => JSON.stringify(await draw(...JSON.parse(text)))", asked))
    if folder := os.environ.get("TEST_PICTURES"):
        page.screenshot(path=f"{folder}/{next(_COUNT):02}-{name}.png", full_page=True)
    assert not faults, faults
    panels = [
        Panel(one.get("title", ""), one.get("description", ""), links=one.get("links", []), **seen)
        for one, seen in zip(given, drawn, strict=True)
    ]
    return Screen(page, context, panels)


def _time(text):
    if not (relative := re.fullmatch(r"now(?:-(\d+)(\w))?", str(text))):
        return datetime.fromisoformat(str(text))
    return datetime.now(UTC) - (int(relative[1]) * _UNITS[relative[2]] if relative[1] else timedelta())


def _prepared(client, context, saved, panel):
    check(config := panel["embeddableConfig"], panel["type"])
    referred = {
        one["name"].removeprefix(f"{panel['panelIndex']}:"): dashboards.by_id(one["id"])
        for one in saved["references"]
        if one["name"].startswith(panel["panelIndex"])
    }
    own = {"grid": panel["gridData"]}
    if panel["type"] == "links":
        links = config["attributes"]["links"]
        return own | {"links": [one | {"to": referred[one["destinationRefName"]]["id"]} for one in links]}
    if panel["type"] == "visualization":
        vega = config["savedVis"]
        return own | {"title": vega["title"], "spec": vega_spec(client, context, vega["params"]["spec"])}
    (data_view,), state = referred.values(), config["attributes"]["state"]
    own |= {"title": config["attributes"]["title"], "description": config.get("description", "")}
    table = lens_table(client, context, data_view["attributes"]["title"], state)
    return own | table | {"visualization": state["visualization"], "bounds": context.bounds}
