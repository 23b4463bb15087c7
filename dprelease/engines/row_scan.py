"""Large integer arrays that add up over rows, computed where the rows are, a block at a time.

`scanning` serves short sums over whole units. Here a block may split a unit, which saves a shuffle.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dprelease.engines.base import Engine, RowCount, Table
from dprelease.engines.sql import Query
from dprelease.engines.stored import POSITION, WEIGHT, Layout, to_numpy
from dprelease.predicate import Predicate
from dprelease.reading.cells import flags
from dprelease.schema import Column
from dprelease.schema.relations import relations

MOST_HELD_CELLS = 2**24  # a smaller selection is fetched once, for all passes
BLOCK_ROWS = 2**17

Integers = NDArray[Any]
# A flat array of a fixed length, which is the sum of what each row would give alone. It holds
# Python's integers if its sum over all rows could pass 64 bits.
Summand = Callable[[Table], Integers]
Stored = dict[str, Column]  # by the name under which the engine holds each


class RowScan:
    """The kept rows that match. From a cluster, only totals over all of them reach this process."""

    def __init__(self, engine: Engine, where: Predicate, columns: Sequence[str]) -> None:
        schema, layout = engine.schema, Layout(engine.schema)
        self.local = bool(engine.has_records)
        self.columns = list(columns)
        self._source = engine
        self._stored = {name: (layout.name(name), schema.column(name)) for name in columns}
        self._weight = WEIGHT if schema.weight else POSITION  # a SELECT needs some column
        condition = Query(layout, engine.dialect).condition(where)
        self._rows = f"{relations(schema)[''].cut} WHERE {condition}"
        self._held = None
        if self.local:
            rows = int(engine.sums(where, [], [RowCount()]).sums[0].sum())
            if rows * (len(columns) + 3) <= MOST_HELD_CELLS:
                self._held = engine.records(where, columns)

    def total(self, columns: Sequence[str], summand: Summand) -> Integers:
        """`summand` sees these columns and each row's weight, but not its unit."""
        if self.local:
            return np.asarray(sum(map(summand, self.blocks(columns))))
        stored, sql = self._select(columns)
        session: Any
        with self._source.session() as session:
            work = partial(_partition_total, stored, summand)
            parts = session.frame(sql).mapInArrow(work, "place BIGINT, part DECIMAL(38, 0)")
            places, sums = parts.groupBy("place").sum("part").toArrow().columns
        total = summand(_no_rows(stored))
        exact = list(map(int, sums.to_pylist()))
        total[to_numpy(places)] = np.array(exact, dtype=total.dtype)
        return total

    def blocks(self, columns: Sequence[str]) -> Iterator[Table]:
        """At least one, even without rows. Only where the rows are `local`."""
        if self._held is not None:
            yield self._held
            return
        stored, sql = self._select(columns)
        yield _no_rows(stored)
        session: Any
        with self._source.session() as session:
            for batch in session.cursor.sql(sql).to_arrow_reader(BLOCK_ROWS):
                yield _table(stored, batch)

    def _select(self, columns: Sequence[str]) -> tuple[Stored, str]:
        stored = dict(self._stored[name] for name in columns)
        return stored, f"SELECT {', '.join([*stored, self._weight])} FROM {self._rows}"


def _table(stored: Stored, rows: pa.RecordBatch | pa.Table) -> Table:
    each = np.arange(len(rows))
    return Table(
        {column.name: to_numpy(rows[name]) for name, column in stored.items()},
        {c.name: flags(rows[name].is_null()) for name, c in stored.items() if c.nullable},
        each,
        to_numpy(rows[WEIGHT]) if WEIGHT in rows.column_names else np.ones_like(each),
        each,
    )


def _no_rows(stored: Stored) -> Table:
    types = [
        pa.string() if column.textual else pa.float64() if column.continuous else pa.int64()
        for column in stored.values()
    ]
    return _table(stored, pa.schema(zip(stored, types, strict=True)).empty_table())


def _partition_total(
    stored: Stored, summand: Summand, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    with np.errstate(all="ignore"):  # a warning in a worker's log would tell of a row
        total = summand(_no_rows(stored))
        for rows in _gathered(batches):
            total = total + summand(_table(stored, rows))
    places = np.flatnonzero(total)
    parts = pa.array(total[places].tolist(), pa.decimal128(38, 0))
    yield pa.record_batch({"place": places, "part": parts})


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Spark's batches are small, and each call of a summand has a cost of its own."""
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= BLOCK_ROWS:
            yield pa.Table.from_batches(waiting)
            waiting = []
    if waiting:
        yield pa.Table.from_batches(waiting)
