"""Linked tables on a PostgreSQL server."""

import pytest
import sqlalchemy as sa

import dprelease as dp
from dprelease.errors import DataChanged
from tests.engines.clinic import make_clinic, make_schema


@pytest.mark.filterwarnings("ignore:The ledger keeps this database's address")
def test_tables_are_read_from_a_server_whose_password_is_not_stored(
    postgres_url, tmp_path, monkeypatch
):
    url = sa.make_url(postgres_url)
    url = url.set(password=url.password or "open-sesame")
    monkeypatch.setenv("PGPASSWORD", url.password)
    server = sa.create_engine(url.set(drivername="postgresql+psycopg"), poolclass=sa.NullPool)
    for name, frame in make_clinic().items():
        frame.to_sql(name, server, index=False)
    ledger = dp.Ledger(tmp_path / "ledger.db")
    ledger.register("c", url.render_as_string(hide_password=False), make_schema(), dp.Budget(1))

    assert sa.make_url(ledger.dataset("c").snapshot.url).password is None
    found = ledger.dataset("c").table("prescriptions").private_rows(["cost"])
    assert sorted(found.cost) == list(make_clinic()["prescriptions"].cost)
    with server.begin() as connection:
        connection.exec_driver_sql("DELETE FROM prescriptions WHERE cost = 1")
    with pytest.raises(DataChanged, match="has changed"):
        ledger.dataset("c").check()
    assert ledger.update("c").table("prescriptions").check().rows == len(found) - 1
