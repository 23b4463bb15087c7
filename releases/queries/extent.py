"""Private bounds for a number that has none: the outermost bins that hold many units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease.engines.base import Limits, RowCount, UnitCount
from dprelease.errors import InputError
from dprelease.metering import Allowance, Meter, Rows
from dprelease.metering.rows import is_row_linear, sum_sensitivity
from dprelease.release import Output, Procedure
from dprelease.releases.queries.result import Bounds
from dprelease.schema import Schema
from dprelease.schema.axes import OUTSIDE, Axis, Codes

FALSE_ALARM = 1e-3  # the chance that any empty bin of a column passes the threshold
_SIZES = np.array([float(f"{m}e{e}") for e in range(-9, 15) for m in (1, 2, 5)] + [1e15])
_FAR = np.concatenate([-_SIZES[::-1], [0], _SIZES])  # each bin's end that is further from 0


@dataclass(frozen=True, eq=False)
class MagnitudeAxis(Axis):
    """Bins that end at ±1, 2, 5, 10, 20 and so on, and one for 0. Nulls are left out."""

    @property
    def bins(self) -> int:
        return len(_FAR)

    @property
    def size(self) -> int:
        return self.bins

    def starts(self, cells: Codes) -> NDArray[Any]:
        return _FAR[cells - (_FAR[cells] > 0)]

    def codes(self, values: NDArray[Any], null: NDArray[np.bool_] | None = None) -> Codes:
        return self._codes(values) if null is None else np.where(null, OUTSIDE, self._codes(values))

    def _codes(self, values: NDArray[Any]) -> Codes:
        away = np.searchsorted(_SIZES[:-1], np.abs(values)) + 1
        return np.asarray(len(_SIZES) + away * ((values > 0) * 1 - (values < 0)), dtype=np.int64)


def bounds_procedure(schema: Schema, names: Sequence[str]) -> Procedure[Bounds]:
    """Round bounds that hold all but the rarest values, to be written into the schema.

    Each unit is counted in one of its bins, so it moves one count of each column by 1. The columns
    share epsilon equally.
    """
    chosen = list({c.name: c for c in map(schema.column, names)}.values())
    if not chosen or not all(column.numeric for column in chosen):
        raise InputError("Bounds are found for one or more columns of type integer or float.")
    axes, share = [MagnitudeAxis(column) for column in chosen], Fraction(1, len(chosen))
    counted, limits = _counting(schema)

    def threshold(allowance: Allowance) -> int:
        noise = allowance.noise(sum_sensitivity(schema, counted, axes[:1], limits), share)
        return noise.error_bound(1 - 2 * FALSE_ALARM / len(_FAR)) + 1

    def run(meter: Meter, rows: Rows) -> Output:
        least, found = threshold(meter.allowance), []
        for axis in axes:
            noisy = meter.noise(rows.sums([axis], [counted], limits)[0], share)
            found.append((axis.column.name, *_ends(axis, np.flatnonzero(noisy.values >= least))))
        table = pd.DataFrame(found, columns=["column", "min", "max"])
        notes = [f"Values in bins with a noisy count below {least} may lie outside these bounds."]
        return Output(table, {"notes": notes, "error": {"threshold": least}})

    return Procedure(
        result=Bounds,
        method="magnitudes",
        parameters={"columns": [column.name for column in chosen]},
        columns=["column", "min", "max"],
        run=run,
        row_linear=is_row_linear(schema, [counted], limits),
        expected_error=lambda allowance: {"threshold": threshold(allowance)},
    )


def _counting(schema: Schema) -> tuple[RowCount | UnitCount, Limits | None]:
    return (UnitCount(), Limits(groups=1)) if schema.unit.column else (RowCount(), None)


def _ends(axis: MagnitudeAxis, passed: NDArray[np.intp]) -> tuple[float, float]:
    if not len(passed):
        return math.nan, math.nan
    column: Any = axis.column
    low = float(axis.starts(passed[:1].astype(np.int64))[0])
    high = float(_FAR[passed[-1] + (_FAR[passed[-1]] < 0)])
    if not column.continuous:
        low, high = math.floor(low), math.ceil(high)
    low, high = (float(min(max(end, column.low), column.high)) for end in (low, high))
    return low, high
