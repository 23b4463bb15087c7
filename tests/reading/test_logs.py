"""A folder whose log says which files are live is read through that log, or refused."""

import json
import sys

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dprelease.engines import load, source_digest
from dprelease.errors import InputError
from dprelease.schema import Schema
from tests.reading.rows import read

COLUMNS = {"id": {"type": "integer"}, "town": {"type": "text", "nullable": True}}
TOWNS = ["Ayr", "St Ives", "50%/a=b", None]
PEOPLE = pa.table({"id": [0, 1, 2, 3], "town": TOWNS})


@pytest.mark.parametrize(
    "options",
    [{}, {"partition_by": ["town"]}, {"configuration": {"delta.enableDeletionVectors": "true"}}],
)
def test_delta_gives_its_live_rows(tmp_path, options):
    folder = tmp_path / "my table"
    for _ in range(3):
        deltalake.write_deltalake(folder, PEOPLE, mode="overwrite", **options)
        options = {key: value for key, value in options.items() if key != "configuration"}
    before = source_digest(folder)
    deltalake.DeltaTable(folder).delete("id = 0")
    assert sorted(read(folder, COLUMNS)) == [(1, "St Ives"), (2, "50%/a=b"), (3, None)]
    assert source_digest(folder) != before
    deltalake.DeltaTable(folder).delete()
    assert read(folder, COLUMNS) == []


def test_rows_under_a_deletion_vector_are_left_out(tmp_path, monkeypatch):
    settings = {"delta.enableDeletionVectors": "true"}
    deltalake.write_deltalake(tmp_path, PEOPLE, configuration=settings)
    (file,) = tmp_path.glob("*.parquet")
    vectors = pa.table({"filepath": [file.as_uri()], "selection_vector": [[True, False, False]]})
    monkeypatch.setattr(deltalake.DeltaTable, "deletion_vectors", lambda table: vectors)
    monkeypatch.setattr("dprelease.reading.source.BATCH_ROWS", 2)
    assert read(tmp_path, COLUMNS) == [(0, "Ayr"), (3, None)]


def test_a_column_is_empty_in_parts_older_than_it(tmp_path):
    deltalake.write_deltalake(tmp_path, pa.table({"id": [9]}))
    deltalake.write_deltalake(tmp_path, PEOPLE[:1], mode="append", schema_mode="merge")
    assert sorted(read(tmp_path, COLUMNS)) == [(0, "Ayr"), (9, None)]


def test_delta_with_no_removed_file_is_identified_as_its_plain_folder(tmp_path):
    deltalake.write_deltalake(tmp_path, PEOPLE, partition_by=["town"])
    schema = Schema.from_dict({"unit": "row", "columns": COLUMNS})
    logged = source_digest(tmp_path), load(tmp_path, schema).fingerprint()
    (tmp_path / "_delta_log").rename(tmp_path / "_old")
    assert (source_digest(tmp_path), load(tmp_path, schema).fingerprint()) == logged


def test_what_cannot_be_read_through_the_log_is_refused(tmp_path, monkeypatch):
    table = tmp_path / "table"
    deltalake.write_deltalake(table, PEOPLE, partition_by=["town"])
    for folder in (tmp_path, table / "town=Ayr"):
        with pytest.raises(InputError, match="Name that folder itself"):
            read(folder, COLUMNS)
    (log,) = (table / "_delta_log").glob("*.json")
    log.write_text(log.read_text().replace(json.dumps("town=Ayr/")[:-1], '"../'))
    with pytest.raises(InputError, match="outside that folder"):
        read(table, COLUMNS)
    log.write_text("damaged")
    with pytest.raises(InputError, match="Cannot read the Delta log"):
        read(table, COLUMNS)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"dprelease\[delta\]"):
        read(table, COLUMNS)


@pytest.mark.parametrize(
    ("marker", "kind"),
    [
        ("metadata/00001-a.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("snapshot/LATEST", "Paimon"),
        ("_spark_metadata/0", "Spark stream"),
    ],
)
def test_other_logs_are_refused(tmp_path, marker, kind):
    table = tmp_path / "table"
    for folder in (table / "data", (table / marker).parent):
        folder.mkdir(parents=True)
    (table / marker).touch()
    pq.write_table(PEOPLE, table / "data/part.parquet")
    for folder in (tmp_path, table, table / "data"):
        with pytest.raises(InputError, match=f"{kind}.*Export its current rows"):
            read(folder, COLUMNS)
