"""What differs between SQLite and PostgreSQL: addresses, transactions and locks."""

import hashlib
import os
import secrets
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from dprelease.errors import InputError, LedgerError
from dprelease.ledger import addresses, tables

WAIT_SECONDS = 300
MEMORY = ":memory:"

# The sessions in which this thread holds names, each with its ledger's address.
_holding: ContextVar[tuple[tuple[str, sa.Connection], ...]] = ContextVar("holding", default=())


class SQLite:
    begin_reading = "BEGIN"
    begin_writing = ("PRAGMA synchronous = EXTRA", "BEGIN IMMEDIATE")

    def __init__(self, path: Path, create: bool) -> None:
        self.label = str(path)
        self._path = path.resolve()
        self.address = str(self._path)
        if not create and not os.path.isfile(path):
            raise InputError(f"There is no ledger at {path}. `dprelease init` creates one.")
        # Only here: a ledger that is deleted later must not come back empty.
        if create and not os.path.exists(path):
            try:
                self._path.touch(mode=0o600)  # it holds digests of private data
            except OSError as error:
                raise InputError(f"Cannot create a ledger at {path}: {error.strerror}.") from None
        self.engine = sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.NullPool)
        sa.event.listen(self.engine, "handle_error", self._report_garbled_schema)

    def _report_garbled_schema(self, context: sa.engine.ExceptionContext) -> None:
        """SQLite's complaint quotes the bad bytes, and Python fails to decode the complaint."""
        if isinstance(context.original_exception, UnicodeDecodeError):
            raise LedgerError(f"The ledger at {self.label} is damaged.") from None

    def _connect(self) -> sqlite3.Connection:
        address = f"{self._path.as_uri()}?mode=rw"
        return sqlite3.connect(address, uri=True, timeout=WAIT_SECONDS, isolation_level=None)

    def ledger_schemas(self, connection: sa.Connection) -> list[str]:
        return []

    def check_locks(self) -> None:
        """A file's lock lasts as long as its process."""

    def allow_idling(self, connection: sa.Connection) -> None:
        """A file has no timeouts."""

    def _lock_file(self, name: str) -> Path:
        if name.isdecimal():  # where all who can write the ledger can, whoever made the folder
            return self._path.with_name(f".{self._path.name}.{int(name)}.lock")
        return self._path.with_name(self._path.name + ".locks") / _key(name).hex()

    def discard_lock(self, name: str) -> None:
        with suppress(OSError):
            self._lock_file(name).unlink()

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        from filelock import FileLock

        try:
            lock = FileLock(self._lock_file(name), mode=self._path.stat().st_mode & 0o666 | 0o600)
            lock.acquire()
        except OSError as error:
            raise LedgerError(f"Cannot write beside {self.label}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()


class Memory(SQLite):
    """A database that the threads of one process share, and that ends with this object."""

    def __init__(self) -> None:
        self.label = MEMORY
        self.address = f"file:/{secrets.token_hex(16)}?vfs=memdb"
        self._locks: dict[str, threading.Lock] = {}
        keeper = sqlite3.connect(self.address, uri=True, check_same_thread=False)
        weakref.finalize(self, keeper.close)
        self.engine = sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.NullPool)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.address, uri=True, timeout=WAIT_SECONDS, isolation_level=None)

    def discard_lock(self, name: str) -> None:
        self._locks.pop(name, None)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        with self._locks.setdefault(name, threading.Lock()):
            yield


class Postgres:
    begin_reading = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
    # Read committed, whatever the server's default: reads must see what the last writer left.
    begin_writing = (
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED",
        "SET LOCAL synchronous_commit = on",
        "SELECT pg_advisory_xact_lock(1685090917, 1)",
    )

    def __init__(self, address: str) -> None:
        url = addresses.url_of(address)
        self.label = self.address = addresses.shown(url)
        if "," in url.query.get("host", ""):  # a standby can neither charge nor hold a name
            url = url.set(query={"target_session_attrs": "primary", **url.query})
        try:
            driver = url.set(drivername="postgresql+psycopg")
            self.engine = sa.create_engine(driver, poolclass=sa.NullPool, client_encoding="utf8")
        except ImportError:
            raise InputError(addresses.NEEDS_EXTRA) from None
        except ArgumentError:  # such as more ports than hosts
            raise InputError(addresses.NOT_VALID) from None

    def ledger_schemas(self, connection: sa.Connection) -> list[str]:
        """Every schema of the database that holds a ledger, whatever the role and search path."""
        query = "SELECT schemaname FROM pg_catalog.pg_tables WHERE tablename = :name ORDER BY 1"
        return list(connection.scalars(sa.text(query), {"name": tables.about.name}))

    def check_locks(self) -> None:
        """Fail if a session that held a name has ended: another process may have that name now."""
        for address, session in _holding.get():
            if address == self.address and not _is_alive(session):
                raise LedgerError(
                    f"The connection to {self.label} that held this release's name was lost. "
                    "Run the same command again: what was paid for is not paid again."
                )

    def allow_idling(self, connection: sa.Connection) -> None:
        with connection.begin():
            _turn_off(connection, "idle_session_timeout")

    def discard_lock(self, name: str) -> None:
        """An advisory lock leaves nothing behind."""

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as session:
            # This session waits its turn, and then idles for as long as the release takes.
            timeouts = "idle_session", "lock", "statement", "transaction"
            _turn_off(session, *(f"{each}_timeout" for each in timeouts))
            number = sa.literal(int.from_bytes(_key(name), signed=True), sa.BigInteger)
            session.execute(sa.select(sa.func.pg_advisory_lock(number)))
            token = _holding.set((*_holding.get(), (self.address, session)))
            try:
                yield
            finally:
                _holding.reset(token)


def _key(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()[:8]


def _turn_off(session: sa.Connection, *settings: str) -> None:
    """Those of them that this version of the server has."""
    query = "SELECT set_config(name, '0', false) FROM pg_catalog.pg_settings WHERE name = ANY(:all)"
    session.execute(sa.text(query), {"all": list(settings)})


def _is_alive(session: sa.Connection) -> bool:
    try:
        # An invalidated connection would come back as a new session, without the lock.
        return not session.invalidated and bool(session.scalar(sa.select(1)))
    except DBAPIError:
        return False
