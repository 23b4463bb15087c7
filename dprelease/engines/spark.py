"""The Spark engine. Rows stay on the cluster, and only sums and tallies reach the driver.

Executors type and bound rows with the same code as the default engine, so they need dprelease.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import TimestampType

from dprelease.engines.base import Dialect, Engine, Session, Table
from dprelease.engines.bounding import bound_contributions
from dprelease.engines.shared import FAILED, Relational, SqlEngine
from dprelease.engines.sql import SumsQuery, extends_sql
from dprelease.engines.stored import UNIT, Layout, Tally, check_total, with_identifiers_as
from dprelease.errors import InputError
from dprelease.predicate import Predicate
from dprelease.reading.logs import refuse_unlogged_read
from dprelease.reading.rows import RowReader, source_columns
from dprelease.reading.source import Batch, find_columns
from dprelease.reading.uncorrected import corrected, uncorrected
from dprelease.schema import Schema
from dprelease.schema.relations import relations

ROWS_PER_BUCKET = 250_000
MAX_BUCKETS = 2**15
LABEL = "The Spark DataFrame"
BUCKET = "bucket"
NOTE = "note"  # a task's tally or error, in a row of its own
EXCESS = "excess"  # whether a row is over its unit's limit

DIALECT = Dialect(
    "spark",
    "div",
    "DECIMAL(38, 0)",
    "CAST(X'{}' AS STRING)".format,
    sums_widen=False,
    hash="xxhash64({})".format,
)

TypeBatch = Callable[[Batch, Tally], pa.RecordBatch]


class SparkSession:
    dialect = DIALECT

    def __init__(self, spark: Any, frames: dict[str, Any]) -> None:
        self._spark = spark
        self._frames = dict(frames)

    def give(self, table: pa.Table) -> str:
        return self._add(self._spark.createDataFrame(table))

    def keep(self, sql: str) -> str:
        return self._add(self.frame(sql).localCheckpoint())

    def fetch(self, sql: str) -> pa.Table:
        return self.frame(sql).toArrow()

    def frame(self, sql: str) -> Any:
        tables = ", ".join(f"{name} AS (SELECT * FROM {{{name}}})" for name in self._frames)
        text = sql.replace("{", "{{").replace("}", "}}")
        return self._spark.sql(f"WITH {tables} SELECT * FROM ({text}) AS result", **self._frames)

    def map_batches(self, frame: Any, work: Any, shape: str) -> Any:
        return map_batches(frame, work, shape)

    def _add(self, frame: Any) -> str:
        name = f"made{len(self._frames)}"
        self._frames[name] = frame
        return name


class OnSpark(Relational):
    has_records = False
    dialect = DIALECT
    _session: Any
    _relations: dict[str, Any]

    @contextmanager
    def session(self) -> Iterator[SparkSession]:
        try:
            yield SparkSession(self._session, self._relations)
        except AnalysisException:
            raise  # before any row is read
        except (PySparkException, Py4JJavaError):
            raise InputError(f"{FAILED} After a lost executor, register the data again.") from None

    def derive(self, sql: Callable[[Session], str], schema: Schema) -> Engine:
        with self.session() as session:
            rows = session.frame(sql(session)).localCheckpoint()
        return HeldFrame(schema, rows, rows)


class HeldFrame(OnSpark, SqlEngine):
    """One table: all its rows, and those that the schema keeps."""

    def __init__(self, schema: Schema, everything: Any, kept: Any) -> None:
        super().__init__(schema)
        relation = relations(schema)[""]
        self._session, self._rows, self._everything = kept.sparkSession, kept, everything
        self._relations = {relation.sql: everything, relation.cut: kept}

    def records(self, where: Predicate, columns: Sequence[str]) -> Table:
        raise InputError(
            "This method needs single rows, and on Spark only sums leave the cluster. Use one that "
            "is built on counts, or register the data as a Parquet file."
        )

    def _aggregate(self, query: SumsQuery) -> pa.Table:
        rows = self._rows
        if query.searched:
            rows = rows.select(*query.needs())
            found = [f"{name} BIGINT" for name in query.searched]
            fields = [f"{field.name} {field.dataType.simpleString()}" for field in rows.schema]
            shape = ", ".join(fields + found)
            rows = map_batches(rows, partial(map, query.prepare), shape)
        with self.session():  # which keeps Spark's own words, on a lost executor too, to itself
            return self._session.sql(query.sql("{rows}"), rows=rows).toArrow()

    def _had_checksum(self, checksum: int) -> bool:
        sql = extends_sql(self._layout, self.dialect, "{rows}", checksum)
        return bool(self._session.sql(sql, rows=self._everything).first()[0])


class SparkEngine(HeldFrame):
    def __init__(self, frame: Any, schema: Schema) -> None:
        layout, tally = Layout(schema), Tally()
        everything, shape = typed(frame, source_columns(schema), partial(_typer, schema), tally)
        if layout.is_grouped:
            buckets = min(MAX_BUCKETS, 1 + everything.count() // ROWS_PER_BUCKET)
            bucketed = everything.withColumn(BUCKET, everything[BUCKET] % buckets)
            shape = _bounded(layout, shape, 0, Tally())

            text = _text_type(frame)

            def bound_bucket(rows: pa.Table) -> pa.Table:
                marked = _bound_bucket(schema, shape, _with_text_as(pa.string(), rows))
                return _with_text_as(text, marked)

            marked = bucketed.groupBy(BUCKET).applyInArrow(bound_bucket, _with_note(shape))
            everything = _settle(marked, tally)
            kept = everything.where(f"NOT {EXCESS}")
        else:
            numbered = everything.selectExpr("*", f"monotonically_increasing_id() AS {UNIT}")
            everything = kept = numbered
        super().__init__(schema, everything, kept)
        self._tally = tally


def typed(
    frame: Any, names: list[str], typer: Callable[[], TypeBatch], tally: Tally, label: str = LABEL
) -> tuple[Any, pa.RecordBatch]:
    """The columns `names` as stored rows, and an empty batch of them. Executors call `typer`."""
    if frame.isStreaming:
        raise InputError("A streaming DataFrame has no fixed rows. Load each batch instead.")
    refuse_unlogged_read(frame)
    numbers = find_columns(label, frame.columns, names)
    renamed = frame.toDF(*(f"s{number}" for number in range(len(frame.columns))))
    # Spark would hand an instant over in the session's zone, which moves its date.
    instants = [renamed.schema[number].dataType == TimestampType() for number in numbers]
    cells = renamed.selectExpr(
        *(f"unix_micros(s{n})" if it else f"s{n}" for n, it in zip(numbers, instants, strict=True))
    )
    zone = "UTC" if corrected() else frame.sparkSession.conf.get("spark.sql.session.timeZone")
    zones = [zone if instant else None for instant in instants]
    shape = typer()(Batch.empty(len(numbers)), Tally())
    work = partial(_type_partition, typer, shape, zones, corrected())
    rows = map_batches(cells, work, _with_note(shape))
    return _settle(rows, tally), shape


def map_batches(frame: Any, work: Callable[[Any], Iterable[pa.RecordBatch]], shape: Any) -> Any:
    """`mapInArrow`, for `work` that gives plain strings whatever the session asks for."""
    text = _text_type(frame)
    return frame.mapInArrow(lambda given: map(partial(_with_text_as, text), work(given)), shape)


def _text_type(frame: Any) -> pa.DataType:
    large = frame.sparkSession.conf.get("spark.sql.execution.arrow.useLargeVarTypes", "false")
    return pa.large_string() if large.lower() == "true" else pa.string()


def _with_text_as(kind: pa.DataType, rows: Any) -> Any:
    texts = pa.string(), pa.large_string()
    return rows.cast(pa.schema(f.with_type(kind) if f.type in texts else f for f in rows.schema))


def _settle(frame: Any, tally: Tally) -> Any:
    """Freeze `frame`, so that Spark cannot read a changed source again, and take its notes."""
    frame = frame.localCheckpoint()
    for (text,) in frame.where(f"{NOTE} IS NOT NULL").select(NOTE).collect():
        note = json.loads(text)
        if isinstance(note, str):
            raise InputError(note)
        tally.update({(kind, name): count for kind, name, count in note})
    check_total(tally)
    return frame.where(f"{NOTE} IS NULL").drop(NOTE)


def _place(position: int) -> str:
    return LABEL


def _typer(schema: Schema) -> TypeBatch:
    layout, reader = Layout(schema), RowReader(schema, _place)

    def type_batch(batch: Batch, tally: Tally) -> pa.RecordBatch:
        rows = layout.ranked(layout.store(reader.read(batch), tally), tally)
        if layout.is_grouped:
            rows = rows.append_column(BUCKET, pa.array(layout.buckets(rows)))
        return with_identifiers_as(rows, pa.string())

    return type_batch


def _type_partition(
    typer: Callable[[], TypeBatch],
    shape: pa.RecordBatch,
    zones: list[str | None],
    is_corrected: bool,
    blocks: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    type_batch, tally = typer(), Tally()
    try:
        for block in blocks:
            cells = [
                column.cast(pa.timestamp("us", zone)) if zone else column
                for column, zone in zip(block.columns, zones, strict=True)
            ]
            with uncorrected(not is_corrected):
                rows = type_batch(Batch(cells, np.zeros(len(block), dtype=np.int64)), tally)
            yield _unnoted(rows)
        yield _note(shape, tally)
    except InputError as error:
        yield _note(shape, error)


def _bounded(layout: Layout, rows: pa.RecordBatch, bucket: int, tally: Tally) -> pa.RecordBatch:
    kept, excess = bound_contributions(rows.drop_columns([BUCKET]), layout, bucket, tally, _place)
    both = pa.concat_batches([kept, excess])
    return both.append_column(EXCESS, pa.array(np.arange(len(both)) >= len(kept)))


def _bound_bucket(schema: Schema, shape: pa.RecordBatch, table: pa.Table) -> pa.Table:
    rows, tally = pa.concat_batches(table.to_batches()), Tally()
    try:
        marked = _bounded(Layout(schema), rows, rows[BUCKET][0].as_py(), tally)
    except InputError as error:
        return pa.Table.from_batches([_note(shape, error)])
    return pa.Table.from_batches([_unnoted(marked.cast(shape.schema)), _note(shape, tally)])


def _with_note(shape: pa.RecordBatch) -> Any:
    return from_arrow_schema(_unnoted(shape).schema)


def _unnoted(rows: pa.RecordBatch) -> pa.RecordBatch:
    return rows.append_column(NOTE, pa.nulls(len(rows), pa.string()))


def _note(shape: pa.RecordBatch, note: Tally | InputError) -> pa.RecordBatch:
    content = str(note) if isinstance(note, InputError) else [[*k, n] for k, n in note.items()]
    blank = pa.record_batch([pa.nulls(1, field.type) for field in shape.schema], shape.schema.names)
    return blank.append_column(NOTE, pa.array([json.dumps(content)]))
