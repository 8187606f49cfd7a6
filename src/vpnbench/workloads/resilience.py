"""`connect`, `recover` and `rekey`: how long a tunnel takes to carry packets, at first and after an event."""

import time
from typing import Literal

from pydantic import JsonValue

from vpnbench.errors import SkipError, TrialError
from vpnbench.model.keys import Key, seconds, word
from vpnbench.model.metrics import Metric
from vpnbench.model.plan import Workload
from vpnbench.nodes.node import WALL_CLOCK, read_time
from vpnbench.workloads.load import Headline
from vpnbench.workloads.pinging import GAP_METRICS, Pinged, Pings, Reply, gaps

_PATIENCE_S = 180
_USUAL_OUTAGE_S = 5
_LONGEST_KEY_S = 300
_POLL_S = 0.5
_AROUND_REKEY_S = 2
_EVENT = word("event", Literal["outage", "restart", "roam"])
_OUTAGE = Key("outage", seconds(1, 300))
_TOPIC = "Connecting and recovering"


def _first_after(pings: Pings, when: float) -> Reply:
    if not (reply := pings.first_after(when, _PATIENCE_S)):
        raise TrialError(f"nothing got through in {_PATIENCE_S} s")
    return reply


def _event(workload: Workload) -> str:
    return _EVENT.of(workload) or "outage"


def _outage_s(workload: Workload) -> float:
    return _OUTAGE.of(workload) or _USUAL_OUTAGE_S


class Connect(Pinged):
    kind = "connect"
    metrics = (
        Metric(
            "connect_ms",
            "ms",
            "lower",
            "From the spoke's dialling to the first reply",
            label="Time to connect",
            heading="ms",
        ),
    )
    headline = Headline(("connect_ms",), topic=_TOPIC, plan="resilience")

    def _measure(self) -> dict[str, float]:
        pings = Pings(self.path, self.spawn)
        dialled = self.path.controls.redial()
        return {"connect_ms": 1000 * (_first_after(pings, dialled).arrived - dialled)}


class Recover(Pinged):
    kind = "recover"
    keys = (_EVENT, _OUTAGE)
    metrics = (
        Metric(
            "recover_ms",
            "ms",
            "lower",
            "From an event's end to the first reply",
            25,
            label="Time to recover",
            heading="ms",
        ),
        *GAP_METRICS,
    )
    headline = Headline(("recover_ms", "lost_packets"), topic=_TOPIC, plan="resilience")

    @classmethod
    def fault_in(cls, workload: Workload) -> str:
        if _OUTAGE.of(workload) and (event := _event(workload)) != "outage":
            return f"`outage` is the length of an outage, and this event is a {event}."
        return ""

    @classmethod
    def disturbance(cls, workload: Workload) -> Literal["cut", "roam"] | None:
        event = _event(workload)
        return "cut" if event == "outage" else "roam" if event == "roam" else None

    @classmethod
    def parameters(cls, workload: Workload) -> dict[str, JsonValue]:
        if _event(workload) == "outage":
            return {"event": "outage", "outage": _outage_s(workload)}
        return {"event": _event(workload)}

    @classmethod
    def expected_seconds(cls, workload: Workload) -> float:
        return {"restart": 20, "roam": 2}.get(_event(workload), _outage_s(workload) + 2)

    def _measure(self) -> dict[str, float]:
        pings, controls = Pings(self.path, self.spawn), self.path.controls
        if _event(self.workload) == "restart":
            ended = controls.restart_hub()
        elif _event(self.workload) == "roam":
            ended = controls.move_spoke()
        else:
            ended = controls.cut_link(_outage_s(self.workload))
        first = _first_after(pings, ended)
        metrics = {"recover_ms": 1000 * (first.arrived - ended), **gaps(pings.replies())}
        if _event(self.workload) == "roam":
            controls.settle_after_move()
        return metrics


class Rekey(Pinged):
    """It waits for the VPN's own rekey, since a forced one may take another way through the code."""

    kind = "rekey"
    metrics = GAP_METRICS
    headline = Headline(("lost_packets", "outage_ms"))

    @classmethod
    def expected_seconds(cls, workload: Workload) -> float:
        return 45

    def _measure(self) -> dict[str, float]:
        controls = self.path.controls
        if not (lifetime_s := controls.rekey_s) or lifetime_s > _LONGEST_KEY_S:
            raise SkipError(
                f"it has no key that lasts {_LONGEST_KEY_S} s or less; some VPNs take `rekey` for that"
            )
        pings, deadline = Pings(self.path, self.spawn), time.monotonic() + lifetime_s + 60
        controls.new_sessions()
        while not controls.new_sessions().get("rekeys"):
            if time.monotonic() > deadline:
                raise TrialError(f"there was no rekey in {lifetime_s + 60} s")
            time.sleep(_POLL_S)
        seen = read_time(self.path.spoke.run(*WALL_CLOCK))
        _first_after(pings, seen + _AROUND_REKEY_S)
        replies = pings.replies()
        # From the last reply before that stretch, so that a gap which began earlier counts whole.
        earlier = sum(reply.sent < seen - _AROUND_REKEY_S for reply in replies)
        return gaps(replies[max(earlier - 1, 0) :])
