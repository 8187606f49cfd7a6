"""What every workload provides. It knows an address, never a VPN."""

import math
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Protocol, Self

from pydantic import JsonValue

from vpnbench.errors import TrialError
from vpnbench.hosts.software.tools import Tool
from vpnbench.model.formulas.settling import LeastTimes
from vpnbench.model.keys import Key
from vpnbench.model.metrics import Metric
from vpnbench.model.plan import Workload
from vpnbench.model.trial import Sample
from vpnbench.nodes.node import Node, Process, wait_until
from vpnbench.workloads.keys import RATE, TIMES

Direction = Literal["up", "down", "both"]  # Up is from the spoke to the hub.
_EDGE_S = 0.05  # Half the shortest step: one that ends this early belongs to the warm-up.
_READY_TIMEOUT_S, _READY_ROUND_TRIPS = 10, 30
OFFICE_WORK = "Calls, web pages and file copies"


class Controls(Protocol):
    """What a workload may do to its path. Each action gives the time, by the spoke's machine, from which
    traffic could flow again, and raises SkipError where it cannot be done."""

    @property
    def rekey_s(self) -> int | None: ...

    def redial(self) -> float: ...

    def restart_hub(self) -> float: ...

    def cut_link(self, seconds: float) -> float: ...

    def move_spoke(self) -> float: ...

    def settle_after_move(self) -> None:
        """So that the next trial does not pay for this one."""

    def new_sessions(self) -> dict[str, float]:
        """`rekeys` and `reconnects` since the last call, where the VPN tells them."""


@dataclass(frozen=True)
class Path:
    """From a client to a server: on the spoke and the hub, or on the hosts behind them."""

    spoke: Node
    hub: Node
    address: str
    port: int
    listen_address: str
    listen_port: int
    rtt_s: float
    limit_bps: float | None  # The link's rate, where it is known.
    mtu: int
    controls: Controls
    link_end: Node  # The spoke itself, which has the link's interface and the tunnel's.
    more_spokes: tuple[Node, ...] = ()
    has_one_port: bool = False
    answers_ping: bool = True
    routers: int | None = None  # Between the ends, by a ping's reply.
    is_long: bool = False  # Its link is.
    link_interface: str = ""  # The spoke's.
    counters_lag: bool = False  # That interface's.
    device: str | None = None  # The tunnel's, on the spoke.
    sustained_bps: float | None = None  # Only of a line that was seen to be faster at first.
    added_bytes: int = 0  # To each packet, on the link.
    most_bytes: int | None = None  # The payload that a trial may send, under a cap.

    def sender(self, direction: Direction) -> tuple[Node, str]:
        """The node that sends, and the filter by which `ss` lists the trial's sockets there."""
        if direction == "down":
            return self.hub, f"sport = :{self.listen_port}"
        return self.spoke, f"dport = :{self.port}"


def sample(t: float, metric: str, value: float | None, node: Node, peer: Node | None = None) -> Sample:
    return Sample(
        t=t, metric=metric, value=value, node=node.name, host=node.boot_id, peer=peer.name if peer else ""
    )


@dataclass
class Measurement:
    metrics: dict[str, float]
    series: list[Sample]
    received_bytes: list[
        int
    ]  # By each spoke's traffic, over the whole trial: what its path must have carried.
    details: dict[str, JsonValue] = field(default_factory=dict)
    fault: str = ""  # Why it must not count, although it was measured.
    missing_s: float = 0  # Where it fell short of a rate: the sending time that it lacks.
    skip: str = ""  # Why this path cannot carry it.

    def steps_mbps(self) -> list[float]:
        """The throughput of each step or slice of the window."""
        return [s.value or 0 for s in self.series if s.metric == "throughput_mbps" and s.t > _EDGE_S]

    def add(self, other: "Measurement") -> None:
        self.metrics |= other.metrics
        self.series += other.series
        self.details |= other.details


@dataclass(frozen=True)
class Headline:
    """How a workload's results are shown."""

    metrics: tuple[str, ...] = ()  # Tested and charted by default. The first stands for the workload.
    columns: tuple[str, ...] = ()  # On the first screen, where that is more than the first.
    place: int = 100  # Among a run's workloads. Those with the same keep the plan's order.
    topic: str = ""  # What a report without it says was not measured.
    plan: str = ""  # The ready plan that measures that.


class Load(ABC):
    """One workload while it runs. Leaving its block ends its processes."""

    kind: ClassVar[str]
    keys: ClassVar[tuple[Key, ...]] = TIMES  # Those of a workload that it heeds.
    metrics: ClassVar[tuple[Metric, ...]] = ()  # Beyond the common ones.
    headline: ClassVar[Headline] = Headline()
    tools: ClassVar[tuple[Tool, ...]] = ()  # At both ends, beyond the common ones.

    direction: ClassVar[Direction] = "up"
    protocol: ClassVar[str] = "tcp"
    share_of_link: ClassVar[float] = 1  # For estimates of traffic.
    is_of_pings: ClassVar[bool] = False  # Over the bare link, they may end short of the hub.
    needs_fixed_rate: ClassVar[bool] = False
    needs_hosts_alone: ClassVar[bool] = False  # It cannot run in a plan with `together`.
    # One that is not has no window for the meter: all of it happens in `start` and `finish`.
    is_timed: ClassVar[bool] = True
    has_limit: ClassVar[bool] = (
        False  # Unless it is paced, something holds it back, and the report says what.
    )
    can_be_sliced: ClassVar[bool] = False  # It has `pause` and `resume`, and takes many pairs of edges.
    least_times: ClassVar[LeastTimes] = LeastTimes()
    overloads: ClassVar[bool] = False  # Its throughput is what survives, and ranks nobody.

    def __init_subclass__(cls) -> None:
        """A workload that starts from another may time its work in some other way."""
        cls.can_be_sliced = vars(cls).get("can_be_sliced", False)

    def __init__(
        self, workload: Workload, path: Path, fixed_rate_mbps: float | None = None, is_sliced: bool = False
    ) -> None:
        self.is_sliced = is_sliced
        self.workload = workload
        self.path = path
        self.fixed_rate_mbps = fixed_rate_mbps
        self.processes: dict[str, Process] = {}
        self.raw: dict[str, str] = {}
        self._made = ExitStack()
        self._folders: dict[Node, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._made:
            for name, process in self.processes.items():
                if process.node.channel.usable:
                    process.stop()
                    self.raw[name] = process.output()

    @classmethod
    def parameters(cls, workload: Workload) -> dict[str, JsonValue]:
        """What a trial stores. Analysis never pools trials that differ in these."""
        given = workload.model_dump(include={key.name for key in cls.keys} - {RATE.name}, exclude_none=True)
        rate = cls.rate_of(workload)
        return given | ({"rate_mbps": rate} if rate else {})

    @classmethod
    def fault_in(cls, workload: Workload) -> str:
        """Say why keys that are each valid do not go together."""
        return ""

    @classmethod
    def disturbance(cls, workload: Workload) -> Literal["cut", "roam"] | None:
        """What it does to the link, which the testbed must allow for."""
        return None

    @classmethod
    def keeps_its_path(cls) -> bool:
        """One that times a recovery may end on either path. Any other's figures would be of neither."""
        return cls.is_timed or not cls.is_of_pings

    @classmethod
    def rate_of(cls, workload: Workload) -> float | None:
        """In Mbit/s, for each spoke."""
        return workload.rate_mbps

    @classmethod
    def payload_bytes(cls, workload: Workload) -> int:
        """Where it sends so much however long that takes, beyond its `expected_seconds`."""
        return 0

    @classmethod
    def most_bytes(cls, workload: Workload) -> int | None:
        """The payload at which a trial ends, however fast the link is."""
        return cls.payload_bytes(workload) or (None if cls.share_of_link else 0)

    @classmethod
    def expected_seconds(cls, workload: Workload) -> float:
        return math.ceil(workload.seconds)

    @classmethod
    def flowing_seconds(cls, workload: Workload, rate_bps: float | None) -> float:
        """For an estimate, on a link of that rate."""
        return cls.expected_seconds(workload)

    @classmethod
    def enough_bytes(cls, workload: Workload, rate_bps: float) -> float | None:
        """For an estimate: the payload after which it ends early, on a link of that rate."""
        return None

    def spawn(self, output_name: str, node: Node, *argv: str | int) -> Process:
        self.processes[output_name] = self._made.enter_context(node.start(*argv))
        return self.processes[output_name]

    def spawner(self, prefix: str) -> Callable[..., Process]:
        """For one of several transfers, whose outputs are kept apart."""
        return lambda name, node, *argv: self.spawn(f"{prefix}-{name}", node, *argv)

    def folder_on(self, node: Node) -> str:
        """The trial's own, which goes with it."""
        if node not in self._folders:
            name = self._folders[node] = secrets.token_hex(4)
            self._made.enter_context(node.undoing("rm", "-rf", f"{node.folder}/{name}"))
            node.order("mkdir", f"{node.folder}/{name}")
        return f"{node.folder}/{self._folders[node]}"

    def put(self, node: Node, name: str, text: str) -> str:
        """Write a file into that folder, and give its path."""
        self.folder_on(node)
        return node.write(f"{self._folders[node]}/{name}", text)

    def await_ready(self, process: Process, is_ready: Callable[[], object], what: str) -> None:
        patience_s = _READY_TIMEOUT_S + _READY_ROUND_TRIPS * self.path.rtt_s
        has_settled = wait_until(lambda: is_ready() or process.status() is not None, patience_s)
        if not has_settled or process.status() is not None:
            said = " | ".join(process.output().splitlines()[-2:]) or "it said nothing"
            raise TrialError(f"{what} did not start on the {process.node.name}: {said}")

    def start(self) -> float:
        """Start the traffic, and give the seconds until it flows."""
        return 0

    def check(self) -> None:
        """Raise if the traffic has ended early."""
        return

    def mark_edge(self) -> None:
        """Called as the measured window opens, and as it closes."""
        return

    def round_trip_s(self) -> float:
        """With the queues as full as it keeps them, if it fills any."""
        return 0

    def pause(self) -> None:
        """End a turn. When this returns, nothing of the trial is on the path."""
        raise NotImplementedError

    def resume(self) -> None:
        raise NotImplementedError

    def mark_middle(self) -> None:
        return

    @abstractmethod
    def finish(self) -> Measurement: ...
