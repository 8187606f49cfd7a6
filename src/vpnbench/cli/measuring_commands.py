"""The flags of the commands that touch machines. Each imports its own module only when it runs."""

import os
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vpnbench.cli.options import (
    AsJson,
    Cost,
    Duration,
    FailUnmet,
    Hub,
    LinkSpec,
    MaxBytes,
    Need,
    OwnTunnels,
    PeerRate,
    PlanName,
    Rounds,
    RunFolder,
    Spoke,
    TestbedName,
    Topology,
    Verbose,
    Vpn,
    Warmup,
    Weights,
    Workloads,
    Yes,
    option,
)
from vpnbench.cli.terminal import fails_for, show, show_json, wants_json

if TYPE_CHECKING:
    from vpnbench.config.measuring import Invocation


def invocation() -> "Invocation":
    from vpnbench.config.measuring import Invocation

    # start.sh sets this to its own path.
    script = os.environ.get("_VPNBENCH_START")
    return Invocation(tuple(sys.argv[1:]), script or "vpnbench", may_install=bool(script))


def run(
    context: typer.Context,
    plan: PlanName = None,
    vpn: Vpn = None,
    tunnel: OwnTunnels = None,
    workload: Workloads = None,
    rounds: Rounds = None,
    precision: Annotated[
        str | None, option("PERCENT", "Add rounds until the results are this precise, such as 5%.")
    ] = None,
    budget: Annotated[
        str | None, option("TIME", "The longest time that --precision may take. Default: 1h.")
    ] = None,
    duration: Duration = None,
    warmup: Warmup = None,
    slices: Annotated[
        str | None,
        option(
            "N", "Cut each trial into N parts, so that the VPNs take turns. 1 turns this off. Default: auto."
        ),
    ] = None,
    link: LinkSpec = None,
    line_time: Annotated[
        str | None,
        option("TIME", "How long to load a real link each way, for the rate that it sustains. Default: 20s."),
    ] = None,
    topology: Topology = None,
    seed: Annotated[
        str | None, option("N", "Shuffle the trials in the same order as an earlier run with this seed.")
    ] = None,
    testbed: TestbedName = None,
    hub: Hub = None,
    spoke: Spoke = None,
    out: RunFolder = None,
    resume: Annotated[
        Path | None, option("DIR", "Finish an interrupted run, or add to a run with --rounds or --precision.")
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            help="Measure nothing. Show the schedule, the time and the traffic, and check your own tunnels.",
        ),
    ] = False,
    yes: Yes = False,
    max_bytes: MaxBytes = None,
    stack: Annotated[
        bool | None,
        typer.Option(
            "--stack/--no-stack",
            help="Start Elasticsearch and Kibana, or do not. By default, the plan decides.",
            show_default=False,
        ),
    ] = None,
    need: Need = None,
    fail_unmet: FailUnmet = False,
    weights: Weights = None,
    cost: Cost = None,
    peer_rate: PeerRate = None,
    verbose: Verbose = False,
) -> int:
    """Measure the VPNs, recommend one, and write a report."""
    from vpnbench.cli.progress import Screen
    from vpnbench.config.measuring import run_request
    from vpnbench.operations.measuring import run as operation

    request = run_request(context.params, invocation())
    if dry_run:
        from vpnbench.operations.measuring import dry_run as dry

        print(*dry.dry_run(request), sep="\n")
        return 0
    measured = operation.run(request, Screen())
    return int(fails_for(measured.unmet) or measured.has_failures)


def doctor(
    context: typer.Context,
    plan: PlanName = None,
    vpn: Vpn = None,
    tunnel: OwnTunnels = None,
    workload: Workloads = None,
    link: LinkSpec = None,
    topology: Topology = None,
    testbed: TestbedName = None,
    hub: Hub = None,
    spoke: Spoke = None,
    install: Annotated[
        bool, typer.Option("--install", help="First install or build what is missing.")
    ] = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> int:
    """Check that the machines are ready, and say what is missing."""
    from vpnbench.cli.checks import show_checks
    from vpnbench.config.measuring import doctor_request
    from vpnbench.operations.doctor import doctor

    return 2 if "miss" in show_checks(doctor(doctor_request(context.params, invocation()), install)) else 0


def clean(
    context: typer.Context,
    hub: Hub = None,
    spoke: Spoke = None,
    images: Annotated[
        bool, typer.Option("--images", help="Remove vpnbench's Docker images and built programs too.")
    ] = False,
    verbose: Verbose = False,
) -> int:
    """Remove what a killed run left behind.

    It cleans this machine and those that you name, and removes nothing but what vpnbench made."""
    from vpnbench.config.measuring import clean_request
    from vpnbench.operations.clean import clean

    cleaned = clean(clean_request(context.params), images)
    print("\n".join(f"Removed {thing}" for thing in cleaned.removed) or "Nothing of vpnbench's was left.")
    return int(cleaned.failed_steps > 0)


def calibrate(
    context: typer.Context,
    only: Annotated[
        str | None, option("A,B", "Make only these checks: rate, loss, delay, cpu, slices or noise.")
    ] = None,
    vpn: Annotated[
        str | None, option("A,B", "The VPNs to check. The noise is measured with the first one.")
    ] = None,
    rounds: Annotated[str | None, option("N", "How many rounds the noise check has. Default: 8.")] = None,
    duration: Annotated[
        str | None, option("SECONDS", "How long each trial of the noise check lasts.")
    ] = None,
    form: AsJson = None,
    yes: Yes = False,
    verbose: Verbose = False,
) -> int:
    """Check that vpnbench measures correctly on this machine."""
    from vpnbench.config.measuring import calibrate_request
    from vpnbench.operations.measuring.calibrate import calibrate
    from vpnbench.procedures.calibration_outcome import calibration_document

    is_json = wants_json(form)
    checks = calibrate(calibrate_request(context.params, invocation()))
    if is_json:
        show_json({"checks": list(map(asdict, checks))})
    else:
        show(calibration_document(checks))
    return int(any(check.outcome == "miss" for check in checks))


def ciphers(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Argument(help="Encrypt the files in this folder, in place of generated data.")
    ] = None,
    sizes: Annotated[
        str | None, option("A,B", "The sizes of the messages. Default: 64,576,1400,16kB,1MB,200MB.")
    ] = None,
    repeats: Annotated[str | None, option("N", "How many times to repeat each timing. Default: 5.")] = None,
    form: Annotated[str | None, option("csv", "Print CSV, with a row for each timing.", "--format")] = None,
) -> int:
    """Measure how fast this CPU encrypts.

    To measure the ciphers inside the VPNs, use `run ciphers`."""
    from vpnbench.config.ciphers import ciphers_request
    from vpnbench.config.given import chosen
    from vpnbench.operations.measuring.ciphers import ciphers
    from vpnbench.procedures.cipher_outcome import timings_document, timings_sheet
    from vpnbench.report.writers.spreadsheet import write_csv

    is_csv, request = chosen("--format", form, "format", ["csv"]), ciphers_request(context.params)
    timings = ciphers(request)
    if is_csv:
        write_csv(timings_sheet(timings), sys.stdout)
    else:
        show(timings_document(timings, request.repeats, len(request.files)))
    return 0


def tune(
    context: typer.Context,
    plan: Annotated[str | None, typer.Argument(help="A plan with the settings to start from.")] = None,
    goal: Annotated[
        str | None, option("NAME", "What to improve: throughput (the default), latency (under load) or cpu.")
    ] = None,
    budget: Annotated[
        str | None, option("TIME", "The time for the search and its confirmation. Default: 15m.")
    ] = None,
    fix: Annotated[str | None, option("A,B", "Do not change these settings, such as mtu.")] = None,
    vpn: Vpn = None,
    duration: Duration = None,
    warmup: Warmup = None,
    link: LinkSpec = None,
    topology: Topology = None,
    testbed: TestbedName = None,
    hub: Hub = None,
    spoke: Spoke = None,
    out: RunFolder = None,
    yes: Yes = False,
    max_bytes: MaxBytes = None,
    verbose: Verbose = False,
) -> int:
    """Search for better settings for each VPN, and confirm the gain."""
    from vpnbench.cli.progress import Screen
    from vpnbench.config.measuring import tune_request
    from vpnbench.operations.measuring.tune import tune

    tuned = tune(tune_request(context.params, invocation()), Screen())
    show(tuned.outcomes)
    return int(tuned.has_failures)


def stack(action: Annotated[str, typer.Argument(metavar="up|down|status")], verbose: Verbose = False) -> int:
    """Start, stop or show Elasticsearch and Kibana.

    `down` keeps their data."""
    from vpnbench.config.clusters import stack_settings
    from vpnbench.config.environment import gather
    from vpnbench.operations.stack import manage_stack

    state = manage_stack(action, stack_settings(gather({})))
    print(*state.lines, sep="\n")
    return int(not state.is_as_asked)


COMMANDS: tuple[Callable[..., int], ...] = (run, doctor, clean, calibrate, ciphers, tune, stack)
