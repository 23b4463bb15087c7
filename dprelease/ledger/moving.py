"""Moving a ledger to another database, chain intact.

Close the source; copy it, closed and under a random token; write that token in the source; open
the copy. The source never reopens and takes one token only, so at most one copy ever opens, however
addresses are spelled and wherever a move is interrupted.
"""

import secrets

import sqlalchemy as sa

from dprelease.errors import InputError
from dprelease.ledger import chain, tables
from dprelease.ledger.closure import Closure
from dprelease.ledger.store import Store
from dprelease.ledger.verify import verify_ledger

_COPIED = [t for t in tables.metadata.sorted_tables if t not in (tables.about, tables.closed)]


def move(source: Store, target: Store) -> None:
    """An interrupted move can be run again, and until its copy is complete, to another target."""
    with source.reading() as connection:
        head = chain.head(connection)
    if source.address == target.address:
        raise InputError(f"{source.label} is already at {target.label}.")
    with target.reading() as connection:
        token = _waiting_copy(connection, target, head)
    with source.exclusively() as connection:
        verify_ledger(connection)
        if _check_may_move(connection, source, target, token) is None:
            Closure(target.address, "leaving").write(connection)
    with source.reading() as old, target.exclusively() as new:
        token = _waiting_copy(new, target, chain.head(old)) or _copy(old, new, source.address)
    with source.exclusively() as connection:
        _check_may_move(connection, source, target, token)
        Closure(target.address, "left", token).write(connection)
    with target.exclusively() as connection:
        if _waiting_copy_token(connection) == token:
            connection.execute(tables.closed.delete())


def _waiting_copy(connection: sa.Connection, target: Store, head: tuple[int, str]) -> str | None:
    """The token of the copy that an interrupted move left, or None if the target is empty."""
    token = _waiting_copy_token(connection)
    if token and chain.head(connection) == head:
        return token
    if chain.head(connection)[0] or Closure.read(connection):
        raise InputError(f"{target.label} already has entries. A ledger moves to an empty one.")
    return None


def _waiting_copy_token(connection: sa.Connection) -> str | None:
    closure = Closure.read(connection)
    return closure.token if closure and closure.stage == "arriving" else None


def _check_may_move(
    connection: sa.Connection, source: Store, target: Store, token: str | None
) -> Closure | None:
    closure = Closure.read(connection)
    if closure is None or closure.stage == "leaving":
        return closure
    if closure.stage == "arriving":
        raise InputError(f"{source.label} {closure.describe()}.")
    # The first release kept only an address, less its query, and not whether the move had ended.
    same_address = closure.address in (target.address, target.address.partition("?")[0])
    if closure.token == token or (not closure.token and same_address):
        return closure
    raise InputError(f"{source.label} is already at {closure.address}.")


def _copy(old: sa.Connection, new: sa.Connection, origin: str) -> str:
    tables.recipes.create(new, checkfirst=True)
    for table in (table for table in _COPIED if sa.inspect(old).has_table(table.name)):
        batch = 1 if table is tables.outputs else 500
        for rows in old.execute(table.select()).mappings().partitions(batch):
            new.execute(table.insert(), [dict(row) for row in rows])
    verify_ledger(new)
    token = secrets.token_hex(16)
    Closure(origin, "arriving", token).write(new)
    return token
