"""The statistics of a summary, and the public rules by which they place each row."""

from __future__ import annotations

from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from dprelease.engines.base import Table
from dprelease.metering import Keyed, Sensitivity, statistic, transform
from dprelease.valuation.trusted.encoding import Encoder, Groups
from dprelease.valuation.trusted.examples import Array, Examples, pieces
from dprelease.valuation.trusted.positions import Ruler, Split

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


class Tree(NamedTuple):
    """A node's row goes left if its feature is at most the threshold. A leaf's `left` is −1."""

    feature: Array
    threshold: Array
    left: Array
    right: Array
    value: Array


class ForestScores:
    trees: list[Tree]

    def outputs(self, features: Array) -> Array:
        """The trees' mean output for each row, by comparisons within that row alone."""
        total = np.zeros((len(features), self.trees[0].value.shape[1]))
        for tree in self.trees:
            nodes, moving = np.zeros(len(features), dtype=np.int64), np.arange(len(features))
            while len(moving := moving[tree.left[nodes[moving]] >= 0]):
                at = nodes[moving]
                goes_left = features[moving, tree.feature[at]] <= tree.threshold[at]
                nodes[moving] = np.where(goes_left, tree.left[at], tree.right[at])
            total += tree.value[nodes]
        return total / len(self.trees)


class Cells:
    """Sorts a row by its nearest centre and label, whatever the other rows are."""

    guide: LinearScores | ForestScores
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

    def locate(self, table: Table) -> tuple[Array, Array]:
        """Each row's group, cell and class as one number, and its weight: 0 with no target."""
        places, weights = np.zeros((2, len(table)), dtype=np.int64)
        for piece in pieces(len(table), 8):
            rows = self.encoder.rows(table, piece)
            groups = self.groups.of(table, piece) if self.groups else 0
            places[piece] = groups * self.shape[1] + self.grid.places(rows)
            weights[piece] = rows.weights
        return places, weights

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
    np.add.at(counts.reshape(-1), *layout.locate(table))
    return counts


@statistic(Sensitivity(l1=1, monotone=True))
def distinct_and_repeated(table: Table, layout: Layout[Any]) -> Array:
    """For each group, the number of distinct rows, and the number of further copies of those.

    Neither depends on the rows' order. One more record either equals a row of its group, and adds 1
    to the copies, or equals none, and adds 1 to the distinct rows. With no target it adds nothing.
    """
    groups = layout.groups.of(table) if layout.groups else np.zeros(len(table), dtype=np.int64)
    parts = [groups]
    for name in layout.encoder.names:
        known = ~table.nulls.get(name, np.zeros(len(table), dtype=bool))
        parts.append(np.full(len(table), -1))
        parts[-1][known] = pd.factorize(table.columns[name][known])[0]
    labelled = parts[-1] >= 0  # the target is the last of the names
    first = labelled & ~pd.DataFrame(np.column_stack(parts)).duplicated().to_numpy()
    counts = np.zeros((layout.shape[0], 2), dtype=np.int64)
    np.add.at(counts[:, 0], groups, first)
    np.add.at(counts[:, 1], groups, table.weight * labelled - first)
    return counts


class Coded(NamedTuple):
    places: Array
    weights: Array
    codes: Array


@transform()
def coded_rows(table: Table, layout: Layout[Any], rulers: tuple[Ruler, ...]) -> Coded:
    """Each record becomes one: its place and its codes, from itself and public figures alone."""
    codes = np.column_stack([ruler.codes(table) for ruler in rulers])
    return Coded(*layout.locate(table), codes)


@statistic(Sensitivity(l1=1, monotone=True))
def counts_in_split(rows: Coded, splits: tuple[Split, ...]) -> Keyed:
    """The rows in each child of the last split, for the children that have any.

    The splits are public, being made from earlier noisy counts. They lead a record, by its own
    place and codes, to at most one child, whose key is below `splits[-1].size`. So it adds 1 to at
    most one of that many counts. The high-pass filter adds noise to all of them, the empty ones
    included.
    """
    keys = rows.places
    for split in splits:
        keys = split.children(keys, rows.codes)
    counted = (keys >= 0) & (rows.weights > 0)
    children, child = np.unique(keys[counted], return_inverse=True)
    counts = np.zeros(len(children), dtype=np.int64)
    np.add.at(counts, child, rows.weights[counted])
    return Keyed([children], counts)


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
