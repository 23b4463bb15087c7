"""The tables to make, with their columns and rules, as the schema and the request give them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dprelease.engines.tree import Node, nodes
from dprelease.errors import InputError
from dprelease.predicate import Predicate, parse_rule
from dprelease.releases.synthetic.linked.references import Reference, bounded_by
from dprelease.schema import Column, Schema, fold
from dprelease.schema.links import UNIT_DOMAIN, Identifier, inherited

Place = tuple[int, str]  # a node, and one of its columns


def label(node: int, source: str | int) -> str:
    """A name that no other table uses: for a column, or for the number of rows in a child node."""
    return f"{node}.{source}" if isinstance(source, str) else f"{node}:{source}"


class Rule(NamedTuple):
    """An impossible combination, kept by the lowest table that it names."""

    predicate: Predicate
    places: dict[str, Place]

    @property
    def node(self) -> int:
        return max(node for node, _ in self.places.values())

    @property
    def is_local(self) -> bool:
        """Whether that table's own synthesizer can read it."""
        return all(place == (self.node, name) for name, place in self.places.items())


@dataclass(frozen=True, eq=False)
class Tree:
    schema: Schema
    chosen: Sequence[Sequence[str]]  # each node's columns
    impossible: Sequence[str]
    references: Mapping[str, Reference]  # by label

    @cached_property
    def nodes(self) -> list[Node]:
        def made(node: int, column: Column) -> Column:
            reference = self.references.get(label(node, column.name))
            return bounded_by(column, reference.keys) if reference else column

        return [
            node._replace(columns=tuple(made(at, c) for c in node.columns if c.name in names))
            for at, (node, names) in enumerate(zip(nodes(self.schema), self.chosen, strict=True))
        ]

    def children(self, node: int) -> list[int]:
        return [at for at, child in enumerate(self.nodes) if child.parent == node]

    def lineage(self, node: int) -> list[int]:
        """From the first node down to this one."""
        parent = self.nodes[node].parent
        return [node] if parent is None else [*self.lineage(parent), node]

    def title(self, node: int) -> str:
        table = self.nodes[node].table
        return "units" if table is None else table or "rows"

    def identifiers(self, node: int) -> dict[str, Identifier]:
        """A table's key, the key of its parent and the unit's column, as the schema spells them."""
        table = self.nodes[node].table
        if not table:
            unit = Identifier(self.schema.unit.column or "", UNIT_DOMAIN)
            listed = self.schema.unit_column
            return {listed.name if listed else unit.column: unit}
        link, described = self.schema.links[table], self.schema.tables[table]
        return {
            listed.name if (listed := described.find(each.column)) else each.column: each
            for each in filter(None, (link.key, *link.identifiers))
        }

    def headers(self) -> dict[str, list[str]]:
        """The columns of each table that is made. A schema's only table is called ""."""
        if not self.schema.tables:
            made = {name for names in self.chosen for name in names}
            return {"": [*self.identifiers(1), *filter(made.__contains__, self.schema.columns)]}
        return {
            node.table: [*self.identifiers(at), *self.chosen[at]]
            for at, node in enumerate(self.nodes)
            if node.table
        }

    @cached_property
    def rules(self) -> list[Rule]:
        """A rule of the schema says nothing of rows that lack one of its columns."""
        tables = [at for at, node in enumerate(self.nodes) if node.table is not None]
        found = [self._given_rule(text, tables) for text in self.impossible]
        for at in tables:
            table = self.nodes[at].table
            for text in (self.schema.tables[table] if table else self.schema).impossible:
                found += filter(None, [self._rule(text, at)])
        return [rule for rule in found if rule.places]

    def _given_rule(self, text: str, tables: Iterable[int]) -> Rule:
        problem = "It names a column that is not made."
        for at in tables:
            try:
                if rule := self._rule(text, at):
                    return rule
            except InputError as error:
                problem = str(error)
        raise InputError(f"No table, with its ancestors, fits the rule {text!r:.80}. {problem}")

    def _rule(self, text: str, node: int) -> Rule | None:
        schema, table = self.schema, self.nodes[node].table
        if table:
            numbers = {each.table: at for at, each in enumerate(self.nodes)}
            found = inherited(schema.tables, schema.links, table).items()
            places = {shown: (numbers[owner], column.name) for shown, (owner, column) in found}
        else:
            places = {name: (int(name not in schema.constant), name) for name in schema.columns}
        predicate = parse_rule(text, schema.table(table) if table else schema)
        used = {name: places[name] for name in sorted(predicate.columns)}
        made = all(name in self.chosen[at] for at, name in used.values())
        return Rule(predicate, used) if made else None


def places_of(schema: Schema, name: str) -> list[Place]:
    """What a user means by COLUMN, in every table that has one, or by TABLE.COLUMN."""
    found = [
        (at, column.name)
        for at, node in enumerate(nodes(schema))
        for column in node.columns
        if fold(str(name)) in (fold(column.name), fold(f"{node.table}.{column.name}"))
    ]
    if not found:
        raise InputError(
            f"No private table has a column {name!r} to synthesize. Write COLUMN or TABLE.COLUMN. "
            "Keys and the unit's column are always made up, and need not be named."
        )
    return found
