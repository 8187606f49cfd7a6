"""The user's own OpenVPN client config, run without its routes, DNS and scripts."""

import re
from ipaddress import ip_network
from pathlib import PurePosixPath

from vpnbench.errors import RefusalError, TrialError
from vpnbench.model.plan import Target
from vpnbench.nodes.node import Node
from vpnbench.tunnels.openvpn import OpenVpn
from vpnbench.tunnels.settings import (
    ADDRESS,
    CONFIG,
    MTU,
    SERVER,
)
from vpnbench.tunnels.users_config import (
    already_up_refusal,
    default_route_refusal,
    read_public_lines,
    refuse_if_default,
)

_ROUTING = "^[[:space:]]*(--)?(redirect-gateway|route|route-ipv6)([[:space:]]|$)"
# Whatever would run a program, write a file, take a port or hide the log. The keys never leave the spoke.
_DROPPED = (
    "daemon|syslog|log|log-append|status|writepid|management[a-z-]*|up|down|route-up|route-pre-down|ipchange|"
    "plugin|script-security|user|group|chroot|dev|dhcp-option|dns|lport|mute|block-outside-dns|pull-filter"
)
_STRIP = f"tr -d '\\r' <\"$0\" | grep -viE '^[[:space:]]*(--)?({_DROPPED})([[:space:]]|$)' >\"$1\""
_IS_IN_USE = (
    "for name in $(grep -lsx openvpn /proc/[0-9]*/comm); do "
    'grep -qsF -- "$0" "${name%comm}cmdline" && exit; done; exit 1'
)
_PUSHED_AND_IGNORED = ("redirect-gateway", "redirect-private", "dhcp-option", "dns ", "block-outside-dns")


class OpenVpnConfig(OpenVpn):
    config_setting = "ovpn_conf"
    settings = (MTU, CONFIG, ADDRESS, SERVER)

    @classmethod
    def vet(cls, target: Target, spoke: Node) -> None:
        if spoke.attempt("sh", "-c", _IS_IN_USE, PurePosixPath(str(CONFIG.of(target))).name).ok:
            raise already_up_refusal(target)
        routes = []
        for line in read_public_lines(target, spoke, _ROUTING):
            option, *words = re.split(r"[#;]", line)[0].lower().split()
            if option.endswith("redirect-gateway"):
                raise default_route_refusal(target, "redirect-gateway")
            if words and re.fullmatch(r"[\d.]+|[\da-f:]+/\d+", words[0]):
                mask = words[1:2] if option.endswith("route") and words[1:2] != ["default"] else []
                try:
                    routes.append(ip_network("/".join([words[0], *mask]), strict=False))
                except ValueError as error:
                    raise RefusalError(f"{CONFIG.of(target)}: {error}.", "Mend that route.") from None
        refuse_if_default(target, routes, "routes")

    def _connect(self) -> None:
        spoke, path = self.wiring.spokes[0], PurePosixPath(str(CONFIG.of(self.target)))
        interface, config = self._interfaces[spoke], self._put(spoke, "openvpn.conf", "")
        spoke.node.run("sh", "-c", _STRIP, str(path), config, label="copy the config")
        options = ["--cd", str(path.parent), "--config", config, "--dev", interface, "--dev-type", "tun"]
        options += ["--route-noexec", "--verb", "3", "--tmp-dir", self._folder(spoke)]
        options += [word for pushed in _PUSHED_AND_IGNORED for word in ("--pull-filter", "ignore", pushed)]
        if self._data_plane(spoke) != "dco":
            options += ["--ignore-unknown-option", "disable-dco", "--disable-dco"]
        self._undo_later(spoke, "ip", "link", "delete", interface)
        daemon = self._start_daemon(spoke, "openvpn", *options)
        self.await_connection(spoke)
        log = daemon.output()
        gateway = re.search(r"PUSH_REPLY\b.*,route-gateway ([\d.]+)", log)
        if not (far := ADDRESS.of(self.target) or (gateway and gateway[1])):
            raise TrialError(f"{path}: the server did not push its address; set OVPN_CONF_ADDRESS")
        self.far_address = str(far)
        # It is there already when the far end is in the interface's own subnet.
        spoke.node.attempt("ip", "route", "add", f"{far}/32", "dev", interface)
        self.mtu = self._fixed_mtu or self._observe(spoke).mtu or self.mtu
