"""Quadtrees: every box that is divided is cut into four at its middle."""

import math

import numpy as np

from dprelease.family import method
from dprelease.metering import Meter
from dprelease.releases.spatial.boxes import owners, subdivide, whole
from dprelease.releases.spatial.grid import Grid
from dprelease.releases.spatial.tree import BoxTree

HEIGHT = 8
DENSE = 2  # noise scales that a box's count must pass, for the map of dense places


@method()
def quadtree(meter: Meter, grid: Grid) -> BoxTree:
    """A full quadtree with more budget on its lower levels, made consistent by least squares.

    After Cormode et al. (2012). Each level has sensitivity 1, and the levels' shares add up.
    """
    levels = [subdivide(whole(grid.shape).boxes, 2)]
    while len(levels) < min(HEIGHT, grid.height):
        levels.append(subdivide(levels[-1].boxes, 2))
    return grid.count_levels(meter, levels)


@method()
def sea(meter: Meter, grid: Grid) -> BoxTree:
    """A quadtree that merges sparse regions, from a noisy map of dense and sparse places.

    After Fan, Xiong and Sunderam (2013), whose map is public: here it costs a fifth of the budget.
    Dense regions are not merged, since their counts are far from even. The total, the map and
    the final boxes each have sensitivity 1, and their shares add up.
    """
    height = min(math.ceil(math.log(grid.affordable_boxes(meter), 4)) + 1, grid.height)
    levels = [whole(grid.shape)]
    for _ in range(height):
        levels.append(subdivide(levels[-1].boxes, 2))
    places = grid.count(meter, levels[-1].boxes, meter.left / 5)
    dense = (places.values > DENSE * places.noise.scale)[owners(levels[-1].boxes, grid.shape)]
    boxes = levels[0].boxes
    for _ in range(height):
        holds_dense = np.bincount(owners(boxes, grid.shape)[dense], minlength=len(boxes)) > 0
        boxes = subdivide(boxes, 1 + holds_dense).boxes
    return grid.count_leaves(meter, boxes)
