"""Dates and times as people write them. Each cell is read by itself, or refused as ambiguous."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease.reading.cells import BadCell
from dprelease.schema import times

# fmt: off
_MONTHS = ("january", "february", "march", "april", "may", "june", "july", "august", "september",
           "october", "november", "december")
_WELL_KNOWN = ("Europe/London", "Europe/Berlin", "Europe/Athens", "America/New_York",
               "America/Chicago", "America/Denver", "America/Los_Angeles", "Asia/Kolkata",
               "Australia/Sydney", "Pacific/Auckland")
# fmt: on
_ENDS = {"-infinity": datetime.min, "infinity": datetime.max}  # as databases write them
_CYCLE = 146_097 * times.DAY  # after 400 years the calendar repeats, and with it a zone's rules
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s*")
_CLOCK = re.compile(
    r"(?:,?\s|t|_)(?:at\s)?(?P<hour>\d{1,2})(?=:|\s?[ap]\.?m)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?\s?(?P<zone>z|utc|gmt)?"
    r"\s?(?:(?P<sign>[-+])(?P<hours>\d{1,2}):?(?P<minutes>\d\d)?)?$"
)


def read_moment(text: str, format: str | None = None) -> datetime:
    """ISO spellings are always understood, since typed cells arrive in them."""
    if end := _ENDS.get(text.lower()):
        return end
    with suppress(ValueError, OverflowError):
        if format in times.COUNTED_FORMATS:
            origin, step = times.COUNTED_FORMATS[format]
            moment = origin + float(text) * step
            return _to_second(moment) if format == "excel" else moment
        if format:
            return datetime.strptime(text, format)
    with suppress(ValueError, OverflowError):
        if re.match(r"\d{4}-\d\d-\d\d($|[ T])|\d{8}($|T)", text):
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        if quarter := re.fullmatch(r"(\d{4})[- ]?q([1-4])", text.lower()):
            return datetime(int(quarter[1]), 3 * int(quarter[2]) - 2, 1)
        if not format and len(text) < 80:
            return _read_spelling(_WEEKDAY.sub("", " ".join(text.lower().split())))
    if format:
        raise BadCell(f"does not fit the column's `format: {format}`. Correct one of them.")
    raise BadCell(
        "is not a date or time. Correct it, or give the column a `format:` such as "
        '"%d/%m/%Y %H:%M", unix or excel.'
    )


def _to_second(moment: datetime) -> datetime:
    return (moment + timedelta(seconds=0.5)).replace(microsecond=0)


def _read_spelling(text: str) -> datetime:
    clock = _CLOCK.search(text)
    if clock is None:
        return datetime.combine(_read_day(text), time())
    hour = int(clock["hour"])
    if clock["half"] and hour > 12:
        raise ValueError(text)
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    zone = UTC if clock["zone"] else None
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        zone = timezone(-offset if clock["sign"] == "-" else offset)
    microsecond = int((clock["fraction"] or "")[:6].ljust(6, "0"))
    of_day = time(hour, int(clock["minute"] or 0), int(clock["second"] or 0), microsecond, zone)
    return datetime.combine(_read_day(text[: clock.start()]), of_day)


def _read_day(text: str) -> date:
    parts = re.findall(r"\d+|[^\d\s/.,-]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b( of)?", "", text))
    numbers = [part for part in parts if part.isdecimal()]
    months = [_month(part) for part in parts if not part.isdecimal()]
    if len(parts) == 2 and numbers and len(numbers[0]) == 4:  # a month stands for its first day
        return date(int(numbers[0]), months[0] if months else int(numbers[1]), 1)
    if len(parts) != 3 or len(months) > 1:
        raise ValueError(text)
    if len(numbers[0]) == 4:
        return date(int(numbers[0]), months[0] if months else int(numbers[1]), int(numbers[-1]))
    if len(numbers[-1]) != 4:
        raise BadCell(
            "has no four-digit year, so its century and order are unclear. Give the column a "
            '`format:` such as "%d/%m/%y", "%m/%d/%y" or "%d-%b-%y".'
        )
    year, first = int(numbers[-1]), int(numbers[0])
    if months:
        return date(year, months[0], first)
    second = int(numbers[1])
    if first > 12 or first == second or ("." in text and second <= 12):
        return date(year, second, first)
    if second > 12:
        return date(year, first, second)
    raise BadCell(
        "could be day first or month first. Say which with the column's `format:`, such as "
        '"%d/%m/%Y" or "%m/%d/%Y %H:%M".'
    )


def _month(word: str) -> int:
    return [len(word) > 2 and month.startswith(word) for month in _MONTHS].index(True) + 1


def from_wall_clock(clocks: NDArray[np.int64], zone: str | None) -> NDArray[np.int64]:
    """`times.to_microseconds` for many. A time that happened twice is taken as the first."""
    if zone is None:
        return clocks
    shift = inward(clocks)
    index = pd.DatetimeIndex((clocks + shift).view("datetime64[us]"))
    located = index.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    instants = np.array(located.asi8, dtype=np.int64) - shift
    for row in np.flatnonzero(located.isna()):
        instants[row] = times.to_microseconds(times.wall_clock(int(clocks[row])), zone)
    return instants


def to_wall_clock(instants: NDArray[np.int64], zone: str) -> NDArray[np.int64]:
    shift = inward(instants)
    index = pd.DatetimeIndex((instants + shift).view("datetime64[us]"), tz="UTC")
    return np.array(index.tz_convert(zone).tz_localize(None).asi8, dtype=np.int64) - shift


def zone_of(moments: Collection[datetime]) -> str | None:
    """A time zone that had the offset of each of `moments`, a well-known one for choice."""
    fixed = ["UTC", *(f"Etc/GMT{hours:+d}" for hours in range(-14, 13))]
    for zone in (*fixed, *_WELL_KNOWN, *sorted(available_timezones())):
        shown = (times.wall_clock(times.to_microseconds(moment), zone) for moment in moments)
        if all(c == m.replace(tzinfo=None) for c, m in zip(shown, moments, strict=True)):
            return zone
    return None


def inward(moments: NDArray[np.int64]) -> NDArray[np.int64]:
    """What to add to times so near the calendar's ends that pandas cannot convert them."""
    margin = 4 * times.DAY
    early, late = moments < times.FIRST + margin, moments > times.LAST - margin
    return _CYCLE * (early.astype(np.int64) - late)
