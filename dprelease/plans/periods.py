"""Keeping a plan's steps to the days of one period."""

import re
from contextlib import suppress
from datetime import date
from typing import Any

import pandas as pd

from dprelease.errors import InputError
from dprelease.predicate import Predicate
from dprelease.schema import Schema
from dprelease.schema.times import Period, span

_START, _END = "'{start}'", "'{end}'"


def days_of(schema: Schema, period: str | None, *, needed: bool) -> Predicate | None:
    """The period's rows, by the schema's own time. A step that names the days does not need it."""
    if period is None:
        return None
    name = schema.unit.time or schema.append_only
    column = schema.column(name) if name else None
    if column is None or not column.temporal:
        if not needed:
            return None
        raise InputError(
            "A period needs a schema whose unit has a `time`, or `append_only` by date. Otherwise "
            f"select its days in `sql` or `where`, as in: day >= {_START} AND day < {_END}"
        )
    first, length = _first_day(period)
    start = span(first.isoformat(), column.timezone)[0]
    end = Period.parse(length).edges(start, start, column.timezone)[1]
    return Predicate.between(column, start, end - 1)


def with_days(text: Any, period: str | None) -> Any:
    """SQL with the period's first day for '{start}', and the day after its last for '{end}'."""
    if not isinstance(text, str) or (_START not in text and _END not in text):
        return text
    if period is None:
        raise InputError(f"{_START} and {_END} need a period, such as --period 2024-03.")
    first, length = _first_day(period)
    after = (first + pd.DateOffset(**{f"{length}s": 1})).date()
    return text.replace(_START, f"'{first}'").replace(_END, f"'{after}'")


def _first_day(period: str) -> tuple[date, str]:
    if re.fullmatch(r"\d{4}(-\d\d){0,2}", period):
        with suppress(ValueError):
            length = ("year", "month", "day")[period.count("-")]
            return date.fromisoformat((period + "-01-01")[:10]), length
    raise InputError(f"Write the period as 2024, 2024-03 or 2024-03-05, not {period!r}.")
