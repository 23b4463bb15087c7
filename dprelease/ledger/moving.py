"""Moving a ledger to another database, chain intact.

Close the source under a random token; copy it, closed and under a longer token; write that one in
the source; open the copy. The source takes one copy's token only, so at most one copy ever opens,
however addresses are spelled and wherever a move is interrupted. Until it has, it may reopen: any
copy made so far then bears the token of a closure that is gone, and is never taken.
"""

import secrets
from contextlib import suppress

import sqlalchemy as sa

from dprelease.errors import InputError, LedgerError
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
        closure = _check_may_move(connection, source, target, token)
        if closure is None:
            closure = Closure(target.address, "leaving", secrets.token_hex(16))
            closure.write(connection)
    try:
        with source.reading() as old, target.exclusively() as new:
            token = _waiting_copy(new, target, chain.head(old))
            if token is None:
                token = closure.token + secrets.token_hex(16)
                _copy(old, new, Closure(source.address, "arriving", token))
            elif not token.startswith(closure.token):
                raise InputError(f"{target.label} holds an outdated copy. Move to an empty ledger.")
    except BaseException as error:
        with suppress(LedgerError), source.exclusively() as connection:
            if closure.stage == "leaving" and Closure.read(connection) == closure:
                connection.execute(tables.closed.delete())
                error.add_note(f"Nothing was moved, and {source.label} can be used as before.")
        raise
    with source.exclusively() as connection:
        now = _check_may_move(connection, source, target, token)
        if now is None or not token.startswith(now.token):
            raise InputError(f"Another move of {source.label} was given up meanwhile. Try again.")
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


def _copy(old: sa.Connection, new: sa.Connection, arriving: Closure) -> None:
    tables.recipes.create(new, checkfirst=True)
    for table in (table for table in _COPIED if sa.inspect(old).has_table(table.name)):
        batch = 1 if table in (tables.outputs, tables.journal) else 500
        for rows in old.execute(table.select()).mappings().partitions(batch):
            new.execute(table.insert(), [dict(row) for row in rows])
    verify_ledger(new)
    arriving.write(new)
