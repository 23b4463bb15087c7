"""Natural mistakes with linked tables and drafts that would expose someone."""

import warnings

import numpy as np
import pandas as pd
import pytest
import yaml

import dprelease as dp
from dprelease import local, releases
from dprelease.errors import PrivacyWarning, SchemaError
from dprelease.reading import draft_schema

DIGIT = {"type": "integer", "min": 0, "max": 9}
PATIENTS = pd.DataFrame({"id": [1, 2, 3], "age": [4, 5, 6]})
VISITS = pd.DataFrame({"id": [1, 2, 3], "patient_id": [1, 1, 1], "days": [7, 8, 9]})


def register(ledger, visits, patients=None, rows=VISITS):
    tables = {
        "patients": {"columns": {"age": DIGIT}} | ({"key": "id"} if patients is None else patients),
        "visits": {"columns": {"days": DIGIT}} | visits,
    }
    schema = dp.Schema(unit={"column": "id", "max_rows": 1}, tables=tables)
    return ledger.register("c", {"patients": PATIENTS, "visits": rows}, schema, dp.Budget(1))


@pytest.mark.parametrize(
    ("visits", "patients"),
    [
        ({}, None),
        ({}, {}),
        ({"parent": "patients"}, None),
        ({"parent": "patients", "key": "id"}, None),
    ],
)
def test_a_tables_own_id_does_not_make_one_person_many(ledger, visits, patients):
    with pytest.raises(SchemaError, match="by: patient_id"):
        register(ledger, visits, patients)
    assert not ledger.datasets()


def test_an_id_that_may_be_a_reference_draws_a_warning_until_that_is_stated(ledger):
    with pytest.warns(PrivacyWarning, match="'id' of 'visits' is taken"):
        register(ledger, {}, rows=VISITS.rename(columns={"patient_id": "who"}))
    other = dp.Ledger(":memory:")
    with warnings.catch_warnings(action="error", category=PrivacyWarning):
        data = register(other, {"parent": {"table": "patients", "by": "patient_id"}})
    assert data.check().rows_cut == 2


@pytest.mark.parametrize("saved", [True, False])
def test_a_public_table_is_refused_once_its_rows_are_registered_as_private(ledger, tmp_path, saved):
    pay = np.random.default_rng(0).integers(1000, 9000, 30)
    staff = pd.DataFrame({"doctor": range(30), "name": [f"n{n}" for n in range(30)], "pay": pay})
    given = {"visits": pd.DataFrame({"patient": [1, 2], "doctor": [3, 4]}), "staff": staff}
    for name, frame in given.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    tables = {"visits": {"columns": {"doctor": DIGIT}}, "staff": {"public": True}}
    schema = dp.Schema(unit={"column": "patient", "max_rows": 1}, tables=tables)
    data = ledger.register("clinic", tmp_path if saved else given, schema, dp.Budget(1))
    sql = "SELECT name, pay, COUNT(*) FROM visits JOIN staff USING (doctor) GROUP BY 1, 2"
    ledger.register("other", PATIENTS, dp.Schema(unit="row", columns={"age": DIGIT}), dp.Budget(1))
    releases.query(data, sql, epsilon=0.25)
    columns = {"name": {"type": "text"}, "pay": {"type": "integer", "min": 0, "max": 10**4}}
    ledger.register("payroll", staff, dp.Schema(unit="row", columns=columns), dp.Budget(1))
    with pytest.raises(dp.InputError, match=r"'staff' is not public.*'payroll'"):
        releases.query(data, sql, epsilon=0.25)
    assert data.remaining() == 0.75


def test_randomize_does_not_publish_a_draft_in_its_record():
    rows = pd.DataFrame({"illness": ["flu", "flu", "kuru"]})
    draft = dp.Schema.from_dict(yaml.safe_load(draft_schema(rows, unit="row")))
    with pytest.raises(SchemaError, match="is a draft"):
        local.randomize(rows, draft, epsilon=1)


def test_a_drafts_comments_hold_no_count():
    def draft(orphans):
        people = pd.DataFrame({"patient": range(50), "age": 1})
        stays = pd.DataFrame({"patient": [*range(50 + orphans)] * 2, "days": 1})
        return draft_schema({"patients": people, "stays": stays})

    assert "not in the parent" in draft(1)
    assert draft(1) == draft(2)


def test_rows_cut_from_a_join_of_linked_files_are_not_public(ledger, tmp_path):
    def people(seed):
        cells = np.random.default_rng(seed).integers(0, 1000, (60, 2))
        return pd.DataFrame(cells, columns=["pay", "bill"]).assign(patient=range(60))

    joined, amount = people(0), {"type": "integer", "min": 0, "max": 1000}
    (folder := tmp_path / "clinic").mkdir()
    joined[["patient", "pay"]].to_csv(folder / "patients.csv", index=False)
    joined[["patient", "bill"]].to_csv(folder / "visits.csv", index=False)
    tables = {
        "patients": {"key": "patient", "columns": {"pay": amount}},
        "visits": {"columns": {"bill": amount}},
    }
    schema = dp.Schema(unit={"column": "patient"}, tables=tables)
    visits = ledger.register("c", folder, schema, dp.Budget(1)).table("visits")
    with pytest.raises(dp.InputError, match="is not public"):
        visits.public_input(joined[["pay", "bill"]][:30], "validation set")
    assert visits.public_input(people(1)[["pay", "bill"]], "validation set").rows == 60


@pytest.mark.parametrize(("rows", "warned"), [(10, True), (2, False)])
def test_a_pattern_that_takes_in_a_copy_draws_a_warning(ledger, tmp_path, recwarn, rows, warned):
    for name in ("people.csv", "people (1).csv"):
        pd.DataFrame({"age": range(rows)}).to_csv(tmp_path / name, index=False)
    schema = dp.Schema(unit="row", columns={"age": DIGIT})
    ledger.register("c", tmp_path / "people*.csv", schema, dp.Budget(1))
    assert any("counts twice" in str(each.message) for each in recwarn) == warned
