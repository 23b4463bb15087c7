"""Finishing a plain query that was interrupted in format 1, by asking for the same sums.

Its journal then gives back what was drawn. The sums are metered like any others, so a query that
only looks like the old one is still private: its journal does not fit, and it starts again.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dprelease.engines.base import Amount, Limits, Quantity, RowCount, UnitCount
from dprelease.mechanisms import ThresholdedKeys
from dprelease.metering import Keyed, Meter, Rows
from dprelease.metering.moments import Moments, joint_sums
from dprelease.metering.rows import sum_sensitivity
from dprelease.metering.unit_totals import Grouped, QueryRows
from dprelease.releases.common.keys import key_limits
from dprelease.releases.queries.blocks import Block, Range
from dprelease.releases.queries.design import Design
from dprelease.releases.queries.estimates import Draw
from dprelease.releases.queries.measuring import Measuring, Sums
from dprelease.schema import Column
from dprelease.schema.axes import Axis, KeyAxis, make_axis
from dprelease.sql.steps import inlined
from dprelease.sql.terms import Term

_STEPS = 2**26  # between the bounds of a float
_CLAMPS = ("least", "greatest", "to float", "constant", "leaf")


def is_plain(design: Design) -> bool:
    """Whether it sums columns of one table, by columns. Its WHERE is then all in the predicate."""
    measurement = design.setting.measurement
    keys = [inlined(key) for key in measurement.keys]
    summed = [term for b in design.blocks if b.form in ("moments", "sum") for term in b.terms]
    return (
        measurement.rows.scan is not None
        and all(key.op == "leaf" and key.kind in ("category", "integer", "text") for key in keys)
        and all(map(_column, summed))
    )


class FormatOneMeasuring(Measuring):
    """`asked` is `max_groups` and `max_rows_per_group`, as they were given."""

    def __init__(
        self, rows: Rows, asked: Sequence[int | None], design: Design, *terms: Any
    ) -> None:
        super().__init__(design, *terms)
        self._rows, limits = rows, (n and min(n, rows.schema.max_rows) for n in asked)
        self._columns = [inlined(key).column for key in design.setting.measurement.keys]
        self._limits = Limits(*limits) if design.setting.limits else None

    def _find_keys(self, meter: Meter, source: QueryRows) -> tuple[Keyed, ThresholdedKeys]:
        schema = self._rows.schema
        columns = [self._columns[at] for at in self._setting.grouping.unlisted]
        limits = self._limits
        if self._each or not self._design.blocks:
            limits = key_limits(schema, columns, meter.allowance, most=self._setting.limits.groups)
        counted = UnitCount() if schema.unit.column else RowCount()
        bound = sum_sensitivity(schema, counted, columns, limits)
        return meter.keys(self._rows.keys(columns, limits), 1), meter.allowance.threshold(bound)

    def _find_ranges(self, meter: Meter, source: QueryRows, rows: Grouped) -> None:
        """Every bound was declared."""

    def _sums(self, meter: Meter, source: QueryRows, rows: Grouped) -> Sums:
        blocks = [block for block in self._design.blocks if block.form != "quantile"]
        axes, places = [], np.zeros(self._size, dtype=np.int64)
        for at, column in enumerate(self._columns):
            axis, codes = _placed(column, rows.groups[at], at in self._setting.grouping.unlisted)
            axes.append(axis)
            places = places * axis.size + codes
        wanted = [self._quantity(block) for block in blocks]
        sums = joint_sums(self._rows, axes, [w for w, _ in wanted], self._limits) if blocks else []
        draws, cells = [], []
        for block, (_, unit), statistic in zip(blocks, wanted, sums, strict=True):
            noisy = meter.noise(statistic, self._each)
            draws.append(Draw(block, noisy.noise, unit))
            cells.append(noisy.values[places].astype(float))
        return Sums(draws, cells, self._public_bounds())

    def _quantity(self, block: Block) -> tuple[Quantity | Moments, float]:
        """What format 1 summed for a block, and what 1 in its cells stands for."""
        if block.form == "distinct" or not block.terms:
            return (UnitCount() if block.terms else RowCount()), 1
        (term,) = block.terms
        column: Any = _column(term)
        low, high, whole, _ = self._design.ranges.get(term, Range(0, 1, True))
        fine = max((high - low) / _STEPS, max(-low, high) / 2**50, 1e-100)
        step = 1 if whole else 2.0 ** math.ceil(math.log2(fine))
        first, last = math.floor(low / step), math.ceil(high / step)
        amount = Amount(column.name, first, last, step, 0, 1)
        if block.form == "sum":
            return amount, step
        self._ranges[term] = Range(first * step, last * step, whole)
        moments = Moments(replace(amount, power=block.degree), block.nulls)
        return moments, 1 / (last - first) ** block.degree


def _column(term: Term) -> Column | None:
    """The column that `term` is, or clamps. LEAST gives a null a value now, and did not then."""
    parts = list(inlined(term).walk())
    columns: list[Column] = [part.column for part in parts if part.op == "leaf"]
    clamps = any(part.op in ("least", "greatest") for part in parts)
    if len(columns) != 1 or not columns[0] or any(part.op not in _CLAMPS for part in parts):
        return None
    return None if clamps and columns[0].nullable else columns[0]


def _placed(column: Column, keys: pa.ChunkedArray, found: bool) -> tuple[Axis, Any]:
    """The axis of a key, and each group's cell on it."""
    known = tuple(sorted(keys.drop_null().unique().to_pylist()))
    axis = KeyAxis(column, known) if found else make_axis(column)
    values = keys.fill_null("" if column.textual else 0).to_numpy()
    return axis, axis.codes(values, keys.is_null().to_numpy())
