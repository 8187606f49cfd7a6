"""`call`: a voice-like stream both ways, alone or beside an upload, and how a listener would rate it."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from pydantic import JsonValue, StrictBool

from vpnbench.errors import TrialError
from vpnbench.hosts.network import endpoint, is_listening
from vpnbench.hosts.software.tools import Tool
from vpnbench.model.formulas import e_model
from vpnbench.model.formulas.round_trips import mean_change
from vpnbench.model.formulas.settling import BESIDE_AN_UPLOAD
from vpnbench.model.keys import Key
from vpnbench.model.metrics import Metric, Need, Weights
from vpnbench.model.plan import Workload
from vpnbench.model.units import parse_number
from vpnbench.nodes.node import WALL_CLOCK, read_time
from vpnbench.workloads.keys import TIMES
from vpnbench.workloads.load import OFFICE_WORK, Headline, Load, Measurement, sample
from vpnbench.workloads.tools.irtt_report import Exchange, read_conversation
from vpnbench.workloads.tools.stream import Stream

LOAD = Key("load", StrictBool, is_number=False)
# G.711 in RTP.
_INTERVAL_MS, _PAYLOAD_BYTES = 20, 172
_WIRE_MBPS = 0.11
_JITTER_BUFFER_MS = 40
_LONGEST_S = 600  # irtt keeps a kilobyte for each packet.
_OVERRUN_S = 120  # It is stopped once its window has been answered.
_LAST_REPLIES_S = 0.25
_OPENING_TRIES = 12


def _parse_mos(text: str) -> float:
    if not 1 <= (score := parse_number(text)) <= 5:
        raise ValueError(f"a MOS is from 1 to 5, not {text}; a good call has 4")
    return score


class Call(Load):
    kind = "call"
    keys = (*TIMES, LOAD)
    metrics = (
        Metric(
            "mos",
            "MOS",
            "higher",
            "A call's quality from 1 to 4.41, by the E-model, in its worse direction",
            0.1,
            role=kind,
            label="Call quality",
            heading="MOS",
            weights=Weights(0.5, 0.05, 0.7, 0.15),
            need=Need("mos", "call quality", _parse_mos),
        ),
        Metric("mouth_to_ear_ms", "ms", "lower", "The delay that the E-model was given", least_margin=5),
        *(
            metric
            for way, words in (("up", "from the spoke to the hub"), ("down", "from the hub to the spoke"))
            for metric in (
                Metric(f"loss_{way}_pct", "%", "lower", f"A call's packets lost {words}", 0.1),
                Metric(f"jitter_{way}_ms", "ms", "lower", f"Mean change of a call's one-way delay {words}"),
            )
        ),
        Metric(
            "late_pct",
            "%",
            "lower",
            "A call's packets that missed the jitter buffer, in the worse direction",
            0.1,
        ),
        Metric("load_mbps", "Mbit/s", "higher", "The upload beside a call"),
    )
    headline = Headline(("mos", "loss_pct", "jitter_ms"), place=7, topic=OFFICE_WORK, plan="office")
    tools = (Tool("irtt", "irtt", None, version_flag="version"),)
    protocol = "udp"
    least_times = BESIDE_AN_UPLOAD

    @classmethod
    def parameters(cls, workload: Workload) -> dict[str, JsonValue]:
        return {"warmup": workload.warmup, "duration": workload.duration, "load": bool(LOAD.of(workload))}

    @classmethod
    def rate_of(cls, workload: Workload) -> float | None:
        return None if LOAD.of(workload) else _WIRE_MBPS

    @classmethod
    def fault_in(cls, workload: Workload) -> str:
        is_long = workload.seconds > _LONGEST_S
        return f"a call lasts {_LONGEST_S} s at most; add rounds in place of time." if is_long else ""

    def start(self) -> float:
        path, self._edges = self.path, secrets.token_hex(4)
        self._result = f"{self.folder_on(path.spoke)}/call.json"
        listen = endpoint(path.listen_address, path.listen_port)
        server = self.spawn("irtt-server.txt", path.hub, "irtt", "server", "-b", listen, "-i", 0)
        self.await_ready(server, lambda: is_listening(path.hub, path.listen_port, "udp"), "irtt's server")
        stream = (
            "-i",
            f"{_INTERVAL_MS}ms",
            "-l",
            _PAYLOAD_BYTES,
            "-d",
            f"{self.workload.seconds + _OVERRUN_S}s",
        )
        tries = ",".join([f"{0.3 + 2 * path.rtt_s:.3f}s"] * _OPENING_TRIES)
        client = self._client = self.spawn(
            "irtt-client.txt",
            path.spoke,
            *("irtt", "client", "-q", *stream, f"--timeouts={tries}", "-o", self._result),
            endpoint(path.address, path.port),
        )
        self.await_ready(client, lambda: "[Connected]" in client.output(), "the call")
        self._upload = Stream(path, self.spawn, self.workload, "up") if LOAD.of(self.workload) else None
        return self._upload.lead_s if self._upload else 0

    def check(self) -> None:
        if self._upload:
            self._upload.check()

    def mark_edge(self) -> None:
        self.path.spoke.record(self._edges, *WALL_CLOCK)

    def finish(self) -> Measurement:
        spoke = self.path.spoke
        uploaded = self._upload.measure() if self._upload else None
        opened, closed = map(read_time, spoke.collect(self._edges))
        time.sleep(_LAST_REPLIES_S + 2 * self.path.rtt_s)
        self._client.stop()
        self.raw["irtt.json"] = spoke.read(self._result)
        conversation = read_conversation(self.raw["irtt.json"])
        window = [one for one in conversation.exchanges if opened <= one.sent_s < closed]
        series = [sample(one.sent_s - opened, "call_rtt_ms", one.rtt_ms, spoke) for one in window]
        arrived = _PAYLOAD_BYTES * sum(not one.lost for one in window)
        details: dict[str, JsonValue] = {
            "irtt": conversation.version,
            "skipped_packets": conversation.skipped,
        }
        measured = Measurement(judge_call(window), series, [arrived], details)
        if uploaded:
            measured.metrics["load_mbps"] = uploaded.metrics["throughput_mbps"]
            measured.received_bytes[0] += uploaded.received_bytes[0]
        return measured


@dataclass(frozen=True)
class _Way:
    """One direction's packets. A delay is None where the packet or its reply was lost."""

    is_lost: list[bool]
    delays_ms: list[float | None]

    @property
    def loss_pct(self) -> float:
        return 100 * fmean(self.is_lost)

    @property
    def jitter_ms(self) -> float:
        return mean_change(delay for delay in self.delays_ms if delay is not None)

    @property
    def is_late(self) -> list[bool]:
        due_ms = median(delay for delay in self.delays_ms if delay is not None) + _JITTER_BUFFER_MS
        return [delay is not None and delay > due_ms for delay in self.delays_ms]

    def mos(self, delay_ms: float) -> float:
        unheard = [lost or late for lost, late in zip(self.is_lost, self.is_late, strict=True)]
        return e_model.mos(e_model.rating(delay_ms, 100 * fmean(unheard), e_model.burst_ratio(unheard)))


def judge_call(window: Sequence[Exchange]) -> dict[str, float]:
    """Half the round trip stands for the one-way delay, as the two clocks need not agree."""
    if len(round_trips := [one.rtt_ms for one in window if one.rtt_ms is not None]) < 2:
        raise TrialError("the call went silent: fewer than two of its packets were answered")
    answered = [one for one in window if one.lost != "up"]
    up = _Way([one.lost in ("up", "unknown") for one in window], [one.up_ms for one in window])
    down = _Way([bool(one.lost) for one in answered], [one.down_ms for one in answered])
    delay_ms = median(round_trips) / 2 + _INTERVAL_MS + _JITTER_BUFFER_MS
    return {
        "mos": min(up.mos(delay_ms), down.mos(delay_ms)),
        "mouth_to_ear_ms": delay_ms,
        "loss_up_pct": up.loss_pct,
        "loss_down_pct": down.loss_pct,
        "loss_pct": max(up.loss_pct, down.loss_pct),
        "jitter_up_ms": up.jitter_ms,
        "jitter_down_ms": down.jitter_ms,
        "jitter_ms": max(up.jitter_ms, down.jitter_ms),
        "late_pct": 100 * max(fmean(up.is_late), fmean(down.is_late)),
        "probes": len(window),
    }
