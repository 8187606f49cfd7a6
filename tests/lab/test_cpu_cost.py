"""The cost of a VPN on a slow line, which is a few hundredths of a core."""

import subprocess
import sys
from statistics import fmean

import pytest

from support.measuring import assert_measured
from support.passes import noisy
from vpnbench.analysis.derived import with_cpu_cost
from vpnbench.analysis.statistics.interval import mean_of

# About half a core, in bursts that are as long as a slice.
BUSY = """
import random, time
random.seed(1)
while True:
    until = time.process_time() + random.uniform(0, 0.4)
    while time.process_time() < until: sum(range(20000))
    time.sleep(random.uniform(0, 0.4))
"""


@pytest.mark.alone
def test_each_userspace_vpns_cost_is_resolved_beside_a_busy_program(measure):
    plan = """
        targets = [{ vpn = ["wireguard", "openvpn", "ipsec"], data_plane = "userspace" }]
        workloads = [{ kind = "cpu", rate = "22mbit" }]"""
    with subprocess.Popen([sys.executable, "-c", BUSY]) as busy:
        try:
            run = measure(plan, link="rate=50mbit", rounds=4, warmup=0.4, duration=1)
        finally:
            busy.kill()
    assert_measured(run)
    trials = with_cpu_cost(run.trials)
    for vpn in ("wireguard", "openvpn", "ipsec"):
        own = [trial.metrics for trial in trials if trial.vpn == vpn]
        assert all(one["cpu_s_per_gb"] >= one["daemon_cpu_s_per_gb"] > 0 for one in own)
        cost = mean_of([one["cpu_s_per_gb"] for one in own])
        daemons, others = (
            fmean(one[f"{whose}_cpu_s_per_gb"] for one in own) for whose in ("daemon", "other")
        )
        print(vpn, cost, daemons, others)
        with noisy():
            # Half a core is 180 s for each GB at this rate.
            assert 90 < others < 300
            assert cost.margin < cost.value < 2 * daemons
