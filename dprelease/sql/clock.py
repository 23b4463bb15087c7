"""Dates and times, as whole microseconds on the wall clock of their column's time zone."""

import bisect
import re
from calendar import monthrange
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo

from dprelease.errors import InputError
from dprelease.predicate.tree import balanced
from dprelease.schema import times
from dprelease.sql import values
from dprelease.sql.terms import DAY, EPOCH, LAST_TIME, Kind, Term, call, constant, listed, whole
from dprelease.sql.values import Mistyped, arithmetic, is_constant, text

SECOND = 10**6
LENGTHS = {
    "second": SECOND,
    "minute": 60 * SECOND,
    "hour": 3600 * SECOND,
    "day": DAY,
    "week": 7 * DAY,
}
MONTHS = {"month": 1, "quarter": 3, "year": 12}
DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTH_NAMES = (
    "January", "February", "March", "April", "May", "June", "July", "August", "September",
    "October", "November", "December",
)  # fmt: skip
_CALENDAR = {
    "year": "year", "quarter": "quarter", "month": "month", "week": "weekofyear",
    "weekofyear": "weekofyear", "day": "dayofmonth", "dayofmonth": "dayofmonth", "doy": "dayofyear",
    "dayofyear": "dayofyear",
}  # fmt: skip
_CODES = {
    "Y": ("year", 4), "m": ("month", 2), "d": ("day", 2), "H": ("hour", 2), "M": ("minute", 2),
    "S": ("second", 2), "j": ("doy", 3), "w": ("dow", 0), "u": ("isodow", 0), "V": ("week", 2),
    "G": ("isoyear", 4),
}  # fmt: skip
_ZONE_RULES = (-2_208_988_800, 4_133_980_800)  # 1900 to 2100, in seconds; beyond, offsets stay put


def on_wall_clock(column: Term) -> Term:
    """A stored instant as the clock of its zone shows it."""
    described = column.column
    if not described.timezone:
        return column
    ends = (
        min(max(t // SECOND, _ZONE_RULES[0]), _ZONE_RULES[1])
        for t in (described.low, described.high)
    )

    def joined(early: tuple[int, Term], late: tuple[int, Term]) -> tuple[int, Term]:
        return early[0], values.case(
            [(call("<", "boolean", column, whole(late[0])), early[1])], late[1]
        )

    spans = [
        (start * SECOND, whole(shift * SECOND))
        for start, shift in _offsets(described.timezone, *ends)
    ]
    return Term("add", (column, balanced(joined, spans)[1]), column.kind, column=described)


def timed(term: Term) -> Term:
    term = values.plain(term)
    if term.kind == "text" and is_constant(term):
        return values.time_constant(term.value)
    if term.kind not in values.TIMES:
        raise Mistyped("is not a date or time")
    return term


def part(name: str, time: Term) -> Term:
    name = unit_name(name)
    if name in _CALENDAR:
        return call(_CALENDAR[name], "integer", _calendar(time))
    if name in ("hour", "minute", "second"):
        return arithmetic("%", periods(time, name), whole(24 if name == "hour" else 60))
    if name in ("dow", "dayofweek"):
        return arithmetic("%", arithmetic("+", periods(time, "day"), whole(1)), whole(7))
    if name == "isodow":
        return arithmetic("+", arithmetic("%", periods(time, "day"), whole(7)), whole(1))
    if name == "isoyear":  # the year of the week's Thursday
        return part("year", moved(truncated("week", time), 3, "day"))
    raise InputError(f"{name!r:.60} is not a part of a date that can be used.")


def name_of(period: str, time: Term, letters: int | None = None) -> Term:
    names, place = (DAY_NAMES, "isodow") if period == "day" else (MONTH_NAMES, "month")
    index = arithmetic("-", part(place, time), whole(1))
    return call("label", "text", index, listed(*(text(name[:letters]) for name in names)))


def periods(time: Term, name: str) -> Term:
    """The number of the period, counted from the first day of the calendar."""
    return call("periods", "integer", timed(time), whole(LENGTHS[name]))


def truncated(name: str, time: Term) -> Term:
    name = unit_name(name)
    if name in MONTHS:
        return _from_calendar(call(f"start of {name}", "null", _calendar(time)))
    if name not in LENGTHS:
        raise InputError(f"{name!r:.60} is not a period, such as 'month'.")
    kind: Kind = "date" if LENGTHS[name] >= DAY else "time"
    return call("period start", kind, periods(time, name), whole(LENGTHS[name]))


def difference(name: str, start: Term, end: Term) -> Term:
    """How many of the period's boundaries lie between two times."""
    name = unit_name(name)
    if name == "week":
        return arithmetic("//", difference("day", start, end), whole(7))

    def count(time: Term) -> Term:
        if name in LENGTHS:
            return periods(time, name)
        if name not in MONTHS:
            raise InputError(f"{name!r:.60} is not a period, such as 'day'.")
        years = arithmetic("*", part("year", time), whole(12 // MONTHS[name]))
        return years if name == "year" else arithmetic("+", years, part(name, time))

    return arithmetic("-", count(end), count(start))


def moved(time: Term, amount: Term | int, name: str) -> Term:
    time, name = timed(time), unit_name(name)
    amount = whole(amount) if isinstance(amount, int) else values.convert(amount, "integer")
    if name in MONTHS:
        return _months_later(time, arithmetic("*", amount, whole(MONTHS[name])))
    if name not in LENGTHS:
        raise InputError(f"{name!r:.60} is not a period, such as DAY.")
    kind = time.kind if LENGTHS[name] >= DAY else "time"
    step = arithmetic("*", amount, whole(LENGTHS[name]))
    if is_constant(time) and is_constant(step):
        if not -EPOCH <= time.value + step.value <= LAST_TIME:
            raise InputError("A date must lie in the years 1 to 9999.")
        return constant(time.value + step.value, kind)
    return call("in calendar", kind, call("add", kind, time, values.convert(step, "integer")))


def formatted(time: Term, pattern: str) -> Term:
    pieces = []
    for piece in re.findall(r"%-?.|[^%]+", pattern, re.DOTALL):
        code = piece[-1] if piece.startswith("%") else ""
        if code in _CODES:
            name, width = _CODES[code]
            digits = call("to text", "text", part(name, time))
            pieces.append(
                call("pad", "text", digits, whole(width)) if width and len(piece) == 2 else digits
            )
        elif code and code in "aAbB":
            pieces.append(
                name_of("day" if code in "aA" else "month", time, 3 if code.islower() else None)
            )
        elif code == "y":
            pieces.append(call("right", "text", formatted(time, "%Y"), whole(2)))
        elif code in ("", "%"):
            pieces.append(text(code or piece))
        else:
            raise InputError(
                f"STRFTIME cannot use {piece}. It takes %Y, %m, %d, %H, %a and the like."
            )
    return balanced(lambda left, right: call("concat", "text", left, right), pieces or [text("")])


def read_date(written: Term) -> Term:
    return _from_calendar(call("read date", "null", written))


def unit_name(word: str) -> str:
    return word.strip().lower().removesuffix("s")


def _months_later(time: Term, count: Term) -> Term:
    if not is_constant(count) or abs(count.value) > 120_000:
        raise InputError("Months and years are added as a constant, such as INTERVAL 3 MONTH.")
    if is_constant(time):
        start = times.wall_clock(time.value)
        year, month = divmod(start.year * 12 + start.month - 1 + count.value, 12)
        if not 1 <= year <= 9999:
            raise InputError("A date must lie in the years 1 to 9999.")
        day = min(start.day, monthrange(year, month + 1)[1])
        return moved(time, (start.replace(year, month + 1, day) - start).days, "day")
    day_of = _from_calendar(call("add months", "null", _calendar(time), count))
    if time.kind == "date":
        return day_of
    return call("add", "time", day_of, call("subtract", "integer", time, truncated("day", time)))


def _calendar(time: Term) -> Term:
    return call("calendar", "null", periods(time, "day"))


def _from_calendar(date: Term) -> Term:
    days = replace(arithmetic("*", call("days", "integer", date), whole(DAY)), kind="date")
    return call("in calendar", "date", days)


@cache
def _offsets(zone: str, first: int, last: int) -> list[tuple[int, int]]:
    """Each second from which an offset holds, and that offset."""
    rules = ZoneInfo(zone)

    def offset(second: int) -> int:
        shift = datetime.fromtimestamp(second, UTC).astimezone(rules).utcoffset()
        return int(shift.total_seconds()) if shift else 0

    found, week = [(first, offset(first))], 7 * 86_400
    for start in range(first, last + 86_400, week):
        if offset(start + week) != (before := found[-1][1]):
            change = start + bisect.bisect_left(
                range(start, start + week), True, key=lambda s: offset(s) != before
            )
            found.append((change, offset(change)))
    return found
