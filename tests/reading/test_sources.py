"""The same rows give the same release, whatever they came in. Each is written by its own library.

Spark's part of this contract is in tests/engines/test_sources_on_spark.py.
"""

import json
import sqlite3
from contextlib import closing
from datetime import date
from decimal import Decimal
from functools import cache

import deltalake
import duckdb
import pandas as pd
import polars as pl
import psycopg
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pyreadstat
import pytest
import yaml

import dprelease as dp
from dprelease.engines import load
from dprelease.reading import draft_schema
from tests.reading import awkward
from tests.reading.awkward import ANSWERS, COUNTS, KEYED_SCHEMA, PEOPLE, SCHEMA, counts, register

SOURCES = {}


def source(write):
    SOURCES[write.__name__.removeprefix("in_")] = write


def simple(table):
    """For formats without float32, decimals or zones: as a careful export would hold them."""
    frame = table.to_pandas()
    if "share" in frame:
        frame["share"] = frame["share"].astype(str).astype(float)
        frame["seen"] = frame["seen"].dt.tz_localize(None)
        frame = frame.astype(dict.fromkeys(["price", "years", "insured"], float))
    return frame


@source
def in_arrow(table, path):
    return table


@source
def in_pandas(table, path):
    return table.to_pandas()


@source
def in_polars(table, path):
    return pl.from_arrow(table)


@source
def in_lazy_polars(table, path):
    return pl.from_arrow(table).lazy()


@source
def in_a_stream(table, path):
    return table.to_reader(7)


@source
def in_csv_by_pandas(table, path):
    table.to_pandas().to_csv(path, index=False)


@source
def in_csv_by_arrow(table, path):
    pyarrow.csv.write_csv(table, path)


@source
def in_a_pattern(table, path):
    path.mkdir()
    for start in (0, 64):
        part = table.slice(start, 64).to_pandas()
        part[part.columns[:: 1 if start else -1]].to_csv(path / f"{start}.csv.gz", index=False)
    return str(path / "*.csv.gz")


@source
def in_parquet(table, path):
    pq.write_table(table, path, store_schema=False, use_deprecated_int96_timestamps=True)


@source
def in_hive_folders(table, path):
    pq.write_to_dataset(table, path, table.column_names[-1:], basename_template="00000{i}_0")


@source
def in_delta(table, path):
    deltalake.write_deltalake(path, table.slice(0, 9))
    deltalake.write_deltalake(path, table, mode="overwrite")


@source
def in_delta_with_renamed_columns(table, path):
    mapped = {"delta.columnMapping.mode": "name"}
    deltalake.write_deltalake(path, table, partition_by="until", configuration=mapped)


@source
def in_json_lines(table, path):
    pl.from_arrow(table).write_ndjson(path.with_suffix(".jsonl"))
    return path.with_suffix(".jsonl")


@source
def in_arff(table, path):
    lines = ["@relation t", *(f"@attribute {name} string" for name in table.column_names), "@data"]
    for row in simple(table).itertuples(index=False):
        quoted = ("?" if pd.isna(c) else json.dumps(str(c), ensure_ascii=False) for c in row)
        lines.append(",".join(quoted))
    path.with_suffix(".arff").write_text("\n".join(lines), encoding="utf-8")
    return path.with_suffix(".arff")


@source
def in_a_workbook(table, path):
    frame = simple(table).map(lambda cell: str(cell) if cell == date.min else cell)
    frame.to_excel(path.with_suffix(".xlsx"), index=False)
    return path.with_suffix(".xlsx")


@source
def in_stata(table, path):
    pyreadstat.write_dta(simple(table), path.with_suffix(".dta"))
    return path.with_suffix(".dta")


@source
def in_spss(table, path):
    pyreadstat.write_sav(simple(table), path.with_suffix(".sav"), row_compress=True)
    return path.with_suffix(".sav")


@source
def in_sas(table, path):
    pyreadstat.write_xport(simple(table), path.with_suffix(".xpt"))
    return path.with_suffix(".xpt")


@source
def in_sqlite(table, path):
    def stored(cell):
        return str(cell) if isinstance(cell, Decimal) else cell

    with closing(sqlite3.connect(path)) as connection:
        simple(table).map(stored).to_sql("t", connection, index=False)


@source
def in_duckdb(table, path):
    with duckdb.connect(path) as connection:
        connection.from_arrow(table).create("t")


@source
def in_postgres(table, url):
    types = {
        "float": "real", "double": "float8", "decimal128(9, 3)": "numeric(9, 3)", "string": "text",
        "decimal128(20, 0)": "numeric", "date32[day]": "date", "binary": "bytea", "int64": "int",
        "timestamp[us, tz=Europe/Berlin]": "timestamptz", "extension<arrow.uuid>": "uuid",
        "bool": "bool", "decimal128(9, 2)": "numeric(9, 3)",
    }  # fmt: skip
    with psycopg.connect(url) as connection:
        columns = ", ".join(f"{field.name} {types[str(field.type)]}" for field in table.schema)
        connection.execute(f"CREATE TABLE t ({columns})")
        for setting in ("TimeZone = 'Asia/Tokyo'", "DateStyle = German", "bytea_output = escape"):
            connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {setting}")
        with connection.cursor().copy("COPY t FROM STDIN") as copy:
            for row in table.to_pylist():
                copy.write_row(row.values())
    return url


@pytest.fixture
def written(request, tmp_path):
    def write(name, table):
        place = request.getfixturevalue("postgres_url") if name == "postgres" else tmp_path / "t"
        found = SOURCES[name](table, place)
        return place if found is None else found

    return write


@cache
def fingerprint():
    return load(ANSWERS, SCHEMA).fingerprint()


@pytest.mark.filterwarnings("ignore:The sqlite3 default date adapter")
@pytest.mark.parametrize("name", SOURCES)
def test_the_same_rows_give_the_same_counts(written, ledger, name):
    data = register(ledger, written(name, ANSWERS), SCHEMA)
    if data.snapshot.source:
        data = ledger.dataset("t")  # read again, as a later command does
    # Equal rows give equal counts, so every count is released from one source only.
    assert data.snapshot.engine().fingerprint() == fingerprint()
    asked = COUNTS if name == "parquet" else ["share:10"]
    assert {by: counts(data, by) for by in asked} == {by: COUNTS[by] for by in asked}


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        (name, kind)
        for name in ("pandas", "polars", "parquet", "delta", "sqlite", "duckdb", "postgres")
        for kind in awkward.KEYS
        if (name, kind) not in (("delta", "uuid"), ("sqlite", "uuid"))
    ],
)
def test_keys_stay_apart(written, name, kind):
    found = load(written(name, awkward.keyed(kind)), KEYED_SCHEMA).findings()
    assert (found.units, found.rows_cut) == (PEOPLE, PEOPLE)


@pytest.mark.parametrize("name", ["lazy_polars", "csv_by_pandas", "parquet", "stata", "postgres"])
def test_a_draft_reads_every_row_that_it_was_drafted_from(written, name):
    data = written(name, ANSWERS)
    schema = dp.Schema.from_dict(yaml.safe_load(draft_schema(data, unit="row")))
    found = load(data, schema).findings()
    assert (found.rows, found.clamped, found.unlisted) == (len(ANSWERS), {}, {})
    assert (schema.column("until").min, schema.column("until").max) == ("0001-01-01", "9999-12-31")
    assert schema.column("code").values == tuple(awkward.CODES)
    if name in ("lazy_polars", "csv_by_pandas"):  # the others keep no zone
        seen = schema.column("seen")
        assert (seen.timezone, seen.min) == ("Europe/Berlin", "2024-03-01")


def test_a_stream_that_was_read_already_is_not_an_empty_table(ledger):
    stream = ANSWERS.to_reader()
    register(ledger, stream, SCHEMA)
    with pytest.raises(dp.errors.InputError, match="once only"):
        ledger.update("t", stream)
    with pytest.raises(dp.errors.InputError, match="once only"):
        load(pa.table({"x": [1]}).to_reader(), SCHEMA)
