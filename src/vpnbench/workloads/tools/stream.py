"""TCP through the warm-up and the measured duration, as its receiver saw it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from vpnbench.errors import SkipError, TrialError
from vpnbench.model.plan import Workload
from vpnbench.model.trial import Sample
from vpnbench.model.units import BITS_PER_MBIT
from vpnbench.nodes.node import Node
from vpnbench.workloads.keys import CONGESTION, STREAMS, WINDOW
from vpnbench.workloads.load import Direction, Measurement, Path, sample
from vpnbench.workloads.tools.iperf3_report import Interval, Report, mean_mbps
from vpnbench.workloads.tools.looks import Looks
from vpnbench.workloads.tools.transfer import Spawn, TimedTransfer, iperf3_version

_BLOCK_RANGE = (1024, 128 * 1024)
# Out of step with every usual kernel tick: Linux samples CPU use there, and must not always hit a burst.
_BLOCK_S = 0.004637
# These keep a whole core busy between paced writes, which would hide the VPN's cost.
_SPINNING_VERSIONS = ((3, 16), (3, 17))
_FIRST_WITH_BIDIR = (3, 7)
DIRECTION_FLAGS = {"up": (), "down": ("--reverse",), "both": ("--bidir",)}


class Stream(TimedTransfer):
    def __init__(
        self,
        path: Path,
        spawn: Spawn,
        workload: Workload,
        direction: Direction,
        rate_mbps: float | None = None,
        tail_s: float = 0,
    ) -> None:
        """With a tail it is one of several: it is held until all are ready, and goes on past its window."""
        self._workload, self._direction, self._may_starve = workload, direction, bool(tail_s)
        options: list[str | int] = [*DIRECTION_FLAGS[direction]]
        if direction == "both":
            if min(map(iperf3_version, (path.hub, path.spoke))) < _FIRST_WITH_BIDIR:
                raise SkipError("both directions at once need iperf3 3.7 or later at both ends")
            path = replace(path, most_bytes=path.most_bytes and path.most_bytes // 2)
        given = {
            "--parallel": STREAMS.of(workload),
            "--congestion": CONGESTION.of(workload),
            "--window": WINDOW.of(workload),
        }
        options += (word for flag, value in given.items() if value for word in (flag, value))
        rate_bps = rate_mbps and rate_mbps * BITS_PER_MBIT
        if rate_bps:
            options += _pacing(path.hub if direction == "down" else path.spoke, round(rate_bps))
        if expected_bps := rate_bps or path.limit_bps:
            # The receiver counts whole blocks, so on a slow link large ones would blur each interval.
            block = round(expected_bps / 8 * _BLOCK_S / (STREAMS.of(workload) or 1))
            options += ["--length", min(max(block, _BLOCK_RANGE[0]), _BLOCK_RANGE[1])]
        super().__init__(
            path,
            spawn,
            workload.step,
            workload.seconds + tail_s,
            *options,
            is_held=bool(tail_s),
            streams=(STREAMS.of(workload) or 1) * (1 + (direction == "both")),
        )
        self._looks = Looks(path, direction, has_edges=self.has_slow_repairs and direction != "both")

    def check(self) -> None:
        try:
            super().check()
        except TrialError as fault:
            raise self._explained(fault) from None

    def mark_edge(self) -> None:
        self._looks.at_edge()

    def look_at_socket(self) -> None:
        self._looks.take()

    def measure(self) -> Measurement:
        """Believe the receiver. The warm-up is cut here, as iperf3's --omit loses the bytes that it omits."""
        add_looks = self._looks.ask()
        try:
            client, server = self.reports()
        except TrialError as fault:
            raise self._explained(fault) from None
        used = client.congestion_control or server.congestion_control
        self.confirm_congestion(used)
        spoke, hub = self._path.spoke, self._path.hub
        if self._direction == "both":
            measured = _both_ways(
                self._one_way(client.one_way(sending=True), spoke, server.one_way(sending=False), hub),
                self._one_way(server.one_way(sending=True), hub, client.one_way(sending=False), spoke),
            )
        elif self._direction == "up":
            measured = self._one_way(client, spoke, server, hub)
        else:
            measured = self._one_way(server, hub, client, spoke)
        add_looks(measured, self._workload.duration)
        measured.details |= {
            "iperf3_client": client.version,
            "iperf3_server": server.version,
            "congestion_control": used,
        }
        return measured

    def confirm_congestion(self, used: str) -> None:
        if CONGESTION.of(self._workload) and used and used != CONGESTION.of(self._workload):
            raise SkipError(f"the sender used {used}, and not {CONGESTION.of(self._workload)}")

    def _explained(self, fault: TrialError) -> TrialError:
        if "TCP_CONGESTION" not in str(fault):
            return fault
        name = CONGESTION.of(self._workload)
        return SkipError(f"the kernel does not offer {name} here; run `modprobe tcp_{name}`, and run as root")

    def _one_way(self, sender: Report, source: Node, receiver: Report, sink: Node) -> Measurement:
        workload = self._workload
        arrived = in_window(receiver, workload, self._may_starve)
        # A sliver of an interval, after a late timer, can show any rate.
        whole = [interval for interval in arrived if interval.seconds >= workload.step / 2] or arrived
        metrics = {
            "throughput_mbps": mean_mbps(arrived),
            "throughput_peak_mbps": max(mean_mbps(arrived), *(interval.mbps for interval in whole)),
            "received_bytes": sum(interval.bytes for interval in arrived),
        }
        sent = sender.between(workload.warmup, workload.seconds)
        if retransmits := [interval.retransmits for interval in sent if interval.retransmits is not None]:
            metrics["retransmits"] = sum(retransmits)
        series = [
            *samples(receiver, workload, "throughput_mbps", lambda interval: interval.mbps, sink, source),
            *samples(sender, workload, "retransmits", lambda interval: interval.retransmits, source, sink),
        ]
        return Measurement(metrics, series, [receiver.received_bytes])


def in_window(receiver: Report, workload: Workload, may_be_empty: bool = False) -> Sequence[Interval]:
    arrived = receiver.between(workload.warmup, workload.seconds)
    covered = sum(interval.seconds for interval in arrived)
    if covered < workload.duration - workload.step:
        raise TrialError(f"the receiver's report covers {covered:.1f} s of {workload.duration:g} s")
    if not may_be_empty and not any(interval.bytes for interval in arrived):
        raise TrialError("nothing arrived in the measured duration")
    return arrived


def samples(
    report: Report,
    workload: Workload,
    metric: str,
    value: Callable[[Interval], float | None],
    node: Node,
    peer: Node,
) -> Iterable[Sample]:
    return (
        sample(i.end - workload.warmup, metric, value(i), node, peer)
        for i in report.between(0, workload.seconds)
    )


def _both_ways(up: Measurement, down: Measurement) -> Measurement:
    """The two directions peak at different times, so their peaks have no sum."""
    names = [name for name in up.metrics if name in down.metrics and name != "throughput_peak_mbps"]
    metrics = {name: up.metrics[name] + down.metrics[name] for name in names}
    metrics |= {"up_mbps": up.metrics["throughput_mbps"], "down_mbps": down.metrics["throughput_mbps"]}
    return Measurement(metrics, up.series + down.series, [up.received_bytes[0] + down.received_bytes[0]])


def is_paced_by_kernel(sender: Node) -> bool:
    """iperf3's own pacing makes up for a late timer, and the kernel's does not."""
    return iperf3_version(sender) in _SPINNING_VERSIONS


def _pacing(sender: Node, rate_bps: int) -> list[str | int]:
    if is_paced_by_kernel(sender):
        return ["--fq-rate", rate_bps]
    return ["--bitrate", rate_bps, "--pacing-timer", round(_BLOCK_S * 1e6)]
