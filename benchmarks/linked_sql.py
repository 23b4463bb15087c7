"""SQL with no bounds given: its time beside DuckDB, and its error beside R2T and hindsight."""

import argparse
import resource
import tempfile
import time
import warnings
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from scipy.stats import gmean, trim_mean

import dprelease as dp
from tests import tpch

NUMBER = {"type": "float"}
BY_SUPPLIER = {"unit": {"column": "l_suppkey"}, "columns": {"l_quantity": NUMBER}}
BY_ORDER = {"unit": {"column": "l_orderkey"}, "columns": {"l_quantity": NUMBER}}
STOCK = {
    "unit": {"column": "ps_suppkey"},
    "columns": {"ps_supplycost": NUMBER, "ps_availqty": NUMBER},
}
SHIPPED = (
    "SELECT COUNT(*) FROM lineitem JOIN orders ON l_orderkey = o_orderkey "
    "WHERE l_shipdate > DATE '1994-01-01' AND o_orderdate < DATE '1997-01-01'"
)
# The R2T authors' name for each figure, and their own error at scale 1 and epsilon 0.8.
R2T = [
    ("Q3", 7_339, None, None, SHIPPED),
    ("Q10", 2_615, None, None, "SELECT COUNT(*) FROM orders"),
    ("Q18", 201_958, None, None, "SELECT SUM(l_quantity) FROM lineitem"),
    ("Q12", 1_373, "lineitem", BY_ORDER, "SELECT COUNT(*) FROM lineitem"),
    ("Q20", 34_726, "lineitem", BY_SUPPLIER, "SELECT COUNT(*) FROM lineitem"),
    (
        "Q11",
        36_438,
        "partsupp",
        STOCK,
        "SELECT SUM(ps_supplycost * ps_availqty / 1000000) FROM partsupp",
    ),
]
# A file, its unit, and the column to sum, if rows are not counted.
SKEWED = [
    ("events/flights", "tailnum", None),
    ("events/flights", "tailnum", "distance"),
    ("baskets/retail", "basket", None),
    ("baskets/bms_webview1", "basket", None),
    ("sequences/msnbc", "sequence", None),
    ("linked/labs", "id", None),
    ("graphs/wiki_vote", "source", None),
    ("graphs/email_enron", "source", None),
]
# A file, its unit, the key, the number, and a range that holds every value.
MEANS = [
    ("events/flights", "tailnum", "carrier", "arr_delay", (-90, 1300)),
    ("events/flights", "tailnum", "origin", "distance", (0, 5000)),
    ("linked/labs", "id", "test", "value", (0, 14_000)),
]

warnings.simplefilter("ignore", dp.PrivacyWarning)  # the data is public, and the budget ample


def register(scratch, name, source, schema):
    ledger = dp.Ledger(Path(tempfile.mkdtemp(dir=scratch)) / "ledger.db")
    return ledger.register(name, source, schema, dp.Budget(10**6, 1e-3), public=True)


def plain_duckdb(folder, scratch):
    """Its own tables, loaded beforehand as ours are."""
    plain = duckdb.connect(Path(scratch) / "plain.duckdb")
    for file in folder.glob("*.parquet"):
        plain.read_parquet(str(file)).create(file.stem)
    return plain


def seconds(call, rounds):
    """The least of some rounds, on the clock and on the processors."""
    taken = []
    for _ in range(rounds):
        start = np.array([time.perf_counter(), time.process_time()])
        call()
        taken.append([time.perf_counter(), time.process_time()] - start)
    return np.min(taken, axis=0)


def speed(folder, scratch, rounds, alone):
    start = time.process_time()
    data = register(scratch, "tpch", folder, dp.Schema.load(tpch.SCHEMA))
    print(f"Opened in {time.process_time() - start:.0f} s of CPU.", flush=True)
    ours = {}
    for number in tpch.ANSWERED:
        sql = tpch.QUERIES[number]
        ours[number] = seconds(lambda s=sql: dp.releases.query(data, s, epsilon=1), rounds)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB.")
    clock, processors = sum(ours.values())
    print(f"The twelve queries took {clock:.1f} s, and {processors:.1f} s of CPU.", flush=True)
    if alone:
        return
    plain, ratios = plain_duckdb(folder, scratch), []
    print("| Query | dprelease, s | DuckDB, s | Ratio | Ratio of CPU time |\n|---|--:|--:|--:|--:|")
    for number, taken in ours.items():
        theirs = seconds(lambda n=number: plain.execute(tpch.QUERIES[n]).fetchall(), rounds)
        ratios.append(taken / theirs)
        print(f"| Q{number} | {taken[0]:.2f} | {theirs[0]:.3f} | {_pair(ratios[-1])} |")
    print(f"| Geometric mean | | | {_pair(gmean(ratios))} |")


def _pair(ratios):
    return " | ".join(f"{ratio:.1f}" for ratio in ratios)


def answers(data, sql, epsilon, runs):
    found = (dp.releases.query(data, sql, epsilon=epsilon, delta=0, seed=s) for s in range(runs))
    return np.array([release.table.iloc[0, 0] for release in found], dtype=float)


def beside_r2t(folder, scratch, runs):
    """Their measure: the mean of the middle three fifths of the absolute errors."""
    linked = register(scratch, "tpch", folder, dp.Schema.load(tpch.SCHEMA))
    plain, ratios = plain_duckdb(folder, scratch), []
    print("| Figure | Our error | R2T's | Ratio |\n|---|--:|--:|--:|")
    for name, theirs, table, schema, sql in R2T:
        data = linked
        if table:
            data = register(scratch, table, folder / f"{table}.parquet", dp.Schema(**schema))
        truth = float(plain.execute(sql).fetchone()[0])
        error = trim_mean(np.abs(answers(data, sql, 0.8, runs) - truth), 0.2)
        ratios.append(error / theirs)
        print(f"| {name} | {error:,.0f} | {theirs:,} | {ratios[-1]:.3f} |", flush=True)
    print(f"| Geometric mean | | | {gmean(ratios):.3f} |")


def best_in_hindsight(totals, epsilon):
    """The least RMSE of clipping at any bound, with all of epsilon for Laplace noise."""
    bounds = np.unique(totals)
    lost = np.array([np.maximum(totals - bound, 0).sum() for bound in bounds])
    between = np.linspace(bounds[0], bounds[-1], 100_000)
    return np.sqrt(np.interp(between, bounds, lost) ** 2 + 2 * (between / epsilon) ** 2).min()


def beside_hindsight(data_folder, scratch, runs, epsilon):
    print("| Table | Figure | Our RMSE | Best bound's | Ratio |\n|---|---|--:|--:|--:|")
    for file, unit, summed in SKEWED:
        rows = pd.read_csv(data_folder / f"{file}.csv.gz").dropna(subset=unit)
        rows = rows[[unit]].assign(amount=rows[summed] if summed else 1)
        schema = dp.Schema(unit={"column": unit}, columns={"amount": NUMBER})
        data = register(scratch, "t", rows, schema)
        sql = f"SELECT {'SUM(amount)' if summed else 'COUNT(*)'} FROM t"
        totals = rows.groupby(unit)["amount"].sum().to_numpy()
        error = np.sqrt(np.mean((answers(data, sql, epsilon, runs) - totals.sum()) ** 2))
        best, figure = best_in_hindsight(totals, epsilon), f"Sum of {summed}" if summed else "Rows"
        print(
            f"| {file} | {figure} | {error:,.0f} | {best:,.0f} | {error / best:.2f} |", flush=True
        )


def means(data_folder, scratch, runs, epsilon):
    """`laplace` takes a declared range as it is, and so scales the noise to rows times range."""
    print(
        "| Mean | Declared range | Median error | With `--method laplace` | Intervals that hold |"
    )
    print("|---|---|--:|--:|--:|")
    for file, unit, by, name, (low, high) in MEANS:
        rows = pd.read_csv(data_folder / f"{file}.csv.gz")[[unit, by, name]].dropna()
        truths = rows.groupby(by)[name].mean()
        columns = {by: {"type": "category", "values": list(truths.index)}}
        columns[name] = NUMBER | {"min": low, "max": high}
        data = register(scratch, "t", rows, dp.Schema(unit={"column": unit}, columns=columns))
        sql, truth = f"SELECT AVG({name}) AS m FROM t GROUP BY {by}", np.tile(truths, runs)
        auto, plain = (
            pd.concat(
                dp.releases.query(data, sql, epsilon=epsilon, delta=0, method=method, seed=s).table
                for s in range(runs)
            )
            for method in ("auto", "laplace")
        )
        errors = " | ".join(f"{(table.m - truth).abs().median():,.1f}" for table in (auto, plain))
        held = ((auto.m_low <= truth) & (truth <= auto.m_high)).mean()
        print(f"| {file}: {name} by {by} | {low} to {high:,} | {errors} | {held:.0%} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "r2t", "hindsight", "means"])
    parser.add_argument("--tpch", type=Path, help="Where TPC-H's tables are, or are to be made.")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--data", type=Path, help="The real tables, for hindsight and means.")
    parser.add_argument("--alone", action="store_true", help="For speed: leave out DuckDB.")
    parser.add_argument("--runs", type=int)
    parser.add_argument("--epsilon", type=float, default=1, help="For hindsight and means.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.part == "hindsight":
            beside_hindsight(options.data, scratch, options.runs or 200, options.epsilon)
        elif options.part == "means":
            means(options.data, scratch, options.runs or 20, options.epsilon)
        elif options.part == "r2t":
            beside_r2t(tpch.generate(options.tpch, 1), scratch, options.runs or 20)
        else:
            speed(
                tpch.generate(options.tpch, options.scale),
                scratch,
                options.runs or 3,
                options.alone,
            )


if __name__ == "__main__":
    main()
