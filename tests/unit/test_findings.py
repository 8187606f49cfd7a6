"""Findings from chosen figures, for the cases that a short real run does not reach."""

import math
import re
from datetime import UTC, datetime, timedelta

import pytest

from support import made_up
from support.product import FIXTURES
from support.said import concluded, explain
from vpnbench.analysis.questions import Questions
from vpnbench.analysis.study import Study
from vpnbench.model.link import Link
from vpnbench.model.plan import Target
from vpnbench.model.source import Source
from vpnbench.model.trial import EndFacts
from vpnbench.procedures.tuning import Search
from vpnbench.procedures.tuning_outcome import outcomes
from vpnbench.store.reader import read_run
from vpnbench.wording.experiments.catalog import experiments
from vpnbench.wording.findings import limits_in_a_line


def repeated(target, kind, metrics, parameters=None, **fields):
    """Four rounds around these means. A ratio that never varied would get no verdict."""
    name = " ".join([kind, *map(str, (parameters or {}).values())])
    return [
        made_up.trial(
            target,
            number,
            name,
            {metric: value + 0.002 * sign * math.sqrt(value) for metric, value in metrics.items()},
            **{"kind": kind, "parameters": parameters or {}, "vpn": target.split()[0]} | fields,
        )
        for number, sign in enumerate((-1, 0, 1, 0), 1)
    ]


def findings(name, trials, hosts=()):
    info = read_run(FIXTURES / "format-1").info.model_copy(update={"run_id": "run", "hosts": hosts})
    study = Study([Source("made up", trials, info=info)], trials, Questions())
    (own,) = (one for one in experiments(study) if one.name == name)
    return " ".join(own.findings)


def test_the_best_number_of_streams_need_not_be_the_largest():
    rates = {1: 100, 4: 300, 16: 200}
    trials = [
        one
        for count, rate in rates.items()
        for one in repeated("openvpn", "tcp-up", {"throughput_mbps": rate}, {"streams": count})
    ]
    said = findings("Streams", trials)
    assert "with 4 streams, its best of several, against 1: 300 against 100 Mbit/s: better" in said


def test_congestion_controls_are_given_in_the_order_that_they_are_named():
    trials = [
        one
        for name, rate in {"cubic": 100, "bbr": 300}.items()
        for one in repeated("openvpn", "tcp-up", {"throughput_mbps": rate}, {"congestion": name})
    ]
    assert "bbr against cubic: 300 against 100 Mbit/s: better" in findings("Streams", trials)


def test_both_directions_are_given_in_the_order_that_they_are_named():
    trials = repeated("openvpn", "tcp-bidir", {"throughput_mbps": 400, "up_mbps": 300, "down_mbps": 100})
    assert "up + down: openvpn 300 + 100 Mbit/s" in findings("Streams", trials)


def test_the_cheapest_cipher_is_the_best_by_cpu():
    trials = [
        one
        for cipher, cost in {"AES-128-GCM": 20, "AES-256-GCM": 25, "CHACHA20-POLY1305": 30}.items()
        for one in repeated(f"openvpn {cipher}", "cpu", {"cpu_s_per_gb": cost}, settings={"cipher": cipher})
    ]
    pair = "openvpn AES-128-GCM against openvpn CHACHA20-POLY1305, the two furthest apart"
    assert f"{pair}: 20.0 against 30.0 CPU-s/GB: better" in findings("Ciphers", trials)


@pytest.mark.parametrize(("vpn", "is_told"), [("openvpn", True), ("nebula", False)])
def test_only_a_vpn_that_reports_its_cipher_is_said_to_confirm_it(vpn, is_told):
    trials = [
        one
        for cipher, cost in {"AES-256-GCM": 25, "ChaCha20-Poly1305": 30}.items()
        for one in repeated(f"{vpn} {cipher}", "cpu", {"cpu_s_per_gb": cost}, settings={"cipher": cipher})
    ]
    said = findings("Ciphers", trials)
    assert ("confirmed each cipher" in said, "reports no cipher" in said) == (is_told, not is_told)


def crowd(**hub):
    """A kernel's VPN that takes 1% of a core for each Mbit/s, and moves 100 Mbit/s however many share it."""
    ends = [EndFacts(node=node, data_plane="kernel") for node in ("hub", "spoke")]
    trials = []
    for peers in (1, 2, 5):
        flat_out = {"throughput_mbps": 100, "fairness": 1 - peers / 20}
        paced = {"throughput_mbps": 4 * peers, "hub_cpu_pct": 2 + 4 * peers}
        trials += repeated("wireguard", "scale", flat_out, {"peers": peers}, ends=ends)
        trials += repeated("wireguard", "scale", paced, {"peers": peers, "rate_mbps": 4}, ends=ends)
    stored = read_run(FIXTURES / "format-1").info.hosts[0]
    return findings("Scale", trials, [stored.model_copy(update={"node": "hub"} | hub)])


@pytest.mark.parametrize(("pinned_to", "cores"), [([], 8), ([0, 1], 2)])
def test_a_hubs_capacity_counts_only_the_cores_that_it_may_use(pinned_to, cores):
    said = crowd(cores=8, pinned_to=pinned_to)
    assert f"about {math.floor((80 * cores - 2) / 4)} peers" in said
    assert f"before it uses 80% of the hub's {cores} cores" in said


def test_flat_out_each_of_the_most_peers_gets_a_share_and_the_total_caps_the_capacity():
    said = crowd(cores=8)
    assert "That is 20.0 Mbit/s each, with a fairness of 0.75." in said
    assert "5 peers moved only 100 Mbit/s here, which is enough for 2" in said


def test_a_daemon_that_leaks_is_named_and_a_steady_one_is_not():
    def hourly(target, growth):
        return [
            made_up.trial(
                target,
                hour + 1,
                "endurance",
                {"hub_memory_mb": 20 + growth * hour + 0.01 * (-1) ** hour},
                started=datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=hour),
            )
            for hour in range(12)
        ]

    leaking, steady = (findings("Endurance", hourly("openvpn", growth)) for growth in (2, 0))
    assert "the hub's memory grew by 2.00 ±" in leaking
    assert "show no trend" in steady


@pytest.mark.parametrize(
    ("tuned", "verdict"),
    [
        ([150, 151, 149, 150], "a gain in throughput, confirmed in 4 fresh rounds"),
        ([60, 180, 90, 150], "no gain is confirmed"),
        ([70, 71, 69, 70], "the default is already best"),
    ],
)
def test_tune_gives_a_config_only_for_a_gain_that_fresh_rounds_confirm(tuned, verdict):
    default, best = Target(vpn="openvpn"), Target(vpn="openvpn", name="tuned", fast_io=True)
    study = made_up.study(made_up.rounds(openvpn=[100] * 4, tuned=tuned))
    lines = [line.text.strip() for line in outcomes([Search(default, 5, best)], study, "throughput")]
    assert lines[0].startswith(f"openvpn: {verdict}")
    assert ("fast-io" in lines) == verdict.startswith("a gain")


@pytest.mark.parametrize(
    ("vpn", "data_plane", "settings"),
    [
        ("openvpn", "userspace", {"socket_buffer", "queue_length"}),
        ("openvpn", "dco", set()),
        ("wireguard", "userspace", {"queue_length"}),
        ("ipsec", "kernel", set()),
        ("own", "userspace", set()),
    ],
)
def test_advice_names_only_settings_that_the_vpn_and_its_data_plane_have(vpn, data_plane, settings):
    metrics = {"throughput_mbps": 100, "received_bytes": 1e7, "udp_drops": 500, "tun_drops": 500}
    trials = repeated(vpn, "tcp-up", metrics, ends=[EndFacts(node="hub", data_plane=data_plane)])
    study = Study([Source("made up", trials, info=made_up.run(trials).info)], trials, Questions())
    advice = " ".join(finding.advice for finding in explain(study)[0].findings)
    assert "rmem_default" in advice
    assert {name for name in ("socket_buffer", "queue_length") if name in advice} == settings


@pytest.mark.parametrize(("mbps", "cause"), [(84, "link_rate"), (60, "relay")])
def test_a_relay_is_the_limit_unless_it_fills_the_link_with_its_larger_frames(mbps, cause):
    metrics = {"throughput_mbps": mbps, "received_bytes": 1e7, "retransmits": 200}
    ends = [EndFacts(node="hub", data_plane="userspace", path="relay")]
    trials = repeated("tailscale", "tcp-up", metrics, ends=ends, link="slow")
    info = made_up.run(trials).info
    plan = info.plan.model_copy(update={"links": (Link(name="slow", rate="100mbit"),)})
    study = Study(
        [Source("made up", trials, info=info.model_copy(update={"plan": plan}))], trials, Questions()
    )
    assert explain(study)[0].findings[0].cause == cause


@pytest.mark.parametrize(
    ("bare_retransmits", "said"), [(0, r"fragmentation \(tailscale"), (500, r"loss \([^)]*tailscale")]
)
def test_loss_is_blamed_on_fragments_where_the_bare_link_has_none(bare_retransmits, said):
    metrics = {"throughput_mbps": 1, "received_bytes": 1e7, "retransmits": 500, "fragments": 5000}
    trials = repeated("tailscale", "tcp-up", metrics, ends=[EndFacts(node="hub", data_plane="userspace")])
    bare = {"throughput_mbps": 100, "received_bytes": 1e7, "retransmits": bare_retransmits}
    trials += repeated("direct", "tcp-up", bare)
    study = Study([Source("made up", trials, info=made_up.run(trials).info)], trials, Questions())
    assert re.search(said, limits_in_a_line(concluded(study)))


@pytest.mark.parametrize("others", [["wireguard"], []])
def test_a_path_mtu_that_failed_is_not_said_to_fit(others):
    ends = [EndFacts(node="hub", data_plane="userspace", mtu=1420)]
    trials = [one for name in others for one in repeated(name, "path-mtu", {"path_mtu": 1420}, ends=ends)]
    trials += repeated("openvpn", "path-mtu", {}, status="failed", reason="an MTU black hole")
    said = findings("MTU", trials)
    assert "openvpn on unshaped could not be measured (an MTU black hole)" in said
    assert ("every other target" in said, "every target" in said) == (bool(others), False)
