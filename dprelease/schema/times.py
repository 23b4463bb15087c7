"""Instants as engines hold them, in whole microseconds since 1970 UTC, and calendar periods."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from dprelease.errors import InputError

MINUTE = 60_000_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MAX_CALENDAR_STEPS = 2_000_000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_FIRST_CLOCK = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_LAST_CLOCK = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
# The years 1 to 9999, in any time zone.
FIRST, LAST = _FIRST_CLOCK - DAY, _LAST_CLOCK + DAY
COUNTED_FORMATS = {  # spellings of a time as a number of steps since an origin
    "unix": (_EPOCH, timedelta(seconds=1)),
    "unix_ms": (_EPOCH, timedelta(milliseconds=1)),
    "excel": (datetime(1899, 12, 30), timedelta(days=1)),
}
# Each spelling as (length of one, in what): microseconds elapse, days and months follow a calendar.
_SPELLINGS = {
    ("s", "sec", "second"): (1_000_000, "microsecond"),
    ("min", "minute"): (MINUTE, "microsecond"),
    ("h", "hr", "hour", "hourly"): (HOUR, "microsecond"),
    ("d", "day", "daily"): (1, "day"),
    ("w", "wk", "week", "weekly"): (7, "day"),
    ("mo", "month", "monthly"): (1, "month"),
    ("q", "quarter", "quarterly"): (3, "month"),
    ("y", "yr", "year", "yearly"): (12, "month"),
}


def to_microseconds(moment: datetime, timezone: str | None = None) -> int:
    """The instant of `moment`, which is wall-clock time in `timezone` unless it has its own."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=ZoneInfo(timezone) if timezone else UTC)
    return (moment - _EPOCH) // _MICROSECOND


def wall_clock(instant: int, timezone: str | None = None) -> datetime:
    """What a clock in `timezone` shows at `instant`. It stops at the ends of the calendar."""
    # Python cannot convert within a day of those ends.
    near = min(max(instant, _FIRST_CLOCK + 2 * DAY), _LAST_CLOCK - 2 * DAY)
    moment = _EPOCH + near * _MICROSECOND
    clock = (moment.astimezone(ZoneInfo(timezone)) if timezone else moment).replace(tzinfo=None)
    if near == instant:
        return clock
    shown = to_microseconds(clock) + instant - near
    return datetime.min + (min(max(shown, _FIRST_CLOCK), _LAST_CLOCK) - _FIRST_CLOCK) * _MICROSECOND


def calendar(timezone: str | None = None) -> tuple[int, int]:
    """The first instant of the year 1, and the last of 9999."""
    return to_microseconds(datetime.min, timezone), to_microseconds(datetime.max, timezone)


def check_format(codes: str) -> None:
    """Refuse strptime `codes` that cannot read back the year that they write."""
    sample = datetime(2024, 12, 31, 23, 59, 58, tzinfo=UTC)
    with suppress(ValueError, re.error):
        if datetime.strptime(sample.strftime(codes), codes).year == sample.year:
            return
    raise InputError(
        f'{codes!r} is not a format. Use codes such as "%d/%m/%Y %H:%M", with the year, '
        f"or one of {', '.join(COUNTED_FORMATS)}."
    )


def is_date(text: str) -> bool:
    try:
        date.fromisoformat(text.strip())
    except ValueError:
        return False
    return True


def span(text: str, timezone: str | None = None) -> tuple[int, int]:
    """The first and last instant that ISO `text` names: a bare date names its whole day."""
    try:
        moment = datetime.fromisoformat(text.strip())
        first = to_microseconds(moment, timezone)
        if not is_date(text):
            return first, first
        if moment.date() == date.max:
            return first, calendar(timezone)[1]
        return first, to_microseconds(moment + timedelta(days=1), timezone) - 1
    except (ValueError, OverflowError):
        raise InputError(
            f"{text!r} is not a date or time. Write it as 2024-12-31 or 2024-12-31 23:59:00."
        ) from None


@dataclass(frozen=True)
class Period:
    """A step of time such as `month`, `1d` or `15min`."""

    length: int
    unit: str

    @classmethod
    def parse(cls, text: str) -> "Period":
        match = re.fullmatch(r"([1-9]\d{0,8})?\s*([a-z]+)", text.strip().lower())
        for names, (length, unit) in _SPELLINGS.items():
            if match and any(match[2] in (name, name + "s") for name in names if match[2] != "ss"):
                return cls(length * int(match[1] or 1), unit)
        raise InputError(
            f"{text!r} is not a period. Use minute, hour, day, week, month, quarter or year, "
            "or a multiple such as 15min, 6h, 2d or 3mo."
        )

    def start(self, instant: int, timezone: str | None = None) -> int:
        """The start of the period that holds `instant`. Weeks start on Monday."""
        clock = wall_clock(instant, timezone)
        first = clock.replace(hour=0, minute=0, second=0, microsecond=0)
        if self.unit == "microsecond":
            return instant - (instant - to_microseconds(first, timezone)) % self.length
        if self.unit == "month":
            first = first.replace(month=clock.month - (clock.month - 1) % self.length, day=1)
        elif self.length % 7 == 0:
            first -= timedelta(days=clock.weekday())
        return to_microseconds(first, timezone)

    def edges(self, low: int, high: int, timezone: str | None = None) -> range | list[int]:
        """The starts of the periods that cover `low` to `high`, then the end of the last."""
        try:
            start = self.start(low, timezone)
        except OverflowError:
            raise InputError("Those periods start before the year 1.") from None
        if self.unit == "microsecond" or (self.unit == "day" and timezone is None):
            step = self.length * (DAY if self.unit == "day" else 1)
            if step > LAST - FIRST:
                raise InputError("Those periods run past the year 9999.")
            return range(start, high + step + 1, step)
        if self.unit == "day" and (high - low) // (self.length * DAY) > MAX_CALENDAR_STEPS:
            raise InputError(f"That is more than {MAX_CALENDAR_STEPS:,} periods. Use longer ones.")
        clock = wall_clock(start, timezone).replace(hour=0, minute=0)
        edges = [start]
        while edges[-1] <= high:
            try:
                clock = self._after(clock)
            except (ValueError, OverflowError):  # the last period ends with the calendar
                return [*edges, calendar(timezone)[1] + 1]
            edges.append(to_microseconds(clock, timezone))
        return edges

    def _after(self, clock: datetime) -> datetime:
        if self.unit == "day":
            return clock + timedelta(days=self.length)
        years, month = divmod(clock.month - 1 + self.length, 12)
        return clock.replace(year=clock.year + years, month=month + 1)
