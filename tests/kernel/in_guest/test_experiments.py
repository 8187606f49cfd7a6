"""What needs netem, IP tunnels or kernel data planes. A guest's speed means nothing."""

import pytest

from support.measuring import by_name, faults, shortened
from support.passes import noisy


def test_networks(measure):
    plan = shortened("networks", ('"lan", "regions", "mobile", "satellite", "lossy"', '"mobile"'))
    run = measure(plan=plan, vpn="openvpn-tcp", rounds=1, warmup=2, duration=2, testbed="lab")
    assert faults(run) == []
    trials = by_name(run)
    with noisy():
        assert 40 < trials["direct", "latency"].metrics["rtt_p50_ms"] < 110
        assert 0 < trials["openvpn-tcp", "tcp-up"].metrics["throughput_mbps"] < 30


def test_udp_sees_reordering_and_jitter_where_the_link_has_them(measure):
    plan = """
        workloads = [{ kind = "udp", rate = "200kbit", size = 228 }]
        links = ["delay=40ms", "delay=40ms,reorder=20%"]
    """
    run = measure(plan, vpn="direct", rounds=1, warmup=1, duration=4, testbed="lab")
    steady, shuffled = (trial.metrics for trial in sorted(run.trials, key=lambda trial: len(trial.link)))
    # Two cores can overtake each other between netem and the next veth.
    with noisy():
        assert steady["reordered_pct"] < 2
        assert shuffled["reordered_pct"] > 20
        assert shuffled["jitter_ms"] > 2 * steady["jitter_ms"]


def test_mtu_over_ipv6_with_the_plain_tunnel_as_reference(measure):
    plan = shortened(
        "mtu", ('[1500, 4000, 9000], outer = ["ipv4", "ipv6"]', '4000, outer = "ipv6", rate = "20mbit"')
    )
    names = "ipip6,ipsec mtu=fit,ipsec inner=ipv6,openvpn inner=ipv6,wireguard mtu=8000"
    run = measure(plan=plan, vpn=names, rounds=1, warmup=1, duration=1, testbed="lab")
    trials = by_name(run)
    assert faults(run) == []
    assert {trial.observed("data_plane") for trial in run.trials} == {"kernel", "dco", "none"}
    assert trials["ipip6 mtu=fit", "path-mtu"].metrics["path_mtu"] == 4000 - 40
    assert trials["ipsec mtu=fit", "path-mtu"].metrics["path_mtu"] == pytest.approx(4000 - 85, abs=3)
    assert {proof.target for proof in run.info.proofs if proof.marker_on_link} == {"ipip6 mtu=fit", "direct"}
    assert {target for (target, _), t in trials.items() if t.metrics.get("fragments")} == {
        "wireguard mtu=8000"
    }


def test_kernel_data_planes_connect_roam_and_take_several_peers(measure):
    plan = """
        workloads = [
            "connect",
            { kind = "recover", event = "roam" },
            { kind = "scale", peers = 2, rate = "300kbit" },
        ]
    """
    run = measure(plan, vpn="wireguard,ipsec", rounds=1, warmup=1, duration=2, testbed="lab")
    assert faults(run) == []
    assert sum(bool(trial.tunnel_verified) for trial in run.trials) == 6
