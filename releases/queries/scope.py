"""The tables of a query: the private one, and public ones that are joined to it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from numpy.typing import NDArray
from sqlglot import exp

from dprelease.dataset import Dataset
from dprelease.errors import InputError
from dprelease.packing import digest
from dprelease.predicate.translate import QUOTING
from dprelease.reading import read_text_table, read_values
from dprelease.releases.queries.syntax import shown
from dprelease.runtime.gate import matched_to_units
from dprelease.schema import CategoryColumn, Column, fold


@dataclass(frozen=True, eq=False)
class Join:
    """A public table with at most one row for each value of a private column."""

    column: Column
    key: str  # the public column that it equals
    keys: NDArray[Any]  # as engines hold them
    rows: pd.DataFrame  # one for each key, as text
    inner: bool


class Scope:
    """Says what each name in a query means."""

    def __init__(self, data: Dataset, tables: Mapping[str, Any]) -> None:
        if not isinstance(tables, Mapping):
            raise InputError("`tables` maps each public table's name to a file or DataFrame.")
        self.schema = data.schema
        self.joins: dict[str, Join] = {}
        self.unit = fold(self.schema.unit.column or "")
        self._own = fold(data.name)
        self._columns = {fold(name) for name in self.schema.columns} | {self.unit}
        self.public_inputs = {
            fold(str(name)): data.public_input(source, "joined table", str(name))
            for name, source in tables.items()
        }
        self._tables = {name: _read(public.source) for name, public in self.public_inputs.items()}

    @property
    def names(self) -> set[str]:
        """Every name of a table or column, folded."""
        public = {name for table in self._tables.values() for name in table.columns}
        return {self._own, *self._tables, *self._columns, *public}

    def digests(self) -> dict[str, str]:
        """What tells one version of each public table from another."""
        return {n: digest([list(t), t.to_numpy().tolist()]) for n, t in self._tables.items()}

    def enter(self, select: exp.Select) -> None:
        """Take in the FROM clause and the joins."""
        source = select.find(exp.From)
        if source is None or _table_name(source.this) != self._own:
            raise InputError(f"This query's table is the data set: write FROM {self._own}.")
        self._own = fold(source.this.alias_or_name)
        for join in select.args.get("joins") or ():
            self._join(join)

    def resolve(self, tree: Any) -> Any:
        """`tree` with private columns as the schema spells them, and public ones qualified."""
        return tree.transform(lambda n: self._column(n) if isinstance(n, exp.Column) else n)

    def sources(self, tree: Any) -> set[str]:
        """The private columns on which a resolved expression depends."""
        return {
            self.joins[column.table].column.name if column.table else column.name
            for column in tree.find_all(exp.Column)
        }

    def source(self, tree: Any) -> Column | None:
        """The one such column of a key or a condition."""
        names = self.sources(tree)
        if len(names) > 1:
            raise InputError(
                f"{shown(tree)} uses {' and '.join(sorted(names))}. In GROUP BY and WHERE an "
                "expression can use only one column of the data. Group by each, or join the "
                "conditions with AND. Inside an aggregate it can use several."
            )
        return self.schema.column(names.pop()) if names else None

    def key_of(self, alias: str) -> exp.Column:
        """The column of a joined table that holds its keys."""
        return exp.column(self.joins[alias].key, table=alias)

    def _column(self, node: exp.Column) -> exp.Column:
        table, name = fold(node.table), fold(node.name)
        if node.args.get("db") or table not in ("", self._own, *self.joins):
            raise InputError(f"{shown(node)} names a table that is not in the FROM clause.")
        homes = [
            alias
            for alias, join in self.joins.items()
            if table in ("", alias) and name in join.rows.columns
        ]
        if table in ("", self._own) and (name in self._columns or not homes):
            if name == self.unit and name not in map(fold, self.schema.columns):
                return exp.Column(this=exp.to_identifier(name))
            if name not in self._columns and isinstance(node.parent, exp.Predicate):
                known = ", ".join(self.schema.columns)
                raise InputError(f"There is no column {node.name!r:.60} in {known:.200}. {QUOTING}")
            return exp.Column(this=exp.to_identifier(self.schema.column(node.name).name))
        if len(homes) != 1:
            problem = "is in several tables: say which" if homes else "is not in that table"
            raise InputError(f"The column {shown(node)} {problem}.")
        return exp.Column(this=exp.to_identifier(name), table=exp.to_identifier(homes[0]))

    def _join(self, join: Any) -> None:
        name, alias = _table_name(join.this), fold(join.this.alias_or_name)
        if name not in self._tables:
            raise InputError(
                f"{name!r} is not a public table, and only those can be joined. If it is already "
                f"published, give it with --table {name}=FILE, or with `tables` in Python. Never "
                "give a table about people that way: nothing would protect it."
            )
        if alias == self._own or alias in self.joins:
            raise InputError(f"Two tables are both called {alias!r}. Give one an alias.")
        table = self._tables[name]
        column, key = self._condition(join, alias, table)
        if column.type in ("float", "datetime"):
            raise InputError(f"A join needs exact values, and {column.name!r} is a {column.type}.")
        table = table[table[key] != ""].reset_index(drop=True)
        keys, unusable = _keys(name, table[key], column)
        if isinstance(column, CategoryColumn):
            unusable = unusable | (keys < 0)
        table, keys = table[~unusable].reset_index(drop=True), keys[~unusable]
        if (repeated := pd.Series(keys).duplicated()).any():
            raise InputError(
                f"{name!r} has {table[key][repeated].iloc[0]!r:.60} twice in {key!r}, so a join "
                "would repeat private rows. Keep one row for each key."
            )
        if self.unit in (fold(column.name), fold(column.source or column.name)):
            self.public_inputs[name] = matched_to_units(self.public_inputs[name])
        self.joins[alias] = Join(column, key, keys, table, inner=join.side != "LEFT")

    def _condition(self, join: Any, alias: str, table: pd.DataFrame) -> tuple[Column, str]:
        """The private column and the public one that a join sets equal."""
        using, on = join.args.get("using") or [], join.args.get("on")
        sides = []
        if len(using) == 1 and not on:
            sides = [exp.column(using[0].name)] * 2
        elif on and isinstance(on := on.unnest(), exp.EQ) and not using:
            sides = [on.this, on.expression]
        if (join.side or join.kind != "OUTER") and all(isinstance(s, exp.Column) for s in sides):
            for own, other in zip(sides, reversed(sides), strict=True):
                private = fold(own.table) in ("", self._own) and fold(own.name) in self._columns
                if private and fold(other.table) in ("", alias) and fold(other.name) in table:
                    return self.schema.column(own.name), fold(other.name)
        raise InputError(
            f"Join {alias!r} with JOIN or LEFT JOIN, ON one column of the data = one of its own "
            f"({', '.join(table.columns):.200})."
        )


def _table_name(table: Any) -> str:
    extras = {name for name, value in table.args.items() if value} - {"this", "alias"}
    plain = isinstance(table, exp.Table) and isinstance(table.this, exp.Identifier)
    if not plain or extras or table.alias_column_names:
        raise InputError(f"{shown(table)} is not the plain name of a table.")
    return fold(table.name)


def _read(source: Any) -> pd.DataFrame:
    table = read_text_table(source).rename(columns=fold)
    if table.columns.has_duplicates:
        raise InputError("A public table has two columns with the same name. Rename one.")
    return table


def _keys(name: str, cells: pd.Series, column: Column) -> tuple[NDArray[Any], NDArray[Any]]:
    """A public table's keys are the column's own values, and not cells to derive those from."""
    try:
        return read_values(cells, column.model_copy(update={"prefix": None, "lookup": None}))
    except InputError as error:
        raise InputError(f"In the public table {name!r}: {error}") from None
