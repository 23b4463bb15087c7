"""The questions that format 1 asked for sums and quantiles, spelt as its digests have them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from dprelease.engines.base import Amount, Limits, RowCount, UnitCount
from dprelease.format_one import FUNCTIONS
from dprelease.mechanisms.arithmetic import widened
from dprelease.mechanisms.quantiles import quantile_sensitivity
from dprelease.metering import Allowance, Asked, Sensitivity
from dprelease.metering.rows import sum_sensitivity
from dprelease.releases.queries import quantiles
from dprelease.releases.queries.blocks import Block
from dprelease.releases.queries.format_one.groups import Dimension, Groups
from dprelease.releases.queries.format_one.pieces import multiples, round_spacing
from dprelease.releases.queries.format_one.values import MOST_CELLS, Value
from dprelease.schema import Schema
from dprelease.schema.axes import OUTSIDE

_CONFIDENCE = 0.95


class Grid(NamedTuple):
    """The candidates for a quantile. A row lies within `slack` of its point."""

    points: np.ndarray
    slack: float
    dimension: Dimension | None = None

    def values(self, chosen: Sequence[np.ndarray], places: np.ndarray) -> list[np.ndarray]:
        """The quantile, and those ends of its interval that were chosen, of the groups at `places`.

        Of a group that it lacked, the interval says nothing.
        """
        pairs = zip(chosen, (0, 0, -1), strict=False)
        point, *ends = (
            self.points[np.where(places == OUTSIDE, far, found[places])] for found, far in pairs
        )
        lows = [np.minimum(low, point) - self.slack for low in ends[:1]]
        return [point, *lows, *(np.maximum(high, point) + self.slack for high in ends[1:])]


class Questions:
    def __init__(self, schema: Schema, groups: Groups, limits: Limits | None) -> None:
        self._schema, self._groups, self._limits = schema, groups, limits

    def sums(self, block: Block, value: Value | None, share: Fraction) -> Asked:
        axes = [dimension.like for dimension in self._groups.dimensions]
        if value and value.dimensions:
            origin, reach = self._counts(value)
            weights = _weights(block, value)
            heaviest = max(1, int(abs(weights.astype(object)).sum(axis=1).max()))
            origin += (_step("weighted_counts", weights),)
            return Asked("noise", origin, Sensitivity(l1=heaviest).times(reach), share)
        what: Any = UnitCount() if block.form == "distinct" else RowCount()
        if value and block.form == "sum":
            what = Amount(value.column.name, *value.span, value.step, 0, 1)
        bound = sum_sensitivity(self._schema, what, axes, self._limits)
        if value and block.form == "moments":
            first, last = value.span
            what = [
                Amount(value.column.name, first, last, value.step, 0, block.degree),
                block.nulls,
            ]
            bound = replace(bound.times((last - first) ** block.degree), l0=None)
        written = _written(self._groups.dimensions)
        return Asked("noise", (("joint sums", written, what, self._limits),), bound, share)

    def grid(self, value: Value) -> Grid:
        if value.dimensions:
            return Grid(value.levels, 0)
        most = max(32, min(2**16, MOST_CELLS // max(1, self._groups.size)))
        least = max(
            (value.high - value.low) / (most - 3), max(-value.low, value.high) / 1e14, value.step
        )
        spacing = round_spacing(least)
        first = math.floor(value.low / spacing)
        count = math.ceil(value.high / spacing) - first + 1
        return Grid(
            multiples(first + np.arange(count), spacing),
            0 if value.whole and spacing == 1 else spacing / 2,
            Dimension.of_size(count + 1, value.column, first, count, spacing),
        )

    def quantile(
        self, value: Value, level: Fraction, share: Fraction, allowance: Allowance
    ) -> Iterator[Asked]:
        """For the quantile, and then for each end of its interval."""
        grid, each = self.grid(value), quantile_sensitivity(level)
        origin, reach = self._along([grid.dimension]) if grid.dimension else self._counts(value)
        points = len(grid.points)
        margin = 1 + quantiles.rank_margin(allowance, share, reach, level, points, _CONFIDENCE)
        bound = Sensitivity(linf=each, spread=each).times(reach)
        for shift, part in quantiles.selections(share, margin):
            yield Asked("select each", (*origin, _step("rank_scores", level, shift)), bound, part)

    def _along(self, further: Sequence[Dimension]) -> tuple[tuple[Any, ...], int]:
        """The origin of counts by group and on further axes, and a unit's most rows in them."""
        every = [*self._groups.dimensions, *further]
        if self._limits is None:
            return (("counts", _written(every)),), self._schema.max_rows
        cut = replace(self._limits, axes=len(self._groups.dimensions))
        bound = sum_sensitivity(self._schema, RowCount(), [each.like for each in every], cut)
        return (("counts", _written(every), cut),), int(bound.bound("l1"))

    def _counts(self, value: Value) -> tuple[tuple[Any, ...], int]:
        """The same, by group and by level of an expression."""
        origin, reach = self._along(value.dimensions)
        size = len(value.levels) + 1
        if self._limits is not None:
            return (*origin, _step("looked_up", value.lookup, size)), reach
        every = [*self._groups.dimensions, *value.dimensions]
        shape = [dimension.like.size for dimension in every]
        looked_up = _step("looked_up_sparsely", shape, value.lookup, size)
        return (("sparse counts", _written(every)), looked_up), reach


def _written(dimensions: Sequence[Dimension]) -> list[Any]:
    return [dimension.written for dimension in dimensions]


def _step(function: str, *args: Any) -> tuple[Any, ...]:
    return FUNCTIONS[function], args, {}


def _weights(block: Block, value: Value) -> np.ndarray:
    """What a row at each level, and then a null, added to each cell."""
    (first, last), degree = value.span, block.degree
    steps = np.rint(value.levels / value.step).astype(np.int64)
    if block.form == "sum":
        return np.append(steps, 0).reshape(-1, 1)
    steps = widened(steps, (last - first) ** degree)
    weights = np.zeros((len(steps) + 1, block.cells), dtype=steps.dtype)
    for k in range(degree + 1):
        weights[:-1, k] = (
            math.comb(degree, k) * (steps - first) ** k * (last - steps) ** (degree - k)
        )
    weights[-1, -1] = block.nulls * (last - first) ** degree
    return weights
