#!/usr/bin/env python3
"""How soon the default plan settles its choice, and whether that can be trusted. Exits 1 on a miss.

    sudo PYTHONPATH=src:tests .venv-dev/bin/python benchmarks/decision.py [--only PART,...] [--runs N]

The parts lab, line, quick and simulated take about half an hour, and nothing else should run meanwhile.
The parts sharpness, slices and twins run only when they are named, and take about 45 minutes together."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean, median

from support.long_path import MACHINES, two_sites
from support.said import concluded, study_of_folder
from support.simulated import CASES, STALLS, error_rates
from vpnbench.analysis.choice.recommendation import recommend
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.questions import Questions
from vpnbench.analysis.statistics.interval import mean_of
from vpnbench.analysis.statistics.verdict import judge
from vpnbench.analysis.study import Study
from vpnbench.config.plans import resolve_plan
from vpnbench.hosts.lock import sole_benchmark
from vpnbench.model.link import PLAIN_LINK, Link
from vpnbench.model.plan import AUTO, Target
from vpnbench.model.source import Source
from vpnbench.nodes.namespace import choose_privilege
from vpnbench.procedures.bench import Bench
from vpnbench.testbeds.lab import Lab
from vpnbench.tunnels.catalog import TUNNELS
from vpnbench.workloads.catalog import METRICS

DEFAULT = resolve_plan({})
TRANSFER = DEFAULT.workloads[0]
VPNS = [target for target in DEFAULT.targets if not target.is_direct]
LONG_S, TWINS, TWIN_ROUNDS = 20, 6, 5
Row = tuple[str, str, str, bool]  # What, measured, target, and whether that is met.


def timed_run(folder: Path, *flags: str, python: Sequence[str] = (sys.executable,)) -> tuple[Study, float]:
    began = time.monotonic()
    with folder.with_suffix(".log").open("w") as log:
        command = [*python, "-m", "vpnbench", "run", *flags, "--out", str(folder)]
        subprocess.run(command, stdout=log, stderr=log, check=False)
    seconds = time.monotonic() - began
    return study_of_folder(folder), seconds


def settling(what: str, runs: list[tuple[Study, float]], most_s: float, wants_tie: bool) -> Iterator[Row]:
    made, times = [concluded(study).recommendation for study, _ in runs], [seconds for _, seconds in runs]
    figure = f"median {median(times):.0f} s, {min(times):.0f} to {max(times):.0f} s"
    yield f"{what}: time", figure, f"{most_s:g} s", median(times) <= most_s
    yield f"{what}: rounds", " ".join(str(study.runs[0].plan.rounds) for study, _ in runs), "", True
    good = sum(one.is_settled and (one.is_tie or not wants_tie) for one in made)
    yield f"{what}: settled{' as a tie' * wants_tie}", f"{good} of {len(made)}", "all", good == len(made)
    choices = Counter(one.choose for one in made)
    figure = ", ".join(f"{name} {count} of {len(made)}" for name, count in choices.items())
    yield f"{what}: choice", figure, "the same", len(choices) == 1 and None not in choices


def in_the_lab(count: int, folder: Path) -> Iterator[Row]:
    runs = [timed_run(folder / f"lab-{number}", "--testbed", "lab") for number in range(count)]
    yield from settling("default plan in the lab", runs, 100, wants_tie=False)


def on_a_line(count: int, folder: Path) -> Iterator[Row]:
    """Over SSH, with cubic and BBR by turns."""
    runs, flags = [], ["--yes", *(f"--{name}={value}" for name, value in MACHINES.items())]
    for number in range(count):
        with two_sites(40, 50, ("cubic", "bbr")[number % 2]) as python:
            runs.append(timed_run(folder / f"line-{number}", *flags, python=python))
    yield from settling("default plan, 50 Mbit/s and 40 ms", runs, 270, wants_tie=True)


def simulated(tries: int) -> Iterator[Row]:
    """The worst of the cases. A mean's truth is its value with no stalls, or else its long-run average."""
    for stalls, how in ((0, "no stalls"), (STALLS, "stalls")):
        found = [error_rates(case, tries, stalls) for case in CASES]
        worst = max(one["the best is ruled out"] for one in found)
        yield f"simulated, {how}: best ruled out", f"{worst:.1%}", "at most 5%", worst <= 0.05
        covered = {
            "bounds on the loss cover": [one["bounds"] for one in found],
            "ratios cover": [one["ratios"] for one in found],
            "means cover the rate between stalls" if stalls else "means cover": [
                one["steady means"] for one in found
            ],
            "--precision 5% covers the average": [
                error_rates(case, tries // 10, stalls, precision=0.05)["means"] for case in CASES
            ],
        }
        for what, shares in covered.items():
            yield f"simulated, {how}: {what}", f"{min(shares):.1%}", "at least 93%", min(shares) >= 0.93
    fixed = [error_rates(case, tries, STALLS, stop_early=False) for case in CASES]
    for what, own in (("means cover the average", found), ("the same with --rounds 12", fixed)):
        least, most = (pick(one["means"] for one in own) for pick in (min, max))
        yield (
            f"simulated, stalls: {what}",
            f"{least:.0%} to {most:.0%}",
            "at least 93%" * (own is found),
            own is fixed or least >= 0.93,
        )


def reaches(comparisons: list[Comparison], is_corrected: bool) -> Iterator[float]:
    """Half the width of each pair's ratio: by itself at 95%, or at 95% for all pairs at once."""
    for one in comparisons:
        couples = list(combinations(one.rivals, 2))
        for a, b in couples:
            pair = judge(a, b, METRICS["throughput_mbps"], 0, len(couples) if is_corrected else 1)
            low, high = pair.interval if pair.interval and pair.scale == "ratio" else (1, math.inf)
            yield math.sqrt(high / low) - 1


def sharpness(count: int, folder: Path) -> Iterator[Row]:
    flags = ("--testbed", "lab", "--rounds", str(DEFAULT.rounds))
    studies = [timed_run(folder / f"whole-{number}", *flags)[0] for number in range(count)]
    for role, usual, most in (("throughput", 0.05, 0.08), ("cpu", 0.1, 0.16)):
        comparisons = [one for study in studies for one in study.links[0].of_role(role)]
        for is_corrected in (False, True):
            found = list(reaches(comparisons, is_corrected))
            yield (
                f"{role} ratio, {'all pairs at once' if is_corrected else 'each pair'}",
                f"median ±{median(found):.1%}, most ±{max(found):.1%}",
                "" if is_corrected else f"±{usual:.0%}, ±{most:.0%}",
                is_corrected or (median(found) <= usual and max(found) <= most),
            )
    failed = sum(trial.status != "ok" for study in studies for trial in study.trials)
    yield "trials that failed", f"{failed} of {sum(len(study.trials) for study in studies)}", "", True


def quick(folder: Path) -> Iterator[Row]:
    study, seconds = timed_run(folder / "quick", "quick", "--testbed", "lab")
    choice = concluded(study).recommendation.choose
    yield "quick, both directions", f"{choice} in {seconds:.0f} s", "45 s", bool(choice) and seconds <= 45


def twins_of(target: Target, count: int) -> list[Target]:
    return [target.model_copy(update={"name": f"{target.name}-{number}"}) for number in range(count)]


def by_long_iperf3(lab: Lab, target: Target, link: Link) -> float:
    tunnel = TUNNELS[target.vpn](target, lab.wire(target, link))
    with tunnel.up(), lab.hub.node.start("iperf3", "-s", "-1", "-B", tunnel.far_address):
        time.sleep(0.1)
        said = lab.spoke.node.run("iperf3", "-J", "-c", tunnel.far_address, "-t", LONG_S, timeout=2 * LONG_S)
    return json.loads(said)["end"]["sum_received"]["bits_per_second"] / 1e6


def against_long_iperf3(pairs: int) -> Iterator[Row]:
    """Each long transfer stands between two rounds of sliced trials, so that slow drift cancels."""
    with sole_benchmark("decision.py"), Lab(choose_privilege()) as lab:

        def sliced(target: Target, link: Link) -> float:
            trials = Bench(lab).measure(twins_of(target, 3), TRANSFER, link, 1, AUTO)
            return fmean(trial.metrics["throughput_mbps"] for trial in trials)

        for link, count in ((PLAIN_LINK, pairs), (Link.model_validate("rate=100mbit"), 1)):
            logs: dict[str, list[float]] = {}
            for target in VPNS:
                # Errors of opposite sign cancel in a mean over the VPNs, and yet bend their ratio.
                own = logs.setdefault(target.name if link.is_plain else link.name, [])
                before = sliced(target, link)
                for _ in range(count):
                    whole, after = by_long_iperf3(lab, target, link), sliced(target, link)
                    own.append(math.log((before + after) / 2 / whole))
                    before = after
            for name, own in logs.items():
                mean = mean_of(own)
                figure = f"{math.expm1(mean.value):+.1%} ±{mean.margin:.1%} ({len(own)} pairs)"
                yield f"slices against {LONG_S} s, {name}", figure, "within 3%", abs(mean.value) <= 0.03


def false_verdicts(runs: int) -> Iterator[Row]:
    """Every two of several names are judged as a run of those two would be."""
    verdicts, exclusions = [], []
    with sole_benchmark("decision.py"), Lab(choose_privilege()) as lab:
        for number in range(runs):
            twins = twins_of(VPNS[number % len(VPNS)], TWINS)
            trials = Bench(lab).measure(twins, TRANSFER, PLAIN_LINK, TWIN_ROUNDS, AUTO)
            for couple in combinations([twin.name for twin in twins], 2):
                own = [trial for trial in trials if trial.target in couple]
                (link,) = Study([Source("twins", own)], own, Questions()).links
                verdicts.append(link.of_role("throughput")[0].pairs[0].winner is not None)
                exclusions.append(bool(recommend(link, Questions()).ruled_out))
    for what, found in (("called better", verdicts), ("ruled out", exclusions)):
        yield (
            f"one tunnel under two names: {what}",
            f"{sum(found)} of {len(found)}",
            "at most 5%",
            fmean(found) <= 0.05,
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="lab,line,quick,simulated")
    parser.add_argument(
        "--runs", type=int, default=5, help="of the default plan; and one more than that of twins"
    )
    parser.add_argument("--tries", type=int, default=1000, help="of each simulated case")
    parser.add_argument("--pairs", type=int, default=6, help="of sliced and long transfers, for each VPN")
    parser.add_argument("--keep", type=Path, help="a new folder for the runs")
    options, is_met = parser.parse_args(), True
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        parts = {
            "lab": in_the_lab(options.runs, folder),
            "line": on_a_line(options.runs, folder),
            "simulated": simulated(options.tries),
            "sharpness": sharpness(options.runs, folder),
            "quick": quick(folder),
            "slices": against_long_iperf3(options.pairs),
            "twins": false_verdicts(options.runs + 1),
        }
        for name in options.only.split(","):
            for what, figure, target, met in parts[name]:
                print(f"{what:58} {figure:42} {target:15} {'' if met else 'MISSED'}", flush=True)
                is_met &= met
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
