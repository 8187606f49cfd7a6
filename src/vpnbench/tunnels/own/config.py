"""What running the user's own client configs has in common. Their keys never leave the spoke."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from ipaddress import IPv4Address
from typing import ClassVar

from vpnbench.errors import RefusalError, TrialError, UnreachableError
from vpnbench.hosts.software.tools import missing, names
from vpnbench.model.plan import DataPlane, Target
from vpnbench.nodes.node import Node
from vpnbench.tunnels.own.far_end import FarEnd, as_failed_trial, routed
from vpnbench.tunnels.settings import ADDRESS, CONFIG, MTU, SERVER, Setting
from vpnbench.tunnels.tunnel import Tunnel

# Prints file $0 with no byte order mark, and with Unix line ends. Without its zeros, UTF-16 is ASCII.
AS_TEXT = r"""tr -d '\000' <"$0" | sed -E '1s/^(\xef\xbb\xbf|\xff\xfe|\xfe\xff)//; s/\r+$//; s/\r/\n/g'"""
_LITERAL = re.compile(r"^(?:\d+(?:\.\d+){3}|[\da-fA-F]*:\S+)", re.MULTILINE)


class UsersConfig(Tunnel):
    """Goes before a VPN's own class. Of all that the config would route, only the far end is."""

    settings: ClassVar[tuple[Setting, ...]] = (MTU, CONFIG, ADDRESS, SERVER)
    _has_found_far_end = False

    @classmethod
    def choose_data_plane(cls, target: Target, node: Node) -> DataPlane:
        """An image cannot stand in for a VPN that the spoke lacks, since the config is not in it."""
        try:
            return super().choose_data_plane(target, node)
        except TrialError:
            if absent := missing(cls.tools, node.locate):
                raise RefusalError(
                    f"{target.name}: the {node.name} lacks {names(absent)}, which {CONFIG.of(target)} needs.",
                    "`vpnbench doctor --install` installs it.",
                ) from None
            raise

    @classmethod
    def vet(cls, target: Target, spoke: Node, server: Node) -> None:
        cls._far_end(target, spoke, server).candidates()

    @classmethod
    @abstractmethod
    def _vet_config(cls, target: Target, spoke: Node) -> Callable[[IPv4Address], str]:
        """Refuse a config that cannot work. Give what says why an address cannot be its far end."""

    @abstractmethod
    def _bring_up(self) -> None:
        """Connect, with no route."""

    @classmethod
    def _far_end(cls, target: Target, spoke: Node, server: Node) -> FarEnd:
        return FarEnd(
            target, spoke, server, f"{cls.config_setting.upper()}_ADDRESS", cls._vet_config(target, spoke)
        )

    def _connect(self) -> None:
        spoke = self.wiring.spokes[0]
        interface = self._interfaces[spoke]
        with as_failed_trial():
            if self._has_found_far_end:
                self._bring_up()
            else:
                far_end = self._far_end(self.target, spoke.node, self.wiring.hub.node)
                # The other targets dial the hub there.
                tries = far_end.candidates(outside=self.wiring.dial_address)
                self._bring_up()
                self.far_address = far_end.find(tries, interface, is_routed=False)
                self._has_found_far_end = True
        self._made[spoke].enter_context(routed(spoke.node, self.far_address, interface))


def public_lines(spoke: Node, path: str, script: str) -> Iterator[tuple[int, str]]:
    """Each line that a sed script leaves something of, with its number. The script holds the keys back."""
    if not spoke.call("test", "-f", path).ok:
        what = (
            f"{path} on the spoke is a folder"
            if spoke.locate(f"{path}/.")
            else f"the spoke has no file {path}"
        )
        raise RefusalError(f"{what}.", "Give the config's full path on the spoke.")
    found = spoke.attempt("sh", "-c", f'{AS_TEXT} | sed -E "$1" | grep -an .', path, script).output
    for line in filter(None, found.split("\n")):
        number, _, text = line.partition(":")
        yield int(number), text


def endpoint_addresses(spoke: Node, path: str, hosts: Iterable[str]) -> set[str]:
    """Refuse a config none of whose servers the spoke can find."""
    hosts = list(dict.fromkeys(hosts))
    found = {host for host in hosts if _LITERAL.fullmatch(host)}
    for name in (host for host in hosts if not _LITERAL.fullmatch(host)):
        found.update(_LITERAL.findall(spoke.attempt("getent", "ahosts", "--", name).output))
    if not found:
        raise UnreachableError(
            f"{path}: the spoke finds no address for {' or '.join(map(repr, hosts))}.",
            "Check the server's name in the config, and the spoke's DNS.",
        )
    return found


def server_refusal(path: str, evidence: str) -> RefusalError:
    return RefusalError(
        f"{path} is a server's config: {evidence}.", "Name the config of a client, which dials that server."
    )


def already_up_refusal(path: str, interface: str = "INTERFACE") -> RefusalError:
    return RefusalError(
        f"{path} is up on the spoke already, and a second copy would displace it.",
        f"Measure it as it is, with --tunnel {interface} in place of the config.",
    )
