"""What the two nearest-neighbour games share: distances, and how well two labels agree."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.special import digamma

from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task, Values
from dprelease.valuation.trusted.examples import Array, Examples, pieces

# Squared distances that differ by less than this share of the numbers behind them are equal.
ROUNDING = 1e-11
_MOST_DISTANCES = 4_000_000


def harmonic(counts: Array) -> Array:
    """1 + 1/2 + … + 1/n, continued smoothly between whole numbers."""
    return np.asarray(digamma(counts + 1) + np.euler_gamma)


class Neighbours:
    """Compares some rows with the validation rows, a piece of those at a time."""

    def __init__(self, task: Task, rows: Examples) -> None:
        self._task, self._labels = task, rows.labels
        centre = task.validation.features.mean(axis=0)
        self._points = task.validation.features - centre
        features = rows.features - centre
        self._norms = np.einsum("ij,ij->i", features, features)
        self._doubled = np.ascontiguousarray(-2 * features.T)
        self.point_norms = np.einsum("ij,ij->i", self._points, self._points)[:, None]

    def distances(self, piece: slice) -> Array:
        """Squared Euclidean distances, one line per validation row."""
        squares: Array = self._points[piece] @ self._doubled
        squares += self._norms
        squares += self.point_norms[piece]
        return squares

    def agreement(self, piece: slice) -> Array:
        """1 for the same class and 0 for another. For numbers, 1 − (gap)² / (2·variance)."""
        wanted = self._task.validation.labels
        if self._task.classes:
            return np.asarray(wanted[piece, None] == self._labels, dtype=float)
        gaps = wanted[piece, None] - self._labels
        return np.asarray(1 - gaps**2 / (2 * float(wanted.var()) or 1.0))


def mean_over_validation(
    worth: Callable[[slice], Array], task: Task, rows: Examples, settings: Settings
) -> Values:
    """Each row's weight times the worth of one copy, which `worth` sums over validation rows."""
    total, points = np.zeros(len(rows)), len(task.validation)
    width = max(len(rows), len(task.train), 1)
    # Many lines make the matrix product efficient, but memory has the last word.
    lines = int(np.clip(_MOST_DISTANCES // width, 1, 32))
    for piece in pieces(points, width, least=lines) if len(rows) else ():
        total += worth(piece)
        if settings.progress:
            settings.progress(piece.stop, points)
    return Values(total * rows.weights / points)
