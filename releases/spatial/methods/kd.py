"""Four kd-trees (Cormode et al. 2012). They differ only in where a box is cut."""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from dprelease.family import method
from dprelease.metering import Meter
from dprelease.releases.spatial.boxes import (
    Array,
    Division,
    Shape,
    bisect,
    owners,
    spread,
    subdivide,
    whole,
    widths,
)
from dprelease.releases.spatial.grid import Grid
from dprelease.releases.spatial.tree import BoxTree
from dprelease.releases.spatial.trusted import MAX_POSITION, balance, median_scores, position_sums

MOST_HEIGHT = 7  # levels of fan-out 4: a cut along each axis
CUTTING = Fraction(3, 10)  # the share of the budget that places the cuts

Cutter = Callable[[Array, int, int], Array]  # boxes, axis, depth -> widths of the first parts


@method()
def standard(meter: Meter, grid: Grid) -> BoxTree:
    """A kd-tree cut at private medians.

    The boxes of a level are disjoint, so its medians cost one share together, as do its counts.
    """
    height = _height(meter, grid)
    return grid.count_levels(meter, _grow(grid, height, _medians(meter, grid, height)))


@method()
def hybrid(meter: Meter, grid: Grid) -> BoxTree:
    """A kd-tree cut at private medians on its upper levels, and at midpoints below.

    Charged as `kd` is; midpoints are public.
    """
    height = _height(meter, grid)
    private = math.ceil(height / 2)
    medians = _medians(meter, grid, private)

    def cut(boxes: Array, axis: int, depth: int) -> Array:
        return medians(boxes, axis, depth) if depth < private else widths(boxes)[:, axis] // 2

    return grid.count_levels(meter, _grow(grid, height, cut))


@method()
def mean(meter: Meter, grid: Grid) -> BoxTree:
    """A kd-tree cut at noisy means.

    After Inan et al. (2010). Each cut takes a sum of positions, scaled within their box so that the
    sensitivity is `MAX_POSITION`, and a count with sensitivity 1. Counts are charged as for `kd`.
    """
    height = _height(meter, grid)
    share = CUTTING * meter.left / (2 * height)

    def cut(boxes: Array, axis: int, depth: int) -> Array:
        owner, offsets = _offsets(boxes, axis, grid.shape)
        sizes = widths(boxes)[:, axis]
        positions = MAX_POSITION * (2 * offsets + 1) // sizes[owner] - MAX_POSITION
        sums = meter.noise(position_sums(grid.counts, owner, positions, len(boxes)), share * 3 / 4)
        counts = grid.count(meter, boxes, share / 4)
        # The noise's scale in the divisor keeps the cut of a nearly empty box near its middle.
        rows = np.maximum(counts.values.astype(float), 0) + counts.noise.scale
        centres = np.clip(sums.values.astype(float) / rows / MAX_POSITION, -1, 1)
        return np.asarray(np.rint((centres + 1) / 2 * sizes), dtype=np.int64)

    return grid.count_levels(meter, _grow(grid, height, cut))


@method()
def cell(meter: Meter, grid: Grid) -> BoxTree:
    """A kd-tree cut at the medians of a noisy grid.

    The grid and the leaves each have sensitivity 1 and half of the budget. The cuts are free.
    """
    affordable = grid.affordable_boxes(meter)
    coarse = subdivide(whole(grid.shape).boxes, math.ceil(math.sqrt(affordable))).boxes
    noisy = grid.count(meter, coarse, meter.left / 2)
    estimate = spread(coarse, noisy.values.astype(float), grid.shape)

    def cut(boxes: Array, axis: int, depth: int) -> Array:
        slices, starts = _slices(boxes, axis, grid.shape)
        scores = balance(np.bincount(slices.ravel(), estimate.ravel()), starts)
        return np.array([row.argmax() + 1 for row in scores])

    return grid.count_leaves(meter, _grow(grid, _height_for(affordable, grid), cut)[-1].boxes)


def _height(meter: Meter, grid: Grid) -> int:
    return _height_for(grid.affordable_boxes(meter), grid)


def _height_for(boxes: float, grid: Grid) -> int:
    return max(1, min(round(math.log(boxes, 4)), MOST_HEIGHT, grid.height))


def _grow(grid: Grid, height: int, cut: Cutter) -> list[Division]:
    levels = [whole(grid.shape)]
    for depth in range(height):
        halves = bisect(levels[-1].boxes, 0, cut(levels[-1].boxes, 0, depth))
        quarters = bisect(halves.boxes, 1, cut(halves.boxes, 1, depth))
        levels.append(Division(quarters.boxes, halves.parents[quarters.parents]))
    return levels[1:]


def _medians(meter: Meter, grid: Grid, height: int) -> Cutter:
    share = CUTTING * meter.left / (2 * height)

    def cut(boxes: Array, axis: int, depth: int) -> Array:
        scores = median_scores(grid.counts, *_slices(boxes, axis, grid.shape))
        return meter.select_each(scores, share) + 1

    return cut


def _offsets(boxes: Array, axis: int, shape: Shape) -> tuple[Array, Array]:
    """For every cell, its box and how far into that box it lies along `axis`."""
    owner = owners(boxes, shape)
    return owner, np.indices(shape, np.int32, sparse=True)[axis] - boxes[owner, axis, 0]


def _slices(boxes: Array, axis: int, shape: Shape) -> tuple[Array, Array]:
    """Numbers the one-cell slices of all boxes in turn: each cell's slice, and each box's first."""
    owner, offsets = _offsets(boxes, axis, shape)
    starts = np.cumsum([0, *widths(boxes)[:, axis]], dtype=np.int32)
    return starts[owner] + offsets, starts
