"""SQL measures the same on Spark as on DuckDB, and only aggregates reach the driver."""

import os
from random import Random

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.engines import load
from dprelease.mechanisms import Randomness
from dprelease.metering.secret import reveal
from dprelease.schema import Schema
from dprelease.sql.binder import Binder
from dprelease.sql.running import Writer
from dprelease.sql.tables import tables_of
from tests import tpch
from tests.privacy import random_sql
from tests.privacy.differences import difference
from tests.privacy.harness import run
from tests.privacy.neighbours import frame

pytestmark = [
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
    pytest.mark.filterwarnings("ignore::dprelease.errors.PrivacyWarning"),
]

BUDGET = dp.Budget(epsilon=1000, delta=1e-4)
# Spark takes seconds over each. These join, group within a unit, and find keys.
TPCH = tpch.ANSWERED if os.environ.get("ALL_TPCH") else [4, 13]
QUERIES = [
    (  # one key a unit, since each engine draws among several by a hash of its own
        "SELECT k, AVG(wild), MEDIAN(code) FROM (SELECT *, MAX(note) OVER (PARTITION BY person) "
        "AS k FROM data) GROUP BY k",
        {"max_groups": 1},
    ),
    (
        "SELECT COUNT(*), SUM(a.cost) FROM data a JOIN rates r ON r.code = a.code "
        "LEFT JOIN bands c ON c.code = a.code "
        "FULL JOIN (SELECT DISTINCT person, big FROM data) b USING (person, big) "
        "RIGHT JOIN data d ON d.person = a.person AND d.code = a.code WHERE a.code NOT IN "
        "(SELECT e.code FROM data e WHERE e.person = a.person AND e.cost > a.cost)",
        {"max_rows": 2},
    ),
]


def on_spark(spark, table):
    return spark.createDataFrame(table.combine_chunks())


def assert_same(order, engines, monkeypatch):
    """Spark is given DuckDB's noisy answers, so it must ask the same of the same true values."""
    from dprelease.engines.spark import SparkSession

    fetch, fetched = SparkSession.fetch, []
    monkeypatch.setattr(
        SparkSession, "fetch", lambda *given: fetched.append(fetch(*given)) or fetched[-1]
    )
    first = run(order, engines[0], Randomness(0))
    second = run(order, engines[1], earlier=first.measurements)
    for found in (first, second):
        if isinstance(found.output, Exception):
            raise found.output
    for (one, _), (other, _) in zip(first.measurements, second.measurements, strict=True):
        if one.statistic:
            moved = difference(reveal(one.statistic), reveal(other.statistic))
            assert not any(map(any, moved)), one.statistic.origin
    pd.testing.assert_frame_equal(first.output["table"], second.output["table"])
    assert fetched
    assert not any({"unit", "lot"} & {*table.column_names} for table in fetched)


@pytest.fixture(scope="module")
def warehouse(spark, tmp_path_factory):
    """A fifth of the customers, at a scale that has suppliers in each nation that is asked for."""
    folder = tpch.generate(tmp_path_factory.mktemp("tpch"), 0.01)
    tables = {
        path.stem: duckdb.read_parquet(str(path)).to_arrow_table()
        for path in folder.glob("*.parquet")
    }
    orders = tables["orders"].filter(pc.field("o_custkey") <= 300)
    private = {
        "customer": tables["customer"].filter(pc.field("c_custkey") <= 300),
        "orders": orders,
        "lineitem": tables["lineitem"].filter(pc.field("l_orderkey").isin(orders["o_orderkey"])),
    }
    ledger = dp.Ledger(folder / "ledger.db")
    data = ledger.register("tpch", tables | private, Schema.load(tpch.SCHEMA), BUDGET)
    sent = {name: on_spark(spark, table) for name, table in private.items()}
    batch = "spark.sql.execution.arrow.maxRecordsPerBatch"  # small ones are slow to type
    before = spark.conf.get(batch)
    spark.conf.set(batch, "10000")
    engine = load(tables | sent, data.schema)
    spark.conf.set(batch, before)
    return data, [data.snapshot.engine(), engine]


@pytest.mark.parametrize("number", TPCH)
def test_tpch(warehouse, number, monkeypatch):
    data, engines = warehouse
    order = releases.query(data, tpch.QUERIES[number], epsilon=100, delta=1e-6, dry_run=True).order
    assert_same(order, engines, monkeypatch)


@pytest.fixture(scope="module")
def awkward(spark, tmp_path_factory):
    schema = Schema(unit={"column": "person"}, columns=random_sql.COLUMNS)
    rows = frame(schema, random_sql.random_neighbours(schema, Random(0)).larger)
    ledger = dp.Ledger(tmp_path_factory.mktemp("ledger") / "l.db")
    data = ledger.register("data", rows, schema, BUDGET)
    table = pa.Table.from_pandas(rows, preserve_index=False)
    return data, [data.snapshot.engine(), load(on_spark(spark, table), schema)]


@pytest.mark.parametrize(("sql", "options"), QUERIES, ids=["keys", "joins"])
def test_keys_limits_and_outer_joins(awkward, sql, options, monkeypatch):
    data, engines = awkward
    terms = {"epsilon": 100, "delta": 1e-6, "dry_run": True, "tables": random_sql.PUBLIC}
    assert_same(releases.query(data, sql, **options, **terms).order, engines, monkeypatch)


def simple(template, random):
    """With a column in each place."""
    leaves = {"N": ["big", "wild", "code", "cost"], "T": ["note"], "D": ["seen"], "B": ["code > 1"]}
    filled = random_sql.PLACE.sub(lambda place: f"({random.choice(leaves[place[0]])})", template)
    return filled.replace("@.", "").replace("#", "PARTITION BY person")


@pytest.mark.parametrize("kind", [*random_sql.TEMPLATES, "window", "summary"])
def test_expressions_on_awkward_values(awkward, kind):
    data, engines = awkward
    others = {"window": random_sql.WINDOWS, "summary": random_sql.SUMMARIES}
    random, templates = Random(0), (random_sql.TEMPLATES | others)[kind]
    items = list(dict.fromkeys(simple(t, random) for t in templates for _ in range(3)))
    items = [item for item in items if item != "CAST((wild) AS TEXT)"]  # 1e+16, or 1.0E16
    rest = "GROUP BY person, kind" * (kind == "summary")
    listed = ", ".join(f"{item} AS c{at}" for at, item in enumerate(items))
    binder = Binder(tables_of(data.schema, "data"))
    step = binder.bind(f"SELECT {listed} FROM data {rest}", final=False).step
    found = []
    for engine in engines:
        with engine.session() as session:
            rows = Writer(session, cut=False, degree=1)(step.sql)
            found.append(session.fetch(f"SELECT * FROM {rows}"))
    differing = {}
    for item, column in zip(items, step.columns, strict=True):
        one, other = (sorted(table[column.value].drop_null().to_pylist()) for table in found)
        if other != (pytest.approx(one) if column.kind == "float" else one):
            differing[item] = sorted({*one} ^ {*other})[:6]
    assert not differing
