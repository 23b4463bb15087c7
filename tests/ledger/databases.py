"""Scratch databases on a PostgreSQL server."""

import uuid
from contextlib import contextmanager

import sqlalchemy as sa


@contextmanager
def new_databases(address):
    """Gives a function that makes a database and returns its URL. All are dropped afterwards."""
    names = []

    def execute(statement):
        driver = sa.make_url(address).set(drivername="postgresql+psycopg")
        server = sa.create_engine(driver, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        with server.connect() as connection:
            connection.exec_driver_sql(statement)

    def new():
        execute(f"CREATE DATABASE {(name := f'test_{uuid.uuid4().hex}')}")
        names.append(name)
        return sa.make_url(address).set(database=name).render_as_string(hide_password=False)

    try:
        yield new
    finally:
        for name in names:
            execute(f"DROP DATABASE {name} WITH (FORCE)")
