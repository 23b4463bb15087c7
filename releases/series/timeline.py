"""The public steps of a series."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from dprelease.arguments import whole_number
from dprelease.errors import InputError
from dprelease.formats import to_csv
from dprelease.predicate import Predicate
from dprelease.schema import Column, DatetimeColumn, IntegerColumn
from dprelease.schema.axes import OUTSIDE, EdgeAxis, StepAxis, make_axis
from dprelease.schema.columns import LARGEST_INTEGER
from dprelease.schema.times import DAY, Period, span

Timeline = StepAxis | EdgeAxis

COMMON_SEASONS = (7, 12, 24)  # where steps are bare numbers


def make_timeline(column: Column, every: Any, start: Any, end: Any) -> Timeline:
    """The steps of the column's whole range, or from that of `start` to that of `end`."""
    if not isinstance(column, DatetimeColumn | IntegerColumn):
        raise InputError(f"{column.name!r} is {column.type}. Time is a datetime, date or integer.")
    if not column.bounded:
        raise InputError(f"{column.name!r} needs `min` and `max` in the schema: steps are public.")
    if column.type == "integer":
        length = whole_number(
            1 if every is None else every, f"As {column.name!r} is an integer, `every`", 1
        )
        axis: Timeline = StepAxis(
            column, column.low, length, (column.high - column.low) // length + 1
        )
    else:
        period = "day" if every is None else str(every)
        if Period.parse(period).unit == "microsecond" and column.type == "date":
            raise InputError(f"{column.name!r} has no time of day, so steps are a day or longer.")
        axis = make_axis(column, period)
    first = 0 if start is None else step_of(axis, start)
    last = axis.bins - 1 if end is None else step_of(axis, end, closing=True)
    if last < first:
        raise InputError("The series would end before it starts.")
    if isinstance(axis, EdgeAxis):
        return replace(axis, edges=axis.edges[first : last + 2])
    return replace(axis, start=axis.start + first * axis.step, count=last + 1 - first)


def step_of(axis: Timeline, period: Any, *, closing: bool = False) -> int:
    """The step that holds a number or time; of a longer span the first, or if `closing` last."""
    if axis.column.temporal:
        value = _span(str(period).strip(), axis.column.timezone)[closing]
    else:
        value = whole_number(period, "A period", -LARGEST_INTEGER, LARGEST_INTEGER)
    step = int(axis.codes(np.array([value]))[0])
    if step == OUTSIDE:
        raise InputError(
            f"{period} is outside the horizon, which is {describe(axis, range(axis.bins))}."
        )
    return step


def covered_by(axis: Timeline) -> Predicate:
    """The rows that lie in some step."""
    first, end = axis.starts(np.array([0, axis.bins])).tolist()
    return Predicate.between(axis.column, first, end - 1)


def _span(text: str, timezone: str | None) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{4})(-\d\d)?", text)):
        return span(text, timezone)
    first = span(f"{match[1]}{match[2] or '-01'}-01", timezone)[0]
    return first, Period(1 if match[2] else 12, "month").edges(first, first, timezone)[-1] - 1


def describe(axis: Timeline, steps: range) -> str:
    """The first and last of `steps`, as results spell them."""
    ends = np.unique([steps[0], steps[-1]])
    return " to ".join(to_csv(axis.labels(ends).to_frame("step")).decode().splitlines()[1:])


def seasons_of(axis: Timeline) -> tuple[int, ...]:
    """The steps in a day, a week and a year, where those are about whole numbers."""
    if not axis.column.temporal:
        lengths: list[float] = list(COMMON_SEASONS)
    else:
        first, end = axis.starts(np.array([0, axis.bins]))
        days = float(end - first) / axis.bins / DAY
        lengths = [1 / days, 7 / days] if days < 6 else [365.25 / days]
    whole = (round(n) for n in lengths if abs(n - round(n)) < n / 100)
    return tuple(length for length in whole if 2 <= length <= axis.bins // 2)
