"""`connect`, `recover` and `rekey`: how long a tunnel takes to carry packets, at first and after an event."""

import time

from pydantic import JsonValue

from vpnbench.errors import SkipError, TrialError
from vpnbench.model.plan import Workload
from vpnbench.nodes.node import WALL_CLOCK
from vpnbench.workloads.pinging import Pinged, Pings, Reply, gaps

_PATIENCE_S = 180
_USUAL_OUTAGE_S = 5
_LONGEST_KEY_S = 300
_POLL_S = 0.5
_AROUND_REKEY_S = 2


def _first_after(pings: Pings, when: float) -> Reply:
    if not (reply := pings.first_after(when, _PATIENCE_S)):
        raise TrialError(f"nothing got through in {_PATIENCE_S} s")
    return reply


class Connect(Pinged):
    kind = "connect"

    def _measure(self) -> dict[str, float]:
        pings = Pings(self.path, self.spawn)
        dialled = self.path.controls.redial()
        return {"connect_ms": 1000 * (_first_after(pings, dialled).arrived - dialled)}


class Recover(Pinged):
    kind = "recover"
    keys = ("event", "outage")

    @classmethod
    def parameters(cls, workload: Workload) -> dict[str, JsonValue]:
        if workload.event in (None, "outage"):
            return {"event": "outage", "outage": workload.outage or _USUAL_OUTAGE_S}
        return {"event": workload.event}

    @classmethod
    def expected_seconds(cls, workload: Workload) -> float:
        return {"restart": 20, "roam": 2}.get(workload.event or "", (workload.outage or _USUAL_OUTAGE_S) + 2)

    def _measure(self) -> dict[str, float]:
        pings, controls = Pings(self.path, self.spawn), self.path.controls
        if self.workload.event == "restart":
            ended = controls.restart_hub()
        elif self.workload.event == "roam":
            ended = controls.move_spoke()
        else:
            ended = controls.cut_link(self.workload.outage or _USUAL_OUTAGE_S)
        first = _first_after(pings, ended)
        return {"recover_ms": 1000 * (first.arrived - ended), **gaps(pings.replies())}


class Rekey(Pinged):
    """It waits for the VPN's own rekey, since a forced one may take another way through the code."""

    kind = "rekey"

    @classmethod
    def expected_seconds(cls, workload: Workload) -> float:
        return 45

    def _measure(self) -> dict[str, float]:
        controls = self.path.controls
        if not (lifetime_s := controls.rekey_s) or lifetime_s > _LONGEST_KEY_S:
            raise SkipError(
                f"it has no key that lasts {_LONGEST_KEY_S} s or less; a target's `rekey` sets that"
            )
        pings, deadline = Pings(self.path, self.spawn), time.monotonic() + lifetime_s + 60
        controls.new_sessions()
        while not controls.new_sessions().get("rekeys"):
            if time.monotonic() > deadline:
                raise TrialError(f"there was no rekey in {lifetime_s + 60} s")
            time.sleep(_POLL_S)
        seen = float(self.path.spoke.run(*WALL_CLOCK))
        _first_after(pings, seen + _AROUND_REKEY_S)
        replies = pings.replies()
        # From the last reply before that stretch, so that a gap which began earlier counts whole.
        earlier = sum(reply.sent < seen - _AROUND_REKEY_S for reply in replies)
        return gaps(replies[max(earlier - 1, 0) :])
