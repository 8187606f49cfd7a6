"""The user's own OpenVPN client config, run without its routes, DNS and scripts."""

import re
import shlex
from collections.abc import Callable
from ipaddress import IPv4Address

from vpnbench.errors import RefusalError
from vpnbench.hosts.network import new_interface_name
from vpnbench.model.plan import Target
from vpnbench.nodes.node import Node
from vpnbench.tunnels.openvpn import OpenVpn
from vpnbench.tunnels.openvpn.config_file import COPY, OpenVpnFile
from vpnbench.tunnels.own.config import (
    AS_TEXT,
    UsersConfig,
    already_up_refusal,
    endpoint_addresses,
    server_refusal,
)
from vpnbench.tunnels.own.far_end import routing_obstacle
from vpnbench.tunnels.settings import CONFIG

# A daemon has left the folder that a relative name starts from, so there only the name can be compared.
_IS_IN_USE = r"""
for name in $(grep -lsx openvpn /proc/[0-9]*/comm); do tr '\0' '\n' <"${name%comm}cmdline"; done | {
    while IFS= read -r word; do
        case $word in /*) [ "$word" -ef "$0" ] ;; *) [ "${word##*/}" = "${0##*/}" ] ;; esac && exit
    done
    exit 1
}
"""
_PUSHED_AND_IGNORED = ("redirect-gateway", "redirect-private", "dhcp-option", "dns ", "block-outside-dns")
_BY_INTERFACE = "Bring it up yourself, and name its interface with --tunnel."
_UNSUPPORTED = {
    "static-challenge": "asks for a one-time code, and nobody can type one in each round",
    "management-external-key": "leaves the key to another program, which vpnbench does not start",
    "tls-verify": "checks the server with a script, and vpnbench runs none of a config's",
    "secret": "is a static key, and vpnbench starts only clients that use TLS",
}
# Only the place is taken from it: the rest may quote a key.
_REJECTED = re.compile(r"Options error: .*? in ([\w.-]+):(\d+)")


class OpenVpnConfig(UsersConfig, OpenVpn):
    config_setting = "ovpn_conf"

    @classmethod
    def vet(cls, target: Target, spoke: Node, server: Node) -> None:
        # Only before the run: in it, a daemon of ours may have a config of the same name.
        if spoke.attempt("sh", "-c", _IS_IN_USE, CONFIG.of(target)).ok:
            raise already_up_refusal(CONFIG.of(target))
        super().vet(target, spoke, server)

    @classmethod
    def _vet_config(cls, target: Target, spoke: Node) -> Callable[[IPv4Address], str]:
        path = CONFIG.of(target)
        config = OpenVpnFile.read(spoke, path)
        _check_role(path, config)
        cls._check_syntax(path, config, spoke)
        _check_device(config)
        _check_questions(path, config, spoke)
        # A proxy finds the server itself.
        dialled = ("http-proxy", "socks-proxy") if config.last("http-proxy", "socks-proxy") else ("remote",)
        hosts = [one.arguments[0] for one in config.options if one.name in dialled and one.arguments]
        return routing_obstacle(target, spoke, endpoint_addresses(spoke, path, hosts))

    @classmethod
    def _check_syntax(cls, path: str, config: OpenVpnFile, spoke: Node) -> None:
        """OpenVPN reads its options in order, and ends at `--version`."""
        folder = f"{spoke.folder}/{new_interface_name()}"
        with spoke.undoing("rm", "-rf", folder):
            config.copy_to(spoke, folder)
            reply = spoke.attempt(*cls._started_in(spoke, folder), "--config", COPY, "--version")
        said = reply.output + reply.errors
        if "library versions:" in said:
            return
        if rejected := _REJECTED.search(said):
            cause = (
                f"{config.source_of(rejected[1])}, line {rejected[2]}: the spoke's OpenVPN rejects this line"
            )
        else:
            cause = f"{path}: the spoke's OpenVPN cannot read it"
        raise RefusalError(f"{cause}.", f"`openvpn --config {shlex.quote(path)} --version` there says why.")

    def _bring_up(self) -> None:
        spoke = self.wiring.spokes[0]
        interface, folder = self._interfaces[spoke], self._folder(spoke)
        OpenVpnFile.read(spoke.node, CONFIG.of(self.target)).copy_to(spoke.node, folder)
        options = ["--dev", interface, "--dev-type", "tun", "--route-noexec", "--verb", "3", "--tmp-dir", "."]
        options += [word for pushed in _PUSHED_AND_IGNORED for word in ("--pull-filter", "ignore", pushed)]
        if self._data_plane(spoke) != "dco":
            options += ["--ignore-unknown-option", "disable-dco", "--disable-dco"]
        self._undo_later(spoke, "ip", "link", "delete", interface)
        self._start_daemon(spoke, *self._started_in(spoke.node, folder), "--config", COPY, *options)
        self.await_connection(spoke)
        self.mtu = self._fixed_mtu or self._observe(spoke).mtu or self.mtu


def _check_role(path: str, config: OpenVpnFile) -> None:
    mode = config.last("mode")
    serving = config.last("server", "server-ipv6", "server-bridge")
    if option := serving or (mode if mode and mode.arguments == ["server"] else None):
        raise server_refusal(path, f"it has `{' '.join([option.name, *option.arguments])}`")
    if not config.last("remote"):
        raise RefusalError(
            f"{path} has no `remote` line, which names the server.",
            "Name an OpenVPN client's config. Its options are in lower case.",
        )
    if option := config.last(*_UNSUPPORTED):
        raise RefusalError(f"{option.where}: `{option.name}` {_UNSUPPORTED[option.name]}.", _BY_INTERFACE)


def _check_device(config: OpenVpnFile) -> None:
    device = config.last("dev-type") or config.last("dev")
    if device and "".join(device.arguments).startswith("tap"):
        raise RefusalError(
            f"{device.where}: this is a tap device, for Ethernet frames, and vpnbench starts only tun.",
            _BY_INTERFACE,
        )


def _check_questions(path: str, config: OpenVpnFile, spoke: Node) -> None:
    """OpenVPN would ask at a terminal, and a node has none."""
    login, key, passphrase = map(config.last, ("auth-user-pass", "key", "askpass"))
    if login and not login.is_inline and not (login.file and _has(spoke, "2{/[^[:space:]]/q1}", login.file)):
        lacks = f"names {login.file}, which has no password" if login.file else "names no file"
        raise RefusalError(
            f"{login.where}: `auth-user-pass` {lacks}, so OpenVPN would ask at a terminal.",
            "Put the name and password on two lines of a file on the spoke, and write `auth-user-pass FILE`.",
        )
    is_locked = key and _has(spoke, "/^(-----BEGIN |Proc-Type: 4,)ENCRYPTED/q1", key.file or path)
    if (asking := passphrase or (key if is_locked else None)) and not (passphrase and passphrase.file):
        raise RefusalError(
            f"{asking.where}: the private key has a passphrase, which OpenVPN would ask for at a terminal.",
            "Put it in a file on the spoke, and write `askpass FILE`.",
        )


def _has(spoke: Node, quitting: str, file: str) -> bool:
    return spoke.attempt("sh", "-c", f'{AS_TEXT} | sed -nE "$1"', file, quitting).status == 1
