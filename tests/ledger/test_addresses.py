"""A PostgreSQL ledger opens by any address that `psql` takes, and in any encoding."""

import socket

import pytest
import sqlalchemy as sa

import dprelease as dp
from dprelease.ledger.addresses import url_of
from dprelease.reading.databases import without_password
from tests.ledger.test_one_budget import execute
from tests.samples import register, stepwise


@pytest.fixture
def refusing():
    """A port of our own on which nothing listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://{user}:{password}@127.0.0.1:{down},{host}:{port}/{name}",
        "postgres://{user}:{password}@{host}:{port},127.0.0.1:{down}/{name}?connect_timeout=9",
        "host={host} port={port} dbname={name} user={user} password='{password}'",
        "connect_timeout=9 host=127.0.0.1,{host} port={down},{port} dbname={name} user={user} "
        "password={password}",
    ],
)
def test_other_forms_of_the_address(postgres_url, refusing, form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = sa.make_url(postgres_url)
    password = url.password or "hunter2"
    parts = {"user": url.username, "host": url.host, "port": url.port or 5432, "name": url.database}
    ledger = dp.Ledger(form.format(**parts, down=refusing, password=password))
    register(ledger).release(stepwise(1), epsilon=0.5)
    assert dp.Ledger(postgres_url).budget("people")["spent"]["epsilon"] == 0.5
    assert f":{password}@" not in ledger.location
    assert "password" not in ledger.location
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_other_encodings(postgres_url, encoding):
    url = sa.make_url(postgres_url)
    name = f"{url.database}_other"
    settings = f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"
    execute(postgres_url, f"CREATE DATABASE {name} {settings}")
    try:
        ledger = dp.Ledger(url.set(database=name).render_as_string(hide_password=False))
        data = register(ledger)
        data.release(stepwise(1), epsilon=0.25, name="été", purpose="東京")
        assert ledger.show("été").record["purpose"] == "東京"
        if encoding == "LATIN1":
            with pytest.raises(dp.LedgerError, match="LATIN1"):
                data.release(stepwise(1), epsilon=0.25, name="東京")
        else:
            assert data.release(stepwise(1), epsilon=0.25, name="東京").record["name"] == "東京"
        assert ledger.verify()["entries"] == (3 if encoding == "LATIN1" else 5)
    finally:
        execute(postgres_url, f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.parametrize("read", [url_of, without_password])
@pytest.mark.parametrize(
    "rest",
    [":5432/c?password=a@sesame", "/c&password=sesame", "/c?sslmode=require;password=sesame"],
)
def test_a_misplaced_password_is_refused_unshown(read, rest):
    with pytest.raises(dp.InputError) as refusal:
        read(f"postgresql://me@localhost{rest}")
    assert "sesame" not in str(refusal.value)
