"""`endurance`: one stretch of TCP at a modest rate, watched for stalls, rekeys and reconnects."""

import time
from collections import Counter
from itertools import groupby, pairwise

from vpnbench.model.metrics import Metric
from vpnbench.model.plan import Workload
from vpnbench.model.trial import RECONNECTS
from vpnbench.workloads.keys import RATE, TIMES
from vpnbench.workloads.load import Headline, Measurement
from vpnbench.workloads.tcp import TcpUp

_USUAL_RATE_MBPS = 5
_STALL_SHARE = 0.1
# A VPN may tell only its latest handshake, and shake hands every two minutes.
_LOOK_EVERY_S = 30


class Endurance(TcpUp):
    kind = "endurance"
    keys = (*TIMES, RATE)
    metrics = (
        Metric(
            "stalls", "stalls", "lower", "Spells with under a tenth of the rate arriving, in `endurance`", 0.5
        ),
        Metric(
            "stalled_s", "s", "lower", "Their length together", 0.5, label="Time stalled", heading="stalled s"
        ),
        Metric("rekeys", "rekeys", None, "New keys in a standing session, since the trial before"),
        Metric(
            "reconnects",
            "sessions",
            "lower",
            "New sessions since the trial before, where the VPN has sessions",
            0.5,
        ),
    )
    headline = Headline(
        ("stalled_s", "rtt_mean_ms", "rtt_p99_ms", "hub_memory_mb"),
        columns=("throughput_mbps", "rtt_mean_ms", "stalled_s", "hub_memory_mb"),
    )

    @classmethod
    def rate_of(cls, workload: Workload) -> float:
        return workload.rate_mbps or _USUAL_RATE_MBPS

    def start(self) -> float:
        self._sessions = Counter[str]()
        self._look()
        return super().start()

    def check(self) -> None:
        super().check()
        if time.monotonic() - self._looked > _LOOK_EVERY_S:
            self._look()

    def _look(self) -> None:
        self._sessions.update(self.path.controls.new_sessions())
        self._looked = time.monotonic()

    def finish(self) -> Measurement:
        measured, least = super().finish(), _STALL_SHARE * self.rate_of(self.workload)
        self._look()
        steps = [s for s in measured.series if s.metric == "throughput_mbps" and s.t > self.workload.step / 2]
        is_stalled = [(step.value or 0) < least for step in steps]
        lengths = (end - start for start, end in pairwise([0, *(step.t for step in steps)]))
        measured.metrics |= self._sessions
        measured.details[RECONNECTS] = self._sessions[RECONNECTS]
        measured.metrics["stalls"] = sum(stalled for stalled, _ in groupby(is_stalled))
        measured.metrics["stalled_s"] = sum(
            s for s, stalled in zip(lengths, is_stalled, strict=True) if stalled
        )
        return measured
