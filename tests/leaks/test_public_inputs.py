"""Private rows never pass for public ones."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases, valuation
from dprelease.report.audit import audit_page
from dprelease.report.audit.inputs import inputs_of

BUDGET = dp.Budget(epsilon=10)
PATIENT = {"type": "integer", "min": 0, "max": 999}
VISITS = dp.Schema(
    unit={"column": "patient", "max_rows": 2},
    columns={"patient": PATIENT, "ward": {"type": "category", "values": ["a", "b"]}},
)
PATIENTS = dp.Schema(
    unit="row",
    columns={
        "patient": PATIENT,
        "dx": {"type": "category", "values": ["flu", "gout"]},
        "salary": {"type": "float", "min": 0, "max": 1e5},
    },
)
JOIN = "SELECT name, COUNT(*) FROM visits JOIN people USING (patient) GROUP BY 1"


def patients(seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "patient": range(200),
            "name": [f"n{number}" for number in random.integers(10**6, size=200)],
            "dx": random.choice(["flu", "gout"], 200),
            "salary": random.uniform(0, 1e5, 200),
        }
    )


def saved(frame, path, **options):
    write = {".csv": frame.to_csv, ".parquet": frame.to_parquet, ".xlsx": frame.to_excel}
    write[path.suffix](path, **({"index": False} | options))
    return path


@pytest.fixture
def visits(ledger):
    rows = pd.DataFrame({"patient": np.arange(300) % 200, "ward": ["a", "b", "b"] * 100})
    return ledger.register("visits", rows, VISITS, BUDGET)


def refused(ledger, call, owner="patients"):
    before = ledger.audit()
    with pytest.raises(dp.InputError, match=f"private data set '{owner}'"):
        call()
    assert ledger.audit() == before


def join(visits, people, **terms):
    return releases.query(visits, JOIN, tables={"people": people}, epsilon=1, **terms)


WHOLE = {
    "frame": lambda rows, folder: rows,
    "shuffled": lambda rows, folder: rows.sample(frac=1, random_state=0).iloc[:, ::-1],
    "csv": lambda rows, folder: saved(rows[::-1], folder / "copy.csv", sep=";"),
    "parquet": lambda rows, folder: saved(rows, folder / "copy.parquet"),
}
PARTS = {
    "workbook": lambda rows, folder: saved(rows, folder / "copy.xlsx"),
    "two columns": lambda rows, folder: rows[["name", "patient"]],
    "with an index": lambda rows, folder: saved(
        rows[["patient", "name"]], folder / "part.csv", index=True
    ),
    "some rows": lambda rows, folder: rows.sample(15, random_state=0),
    "one more column": lambda rows, folder: rows.head(50).assign(region="north"),
    "renamed": lambda rows, folder: rows.set_axis(["patient", "a", "b", "c"], axis=1),
    "more rows": lambda rows, folder: pd.concat([rows, patients(1).head(30)]),
}


@pytest.mark.parametrize("copy", WHOLE | PARTS)
def test_a_private_file_cannot_be_joined_in_any_form(ledger, visits, tmp_path, copy):
    ledger.register("patients", saved(patients(), tmp_path / "patients.csv"), PATIENTS, BUDGET)
    refused(ledger, lambda: join(visits, (WHOLE | PARTS)[copy](patients(), tmp_path)))


@pytest.mark.parametrize("copy", WHOLE)
def test_a_private_frame_cannot_be_joined_in_any_form(ledger, visits, tmp_path, copy):
    ledger.register("patients", patients(), PATIENTS, BUDGET)
    refused(ledger, lambda: join(visits, WHOLE[copy](patients(), tmp_path)))


def test_an_earlier_version_under_an_earlier_schema_is_private_still(ledger, visits):
    ledger.register("patients", patients(), PATIENTS, BUDGET)
    fewer = dp.Schema(unit="row", columns={"salary": PATIENTS.columns["salary"]})
    ledger.update("patients", patients(1), schema=fewer)
    refused(ledger, lambda: join(visits, patients()[::-1]))


def test_a_registered_file_is_private_after_it_has_changed(ledger, visits, tmp_path):
    ledger.register("patients", saved(patients(), tmp_path / "patients.csv"), PATIENTS, BUDGET)
    refused(ledger, lambda: join(visits, saved(patients(1), tmp_path / "patients.csv")))


@pytest.mark.parametrize("in_memory", [True, False])
@pytest.mark.parametrize("part", [slice(None), slice(40)])
def test_private_rows_are_no_validation_set(ledger, tmp_path, in_memory, part):
    source = patients() if in_memory else saved(patients(), tmp_path / "patients.csv")
    data = ledger.register("patients", source, PATIENTS, BUDGET)
    copy = saved(patients()[["dx", "salary"]][part], tmp_path / "validation.csv")
    refused(ledger, lambda: valuation.value(data, target="dx", validation=copy, epsilon=0.01))


@pytest.mark.parametrize("values", [2, 10, 30, 100, 1000])
def test_another_sample_of_the_same_population_is_accepted(ledger, tmp_path, values):
    random = np.random.default_rng(values)
    rows = pd.DataFrame(random.geometric(1 / values, (3000, 2)), columns=["x", "y"])
    schema = dp.Schema(unit="row", columns={name: {"type": "integer"} for name in "xy"})
    data = ledger.register("d", saved(rows[:2000], tmp_path / "d.csv"), schema, BUDGET)
    for size in (10, 100, 1000):
        assert data.public_input(rows[-size:], "validation set").rows == size


def test_a_table_of_places_is_accepted_though_the_data_repeats_its_columns(ledger, tmp_path):
    places = pd.DataFrame({"zip": range(300), "county": np.arange(300) // 10})
    schema = dp.Schema(unit="row", columns={"zip": PATIENT, "age": PATIENT})
    for size in (30, 300, 3000):
        rows = places.sample(size, replace=True, random_state=0).assign(age=30)
        data = ledger.register(f"d{size}", saved(rows, tmp_path / f"{size}.csv"), schema, BUDGET)
        assert data.public_input(places, "joined table").rows == 300


def test_a_rehearsal_cannot_join_a_private_table(ledger, visits, tmp_path):
    path = saved(patients(), tmp_path / "patients.csv")
    ledger.register("patients", path, PATIENTS, BUDGET)
    step = {"release": "query", "sql": JOIN, "tables": {"people": str(path)}, "epsilon": 1}
    refused(ledger, lambda: dp.plans.rehearse(ledger, {"dataset": "visits", "steps": [step]}))


def test_the_refusal_of_a_join_does_not_advise_a_private_table(visits):
    with pytest.raises(dp.InputError, match="already published"):
        releases.query(visits, JOIN, epsilon=1)


def test_a_table_joined_on_the_unit_is_a_list_of_people(visits, tmp_path):
    with pytest.warns(dp.PrivacyWarning, match="list of people"):
        record = join(visits, saved(patients(), tmp_path / "staff.csv")).record
    [listed] = record["public_inputs"]
    assert (listed["role"], listed["file"], listed["rows"]) == ("joined table", "staff.csv", 200)
    assert listed["lists_units"]


def test_a_table_joined_on_another_column_is_recorded_without_a_warning(visits):
    wards = pd.DataFrame({"ward": ["a", "b"], "floor": [1, 2]})
    sql = "SELECT floor, COUNT(*) FROM visits JOIN wards USING (ward) GROUP BY 1"
    with warnings.catch_warnings(action="error"):
        record = releases.query(visits, sql, tables={"wards": wards}, epsilon=1).record
    [listed] = record["public_inputs"]
    assert (listed["name"], listed["columns"]) == ("wards", ["ward", "floor"])
    assert not listed["lists_units"]


def test_a_list_of_people_is_a_serious_hazard_and_is_listed_everywhere(ledger, visits, cli):
    join(visits, saved(patients(), Path("staff.csv")), name="q", purpose="study")
    listing = cli("audit", "--json").out
    assert cli("audit", "--html", "a.html", "--csv", "a.csv").status == 0
    page = Path("a.html").read_text()
    assert 'hazard bad" data-hazard="list-of-people"' in page
    entry = cli("registry-entry", "q", "--curator", "Office", "--region", "Wales").out
    for text in (listing, page, Path("a.csv").read_text(), entry):
        assert "staff.csv" in text


def test_a_private_file_is_no_workload(ledger, visits, tmp_path):
    wards = saved(pd.DataFrame({"ward": ["a", "b", "a"]}), tmp_path / "wards.csv")
    record = releases.histogram(visits, ["ward"], workload=wards, epsilon=1).record
    assert [public["role"] for public in record["public_inputs"]] == ["workload"]
    schema = dp.Schema(unit="row", columns={"ward": VISITS.columns["ward"]})
    ledger.register("wards", wards, schema, BUDGET)
    refused(
        ledger, lambda: releases.histogram(visits, ["ward"], workload=wards, epsilon=1), "wards"
    )


def test_rows_that_were_used_as_public_draw_a_warning_when_registered(ledger, visits, tmp_path):
    entry = join(visits, patients()[["name", "patient"]]).record["entry"]
    with pytest.warns(dp.PrivacyWarning, match=f"public input to entry {entry}"):
        ledger.register("patients", saved(patients()[::-1], tmp_path / "p.csv"), PATIENTS, BUDGET)


def test_a_sample_of_private_rows_draws_a_warning_when_registered_as_public(ledger, tmp_path):
    ledger.register("patients", saved(patients(), tmp_path / "p.csv"), PATIENTS, BUDGET)
    with pytest.warns(dp.PrivacyWarning, match="private data set 'patients'"):
        ledger.register("trial", patients().head(50), PATIENTS, BUDGET, public=True)


def schema_with(column, folder):
    fields = VISITS.to_dict()
    fields["columns"]["extra"] = column
    return dp.Schema.from_dict(fields, folder=folder)


@pytest.mark.parametrize(
    "column",
    [
        {"type": "text", "from": "patient", "lookup_file": "names.csv"},
        {"type": "category", "from": "ward", "other": "else", "values_file": "patients.csv"},
    ],
    ids=["lookup", "values"],
)
def test_a_schema_cannot_list_private_rows(ledger, tmp_path, column):
    ledger.register("patients", saved(patients(), tmp_path / "patients.csv"), PATIENTS, BUDGET)
    saved(patients()[["patient", "name"]], tmp_path / "names.csv")
    rows, schema = pd.DataFrame({"patient": [1], "ward": ["a"]}), schema_with(column, tmp_path)
    refused(ledger, lambda: ledger.register("visits", rows, schema, BUDGET))


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_lookup_that_the_data_repeats_once_a_key_draws_a_warning(ledger, tmp_path, in_memory):
    places = pd.DataFrame({"zip": range(300), "county": np.arange(300) // 10})
    schema = dp.Schema(unit="row", columns=dict.fromkeys(["zip", "county", "age"], PATIENT))
    rows = places.assign(age=30)
    data = ledger.register(
        "d", rows if in_memory else saved(rows, tmp_path / "d.csv"), schema, BUDGET
    )
    sql = "SELECT p.county, COUNT(*) FROM d JOIN p USING (zip) GROUP BY 1"
    with pytest.warns(dp.PrivacyWarning, match="also in the private data set 'd'"):
        assert len(releases.query(data, sql, tables={"p": places}, epsilon=1).table) == 30
    refused(ledger, lambda: releases.query(data, sql, tables={"p": rows[:99]}, epsilon=1), "d")
    refused(ledger, lambda: data.public_input(places, "validation set"), "d")


def test_a_lookup_from_the_unit_is_a_list_of_people(ledger, tmp_path):
    schema = schema_with({"type": "text", "from": "patient", "lookup": {"1": "Ann"}}, tmp_path)
    with pytest.warns(dp.PrivacyWarning, match="list of people"):
        data = ledger.register("v", pd.DataFrame({"patient": [1], "ward": ["a"]}), schema, BUDGET)
    [listed] = releases.histogram(data, ["ward"], epsilon=1).record["public_inputs"]
    assert (listed["role"], listed["name"], listed["lists_units"]) == ("lookup", "extra", True)
    assert b'data-hazard="list-of-people"' in audit_page(ledger.evidence())


def test_a_node_list_is_recorded(ledger):
    schema = dp.Schema(unit={"edge": ["a", "b"]}, columns={"a": PATIENT, "b": PATIENT})
    data = ledger.register("g", pd.DataFrame({"a": [1], "b": [2]}), schema, BUDGET)
    [listed] = releases.graph_statistic(data, "edges", epsilon=1).record["public_inputs"]
    assert (listed["role"], listed["rows"]) == ("node list", 1000)


def test_an_input_from_before_the_gate_is_listed_as_unchecked():
    charge = {"kind": "charge", "parameters": {"tables": {"people": "ab12"}}}
    [listed] = inputs_of(charge)
    assert (listed["name"], listed["unchecked"]) == ("people", True)
