"""The report of a real run, in a real browser."""

import json
import re
import shlex
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import made_up
from support.browser import chromium, offline_page
from support.product import FIXTURES, SHORT, vpnbench
from vpnbench.analysis.conclusions import conclude
from vpnbench.analysis.questions import Questions
from vpnbench.analysis.study import Study
from vpnbench.model.source import Source
from vpnbench.report.html import build_report
from vpnbench.store.reader import read_run

NASTY = "<img src=x onerror=alert(1)>\"'"

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    plan = f'targets = ["wireguard", "openvpn", {{name = {json.dumps(NASTY)}, vpn = "ipsec"}}]\n'
    (folder / "plan.toml").write_text(
        plan + 'workloads = ["tcp-up", "latency", "cpu"]\nlinks = ["rate=60mbit"]'
    )
    vpnbench(
        folder / "plan.toml",
        "--testbed",
        "lab",
        "--rounds",
        3,
        *SHORT,
        "--out",
        folder / "run",
        status=(0, 1),
    )
    return folder / "run"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def visit(browser, path, width=1100):
    page, seen = offline_page(browser, viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: request.url.startswith("data:") or seen.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, seen.append)
    page.goto(path.absolute().as_uri())
    assert seen == [path.absolute().as_uri()]
    assert all(page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth > 100)"))
    return page


def test_it_opens_offline_with_the_answer_and_has_every_section(browser, run):
    page = visit(browser, run / "report.html")
    (link,) = json.loads(vpnbench("export", run, "--format", "json").stdout)["links"]
    assert " ".join(page.locator(".answer p").all_inner_texts()) == link["recommendation"]["because"]
    assert [page.locator(f"{tag}:visible").count() for tag in ("img", "table")] == [1, 1]
    assert page.locator(".answer").bounding_box()["y"] < 300
    assert page.locator("h2").all_inner_texts() == [
        *("Comparison", "Every trial", "Over time", "Latency, idle against loaded", "Trade-offs", "Tests"),
        *("Evidence for each tunnel", "Failures", "Hosts, versions and configs", "Not measured", "Repeat it"),
    ]
    assert page.locator("img").count() == page.locator("figure").count() >= 10
    assert NASTY in page.locator("table").first.inner_text()
    assert "PrivateKey = <private_key>" in page.locator("body").text_content()


@pytest.mark.parametrize(("width", "media"), [(360, "screen"), (720, "print")])
def test_it_fits_a_phone_and_a_sheet_of_paper(browser, run, width, media):
    page = visit(browser, run / "report.html", width)
    page.emulate_media(media=media)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_long_names_on_several_links_fit_a_sheet_of_paper(browser):
    names = [f"openvpn_chacha20_poly1305_tcp_mtu{mtu}" for mtu in (1280, 1300, 1380, 1400, 1420)]
    trials = [
        made_up.trial(name, number, metrics={"throughput_mbps": mbps + number / 10}, link=link)
        for link in ("rate=60mbit,delay=20ms,loss=0.5%,outer=ipv6", "unshaped")
        for name, mbps in zip(names, (55, 55, 55, 20, 20), strict=True)
        for number in (1, 2, 3)
    ]
    vpnbench("report", made_up.save(made_up.run(trials), Path("long")), "--out", "long.html")
    page = visit(browser, Path("long.html"), 720)
    page.emulate_media(media="print")
    assert page.locator(".first table").bounding_box()["width"] <= 720


def with_many_warnings():
    """The report of an incomplete run on a busy host, in which trials of every target failed."""
    reason = "delivered 25.26 of 26.65 Mbit/s, under 95%, while a busy host stalled it for 0.13 s"
    figures = {
        "tcp-up": {"throughput_mbps": 55, "rtt_p50_ms": 5, "other_cpu_pct": 200},
        "latency": {"rtt_p50_ms": 0.4},
        "cpu": {"cpu_s_per_gb": 30},
    }
    trials = [
        made_up.trial(name, number, workload, status="failed", reason=reason)
        if workload == "cpu" and number < 3
        else made_up.trial(name, number, workload, {key: one + number / 10 for key, one in metrics.items()})
        for name in ("wireguard", "openvpn", "ipsec", "direct")
        for number in (1, 2, 3)
        for workload, metrics in figures.items()
    ]
    vpnbench("report", made_up.save(made_up.run(trials[1:]), Path("crowded")), "--out", "crowded.html")
    assert "More warnings follow" in Path("crowded.html").read_text()
    return Path("crowded.html")


@pytest.mark.parametrize("is_crowded", [False, True])
def test_page_one_prints_on_one_page(browser, run, is_crowded):
    page = visit(browser, with_many_warnings() if is_crowded else run / "report.html")
    page.evaluate("document.querySelectorAll('body > :not(.first)').forEach(part => part.remove())")
    for paper in ("A4", "Letter"):
        printed = page.pdf(format=paper, margin=dict.fromkeys(("top", "bottom", "left", "right"), "15mm"))
        assert len(re.findall(rb"/Type /Page\b", printed)) == 1


def test_its_command_repeats_the_run(browser, run):
    page = visit(browser, run / "report.html")
    Path("repeat.toml").write_text(page.locator("pre.plan").text_content())
    shown = vpnbench(*shlex.split(page.locator("pre.command").text_content())[1:], "--dry-run").stdout
    order = [
        trial.target for trial in read_run(run).trials if (trial.round, trial.workload) == (3, "latency")
    ]
    assert f"Round 3, link rate=60mbit: {', '.join(order)}" in shown


def test_charts_are_files_too_with_a_dot_for_each_trial_and_one_colour_for_each_vpn(run):
    vpnbench("report", run, "--out", "again.html", "--charts", "charts")
    drawings = sorted(Path("charts").glob("*.svg"))
    assert all(path.with_suffix(".png").read_bytes().startswith(b"\x89PNG") for path in drawings)
    assert all("#0072B2" in path.read_text() for path in drawings)
    marks = list(ElementTree.parse(drawings[0]).iter())
    dots = [mark for mark in marks if mark.get("aria-roledescription") == "circle"]
    assert len(dots) == sum(t.workload == "tcp-up" and t.status == "ok" for t in read_run(run).trials)
    assert {dot.get("fill") for dot in dots if "wireguard" in dot.get("aria-label")} == {"#0072B2"}
    assert "Throughput (Mbit/s)" in {mark.text for mark in marks}


@pytest.mark.parametrize("longest", ["tailscale-relay", "openvpn-chacha20-poly1305-tcp"])
def test_no_label_is_cut_or_covered_in_a_font_wider_than_the_charts_own(browser, longest):
    names = ("wireguard", "openvpn", "ipsec", "tailscale", longest, "nebula")
    trials = [
        made_up.trial(name, number, workload, {metric: size * (place + 1 + number / 10)})
        for place, name in enumerate(names)
        for number in (1, 2, 3)
        for workload, metric, size in (
            ("tcp-up", "throughput_mbps", 460),
            ("latency", "rtt_p50_ms", 0.2),
            ("cpu", "cpu_s_per_gb", 10),
        )
    ]
    figures = build_report(conclude(Study([Source("made", trials)], trials, Questions()))).figures
    assert {"Radar", "Throughput against CPU cost", "What was weighed"} < {one.title for one in figures}
    page = offline_page(browser)
    for figure in figures:
        page.set_content(f"<style>text {{ font-family: DejaVu Sans }}</style>{figure.svg}")
        frame = page.locator("svg").evaluate("one => one.getBoundingClientRect()")
        labels = page.locator("text:not([opacity='0']), .role-legend-symbol path")
        boxes = labels.evaluate_all("all => all.map(one => [one.textContent, one.getBoundingClientRect()])")
        for text, box in boxes:
            assert frame["left"] <= box["left"] <= box["right"] <= frame["right"], (figure.title, text)
            assert frame["top"] <= box["top"] <= box["bottom"] <= frame["bottom"], (figure.title, text)
        for (one, a), (other, b) in combinations(boxes, 2):
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
            # A line's box is taller than its letters.
            assert across <= 0 or down <= 4, (figure.title, one, other)


def test_files_get_a_report_too(browser):
    vpnbench(
        "report", f"a={FIXTURES}/iperf3-reverse.json", f"b={FIXTURES}/iperf3-udp.txt", FIXTURES / "ping.txt"
    )
    assert "ran over loopback" in visit(browser, Path("report.html")).locator(".alarm").inner_text()
