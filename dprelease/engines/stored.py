"""Typed rows as every engine stores them: Arrow columns with names of our own, safe in any SQL."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dprelease.engines.base import Findings
from dprelease.engines.hashing import Hashes, hash_column, hash_identifiers, mix
from dprelease.errors import InputError
from dprelease.reading.cells import flags, is_text
from dprelease.reading.rows import TypedRows
from dprelease.schema import Schema, fold
from dprelease.schema.columns import LARGEST_INTEGER
from dprelease.schema.relations import RANK as RANK
from dprelease.schema.relations import UNIT as UNIT
from dprelease.schema.relations import WEIGHT as WEIGHT

POSITION = "place"
# Only until units are numbered: who, and in which period.
IDENTIFIER = "identifier"
PERIOD = "period"

MAX_POSITION = 2**31

Tally = Counter[tuple[str, str]]
Place = Callable[[int], str]  # where in the source a position is, in words


class Layout:
    """How the rows of one schema are stored."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.names = {name: f"c{number}" for number, name in enumerate(schema.columns)}
        self.has_units = schema.unit.column is not None
        self.ends = [schema.column(name).name for name in schema.unit.ends or ()]
        self.is_grouped = self.has_units or bool(self.ends)
        self.max_rows = schema.max_rows if schema.unit.bounded else LARGEST_INTEGER
        self.first_by = (schema.unit.first_by or schema.append_only) if self.has_units else None

    def name(self, column: str) -> str:
        return self.names[self.schema.column(column).name]

    @cached_property
    def _period_edges(self) -> NDArray[np.int64]:
        return np.array(self.schema.period_edges, dtype=np.int64)

    def store(self, rows: TypedRows, tally: Tally) -> pa.RecordBatch:
        """`rows` less loops and rows of weight 0, in narrow types. Adds to `tally`."""
        tally.update(rows.counts)
        if len(rows.position) and rows.position[-1] >= MAX_POSITION:
            raise InputError(f"One machine reads at most {MAX_POSITION:,} rows. Use Spark.")
        extra: dict[str, Any] = {POSITION: rows.position.astype(np.int32)}
        keep = None
        if self.ends:
            one, other = (rows.values[name] for name in self.ends)
            rows.values[self.ends[0]] = np.minimum(one, other)
            rows.values[self.ends[1]] = np.maximum(one, other)
            keep = one != other
            tally["loops", ""] += int(np.count_nonzero(~keep))
        if rows.unit is not None:
            extra[IDENTIFIER] = _narrowed(rows.unit)
        if self.schema.unit.time:
            time = rows.values[self.schema.column(self.schema.unit.time).name]
            extra[PERIOD] = np.searchsorted(self._period_edges, time, side="right").astype(np.int16)
        if rows.weight is not None:
            extra[WEIGHT], keep = rows.weight, rows.weight > 0
        columns = {
            self.names[name]: _to_arrow(column, rows.values[name], rows.nulls.get(name))
            for name, column in self.schema.columns.items()
        }
        batch = pa.record_batch(columns | extra)
        return batch if keep is None or keep.all() else batch.filter(keep)

    def buckets(self, rows: pa.RecordBatch) -> NDArray[np.int16]:
        """A number below 2^15 for each stored row, the same for all of a unit or of an edge."""
        if self.ends:
            hashes = self._hash(rows, self.ends[0]) + self._hash(rows, self.ends[1])
        else:
            hashes = hash_identifiers(rows[IDENTIFIER])
        return (hashes >> 49).astype(np.int16)

    def ranked(self, rows: pa.RecordBatch, tally: Tally) -> pa.RecordBatch:
        """Hash and count stored rows, and add their `RANK` if anything will need it.

        All that decides which rows are kept is hashed, so one fingerprint means one such set.
        """
        rank = hash_identifiers(rows[IDENTIFIER]) if self.has_units else np.zeros(len(rows), "u8")
        for name in self.names:
            rank += self._hash(rows, name)
        if self.schema.unit.time:
            rank += hash_column(PERIOD, self._period_edges[to_numpy(rows[PERIOD]) - 1])
        if self.first_by:
            rank += hash_column(f"first by {fold(self.first_by)}", np.zeros(1, dtype=np.int64))
        mix(rank)
        if not self.ends:  # edges are counted once they are deduplicated
            count_rows(tally, rank, to_numpy(rows[WEIGHT]) if self.schema.weight else None)
        if self.is_grouped or self.schema.append_only:
            return rows.append_column(RANK, pa.array(rank.view(np.int64)))
        return rows

    def _hash(self, rows: pa.RecordBatch, name: str) -> Hashes:
        cells = rows[self.names[name]]
        null = flags(cells.is_null()) if cells.null_count else None
        return hash_column(fold(name), cells if is_text(cells) else to_numpy(cells), null)

    def findings(self, tally: Tally) -> Findings:
        def by_column(kind: str) -> dict[str, int]:
            return {name: tally[kind, name] for name in self.names if tally[kind, name]}

        remarks = {
            "blank": "{:,} rows hold nothing, and count as people who gave no answer.",
            "skipped": "{:,} rows hold nothing, and were left out. They count only if every column "
            "is `nullable`, and no column names the unit.",
            "loops": "{:,} edges from a node to itself were dropped.",
            "repeats": "{:,} edges repeated another, in either direction, and were dropped.",
        }
        return Findings(
            rows=tally["rows", ""],
            units=tally["units", ""] if self.has_units else None,
            rows_cut=tally["rows_cut", ""],
            units_cut=tally["units_cut", ""],
            clamped=by_column("clamped"),
            unlisted=by_column("unlisted"),
            empty=by_column("empty"),
            remarks=[
                text.format(tally[key, ""]) for key, text in remarks.items() if tally[key, ""]
            ],
        )


def count_rows(tally: Tally, rank: NDArray[np.uint64], weight: NDArray[np.int64] | None) -> None:
    """Add to the number of rows and to their checksum: the sum of their hashes, modulo 2^64."""
    if weight is None:
        tally["rows", ""] += len(rank)
    else:
        tally["rows", ""] += (int((weight >> 31).sum()) << 31) + int((weight % 2**31).sum())
        rank = rank * weight.view(np.uint64)
    tally["checksum", ""] += int(rank.sum())
    check_total(tally)


def check_total(tally: Tally) -> None:
    if tally["rows", ""] > LARGEST_INTEGER:
        raise InputError("The weights add up to more than the limit of 2^62 rows.")


def _narrowed(identifiers: pa.Array) -> pa.Array:
    if is_text(identifiers):
        return identifiers
    numbers = identifiers.to_numpy()
    small = numbers.min(initial=0) >= -(2**31) and numbers.max(initial=0) < 2**31
    return pa.array(numbers.astype(np.int32)) if small else identifiers


def with_identifiers_as(rows: pa.RecordBatch, kind: pa.DataType) -> pa.RecordBatch:
    """Batches differ in this one type, and must agree before they are joined."""
    number = rows.schema.get_field_index(IDENTIFIER)
    return rows if number < 0 else rows.set_column(number, IDENTIFIER, rows[number].cast(kind))


def _to_arrow(column: Any, values: Any, null: NDArray[np.bool_] | None) -> pa.Array:
    if column.textual:
        return values if null is None else values.take(pa.array(np.arange(len(null)), mask=null))
    if not column.continuous:
        largest = max(abs(column.low), abs(column.high))
        values = values.astype("i2" if largest < 2**15 else "i4" if largest < 2**31 else "i8")
    return pa.array(values, mask=null if null is not None and null.any() else None)


def to_numpy(cells: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """A stored column as int64, float64 or objects, with 0 or "" for null."""
    if pa.types.is_integer(cells.type):
        cells = cells.cast(pa.int64())
    if cells.null_count:
        cells = cells.fill_null(0 if pa.types.is_primitive(cells.type) else "")
    return np.asarray(cells.to_numpy(zero_copy_only=False))
