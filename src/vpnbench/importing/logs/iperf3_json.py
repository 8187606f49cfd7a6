"""iperf3's JSON from 3.0 on, as a client or a server wrote it."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any

from vpnbench.importing.logs.found import (
    CUT_OFF,
    SENDER_ONLY,
    UNKNOWN,
    Found,
    figure,
    host_address,
    iperf_workload,
    is_loopback,
)
from vpnbench.importing.logs.iperf_rows import believed_loss_pct
from vpnbench.model.units import BITS_PER_MBIT

_REVERSE = "_bidir_reverse"
Document = dict[str, Any]


def is_document(value: Document) -> bool:
    return isinstance(value.get("start"), dict) and bool({"intervals", "end", "error"} & value.keys())


def read_document(document: Document, line: int) -> Found:
    start = document["start"]
    setup = start.get("test_start") or {}
    is_server, is_udp = "accepted_connection" in start, setup.get("protocol") == "UDP"
    intervals, end = document.get("intervals") or [], document.get("end") or {}
    is_bidirectional = bool(setup.get("bidir")) or _has_both_directions(end)
    direction = "down" if setup.get("reverse") else "up" if setup else UNKNOWN
    found = Found(line, "iperf3", iperf_workload(is_udp, "bidir" if is_bidirectional else direction))
    _read_start(found, start, is_server)
    if error := document.get("error"):
        found.error = f"iperf3: {error}"
        return found
    if not end:
        found.error = CUT_OFF
        return found

    found.identity = hashlib.sha256(json.dumps([start, end], sort_keys=True).encode()).hexdigest()
    found.parameters = {
        "duration": figure(setup.get("duration", 0)),
        "streams": int(figure(setup.get("num_streams", 1))),
    }
    if rate := setup.get("target_bitrate") or start.get("target_bitrate"):
        found.parameters["rate_mbps"] = figure(rate) / BITS_PER_MBIT
    steps = [[i[key] for key in ("sum", f"sum{_REVERSE}") if key in i] for i in intervals]
    steps = [
        step for step in steps if step and not step[0].get("omitted") and figure(step[0]["seconds"]) > 0.05
    ]
    rates = [(figure(step[0]["end"]), sum(map(_mbps, step))) for step in steps]
    is_receiver = is_server != bool(setup.get("reverse"))
    series_metric = "throughput_mbps" if is_receiver and not is_bidirectional else SENDER_ONLY
    found.series = [(t, series_metric, rate) for t, rate in rates]

    if is_server and (is_bidirectional or not is_receiver):
        # A server never learns what arrived at the client.
        sent = [end[key] for key in ("sum_sent", f"sum_sent{_REVERSE}") if key in end] or [end["sum"]]
        found.metrics = {SENDER_ONLY: sum(map(_mbps, sent))} | _retransmits(sent)
        return found
    if is_bidirectional and f"sum_received{_REVERSE}" not in end:
        # Before 3.11 the second direction's sums overwrite the first's, so add up the streams.
        sent = [stream.get("sender", {}) for stream in end["streams"]]
        arrived = [stream.get("receiver") or _udp_arrived(stream["udp"]) for stream in end["streams"]]
    elif "sum_received" in end:
        sent, arrived = (
            [end[k] for k in (key, key + _REVERSE) if k in end] for key in ("sum_sent", "sum_received")
        )
    else:
        sent, arrived = [], [_udp_received(end["sum"], steps) if is_server else _udp_arrived(end["sum"])]
    found.metrics = _totals(arrived, sent, is_server) | ({} if is_server else _retransmits(sent))
    if series_metric == "throughput_mbps" and rates:
        found.metrics["throughput_peak_mbps"] = max(rate for _, rate in rates)
    if not found.metrics["throughput_mbps"]:
        found.error = "nothing arrived"
    return found


def _read_start(found: Found, start: Document, is_server: bool) -> None:
    connected = (start.get("connected") or [{}])[0]
    own, far = (host_address(str(connected.get(key, ""))) for key in ("local_host", "remote_host"))
    dialled = str((start.get("connecting_to") or {}).get("host", ""))
    found.peer = own if is_server else far or dialled
    found.is_loopback = is_loopback(far or dialled, own)
    found.is_server, found.cookie = is_server, str(start.get("cookie") or "")
    for stream in start.get("connected") or []:
        if isinstance(stream.get("local_port"), int) and isinstance(stream.get("remote_port"), int):
            found.add_stream(stream["local_port"], stream["remote_port"])
    found.version = str(start.get("version", "")).removeprefix("iperf ")
    if seconds := (start.get("timestamp") or {}).get("timesecs"):
        found.started = datetime.fromtimestamp(figure(seconds), UTC)


def _has_both_directions(end: Document) -> bool:
    sides = (stream.get("sender") or stream.get("udp") or {} for stream in end.get("streams") or [])
    return f"sum_sent{_REVERSE}" in end or {side.get("sender") for side in sides} >= {True, False}


def _udp_arrived(total: Document) -> Document:
    """Old versions give only what was sent, and the share that was lost."""
    share = 1 - figure(total.get("lost_percent") or 0) / 100
    return total | {key: figure(total[key]) * share for key in ("bytes", "bits_per_second")}


def _udp_received(total: Document, steps: list[list[Document]]) -> Document:
    """An old server's summary may hold no bytes, but its intervals hold what it received."""
    count, seconds = (sum(figure(step[0][key]) for step in steps) for key in ("bytes", "seconds"))
    return total | {"bytes": count, "bits_per_second": count * 8 / seconds} if seconds else total


def _totals(arrived: list[Document], sent: list[Document], is_server: bool) -> dict[str, float]:
    metrics = {
        "throughput_mbps": sum(map(_mbps, arrived)),
        "received_bytes": sum(figure(total["bytes"]) for total in arrived),
    }
    if packets := sum(figure(total.get("packets", 0)) for total in arrived):
        lost = sum(figure(max(total["lost_packets"], 0)) for total in arrived)
        sent_packets, sent_bytes = (sum(figure(t.get(key, 0)) for t in sent) for key in ("packets", "bytes"))
        # The receiver cannot count what was sent after the last packet that it saw.
        metrics["loss_pct"] = 100 * lost / max(packets, sent_packets)
        if sent_bytes and not is_server:
            metrics["loss_pct"] = believed_loss_pct(
                metrics["loss_pct"],
                arrived_share=metrics["received_bytes"] / sent_bytes,
                counted_share=packets / (sent_packets or packets),
                seconds=figure(sent[0].get("seconds", 0)),
            )
        metrics["jitter_ms"] = max(figure(total["jitter_ms"]) for total in arrived)
    return metrics


def _retransmits(sent: list[Document]) -> dict[str, float]:
    counts = [figure(total["retransmits"]) for total in sent if "retransmits" in total]
    return {"retransmits": sum(counts)} if counts else {}


def _mbps(total: Document) -> float:
    return figure(total["bits_per_second"]) / BITS_PER_MBIT
