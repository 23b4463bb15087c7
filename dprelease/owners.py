"""Which data sets a file or DataFrame belongs to."""

import os
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dprelease import engines
from dprelease.curator import Ledger
from dprelease.ledger.tables import claimed, sources


def owners(ledger: Ledger, data: Any) -> list[str]:
    """Those registered at this path, or with this content in any of their versions."""
    digest = engines.source_digest(data)
    queries = [
        sa.select(claimed.c.dataset).filter_by(digest=digest),
        sa.select(sources.c.dataset).filter_by(file_digest=digest),
    ]
    if isinstance(data, str | os.PathLike):
        queries.append(sa.select(sources.c.dataset).filter_by(path=str(Path(data).resolve())))
    with ledger._store.reading() as connection:
        return sorted(connection.scalars(sa.union(*queries)))


def registered_paths(ledger: Ledger) -> list[str]:
    with ledger._store.reading() as connection:
        return list(filter(None, connection.scalars(sa.select(sources.c.path))))
