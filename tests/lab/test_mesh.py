"""One real run of the plan `mesh` behind a rate limit, and what it shows and stores."""

import re

import pytest

from support.passes import noisy
from support.product import rows, vpnbench
from support.programs import KEYS, built_programs
from support.said import study_of_folder, warnings
from vpnbench.store.reader import read_run

# TCP payload in a full packet, and that packet's Ethernet frame. A relayed one is a TLS record in TCP.
FRAMING = {"tailscale": (1228, 1354), "tailscale-relay": (1228, 1437), "nebula": (1248, 1374)}
TARGETS = {"wireguard", "openvpn", "ipsec", *FRAMING}

pytestmark = [pytest.mark.xdist_group("mesh"), pytest.mark.slow, pytest.mark.late]


@pytest.fixture(scope="module")
def mesh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mesh") / "run"
    flags = ("--testbed", "lab", "--rounds", 2, "--warmup", 0.5, "--duration", 1.2, "--link", "rate=15mbit")
    flags += ("--workload", "tcp-up,cpu", "--out", folder)
    return folder, vpnbench("run", "mesh", *flags, "-v", env=built_programs(), timeout=900)


@pytest.fixture
def run(mesh):
    return read_run(mesh[0])


def test_all_are_proven_and_one_is_recommended(mesh, run):
    table = [row for row in rows(mesh[0]) if row["target"] != "direct"]
    assert len(table) == 24
    assert {(row["target"], row["tunnel_verified"]) for row in table} == {(name, "true") for name in TARGETS}
    assert all(row["cpu_s_per_gb"] for row in table if row["workload"] == "cpu")
    assert {p.target for p in run.info.proofs if p.tunnel_packets and not p.marker_on_link} == TARGETS
    assert re.search(r"^[\w-]+ +choose ", mesh[1].stdout, re.MULTILINE)


def test_each_is_named_as_observed_with_its_path(mesh):
    columns = ("target", "path", "data_plane", "cipher", "mtu")
    own = [row for row in rows(mesh[0]) if row["target"] in FRAMING]
    assert {tuple(row[name] for name in columns) for row in own} == {
        ("tailscale", "direct", "userspace", "ChaCha20-Poly1305", "1280"),
        ("tailscale-relay", "relay", "userspace", "ChaCha20-Poly1305", "1280"),
        ("nebula", "", "userspace", "AES-256-GCM", "1300"),
    }
    assert {row["version"] for row in own if row["vpn"] == "tailscale"} == {"1.102.5"}
    assert all(re.fullmatch(r"1\.\d+\.\d+", row["version"]) for row in own)


def test_userspace_is_no_fallback_and_the_relay_is_called_a_best_case(mesh):
    study = study_of_folder(mesh[0])
    said = [str(caveat) for caveat in warnings(study)]
    assert not any("userspace" in one and re.search("tailscale|nebula", one) for one in said)
    assert any("(tailscale-relay), which is a relay's best case" in one for one in said)


def test_wireguard_go_is_a_current_one(run):
    ends = [end for trial in run.trials if trial.vpn == "wireguard" for end in trial.ends]
    assert all(end.data_plane == "kernel" or end.version >= "0.0.2025" for end in ends)


def test_throughput_is_what_the_framing_allows(run):
    for target, (payload, frame) in FRAMING.items():
        own = [t for t in run.trials if t.target == target and t.kind == "tcp-up"]
        with noisy():
            assert 0.95 < max(t.metrics["throughput_mbps"] for t in own) / (15 * payload / frame) < 1.04, (
                target
            )


def test_no_key_is_stored_or_echoed(mesh):
    folder, done = mesh
    stored = [path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file()]
    assert any('"AuthKey": "<auth_key>"' in text for text in stored)
    assert not any(re.search(KEYS, text) for text in (*stored, done.stdout, done.stderr))
