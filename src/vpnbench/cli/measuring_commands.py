"""The flags of the commands that touch machines. Each imports its own module only when it runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from vpnbench.cli.ending import conclude
from vpnbench.cli.options import (
    Cost,
    Duration,
    Hub,
    LinkSpec,
    MaxBytes,
    Need,
    PeerRate,
    PlanName,
    RunFolder,
    Spoke,
    TestbedName,
    Verbose,
    Vpn,
    Warmup,
    Yes,
    option,
)


def run(
    context: typer.Context,
    plan: PlanName = None,
    vpn: Vpn = None,
    workload: Annotated[str | None, option("A,B", "Such as tcp-up, tcp-down, latency, cpu, udp.")] = None,
    rounds: Annotated[str | None, option("N", "Times to make every trial.")] = None,
    precision: Annotated[
        str | None, option("PERCENT", "Add the rounds that intervals this tight need.")
    ] = None,
    budget: Annotated[str | None, option("TIME", "The most that --precision may take. Default: 1h.")] = None,
    duration: Duration = None,
    warmup: Warmup = None,
    link: LinkSpec = None,
    seed: Annotated[str | None, option("N", "Repeat the order of an earlier run.")] = None,
    testbed: TestbedName = None,
    hub: Hub = None,
    spoke: Spoke = None,
    out: RunFolder = None,
    resume: Annotated[Path | None, option("DIR", "Finish an interrupted run.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print the schedule, time and bytes.")
    ] = False,
    yes: Yes = False,
    max_bytes: MaxBytes = None,
    stack: Annotated[
        bool | None,
        typer.Option("--stack/--no-stack", help="Start the Elastic stack, or not.", show_default=False),
    ] = None,
    need: Need = None,
    cost: Cost = None,
    peer_rate: PeerRate = None,
    verbose: Verbose = False,
) -> None:
    """Run a benchmark."""

    def command() -> int:
        from vpnbench.cli.questions import read_questions
        from vpnbench.cli.run import run_command
        from vpnbench.cli.settings import gather

        return run_command(gather(context.params), out, resume, dry_run, yes, read_questions(context.params))

    conclude(command, verbose)


def doctor(
    context: typer.Context,
    testbed: TestbedName = None,
    hub: Hub = None,
    spoke: Spoke = None,
    install: Annotated[bool, typer.Option("--install", help="Install missing packages first.")] = False,
    verbose: Verbose = False,
) -> None:
    """Check what can be measured here, and say how to get the rest."""

    def command() -> int:
        from vpnbench.cli.doctor import doctor_command
        from vpnbench.cli.settings import gather

        return doctor_command(gather(context.params), install)

    conclude(command, verbose)


def clean(
    context: typer.Context,
    hub: Hub = None,
    spoke: Spoke = None,
    images: Annotated[bool, typer.Option("--images", help="Remove vpnbench's Docker images too.")] = False,
    verbose: Verbose = False,
) -> None:
    """Remove what a killed run left, here and on the machines named, and nothing else."""

    def command() -> int:
        from vpnbench.cli.clean import clean_command
        from vpnbench.cli.settings import gather

        return clean_command(gather(context.params), images)

    conclude(command, verbose)


def calibrate(
    context: typer.Context,
    only: Annotated[str | None, option("A,B", "From rate, loss, delay, cpu and noise.")] = None,
    vpn: Annotated[str | None, option("A,B", "VPNs to check; the first gives the noise floor.")] = None,
    rounds: Annotated[str | None, option("N", "Rounds for the noise floor. Default: 8.")] = None,
    duration: Annotated[str | None, option("S", "Measured seconds of each of its trials.")] = None,
    form: Annotated[str | None, option("FORMAT", "json.", "--format")] = None,
    verbose: Verbose = False,
) -> None:
    """Check the instrument on this machine against known truth."""

    def command() -> int:
        from vpnbench.cli.calibrate import calibrate_command
        from vpnbench.cli.settings import gather

        return calibrate_command(gather(context.params), only, form)

    conclude(command, verbose)


def ciphers(
    folder: Annotated[Path | None, typer.Argument(help="Time them on the files in here.")] = None,
    sizes: Annotated[str | None, option("A,B", "Message sizes. Default: 64,576,1400,16kB,1MB,200MB.")] = None,
    repeats: Annotated[str | None, option("N", "Default: 5.")] = None,
    form: Annotated[str | None, option("FORMAT", "csv, with a row for each timing.", "--format")] = None,
) -> None:
    """Time the ciphers on this CPU. `run ciphers` measures them in the VPNs."""

    def command() -> int:
        from vpnbench.cli.ciphers import ciphers_command

        return ciphers_command(folder, sizes, repeats, form)

    conclude(command)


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
    testbed: TestbedName = None,
    hub: Hub = None,
    spoke: Spoke = None,
    out: RunFolder = None,
    yes: Yes = False,
    max_bytes: MaxBytes = None,
    verbose: Verbose = False,
) -> None:
    """Search each VPN's settings on a link, and confirm any gain."""

    def command() -> int:
        from vpnbench.cli.settings import gather
        from vpnbench.cli.tune import tune_command

        return tune_command(gather(context.params), goal, fix, out, yes)

    conclude(command, verbose)


def stack(action: Annotated[str, typer.Argument(metavar="up|down|status")], verbose: Verbose = False) -> None:
    """Start, stop or show Elasticsearch and Kibana. Their data outlives `down`."""

    def command() -> int:
        from vpnbench.cli.publish import stack_command
        from vpnbench.cli.settings import gather

        return stack_command(action, gather({}))

    conclude(command, verbose)


COMMANDS: tuple[Callable[..., None], ...] = (run, doctor, clean, calibrate, ciphers, tune, stack)
