"""From a comparison with a constant to the set of a column's values that satisfy it."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from dprelease.accounting.values import Ranges, Span, Texts, Values, after, before
from dprelease.mechanisms.cost import exact
from dprelease.mechanisms.errors import InputError
from dprelease.schema import (
    CategoryColumn,
    Column,
    DatetimeColumn,
    TextColumn,
    fold,
    times,
)

ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_TRUTH_LABELS = {"true": ("true", "yes", "t", "y", "1"), "false": ("false", "no", "f", "n", "0")}
_MOST_CHOICES_SHOWN = 50


class Constant(NamedTuple):
    """A literal as it was written. A boolean's text is "true" or "false"."""

    kind: Literal["number", "string", "boolean", "time"]
    text: str


def domain(column: Column) -> Values:
    """Every value that the column can hold. A date stands for every instant of its day."""
    if column.textual:
        return Texts(others=True, null=column.nullable)
    if column.type == "date":
        return Ranges(((column.low, day_around(column, column.high)[1]),), column.nullable)
    return Ranges(((column.low + 0, column.high + 0),), column.nullable)  # + 0 turns -0.0 into 0.0


def only_null(column: Column) -> Values:
    """The set that holds null and nothing else."""
    return Texts(null=True) if column.textual else Ranges(null=True)


def equal_to(column: Column, constants: Sequence[Constant]) -> Values:
    """The values that equal one of the constants."""
    if column.textual:
        return Texts(frozenset(_text(column, constant) for constant in constants))
    return Ranges.of(extent(column, constant) for constant in constants)


def ordered(column: Column, sign: str, constant: Constant) -> Ranges:
    """The values v for which `v sign constant` holds, where `sign` is one of `ORDERINGS`."""
    if column.listed and column.numbered:
        limit, holds = _number(column, constant), ORDERINGS[sign]
        return Ranges.of((i, i) for i, v in enumerate(column.labels) if holds(int(v), limit))
    if not column.ordered:
        raise InputError(f"The values of {column.name!r} have no order. Use =, <> or IN.")
    first, last = extent(column, constant)
    if sign.startswith("<"):
        return Ranges.of([(-math.inf, last if sign == "<=" else before(first))])
    return Ranges.of([(first if sign == ">=" else after(last), math.inf)])


def extent(column: Column, constant: Constant) -> Span:
    """The least value that is not below the constant, and the greatest that is not above it."""
    if column.textual:
        raise InputError(f"The values of {column.name!r} have no order.")
    if column.listed:
        code = _code(column, constant)
        return code, code
    if column.temporal:
        return _instants(column, constant)
    number = _number(column, constant)
    if column.continuous:
        if abs(number) > sys.float_info.max:
            raise InputError(f"{constant.text:.40} is too large to compare with {column.name!r}.")
        return (float(number) + 0.0,) * 2  # the double that a cell with this text is read as
    return math.ceil(number), math.floor(number)


def _number(column: Column, constant: Constant) -> Fraction:
    is_flag = column.type == "integer" and (column.low, column.high) == (0, 1)
    if constant.kind == "boolean" and is_flag:
        return Fraction(constant.text == "true")
    try:
        return exact(constant.text)
    except InputError:
        problem = f"{column.name!r} holds numbers, and {constant.text!r:.60} is not a usable one."
        raise InputError(problem) from None


def _code(column: CategoryColumn, constant: Constant) -> int:
    spellings = [fold(constant.text)]
    if constant.kind == "number":
        spellings.append(str(exact(constant.text)))
    if constant.kind == "boolean":
        # Only where the opposite label is there too: the F of F and M is not "false".
        pairs = [p for p in zip(*_TRUTH_LABELS.values(), strict=True) if {*p} <= {*column.codes}]
        spellings += [pair[constant.text == "false"] for pair in pairs]
    for spelling in spellings:
        if spelling in column.codes:
            return column.codes[spelling]
    choices = ", ".join(map(repr, column.labels[:_MOST_CHOICES_SHOWN]))
    more = len(column.labels) - _MOST_CHOICES_SHOWN
    raise InputError(
        f"{constant.text!r:.60} is not a value of {column.name!r}. The schema lists {choices}"
        + (f" and {more:,} more." if more > 0 else ".")
    )


def _text(column: TextColumn, constant: Constant) -> str:
    text = constant.text.strip()
    if constant.kind != "string":
        raise InputError(f"{column.name!r} is text: write the value as '{text:.60}', in quotes.")
    if not text:
        raise InputError(f"An empty cell is null: write {column.name} IS NULL.")
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in text):
        raise InputError(f"A value for {column.name!r} holds a character that is not text.")
    return text


def _instants(column: DatetimeColumn, constant: Constant) -> Span:
    if constant.kind not in ("string", "time"):
        raise InputError(f"{column.name!r} holds times: write one in quotes, as '2024-12-31'.")
    first, last = times.span(constant.text, column.timezone)
    return whole_days(column, first) if first == last and column.type == "date" else (first, last)


def whole_days(column: DatetimeColumn, instant: int) -> Span:
    """The `extent` of an instant among dates, each of which is the midnight that starts it."""
    if instant not in domain(column):
        return instant, instant
    midnight, end = day_around(column, instant)
    return (midnight if instant == midnight else end + 1), end


def day_around(column: DatetimeColumn, instant: int) -> tuple[int, int]:
    """The first and last instant of the day that holds `instant`, in the column's time zone."""
    date = times.wall_clock(instant, column.timezone).date()
    return times.span(date.isoformat(), column.timezone)
