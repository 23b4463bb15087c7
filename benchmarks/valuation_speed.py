"""CPU time of tmc, knn and loo on Adult, beside pyDVL 0.10. Both run on one thread."""

import argparse
import json
import os
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from dprelease import valuation

VALIDATION_ROWS, NEIGHBOURS, PERMUTATIONS = 1000, 5, 10
SEEDS = range(4)


def split(adult, rows):
    sample = adult.sample(rows + VALIDATION_ROWS, random_state=0)
    labels = (sample.pop("income") == ">50K").to_numpy(int)
    numbers = sample.select_dtypes("number")
    sample[numbers.columns] = (numbers - numbers.mean()) / numbers.std()
    features = pd.get_dummies(sample).to_numpy(float)
    return (features[:rows], labels[:rows]), (features[rows:], labels[rows:])


def ours(train, validation, **options):
    start = time.process_time()
    found = valuation.of_arrays(train, validation=validation, workers=1, **options)
    return found, time.process_time() - start


def theirs(python, train, validation, method, number, seed=0):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "arrays.npz")
        np.savez(path, t_x=train[0], t_y=train[1], v_x=validation[0], v_y=validation[1])
        script = Path(__file__).with_name("valuation_pydvl.py")
        run = subprocess.run(
            [python, "-P", "-W", "ignore", script, path, method, str(number), str(seed)],
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            check=True,
        )
    return json.loads(run.stdout)


class Unrecognised(LogisticRegression):
    """The same estimator, which dprelease has to fit through scikit-learn like any other."""


def compare_tmc(adult, python):
    """Neither side truncates. Errors are from the mean of many plain orders, of every prefix."""
    train, validation = split(adult, 200)
    options = {"method": "tmc", "scoring": "accuracy", "truncation": 0, "tolerance": 0}
    with mock.patch("dprelease.valuation.methods.tmc.LEAST_PLAYERS", np.inf):
        many = {"model": LogisticRegression(), "permutations": 1000, "sampling_seed": len(SEEDS)}
        exact = ours(train, validation, **options, **many)[0].values
    models = {
        "fitted by scikit-learn": Unrecognised(),
        "the same loss, by our solver": LogisticRegression(),
        "our built-in model, whose exact values differ": None,
    }
    runs = []
    for seed in SEEDS:
        if python:
            peer = theirs(python, train, validation, "tmc", PERMUTATIONS, seed)
            runs.append((f"pyDVL {peer['version']}", peer["seconds"], peer["values"] - exact))
        for name, model in models.items():
            given = {"model": model, "permutations": PERMUTATIONS, "sampling_seed": seed}
            found, seconds = ours(train, validation, **options, **given)
            runs.append((name, seconds, found.values - exact))
    print(f"tmc with LogisticRegression, {train[0].shape}, {PERMUTATIONS} permutations")
    runs = [(name, seconds, np.sqrt(np.mean(misses**2))) for name, seconds, misses in runs]
    print(pd.DataFrame(runs, columns=["", "CPU s", "error"]).groupby("").mean().round(4))


def time_loo(adult):
    for rows in (2000, 20_000):
        _, seconds = ours(*split(adult, rows), method="loo", model=LogisticRegression())
        print(f"loo with LogisticRegression, {rows} rows: {seconds:.1f} CPU seconds")


def compare_knn(adult, python):
    train, validation = split(adult, 10_000)
    found, seconds = ours(train, validation, method="knn", neighbours=NEIGHBOURS)
    tracemalloc.start()
    ours(train, validation, method="knn", neighbours=NEIGHBOURS)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(f"knn, {train[0].shape}: {seconds:.2f} CPU seconds, {megabytes:.0f} MB at most")
    if python:
        peer = theirs(python, train, validation, "knn", NEIGHBOURS)
        gap = np.abs(found.values - peer["values"]).max()
        print(
            f"  pyDVL {peer['version']}: {peer['seconds']:.1f}; ours is "
            f"{peer['seconds'] / seconds:.0f}×; values differ by at most {gap:.1g}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds tables/adult.csv.gz")
    parser.add_argument("--pydvl", help="the Python of an environment that has pyDVL 0.10")
    arguments = parser.parse_args()
    adult = pd.read_csv(arguments.data / "tables/adult.csv.gz")
    with threadpool_limits(1):
        compare_tmc(adult, arguments.pydvl)
        compare_knn(adult, arguments.pydvl)
        time_loo(adult)


if __name__ == "__main__":
    main()
