"""The default engine: DuckDB, over Arrow batches in memory or in a private temporary folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprelease.engines.base import Table
from dprelease.engines.bounding import cut
from dprelease.engines.shared import SqlEngine
from dprelease.engines.spill import PrivateFolder, SpillBuffer
from dprelease.engines.sql import Dialect, Query, SumsQuery, extends_sql
from dprelease.engines.stored import (
    IDENTIFIER,
    POSITION,
    RANK,
    UNIT,
    WEIGHT,
    Layout,
    Place,
    to_numpy,
    with_identifiers_as,
)
from dprelease.predicate import Predicate
from dprelease.reading.cells import flags
from dprelease.reading.data import open_data
from dprelease.reading.formats import explaining_failures
from dprelease.reading.rows import RowReader, source_columns
from dprelease.reading.source import Batch
from dprelease.schema import Schema

BUCKETS = 128  # a power of two, at most 256
QUERY_MEMORY = "900MB"


class DuckDBEngine(SqlEngine):
    has_records = True
    dialect = Dialect("//", "HUGEINT", "decode(from_hex('{}'))".format, sums_widen=True)

    def __init__(self, source: Any, schema: Schema) -> None:
        super().__init__(schema)
        self._rows = SpillBuffer()
        self._history = SpillBuffer()  # with `append_only`: every row's time and hash
        with explaining_failures(source):
            table = open_data(source, schema)

            def place(position: int) -> str:
                return f"{table.label}, {table.locate(position)}"

            columns = table.find(source_columns(schema))
            reader = RowReader(schema, place, table.separator)
            batches = table.batches(columns)
            # At least one batch, so that even an empty table has its columns.
            batches = chain([next(batches, Batch.empty(len(columns)))], batches)
            stored: Iterator[pa.RecordBatch] = (
                self._layout.store(reader.read(batch), self._tally) for batch in batches
            )
            if self._layout.is_cut:
                stored = _in_buckets(stored, self._layout)
            for bucket, rows in enumerate(stored):
                self._keep(rows, bucket, place)

    def records(self, where: Predicate, columns: Sequence[str]) -> Table:
        layout, query = self._layout, Query(self._layout, self.dialect)
        names = [POSITION, *map(layout.name, columns)]
        names += [UNIT] * layout.has_units + [WEIGHT] * bool(layout.schema.weight)
        selected = ", ".join(map(query.stored, dict.fromkeys(names)))
        sql = f"SELECT {selected} FROM stored WHERE {query.condition(where)}"
        found = _run(sql, self._rows, query.prepare)
        unit = np.arange(len(found))
        if layout.has_units:
            unit = np.cumsum(np.diff(to_numpy(found[UNIT]), prepend=-1) != 0) - 1
        nullable = [name for name in columns if layout.schema.column(name).nullable]
        return Table(
            columns={name: to_numpy(found[layout.name(name)]) for name in columns},
            nulls={name: flags(found[layout.name(name)].is_null()) for name in nullable},
            unit=unit,
            weight=to_numpy(found[WEIGHT]) if layout.schema.weight else np.ones_like(unit),
            position=to_numpy(found[POSITION]),
        )

    def _keep(self, rows: pa.RecordBatch, bucket: int, place: Place) -> None:
        layout = self._layout
        rows = layout.ranked(rows, self._tally)
        if time := layout.schema.append_only:
            names = [layout.name(time), RANK] + [WEIGHT] * bool(layout.schema.weight)
            self._history.add(rows.select(names))
        self._rows.add(cut(rows, layout, bucket, self._tally, place) if layout.is_cut else rows)

    def _aggregate(self, query: SumsQuery) -> pa.Table:
        return _run(query.sql("stored"), self._rows, query.prepare)

    def _had_checksum(self, checksum: int) -> bool:
        sql = extends_sql(self._layout, self.dialect, "stored", checksum)
        return bool(_run(sql, self._history, lambda batch: batch)[0][0].as_py())


def _in_buckets(batches: Iterator[pa.RecordBatch], layout: Layout) -> Iterator[pa.RecordBatch]:
    """The same rows, in batches that hold whole units and are small enough to cut in memory."""
    first = list(islice(batches, 2))
    if len(first) == 1:
        yield first[0]
        return
    # Once it has freed a block this large, glibc stops returning each batch's scratch memory to
    # the system and faulting it in again (see M_MMAP_THRESHOLD), which took a fifth of the time.
    np.empty(2**24, dtype=np.uint8)
    buffer, shapes = SpillBuffer(), set()
    for batch in chain(first, batches):
        bucket = (layout.buckets(batch) & (BUCKETS - 1)).astype(np.uint8)
        sizes = np.bincount(bucket, minlength=BUCKETS).tolist()
        buffer.add(pc.take(batch, np.argsort(bucket, kind="stable"), boundscheck=False), sizes)
        shapes.add(batch.schema)
    if buffer.spilled:
        buffer.spill()
    worded = layout.has_units and any(s.field(IDENTIFIER).type == pa.string() for s in shapes)
    for number in range(BUCKETS):
        parts = buffer.read(number)
        if len(shapes) > 1:
            parts = (with_identifiers_as(p, pa.string() if worded else pa.int64()) for p in parts)
        yield pa.concat_batches(parts)


class _Stream:
    """Shows DuckDB only the Arrow C interface, so that it does all the filtering itself."""

    def __init__(self, open_reader: Callable[[], pa.RecordBatchReader]) -> None:
        self._open_reader = open_reader

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._open_reader().__arrow_c_stream__(requested_schema)


def _run(
    sql: str, buffer: SpillBuffer, prepare: Callable[[pa.RecordBatch], pa.RecordBatch]
) -> pa.Table:
    held = None if buffer.spilled else pa.Table.from_batches(map(prepare, buffer.read()))

    def open_reader() -> pa.RecordBatchReader:
        if held is not None:
            return held.to_reader()
        schema = prepare(next(buffer.read()).slice(0, 0)).schema
        return pa.RecordBatchReader.from_batches(schema, map(prepare, buffer.read()))

    with _database(os.getpid())[0].cursor() as cursor:
        cursor.execute("SET enable_progress_bar = false")  # it would show how many rows there are
        cursor.register("stored", _Stream(open_reader))
        return pa.table(cursor.sql(sql))


@cache
def _database(process: int) -> tuple[duckdb.DuckDBPyConnection, PrivateFolder]:
    """One for each process, since opening it takes longer than a small query."""
    folder = PrivateFolder()
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "memory_limit": QUERY_MEMORY,
        "temp_directory": str(folder.path),
    }
    return duckdb.connect(config=settings), folder
