#!/usr/bin/env python3
"""What vpnbench itself costs a whole trial, in the lab. Exits 1 on a missed target.

    PYTHONPATH=src .venv/bin/python benchmarks/overhead.py [--only PART,...] [--pairs N] [--long-rounds N]

With no options it takes about 100 minutes, 83 of them for the default plan with 60 s trials.
flent is compared too if it and netperf are installed."""

import argparse
import gzip
import json
import math
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import fmean, median

from vpnbench.analysis.statistics.interval import mean_of
from vpnbench.hosts.lock import sole_benchmark
from vpnbench.model.link import PLAIN_LINK
from vpnbench.model.plan import Target, Workload
from vpnbench.model.run import Run
from vpnbench.model.trial import Trial
from vpnbench.nodes.namespace import choose_privilege
from vpnbench.runner.connection import probe, run_trial
from vpnbench.runner.planning.timing import Timing
from vpnbench.runner.steps import alone
from vpnbench.store.reader import read_run
from vpnbench.testbeds.lab import Lab
from vpnbench.tunnels.catalog import TUNNELS
from vpnbench.tunnels.tunnel import Tunnel
from vpnbench.workloads.load import Path as TunnelPath

COMMAND = (sys.executable, "-m", "vpnbench")
PLAN_ROUNDS = 5
# decision.py has the figures of sliced trials. A flag that follows these overrules them.
WHOLE = ("--slices", "1", "--warmup", "1", "--duration", "3", "--rounds", str(PLAN_ROUNDS))
VPNS = ("wireguard", "openvpn", "ipsec")
TRANSFER = Workload(name="tcp-up", kind="tcp-up", warmup=1, duration=2)
# Beside the controller: the nodes' shells, and what passes output on. iperf3 and mtr are the measurement.
OURS = ("sh", "cat", "sleep", "unshare", "nsenter")
Row = tuple[str, str, str, bool]  # What, measured, target, and whether that is met.


def by_product(tunnel: Tunnel, path: TunnelPath) -> float:
    names = dict.fromkeys(("run_id", "trial_id", "target", "vpn", "workload", "kind", "link"), tunnel.vpn)
    trial = alone(
        run_trial(Trial(round=1, status="failed", **names), Timing(TRANSFER), tunnel, path, None)
    ).trial
    return trial.metrics["throughput_mbps"]


def by_bare_loop(_: Tunnel, path: TunnelPath) -> float:
    with path.hub.start("iperf3", "-s", "-1", "-B", path.address):
        time.sleep(0.1)
        said = path.spoke.run(
            "iperf3", "-J", "-c", path.address, "-O", f"{TRANSFER.warmup:g}", "-t", f"{TRANSFER.duration:g}"
        )
    return json.loads(said)["end"]["sum_received"]["bits_per_second"] / 1e6


def by_flent(_: Tunnel, path: TunnelPath) -> float:
    with path.hub.start("netserver", "-D", "-L", path.address), tempfile.TemporaryDirectory() as folder:
        times = ("--length", round(TRANSFER.seconds), "--delay", 0)
        path.spoke.run(
            "flent", "tcp_upload", "--host", path.address, *times, "--data-dir", folder, timeout=60
        )
        steps = json.loads(gzip.decompress(next(Path(folder).glob("*.gz")).read_bytes()))["raw_values"][
            "TCP upload"
        ]
    opened = steps[0]["t"] - steps[0]["dur"] + TRANSFER.warmup
    inside = [step for step in steps if step["t"] - step["dur"] / 2 > opened]
    return fmean([step["val"] for step in inside], [step["dur"] for step in inside])


def throughput(pairs: int) -> Iterator[Row]:
    others = {"the bare loop": by_bare_loop}
    if shutil.which("flent") and shutil.which("netserver"):
        others["flent"] = by_flent
    logs: dict[str, list[float]] = {name: [] for name in others}
    with sole_benchmark("overhead.py"), Lab(choose_privilege()) as lab:
        for vpn in VPNS:
            target = Target(name=vpn, vpn=vpn)
            tunnel = TUNNELS[vpn](target, lab.wire(target, PLAIN_LINK))
            with tunnel.up():
                path = probe(tunnel, PLAIN_LINK)
                for number in range(pairs):
                    # flent is slow to start and has no target, so it joins one pair in three.
                    due = {
                        name: way for name, way in others.items() if way is by_bare_loop or number % 3 == 0
                    }
                    order = [by_bare_loop, by_product, *list(due.values())[1:]][:: 1 if number % 2 else -1]
                    rates = {way: way(tunnel, path) for way in order}
                    for name, way in due.items():
                        logs[name].append(math.log(rates[by_product] / rates[way]))
    for name, own in logs.items():
        mean, has_target = mean_of(own), others[name] is by_bare_loop
        figure = f"{math.expm1(mean.value):+.1%} ±{mean.margin:.1%} ({len(own)} pairs)"
        yield (
            f"throughput, against {name}",
            figure,
            "within 2%" * has_target,
            abs(mean.value) <= 0.02 or not has_target,
        )


def our_cpu(pid: int, parent: str = "") -> dict[int, float]:
    """Each process's seconds, with those of the commands that it has run."""
    used = {}
    with suppress(OSError):
        name, _, stat = Path(f"/proc/{pid}/stat").read_text().partition("(")[2].rpartition(") ")
        if not parent or name in OURS:
            tasks = list(Path(f"/proc/{pid}/task").iterdir())
            own = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9
            # The lab's first process inherits every job that has ended: iperf3, mtr and the VPNs.
            used[pid] = own + (parent != "unshare") * sum(map(int, stat.split()[13:15])) / 100
            for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                used |= our_cpu(int(child), name)
    return used


def watched_run(*flags: str) -> tuple[Run, float, float]:
    """The run, its wall time, and our share of a core in its timed windows."""
    looks = []
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        process = subprocess.Popen(
            [*COMMAND, "--testbed", "lab", *WHOLE, *flags, "--out", folder], stdout=subprocess.DEVNULL
        )
        while process.poll() is None:
            used = our_cpu(process.pid)
            looks.append((time.time(), used))
            time.sleep(0.1)
        wall_s, run = time.monotonic() - began, read_run(Path(folder))
    used_s = window_s = 0.0
    for trial in (trial for trial in run.trials if trial.window_start):
        edges = (trial.window_start.timestamp(), trial.window_end.timestamp() - 0.02)
        (opened, before), (closed, after) = (max(look for look in looks if look[0] <= edge) for edge in edges)
        used_s += sum(after[pid] - before[pid] for pid in after.keys() & before.keys())
        window_s += closed - opened
    return run, wall_s, used_s / window_s


def timed_s(run: Run) -> float:
    """Warm-up and measuring. The pilot counts as overhead."""
    return sum(trial.parameters["warmup"] + trial.parameters["duration"] for trial in run.trials)


def default_plan() -> Iterator[Row]:
    run, wall_s, cores = watched_run()
    yield "our CPU in a timed window", f"{cores:.2%} of a core", "under 1%", cores < 0.01
    yield (
        "wall time over timed time, 3 s trials",
        f"{wall_s / timed_s(run):.3f}",
        "at most 1.15",
        wall_s <= 1.15 * timed_s(run),
    )


def long_trials(rounds: int) -> Iterator[Row]:
    run, wall_s, _ = watched_run("--duration", "60", "--rounds", str(rounds))
    ratio = wall_s / timed_s(run)
    if rounds < PLAN_ROUNDS:
        yield f"the same with 60 s trials, {rounds} of {PLAN_ROUNDS} rounds", f"{ratio:.3f}", "", True
        # Setting up, the pilot and the report come once a run. Each round adds what these did.
        rounds_s = (run.info.finished - min(trial.started for trial in run.trials)).total_seconds()
        ratio = (wall_s + rounds_s * (PLAN_ROUNDS / rounds - 1)) / (timed_s(run) * PLAN_ROUNDS / rounds)
    how = "" if rounds >= PLAN_ROUNDS else ", computed from that"
    yield f"the same with 60 s trials{how}", f"{ratio:.3f}", "at most 1.02", ratio <= 1.02


def start_up() -> Iterator[Row]:
    times = []
    for _ in range(21):
        began = time.monotonic()
        subprocess.run([*COMMAND, "--help"], stdout=subprocess.DEVNULL, check=True)
        times.append(time.monotonic() - began)
    yield "vpnbench --help", f"{median(times):.2f} s", "under 0.3 s", median(times) < 0.3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="help,throughput,default,long")
    parser.add_argument("--pairs", type=int, default=30, help="for each VPN")
    parser.add_argument("--long-rounds", type=int, default=PLAN_ROUNDS)
    options = parser.parse_args()
    parts = {
        "help": start_up(),
        "throughput": throughput(options.pairs),
        "default": default_plan(),
        "long": long_trials(options.long_rounds),
    }
    is_met = True
    for name in options.only.split(","):
        for what, figure, target, met in parts[name]:
            print(f"{what:46} {figure:28} {target:14} {'' if met else 'MISSED'}", flush=True)
            is_met &= met
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
