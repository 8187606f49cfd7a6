"""`latency`: round trips over an idle path."""

from vpnbench.errors import TrialError
from vpnbench.model.formulas.settling import PROBES
from vpnbench.workloads.load import Headline, Load, Measurement
from vpnbench.workloads.tools.probing import Probing


class Latency(Load):
    kind = "latency"
    headline = Headline(
        ("rtt_p50_ms", "rtt_mean_ms", "rtt_p99_ms", "loss_pct"), place=5, topic="Idle latency"
    )
    direction = "down"  # The replies are what is received.
    share_of_link = 0
    least_times = PROBES
    is_of_pings = True
    can_be_sliced = True

    def start(self) -> float:
        self._probing = Probing(self.path, self.spawn, self.workload)
        self._probing.await_start()
        return 0

    def check(self) -> None:
        self._probing.check()

    def mark_edge(self) -> None:
        self._probing.mark_edge()

    def pause(self) -> None:
        self._probing.pause()

    def resume(self) -> None:
        self._probing.resume()

    def finish(self) -> Measurement:
        measured = self._probing.measure()
        if not self.path.answers_ping and not measured.metrics:
            measured.skip = f"{self.path.address} answers no ping"
        elif not measured.metrics:
            raise TrialError(f"{self.path.address} answered none of mtr's probes")
        return measured
