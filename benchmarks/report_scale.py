#!/usr/bin/env python3
"""Time and memory of a report for 1,000 and for 10,000 trials. Exits 1 past 20 s, 1 GB, or linear growth.

Give it a run folder of the default plan. Its rounds are repeated, with 3% of seeded noise."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

START = Path(__file__).resolve().parents[1] / "start.sh"
SIZES = (1_000, 10_000)
MOST_SECONDS, MOST_BYTES = 20, 10**9


def enlarge(source: Path, target: Path, size: int) -> None:
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("raw"))
    info, noise = json.loads((source / "run.json").read_text()), random.Random(1)
    real = (source / "trials.jsonl").read_text().splitlines()
    with (target / "trials.jsonl").open("w") as output:
        for number in range(size):
            trial = json.loads(real[number % len(real)])
            series = target / "series" / f"{trial['trial_id']}.jsonl"
            trial["round"] += number // len(real) * info["plan"]["rounds"]
            trial["trial_id"] = f"copy-{number}"
            trial["metrics"] = {
                name: value * noise.gauss(1, 0.03) for name, value in trial["metrics"].items()
            }
            if series.exists():
                os.link(series, series.with_stem(trial["trial_id"]))
            output.write(json.dumps(trial) + "\n")
    info["plan"]["rounds"] = trial["round"]
    (target / "run.json").write_text(json.dumps(info))


def measure(folder: Path) -> tuple[float, int]:
    began = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen([START, "report", folder], stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("The report failed.")
    return time.monotonic() - began, usage.ru_maxrss * 1024


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    subprocess.run([START, "--version"], check=True)
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for size in SIZES:
            enlarge(Path(sys.argv[1]), folder := Path(scratch) / str(size), size)
            results.append(measure(folder))
            seconds, peak = results[-1]
            page = (folder / "report.html").stat().st_size
            print(f"{size:6} trials: {seconds:5.1f} s, {peak / 1e6:4.0f} MB, page {page / 1e6:.1f} MB")
    is_linear = all(large <= small * SIZES[1] / SIZES[0] for small, large in zip(*results, strict=True))
    return int(not (is_linear and results[1][0] < MOST_SECONDS and results[1][1] < MOST_BYTES))


if __name__ == "__main__":
    sys.exit(main())
