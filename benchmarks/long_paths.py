#!/usr/bin/env python3
"""The default plan over SSH on long paths, against a 30 s iperf3 through the same tunnels. Exits 1 on a miss.

    sudo PYTHONPATH=src:tests .venv-dev/bin/python benchmarks/long_paths.py [MS,MBPS,CONGESTION...]

Each path takes up to 16 minutes. It is the tests' delay line, between namespaces that have their own sshd."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.hosts import SPOKE
from support.long_path import MACHINES, two_sites
from support.said import explain, study_of_folder
from vpnbench.assets import ASSETS
from vpnbench.config.measuring import Invocation, run_request
from vpnbench.hosts.network import is_listening
from vpnbench.model.link import PLAIN_LINK
from vpnbench.nodes.node import wait_until
from vpnbench.operations.measuring.preparing import prepare_testbed
from vpnbench.tunnels.catalog import tunnel_for
from vpnbench.tunnels.tunnel import Tunnel
from vpnbench.workloads.tools.iperf3_report import mean_mbps, read_report

PATHS = ("20,100,cubic", "20,20,bbr", "80,20,cubic", "80,50,bbr", "250,100,cubic", "250,20,bbr")
RAMP_S, STEADY_S, LONGEST_S = 6, 30, 720
ALLOWED = {"cubic": 0.03, "bbr": 0.05}


def steady_mbps(tunnel: Tunnel, kind: str) -> float:
    hub, spoke, to = tunnel.wiring.hub.tools, tunnel.wiring.spokes[0].tools, tunnel.destination
    with hub.start("iperf3", "--json", "--server", "--one-off", "--port", to.listen_port) as server:
        wait_until(lambda: is_listening(hub, to.listen_port), 10)
        dial = ("--client", to.address, "--port", to.port, *["--reverse"] * (kind == "tcp-down"))
        said = spoke.run("iperf3", "--json", *dial, "--time", RAMP_S + STEADY_S, timeout=60)
        server.wait(10)
        receiver = read_report(said if kind == "tcp-down" else server.output())
    return mean_mbps(receiver.between(RAMP_S, RAMP_S + STEADY_S))


def print_references() -> None:
    request, figures = run_request(MACHINES, Invocation()), {}
    with prepare_testbed(request, request.plan) as testbed:
        for target in request.plan.targets:
            testbed.admit(target.vpn, [SPOKE])
            tunnel = tunnel_for(target)(target, testbed.wire(target, PLAIN_LINK))
            with tunnel.up():
                figures[target.name] = {kind: steady_mbps(tunnel, kind) for kind in ("tcp-up", "tcp-down")}
    print(json.dumps(figures))


def measure(path: str, folder: Path) -> bool:
    rtt_ms, mbps, congestion = path.split(",")
    # Each mean is held to 3%, which takes all the rounds that fit.
    plan = folder.with_suffix(".toml")
    plan.write_text((ASSETS / "plans/default.toml").read_text().replace("stop_early = true", ""))
    with two_sites(float(rtt_ms), float(mbps), congestion) as python:
        flags = [
            str(plan),
            "--yes",
            "--line-time=0",
            *(f"--{name}={value}" for name, value in MACHINES.items()),
        ]
        began = time.monotonic()
        with folder.with_suffix(".log").open("w") as log:
            command = [*python, "-m", "vpnbench", "run", *flags, "--out", folder]
            status = subprocess.run(command, stdout=log, stderr=log, check=False).returncode
        seconds = time.monotonic() - began
        steady = json.loads(subprocess.check_output([*python, __file__, "--references"]))
    study = study_of_folder(folder)
    link = study.links[0]
    errors = {
        f"{group.name} {one.scope.kind}": group.mean.value / steady[group.name][one.scope.kind] - 1
        for one in link.find("throughput_mbps", "tcp")
        for group in one.groups
    }
    limits = {one.findings[0].cause for one in explain(study)}
    winners = [
        pair.winner for one in link.find("throughput_mbps", "tcp") for pair in one.pairs if pair.winner
    ]
    overheads: dict[str, list[float]] = {}
    for group in (group for one in link.find("wire_overhead_pct") for group in one.groups):
        overheads.setdefault(group.name, []).append(group.mean.value)
    # Above two thirds of the kernel's largest send buffer, one stream cannot fill the path.
    buffer_bytes = int(Path("/proc/sys/net/ipv4/tcp_wmem").read_text().split()[2])
    is_wide = float(mbps) * float(rtt_ms) * 125 > 2 / 3 * buffer_bytes
    is_met = (
        not status
        and max(map(abs, errors.values())) <= ALLOWED[congestion]
        and limits == {"tcp_window" if is_wide else "link_rate"}
        and seconds <= LONGEST_S
    )
    print(
        f"{rtt_ms} ms, {mbps} Mbit/s, {congestion}: {'met' if is_met else 'MISSED'}; status {status}; "
        f"{seconds:.0f} s; {study.trials[-1].round} rounds; limit {', '.join(sorted(limits))}; "
        f"{len(winners)} verdicts on throughput; "
        f"wire overheads within {max(max(own) - min(own) for own in overheads.values()):.1f} points\n"
        f"    {'; '.join(f'{name} {error:+.1%}' for name, error in errors.items())}",
        flush=True,
    )
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", default=PATHS)
    parser.add_argument("--jobs", type=int, default=1, help="paths at a time")
    parser.add_argument("--keep", type=Path, help="a folder for the runs and their logs")
    parser.add_argument("--references", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.references:
        print_references()
        return 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(given.jobs) as pool:
        (folder := given.keep or Path(scratch)).mkdir(exist_ok=True)
        return int(not all(list(pool.map(measure, given.paths, (folder / path for path in given.paths)))))


if __name__ == "__main__":
    sys.exit(main())
