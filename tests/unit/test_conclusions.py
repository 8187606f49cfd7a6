"""One set of conclusions, which one package puts into words and every output only renders."""

import ast
import json
from pathlib import Path
from string import Formatter
from unittest import mock

import pytest

from support import made_up
from support.product import FIXTURES, ROOT, rows, vpnbench
from support.said import concluded, explain, warnings
from vpnbench.analysis import conclusions
from vpnbench.analysis.choice.score import Scores
from vpnbench.elastic.documents import Documents
from vpnbench.model.link import Link
from vpnbench.model.run import Condition, MarkerProof
from vpnbench.model.trial import EndFacts
from vpnbench.model.units import parse_mbps, parse_milliseconds, parse_rate, scale_of, unit_factor
from vpnbench.report.as_json import to_json
from vpnbench.report.document import compose, last_screen
from vpnbench.store.reader import read_run
from vpnbench.wording import asked, caveats, changes, findings, omissions, recommendation, trend, verdicts

BOOKS = (
    asked.DOUBTS,
    caveats.CAVEATS,
    changes.CHANGES,
    findings.FINDINGS,
    omissions.OMISSIONS,
    recommendation.GROUNDS,
    trend.GAPS,
    verdicts.NOTES,
)
TEMPLATES = [
    (code, part)
    for book in BOOKS
    for code, own in book.templates.items()
    for part in ([own] if isinstance(own, str) else own)
]


def nodes_in(*packages):
    files = (file for name in packages for file in (ROOT / "src/vpnbench" / name).rglob("*.py"))
    return [node for file in files for node in ast.walk(ast.parse(file.read_text()))]


def calls_of(nodes, *names):
    calls = (node for node in nodes if isinstance(node, ast.Call))
    return [one for one in calls if getattr(one.func, "id", getattr(one.func, "attr", "")) in names]


def texts_in(node):
    return {
        one.value for one in ast.walk(node) if isinstance(one, ast.Constant) and isinstance(one.value, str)
    }


def test_every_observation_has_its_words_and_they_ask_only_for_its_facts():
    nodes, facts = nodes_in("analysis", "wording", "operations/watching"), {}
    chosen = [
        n.value for n in nodes if isinstance(n, ast.Assign) and getattr(n.targets[0], "id", "") == "code"
    ]
    for call in calls_of(nodes, "Observation", "seen_in", "disturbed"):
        given = {one.arg for one in call.keywords}
        if call.func.id != "Observation" if isinstance(call.func, ast.Name) else True:
            given |= {"targets", "count", "total", "worst"}
        if None in given:
            given |= {"user", "used"}
        codes = texts_in(call.args[0])
        if isinstance(call.args[0], ast.JoinedStr):
            codes = {f"testbed.{condition}" for condition in Condition}
        for code in codes or {
            text for one in chosen if one.lineno + 3 > call.lineno > one.lineno for text in texts_in(one)
        }:
            facts[code] = facts.get(code, set()) | given
    assert facts.keys() == {code for code, _ in TEMPLATES}
    added = {one.arg for call in calls_of(nodes, "plus") for one in call.keywords}
    for code, template in TEMPLATES:
        fields = {field.partition(".")[0] for _, field, _, _ in Formatter().parse(template) if field}
        assert fields <= facts[code] | added, code


def test_all_outputs_together_rank_and_explain_a_link_once():
    study = made_up.study_of_run(read_run(FIXTURES / "format-1"))
    with (
        mock.patch.object(Scores, "__init__", autospec=True, side_effect=Scores.__init__) as ranked,
        mock.patch.object(conclusions, "explain", wraps=conclusions.explain) as explained,
    ):
        whole = conclusions.conclude(study)
        outputs = [to_json(whole), *compose(whole), *last_screen(whole)]
        outputs += Documents(study.sources[0], "site").analysis(whole)
    assert outputs and (ranked.call_count, explained.call_count) == (1, 1)


def test_users_text_is_never_taken_for_a_template():
    name = "a{b}|@?{0}"
    failed = made_up.trial(name, status="failed", reason="{reason} @ x|y", vpn="wireguard")
    (said,) = (one for one in warnings(made_up.study_of_run(made_up.run([failed]))) if one.kind == "failed")
    assert said.seen == f"{name}: 1 trial failed: {{reason}} @ x|y."


@pytest.mark.parametrize(
    ("metrics", "end", "warning", "cause", "is_seen"),
    [
        ({"steal_pct": 30, "hub_cpu_pct": 50}, {}, "noise", "steal", True),
        ({"steal_pct": 12, "hub_cpu_pct": 150}, {}, "noise", "steal", False),
        ({}, {"data_plane": "userspace"}, "fallback", "userspace", True),
        ({}, {"path": "relay"}, "relayed", "relay", True),
        ({"rise_pct": 30}, {}, "unsettled", "ramp", True),
        ({"rise_pct": 3}, {}, "unsettled", "ramp", False),
    ],
)
def test_what_a_finding_names_the_warnings_name_too(metrics, end, warning, cause, is_seen):
    ends = [
        EndFacts(node="hub", data_plane="kernel"),
        EndFacts(**{"node": "spoke", "data_plane": "kernel"} | end),
    ]
    trials = [
        made_up.trial(number=n, metrics={"throughput_mbps": 90 + n, **metrics}, ends=ends) for n in (1, 2, 3)
    ]
    study = made_up.study_of_run(made_up.run(trials))
    assert (warning in {one.kind for one in warnings(study)}) == is_seen
    assert (cause in {one.cause for one in explain(study)[0].findings}) == is_seen


@pytest.mark.parametrize(
    "stored",
    [
        {"fault": "in any words", "is_black_hole": True},
        {"fault": "MTU black hole: TCP connects and then hangs from the hub's site to the spoke's"},
    ],
)
def test_a_black_hole_is_known_by_its_proof(stored):
    seen = {"arrived": True, "captured_packets": 9, "tunnel_packets": 9, "marker_on_link": False}
    proof = MarkerProof.model_validate({"target": "ipsec", "link": "unshaped", **seen, **stored})
    trials = [*made_up.rounds(wireguard=[1, 2]), made_up.trial("ipsec", status="failed", reason=proof.fault)]
    run = made_up.run(trials, proofs=[proof])
    run.info.plan = run.info.plan.model_copy(update={"links": (Link(name="unshaped", pmtud="blocked"),)})
    (experiment,) = json.loads(vpnbench("export", made_up.save(run, Path("run")), "--format", "json").stdout)[
        "experiments"
    ]
    assert "black hole through ipsec. It flows through wireguard." in experiment["findings"][0]


def stalled(folder, median_ms, **more):
    metrics = [{"rtt_mean_ms": 50 + n / 10, "rtt_p50_ms": median_ms + n / 10, **more} for n in range(4)]
    trials = [
        made_up.trial("wireguard", n, "latency", {name: v for name, v in own.items() if v is not None})
        for n, own in enumerate(metrics, 1)
    ]
    return made_up.save(made_up.run(trials), Path(folder))


def test_latency_is_the_median_in_needs_and_in_compare_and_else_the_mean():
    quick, slow, bare = stalled("quick", 5), stalled("slow", 20), stalled("bare", 5, rtt_p50_ms=None)
    for run, status in ((quick, 0), (slow, 1), (bare, 1)):
        vpnbench("export", run, "--need", "latency=10ms", "--fail-unmet", status=status)
    assert (
        "Regression: wireguard, Idle latency."
        in vpnbench("compare", quick, slow, "--fail-beyond", "10%", status=1).stdout
    )
    assert "Mean idle latency" in vpnbench("compare", quick, bare, "--fail-beyond", "10%").stdout


@pytest.mark.parametrize(
    ("unit", "ms"), [("ms", 1), ("msec", 1), ("µs", 1e-3), ("usec", 1e-3), ("seconds", 1e3)]
)
def test_a_unit_of_time_means_the_same_typed_in_a_cell_and_in_a_name(unit, ms):
    assert parse_milliseconds(f"1{unit}") == scale_of(unit)[1] == unit_factor(f"Latency ({unit})", "ms") == ms
    trials = made_up.rounds("table", f"Latency ({unit})", a=[4 / ms, 4.1 / ms], b=[9 / ms, 9.1 / ms])
    needs = concluded(made_up.study(trials, needs={"latency": 6})).needs
    assert [one.outcome for one in needs] == ["enough", "not enough"]


def test_rates_are_read_alike_and_bytes_are_never_taken_for_bits():
    assert {parse_rate(f"9{unit}") for unit in ("kbit", "Kbps", "kbit/s", "Kbits/sec")} == {9000}
    assert parse_mbps("700kbit") == 0.7
    with pytest.raises(ValueError, match="bytes or bits"):
        parse_rate("100mb/s")
    assert unit_factor("speed_gbps_avg", "Mbit/s") == 1000
    for unit in ("MB/s", "MBps", "ms", ""):
        assert unit_factor(f"Speed {unit}", "Mbit/s") is None
        with pytest.raises(ValueError, match="write it like"):
            parse_rate(f"9{unit}")


@pytest.mark.parametrize("heading", ["Throughput (Mbits/sec)", "THROUGHPUT (MBITS/SEC)"])
def test_a_headings_unit_is_read_in_any_case(heading):
    Path("t.csv").write_text(f"vpn,{heading}\na,90.5\n")
    assert rows("t.csv")[0]["throughput_mbps"] == "90.5"
