"""Table sets on ACS, Adult and bank: error beside ResidualPlanner's optimum and separate tables.

python -m benchmarks.tables --data DIR   accuracy, coverage, and bias by size of cell
python -m benchmarks.tables --size       50 tables with 1M cells, over 20 columns and 10M rows
"""

import argparse
import itertools
import json
import math
import resource
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from dprelease import Budget, Ledger, Schema, releases
from dprelease.errors import PrivacyWarning
from dprelease.mechanisms.cost import rho_for

SIZES = {"0": 0, "1-9": 1, "10-49": 10, "50-499": 50, "500+": 500}
SETS = {
    "ACS": (
        "acs_national2019",
        "PUMA,AGEP,SEX PUMA,RAC1P,HISP PUMA,MSP,SEX PUMA,EDU PUMA,OWN_RENT,HOUSING_TYPE "
        "AGEP,SEX,MSP AGEP,EDU RAC1P,EDU,SEX PINCP_DECILE,RAC1P,SEX PINCP_DECILE,EDU "
        "PUMA,PINCP_DECILE INDP_CAT,SEX INDP_CAT,EDU DVET,AGEP DEYE,DEAR,AGEP DREM,DPHY,AGEP "
        "NOC,OWN_RENT NPF,RAC1P HISP,MSP PUMA",
    ),
    "ACS, all pairs of five columns": (
        "acs_national2019",
        " ".join(map(",".join, itertools.combinations(["PUMA", "AGEP", "SEX", "MSP", "RAC1P"], 2))),
    ),
    "Adult": (
        "adult",
        "age,sex age,education age,marital-status,sex education,occupation occupation,sex,income "
        "race,sex,income workclass,occupation native-country,race hours-per-week,sex "
        "relationship,marital-status education,race,income age,income",
    ),
    "bank": ("bank", None),  # 30 tables of two or three columns, drawn at random
}
BINS = {"AGEP": 5, "age": 10, "hours-per-week": 10}


def optimum(sizes, tables, rho):
    """The least RMSE of any unbiased linear use of Gaussian noise (Xiao et al. 2023)."""
    loads = {}
    for table in tables:
        cells = math.prod(sizes[c] for c in table)
        for count in range(len(table) + 1):
            for subset in itertools.combinations(sorted(table), count):
                rest = math.prod(sizes[c] ** 2 for c in table if c not in subset)
                loads[subset] = loads.get(subset, 0) + cells / rest
    roots = (math.sqrt(v) * math.prod(1 - 1 / sizes[c] for c in s) for s, v in loads.items())
    cells = sum(math.prod(sizes[c] for c in table) for table in tables)
    return sum(roots) / math.sqrt(2 * rho * cells)


def coded(folder, name):
    """Every column as codes. These files are public, so their own values serve as the lists."""
    file, listed = SETS[name]
    rows = pd.read_csv(folder / f"{file}.csv.gz", keep_default_na=False, sep=None, engine="python")
    for column in BINS.keys() & set(rows):
        rows[column] //= BINS[column]
    if listed:
        tables = [table.split(",") for table in listed.split()]
    else:
        random, few = np.random.default_rng(0), [c for c in rows if rows[c].nunique() <= 31]
        tables = [random.choice(few, 2 + n % 2, replace=False).tolist() for n in range(30)]
    used = sorted({column for table in tables for column in table})
    return pd.DataFrame({c: pd.factorize(rows[c], sort=True)[0] for c in used}), tables


def registered(folder, source, sizes):
    columns = {c: {"type": "integer", "min": 0, "max": int(n) - 1} for c, n in sizes.items()}
    schema = Schema.from_dict({"unit": "row", "columns": columns})
    warnings.simplefilter("ignore", PrivacyWarning)
    budget = Budget(epsilon=10**5, delta=0.01)
    return Ledger(Path(folder) / "ledger.db").register("rows", source, schema, budget, public=True)


def exact(rows, sizes, by):
    shape = [sizes[c] for c in by]
    return np.bincount(np.ravel_multi_index([rows[c] for c in by], shape), None, math.prod(shape))


def rmse(errors):
    return round(float(np.sqrt(np.mean(np.square(errors)))), 2)


def accuracy(folder, name, runs, epsilon):
    rows, tables = coded(folder, name)
    sizes = rows.max() + 1
    spec = {"tables": {f"t{n}": {"by": by} for n, by in enumerate(tables)}}
    truth = np.tile(np.concatenate([exact(rows, sizes, by) for by in tables]), runs)
    groups = np.searchsorted(list(SIZES.values()), truth, side="right") - 1
    peers = {
        1e-6: ("optimum", optimum(sizes, tables, float(rho_for(epsilon, 1e-6)))),
        0: ("separate Laplace", math.sqrt(2) * len(tables) / epsilon),
    }
    with tempfile.TemporaryDirectory() as scratch:
        data = registered(scratch, rows, sizes)
        for delta, (peer, figure) in peers.items():
            found = pd.concat(
                releases.tables(data, spec, epsilon=epsilon, delta=delta, seed=seed).table
                for seed in range(runs)
            )
            errors = {
                "count": found["count"].to_numpy() - truth,
                "clipped": found["estimate"].clip(lower=0).to_numpy() - truth,
                "estimate": found["estimate"].to_numpy() - truth,
            }
            print(f"{name}, {len(tables)} tables, {len(truth) // runs:,} cells, delta {delta}")
            print(
                f"  RMSE: estimate {rmse(errors['estimate'])}, count {rmse(errors['count'])}, "
                f"{peer} {figure:.2f}; intervals hold "
                f"{((found['low'] <= truth) & (truth <= found['high'])).mean():.1%}"
            )
            for kind, error in errors.items():
                bias = {s: round(error[groups == n].mean().item(), 2) for n, s in enumerate(SIZES)}
                print(f"  bias of {kind} by true count: {json.dumps(bias)}")


def size(count, epsilon):
    """Correlated, skewed columns, and three-way tables that overlap in many cycles."""
    random = np.random.default_rng(0)
    sizes = {f"c{n}": 27 + n % 2 for n in range(20)}
    kind = random.integers(8, size=count, dtype=np.int8)
    rows = {}
    for name, values in sizes.items():
        shares = random.dirichlet(np.ones(values), size=8).cumsum(axis=1)
        picks = np.array([np.searchsorted(s[:-1], np.arange(4096) / 4096) for s in shares], np.int8)
        rows[name] = picks[kind, random.integers(4096, size=count, dtype=np.int16)]
    tables = [random.choice(list(sizes), 3, replace=False).tolist() for _ in range(50)]
    spec = {"tables": {f"t{n}": {"by": by} for n, by in enumerate(tables)}}
    with tempfile.TemporaryDirectory() as scratch:
        pd.DataFrame(rows).to_parquet(source := Path(scratch) / "rows.parquet")
        registered(scratch, source, sizes)
        wall, cpu = time.perf_counter(), time.process_time()
        data = Ledger(Path(scratch) / "ledger.db").dataset("rows")
        release = releases.tables(data, spec, epsilon=epsilon, delta=1e-6)
        release.save(Path(scratch) / "tables")
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    truth = np.concatenate([exact(rows, sizes, by) for by in tables])
    print(f"{count:,} rows, {len(truth):,} cells: {wall:.0f} s, {cpu:.0f} s of CPU, {peak:.1f} GB")
    print(
        f"RMSE: estimate {rmse(release.table['estimate'] - truth)}, "
        f"count {rmse(release.table['count'] - truth)}, "
        f"optimum {optimum(sizes, tables, float(rho_for(epsilon, 1e-6))):.2f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--epsilon", type=float, default=1)
    parser.add_argument("--size", type=int, nargs="?", const=10_000_000, metavar="ROWS")
    options = parser.parse_args()
    if options.size:
        size(options.size, options.epsilon)
    else:
        for name in SETS:
            accuracy(options.data / "tables", name, options.runs, options.epsilon)
