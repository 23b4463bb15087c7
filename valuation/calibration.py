"""The second part of a summary by row: how the labels within cells follow each feature.

A row's gradient is that of a linear model's loss: its label less its cell's mean label, times its
features. The surrogate's weights are calibrated to the noisy sum of the clipped gradients, so that
a model fitted to the surrogate leans the same way as one fitted to the real rows.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from dprelease.packing import digest
from dprelease.valuation.summary import Grid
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
    return bool(outputs * layout.grid.rows.features.shape[1] <= _MOST_ENTRIES)


class WeightCalibration(Gradients):
    """Made from the layout and noisy counts, so all of it is public."""

    layout: Layout[Grid]

    def __init__(self, layout: Layout[Grid], counts: Array) -> None:
        self.layout, grid = layout, layout.grid
        self._surrogate = grid.surrogate(counts, grouped=False)
        self.identity = f"<Tilt {layout!r} {digest(counts)}>"
        self._places, weights = grid.places(grid.rows), self._surrogate.train.weights
        totals = np.bincount(self._places, weights).reshape(grid.shape) + 0.5
        targets = targets_of(grid.labels, layout.encoder.classes).T
        means = totals @ targets / totals.sum(axis=1, keepdims=True)
        self.residuals = (targets - means[:, None]).reshape(layout.shape[1], -1)
        # About its median, a category's column is mostly 0 and takes none of a gradient's length.
        self.centre = np.median(grid.rows.features, axis=0)
        self.size = self.residuals.shape[1] * len(self.centre)
        lengths = np.abs(self.unclipped(grid.rows, self._places)).sum(axis=1)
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
        train, means = self._surrogate.train, self._means
        doubt = self._unknown + count_variance * means.T @ means
        doubt += (variance + 1e-9 * np.trace(doubt)) * np.eye(self.size)
        surprise = total - train.weights @ means[self._places]
        factors = 1 + self._inflation * self._deviations @ np.linalg.solve(doubt, surprise)
        weights = train.weights * np.maximum(factors, 0)
        return replace(self._surrogate, train=replace(train, weights=weights))

    @cached_property
    def _means(self) -> Array:
        """The surrogate's mean gradient in each cell and class."""
        grid = self.layout.grid
        return np.asarray(grid.spreading @ self.clipped(grid.rows, self._places))

    @cached_property
    def _deviations(self) -> Array:
        gradients = self.clipped(self.layout.grid.rows, self._places)
        return np.asarray(gradients - self._means[self._places])

    @cached_property
    def _inflation(self) -> float:
        """The real rows are one sample, and the rows that carry the surrogate are another."""
        train = self._surrogate.train
        return float(1 + train.weights.sum() * self.layout.grid.shape[1] / len(train))

    @cached_property
    def _unknown(self) -> Array:
        """The covariance of the gap between the real total and the surrogate's."""
        weighted = self._deviations.T * self._surrogate.train.weights
        return np.asarray(self._inflation * weighted @ self._deviations)
