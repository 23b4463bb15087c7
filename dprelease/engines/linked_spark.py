"""Linked tables on Spark. Identifiers are text there, since no task sees them all."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pyarrow as pa

from dprelease.engines.linked import LinkedEngine, typer
from dprelease.engines.loading import is_spark
from dprelease.engines.spark import OnSpark, TypeBatch, typed
from dprelease.engines.stored import Tally
from dprelease.reading.cells import as_text
from dprelease.reading.formats import explaining_failures
from dprelease.reading.linked import linked_columns, open_linked
from dprelease.reading.source import Batch
from dprelease.schema import Schema


class LinkedSpark(OnSpark, LinkedEngine):
    def __init__(self, sources: Mapping[str, Any], schema: Schema) -> None:
        super().__init__(schema)
        self._session = next(filter(is_spark, sources.values())).sparkSession
        self._relations = {}
        for name in self._order():
            wanted, tally = linked_columns(schema, name), self._tallies[name]
            frame = sources[name] if is_spark(sources[name]) else self._send(sources[name], name)
            make = partial(_typer, schema, name)
            self._relations["staged"] = typed(frame, wanted, make, tally, _label(name))[0]
            self._link(name, partial(_label, name))
        del self._relations["staged"]

    def _send(self, source: Any, name: str) -> Any:
        """A table that is on the driver already, such as a small public one."""
        wanted = linked_columns(self.schema, name)
        with explaining_failures(source):
            table = open_linked(source, self.schema, name)
            decimal = self.schema.alone(name).file.decimal
            batches = [Batch.empty(len(wanted)), *table.batches(table.find(wanted))]
        texts = [pa.record_batch([as_text(c, decimal) for c in b.cells], wanted) for b in batches]
        return self._session.createDataFrame(pa.Table.from_batches(texts).combine_chunks())

    def _create(self, name: str, sql: str) -> None:
        with self.session() as session:
            self._relations[name] = session.frame(sql).localCheckpoint()


def _label(name: str, position: int = 0) -> str:
    return f"The table {name!r}"


def _typer(schema: Schema, name: str) -> TypeBatch:
    type_batch = typer(schema, name, partial(_label, name))

    def with_text_identifiers(batch: Batch, tally: Tally) -> pa.RecordBatch:
        rows = type_batch(batch, tally)
        shape = (f.with_type(pa.string()) if f.name[0] == "k" else f for f in rows.schema)
        return rows.cast(pa.schema(shape))

    return with_text_identifiers
