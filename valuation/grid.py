"""The first level of a summary: cells of rows for which a guide predicts much the same."""

from __future__ import annotations

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2

from dprelease.valuation.guide import Guide
from dprelease.valuation.trusted.examples import Array, Examples
from dprelease.valuation.trusted.statistics import Cells, nearest

CELLS = 10
_TARGET_BINS = 10
_MOST_CARRIERS = 2000
_MOST_CARRIED_ROWS = 20_000


class Grid(Cells):
    """The cells and classes of a summary. A numeric target's bins act as classes.

    A class too rare to fill a cell gets one around its own rows, except in format 1.
    """

    guide: Guide

    def __init__(
        self, validation: Examples, classes: int, guide: Guide, *, format_one: bool = False
    ) -> None:
        self.guide, self.validation = guide, validation
        most = min(_MOST_CARRIERS, _MOST_CARRIED_ROWS // (classes or _TARGET_BINS))
        self.carriers = validation[:most]
        outputs = guide.outputs(self.carriers.features)
        if outputs.shape[1] == 1:
            centres = _quantile_means(outputs[:, 0], CELLS)[:, None]
        else:
            centres = _cluster_means(outputs, max(CELLS, 2 * classes))
        if classes and not format_one:
            labels, counts = np.unique(self.carriers.labels, return_counts=True)
            rare = labels[counts < len(outputs) / CELLS]
            own = [outputs[self.carriers.labels == label].mean(axis=0) for label in rare]
            centres = np.vstack([centres, *own])
        self.centres = centres[np.unique(nearest(outputs, centres))]
        self.labels = label_centres(validation, classes)
        self.shape = len(self.centres), len(self.labels)

    def donor_cells(self) -> Array:
        """The cell of each of the first validation rows, by a guide that has not seen its label."""
        return nearest(self.guide.held_out, self.centres)


def label_centres(validation: Examples, classes: int) -> Array:
    return np.arange(classes) if classes else _quantile_means(validation.labels, _TARGET_BINS)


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
