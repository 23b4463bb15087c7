"""PRIVATE comparisons with rows that are gone, from digests that stay out of the history.

Two things keep a job running, and depend on whether rows have changed: `register` reopens the same
rows or records newer ones, and a retry finishes on the same rows or is lost on newer ones. No one
unit may decide between the two. So where the rows differ, but their size is within one unit of what
it was, the command is refused and nothing is recorded.
"""

from itertools import product

import sqlalchemy as sa

from dprelease.engines.base import Engine
from dprelease.errors import ReleaseLost
from dprelease.ledger.chain import Entry, sha256
from dprelease.ledger.tables import claimed
from dprelease.runtime.recognition import claimants
from dprelease.runtime.schema_changes import same_schema
from dprelease.runtime.snapshot import Snapshot, schema_at


def note_size(connection: sa.Connection, name: str, engine: Engine) -> None:
    _note(connection, name, _size_digest(name, engine.fingerprint(), *_size(engine)))


def may_be_one_unit(connection: sa.Connection, name: str, old_rows: str, engine: Engine) -> bool:
    """Whether one unit could explain the change in size. Version 0.1.0 noted none, so then no."""
    near = product(*((part - 1, part, part + 1) for part in _size(engine)))
    return bool(claimants(connection, [_size_digest(name, old_rows, *size) for size in near]))


def note_begun_on(connection: sa.Connection, charge: Entry, rows: str) -> None:
    """Keep the digest of the rows of an unfinished release, whose version is being replaced."""
    _note(connection, charge["dataset"], _begun_prefix(charge) + rows)


def has_rows_of(connection: sa.Connection, charge: Entry, snapshot: Snapshot) -> bool:
    """Whether a release can go on measuring. Raises where the answer might be one unit's doing."""
    if charge["version"] == snapshot.profile["version"]:
        return True
    if (rows := _begun_on(connection, charge, snapshot)) is None:
        return False
    engine = snapshot.engine()
    if rows == engine.fingerprint():
        return True
    if may_be_one_unit(connection, snapshot.name, rows, engine):
        raise ReleaseLost(
            f"{charge['name']!r} cannot be finished: the data has changed since it was begun. Its "
            "charge stands. Bring back the earlier rows with `update`, or make a new attempt under "
            "a new name, which pays again."
        )
    return False


def goes_on(connection: sa.Connection, charge: Entry, snapshot: Snapshot) -> bool:
    """Whether an unfinished release of an earlier version still has its rows in this one."""
    return snapshot.has_rows(_begun_on(connection, charge, snapshot))


def _begun_on(connection: sa.Connection, charge: Entry, snapshot: Snapshot) -> str | None:
    """The digest of its rows, if one was kept and the schema is still the same."""
    prefix = _begun_prefix(charge)
    noted = connection.scalar(
        sa.select(claimed.c.digest).where(claimed.c.digest.startswith(prefix))
    )
    if noted is None or not same_schema(schema_at(connection, charge), snapshot.schema):
        return None
    return str(noted).removeprefix(prefix)


def _size(engine: Engine) -> tuple[int, int]:
    """Two numbers, each of which one unit changes by at most 1."""
    found, schema = engine.findings(), engine.schema
    bounded = schema.unit.bounded and schema.unit.kind != "node" and not schema.tables
    return found.units or 0, (found.rows - found.rows_cut) // schema.max_rows if bounded else 0


def _size_digest(name: str, rows: str, units: int, allowances: int) -> str:
    return "size " + sha256(f"{name} {rows} {units} {allowances}".encode())


def _begun_prefix(charge: Entry) -> str:
    return f"release {charge['number']} rows "


def _note(connection: sa.Connection, name: str, digest: str) -> None:
    if not claimants(connection, [digest]):
        connection.execute(claimed.insert().values(digest=digest, dataset=name))
