"""Topologies in plans, and kept apart in all that reads results."""

import json
from pathlib import Path

import pytest

from support import made_up
from support.product import FIXTURES, rows, vpnbench
from vpnbench.elastic.documents import Documents
from vpnbench.hosts.counters.netstat import Netstat
from vpnbench.runner.proving.proof import forwarded_bytes
from vpnbench.store.reader import open_folder

SITES = ("--topology", "site-to-site")


@pytest.fixture
def both(tmp_path):
    """wireguard leads host to host, and ipsec site to site."""

    def saved(topology, **rates):
        trials = [
            t.model_copy(update={"topology": topology, "run_id": topology}) for t in made_up.rounds(**rates)
        ]
        made = made_up.run(trials)
        made.info.run_id, made.info.plan = topology, made.info.plan.model_copy(update={"topology": topology})
        return made_up.save(made, tmp_path / topology)

    return (
        saved("host-to-host", wireguard=[900, 910, 890], ipsec=[500, 505, 495]),
        saved("site-to-site", wireguard=[200, 202, 198], ipsec=[400, 401, 399]),
    )


def choices(*sources):
    links = json.loads(vpnbench("export", *sources, "--format", "json").stdout)["links"]
    return {link["link"]: link["recommendation"]["choose"] for link in links}


def test_an_old_run_is_host_to_host():
    assert {row["topology"] for row in rows(FIXTURES / "format-1")} == {"host-to-host"}


def test_each_topology_has_its_own_choice_also_from_an_exported_table(both):
    expected = {"unshaped": "wireguard", "unshaped, site-to-site": "ipsec"}
    assert choices(*both) == expected
    vpnbench("export", *both, "--out", "trials.csv")
    assert choices("trials.csv") == expected
    assert choices(*both, "--where", "topology=site-to-site") == {"unshaped": "ipsec"}
    vpnbench("report", *both)


def test_they_are_compared_only_when_that_is_asked(both):
    assert "it was host-to-host, and is now site-to-site" in vpnbench("compare", *both, status=(0, 2)).stdout
    assert choices(*both, "--group", "topology", "--where", "target=wireguard") == {
        "unshaped": "host-to-host"
    }


def test_a_dashboard_has_a_series_for_each(both):
    labels = set()
    for source in map(open_folder, both):
        document = next(Documents(source, "site").trial(1, source.trials[0], 0))["_source"]["vpnbench"]
        labels.add((document["label"], document["link"], document["topology"]))
    assert all(len(set(part)) == 2 for part in zip(*labels, strict=True))


def test_a_gateway_that_only_relays_has_forwarded_nothing():
    def gateway(packets, to_site, from_site):
        return Netstat(0, 0, 0, 0, 0, 0, packets, to_site, from_site, 0, 0)

    assert forwarded_bytes(gateway(9, 900, 50), gateway(9, 50, 1000), "up") == 900
    assert forwarded_bytes(gateway(9, 900, 50), gateway(9, 40, 1000), "down") == 40
    assert forwarded_bytes(gateway(0, 900, 50), gateway(9, 50, 1000), "up") == 0


@pytest.mark.parametrize(
    ("plan", "flags", "said"),
    [
        ("", ("--topology", "site2site"), "Did you mean 'site-to-site'?"),
        ('topology = "mesh"', (), "Choose from: host-to-host, site-to-site"),
        ('targets = [{ vpn = "ipsec", clamp = false }]', (), "Add --topology site-to-site"),
        ('targets = [{ vpn = "ipsec", clamp = false, mss = 1200 }]', SITES, "does not go with"),
        ("", ("--link", "pmtud=blocked"), "Add --topology site-to-site"),
        ("", ("--link", "pmtud=off", *SITES), "'works' or 'blocked'"),
        ('workloads = [{ kind = "scale", peers = 5 }]', SITES, "joins two sites"),
        ("", ("--tunnel", "10.1.0.5", "--spoke", "a@b"), "if the two hosts are behind its gateways"),
        ("", ("--tunnel", "10.1.0", "--spoke", "a@b", *SITES), "valid IPv4 address"),
        ("", ("--tunnel", "wg0", "--spoke", "a@b", *SITES), "Give only the far host's address"),
        ('targets = [{ vpn = "wireguard", config = "/a" }]', SITES, "no site behind it"),
        ('workloads = [{ kind = "call", load = "yes" }]', (), "should be a valid boolean"),
        ('workloads = ["call"]', ("--duration", "1h"), "600 s at most"),
        ('workloads = [{ kind = "file", size = "1TB" }]', (), "size: should be less than"),
        ('workloads = [{ kind = "web", objects = 0 }]', (), "objects: should be greater"),
        ("", ("--need", "mos=40"), "from 1 to 5"),
        ("", ("--need", "page=2"), "write it like 20ms"),
    ],
)
def test_a_mistake_is_named(plan, flags, said):
    Path("plan.toml").write_text(f"rounds = 1\n{plan}")
    assert said in vpnbench("run", "plan.toml", "--dry-run", *flags, status=2).stderr


@pytest.mark.parametrize("link", ["rate=50mbit,loss=1%", "rate=10mbit", "rate=50mbit,delay=20ms"])
def test_the_office_plan_fits_its_time(link):
    said = vpnbench("run", "office", "--dry-run", "--link", link).stdout
    minutes = int(said.partition(" trials, about ")[2].partition(" min")[0])
    assert 4 < minutes < 10
