#!/usr/bin/env python3
"""Publish and export 1,000,000 samples, beside the client's bare bulk helper. Exits 1 on a missed target.

    PYTHONPATH=src .venv/bin/python benchmarks/publish_scale.py RUN

It repeats a real run's trials up to that size, and uses the stack or the cluster that the settings name.
It deletes the index of samples between passes, and so refuses a cluster that holds any other run."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean

from elasticsearch.helpers import bulk

from vpnbench.config.reading import reading_request
from vpnbench.elastic import mapping
from vpnbench.elastic.documents import Documents
from vpnbench.operations.reading.sources import elasticsearch
from vpnbench.store.reader import open_folder, read_run, read_series
from vpnbench.store.writer import RunWriter

SAMPLES, TRIALS, PAIRS = 1_000_000, 200, 2
MOST_MB, LEAST_SHARE = 300, 0.8
RUN_ID = "publish-scale"


def enlarge(real: Path, folder: Path) -> None:
    run = read_run(real)
    per_round = [trial for trial in run.trials if trial.round == 1 and trial.status == "ok"]
    with RunWriter(folder) as writer:
        writer.save_info(run.info.model_copy(update={"run_id": RUN_ID}))
        for number, trial in enumerate(islice(cycle(per_round), TRIALS)):
            names = {"run_id": RUN_ID, "trial_id": f"t{number}", "round": number // len(per_round) + 1}
            samples = islice(cycle(list(read_series(real, trial))), SAMPLES // TRIALS)
            writer.add_trial(trial.model_copy(update=names), samples, {})


def timed(*arguments: object, output: Path) -> tuple[float, float]:
    """Seconds, and peak MB. A shell starts it, or it would inherit this process's peak."""
    command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", _WITH_PEAK, *map(str, arguments)]
    started = time.monotonic()
    with output.open("w") as file:
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True, check=True)
    return time.monotonic() - started, int(done.stderr.split()[-2]) * 1024 / 1e6


_WITH_PEAK = """
import atexit, sys, vpnbench.cli.app
atexit.register(lambda: sys.stderr.writelines(line for line in open("/proc/self/status") if "VmHWM" in line))
vpnbench.cli.app.main()
"""


def main() -> int:
    client, scratch = elasticsearch(reading_request([f"es:{RUN_ID}"], {})), Path(tempfile.mkdtemp())
    others = {"bool": {"must_not": {"term": {"vpnbench.run_id": RUN_ID}}}}
    if client.count(index=mapping.SAMPLES, query=others, ignore_unavailable=True)["count"]:
        sys.exit(f"{mapping.SAMPLES} holds other runs, which this would delete. Use an empty cluster.")

    def reset() -> None:
        client.indices.delete(index=mapping.SAMPLES, ignore_unavailable=True)
        mapping.install(client)
        os.sync()

    enlarge(Path(sys.argv[1]), scratch / "run")
    documents = Documents(open_folder(scratch / "run"), "benchmark")
    # The helper gets the same documents ready-made, so it pays for no reading and no building.
    ready = [a for n, trial in enumerate(documents.source.trials) for a in documents.samples(n, trial)]
    reset()
    bulk(client, ready[:200_000])  # Warms the server's compiler.
    bare, ours = [], []
    for _ in range(PAIRS):
        reset()
        started = time.monotonic()
        bulk(client, ready)
        bare.append(time.monotonic() - started)
        reset()
        ours.append(timed("publish", scratch / "run", output=scratch / "said"))
    export = timed("export", f"es:{RUN_ID}", "--table", "series", output=scratch / "series.csv")
    with (scratch / "series.csv").open() as lines:
        exported = sum(1 for _ in lines) - 1
    shutil.rmtree(scratch)

    publish = (fmean(seconds for seconds, _ in ours), max(peak for _, peak in ours))
    share = fmean(bare) / publish[0]
    print(f"bare bulk helper  {SAMPLES / fmean(bare):8,.0f} samples/s")
    for name, (seconds, peak) in (("publish", publish), ("export", export)):
        print(f"{name:17} {SAMPLES / seconds:8,.0f} samples/s, {peak:.0f} MB")
    print(f"publish runs at {share:.0%} of the helper's rate; {exported:,} samples came back")
    return int(share < LEAST_SHARE or max(publish[1], export[1]) > MOST_MB or exported != SAMPLES)


if __name__ == "__main__":
    sys.exit(main())
