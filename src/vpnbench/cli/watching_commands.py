"""The flags of the commands that keep watch. Each imports its own module only when it runs."""

from pathlib import Path
from typing import TYPE_CHECKING

from vpnbench import user
from vpnbench.cli import options as shared
from vpnbench.cli.declaring import Flags, argument, option, switch, takes
from vpnbench.cli.measuring_commands import invocation
from vpnbench.cli.terminal import show, show_json, wants_json

if TYPE_CHECKING:
    from vpnbench.analysis.trend.check import Check

_FAIL_BEYOND = option(
    "--fail-beyond", "PERCENT", "Raise no alarm for a smaller change than this. Default: 10%."
)
_SINCE = option(
    "--since", "RUN_ID|TIME", "Ignore the runs before this one. Use it to accept a change as the new normal."
)
_ALLOW_SHORT = switch(
    "--allow-short-history", "Exit with status 0, and not 2, while there are too few runs to judge."
)


@takes(
    argument(
        "sources",
        "Run folders, a folder of runs, a table with the columns run_id and started, "
        "or es:SITE for a site in Elasticsearch. Default: results/.",
        list[str],
    ),
    _FAIL_BEYOND,
    _SINCE,
    shared.AS_JSON,
    option(
        "--out", "FILE", "Where to write the page. Default: trend.html, in the folder of runs or here.", Path
    ),
    _ALLOW_SHORT,
    shared.GROUP,
    shared.METRIC,
    shared.WHERE,
    shared.DECIMAL,
    shared.BETTER,
)
def trend(flags: Flags) -> int:
    """Say whether the newest run is worse than those before it.

    The exit status is 1 for an alarm, and 2 with fewer than five earlier runs,
    or if something that could hide an alarm is missing."""
    from vpnbench.config.watching import trend_request
    from vpnbench.operations.watching.trend import trend

    is_json = wants_json(flags)
    return _conclude(trend(trend_request(flags)), is_json, flags["allow_short_history"])


@takes(
    option("--history", "DIR", "The folder that keeps the runs and the page.", Path, required=True),
    argument("plan", "A ready plan or a TOML file. Default: watch, which is light enough for a link in use."),
    shared.TUNNEL,
    shared.HUB,
    shared.SPOKE,
    _FAIL_BEYOND,
    _SINCE,
    shared.NEED,
    shared.FAIL_UNMET,
    option("--keep", "N", "How many run folders to keep. Older runs are kept as summaries. Default: 200."),
    option("--prometheus", "FILE", "Also write the figures to this .prom file, for node_exporter.", Path),
    switch("--systemd", "Measure nothing. Print a service and a timer that run this command every hour."),
    option("--out", "DIR", "With --systemd: write the two files into this folder.", Path),
    shared.AS_JSON,
    _ALLOW_SHORT,
    shared.VPN,
    shared.WORKLOAD,
    shared.ROUNDS,
    *shared.TIMES,
    shared.LINK,
    shared.TOPOLOGY,
    shared.TESTBED,
    shared.YES,
    shared.MAX_BYTES,
    shared.VERBOSE,
)
def watch(flags: Flags) -> int:
    """Make one light run, and raise an alarm if it is worse than earlier runs.

    The exit status is 1 for an alarm, which includes a dead tunnel and a machine that cannot be reached.
    It is 2 with fewer than five earlier runs, or if the check is incomplete.
    This command never asks a question."""
    from vpnbench.config.given import path_of
    from vpnbench.config.watching import watch_request

    user.asker.set(None)
    if flags["systemd"]:
        from vpnbench.operations.watching.systemd import FOLDER, units, write_units

        wants_json(flags)  # A bad --format would fail every check of the service.
        files = units(watch_request(flags, invocation()))
        if out := path_of(flags["out"]):
            write_units(files, out)
            print(*(out / name for name in files), sep="\n")
        else:
            print(*(f"# {FOLDER / name}\n{text}" for name, text in files.items()), sep="\n", end="")
        return 0
    from vpnbench.cli.progress import Screen
    from vpnbench.operations.watching.watch import alarming_on_error, watch

    with alarming_on_error(path_of(flags["prometheus"])):
        is_json = wants_json(flags)
        check = watch(watch_request(flags, invocation()), Screen())
    return _conclude(check, is_json, flags["allow_short_history"])


def _conclude(check: "Check", is_json: bool, allows_short_history: bool) -> int:
    from vpnbench.report.trend import compose_check
    from vpnbench.report.trend_json import check_as_data
    from vpnbench.wording.trend import headline

    if is_json:
        show_json(check_as_data(check))
    else:
        show(compose_check(check))
    if check.status in ("alarm", "ok") or (check.status != "incomplete" and allows_short_history):
        return int(check.status == "alarm")
    if is_json:
        user.warn("%s", headline(check))
    return 2


COMMANDS = (watch, trend)
