"""The flags that ask something of an analysis."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from vpnbench.analysis.questions import READY_WEIGHTS, Prices, Questions
from vpnbench.config.given import Flags, parsed
from vpnbench.errors import RefusalError, unknown
from vpnbench.model.metrics import Better
from vpnbench.model.selection import Selection
from vpnbench.model.units import (
    BYTES_PER_GB,
    parse_bytes,
    parse_mbps,
    parse_number,
    parse_percent,
    parser_for,
)
from vpnbench.workloads.catalog import NEEDS, WEIGHED

_STORED, _NONE = ("need", "cost", "weights", "peer_rate"), "none"
UNASKED = dict.fromkeys(_STORED, _NONE)  # Sets aside every question that a run has stored.
_Value = TypeVar("_Value")
_Parsers = Mapping[str, Callable[[str], float]]


_NEEDS: _Parsers = {name: need.parse or parser_for(one.unit) for name, (need, one) in NEEDS.items()}


def _volume_gb(text: str) -> float:
    if text[-1:].isdecimal():
        raise ValueError(f"volume={text} has no unit; write it like {text}GB")
    return parse_bytes(text) / BYTES_PER_GB


_COSTS: _Parsers = {"rate": parse_mbps, "core": parse_number, "gb": parse_number, "volume": _volume_gb}


def read_questions(flags: Flags) -> Questions:
    def given(flag: str, parse: Callable[[str], _Value], default: _Value) -> _Value:
        text = flags.get(flag)
        if text is None or (flag in _STORED and text.strip().lower() == _NONE):
            return default
        return parsed(f"--{flag.replace('_', '-')}", text, parse)

    plain = Questions()
    return Questions(
        margin=given("margin", _margin, plain.margin),
        better=given("better", _better, None),
        weights=given("weights", _weights, plain.weights),
        needs=given("need", lambda text: _pairs(text, _NEEDS), {}),
        prices=given("cost", _prices, None),
        peer_rate_mbps=given("peer_rate", parse_mbps, None),
        asked={flag: flags[flag] for flag in _STORED if flags.get(flag) is not None},
    )


def with_stored(questions: Questions, stored: Sequence[Mapping[str, str]]) -> Questions:
    """What is not asked now is as the runs were asked. Where they differ, the user must say."""
    texts = dict(questions.asked)
    for flag in (flag for flag in _STORED if flag not in texts):
        found = list(dict.fromkeys(own[flag] for own in stored if flag in own))
        if len(found) > 1:
            name = f"--{flag.replace('_', '-')}"
            raise RefusalError(
                f"these runs were made with different {name}: {' and '.join(found)}.",
                f"Give the {name} that you mean, or {name} {_NONE}.",
            )
        if found:
            texts[flag] = found[0]
    return replace(
        read_questions(texts), metrics=questions.metrics, margin=questions.margin, better=questions.better
    )


def check_has_needs(questions: Questions) -> None:
    if not questions.needs:
        raise RefusalError("--fail-unmet has no need to check.", "Give one, such as --need rate=80mbit.")


def read_selection(flags: Flags) -> Selection:
    where: dict[str, list[str]] = {}
    for condition in flags.get("where") or ():
        column, equals, value = condition.partition("=")
        if not equals or not column.strip() or column.rstrip().endswith(("!", "<", ">")):
            raise RefusalError(f"--where: {condition!r} is not COLUMN=VALUE.")
        where.setdefault(column.strip(), []).append(value.strip())
    if flags.get("decimal") not in (None, ".", ","):
        raise RefusalError("--decimal: give . or ,")
    if flags.get("direction") not in (None, "up", "down"):
        raise RefusalError("--direction: give up, for the client sending, or down, as with -R.")
    metrics = tuple(flags.get("metric") or ())
    return Selection(flags.get("group"), metrics, where, flags.get("decimal"), flags.get("direction"))


def _pairs(text: str, parsers: _Parsers) -> dict[str, float]:
    found = {}
    for part in text.split(","):
        key, _, value = (piece.strip() for piece in part.partition("="))
        if key not in parsers:
            raise ValueError(unknown("key", key, parsers))
        if key in found:
            raise ValueError(f"{key} is given twice")
        found[key] = parsers[key](value)
    return found


def _margin(text: str) -> float:
    if not 0 < (percent := parse_percent(text)) < 100:
        raise ValueError("give more than 0% and less than 100%")
    return percent / 100


def _better(text: str) -> Better:
    if text not in ("higher", "lower"):
        raise ValueError(unknown("direction", text, ("higher", "lower")))
    return "higher" if text == "higher" else "lower"


def _weights(text: str) -> Mapping[str, float]:
    if "=" not in text:
        if text not in READY_WEIGHTS:
            raise ValueError(unknown("set of weights", text, READY_WEIGHTS))
        return READY_WEIGHTS[text]
    if not sum((weights := _pairs(text, dict.fromkeys(WEIGHED, parse_number))).values()):
        raise ValueError("at least one weight must be above 0")
    return weights


def _prices(text: str) -> Prices:
    if not {"rate", "volume"} & (given := _pairs(text, _COSTS)).keys():
        raise ValueError(
            "it needs a rate or a monthly volume, as in rate=200mbit,core=25 or volume=2TB,gb=0.09"
        )
    return Prices(given.get("rate"), given.get("core"), given.get("gb"), given.get("volume"))
