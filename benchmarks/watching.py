"""`watch` on real runs: half of them as the link is, and then half behind a rate limit.

PYTHONPATH=src .venv/bin/python benchmarks/watching.py [--runs 30] [--limit 200mbit] [--history DIR]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from statistics import fmean, stdev


def check(history: str, *flags: str) -> tuple[dict, float]:
    command = [sys.executable, "-m", "vpnbench", "watch", "--testbed", "lab", "--history", history, *flags]
    started = time.monotonic()
    done = subprocess.run([*command, "--format", "json"], capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout), time.monotonic() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--limit", default="200mbit")
    parser.add_argument("--history", default=None)
    options = parser.parse_args()
    half, checks, seconds = options.runs // 2, [], []
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(options.runs):
            flags = ("--link", f"rate={options.limit}") if number >= half else ()
            found, took_s = check(options.history or scratch, *flags)
            checks.append(found)
            seconds.append(took_s)
            print(f"{number + 1:3} {took_s:3.0f} s  {found['summary']}", flush=True)
    before, after = [one for one in checks[:half] if one["status"] != "too little history"], checks[half:]
    rates = [one for one in checks[half - 1]["figures"] if one["metric"] == "throughput_mbps"]
    drifts = [stdev(one["values"]) / fmean(one["values"]) for one in rates if one["target"] != "direct"]
    worse = [f for one in after for f in one["figures"] if f["is_regression"] and f["unit"] == "Mbit/s"]
    false, caught = (sum(one["status"] == "alarm" for one in some) for some in (before, after))
    dated = sum(one["since"] == after[0]["newest"] for one in worse)
    print(f"A check took {min(seconds):.0f} to {max(seconds):.0f} s.")
    print(f"Before the limit, the VPNs' throughput drifted by {min(drifts):.0%} to {max(drifts):.0%} (sd).")
    print(f"Alarms before the limit: {false} of {len(before)}. Behind it: {caught} of {len(after)}.")
    print(f"Throughputs that were worse: {len(worse)} of {len(drifts) * len(after)}; rightly dated: {dated}.")
    print(f"Their causes: {dict(Counter(one['cause'] for one in worse))}")
    return int(false > 0 or caught < len(after) or max(seconds) > 60)


if __name__ == "__main__":
    sys.exit(main())
