"""`watch --systemd`: a service that repeats this command, and a timer that starts it."""

import getpass
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from vpnbench.config.environment import NAMES
from vpnbench.config.watching import WatchRequest
from vpnbench.errors import RefusalError
from vpnbench.operations.measuring.traffic import describe_bound
from vpnbench.runner.planning.estimate import seconds_for
from vpnbench.store.files import replacing
from vpnbench.user import warn

FOLDER = Path("/etc/systemd/system")
NAME = "vpnbench-watch"
_PATIENT = "--allow-short-history"
_SECRETS = ("ELASTICSEARCH_PASSWORD", "ELASTICSEARCH_API_KEY")
_WEB_ADDRESSES = ("ELASTICSEARCH_HOSTS", "KIBANA_URL")
# Before an @, a scheme or a colon marks a token or a password. These are no secret: a plain user after
# ssh://, a port in a list of machines, and an image's tag before its digest.
_CREDENTIALS = re.compile(r"((?<!ssh)://|:(?!//|\d+,)).*@(?!sha256:)", re.DOTALL)
_INHERITED = ("XDG_CACHE_HOME", "XDG_STATE_HOME", "DOCKER_HOST", "DOCKER_CONTEXT")
_SPARE_S, _CHECKS_A_MONTH = 900, 730


def units(request: WatchRequest) -> dict[str, str]:
    """By file name. The service runs here and as this user, so it finds the same `.env` and keys."""
    run, here = request.run, str(Path.cwd())
    if not here.isprintable() or here != here.rstrip(" \\"):
        raise RefusalError(f"systemd cannot name the folder {here!r}.", "Run this command in another folder.")
    # Without variables to expand, a $ is only a character.
    command = ":" + " ".join(map(_quoted, [*_program(request), *_arguments(request)]))
    timeout_s = _SPARE_S + 3 * round(seconds_for(run.plan))
    service = [
        "[Unit]",
        "Description=Check the VPN link with vpnbench",
        "Wants=network-online.target",
        "After=network-online.target",
        "# An alarm makes this service fail. To hear of it, name a unit of your own that sends a message:",
        "#OnFailure=notify-admin@%n.service",
        "",
        "[Service]",
        "Type=oneshot",
        f"User={getpass.getuser()}",
        f"WorkingDirectory={here.replace('%', '%%')}",
        *(f"Environment={_quoted(setting)}" for setting in _environment(request)),
        f"ExecStart={command}",
        f"TimeoutStartSec={timeout_s}",
        "# vpnbench ends its own processes in order, and removes its tunnels first.",
        "KillMode=mixed",
    ]
    timer = [
        "[Unit]",
        "Description=Check the VPN link with vpnbench every hour",
        "",
        "[Timer]",
        *(f"# {bound}" for bound in [describe_bound(run.plan, _CHECKS_A_MONTH)] if bound),
        "OnCalendar=hourly",
        "# Away from the full hour, when other jobs use the link.",
        "RandomizedDelaySec=20min",
        "",
        "[Install]",
        "WantedBy=timers.target",
    ]
    return {
        f"{NAME}.{kind}": "\n".join(lines) + "\n" for kind, lines in (("service", service), ("timer", timer))
    }


def write_units(files: dict[str, str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        with replacing(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")


def _program(request: WatchRequest) -> list[str]:
    invocation = request.run.invocation
    program = str(Path(invocation.program).absolute()) if invocation.may_install else sys.executable
    # SELinux lets systemd run nothing from a home folder, but lets `env` run anything. To `env`, a word
    # with = is a setting.
    launcher = ["/usr/bin/env", *["sh", "-c", 'exec "$0" "$@"'] * ("=" in program)]
    return [*launcher, program, *(() if invocation.may_install else ("-P", "-m", "vpnbench"))]


def _arguments(request: WatchRequest) -> Iterator[str]:
    words = iter(request.run.invocation.arguments)
    for word in words:
        if word == "--out":
            next(words, None)
        elif word not in ("--systemd", _PATIENT) and not word.startswith("--out="):
            yield word
    # Or the service would fail while it collects its first runs.
    yield _PATIENT


def _environment(request: WatchRequest) -> Iterator[str]:
    own = () if request.run.invocation.may_install else ("PYTHONPATH",)
    for name in (*(name for names in NAMES.values() for name in names), *_INHERITED, *own):
        if (value := os.environ.get(name)) and _is_secret(name, value):
            warn("Warning: %s is left out, since anyone can read a unit. Put it in .env.", name)
        elif value:
            yield f"{name}={value}"


def _is_secret(name: str, value: str) -> bool:
    if name in _WEB_ADDRESSES:
        return bool(re.search(r"[@?#]", value))
    return name in _SECRETS or bool(_CREDENTIALS.search(value))


def _quoted(word: str) -> str:
    """As systemd.syntax has it, with every % doubled so that it is no specifier."""
    word = word.replace("%", "%%")
    if re.fullmatch(r"[\w%/.,:=@+-]+", word, re.ASCII):
        return word
    escaped = (
        "".join(f"\\x{byte:02x}" for byte in os.fsencode(c)) if c in '"\\' or not c.isprintable() else c
        for c in word
    )
    return f'"{"".join(escaped)}"'
