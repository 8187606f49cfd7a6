"""mtr's summaries: report, CSV and JSON."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import JsonValue

from vpnbench.importing.logs.found import (
    CUT_OFF,
    Found,
    Lines,
    are_two_hosts,
    figure,
    host_address,
    is_ellipsis,
    is_loopback,
)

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
_HOP = re.compile(r"\s*(\d{1,3})\.(?:\|--|\s)\s*(?:AS\S+\s+)?(.+)")
_ASIDE = re.compile(r"\s{4,}(\|\s+`\|--\s*)?\S+( \(\S+\))?\s*$|\s+\[MPLS")
_ENDS_EARLY = "the report ends before its destination: it was cut short, or the destination never answered"
_Hop = tuple[str, Mapping[str, object]]


def is_document(value: dict[str, Any]) -> bool:
    return isinstance(value.get("hubs"), list) and "mtr" in value


def read_document(report: dict[str, Any], line: int) -> Found:
    hops = [(str(hub["host"]), hub) for hub in report["hubs"]]
    return _conclude(line, hops, str(report["mtr"].get("dst", "")))


def read_text(lines: Lines) -> Iterator[Found]:
    fields: list[str] = []
    separator = ""
    report = _Report()
    for number, line in lines:
        if hop := _csv_hop(line, fields, separator) if separator else _report_hop(line, fields):
            if report.hops and not _can_follow(report.hops[-1], hop):
                yield from report.conclude()
                report = _Report()
            report.lines.append(number)
            report.hops.append(hop)
            report.is_cut = False
        elif is_ellipsis(line) or (
            line.startswith("MTR.") if separator else _HOP.match(line) and "|--" in line
        ):
            report.is_cut = True
        elif line.strip() and not _ASIDE.match(line):
            yield from report.conclude()
            report = _Report()
            if line.startswith("Mtr_Version"):
                separator = ";" if ";" in line else ","
                fields, report.lines = [name.strip() for name in line.split(separator)], [number]
            elif "HOST:" in line and (names := [word for word in line.split() if word in _FIELDS]):
                fields, separator, report.lines = names, "", [number]
            elif not separator:
                fields = []
    yield from report.conclude()


@dataclass
class _Report:
    lines: list[int] = field(default_factory=list)
    hops: list[_Hop] = field(default_factory=list)
    is_cut: bool = False

    def conclude(self) -> Iterator[Found]:
        if self.lines:
            destination = str(self.hops[-1][1].get("Host", "")) if self.hops else ""
            found = _conclude(self.lines[0], self.hops, destination)
            if self.is_cut and not (destination or found.error):
                found.error, found.peer = _ENDS_EARLY, ""
            found.lines = self.lines
            yield found


def check_destination(found: Found, host: str) -> None:
    """A report does not name its destination, and ends at a router if it was cut."""
    hops = found.details.get("hops")
    last = str(hops[-1]["address"]) if isinstance(hops, list) and isinstance(hops[-1], dict) else ""
    if last == host and found.error == _ENDS_EARLY:
        found.error = ""
    elif found.lines and found.peer == last and are_two_hosts(last, host):
        found.error, found.peer = _ENDS_EARLY, host


def _can_follow(last: _Hop, hop: _Hop) -> bool:
    """With no header between runs, the hop's number starts again. A hop with two paths has two rows."""
    numbers = [int(text[:4]) if (text := str(one[1].get("Hop"))).isdecimal() else 0 for one in (last, hop)]
    is_other_path = last[0] != hop[0] and all(
        last[1].get(name) == hop[1].get(name) for name in ("Hop", *_FIELDS)
    )
    return is_other_path or (numbers[0] < numbers[1] and last[1].get("Host") == hop[1].get("Host"))


def _report_hop(line: str, fields: Sequence[str]) -> _Hop | None:
    if not fields or not (match := _HOP.match(line)) or len(words := match[2].split()) <= len(fields):
        return None
    values = dict(zip(fields, words[-len(fields) :], strict=True))
    return " ".join(words[: -len(fields)]), values | {"Hop": match[1]}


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
    if addresses[last] == _SILENT or figures[last].get("loss_pct") == 100:
        found.error = "mtr's destination never answered"
    elif are_two_hosts(found.peer, addresses[last]):
        found.error = _ENDS_EARLY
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
