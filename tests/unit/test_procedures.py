"""The search by simulation, the capacity fit on known truth, and `ciphers`."""

import csv
import platform
import random
from pathlib import Path

import numpy as np
import pytest

from support import made_up
from support.passes import noisy
from support.product import vpnbench
from support.said import answer, explain
from vpnbench.analysis.experiments.capacity import Capacity
from vpnbench.analysis.questions import Questions
from vpnbench.analysis.study import Study
from vpnbench.config.environment import gather
from vpnbench.config.plans import resolve_plan
from vpnbench.errors import TrialError
from vpnbench.model.link import PLAIN_LINK, Link
from vpnbench.model.plan import Target, Workload
from vpnbench.model.source import Source
from vpnbench.model.trial import EndFacts
from vpnbench.operations.measuring.tune import base_plan
from vpnbench.procedures.calibration import detectable
from vpnbench.procedures.tuning import TUNABLE, Tuner, candidates
from vpnbench.tunnels.catalog import tunnel_for


def ends(data_plane):
    return [EndFacts(node=node, data_plane=data_plane) for node in ("hub", "spoke")]


def test_the_smallest_detectable_difference_is_found_four_times_in_five():
    draw, gain, found = np.random.default_rng(2), detectable(0.1, 10), 0
    for _ in range(500):
        values = {"a": 100 * (1 + gain) * np.exp(draw.normal(0, 0.1, 10)), "b": [100] * 10, "c": [50] * 10}
        found += made_up.study(made_up.rounds(**values)).comparisons[0].pairs[0].winner == "a"
    assert found / 500 == pytest.approx(0.8, abs=0.06)


def crowd(cpu, data_plane="userspace", vpn="openvpn"):
    noise = random.Random(3)
    return [
        made_up.trial(
            vpn,
            workload="scale",
            parameters={"peers": peers, "rate_mbps": rate},
            ends=ends(data_plane),
            metrics={
                "throughput_mbps": peers * rate,
                "hub_memory_mb": 10 + 0.2 * peers + noise.gauss(0, 0.1),
                **dict.fromkeys(
                    ("hub_daemon_cpu_pct", "hub_cpu_pct"), cpu(peers, peers * rate) + noise.gauss(0, 0.3)
                ),
            },
        )
        for peers in (1, 5, 10, 25, 50)
        for rate in (0.5, 2) * 3
    ]


def test_capacity_stops_at_one_core_for_one_thread_and_marks_extrapolation():
    def linear(peers, load):
        return 2 + 0.1 * peers + 0.9 * load

    single, kernel = Capacity(crowd(linear), cores=4), Capacity(crowd(linear, "kernel", "wireguard"), cores=4)
    assert single.cpu.fit.coefficients == pytest.approx([2, 0.1, 0.9], abs=0.15)
    assert single.memory.fit.coefficients == pytest.approx([10, 0.2], abs=0.05)
    assert single.cpu.held_out.holds and single.cpu.fit.r_squared > 0.99
    answer = single.answer(None)
    assert answer.fewest <= 78 / 1.9 <= answer.most + 1
    assert (answer.peers, answer.is_extrapolated) == (pytest.approx(41, abs=1), False)
    assert (kernel.answer(2).peers, kernel.answer(2).is_extrapolated) == (
        pytest.approx(318 / 1.9, abs=2),
        True,
    )
    assert single.answer(10).is_extrapolated


def test_a_fit_of_the_wrong_shape_misses_the_point_that_it_was_not_given():
    assert not Capacity(crowd(lambda _, load: 0.008 * load**2), cores=4).cpu.held_out.holds


def search(goal, effect, fixed=("mtu",)):
    def measure(targets, workload, link, rounds):
        return [
            made_up.trial(target.name, metrics=effect(target), ends=ends("userspace"))
            for target in targets * rounds
        ]

    tuner = Tuner(measure, Workload(kind="tcp-up"), PLAIN_LINK, goal, fixed, lambda _: None)
    return tuner.search(Target(vpn="openvpn"), 0).best


def test_the_search_combines_what_helps_and_buys_no_latency_with_throughput():
    def faster(target):
        return {
            "throughput_mbps": 100
            + 10 * bool(target.get("fast_io"))
            + 20 * (target.get("queue_length") == 5000)
        }

    def starved(target):
        is_short = target.get("queue_length") == 100
        return {
            "throughput_mbps": 50 if is_short else 100,
            "rtt_p50_ms": 1 if is_short else 9 if target.get("fast_io") else 10,
        }

    assert {"fast_io": True, "queue_length": 5000}.items() <= search("throughput", faster).settings.items()
    assert search("latency", starved).settings == {"fast_io": True}
    assert search("throughput", lambda _: {"throughput_mbps": 100}) is None


def test_a_setting_that_fragments_cannot_win():
    def effect(target):
        is_fragmenting = target.get("mtu") == 1280
        rate = 100 + 10 * bool(target.get("fast_io")) + 200 * is_fragmenting
        return {"throughput_mbps": rate, "link_packets": 10_000, "fragments": 9000 * is_fragmenting}

    assert search("throughput", effect, fixed=()).settings == {"fast_io": True}


@pytest.mark.parametrize("vpn", ["wireguard", "openvpn", "ipsec"])
def test_no_candidate_weakens_security_or_touches_what_is_fixed(vpn):
    tried = [
        one for is_userspace in (True, False) for one in candidates(Target(vpn=vpn), is_userspace, ["mtu"])
    ]
    assert tried
    assert not any({"mtu", "mss", "rekey"} & one.keys() or "128" in one.get("cipher", "") for one in tried)


@pytest.mark.parametrize(("steal", "is_named"), [(30, True), (2, False)])
def test_steal_is_named_when_it_is_large(steal, is_named):
    """No test can make a hypervisor steal."""
    run = made_up.run([made_up.trial(metrics={"throughput_mbps": 1, "steal_pct": steal})])
    study = Study([Source("made up", run.trials, info=run.info)], run.trials, Questions())
    (result,) = explain(study)
    assert ("steal" in [finding.cause for finding in result.findings]) == is_named


@pytest.mark.parametrize("name", ["udp", "scale", "endurance"])
def test_tuning_from_a_plan_without_tcp_takes_its_times_and_goes_flat_out(name):
    transfer = base_plan(resolve_plan(gather({"plan": name}))).workloads[0]
    assert (transfer.kind, transfer.options) == ("tcp-up", {})
    assert transfer.duration == resolve_plan(gather({"plan": name})).workloads[0].duration


def test_ciphers_masks_the_cpus_instructions_and_its_table_can_be_compared():
    text = vpnbench("ciphers", "--sizes", "16kB", "--repeats", 2, "--format", "csv").stdout
    rates = {
        (row["target"], row["workload"]): float(row["throughput_mbps"])
        for row in csv.DictReader(text.splitlines())
    }
    assert len(rates) == 3 * 2 * 3
    if platform.machine() == "x86_64" and " aes " in Path("/proc/cpuinfo").read_text():
        with noisy():
            assert (
                rates["AES-256-GCM", "encrypt 16000 (as it is)"]
                > 2 * rates["AES-256-GCM", "encrypt 16000 (no AES)"]
            )
    Path("old.csv").write_text(text)
    Path("new.csv").write_text(text.replace(",AES-128-GCM,", ",other,"))
    assert "AES-256-GCM" in vpnbench("compare", "old.csv", "new.csv").stdout


def test_ciphers_on_a_folder(tmp_path):
    (folder := tmp_path / "some files" / "deep").mkdir(parents=True)
    for name, size in (("a", 100), ("[b]", 700), ("empty", 0)):
        (folder / name).write_bytes(bytes(size))
    (folder / "loop").symlink_to(tmp_path)
    said = vpnbench("ciphers", folder.parent, "--repeats", 2).stdout
    assert "800 in 2 files" in said
    assert "4.0%" in said


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("ciphers", "nowhere"), "no file with anything"),
        (("ciphers", "--sizes", "2GB"), "--sizes"),
        (("tune", "--goal", "speed"), "unknown goal"),
        (("tune", "--fix", "mut"), "Did you mean 'mtu'"),
        (("tune", "--budget", "1m"), "at least"),
        (("tune", "networks"), "one link"),
        (("calibrate", "--only", "los"), "Did you mean 'loss'"),
        (("--precision", "5%", "--budget", "1m"), "12 rounds alone"),
        (("--budget", "1h"), "Give both"),
    ],
)
def test_bad_input(arguments, said):
    assert said in vpnbench(*arguments, status=2).stderr


def limits_of(link, details=None, **metrics):
    trials = [
        made_up.trial(name, metrics=own, link=link, details=details or {}) for name, own in metrics.items()
    ]
    info = made_up.run(trials).info
    info.plan = info.plan.model_copy(update={"links": (Link.model_validate(link),)})
    study = Study([Source("made up", trials, info=info)], trials, Questions())
    return study, {one.target: one.findings[0].cause for one in explain(study)}


@pytest.mark.parametrize("link", ["rate=100mbit", "unshaped"])
def test_loss_that_holds_every_target_to_one_figure_is_not_a_full_link(link):
    held = {"throughput_mbps": 4, "received_bytes": 1.5e6, "retransmits": 20, "rtt_mean_ms": 20.4}
    study, causes = limits_of(link, {"path_rtt_s": 0.02}, wireguard=held, direct=held)
    assert set(causes.values()) == {"loss"}
    assert link == "unshaped" or "fills it" not in answer(study)[0]


def test_the_kernels_work_that_is_charged_to_iperf3_is_not_blamed_on_it():
    busy = {"spoke_iperf3_cpu_pct": 98}
    _, causes = limits_of(
        "unshaped", ipsec=busy | {"throughput_mbps": 3e3}, direct=busy | {"throughput_mbps": 2e4}
    )
    assert causes == {"ipsec": "one_core", "direct": "iperf3"}


def test_a_search_whose_default_gives_no_figure_claims_nothing():
    with pytest.raises(TrialError, match="no figure"):
        search("latency", lambda _: {"throughput_mbps": 100})


def test_a_search_that_tried_no_setting_does_not_call_the_default_best():
    with pytest.raises(TrialError, match="none of its 7 other settings gave a figure"):
        search("throughput", lambda target: {} if target.settings else {"throughput_mbps": 100})
    with pytest.raises(TrialError, match="leave no setting to try"):
        search("throughput", lambda _: {"throughput_mbps": 100}, TUNABLE)


@pytest.mark.parametrize(
    ("target", "planes", "ignored"),
    [
        ({"vpn": "wireguard", "threads": 2, "mtu": 1300}, "kernel kernel", {"threads": ["hub", "spoke"]}),
        ({"vpn": "wireguard", "threads": 2}, "kernel userspace", {"threads": ["hub"]}),
        ({"vpn": "ipsec", "queue_length": 9}, "userspace userspace", {}),
        ({"vpn": "openvpn", "socket_buffer": 9000}, "userspace dco", {"socket_buffer": ["spoke"]}),
    ],
)
def test_each_data_plane_says_what_it_ignores(target, planes, ignored):
    observed = [EndFacts(node=n, data_plane=p) for n, p in zip(("hub", "spoke"), planes.split(), strict=True)]
    assert tunnel_for(Target(**target)).ignored_settings(Target(**target), observed) == ignored
