"""Spark's part of the contract in tests/reading/test_sources.py, under settings that vary."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dprelease as dp
from dprelease.engines import load
from tests.reading import awkward
from tests.reading.awkward import ANSWERS, COUNTS, KEYED_SCHEMA, PEOPLE, SCHEMA, counts, register

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")

SETTINGS = {
    "spark.sql.session.timeZone": "GMT+8",
    "spark.sql.execution.arrow.useLargeVarTypes": "true",
    "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED",
}


@pytest.fixture
def on_spark(spark, tmp_path):
    def frame(table):
        pq.write_table(table, tmp_path / "given.parquet")
        return spark.read.parquet(str(tmp_path / "given.parquet"))

    before = {key: spark.conf.get(key) for key in SETTINGS}
    for key, value in SETTINGS.items():
        spark.conf.set(key, value)
    yield frame
    for key, value in before.items():
        spark.conf.set(key, value)


def test_the_same_rows_give_the_same_counts(on_spark, ledger, tmp_path):
    # The calendar's ends as instants, which Spark writes as INT96, and a day in no stated zone.
    table = ANSWERS.set_column(8, "until", ANSWERS["until"].cast(pa.timestamp("us", "UTC")))
    columns = SCHEMA.to_dict()["columns"] | {"day": {"type": "date", "from": "seen"}}
    columns["day"] |= {"nullable": True, "min": "2024-02-29", "max": "2024-03-01"}
    schema, frame = dp.Schema(unit="row", columns=columns), on_spark(table)
    data = register(ledger, frame, schema)
    assert counts(data, "day") == [50, 50, 4]
    assert counts(data, "price:0,0.3,1.234,2") == COUNTS["price:0,0.3,1.234,2"]

    frame.write.parquet(str(tmp_path / "written"))
    assert load(tmp_path / "written", schema).fingerprint() == data.snapshot.engine().fingerprint()
    assert load(tmp_path / "written", SCHEMA).fingerprint() == load(ANSWERS, SCHEMA).fingerprint()


def test_keys_stay_apart(on_spark, ledger):
    data = register(ledger, on_spark(awkward.keyed("binary")), KEYED_SCHEMA)
    assert counts(data, "x") == [PEOPLE]
