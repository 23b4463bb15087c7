"""Proposing keys, parents and the unit for a draft of linked tables, from names and values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dprelease.errors import InputError
from dprelease.reading import databases
from dprelease.reading.cells import as_text
from dprelease.reading.formats import as_path, is_path, open_table
from dprelease.reading.linked import files_by_table, holds_tables, sheet_names
from dprelease.reading.source import Source
from dprelease.schema import fold
from dprelease.schema.schema import FileOptions

_IDENTIFIER = re.compile(r"(id|key|code|number|no|nr|num)$")
_PERSON = re.compile("patient|person|people|customer|client|user|member|student|employee|subject")
_PART = re.compile(r".*=|part-\d")  # of one table
_LEAST_MATCHED = 0.8  # of a column's values that must be keys of the parent; the rest are orphans


class Reference(NamedTuple):
    by: str
    parent: str
    key: str
    orphans: int  # distinct values that the parent lacks


@dataclass
class Proposal:
    unit: str
    keys: dict[str, str] = field(default_factory=dict)
    # The private tables, parents first. None for one that has the unit's column and no parent.
    parents: dict[str, Reference | None] = field(default_factory=dict)


def several_tables(source: Any) -> dict[str, Source]:
    """The tables of a mapping, folder, workbook or database; nothing if it is one table."""
    if isinstance(source, Mapping):
        found = {str(name): (one, FileOptions()) for name, one in source.items()}
    elif databases.is_database(source):
        found = {n: (source, FileOptions(table=n)) for n in databases.table_names(source)}
    elif holds_tables(source):
        found = {n: (source, FileOptions(sheet=n)) for n in sheet_names(source, hidden=False)}
    elif is_path(source) and as_path(source).is_dir():
        files = files_by_table(as_path(source))
        found = {n: (paths[0], FileOptions()) for n, paths in files.items() if not _PART.match(n)}
    else:
        return {}
    tables = {}
    for name, (one, options) in found.items() if len(found) > 1 else ():
        try:
            tables[name] = open_table(one, (), options)
        except InputError:  # such as an empty sheet, or a folder of something else
            if isinstance(source, Mapping):
                raise
    # The parts of one table all have the same columns.
    return tables if len({tuple(table.names) for table in tables.values()}) > 1 else {}


def propose(tables: dict[str, Source], unit: str | None) -> Proposal | None:
    """None if nothing ties two of the tables together, and no unit was named."""
    values = {name: _candidates(name, tables, unit) for name in tables}
    unique = {
        name: [c for c, (distinct, rows) in columns.items() if 0 < len(distinct) == rows]
        for name, columns in values.items()
    }
    references = {name: _references(name, values, unique) for name in tables}
    root, column = _root(tables, unique, references, unit)
    if column is None:
        return None
    proposal = Proposal(column, {root: column} if root else {})
    have_unit = [n for n in tables if fold(column) in map(fold, tables[n].names)]
    proposal.parents = dict.fromkeys([root] if root else have_unit)
    for name in _descendants(proposal.parents, references):
        # The parent that was reached last is the nearest, so it brings the most ancestors.
        order = list(proposal.parents)
        usable = [
            one
            for one in references[name]
            if one.parent in order and proposal.keys.get(one.parent, one.key) == one.key
        ]
        if usable:
            chosen = proposal.parents[name] = max(usable, key=lambda r: order.index(r.parent))
            proposal.keys[chosen.parent] = chosen.key
    for name in proposal.parents:
        own = [c for c in unique[name] if _IDENTIFIER.search(fold(c)) or fold(c) == fold(column)]
        if own:
            proposal.keys.setdefault(name, own[0])
    return proposal


def _candidates(
    name: str, tables: dict[str, Source], unit: str | None
) -> dict[str, tuple[pa.Array, int]]:
    """The distinct values and number of rows of each column that is named like an identifier."""
    table, subjects = tables[name], {_singular(other) for other in tables} | {fold(unit or "")}
    names = [c for c in table.names if c and (_IDENTIFIER.search(fold(c)) or fold(c) in subjects)]
    parts: list[list[pa.Array]] = [[] for _ in names]
    rows = 0
    for batch in table.batches(table.find(names)) if names else ():
        rows += len(batch.position)
        for part, cells in zip(parts, batch.cells, strict=True):
            part.append(as_text(cells).unique())
    found = (pa.chunked_array(part, pa.string()).unique() for part in parts)
    return {c: (v.filter(pc.not_equal(v, "")), rows) for c, v in zip(names, found, strict=True)}


def _references(
    name: str, values: dict[str, dict[str, tuple[pa.Array, int]]], unique: dict[str, list[str]]
) -> list[Reference]:
    found = []
    for by, (distinct, _) in values[name].items():
        for parent, key in ((p, key) for p in unique if p != name for key in unique[p]):
            keys = values[parent][key][0]
            # Two tables that each number their own rows are not tied by that.
            if by in unique[name] and (len(keys), parent) < (len(distinct), name):
                continue
            if len(distinct) and _named_after(by, parent, key, own_key=by in unique[name]):
                orphans = pc.is_in(distinct, keys).false_count
                if orphans <= (1 - _LEAST_MATCHED) * len(distinct):
                    found.append(Reference(by, parent, key, orphans))
    return found


def _named_after(by: str, parent: str, key: str, *, own_key: bool) -> bool:
    """As patient_id is after patients.id, and o_custkey after c_custkey."""
    if _bare(by) == "id":
        return _bare(key) == "id" and not own_key
    stem = _singular(parent).replace("_", "")
    return _bare(by) in (_bare(key), stem, stem + "id", stem + _bare(key), _bare(key) + "id")


def _bare(column: str) -> str:
    return re.sub(r"^[a-z]{1,2}_(?!id$)|[ _-]", "", fold(column))


def _singular(table: str) -> str:
    return re.sub("ies$", "y", fold(table)).removesuffix("s")


def _root(
    tables: dict[str, Source],
    unique: dict[str, list[str]],
    references: dict[str, list[Reference]],
    unit: str | None,
) -> tuple[str | None, str | None]:
    """The table with a row for each unit, if there is one, and the unit's column."""
    referred = {(r.parent, r.key) for found in references.values() for r in found}
    if unit:
        referred = {(n, c) for n in tables for c in unique[n] if fold(c) == fold(unit)}

    def promise(choice: tuple[str, str]) -> tuple[bool, int]:
        named = bool(_PERSON.search(fold(" ".join(choice))))
        return named, len(_descendants({choice[0]: None}, references))

    columns = [fold(column) for table in tables.values() for column in table.names]
    if unit and fold(unit) not in columns:
        raise InputError(f"None of the tables {', '.join(tables)} has a column {unit!r}.")
    shared = [c for c in columns if columns.count(c) > 1 and _PERSON.search(c)]
    best = max(sorted(referred), key=promise, default=None)
    if best and (unit or promise(best)[0] or not shared):
        return best
    return None, unit or max(shared, key=columns.count, default=None)


def _descendants(roots: Mapping[str, Any], references: dict[str, list[Reference]]) -> list[str]:
    """The tables that lead to `roots`. One with two parents among them comes after both."""
    reached = list(roots)
    for parent in reached:
        children = (n for n, found in references.items() if any(r.parent == parent for r in found))
        reached += [name for name in children if name not in reached]
    rest = reached[len(roots) :]
    return sorted(rest, key=lambda n: len({r.parent for r in references[n]} & set(reached)) > 1)
