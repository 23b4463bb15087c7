"""Recognising rows that already have a budget, in any order, format or schema."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from dprelease import engines
from dprelease.errors import InputError
from dprelease.ledger import chain
from dprelease.ledger.accounts import PROFILE_KINDS
from dprelease.ledger.chain import Entry
from dprelease.ledger.store import Store
from dprelease.ledger.tables import claimed, entries, sources
from dprelease.predicate import Predicate
from dprelease.reading.cells import as_text
from dprelease.reading.data import open_data
from dprelease.reading.formats import as_path, explaining_failures, is_path
from dprelease.reading.frames import open_frame
from dprelease.reading.rows import source_columns
from dprelease.reading.source import Source
from dprelease.runtime.overlap import row_hashes, taken_from
from dprelease.runtime.snapshot import Snapshot, stored_schema
from dprelease.schema import DatetimeColumn, Schema, fold
from dprelease.schema.published import as_published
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
    if is_path(data):
        paths = [str(as_path(data).resolve()), str(as_path(data).absolute())]
        queries.append(sa.select(sources.c.dataset).where(sources.c.path.in_(paths)))
    return sorted(connection.scalars(sa.union(*queries)))


def fingerprints(
    store: Store, data: Any, *, besides: str | None = None, known: Schema | None = None
) -> set[str]:
    """`data` as each schema of each private data set would read it, less `besides` and `known`.

    A schema whose columns the data lacks fails at the header, so this rarely reads a row.
    """
    found, tried = set(), [known]
    for profile in _private_profiles(store):
        if profile["dataset"] == besides:
            continue
        schema = stored_schema(profile)
        # A copy may be saved without the first file's quirks, or with derived columns ready-made.
        plain = Schema.from_dict(schema.to_dict() | {"file": {"missing": schema.file.missing}})
        for reading in (schema, plain, as_published(schema)):
            if reading not in tried:
                tried.append(reading)
                with suppress(InputError):
                    found.add(engines.load(data, reading).fingerprint())
    return found


def private_owner(snapshot: Snapshot, data: Any, table: pd.DataFrame | None) -> str | None:
    """A private data set of `snapshot`'s ledger whose rows `data` holds. `table` is its text.

    The ledger keeps digests of whole versions only. So a part is recognised only where the rows
    are at hand: in a registered file, or in `snapshot`.
    """
    store = snapshot.store
    private = sorted({profile["dataset"] for profile in _private_profiles(store)})
    with store.reading() as connection:
        names = set(registered_as(connection, data)).intersection(private)
    if not names:
        digests = fingerprints(store, data)
        with store.reading() as connection:
            names = claimants(connection, digests)
    if names or table is None:
        return min(names, default=None)
    for name in private:
        with suppress(InputError), explaining_failures(name):
            other = snapshot if name == snapshot.name else Snapshot.open(store, name)
            if any(_is_part(table, rows, other.schema) for rows in _rows_at_hand(other, table)):
                return str(name)
    return None


def _private_profiles(store: Store) -> list[Entry]:
    with store.reading() as connection:
        profiles = chain.select(connection, entries.c.kind.in_(PROFILE_KINDS))
    return [profile for profile in profiles if not profile["public"]]


def _rows_at_hand(snapshot: Snapshot, table: pd.DataFrame) -> Iterator[Source]:
    """The registered file, or else the columns in memory that `table` has too."""
    schema = snapshot.schema
    if snapshot.path is not None:
        yield open_data(snapshot.path, schema)
        return
    wanted = set(map(fold, table.columns))
    # Times and derived columns are no longer spelled as they were given.
    columns = [
        column
        for column in schema.columns.values()
        if fold(column.name) in wanted and not (column.source or isinstance(column, DatetimeColumn))
    ]
    if len(columns) > 1 and not schema.weight and snapshot.engine().has_records:
        rows = snapshot.engine().records(Predicate.ALWAYS, [column.name for column in columns])
        cells = {c.name: decode(c, rows.columns[c.name], rows.nulls.get(c.name)) for c in columns}
        yield open_frame(pd.DataFrame(cells), None, skip_empty=False)


def _is_part(table: pd.DataFrame, private: Source, schema: Schema) -> bool:
    """Whether `table` was made by dropping rows or columns of `private`, or by adding columns."""
    given = {fold(name): number for number, name in enumerate(table.columns)}
    held = {fold(name): number for number, name in enumerate(private.names)}
    named = {name for name in given if name and not name.startswith("unnamed: ")}  # not an index
    shared, declared = sorted(named & held.keys()), set(map(fold, source_columns(schema)))
    alike = named <= held.keys() | declared or declared <= named or len(shared) >= _MANY_COLUMNS
    # Without its weight, a frequency table is a list of combinations that any sample has too.
    if len(shared) < 2 or not alike or (schema.weight and fold(schema.weight) not in shared):
        return False
    parts = [
        row_hashes([as_text(cells).to_pandas() for cells in batch.cells])
        for batch in private.batches([held[name] for name in shared])
    ]
    ours = row_hashes([table.iloc[:, given[name]] for name in shared])
    return bool(parts) and taken_from(ours, np.concatenate(parts))
