"""Private stay points, counted on a public lattice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from dprelease.engines.base import Table
from dprelease.mechanisms import Mechanism, Randomness
from dprelease.mechanisms.privtree import FAN_OUT, PrivTree
from dprelease.metering import Keyed, Sensitivity, calibration, statistic, transform
from dprelease.releases.patterns.trusted.codes import Array
from dprelease.releases.patterns.trusted.lattice import METRES_PER_DEGREE, Lattice


@transform(lambda columns, lattice, metres, minutes, most: most)
def stay_cells(
    table: Table, columns: Sequence[str], lattice: Lattice, metres: float, minutes: float, most: int
) -> Array:
    """Each unit as the cells of its `most` longest stays, the earlier first among equals.

    A unit's points are put in order of time and then of position, and a stay never spans two
    units. So its stays depend on its own rows alone. Equal rows count once. Points off the map
    were clamped to its edge, where they would seem to stand still, so stays there are dropped.
    """
    from dprelease.releases.patterns.trusted.tracks import stay_points  # numba is slow to import

    x, y, times = (table.columns[name] for name in columns)
    rows = np.lexsort((y, x, times, table.unit))
    units, lengths, points = stay_points(
        table.unit[rows],
        times[rows],
        x[rows].astype(float),
        y[rows].astype(float),
        metres / METRES_PER_DEGREE,
        minutes * 60e6,
    )
    inside = ((points > lattice.corner) & (points < lattice.far_corner)).all(axis=1)
    units, lengths, points = units[inside], lengths[inside], points[inside]
    order = np.lexsort((-lengths, units))
    kept = order[np.arange(len(units)) - np.searchsorted(units, units) < most]
    return np.sort(lattice.cells(points[kept]))


def counts_in(cells: Array, nodes: Array, heights: Array) -> Array:
    firsts, lasts = nodes << 2 * heights, nodes + 1 << 2 * heights
    # Each node starts no earlier than those before it end, so none can overlap another.
    lasts = np.maximum.accumulate(lasts)
    firsts[1:] = np.maximum(firsts[1:], lasts[:-1])
    return np.asarray(np.searchsorted(cells, lasts) - np.searchsorted(cells, firsts))


@statistic(Sensitivity(l1=1, monotone=True))
def node_counts(cells: Array, nodes: Array, heights: Array) -> Array:
    """The stays under each of some nodes, given in the order of their cells.

    `counts_in` trims any node that overlaps an earlier one, so a stay is counted at most once.
    """
    return counts_in(cells, nodes, heights)


@statistic(Sensitivity(l1=1, monotone=True))
def occupied_cells(cells: Array) -> Keyed:
    """The counts of all cells, with the zeros left out. A stay is in one cell."""
    keys, counts = np.unique(cells, return_counts=True)
    return Keyed([keys], counts)


@dataclass(frozen=True, kw_only=True)
class SparsePrivTree(PrivTree):
    """PrivTree's own decisions, on a tree too deep to list: a cell that is left out counts 0."""

    depth: int

    def __call__(self, values: Keyed, randomness: Randomness | None = None) -> list[Array]:  # type: ignore[override]
        cells, random = np.repeat(values.keys[0], values.counts), randomness or Randomness()
        nodes, split = np.zeros(1, np.int64), []
        for level in range(self.depth):
            counts = counts_in(cells, nodes, np.full(len(nodes), self.depth - level))
            split.append(nodes[self._splits(counts, level, random)])
            nodes = (FAN_OUT * split[-1][:, None] + np.arange(FAN_OUT)).ravel()
        return split


@calibration
def growing(epsilon: Fraction, bound: Sensitivity, depth: int) -> Mechanism[Keyed, list[Array]]:
    """A unit that moves counts by `l1` is that many additions or removals of a stay."""
    return SparsePrivTree(epsilon=epsilon, sensitivity=math.ceil(bound.bound("l1")), depth=depth)
