"""Reading from PostgreSQL and Delta Lake beside each library's bulk read, and a small job's start.

Each reading runs in a process of its own. `--postgres` is a server on which a database may be made.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

COLUMNS = {
    "age": {"type": "integer", "min": 0, "max": 99},
    "sex": {"type": "category", "values": ["F", "M"]},
    "income": {"type": "float", "min": 0, "max": 100_000},
    "day": {"type": "date", "min": "2024-01-01", "max": "2024-12-31"},
}
COUNT = "import pandas, duckdb; duckdb.sql(\"SELECT age, COUNT(*) FROM 'p.csv' GROUP BY 1\").df()"


def people(rows, seed=0):
    import numpy as np
    import pyarrow as pa

    random = np.random.default_rng(seed)
    return pa.table(
        {
            "age": random.integers(100, size=rows),
            "sex": pa.array(["F", "M"]).take(random.integers(2, size=rows)),
            "income": (random.random(rows) * 1e5).round(2),
            "day": np.datetime64("2024-01-01") + random.integers(366, size=rows),
        }
    )


def millions(rows):
    return (people(min(10**6, rows - start), start) for start in range(0, rows, 10**6))


def write(source, rows):
    import deltalake
    import psycopg
    import pyarrow as pa
    import pyarrow.csv

    if "://" not in source:
        for part in millions(rows):
            deltalake.write_deltalake(source, part, mode="append")
        return
    with psycopg.connect(source) as connection:
        connection.execute("CREATE TABLE p (age int, sex text, income float8, day date)")
        for part in millions(rows):
            pyarrow.csv.write_csv(part, text := pa.BufferOutputStream())
            with connection.cursor().copy("COPY p FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(memoryview(text.getvalue()))


def reader(task, source, ledger):
    """Imports what `task` needs, and returns it as a function."""
    if task == "COPY":
        import psycopg

        def copy_out():
            with (
                psycopg.connect(source) as connection,
                connection.cursor().copy("COPY p TO STDOUT (FORMAT csv)") as copy,
            ):
                return sum(map(len, copy))

        return copy_out
    if task == "to_pyarrow_table":
        import deltalake
        import pyarrow  # noqa: F401

        return lambda: deltalake.DeltaTable(source).to_pyarrow_table(engine="datafusion")
    import dprelease as dp
    import dprelease.engines.embedded
    import dprelease.runtime.registration

    __import__("psycopg" if "://" in source else "deltalake")
    opened, schema = dp.Ledger(ledger), dp.Schema(unit="row", columns=COLUMNS)
    if task == "init":
        return lambda: opened.register("p", source, schema, dp.Budget(1))
    return lambda: opened.dataset("p").check()


def timed(task, source, ledger):
    read = reader(task, source, ledger)
    cpu, wall = time.process_time(), time.perf_counter()
    read()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(json.dumps([time.process_time() - cpu, time.perf_counter() - wall, peak]))


def child(*arguments):
    command = [sys.executable, "-m", "benchmarks.sources", "--child", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def compare(name, source, peer, rows, ledger):
    child("write", source, rows)
    found = {task: json.loads(child(task, source, ledger)) for task in (peer, "init", "check")}
    for task, (cpu, wall, peak) in found.items():
        ratio = cpu / found[peer][0]
        print(f"| {name} | `{task}` | {cpu:.2f} | {ratio:.2f} | {wall:.1f} | {peak:.2f} |")


def start_up(folder, repeats):
    import pyarrow.csv

    pyarrow.csv.write_csv(people(50_000), folder / "p.csv")
    (folder / "p.yaml").write_text(json.dumps({"unit": "row", "columns": COLUMNS}))
    cached = {key: text for key, text in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}

    def seconds(*arguments):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, *arguments]
        subprocess.run(command, cwd=folder, env=cached, check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    seconds("-m", "dprelease", "init", "p", "p.csv", "--schema", "p.yaml", "--epsilon", "10")
    release = ["-m", "dprelease", "release", "histogram", "p", "--by", "age", "--epsilon", "0.1"]
    pairs = [(seconds(*release), seconds("-c", COUNT)) for _ in range(repeats)]
    ours, plain = map(min, zip(*pairs, strict=True))
    print(f"A histogram: {ours:.2f} s. pandas and DuckDB: {plain:.2f} s. Ratio {ours / plain:.2f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--postgres", default=os.environ.get("DPRELEASE_TEST_POSTGRES"))
    parser.add_argument("--only", choices=["start", "delta", "postgres"])
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        task, source, last = options.child
        return write(source, int(last)) if task == "write" else timed(task, source, last)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.only in (None, "start"):
            start_up(folder, repeats=7)
        print("| Source | Read | CPU s | Ratio | Wall s | Peak GB |")
        if options.only in (None, "delta"):
            compare("Delta", folder / "p", "to_pyarrow_table", options.rows, folder / "delta.db")
        if options.only in (None, "postgres") and options.postgres:
            on_postgres(options.postgres, options.rows, folder / "postgres.db")
    return None


def on_postgres(address, rows, ledger):
    import psycopg
    import sqlalchemy as sa

    name = f"benchmark_{uuid.uuid4().hex}"
    url = sa.make_url(address).set(database=name).render_as_string(hide_password=False)
    with psycopg.connect(address, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            compare("PostgreSQL", url, "COPY", rows, ledger)
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


if __name__ == "__main__":
    main()
