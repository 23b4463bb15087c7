"""Tables as a tree under the unit, and SQL that gives each row its relatives.

Every join, window and GROUP BY here has the unit among its keys, and every hash is of one unit's
own rows. So removing a unit removes its own output rows, and changes no other.
"""

from collections.abc import Sequence
from typing import NamedTuple

from dprelease.engines.base import Engine
from dprelease.engines.selection import bounding_sql
from dprelease.engines.sql import Query
from dprelease.engines.stored import POSITION, RANK, UNIT, Layout
from dprelease.predicate import Predicate
from dprelease.schema import Column, Schema, fold
from dprelease.schema.relations import relations

_POSITIVE = 2**62 - 1


class Node(NamedTuple):
    """A table, without its identifiers. The first node has one row for each unit."""

    table: str | None  # None where no table lists the units, and "" for a schema's only table
    parent: int | None
    columns: tuple[Column, ...]
    single: bool  # whether a parent has at most one of these rows


class Pick(NamedTuple):
    """A column of the result, which is clamped to its own bounds if it is an integer.

    It holds `source` of the row's relative in `node`: itself, an ancestor or a `sibling`. A number
    as `source` is a child node, and gives how many rows the relative has there.
    """

    column: Column
    node: int
    source: str | int
    sibling: bool = False


def nodes(schema: Schema) -> list[Node]:
    """Parents first. One table's `constant` columns belong to its units."""
    if not schema.tables:
        columns = [c for c in schema.columns.values() if c is not schema.unit_column]
        constant = tuple(c for c in columns if c.name in schema.constant)
        varying = tuple(c for c in columns if c.name not in schema.constant)
        return [Node(None, None, constant, True), Node("", 0, varying, False)]
    listed = any(link.one_per_unit and not link.parent for link in schema.links.values())
    found = [] if listed else [Node(None, None, (), True)]
    for name, link in schema.links.items():
        identifiers = {fold(each.column) for each in link.identifiers}
        own = (c for c in schema.tables[name].columns.values() if fold(c.name) not in identifiers)
        parent = [node.table for node in found].index(link.parent) if found else None
        found.append(Node(name, parent, tuple(own), link.key == link.by))
    return found


class TreeSql:
    """With a `limit`, a unit keeps that many rows of each table, among those of kept parents."""

    def __init__(self, engine: Engine, where: Predicate, limit: int | None) -> None:
        self._schema, self._dialect, self._limit = engine.schema, engine.dialect, limit
        self._nodes = nodes(engine.schema)
        self._relations = relations(engine.schema)
        self._where = (
            Query(Layout(self._schema), self._dialect).condition(where) if where.text else "TRUE"
        )

    def units(self) -> str:
        return f"SELECT COUNT(*) AS units FROM {self._rows(0)} AS r"

    def whole(self, node: int) -> str:
        """For the curator's own tools: the node's columns, then `id` and `up`."""
        fields = ", ".join([*self._stored(node).values(), "id", "up"])
        return f"SELECT {fields} FROM {self._rows(node)} AS r ORDER BY {RANK}"

    def most_children(self, node: int) -> str:
        """How many units have each greatest number of these rows under one parent."""
        largest = f"SELECT MAX(n) AS size FROM {self._counts(node)} AS c GROUP BY {UNIT}"
        return f"SELECT size, COUNT(*) AS units FROM ({largest}) AS largest GROUP BY size"

    def relatives(self, node: int, picks: Sequence[Pick], max_rows: int) -> str:
        """At most `max_rows` of each unit's rows of `node`, with the columns c0, c1 and so on.

        The sample comes first. Each join after it is on a key of its right side, so adds no row.
        A row's sibling is another row of its parent, by a hash; an only child is its own.
        """
        fields = [*self._stored(node).values(), "id", "up", "nth", "n"]
        numbered = self._numbered(node)
        sampled = bounding_sql(f"{numbered} AS r", fields, self._dialect, max_rows)
        joins, aliases = [f"({sampled}) AS r{node}"], {(node, False): f"r{node}"}

        def join(rows: str, alias: str, to: str, on: str) -> None:
            joins.append(f"LEFT JOIN {rows} AS {alias} ON {alias}.{UNIT} = {to}.{UNIT} AND {on}")

        below, top = node, min(pick.node for pick in picks)
        while (above := self._nodes[below].parent) is not None and above >= top:
            join(self._rows(above), f"r{above}", f"r{below}", f"r{above}.id = r{below}.up")
            aliases[above, False], below = f"r{above}", above
        if any(pick.sibling for pick in picks):
            r, aliases[node, True] = f"r{node}", "s"
            step = f"({self._dialect.hash(f'{r}.{RANK}')} & {_POSITIVE}) % GREATEST({r}.n - 1, 1)"
            join(numbered, "s", r, f"s.up = {r}.up AND s.nth = ({r}.nth + 1 + {step}) % {r}.n")
        selected = []
        for number, (column, of, source, sibling) in enumerate(picks):
            alias = aliases[of, sibling]
            if isinstance(source, str):
                value = f"{alias}.{self._stored(of)[source]}"
            else:
                join(self._counts(source), f"n{number}", alias, f"n{number}.up = {alias}.id")
                value = f"COALESCE(n{number}.n, 0)"
            selected.append(f"{_clamped(value, column)} AS c{number}")
        selected += [f"r{node}.{name}" for name in (POSITION, RANK, UNIT)]
        return f"SELECT {', '.join(selected)} FROM {' '.join(joins)}"

    def _numbered(self, node: int) -> str:
        """Rows with their place among their parent's `n`. Those of equal hash are alike in every
        column, so their order is of no account; afterwards no two have the same hash.
        """
        family = f"PARTITION BY {UNIT}, up"
        placed = (
            f"SELECT *, CAST(ROW_NUMBER() OVER ({family} ORDER BY {RANK}) - 1 AS BIGINT) AS nth, "
            f"COUNT(*) OVER ({family}) AS n FROM {self._rows(node)} AS r"
        )
        kept = ", ".join([*self._stored(node).values(), "id", "up", "nth", "n", POSITION, UNIT])
        rank = self._dialect.hash(f"{RANK}, nth")
        return f"(SELECT {kept}, {rank} AS {RANK} FROM ({placed}) AS placed)"

    def _counts(self, node: int) -> str:
        return (
            f"(SELECT {UNIT}, up, COUNT(*) AS n FROM {self._rows(node)} AS r GROUP BY {UNIT}, up)"
        )

    def _stored(self, node: int) -> dict[str, str]:
        table, _, columns, _ = self._nodes[node]
        return {c.name: str(self._relations[table or ""].fields[c.name].stored) for c in columns}

    def _rows(self, node: int) -> str:
        """The node's columns, with `id` for its key and `up` for its parent's."""
        table, parent, _, _ = self._nodes[node]
        stored = list(self._stored(node).values())
        if table is None:
            return self._implied_units(stored)
        relation = self._relations[table]
        key = relation.fields[relation.key].link if relation.key else UNIT
        links = f"{key} AS id, {'k0' if table else UNIT} AS up"
        fields = ", ".join([*stored, links, POSITION, RANK, UNIT])
        rows = f"(SELECT {fields} FROM {relation.sql} WHERE {self._where})"
        if self._limit is None or parent is None:
            return rows
        if parent:
            rows = (
                f"(SELECT c.* FROM {rows} AS c JOIN {self._rows(parent)} AS p "
                f"ON p.{UNIT} = c.{UNIT} AND p.id = c.up)"
            )
        order = relation.field(self._schema.unit.first_by or self._schema.append_only or "")
        first_by = order.stored if order and order.stored in stored else None
        names = [*stored, "id", "up"]
        kept = bounding_sql(f"{rows} AS r", names, self._dialect, self._limit, first_by=first_by)
        return f"({kept})"

    def _implied_units(self, constant: list[str]) -> str:
        names = ", ".join([*constant, RANK, UNIT])
        every = " UNION ALL ".join(
            f"SELECT {names} FROM {self._relations[node.table or ''].sql} WHERE {self._where}"
            for node in self._nodes
            if node.parent == 0
        )
        fields = [f"MIN({name}) AS {name}" for name in (*constant, RANK)]
        fields += [f"{UNIT} AS id", f"{UNIT} AS up", f"0 AS {POSITION}", UNIT]
        return f"(SELECT {', '.join(fields)} FROM ({every}) AS every_row GROUP BY {UNIT})"


def _clamped(value: str, column: Column) -> str:
    if column.type != "integer":
        return value
    low, high = int(column.low), int(column.high)
    return (
        f"CAST(CASE WHEN {value} < {low} THEN {low} WHEN {value} > {high} THEN {high} "
        f"ELSE {value} END AS BIGINT)"
    )
