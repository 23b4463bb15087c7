"""How often a histogram's 95% intervals hold the truth, and the error of Adult's marginals.

python -m benchmarks.histogram_answers --data DIR [--trials N]
"""

import argparse
import itertools
import tempfile
import time
import warnings
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd

import dprelease as dp
from dprelease import releases
from dprelease.demo import ADULT, ADULT_SCHEMA
from dprelease.mechanisms import Randomness
from dprelease.metering import Allowance, Meter, Records
from dprelease.releases.common.workload import Workload
from dprelease.releases.histogram import METHODS
from dprelease.releases.histogram.intervals import totals
from dprelease.releases.histogram.task import Estimate, Task

SETS = ("hepth", "medcost", "patent", "stroke", "twitter")
WITH_INTERVALS = ("flat", "hierarchical", "privelet", "matrix", "noisefirst")
BY = ["age:10", "education", "occupation", "race", "sex", "income"]
RUNS = 5  # of each method on Adult
RANGES = 20  # in each run

warnings.simplefilter("ignore", dp.PrivacyWarning)  # the data is public, and the budget ample


def load(folder: Path, name: str) -> np.ndarray:
    flat = folder / "hist1d" / f"{name}.csv.gz"
    path, shape = (flat, (4096,)) if flat.exists() else (folder / "hist2d" / flat.name, (256, 256))
    *places, counts = pd.read_csv(path).to_numpy().T
    cells = np.zeros(shape, dtype=np.int64)
    cells[tuple(places)] = counts
    return cells


def estimate(
    method: str, cells: np.ndarray, workload: Workload, epsilon: float, seed: int
) -> Estimate:
    allowance = Allowance.pure(Fraction(str(epsilon)))
    meter = Meter(allowance, row_linear=True, randomness=Randomness(seed))
    counts = Records(cells, (), True, 1)
    return METHODS[method].run(Task(meter, counts, cells.shape, (True,) * cells.ndim, workload))


def coverage(method: str, sets: list[np.ndarray], trials: int) -> tuple[float, float]:
    """The part of cells, and of random ranges, whose interval holds the true count."""
    random, cells_held, ranges_held = np.random.default_rng(0), [], []
    for seed, (truth, epsilon, _) in enumerate(itertools.product(sets, (0.1, 1), range(trials))):
        run = estimate(method, truth, Workload("ranges"), epsilon, seed)
        selections = [[None] * truth.ndim]
        for ends in np.sort(random.integers(len(truth), size=(RANGES, truth.ndim, 2))):
            cells = np.arange(len(truth))
            selections.append([(first <= cells) & (cells <= last) for first, last in ends])
        held = []
        for selection in selections:
            low, high = run.errors.bounds(totals(run.cells, selection), selection, 0.95)
            true = totals(truth, selection)
            held.append(np.mean((low <= true) & (true <= high)))
        cells_held.append(held[0])
        ranges_held += held[1:]
    return float(np.mean(cells_held)), float(np.mean(ranges_held))


def compare_marginals(ledger: dp.Ledger) -> None:
    budget = dp.Budget(epsilon=10**6)
    adult = ledger.register("adult", ADULT, dp.Schema.load(ADULT_SCHEMA), budget, public=True)
    exact = releases.histogram(adult, BY, method="flat", epsilon=1000, seed=0)
    pairs = list(itertools.combinations(exact.table.columns[: len(BY)], 2))
    truth = pd.concat(exact.marginal(pair)["count"] for pair in pairs * RUNS).to_numpy()
    print(f"\nAdult, {len(exact.table):,} cells, two-way marginals at epsilon 1: RMSE, coverage")
    for method in ("flat", "fourier", "matrix"):
        options = {"method": method, "workload": "marginals", "epsilon": 1}
        runs = [releases.histogram(adult, BY, seed=seed, **options) for seed in range(RUNS)]
        found = pd.concat(release.marginal(pair) for release in runs for pair in pairs)
        error = np.sqrt(np.mean((found["count"] - truth) ** 2))
        held = "low" in found and ((found["low"] <= truth) & (truth <= found["high"])).mean()
        print(f"{method:<14}{error:7.1f}  {f'{held:.1%}' if held else 'no interval'}")


def time_filter(ledger: dp.Ledger) -> None:
    points = np.random.default_rng(0).zipf(1.5, size=(10**6, 3)).clip(max=1000)
    columns = {name: {"type": "integer", "min": 1, "max": 1000} for name in "xyz"}
    schema = dp.Schema.from_dict({"unit": "row", "columns": columns})
    frame = pd.DataFrame(points, columns=list(columns))
    data = ledger.register("points", frame, schema, dp.Budget(epsilon=1))
    started = time.process_time()
    kept = len(releases.histogram(data, list(columns), method="filter", epsilon=1).table)
    seconds = time.process_time() - started
    print(f"\nfilter, 10^6 rows in 10^9 cells: {kept:,} published in {seconds:.2f} CPU s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--trials", type=int, default=10)
    options = parser.parse_args()
    sets = [load(options.data, name) for name in SETS]
    print("method         cells  ranges")
    for method in WITH_INTERVALS:
        cells, ranges = coverage(method, sets, options.trials)
        print(f"{method:<14}{cells:6.1%}  {ranges:6.1%}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        ledger = dp.Ledger(Path(folder) / "ledger.db")
        compare_marginals(ledger)
        time_filter(ledger)


if __name__ == "__main__":
    main()
