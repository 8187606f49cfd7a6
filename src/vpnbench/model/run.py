"""One execution of a plan."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto
from typing import Any

from pydantic import Field, model_validator

from vpnbench.model.base import Record
from vpnbench.model.line import Sustained
from vpnbench.model.link import Link
from vpnbench.model.plan import Plan
from vpnbench.model.trial import Trial

FORMAT_VERSION = 1
ALPHA = 0.05  # The risk that an interval misses, or that a verdict is false.
# At AWS, Azure and Google.
_BURSTABLE = re.compile(r"t[1-4][a-z]?\.|Standard_B|e2-(micro|small|medium)|f1-micro|g1-small")


class Condition(StrEnum):
    """Something about a testbed that colours every result."""

    DESKTOP_ENGINE = auto()
    USERLAND_PROXY = auto()
    INSIDE_A_TUNNEL = auto()
    SPOKE_IN_NAMESPACE = auto()


class HostFacts(Record):
    """The machine under one node. Nodes with one boot id share their CPUs."""

    node: str
    boot_id: str
    system: str
    kernel: str
    architecture: str
    cpu_model: str
    cores: int
    cpu_flags: list[str]
    memory_mb: int
    hypervisor: str
    governor: str
    cgroup_version: int
    congestion_control: str
    instance_type: str = ""
    pinned_to: list[int] = Field(default_factory=list)
    versions: dict[str, str] = Field(default_factory=dict)

    @property
    def is_burstable(self) -> bool:
        return bool(_BURSTABLE.match(self.instance_type))


def shared_host(hosts: Sequence[HostFacts]) -> HostFacts | None:
    """The machine that ran both ends, if one did."""
    spokes = {host.boot_id for host in hosts if host.node == "spoke"}
    return next((host for host in hosts if host.node == "hub" and host.boot_id in spokes), None)


class MarkerProof(Record):
    """What a capture of the link showed while a known marker crossed it."""

    target: str
    link: str
    arrived: bool
    captured_packets: int
    tunnel_packets: int | None  # None for a user's own tunnel, whose packets cannot be told from others.
    marker_on_link: bool
    fault: str = ""
    is_black_hole: bool = False  # That is the fault: TCP's full-size packets vanish between the sites.

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any) -> Any:
        """A stored run may lack that field, and then has these words in its place."""
        is_said = isinstance(stored, dict) and str(stored.get("fault")).startswith("MTU black hole: TCP")
        return {"is_black_hole": True, **stored} if is_said else stored


class Pilot(Record):
    """A short TCP transfer over each target, which sets the rate of the `cpu` workload on one link."""

    link: str
    throughput_mbps: dict[str, float]
    cpu_rate_mbps: float | None


class SeveralStreams(Record):
    """What a long link gives to many TCP streams at once, which shows whether one of them fills it."""

    link: str
    target: str
    kind: str
    streams: int
    throughput_mbps: float


class Precision(Record):
    """`--precision`: the run stops at the first look that finds its intervals this narrow."""

    share: float
    least_rounds: int = Field(alias="pilot_rounds")
    budget_s: float
    needed_rounds: int | None = None  # As the latest look estimated them.
    needed_for: str = ""  # What needs the most.


class Look(Record):
    """A round after which a run may end. Each is a chance to err, so they share ALPHA among them."""

    round: int
    risk: float


class RunInfo(Record):
    format_version: int = FORMAT_VERSION
    run_id: str
    vpnbench_version: str
    started: datetime
    resumed: list[datetime] = Field(default_factory=list)
    extended_from: list[int] = Field(default_factory=list)  # The rounds that it had, each time it got more.
    looks: list[Look] = Field(default_factory=list)  # Empty where there is only the one at the end.
    finished: datetime | None = None
    command: list[str]
    testbed: str
    site_name: str = ""  # Tells this place's runs from others' in Elasticsearch.
    machines: dict[str, str] = Field(default_factory=dict, alias="site")  # The settings that reach them.
    conditions: dict[Condition, str] = Field(default_factory=dict)
    plan: Plan
    precision: Precision | None = None
    question: dict[str, str] = Field(default_factory=dict)  # The text of --need, --weights and so on.
    hosts: list[HostFacts] = Field(default_factory=list)
    round_trips_s: dict[str, float] = Field(default_factory=dict)  # By link.
    pilots: list[Pilot] = Field(default_factory=list)
    several_streams: list[SeveralStreams] = Field(default_factory=list)
    sustained: list[Sustained] = Field(default_factory=list)
    proofs: list[MarkerProof] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any) -> Any:
        """A stored run that was extended may lack its looks, each of which then took the whole risk."""
        if isinstance(stored, dict) and "looks" not in stored and stored.get("extended_from"):
            rounds = {*stored["extended_from"], Plan.model_validate(stored.get("plan")).rounds} - {1}
            return stored | {"looks": [Look(round=number, risk=ALPHA) for number in sorted(rounds)]}
        return stored

    @property
    def _spent_risk(self) -> float:
        return round(sum(look.risk for look in self.looks), 4)

    @property
    def risk(self) -> float:
        """That its intervals miss, at whichever look it ends. Only extending a run can raise it."""
        return min(max(self._spent_risk, ALPHA), 1)

    @property
    def is_on_a_line(self) -> bool:
        """Between two machines, and not within one."""
        return "spoke" in self.machines

    @property
    def is_settled_early(self) -> bool:
        """It left some of its risk, and so some of its looks, untaken."""
        is_plain = self.looks and not (self.precision or self.extended_from)
        return bool(is_plain) and self._spent_risk < ALPHA

    def has_looks_after(self, number: int) -> bool:
        """So its plan's rounds are only the most that it will make."""
        return any(look.round > number for look in self.looks)

    def sustained_on(self, link: Link, direction: str) -> Sustained | None:
        return next(
            (one for one in self.sustained if (one.link, one.direction) == (link.name, direction)), None
        )

    @property
    def planned_trials(self) -> int:
        plan = self.plan
        return plan.rounds * len(plan.links) * len(plan.targets) * len(plan.workloads)


@dataclass(frozen=True)
class Run:
    info: RunInfo
    trials: list[Trial]

    @property
    def rounds_made(self) -> int:
        """The last may be unfinished."""
        return max((trial.round or 0 for trial in self.trials), default=0)
