"""On both engines, one person's identifier has no effect on which rows the others keep."""

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dprelease.engines import load
from dprelease.engines.base import RowCount
from dprelease.errors import InputError
from dprelease.predicate import Predicate
from dprelease.reading.paths import parts_of
from dprelease.schema import Schema

IDS = ["7", "07", "a", "A", "é", "e\u0301", "a b", "9" * 19] * 4
OTHERS = len(IDS)
SCHEMA = Schema.from_dict(
    {
        "unit": {"column": "id", "max_rows": 2},
        "columns": {"row": {"type": "integer", "min": 0, "max": OTHERS}},
    }
)
ENDINGS = ["\0", "\x009", "\u200b", "\ufeff", "\uffff", '"', "\\", "%", ".00", "e0", "\n1", "😀"]


def kept(source):
    sums = load(source, SCHEMA).sums(Predicate.ALWAYS, [SCHEMA.column("row")], [RowCount()])
    return set(sums.cells[0].tolist()) - {OTHERS}


def people(ids):
    return pa.table({"id": ids, "row": range(len(ids))})


@settings(max_examples=2, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(IDS), st.lists(st.sampled_from(ENDINGS), min_size=1, max_size=2))
@example("a", ["\x009"])
def test_an_awkward_identifier(spark, start, endings):
    before, table = kept(people(IDS)), people([*IDS, start + "".join(endings)])
    assert len(before) == 16
    for source in (table, spark.createDataFrame(table)):
        if "\0" in "".join(endings):
            with pytest.raises(InputError, match="NUL"):
                kept(source)
        else:
            assert kept(source) == before


def test_spark_refuses_text_that_is_not_utf8(spark):
    frame = spark.sql("SELECT CAST(X'41E942' AS STRING) AS id, 0 AS row")
    with pytest.raises(InputError, match="the cell is not UTF-8"):
        load(frame, SCHEMA)


def test_spark_may_not_read_a_table_without_its_log(spark, tmp_path):
    delta, hudi = tmp_path / "a table", tmp_path / "hudi"
    for _ in range(2):
        deltalake.write_deltalake(delta, people(IDS), mode="overwrite")
    (hudi / ".hoodie").mkdir(parents=True)
    pq.write_table(people(IDS), hudi / "part.parquet")
    for folder, kind in ((delta, "Delta Lake"), (hudi, "Hudi")):
        with pytest.raises(InputError, match=f"{kind}.*without that log"):
            load(spark.read.parquet(str(folder)).where("row >= 0"), SCHEMA)
    live = spark.read.parquet(*(str(part.path) for part in parts_of(delta)[0]))
    assert load(live, SCHEMA).fingerprint() == load(delta, SCHEMA).fingerprint()
