"""A user's OpenVPN config as read from the spoke, and its copy there with the files that it names."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from vpnbench.errors import RefusalError
from vpnbench.nodes.node import Node
from vpnbench.tunnels.own.config import AS_TEXT, public_lines

COPY = "openvpn.conf"
# Whatever would run a program, write a file, take a port, set a route or hide the log.
_DROPPED = (
    *("daemon", "syslog", "log", "log-append", "mute", "status", "writepid", "replay-persist", "tmp-dir"),
    *("up", "down", "route-up", "route-pre-down", "ipchange", "iproute", "plugin", "script-security"),
    *("user", "group", "chroot", "cd", "dev", "dev-type", "dev-node", "lport", "ifconfig-noexec"),
    *("route", "route-ipv6", "redirect-gateway", "redirect-private", "pull-filter"),
    *("dhcp-option", "dns", "dns-updown", "block-outside-dns", "register-dns"),
)
# For each option that names a file, which of its arguments does.
_NAMING = {
    **dict.fromkeys(
        ("config", "ca", "capath", "cert", "extra-certs", "key", "pkcs12", "dh", "crl-verify"), 0
    ),
    **dict.fromkeys(("tls-auth", "tls-crypt", "tls-crypt-v2", "secret"), 0),
    **dict.fromkeys(("auth-user-pass", "askpass", "http-proxy-user-pass"), 0),
    **dict.fromkeys(("http-proxy", "socks-proxy"), 2),
}
_NOT_FILES = ("stdin", "none", "auto", "auto-nct", "[inline]")
_WITH_ARGUMENTS = "|".join((*_NAMING, "remote", "cd", "dev", "dev-type", "mode"))
# Of an inline file it leaves the first tag, and of most options the name.
_PUBLIC = rf"""
s/^[[:space:]]+//
/^<\/?connection>/b blank
/^<[^/]/,/^<\//{{ /^<[a-zA-Z0-9-]+>[[:space:]]*$/b; b blank; }}
s/^setenv[[:space:]]+opt[[:space:]]+//; s/^--//
/^({_WITH_ARGUMENTS})([[:space:]]|$)/b
s/[[:space:]].*//
/^[a-z][a-z0-9-]{{0,39}}$/b
:blank
s/.*//
"""
# It starts with # or ; where a word would, outside quotes.
_COMMENT = re.compile(r"""(?P<text>\\.|"(?:\\.|[^"\\])*"|'[^']*')|\s[#;].*""")
_DEEPEST = 10  # As in OpenVPN.


@dataclass(frozen=True)
class Option:
    name: str
    arguments: list[str]
    where: str
    is_inline: bool = False
    file: str = ""  # The full path of the one that it names.


@dataclass
class OpenVpnFile:
    options: list[Option] = field(default_factory=list)
    # By the name of each copy, its source; and for a config, the sed script that makes it.
    _files: dict[str, str] = field(default_factory=dict)
    _edits: dict[str, list[str]] = field(default_factory=dict)
    _base: PurePosixPath = field(default_factory=PurePosixPath)

    @classmethod
    def read(cls, spoke: Node, path: str) -> "OpenVpnFile":
        config = cls(_base=PurePosixPath(path).parent)
        config._read(spoke, path, COPY, 0)
        return config

    def last(self, *names: str) -> Option | None:
        return next((option for option in reversed(self.options) if option.name in names), None)

    def source_of(self, copy: str) -> str:
        return self._files[copy]

    def copy_to(self, spoke: Node, folder: str) -> None:
        """Each line keeps its number. The daemon then needs no file outside the folder."""
        spoke.run("mkdir", "-p", folder)
        for name, source in self._files.items():
            if name in self._edits:
                edit = (
                    f'{AS_TEXT} | sed "$2" >"$1"',
                    source,
                    f"{folder}/{name}",
                    "\n".join(self._edits[name]),
                )
                spoke.run("sh", "-c", *edit, label=f"copy {source}")
            else:
                spoke.run("cp", "-RL", "--", source, f"{folder}/{name}")

    def _read(self, spoke: Node, path: str, copy: str, depth: int) -> None:
        self._files[copy], self._edits[copy] = path, []
        for number, line in public_lines(spoke, path, _PUBLIC):
            option = self._option(line, f"{path}, line {number}")
            self.options.append(option)
            if option.name == "cd" and option.arguments:
                self._base /= option.arguments[0]
            if option.name in _DROPPED or option.name.startswith("management"):
                self._edits[copy].append(f"{number}s/.*//")
            elif option.file:
                arguments = option.arguments.copy()
                arguments[_NAMING[option.name]] = self._add(spoke, option, depth)
                self._edits[copy].append(f"{number}c {option.name} " + _line(arguments).replace("\\", "\\\\"))

    def _add(self, spoke: Node, option: Option, depth: int) -> str:
        if not spoke.locate(option.file):
            raise RefusalError(
                f"{option.where}: the spoke has no file {option.file}.",
                "Put it there. A relative name starts from the config's own folder.",
            )
        name = f"{option.name}-{len(self._files)}"
        if option.name != "config":
            self._files[name] = option.file
        elif depth < _DEEPEST:
            self._read(spoke, option.file, name, depth + 1)
        else:
            raise RefusalError(f"{option.where}: the configs include each other.", "Remove that line.")
        return name

    def _option(self, line: str, where: str) -> Option:
        if line.startswith("<"):
            return Option(line.strip()[1:-1], [], where, is_inline=True)
        name, *arguments = _words(line, where)
        named = arguments[_NAMING[name] :][:1] if name in _NAMING else []
        file = str(self._base / named[0]) if named and named[0] not in _NOT_FILES else ""
        return Option(name, arguments, where, file=file)


def _words(line: str, where: str) -> list[str]:
    try:
        return shlex.split(_COMMENT.sub(lambda found: found["text"] or "", line))
    except ValueError:
        raise RefusalError(f"{where}: a quote is not closed.", "Mend that line.") from None


def _line(words: list[str]) -> str:
    return " ".join('"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"' for word in words)
