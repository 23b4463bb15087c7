"""PRIVATE comparisons with rows that are gone, from digests that stay out of the history.

Two things keep a job running, and depend on whether rows have changed: `register` reopens the same
rows or records newer ones, and a retry finishes on the same rows or is lost on newer ones. No one
unit may decide between the two. So where the rows differ, but their size is within one unit of what
it was, the command is refused and nothing is recorded.
"""

from itertools import product

import sqlalchemy as sa

from dprelease.engines.base import Engine
from dprelease.ledger.chain import sha256
from dprelease.ledger.tables import claimed
from dprelease.runtime.recognition import claimants


def note_size(connection: sa.Connection, name: str, engine: Engine) -> None:
    _note(connection, name, _size_digest(name, engine.fingerprint(), *_size(engine)))


def may_be_one_unit(connection: sa.Connection, name: str, old_rows: str, engine: Engine) -> bool:
    """Whether one unit could explain the change in size. Version 0.1.0 noted none, so then no."""
    near = product(*((part - 1, part, part + 1) for part in _size(engine)))
    return bool(claimants(connection, [_size_digest(name, old_rows, *size) for size in near]))


def _size(engine: Engine) -> tuple[int, int]:
    """Two numbers, each of which one unit changes by at most 1."""
    found, schema = engine.findings(), engine.schema
    bounded = schema.unit.bounded and schema.unit.kind != "node" and not schema.tables
    return found.units or 0, (found.rows - found.rows_cut) // schema.max_rows if bounded else 0


def _size_digest(name: str, rows: str, units: int, allowances: int) -> str:
    return "size " + sha256(f"{name} {rows} {units} {allowances}".encode())


def _note(connection: sa.Connection, name: str, digest: str) -> None:
    if not claimants(connection, [digest]):
        connection.execute(claimed.insert().values(digest=digest, dataset=name))
