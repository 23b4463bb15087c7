"""The database under a ledger: transactions and locks, on SQLite or PostgreSQL."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from dprelease.errors import InputError, LedgerError, PrivacyWarning
from dprelease.ledger import addresses, tables
from dprelease.ledger.backends import MEMORY, Memory, Postgres, SQLite
from dprelease.ledger.closure import Closure

Location = str | os.PathLike[str]

_open: ContextVar[tuple[str, object, sa.Connection | None]] = ContextVar(
    "open", default=("", None, None)
)


def _thread() -> object:
    """A context is inherited by a forked process, and can be copied to another thread."""
    return os.getpid(), threading.get_ident()


class Store:
    """Holds no connection between calls, so it is safe across threads and forks."""

    def __init__(self, location: Location, *, create: bool) -> None:
        is_server = isinstance(location, str) and "://" in location
        is_server = is_server or addresses.is_keywords(str(location))
        self._backend: SQLite | Postgres
        if location == MEMORY:
            self._backend, create = Memory(), True
            warnings.warn(
                "This ledger is in memory and keeps nothing: what it has spent is forgotten when "
                "the program ends. Use it for tests and trials only. A ledger file of that name "
                "opens as ./:memory:",
                PrivacyWarning,
                stacklevel=3,
            )
        else:
            self._backend = Postgres(str(location)) if is_server else SQLite(Path(location), create)
        self.label = self._backend.label  # as the user wrote it, less any password
        self.address = self._backend.address  # the same from any folder
        with self.reading() as connection:
            found = self._format(connection)
            schemas = self._backend.ledger_schemas(connection)
        if len(schemas) > 1:
            warnings.warn(
                f"The database of {self.label} holds a ledger in each of the schemas "
                f"{', '.join(schemas)}. Data that is registered in two of them has two budgets.",
                PrivacyWarning,
                stacklevel=3,
            )
        if found is None and create:
            with self.exclusively() as connection:
                found = self._format(connection) or self._create(connection)
        if found is None:
            raise InputError(f"There is no ledger at {self.label}. `dprelease init` creates one.")
        if not 1 <= found <= tables.FORMAT:
            raise LedgerError(
                f"{self.label} has format {found}, and this version of dprelease reads formats "
                f"1 to {tables.FORMAT}. Upgrade dprelease. The ledger was not changed."
            )
        self._was_older = found < tables.FORMAT

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent view."""
        with self._transaction() as connection:
            connection.exec_driver_sql(self._backend.begin_reading)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """`exclusively`, on a ledger that has not been moved.

        The first write raises an older ledger's format, so both happen or neither does.
        """
        with self.exclusively() as connection:
            if closure := Closure.read(connection):
                raise InputError(f"{self.label} {closure.describe()}. Nothing was spent.")
            if self._was_older:
                older = tables.about.update().where(tables.about.c.version < tables.FORMAT)
                connection.execute(older.values(version=tables.FORMAT))
            yield connection

    @contextmanager
    def exclusively(self) -> Iterator[sa.Connection]:
        """The only writer. All of it is on disk when the block ends, or none of it."""
        with self._transaction() as connection:
            for statement in self._backend.begin_writing:
                connection.exec_driver_sql(statement)
            yield connection
            self._backend.check_locks()

    @contextmanager
    def staying_open(self) -> Iterator[None]:
        """Within the block this thread reuses one connection, since every draw is a transaction."""
        with self._errors():
            connection = self._backend.engine.connect()
        try:
            with self._errors():
                self._backend.allow_idling(connection)
            token = _open.set((self.address, _thread(), connection))
            try:
                yield
            finally:
                _open.reset(token)
        finally:
            connection.close()

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        address, thread, kept = _open.get()
        ours = (address, thread) == (self.address, _thread())
        with self._errors():
            if kept and ours and not kept.in_transaction():
                with kept.begin():
                    yield kept
            else:
                with self._backend.engine.begin() as connection:
                    yield connection

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        """Wait to be the only process at work on `name`. A process that dies lets go."""
        with self._errors(), self._backend.lock(name):
            yield

    def discard_lock(self, name: str) -> None:
        """Once its release has an outcome, it does not matter how many hold `name`."""
        self._backend.discard_lock(name)

    def _format(self, connection: sa.Connection) -> int | None:
        names = sa.inspect(connection).get_table_names()
        if tables.about.name in names:
            return connection.scalar(sa.select(sa.func.max(tables.about.c.version))) or 0
        if names and isinstance(self._backend, SQLite):
            raise InputError(f"{self.label} is a database, but not a dprelease ledger.")
        for schema in self._backend.ledger_schemas(connection):
            raise InputError(
                f"The database of {self.label} has its ledger in schema {schema!r}, which this "
                "connection does not see. A second ledger would be a second budget. Get USAGE on "
                f"that schema, and end the URL with ?options=-csearch_path%3D{schema}"
            )
        return None

    def _create(self, connection: sa.Connection) -> int:
        tables.metadata.create_all(connection)
        connection.execute(tables.about.insert().values(version=tables.FORMAT))
        return tables.FORMAT

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except SQLAlchemyError as error:
            # The driver's own words: SQLAlchemy's add the statement and its parameters.
            cause = " ".join(str(getattr(error, "orig", None) or type(error).__name__).split())
            raise LedgerError(f"The ledger at {self.label} cannot be used: {cause}.") from None
