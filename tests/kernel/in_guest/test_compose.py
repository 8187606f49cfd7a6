"""Why the host's CPU is counted: a kernel VPN's container shows none of its cost."""

import os
from statistics import fmean
from unittest import mock

from support.cache import sh
from support.engine import engine
from vpnbench.analysis.derived import with_cpu_cost
from vpnbench.analysis.interval import mean_of


def test_kernel_vpns_cost_cpu_that_their_cgroups_do_not_show(measure):
    sh("mount", "/dev/vda", "/mnt")
    with engine(data="/mnt") as env, mock.patch.dict(os.environ, env):
        # Bringing a target up takes longer than its trial, so length is the cheap way to tighter intervals.
        run = measure(testbed="compose", workload="cpu", rounds="4", warmup="2", duration="8")
    # An emulated CPU now and then stalls a trial below its rate, which fails it.
    trials = with_cpu_cost(run.trials)
    for vpn, data_plane in (("wireguard", "kernel"), ("openvpn", "dco"), ("ipsec", "kernel")):
        own = [trial for trial in trials if trial.vpn == vpn]
        assert {(t.observed("data_plane"), t.tunnel_verified) for t in own} == {(data_plane, True)}
        costed = [trial.metrics for trial in own if "cpu_s_per_gb" in trial.metrics]
        cost = mean_of([metrics["cpu_s_per_gb"] for metrics in costed])
        in_cgroups = fmean(
            (m["hub_container_cpu_pct"] + m["spoke_container_cpu_pct"]) / 100 / (m["throughput_mbps"] / 8000)
            for m in costed
        )
        print(
            f"{vpn}: {cost.value:.0f} ±{cost.margin:.0f} CPU-s/GB (n={cost.n}); its cgroups {in_cgroups:.0f}"
        )
        assert cost.value > cost.margin
        # What they do show is the shell that holds their lease.
        assert in_cgroups < cost.value / 4
