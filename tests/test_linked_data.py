"""Linked data sets, and bounds that a release sets for itself, through the ledger."""

import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import pytest
import yaml

import dprelease as dp
from dprelease import plans, releases
from dprelease.errors import BudgetExceeded, DataChanged, InputError, NameTaken, PrivacyWarning
from dprelease.reading import draft_schema
from dprelease.schema import Schema
from tests.engines.clinic import make_clinic, make_schema

pytestmark = pytest.mark.filterwarnings("ignore:Epsilon .* is above")

CLINIC = make_clinic()
VISITS = CLINIC["visits"].merge(CLINIC["patients"])
EXACT = 10**5


@pytest.fixture
def ledger(tmp_path):
    return dp.Ledger(tmp_path / "ledger.db")


def register(ledger, data=CLINIC, schema=None, epsilon=10**6, name="clinic"):
    return ledger.register(name, data, schema or make_schema(), dp.Budget(epsilon=epsilon))


def total(data, column="day", **terms):
    return releases.histogram(data, [column], **{"epsilon": EXACT} | terms).table["count"].sum()


def saved(kind, folder):
    if kind == "folder":
        for name, frame in CLINIC.items():
            if name == "visits":
                frame.to_parquet(folder / "Visits.parquet")
            elif name == "drugs":
                frame.to_excel(folder / "drugs.xlsx", index=False)
            else:
                frame.to_csv(folder / f"{name}.csv.gz", index=False)
        (folder / "drugs.txt").write_text("a\nb\nc\n")
        return folder
    path = folder / f"clinic.{kind}"
    if kind == "xlsx":
        with pd.ExcelWriter(path) as book:
            for name, frame in CLINIC.items():
                frame.to_excel(book, sheet_name=name.title(), index=False)
    elif kind == "duckdb":
        with duckdb.connect(path) as database:
            for name, frame in CLINIC.items():
                database.from_df(frame).create(name)
    else:
        with closing(sqlite3.connect(path)) as database:
            for name, frame in CLINIC.items():
                frame.to_sql(name, database, index=False)
    return f"sqlite:///{path}" if kind == "url" else path


@pytest.mark.parametrize("kind", ["folder", "xlsx", "sqlite", "duckdb", "url"])
def test_every_kind_of_source_gives_the_same_rows_when_it_is_opened_again(kind, ledger, tmp_path):
    fields = make_schema().to_dict()
    fields["tables"]["drugs"] = {"public": True}
    register(ledger, saved(kind, tmp_path), Schema.from_dict(fields))
    data = ledger.dataset("clinic")
    assert data.schema.tables["drugs"].columns["price"].type == "integer"
    assert data.public_rows("drugs")["c1"].to_pylist() == [1, 10, 100]
    assert total(data.table("visits").where("age < 50")) == (VISITS.age < 50).sum()
    with pytest.raises(InputError, match="already registered as 'clinic'"):
        register(ledger, name="again")
    assert ledger.verify()


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_one_table_of_a_database_is_the_one_named_after_the_data_set(kind, ledger, tmp_path):
    path, columns = saved(kind, tmp_path), make_schema().to_dict()["tables"]
    unit = {"column": "patient"}
    register(ledger, path, Schema(unit=unit, columns=columns["visits"]["columns"]), name="visits")
    ages = {"unit": "row", "columns": columns["patients"]["columns"]}
    with pytest.raises(InputError, match="table: NAME"):
        register(ledger, path, Schema(**ages), name="people")
    register(ledger, path, Schema(**ages, file={"table": "patients"}), name="people")
    assert total(ledger.dataset("visits")) == len(VISITS)
    assert total(ledger.dataset("people"), "age") == 40


def test_a_changed_table_stops_a_release_until_it_is_updated(ledger, tmp_path):
    register(ledger, saved("folder", tmp_path))
    CLINIC["prescriptions"][5:].to_csv(tmp_path / "prescriptions.csv.gz", index=False)
    with pytest.raises(DataChanged, match="dprelease update clinic"):
        total(ledger.dataset("clinic").table("visits"))
    data = ledger.update("clinic")
    assert total(data.table("prescriptions")) == len(CLINIC["prescriptions"]) - 5


def test_a_private_table_is_recognised_alone(ledger, tmp_path):
    data = register(ledger, saved("folder", tmp_path))
    alone = Schema(unit="row", columns={"day": {"type": "integer"}})
    with pytest.raises(InputError, match="already registered as 'clinic'"):
        register(ledger, CLINIC["visits"], alone, name="visits")
    for copy in (tmp_path / "Visits.parquet", CLINIC["visits"][::-1], CLINIC["visits"][:60]):
        with pytest.raises(InputError, match="private data set 'clinic'"):
            data.public_input(copy, "joined table")


def test_a_table_with_a_budget_cannot_join_a_linked_data_set(ledger):
    alone = Schema(unit={"column": "patient"}, columns={"day": {"type": "integer"}})
    register(ledger, CLINIC["visits"], alone, name="visits")
    with pytest.raises(InputError, match="already registered as 'visits'"):
        register(ledger)


def test_a_public_table_passes_the_gate(ledger):
    fields = make_schema().to_dict()
    fields["tables"]["extra"] = {"public": True}
    with pytest.raises(InputError, match="table 'extra' is not public"):
        register(ledger, CLINIC | {"extra": CLINIC["visits"][:60]}, Schema.from_dict(fields))
    with pytest.warns(PrivacyWarning, match="list of people"):
        register(ledger, CLINIC | {"extra": VISITS[["patient"]]}, Schema.from_dict(fields))


def test_the_schemas_limit_holds_in_each_table_unless_a_release_gives_its_own(ledger):
    visits = register(ledger, schema=make_schema(max_rows=2)).table("visits")
    assert total(visits) == VISITS.groupby("patient").size().clip(upper=2).sum()
    early = VISITS[VISITS.day < 10].groupby("patient").size()
    assert total(visits.where("day < 10"), max_rows=3) == early.clip(upper=3).sum()
    assert total(visits.where("day < 10"), max_rows="auto") == early.sum()


def test_a_found_bound_is_recorded_and_scales_the_noise(ledger):
    visits = register(ledger).table("visits")
    release = releases.histogram(visits, ["day"], method="flat", epsilon=1000, name="days")
    bound = release.record["max_rows"]
    assert VISITS.groupby("patient").size().max() <= bound == release.schema.max_rows
    assert any(f"at most {bound} of its selected rows" in n for n in release.record["notes"])
    spent = [float(noise["epsilon"]) for noise in release.record["noise"]]
    assert (spent, release.record["noise"][-1]["sensitivity"]) == ([250, 50, 700], str(bound))
    again = releases.histogram(visits, ["day"], method="flat", epsilon=1000, name="days")
    assert again.replayed
    with pytest.raises(NameTaken):
        releases.histogram(visits, ["day"], method="flat", epsilon=1000, name="days", max_rows=3)
    assert dp.evaluate(visits, "days").measures


@pytest.mark.parametrize("max_rows", [None, 2])
def test_only_conditions_on_a_units_own_row_make_linked_selections_disjoint(ledger, max_rows):
    data = register(ledger, schema=make_schema(max_rows), epsilon=1)
    total(data.table("visits").where("age < 50 AND day < 10"), epsilon=1)
    for table in ("visits", "prescriptions"):
        with pytest.raises(BudgetExceeded):
            total(data.table(table).where("day >= 10"), epsilon=0.01)
    total(data.table("prescriptions").where("age >= 50"), epsilon=1)
    assert data.remaining() == 0


@pytest.mark.parametrize("max_rows", [None, 20])
@pytest.mark.parametrize("table", ["patients", "counted"])
def test_a_table_with_one_row_a_unit_pays_for_no_bound(ledger, table, max_rows):
    fields = make_schema().to_dict()
    fields["unit"]["max_rows"] = max_rows
    fields["views"] = {"counted": "SELECT patient, COUNT(*) AS age FROM visits GROUP BY patient"}
    data = register(ledger, CLINIC, Schema.from_dict(fields)).table(table)
    record = releases.histogram(data, "age:0,50,100", epsilon=1, method="flat").record
    assert [(n["epsilon"], n["sensitivity"]) for n in record["noise"]] == [("1", "1")]
    assert not any("Each unit kept" in note for note in record.get("notes", ()))


def test_a_column_of_the_same_name_in_another_table_is_not_the_same_column(ledger):
    fields = make_schema().to_dict()
    fields["tables"]["visits"]["columns"]["age"] = {"type": "integer", "min": 0, "max": 100}
    data = register(ledger, CLINIC | {"visits": VISITS}, Schema.from_dict(fields), epsilon=1)
    total(data.table("patients").where("age < 50"), "age", epsilon=1)
    assert data.table("visits").where("age >= 50").remaining() == 0
    assert data.table("visits").where("patients_age >= 50").remaining() == 1


def test_a_bound_of_its_own_pays_for_whole_units_and_whole_periods(ledger):
    frame = VISITS.assign(seen=pd.Timestamp("2024-01-15") + pd.to_timedelta(VISITS.day, "D"))
    columns = {
        "seen": {"type": "date", "min": "2024-01-01", "max": "2024-02-29"},
        "day": {"type": "integer", "min": 0, "max": 30},
    }
    unit = {"column": "patient", "max_rows": 2, "per": "month", "time": "seen"}
    data = register(ledger, frame, Schema(unit=unit, columns=columns), epsilon=1)
    total(data.where("seen < '2024-01-20' AND day < 3"), epsilon=1, max_rows=5)
    with pytest.raises(BudgetExceeded):
        total(data.where("seen = '2024-01-25' AND day >= 3"), epsilon=0.01)
    total(data.where("seen >= '2024-02-01'"), epsilon=1, max_rows="auto")


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda data: total(data), "Choose one with --from"),
        (lambda data: data.where("age < 3"), "Choose one with --from"),
        (lambda data: data.table("doctors"), "It has: patients, visits, prescriptions"),
        (lambda data: data.table("drugs"), "is public"),
        (lambda data: total(data.table("visits"), max_rows=0), "`auto`, or a whole number"),
        (lambda data: total(data.table("prescriptions"), "cost:4"), "needs `min` and `max`"),
    ],
)
def test_a_refusal_is_free_and_gives_the_way_out(ledger, ask, message):
    data = register(ledger, epsilon=1)
    with pytest.raises(InputError, match=message):
        ask(data)
    assert data.remaining() == 1


def test_a_plan_is_rehearsed_on_made_up_tables_and_reruns_for_free(ledger, tmp_path):
    data = register(ledger, saved("folder", tmp_path), epsilon=2)
    steps = [
        {"release": "histogram", "by": ["drug"], "from": "prescriptions"},
        {"release": "histogram", "by": ["day"], "max_rows": "2"},
    ]
    plan = {"dataset": "clinic", "epsilon": 1, "from": "visits", "steps": steps}
    assert [len(step.table) for step in plans.rehearse(ledger, plan)] == [3, 31]
    with pytest.raises(InputError, match="rehearsal set is not public"):
        plans.rehearse(ledger, plan, rows=CLINIC)
    assert plans.run(ledger, plan)[1].record["max_rows"] == 2
    assert all(step.replayed for step in plans.run(ledger, plan))
    assert data.remaining() == 1


@pytest.mark.parametrize("kind", ["folder", "xlsx", "sqlite"])
def test_a_draft_proposes_the_links_and_calls_nothing_public(kind, ledger, tmp_path):
    source = saved(kind, tmp_path)
    (tmp_path / "draft.yaml").write_text(draft_schema(source))
    schema = Schema.load(tmp_path / "draft.yaml")
    found = {
        name.lower(): (link.by.column, link.key and link.key.column)
        for name, link in schema.links.items()
    }
    assert found == {
        "patients": ("patient", "patient"),
        "visits": ("patient", "visit"),
        "prescriptions": ("visit_id", None),
    }
    assert (schema.unit.column, len(schema.tables)) == ("patient", 3)
    with pytest.raises(InputError, match="draft"):
        register(ledger, source, schema)
    assert register(ledger, source, schema.confirmed()).check().units == 40


def test_a_draft_does_not_tie_tables_by_their_own_row_numbers():
    people = pd.DataFrame({"id": range(30), "age": 1})
    orders = pd.DataFrame({"id": range(20), "customer_id": [3, 4] * 10, "shop_id": 0})
    shops = pd.DataFrame({"id": range(3), "size": 2})
    draft = yaml.safe_load(draft_schema({"customers": people, "orders": orders, "shops": shops}))
    assert list(draft["tables"]) == ["customers", "orders"]
    assert draft["tables"]["orders"]["parent"] == {"table": "customers", "by": "customer_id"}


def test_a_release_is_not_written_over_a_table_or_beside_it(ledger, tmp_path):
    register(ledger, saved("folder", tmp_path), epsilon=1)
    step = {"release": "histogram", "by": ["day"], "from": "visits", "epsilon": 1}
    for name in ("Visits.parquet", "visits.csv"):
        with pytest.raises(InputError, match="of 'clinic'"):
            plans.run(ledger, {"dataset": "clinic", "steps": [step | {"out": tmp_path / name}]})
    plans.run(ledger, {"dataset": "clinic", "steps": [step | {"out": tmp_path / "days.csv"}]})
    assert ledger.dataset("clinic").check().units == 40
