"""No move, address, role or timeout gives two live copies of a budget, or two holders of a name."""

import threading
import time
import uuid
from itertools import count

import pytest
import sqlalchemy as sa

import dprelease as dp
from dprelease.errors import PrivacyWarning
from dprelease.ledger import moving, tables
from dprelease.ledger.closure import Closure
from tests.samples import register, stepwise


def execute(url, *statements):
    driver = sa.make_url(url).set(drivername="postgresql+psycopg")
    server = sa.create_engine(driver, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with server.connect() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def in_schema(url, schema):
    return f"{url}?options=-csearch_path%3D{schema}"


def can_spend(location):
    try:
        register(dp.Ledger(location, create=False)).release(stepwise(1), epsilon=0.1)
    except dp.InputError:
        return False
    return True


@pytest.fixture
def old(tmp_path):
    ledger = dp.Ledger(tmp_path / "old.db")
    register(ledger).release(stepwise(1), epsilon=0.1)
    return ledger


def test_a_ledger_moves_to_one_search_path_only(old, postgres_url):
    execute(postgres_url, "CREATE SCHEMA a", "CREATE SCHEMA b")
    moved = old.move_to(in_schema(postgres_url, "a"))
    with pytest.raises(dp.InputError):
        old.move_to(in_schema(postgres_url, "b"))
    assert not can_spend(in_schema(postgres_url, "b"))
    assert can_spend(moved.location)


def test_a_ledger_does_not_move_twice_to_one_address(old, tmp_path):
    old.move_to(tmp_path / "new.db")
    (tmp_path / "new.db").rename(tmp_path / "renamed.db")
    with pytest.raises(dp.InputError, match="already at"):
        old.move_to(tmp_path / "new.db")


@pytest.mark.parametrize("stage", ["arriving", "left"])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_move_interrupted_anywhere_ends_with_one_live_copy(
    old, location, tmp_path, monkeypatch, stage, elsewhere
):
    write = Closure.write

    def fail_at_stage(closure, connection):
        if closure.stage == stage:
            raise KeyboardInterrupt
        write(closure, connection)

    with monkeypatch.context() as patched:
        patched.setattr(Closure, "write", fail_at_stage)
        with pytest.raises(KeyboardInterrupt):
            old.move_to(location)
    assert can_spend(old.location) == (stage == "arriving")  # a copy that fails changes nothing
    other = str(tmp_path / "other.db")
    assert old.move_to(other if elsewhere else location).verify() == old.verify()
    with pytest.raises(dp.InputError, match="already at"):
        old.move_to(location if elsewhere else other)
    if stage == "left":  # the first copy was complete
        assert can_spend(location) != elsewhere
    assert can_spend(other if elsewhere else location)


def test_a_copy_that_was_chosen_but_not_opened_is_the_only_one_to_open(old, tmp_path, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(tables.closed, "delete", lambda: sa.text("SELECT 1"))
        patched.setattr(Closure, "write", replace_closure)
        old.move_to(tmp_path / "new.db")
    assert not can_spend(tmp_path / "new.db")
    with pytest.raises(dp.InputError, match="unfinished move"):
        dp.Ledger(tmp_path / "new.db").move_to(tmp_path / "third.db")
    with pytest.raises(dp.InputError, match="already at"):
        old.move_to(tmp_path / "third.db")
    assert can_spend(old.move_to(tmp_path / "new.db").location)


def test_a_copy_is_never_opened_once_its_source_has_reopened(old, tmp_path, monkeypatch):
    exclusively, turns = old._store.exclusively, count()

    def overtaken():
        if next(turns) == 1:  # after the copy
            with exclusively() as connection:
                connection.execute(tables.closed.delete())
        return exclusively()

    monkeypatch.setattr(old._store, "exclusively", overtaken)
    for complaint in ("given up meanwhile", "outdated copy"):
        with pytest.raises(dp.InputError, match=complaint):
            old.move_to(tmp_path / "new.db")
    assert can_spend(old.location)
    assert not can_spend(tmp_path / "new.db")


def replace_closure(closure, connection, write=Closure.write):
    connection.execute(sa.delete(tables.closed))
    write(closure, connection)


def test_a_move_that_the_first_release_began_can_be_finished(old, tmp_path):
    with old._store.writing() as connection:
        connection.execute(tables.closed.insert().values(moved_to=str(tmp_path / "new.db")))
    with pytest.raises(dp.InputError, match="already at"):
        moving.move(old._store, dp.Ledger(tmp_path / "third.db")._store)
    assert can_spend(old.move_to(tmp_path / "new.db").location)


def test_two_roles_do_not_get_a_ledger_each(postgres_url):
    roles = [f"role_{uuid.uuid4().hex}" for _ in range(2)]
    urls = [sa.make_url(postgres_url).set(username=role, password="test") for role in roles]
    first, second = (url.render_as_string(hide_password=False) for url in urls)
    for role in roles:
        create = f"CREATE ROLE {role} LOGIN PASSWORD 'test'"
        execute(postgres_url, create, f"CREATE SCHEMA AUTHORIZATION {role}")
    try:
        register(dp.Ledger(first))
        for create in (True, False):
            with pytest.raises(dp.InputError, match=f"ledger in schema '{roles[0]}'"):
                dp.Ledger(second, create=create)
    finally:
        for role in roles:
            execute(postgres_url, f"DROP OWNED BY {role} CASCADE", f"DROP ROLE {role}")


def test_ledgers_that_already_share_a_database_open_with_a_warning(postgres_url):
    register(dp.Ledger(postgres_url))
    execute(postgres_url, "CREATE SCHEMA b", "CREATE TABLE b.dprelease_format (version integer)")
    with pytest.warns(PrivacyWarning, match="b, public"):
        assert dp.Ledger(postgres_url).datasets() == ["people"]


def test_timeouts_neither_free_a_name_nor_end_the_wait_for_it(postgres_url):
    store, entered = dp.Ledger(postgres_url)._store, threading.Event()
    for timeout in ("idle_session_timeout", "lock_timeout"):
        database = sa.make_url(postgres_url).database
        execute(postgres_url, f"ALTER DATABASE {database} SET {timeout} = 500")

    def enter():
        with store.holding("name"):
            entered.set()

    with store.holding("name"):
        (second := threading.Thread(target=enter)).start()
        time.sleep(1.2)
        assert not entered.is_set()
    second.join()
    assert entered.is_set()


def test_a_holder_whose_session_ends_writes_no_more(postgres_url):
    def end_session(step, value):
        execute(
            postgres_url,
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory' "
            "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
        )

    data = register(dp.Ledger(postgres_url))
    with pytest.raises(dp.LedgerError, match="name was lost"):
        data.release(stepwise(3, end_session), epsilon=0.5, name="n")
    assert len(data.release(stepwise(3), epsilon=0.5, name="n").table) == 3
    assert data.remaining() == 0.5


def test_what_is_not_a_path_makes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(dp.InputError, match="not a valid"):
        dp.Ledger("password=hunter2 no_such_keyword=1")
    assert not list(tmp_path.iterdir())


def test_a_new_ledger_is_readable_by_its_owner_alone(tmp_path):
    dp.Ledger(tmp_path / "new.db")
    assert not (tmp_path / "new.db").stat().st_mode & 0o077
