import csv
import json
import re
from pathlib import Path

import openpyxl
import pytest

from support import made_up
from support.cache import sh
from support.made_up import rounds
from support.product import FIXTURES, needs_root, rows, vpnbench
from vpnbench.model.trial import EndFacts

NASTY = "=SUM(A1) | <b>_x & 5% \\input{y}"


def save(name, scale=1.0, version="1"):
    trials = rounds(
        wireguard=[scale * x for x in (200, 204, 198, 202)], ipsec=[100, 103, 99, 101], direct=[900] * 4
    )
    for trial in trials:
        trial.ends = [EndFacts(node="hub", data_plane="kernel", version=version)]
        trial.target = NASTY if trial.target == "ipsec" else trial.target
    return made_up.save(made_up.run(trials), Path(name))


@pytest.fixture
def run():
    return save("results/one")


def export(*arguments):
    return vpnbench("export", *arguments).stdout


def test_every_format_has_the_same_figures_and_keeps_text_as_text(run):
    document = json.loads(export("--format", "json"))
    (analysis,), (sentence,) = document["analyses"], document["links"][0]["answer"]
    f = f"{analysis['anova']['f']:.0f}"
    assert (analysis["where"]["workload"], analysis["pairs"][0]["verdict"]) == ("tcp-up", "a_better")
    assert sentence.startswith("Throughput, tcp-up: wireguard is best, at 2.00 times")

    screen, markdown, latex = export(), export("--format", "md"), export("--format", "latex")
    assert sentence in screen
    assert all(f in text and "201" in text for text in (screen, markdown, latex))
    assert r"=SUM(A1) \| \<b\>\_x \& 5% \\input{y}" in markdown
    assert r"=SUM(A1) \textbar{} \textless{}b\textgreater{}\_x \& 5\% \textbackslash{}input\{y\}" in latex

    summary = list(csv.DictReader(export("--table", "summary").splitlines()))
    assert [(row["target"], float(row["mean"])) for row in summary[:2]] == [
        ("wireguard", 201),
        (f"'{NASTY}", 100.75),
    ]
    export("--out", "book.xlsx")
    book = openpyxl.load_workbook("book.xlsx")
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if cell.value == NASTY} == {"s"}
    assert "f" not in {cell.data_type for cell in cells}
    assert {201, sentence} <= {cell.value for cell in cells}


def test_the_trials_csv_reads_back_with_the_same_statistics(run):
    export("--out", "trials.csv")
    again, first = (
        json.loads(export(source, "--format", "json"))["analyses"] for source in ("trials.csv", run)
    )
    assert again == first
    assert "would be overwritten" in vpnbench("export", "trials.csv", "--out", "trials.csv", status=2).stderr


def test_where_and_group_apply_to_run_folders_too(run):
    chosen = ("--where", "target=wireguard", "--where", "round=1", "--where", "round=2", "--group", "round")
    (analysis,) = json.loads(export(*chosen, "--format", "json"))["analyses"]
    assert [(group["name"], group["mean"]) for group in analysis["groups"]] == [("1", 200), ("2", 204)]
    assert "no trial has round=9" in vpnbench("export", "--where", "round=9", status=2).stderr


def test_the_time_series():
    table = list(
        csv.DictReader(export(f"wg={FIXTURES}/iperf3-reverse.json", "--table", "series").splitlines())
    )
    assert [(row["target"], row["metric"], round(float(row["t"]))) for row in table] == [
        ("wg", "throughput_mbps", second) for second in (1, 2)
    ]


def test_compare_shows_both_kinds_of_change_and_gates_on_a_sure_regression(run):
    slower = save("slower", scale=0.8, version="2")
    screen = vpnbench("compare", run, slower).stdout
    assert re.search(r"wireguard +worse +201 ±4 +161 ±3 +x0\.8000 \(x0\.7\d+ to x0\.8\d+\)", screen)
    assert re.search(r"wireguard version +1 +2", screen)
    assert "not paired" in screen and "cannot see drift" in screen and "`vpnbench trend`" in screen
    assert (
        "Regression: wireguard" in vpnbench("compare", run, slower, "--fail-beyond", "10%", status=1).stdout
    )
    vpnbench("compare", run, slower, "--fail-beyond", "30%")
    vpnbench("compare", slower, run, "--fail-beyond", "10%")
    one = FIXTURES / "iperf3-reverse.json"
    assert "could never fail" in vpnbench("compare", one, one, "--fail-beyond", "10%", status=2).stderr


def test_compare_refuses_when_it_has_compared_nothing():
    one = FIXTURES / "iperf3-reverse.json"
    assert "vpn=OLD vpn=NEW" in vpnbench("compare", f"a={one}", f"b={one}", status=2).stderr
    assert "Results" in vpnbench("compare", f"vpn={one}", f"vpn={one}").stdout


def test_a_question_that_the_trials_cannot_answer_says_what_is_missing():
    source = f"wg={FIXTURES / 'iperf3-reverse.json'}"
    done = vpnbench("export", source, "--cost", "rate=200mbit,core=25", "--peer-rate", "5mbit")
    assert "no `cpu` trial to scale from for wg" in done.stdout
    assert "not measured for wg" in done.stdout
    assert "run scale" in done.stderr


def test_a_source_with_only_a_failed_trial_prints_no_empty_test():
    Path("failed.txt").write_text("iperf3: error - unable to connect to server: Connection refused\n")
    screen = export("wg=failed.txt")
    assert "Comparison: no figures" in screen
    assert "Connection refused" in screen
    assert "ANOVA" not in screen


@pytest.mark.parametrize(("arrived", "warns"), [("48", False), ("", True)])
def test_only_trials_that_lack_what_arrived_are_said_to(arrived, warns):
    Path("udp.csv").write_text(f"target,sent_mbps,throughput_mbps\nwg,50,{arrived}\nwg,51,{arrived}\n")
    assert ("does not know what arrived" in export("udp.csv")) == warns


def test_a_run_folder_of_the_first_format_opens_whole():
    table = list(csv.DictReader(export(FIXTURES / "format-1", "--format", "csv").splitlines()))
    assert [(row["status"], bool(row["hub_cpu_pct"])) for row in table] == [("ok", True)] * 4
    assert len(export(FIXTURES / "format-1", "--table", "series").splitlines()) > 50


def table(name, heading, *values):
    Path(name).write_text(f"vpn,{heading}\n" + "".join(f"wg,{value}\n" for value in values))
    return name


@pytest.mark.parametrize(
    ("heading", "unit", "outcome"),
    [
        ("throughput_mbps", " Gbit/s", "enough"),
        ("Throughput (Gbit/s)", "", "enough"),
        ("bandwidth", " Gbps", "enough"),
        ("throughput_mbps", "", "not enough"),
        ("bandwidth", "", "unclear"),
    ],
)
def test_a_need_honours_a_tables_units(heading, unit, outcome):
    source = table("t.csv", heading, *(f"{value}{unit}" for value in (0.91, 0.92, 0.9)))
    (link,) = json.loads(export(source, "--metric", heading, "--need", "rate=80mbit", "--format", "json"))[
        "links"
    ]
    assert link["needs"][0]["outcome"] == outcome


def test_failed_trials_stand_beside_the_answer_and_make_a_need_unclear():
    source = table("t.csv", "throughput_mbps", 900, "n/a", 901, 902)
    (link,) = json.loads(export(source, "--need", "rate=80mbit", "--format", "json"))["links"]
    assert (link["needs"][0]["outcome"], link["answer"][-1]) == (
        "unclear",
        "This leaves out trials that failed: wg 1 of 4.",
    )


def test_a_guessed_direction_is_said():
    assert "(Setup ms: lower)" in export(table("t.csv", "Setup ms", 1, 2))


def test_copies_and_exports_of_a_run_count_once(run):
    export("--out", "a.csv")
    export("--out", "a.xlsx")
    Path("b.csv").write_bytes(Path("a.csv").read_bytes())
    for sources in (("a.csv", "b.csv"), (run, "a.csv"), ("a.xlsx",)):
        (analysis,) = json.loads(export(*sources, "--format", "json"))["analyses"]
        assert [group["n"] for group in analysis["groups"]] == [4, 4, 4]
    export("--table", "summary", "--out", "summary.csv")
    assert "holds no trials" in vpnbench("export", "summary.csv", status=2).stderr


def test_a_collapse_that_cannot_be_tested_does_not_pass_the_gate():
    old, new = (table(f"{rate}.csv", "throughput_mbps", rate, rate, rate) for rate in (940, 94))
    vpnbench("compare", old, new, "--fail-beyond", "10%", status=1)
    Path("old.csv").write_text("vpn,throughput_mbps\na,900\na,901\nb,5\nb,6\n")
    Path("new.csv").write_text("vpn,throughput_mbps\na,9\nb,5\nb,6\n")
    assert (
        "only one trial: a"
        in vpnbench("compare", "old.csv", "new.csv", "--fail-beyond", "10%", status=2).stderr
    )


def test_a_plain_tunnel_of_ones_own_is_no_rival_also_when_read_back():
    trials = rounds(gre=[900, 901, 902], wireguard=[500, 501, 502], ipsec=[300, 301, 302])
    for trial in trials[:3]:
        trial.vpn, trial.settings = "own", {"interface": "gre0", "encrypted": False}
    export(made_up.save(made_up.run(trials), Path("run")), "--out", "trials.csv")
    for source in ("run", "trials.csv"):
        (link,) = json.loads(export(source, "--format", "json"))["links"]
        assert link["answer"][0].startswith("Throughput, tcp-up: wireguard is best")
        assert [one["target"] for one in link["rankings"]["default"]["standings"]] == ["wireguard", "ipsec"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("export", "--out", "r.pdf"),
        ("export", "--out", "r.yaml"),
        ("export", "--format", "csv", "--out", "r.xlsx"),
        ("export", "--table", "summary", "--out", "r.xlsx"),
        ("export", "--table", "summary", "--out", "r.json"),
        ("export", "--out", "r.bz2"),
        ("report", "--out", "r.pdf"),
        ("report", "--out", "r.jpg"),
    ],
)
def test_a_file_is_not_written_under_an_ending_that_promises_something_else(run, arguments):
    assert "not what its ending says" in vpnbench(*arguments, status=2).stderr
    assert not list(Path().glob("r.*"))


def test_text_goes_under_any_name_that_promises_nothing_and_through_a_link(run):
    Path("link").symlink_to("r.2026")
    for name in ("r.txt", "r", "link"):
        export("--out", name)
        assert Path(name).read_text() == export()
    assert Path("link").is_symlink()


@needs_root
@pytest.mark.parametrize("name", ["new.csv", "new.xlsx", "old.xlsx", "old.html"])
def test_a_full_disk_is_named_and_leaves_the_folder_as_it_was(run, name):
    Path("disk").mkdir()
    sh("mount", "-t", "tmpfs", "-o", "size=8k", "test", "disk")
    try:
        before = {Path("disk", old): "earlier" for old in ("old.xlsx", "old.html")}
        for path, text in before.items():
            path.write_text(text)
        said = vpnbench(
            "report" if name == "old.html" else "export", "--out", f"disk/{name}", status=2
        ).stderr
        assert f"cannot write disk/{name}: No space left on device" in said
        assert {path: path.read_text() for path in Path("disk").iterdir()} == before
    finally:
        sh("umount", "disk")


def test_a_full_or_closed_standard_output_is_named_or_changes_no_status(run):
    def redirected(redirection, *arguments, status):
        return vpnbench(
            *arguments, prefix=("bash", "-o", "pipefail", "-c", f'"$@" {redirection}', "bash"), status=status
        )

    assert (
        "standard output: No space left"
        in redirected(">/dev/full", "export", "--format", "csv", status=2).stderr
    )
    assert (
        redirected("| true", "compare", run, save("slower", 0.5), "--fail-beyond", "10%", status=1).stderr
        == ""
    )


def test_the_released_columns_keep_their_names():
    released = Path(__file__).with_name("released-columns.csv").read_text().strip().split(",")
    assert set(released) <= rows(FIXTURES / "format-1")[0].keys()


TITLE = "## Two namespaces on one machine, link (.*), which carries 21.0 Mbit/s"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("## Two namespaces", "## Two namespaces"),
        ("## Two namespaces .*", "## Whatever the report may say one day"),
        (rf"{TITLE}(: .*)\n\n<!--.*", r"## Testbed lab, link \1\2"),
        (rf"{TITLE}: .*\n\n<!--.*", r"## Testbed lab, link \1: mean ± 95% interval of 3 trials"),
    ],
    ids=["as written", "another title", "stored without the mark", "stored with the shorter title"],
)
def test_markdown_is_read_back_with_its_link(old, new):
    trials = [
        one.model_copy(update={"link": 'a "b" --> c|d'})
        for one in made_up.rounds(wireguard=[10, 11, 12], direct=[20, 21, 22])
    ]
    text = vpnbench("export", made_up.save(made_up.run(trials), Path("titled")), "--format", "md").stdout
    assert "95% confidence interval of 3 trials; direct means no VPN" in text
    changed, count = re.subn(old, new, text)
    Path("own.md").write_text(changed)
    read = [(row["target"], row["link"], row["throughput_mbps"]) for row in rows("own.md")]
    assert count and read == [("wireguard", trials[0].link, "11"), ("direct", trials[0].link, "21")]
