"""Registering, reopening and updating data sets."""

import pandas as pd
import pytest

import dprelease as dp
from tests.samples import COLUMNS, SCHEMA, charges, people, register, stepwise

PLAN = stepwise(1)


def schema(**fields):
    return dp.Schema.from_dict({"unit": "row", "columns": COLUMNS} | fields)


def spent(ledger):
    return ledger.budget("people")["spent"]["epsilon"]


def test_registering_again_reopens_with_the_spend_intact(ledger, location):
    register(ledger).release(PLAN, epsilon=0.4)
    assert register(dp.Ledger(location), data=people()[::-1]).remaining().epsilon == 0.6
    assert [entry["kind"] for entry in ledger.audit()] == ["register", "charge"]


def test_registering_again_cannot_change_the_terms(ledger):
    register(ledger)
    for change in ({"epsilon": 2}, {"delta": 1e-6}, {"public": True}):
        with pytest.raises(dp.InputError):
            register(ledger, **change)


def test_the_same_data_cannot_have_a_second_name(ledger, tmp_path):
    people().to_csv(path := tmp_path / "a.csv", index=False)
    register(ledger, data=path)
    ledger.update("people", people(50))
    narrower = schema(columns={"age": COLUMNS["age"]})
    for data, its_schema in [(path, narrower), (people()[::-1], SCHEMA), (people(50), narrower)]:
        for public in (False, True):
            with pytest.raises(dp.InputError, match="already registered as 'people'"):
                ledger.register("again", data, its_schema, dp.Budget(1), public=public)
    assert ledger.datasets() == ["people"]


def test_a_changed_file_stops_a_release_before_the_charge(ledger, tmp_path):
    people().to_csv(path := tmp_path / "a.csv", index=False)
    register(ledger, data=path).release(PLAN, epsilon=0.1, name="old")
    people(41).to_csv(path, index=False)
    with pytest.raises(dp.DataChanged, match="dprelease update people"):
        ledger.dataset("people").release(PLAN, epsilon=0.1)
    assert ledger.dataset("people").release(PLAN, epsilon=0.1, name="old").replayed
    assert ledger.update("people").release(PLAN, epsilon=0.1).record["version"] == 2
    assert spent(ledger) == 0.2


def test_a_handle_on_an_old_version_is_refused(ledger):
    old = register(ledger)
    register(ledger, data=people(41))
    with pytest.raises(dp.DataChanged):
        old.release(PLAN, epsilon=0.1)
    assert charges(ledger) == []


@pytest.mark.parametrize(
    "change",
    [
        {"data": people(41)},
        {
            "data": people(),
            "schema": schema(columns=COLUMNS | {"age": {"type": "integer", "min": 0, "max": 99}}),
        },
    ],
)
def test_spends_on_different_versions_add_up(ledger, change):
    register(ledger).where("age < 40").release(PLAN, epsilon=0.3)
    ledger.update("people", **change).where("age >= 40").release(PLAN, epsilon=0.5)
    assert spent(ledger) == 0.8
    ledger.verify()


@pytest.mark.parametrize(("new_age", "total"), [(90, 0.5), (79, 0.8), (5, 0.8)])
def test_append_only_keeps_parallel_composition_only_for_later_rows(ledger, new_age, total):
    rows, growing = pd.DataFrame({"age": [30, 79], "sex": "F"}), schema(append_only="age")
    ledger.register("people", rows, growing, dp.Budget(1)).where("age < 40").release(
        PLAN, epsilon=0.3
    )
    rows.loc[2] = new_age, "M"
    if new_age <= 79:
        with pytest.raises(dp.DataChanged, match="--corrected"):
            ledger.register("people", rows, growing, dp.Budget(1))
        ledger.update("people", rows, corrected=True)
    ledger.register("people", rows, growing, dp.Budget(1)).where("age >= 40").release(
        PLAN, epsilon=0.5
    )
    assert spent(ledger) == total


def test_per_period_units_show_each_period_and_a_lifetime(ledger):
    unit = {"column": "id", "max_rows": 2, "per": "month", "time": "day"}
    day = {"type": "date", "min": "2024-01-01", "max": "2024-03-31"}
    rows = pd.DataFrame({"id": 1, "day": ["2024-01-05", "2024-02-05"], "age": 3, "sex": "F"})
    data = ledger.register(
        "people", rows, schema(unit=unit, columns=COLUMNS | {"day": day}), dp.Budget(1)
    )
    data.where("day < '2024-02-01'").release(stepwise(row_linear=False), epsilon=1)
    data.where("day between '2024-02-01' and '2024-02-29'").release(PLAN, epsilon=0.5)
    status = ledger.budget("people")
    losses = [(period["period"], period["epsilon"]) for period in status["periods"]]
    assert losses == [("2024-01-01", 1), ("2024-02-01", 0.5), ("2024-03-01", 0)]
    assert status["lifetime"]["epsilon"] == 1.5
    later = schema(unit=unit, columns=COLUMNS | {"day": day | {"max": "2024-02-29"}})
    with pytest.raises(dp.SchemaError, match="not moved or cut"):
        ledger.update("people", rows, schema=later)


def test_a_limit_can_change_but_not_below_the_spend(ledger):
    register(ledger).release(PLAN, epsilon=0.5)
    assert ledger.update("people", budget=dp.Budget(2)).remaining() == 1.5
    with pytest.raises(dp.InputError, match="already spent more"):
        ledger.update("people", budget=dp.Budget(0.4))
    with pytest.raises(dp.InputError, match="mode"):
        ledger.update("people", budget=dp.Budget(2, mode="basic"))
    assert ledger.audit()[-1]["changed"] == ["budget"]


def test_the_unit_cannot_change(ledger):
    register(ledger)
    with pytest.raises(dp.SchemaError, match="unit cannot change"):
        ledger.update("people", people(), schema=schema(unit={"max_rows": 2}))


def test_a_draft_schema_is_refused_until_confirmed(ledger):
    draft = schema(columns={"age": COLUMNS["age"] | {"from_data": "unconfirmed"}})
    with pytest.raises(dp.SchemaError, match="draft"):
        ledger.register("people", people(), draft, dp.Budget(1))
    assert ledger.register("people", people(), draft.confirmed(), dp.Budget(1)).remaining() == 1


def test_the_order_of_columns_survives_the_ledger(ledger):
    backwards = schema(columns=dict(reversed(COLUMNS.items())))
    ledger.register("people", people(), backwards, dp.Budget(1))
    assert list(ledger.dataset("people").schema.columns) == ["sex", "age"]


def test_fingerprints_stay_out_of_the_chain(ledger):
    record = register(ledger).release(PLAN, epsilon=0.1).record
    with ledger._store.reading() as connection:
        digests = connection.exec_driver_sql(
            "SELECT file_digest, row_digest FROM dprelease_sources"
        ).one()
    assert not any(digest in f"{ledger.audit()}{record}" for digest in digests)
