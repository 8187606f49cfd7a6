"""One workload, on one target, over one link, once."""

from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from vpnbench.model.base import Record
from vpnbench.model.plan import DIRECT, DataPlane
from vpnbench.model.topology import HOST_TO_HOST

# Keys of a trial's details.
ENDS_AT_ROUTER = "mtr_ends_at_router"
BURST, LASTED = "burst_s", "lasted_s"
PATH_RTT = "path_rtt_s"
CPU_BASELINE = "cpu_baseline"
COUNTERS_LAG = "link_counters_lag"
# On a long path: what the link carried, and the payload in that, counted at the same moments.
WIRE_BYTES, WIRE_PAYLOAD_BYTES = "wire_bytes", "wire_payload_bytes"
IGNORED_SETTINGS = "ignored_settings"  # For each, the nodes at which it had no effect.
RISK = "risk"  # Of the look that its round leads to, where a run has several.
RECONNECTS = "reconnects"  # Also in a trial that failed for it, and so has no metrics.
STALLED = "host_stall_s"  # In a trial that failed, where that explains it.
STALLED_IN_A_TABLE = "while a busy host stalled it"  # A table of trials has only the reason.
SENDER_LIMITED = "sender_limited"
TUNNEL_AGE = "tunnel_age_s"
UNPROVEN = "unproven"  # What nothing could show, where the gateways are the user's.

ENCRYPTED = "encrypted"  # A key of its settings, there only where it is false.

# How a mesh VPN reaches its peer.
DIRECT_PATH, RELAYED_PATH = "direct", "relay"

Status = Literal["ok", "failed", "skipped"]


class EndFacts(Record):
    """One end of a tunnel, as observed and not as asked for."""

    node: str
    data_plane: DataPlane
    implementation: str = ""
    version: str = ""
    cipher: str = ""
    mtu: int | None = None
    port: int | None = None
    path: str = ""  # Only of a VPN that has more than one.


class Evidence(Record):
    """Bytes over the whole trial, warm-up included, in the direction of the traffic."""

    received_bytes: int
    tunnel_bytes: int | None
    link_bytes: int | None
    forwarded_bytes: int | None = None  # Site to site: the lesser of what the gateways passed on.


class Sample(Record):
    """A point of a time series. `t` counts seconds from the end of the warm-up, on the controller's clock."""

    t: float
    metric: str
    value: float | None
    node: str
    host: str
    peer: str = ""


class Trial(Record):
    run_id: str
    trial_id: str
    round: int | None
    target: str
    vpn: str
    workload: str
    kind: str
    link: str
    topology: str = HOST_TO_HOST
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    status: Status
    reason: str = ""
    slices: int | None = None  # 1 is a whole trial. With more, the window also spans other targets' slices.
    started: datetime | None = None
    window_start: datetime | None = None
    window_end: datetime | None = None
    ends: list[EndFacts] = Field(default_factory=list)
    hosts: list[str] = Field(default_factory=list)  # Boot ids.
    tunnel_verified: bool | None = None
    checks: list[str] = Field(default_factory=list)  # The proofs that were possible, and passed.
    evidence: Evidence | None = None
    details: dict[str, JsonValue] = Field(default_factory=dict)
    metrics: dict[str, float] = Field(default_factory=dict)

    @property
    def is_direct(self) -> bool:
        return self.vpn == DIRECT

    @property
    def is_own_failure(self) -> bool:
        """It failed, and not for the host's noise."""
        return self.status == "failed" and STALLED not in self.details

    def number(self, parameter: str) -> float | None:
        value = self.parameters.get(parameter)
        return value if isinstance(value, int | float) else None

    def observed(self, fact: str) -> str:
        """One fact of the ends: once where they agree, else `hub/spoke`."""
        values = (getattr(end, fact) for end in self.ends)
        return "/".join(dict.fromkeys(str(value) for value in values if value))
