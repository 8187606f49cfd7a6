"""The Python API, against what the command line prints. tests/lab runs its `run`."""

import ast
import io
import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pandas
import pytest

import vpnbench as api
from support import made_up
from support.product import FIXTURES, ROOT, environment, vpnbench
from vpnbench.tunnels.catalog import NAMEABLE

RUN = FIXTURES / "format-1"


def test_importing_it_loads_nothing_and_only_its_few_names_are_public():
    script = "import sys; before = set(sys.modules); import vpnbench; print(*set(sys.modules) - before)"
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=environment(), text=True) == "vpnbench\n"
    )
    assert [name for name in dir(api) if not name.startswith("_")] == [
        "Error",
        "Results",
        "compare",
        "load",
        "run",
    ]


def test_the_trials_are_the_csvs():
    frame = api.load(RUN).trials()
    expected = pandas.read_csv(io.StringIO(vpnbench("export", RUN, "--format", "csv").stdout))
    assert list(frame.columns) == list(expected.columns)
    assert frame.isna().equals(expected.isna())
    for column in ("round", "throughput_mbps", "hub_cpu_pct", "mtu", "duration_s"):
        assert frame[column].dropna().tolist() == pytest.approx(expected[column].dropna().tolist(), abs=1e-6)
    assert frame["target"].tolist() == expected["target"].tolist()
    assert set(api.load(RUN, where="target=direct").trials()["target"]) == {"direct"}


def test_the_analysis_and_the_comparison_are_the_commands_and_nothing_is_printed(capfd):
    old, new = (
        made_up.save(made_up.run(made_up.rounds(a=[n, n + 1, n + 3], b=[5, 6, 7])), Path(f"{n}"))
        for n in (200, 100)
    )
    results = api.load(old, old)
    printed = vpnbench("export", old, "--need", "rate=80mbit", "--margin", "1%", "--format", "json").stdout
    assert results.analysis(need="rate=80mbit", margin="1%") == json.loads(printed)
    printed = vpnbench("compare", old, new, "--fail-beyond", "10%", "--format", "json", status=1).stdout
    assert api.compare(old, new, fail_beyond="10%") == json.loads(printed)
    assert json.loads(printed)["regressions"] == ["a, Throughput, tcp-up"]
    assert results.folder == old.absolute()
    assert capfd.readouterr() == ("", "")


def test_a_table_is_read_again_for_another_selection():
    Path("t.csv").write_text("vpn,host,rate\na,x,1\nb,x,2\nb,y,3\n")
    results = api.load("t.csv", where=["vpn=b"])
    assert results.trials()["rate"].tolist() == [2, 3]
    assert results.trials(group="host")["target"].tolist() == ["x", "y"]


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: api.run(rounds=0), "--rounds: should be greater than or equal to 1"),
        (lambda: api.run(round=3), "unknown keyword 'round'. Did you mean 'rounds'"),
        (lambda: api.run(yes="no"), "True or False"),
        (lambda: api.run("absent.toml"), "no such file"),
        (lambda: api.load(), "there is no run under results/"),
        (lambda: api.load(RUN).analysis(need="p99=60"), "--need: cannot read '60'"),
        (lambda: api.load(RUN).report("absent/report.html"), "cannot write absent/report.html"),
        (lambda: api.compare(RUN, FIXTURES / "ping.txt"), "no link, workload and target in common"),
        (lambda: api.compare(api.load(RUN), RUN), "Give its `folder`"),
        (lambda: api.load([RUN, RUN]), "one text or path for each"),
        (lambda: api.run(5), "5 is not the name of a file"),
        (lambda: api.load(RUN).report(5), "5 is not the name of a file"),
    ],
    ids=range(12),
)
def test_what_is_status_2_is_an_error(call, said, capfd):
    with pytest.raises(api.Error, match=said):
        call()
    assert capfd.readouterr() == ("", "")


def test_it_asks_nothing_even_on_a_terminal():
    script = (
        "import vpnbench\ntry: vpnbench.run(spoke='nobody@127.0.0.1:1')\n"
        "except vpnbench.Error as error: print(error.cause)"
    )
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"yes\n")
    done = subprocess.run(
        [sys.executable, "-c", script], stdin=terminal, env=environment(), capture_output=True, text=True
    )
    os.close(keyboard), os.close(terminal)
    assert (done.stdout, done.stderr) == (
        "this run may send over 10 GB, and nobody has agreed to that.\n",
        "",
    )


def test_no_code_outside_tunnels_names_a_vpn():
    names = re.compile("|".join([*NAMEABLE.keys() - {"direct"}, "strongswan", "charon"]), re.IGNORECASE)
    sources = (path for path in (ROOT / "src").rglob("*.py") if "tunnels" not in path.relative_to(ROOT).parts)
    assert [path.name for path in sources if names.search(ast.unparse(ast.parse(path.read_text())))] == []
