"""The requests of `trend` and `watch`."""

import os
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import Field

from vpnbench.analysis.trend.normal import FEWEST_RUNS
from vpnbench.config.environment import gather
from vpnbench.config.given import Flags, Given, checked, parsed, path_of
from vpnbench.config.measuring import Invocation, RunRequest, resolve_run
from vpnbench.config.own_tunnels import own_targets
from vpnbench.config.reading import Reading, check_is_page, reading_request
from vpnbench.errors import RefusalError
from vpnbench.importing.tables.times import read_times
from vpnbench.model.plan import DIRECT
from vpnbench.model.units import parse_percent
from vpnbench.store.history import read_pruned
from vpnbench.store.layout import RESULTS

MOST_RUNS = 5000
MOST_JUDGED = 50_000  # With those that `watch` has pruned.
USUAL_THRESHOLD, _USUAL_KEPT = 0.1, 200
_PLAN = "watch"
# A `.env` that was written for choosing a VPN would make every check as heavy as that run.
_OF_BENCHMARKS = (
    "plan",
    "workload",
    "rounds",
    "duration",
    "warmup",
    "slices",
    "pause",
    "precision",
    "budget",
    "seed",
)
_Kept = Annotated[int, Field(ge=2 * FEWEST_RUNS, le=MOST_RUNS // 2)]


@dataclass(frozen=True)
class TrendRequest:
    reading: Reading
    threshold: float | None
    since: str | None  # A date, or a run's id.
    out: Path | None = None

    @property
    def flags(self) -> str:
        """Those that may change the verdict."""
        beyond = "" if self.threshold is None else f" beyond {100 * self.threshold:g}"
        return self.reading.selection.flags + beyond + (f" since {self.since}" if self.since else "")


@dataclass(frozen=True)
class WatchRequest:
    run: RunRequest
    trend: TrendRequest
    history: Path
    most_kept: int
    prometheus: Path | None


def trend_request(flags: Flags) -> TrendRequest:
    check_is_page(out := path_of(flags.get("out")))
    reading = reading_request(flags.get("sources") or [str(RESULTS)], flags)
    return TrendRequest(reading, _threshold(flags), flags.get("since"), out)


def watch_request(flags: Flags, invocation: Invocation) -> WatchRequest:
    history, prometheus = Path(flags["history"]), path_of(flags.get("prometheus"))
    if flags.get("out") and not flags.get("systemd"):
        raise RefusalError("--out is for the files of --systemd.", "The runs and the page go into --history.")
    if prometheus and (prometheus.suffix != ".prom" or not os.access(f"{prometheus.parent}/.", os.W_OK)):
        raise RefusalError(
            f"--prometheus: {prometheus} is not a .prom file in a folder that you can write to.",
            "node_exporter reads only such files, from the folder of its --collector.textfile.directory.",
        )
    settings = {n: given for n, given in gather(flags).items() if given.is_flag or n not in _OF_BENCHMARKS}
    settings.setdefault("plan", Given(_PLAN, "watch"))
    # Whoever names a tunnel of their own has chosen, and wants no other VPN set up on their link.
    own = [target.name for target in own_targets(settings)]
    if own and settings["plan"].text == _PLAN and flags.get("vpn") is None:
        settings["vpn"] = Given(",".join([*own, DIRECT]), "watch")
    run = resolve_run(settings, {**flags, "out": None}, invocation)
    # A history's runs are alike, and none of them makes a choice.
    run = replace(run, plan=run.plan.model_copy(update={"stop_early": False}))
    kept = _USUAL_KEPT if flags.get("keep") is None else checked(flags["keep"], _Kept, "--keep")
    if (since := flags.get("since")) and not _has_run(history, since):
        time_since(since)
    trend = TrendRequest(reading_request([], {}), _threshold(flags), flags.get("since"))
    return WatchRequest(replace(run, out=history / run.run_id), trend, history, kept, prometheus)


def _has_run(history: Path, run_id: str) -> bool:
    return (history / run_id).is_dir() or any(run.run_id == run_id for run in read_pruned(history))


def time_since(text: str) -> datetime:
    try:
        return read_times({text: "--since"})[text]
    except RefusalError as refusal:
        remedy = "Give the id of a run in the history, or a time like 2026-03-31 14:00."
        raise RefusalError(refusal.cause, remedy) from None


def _threshold(flags: Flags) -> float | None:
    if (text := flags.get("fail_beyond")) is None:
        return None
    if (percent := parsed("--fail-beyond", text, parse_percent)) >= 100:
        raise RefusalError("--fail-beyond: give less than 100%, since no rate can fall by more.")
    return percent / 100
