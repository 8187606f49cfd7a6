"""The flags of the commands that touch machines. Each imports its own module only when it runs."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from vpnbench.cli import options as shared
from vpnbench.cli.declaring import Flags, argument, option, parameter, switch, takes
from vpnbench.cli.terminal import fails_for, show, show_json, wants_json

if TYPE_CHECKING:
    from vpnbench.config.measuring import Invocation

_STACK = typer.Option(
    None,
    "--stack/--no-stack",
    help="Start Elasticsearch and Kibana, or do not. By default, the plan decides.",
    show_default=False,
)


def invocation() -> "Invocation":
    from vpnbench.config.measuring import Invocation

    # start.sh sets this to its own path.
    script = os.environ.get("_VPNBENCH_START")
    return Invocation(tuple(sys.argv[1:]), script or "vpnbench", may_install=bool(script))


@takes(
    *shared.SUBJECTS,
    shared.ROUNDS,
    option("--precision", "PERCENT", "Add rounds until the results are this precise, such as 5%."),
    option("--budget", "TIME", "The longest time that --precision may take. Default: 1h."),
    *shared.TIMES,
    option(
        "--slices",
        "N",
        "Cut each trial into N parts, so that the VPNs take turns. 1 turns this off. Default: auto.",
    ),
    shared.LINK,
    option(
        "--line-time",
        "TIME",
        "How long to load a real link each way, for the rate that it sustains. Default: 20s.",
    ),
    shared.TOPOLOGY,
    option("--seed", "N", "Shuffle the trials in the same order as an earlier run with this seed."),
    *shared.MACHINES,
    shared.RUN_FOLDER,
    option(
        "--resume", "DIR", "Finish an interrupted run, or add to a run with --rounds or --precision.", Path
    ),
    switch(
        "--dry-run",
        "Measure nothing. Show the schedule, the time and the traffic, and check your own tunnels.",
    ),
    shared.YES,
    shared.MAX_BYTES,
    parameter("stack", bool, _STACK),
    shared.NEED,
    shared.FAIL_UNMET,
    shared.WEIGHTS,
    shared.COST,
    shared.PEER_RATE,
    shared.VERBOSE,
)
def run(flags: Flags) -> int:
    """Measure the VPNs, recommend one, and write a report."""
    from vpnbench.cli.progress import Screen
    from vpnbench.config.measuring import run_request
    from vpnbench.operations.measuring import run as operation

    request = run_request(flags, invocation())
    if flags["dry_run"]:
        from vpnbench.operations.measuring import dry_run as dry

        print(*dry.dry_run(request), sep="\n")
        return 0
    measured = operation.run(request, Screen())
    return int(fails_for(measured.unmet) or measured.has_failures)


@takes(
    *shared.SUBJECTS,
    shared.LINK,
    shared.TOPOLOGY,
    *shared.MACHINES,
    switch("--install", "First install or build what is missing."),
    shared.YES,
    shared.VERBOSE,
)
def doctor(flags: Flags) -> int:
    """Check that the machines are ready, and say what is missing."""
    from vpnbench.cli.checks import show_checks
    from vpnbench.config.measuring import doctor_request
    from vpnbench.operations.doctor import doctor

    checks = doctor(doctor_request(flags, invocation()), flags["install"])
    return 2 if "miss" in show_checks(checks) else 0


@takes(
    shared.HUB,
    shared.SPOKE,
    switch("--images", "Remove vpnbench's Docker images and built programs too."),
    shared.VERBOSE,
)
def clean(flags: Flags) -> int:
    """Remove what a killed run left behind.

    It cleans this machine and those that you name, and removes nothing but what vpnbench made."""
    from vpnbench.config.measuring import clean_request
    from vpnbench.operations.clean import clean

    cleaned = clean(clean_request(flags), flags["images"])
    print("\n".join(f"Removed {thing}" for thing in cleaned.removed) or "Nothing of vpnbench's was left.")
    return int(cleaned.failed_steps > 0)


@takes(
    option("--only", "A,B", "Make only these checks: rate, loss, delay, cpu, slices or noise."),
    option("--vpn", "A,B", "The VPNs to check. The noise is measured with the first one."),
    option("--rounds", "N", "How many rounds the noise check has. Default: 8."),
    option("--duration", "SECONDS", "How long each trial of the noise check lasts."),
    shared.AS_JSON,
    shared.YES,
    shared.VERBOSE,
)
def calibrate(flags: Flags) -> int:
    """Check that vpnbench measures correctly on this machine."""
    from vpnbench.config.measuring import calibrate_request
    from vpnbench.operations.measuring.calibrate import calibrate
    from vpnbench.procedures.calibration_outcome import calibration_document

    is_json = wants_json(flags)
    checks = calibrate(calibrate_request(flags, invocation()))
    if is_json:
        show_json({"checks": list(map(asdict, checks))})
    else:
        show(calibration_document(checks))
    return int(any(check.outcome == "miss" for check in checks))


@takes(
    argument("folder", "Encrypt the files in this folder, in place of generated data.", Path),
    option("--sizes", "A,B", "The sizes of the messages. Default: 64,576,1400,16kB,1MB,200MB."),
    option("--repeats", "N", "How many times to repeat each timing. Default: 5."),
    option("--format", "csv", "Print CSV, with a row for each timing."),
)
def ciphers(flags: Flags) -> int:
    """Measure how fast this CPU encrypts.

    To measure the ciphers inside the VPNs, use `run ciphers`."""
    from vpnbench.config.ciphers import ciphers_request
    from vpnbench.config.given import chosen
    from vpnbench.operations.measuring.ciphers import ciphers
    from vpnbench.procedures.cipher_outcome import timings_document, timings_sheet
    from vpnbench.report.writers.spreadsheet import write_csv

    is_csv, request = chosen("--format", flags["format"], "format", ["csv"]), ciphers_request(flags)
    timings = ciphers(request)
    if is_csv:
        write_csv(timings_sheet(timings), sys.stdout)
    else:
        show(timings_document(timings, request.repeats, len(request.files)))
    return 0


@takes(
    argument("plan", "A plan with the settings to start from."),
    option("--goal", "NAME", "What to improve: throughput (the default), latency (under load) or cpu."),
    option("--budget", "TIME", "The time for the search and its confirmation. Default: 15m."),
    option("--fix", "A,B", "Do not change these settings, such as mtu."),
    shared.VPN,
    *shared.TIMES,
    shared.LINK,
    shared.TOPOLOGY,
    *shared.MACHINES,
    shared.RUN_FOLDER,
    shared.YES,
    shared.MAX_BYTES,
    shared.VERBOSE,
)
def tune(flags: Flags) -> int:
    """Search for better settings for each VPN, and confirm the gain."""
    from vpnbench.cli.progress import Screen
    from vpnbench.config.measuring import tune_request
    from vpnbench.operations.measuring.tune import tune

    tuned = tune(tune_request(flags, invocation()), Screen())
    show(tuned.outcomes)
    return int(tuned.has_failures)


@takes(parameter("action", str, typer.Argument(metavar="up|down|status")), shared.VERBOSE)
def stack(flags: Flags) -> int:
    """Start, stop or show Elasticsearch and Kibana.

    `down` keeps their data."""
    from vpnbench.config.clusters import stack_settings
    from vpnbench.config.environment import gather
    from vpnbench.operations.stack import manage_stack

    state = manage_stack(flags["action"], stack_settings(gather({})))
    print(*state.lines, sep="\n")
    return int(not state.is_as_asked)


COMMANDS = (run, doctor, clean, calibrate, ciphers, tune, stack)
