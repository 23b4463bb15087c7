"""The tables that SQL can name, and their values as engines hold them and as users see them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dprelease.schema import Column, Schema, TextColumn, fold
from dprelease.schema.relations import RANK, Relation, relations
from dprelease.sql import clock, local
from dprelease.sql.steps import Names, Step
from dprelease.sql.terms import DAY, EPOCH, LAST_TIME, Kind, Term, form, render

ARROW_TYPES = {"float": pa.float64(), "text": pa.string(), "boolean": pa.bool_()}  # else int64


@dataclass(frozen=True)
class Field:
    name: str
    stored: str  # a name of our own
    kind: Kind
    column: Column | None = None
    owner: str | None = None
    fault: str | None = None  # why it cannot be used


@dataclass(frozen=True, eq=False)
class Table:
    """A table of the schema has a `relation`. A public one has `rows`, as engines hold them,
    unless they follow from the noisy `result` of an earlier part of the query.
    """

    name: str
    fields: Sequence[Field]
    relation: Relation | None = None
    rows: Callable[[], pa.Table] | None = None
    result: Any = None
    has_units: bool = False  # whether the unit has a column
    survey_weight: str | None = None

    @property
    def private(self) -> bool:
        return self.relation is not None and not self.relation.public

    def visible(self) -> pa.Table:
        """A public table's rows, as users see them."""
        scan = Scan(self)
        terms = [scan.value(Term("column", (), f.kind, f.stored, f.column)) for f in self.fields]
        rows = self.rows() if self.rows else pa.table({})
        items = ", ".join(render(term, "duckdb") for term in terms)
        found = local.run(f"SELECT {items} FROM t", {"t": rows})
        columns = map(readable, found.columns, terms)
        return pa.table(list(columns), [f.stored for f in self.fields])


@dataclass(eq=False)
class Scan:
    """One use of a table. `facts` hold of each of its rows that the query goes on to use."""

    table: Table
    optional: bool = False  # an outer join may put nulls in place of its row
    facts: list[Term] = field(default_factory=list)

    def leaf(self, of: Field) -> Term:
        return Term("leaf", (), of.kind, Leaf(self, of.stored), of.column, of.owner)

    @staticmethod
    def value(column: Term) -> Term:
        timed = column.kind in ("date", "time") and column.column is not None
        return clock.on_wall_clock(column) if timed else column

    def step(self, names: Names) -> Step:
        table, relation = self.table, self.table.relation
        leaves = [self.leaf(f) for f in table.fields]
        columns = [Term("column", (), t.kind, next(names), t.column, t.owner, t) for t in leaves]
        hidden = {}
        if relation is not None and relation.unit:
            hidden = {
                "unit": relation.unit,
                "lot": table.has_units and RANK,
                "weight": relation.weight,
                "survey_weight": table.survey_weight,
            }
        origins = {f.stored: leaf for f, leaf in zip(table.fields, leaves, strict=True)}
        carried = {
            key: Term(
                "column", (), "integer", next(names), origin=origins.get(name, Term("unknown"))
            )
            for key, name in hidden.items()
            if name
        }
        stored = [*(f.stored for f in table.fields), *(hidden[key] for key in carried)]
        items = [
            f"{a} AS {b.value}" for a, b in zip(stored, [*columns, *carried.values()], strict=True)
        ]
        sql = form(f"(SELECT {', '.join(items)} FROM {{0}})", Term("table", value=table))
        return Step(sql, tuple(columns), **carried)


@dataclass(frozen=True)
class Leaf:
    scan: Scan
    stored: str


def tables_of(
    schema: Schema, name: str = "", public_rows: Callable[[str], pa.Table] | None = None
) -> dict[str, Table]:
    """By folded name. A schema's only table is called `name`."""
    tables = {}
    for relation in relations(schema).values():
        fields = [_field(one, linked=bool(schema.tables)) for one in relation.fields.values()]
        rows = (
            cache(partial(public_rows, relation.name)) if relation.public and public_rows else None
        )
        described: Any = schema.tables[relation.name] if schema.tables else schema
        weight = relation.field(getattr(described, "survey_weight", None) or "")
        tables[fold(relation.name or name)] = Table(
            relation.name or name, fields, relation, rows, None, schema.unit.column is not None,
            weight.stored if weight else None,
        )  # fmt: skip
    return tables


def public_table(
    name: str, rows: pa.Table, faults: Mapping[str, str] = {}, result: Any = None
) -> Table:
    """A table from rows as users see them. With a `result`, they only show the types."""
    held = as_held(rows)
    fields = [
        Field(label, stored, _kind(cells.type), fault=faults.get(label))
        for label, stored, cells in zip(
            rows.column_names, held.column_names, rows.columns, strict=True
        )
    ]
    return Table(name, fields, None, None if result else lambda: held, result)


def as_held(rows: pa.Table, kinds: Sequence[Kind] = ()) -> pa.Table:
    """Rows as engines hold them, with null for what no term may hold."""
    columns = []
    for cells, kind in zip(rows.columns, kinds or map(_kind, rows.schema.types), strict=True):
        if kind in ("date", "time"):
            cells = cells.cast(pa.timestamp("us"), safe=False)
        cells = cells.cast(ARROW_TYPES.get(kind, pa.int64()), safe=False)
        if kind == "float":
            cells = pc.if_else(pc.is_finite(cells), cells, None)
        if kind in ("date", "time"):
            inside = pc.and_(pc.greater_equal(cells, -EPOCH), pc.less_equal(cells, LAST_TIME))
            cells = pc.if_else(inside, cells, None)
        columns.append(cells)
    return pa.table(columns, [f"c{at}" for at in range(len(columns))])


def readable(cells: Any, term: Term) -> Any:
    """Values of `term` as users see them."""
    if term.kind == "category":
        labels = pa.array(term.column.labels)
        return (labels.cast(pa.int64()) if term.column.numbered else labels).take(cells)
    if term.kind == "date":
        return pc.divide(cells.cast(pa.int64()), DAY).cast(pa.int32()).cast(pa.date32())
    cells = cells.cast(ARROW_TYPES.get(term.kind, pa.int64()))
    return cells.cast(pa.timestamp("us")) if term.kind == "time" else cells


def _field(given: Any, *, linked: bool) -> Field:
    if given.link and (linked or given.column is None):
        written = given.column or TextColumn(type="text") if linked else None
        return Field(given.name, given.link, "key", written, given.domain)
    kind: Any = "time" if given.column.type == "datetime" else given.column.type
    return Field(given.name, given.stored, kind, given.column, given.domain)


def _kind(arrow: pa.DataType) -> Kind:
    tests: dict[Kind, Any] = {
        "integer": pa.types.is_integer,
        "float": lambda t: pa.types.is_floating(t) or pa.types.is_decimal(t),
        "boolean": pa.types.is_boolean,
        "date": pa.types.is_date,
        "time": pa.types.is_timestamp,
    }
    return next((kind for kind, test in tests.items() if test(arrow)), "text")
