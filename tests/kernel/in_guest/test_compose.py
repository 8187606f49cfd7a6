"""Why the host's CPU is counted: a kernel VPN's container shows none of its cost."""

import os
from statistics import fmean
from unittest import mock

from support.cache import sh
from support.engine import engine_on
from support.measuring import assert_measured
from support.passes import noisy
from vpnbench.analysis.derived import with_cpu_cost
from vpnbench.analysis.statistics.interval import mean_of

DATA_PLANES = {"wireguard": "kernel", "openvpn": "dco", "ipsec": "kernel"}


def test_kernel_vpns_cost_cpu_that_their_cgroups_do_not_show(measure):
    if not os.path.ismount("/mnt"):
        sh("mount", "/dev/vda", "/mnt")
    # Bringing a target up takes longer than its trials, so they are repeated within one round.
    repeats = ", ".join(f'{{ name = "cpu {n}", kind = "cpu", rate = "6mbit" }}' for n in range(4))
    with engine_on("/mnt") as env, mock.patch.dict(os.environ, env):
        run = measure(f"workloads = [{repeats}]", testbed="compose", rounds=1, warmup=1, duration=3)
    trials = [trial for trial in with_cpu_cost(run.trials) if not trial.is_direct]
    assert {(t.vpn, t.observed("data_plane"), t.tunnel_verified) for t in trials} == {
        (*plane, True) for plane in DATA_PLANES.items()
    }
    # This kernel has only the older DCO module, so the image must not take its OpenVPN 2.7.
    assert {end.version[:3] for t in trials if t.vpn == "openvpn" for end in t.ends} == {"2.6"}
    for vpn in DATA_PLANES:
        # A busy host can wake the guest late and so hold a trial below its rate, which fails it.
        costed = [trial.metrics for trial in trials if trial.vpn == vpn and "cpu_s_per_gb" in trial.metrics]
        if len(costed) < 2:
            assert_measured(run)
        cost = mean_of([metrics["cpu_s_per_gb"] for metrics in costed])
        in_cgroups = fmean(
            (m["hub_container_cpu_pct"] + m["spoke_container_cpu_pct"]) / 100 / (m["throughput_mbps"] / 8000)
            for m in costed
        )
        print(f"{vpn}: {cost.value:.0f} ±{cost.margin:.0f} CPU-s/GB (n={cost.n}); cgroups {in_cgroups:.0f}")
        with noisy():
            assert cost.value > cost.margin
            # What they do show is the shell that holds their lease.
            assert in_cgroups < cost.value / 4
