"""How each private table reaches the unit: by the unit's own column, or a chain of parents."""

from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from dprelease.schema.columns import Column, fold
from dprelease.schema.tables import LinkedTable

UNIT_DOMAIN = ""  # every other domain is named after the table whose key it is


class Identifier(NamedTuple):
    """A column that names a unit or a row. Those of one domain can be compared."""

    column: str
    domain: str


@dataclass(frozen=True)
class Link:
    parent: str | None
    by: Identifier  # what ties a row to its parent, or else to its unit
    key: Identifier | None
    identifiers: tuple[Identifier, ...]  # `by`, then the key and the unit's column if they differ

    @property
    def one_per_unit(self) -> bool:
        return self.key is not None and self.key.domain == UNIT_DOMAIN


class Inherited(NamedTuple):
    """Where a column of a table with its ancestors comes from."""

    table: str
    column: Column


def resolve(tables: Mapping[str, LinkedTable], unit: str) -> dict[str, Link]:
    """The link of each private table, parents first.

    A table that names no parent has the unit's column. Its parent is then the table with that
    column as its key, if there is one.
    """
    parents = {name: _parent(tables, name) for name in tables}
    private = [name for name, table in tables.items() if not table.public]
    if not private:
        raise ValueError("tables: every table is public, so there is nothing to protect")
    keyed = [n for n in private if not parents[n] and fold(tables[n].key or "") == fold(unit)]
    if len(keyed) > 1 and fold(unit) == "id":
        raise ValueError(
            f"tables: {keyed[0]} and {keyed[1]} both have the unit's column {unit!r} as their "
            f"key. Say how one refers to the other: `parent: {{table: {keyed[0]}, by: COLUMN}}`"
        )
    for name in private:
        if keyed and name != keyed[0]:
            parents[name] = parents[name] or keyed[0]
    try:
        graph = {name: filter(None, [parents[name]]) for name in private}
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise ValueError(
            f"tables: the parents form a cycle ({' -> '.join(error.args[1][::-1])}), which never "
            f"reaches the unit. Remove `parent` from the table that has the column {unit!r}"
        ) from None
    links: dict[str, Link] = {}
    for name in order:
        links[name] = _link(name, tables[name], parents[name], links, unit)
    return links


def _parent(tables: Mapping[str, LinkedTable], name: str) -> str | None:
    table = tables[name]
    if table.parent is None:
        return None
    place = f"tables.{name}.parent"
    parent = next((n for n in tables if fold(n) == fold(table.parent.table)), None)
    if parent is None:
        raise ValueError(f"{place}: {table.parent.table!r} is not one of {', '.join(tables)}")
    if table.public and not tables[parent].public:
        raise ValueError(f"{place}: rows that belong to the private {parent!r} are not public")
    if tables[parent].public and not table.public:
        raise ValueError(
            f"{place}: {parent!r} is public, so it leads to no unit. List the column that refers "
            "to it under `columns`, and join the two in SQL"
        )
    if tables[parent].key is None:
        raise ValueError(f"{place}: give {parent!r} a `key`, the column that {name!r} refers to")
    return parent


def _link(
    name: str, table: LinkedTable, parent: str | None, links: Mapping[str, Link], unit: str
) -> Link:
    by = (parent and links[parent].key) or Identifier(unit, UNIT_DOMAIN)
    if table.parent and table.parent.by:
        by = Identifier(table.parent.by, by.domain)
    found = {fold(by.column): by}
    key = found.setdefault(fold(table.key), Identifier(table.key, name)) if table.key else None
    if table.find(unit):  # a copy of the unit's column, which must agree with the parent
        found.setdefault(fold(unit), Identifier(unit, UNIT_DOMAIN))
    return Link(parent, by, key, tuple(found.values()))


def lineage(links: Mapping[str, Link], name: str) -> list[str]:
    """The table, its parent, and so on."""
    names = [name]
    while parent := links[names[-1]].parent:
        names.append(parent)
    return names


def inherited(
    tables: Mapping[str, LinkedTable], links: Mapping[str, Link], name: str
) -> dict[str, Inherited]:
    """The columns of a table and its ancestors. A name that is taken becomes TABLE_NAME."""
    found: dict[str, Inherited] = {}
    taken: dict[str, str | None] = {}  # with the domain of those that are identifiers
    for table in lineage(links, name):
        domains = {fold(i.column): i.domain for i in links[table].identifiers}
        for column in tables[table].columns.values():
            shown, domain = column.name, domains.get(fold(column.name))
            if domain is not None and taken.get(fold(shown)) == domain:
                continue
            while fold(shown) in taken:
                shown = f"{table}_{shown}"
            found[shown], taken[fold(shown)] = Inherited(table, column), domain
    return found
