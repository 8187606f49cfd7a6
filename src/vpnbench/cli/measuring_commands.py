"""The flags of the commands that touch machines. Each imports its own module only when it runs."""

import os
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vpnbench.cli.options import (
    Cost,
    Duration,
    Hub,
    LinkSpec,
    MaxBytes,
    Need,
    OwnTunnels,
    PeerRate,
    PlanName,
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
from vpnbench.cli.terminal import show, show_json

if TYPE_CHECKING:
    from vpnbench.config.measuring import Invocation


def _invocation() -> "Invocation":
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
    rounds: Annotated[str | None, option("N", "Times to make every trial.")] = None,
    precision: Annotated[
        str | None, option("PERCENT", "Add the rounds that intervals this tight need.")
    ] = None,
    budget: Annotated[str | None, option("TIME", "The most that --precision may take. Default: 1h.")] = None,
    duration: Duration = None,
    warmup: Warmup = None,
    slices: Annotated[
        str | None, option("N", "Parts of a trial, which take turns with other targets'; 1 is whole trials.")
    ] = None,
    link: LinkSpec = None,
    topology: Topology = None,
    seed: Annotated[str | None, option("N", "Repeat the order of an earlier run.")] = None,
    testbed: TestbedName = None,
    hub: Hub = None,
    spoke: Spoke = None,
    out: RunFolder = None,
    resume: Annotated[
        Path | None, option("DIR", "Finish a run, or extend it with --rounds or --precision.")
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="Only print the schedule, time and bytes, and check your own tunnels."
        ),
    ] = False,
    yes: Yes = False,
    max_bytes: MaxBytes = None,
    stack: Annotated[
        bool | None,
        typer.Option("--stack/--no-stack", help="Start the Elastic stack, or not.", show_default=False),
    ] = None,
    need: Need = None,
    weights: Weights = None,
    cost: Cost = None,
    peer_rate: PeerRate = None,
    verbose: Verbose = False,
) -> int:
    """Run a benchmark."""
    from vpnbench.cli.progress import Screen
    from vpnbench.config.measuring import run_request
    from vpnbench.operations import run as operation

    request = run_request(context.params, _invocation())
    if dry_run:
        from vpnbench.operations import dry_run as dry

        print(*dry.dry_run(request), sep="\n")
        return 0
    return int(operation.run(request, Screen()).has_failures)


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
        bool, typer.Option("--install", help="Install or build what is missing first.")
    ] = False,
    verbose: Verbose = False,
) -> int:
    """Check what a plan can measure here, and say how to get the rest."""
    from vpnbench.cli.checks import show_checks
    from vpnbench.config.measuring import doctor_request
    from vpnbench.operations.doctor import doctor

    return 2 if "miss" in show_checks(doctor(doctor_request(context.params, _invocation()), install)) else 0


def clean(
    context: typer.Context,
    hub: Hub = None,
    spoke: Spoke = None,
    images: Annotated[
        bool, typer.Option("--images", help="Remove vpnbench's Docker images and built programs too.")
    ] = False,
    verbose: Verbose = False,
) -> int:
    """Remove what a killed run left, here and on the machines named, and nothing else."""
    from vpnbench.config.measuring import clean_request
    from vpnbench.operations.clean import clean

    cleaned = clean(clean_request(context.params), images)
    print("\n".join(f"Removed {thing}" for thing in cleaned.removed) or "Nothing of vpnbench's was left.")
    return int(cleaned.failed_steps > 0)


def calibrate(
    context: typer.Context,
    only: Annotated[str | None, option("A,B", "From rate, loss, delay, cpu, slices and noise.")] = None,
    vpn: Annotated[str | None, option("A,B", "VPNs to check; the first gives the noise floor.")] = None,
    rounds: Annotated[str | None, option("N", "Rounds for the noise floor. Default: 8.")] = None,
    duration: Annotated[str | None, option("S", "Measured seconds of each of its trials.")] = None,
    form: Annotated[str | None, option("FORMAT", "json.", "--format")] = None,
    verbose: Verbose = False,
) -> int:
    """Check the instrument on this machine against known truth."""
    from vpnbench.config.given import chosen
    from vpnbench.config.measuring import calibrate_request
    from vpnbench.operations.calibrate import calibrate
    from vpnbench.procedures.calibration_outcome import calibration_document

    is_json = chosen("--format", form, "format", ["json"])
    checks = calibrate(calibrate_request(context.params, _invocation()))
    if is_json:
        show_json({"checks": list(map(asdict, checks))})
    else:
        show(calibration_document(checks))
    return int(any(check.outcome == "miss" for check in checks))


def ciphers(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(help="Time them on the files in here.")] = None,
    sizes: Annotated[str | None, option("A,B", "Message sizes. Default: 64,576,1400,16kB,1MB,200MB.")] = None,
    repeats: Annotated[str | None, option("N", "Default: 5.")] = None,
    form: Annotated[str | None, option("FORMAT", "csv, with a row for each timing.", "--format")] = None,
) -> int:
    """Time the ciphers on this CPU. `run ciphers` measures them in the VPNs."""
    from vpnbench.config.ciphers import ciphers_request
    from vpnbench.config.given import chosen
    from vpnbench.operations.ciphers import ciphers
    from vpnbench.procedures.cipher_outcome import timings_document, timings_sheet
    from vpnbench.report.spreadsheet import write_csv

    is_csv, request = chosen("--format", form, "format", ["csv"]), ciphers_request(context.params)
    timings = ciphers(request)
    if is_csv:
        write_csv(timings_sheet(timings), sys.stdout)
    else:
        show(timings_document(timings, request.repeats, len(request.files)))
    return 0


def tune(
    context: typer.Context,
    plan: Annotated[str | None, typer.Argument(help="A plan whose targets are the starting points.")] = None,
    goal: Annotated[
        str | None, option("NAME", "throughput (the default), latency under load, or cpu.")
    ] = None,
    budget: Annotated[str | None, option("TIME", "For searching and confirming. Default: 15m.")] = None,
    fix: Annotated[str | None, option("A,B", "Settings to leave as they are, such as mtu.")] = None,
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
    """Search each VPN's settings on a link, and confirm any gain."""
    from vpnbench.cli.progress import Screen
    from vpnbench.config.measuring import tune_request
    from vpnbench.operations.tune import tune

    tuned = tune(tune_request(context.params, _invocation()), Screen())
    show(tuned.outcomes)
    return int(tuned.has_failures)


def stack(action: Annotated[str, typer.Argument(metavar="up|down|status")], verbose: Verbose = False) -> int:
    """Start, stop or show Elasticsearch and Kibana. Their data outlives `down`."""
    from vpnbench.config.clusters import stack_settings
    from vpnbench.config.environment import gather
    from vpnbench.operations.stack import manage_stack

    state = manage_stack(action, stack_settings(gather({})))
    print(*state.lines, sep="\n")
    return int(not state.is_as_asked)


COMMANDS: tuple[Callable[..., int], ...] = (run, doctor, clean, calibrate, ciphers, tune, stack)
