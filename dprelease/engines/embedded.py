"""The default engine: DuckDB, over Arrow batches in memory or in a private temporary folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import chain, count, islice
from typing import Any, TypeVar

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprelease import resources
from dprelease.engines.base import Dialect, Engine, Session, Table
from dprelease.engines.bounding import bound_contributions
from dprelease.engines.shared import FAILED, Relational, SqlEngine
from dprelease.engines.spill import SpillBuffer
from dprelease.engines.sql import Query, SumsQuery, extends_sql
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
from dprelease.errors import InputError, OutOfRoom
from dprelease.predicate import Predicate
from dprelease.reading.cells import flags
from dprelease.reading.data import open_data
from dprelease.reading.formats import explaining_failures
from dprelease.reading.rows import RowReader, source_columns
from dprelease.reading.source import Batch
from dprelease.schema import Schema
from dprelease.schema.relations import relations
from dprelease.scratch import NO_ROOM, PrivateFolder

BUCKETS = 128  # a power of two, at most 256
THREAD_MEMORY = 450 * 10**6  # each thread builds tables of its own, which cannot all go to disk
QUERY_MEMORY = 2 * THREAD_MEMORY
_NO_ROOM = (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException)

T = TypeVar("T")


DIALECT = Dialect(
    "duckdb",
    "//",
    "HUGEINT",
    "decode(from_hex('{}'))".format,
    sums_widen=True,
    hash="CAST(hash({}) >> 1 AS BIGINT)".format,
)


class DuckDBSession:
    dialect = DIALECT

    def __init__(self, cursor: duckdb.DuckDBPyConnection) -> None:
        self.cursor = cursor
        self._names = (f"made{number}" for number in count())

    def give(self, table: pa.Table) -> str:
        self.cursor.register("given", Stream(table.to_reader))
        return self.keep("SELECT * FROM given")

    def keep(self, sql: str) -> str:
        name = next(self._names)
        self.patiently(lambda: self.cursor.execute(f"CREATE TEMPORARY TABLE {name} AS {sql}"))
        return name

    def fetch(self, sql: str) -> pa.Table:
        return self.patiently(lambda: self.cursor.sql(sql).to_arrow_table())

    def patiently(self, work: Callable[[], T]) -> T:
        """What runs out of memory may be paid for, so it gets one thread and all that is spare."""
        with suppress(duckdb.OutOfMemoryException):
            return work()
        ((threads,),) = self.cursor.execute("SELECT current_setting('threads')").fetchall()
        self.cursor.execute(f"SET threads = 1; SET memory_limit = '{_most_memory()}B'")
        try:
            return work()
        finally:
            self.cursor.execute(f"SET threads = {threads}")


@contextmanager
def open_session(database: duckdb.DuckDBPyConnection) -> Iterator[DuckDBSession]:
    with database.cursor() as cursor:
        cursor.execute("SET enable_progress_bar = false")  # it would show how many rows there are
        try:
            yield DuckDBSession(cursor)
        except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException):
            raise  # before any row is read
        except duckdb.OutOfMemoryException:
            raise OutOfRoom(
                "The engine ran out of memory, or of room in TMPDIR. Give it more of them: see "
                "also DPRELEASE_MEMORY."
            ) from None
        except _NO_ROOM:
            raise OutOfRoom(NO_ROOM) from None
        except duckdb.Error:
            raise InputError(FAILED) from None


class OnDuckDB(Relational):
    has_records = True
    dialect = DIALECT

    def derive(self, sql: Callable[[Session], str], schema: Schema) -> Engine:
        engine = HeldRows(schema)
        first_by = [engine._layout.name(name) for name in [engine._layout.first_by] if name]
        with self.session() as session:
            assert isinstance(session, DuckDBSession)
            numbered = f"* REPLACE (DENSE_RANK() OVER (ORDER BY {UNIT}) AS {UNIT})"
            order = ", ".join([UNIT, *first_by, RANK])
            rows = f"SELECT * FROM (SELECT {numbered} FROM ({sql(session)})) ORDER BY {order}"

            def read() -> SpillBuffer:
                reader, buffer = session.cursor.sql(rows).to_arrow_reader(2**18), SpillBuffer()
                buffer.add(pa.RecordBatch.from_pylist([], reader.schema))
                for batch in reader:
                    buffer.add(batch)
                return buffer

            engine._rows = session.patiently(read)
        return engine


class HeldRows(OnDuckDB, SqlEngine):
    """One table, as Arrow batches."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self._rows = SpillBuffer()
        self._excess = SpillBuffer()  # rows over a unit's limit
        self._history = SpillBuffer()  # with `append_only`: every row's time and hash

    @contextmanager
    def session(self) -> Iterator[Session]:
        relation = relations(self.schema)[""]
        rows = "*" if self._layout.is_grouped else f"*, CAST({POSITION} AS BIGINT) AS {UNIT}"
        held = {relation.sql: [self._rows, self._excess], relation.cut: [self._rows]}
        with open_session(_database(os.getpid())[0]) as session:
            for name, buffers in held.items():
                session.cursor.register(f"{name}_held", Stream(partial(_reader, buffers)))
                session.cursor.execute(f"CREATE TEMP VIEW {name} AS SELECT {rows} FROM {name}_held")
            yield session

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

    def _aggregate(self, query: SumsQuery) -> pa.Table:
        return _run(query.sql("stored"), self._rows, query.prepare)

    def _had_checksum(self, checksum: int) -> bool:
        sql = extends_sql(self._layout, self.dialect, "stored", checksum)
        return bool(_run(sql, self._history, lambda batch: batch)[0][0].as_py())


class DuckDBEngine(HeldRows):
    def __init__(self, source: Any, schema: Schema) -> None:
        super().__init__(schema)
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
            if self._layout.is_grouped:
                stored = _in_buckets(stored, self._layout)
            for bucket, rows in enumerate(stored):
                self._keep(rows, bucket, place)

    def _keep(self, rows: pa.RecordBatch, bucket: int, place: Place) -> None:
        layout = self._layout
        rows = layout.ranked(rows, self._tally)
        if time := layout.schema.append_only:
            names = [layout.name(time), RANK] + [WEIGHT] * bool(layout.schema.weight)
            self._history.add(rows.select(names))
        if layout.is_grouped:
            rows, excess = bound_contributions(rows, layout, bucket, self._tally, place)
            self._excess.add(excess)
        self._rows.add(rows)


def _in_buckets(batches: Iterator[pa.RecordBatch], layout: Layout) -> Iterator[pa.RecordBatch]:
    """The same rows, in batches that hold whole units and are small enough to sort in memory."""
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


class Stream:
    """Shows DuckDB only the Arrow C interface, so that it does all the filtering itself."""

    def __init__(self, open_reader: Callable[[], pa.RecordBatchReader]) -> None:
        self._open_reader = open_reader

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._open_reader().__arrow_c_stream__(requested_schema)


def _reader(buffers: list[SpillBuffer]) -> pa.RecordBatchReader:
    batches = chain.from_iterable(buffer.read() for buffer in buffers)
    return pa.RecordBatchReader.from_batches(next(buffers[0].read()).schema, batches)


def _run(
    sql: str, buffer: SpillBuffer, prepare: Callable[[pa.RecordBatch], pa.RecordBatch]
) -> pa.Table:
    held = None if buffer.spilled else pa.Table.from_batches(map(prepare, buffer.read()))

    def open_reader() -> pa.RecordBatchReader:
        if held is not None:
            return held.to_reader()
        schema = prepare(next(buffer.read()).slice(0, 0)).schema
        return pa.RecordBatchReader.from_batches(schema, map(prepare, buffer.read()))

    with open_session(_database(os.getpid())[0]) as session:
        session.cursor.register("stored", Stream(open_reader))
        return session.fetch(sql)


@cache
def _database(process: int) -> tuple[duckdb.DuckDBPyConnection, PrivateFolder]:
    """One for each process, since opening it takes longer than a small query."""
    folder = PrivateFolder()
    return connect(":memory:", folder, QUERY_MEMORY), folder


def connect(database: str, folder: PrivateFolder, memory: int) -> duckdb.DuckDBPyConnection:
    """With `memory` bytes, or more for more threads. A machine short of that gets fewer threads."""
    memory = min(max(memory, resources.threads() * THREAD_MEMORY), _most_memory())
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "memory_limit": f"{memory}B",
        "threads": max(1, min(resources.threads(), memory // THREAD_MEMORY)),
        "temp_directory": str(folder.path),
    }
    try:
        return duckdb.connect(database, config=settings)
    except _NO_ROOM:
        raise OutOfRoom(NO_ROOM) from None


def _most_memory() -> int:
    """The rest is for the rows, the result and Python."""
    return resources.memory() // 2
