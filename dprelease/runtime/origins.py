"""The rows on which an unfinished release goes on, once its data set has moved to others.

Measurements that belong together are never taken on different rows, since a method may count on a
unit staying in one cell. So a release either still has the rows on which it began, or starts afresh
on the present ones with what it never drew. It can do that wherever its charge covers later rows:
its sub-budgets are filters, and each measurement is private in the version that it reads.

Whether it starts afresh follows from its journal and the commands. Whether it still has its rows is
a PRIVATE comparison, under the rule of `comparison`.
"""

from typing import NamedTuple

import sqlalchemy as sa

from dprelease.errors import DataChanged, ReleaseLost
from dprelease.ledger.accounts import AccountState
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import label_of, unfinished_charges
from dprelease.ledger.tables import claimed
from dprelease.runtime import comparison
from dprelease.runtime.schema_changes import same_schema
from dprelease.runtime.selections import covers_later_rows
from dprelease.runtime.snapshot import Snapshot, profile_at, schema_at, stored_schema


class Undecided(ReleaseLost):
    """One unit may be why the release cannot go on, so this is told and not recorded."""


class Origin(NamedTuple):
    version: int
    position: int  # in the journal, from which the measurements are of these rows
    rows: str | None  # their digest, kept once other rows may have taken their place


def origin_of(connection: sa.Connection, charge: Entry) -> Origin:
    notes = connection.scalars(sa.select(claimed.c.digest).where(_notes_of(charge)))
    found = dict(note.split(" ", 3)[2:] for note in notes)
    version, position = map(int, found.get("from", f"{charge['version']} 0").split())
    return Origin(version, position, found.get("rows"))


def begun_on(connection: sa.Connection, profile: Entry) -> list[Entry]:
    """The unfinished releases of this version."""
    charges = unfinished_charges(connection, profile["dataset"])
    return [c for c in charges if origin_of(connection, c).version == profile["version"]]


def note_rows(connection: sa.Connection, charge: Entry, rows: str) -> None:
    """Keep the digest of the rows of an unfinished release, which others are replacing."""
    if origin_of(connection, charge).rows is None:
        _note(connection, charge, f"rows {rows}")


def can_start_afresh(
    connection: sa.Connection, state: AccountState, charge: Entry, profile: Entry
) -> bool:
    """Whether the charge is good for the version that `profile` describes."""
    then = profile_at(connection, charge)
    return (
        same_schema(stored_schema(then), stored_schema(profile))
        and then.get("public_inputs") == profile.get("public_inputs")
        and covers_later_rows(state, charge, profile["epoch"])
    )


def start_afresh(
    connection: sa.Connection, charge: Entry, snapshot: Snapshot, position: int
) -> bool:
    """Move the release to these rows, if its charge allows. The caller holds its name."""
    if not can_start_afresh(connection, snapshot.account(connection), charge, snapshot.profile):
        return False
    connection.execute(claimed.delete().where(_notes_of(charge)))
    _note(connection, charge, f"from {snapshot.profile['version']} {position}")
    _note(connection, charge, f"rows {snapshot.row_digest}")
    return True


def has_rows_of(connection: sa.Connection, charge: Entry, snapshot: Snapshot) -> bool:
    """Whether a release can go on measuring. Raises where the answer might be one unit's doing."""
    origin, version = origin_of(connection, charge), snapshot.profile["version"]
    if version < origin.version:
        raise DataChanged(f"{snapshot.name!r} was updated after it was opened here. Open it again.")
    if goes_on(connection, charge, snapshot):
        return True
    if origin.rows is None or not same_schema(schema_at(connection, charge), snapshot.schema):
        return False
    engine = snapshot.engine()
    if version == origin.version or comparison.may_be_one_unit(
        connection, snapshot.name, origin.rows, engine
    ):
        raise Undecided(
            f"Release {label_of(charge)} cannot be finished: the data has changed since it was "
            "begun. Its charge stands. Bring back the earlier rows with `update`, or run it on "
            f"these with what it never drew: dprelease resume {charge['number']} --restart"
        )
    return False


def goes_on(connection: sa.Connection, charge: Entry, snapshot: Snapshot) -> bool:
    """PRIVATE: whether an unfinished release still has its rows in this version."""
    origin = origin_of(connection, charge)
    if origin.rows is None:
        return bool(origin.version == snapshot.profile["version"])
    return snapshot.has_rows(origin.rows) and same_schema(
        schema_at(connection, charge), snapshot.schema
    )


def _notes_of(charge: Entry) -> sa.ColumnElement[bool]:
    return claimed.c.digest.startswith(f"release {charge['number']} ")


def _note(connection: sa.Connection, charge: Entry, fact: str) -> None:
    digest = f"release {charge['number']} {fact}"
    connection.execute(claimed.insert().values(digest=digest, dataset=charge["dataset"]))
