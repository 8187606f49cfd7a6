"""A verdict names what it does not cover, and a gate does not pass on it."""

import json
from pathlib import Path

import pytest

import vpnbench as api
from support import made_up
from support.made_up import rounds
from support.product import rows, vpnbench
from support.said import because

RATES = {"wireguard": [900, 910, 890], "openvpn": [400, 410, 390]}


def said(text, name="t.csv", **flags):
    Path(name).write_text(text)
    return {one["link"]: one["recommendation"] for one in api.load(name).analysis(**flags)["links"]}


def test_a_report_of_a_selection_names_it_and_leaves_the_run_s_own():
    folder = made_up.saved("wireguard", "openvpn")
    vpnbench("report", folder)
    whole = (folder / "report.html").read_text()
    vpnbench("report", folder, "--where", "target=openvpn")
    assert api.load(folder).report(where="target=openvpn") == folder / "report-where-target-openvpn.html"
    page = (folder / "report-where-target-openvpn.html").read_text()
    assert (folder / "report.html").read_text() == whole
    assert "the only VPN in this selection" in page and "No trial in this selection failed" in page
    assert "only VPN that was measured" not in page and "very trial was measured" not in page
    named = "--where target=openvpn leaves out 3 of 6 trials, and all those of wireguard."
    assert named in page
    for form in ((), ("--format", "md"), ("--format", "json")):
        assert named in vpnbench("export", folder, "--where", "target=openvpn", *form).stdout


def test_a_selection_in_a_table_is_named_too():
    table = "vpn,mbps,rtt_ms\n" + "".join(f"{n},{r},{r / 99}\n" for n, own in RATES.items() for r in own)
    assert "leaves out 3 of 6 trials, and all those of wireguard" in str(said(table, where="vpn=openvpn"))
    assert "This rests only on rtt_ms, as --metric asks." in str(said(table, metric="rtt_ms"))


def test_a_vpn_that_was_skipped_or_never_reached_is_named_with_the_choice():
    skipped = [made_up.trial("ipsec", n, status="skipped", reason="no ESP") for n in (1, 2, 3)]
    assert "This does not cover IPsec: every trial was skipped." in because([*rounds(**RATES), *skipped])
    folder = made_up.save(made_up.run([*rounds(**RATES), *skipped]), Path("run"))
    (folder / "trials.jsonl").write_text("".join(f"{one.model_dump_json()}\n" for one in rounds(**RATES)))
    assert "This does not cover IPsec: the run ended before that." in vpnbench("export", folder).stdout


def test_flags_that_hold_lists_add_up():
    folder = made_up.saved("wireguard", "openvpn")
    flags = ("--need", "rate=2gbit", "--need", "p99=60ms", "--cost", "volume=2TB", "--cost", "gb=0.09")
    found = json.loads(vpnbench("export", folder, *flags, "--format", "json").stdout)
    assert found["question"] == {"need": "rate=2gbit,p99=60ms", "cost": "volume=2TB,gb=0.09"}
    assert found["links"][0]["recommendation"]["choose"] is None
    assert "rate is given twice" in vpnbench("export", folder, *flags[:2], *flags[:2], status=2).stderr
    twice = ("--vpn", "wireguard", "--vpn", "ipsec", "--link", "rate=5mbit", "--link", "loss=1%")
    plan = vpnbench("run", "--dry-run", "--testbed", "lab", *twice).stdout
    assert "wireguard" in plan and "ipsec" in plan and "rate=5mbit,loss=1%" in plan


def test_a_condition_is_never_read_as_its_opposite():
    assert (
        "is not COLUMN=VALUE" in vpnbench("export", made_up.saved(), "--where", "vpn!=ipsec", status=2).stderr
    )


def test_a_volume_needs_its_unit():
    done = vpnbench("export", made_up.saved(), "--cost", "volume=2000,gb=0.09", status=2)
    assert "volume=2000 has no unit; write it like 2000GB" in done.stderr


def sites(heading, names=("fibre", "DSL", "LTE"), levels=(900, 40, 12), repeats=3):
    """OpenVPN wins on the last line alone."""
    lines = (
        f"{vpn},{name},{level * share * (1 + n / 100):.1f}\n"
        for name, level in zip(names, levels, strict=True)
        for vpn, share in (("wireguard", 1), ("openvpn", 1.2 if name == names[-1] else 0.8))
        for n in range(repeats)
    )
    return f"VPN,{heading},Throughput (Mbps)\n{''.join(lines)}"


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("Site", ("fibre", "DSL", "LTE")),
        ("Anschluss", ("fibre", "DSL", "LTE")),
        ("Line speed", ("fast", "slow", "mobile")),
        ("Office", ("1", "2", "3")),
        ("mtu", ("9000", "1400", "576")),
    ],
)
def test_a_column_that_sets_the_figures_apart_gives_a_link_each_whatever_it_is_called(heading, names):
    found = said(sites(heading, names))
    assert {link: one["choose"] for link, one in found.items()} == {
        f"{heading}={name}": "openvpn" if name == names[-1] else "wireguard" for name in names
    }
    assert {row["link"] for row in rows("t.csv")} == found.keys()
    assert len(said(sites(heading, names), metric="throughput_mbps")) == 3


@pytest.mark.parametrize(
    "table",
    [
        sites("Site", levels=(100, 100, 80)),
        sites("Site", repeats=1),
        "vpn,Site,mbps\nwireguard,fibre,900\nwireguard,fibre,910\nopenvpn,DSL,40\nopenvpn,DSL,41\n",
    ],
    ids=["no effect", "no repeats", "a site for each VPN"],
)
def test_any_other_column_that_parts_the_rows_is_named_with_the_choice(table):
    (found,) = said(table).values()
    assert "The rows also differ in Site (fibre, DSL" in found["because"]
    assert "differ in Site" in vpnbench("export", "t.csv", "--format", "csv").stderr


def test_a_column_that_belongs_to_some_vpns_gives_their_variants():
    rates = {"WireGuard,UDP": 880, "OpenVPN,UDP": 400, "OpenVPN,TCP": 150, "SSTP,TCP": 200}
    lines = "".join(f"{name},{rate + n}\n" for name, rate in rates.items() for n in range(3))
    (found,) = said(f"VPN,Transport,mbps\n{lines}").values()
    assert found["choose"] == "WireGuard"
    assert found["ruled_out"] == ["OpenVPN (Transport=UDP)", "SSTP", "OpenVPN (Transport=TCP)"]


def test_kinds_of_test_are_workloads():
    Path("t.csv").write_text("tunnel,How,mbps\nipsec,Upload,1\nipsec,Download,2\nwg,Upload,3\n")
    assert [row["workload"] for row in rows("t.csv")] == ["upload", "download", "upload"]


def test_a_selection_is_not_warned_of_a_vpn_that_it_leaves_out():
    folder = made_up.saved("wireguard", "openvpn")
    assert "Userspace fallback: openvpn, wireguard." in vpnbench("export", folder).stdout
    assert "Userspace fallback: openvpn." in vpnbench("export", folder, "--where", "target=openvpn").stdout
    # Grouping renames the targets, and leaves none out.
    grouped = ("export", folder, "--group", "data_plane")
    assert "Userspace fallback: openvpn, wireguard." in vpnbench(*grouped).stdout
    assert "Userspace fallback: openvpn." in vpnbench(*grouped, "--where", "target=openvpn").stdout


def test_compare_sees_one_site_fall_where_all_were_alike():
    Path("old.csv").write_text(sites("Site", levels=(100, 100, 70)))
    Path("new.csv").write_text(sites("Site", levels=(100, 10, 70)))
    assert "Site=DSL" in api.compare("old.csv", "new.csv", fail_beyond="10%")["regressions"][0]


def scores(heading, values=(50, 5)):
    lines = (f"{vpn},{value + n}\n" for vpn, value in zip(RATES, values, strict=True) for n in range(3))
    return f"vpn,{heading}\n{''.join(lines)}"


@pytest.mark.parametrize(
    ("heading", "choice"),
    [
        ("Retries", "openvpn"),
        ("Retr", "openvpn"),
        ("requests_per_s", "wireguard"),
        ("Wobble", None),
        ("Shaping", None),
        ("Speed loss (%)", None),
        ("CPU idle (%)", None),
        ("Failover success", None),
    ],
)
def test_a_figure_whose_direction_is_not_known_ranks_nobody(heading, choice):
    (found,) = said(scores(heading)).values()
    assert found["choose"] == choice
    assert (f"The ranking leaves out {heading}" in found["because"]) == (not choice)


def test_such_a_figure_is_still_tested_and_blocks_a_gate_once_it_moves():
    assert said(scores("Wobble"), better="lower")["unshaped"]["choose"] == "openvpn"
    assert api.load("t.csv").analysis()["analyses"][0]["pairs"][0]["verdict"] == "different"
    Path("new.csv").write_text(scores("Wobble", (50, 500)))
    gate = ("compare", "t.csv", "new.csv", "--fail-beyond", "10%")
    assert "nothing says whether for the worse: openvpn, Wobble" in vpnbench(*gate, status=2).stderr
    vpnbench(*gate, "--better", "lower", status=1)


def test_results_that_could_not_be_read_stand_with_the_verdict_and_no_gate_passes():
    good = "| VPN | Throughput (Mbps) |\n|-|-|\n| wireguard | 900 |\n| wireguard | 910 |\n"
    bad = "\n| VPN | Throughput (Mbps) |\n|-|-|\n| openvpn | 950 |\n| openvpn | 250-990 |\n"
    (found,) = said(good + bad, "t.md").values()
    assert "the only VPN that could be read" in found["because"]
    assert "This may not cover every result. A table was not used: t.md, line 9" in found["because"]
    assert "t.md, line 9" in vpnbench("compare", "t.md", "t.md", "--fail-beyond", "10%", status=2).stderr
    vpnbench("export", "t.md", "--need", "rate=100mbit", "--fail-unmet", status=1)
