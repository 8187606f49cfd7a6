import re
from pathlib import Path

import pytest

from support.passes import noisy
from vpnbench.model.link import Link
from vpnbench.model.plan import Target
from vpnbench.testbeds.lab import Lab


def test_each_kernel_data_plane_is_named_and_proven_over_a_delayed_link(measure):
    link = "rate=4mbit,delay=25ms,jitter=2ms"
    run = measure(
        testbed="lab", link=link, rounds=1, warmup=2, duration=3, workload="tcp-up,tcp-down,latency"
    )
    assert {trial.status for trial in run.trials} == {"ok"}
    assert {host.cgroup_version for host in run.info.hosts} == {2}
    assert {(t.target, t.observed("data_plane"), t.tunnel_verified) for t in run.trials} == {
        ("wireguard", "kernel", True),
        ("openvpn", "dco", True),
        ("ipsec", "kernel", True),
        ("direct", "none", None),
    }
    for trial in run.trials:
        if trial.kind == "latency":
            with noisy():
                assert 46 <= trial.metrics["rtt_min_ms"] < 60
        else:
            with noisy():
                assert 1 < trial.metrics["throughput_mbps"] < 4.1


def test_each_kernel_data_plane_forwards_between_sites(measure):
    sites = {"topology": "site-to-site", "link": "rate=4mbit,pmtud=blocked"}
    run = measure(testbed="lab", rounds=1, warmup=1, duration=2, slices=1, workload="tcp-down", **sites)
    assert {(t.observed("data_plane"), t.reason, t.checks[-1]) for t in run.trials} == {
        (plane, "", "forwarded") for plane in ("kernel", "dco", "none")
    }


def test_userspace_can_be_pinned_where_the_kernel_offers_more(measure):
    targets = ", ".join(
        f'{{vpn = "{vpn}", data_plane = "userspace"}}' for vpn in ("wireguard", "openvpn", "ipsec")
    )
    Path("pin.toml").write_text(f'rounds = 1\nduration = 1\nworkloads = ["latency"]\ntargets = [{targets}]')
    trials = measure(plan="pin.toml", testbed="lab").trials
    assert {(t.observed("data_plane"), t.status) for t in trials} == {("userspace", "ok"), ("none", "ok")}


def test_jitter_spreads_delay_and_keeps_order():
    with Lab("root") as lab:
        address = lab.wire(
            Target.model_validate("direct"), Link.model_validate("delay=30ms,jitter=20ms")
        ).dial_address
        lab.spoke.node.run("ping", "-c", 1, address)
        said = lab.spoke.node.run("ping", "-c", 100, "-i", "0.01", address)
    order = [int(number) for number in re.findall(r"icmp_seq=(\d+)", said)]
    times = [float(time) for time in re.findall(r"time=([\d.]+)", said)]
    assert order == list(range(1, 101))
    with noisy():
        assert max(times) - min(times) > 15
        assert sum(times) / 100 == pytest.approx(75, abs=25)
