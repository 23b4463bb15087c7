"""What every engine must do with linked tables, and with bounds chosen after a filter."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dprelease.engines import load, selection
from dprelease.engines.base import RowCount
from dprelease.errors import InputError
from dprelease.predicate import Predicate, parse_predicate
from dprelease.schema import Schema
from dprelease.schema.axes import make_axis
from tests.engines.clinic import make_clinic, make_schema

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")

CLINIC = make_clinic()
JOINED = (
    CLINIC["prescriptions"]
    .merge(CLINIC["visits"], left_on="visit_id", right_on="visit")
    .merge(CLINIC["patients"])
)


@pytest.fixture(scope="module", params=["duckdb", "spark"])
def open_engine(request):
    if request.param == "duckdb":
        return load
    spark = request.getfixturevalue("spark")

    def on_spark(frame):
        return spark.createDataFrame(pa.Table.from_pandas(frame, preserve_index=False))

    def open_on_spark(data, schema):
        if isinstance(data, dict):
            return load({n: f if n == "drugs" else on_spark(f) for n, f in data.items()}, schema)
        return load(on_spark(data), schema)

    return open_on_spark


@pytest.fixture(scope="module")
def clinic(open_engine):
    return open_engine(CLINIC, make_schema(max_rows=3))


def counts(engine, name):
    found = engine.sums(Predicate.ALWAYS, [make_axis(engine.schema.column(name))], [RowCount()])
    return dict(zip(found.cells[0].tolist(), found.sums[0].tolist(), strict=True))


def test_every_row_has_its_unit_and_each_table_is_bounded_on_its_own(clinic):
    sizes = JOINED.groupby("patient").size()
    for table, expected in (("t2", sizes), ("t2_cut", sizes.clip(upper=3))):
        found = clinic.aggregate(
            f"SELECT CAST(unit AS STRING) AS who, COUNT(*) AS n FROM {table} GROUP BY unit"
        )
        assert dict(zip(*found.to_pydict().values(), strict=True)) == expected.to_dict()
    found = clinic.findings()
    assert (found.rows, found.units) == (sum(map(len, CLINIC.values())) - 3, 40)
    visits = CLINIC["visits"].groupby("patient").size()
    assert found.rows_cut == (sizes - 3).clip(lower=0).sum() + (visits - 3).clip(lower=0).sum()


def test_a_session_joins_keys_public_tables_and_tables_of_its_own(clinic):
    with clinic.session() as session:
        given = session.give(pa.table({"code": [0, 1], "name": ["a", "b"]}))
        kept = session.keep("SELECT t2.c0 FROM t2 JOIN t1 ON t2.k0 = t1.k1 WHERE t1.c0 < 10")
        found = session.fetch(
            f"WITH named AS (SELECT name FROM {kept} JOIN {given} ON c0 = code) "
            "SELECT SUM(t3.c1) AS price FROM named JOIN t3 ON name = t3.c0 AND name <> '{x}'"
        )
    prices = JOINED[JOINED.day < 10].drug.map({"a": 1, "b": 10})
    assert found["price"][0].as_py() == prices.sum()


def test_an_engines_error_quotes_no_cell(clinic):
    with pytest.raises(InputError, match="could not finish") as caught:
        clinic.aggregate("SELECT SUM(CAST(unit AS BIGINT)) FROM t1")
    assert "p1" not in str(caught.value)


def test_a_table_with_its_ancestors_is_filtered_first_and_then_bounded(clinic):
    flat = selection.with_ancestors(clinic, "prescriptions")
    assert counts(flat, "age") == Counter(JOINED.age)
    where = parse_predicate("day < 10", flat.schema)
    sizes = JOINED[JOINED.day < 10].groupby(["patient", "age"]).size()
    found = selection.unit_sizes(flat, where)
    assert dict(zip(*found, strict=True)) == Counter(sizes)
    expected = sizes.clip(upper=2).groupby("age").sum().to_dict()
    assert counts(selection.bounded(flat, where, 2), "age") == expected


def test_engines_agree_on_fingerprints_and_on_the_rows_they_keep(clinic):
    shuffled = {name: frame.sample(frac=1, random_state=0) for name, frame in CLINIC.items()}
    other = load(shuffled, clinic.schema)
    assert clinic.fingerprint() == other.fingerprint()
    for name, (_, digest) in clinic.table_digests().items():
        assert digest == load(CLINIC[name], clinic.schema.alone(name)).fingerprint()
    sql = "SELECT lot FROM t2_cut"
    assert clinic.aggregate(sql).sort_by("lot")[0] == other.aggregate(sql).sort_by("lot")[0]


def test_an_orphan_is_refused(open_engine):
    with pytest.raises(InputError, match=r"'patient': 'p0'.* is not in patients\.patient"):
        open_engine(CLINIC | {"patients": CLINIC["patients"][1:]}, make_schema())


def test_one_table_keeps_the_rows_over_its_limit_for_sql_and_other_bounds(open_engine):
    frame = pd.DataFrame({"who": [1, 1, 1, 2, 3], "x": [0, 1, 2, 0, 1], "n": [5, 1, 2, 1, 9]})
    unit = {"column": "who", "max_rows": 2, "first_by": "x"}
    columns = {"x": {"type": "integer", "min": 0, "max": 2}}
    engine = open_engine(frame, Schema(unit=unit, columns=columns, weight="n"))
    totals = "SELECT (SELECT SUM(weight) FROM t0) AS a, (SELECT SUM(weight) FROM t0_cut) AS b"
    assert engine.aggregate(totals).to_pylist() == [{"a": 18, "b": 5}]
    assert counts(selection.bounded(engine, Predicate.ALWAYS, 7), "x") == {0: 6, 1: 8, 2: 1}


@pytest.mark.parametrize("gone", ["p0", "p7"])
def test_removing_a_unit_changes_no_other_units_bounded_rows(gone):
    def kept(data):
        flat = selection.with_ancestors(load(data, make_schema()), "prescriptions")
        rows = selection.bounded(flat, Predicate.ALWAYS, 2).records(Predicate.ALWAYS, ["cost"])
        assert (np.diff(rows.unit) >= 0).all()
        assert np.bincount(rows.unit).max() == 2
        return set(rows.columns["cost"])

    theirs = JOINED[JOINED.patient == gone]
    fewer = CLINIC | {n: CLINIC[n][CLINIC[n].patient != gone] for n in ("patients", "visits")}
    fewer["prescriptions"] = CLINIC["prescriptions"].query("visit_id not in @theirs.visit")
    assert kept(fewer) == kept(CLINIC) - set(theirs.cost)


def test_moving_a_row_to_another_key_changes_the_fingerprint():
    visits = CLINIC["visits"].assign(visit=np.roll(CLINIC["visits"].visit, 1))
    digests = {load(d, make_schema()).fingerprint() for d in (CLINIC, CLINIC | {"visits": visits})}
    assert len(digests) == 2


def test_a_repeated_key_and_a_contradicted_unit_are_refused():
    twice = pd.concat([CLINIC["visits"], CLINIC["visits"][:1]])
    with pytest.raises(InputError, match=f"row {len(twice)}, column 'visit': '0' is repeated"):
        load(CLINIC | {"visits": twice}, make_schema())
    fields = make_schema().to_dict()
    fields["tables"]["prescriptions"]["columns"]["patient"] = {"type": "text"}
    wrong = CLINIC["prescriptions"].assign(patient="p1")
    with pytest.raises(InputError, match="is not the unit of the row's parent"):
        load(CLINIC | {"prescriptions": wrong}, Schema.from_dict(fields))


def test_an_identifier_is_read_alike_in_every_table():
    listed = {"columns": {"who": {"type": "integer", "min": 0, "max": 1}}}
    schema = Schema(unit={"column": "who"}, tables={"a": listed, "b": {}})
    data = {"a": pd.DataFrame({"who": [7, 8]}), "b": pd.DataFrame({"who": ["007", "8.0"]})}
    assert load(data, schema).findings().units == 2


def test_batches_on_disk_with_numbers_and_words_as_identifiers_give_the_same_rows(monkeypatch):
    def renamed(ids):
        return ids.map(lambda visit: f"v{visit}" if visit > 130 else str(visit))

    mixed = CLINIC | {
        "visits": CLINIC["visits"].assign(visit=lambda frame: renamed(frame.visit)),
        "prescriptions": CLINIC["prescriptions"].assign(visit_id=lambda f: renamed(f.visit_id)),
    }
    whole = load(mixed, make_schema())
    monkeypatch.setattr("dprelease.reading.source.BATCH_ROWS", 16)
    monkeypatch.setattr("dprelease.engines.spill.MEMORY_BYTES", 1000)
    spilled = load(mixed, make_schema())
    assert spilled.fingerprint() == whole.fingerprint()
    flat = selection.with_ancestors(spilled, "prescriptions")
    assert counts(selection.bounded(flat, Predicate.ALWAYS, 1000), "age") == Counter(JOINED.age)


def test_empty_tables_are_tables():
    engine = load({name: frame[:0] for name, frame in CLINIC.items()}, make_schema(max_rows=2))
    flat = selection.with_ancestors(engine, "prescriptions")
    assert engine.findings().rows == 0
    assert counts(selection.bounded(flat, Predicate.ALWAYS, 2), "age") == {}
