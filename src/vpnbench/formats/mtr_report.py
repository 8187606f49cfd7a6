"""mtr's summaries: report, CSV and JSON."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pydantic import JsonValue

from vpnbench.formats.found import CUT_OFF, Found, figure, host_address, is_loopback

_SILENT = "???"
_METRICS = {
    "Loss%": "loss_pct",
    "Snt": "probes",
    "Avg": "rtt_mean_ms",
    "Best": "rtt_min_ms",
    "Wrst": "rtt_max_ms",
    "StDev": "rtt_sd_ms",
    "Javg": "jitter_ms",
}
_FIELDS = {*_METRICS, "Drop", "Rcv", "Last", "Gmean", "Jttr", "Jmax", "Jint"}
_HOP = re.compile(r"\s*\d{1,3}\.(?:\|--|\s)\s*(?:AS\S+\s+)?(.+)")
_Hop = tuple[str, Mapping[str, object]]


def is_document(value: dict[str, Any]) -> bool:
    return isinstance(value.get("hubs"), list) and "mtr" in value


def read_document(report: dict[str, Any], line: int) -> Found:
    return _conclude(
        line, [(str(hub["host"]), hub) for hub in report["hubs"]], str(report["mtr"].get("dst", ""))
    )


def read_text(lines: Iterable[tuple[int, str]]) -> Iterator[Found]:
    fields: list[str] = []
    hops: list[_Hop] = []
    first, destination, separator, last_hop = 0, "", "", 0
    for number, line in (*lines, (0, "end")):
        hop = _csv_hop(line, fields, separator) if separator else _report_hop(line, fields)
        # Appended CSV has no header between runs: the hop's number starts again.
        starts_again = bool(separator and hop and hops and _hop_number(hop) <= last_hop)
        is_aside = not line.strip() or re.match(r"\s{4,}(\|\s+`\|--\s*)?\S+( \(\S+\))?\s*$|\s+\[MPLS", line)
        if first and (starts_again or not (hop or is_aside)):
            is_cut = not hop and (line.startswith("MTR.") if separator else _HOP.match(line))
            yield _conclude(first, [] if is_cut else hops, destination)
            first, hops, destination = number if hop else 0, [], ""
        if hop:
            first, last_hop, destination = first or number, _hop_number(hop), str(hop[1].get("Host", ""))
            hops.append(hop)
        elif line.startswith("Mtr_Version"):
            separator = ";" if ";" in line else ","
            first, fields = number, [name.strip() for name in line.split(separator)]
        elif "HOST:" in line and (names := [word for word in line.split() if word in _FIELDS]):
            first, fields, separator = number, names, ""
        elif not first and not separator:
            fields = []


def _hop_number(hop: _Hop) -> int:
    text = str(hop[1].get("Hop", ""))
    return int(text[:4]) if text.isdecimal() else 0


def _report_hop(line: str, fields: Sequence[str]) -> _Hop | None:
    if not fields or not (match := _HOP.match(line)) or len(words := match[1].split()) <= len(fields):
        return None
    return " ".join(words[: -len(fields)]), dict(zip(fields, words[-len(fields) :], strict=True))


def _csv_hop(line: str, fields: Sequence[str], separator: str) -> _Hop | None:
    cells = [cell.strip() for cell in line.split(separator)]
    if not line.startswith("MTR.") or len(cells) < len(fields) - (not fields[-1]):
        return None
    values = dict(zip(fields, cells, strict=False))
    return values.get("Ip", ""), values


def _conclude(line: int, hops: Sequence[_Hop], destination: str) -> Found:
    found = Found(line, "mtr", "latency", peer=host_address(destination))
    if not hops:
        found.error = CUT_OFF
        return found
    try:
        figures = [_figures(values) for _, values in hops]
    except ValueError as error:
        found.error = f"mtr's figures cannot be read: {error}"
        return found
    addresses = [host_address(host) for host, _ in hops]
    kept: list[JsonValue] = [
        {"hop": n, "address": None if address == _SILENT else address, **metrics}
        for n, (address, metrics) in enumerate(zip(addresses, figures, strict=True), 1)
    ]
    found.details["hops"] = kept
    last = addresses.index(found.peer) if found.peer in addresses else -1
    is_elsewhere = last < 0 and all(re.fullmatch(r"[\d.]+", text) for text in (found.peer, addresses[last]))
    if addresses[last] == _SILENT or figures[last].get("loss_pct") == 100 or is_elsewhere:
        found.error = "mtr's destination never answered"
    else:
        found.peer, found.metrics = addresses[last], figures[last]
    found.is_loopback = is_loopback(found.peer)
    return found


def _figures(values: Mapping[str, object]) -> dict[str, float]:
    # Some locales make mtr print a decimal comma.
    read = {name: figure(str(value).replace(",", ".")) for name, value in values.items() if name in _FIELDS}
    metrics = {metric: read[name] for name, metric in _METRICS.items() if name in read}
    if "loss_pct" not in metrics and read.get("Snt") and read.keys() & {"Drop", "Rcv"}:
        metrics["loss_pct"] = 100 * read.get("Drop", read["Snt"] - read.get("Rcv", 0)) / read["Snt"]
    return {"loss_pct": 100} if metrics.get("loss_pct") == 100 else metrics
