"""How a command names the flags that it takes. It gets their values together, as `config` wants them."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature
from typing import Any, NoReturn

import typer

from vpnbench.cli.ending import conclude

Flags = dict[str, Any]  # By name: `line_time` for --line-time.
_CONTEXT = Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)


def takes(*parameters: Parameter) -> Callable[[Callable[[Flags], int]], Callable[..., NoReturn]]:
    """Give a command the signature from which Typer reads its flags, in the order of --help."""

    def declare(command: Callable[[Flags], int]) -> Callable[..., NoReturn]:
        @wraps(command)
        def declared(context: typer.Context, **_: object) -> NoReturn:
            raise typer.Exit(conclude(command, context.params))

        declared.__signature__ = Signature([_CONTEXT, *parameters])  # type: ignore[attr-defined]
        return declared

    return declare


def argument(name: str, meaning: str, kind: type = str, required: bool = False) -> Parameter:
    return parameter(name, kind, typer.Argument(... if required else None, help=meaning))


def option(flag: str, metavar: str, meaning: str, kind: type = str, required: bool = False) -> Parameter:
    usage = typer.Option(... if required else None, flag, metavar=metavar, help=meaning, show_default=False)
    return parameter(flag, kind, usage)


def switch(flag: str, meaning: str, *short: str) -> Parameter:
    return parameter(flag, bool, typer.Option(False, flag, *short, help=meaning))


def parameter(flag: str, kind: type, usage: object) -> Parameter:
    name = flag.removeprefix("--").replace("-", "_")
    return Parameter(name, Parameter.KEYWORD_ONLY, default=usage, annotation=kind)
