"""The schema: everything that is public about a data set."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from dprelease.documents import explain, read_text, read_yaml
from dprelease.errors import InputError, SchemaError
from dprelease.schema.columns import (
    Column,
    Text,
    fold,
)
from dprelease.schema.links import UNIT_DOMAIN, Link, inherited, lineage, resolve
from dprelease.schema.lookups import read_lookup
from dprelease.schema.tables import TYPES, Described, LinkedTable, check_distinct
from dprelease.schema.tables import FileOptions as FileOptions
from dprelease.schema.times import Period
from dprelease.schema.unit import Unit

MAX_TABLES = 100
MAX_PERIODS = 10_000

_NOT_WITH_TABLES = {
    "columns": "List each table's columns under that table",
    "survey_weight": "Put it under the table that has the column",
    "impossible": "Put it under the table that has the columns",
    "weight": "Give each row a line of its own",
    "append_only": "Without it, what is spent on each version adds up",
    "per": "Protect each unit over all time, or register one table",
    "constant": "The columns of a table whose `key` is the unit's column are constant already",
}


class Schema(Described):
    """Build one with `Schema.load(path)` or `Schema.from_dict(mapping)`.

    It has `columns` for one table, or `tables` for several that share a unit and a budget.
    """

    unit: Unit
    tables: dict[Text, LinkedTable] = Field(default={}, max_length=MAX_TABLES)
    views: dict[Text, Text] = Field(default={}, max_length=MAX_TABLES)  # unit-local SQL
    weight: Text | None = None
    append_only: Text | None = None

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            # pydantic puts a column's type in the path to its keys, where users wrote none.
            tag = rf"(?m)^((?:tables\..+?\.)?columns\..+?)\.({'|'.join(TYPES)})(?=[.:])"
            problems = re.sub(tag, r"\1", explain(error))
            raise SchemaError(f"The schema cannot be used.\n{problems}") from None

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a YAML schema. Files that it names are found beside it."""
        schema = cls.from_dict(read_yaml(Path(path)), folder=Path(path).parent)
        schema.files.append(Path(path).absolute())
        return schema

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any], *, folder: str | PathLike[str] = ".") -> Self:
        if not isinstance(fields, Mapping):
            raise SchemaError("A schema is a mapping with the keys `unit` and `columns`.")
        fields = {str(key): value for key, value in fields.items()}
        if "unit" not in fields:
            raise SchemaError(
                "The schema must say what is protected: `unit: row` if each person has one row, "
                "or `unit: {column: NAME}` with the column that identifies a person."
            )
        files: list[Path] = []

        def located(name: Any) -> Path:
            files.append(Path(folder, str(name)).absolute())
            return Path(folder, str(name))

        if isinstance(tables := fields.get("tables"), Mapping):
            fields["tables"] = {n: _with_lists(table, located) for n, table in tables.items()}
        schema = cls(**_with_lists(fields, located))
        schema.files.extend(files)
        return schema

    @cached_property
    def files(self) -> list[Path]:
        """Those that this schema was read from. They are no part of its content."""
        return []

    def to_dict(self) -> dict[str, Any]:
        """A self-contained form, with the contents of any file that the schema named."""
        fields = self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return {"unit": fields["unit"]} | fields

    def to_stored(self) -> dict[str, Any]:
        """The form in a ledger's entry. Entries sort their keys, so each order is kept apart."""
        stored = {"schema": {"columns": {}} | self.to_dict(), "column_order": list(self.columns)}
        order = [[name, *table.columns] for name, table in self.tables.items()]
        return stored | ({"table_order": order} if order else {})

    @classmethod
    def from_stored(cls, entry: Mapping[str, Any]) -> Self:
        """Read what `to_stored` wrote."""

        def ordered(table: dict[str, Any], names: list[str]) -> dict[str, Any]:
            return table | {"columns": {name: table["columns"][name] for name in names}}

        fields = ordered(entry["schema"], entry["column_order"])
        fields["tables"] = {
            name: ordered(fields["tables"][name], columns)
            for name, *columns in entry.get("table_order", ())
        }
        return cls.from_dict(fields)

    def column(self, name: str) -> Column:
        """The column called `name`, in any letter case."""
        if column := self.find(name):
            return column
        self.require_one_table()
        if self.weight is not None and fold(str(name)) == fold(self.weight):
            raise InputError(f"{name!r} is the schema's weight, which cannot be queried.")
        raise InputError(f"The schema has no column {name!r}. It has: {', '.join(self.columns)}.")

    def require_one_table(self) -> None:
        if self.tables:
            raise InputError(
                "This data set has several tables. Choose one with --from TABLE (in Python, "
                f"`data.table(name)`): {', '.join([*self.links, *self.views])}."
            )

    @cached_property
    def links(self) -> dict[str, Link]:
        """How each private table of `tables` reaches the unit. Parents come first."""
        return resolve(self.tables, self.unit.column or "") if self.tables else {}

    def table_name(self, name: str) -> str:
        """The schema's spelling of a private table or a view."""
        for known in (*self.tables, *self.views):
            if fold(known) == fold(str(name)):
                if known in self.tables and self.tables[known].public:
                    raise InputError(f"{known!r} is public, so it needs no private release.")
                return known
        choices = ", ".join([*self.links, *self.views])
        raise InputError(
            f"The schema has no table or view {name!r}. "
            + (f"It has: {choices}." if choices else "It has one table, so leave out --from.")
        )

    def table(self, name: str) -> "Schema":
        """One private table with the columns of its ancestors, as a schema of one table."""
        name = self.table_name(name)
        found, line = inherited(self.tables, self.links, name), lineage(self.links, name)
        if not found:
            raise InputError(f"The schema lists no column of {name!r}. Add one, or use SQL.")
        # What refers to a column by name does not follow it when it is renamed.
        renamed = {table for shown, (table, column) in found.items() if shown != column.name}
        read = Counter(
            source
            for table in line
            for source in {fold(c.source or c.name) for c in self.tables[table].columns.values()}
        )
        underived = {"source": None, "prefix": None, "lookup": None}
        columns = {
            shown: column.model_copy(update=underived)
            if table in renamed or read[fold(column.source or "")] > 1
            else column
            for shown, (table, column) in found.items()
        }
        unit = self.unit.column or ""
        for shown, (table, column) in found.items():
            domains = {fold(i.column): i.domain for i in self.links[table].identifiers}
            if fold(shown) == fold(unit) and domains.get(fold(column.name)) != UNIT_DOMAIN:
                unit = f"{line[-1]}_{unit}"
        weights = (
            shown
            for shown, (table, column) in found.items()
            if column is self.tables[table].find(self.tables[table].survey_weight)
        )
        first_by = self.tables[name].find(self.unit.first_by)
        return Schema(
            unit=Unit(
                column=unit,
                max_rows=self.unit.max_rows,
                first_by=first_by.name if first_by else None,
                constant=tuple(n for n, c in found.items() if self.links[c.table].one_per_unit),
            ),
            columns=columns,
            survey_weight=next(weights, None),
            impossible=[p for t in line if t not in renamed for p in self.tables[t].impossible],
        )

    def alone(self, name: str) -> "Schema":
        """How one of `tables` is read. Its unit is whatever ties a row to its parent."""
        table, link = self.tables[name], self.links.get(name)
        own = table.file.model_dump(exclude_defaults=True)
        file = {"sheet": name, "table": name} | self.file.model_dump(exclude_defaults=True) | own
        # Not validated, since a table may have nothing but keys.
        return Schema.model_construct(
            unit=Unit(column=link.by.column) if link else Unit(max_rows=1),
            columns=table.columns,
            file=FileOptions.model_validate(file),
        )

    def with_max_rows(self, max_rows: int | None) -> Self:
        """This schema with another limit on a unit's rows, or with none."""
        unit = Unit.model_validate(dict(self.unit) | {"max_rows": max_rows})
        return self.model_copy(update={"unit": unit})

    @property
    def unit_column(self) -> Column | None:
        """The unit's column, if `columns` lists it."""
        return self.find(self.unit.column)

    @property
    def constant(self) -> set[str]:
        """The columns that have one value in each unit, which the engines enforce."""
        listed = [*map(self.column, self.unit.constant), self.unit_column]
        return {column.name for column in listed if column}

    @property
    def max_rows(self) -> int:
        """The most rows by which neighbouring data sets differ, in each table."""
        if not self.unit.bounded:
            raise InputError(
                "This needs a limit on each unit's rows, and the schema has none. Give "
                "--max-rows N where the command takes it, or `max_rows` under the schema's `unit`."
            )
        return max(1, self.node_count - 1) if self.unit.node else self.unit.max_rows or 1

    @property
    def node_count(self) -> int:
        """The length of a graph's public node list."""
        nodes = self.column(self.unit.ends[0]) if self.unit.ends else None
        if nodes is None or not nodes.discrete:
            raise InputError("This needs a graph: a schema whose unit is an `edge` or a `node`.")
        return nodes.high - nodes.low + 1

    @property
    def period_edges(self) -> list[int] | None:
        """For a per-period unit, the start of each period and the end of the last."""
        if self.unit.per is None or self.unit.time is None:
            return None
        time = self.column(self.unit.time)
        if not time.temporal or not time.bounded or time.nullable:
            raise ValueError("the unit's `time` must be a datetime with bounds, and not nullable")
        edges = Period.parse(self.unit.per).edges(time.low, time.high, time.timezone)
        if len(edges) > MAX_PERIODS + 1:
            raise ValueError(f"the bounds of {time.name!r} span more than {MAX_PERIODS:,} periods")
        return list(edges)

    @property
    def unconfirmed(self) -> list[str]:
        """Columns whose bounds or values were read from the data and not yet declared public."""
        tables = {"": self} | {f"{name}.": table for name, table in self.tables.items()}
        return [
            prefix + name
            for prefix, table in tables.items()
            for name, column in table.columns.items()
            if column.from_data == "unconfirmed"
        ]

    def require_confirmed(self) -> None:
        """Call this before a schema is published, in a ledger or a record."""
        if self.unconfirmed:
            raise SchemaError(
                f"This schema is a draft. What it says of {', '.join(self.unconfirmed)} was read "
                "from the data, and a schema is published. Put in bounds and values that are "
                "public knowledge, then change `from_data` to `confirmed` (or pass "
                "--confirm-public to `init` or `update`)."
            )

    def confirmed(self) -> Self:
        """This schema, with the curator's word that all it took from the data is public."""
        fields = self.to_dict()
        for table in (fields, *fields.get("tables", {}).values()):
            for column in table.get("columns", {}).values():
                if "from_data" in column:
                    column["from_data"] = "confirmed"
        schema = self.from_dict(fields)
        schema.files.extend(self.files)
        return schema

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        try:
            check_distinct([*self.tables, *self.views])
        except ValueError as error:
            raise ValueError(f"tables and views: {error}") from None
        if self.views and (self.unit.column is None or self.unit.per or self.weight):
            raise ValueError("`views` need a unit with a `column`, and neither `per` nor `weight`")
        if self.tables:
            return self._check_tables()
        if not self.columns:
            raise ValueError("columns: list at least one, or list several tables under `tables`")
        for name in self.unit.constant:
            self.column(name)
        orders = [self.column(name) for name in (self.append_only, self.unit.first_by) if name]
        if any(not c.ordered or c.nullable for c in orders):
            raise ValueError("`append_only` and `first_by` need a number or time, not nullable")
        if len({column.name for column in orders}) > 1:
            raise ValueError("with `append_only`, units keep their first rows by that column")
        identifier = fold(self.unit.column or "")
        if self.file.layout and (not identifier or identifier in map(fold, self.columns)):
            raise ValueError(
                "with `file.layout` each line is a unit: write `unit: {column: basket, max_rows: "
                "N}`, and list only `item` and `position` under `columns`"
            )
        if self.weight and identifier == fold(self.weight):
            raise ValueError("`weight` cannot be the unit's column")
        if self.period_edges is None and self.unit.ends:
            self._check_graph(*map(self.column, self.unit.ends))
        return self

    def _check_tables(self) -> Self:
        if self.unit.column is None:
            raise ValueError("unit: linked tables need `{column: NAME}`, which identifies a person")
        for key, way_out in _NOT_WITH_TABLES.items():
            if getattr(self.unit if key in Unit.model_fields else self, key):
                raise ValueError(f"`{key}` does not go with `tables`. {way_out}")
        if self.file.header or self.file.layout or self.file.sheet or self.file.table:
            raise ValueError("file: put `header`, `sheet` and `table` under each table's `file`")
        orders = [self.tables[name].find(self.unit.first_by) for name in self.links]
        if self.unit.first_by and (
            not any(orders) or any(not c.ordered or c.nullable for c in orders if c)
        ):
            raise ValueError("`first_by` needs a private table's number or time, not nullable")
        return self

    def _check_graph(self, one: Column, other: Column) -> None:
        if one is other or _node_list(one) is None or _node_list(one) != _node_list(other):
            raise ValueError(
                "the two edge columns give the public node list, so they must be integers with "
                "the same bounds or categories with the same values, and not nullable"
            )
        if self.weight or self.append_only:
            raise ValueError("a graph takes neither `weight` nor `append_only`")


def _node_list(column: Column) -> object:
    if column.nullable or not column.bounded:
        return None
    if column.type == "integer":
        return column.low, column.high
    return column.labels if column.listed and not column.other else None


def _with_lists(table: Any, located: Callable[[Any], Path]) -> Any:
    if not isinstance(table, Mapping) or not isinstance(table.get("columns"), Mapping):
        return table
    columns = {name: _with_files_read(spec, located) for name, spec in table["columns"].items()}
    return {**table, "columns": columns}


def _with_files_read(spec: Any, located: Callable[[Any], Path]) -> Any:
    """Replace `values_file` and `lookup_file` by their contents, so the ledger needs neither."""
    if not isinstance(spec, Mapping):
        return spec
    spec = dict(spec)
    for key in ("values", "lookup"):
        if key in spec and f"{key}_file" in spec:
            raise SchemaError(f"A column takes `{key}` or `{key}_file`, not both.")
    if "values_file" in spec:
        lines = read_text(located(spec.pop("values_file"))).splitlines()
        spec["values"] = [line for line in lines if line.strip()]
    if "lookup_file" in spec:
        spec["lookup"] = read_lookup(located(spec.pop("lookup_file")))
    return spec
