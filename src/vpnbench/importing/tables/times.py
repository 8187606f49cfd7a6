"""A table's column of times, as people and spreadsheets write them."""

import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil.parser import UnknownTimezoneWarning, parse

from vpnbench.errors import RefusalError

_REMEDY = "Write the times like 2026-03-31 14:00, or like 2026-03-31T14:00:00+02:00."
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
# Where a text lacks a part of its date, the two give different results.
_FILLERS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


def read_times(places: Mapping[str, str]) -> dict[str, datetime]:
    """Takes each text with its place in the file. Whether the day or the month comes first is decided for
    the whole column. A time with no zone is in UTC."""
    by_order = [{text: _read(text, is_day_first) for text in places} for is_day_first in (True, False)]
    if unread := next((text for text in places if not any(times[text] for times in by_order)), None):
        raise RefusalError(f"{places[unread]}: {unread[:60]!r} is not a date.", _REMEDY)
    whole = [{text: time for text, time in own.items() if time} for own in by_order if all(own.values())]
    if whole and whole[0] == whole[-1]:
        return whole[0]
    text = next(text for text in places if by_order[0][text] != by_order[1][text])
    cause = "could have the day or the month first" if whole else "has day and month in another order"
    raise RefusalError(f"{places[text]}: {text!r} {cause}.", _REMEDY)


def _read(text: str, is_day_first: bool) -> datetime | None:
    with suppress(ValueError, OverflowError, OSError, UnknownTimezoneWarning):
        if _NUMBER.fullmatch(text) and len(re.split("[.,]", text)[0]) not in (8, 12, 14):
            return _from_number(float(text.replace(",", ".")))
        if re.match(r"\d{4}", text):
            is_day_first = False
        elif re.match(r"\d\d?\.\d\d?\.", text):
            is_day_first = True  # Nobody puts the month first with dots.
        elif (start := re.match(r"(\d\d?)[/-](\d\d?)[/-]", text)) and int(start[1 + is_day_first]) > 12:
            return None  # dateutil would quietly swap the two.
        text = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)", "", text)  # dateutil reads GMT+2 as two hours behind.
        with warnings.catch_warnings(action="error", category=UnknownTimezoneWarning):
            time, other = (parse(text, default=filler, dayfirst=is_day_first) for filler in _FILLERS)
        if time == other:
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return None


def _from_number(number: float) -> datetime | None:
    """A spreadsheet's days, or Unix time in seconds or milliseconds."""
    if 36_526 <= number < 73_051:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    seconds = number / 1000 if number >= 1e12 else number
    return datetime.fromtimestamp(seconds, UTC) if 1e9 <= seconds < 4e9 else None
