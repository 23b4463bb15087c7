"""Tables in a SQLite file, a DuckDB file, or a database that a URL names. All are only read."""

import os
import re
import sqlite3
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import sqlalchemy as sa

from dprelease.errors import InputError, SourceUnavailable
from dprelease.passwords import check_hidden
from dprelease.reading.cells import cell_text
from dprelease.reading.source import Batch, Source, batch_rows, numbered
from dprelease.schema import fold

PASSWORD = "DPRELEASE_DATA_PASSWORD"
CONNECT_SECONDS = 10

_SECRET = re.compile("pass(?!file)|pwd|secret|token|credential|(?<!ssl)key|odbc_connect")
# The level at which each keeps one snapshot. Elsewhere it is SERIALIZABLE.
_SNAPSHOT = dict.fromkeys(("postgresql", "mysql", "mariadb"), "REPEATABLE READ") | {
    "mssql": "SNAPSHOT"
}

Blocks = Generator[list[pa.Array], None, None]
_held: ContextVar[tuple[ExitStack, dict[str, Any]] | None] = ContextVar("held", default=None)


def is_url(source: Any) -> bool:
    """Whether `source` names a database server."""
    return isinstance(source, str) and bool(re.match(r"(?!sqlite|duckdb)[a-z][\w+]+://", source))


def without_password(url: str) -> str:
    """`url` as it may be shown or stored."""
    parts = _parsed(url)
    query = {key: value for key, value in parts.query.items() if not _SECRET.search(fold(key))}
    shown = parts._replace(password=None).set(query=query).render_as_string()
    check_hidden(shown, parts.password)
    return shown


def _parsed(url: str) -> sa.URL:
    # SQLAlchemy would take the rest of such a password for the host, which messages show.
    if re.match(r"[^/]*//[^:/]*:[^@]*@.*@", url, re.DOTALL):
        raise InputError("In a database's URL, write any @ but the one before the host as %40.")
    try:
        return sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("A database's URL is like postgresql://user@host/name.") from None


def file_of(source: Any) -> Any:
    """The path in a URL such as sqlite:///clinic.db. Any other source is returned as it is."""
    source = source.url if isinstance(source, sa.Engine) else source
    if isinstance(source, sa.URL):
        source = source.render_as_string(hide_password=False)
    if not isinstance(source, str):
        return source
    return re.sub(r"^(sqlite|duckdb)(\+\w+)?:///", "", source)


def is_database(source: Any) -> bool:
    return _kind(source) is not None


def label_of(source: Any) -> str:
    return without_password(source) if is_url(source) else str(source)


@contextmanager
def one_snapshot() -> Iterator[None]:
    """Within the block, all tables of a database are read as they stood at one moment.

    They share a connection, so finish reading one before starting on the next.
    """
    with ExitStack() as connections:
        connections.callback(_held.reset, _held.set((connections, {})))
        yield


def table_names(source: Any) -> list[str]:
    with _connect(source) as (database, _):
        return database.tables()


def open_database(source: Any, table: str | None, decimal: str | None = None) -> Source:
    """The table or view called `table` or `schema.table` in any case; with None, the only one."""
    with _connect(source) as (database, _):
        known, within = database.tables(), None
        found = _called(table, known)
        if table and "." in table and not found:
            schema, bare = table.split(".", 1)
            within = next(iter(_called(schema, database.schemas())), None)
            found = _called(bare, database.tables(within)) if within else []
        if len(found) != 1:
            problem = f"has no table {table!r}" if table else "does not hold exactly one table"
            raise InputError(
                f"{label_of(source)} {problem}. It has: {', '.join(known) or 'none'}. Name the one "
                "to read in the schema: `file: {table: NAME}`."
            )
        place = [*filter(None, [within]), found[0]]
        names = database.columns(place)

    def batches(columns: list[int]) -> Iterator[Batch]:
        with _connect(source) as (database, connections):
            wanted = [names[column] for column in columns]
            blocks = database.read(place, wanted, batch_rows(columns), decimal)
            # A read that is given up must end before its connection can.
            yield from numbered(connections.enter_context(closing(blocks)))

    return Source(f"{label_of(source)}, table {found[0]!r}", [n.strip() for n in names], batches)


def _called(wanted: str | None, names: list[str]) -> list[str]:
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if wanted is None or fold(name) == fold(wanted)]


def _kind(source: Any) -> str | None:
    if is_url(source):
        return "server"
    path = file_of(source)
    if not isinstance(path, str | os.PathLike) or not os.path.isfile(os.path.expanduser(path)):
        return None
    with open(os.path.expanduser(path), "rb") as file:
        start = file.read(16)
    if start == b"SQLite format 3\0":
        return "sqlite"
    return "duckdb" if start[8:12] == b"DUCK" and b"\0" in start[12:] else None


@contextmanager
def _connect(source: Any) -> Iterator[tuple["_DuckDB | _Alchemy", ExitStack]]:
    label = label_of(source)
    try:
        with ExitStack() as own:
            connections, opened = _held.get() or (own, {})
            if str(source) not in opened:
                opened[str(source)] = _open(source, connections, shared=connections is not own)
            yield opened[str(source)], connections
    except ImportError as error:
        package = "'dprelease[postgres]'" if error.name == "psycopg" else error.name
        raise SourceUnavailable(f"To read {label}: pip install {package}") from None
    except (duckdb.Error, sa.exc.SQLAlchemyError) as error:
        reason = str(getattr(error, "orig", None) or error).partition("\n")[0]
        if not is_url(source):
            raise InputError(f"Cannot read {label}: {reason}") from None
        for secret in _secrets(source):
            reason = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", reason)
        if isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError) or getattr(
            error, "connection_invalidated", False
        ):
            raise SourceUnavailable(
                f"Cannot read {label}: the connection failed or was lost. Nothing was spent. "
                f"({reason})"
            ) from None
        raise InputError(f"Cannot read {label}: {reason}") from None


def _secrets(url: str) -> list[str]:
    parts = _parsed(url)
    options = parts.normalized_query.items()
    given = (value for key, some in options if _SECRET.search(fold(key)) for value in some)
    return list(filter(None, [parts.password, os.environ.get(PASSWORD), *given]))


def _open(source: Any, connections: ExitStack, *, shared: bool) -> "_DuckDB | _Alchemy":
    if is_url(source):
        return _open_server(_parsed(source), connections, shared=shared)
    path = Path(file_of(source)).expanduser()
    if _kind(source) == "duckdb":
        # A view in the file must not be able to read other files.
        config: dict[str, Any] = {"enable_external_access": False}
        file = connections.enter_context(duckdb.connect(path, read_only=True, config=config))
        file.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        return _DuckDB(file)
    uri = f"{path.absolute().as_uri()}?mode=ro"
    options = {"creator": lambda: sqlite3.connect(uri, uri=True), "poolclass": sa.NullPool}
    connection = connections.enter_context(sa.create_engine("sqlite://", **options).connect())
    connection.exec_driver_sql("BEGIN")  # the driver begins none for reading
    return _Alchemy(connection)


def _open_server(url: sa.URL, connections: ExitStack, *, shared: bool) -> "_Alchemy":
    url = url.set(password=url.password or os.environ.get(PASSWORD))
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg2"):
        url = url.set(drivername="postgresql+psycopg")
    kind, options = url.get_backend_name(), {}
    if kind == "postgresql":
        options["postgresql_readonly"] = True
    if url.drivername == "postgresql+psycopg":
        waiting = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", str(CONNECT_SECONDS))}
        url = url.set(query=waiting | dict(url.query) | {"client_encoding": "utf8"})
    # One table is one SELECT, which is consistent at any level.
    level = {"isolation_level": _SNAPSHOT.get(kind, "SERIALIZABLE")} if shared else {}
    engine = sa.create_engine(url, poolclass=sa.NullPool, execution_options=options, **level)
    connection = engine.connect()
    connections.callback(connection.invalidate)  # closing would fail on a lost connection
    if kind in ("mysql", "mariadb", "oracle"):
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
    return (_Postgres if url.drivername == "postgresql+psycopg" else _Alchemy)(connection)


class _DuckDB:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def schemas(self) -> list[str]:
        return self._list("SELECT DISTINCT table_schema FROM information_schema.tables")

    def tables(self, schema: str | None = None) -> list[str]:
        sql = "SELECT table_name FROM information_schema.tables WHERE table_schema = ? ORDER BY 1"
        return self._list(sql, schema or "main")

    def _list(self, sql: str, *parameters: str) -> list[str]:
        return [name for (name,) in self._connection.execute(sql, parameters).fetchall()]

    def columns(self, place: Sequence[str]) -> list[str]:
        return self._connection.sql(f"FROM {'.'.join(map(_quoted, place))}").columns

    def read(self, place: list[str], columns: list[str], size: int, decimal: str | None) -> Blocks:
        table = self._connection.sql(f"FROM {'.'.join(map(_quoted, place))}")
        types = dict(zip(table.columns, map(str, table.types), strict=True))
        # Arrow has no type that holds these as numbers.
        cells = [_quoted(c) + "::VARCHAR" * (types[c] in ("UHUGEINT", "BIGNUM")) for c in columns]
        for batch in table.project(", ".join(cells)).to_arrow_reader(size):
            yield batch.columns


class _Alchemy:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def schemas(self) -> list[str]:
        return sa.inspect(self._connection).get_schema_names()

    def tables(self, schema: str | None = None) -> list[str]:
        inspector = sa.inspect(self._connection)
        return [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]

    def columns(self, place: Sequence[str]) -> list[str]:
        nothing = sa.select(sa.text("*")).select_from(_table(place)).where(sa.false())
        return list(self._connection.execute(nothing).keys())

    def read(self, place: list[str], columns: list[str], size: int, decimal: str | None) -> Blocks:
        """As text, since a SQLite column may mix types and no cell may decide another's."""
        query: Any = sa.select(*map(sa.column, columns)).select_from(_table(place))
        with self._connection.execute(query.execution_options(yield_per=size)) as result:
            for rows in result.partitions(size):
                yield [
                    pa.array([cell_text(cell, decimal) for cell in cells], pa.string())
                    for cells in zip(*rows, strict=True)
                ]


class _Postgres(_Alchemy):
    def tables(self, schema: str | None = None) -> list[str]:
        inspector: Any = sa.inspect(self._connection)
        others = inspector.get_materialized_view_names, inspector.get_foreign_table_names
        return [*super().tables(schema), *(name for listed in others for name in listed(schema))]

    def read(self, place: list[str], columns: list[str], size: int, decimal: str | None) -> Blocks:
        import psycopg

        from dprelease.reading.postgres import copy_out

        driver: Any = self._connection.connection.driver_connection
        try:
            yield from copy_out(driver, place, columns, size, decimal)
        except psycopg.Error as error:
            raise sa.exc.DBAPIError.instance(
                None, None, error, psycopg.Error, connection_invalidated=driver.broken
            ) from None


def _table(place: Sequence[str]) -> sa.TableClause:
    return sa.table(place[-1], schema=place[0] if len(place) > 1 else None)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
