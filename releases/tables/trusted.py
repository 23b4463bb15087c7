"""All the code of table sets that sees private values. Counts are flat, the first axis slowest."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.mechanisms.arithmetic import magnitude, widened
from dprelease.metering import Keyed, Sensitivity, statistic, transform

Integers = NDArray[Any]


@transform()
def regrouped_counts(found: Keyed, groups: Sequence[Integers]) -> Integers:
    """Counts over groups of each axis's cells. A record's cell is in one group on each axis."""
    places, size = np.zeros(len(found.counts), dtype=np.int64), 1
    for cells, group in zip(found.keys, groups, strict=True):
        width = int(group.max()) + 1
        places, size = places * width + group[cells], size * width
    amounts = widened(found.counts, magnitude(found.counts) * len(places))
    counts = np.zeros(size, dtype=amounts.dtype)
    np.add.at(counts, places, amounts)
    return counts


@transform()
def sibling_sums(counts: Integers, before: int, widths: Integers) -> Integers:
    """Sums of runs of `widths` cells along one axis. A record's cell is in one run."""
    blocks = counts.reshape(before, widths.sum(), -1)
    return np.asarray(np.add.reduceat(blocks, widths.cumsum() - widths, axis=1).ravel())


def centring(widths: Integers) -> tuple[int, Integers]:
    """Whole numbers L and b, one b for each run, such that b/L is nearest to 1/width."""
    scale = int(widths.max())
    return scale, (2 * scale + widths) // (2 * widths)


def centred_sensitivity(widths_by_axis: Sequence[Integers]) -> Sensitivity:
    squared = 1
    for widths in map(np.unique, widths_by_axis):
        scale, shares = centring(widths)
        pairs = zip(widths.tolist(), shares.tolist(), strict=True)
        squared *= max((scale - b) ** 2 + (width - 1) * b**2 for width, b in pairs)
    return Sensitivity(l2_squared=squared)


@statistic(centred_sensitivity)
def centred_counts(counts: Integers, widths_by_axis: Sequence[Integers]) -> Integers:
    """Along each axis in turn, L times each count less b times the sum of its run.

    Along one axis, a record adds L − b to its own cell and takes b from the others of its run.
    Over all axes it adds the outer product of those vectors, whose squared norms multiply.
    """
    growth = math.prod(2 * int(widths.max()) for widths in widths_by_axis)
    values, before = widened(counts, magnitude(counts) * len(counts) * growth), 1
    for widths in widths_by_axis:
        scale, shares = centring(widths)
        blocks = values.reshape(before, widths.sum(), -1)
        sums = np.add.reduceat(blocks, widths.cumsum() - widths, axis=1) * shares[:, None]
        values, before = scale * blocks - sums.repeat(widths, axis=1), before * int(widths.sum())
    return values.ravel()
