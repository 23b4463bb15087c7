"""The private summary that a budgeted valuation buys, and the surrogate data made from it.

A linear model fitted to the public validation rows sorts any row into one of ten cells, by what it
predicts. The summary is a noisy count of the rows in each group, cell and class. The surrogate puts
those counts on the validation rows' features, and every method then works on the surrogate.
"""

from __future__ import annotations

import warnings

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans2

from dprelease.valuation.guide import Guide
from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Array, Examples
from dprelease.valuation.trusted.statistics import Cells, nearest

CELLS = 10
_TARGET_BINS = 10
_MOST_CARRIERS = 2000
_MOST_SURROGATE_ROWS = 20_000


class Grid(Cells):
    """The cells and classes of a summary. A numeric target's bins act as classes."""

    def __init__(self, validation: Examples, classes: int) -> None:
        self._validation, self._classes = validation, classes
        self.guide = Guide(validation, classes)
        most = min(_MOST_CARRIERS, _MOST_SURROGATE_ROWS // (classes or _TARGET_BINS))
        carriers = validation.features[:most]
        outputs = self.guide.outputs(carriers)
        if outputs.shape[1] == 1:
            centres = _quantile_means(outputs[:, 0], CELLS)[:, None]
        else:
            centres = _cluster_means(outputs, max(CELLS, 2 * classes))
        self.centres = centres[np.unique(nearest(outputs, centres))]
        self.labels = (
            np.arange(classes) if classes else _quantile_means(validation.labels, _TARGET_BINS)
        )
        self.shape = len(self.centres), len(self.labels)
        # The surrogate's rows: each carrier once with every label.
        features = np.repeat(carriers, len(self.labels), axis=0)
        self.rows = Examples(features, np.tile(self.labels, len(carriers)), np.ones(len(features)))
        places = self.places(self.rows)
        shares = 1 / np.bincount(places)[places]
        self.spreading = sparse.csr_array((shares, (places, np.arange(len(places)))))
        """Shares each count out evenly among the surrogate's rows of its cell and class."""

    def surrogate(self, counts: Array, *, grouped: bool) -> Task:
        """A task whose training rows have the noisy counts, shaped (groups, places), as weights."""
        holdings = sparse.csr_array(np.array([_non_negative(line) for line in counts]))
        holdings = holdings @ self.spreading
        weights = holdings.sum(axis=0)
        if not grouped and not weights.any():
            weights = self.rows.weights / len(self.rows)
        train = Examples(self.rows.features, self.rows.labels, weights)
        return Task(train, self._validation, self._classes, holdings if grouped else None)


def _quantile_means(numbers: Array, parts: int) -> Array:
    distinct = np.unique(numbers)
    if len(distinct) <= parts:
        return distinct
    return np.unique([part.mean() for part in np.array_split(np.sort(numbers), parts)])


def _cluster_means(points: Array, clusters: int) -> Array:
    distinct = np.unique(points, axis=0)
    if len(distinct) <= clusters:
        return distinct
    with warnings.catch_warnings(action="ignore"):  # of empty clusters, which `Grid` drops
        return np.asarray(kmeans2(points, clusters, minit="++", rng=0)[0])


def _non_negative(counts: Array) -> Array:
    """The nearest counts that are not negative and have the same total."""
    ordered = np.sort(counts.astype(float))[::-1]
    if ordered.sum() <= 0:
        return np.zeros(len(counts))
    cuts = (np.cumsum(ordered) - ordered.sum()) / np.arange(1, len(counts) + 1)
    return np.asarray(np.maximum(counts - cuts[ordered > cuts][-1], 0))
