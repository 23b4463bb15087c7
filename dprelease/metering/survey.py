"""Survey weights as whole numbers of steps, so that weighted counts are counts of records."""

import math
from dataclasses import dataclass
from typing import Any, Self

from dprelease.engines.base import Amount, Quantity, RowCount
from dprelease.schema import Schema

_BITS = 16  # of a fractional weight's largest value


@dataclass(frozen=True)
class SurveyWeight:
    """A row counts as its weight in steps: from 0 to `most_steps`, by the schema's public bound.

    Without a survey weight, every row is one step of 1.
    """

    quantity: Quantity
    step: float
    most_steps: int

    @classmethod
    def of(cls, schema: Schema) -> Self:
        if schema.survey_weight is None:
            return cls(RowCount(), 1, 1)
        column: Any = schema.column(schema.survey_weight)
        step = 2.0 ** (math.frexp(column.high)[1] - _BITS) if column.continuous else 1
        most = max(1, math.ceil(column.high / step) if column.continuous else column.high)
        return cls(Amount(column.name, 0, most, step), step, most)
