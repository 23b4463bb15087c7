"""Exact Shapley values for threshold nearest neighbours (Wang et al. 2023).

For one validation row, a coalition scores the mean agreement of its rows within a radius, or
chance if it has none there. A row outside is worth nothing. Inside, with agreement a, among c rows
in all whose others have mean agreement p, it is worth

    (a − chance) / c + (a − p)·(H_c − 1) / c,

where H is the harmonic number. A row of weight w is w copies.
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
from dprelease.valuation.trusted.examples import Array, Examples, pieces

# A ball that held a whole class's share of the rows would have to cross into other classes.
_SHARE_OF_A_CLASS = 0.4
_ROWS_FOR_RADIUS = 1000


def of_rows(task: Task, settings: Settings) -> Values:
    balls = _Balls(task, task.train, settings.radius or default_radii(task))

    def worth(piece: slice) -> Array:
        inside, agreeing = balls.members(piece)
        count, agreed = inside @ task.train.weights, agreeing @ task.train.weights
        mean = agreed / np.where(count > 0, count, 1)
        # The others' mean is p = mean + (mean − a) / (c − 1).
        rivalry = (harmonic(count) - 1) * (1 + 1 / np.maximum(count - 1, 1))
        return _summed(task, inside, agreeing, count, mean, rivalry)

    return mean_over_validation(worth, task, task.train, settings)


def out_of_sample(surrogate: Task, rows: Examples, settings: Settings) -> Values:
    radius = settings.radius or default_radii(surrogate)
    around, arriving = _Balls(surrogate, surrogate.train, radius), _Balls(surrogate, rows, radius)

    def worth(piece: slice) -> Array:
        others, agreed = (matrix @ surrogate.train.weights for matrix in around.members(piece))
        mean = agreed / np.where(others > 0, others, 1)
        inside, agreeing = arriving.members(piece)
        return _summed(surrogate, inside, agreeing, others + 1, mean, harmonic(others + 1) - 1)

    return mean_over_validation(worth, surrogate, rows, settings)


def default_radii(task: Task) -> Array:
    """For each validation row, the distance that spans two fifths as many of them as its class has.

    No class counts as more than an equal share, and a number is as one of two classes.
    """
    rows = task.validation
    sample = rows[:: -(-len(rows) // _ROWS_FOR_RADIUS)]
    shares = np.full(len(rows), 1 / max(task.classes, 2))
    if task.classes:
        shares = np.minimum(shares, np.bincount(rows.labels)[rows.labels] / len(rows))
    ranks = np.minimum(np.ceil(_SHARE_OF_A_CLASS * shares * len(sample)), len(sample) - 1)
    neighbours, squares = Neighbours(task, sample), np.empty(len(rows))
    for piece in pieces(len(rows), len(sample)):
        ordered = np.sort(neighbours.distances(piece), axis=1)
        squares[piece] = ordered[np.arange(len(ordered)), ranks[piece].astype(np.int64)]
    return np.sqrt(np.maximum(squares, 0))[:, None] if len(rows) > 1 else np.full((1, 1), np.inf)


def _summed(
    task: Task, inside: Array, agreeing: Array, count: Array, mean: Array, rivalry: Array
) -> Array:
    """((a − chance) + (a − mean)·rivalry) / count for the rows inside, over all the balls."""
    chance = 1 / task.classes if task.classes else 0.0
    share = 1 / np.where(count > 0, count, np.inf)
    return np.asarray(share * (1 + rivalry) @ agreeing - share * (chance + mean * rivalry) @ inside)


class _Balls:
    def __init__(self, task: Task, rows: Examples, radius: float | Array) -> None:
        self._neighbours = Neighbours(task, rows)
        self._limits = radius**2 + ROUNDING * (radius**2 + self._neighbours.point_norms)

    def members(self, piece: slice) -> tuple[Array, Array]:
        """Which rows lie in each validation row's ball, and the agreement of those that do."""
        inside = (self._neighbours.distances(piece) <= self._limits[piece]).astype(float)
        return inside, inside * self._neighbours.agreement(piece)
