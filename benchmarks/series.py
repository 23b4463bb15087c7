"""Series methods beside OpenDP's per-step noise and two simple smoothers, and cost at scale."""

import argparse
import tempfile
import time
import warnings
from itertools import count
from pathlib import Path

import numpy as np
import opendp.prelude as opendp
import pandas as pd
from scipy.ndimage import uniform_filter1d

import dprelease as dp
from dprelease import releases
from dprelease.evaluation.honesty import by_size, worst_coverage
from dprelease.releases.series import METHODS

SERIES = ["bike_hourly", "births_daily", "flu_weekly", "traffic_hourly"]
STEPS = 2000
PEER = "OpenDP, each step"
# With `unit: row`. A unit of 20 rows at epsilon 1 has the noise of epsilon 0.05.
EPSILONS = [1, 0.05, 0.01]

warnings.simplefilter("ignore", dp.PrivacyWarning)  # the data is public, and the budget ample
names = (f"n{number}" for number in count())


def register(ledger, rows, **schema):
    budget = dp.Budget(epsilon=10**5)
    return ledger.register(next(names), rows, dp.Schema.from_dict(schema), budget, public=True)


def register_counts(ledger, counts, max_rows):
    """`counts` is (steps, groups)."""
    step, group = np.indices(counts.shape).reshape(2, -1)
    rows = pd.DataFrame({"step": step, "group": group, "n": counts.ravel()})
    columns = {
        name: {"type": "integer", "min": 0, "max": size - 1}
        for name, size in zip(["step", "group"], counts.shape, strict=True)
    }
    unit = {"max_rows": max_rows}
    return register(ledger, rows, unit=unit, weight="n", append_only="step", columns=columns)


def wiener(noisy, variance):
    spectrum = np.fft.rfft(noisy - noisy.mean())
    power = uniform_filter1d(abs(spectrum) ** 2, 7) / len(noisy)
    return noisy.mean() + np.fft.irfft(spectrum * np.maximum(0, 1 - variance / power), len(noisy))


def best_low_pass(noisy, truth):
    """The cut is chosen with hindsight, which no release could do."""
    spectrum, exact = np.fft.rfft(noisy), np.fft.rfft(truth)
    cut = np.argmin(np.cumsum(abs(spectrum - exact) ** 2 - abs(exact) ** 2)) + 1
    return np.fft.irfft(spectrum[:cut], len(noisy))


def plain_noise(counts, scale):
    opendp.enable_features("contrib")
    space = opendp.vector_domain(opendp.atom_domain(T=int)), opendp.l1_distance(T=int)
    return np.array(opendp.m.make_laplace(*space, scale=float(scale))(counts.tolist()))


def estimates(data, truth, epsilon, seed):
    terms = {"epsilon": epsilon, "seed": seed}
    found = {m: releases.series(data, "step", method=m, **terms).table for m in METHODS}
    stream = releases.open_stream(data, "step", name=next(names), **terms)
    found["live auto"] = stream.feed(len(truth) - 1, catch_up=True).table
    scale = data.schema.max_rows / epsilon
    noisy = plain_noise(truth, scale)
    peers = {
        PEER: noisy,
        "Wiener filter": wiener(noisy, 2 * scale**2),
        "best low-pass": best_low_pass(noisy, truth),
    }
    return found | {name: pd.DataFrame({"count": values}) for name, values in peers.items()}


def scores(truth, tables):
    """Of all runs together. The last of `by_size` is the highest 2% of the steps."""
    table, real = pd.concat(tables), np.tile(truth, len(tables))
    sizes = by_size(real, table["count"], table.get("low"), table.get("high"))
    found = {
        "RMSE": np.sqrt(np.mean((table["count"] - real) ** 2)),
        "peak bias %": 100 * sizes["bias"].iloc[-1] / sizes["mean real"].iloc[-1],
        "worst coverage": worst_coverage(sizes),
        "width": (table["high"] - table["low"]).mean() if "low" in table else np.nan,
    }
    if "model_low" in table:
        modelled = by_size(real, table["count"], table["model_low"], table["model_high"])
        found["model's worst coverage"] = worst_coverage(modelled)
    return found


def accuracy(ledger, folder, runs, epsilon):
    found = {}
    for name in SERIES:
        truth = pd.read_csv(folder / "series" / f"{name}.csv.gz")["count"].to_numpy()[:STEPS]
        data = register_counts(ledger, truth[:, None], 1)
        every = [estimates(data, truth, epsilon, seed) for seed in range(runs)]
        found |= {(m, name): scores(truth, [run[m] for run in every]) for m in every[0]}
    frame = pd.DataFrame(found).T.unstack()
    report = frame["RMSE"] / frame["RMSE"].loc[PEER]
    report["geometric mean"] = np.exp(np.log(report).mean(axis=1))
    for figure in ("peak bias %", "worst coverage", "model's worst coverage"):
        report[figure] = frame[figure].min(axis=1)
    report["width"] = (frame["width"] / frame["width"].loc["laplace"]).max(axis=1)
    print(f"\nRMSE over the peer's at epsilon {epsilon}; then the worst of the four series")
    print(report.round(3).to_string())


def flights(ledger, folder, runs):
    path = folder / "events" / "flights.csv.gz"
    columns = {"date": {"type": "date", "min": "2013-01-01", "max": "2013-12-31"}}
    data = register(ledger, path, unit={"column": "tailnum", "max_rows": 300}, columns=columns)
    truth = pd.read_csv(path, usecols=["date"]).groupby("date").size().to_numpy()
    print(f"\nFlights a day (mean {truth.mean():.0f}), protecting an aircraft at epsilon 1: RMSE")
    kept = data.private_rows(["date"]).groupby("date").size().to_numpy()
    error = np.mean([(plain_noise(kept, 300) - truth) ** 2 for _ in range(runs)]) ** 0.5
    print(f"{PEER}: {error:.0f}")
    for method in METHODS:
        tables = (
            releases.series(data, "date", method=method, epsilon=1, seed=seed).table
            for seed in range(runs)
        )
        error = np.sqrt(np.mean([(table["count"] - truth) ** 2 for table in tables]))
        print(f"{method:8} {error:.0f}")


def speed(ledger):
    print("\nCPU seconds for a whole release")
    for steps, groups in [(100_000, 1), (1_000_000, 1), (365, 1000)]:
        wave = 100 + 50 * np.sin(np.arange(steps) / 4)[:, None] * np.ones(groups)
        data = register_counts(ledger, wave.astype(int), 30)
        seconds = {}
        for method in METHODS:
            start = time.process_time()
            releases.series(data, "step", by="group", method=method, epsilon=1)
            seconds[method] = round(time.process_time() - start, 1)
        print(f"{steps:,} steps of {groups:,} groups: {seconds}")
    data = register_counts(ledger, np.ones((300, 1), dtype=int), 1)
    stream = releases.open_stream(data, "step", epsilon=1, name=next(names))
    for first in (0, 100, 200):
        start = time.process_time()
        for step in range(first, first + 100):
            stream.feed(step)
        print(f"Feeds {first + 1} to {first + 100}: {time.process_time() - start:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", choices=["accuracy", "flights", "speed"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ledger = dp.Ledger(Path(scratch) / "ledger.db")
        if options.only in (None, "accuracy"):
            for epsilon in EPSILONS:
                accuracy(ledger, options.data, options.runs, epsilon)
        if options.only in (None, "flights"):
            flights(ledger, options.data, options.runs)
        if options.only in (None, "speed"):
            speed(ledger)


if __name__ == "__main__":
    main()
