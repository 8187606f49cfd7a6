#!/usr/bin/env python3
"""Watch the controller's memory through an endurance run of 21 minutes. Exits 1 if it grows by over 5 MB.

Arguments go to `start.sh run`."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

START = Path(__file__).resolve().parents[1] / "start.sh"
ROUNDS, MOST_GROWTH_MB = 21, 5
TARGETS = 4


def main() -> int:
    sizes: dict[int, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        options = ["--rounds", str(ROUNDS), "--duration", "59", "--testbed", "lab", "--out", folder]
        run, trials = (
            subprocess.Popen([START, "run", "endurance", *options, *sys.argv[1:]]),
            Path(folder, "trials.jsonl"),
        )
        while run.poll() is None:
            done = trials.read_text().count("\n") // TARGETS if trials.exists() else 0
            # After the last round come the report and its libraries.
            if 0 < done < ROUNDS and (
                size := re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())
            ):
                sizes[done] = max(sizes.get(done, 0), int(size[1]) * 1024 / 1e6)
            time.sleep(1)
    print("The controller's MB, after each round:", " ".join(f"{size:.1f}" for size in sizes.values()))
    return int(run.returncode != 0 or max(sizes.values()) - sizes[1] > MOST_GROWTH_MB)


if __name__ == "__main__":
    sys.exit(main())
