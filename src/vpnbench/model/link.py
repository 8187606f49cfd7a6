"""The path under the tunnel, and what is put on it."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from vpnbench.model.base import Name, Spec
from vpnbench.model.units import parse_milliseconds, parse_percent, parse_rate

UNSHAPED = "unshaped"
ETHERNET_MTU = 1500
_RATE_RANGE_BPS = (100e3, 100e9)
_LONGEST_DELAY_MS = 1000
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


class Link(Spec):
    """Rate, delay and loss apply in each direction. They are kept as typed, with their units."""

    name: Name
    rate: str | None = Field(default=None, coerce_numbers_to_str=True)
    delay: str | None = Field(default=None, coerce_numbers_to_str=True)
    jitter: str | None = Field(default=None, coerce_numbers_to_str=True)
    loss: str | None = Field(default=None, coerce_numbers_to_str=True)
    reorder: str | None = Field(default=None, coerce_numbers_to_str=True)
    mtu: int | None = Field(default=None, ge=576, le=9000)
    outer: IpVersion | None = None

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

    @model_validator(mode="after")
    def _check_quantities(self) -> Self:
        for key, parse in (
            ("rate", parse_rate),
            ("delay", parse_milliseconds),
            ("jitter", parse_milliseconds),
            ("loss", parse_percent),
            ("reorder", parse_percent),
        ):
            try:
                if getattr(self, key) is not None:
                    parse(getattr(self, key))
            except ValueError as error:
                raise ValueError(f"{key}: {error}") from None
        if self.rate_bps is not None and not _RATE_RANGE_BPS[0] <= self.rate_bps <= _RATE_RANGE_BPS[1]:
            raise ValueError(f"rate: {self.rate} is outside 100kbit to 100gbit")
        if self.delay_ms > _LONGEST_DELAY_MS:
            raise ValueError(f"delay: {self.delay} is over {_LONGEST_DELAY_MS}ms each way")
        if self.jitter_ms > self.delay_ms:
            raise ValueError(f"jitter: {self.jitter} needs a delay at least as long")
        if self.loss_pct >= 100:
            raise ValueError(f"loss: {self.loss} would let nothing through; give less than 100%")
        if self.reorder_pct and (self.reorder_pct > 100 or not self.delay_ms):
            raise ValueError(f"reorder: {self.reorder} needs a delay to overtake, and is at most 100%")
        if self.is_ipv6 and (self.mtu or ETHERNET_MTU) < IPV6_LEAST_MTU:
            raise ValueError(f"mtu: IPv6 needs at least {IPV6_LEAST_MTU}")
        return self

    @property
    def reorder_pct(self) -> float:
        return parse_percent(self.reorder or 0)

    @property
    def is_ipv6(self) -> bool:
        return self.outer == "ipv6"

    @property
    def needs_lab(self) -> bool:
        """Only there is the whole path of vpnbench's making."""
        return self.is_ipv6 or (self.mtu or 0) > ETHERNET_MTU

    @property
    def rate_bps(self) -> float | None:
        return None if self.rate is None else parse_rate(self.rate)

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


PLAIN_LINK = Link(name=UNSHAPED)
