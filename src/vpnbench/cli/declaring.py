"""How a command names the flags that it takes. It gets their values together, as `config` wants them."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature
from typing import Any, NoReturn

import typer

from vpnbench.cli.ending import conclude

Flags = dict[str, Any]  # By name: `line_time` for --line-time.
COMMA_LIST = list[str]  # The kind of a flag whose items have commas between them. Given again, it adds more.
_CONTEXT = Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)


def takes(*parameters: Parameter) -> Callable[[Callable[[Flags], int]], Callable[..., NoReturn]]:
    """Give a command the signature from which Typer reads its flags, in the order of --help."""

    lists = [one.name for one in parameters if one.annotation is COMMA_LIST]

    def declare(command: Callable[[Flags], int]) -> Callable[..., NoReturn]:
        @wraps(command)
        def declared(context: typer.Context, **_: object) -> NoReturn:
            raise typer.Exit(conclude(lambda flags: command(_added_up(flags, lists)), context.params))

        declared.__signature__ = Signature([_CONTEXT, *parameters])  # type: ignore[attr-defined]
        return declared

    return declare


def _added_up(flags: Flags, lists: list[str]) -> Flags:
    return flags | {name: ",".join(flags[name]) if flags[name] else None for name in lists}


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
