"""Races, kills and broken surroundings: never an overspend, never a result without its charge."""

import sqlite3
import tempfile
from pathlib import Path

import pytest
import sqlalchemy as sa

import dprelease as dp
from tests.ledger import workers
from tests.samples import charges, people, register, stepwise


def interrupt_after(last_step, seen):
    def after_step(step, value):
        seen.append(value)
        if step == last_step:
            raise KeyboardInterrupt

    return stepwise(after_step=after_step)


@pytest.mark.parametrize("racers", [12, 32])
def test_processes_racing_for_five_shares_get_five(location, tmp_path, racers):
    data = workers.register_file(location, tmp_path)
    outcomes = workers.race(location, [f"r{n}" if n % 2 else None for n in range(racers)])
    assert outcomes.count("BudgetExceeded") == racers - 5
    assert sum(isinstance(outcome, list) for outcome in outcomes) == 5
    assert data.remaining() == 0
    assert dp.Ledger(location).verify()["entries"] == 11


def test_processes_racing_for_one_name_pay_once_and_agree(location, tmp_path):
    data = workers.register_file(location, tmp_path)
    outcomes = workers.race(location, ["same"] * 4)
    assert outcomes == [dp.Ledger(location).show("same").table.seen.tolist()] * 4
    assert data.remaining().epsilon == 0.8


def test_kills_at_random_moments(location, tmp_path):
    workers.kill_at_random(location, tmp_path, kills=6)
    assert {entry["status"] for entry in charges(dp.Ledger(location))} == {"done"}


def test_the_charge_is_committed_before_the_first_draw(ledger, location):
    seen_by_another = []
    plan = stepwise(
        after_step=lambda *_: seen_by_another.append(dp.Ledger(location).budget("people"))
    )
    register(ledger).release(plan, epsilon=0.25)
    assert seen_by_another[0]["spent"]["epsilon"] == 0.25


def test_a_retry_after_ctrl_c_replays_what_was_seen(ledger):
    data, seen = register(ledger), []
    with pytest.raises(KeyboardInterrupt):
        data.release(interrupt_after(1, seen), epsilon=1e-6, name="n")
    assert charges(ledger)[0]["status"] == "unfinished"
    with pytest.raises(dp.InputError, match="Run the same request again"):
        ledger.show("n")
    assert data.release(stepwise(), epsilon=1e-6, name="n").table.seen[:2].tolist() == seen
    assert ledger.budget("people")["spent"]["epsilon"] == 1e-6


def test_a_retry_works_when_nothing_is_left(ledger):
    data = register(ledger)
    with pytest.raises(KeyboardInterrupt):
        data.release(interrupt_after(0, []), epsilon=1, name="n")
    assert len(data.release(stepwise(), epsilon=1, name="n").table) == 3


def test_the_rest_is_lost_if_the_data_has_changed(ledger):
    with pytest.raises(KeyboardInterrupt):
        register(ledger).release(interrupt_after(0, []), epsilon=0.5, name="n")
    newer = register(ledger, data=people(42))
    for _ in range(2):
        with pytest.raises(dp.ReleaseLost, match="data has changed"):
            newer.release(stepwise(), epsilon=0.5, name="n")
    assert [entry["status"] for entry in charges(ledger)] == ["lost"]
    assert newer.remaining() == 0.5
    ledger.verify()


def test_a_retry_that_asks_other_questions_runs_on_what_was_never_drawn(ledger):
    data = register(ledger)
    with pytest.raises(KeyboardInterrupt):
        data.release(interrupt_after(0, []), epsilon=0.5, name="n")
    changed = stepwise(4)
    changed.parameters["steps"] = 3
    record = data.release(changed, epsilon=0.5, name="n").record
    assert [(noise["epsilon"], noise["times"]) for noise in record["noise"]] == [("1/12", 4)]


def test_a_full_disk(tmp_path):
    location = str(tmp_path / "dprelease.db")
    data = workers.register_file(location, tmp_path)
    for room in (0, 4096, 20_000):
        kind, message = workers.in_another_process(workers.release_on_full_disk, location, room)
        assert kind == "LedgerError", message
        dp.Ledger(location).verify()
    paid = charges(dp.Ledger(location))
    assert all(
        len(data.release(stepwise(), epsilon=workers.SHARE, name=e["name"]).table) for e in paid
    )
    assert data.remaining() == 1 - len(paid) * workers.SHARE


FULL_DISK = """
CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;
CREATE TRIGGER no_room BEFORE INSERT ON dprelease_{} EXECUTE FUNCTION no_room()"""


@pytest.mark.parametrize(
    ("table", "charged"), [("entries", 0), ("totals", 0), ("journal", 1), ("outputs", 1)]
)
def test_a_server_that_reports_a_full_disk(postgres_url, table, charged):
    ledger, seen = dp.Ledger(postgres_url), []
    data, plan = register(ledger), stepwise(after_step=lambda _, value: seen.append(value))
    with ledger._store.writing() as connection:
        connection.exec_driver_sql(FULL_DISK.format(table))
    with pytest.raises(dp.LedgerError, match="No space left") as caught:
        data.release(plan, epsilon=0.5, name="n")
    assert ("dprelease resume 2" in str(getattr(caught.value, "__notes__", ""))) == charged
    assert len(charges(ledger)) == charged
    with ledger._store.writing() as connection:
        connection.exec_driver_sql("DROP FUNCTION no_room CASCADE")
    assert data.release(stepwise(), epsilon=0.5, name="n").table.seen.tolist()[: len(seen)] == seen
    assert data.remaining() == 0.5
    ledger.verify()


def test_a_read_only_server_can_be_read_but_not_spent_from(postgres_url):
    register(dp.Ledger(postgres_url)).release(stepwise(), epsilon=0.5, name="n")
    read_only = dp.Ledger(f"{postgres_url}?options=-c%20default_transaction_read_only%3Don")
    assert len(read_only.show("n").table) == 3
    with pytest.raises(dp.LedgerError, match="read-only"):
        register(read_only).release(stepwise(), epsilon=0.1)
    assert read_only.budget("people")["remaining"]["epsilon"] == 0.5


def test_a_read_only_folder_can_be_read_but_not_spent_from():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        location = f"{folder}/dprelease.db"
        workers.register_file(location, folder)
        Path(location).chmod(0o644)
        outcomes = workers.in_another_process(workers.release_unprivileged, location)
        assert outcomes == [0.9999, "LedgerError", "LedgerError"]


def test_a_deleted_ledger_does_not_come_back_empty(tmp_path):
    data = register(dp.Ledger(tmp_path / "a.db"))
    (tmp_path / "a.db").unlink()
    with pytest.raises(dp.LedgerError):
        data.release(stepwise(), epsilon=0.1)
    assert not (tmp_path / "a.db").exists()


def test_other_files_are_not_taken_for_a_ledger(tmp_path):
    (tmp_path / "text.db").write_text("age,sex\n" * 500)
    with pytest.raises(dp.LedgerError, match="not a database"):
        dp.Ledger(tmp_path / "text.db")
    sqlite3.connect(tmp_path / "other.db").execute("CREATE TABLE t (x)").connection.close()
    with pytest.raises(dp.InputError, match="not a dprelease ledger"):
        dp.Ledger(tmp_path / "other.db")


def test_a_ledger_from_a_newer_version_is_left_alone(ledger, location):
    with ledger._store.writing() as connection:
        connection.exec_driver_sql("UPDATE dprelease_format SET version = 99")
    with pytest.raises(dp.LedgerError, match="Upgrade dprelease"):
        dp.Ledger(location)


def test_a_lost_connection_is_an_error_and_the_retry_is_free(postgres_url):
    ledger, seen = dp.Ledger(postgres_url), []
    data, url = register(ledger), sa.make_url(postgres_url)
    admin = url.set(drivername="postgresql+psycopg", database="postgres")
    server = sa.create_engine(admin, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)

    def allow(connections):
        with server.connect() as connection:
            connection.exec_driver_sql(
                f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS {connections}"
            )
            connection.exec_driver_sql(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                f"WHERE datname = '{url.database}'"
            )

    with pytest.raises(dp.LedgerError, match="cannot be used"):
        data.release(
            stepwise(after_step=lambda _, value: (seen.append(value), allow(False))),
            epsilon=1e-6,
            name="n",
        )
    allow(True)
    assert data.release(stepwise(), epsilon=1e-6, name="n").table.seen[:1].tolist() == seen
    assert len(charges(ledger)) == 1


@pytest.mark.parametrize(
    "form",
    [
        "{user}:hunter2@{place}/absent",
        "{user}@{place}/absent?password=hunter2",
        "{user}:x@hunter2@{place}/absent",
    ],
)
def test_passwords_stay_out_of_messages(postgres_url, form):
    url = sa.make_url(postgres_url)
    with pytest.raises(dp.Error) as caught:
        dp.Ledger("postgresql://" + form.format(user=url.username, place=f"{url.host}:{url.port}"))
    assert "hunter2" not in str(caught.value)
    assert caught.value.__cause__ is None
