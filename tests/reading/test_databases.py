import sqlite3
from contextlib import closing

import duckdb
import psycopg
import pytest
import sqlalchemy as sa
from psycopg import sql

import dprelease as dp
from dprelease import releases
from dprelease.engines import linked_embedded, load
from dprelease.errors import InputError, SchemaError, SourceUnavailable
from dprelease.reading import postgres
from tests.reading.rows import read

X = {"x": {"type": "integer", "min": 0, "max": 9}}
LINKED = dp.Schema(
    unit={"column": "who"}, tables={"a": {"key": "who", "columns": X}, "b": {"columns": X}}
)
ODD = 'a"; DROP TABLE t; -- %s :y {0}'


@pytest.fixture
def server(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection


@pytest.fixture(params=["postgres", "sqlite"])
def database(request, tmp_path):
    """A source, and a connection that writes to it."""
    if request.param == "postgres":
        yield request.getfixturevalue("postgres_url"), request.getfixturevalue("server")
        return
    with closing(sqlite3.connect(tmp_path / "data.db", isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        yield f"sqlite+pysqlite:///{tmp_path / 'data.db'}", connection


def test_linked_tables_are_read_as_they_stood_at_one_moment(database, monkeypatch):
    source, writer = database
    for table in "ab":
        writer.execute(f"CREATE TABLE {table} AS SELECT 1 AS who, 1 AS x")
    stage = linked_embedded.open_linked

    def open_after_a_write(source, schema, name):
        if name == "b":
            for table in "ab":
                writer.execute(f"INSERT INTO {table} VALUES (2, 2)")
        return stage(source, schema, name)

    monkeypatch.setattr(linked_embedded, "open_linked", open_after_a_write)
    assert load(source, LINKED).findings().rows == 2


def test_names_stay_text(database):
    source, writer = database
    name = sql.Identifier(ODD).as_string()
    writer.execute(f"CREATE TABLE {name} AS SELECT 3 AS {name}")
    assert read(source, {ODD: X["x"]}, file={"table": ODD}) == [(3,)]


def test_a_table_in_another_schema(server, postgres_url, tmp_path):
    made = "CREATE SCHEMA clinic; CREATE TABLE clinic.t AS SELECT 4 AS x"
    server.execute(made)
    with duckdb.connect(tmp_path / "d.duckdb") as file:
        file.execute(made)
    for source in (postgres_url, tmp_path / "d.duckdb"):
        assert read(source, X, file={"table": "Clinic.T"}) == [(4,)]


def test_a_view_cannot_write_and_an_error_midway_ends_the_read(server, postgres_url):
    server.execute("CREATE SEQUENCE s; CREATE VIEW t AS SELECT nextval('s') AS x")
    with pytest.raises(InputError, match="read-only transaction"):
        read(postgres_url, X)
    server.execute("CREATE TABLE a AS SELECT n AS who, '?' AS x FROM generate_series(1, 70000) n")
    server.execute("CREATE TABLE b (who int, x int)")
    with pytest.raises(InputError, match="row 1, column 'x'"):
        load(postgres_url, LINKED)


def test_infinite_times_are_the_ends_of_the_calendar(server, postgres_url, tmp_path):
    made = "CREATE TABLE t AS SELECT 'infinity'::date AS d, '-infinity'::timestamptz AS t"
    server.execute(made)
    with duckdb.connect(tmp_path / "d.duckdb") as file:
        file.execute(made)
    for source in (postgres_url, tmp_path / "d.duckdb"):
        [row] = read(source, {"d": {"type": "date"}, "t": {"type": "date"}})
        assert [cell.date().isoformat() for cell in row] == ["9999-12-31", "0001-01-01"]


def test_a_lost_connection_is_told_as_such_and_spends_nothing(
    server, postgres_url, ledger, monkeypatch
):
    server.execute("CREATE TABLE t AS SELECT 1 AS x")
    ledger.register("t", postgres_url, dp.Schema(unit="row", columns=X), dp.Budget(1))
    name = postgres._type_name

    def cut_off(connection, oid):
        server.execute("SELECT pg_terminate_backend(%s, 5000)", [connection.info.backend_pid])
        return name(connection, oid)

    monkeypatch.setattr(postgres, "_type_name", cut_off)
    with pytest.raises(SourceUnavailable, match="connection failed or was lost"):
        releases.histogram(ledger.dataset("t"), by=["x"], epsilon=1)
    assert ledger.dataset("t").remaining().epsilon == 1


def test_no_password_is_shown_or_stored(server, postgres_url, cli, tmp_path, monkeypatch):
    server.execute("CREATE TABLE t AS SELECT 1 AS x")
    url = sa.make_url(postgres_url)
    secret = url.password or "open-sesame"
    monkeypatch.setenv("DPRELEASE_DATA_PASSWORD", secret)
    good = url.set(password=secret).render_as_string(hide_password=False)
    (tmp_path / "s.yaml").write_text("unit: row\ncolumns: {x: {type: integer, min: 0, max: 9}}")
    shown = ""
    for typed, status in [
        (good + "_absent", 2),
        (good.replace(secret, f"x@{secret}"), 2),
        (good.replace("postgresql", "nodriver"), 2),
        (f"jdbc:{good}", 2),
        (f"dbname=t password={secret}", 2),
        (f"{postgres_url}?password={secret}", 0),
        (good, 0),
    ]:
        done = cli("init", "t", typed, "--schema", "s.yaml", "--epsilon", 1)
        assert done.status == status, done.err
        shown += done.out + done.err
    done = cli("release", "histogram", "t", "--by", "x", "--epsilon", 1, "--out", "h.csv")
    assert done.status == 0
    assert secret not in shown + done.err
    assert not any(secret.encode() in file.read_bytes() for file in tmp_path.glob("*.*"))


def test_the_unit_of_a_table_that_was_spent_from_cannot_be_read_another_way(database, ledger):
    source, writer = database
    writer.execute("CREATE TABLE t AS SELECT 1 AS x, 'ab' AS who, 'c' AS other")
    unit = {"column": "who", "max_rows": 1}
    data = ledger.register("t", source, dp.Schema(unit=unit, columns=X), dp.Budget(1))
    releases.histogram(data, by=["x"], epsilon=0.5, method="flat")
    moved = dp.Schema(unit=unit, columns=X | {"who": {"type": "text", "from": "other"}})
    with pytest.raises(SchemaError, match="unit cannot change"):
        ledger.update("t", schema=moved)
