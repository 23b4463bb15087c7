"""What respondents and the collector agree on: the columns, their bins and epsilon."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dprelease.engines.base import Engine
from dprelease.errors import InputError
from dprelease.mechanisms import RandomizedResponse
from dprelease.predicate import Predicate
from dprelease.release.terms import checked_amounts
from dprelease.releases.common.labels import split_spec
from dprelease.schema import Schema
from dprelease.schema.axes import OUTSIDE, Axis, Codes, make_axis

MAX_CELLS = 1_000_000
REPORT = "report"  # numbers the rows, so that one whose answers are all null is not an empty line


@dataclass(frozen=True)
class SurveyItem:
    axis: Axis
    response: RandomizedResponse


def questions(schema: Schema, columns: Sequence[str], epsilon: Any) -> dict[str, SurveyItem]:
    """One question per `COLUMN[:BINS]`. Their epsilons are equal, and add up to `epsilon`."""
    total = checked_amounts({"epsilon": epsilon})[0]
    if total is None or not columns:
        raise InputError("Randomizing needs an epsilon and at least one column.")
    asked: dict[str, Any] = {}
    for spec in columns:
        name, bins = split_spec(spec, schema)
        axis = make_axis(schema.column(name), bins)
        if axis.column.name in (REPORT, *asked):
            raise InputError(f"The result would have two columns called {axis.column.name!r}.")
        if not 2 <= axis.size <= MAX_CELLS:
            raise InputError(f"{name!r} needs from 2 to {MAX_CELLS:,} values or bins.")
        _check_covers(axis)
        response = RandomizedResponse(epsilon=total / len(columns), categories=axis.size)
        asked[axis.column.name] = SurveyItem(axis, response)
    return asked


def answers(engine: Engine, axes: Sequence[Axis]) -> list[Codes]:
    """Each row's cell on each axis."""
    rows = engine.records(Predicate.ALWAYS, [axis.column.name for axis in axes])
    return [a.codes(rows.columns[a.column.name], rows.nulls.get(a.column.name)) for a in axes]


def _check_covers(axis: Axis) -> None:
    """A row that had no answer would stand out."""
    column: Any = axis.column
    if OUTSIDE in axis.codes(np.array([column.low, column.high])):
        raise InputError(f"The bins of {column.name!r} must cover its bounds in the schema.")
