"""DPCube (Xiao, Xiong and Yuan 2010)."""

import math

import numpy as np

from dprelease.family import method
from dprelease.metering.partition import group_sums
from dprelease.releases.histogram.smoothing import evened
from dprelease.releases.histogram.task import Array, Estimate, Task, Traits

_MOST_DEPTH = 40


@method(Traits(most_cells=2**20))
def dpcube(task: Task) -> Estimate:
    """Noisy cells, cut into even boxes by a kd-tree, and each box measured again.

    Each measurement takes half of the budget at sensitivity 1. The boxes come from noisy cells.
    """
    meter = task.meter
    first = meter.noise(task.counts, meter.left / 2)
    values = first.values.astype(float).ravel()
    boxes = _kd_boxes(values, task.shape, first.variance * 1.5 * math.log(task.size + 1))
    sizes, sums = np.bincount(boxes), np.bincount(boxes, values)
    second = meter.noise(group_sums(task.counts, boxes, len(sizes)), meter.left)
    missed = (second.values.astype(float) - sums) / (sizes + 1)
    cells = evened(values, first.variance, boxes) + missed[boxes]
    return Estimate(cells.reshape(task.shape), details={"buckets": len(sizes)})


def _kd_boxes(values: Array, shape: tuple[int, ...], least_gain: float) -> Array:
    """Each cell's box. All boxes of a level are cut at once, where that removes most variance.

    It starts from a coarse grid, since thinly spread rows are hidden by the noise in the cells.
    """
    sides = [math.isqrt(size) for size in shape]
    coarse = [np.arange(size) * side // size for size, side in zip(shape, sides, strict=True)]
    boxes = np.asarray(np.ravel_multi_index(np.ix_(*coarse), sides)).ravel()
    count = math.prod(sides)
    cells = np.arange(len(values))  # of the boxes that may yet be cut
    for _ in range(_MOST_DEPTH):
        _, firsts, local = np.unique(boxes[cells], return_index=True, return_inverse=True)
        best, beyond = np.full(len(firsts), least_gain), np.zeros(len(cells), dtype=bool)
        for places in np.unravel_index(cells, shape):
            offsets = places - places[firsts][local]
            gains, cuts = _best_cuts(values[cells], local, offsets)
            beyond = np.where((gains > best)[local], offsets > cuts[local], beyond)
            best = np.maximum(best, gains)
        cut = best > least_gain
        if not cut.any():
            break
        boxes[cells[beyond]] = (count + np.cumsum(cut) - 1)[local[beyond]]
        count += int(cut.sum())
        cells = cells[cut[local]]
    return boxes


def _best_cuts(values: Array, boxes: Array, offsets: Array) -> tuple[Array, Array]:
    """For each box, the largest fall in squared error along one axis, and the slice it follows."""
    sizes = np.bincount(boxes)
    widths = np.zeros(len(sizes), dtype=np.int64)
    np.maximum.at(widths, boxes, offsets + 1)
    firsts, owners = np.cumsum(widths) - widths, np.repeat(np.arange(len(sizes)), widths)
    centred = values - (np.bincount(boxes, values) / sizes)[boxes]
    surplus = np.cumsum(np.bincount(firsts[boxes] + offsets, centred))
    surplus -= np.append(0, surplus)[firsts][owners]
    slices = np.arange(len(owners)) - firsts[owners]
    part = (slices + 1) / widths[owners]
    spread = sizes[owners] * part * (1 - part)
    gains = np.divide(surplus**2, spread, out=np.zeros(len(owners)), where=part < 1)
    winners = np.lexsort((-gains, owners))[firsts]
    return gains[winners], slices[winners]
