"""Ways to find the cells in which stays gather. Clustering then sees only noisy cells."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from dprelease.mechanisms.privtree import FAN_OUT
from dprelease.metering import Meter
from dprelease.releases.patterns.stays import TOUCHING, Cells, Stays
from dprelease.releases.patterns.trusted.codes import Array, best
from dprelease.releases.patterns.trusted.lattice import coordinates
from dprelease.releases.patterns.trusted.stays import growing, node_counts, occupied_cells

FALSE_CELLS = 0.25  # empty cells that are expected to pass for full ones, on a whole map
NEIGHBOURS = 8
SPLIT_SCALES = 1.5  # an empty node splits with probability 0.11, so empty branches die out
FLAT_LEVELS = 10  # that one measurement can span: about a million cells
MOST_CELLS = 2**22
COARSEST = 2  # levels above the finest: a larger leaf is too vague to be a place


def quadtree(meter: Meter, stays: Stays) -> Cells:
    """Split each node whose noisy count is high, level by level (Ho and Ruan 2011).

    A stay is in one node of each level, so a level has sensitivity 1. The levels above the cells
    share half of the budget, and the cells get the rest. The paper then clusters the raw points.
    """
    return _descend(meter, stays, range(1, stays.lattice.depth + 1))


def auto(meter: Meter, stays: Stays) -> Cells:
    """Count the cells with the whole budget. On a large map, first find the parts worth counting.

    A stay is in one node of each level that is counted, and the levels' shares add up.
    """
    depth = stays.lattice.depth
    if math.prod(stays.lattice.shape) <= MOST_CELLS:
        return _descend(meter, stays, [depth])
    steps = math.ceil((depth - FLAT_LEVELS) / (FLAT_LEVELS - 2))
    levels = np.linspace(min(FLAT_LEVELS, depth - 4), depth, steps + 1).round().astype(int)
    return _descend(meter, stays, levels.tolist())


def ild(meter: Meter, stays: Stays) -> Cells:
    """A tree that is deep where the stays are, with fresh counts for its small leaves.

    DP-ILD (Ho and Ruan 2013) scales noise by a smooth sensitivity, with no proof that covers its
    clustering. Here PrivTree buys the shape with half of the budget, whatever its depth. Leaves do
    not overlap, so their counts have sensitivity 1, and take the other half.
    """
    depth = stays.lattice.depth
    split = meter.measure(growing, occupied_cells(stays.records), stays.left(meter) / 2, depth)
    nodes, leaves, heights = np.zeros(1, np.int64), [], []
    for level, chosen in enumerate([*split, nodes[:0]]):
        if depth - level <= COARSEST:
            whole = np.setdiff1d(nodes, chosen)
            leaves.append(whole[stays.lattice.covers(whole, depth - level)])
            heights.append(np.full(len(leaves[-1]), depth - level))
        nodes = (FAN_OUT * chosen[:, None] + np.arange(FAN_OUT)).ravel()
    nodes, height = np.concatenate(leaves), np.concatenate(heights)
    order = np.argsort(nodes << 2 * height)
    return _full_cells(meter, stays, nodes[order], height[order])


def _descend(meter: Meter, stays: Stays, levels: Sequence[int]) -> Cells:
    lattice, share = stays.lattice, stays.left(meter) / (2 * max(len(levels) - 1, 1))
    nodes, above = np.zeros(1, np.int64), 0
    for level, below in zip(levels, [*levels[1:], None], strict=True):
        height = lattice.depth - level
        nodes = lattice.descendants(nodes, lattice.depth - above, height)
        if below is None or not len(nodes):
            break
        noisy = meter.noise(node_counts(stays.records, nodes, np.full(len(nodes), height)), share)
        fan_out = FAN_OUT ** (below - level)
        # Many children are costly to follow, so then only a few nodes may pass by luck.
        luck = SPLIT_SCALES if fan_out == FAN_OUT else math.log(max(len(nodes) / 4, 2))
        chosen = best(noisy.values, MOST_CELLS // fan_out)
        nodes = nodes[np.sort(chosen[noisy.values[chosen] > luck * noisy.noise.scale])]
        above = level
    return _full_cells(meter, stays, nodes, np.zeros(len(nodes), np.int64))


def _full_cells(meter: Meter, stays: Stays, nodes: Array, heights: Array) -> Cells:
    noisy = meter.noise(node_counts(stays.records, nodes, heights), stays.left(meter))

    def stand_out(rivals: int) -> Array:
        return noisy.values > noisy.noise.scale * math.log(max(rivals, 1) / (2 * FALSE_CELLS))

    def centres(chosen: Array) -> Array:
        return np.asarray((coordinates(nodes[chosen]) + 0.5) * (1 << heights[chosen, None]))

    full = stand_out(len(nodes))
    # A place spills into the cells around it. Those are few, so less evidence will do for them.
    likely = np.flatnonzero(stand_out(NEIGHBOURS))
    distances, _ = KDTree(centres(full)).query(centres(likely), distance_upper_bound=TOUCHING)
    full[likely[np.isfinite(distances)]] = True
    return Cells(nodes[full], heights[full], noisy.values[full], noisy.variance)
