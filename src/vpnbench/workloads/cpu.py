"""`cpu`: one TCP stream at a rate that every target can carry, so that their CPU use can be compared."""

from collections.abc import Sequence
from statistics import median_high

from vpnbench.errors import TrialError
from vpnbench.model.formulas.settling import PACED
from vpnbench.model.metrics import CPU_COST, Metric
from vpnbench.workloads.keys import RATE, TIMES
from vpnbench.workloads.load import Headline, Measurement
from vpnbench.workloads.tools.stream import is_paced_by_kernel
from vpnbench.workloads.tools.streaming import Streaming

_LEAST_DELIVERED, _LEAST_AFTER_STALL = 0.95, 0.6


class Cpu(Streaming):
    kind = "cpu"
    keys = (*TIMES, RATE)
    metrics = (
        Metric(
            "other_cpu_s_per_gb", "CPU-s/GB", None, "The part of `host_cpu_s_per_gb` that other programs used"
        ),
    )
    headline = Headline((CPU_COST,), place=6, topic="CPU cost")
    share_of_link = 0.5
    least_times = PACED
    needs_fixed_rate = True
    needs_hosts_alone = True
    can_be_sliced = True

    def start(self) -> float:
        if not self.fixed_rate_mbps:
            raise TrialError("no target passed the pilot, so there is no rate to send at")
        self._rate_mbps = self.fixed_rate_mbps
        return self._begin(self._rate_mbps)

    def mark_middle(self) -> None:
        if self._stream.has_slow_repairs:
            self._stream.look_at_socket()

    def finish(self) -> Measurement:
        measured = self._stream.measure()
        # The kernel's pacing never makes up for a stall. On a long path, that may take until past the window.
        # So may a loss that TCP waits out, since a slice is no longer than that wait.
        has_waited = self.is_sliced and measured.metrics.get("retransmits", 0) > 0
        can_catch_up = not (
            self._stream.has_slow_repairs or has_waited or is_paced_by_kernel(self.path.spoke)
        )
        delivered = measured.metrics["throughput_mbps"]
        if not _has_carried(self._rate_mbps, delivered, [] if can_catch_up else measured.steps_mbps()):
            measured.fault = (
                f"delivered {delivered:.4g} of {self._rate_mbps:.4g} Mbit/s, under {_LEAST_DELIVERED:.0%}"
            )
            measured.missing_s = self.workload.duration * (1 - delivered / self._rate_mbps)
        return measured


def _has_carried(rate: float, mean: float, steps: Sequence[float]) -> bool:
    """The median step may stand in for a mean that one stall has lowered."""
    if steps and mean >= _LEAST_AFTER_STALL * rate:
        mean = max(mean, median_high(steps))
    return mean >= _LEAST_DELIVERED * rate
