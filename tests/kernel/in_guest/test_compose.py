"""Why the host's CPU is counted: a kernel VPN's container shows none of its cost."""

import math
import os
from pathlib import Path
from unittest import mock

from support.cache import sh
from support.engine import engine_on
from support.measuring import assert_measured
from support.passes import noisy
from vpnbench.analysis.derived import with_cpu_cost
from vpnbench.analysis.interval import mean_of
from vpnbench.store.reader import read_series


def busy_each_second(trial):
    series = read_series(Path("run"), trial)
    return mean_of([s.value for s in series if (s.metric, s.node) == ("host_cpu_pct", "hub") and s.t > 0.5])


def test_kernel_vpns_cost_cpu_that_their_cgroups_do_not_show(measure):
    if not os.path.ismount("/mnt"):
        sh("mount", "/dev/vda", "/mnt")
    plan = 'workloads = [{ kind = "cpu", rate = "6mbit", warmup = 2, duration = 12 }]'
    with engine_on("/mnt") as env, mock.patch.dict(os.environ, env):
        run = measure(plan, testbed="compose", rounds=1)
    trials = {trial.vpn: trial for trial in with_cpu_cost(run.trials)}
    bare = trials.pop("direct")
    assert {(vpn, t.observed("data_plane"), t.tunnel_verified) for vpn, t in trials.items()} == {
        ("wireguard", "kernel", True),
        ("openvpn", "dco", True),
        ("ipsec", "kernel", True),
    }
    assert_measured(run)
    for vpn, trial in trials.items():
        metrics, own, baseline = trial.metrics, busy_each_second(trial), busy_each_second(bare)
        cores = (metrics["hub_container_cpu_pct"] + metrics["spoke_container_cpu_pct"]) / 100
        in_cgroups = cores / (metrics["throughput_mbps"] / 8000)
        print(
            f"{vpn}: {metrics['cpu_s_per_gb']:.0f} CPU-s/GB, its cgroups {in_cgroups:.0f}; {own}, {baseline}"
        )
        with noisy():
            # One round gives no interval, so the trial's seconds must stand clear of the bare link's.
            assert own.value - baseline.value > math.hypot(own.margin, baseline.margin)
            # What they do show is the shell that holds their lease.
            assert 0 <= in_cgroups < metrics["cpu_s_per_gb"] / 4
