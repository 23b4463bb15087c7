"""A release's view of the private rows: every answer is wrapped with its sensitivity."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.base import (
    Amount,
    CellSums,
    Engine,
    Limits,
    Quantity,
    RowCount,
    Table,
    UnitCount,
)
from dprelease.errors import MeterError
from dprelease.metering.secret import Keyed, Records, Sealed, Sensitivity, Statistic
from dprelease.metering.survey import SurveyWeight
from dprelease.predicate import Predicate
from dprelease.schema import Column, Schema
from dprelease.schema.axes import Axis

Integers = NDArray[Any]


class Rows(Sealed):
    """The rows that match the predicate which the accountant priced, and no others."""

    __slots__ = ("_engine", "_meter", "_schema", "_where")

    def __init__(self, engine: Engine, schema: Schema, where: Predicate) -> None:
        self._schema = schema
        self._engine = engine
        self._where = where
        self._meter: object = None

    @property
    def schema(self) -> Schema:
        return self._schema

    def bind(self, meter: object) -> Self:
        """Let only `meter` measure these rows, so that a method cannot bring one of its own."""
        if self._meter is not None:
            raise MeterError("These rows already have a meter.")
        self._meter = meter
        return self

    def counts(self, axes: Sequence[Axis]) -> Records[Integers]:
        """The number of rows in every cell of `axes`, as an array with one dimension for each."""
        sums = self._engine.sums(self._where, axes, [RowCount()])
        return self._by_row(_dense(sums, axes)[0], "counts", axes)

    def sparse_counts(self, axes: Sequence[Axis]) -> Records[Keyed]:
        """The cells that hold rows, in any order, and their counts: for domains too big to list."""
        sums = self._engine.sums(self._where, axes, [RowCount()])
        return self._by_row(Keyed(sums.cells, sums.sums[0]), "sparse counts", axes)

    def weighted_counts(self, axes: Sequence[Axis]) -> Records[Integers]:
        """`counts`, where a row is as many records as its survey weight has steps."""
        if self.schema.survey_weight is None:
            return self.counts(axes)
        weight = SurveyWeight.of(self.schema)
        sums = self._engine.sums(self._where, axes, [weight.quantity])
        return self._by_weight(_dense(sums, axes)[0], weight, "weighted counts", axes)

    def sparse_weighted_counts(self, axes: Sequence[Axis]) -> Records[Keyed]:
        """The same for `sparse_counts`. A cell whose rows all weigh 0 is left out, as empty."""
        if self.schema.survey_weight is None:
            return self.sparse_counts(axes)
        weight = SurveyWeight.of(self.schema)
        sums = self._engine.sums(self._where, axes, [weight.quantity])
        held = sums.sums[0] > 0
        counts = Keyed([cells[held] for cells in sums.cells], sums.sums[0][held])
        return self._by_weight(counts, weight, "sparse weighted counts", axes)

    def without(self, rules: Sequence[Predicate]) -> "Rows":
        """These rows, less those that match any rule. A unit can only have fewer left."""
        where = reduce(Predicate.__and__, (~rule for rule in rules), self._where)
        rows = Rows(self._engine, self._schema, where)
        rows._meter = self._meter
        return rows

    def limited_counts(self, axes: Sequence[Axis], limits: Limits) -> Records[Integers]:
        """`counts` after a further cut, so that a unit may contribute fewer records."""
        sums = self._engine.sums(self._where, axes, [RowCount()], limits)
        most = int(sum_sensitivity(self.schema, RowCount(), axes, limits).bound("l1"))
        return self._by_unit(_dense(sums, axes)[0], most, "counts", axes, limits)

    def sums(
        self, axes: Sequence[Axis], quantities: Sequence[Quantity], limits: Limits | None = None
    ) -> list[Statistic[Integers]]:
        """Each quantity summed over every cell of `axes`, in one pass."""
        sums = _dense(self._engine.sums(self._where, axes, quantities, limits), axes)
        return [
            Statistic(
                values,
                (("sums", axes, quantity, limits),),
                is_row_linear(self.schema, [quantity], limits),
                sum_sensitivity(self.schema, quantity, axes, limits),
                meter=self._meter,
            )
            for quantity, values in zip(quantities, sums, strict=True)
        ]

    def keys(self, axes: Sequence[Axis | Column], limits: Limits | None = None) -> Statistic[Keyed]:
        """The units in each combination of values that occurs, for `Meter.keys`.

        A bare column stands for its own values. Where units cannot be told apart, rows are counted.
        """
        quantity = UnitCount() if self.schema.unit.column else RowCount()
        sums = self._engine.sums(self._where, axes, [quantity], limits)
        bound = sum_sensitivity(self.schema, quantity, axes, limits)
        counts = Keyed(sums.cells, sums.sums[0])
        return Statistic(counts, (("keys", axes, limits),), False, bound, meter=self._meter)

    def table(self, columns: Sequence[str]) -> Records[Table]:
        """The rows themselves. A record is one row, or one of the rows that a weight stands for."""
        return self._by_row(self._engine.records(self._where, columns), "table", columns)

    def units(self, columns: Sequence[str]) -> Records[Table]:
        """The same table, where a record is all the rows that share a `unit` number.

        Without a unit column, each row (and each copy that its weight stands for) is a record.
        """
        if self.schema.unit.column is None:
            return self.table(columns)
        return self._by_unit(self._engine.records(self._where, columns), 1, "units", columns)

    def edges(self) -> Records[NDArray[np.int64]]:
        """A graph as sorted pairs (a, b), a < b, of nodes numbered from 0. A record is an edge."""
        return self._by_row(self._pairs(), "edges")

    def nodes(self) -> Records[NDArray[np.int64]]:
        """The same pairs, where a record is all the edges of one node. Needs a node unit."""
        if self.schema.unit.node is None:
            raise MeterError("Only a node unit bounds how many nodes' edges differ.")
        return self._by_unit(self._pairs(), 1, "nodes")

    def _pairs(self) -> NDArray[np.int64]:
        ends: list[Any] = [self.schema.column(name) for name in self.schema.unit.ends or ()]
        table = self._engine.records(self._where, [end.name for end in ends])
        pairs = np.column_stack(
            [table.columns[end.name].astype(np.int64) - end.low for end in ends]
        )
        return pairs[np.lexsort(pairs.T[::-1])]

    def _by_row(self, value: Any, *origin: Any) -> Records[Any]:
        return Records(value, (origin,), True, self.schema.max_rows, meter=self._meter)

    def _by_weight(self, value: Any, weight: SurveyWeight, *origin: Any) -> Records[Any]:
        most = self.schema.max_rows * weight.most_steps
        return Records(value, ((*origin, weight),), True, most, meter=self._meter)

    def _by_unit(self, value: Any, max_contribution: int, *origin: Any) -> Records[Any]:
        return Records(value, (origin,), False, max_contribution, meter=self._meter)


def is_row_linear(schema: Schema, quantities: Sequence[Quantity], limits: Limits | None) -> bool:
    """Whether a unit with few rows pays in proportion: not if one row can use a whole limit."""
    plain = limits is None and not any(isinstance(q, UnitCount) for q in quantities)
    return plain or schema.unit.column is None


def sum_sensitivity(
    schema: Schema, quantity: Quantity, axes: Sequence[Axis | Column], limits: Limits | None = None
) -> Sensitivity:
    """How far one unit can move the sums of `quantity`. Public, so previews can use it too."""
    rows = per_cell = schema.max_rows
    cells = _cell_count(axes, rows)
    identified = schema.unit.column is not None
    if identified and limits is not None:
        grouping = axes[: limits.axes]
        groups = min(limits.groups or rows, _cell_count(grouping, rows))
        per_cell = min(rows, limits.rows_per_group or rows)
        rows = min(rows, groups * per_cell)
        cells = min(rows, groups * _cell_count(axes[len(grouping) :], per_cell))
    if identified and isinstance(quantity, UnitCount):
        rows, per_cell = cells, 1
    each = quantity.largest if isinstance(quantity, Amount) else 1
    # The sum of squares is largest when the rows crowd into as few cells as they may.
    full, rest = divmod(rows, per_cell)
    return Sensitivity(
        l1=rows * each,
        l2_squared=(full * per_cell**2 + rest**2) * each**2,
        linf=per_cell * each,
        l0=cells,
        monotone=not isinstance(quantity, Amount),
    )


def _cell_count(axes: Sequence[Axis | Column], most: int) -> int:
    sizes = (max(1, axis.size) if isinstance(axis, Axis) else most for axis in axes)
    return min(most, math.prod(sizes))


def _dense(sparse: CellSums, axes: Sequence[Axis]) -> list[Integers]:
    shape = tuple(axis.size for axis in axes)
    place = np.zeros(len(sparse.sums[0]), dtype=np.int64)
    for cells, size in zip(sparse.cells, shape, strict=True):
        place = place * size + cells
    arrays = []
    for sums in sparse.sums:
        dense = np.zeros(math.prod(shape), dtype=sums.dtype)
        dense[place] = sums
        arrays.append(dense.reshape(shape))
    return arrays
