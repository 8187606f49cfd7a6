"""`udp` at a set rate, `udp-flood` as fast as the sender goes, and `udp-max`, a search for the top rate."""

import math
from dataclasses import replace
from functools import cache
from statistics import fmean
from typing import ClassVar

from pydantic import JsonValue

from vpnbench.errors import CapReachedError, SkipError, TrialError
from vpnbench.hosts.ping import ip_header
from vpnbench.model.keys import Key
from vpnbench.model.metrics import Metric
from vpnbench.model.plan import Workload
from vpnbench.model.trial import SENDER_LIMITED
from vpnbench.model.units import BITS_PER_MBIT
from vpnbench.nodes.node import Node
from vpnbench.workloads.keys import RATE, SIZE, TIMES
from vpnbench.workloads.load import Headline, Load, Measurement, Path
from vpnbench.workloads.tools.iperf3_report import mean_mbps
from vpnbench.workloads.tools.stream import in_window, samples
from vpnbench.workloads.tools.transfer import Spawn, TimedTransfer

_USUAL_SIZE = 1400
_USUAL_RATE_MBPS = 50
_UDP_HEADER = 8
_LEAST_PAYLOAD = 16
_WANTED_BUFFER = 4 * 2**20
MOST_LOSS_PCT = 1
_FIRST_RATE_MBPS = 100
_RESOLUTION = 1.03
_MOST_STEPS = 14
_LEAST_SENT = 0.97
_HOLDING_S = 8
_TOPIC = "UDP traffic"
# SSH shares the path, and a node that hears nothing for 12 s ends its lease. So a long flood sends
# only a little more than survives.
_LONGEST_FULL_FLOOD_S, _SCOUTING_S, _FLOOD_FACTOR = 4, 1, 1.15


def _sizes(path: Path, workload: Workload) -> tuple[int, int]:
    """Of a packet, and of its payload."""
    size = SIZE.of(workload) or min(_USUAL_SIZE, path.mtu)
    return size, size - ip_header(path.address) - _UDP_HEADER


class _Datagrams(TimedTransfer):
    def __init__(self, path: Path, spawn: Spawn, workload: Workload, rate_mbps: float) -> None:
        self._workload, (self._size, self._payload) = workload, _sizes(path, workload)
        if self._size > path.mtu or self._payload < _LEAST_PAYLOAD:
            raise SkipError(f"packets of {self._size} bytes do not fit this path, whose MTU is {path.mtu}")
        options: list[str | int] = [
            "--udp",
            "--length",
            self._payload,
            "--bitrate",
            round(rate_mbps * BITS_PER_MBIT),
        ]
        # Or a short stall of iperf3's own would count as the path's loss.
        if buffer := min(map(_largest_buffer, (path.hub, path.spoke))):
            options += ["--window", buffer]
        super().__init__(path, spawn, workload.step, workload.seconds, *options)

    def measure(self) -> Measurement:
        (client, server), workload = self.reports(), self._workload
        arrived, sent = in_window(server, workload), in_window(client, workload)
        received_bytes = sum(interval.bytes for interval in arrived)
        # A packet that comes late is first counted lost, and then taken off again.
        lost = max(sum(interval.lost_packets or 0 for interval in arrived), 0)
        packets, whole_bytes = received_bytes / self._payload, server.received_bytes
        metrics = {
            "throughput_mbps": mean_mbps(arrived),
            "sent_mbps": mean_mbps(sent),
            "received_bytes": received_bytes,
            "packets_per_s": packets / sum(interval.seconds for interval in arrived),
            "loss_pct": 100 * lost / (lost + packets),
            "jitter_ms": fmean(interval.jitter_ms or 0 for interval in arrived if interval.bytes),
            "reordered_pct": 100 * server.out_of_order * self._payload / whole_bytes,
        }
        ends = (self._path.hub, self._path.spoke)
        series = [
            *samples(server, workload, "throughput_mbps", lambda interval: interval.mbps, *ends),
            *samples(server, workload, "lost_packets", lambda interval: interval.lost_packets, *ends),
        ]
        details: dict[str, JsonValue] = {"iperf3_client": client.version, "iperf3_server": server.version}
        return Measurement(metrics, series, [whole_bytes], details | {"packet_bytes": self._size})


@cache
def _largest_buffer(node: Node) -> int:
    """iperf3 refuses to run if it gets less than it asked for. Older kernels hide these from a namespace."""
    limits = (node.read(f"/proc/sys/net/core/{name}_max").strip() for name in ("rmem", "wmem"))
    return min(_WANTED_BUFFER, *(int(limit or 0) for limit in limits))


class UdpFlood(Load):
    kind = "udp-flood"
    protocol = "udp"
    keys: ClassVar[tuple[Key, ...]] = (*TIMES, SIZE)
    metrics = (
        Metric(
            "packets_per_s",
            "1/s",
            "higher",
            "UDP packets that arrived",
            label="Packets a second",
            heading="packets/s",
        ),
        Metric("reordered_pct", "%", "lower", "UDP packets that arrived after a later one", 0.1),
    )
    headline = Headline(("packets_per_s", "throughput_mbps"), topic=_TOPIC, plan="udp")
    overloads = True

    def start(self) -> float:
        path, rate_mbps = self.path, self.rate_of(self.workload)
        self._held_to: dict[str, JsonValue] = {}
        is_remote = path.spoke.channel.is_remote or path.hub.channel.is_remote
        if not rate_mbps and is_remote and self.workload.seconds > _LONGEST_FULL_FLOOD_S:
            scouted = self._scout()
            path = _less(path, scouted["sent_mbps"] * (_SCOUTING_S + 1))
            if scouted["sent_mbps"] > _FLOOD_FACTOR * scouted["throughput_mbps"]:
                rate_mbps = self._held_to["flood_held_to_mbps"] = _FLOOD_FACTOR * scouted["throughput_mbps"]
        self._transfer = _Datagrams(path, self.spawn, self.workload, rate_mbps or 0)
        return self._transfer.lead_s

    def _scout(self) -> dict[str, float]:
        """A short flood shows what survives."""
        short = self.workload.model_copy(update={"warmup": _SCOUTING_S / 2, "duration": _SCOUTING_S / 2})
        return _Datagrams(self.path, self.spawner("scout"), short, 0).measure().metrics

    def check(self) -> None:
        self._transfer.check()

    def finish(self) -> Measurement:
        measured = self._transfer.measure()
        measured.details |= self._held_to
        return measured


class Udp(UdpFlood):
    kind = "udp"
    keys = (*UdpFlood.keys, RATE)
    headline = Headline(
        ("throughput_mbps", "sent_mbps", "loss_pct", "jitter_ms"),
        columns=("throughput_mbps", "loss_pct", "jitter_ms"),
        place=4,
        topic=_TOPIC,
        plan="udp",
    )
    overloads = False

    @classmethod
    def rate_of(cls, workload: Workload) -> float:
        return workload.rate_mbps or _USUAL_RATE_MBPS


class UdpMax(Load):
    """Double or halve the rate until one passes and one fails, then close in between them.

    A policer lets a burst through, so a short try can pass at a rate that a long one would not."""

    kind = "udp-max"
    protocol = "udp"
    keys = UdpFlood.keys
    metrics = UdpFlood.metrics
    headline = Headline(("throughput_mbps",), topic=_TOPIC, plan="udp")
    is_timed = False
    needs_hosts_alone = True
    share_of_link = 0.7

    @classmethod
    def expected_seconds(cls, workload: Workload) -> float:
        return 10 * super().expected_seconds(workload)

    def finish(self) -> Measurement:
        self._tries: list[tuple[float, Measurement]] = []
        self._sent_mbit = 0.0
        passed, failed = self._search()
        measured = dict(self._tries)
        is_senders = failed not in measured or measured[failed].metrics["sent_mbps"] < _LEAST_SENT * failed
        is_senders &= passed < self._ceiling_mbps
        best = measured[passed]
        if not is_senders and (sustained := self._sustained_below(passed)):
            best = self._try(sustained)
        steps: list[JsonValue] = [
            {"rate_mbps": rate, **{name: one.metrics[name] for name in ("sent_mbps", "loss_pct")}}
            for rate, one in self._tries
        ]
        details: dict[str, JsonValue] = {**best.details, "search": steps, SENDER_LIMITED: is_senders}
        return Measurement(best.metrics, [], [sum(one.received_bytes[0] for _, one in self._tries)], details)

    @property
    def _ceiling_mbps(self) -> float:
        """Where the pilot has seen the line's burst end, which takes longer than any try."""
        (size, payload), path = _sizes(self.path, self.workload), self.path
        return (path.sustained_bps or math.inf) / BITS_PER_MBIT * payload / (size + path.added_bytes)

    def _search(self) -> tuple[float, float]:
        limit_bps = self.path.limit_bps
        rate = 0.7 * limit_bps / BITS_PER_MBIT if limit_bps else _FIRST_RATE_MBPS
        passed, failed = 0.0, math.inf
        while failed > passed * _RESOLUTION and len(self._tries) < _MOST_STEPS and rate > 0.1:
            if (rate := min(rate, self._ceiling_mbps)) == passed:
                break
            passed, failed = (rate, failed) if _passes(rate, self._try(rate)) else (passed, rate)
            rate = rate * 2 if failed == math.inf else math.sqrt(passed * failed) if passed else rate / 2
        if not passed:
            raise TrialError(f"no rate down to {failed:.2g} Mbit/s lost under {MOST_LOSS_PCT}%")
        return passed, failed

    def _sustained_below(self, passed: float) -> float | None:
        """Twice the rate uses up any allowance that the tries lived on, and what then arrives is sustained.

        Overload can also make a VPN deliver less. So the rate that passed gets a long try at once."""
        half = min(math.ceil(self.workload.seconds / 2), _LONGEST_FULL_FLOOD_S // 2)
        overloaded = self._try(2 * passed, warmup=half, duration=half)
        if (sustained := overloaded.metrics["throughput_mbps"]) >= _LEAST_SENT * passed:
            return None
        if _passes(passed, self._try(passed, warmup=_HOLDING_S, duration=half)):
            return None
        return sustained

    def _try(self, rate_mbps: float, **times: float) -> Measurement:
        workload, spawn = self.workload.model_copy(update=times), self.spawner(f"step-{len(self._tries) + 1}")
        measured = _Datagrams(_less(self.path, self._sent_mbit), spawn, workload, rate_mbps).measure()
        self._tries.append((rate_mbps, measured))
        self._sent_mbit += measured.metrics["sent_mbps"] * (workload.seconds + 1)
        return measured


def _less(path: Path, sent_mbit: float) -> Path:
    """With what is left of its cap."""
    if not path.most_bytes:
        return path
    if (left := round(path.most_bytes - sent_mbit * BITS_PER_MBIT / 8)) <= 0:
        raise CapReachedError("a search used up what was left, and is not kept")
    return replace(path, most_bytes=left)


def _passes(rate_mbps: float, measured: Measurement) -> bool:
    """By what arrived too: the receiver cannot count packets that are lost after the last one it got."""
    metrics = measured.metrics
    return metrics["loss_pct"] < MOST_LOSS_PCT and metrics["throughput_mbps"] >= _LEAST_SENT * rate_mbps
