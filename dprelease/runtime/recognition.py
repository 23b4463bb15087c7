"""Recognising rows that already have a budget, in any order, format or schema."""

import os
import warnings
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from typing import Any

import pandas as pd
import sqlalchemy as sa

from dprelease import engines
from dprelease.errors import InputError, PrivacyWarning
from dprelease.ledger import chain, known_files
from dprelease.ledger.accounts import PROFILE_KINDS
from dprelease.ledger.chain import Entry
from dprelease.ledger.store import Store
from dprelease.ledger.tables import claimed, entries, sources
from dprelease.predicate import Predicate
from dprelease.reading.data import open_data
from dprelease.reading.databases import is_url
from dprelease.reading.formats import as_path, explaining_failures, is_path, open_table
from dprelease.reading.linked import open_linked, table_sources
from dprelease.reading.rows import source_columns
from dprelease.reading.source import Source
from dprelease.runtime.overlap import differ_in_kind, row_hashes, taken_from
from dprelease.runtime.scope import Scope
from dprelease.runtime.snapshot import Snapshot, stored_schema
from dprelease.schema import Schema, fold
from dprelease.schema.links import inherited
from dprelease.schema.published import as_published
from dprelease.schema.schema import FileOptions
from dprelease.schema.values import decode

_MANY_COLUMNS = 4  # a public table may share a few keys with private data, but hardly this many


def claimants(connection: sa.Connection, digests: Iterable[str]) -> set[str]:
    """The private data sets that have had any of these digests."""
    query = sa.select(claimed.c.dataset).where(claimed.c.digest.in_(list(digests)))
    return set(connection.scalars(query))


def registered_as(connection: sa.Connection, data: Any) -> list[str]:
    """The data sets registered at this path, or with these very bytes in any of their versions."""
    digest = engines.source_digest(data) or ""
    queries = [
        sa.select(claimed.c.dataset).filter_by(digest=digest),
        sa.select(sources.c.dataset).filter_by(file_digest=digest),
    ]
    names = set(connection.scalars(sa.union(*queries)))
    if is_path(data) and not is_url(data):
        paths = [str(as_path(data).resolve()), str(as_path(data).absolute())]
        at_path = sa.select(sources.c.dataset).where(sources.c.path.in_(paths))
        tables = (known for known in known_files.read(connection) if known.role == "table")
        names.update(connection.scalars(at_path))
        names.update(table.dataset for table in tables if os.path.realpath(table.path) in paths)
    return sorted(names)


def fingerprints(
    store: Store, data: Any, *, besides: str | None = None, known: Schema | None = None
) -> set[str]:
    """`data` as each schema of each private data set would read it, less `besides` and `known`.

    A schema whose columns the data lacks fails at the header, so this rarely reads a row. Of a
    database, only the table that `known` names is read.
    """
    found, tried = set(), [known]
    for profile in _private_profiles(store):
        if profile["dataset"] == besides:
            continue
        for reading in _readings(stored_schema(profile)):
            if known and known.file.table:
                file = reading.file.model_copy(update={"table": known.file.table})
                reading = reading.model_copy(update={"file": file})
            if reading not in tried:
                tried.append(reading)
                with suppress(InputError):
                    found.add(engines.load(data, reading).fingerprint())
    return found


def private_owner(
    store: Store, data: Any, opened: Snapshot | None = None, *, looked_up_by: Schema | None = None
) -> str | None:
    """A private data set whose rows `data` holds, or a part of them.

    The ledger keeps digests of whole versions only. So a part is recognised only where the rows
    are at hand: in a registered file, or in the data set that is `opened`. See also `holds_part`.
    """
    private = sorted({profile["dataset"] for profile in _private_profiles(store)})
    if not private:
        return None
    with store.reading() as connection:
        names = set(registered_as(connection, data)).intersection(private)
    if not names:
        digests = fingerprints(store, data)
        with store.reading() as connection:
            names = claimants(connection, digests)
    if names:
        return min(names)
    for name in private:
        with suppress(InputError), explaining_failures(data):
            other = opened if opened and opened.name == name else Snapshot.open(store, name)
            table = open_plainly(data)
            if holds_part(table, _rows_at_hand(other, table), name, looked_up_by):
                return str(name)
    return None


def private_columns(store: Store) -> set[str]:
    """The folded name of each column that a private data set's schema has ever read."""
    schemas = map(stored_schema, _private_profiles(store))
    return {
        fold(column.source or column.name)
        for schema in schemas
        for table in (schema, *schema.tables.values())
        for column in table.columns.values()
    }


def open_plainly(data: Any) -> Source:
    """A file or DataFrame as a table with a header, without a schema."""
    return open_table(data, (), FileOptions(), skip_empty=False)


def private_tables(data: Any, schema: Schema) -> Iterator[tuple[Source, Schema]]:
    """Each private table of `data`, with the schema that reads it."""
    if not schema.tables:
        yield open_data(data, schema), schema
    for name in schema.links:
        yield open_linked(table_sources(data, schema)[name], schema, name), schema.alone(name)


def holds_part(
    table: Source, tables: Iterable[tuple[Source, Schema]], owner: str, looked_up_by: Schema | None
) -> bool:
    """Whether `table` is to be refused as a part of one of the private `tables`.

    Private rows often repeat a public lookup, such as each postcode's county. With one row to a
    key, that looks just like some of their columns cut out. So a table that is `looked_up_by` a
    schema draws only a warning, unless it names units or has all that the owner's schema reads.
    """
    given, doubtful = _numbered(table).keys(), False
    for private, schema in tables:
        if _is_renamed(table, private):
            return True
        if _is_part(table, private, schema):
            declared = set(map(fold, source_columns(schema)))
            whole = len(declared) > 1 and declared <= given
            if not looked_up_by or whole or given & (_units(schema) | _units(looked_up_by)):
                return True
            doubtful = True
    if doubtful:
        warnings.warn(
            f"A table with the columns {', '.join(table.names)} is taken to be public, but its "
            f"rows are also in the private data set {owner!r}. That is fine for a published "
            "lookup. If it was cut from private data, do not publish anything that uses it.",
            PrivacyWarning,
            stacklevel=6,
        )
    return False


def _units(schema: Schema) -> set[str]:
    """The columns that say whose a row is."""
    listed = None if schema.tables else schema.unit_column
    names = schema.unit.column, listed and listed.source, *(schema.unit.ends or ())
    return {fold(name) for name in names if name}


def _is_renamed(table: Source, private: Source) -> bool:
    """Whether `table` has rows of `private`, whole and in their order of columns, renamed."""
    given, held = _numbered(table), _numbered(private)
    if len(given) < 2 or len(given) != len(held) or given.keys() == held.keys():
        return False
    its, theirs = [*given.values()], [*held.values()]
    if differ_in_kind(table, its, private, theirs):
        return False
    return taken_from(row_hashes(table, its), row_hashes(private, theirs))


def _is_part(table: Source, private: Source, schema: Schema) -> bool:
    """Whether `table` was made by dropping rows or columns of `private`, or by adding columns."""
    given, held = _numbered(table), _numbered(private)
    shared, declared = sorted(given.keys() & held), set(map(fold, source_columns(schema)))
    alike = (
        given.keys() <= held.keys() | declared
        or declared <= given.keys()
        or len(shared) >= _MANY_COLUMNS
    )
    # Without its weight, a frequency table is a list of combinations that any sample has too.
    if len(shared) < 2 or not alike or (schema.weight and fold(schema.weight) not in shared):
        return False
    return taken_from(
        row_hashes(table, [given[name] for name in shared]),
        row_hashes(private, [held[name] for name in shared]),
    )


def _readings(schema: Schema) -> list[Schema]:
    """A copy may be saved without the first file's quirks, or with derived columns ready-made."""
    if schema.tables:
        alone = (schema.alone(name) for name in schema.links if schema.tables[name].columns)
        return [reading for table in alone for reading in _readings(table)]
    plain = Schema.from_dict(schema.to_dict() | {"file": {"missing": schema.file.missing}})
    return [schema, plain, as_published(schema)]


def _private_profiles(store: Store) -> list[Entry]:
    with store.reading() as connection:
        profiles = chain.select(connection, entries.c.kind.in_(PROFILE_KINDS))
    return [profile for profile in profiles if not profile["public"]]


def _rows_at_hand(snapshot: Snapshot, table: Source) -> Iterator[tuple[Source, Schema]]:
    """The registered file, or else the columns in memory that `table` has too.

    No file holds the rows of a linked table beside their ancestors, so those come from memory.
    """
    schema, wanted = snapshot.schema, _numbered(table)
    if snapshot.source is None:
        scopes = [Scope(name) for name in schema.links if schema.tables[name].columns]
        for scope in scopes or [Scope(None)]:
            yield from _rows_in_memory(snapshot, scope, wanted)
    else:
        yield from private_tables(snapshot.source, schema)
        for name in schema.links:
            found = inherited(schema.tables, schema.links, name).items()
            homes = {home for shown, (home, _) in found if fold(shown) in wanted}
            if len(homes) > 1 and name in homes:
                yield from _rows_in_memory(snapshot, Scope(name), wanted)


def _rows_in_memory(
    snapshot: Snapshot, scope: Scope, wanted: Container[str]
) -> Iterator[tuple[Source, Schema]]:
    schema = scope.schema(snapshot.schema)
    # Times and derived columns are no longer spelled as they were given.
    columns = [
        column
        for column in schema.columns.values()
        if fold(column.name) in wanted and not (column.source or column.temporal)
    ]
    if len(columns) > 1 and not schema.weight and snapshot.engine().has_records:
        rows = scope.source(snapshot).records(Predicate.ALWAYS, [column.name for column in columns])
        cells = {c.name: decode(c, rows.columns[c.name], rows.nulls.get(c.name)) for c in columns}
        yield open_plainly(pd.DataFrame(cells)), schema


def _numbered(table: Source) -> dict[str, int]:
    """Each column's number by its folded name, less any index that pandas wrote."""
    numbers = {fold(name): number for number, name in enumerate(table.names)}
    return {name: n for name, n in numbers.items() if name and not name.startswith("unnamed: ")}
