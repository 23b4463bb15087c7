"""Every ledger test runs on SQLite and on PostgreSQL."""

import os
import uuid

import pytest

import dprelease as dp
from tests.ledger.databases import new_databases


@pytest.fixture
def new_postgres():
    """Makes a new database on the server that DPRELEASE_TEST_POSTGRES names."""
    address = os.environ.get("DPRELEASE_TEST_POSTGRES")
    if not address:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("DPRELEASE_TEST_POSTGRES is not set")
    with new_databases(address) as new:
        yield new


@pytest.fixture
def postgres_url(new_postgres):
    return new_postgres()


@pytest.fixture(params=["sqlite", "postgres"])
def new_location(request, tmp_path):
    if request.param == "sqlite":
        return lambda: str(tmp_path / f"{uuid.uuid4().hex}.db")
    return request.getfixturevalue("new_postgres")


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "dprelease.db")
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def ledger(location):
    return dp.Ledger(location)
