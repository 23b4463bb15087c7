"""The second part of a summary by row: how the labels within cells follow each feature.

A row's gradient is that of a linear model's loss: its label less its cell's mean label, times its
features. The surrogate's weights are calibrated to the noisy sum of the clipped gradients, so that
a model fitted to the surrogate leans the same way as one fitted to the real rows.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from dprelease.packing import digest
from dprelease.valuation.grid import Grid
from dprelease.valuation.summary import shared_out
from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Array
from dprelease.valuation.trusted.statistics import Gradients, Layout
from dprelease.valuation.utilities import targets_of

_UNCLIPPED = 0.6  # the longest gradient sets the noise, so the longest two fifths are shortened
_MOST_ENTRIES = 500


def can_calibrate(layout: Layout[Grid]) -> bool:
    """Whether a gradient has few enough entries for their noise to leave something of them."""
    classes = layout.encoder.classes
    outputs = classes if classes > 2 else 1
    return bool(outputs * layout.grid.carriers.features.shape[1] <= _MOST_ENTRIES)


class WeightCalibration(Gradients):
    """Made from the layout and noisy counts, so all of it is public."""

    layout: Layout[Grid]

    def __init__(self, layout: Layout[Grid], counts: Array) -> None:
        self.layout, grid = layout, layout.grid
        # The surrogate has each carrier once with every label. Rows share their place's count.
        carriers = grid.carriers[np.arange(len(grid.carriers)).repeat(len(grid.labels))]
        rows = replace(carriers, labels=np.tile(grid.labels, len(grid.carriers)))
        self._places = places = grid.places(rows)
        self._spreading = sparse.csr_array(
            (1 / np.bincount(places)[places], (places, np.arange(len(rows))))
        )
        total, as_one = np.maximum(counts.sum(axis=1), 0), np.zeros(counts.size, dtype=np.int64)
        weights = shared_out(counts[0], as_one, total, None, fill=True) @ self._spreading
        weights = weights if total.any() else rows.weights / len(rows)
        self._rows = replace(rows, weights=weights)
        self.identity = f"<Tilt {layout!r} {digest(counts)}>"
        totals = np.bincount(self._places, weights).reshape(grid.shape) + 0.5
        targets = targets_of(grid.labels, layout.encoder.classes).T
        means = totals @ targets / totals.sum(axis=1, keepdims=True)
        self.residuals = (targets - means[:, None]).reshape(layout.shape[1], -1)
        # About its median, a category's column is mostly 0 and takes none of a gradient's length.
        self.centre = np.median(rows.features, axis=0)
        self.size = self.residuals.shape[1] * len(self.centre)
        lengths = np.abs(self.unclipped(rows, self._places)).sum(axis=1)
        longest = np.quantile(lengths, _UNCLIPPED, weights=weights, method="inverted_cdf")
        self.longest = float(longest) or 1.0

    def share_learned(self, variance: float) -> float:
        """How much of what the counts leave unknown about the total survives this much noise."""
        unknown = np.linalg.eigvalsh(self._unknown)
        unknown = unknown[unknown > 0]
        return float((unknown**2 / (unknown + variance)).sum() / (unknown.sum() or 1))

    def surrogate(self, total: Array, variance: float, count_variance: float) -> Task:
        """The surrogate with its weights calibrated towards a noisy total, as far as that is sure.

        This is linear calibration of survey weights (Deville and Särndal 1992), with a ridge.
        """
        train, means = self._rows, self._means
        doubt = self._unknown + count_variance * means.T @ means
        doubt += (variance + 1e-9 * np.trace(doubt)) * np.eye(self.size)
        surprise = total - train.weights @ means[self._places]
        factors = 1 + self._inflation * self._deviations @ np.linalg.solve(doubt, surprise)
        weights = train.weights * np.maximum(factors, 0)
        validation, classes = self.layout.grid.validation, self.layout.encoder.classes
        return Task(replace(train, weights=weights), validation, classes, forgiving=True)

    @cached_property
    def _means(self) -> Array:
        """The surrogate's mean gradient in each cell and class."""
        return np.asarray(self._spreading @ self.clipped(self._rows, self._places))

    @cached_property
    def _deviations(self) -> Array:
        gradients = self.clipped(self._rows, self._places)
        return np.asarray(gradients - self._means[self._places])

    @cached_property
    def _inflation(self) -> float:
        """The real rows are one sample, and the rows that carry the surrogate are another."""
        return float(1 + self._rows.weights.sum() / len(self.layout.grid.carriers))

    @cached_property
    def _unknown(self) -> Array:
        """The covariance of the gap between the real total and the surrogate's."""
        weighted = self._deviations.T * self._rows.weights
        return np.asarray(self._inflation * weighted @ self._deviations)
