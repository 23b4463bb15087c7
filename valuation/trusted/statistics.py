"""The two statistics of a summary, and the public rules by which they place each row."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

import numpy as np

from dprelease.engines.base import Table
from dprelease.metering import Sensitivity, statistic
from dprelease.valuation.trusted.encoding import Encoder, Groups
from dprelease.valuation.trusted.examples import Array, Examples, pieces

STEPS = 1024  # a clipped gradient is in whole numbers, whose sizes add up to at most this


class LinearScores:
    coefficients: Array

    def outputs(self, features: Array) -> Array:
        """The model's raw outputs for each row.

        Summed column by column: a matrix product may round a row differently according to its
        position, which other rows decide.
        """
        outputs = np.tile(self.coefficients[:, -1], (len(features), 1))
        for column, coefficients in zip(features.T, self.coefficients.T[:-1], strict=True):
            outputs += column[:, None] * coefficients
        return outputs


class Cells:
    """Sorts a row by its nearest centre and label, whatever the other rows are."""

    guide: LinearScores
    centres: Array
    labels: Array
    shape: tuple[int, int]

    def places(self, rows: Examples) -> Array:
        """Each row's cell and class as one number."""
        cells = nearest(self.guide.outputs(rows.features), self.centres)
        labels = nearest(rows.labels[:, None], self.labels[:, None])
        return np.asarray(cells * len(self.labels) + labels)


C = TypeVar("C", bound=Cells)


class Layout(Generic[C]):
    """All that decides where a row is counted. It is public."""

    def __init__(self, encoder: Encoder, grid: C, groups: Groups | None, identity: str) -> None:
        self.encoder, self.grid, self.groups, self._identity = encoder, grid, groups, identity
        self.shape = len(groups.labels) if groups else 1, grid.shape[0] * grid.shape[1]

    def __repr__(self) -> str:
        """The same in every process, since the journal tells measurements apart by it."""
        return f"<Layout {self.shape} on validation rows {self._identity}>"


class Gradients:
    """Each row's gradient, from that row and these public figures alone."""

    layout: Layout[Any]
    residuals: Array
    centre: Array
    longest: float
    size: int
    identity: str

    def __repr__(self) -> str:
        """The same in every process, since the journal tells measurements apart by it."""
        return self.identity

    def unclipped(self, rows: Examples, places: Array) -> Array:
        gradients = self.residuals[places, :, None] * (rows.features - self.centre)[:, None]
        return np.asarray(gradients.reshape(len(rows), self.size))

    def clipped(self, rows: Examples, places: Array) -> Array:
        """One line for each row, clipped and then rounded towards 0."""
        gradients = self.unclipped(rows, places)
        # A running sum adds each line in one order, however many lines there are.
        lengths = np.cumsum(np.abs(gradients), axis=1)[:, -1:]
        return np.asarray(gradients / np.maximum(lengths, self.longest) * STEPS).astype(np.int64)


@statistic(Sensitivity(l1=1, monotone=True))
def class_counts(table: Table, layout: Layout[Any]) -> Array:
    """The number of rows in each group, cell and class.

    Where a row is counted depends on that row and the public layout alone, so one record adds 1 to
    one count, or to none if its target is empty.
    """
    counts = np.zeros(layout.shape, dtype=np.int64)
    for piece in pieces(len(table), 8):
        rows = layout.encoder.rows(table, piece)
        groups = layout.groups.of(table, piece) if layout.groups else 0
        places = groups * layout.shape[1] + layout.grid.places(rows)
        np.add.at(counts.reshape(-1), places, rows.weights)
    return counts


@statistic(Sensitivity(l1=STEPS), name="total_pull")
def gradient_sum(table: Table, gradients: Gradients) -> Array:
    """The sum of the rows' clipped gradients.

    Each depends on its own row and on public figures alone, and its sizes add up to at most
    `STEPS`. The sums are exact, in Python's integers where a weight could overflow 64 bits.
    """
    total, layout = np.zeros(gradients.size, dtype=object), gradients.layout
    for piece in pieces(len(table), max(gradients.size, 8)):
        rows = layout.encoder.rows(table, piece)
        weights = rows.weights if rows.weights.max() < 2**32 else rows.weights.astype(object)
        total += (weights @ gradients.clipped(rows, layout.grid.places(rows))).astype(object)
    return total


def nearest(points: Array, centres: Array) -> Array:
    distances = np.zeros((len(points), len(centres)))
    for ours, theirs in zip(points.T, centres.T, strict=True):
        distances += (ours[:, None] - theirs) ** 2
    return np.asarray(distances.argmin(axis=1))
