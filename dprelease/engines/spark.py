"""The Spark engine. Rows stay on the cluster, and only sums and tallies reach the driver.

Executors type and cut rows with the same code as the default engine, so they need dprelease.
"""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_schema

from dprelease.engines.base import Table
from dprelease.engines.bounding import cut
from dprelease.engines.shared import SqlEngine
from dprelease.engines.sql import Dialect, SumsQuery, extends_sql
from dprelease.engines.stored import Layout, Tally, check_total, with_identifiers_as
from dprelease.errors import InputError
from dprelease.predicate import Predicate
from dprelease.reading.rows import RowReader, source_columns
from dprelease.reading.source import Batch, find_columns
from dprelease.schema import Schema

ROWS_PER_BUCKET = 250_000
MAX_BUCKETS = 2**15
LABEL = "The Spark DataFrame"
BUCKET = "bucket"
NOTE = "note"  # a task's tally or error, in a row of its own


class SparkEngine(SqlEngine):
    has_records = False
    dialect = Dialect("div", "DECIMAL(38, 0)", "CAST(X'{}' AS STRING)".format, sums_widen=False)

    def __init__(self, frame: Any, schema: Schema) -> None:
        super().__init__(schema)
        if frame.isStreaming:
            raise InputError("A streaming DataFrame has no fixed rows. Load each batch instead.")
        layout = self._layout
        self._session = frame.sparkSession
        numbers = find_columns(LABEL, frame.columns, source_columns(schema))
        renamed = frame.toDF(*(f"s{number}" for number in range(len(frame.columns))))
        cells = renamed.select(*(f"s{number}" for number in numbers))
        nothing = _type(layout, RowReader(schema, _place), Batch.empty(len(numbers)), Tally())
        typed = cells.mapInArrow(partial(_type_partition, schema, nothing), _with_note(nothing))
        self._typed = self._rows = self._settle(typed)
        if layout.is_cut:
            buckets = min(MAX_BUCKETS, 1 + self._typed.count() // ROWS_PER_BUCKET)
            bucketed = self._typed.withColumn(BUCKET, self._typed[BUCKET] % buckets)
            shape = cut(nothing.drop_columns([BUCKET]), layout, 0, Tally(), _place)

            def cut_bucket(rows: pa.Table) -> pa.Table:
                return _cut_bucket(schema, shape, rows)

            kept = bucketed.groupBy(BUCKET).applyInArrow(cut_bucket, _with_note(shape))
            self._rows = self._settle(kept)

    def records(self, where: Predicate, columns: Sequence[str]) -> Table:
        raise InputError(
            "This method needs single rows, and on Spark only sums leave the cluster. Use one that "
            "is built on counts, or register the data as a Parquet file."
        )

    def _settle(self, frame: Any) -> Any:
        """Freeze `frame`, so that Spark cannot read a changed source again, and take its notes."""
        frame = frame.localCheckpoint()
        for (text,) in frame.where(f"{NOTE} IS NOT NULL").select(NOTE).collect():
            note = json.loads(text)
            if isinstance(note, str):
                raise InputError(note)
            self._tally.update({(kind, name): count for kind, name, count in note})
        check_total(self._tally)
        return frame.where(f"{NOTE} IS NULL").drop(NOTE)

    def _aggregate(self, query: SumsQuery) -> pa.Table:
        rows = self._rows
        if query.searched:
            rows = rows.select(*query.needs())
            found = [f"{name} BIGINT" for name in query.searched]
            fields = [f"{field.name} {field.dataType.simpleString()}" for field in rows.schema]
            shape = ", ".join(fields + found)
            rows = rows.mapInArrow(lambda batches: map(query.prepare, batches), shape)
        return self._session.sql(query.sql("{rows}"), rows=rows).toArrow()

    def _had_checksum(self, checksum: int) -> bool:
        sql = extends_sql(self._layout, self.dialect, "{rows}", checksum)
        return bool(self._session.sql(sql, rows=self._typed).first()[0])


def _place(position: int) -> str:
    return LABEL


def _type(layout: Layout, reader: RowReader, batch: Batch, tally: Tally) -> pa.RecordBatch:
    rows = layout.ranked(layout.store(reader.read(batch), tally), tally)
    if layout.is_cut:
        rows = rows.append_column(BUCKET, pa.array(layout.buckets(rows)))
    return with_identifiers_as(rows, pa.string())


def _type_partition(
    schema: Schema, shape: pa.RecordBatch, blocks: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    layout, reader, tally = Layout(schema), RowReader(schema, _place), Tally()
    try:
        for block in blocks:
            batch = Batch(block.columns, np.zeros(len(block), dtype=np.int64))
            yield _unnoted(_type(layout, reader, batch, tally))
        yield _note(shape, tally)
    except InputError as error:
        yield _note(shape, error)


def _cut_bucket(schema: Schema, shape: pa.RecordBatch, table: pa.Table) -> pa.Table:
    rows, tally = pa.concat_batches(table.to_batches()), Tally()
    try:
        kept = cut(
            rows.drop_columns([BUCKET]), Layout(schema), rows[BUCKET][0].as_py(), tally, _place
        )
    except InputError as error:
        return pa.Table.from_batches([_note(shape, error)])
    return pa.Table.from_batches([_unnoted(kept.cast(shape.schema)), _note(shape, tally)])


def _with_note(shape: pa.RecordBatch) -> Any:
    return from_arrow_schema(_unnoted(shape).schema)


def _unnoted(rows: pa.RecordBatch) -> pa.RecordBatch:
    return rows.append_column(NOTE, pa.nulls(len(rows), pa.string()))


def _note(shape: pa.RecordBatch, note: Tally | InputError) -> pa.RecordBatch:
    content = str(note) if isinstance(note, InputError) else [[*k, n] for k, n in note.items()]
    blank = pa.record_batch([pa.nulls(1, field.type) for field in shape.schema], shape.schema.names)
    return blank.append_column(NOTE, pa.array([json.dumps(content)]))
