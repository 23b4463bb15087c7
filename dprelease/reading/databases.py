"""Tables in a SQLite file, a DuckDB file, or a database that a URL names. All are only read."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from dprelease.errors import InputError
from dprelease.reading.cells import cell_text
from dprelease.reading.source import Batch, Source, batch_rows
from dprelease.schema import fold


def is_url(source: Any) -> bool:
    """Whether `source` names a database server."""
    return isinstance(source, str) and bool(re.match(r"(?!sqlite|duckdb)[a-z][\w+]+://", source))


def without_password(url: str) -> str:
    """`url` as it may be shown or stored."""
    try:
        parts = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("A database's URL is like postgresql://user@host/name.") from None
    query = {
        key: value for key, value in parts.query.items() if not re.search("pass|pwd", fold(key))
    }
    shown = sa.URL.create(
        parts.drivername, parts.username, None, parts.host, parts.port, parts.database, query
    )
    return shown.render_as_string()


def file_of(source: Any) -> Any:
    """The path in a URL such as sqlite:///clinic.db. Any other source is returned as it is."""
    return re.sub(r"^(sqlite|duckdb):///", "", source) if isinstance(source, str) else source


def is_database(source: Any) -> bool:
    return _kind(source) is not None


def table_names(source: Any) -> list[str]:
    with _connect(source) as database:
        return database.tables()


def open_database(source: Any, table: str | None, decimal: str | None = None) -> Source:
    """The table or view called `table` in any letter case; with None, the only one."""
    with _connect(source) as database:
        known = database.tables()
        found = [n for n in known if n == table] or [
            name for name in known if table is None or fold(name) == fold(table)
        ]
        if len(found) != 1:
            problem = f"has no table {table!r}" if table else "does not hold exactly one table"
            raise InputError(
                f"{_label(source)} {problem}. It has: {', '.join(known) or 'none'}. Name the one "
                "to read in the schema: `file: {table: NAME}`."
            )
        names = database.columns(found[0])

    def batches(columns: list[int]) -> Iterator[Batch]:
        done = 0
        with _connect(source) as database:
            wanted = [names[column] for column in columns]
            for cells in database.read(found[0], wanted, batch_rows(columns), decimal):
                yield Batch(cells, np.arange(done, done + len(cells[0])))
                done += len(cells[0])

    return Source(f"{_label(source)}, table {found[0]!r}", [n.strip() for n in names], batches)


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


def _label(source: Any) -> str:
    return without_password(source) if is_url(source) else str(source)


@contextmanager
def _connect(source: Any) -> Iterator["_DuckDB | _Alchemy"]:
    kind, path = _kind(source), Path(file_of(source)).expanduser()
    try:
        if kind == "duckdb":
            # A view in the file must not be able to read other files.
            config: dict[str, Any] = {"enable_external_access": False}
            with duckdb.connect(path, read_only=True, config=config) as connection:
                connection.execute("SET enable_progress_bar = false")
                yield _DuckDB(connection)
            return
        if kind == "sqlite":
            uri = f"{path.absolute().as_uri()}?mode=ro"
            options = {"creator": lambda: sqlite3.connect(uri, uri=True)}
            engine = sa.create_engine("sqlite://", poolclass=sa.NullPool, **options)
        else:
            url = re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", source)
            engine = sa.create_engine(url, poolclass=sa.NullPool)
        with engine.connect() as opened:
            yield _Alchemy(opened)
    except (duckdb.Error, sa.exc.SQLAlchemyError, ImportError) as error:
        reason = str(getattr(error, "orig", None) or error).splitlines()[0]
        raise InputError(f"Cannot read {_label(source)}: {reason}") from None


class _DuckDB:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def tables(self) -> list[str]:
        return [name for (name,) in self._connection.execute("SHOW TABLES").fetchall()]

    def columns(self, table: str) -> list[str]:
        return self._connection.sql(f"FROM {_quoted(table)}").columns

    def read(
        self, table: str, columns: Sequence[str], size: int, decimal: str | None
    ) -> Iterator[list[pa.Array]]:
        sql = f"SELECT {', '.join(map(_quoted, columns))} FROM {_quoted(table)}"
        for batch in self._connection.sql(sql).to_arrow_reader(size):
            yield batch.columns


class _Alchemy:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def tables(self) -> list[str]:
        inspector = sa.inspect(self._connection)
        return [*inspector.get_table_names(), *inspector.get_view_names()]

    def columns(self, table: str) -> list[str]:
        nothing = sa.select(sa.text("*")).select_from(sa.table(table)).where(sa.false())
        return list(self._connection.execute(nothing).keys())

    def read(
        self, table: str, columns: Sequence[str], size: int, decimal: str | None
    ) -> Iterator[list[pa.Array]]:
        """As text, since a SQLite column may mix types and no cell may decide another's."""
        query = sa.table(table, *map(sa.column, columns)).select()
        result = self._connection.execution_options(yield_per=size).execute(query)
        for rows in result.partitions(size):
            yield [
                pa.array([cell_text(cell, decimal) for cell in cells], pa.string())
                for cells in zip(*rows, strict=True)
            ]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
