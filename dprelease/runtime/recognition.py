"""Recognising rows that already have a budget, in any order, format or schema."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from dprelease import engines
from dprelease.errors import InputError
from dprelease.ledger.accounts import dataset_names, find_profile
from dprelease.ledger.store import Store
from dprelease.ledger.tables import claimed
from dprelease.runtime.snapshot import stored_schema
from dprelease.schema import Schema


def claimants(connection: sa.Connection, digests: Iterable[str]) -> set[str]:
    """The private data sets that have had any of these digests."""
    query = sa.select(claimed.c.dataset).where(claimed.c.digest.in_(list(digests)))
    return set(connection.scalars(query))


def fingerprints(
    store: Store, data: Any, *, besides: str | None = None, known: Schema | None = None
) -> set[str]:
    """`data` as the schema of each private data set would read it, less `besides` and `known`.

    A schema whose columns the data lacks fails at the header, so this rarely reads a row.
    """
    with store.reading() as connection:
        profiles = [find_profile(connection, n) for n in dataset_names(connection) if n != besides]
    found, tried = set(), [known]
    for schema in (stored_schema(p) for p in profiles if p and not p["public"]):
        if schema not in tried:
            tried.append(schema)
            with suppress(InputError):
                found.add(engines.load(data, schema).fingerprint())
    return found


def is_private(store: Store, data: Any) -> bool:
    """Whether `data` holds the rows of a private data set."""
    digests = fingerprints(store, data)
    with store.reading() as connection:
        return bool(claimants(connection, digests))
