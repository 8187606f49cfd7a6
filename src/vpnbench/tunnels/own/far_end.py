"""Where a user's own tunnel ends. The trials' server must have that address, so only its own are tried."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from ipaddress import IPv4Address

from vpnbench.errors import RefusalError, TrialError, UnreachableError
from vpnbench.hosts.network import addresses, default_route
from vpnbench.hosts.ping import SMALL_PACKET, round_trip_s
from vpnbench.model.plan import Target
from vpnbench.nodes.node import Node
from vpnbench.tunnels.settings import ADDRESS
from vpnbench.user import tell

_MOST_TRIES = 6
_PATIENCE_S = 4
_NAME_THE_SERVER = "name the machine at its far end with CONF_SERVER, or the target's `server`"


@dataclass(frozen=True)
class FarEnd:
    target: Target
    spoke: Node
    server: Node
    setting: str  # How the user gives the address.
    obstacle: Callable[[IPv4Address], str]  # Says why the tunnel cannot carry an address.

    def reachable(self) -> list[IPv4Address]:
        return [one.ip for one in addresses(self.server) if not (one.ip.is_loopback or self.obstacle(one.ip))]

    def candidates(self, outside: str = "") -> list[IPv4Address]:
        """Refuse where there is none."""
        name = self.target.name
        if not ADDRESS.of(self.target):
            if found := [address for address in self.reachable() if str(address) != outside]:
                return found
            raise UnreachableError(
                f"{name}: the {self.server.name} has no address that this tunnel can reach.",
                f"Start the tunnel's server there, or {_NAME_THE_SERVER}. {self._asking}.",
            )
        given = IPv4Address(ADDRESS.of(self.target))
        if why := self.obstacle(given):
            raise RefusalError(f"{name}: {given} cannot be the far end, since {why}.", f"{self._asking}.")
        if given not in self.reachable():
            raise UnreachableError(
                f"{name}: the {self.server.name} does not have the address {given}, to serve the trials at.",
                f"Check the address, or {_NAME_THE_SERVER}.",
            )
        return [given]

    def find(self, candidates: Sequence[IPv4Address], interface: str, is_routed: bool) -> str:
        """The first that answers, starting with the nearest to the interface's own address."""
        if given := ADDRESS.of(self.target):
            return str(given)
        own = next((int(one.ip) for one in addresses(self.spoke, interface)), 0)
        tries = [str(one) for one in sorted(candidates, key=lambda one: int(one) ^ own)[:_MOST_TRIES]]
        for address in tries:
            with nullcontext() if is_routed else routed(self.spoke, address, interface):
                if round_trip_s(self.spoke, address, SMALL_PACKET, _PATIENCE_S) is not None:
                    tell(f"{self.target.name}: the far end is {address}, on the {self.server.name}.")
                    return address
        raise TrialError(
            f"{self.target.name} is up, but no address of the {self.server.name} answers a ping through it "
            f"(tried {', '.join(tries)}). {self._asking}, and {_NAME_THE_SERVER}"
        )

    @property
    def _asking(self) -> str:
        return f"Give the far end's address inside the tunnel with {self.setting}, or the target's `address`"


@contextmanager
def as_failed_trial() -> Iterator[None]:
    """What passed before the run and fails in it costs one target's trials, and not the run."""
    try:
        yield
    except RefusalError as refusal:
        if type(refusal) not in (RefusalError, UnreachableError):
            raise
        raise TrialError(f"{refusal.cause} {refusal.remedy}".rstrip(". ")) from None


@contextmanager
def routed(spoke: Node, address: str, interface: str) -> Iterator[None]:
    route = (f"{address}/32", "dev", interface)
    with spoke.undoing("ip", "route", "delete", *route):
        # It is there already where the address is the interface's peer.
        spoke.attempt("ip", "route", "add", *route)
        yield


def routing_obstacle(target: Target, spoke: Node, endpoints: Collection[str]) -> Callable[[IPv4Address], str]:
    """Say why a route into a tunnel, which is not up yet, would cut the spoke off from an address."""
    own, default = addresses(spoke), default_route(spoke)
    connected = re.findall(r"\d+(?:\.\d+){3}", spoke.run("ss", "-Hnt", "state", "established"))
    in_use = {*connected, *(str(one.ip) for one in own), default.gateway if default else None}

    def obstacle(address: IPv4Address) -> str:
        if str(address) in endpoints:
            return "it is the server's address outside the tunnel"
        if str(address) in in_use:
            return "the spoke has it, or is using it outside the tunnel"
        is_neighbour = any(address in one.network for one in own)
        return "it is in the spoke's own network" if is_neighbour and not ADDRESS.of(target) else ""

    return obstacle
