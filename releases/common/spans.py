"""What a question asks of one column: from users' words to values, and from values to cells."""

import datetime
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from dprelease.errors import InputError
from dprelease.predicate.literals import day_around
from dprelease.releases.common.workload import Pick
from dprelease.schema import Column, DatetimeColumn, FloatColumn, fold
from dprelease.schema.axes import Axis, KeyAxis
from dprelease.schema.times import span

EACH = "*"
NULL = "null"
_DASHED = re.compile(r"(-?\d+(?:\.\d+)?)\s*[-–]\s*(-?\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class Values:
    """Intervals [start, stop) as engines hold values, keys of a text column, and maybe null."""

    intervals: tuple[tuple[float, float], ...] = ()
    keys: tuple[str, ...] = ()
    null: bool = False


def read_condition(column: Column, asked: Any) -> Values:
    """A value, a pair (least, greatest), a list of those, or text such as `18..65` or `A|B`."""
    intervals, keys, null = [], [], False
    for part in _parts(column, asked):
        if part is None or part is pd.NA:
            if not column.nullable:
                raise InputError(f"{column.name!r} is never null.")
            null = True
        elif not column.textual:
            intervals.append(_interval(column, part))
        elif isinstance(part, tuple):
            raise InputError(f"The values of {column.name!r} have no order. Give a list of them.")
        else:
            keys.append(str(part).strip())
    return Values(tuple(intervals), tuple(keys), null)


def _split_range(text: str) -> tuple[str | None, str | None] | str:
    """`18..65`, `18-65` and `18..` as pairs. Anything else is a single value."""
    dashed = _DASHED.fullmatch(text.strip())
    least, dots, greatest = (dashed[1], "..", dashed[2]) if dashed else text.partition("..")
    return (least.strip() or None, greatest.strip() or None) if dots else text.strip()


def _parts(column: Column, asked: Any) -> list[Any]:
    if isinstance(asked, tuple) or not isinstance(asked, Iterable):
        return [asked]
    if not isinstance(asked, str):
        return list(asked)
    labels = column.codes if column.listed else ()

    def read(text: str) -> Any:
        if fold(text) in labels:
            return text
        if fold(text) == NULL:
            return None
        return text if column.textual else _split_range(text)

    return [asked] if fold(asked) in labels else [read(text) for text in asked.split("|")]


def _interval(column: Column, asked: Any) -> tuple[float, float]:
    if not isinstance(asked, tuple):
        if column.continuous:
            raise InputError(
                f"{column.name!r} is a float, so ask for a range of it, such as 0..10."
            )
        asked = asked, asked
    if len(asked) != 2:
        raise InputError(f"A range of {column.name!r} is a pair. For several values, give a list.")
    first, last = (
        (end, end) if value is None else _extent(column, value)
        for value, end in zip(asked, (-math.inf, math.inf), strict=True)
    )
    if first[0] > last[1]:
        raise InputError(f"The range {asked[0]}..{asked[1]} of {column.name!r} runs backwards.")
    if column.continuous:
        return first[0], last[1]
    start, stop = max(first[0], -(2**63)), min(last[1], 2**63)
    return math.ceil(min(start, 2**63)), math.floor(max(stop, -(2**63))) + 1


def _extent(column: Column, value: Any) -> tuple[float, float]:
    """The least and greatest value that `value` names: a date names its whole day."""
    text = str(value).strip()
    if column.listed:
        if fold(text) not in column.codes:
            raise InputError(f"{text!r} is not a value of {column.name!r} in the schema.")
        return (column.codes[fold(text)],) * 2
    if column.temporal:
        return _instants(column, value if isinstance(value, datetime.date) else text)
    if isinstance(value, Integral) or re.fullmatch(r"-?\d{1,30}", text):
        return (int(value),) * 2
    with suppress(ValueError):
        if not math.isnan(number := float(value if isinstance(value, Real) else text)):
            return number, number
    with suppress(InputError):
        if (spelled := _as_in_data(text, FloatColumn(type="float"))) is not None:
            return spelled, spelled
    raise InputError(f"{text!r} is not a number, or a range of {column.name!r} such as 18..65.")


def _as_in_data(text: str, column: Column) -> Any:
    """A value in any spelling that the data may use, or None if that spelling means null."""
    from dprelease.reading import read_values

    values, null = read_values(pd.Series([text], name=column.name), column)
    return None if null[0] else values[0].item()


def _instants(column: DatetimeColumn, value: str | datetime.date) -> tuple[int, int]:
    try:
        first, last = span(str(value), column.timezone)
    except InputError:  # not ISO
        if (spelled := _as_in_data(str(value), column)) is None:
            raise
        first = last = spelled
        if ":" not in str(value) and day_around(column, first)[0] == first:
            return day_around(column, first)
    return day_around(column, first) if column.type == "date" else (first, last)


def locate(axis: Axis, values: Values) -> Pick:
    """The parts of the axis that hold `values`. A key that the axis lacks is left out."""
    spans = [(_position(axis, start), _position(axis, stop)) for start, stop in values.intervals]
    if isinstance(axis, KeyAxis):
        codes = axis.codes(np.array(values.keys, dtype=object)).tolist()
        spans = [(code, code + 1) for code in codes if code >= 0]
    if values.null:
        spans.append((axis.bins, axis.size))
    merged: list[tuple[float, float]] = []
    for start, stop in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(stop, merged[-1][1])
        elif start < stop:
            merged.append((start, stop))
    return tuple(merged)


def limits(column: Any) -> tuple[Any, Any]:
    """The [start, stop) of all that an ordered or category column can hold."""
    if column.continuous:
        return column.low, column.high
    return column.low, 1 + (
        day_around(column, column.high)[1] if column.type == "date" else column.high
    )


def _position(axis: Axis, value: float) -> float:
    """The cells before `value`, counting a bin that it cuts in proportion."""
    low, high = limits(axis.column)
    first, last = axis.starts(np.array([0, axis.bins])).tolist()
    if value >= min(high, last) and value > low:
        return axis.bins
    if value <= max(low, first):
        return 0
    cell = int(axis.codes(np.array([value]))[0])
    start, stop = axis.starts(np.array([cell, cell + 1])).tolist()
    return float(cell + (value - max(start, low)) / (min(stop, high) - max(start, low)))
