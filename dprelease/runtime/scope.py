"""Which table a release reads, how each unit's rows are bounded there, and whom that can touch."""

from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Integral
from typing import Any, Literal, Self

from dprelease.accounting import Region
from dprelease.accounting.values import Ranges
from dprelease.engines import selection
from dprelease.engines.base import Engine
from dprelease.errors import InputError
from dprelease.predicate import Predicate
from dprelease.runtime.snapshot import Snapshot
from dprelease.runtime.views import has_one_row_a_unit, view_engine, view_schema
from dprelease.schema import Schema
from dprelease.schema.links import inherited
from dprelease.schema.unit import MAX_ROWS_LIMIT

AUTO: Literal["auto"] = "auto"
Limit = int | Literal["auto"] | None


@dataclass(frozen=True)
class Scope:
    """`--from` and `--max-rows`. Each method takes the data set's own schema."""

    table: str | None = None
    max_rows: Limit = None

    def bounded(self, schema: Schema, max_rows: Any) -> Self:
        """This scope with `max_rows` as a user typed it."""
        if isinstance(max_rows, str):
            text = max_rows.strip().lower()
            max_rows = int(text) if text.isdecimal() and len(text) < 20 else text
        whole = isinstance(max_rows, Integral) and not isinstance(max_rows, bool)
        if not (1 <= max_rows <= MAX_ROWS_LIMIT if whole else max_rows == AUTO):
            raise InputError(f"max_rows is `auto`, or a whole number from 1 to {MAX_ROWS_LIMIT:,}.")
        if schema.unit.kind == "row":  # within any limit already
            return self
        if schema.unit.column is None:
            raise InputError(
                f"This data set protects {schema.unit.describe()}, with no column that says which "
                "rows are one person's. Leave out max_rows."
            )
        return replace(self, max_rows=int(max_rows) if whole else AUTO)

    def limit(self, schema: Schema) -> Limit:
        """None where the schema's own limit holds."""
        if self.needs_no_bound(schema):
            return 1
        return self.max_rows or (None if schema.unit.bounded else AUTO)

    def needs_no_bound(self, schema: Schema) -> bool:
        """Whether no number was given, and the schema shows that a unit has at most one row."""
        if self.table is None or isinstance(self.max_rows, int):
            return False
        link = schema.links.get(self.table)
        return link.one_per_unit if link else has_one_row_a_unit(schema, self.table)

    def schema(self, schema: Schema) -> Schema:
        """What a release sees. Under `auto` it has no `max_rows`, until one is paid for."""
        limit = 1 if self.needs_no_bound(schema) else self.max_rows
        if self.table in schema.views:
            schema = view_schema(schema, self.table or "")
        elif self.table:
            schema = schema.table(self.table)
        if limit is None:
            return schema
        return schema.with_max_rows(None if limit == AUTO else limit)

    def source(self, snapshot: Snapshot) -> Engine:
        """An engine whose SQL relations hold every row of the table."""
        engine, name = snapshot.engine(), self.table
        if name is not None and name not in snapshot.derived:
            derive = view_engine if name in snapshot.schema.views else selection.with_ancestors
            snapshot.derived[name] = derive(engine, name)
        return engine if name is None else snapshot.derived[name]

    def engine(self, snapshot: Snapshot, where: Predicate) -> Engine:
        """An engine whose kept rows are those that a release sees; under `auto`, could see."""
        source, limit = self.source(snapshot), self.limit(snapshot.schema)
        if source.schema.tables or (limit is None and self.table is None):
            return source
        if limit is None:
            return selection.bounded(source, Predicate.ALWAYS, snapshot.schema.max_rows)
        if limit == AUTO and not source.schema.unit.bounded:
            return source
        return selection.bounded(source, where, MAX_ROWS_LIMIT if limit == AUTO else limit)

    def pays_by_unit(self, schema: Schema) -> bool:
        """Whether the accountant cannot count on a unit having the same `max_rows` rows each time.

        It cannot with a bound of the release's own, nor where a unit has rows in several tables.
        """
        return bool(schema.tables or self.table or self.limit(schema))

    def units_touched(self, schema: Schema, where: Predicate) -> Region:
        """A region that holds all rows of every unit which has a matching row.

        Only conditions on what a unit has just one of remain: constant columns, and its period.
        Among linked tables they are named by their own table, wherever they were written. None
        remains on a view, whose columns may mean anything, whatever they are called.
        """
        names = {} if self.table else {name: name for name in schema.constant}
        if self.table in schema.links:
            found = inherited(schema.tables, schema.links, self.table or "").items()
            names = {
                shown: f"{repr(table) if '.' in table else table}.{column.name}"
                for shown, (table, column) in found
                if schema.links[table].one_per_unit
            }
        time = schema.column(schema.unit.time).name if schema.unit.time and not self.table else None
        boxes = []
        for box in where.region().boxes:
            kept = {names[name]: values for name, values in box.items() if name in names}
            if time and time in box and time not in kept:
                kept[time] = _whole_periods(box[time], schema.period_edges or [])
            boxes.append(kept)
        return Region(boxes)


def _whole_periods(times: Any, edges: list[int]) -> Ranges:
    periods = ((start, end - 1) for start, end in pairwise(edges))
    return Ranges.of(period for period in periods if times & Ranges.of([period]))
