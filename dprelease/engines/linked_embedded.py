"""Linked tables in a private DuckDB file, where the optimiser knows their sizes and ranges."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa

from dprelease.engines.embedded import DuckDBSession, OnDuckDB, Stream, connect, open_session
from dprelease.engines.linked import LinkedEngine, typer
from dprelease.engines.spill import SpillBuffer
from dprelease.engines.stored import Place
from dprelease.reading.formats import explaining_failures
from dprelease.reading.linked import linked_columns, open_linked
from dprelease.reading.source import Batch
from dprelease.schema import Schema
from dprelease.scratch import PrivateFolder

MEMORY = 2 * 10**9
STAGED_BYTES = 2**25  # of each table, since all are staged before any is linked


class LinkedDuckDB(OnDuckDB, LinkedEngine):
    def __init__(self, sources: Mapping[str, Any], schema: Schema) -> None:
        super().__init__(schema)
        self._folder = PrivateFolder()
        file = self._folder.path / "rows.duckdb"
        self._database = connect(str(file), self._folder, MEMORY)
        self._worded: set[str] = set()  # the domains in which some identifier is not a number
        staged = {name: self._stage(name, sources[name]) for name in self._order()}
        # A stream's size is unknown, so it could be taken for the small side of a join.
        self._database.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        for name in self._order():
            rows, place = staged.pop(name)
            self._staged: Stream | None = Stream(partial(self._read, name, rows))
            self._link(name, place)
        self._staged = None
        with self.session() as session:
            session.cursor.execute("RESET disabled_optimizers; CHECKPOINT")
        with suppress(PermissionError):  # on Windows
            file.unlink()  # DuckDB has it open, so it now lasts exactly as long as that

    def session(self) -> AbstractContextManager[DuckDBSession]:
        return open_session(self._database)

    def _stage(self, name: str, source: Any) -> tuple[SpillBuffer, Place]:
        rows = SpillBuffer(STAGED_BYTES)
        with explaining_failures(source):
            table = open_linked(source, self.schema, name)

            def place(position: int) -> str:
                return f"{table.label}, {table.locate(position)}"

            columns = table.find(linked_columns(self.schema, name))
            type_batch = typer(self.schema, name, place, table.separator)
            for batch in chain([Batch.empty(len(columns))], table.batches(columns)):
                typed = type_batch(batch, self._tallies[name])
                worded = (d for k, d in self._domains(name) if typed[k].type == pa.string())
                self._worded.update(worded)
                rows.add(typed)
        return rows, place

    def _domains(self, name: str) -> Iterator[tuple[str, str]]:
        return ((f.link, f.domain or "") for f in self._tables[name].fields.values() if f.link)

    def _read(self, name: str, rows: SpillBuffer) -> pa.RecordBatchReader:
        """The staged rows, with one type for all the identifiers of a domain."""
        worded = {link for link, domain in self._domains(name) if domain in self._worded}
        fields = next(rows.read()).schema
        shape = pa.schema(f.with_type(pa.string()) if f.name in worded else f for f in fields)
        return pa.RecordBatchReader.from_batches(shape, (part.cast(shape) for part in rows.read()))

    def _create(self, name: str, sql: str) -> None:
        with self.session() as session:
            session.cursor.register("staged", self._staged)
            session.patiently(lambda: session.cursor.execute(f"CREATE TABLE {name} AS {sql}"))
