"""The files that a ledger's data sets have been read from, which no output may replace.

Paths are the curator's own, so they are kept with the digests, out of the chain and of exports.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from dprelease import files
from dprelease.files import KnownFile, Role
from dprelease.ledger.store import Store
from dprelease.ledger.tables import claimed, sources

_PREFIX = "file "


def read(connection: sa.Connection) -> list[KnownFile]:
    """Each data set's present files, and then all its inputs so far."""
    noted = _noted(connection)
    linked = {each.dataset for each in noted if each.role == "table"}
    registered = [
        KnownFile("data", name, path)
        for name, path in connection.execute(sa.select(sources.c.dataset, sources.c.path))
        if path and name not in linked  # the rest of a folder of tables is free for outputs
    ]
    return registered + sorted(noted, key=lambda each: each.role == "input")


def protect(store: Store) -> None:
    """Tell this process of them, as the ledger has them now."""
    with store.reading() as connection:
        files.protect(store.address, read(connection))


def note(
    store: Store, connection: sa.Connection, dataset: str, found: Iterable[tuple[Role, Path]]
) -> None:
    new = {KnownFile(role, dataset, os.path.abspath(path)) for role, path in found}
    for each in new.difference(_noted(connection)) if new else ():
        connection.execute(claimed.insert().values(digest=_key(each), dataset=dataset))
    files.protect(store.address, read(connection))


def forget_tables(connection: sa.Connection, dataset: str) -> None:
    """The data set has other rows now. Its former tables stay known as inputs."""
    former = [_key(f) for f in _noted(connection) if f.dataset == dataset and f.role != "input"]
    connection.execute(claimed.delete().where(claimed.c.digest.in_(former)))


def _noted(connection: sa.Connection) -> list[KnownFile]:
    keys = connection.scalars(
        sa.select(claimed.c.digest).where(claimed.c.digest.startswith(_PREFIX))
    )
    noted = []
    for key in keys:
        with suppress(ValueError, TypeError):  # a damaged note must not close the ledger
            noted.append(KnownFile(*json.loads(key.removeprefix(_PREFIX))))
    return noted


def _key(known: KnownFile) -> str:
    return _PREFIX + json.dumps(known)
