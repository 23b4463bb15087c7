"""Intervals straight from noisy totals of boxes, where later boxes were chosen from earlier totals.

Least squares would be biased here, since the weight that it gives a total depends on how finely
that total made the method look afterwards. So each weight below is settled by what was known before
its noise was drawn, which makes the error a martingale with a known variance. Nothing is assumed
of where rows lie within a box: the low end counts none of a box that is cut, the high end all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dprelease.releases.inference.answers import margin

# The part of a sum that is taken from a box that will be measured again. Its one total has far
# less noise than the sum of its many pieces.
EARLY_WEIGHT = 0.85

Array = NDArray[Any]


class Pass(NamedTuple):
    """One measurement of disjoint boxes, as [start, stop) by box and axis."""

    boxes: Array
    owners: Array  # for every cell, the position of its box, or −1
    values: Array
    variance: Array | float
    final: bool  # every cell is in exactly one final pass, which is its last


class Sum(NamedTuple):
    """Unbiased estimates of a lower or an upper bound on each answer."""

    values: Array
    variances: Array


def interval(least: Sum, most: Sum, confidence: float) -> tuple[Array, Array]:
    low = least.values - margin(least.variances, confidence)
    high = most.values + margin(most.variances, confidence)
    return np.maximum(low, 0), np.maximum(high, 0)


@dataclass(frozen=True, eq=False)
class Readings:
    """`pieces` are the boxes that no measurement divides. A leaf is a box of a final pass."""

    pieces: Array  # sorted by leaf
    firsts: Array  # each leaf's first piece
    values: Array  # of the leaves
    variances: Array
    early: list[tuple[Array, Array, float]]  # each piece's box or −1, their values, the variance

    @classmethod
    def of(cls, passes: Sequence[Pass]) -> Self:
        """Any two of the boxes must be disjoint or nested."""
        is_corner = np.zeros(passes[0].owners.shape, bool)
        for each in passes:
            is_corner[*each.boxes[..., 0].T] = True
        corners = np.argwhere(is_corner).astype(np.int32)
        stops = np.broadcast_to(np.array(is_corner.shape, np.int32), corners.shape).copy()
        leaves, early = np.zeros(len(corners), np.int64), []
        values, variances = np.zeros((2, 0))
        for each in passes:
            owners = each.owners[is_corner]
            held = owners >= 0
            stops[held] = np.minimum(stops[held], each.boxes[owners[held], :, 1])
            if each.final:
                leaves[held] = len(values) + owners[held]
                values = np.append(values, each.values)
                variances = np.append(variances, np.broadcast_to(each.variance, len(each.values)))
            else:
                early.append((owners, each.values.astype(float), float(each.variance)))
        order = np.argsort(leaves, kind="stable")
        firsts = np.searchsorted(leaves[order], np.arange(len(values))).astype(np.int32)
        pieces = np.stack([corners, stops], axis=2)[order]
        return cls(pieces, firsts, values, variances, [(o[order], *rest) for o, *rest in early])  # type: ignore[misc]

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def leaves(self) -> Array:
        starts = np.minimum.reduceat(self.pieces[..., 0], self.firsts)
        return np.stack([starts, np.maximum.reduceat(self.pieces[..., 1], self.firsts)], axis=2)

    @cached_property
    def _volumes(self) -> Array:
        return np.asarray(np.diff(self.pieces)[..., 0].prod(axis=1, dtype=float))

    def sums(self, inside: Array, answers: Array | None = None, size: int = 1) -> tuple[Sum, Sum]:
        """Bounds on the rows in a query, which covers the part `inside` of each piece.

        With `answers`, each piece counts towards one of `size` sums. No box may span two of them.
        """
        answers = np.zeros(len(inside), np.int64) if answers is None else answers
        taken, (total, variance) = np.zeros(len(inside)), np.zeros((2, size))
        for owners, values, noise in self.early:
            held = np.flatnonzero(owners >= 0)
            boxes, volumes = owners[held], self._volumes[held]
            wanted = np.bincount(boxes, volumes * (inside - taken)[held])
            weights = EARLY_WEIGHT * wanted / np.bincount(boxes, volumes)
            towards = np.zeros(len(values), np.int64)
            towards[boxes] = answers[held]
            total += np.bincount(towards, weights * values, size)
            variance += np.bincount(towards, weights**2 * noise, size)
            taken[held] += weights[boxes]

        def finished(weights: Array) -> Sum:
            towards = answers[self.firsts]
            return Sum(
                total + np.bincount(towards, weights * self.values, size),
                variance + np.bincount(towards, weights**2 * self.variances, size),
            )

        return (
            finished(np.minimum.reduceat((inside == 1) - taken, self.firsts)),
            finished(np.maximum.reduceat((inside > 0) - taken, self.firsts)),
        )

    def marginal(self, selection: Sequence[Array | None], shape: Sequence[int]) -> tuple[Sum, Sum]:
        """Flat bounds on the sums over a mask on each axis, for every cell of axes with None."""
        kept = [axis for axis, mask in enumerate(selection) if mask is None]
        size = math.prod(shape[axis] for axis in kept)
        if self._are_thin(kept):
            answers = np.zeros(len(self.pieces), np.int64)
            for axis in kept:
                answers = answers * shape[axis] + self.pieces[:, axis, 0]
            return self.sums(_covered(self.pieces, selection), answers, size)
        # A leaf that spans several answers may give all its rows, or none, to each of them.
        inside = _covered(self.leaves, selection)
        leaves = np.flatnonzero(inside)
        answers, whole = np.zeros(len(leaves), np.int64), inside == 1
        for axis in kept:
            starts, stops = self.leaves[:, axis].T
            whole &= stops - starts == 1
            widths = (stops - starts)[leaves]
            steps = np.arange(widths.sum()) - np.repeat(np.cumsum(widths) - widths, widths)
            leaves = leaves.repeat(widths)
            answers = answers.repeat(widths) * shape[axis] + starts[leaves] + steps

        def gathered(weights: Array) -> Sum:
            parts = (self.values, self.variances)
            return Sum(*(np.bincount(answers, (weights * p)[leaves], size) for p in parts))

        return gathered(whole), gathered(inside > 0)

    def _are_thin(self, axes: list[int]) -> bool:
        """Whether every measured box is one cell thick along `axes`."""
        if (np.diff(self.leaves[:, axes]) > 1).any():
            return False
        for owners, values, _ in self.early:
            places, seen = self.pieces[owners >= 0][:, axes, 0], np.zeros((len(values), len(axes)))
            seen[owners[owners >= 0]] = places
            if (seen[owners[owners >= 0]] != places).any():
                return False
        return True


def _covered(boxes: Array, selection: Sequence[Array | None]) -> Array:
    inside = np.ones(len(boxes))
    for axis, mask in enumerate(selection):
        if mask is not None:
            before, (starts, stops) = np.append(0, np.cumsum(mask)), boxes[:, axis].T
            inside *= (before[stops] - before[starts]) / (stops - starts)
    return inside
