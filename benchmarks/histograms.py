"""Histograms and maps beside the DPBench reference implementations, and their cost at scale.

`auto` is scored by its RMSE over the lowest RMSE that any reference method has for the same data
set and epsilon. "bias" is the RMSE of the mean of all runs over that of one run, so 1/√runs means
none. "worst group" is the least coverage among cells or boxes grouped by true size.

Times are CPU seconds of a whole release, from the charge to the stored result.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

import dprelease as dp
from dprelease import releases
from dprelease.evaluation.honesty import by_size, worst_coverage
from dprelease.mechanisms import Laplace
from dprelease.releases.histogram import METHODS as HISTOGRAMS
from dprelease.releases.spatial import METHODS as MAPS
from dprelease.releases.spatial.boxes import owners

EPSILONS = (0.1, 1.0)
SIDES = {1: 4096, 2: 256}
# Our method, by number of dimensions, and the reference's name for it.
PEERS = {
    1: {
        "flat": "Identity",
        "hierarchical": "HB",
        "privelet": "Privelet",
        "efpa": "EFPA",
        "php": "PHP",
        "dawa": "DAWA-0.25",
        "mwem": "MWEM",
    },
    2: {
        "flat": "Identity",
        "hierarchical": "HB",
        "dpcube": "DPCube",
        "dawa": "DAWA-float",
        "quadtree": "QuadTree",
        "ug": "UG",
        "ag": "AG",
    },
}
ASKED = 50  # ranges of each release whose intervals are checked
DEGREES = {"lon": (-180, 180), "lat": (-90, 90)}

warnings.simplefilter("ignore", dp.PrivacyWarning)  # the data is public, and the budget ample


class Case:
    """One of the binned data sets, with the reference's 2,000 ranges."""

    def __init__(self, folder, name, scratch):
        path = next(folder.glob(f"hist?d/{name}.csv.gz"))
        frame = pd.read_csv(path)
        frame.columns = [*["x", "y"][: frame.shape[1] - 1], "rows"]
        self.name, self.columns = name, list(frame.columns[:-1])
        self.dimensions = len(self.columns)
        side = SIDES[self.dimensions]
        self.truth = np.zeros((side,) * self.dimensions)
        self.truth[*frame[self.columns].to_numpy().T] = frame["rows"]
        self.ranges = np.sort(
            np.random.default_rng(0).integers(0, side, (2000, self.dimensions, 2))
        )
        column = {"type": "integer", "min": 0, "max": side - 1}
        self.data = register(scratch, frame, dict.fromkeys(self.columns, column), weight="rows")

    def release(self, method, epsilon, seed, workload="ranges"):
        """The release, its estimate of every cell, and its CPU seconds."""
        terms = {"method": method, "epsilon": epsilon, "seed": seed}
        start = time.process_time()
        if self.dimensions == 2 and method in MAPS and workload == "ranges":
            release = releases.spatial(self.data, "x", "y", **terms)
            seconds, cells = time.process_time() - start, rasterised(release.table)
        else:
            release = releases.histogram(self.data, self.columns, workload=workload, **terms)
            seconds, cells = time.process_time() - start, listed(release.table, self)
        return release, cells, seconds

    def answers(self, cells):
        sums = np.pad(cells, (1, 0))
        for axis in range(self.dimensions):
            sums = sums.cumsum(axis)
        ends = self.ranges + np.array([0, 1])
        return sum(
            (-1) ** corner.count(0) * sums[*ends[:, range(self.dimensions), corner].T]
            for corner in np.ndindex(*[2] * self.dimensions)
        )

    def trials(self, method, epsilon, count, asked=0):
        """Range RMSE and mean CPU seconds; if any ranges are `asked`, bias and coverage too."""
        squares, seconds, answers, figures, means = [], [], [], [], 0
        truths = self.answers(self.truth)
        for trial in range(count):
            seed = int.from_bytes(f"{self.name}{epsilon}{trial}".encode()) % (2**31 - 1)
            release, cells, spent = self.release(method, epsilon, seed)
            squares.append(np.mean((self.answers(cells) - truths) ** 2))
            seconds.append(spent)
            means += cells / count
            for query in range(trial * asked, (trial + 1) * asked):
                spans = map(tuple, self.ranges[query % 2000].tolist())
                answer = release.count(**dict(zip(self.columns, spans, strict=True)))
                answers.append([truths[query % 2000], *answer])
            if asked:
                figures.append(self.beside_truth(release.table))
        found = {"rmse": np.sqrt(np.mean(squares)), "seconds": np.mean(seconds)}
        if not asked:
            return found
        real, _, low, high = np.transpose(answers)
        return found | {
            "bias": np.sqrt(np.mean((self.answers(means) - truths) ** 2)) / found["rmse"],
            "peaks kept": self.peaks_kept(means, epsilon),
            "coverage": np.mean((low <= real) & (real <= high)),
            "width": np.median(high - low),
            "worst group": worst_coverage(by_size(*np.hstack(figures))),
        }

    def beside_truth(self, table):
        """The real count of each cell or box, its estimate, and its interval."""
        real = self.truth.ravel()
        if "x_min" in table:
            boxes = table.iloc[:, :4].to_numpy(int).reshape(-1, 2, 2)
            real = np.bincount(owners(boxes, self.truth.shape).ravel(), real)
        return np.vstack([real, table[["count", "low", "high"]].to_numpy(float).T])

    def peaks_kept(self, cells, epsilon):
        """The mean part of its height that a cell keeps, of those that rise ten deviations."""
        heights = self.truth - median_filter(self.truth, 5)
        peaks = heights >= 10 * Laplace(epsilon=epsilon, sensitivity=1).variance ** 0.5
        return 1 + np.mean((cells - self.truth)[peaks] / heights[peaks]) if peaks.any() else np.nan


def register(scratch, frame, columns, **options):
    ledger = dp.Ledger(Path(tempfile.mkdtemp(dir=scratch)) / "ledger.db")
    schema = dp.Schema(unit="row", columns=columns, **options)
    return ledger.register("data", frame, schema, dp.Budget(epsilon=100_000), public=True)


def listed(table, case):
    """`filter` lists only the cells that it keeps."""
    cells = np.zeros(case.truth.shape)
    cells[*table[case.columns].to_numpy(int).T] = table["count"]
    return cells


def rasterised(table):
    x_min, x_max, y_min, y_max = table.iloc[:, :4].to_numpy().T
    density = table["count"].to_numpy() / (x_max - x_min) / (y_max - y_min)
    steps = np.zeros((SIDES[2] + 1,) * 2)
    for x, y, sign in (
        (x_min, y_min, 1),
        (x_min, y_max, -1),
        (x_max, y_min, -1),
        (x_max, y_max, 1),
    ):
        np.add.at(steps, (x, y), sign * density)
    return steps.cumsum(0).cumsum(1)[:-1, :-1]


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def show(title, rows):
    table = pd.DataFrame(rows)
    print(f"\n{title}\n{table.to_string(index=False, float_format='{:.2f}'.format, na_rep='')}")
    return table


def score_auto(cases, peers, trials):
    for dimensions in SIDES:
        rows = []
        for case in cases[dimensions]:
            for epsilon in EPSILONS:
                peer = peers.loc[case.name, epsilon]
                found = case.trials("auto", epsilon, trials, ASKED)
                rmse = found.pop("rmse")
                rows.append(
                    {
                        "data": case.name,
                        "epsilon": epsilon,
                        "auto": rmse,
                        "best peer": peer["rmse"].idxmin(),
                        "its RMSE": peer["rmse"].min(),
                        "ratio": rmse / peer["rmse"].min(),
                        **found,
                        "DAWA's": peer["cpu_seconds"]["DAWA"],
                    }
                )
        table = show(f"auto on {dimensions}-D ranges", rows)
        cpu = table["seconds"].sum() / table["DAWA's"].sum()
        print(
            f"score {geometric_mean(table['ratio']):.3f}, coverage {table['coverage'].mean():.3f}, "
            f"CPU {cpu:.3f} of DAWA's"
        )


def score_cells(cases, trials):
    """Both methods get the same seed, so the same noise."""
    rows = []
    for case in cases:
        rows.append({"data": case.name, "empty cells": np.mean(case.truth == 0)})
        for epsilon in EPSILONS:
            auto, flat = (
                sum(
                    ((case.release(method, epsilon, seed, "cells")[1] - case.truth) ** 2).sum()
                    for seed in range(trials)
                )
                for method in ("auto", "flat")
            )
            rows[-1][f"epsilon {epsilon:g}"] = np.sqrt(auto / flat)
    show("auto on cells: RMSE over that of flat", rows)


def score_named(cases, peers, trials, methods=None):
    for dimensions, names in {1: [*HISTOGRAMS], 2: [*PEERS[2], *MAPS]}.items():
        rows = []
        for method in dict.fromkeys(names):
            if method == "auto" or (methods and method not in methods):
                continue
            peer = PEERS[dimensions].get(method)
            ours, theirs, best, seconds = [], [], [], []
            for case in cases[dimensions]:
                for epsilon in EPSILONS:
                    found = case.trials(method, epsilon, trials)
                    reference = peers.loc[case.name, epsilon]["rmse"]
                    ours.append(found["rmse"])
                    theirs.append(reference.get(peer, np.nan))
                    best.append(reference.min())
                    seconds.append(found["seconds"])
            rows.append(
                {
                    "method": method,
                    "peer": peer or "",
                    "over peer": geometric_mean(np.divide(ours, theirs)),
                    "worst case": np.max(np.divide(ours, theirs)),
                    "over best peer": geometric_mean(np.divide(ours, best)),
                    "seconds": np.mean(seconds),
                }
            )
        if rows:
            show(f"Named methods on {dimensions}-D ranges: RMSE ratios, geometric means", rows)


def score_points(folder, scratch, trials, methods=None):
    """Raw coordinates, within bounds rounded outwards to hundredths of a degree."""
    rows = []
    for path in sorted(folder.glob("points/*.csv.gz")):
        frame = pd.read_csv(path)
        ends = {
            name: (frame[name].min() * 100 // 1, -(-frame[name].max() * 100 // 1)) for name in frame
        }
        bounds = {name: (low / 100, high / 100) for name, (low, high) in ends.items()}
        data = register(scratch, frame, float_columns(bounds))
        random = np.random.default_rng(0)
        spans = [
            {n: tuple(np.sort(random.uniform(*bounds[n], 2))) for n in frame} for _ in range(100)
        ]
        truths = [
            (frame.lon.between(*s["lon"]) & frame.lat.between(*s["lat"])).sum() for s in spans
        ]
        for method in [name for name in MAPS if name in (methods or MAPS)]:
            answers = []
            for seed in range(trials):
                release = releases.spatial(data, "lon", "lat", method=method, epsilon=1, seed=seed)
                answers.append([release.count(**span) for span in spans])
            estimate, low, high = np.moveaxis(answers, 2, 0)
            rows.append(
                {
                    "data": path.name.partition(".")[0],
                    "method": method,
                    "boxes": len(release.table),
                    "RMSE": np.sqrt(np.mean((estimate - truths) ** 2)),
                    "coverage": np.mean((low <= truths) & (truths <= high)),
                    "median width": np.median(high - low),
                }
            )
    show("Raw points at epsilon 1", rows)


def float_columns(bounds):
    return {
        name: {"type": "float", "min": low, "max": high} for name, (low, high) in bounds.items()
    }


def cost_at_scale(kind, size, scratch):
    """Runs in a process of its own, so that the peak memory is that of one release."""
    random = np.random.default_rng(0)
    if kind == "points":
        towns = random.uniform(-1, 1, (2000, 2)) * [170, 80]
        points = towns[random.integers(2000, size=size)] + random.laplace(0, 1.5, (size, 2))
        frame, columns = pd.DataFrame(points, columns=list(DEGREES)), float_columns(DEGREES)
        start = time.process_time()
        releases.spatial(register(scratch, frame, columns), "lon", "lat", epsilon=1)
    else:
        frame = pd.DataFrame({"x": np.arange(size), "rows": random.geometric(0.02, size)})
        columns = {"x": {"type": "integer", "min": 0, "max": size - 1}}
        start = time.process_time()
        data = register(scratch, frame, columns, weight="rows")
        releases.histogram(data, ["x"], workload=kind, epsilon=1)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return {"auto on": kind, "size": size, "seconds": time.process_time() - start, "MB": megabytes}


def score_scale(scratch):
    sizes = {"cells": (10**5, 10**6), "ranges": (10**5, 10**6), "points": (10**6, 10**7)}
    jobs = [(kind, size, scratch) for kind in sizes for size in sizes[kind]]
    # A spawned process would inherit this one's peak memory.
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        show("Cost at scale, with registration", pool.starmap(cost_at_scale, jobs, chunksize=1))


def reference_partitions(counts, epsilon, floor, random, runs=1_000_000):
    """How often the reference DAWA cuts `counts` in each way, for `epsilon`, a quarter of all.

    With `floor`, a noisy cost is raised to zero, as the reference does.
    """
    size, penalty = len(counts), 1 / (3 * epsilon)
    costs, cuts = np.zeros((size + 1, runs)), np.zeros((size + 1, runs), int)
    for stop in range(1, size + 1):
        costs[stop] = np.inf
        for length in 2 ** np.arange(stop.bit_length()):
            start, scale = stop - length, (2 - 1 / length - 1 / size) / epsilon * (length > 1)
            bucket = counts[start:stop]
            cost = abs(bucket - bucket.mean()).sum() + random.laplace(0, scale, runs)
            cost = costs[start] + penalty + (np.maximum(cost, 0) if floor else cost)
            better = cost <= costs[stop]
            costs[stop, better], cuts[stop, better] = cost[better], cuts[start, better] | 1 << start
    return np.bincount(cuts[size], minlength=2**size)


def score_floor():
    """The event is chosen on one set of runs, and its odds are taken from another."""
    random, pair, rows = np.random.default_rng(0), (np.zeros(16), np.eye(16)[7]), []
    for floor in (True, False):
        first, second = (
            np.array([reference_partitions(counts, 0.25, floor, random) for counts in pair])
            for _ in range(2)
        )
        event = first[1] / (first[0] + 1) * (first.sum(0) > 3000)
        without, with_row = second[:, event.argmax()]
        rows.append({"floor": floor, "charged": 0.25, "lost": np.log(with_row / without)})
    show("The reference DAWA's partition of 16 empty cells, and of the same with one row", rows)


def main():
    parts = ["auto", "cells", "named", "points", "scale", "floor"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds hist1d, hist2d, baselines")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--methods", nargs="+", help="of the named methods, only these")
    parser.add_argument("--trials", type=int, default=20, help="of auto; the others get a quarter")
    options = parser.parse_args()
    peers = pd.read_csv(options.data / "baselines" / "histograms.csv")
    names = peers["dataset"].unique()
    peers = peers.set_index(["dataset", "epsilon", "method"]).sort_index()
    fewer = max(1, options.trials // 4)
    with tempfile.TemporaryDirectory() as scratch:
        every = [Case(options.data, name, scratch) for name in names]
        cases = {d: [case for case in every if case.dimensions == d] for d in SIDES}
        runs = {
            "auto": lambda: score_auto(cases, peers, options.trials),
            "cells": lambda: score_cells(every, fewer),
            "named": lambda: score_named(cases, peers, fewer, options.methods),
            "points": lambda: score_points(options.data, scratch, fewer, options.methods),
            "scale": lambda: score_scale(scratch),
            "floor": score_floor,
        }
        for part in options.parts:
            runs[part]()


if __name__ == "__main__":
    main()
