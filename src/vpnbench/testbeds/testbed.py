"""A hub and its spokes, set up and torn down as one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import ClassVar, NoReturn, Self

from vpnbench.errors import RefusalError
from vpnbench.model.link import Link
from vpnbench.model.plan import DIRECT_TARGET, Plan, Target
from vpnbench.model.run import Condition, HostFacts
from vpnbench.nodes.node import End
from vpnbench.testbeds.branch import Branch
from vpnbench.tunnels.wiring import Wiring
from vpnbench.workloads.catalog import WORKLOADS


@dataclass(frozen=True)
class Demands:
    """What a plan asks of a testbed, beyond one hub and one spoke on the link as it is."""

    peers: int = 1
    shapes: bool = False
    cuts: bool = False
    roams: bool = False
    has_sites: bool = False

    @classmethod
    def of(cls, plan: Plan) -> "Demands":
        events = {WORKLOADS[workload.kind].disturbance(workload) for workload in plan.workloads}
        return cls(
            peers=max(workload.peers or 1 for workload in plan.workloads),
            shapes=not all(link.is_plain or link.is_ipv6 for link in plan.links),
            cuts="cut" in events,
            roams="roam" in events,
            has_sites=plan.has_sites,
        )

    def outgrow(self, machines: int) -> bool:
        """Whether the spokes must be namespaces of our own, and not these machines themselves."""
        return self.cuts or self.roams or self.peers > machines


class Testbed(ABC):
    name: ClassVar[str]
    has_firewalls = False  # Whether anything that vpnbench did not make stands between spoke and hub.
    has_port_for_each = False  # Whether two targets of one VPN can be up at the same time.

    def __init__(self, demands: Demands) -> None:
        self._demands = demands
        self.branches: list[Branch] = []
        self.conditions: dict[Condition, str] = {}
        self._made = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as self._made:
            self._build()
            self._made = self._made.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._made.close()

    @abstractmethod
    def _build(self) -> None:
        """Open the nodes and connect them. Register all that is made in `_made`."""

    @abstractmethod
    def facts(self) -> list[HostFacts]: ...

    @abstractmethod
    def ends(self, target: Target) -> tuple[End, ...]:
        """Where a target runs, the hub first. Raises TrialError if a machine has no way to run it."""

    @abstractmethod
    def check_link(self, link: Link) -> None:
        """Refuse a link that this testbed cannot make."""

    @abstractmethod
    def wire(self, target: Target, link: Link, peers: int = 1, lane: int = 0) -> Wiring:
        """Put the link in place for a target, and say where its tunnel runs. Tunnels that are up at
        the same time take different lanes, and so different addresses and ports."""

    def obstacle(self, target: Target) -> str:
        """Say why its trials here would not be what their name says."""
        return ""

    def admit(self, vpn: str, addresses: Iterable[str]) -> None:
        """Let these reach a VPN's port on the hub, where others could dial it too."""
        return

    def exits(self) -> list[End]:
        """The interfaces that all the spokes' traffic crosses."""
        return [self.ends(DIRECT_TARGET)[1]]

    def spare_ports(self, vpn: str) -> dict[int, int]:
        """Those that a VPN's hub listens on and no spoke of ours dials, each with its published port."""
        return {}

    def _refuse_users_tunnel(self, target: Target) -> NoReturn:
        raise RefusalError(
            f"target {target.name!r} is a tunnel of your own, and no machine was named that has it.",
            "Name that machine with --spoke.",
        )
