"""The path under the tunnel, and what is put on it."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from vpnbench.model.base import Spec
from vpnbench.model.units import parse_milliseconds, parse_percent, parse_rate

UNSHAPED = "unshaped"
ETHERNET_MTU, ETHERNET_HEADER = 1500, 14
TIMESTAMPED_TCP_HEADER = 32
TCP_HEADERS = 20 + TIMESTAMPED_TCP_HEADER  # With IPv4's.
TCP_AND_IP_HEADERS = 40  # What a segment size leaves out of an MTU.
IPV6_LEAST_MTU = 1280
# Typical of their kind, and no measurement of any one network.
NAMED_LINKS: dict[str, dict[str, str]] = {
    "lan": {"rate": "1gbit"},
    "regions": {"rate": "500mbit", "delay": "35ms", "jitter": "1ms"},
    "mobile": {"rate": "30mbit", "delay": "30ms", "jitter": "10ms", "loss": "0.3%", "reorder": "0.5%"},
    "satellite": {"rate": "25mbit", "delay": "300ms", "jitter": "5ms", "loss": "0.1%"},
    "lossy": {"rate": "100mbit", "delay": "10ms", "loss": "2%", "reorder": "1%"},
}
IpVersion = Literal["ipv4", "ipv6"]


def parse_line(text: str) -> tuple[float, float]:
    """From the spoke to the hub, and back. A slash before `s` belongs to a unit."""
    rates = [parse_rate(part) for part in re.split(r"/(?!\s*s)", text)]
    if len(rates) > 2:
        raise ValueError(f"{text!r} is more than two rates; write it like 50mbit, or 20mbit/100mbit")
    return rates[0], rates[-1]


class Link(Spec):
    """Rate, delay and loss apply in each direction. They are kept as typed, with their units."""

    name: str
    rate: str | None = None
    delay: str | None = None
    jitter: str | None = None
    loss: str | None = None
    reorder: str | None = None
    mtu: int | None = None
    outer: str | None = None
    line: str | None = None  # The rate that the path has by itself: one, or `UP/DOWN`. It shapes nothing.
    pmtud: str | None = None  # `blocked` keeps ICMP's "fragmentation needed" from the sites' hosts.

    @classmethod
    def from_text(cls, text: str) -> Mapping[str, Any]:
        fields: dict[str, str] = {}
        if text.strip() == UNSHAPED:
            return fields
        if text.strip() in NAMED_LINKS:
            return {"name": text.strip(), **NAMED_LINKS[text.strip()]}
        for part in text.split(","):
            key, equals, value = (piece.strip() for piece in part.partition("="))
            if not equals:
                raise ValueError(
                    f"{part!r} is not key=value; write it like rate=100mbit,loss=0.5%, "
                    f"or name one of {', '.join(NAMED_LINKS)}"
                )
            if key in fields:
                raise ValueError(f"{key} is given twice")
            fields[key] = value
        return fields

    @classmethod
    def with_defaults(cls, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        given = [f"{key}={fields[key]}" for key in cls.model_fields if fields.get(key) is not None]
        return {"name": ",".join(given) or UNSHAPED, **fields}

    @property
    def reorder_pct(self) -> float:
        return parse_percent(self.reorder or 0)

    @property
    def is_ipv6(self) -> bool:
        return self.outer == "ipv6"

    @property
    def blocks_pmtud(self) -> bool:
        return self.pmtud == "blocked"

    @property
    def needs_lab(self) -> bool:
        """Where no machines are named: a hub in containers carries neither."""
        return self.is_ipv6 or (self.mtu or 0) > ETHERNET_MTU

    @property
    def rate_bps(self) -> float | None:
        return None if self.rate is None else parse_rate(self.rate)

    def limit_bps(self, direction: str) -> float | None:
        """The most that it carries `up` or `down`, where that is known."""
        stated = parse_line(self.line)[direction == "down"] if self.line else None
        return min(filter(None, (self.rate_bps, stated)), default=None)

    @property
    def delay_ms(self) -> float:
        return parse_milliseconds(self.delay or 0)

    @property
    def jitter_ms(self) -> float:
        return parse_milliseconds(self.jitter or 0)

    @property
    def loss_pct(self) -> float:
        return parse_percent(self.loss or 0)

    @property
    def is_shaped(self) -> bool:
        return bool(self.rate_bps or self.delay_ms or self.loss_pct)

    @property
    def is_plain(self) -> bool:
        return not self.is_shaped and self.mtu is None and not self.is_ipv6

    @property
    def is_untouched(self) -> bool:
        """vpnbench does nothing to it, so a tunnel of the user's can be measured on it."""
        return self.is_plain and not self.blocks_pmtud


PLAIN_LINK = Link(name=UNSHAPED)
