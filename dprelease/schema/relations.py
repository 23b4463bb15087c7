"""The tables as SQL sees them in an engine, known from the schema alone.

Every name here is one of our own, and safe in any SQL.
"""

from dataclasses import dataclass

from dprelease.schema.columns import Column, fold
from dprelease.schema.links import UNIT_DOMAIN, Identifier
from dprelease.schema.schema import Schema
from dprelease.schema.tables import Described

__all__ = ["RANK", "UNIT", "UNIT_DOMAIN", "WEIGHT", "Field", "Relation", "relations"]

UNIT = "unit"  # the same in all rows of one unit, in every table; it has no other meaning
RANK = "lot"  # a hash of the row alone, where the unit has a column
WEIGHT = "weight"  # only where the schema has one


@dataclass(frozen=True)
class Field:
    """A column as users name it. A listed identifier is both `stored` and a `link`.

    A link is never null or clamped, and all rows that hold one value of a domain belong to one
    unit. Its SQL type depends on the data, so it may only be grouped by, counted, or compared for
    equality within its domain. Among linked tables, its cast to text is the identifier as written.
    """

    name: str
    column: Column | None = None
    stored: str | None = None  # typed and clamped; integers may be narrower than BIGINT
    link: str | None = None
    domain: str | None = None


@dataclass(frozen=True)
class Relation:
    name: str
    sql: str  # every row
    cut: str  # the rows that the schema's `max_rows` keeps
    fields: dict[str, Field]
    public: bool = False
    key: str | None = None
    weight: str | None = None

    @property
    def unit(self) -> str | None:
        return None if self.public else UNIT

    def field(self, name: str) -> Field | None:
        """The field called `name`, in any letter case."""
        return next((f for f in self.fields.values() if fold(f.name) == fold(name)), None)


def relations(schema: Schema) -> dict[str, Relation]:
    """Each table by its name. The only table of a schema with `columns` is called ""."""
    suffix = "_cut" if schema.unit.column and schema.unit.bounded else ""
    if not schema.tables:
        unit = {UNIT: Identifier(schema.unit.column, UNIT_DOMAIN)} if schema.unit.column else {}
        weight = WEIGHT if schema.weight else None
        return {"": Relation("", "t0", f"t0{suffix}", _fields(schema, unit), weight=weight)}
    found = {}
    for number, (name, table) in enumerate(schema.tables.items()):
        identifiers = () if table.public else schema.links[name].identifiers
        fields = _fields(table, {f"k{i}": one for i, one in enumerate(identifiers)})
        key = next((field for field in fields if fold(field) == fold(table.key or "")), None)
        cut = f"t{number}{'' if table.public else suffix}"
        found[name] = Relation(name, f"t{number}", cut, fields, table.public, key)
    return found


def _fields(table: Described, links: dict[str, Identifier]) -> dict[str, Field]:
    fields = {
        name: Field(name, column, f"c{number}")
        for number, (name, column) in enumerate(table.columns.items())
    }
    for link, identifier in links.items():
        column = table.find(identifier.column)
        name = column.name if column else identifier.column
        stored = fields[name].stored if column else None
        fields[name] = Field(name, column, stored, link, identifier.domain)
    return fields
