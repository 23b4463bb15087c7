"""Exact Shapley values for K nearest neighbours (Jia et al. 2019), with ties and weights.

For one validation row, a coalition scores the summed agreement of its K nearest rows, over K.
With f(r) = 1 / max(r, K), the row of rank r and agreement a_r is worth

    a_r·f(r) − Σ over j > r of a_j·(f(j − 1) − f(j)).

Examples at one distance form a shell, and we average over all orders within it. So equal rows get
equal values, whatever their order in the table. A row of weight w is w copies in one shell.
"""

from __future__ import annotations

import numpy as np

from dprelease.valuation.neighbourhoods import (
    ROUNDING,
    Neighbours,
    harmonic,
    mean_over_validation,
)
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task, Values
from dprelease.valuation.trusted.examples import Array, Examples


def of_rows(task: Task, settings: Settings) -> Values:
    present = task.train.weights > 0
    rows = task.train[present]
    neighbours = Neighbours(task, rows)

    def worth(piece: slice) -> Array:
        total = np.zeros(len(rows))
        for line in _lines(neighbours, piece):
            shells = _Shells(*line, rows.weights, settings.neighbours)
            total[shells.order] += shells.worth_of_members()
        return total

    values = np.zeros(len(present))
    values[present] = mean_over_validation(worth, task, rows, settings).values
    return Values(values)


def out_of_sample(surrogate: Task, rows: Examples, settings: Settings) -> Values:
    others = surrogate.train[surrogate.train.weights > 0]
    around, arriving = Neighbours(surrogate, others), Neighbours(surrogate, rows)

    def worth(piece: slice) -> Array:
        total = np.zeros(len(rows))
        for line, added in zip(_lines(around, piece), _lines(arriving, piece), strict=True):
            shells = _Shells(*line, others.weights, settings.neighbours)
            total += shells.worth_out_of_sample(*added)
        return total

    return mean_over_validation(worth, surrogate, rows, settings)


def _lines(neighbours: Neighbours, piece: slice) -> zip[tuple[Array, Array]]:
    """Distances and agreements for each validation row.

    Its own squared norm is added to the distances, which makes their rounding errors relative.
    """
    distances = neighbours.distances(piece)
    distances += neighbours.point_norms[piece]
    return zip(distances, neighbours.agreement(piece), strict=True)


def _nearest_first(distances: Array) -> Array:
    """Like argsort, and several times faster: each position rides in its distance's last bits."""
    mask = (1 << len(distances).bit_length()) - 1
    keys = distances.view(np.int64) & ~mask | np.arange(len(distances))
    keys.sort()
    return np.asarray(keys & mask)


class _Shells:
    """The rows around one validation row, nearest first, in shells of equal distance."""

    def __init__(self, distances: Array, agreement: Array, weights: Array, k: int) -> None:
        self.order = _nearest_first(distances)
        self._k, self._agreement = k, agreement[self.order]
        self._radii, self._sizes = distances[self.order], weights[self.order]
        self._mean, self._shell = self._agreement, None
        opens = self._radii[1:] > self._radii[:-1] * (1 + ROUNDING)
        if not opens.all():
            self._shell = np.concatenate([[0], np.cumsum(opens)])
            agreeing = np.bincount(self._shell, self._sizes * self._agreement)
            self._sizes = np.bincount(self._shell, self._sizes)
            self._mean = agreeing / self._sizes
            self._radii = self._radii[np.concatenate([[True], opens])]
        # Entry s of these three describes the boundary just inside shell s.
        self._ranks = np.concatenate([[0], np.cumsum(self._sizes)])
        self._f = 1 / np.maximum(self._ranks, k)
        displaced = self._mean * (self._f[:-1] - self._f[1:])
        self._beyond = np.concatenate([np.cumsum(displaced[::-1])[::-1], [0]])

    def worth_of_members(self) -> Array:
        """The value of one copy of each row, nearest first."""
        slope, offset = self._f[1:].copy(), self._beyond[1:].copy()
        wide = np.flatnonzero(self._sizes != 1)
        if len(wide):
            sizes = self._sizes[wide]
            excess = self._mean_f(self._ranks[wide], sizes) - slope[wide]
            # A copy displaces the others of its shell, whose mean leaves its own agreement out.
            lift = excess * (1 + 1 / np.maximum(sizes - 1, 1))
            slope[wide] += lift
            offset[wide] += lift * self._mean[wide]
        if self._shell is not None:
            slope, offset = slope[self._shell], offset[self._shell]
        return np.asarray(self._agreement * slope - offset)

    def worth_out_of_sample(self, distances: Array, agreement: Array) -> Array:
        """The value that each new row would have as the only one to join these rows."""
        inside = np.searchsorted(self._radii, distances * (1 - ROUNDING))
        shell = np.minimum(inside, len(self._radii) - 1)
        tied = (inside == shell) & (self._radii[shell] <= distances * (1 + ROUNDING))
        # Whoever lies beyond the new row moves out by one rank.
        f = 1 / np.maximum(self._ranks + 1, self._k)
        beyond = np.concatenate([np.cumsum((self._mean * -np.diff(f))[::-1])[::-1], [0]])
        worth: Array = agreement * f[inside] - beyond[inside]
        shell = shell[tied]
        mean_f = self._mean_f(self._ranks[shell], self._sizes[shell] + 1)
        displaced = self._mean[shell] * (mean_f - f[shell + 1]) + beyond[shell + 1]
        worth[tied] = agreement[tied] * mean_f - displaced
        return worth

    def _mean_f(self, inner: Array, sizes: Array) -> Array:
        """The mean of f over the `sizes` ranks that follow rank `inner`."""
        ends = np.stack([inner, inner + sizes])
        sums = np.minimum(ends, self._k) / self._k + harmonic(np.maximum(ends, self._k))
        return np.asarray((sums[1] - sums[0]) / sizes)
