"""Trees over a line of cells: what to measure, how to get the cells back, and with what error.

Levels run upwards from the cells. `starts[k]` holds the first child, on level k, of each node on
level k + 1. The top level may have several nodes. Variances are in units of one measurement's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # which loads `sparse` when it is first used
from numpy.typing import NDArray

from dprelease.releases.common.trusted import Matrix

Array = NDArray[Any]


def regular_starts(size: int, fanout: int, top: int = 1) -> list[Array]:
    """Levels that group `fanout` nodes each, until at most `top` are left."""
    starts = []
    while size > top:
        starts.append(np.arange(0, size, fanout))
        size = len(starts[-1])
    return starts


def to_children(values: Array, starts: Array, children: int) -> Array:
    return np.repeat(values, np.diff(starts, append=children), axis=0)


@dataclass(frozen=True, eq=False)
class TreeNoise:
    """The errors that least squares leaves.

    `variances` are those of each node's estimate from its own subtree. A node's final error is
    shared among its children in proportion to theirs, and what they add to it sums to zero.
    """

    starts: list[Array]
    variances: list[Array]

    def of_sum(self, weights: Array) -> float:
        total = 0.0
        for starts, variances in zip(self.starts, self.variances, strict=False):
            means = np.add.reduceat(weights * variances, starts)
            means /= np.add.reduceat(variances, starts)
            total += variances @ (weights - to_children(means, starts, len(weights))) ** 2
            weights = means
        return float(total + self.variances[-1] @ weights**2)

    def of_cells(self) -> Array:
        final = self.variances[-1]
        for starts, own in zip(self.starts[::-1], self.variances[-2::-1], strict=True):
            shares = own / to_children(np.add.reduceat(own, starts), starts, len(own))
            final = shares**2 * to_children(final, starts, len(own)) + own * (1 - shares)
        return final


@dataclass(frozen=True, eq=False)
class WeightedTree:
    """Measures each node's total times its whole weight. Only cells must weigh more than 0."""

    starts: list[Array]
    weights: list[Array]

    @classmethod
    def even(cls, size: int, starts: list[Array]) -> "WeightedTree":
        return cls(starts, [np.ones(nodes, np.int64) for nodes in (size, *map(len, starts))])

    def matrix(self) -> Matrix:
        size = len(self.weights[0])
        firsts, blocks = np.arange(size), []
        for starts, weights in zip([firsts, *self.starts], self.weights, strict=True):
            firsts = firsts[starts]
            lengths, entries = np.diff(firsts, append=size), to_children(weights, firsts, size)
            ends = np.cumsum(lengths[weights > 0])
            rows = entries[entries > 0], np.flatnonzero(entries), np.append(0, ends)
            blocks.append(scipy.sparse.csr_array(rows, shape=(len(ends), size)))
        return scipy.sparse.vstack(blocks, format="csr")

    @cached_property
    def noise(self) -> TreeNoise:
        variances = [1.0 / self.weights[0] ** 2]
        for starts, weights in zip(self.starts, self.weights[1:], strict=True):
            variances.append(1 / (1 / np.add.reduceat(variances[-1], starts) + weights**2))
        return TreeNoise(self.starts, variances)

    def solve(self, measured: Array) -> Array:
        """Least squares for each column, in one pass up and one down (Hay et al. 2010)."""
        levels = np.split(measured, np.cumsum([np.count_nonzero(w) for w in self.weights])[:-1])
        variances = [level[:, None] for level in self.noise.variances]
        estimates = [levels[0] / self.weights[0][:, None]]
        below = []
        for level, starts in enumerate(self.starts, 1):
            total = np.add.reduceat(estimates[-1], starts)
            variance = np.add.reduceat(variances[level - 1], starts)
            weights, evidence = self.weights[level], total / variance
            evidence[weights > 0] += weights[weights > 0, None] * levels[level]
            estimates.append(evidence * variances[level])
            below.append((total, variance))
        final = estimates.pop()
        for level in reversed(range(len(self.starts))):
            (total, variance), own = below[level], estimates[level]
            misses = to_children((final - total) / variance, self.starts[level], len(own))
            final = own + variances[level] * misses
        return np.asarray(final)


@dataclass(frozen=True)
class Haar:
    """Measures the total, then from the top down each node's left half less its right half.

    A last node without a sibling is passed up as it is, so no size needs padding.
    """

    size: int

    @cached_property
    def _nodes(self) -> list[int]:
        """The number on each level."""
        return [self.size, *map(len, regular_starts(self.size, 2))]

    def matrix(self) -> Matrix:
        blocks = [scipy.sparse.csr_array(np.ones((1, self.size), np.int64))]
        for level in reversed(range(len(self._nodes) - 1)):
            pairs = self._nodes[level] // 2
            ends = np.minimum(np.arange(pairs + 1, dtype=np.int32) << (level + 1), self.size)
            cells = np.arange(ends[-1], dtype=np.int32)
            signs = 1 - 2 * ((cells >> level) & 1).astype(np.int64)
            blocks.append(scipy.sparse.csr_array((signs, cells, ends), shape=(pairs, self.size)))
        return scipy.sparse.vstack(blocks, format="csr")

    @property
    def noise(self) -> TreeNoise:
        # A measured difference says as much about a split as two halves of half its variance.
        variances = [np.full(nodes, 0.5) for nodes in self._nodes[:-1]]
        return TreeNoise(regular_starts(self.size, 2), [*variances, np.ones(1)])

    def solve(self, measured: Array) -> Array:
        totals = measured[:1]
        for nodes in self._nodes[-2::-1]:
            pairs = nodes // 2
            gaps = measured[len(totals) : nodes]
            halves = np.stack([totals[:pairs] + gaps, totals[:pairs] - gaps], axis=1) / 2
            totals = np.concatenate([halves.reshape(2 * pairs, -1), totals[pairs:]])
        return totals
