"""Nested partitions of each dimension, and the lattice of the marginals over their levels.

A dimension's *atoms* are the cells of its finest axis. A partition numbers the group of each atom.
A *marginal* names one level of each dimension, where level 0 sums the dimension out. Its counts
are held flat, the first dimension slowest; several sets of counts may be interleaved.

Every marginal is a sum of *residuals*, one for each marginal at or below it: that marginal's
counts less the mean of their siblings, along each of its dimensions (Xiao et al. 2023).
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]
Marginal = tuple[int, ...]
Counts = dict[Marginal, Array]


def refine(first: Array, *others: Array) -> Array:
    """The coarsest partition that refines them all, numbered with the first slowest."""
    groups = np.unique(first, return_inverse=True)[1]
    for other in others:
        groups = np.unique(groups * (other.max() + 2) + other + 1, return_inverse=True)[1]
    return np.asarray(groups)


def examples(partition: Array) -> Array:
    """One atom of each group."""
    return np.unique(partition, return_index=True)[1]


def indicator(cells: Array, size: int) -> Any:
    """The matrix that sums each position into its cell. A negative cell leaves it out."""
    inside = np.flatnonzero(cells >= 0)
    return sparse.csr_array((np.ones(len(inside)), (cells[inside], inside)), (size, len(cells)))


class Hierarchy:
    """Levels from the total down, each refining the last. Siblings are numbered in a run."""

    def __init__(self, atoms: int, partitions: Iterable[Array]) -> None:
        self.levels = [np.zeros(atoms, dtype=np.int64)]
        for partition in partitions:
            if (level := refine(self.levels[-1], partition)).max() > self.levels[-1].max():
                self.levels.append(level)
        self.examples = [examples(level) for level in self.levels]
        self.sizes = [len(atoms) for atoms in self.examples]
        # For each level, the number of children of each node of the level above.
        self.widths = [
            np.bincount(self._ancestors(n, max(n - 1, 0))) for n in range(len(self.levels))
        ]
        self._overlaps: dict[tuple[bytes, bytes, int, int, int, int], Array] = {}

    def level_of(self, cells: Array) -> int:
        """The first level at which no node spans two of these cells."""
        return next(
            number
            for number, level in enumerate(self.levels)
            if (cells[self.examples[number]][level] == cells).all()
        )

    def covariances(
        self, one: Array, other: Array, size: int, measured: int, levels: Sequence[int]
    ) -> Array:
        """What unit noise on the nodes of level `measured` does to two sets of `size` cells.

        Entry [a, b, k] is the covariance between the error that reaches cell k of `one` through
        the residual of `levels[a]`, and that which reaches it in `other` through `levels[b]`.
        """

        def overlap(a: int, b: int) -> Array:
            key = one.tobytes(), other.tobytes(), size, a, b, measured
            if key not in self._overlaps:
                self._overlaps[key] = self._overlap(one, other, size, a, b, measured)
            return self._overlaps[key]

        return np.array(
            [
                [
                    overlap(a, b) - overlap(a - 1, b) - overlap(a, b - 1) + overlap(a - 1, b - 1)
                    for b in levels
                ]
                for a in levels
            ]
        )

    def _overlap(self, one: Array, other: Array, size: int, a: int, b: int, measured: int) -> Array:
        """The same covariance, for errors that are summed to levels a and b and spread back."""
        if min(a, b) < 0:
            return np.zeros(size)
        if a > b:
            return self._overlap(other, one, size, b, a, measured)
        last = len(self.levels) - 1
        noise = np.bincount(self._ancestors(measured, b))[self._ancestors(last, b)]
        # Each side is summed for every pair of a cell and a node of level a. Cell −1 comes first.
        pairs = (np.array([one, other])[:, self.examples[last]] + 1) * self.sizes[a]
        found, places = np.unique((pairs + self._ancestors(last, a)).ravel(), return_inverse=True)
        left, right = (
            np.bincount(at, amounts, len(found))
            for at, amounts in zip(
                np.split(places, 2), (self._parts(a), self._parts(b) * noise), strict=True
            )
        )
        return np.bincount(found // self.sizes[a], left * right, size + 1)[1:]

    def _parts(self, level: int) -> Array:
        """Each leaf's part of its ancestor at this level, if every node splits evenly."""
        last = len(self.levels) - 1
        parts = np.ones(self.sizes[last])
        for lower in range(level + 1, last + 1):
            parts = parts / self.widths[lower][self._ancestors(last, lower - 1)]
        return parts

    def _ancestors(self, level: int, above: int) -> Array:
        return np.asarray(self.levels[above][self.examples[level]])


class Step(NamedTuple):
    """From a marginal to the one that is a level higher in one dimension."""

    parent: Marginal
    before: int  # the cells of the slower dimensions
    widths: Array

    def sum(self, counts: Array) -> Array:
        blocks = counts.reshape(self.before, self.widths.sum(), -1)
        if len(self.widths) == 1:
            return np.asarray(blocks.sum(axis=1).ravel())
        return np.add.reduceat(blocks, self.widths.cumsum() - self.widths, axis=1).ravel()

    def repeat(self, sums: Array) -> Array:
        return sums.reshape(self.before, len(self.widths), -1).repeat(self.widths, axis=1).ravel()

    def per_child(self, sums: Array) -> Array:
        blocks = sums.reshape(self.before, len(self.widths), -1)
        return np.asarray(blocks / self.widths[:, None]).ravel()


@dataclass(frozen=True)
class Lattice:
    hierarchies: Sequence[Hierarchy]

    def shape(self, marginal: Marginal) -> dict[int, int]:
        """The size of each dimension that the marginal keeps."""
        return {d: self.hierarchies[d].sizes[level] for d, level in enumerate(marginal) if level}

    def size(self, marginal: Marginal) -> int:
        return math.prod(self.shape(marginal).values())

    def groups(self, marginal: Marginal) -> dict[int, Array]:
        return {d: self.hierarchies[d].levels[n] for d, n in enumerate(marginal) if n}

    def examples(self, marginal: Marginal) -> dict[int, Array]:
        return {d: self.hierarchies[d].examples[n] for d, n in enumerate(marginal) if n}

    def step(self, marginal: Marginal, dimension: int) -> Step:
        level = marginal[dimension]
        return Step(
            (*marginal[:dimension], level - 1, *marginal[dimension + 1 :]),
            self.size(marginal[:dimension]),
            self.hierarchies[dimension].widths[level],
        )

    def steps(self, marginal: Marginal) -> list[Step]:
        return [self.step(marginal, d) for d, level in enumerate(marginal) if level]

    def route(self, source: Marginal, targets: Iterable[Marginal]) -> list[tuple[Marginal, Step]]:
        """Steps that reach every target, each from `source` or from where an earlier one ended."""
        found: dict[Marginal, tuple[Marginal, Step]] = {}
        for marginal in targets:
            while marginal != source and marginal not in found:
                d = next(d for d, level in enumerate(marginal) if level < source[d])
                child = (*marginal[:d], marginal[d] + 1, *marginal[d + 1 :])
                found[marginal] = child, self.step(child, d)
                marginal = child
        return [found[marginal] for marginal in sorted(found, reverse=True)]

    def centred(self, counts: Array, marginal: Marginal) -> Array:
        """The marginal's own residual."""
        for step in self.steps(marginal):
            counts = counts - step.repeat(step.per_child(step.sum(counts)))
        return counts

    def synthesised(self, residuals: Counts) -> Counts:
        """Every marginal, from the residuals of all of them."""
        counts = dict(residuals)
        for marginal, step in self._sweep(residuals):
            counts[marginal] = counts[marginal] + step.repeat(step.per_child(counts[step.parent]))
        return counts

    def analysed(self, gradients: Counts) -> Counts:
        """The transpose of `synthesised`."""
        sums = dict(gradients)
        for marginal, step in reversed(self._sweep(gradients)):
            sums[step.parent] = sums[step.parent] + step.per_child(step.sum(sums[marginal]))
        return sums

    def _sweep(self, marginals: Iterable[Marginal]) -> list[tuple[Marginal, Step]]:
        order = sorted((d, m) for m in marginals for d, level in enumerate(m) if level)
        return [(marginal, self.step(marginal, d)) for d, marginal in order]


def below(marginal: Marginal) -> Iterator[Marginal]:
    """The marginal and all that can be summed from it, the total first."""
    return itertools.product(*(range(level + 1) for level in marginal))


def covers(fine: Marginal, coarse: Marginal) -> bool:
    return all(map(int.__ge__, fine, coarse))


def finest(marginals: Iterable[Marginal]) -> list[Marginal]:
    """Those that no other covers."""
    kept: list[Marginal] = []
    for marginal in sorted(set(marginals), reverse=True):
        if not any(covers(other, marginal) for other in kept):
            kept.append(marginal)
    return kept
