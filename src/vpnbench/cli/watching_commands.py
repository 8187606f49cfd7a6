"""The flags of the commands that keep watch. Each imports its own module only when it runs."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vpnbench import user
from vpnbench.cli.measuring_commands import invocation
from vpnbench.cli.options import (
    AsJson,
    Better,
    Decimal,
    Duration,
    FailUnmet,
    Group,
    Hub,
    LinkSpec,
    MaxBytes,
    Metric,
    Need,
    OwnTunnels,
    Rounds,
    Spoke,
    TestbedName,
    Topology,
    Verbose,
    Vpn,
    Warmup,
    Where,
    Workloads,
    Yes,
    option,
)
from vpnbench.cli.terminal import show, show_json, wants_json

if TYPE_CHECKING:
    from vpnbench.analysis.trend.check import Check

_FailBeyond = Annotated[
    str | None, option("PERCENT", "Raise no alarm for a smaller change than this. Default: 10%.")
]
_Since = Annotated[
    str | None,
    option("RUN_ID|TIME", "Ignore the runs before this one. Use it to accept a change as the new normal."),
]
_AllowShort = Annotated[
    bool,
    typer.Option(
        "--allow-short-history", help="Exit with status 0, and not 2, while there are too few runs to judge."
    ),
]


def trend(
    context: typer.Context,
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            help="Run folders, a folder of runs, a table with the columns run_id and started, "
            "or es:SITE for a site in Elasticsearch. Default: results/."
        ),
    ] = None,
    fail_beyond: _FailBeyond = None,
    since: _Since = None,
    form: AsJson = None,
    out: Annotated[
        Path | None,
        option("FILE", "Where to write the page. Default: trend.html, in the folder of runs or here."),
    ] = None,
    allow_short_history: _AllowShort = False,
    group: Group = None,
    metric: Metric = None,
    where: Where = None,
    decimal: Decimal = None,
    better: Better = None,
) -> int:
    """Say whether the newest run is worse than those before it.

    The exit status is 1 for an alarm, and 2 with fewer than five earlier runs."""
    from vpnbench.config.watching import trend_request
    from vpnbench.operations.watching.trend import trend

    is_json = wants_json(form)
    return _conclude(trend(trend_request(context.params)), is_json, allow_short_history)


def watch(
    context: typer.Context,
    history: Annotated[Path, option("DIR", "The folder that keeps the runs and the page.")],
    plan: Annotated[
        str | None,
        typer.Argument(
            help="A ready plan or a TOML file. Default: watch, which is light enough for a link in use."
        ),
    ] = None,
    tunnel: OwnTunnels = None,
    hub: Hub = None,
    spoke: Spoke = None,
    fail_beyond: _FailBeyond = None,
    since: _Since = None,
    need: Need = None,
    fail_unmet: FailUnmet = False,
    keep: Annotated[
        str | None, option("N", "How many of its own runs to keep in the history. Default: 200.")
    ] = None,
    prometheus: Annotated[
        Path | None, option("FILE", "Also write the figures to this .prom file, for node_exporter.")
    ] = None,
    systemd: Annotated[
        bool,
        typer.Option(
            "--systemd", help="Measure nothing. Print a service and a timer that run this command every hour."
        ),
    ] = False,
    out: Annotated[
        Path | None, option("DIR", "With --systemd: write the two files into this folder.")
    ] = None,
    form: AsJson = None,
    allow_short_history: _AllowShort = False,
    vpn: Vpn = None,
    workload: Workloads = None,
    rounds: Rounds = None,
    duration: Duration = None,
    warmup: Warmup = None,
    link: LinkSpec = None,
    topology: Topology = None,
    testbed: TestbedName = None,
    yes: Yes = False,
    max_bytes: MaxBytes = None,
    verbose: Verbose = False,
) -> int:
    """Make one light run, and raise an alarm if it is worse than earlier runs.

    The exit status is 1 for an alarm, which includes a dead tunnel and a machine that cannot be reached.
    It is 2 with fewer than five earlier runs. This command never asks a question."""
    from vpnbench.config.watching import watch_request

    user.asker.set(None)
    is_json, request = wants_json(form), watch_request(context.params, invocation())
    if systemd:
        from vpnbench.operations.watching.systemd import FOLDER, units, write_units

        files = units(request)
        if out:
            write_units(files, out)
            print(*(out / name for name in files), sep="\n")
        else:
            print(*(f"# {FOLDER / name}\n{text}" for name, text in files.items()), sep="\n", end="")
        return 0
    from vpnbench.cli.progress import Screen
    from vpnbench.operations.watching.watch import watch

    return _conclude(watch(request, Screen()), is_json, allow_short_history)


def _conclude(check: "Check", is_json: bool, allows_short_history: bool) -> int:
    from vpnbench.report.trend import compose_check
    from vpnbench.report.trend_json import check_as_data
    from vpnbench.wording.trend import headline

    if is_json:
        show_json(check_as_data(check))
    else:
        show(compose_check(check))
    if check.status != "too little history" or allows_short_history:
        return int(check.status == "alarm")
    if is_json:
        user.warn("%s", headline(check))
    return 2


COMMANDS: tuple[Callable[..., int], ...] = (watch, trend)
