"""Quantities as people type them. A bare number is refused wherever its unit would be a guess."""

import math
import re
from collections.abc import Mapping

BITS_PER_MBIT = 10**6
BYTES_PER_MB = 10**6
BYTES_PER_GB = 10**9

_QUANTITY = re.compile(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*(\S*)\s*")
_BITS_PER_SECOND = {
    prefix + unit: scale
    for prefix, scale in (("k", 1e3), ("m", 1e6), ("g", 1e9))
    for unit in ("bit", "bit/s", "bps")
}


def _parse(given: object, units: Mapping[str, float], example: str) -> float:
    match = _QUANTITY.fullmatch(str(given))
    if not match or match[2].lower() not in units:
        raise ValueError(f"cannot read {given!r}; write it like {example}")
    return float(match[1]) * units[match[2].lower()]


def parse_rate(given: object) -> float:
    """Give bits a second."""
    if str(given).rstrip().endswith(("Bps", "BPS")):
        raise ValueError(f"{given!r} could mean bytes or bits; write it like 100mbit")
    return _parse(given, _BITS_PER_SECOND, "500kbit, 100mbit or 1gbit")


def parse_milliseconds(given: object) -> float:
    if str(given) == "0":
        return 0.0
    return _parse(given, {"us": 1e-3, "ms": 1, "s": 1e3}, "20ms")


def parse_seconds(given: object) -> float:
    return _parse(given, {"": 1, "ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600}, "3, 0.5, 90s or 5m")


def parse_number(given: object) -> float:
    return _parse(given, {"": 1}, "0.5")


def parse_percent(given: object) -> float:
    if str(given) == "0":
        return 0.0
    return _parse(given, {"%": 1}, "0.5%")


def parse_bytes(given: object) -> int:
    units = {"": 1, "b": 1} | {
        prefix + unit: base**power
        for power, prefix in enumerate("kmgt", 1)
        for unit, base in (("", 1000), ("b", 1000), ("ib", 1024))
    }
    return round(_parse(given, units, "500MB or 20GB"))


def format_bytes(count: float) -> str:
    scale, unit = (BYTES_PER_GB, "GB") if count >= BYTES_PER_GB else (BYTES_PER_MB, "MB")
    return f"{plain_number(round(count / scale, 1))} {unit}"


def with_sizes(text: str) -> str:
    """For a sentence: `size=10000000` reads as `size=10 MB`. A packet's size stays in bytes."""

    def readable(found: re.Match[str]) -> str:
        count = int(found[0])
        units = ((BYTES_PER_GB, "GB"), (BYTES_PER_MB, "MB"), (1000, "kB"))
        return next(f"{count / scale:g} {unit}" for scale, unit in units if count >= scale)

    return re.sub(r"(?:(?<=\bsize=)|(?<=\bwindow=))[1-9]\d{4,14}(?![\w.])", readable, text)


def unit_factor(text: str, wanted: str) -> float | None:
    """What turns the unit that a heading or a cell names into `wanted`; None if it names none that can."""
    factors = {
        "Mbit/s": {unit: scale / BITS_PER_MBIT for unit, scale in _BITS_PER_SECOND.items()},
        "ms": {"us": 1e-3, "µs": 1e-3, "ms": 1, "s": 1e3, "sec": 1e3},
    }.get(wanted, {wanted.lower(): 1})
    words = re.findall(
        r"[a-zµ%]+(?:/s)?", re.sub(r"bits?/s(ec)?", "bit/s", text.replace("Bps", "bytes").lower())
    )
    return next((factors[word] for word in reversed(words) if word in factors), None)


def plain_number(value: float) -> str:
    """Write a number with no exponent and no trailing zeros."""
    return f"{value:.6f}".rstrip("0").rstrip(".")


def significant(value: float, digits: int = 3) -> str:
    """At least so many digits, and an exponent only for the very large and the very small."""
    if not value or not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def version_numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))
