"""Uniform and adaptive grids (Qardaji, Yang and Li 2013), sized by a noisy number of rows."""

import math
from dataclasses import replace

import numpy as np

from dprelease.family import method
from dprelease.metering import Meter
from dprelease.releases.inference.readings import Pass, Readings
from dprelease.releases.spatial.boxes import owners, subdivide, whole
from dprelease.releases.spatial.grid import ROWS_PER_BOX, Grid
from dprelease.releases.spatial.tree import BoxTree, reconcile


@method()
def uniform(meter: Meter, grid: Grid) -> BoxTree:
    """One even grid, as fine as the number of rows and epsilon allow.

    The total and the boxes each have sensitivity 1, and their shares add up.
    """
    # Boxes are a whole number of cells wide. Rounding that down errs towards noise, not bias.
    width = max(1, int(max(grid.shape) / math.sqrt(grid.affordable_boxes(meter))))
    side = math.ceil(max(grid.shape) / width)
    return grid.count_leaves(meter, subdivide(whole(grid.shape).boxes, side).boxes)


@method()
def adaptive(meter: Meter, grid: Grid) -> BoxTree:
    """A coarse grid whose boxes are divided again according to their noisy counts.

    The total and both grids each have sensitivity 1, and their shares add up.
    """
    side = max(10, math.ceil(math.sqrt(grid.affordable_boxes(meter)) / 4))
    coarse = subdivide(whole(grid.shape).boxes, side)
    first = grid.count(meter, coarse.boxes, meter.left / 2)
    wanted = 2 * first.values.astype(float) / (ROWS_PER_BOX * grid.scale(meter, meter.left))
    fine = subdivide(coarse.boxes, np.ceil(np.sqrt(np.maximum(wanted, 1))))
    second = grid.count(meter, fine.boxes, meter.left)
    levels = [(coarse, first), (fine, second)]
    passes = [
        Pass(level.boxes, owners(level.boxes, grid.shape), got.values, got.variance, level is fine)
        for level, got in levels
    ]
    return replace(reconcile(grid.shape, levels), layers=[], readings=Readings.of(passes))
