"""NIST's k-marginal score: 1000 × (1 − the mean distance over pairs of columns)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dprelease.evaluation.comparison import Comparison, Measure, mean
from dprelease.evaluation.subject import Array
from dprelease.releases.synthetic.evaluation.marginals import column_sets, distance, on_a_line

RANK_BINS = 20
# On its census excerpts NIST adds the area to every pair, leaves the industry code out, and cuts
# density at fixed edges. A table with that area column is scored so, to compare with NIST's board.
AREA, INDUSTRY, DENSITY = "PUMA", "INDP", "DENSITY"
_DENSITY_EDGES = np.append(150, 10 * 5336.47 ** (np.arange(8, 20) / 20))


def cells(
    real: pd.Series, made: pd.Series, weights: Array, *, ordered: bool, census: bool
) -> Array:
    """The real rows' cells and then the synthetic ones'. A number of many values is cut by rank."""
    both = pd.concat([real, made], ignore_index=True)
    if ordered and not (census and real.name == AREA):
        both = on_a_line(both)
        known = ~np.isnan(both[: len(real)])
        places, values = pd.factorize(both[: len(real)][known], sort=True)
        if census and real.name == DENSITY:
            both = np.where(np.isnan(both), -1, np.searchsorted(_DENSITY_EDGES, np.trunc(both)))
        elif len(values) > RANK_BINS:
            counts = np.bincount(places, weights[known])
            ranks = (counts.cumsum() - (counts - 1) / 2) / counts.sum()  # ties share their mean
            bins = np.minimum((RANK_BINS * ranks).astype(int), RANK_BINS - 1)
            tops = values[:-1][bins[:-1] < bins[1:]]
            both = np.where(np.isnan(both), -1, np.searchsorted(tops, both))
    found, distinct = pd.factorize(both, use_na_sentinel=False)
    return np.asarray(found.astype(np.min_scalar_type(len(distinct))))


def score(columns: Mapping[str, Array], weights: Array) -> float:
    area = [columns[AREA]] if AREA in columns else []
    others = [part for name, part in columns.items() if not (area and name in (AREA, INDUSTRY))]
    distances = []
    for pair in column_sets(len(others), 2):
        places = np.zeros(len(others[0]), dtype=np.int64)
        for part in (*area, *(others[at] for at in pair)):
            places = places * (int(part.max()) + 1) + part
        if places.max() > len(places):
            places = pd.factorize(places)[0]
        real, made, size = places[: len(weights)], places[len(weights) :], places.max() + 1
        distances.append(distance(np.bincount(real, weights, size), np.bincount(made, None, size)))
    return 1000 * (1 - mean(distances))


def compare(columns: Mapping[str, Array], weights: Array) -> Comparison:
    return Comparison([Measure("k_marginal", "k-marginal score, of 1000", score(columns, weights))])
