"""Entries: facts as JSON text, each hashed together with the hash of the one before."""

import getpass
import hashlib
import json
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from dprelease.errors import InputError, VerificationFailed
from dprelease.ledger.tables import entries

Entry = dict[str, Any]

START = "0" * 64
MAX_NAME = 200
MAX_TEXT = 10_000
_AT_ONCE = 500  # within any database's limit on the parameters of a statement


def append(connection: sa.Connection, dataset: str, kind: str, facts: dict[str, Any]) -> Entry:
    """Add an entry. Call this inside `Store.writing`."""
    number, previous = head(connection)
    entry = {
        **facts,
        "number": number + 1,
        "dataset": dataset,
        "kind": kind,
        "when": datetime.now(UTC).isoformat(timespec="seconds"),
        "who": _who(),
        "previous": previous,
    }
    body = canonical(entry)
    stored = json.loads(body) | {"hash": sha256(body.encode())}
    connection.execute(entries.insert().values(**indexed(stored), body=body))
    return dict(stored)


def head(connection: sa.Connection) -> tuple[int, str]:
    """The number and hash of the last entry."""
    newest = sa.select(entries.c.number, entries.c.hash).order_by(entries.c.number.desc())
    row = connection.execute(newest.limit(1)).first()
    return (row.number, row.hash) if row else (0, START)


def select(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Entry]:
    """The matching entries, oldest first."""
    query = sa.select(entries).where(*conditions).order_by(entries.c.number)
    return [_read(row) for row in connection.execute(query)]


def among(connection: sa.Connection, column: sa.Column[Any], values: Sequence[Any]) -> list[Entry]:
    """The entries with any of these values, however many they are."""
    parts = (values[start : start + _AT_ONCE] for start in range(0, len(values), _AT_ONCE))
    return [entry for part in parts for entry in select(connection, column.in_(part))]


def latest(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> Entry | None:
    number = connection.scalar(sa.select(sa.func.max(entries.c.number)).where(*conditions))
    if number is None:
        return None
    for entry in select(connection, entries.c.number == number):
        return entry
    raise VerificationFailed(f"The ledger is damaged: entry {number} is indexed, but missing.")


def canonical(entry: Entry) -> str:
    """The text that is hashed: the entry less its own hash, with sorted keys and no spaces."""
    facts = {key: value for key, value in entry.items() if key != "hash"}
    return json.dumps(facts, sort_keys=True, separators=(",", ":"), allow_nan=False)


def indexed(entry: Entry) -> dict[str, Any]:
    return {key: entry.get(key) for key in ("number", "dataset", "kind", "name", "charge", "hash")}


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def checked_name(name: object, what: str) -> str:
    if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_NAME or not name.isprintable():
        raise InputError(f"The name of {what} is one line of 1 to {MAX_NAME} characters.")
    return name.strip()


def checked_text(text: object, what: str) -> str | None:
    if text is not None and (not isinstance(text, str) or len(text) > MAX_TEXT):
        raise InputError(f"The {what} is text of at most {MAX_TEXT:,} characters.")
    return text


def _read(row: sa.Row[Any]) -> Entry:
    if sha256(str(row.body).encode()) != row.hash:
        raise VerificationFailed(f"Entry {row.number} was changed after it was written.")
    try:
        entry = dict(json.loads(row.body), hash=row.hash)
    except (TypeError, ValueError):
        entry = {}
    if any(row._mapping[key] != value for key, value in indexed(entry).items()):
        raise VerificationFailed(f"Entry {row.number} is not filed as it was written.")
    return entry


def _who() -> str:
    try:
        return os.environ.get("DPRELEASE_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
