"""Times pyDVL for `benchmarks.valuation_speed`, which runs this file in pyDVL's own environment."""

import json
import sys
import time

import numpy as np
import pydvl
from pydvl.valuation import (
    Dataset,
    KNNShapleyValuation,
    MaxSamples,
    ModelUtility,
    PermutationSampler,
    ShapleyValuation,
    SupervisedScorer,
)
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier


def tmc(validation, permutations, seed):
    scorer = SupervisedScorer("accuracy", validation, default=0.5, range=(0, 1))
    utility = ModelUtility(LogisticRegression(), scorer, show_warnings=False)
    sampler = PermutationSampler(seed=seed)
    return ShapleyValuation(utility, sampler, MaxSamples(sampler, permutations))


def knn(validation, neighbours, _):
    return KNNShapleyValuation(KNeighborsClassifier(neighbours), validation, progress=False)


def main(path, method, number, seed):
    arrays = np.load(path)
    train, validation = (Dataset(arrays[f"{name}_x"], arrays[f"{name}_y"]) for name in "tv")
    valuation = {"tmc": tmc, "knn": knn}[method](validation, int(number), int(seed))
    start = time.process_time()
    result = valuation.fit(train).result
    seconds = time.process_time() - start
    values = result.values[np.argsort(result.indices)].tolist()
    samples = float(result.counts.mean())
    found = {"version": pydvl.__version__, "seconds": seconds, "samples": samples, "values": values}
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
