"""The keys that a VPN or a workload declares, and the rules for what users may write under them."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from vpnbench.model.base import OpenSpec
from vpnbench.model.units import parse_bytes, parse_rate, parse_seconds


@dataclass(frozen=True)
class Key:
    name: str
    rule: Any  # A type that pydantic can check.
    is_number: bool = True
    is_self_evident: bool = False  # Whether its value can stand in a name without the key: `bbr`.

    def of(self, entry: OpenSpec) -> Any:
        """None where it is not set."""
        return entry.get(self.name)


def word(name: str, rule: Any) -> Key:
    return Key(name, rule, is_number=False, is_self_evident=True)


def whole(least: int, most: int) -> Any:
    return Annotated[int, Field(ge=least, le=most, strict=True)]


def seconds(least: float, most: float) -> Any:
    limits = Field(ge=least, le=most)
    return Annotated[float, limits, BeforeValidator(parse_seconds), AfterValidator(_check_tenths)]


def _check_tenths(given: float) -> float:
    # iperf3 reports at most ten times a second, and the warm-up is cut at one of its reports.
    if abs(given * 10 - round(given * 10)) > 1e-6:
        raise ValueError(f"{given:g} is not a multiple of 0.1 s")
    return round(given, 1)


def _check_rate(text: str) -> str:
    if not 1e4 <= parse_rate(text) <= 100e9:
        raise ValueError(f"{text} is outside 10kbit to 100gbit")
    return text


Bytes = Annotated[int, Field(ge=4096, le=2**28), BeforeValidator(parse_bytes)]
Rate = Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(_check_rate)]
