"""Batches of cells as typed, clamped rows, by the schema and nothing else."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dprelease.errors import InputError
from dprelease.reading.cells import flags
from dprelease.reading.numbers import NumberStyle
from dprelease.reading.source import Batch
from dprelease.reading.values import UNLISTED, BadRow, ColumnReader, Mask, Values, refuse
from dprelease.schema import CategoryColumn, Column, IntegerColumn, Schema, TextColumn, fold
from dprelease.schema.columns import LARGEST_INTEGER


@dataclass
class TypedRows:
    position: NDArray[np.int64]
    values: dict[str, Any] = field(default_factory=dict)  # Arrow for text, otherwise numpy
    nulls: dict[str, Mask] = field(default_factory=dict)  # for the nullable columns
    weight: NDArray[np.int64] | None = None
    unit: pa.Array | None = None  # identifiers: integers or text, and 7 is "7"
    # How many of the source's rows were ("clamped" | "unlisted" | "empty", column).
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)


def source_columns(schema: Schema) -> list[str]:
    """The columns that a source must have, each once."""
    names = [column.source or column.name for column in schema.columns.values()]
    names += filter(None, (_unit_source(schema), schema.weight))
    return list({fold(name): name for name in reversed(names)}.values())[::-1]


def _unit_source(schema: Schema) -> str | None:
    listed = schema.unit_column
    return listed.source or listed.name if listed else schema.unit.column


class RowReader:
    """Types batches whose cells are those of `source_columns(schema)`."""

    def __init__(self, schema: Schema, place: Callable[[int], str], separator: str | None = None):
        self._schema = schema
        self._place = place
        self._style = NumberStyle(schema.file.decimal, separator == ";", schema.file.percent)
        self._numbers = {fold(name): i for i, name in enumerate(source_columns(schema))}
        self._readers = [self._reader(column) for column in schema.columns.values()]
        # Clamping these would merge units.
        self._exact = {
            schema.column(n).name for n in (*(schema.unit.ends or ()), schema.unit.time) if n
        }

    def read(self, batch: Batch) -> TypedRows:
        rows = TypedRows(batch.position)
        rows.counts["skipped", ""] = batch.skipped
        rows.counts["blank", ""] = 0 if batch.blank is None else int(batch.blank.sum())
        name = ""
        try:
            for reader in self._readers:
                name = reader.column.source or reader.column.name
                self._add_column(rows, reader, self._cells(batch, name))
            if name := _unit_source(self._schema) or "":
                rows.unit = self._identifiers(self._cells(batch, name))
            if name := self._schema.weight or "":
                rows.weight = self._weights(self._cells(batch, name))
        except BadRow as bad:
            place = self._place(int(batch.position[bad.row]))
            raise InputError(f"{place}, {bad.explain(name, self._cells(batch, name))}") from None
        return rows

    def _cells(self, batch: Batch, name: str) -> pa.Array:
        return batch.cells[self._numbers[fold(name)]]

    def _reader(self, column: Column) -> ColumnReader:
        missing = frozenset(map(fold, (*self._schema.file.missing, *column.missing)))
        return ColumnReader(column, self._style, missing)

    def _add_column(self, rows: TypedRows, reader: ColumnReader, cells: pa.Array) -> None:
        column = reader.column
        values, null = reader.read(cells)
        if column.nullable:
            rows.nulls[column.name] = null
            rows.counts["empty", column.name] = int(np.count_nonzero(null))
        else:
            refuse(null, "is empty. Fill it in, or give the column `nullable: true`.")
        if column.listed:
            values, rows.counts["unlisted", column.name] = self._list(column, (values, null))
        elif not column.textual and not _within(values, column.low, column.high):
            clamped = np.clip(values, column.low, column.high)
            moved = (clamped != values) & ~null
            if moved.any():
                self._check_clamping(column, moved, values > clamped)
            values, rows.counts["clamped", column.name] = clamped, int(np.count_nonzero(moved))
        rows.values[column.name] = values

    def _list(self, column: CategoryColumn, read: Values) -> tuple[NDArray[np.int64], int]:
        codes, null = read
        unlisted = codes == UNLISTED
        if not unlisted.any():
            return codes, 0
        if column.other is None:
            way_out = "" if column.name in self._exact else ", or give the column `other: LABEL`"
            refuse(
                unlisted & ~null,
                "is not one of the column's `values`, which are published. List it if it would "
                f"be there whoever is in the data{way_out}.",
            )
        other = column.codes[fold(column.other)] if column.other else 0
        return np.where(unlisted, other, codes), int(np.count_nonzero(unlisted & ~null))

    def _check_clamping(self, column: Any, moved: Mask, above: Mask) -> None:
        if column.name in self._exact:
            refuse(
                moved,
                f"is outside {column.min} to {column.max}, and clamping it would merge two "
                "units. Widen the column's `min` and `max` to round figures, since they are "
                "published, or remove the row.",
            )
        unbounded = np.where(above, column.max is None, column.min is None)
        refuse(moved & unbounded, "is too large to hold. Give the column public `min` and `max`.")

    def _identifiers(self, cells: pa.Array) -> pa.Array:
        """Compared as written, unless the schema gives the unit's column a type."""
        listed = self._schema.unit_column
        problem = "is empty, so the row belongs to no unit. Fill it in, or remove the row."
        if listed and listed.type == "integer":
            values, null = self._reader(listed).read(cells)
            refuse(null, problem)
            refuse(abs(values) >= LARGEST_INTEGER, "is too large to hold. Use `type: text`.")
            return pa.array(values)
        reader = self._reader(_as_text_column(listed))
        if pa.types.is_signed_integer(cells.type) and not listed and not reader.missing:
            if cells.null_count:
                refuse(flags(cells.is_null()), problem)
            return cells.cast(pa.int64())
        text, null = reader.read(cells)
        refuse(null, problem)
        if pc.ends_with(text, ".0").true_count:  # as pandas writes integers that once had gaps
            text = pc.replace_substring_regex(text, r"^(-?\d+)\.0$", r"\1")
        return pc.utf8_lower(text) if listed and listed.listed else text

    def _weights(self, cells: pa.Array) -> NDArray[np.int64]:
        weights, null = self._reader(IntegerColumn(type="integer")).read(cells)
        refuse(null, "is empty. A weight is a whole number from 0 up.")
        refuse(weights < 0, "is negative. A weight is a whole number from 0 up.")
        refuse(weights >= LARGEST_INTEGER, "is past the limit of 2^62 rows.")
        return np.array(weights, dtype=np.int64)


def _within(values: NDArray[Any], low: float, high: float) -> bool:
    return not len(values) or bool(low <= values.min() and values.max() <= high)


def _as_text_column(listed: Column | None) -> TextColumn:
    kept = listed.model_dump(include={"missing", "source", "prefix", "lookup"}) if listed else {}
    return TextColumn(type="text", **kept)
