"""Stores queries that were interrupted after each draw, and the table that each would have given.

Run it with the version whose format is to be pinned, into a new folder.
"""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import chdir, closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import dprelease as dp
from dprelease import releases
from tests.formats.write_families import interrupted

SCHEMA = """
unit: {column: user, max_rows: 3}
columns:
  age: {type: integer, min: 0, max: 100}
  sex: {type: category, values: [M, F]}
  ward: {type: category, values: [z, b, k], nullable: true}
  x: {type: float, min: 0, max: 1}
  pay: {type: float, min: 0, max: 50000, nullable: true}
  income: {type: integer, min: 0, max: 10000000}
  day: {type: date, min: 2024-01-01, max: 2024-03-31}
  seen: {type: datetime, min: 2024-03-29, max: 2024-04-02, timezone: Europe/Oslo}
  town: {type: text}
"""
TABLES = {
    "wards": pd.DataFrame({"ward": ["z", "b"], "wing": ["N", "E"], "beds": [3, 7]}),
    "codes": pd.DataFrame({"income": ["01", "02"], "band": ["a", "b"]}),
    "towns": pd.DataFrame({"town": ["York", "Ely", "Rye"], "rate": [1.5, 2, 3]}),
}
_LIMITS = {"max_groups": 2, "max_rows_per_group": 2}
QUERIES = {
    "median": ("sex, COUNT(*), AVG(age), MEDIAN(age) FROM t GROUP BY 1", {}),
    "quantiles": ("QUANTILE_CONT(pay, 0.9), MEDIAN(age + 1), QUANTILE_CONT(pay, 0.1) FROM t", {}),
    "counts": ("COUNT(*), COUNT(pay), AVG(pay), COUNT(DISTINCT user) FROM t WHERE x > 0.1", {}),
    "months": ("DATE_TRUNC('month', day), sex, SUM(age) FROM t GROUP BY 1, 2", {}),
    "hours": ("HOUR(seen), COUNT(*) FROM t GROUP BY 1", {}),
    "bins": ("FLOOR(pay / 20000), income // 5000000, COUNT(*) FROM t GROUP BY 1, 2", {}),
    "rounded": ("ROUND(x, 1), COUNT(*) FROM t GROUP BY 1", {}),
    "tests": (
        "CASE WHEN pay < 9000 THEN 'low' END, town = 'Ely', COUNT(*) FROM t GROUP BY 1, 2",
        {},
    ),
    "filter": ("AVG(age) FILTER (WHERE sex = 'F'), COUNT(pay) FILTER (WHERE age > 9) FROM t", {}),
    "product": ("SUM(pay * 1.25), AVG(age) FROM t", {"method": "gaussian"}),
    "limits": ("MONTH(day), COUNT_IF(age > 40) FROM t GROUP BY 1", _LIMITS),
    "left join": ("wing, COUNT(*), SUM(age) FROM t LEFT JOIN wards USING (ward) GROUP BY 1", {}),
    "joins": (
        "town, SUM(rate * age) FROM t JOIN towns USING (town) JOIN wards USING (ward) "
        "WHERE beds > 4 GROUP BY 1",
        {},
    ),
    "narrowed": ("'a' AS hourly, SUM(age) FROM t WHERE age <> 0 AND age + 1 < 50 GROUP BY 1", {}),
    "no known range": ("AVG(x), SUM(LN(NULLIF(age, 0))) FROM t", {}),
    "clamped count": ("COUNT(LEAST(pay, 5)), SUM(age) FROM t", {}),
    "codes": ("band, COUNT(*) FROM t JOIN codes USING (income) GROUP BY 1", {}),
    "impossible": ("x < 0.3 AS a, x < 0.6 AS b, MEDIAN(age) AS m FROM t GROUP BY 1, 2", {}),
    "keys": ("town, age > 40, AVG(x) FROM t GROUP BY 1, 2", {"delta": 1e-7}),
}


def open_dataset(ledger):
    schema = dp.Schema.load("schema.yaml")
    return ledger.register("t", pd.read_csv("t.csv"), schema, dp.Budget(100_000, 1e-2))


def ask(data, name):
    sql, options = QUERIES[name.split(",")[0]]
    tables = {label: table for label, table in TABLES.items() if label in sql}
    return releases.query(data, f"SELECT {sql}", tables=tables, epsilon=500, name=name, **options)


def write_data(rows=300):
    random = np.random.default_rng(0)
    columns = {
        "age": random.integers(0, 90, rows),
        "sex": random.choice(["M", "F"], rows),
        "ward": random.choice(["z", "b", "k", None], rows),
        "x": random.random(rows).round(3),
        "pay": np.where(random.random(rows) < 0.2, np.nan, random.integers(0, 50_000, rows)),
        "income": random.choice([1, 2, 7_000_000], rows),
        "day": random.choice(pd.date_range("2024-01-01", "2024-03-31").astype(str), rows),
        "seen": random.choice(pd.date_range("2024-03-30", periods=9, freq="7h").astype(str), rows),
        "town": random.choice(["Ely", "York", "Bath"], rows),
        "user": np.arange(rows) // 3,
    }
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    Path("schema.yaml").write_text(SCHEMA.lstrip())


if __name__ == "__main__":
    os.environ["DPRELEASE_USER"] = "curator"
    Path(sys.argv[1]).mkdir()
    with chdir(sys.argv[1]):
        write_data()
        data, names = open_dataset(dp.Ledger("finished.db")), []
        for query in QUERIES:
            names.append(f"{query}, all drawn")
            draws = interrupted(partial(ask, data, names[-1]), after=-1)
            for after in range(1, min(draws, 4)):
                names.append(f"{query}, {after} drawn")
                interrupted(partial(ask, data, names[-1]), after)
        with closing(sqlite3.connect("finished.db")) as connection:
            connection.execute("VACUUM INTO 'ledger.db'")
        tables = {name: ask(data, name).table.to_csv(index=False) for name in names}
        Path("finished.json").write_text(json.dumps(tables, indent=1))
        for path in Path().glob("finished.db*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
