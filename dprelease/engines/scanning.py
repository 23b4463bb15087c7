"""Sums of any function of whole units, computed where the rows are, a block at a time."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dprelease.engines.base import Engine, RowCount, Table
from dprelease.engines.loading import load
from dprelease.engines.sql import Query
from dprelease.engines.stored import RANK, UNIT, WEIGHT, Layout, to_numpy
from dprelease.predicate import Predicate
from dprelease.reading.cells import flags
from dprelease.schema import Schema
from dprelease.schema.relations import relations

BLOCK_UNITS = 4096
MOST_HELD_CELLS = 2**23  # a smaller selection is fetched once, for all passes
_BATCH_ROWS = 2**16

Integers = NDArray[Any]
# Exact integers of a fixed shape, which are the sum of what each unit would give alone.
Summand = Callable[[Table], Integers]


class Blocks:
    """Rows in memory. Since sums are exact, how rows fall into blocks changes no total."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def total(self, summand: Summand) -> Integers:
        """The sum over all units, as Python integers."""
        return _total([self._table], summand)  # type: ignore[no-any-return]


class EngineBlocks(Blocks):
    """The matching rows of an engine. On a cluster, only each partition's total leaves it."""

    def __init__(self, engine: Engine, where: Predicate, columns: Sequence[str]) -> None:
        self._source, self._columns = engine, list(columns)
        self._held = _held(engine, where, self._columns)
        layout = Layout(engine.schema)
        fields = [*map(layout.name, columns), UNIT]
        fields += [WEIGHT] * bool(engine.schema.weight) + [RANK] * layout.has_units
        condition = Query(layout, engine.dialect).condition(where)
        table = relations(engine.schema)[""].cut
        self._sql = f"SELECT {', '.join(fields)} FROM {table} WHERE {condition}"

    def total(self, summand: Summand) -> Integers:
        if self._held is not None:
            return self._held.total(summand)
        schema, columns, sql = self._source.schema, self._columns, self._sql
        session: Any
        with self._source.session() as session:
            if self._source.has_records:  # DuckDB keeps the stored order, with units adjacent
                batches = session.cursor.sql(sql).to_arrow_reader(_BATCH_ROWS)
                return _total_of_batches(schema, columns, summand, batches)
            rows = session.frame(sql)
            if Layout(schema).has_units:
                rows = rows.repartition(UNIT).sortWithinPartitions(UNIT, RANK)
            work = partial(_partition_total, schema, columns, summand)
            parts = session.map_batches(rows, work, "total STRING").collect()
        nothing = _total_of_batches(schema, columns, summand, [])
        return sum((np.array(json.loads(text), dtype=object) for (text,) in parts), nothing)


def _held(engine: Engine, where: Predicate, columns: list[str]) -> Blocks | None:
    if not engine.has_records:
        return None
    rows = int(engine.sums(where, [], [RowCount()]).sums[0].sum())
    if rows * (len(columns) + 3) > MOST_HELD_CELLS:
        return None
    return Blocks(engine.records(where, columns))


def table_of(columns: dict[str, NDArray[Any]], nulls: dict[str, Any] | None = None) -> Table:
    """Arrays in which each row is a unit."""
    numbers = np.arange(len(next(iter(columns.values()), ())))
    return Table(columns, nulls or {}, numbers, np.ones_like(numbers), numbers)


def read_table(frame: Any, schema: Schema) -> Table:
    """A caller's own frame, typed and clamped as a data set's rows are."""
    return load(frame, schema).records(Predicate.ALWAYS, list(schema.columns))


def _partition_total(
    schema: Schema, columns: list[str], summand: Summand, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    total = _total_of_batches(schema, columns, summand, batches)
    yield pa.record_batch({"total": [json.dumps(total.tolist())]})


def _total_of_batches(
    schema: Schema, columns: list[str], summand: Summand, batches: Iterable[pa.RecordBatch]
) -> Integers:
    layout = Layout(schema)

    def tables() -> Iterator[Table]:
        yield table_of({name: np.zeros(0, dtype=np.int64) for name in columns})
        for rows in _whole_units(batches):
            cells = {name: rows[layout.name(name)] for name in columns}
            unit = to_numpy(rows[UNIT])
            unit = np.cumsum(np.diff(unit, prepend=unit[:1]) != 0)
            yield Table(
                {name: to_numpy(part) for name, part in cells.items()},
                {name: flags(part.is_null()) for name, part in cells.items() if part.null_count},
                unit if layout.has_units else np.arange(len(unit)),
                to_numpy(rows[WEIGHT]) if schema.weight else np.ones_like(unit),
                np.zeros_like(unit),
            )

    return _total(tables(), summand)  # type: ignore[no-any-return]


def _whole_units(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The same rows, with each batch's last unit carried over to the next."""
    carried: list[pa.RecordBatch] = []
    for batch in filter(len, batches):
        unit = to_numpy(batch[UNIT])
        changes = np.flatnonzero(unit[1:] != unit[:-1])
        if len(changes):
            last = int(changes[-1]) + 1
            yield pa.concat_batches([*carried, batch.slice(0, last)])
            carried = [batch.slice(last)]
        else:
            carried.append(batch)
    if carried:
        yield pa.concat_batches(carried)


def _total(tables: Iterable[Table], summand: Summand) -> Any:
    with np.errstate(all="ignore"):  # a warning in a worker's log would tell of a row
        return sum(summand(block).astype(object) for table in tables for block in _blocks(table))


def _blocks(table: Table) -> Iterator[Table]:
    units = int(table.unit[-1]) + 1 if len(table) else 1
    edges = np.searchsorted(table.unit, np.arange(0, units + BLOCK_UNITS, BLOCK_UNITS))
    for part in map(slice, edges, edges[1:]):
        yield Table(
            {name: values[part] for name, values in table.columns.items()},
            {name: values[part] for name, values in table.nulls.items()},
            table.unit[part],
            table.weight[part],
            table.position[part],
        )
