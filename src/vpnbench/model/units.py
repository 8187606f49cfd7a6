"""Quantities as people type them. A bare number is refused wherever its unit would be a guess."""

import math
import re
from collections.abc import Callable, Mapping

BITS_PER_MBIT = 10**6
BYTES_PER_MB = 10**6
BYTES_PER_GB = 10**9
GB_PER_MBIT = BITS_PER_MBIT / 8 / BYTES_PER_GB

_QUANTITY = re.compile(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*(\S*)\s*")

RATE, TIME = "Mbps", "ms"  # The units into which others of their kind are converted.
_BITS = r"([kmgt]?)(?:bits?(?:[/_]s(?:ec)?)?|(?-i:b)/s|(?-i:b)ps|(?-i:BPS))"
_IPERF_BYTES = r"(?-i:([KMGT]?)Bytes/sec)"
_SECONDS = r"([mu\u00b5\u03bc]?)s(?:ecs?|econds?)?"
UNIT = rf"{_BITS}|{_IPERF_BYTES}|{_SECONDS}|(?:[kmgt]i?b|[kmgt]?bytes?)(?:/s|ps)?|%|pct|percent|pps"
_UNIT_AS_WORD = re.compile(rf"(?<![^\W\d_])(?<!/)(?:{UNIT})(?![^\W\d_])", re.IGNORECASE)
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def scale_of(unit: str) -> tuple[str, float]:
    """The unit's kind, and how much of that it is. MB/s goes by 1000s or 1024s, and so is its own kind."""
    if match := re.fullmatch(_BITS, unit, re.IGNORECASE):
        return RATE, 1000.0 ** (_POWERS[match[1].lower()] - 2)
    if match := re.fullmatch(_IPERF_BYTES, unit):
        return RATE, 8 * 1024 ** _POWERS[match[1].lower()] / 1e6
    if match := re.fullmatch(_SECONDS, unit, re.IGNORECASE):
        return TIME, {"": 1e3, "m": 1}.get(match[1].lower(), 1e-3)
    return "%" if unit.casefold() in ("pct", "percent") else unit.casefold(), 1


def unit_named(name: str, kind: str) -> str:
    """The last unit of that kind among a name's words, if it has one."""
    units = [found[0] for found in _UNIT_AS_WORD.finditer(name)]
    return next((unit for unit in reversed(units) if scale_of(unit)[0] == kind), "")


def unit_factor(name: str, wanted: str) -> float | None:
    """What turns the unit in a name into `wanted`; None if it has none that can."""
    kind, scale = scale_of(wanted)
    return scale_of(unit)[1] / scale if (unit := unit_named(name, kind)) else None


def _parse(given: object, example: str, unit: str = "", more: Mapping[str, float] | None = None) -> float:
    """In `unit`, from any of its kind or from those of `more`."""
    if match := _QUANTITY.fullmatch(str(given)):
        (kind, scale), (wanted, per) = scale_of(match[2]), scale_of(unit)
        if factor := (more or {}).get(match[2].lower(), scale / per * (kind == wanted)):
            return float(match[1]) * factor
    raise ValueError(f"cannot read {given!r}; write it like {example}")


def parse_mbps(given: object) -> float:
    if str(given).rstrip().endswith(("Bps", "BPS", "b/s", "B/s")):
        raise ValueError(f"{given!r} could mean bytes or bits; write it like 100mbit")
    return round(_parse(given, "500kbit, 100mbit or 1gbit", RATE), 9)


def parse_rate(given: object) -> float:
    """Give bits a second."""
    return round(parse_mbps(given) * BITS_PER_MBIT, 3)


def parse_milliseconds(given: object) -> float:
    return 0.0 if str(given) == "0" else _parse(given, "20ms", TIME)


def parse_seconds(given: object) -> float:
    return _parse(given, "3, 0.5, 90s or 5m", "s", {"": 1, "m": 60, "min": 60, "h": 3600})


def parse_number(given: object) -> float:
    return _parse(given, "0.5")


def parse_percent(given: object) -> float:
    return 0.0 if str(given) == "0" else _parse(given, "0.5%", "%")


def parse_bytes(given: object) -> int:
    units = {"": 1, "b": 1} | {
        prefix + unit: base**power
        for power, prefix in enumerate("kmgt", 1)
        for unit, base in (("", 1000), ("b", 1000), ("ib", 1024))
    }
    return round(_parse(given, "500MB or 20GB", more=units))


def parser_for(unit: str) -> Callable[[object], float]:
    parsers = {"Mbit/s": parse_mbps, "ms": parse_milliseconds, "s": parse_seconds, "%": parse_percent}
    return parsers.get(unit, parse_number)


def format_bytes(count: float) -> str:
    scale, unit = (BYTES_PER_GB, "GB") if count >= BYTES_PER_GB else (BYTES_PER_MB, "MB")
    return f"{plain_number(round(count / scale, 1))} {unit}"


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
