"""The command line. Nothing large is imported before a command runs, so that --help stays quick."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from vpnbench import __version__
from vpnbench.assets import ASSETS
from vpnbench.cli import measuring_commands, reading_commands, watching_commands
from vpnbench.cli.ending import TRACEBACK_FLAG
from vpnbench.errors import nearest

_COMMANDS = {
    one.__name__: one
    for module in (measuring_commands, reading_commands, watching_commands)
    for one in module.COMMANDS
}

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"vpnbench {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
    traceback: Annotated[
        bool, typer.Option(TRACEBACK_FLAG, help="After an error, show where in the code it happened.")
    ] = False,
) -> None:
    """Compare VPNs on a link, and recommend one.

    The hub is the machine that accepts tunnels, and the spoke is the machine that connects to it.
    If you name no machines, both are on this one. If you give no command, vpnbench does `run`.

    \b
    vpnbench run quick             a first recommendation, in about a minute
    vpnbench run --spoke me@cloud  measure a real link, with the hub here
    vpnbench run --help            show the flags of a command
    """


for _command in _COMMANDS.values():
    app.command()(_command)


def _with_command(arguments: list[str]) -> list[str]:
    """Anything that is not a command, nor a slip of one, is for `run`."""
    first = arguments[0] if arguments else ""
    if first in ("-h", "--help", "--version"):
        return arguments
    is_plan = first.endswith(".toml") or (ASSETS / "plans" / f"{Path(first).name[:80]}.toml").exists()
    is_for_run = first not in _COMMANDS and (
        first.startswith("-") or is_plan or not nearest(first, _COMMANDS, cutoff=0.65)
    )
    return ["run", *arguments] if is_for_run else arguments


def main() -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        is_under_nohup = signal_number == signal.SIGHUP and signal.getsignal(signal_number) == signal.SIG_IGN
        if not is_under_nohup:
            signal.signal(signal_number, signal.default_int_handler)
    # It may stand anywhere, with any command.
    app(_with_command([word for word in sys.argv[1:] if word != TRACEBACK_FLAG]), prog_name="vpnbench")
