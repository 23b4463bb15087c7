"""The SQL that both engines run. No name or text from a user or the data is written into it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dprelease.engines.base import Amount, CellSums, Dialect, Limits, Quantity, UnitCount
from dprelease.engines.stored import POSITION, RANK, UNIT, WEIGHT, Layout, to_numpy
from dprelease.errors import InputError
from dprelease.predicate import Predicate
from dprelease.reading.cells import flags
from dprelease.schema import Column
from dprelease.schema.axes import OUTSIDE, Axis, StepAxis

_PRIME = 2_147_483_647


class Query:
    """A query over one table of stored rows, and what that table must hold for it."""

    def __init__(self, layout: Layout, dialect: Dialect) -> None:
        self.layout = layout
        self.dialect = dialect
        self.columns: set[str] = set()
        self.searched: dict[str, Axis] = {}  # further columns, which `prepare` fills

    def stored(self, name: str) -> str:
        self.columns.add(name)
        return name

    def value(self, name: str) -> str:
        """A schema column. Integers are stored narrow, so are widened for arithmetic."""
        stored = self.stored(self.layout.name(name))
        whole = self.layout.schema.column(name).type not in ("float", "text")
        return f"CAST({stored} AS BIGINT)" if whole else stored

    def condition(self, where: Predicate) -> str:
        return where.sql(self.value, lambda text: self.dialect.text(text.encode().hex()))

    def needs(self) -> list[str]:
        return sorted(self.columns) or [POSITION]

    def prepare(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """What the query reads of `rows`. SQL has no quick way to search edges or keys."""
        prepared = rows.select(self.needs())
        for name, axis in self.searched.items():
            cells = rows[self.layout.name(axis.column.name)]
            codes = axis.codes(
                to_numpy(cells), flags(cells.is_null()) if cells.null_count else None
            )
            prepared = prepared.append_column(name, pa.array(codes, pa.int64()))
        return prepared


class SumsQuery(Query):
    def __init__(
        self,
        layout: Layout,
        dialect: Dialect,
        where: Predicate,
        axes: Sequence[Axis | Column],
        quantities: Sequence[Quantity],
        limits: Limits | None,
    ) -> None:
        super().__init__(layout, dialect)
        self._axes = axes
        self._keys = [f"k{number}" for number in range(len(axes))]
        self._weight = "w" if layout.schema.weight else None  # None where every row counts once
        self._fields = [f"{self._cell(axis, key)} AS {key}" for axis, key in self._each_axis()]
        self._fields.append(f"{self.stored(WEIGHT) if self._weight else 1} AS w")
        limits = limits if limits and layout.has_units else Limits()
        self._steps = self._limit(limits)
        self._terms = [self._sums(quantity) for quantity in quantities]
        self._where = self.condition(where)

    def sql(self, table: str) -> str:
        fields = ", ".join(dict.fromkeys(self._fields))
        inside = [f"{key} <> {OUTSIDE}" for axis, key in self._each_axis() if _can_miss(axis)]
        rows = (
            f"SELECT * FROM (SELECT {fields} FROM {table} WHERE {self._where}) AS chosen "
            f"WHERE {' AND '.join(inside) or 'TRUE'}"
        )
        for step in self._steps:
            rows = step.replace("$ROWS", f"({rows}) AS earlier")
        sums = [term for terms in self._terms for term, _ in terms]
        selected = [*self._keys, *(f"{term} AS s{i}" for i, term in enumerate(sums))]
        ending = f"GROUP BY {', '.join(self._keys)}" if self._keys else "HAVING COUNT(*) > 0"
        return f"SELECT {', '.join(selected) or 'COUNT(*)'} FROM ({rows}) AS kept {ending}"

    def result(self, table: pa.Table) -> CellSums:
        cells = [
            to_numpy(table[key]) if isinstance(axis, Axis) else _objects(table[key])
            for axis, key in self._each_axis()
        ]
        columns = iter(table.columns[len(cells) :])
        sums = []
        for terms in self._terms:
            parts = [(_exact(next(columns)), factor) for _, factor in terms]
            scaled = (part.astype(object) * factor for part, factor in parts)
            sums.append(parts[0][0] if len(parts) == 1 else np.asarray(sum(scaled)))
        return CellSums(cells, sums)

    def _each_axis(self) -> list[tuple[Axis | Column, str]]:
        return list(zip(self._axes, self._keys, strict=True))

    def _cell(self, axis: Axis | Column, key: str) -> str:
        if not isinstance(axis, Axis):
            return self.value(axis.name)
        value = self.value(axis.column.name)
        if not isinstance(axis, StepAxis) or axis.column.continuous:
            self.searched[f"{key}_found"] = axis
            return f"{key}_found"
        code = f"({value} - ({axis.start}))" if axis.start else value
        if axis.step != 1:
            code = f"({code} {self.dialect.divide} {axis.step})"
        if _can_miss(axis):
            last = min(axis.start + axis.step * axis.count, 2**63) - 1
            missed = f"{value} < {axis.start} OR {value} > {last}"
            code = f"CASE WHEN {missed} THEN {OUTSIDE} ELSE {code} END"
        return f"COALESCE({code}, {axis.bins})" if axis.column.nullable else code

    def _limit(self, limits: Limits) -> list[str]:
        """Steps that apply `limits`. Each window holds one unit, so sees no other.

        A group's lot is the low bits of its least hash, which say nothing of its size or values.
        Rows within a group are a systematic sample, as in `bounding`.
        """
        most = self.layout.max_rows
        keys = self._keys[: limits.axes]
        groups = limits.groups if limits.groups is not None and limits.groups < most else None
        rows = limits.rows_per_group
        rows = rows if rows is not None and rows < most else None
        if groups is None and rows is None:
            return []
        self._fields += [self.stored(UNIT), self.stored(RANK)]
        group = f"PARTITION BY {', '.join([UNIT, *keys])}"
        lot = f"MIN({RANK}) OVER ({group}) & {2**62 - 1}"
        steps = [f"SELECT *, {lot} AS draw, SUM(w) OVER ({group}) AS size FROM $ROWS"]
        if groups is not None:
            order = ", ".join([f"draw % {_PRIME}", *keys])
            place = f"DENSE_RANK() OVER (PARTITION BY {UNIT} ORDER BY {order})"
            steps.append(f"SELECT *, {place} AS nth FROM $ROWS")
            steps.append(f"SELECT * FROM $ROWS WHERE nth <= {int(groups)}")
        if rows is not None:
            kind = "BIGINT" if most < 2**31 else self.dialect.wide
            along = f"SUM(w) OVER ({group} ORDER BY {RANK} ROWS UNBOUNDED PRECEDING)"
            steps.append(f"SELECT *, CAST({along} AS {kind}) AS along FROM $ROWS")
            steps.append(f"SELECT *, {sampled_sql(self.dialect, 'w', rows)} AS kept FROM $ROWS")
            steps.append("SELECT * FROM $ROWS WHERE kept > 0")
            self._weight = "kept"
        return steps

    def _sums(self, quantity: Quantity) -> list[tuple[str, int]]:
        """Aggregates, and the factors by which they add up to the quantity."""
        if isinstance(quantity, UnitCount) and self.layout.has_units:
            self._fields.append(self.stored(UNIT))
            return [(f"COUNT(DISTINCT {UNIT})", 1)]
        if not isinstance(quantity, Amount):
            return [(f"SUM({self._weight})" if self._weight else "COUNT(*)", 1)]
        field = f"a{len(self._fields)}"
        self._fields.append(f"{self._amount(quantity)} AS {field}")
        if quantity.largest <= 2**64:
            return [
                (self._sum([field] * quantity.power or [f"({field} * 0 + 1)"], quantity.largest), 1)
            ]
        if quantity.power != 2:
            raise InputError(f"The bounds of {quantity.column!r} are too wide to sum exactly.")
        # Even 126 bits cannot hold a sum of such squares, so each is split into halves.
        high, low = f"({field} >> 32)", f"({field} & {2**32 - 1})"
        products = (([high, high], 2**64), ([high, low], 2**33), ([low, low], 1))
        return [(self._sum(factors, 2**64), scale) for factors, scale in products]

    def _sum(self, factors: list[str], largest: int) -> str:
        heaviest = 1
        if self._weight:
            factors = [*factors, self._weight]
            heaviest = self.layout.max_rows if self.layout.has_units else 2**62
        if largest * heaviest >= 2**63 or not self.dialect.sums_widen:
            factors = [f"CAST({factors[0]} AS {self.dialect.wide})", *factors[1:]]
        return f"SUM({' * '.join(factors)})"

    def _amount(self, amount: Amount) -> str:
        """The value in steps, clamped and centred. Null stays null, which sums pass over."""
        column = self.layout.schema.column(amount.column)
        value = self.value(amount.column)
        low, high, step = int(amount.low), int(amount.high), amount.step
        if (
            max(abs(low), abs(high)) > 2**62
            or max(high - amount.centre, amount.centre - low) >= 2**63
        ):
            raise InputError(f"The bounds of {amount.column!r} are too wide to sum exactly.")
        if amount.power == 0:
            return f"CASE WHEN {value} IS NOT NULL THEN 0 END"
        if column.continuous or step < 1:
            # Clamped first, so that no value can overflow the division or the cast.
            held = _clamp(value, _double(low * step), _double(high * step))
            value = f"CAST(FLOOR({held} / {_double(step)} + {_double(0.5)}) AS BIGINT)"
            if max(abs(low), abs(high)) < 2**52:
                return f"({value} - ({amount.centre}))"
        elif step > 1:
            value = f"(({value} + {int(step) // 2}) >> {int(math.log2(step))})"
        return f"({_clamp(value, str(low), str(high))} - ({amount.centre}))"


def sampled_sql(dialect: Dialect, weight: str, most: int) -> str:
    """How much of a row a systematic sample of `most` keeps.

    The row ends at `along` in a group of `size`, and the group's `draw` gives the offset.
    """
    size = "CAST(size AS BIGINT)"
    points = f"* LEAST({size}, {int(most)}) + draw % {size}) {dialect.divide} {size}"
    return f"CAST((along {points} - ((along - {weight}) {points} AS BIGINT)"


def extends_sql(layout: Layout, dialect: Dialect, table: str, checksum: int) -> str:
    """Counts the times at which the checksum of all rows so far is `checksum`."""
    time = layout.name(layout.schema.append_only or "")
    term = f"CAST({RANK} AS {dialect.wide})" + (f" * {WEIGHT}" if layout.schema.weight else "")
    return (
        f"SELECT COUNT(*) FROM (SELECT SUM(SUM({term})) OVER (ORDER BY {time}) AS so_far "
        f"FROM {table} GROUP BY {time}) AS times WHERE (so_far - {checksum}) % {2**64} = 0"
    )


def _can_miss(axis: Axis | Column) -> bool:
    """Whether a clamped value can lie in no cell."""
    if not isinstance(axis, StepAxis):
        return isinstance(axis, Axis)
    low, high = getattr(axis.column, "low"), getattr(axis.column, "high")  # noqa: B009
    return bool(low < axis.start or high >= axis.start + axis.step * axis.count)


def _clamp(value: str, low: str, high: str) -> str:
    return (
        f"CASE WHEN {value} < {low} THEN {low} WHEN {value} > {high} THEN {high} ELSE {value} END"
    )


def _double(number: float) -> str:
    return f"CAST('{float(number)!r}' AS DOUBLE)"


def _objects(cells: pa.ChunkedArray) -> NDArray[np.object_]:
    return np.array(cells.to_pylist(), dtype=object)


def _exact(sums: pa.ChunkedArray) -> NDArray[Any]:
    try:
        return to_numpy(sums.cast(pa.int64()))
    except pa.ArrowInvalid:
        return np.array([int(total or 0) for total in sums.to_pylist()], dtype=object)
