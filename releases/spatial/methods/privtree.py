"""PrivTree on a grid of counts."""

import numpy as np

from dprelease.family import method
from dprelease.mechanisms.privtree import FAN_OUT
from dprelease.metering import Meter
from dprelease.metering.partition import group_sums
from dprelease.releases.spatial.boxes import Array, areas
from dprelease.releases.spatial.grid import Grid
from dprelease.releases.spatial.tree import BoxTree
from dprelease.releases.spatial.trusted import splitting


@method()
def privtree(meter: Meter, grid: Grid) -> BoxTree:
    """A quadtree that is deep where the rows are, with fresh counts for its leaves.

    After Zhang, Xiao and Xie (2016). Half of the budget buys the shape, whatever its height, and
    half the leaves' counts. A record is in one deepest node and one leaf: sensitivity 1 for both.
    """
    height = grid.height
    across, up = (_interleaved(size, height) for size in grid.shape)
    deepest = group_sums(grid.counts, 2 * across[:, None] + up, FAN_OUT**height)
    split = meter.measure(splitting, deepest, meter.left / 2)
    nodes, places, leaves = np.zeros(1, np.int64), np.zeros((1, 2), np.int64), []
    for depth, chosen in enumerate([*split, nodes[:0]]):
        divided = np.isin(nodes, chosen)
        edges = (places[~divided, :, None] + [0, 1]) * np.array(grid.shape)[:, None] >> depth
        leaves.append(edges[areas(edges) > 0])  # a side that is no power of 2 leaves gaps
        nodes = (FAN_OUT * nodes[divided, None] + np.arange(FAN_OUT)).ravel()
        places = (2 * places[divided, None] + list(np.ndindex(2, 2))).reshape(-1, 2)
    return grid.count_leaves(meter, np.concatenate(leaves).astype(np.int32))


def _interleaved(size: int, height: int) -> Array:
    """Each cell's place among the 2^height deepest slices, with a zero between its bits."""
    edges = np.arange(2**height + 1) * size >> height
    places = np.searchsorted(edges, np.arange(size), side="right") - 1
    bits = np.arange(height)
    return np.asarray((places[:, None] >> bits & 1) @ FAN_OUT**bits, dtype=np.int32)
