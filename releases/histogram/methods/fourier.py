"""Consistent marginals (Barak, Chaudhuri, Dwork, Kale, McSherry and Talwar 2007)."""

import math
from fractions import Fraction

import numpy as np

from dprelease.family import method
from dprelease.releases.common.trusted import along, transformed
from dprelease.releases.common.workload import closure
from dprelease.releases.histogram.smoothing import fit_marginals
from dprelease.releases.histogram.task import Estimate, Task, Traits
from dprelease.releases.inference.trees import Haar

_MOST_SUBSETS = 2048
_MOST_WORK = 2**28  # subsets times cells


def _most_cells(wanted: list[tuple[int, ...]]) -> int:
    """Each subset of each marginal takes a pass over the table."""
    subsets = sum(2 ** len(axes) for axes in wanted)
    return 0 if subsets > _MOST_SUBSETS else min(2**20, _MOST_WORK // subsets)


@method(Traits(most_cells=_most_cells))
def fourier(task: Task) -> Estimate:
    """Marginals that agree with each other, from one non-negative table.

    It measures the parity sums of every subset of each marginal, all at one noise scale. A column
    of n values has ⌈log₂ n⌉ levels of Haar differences in place of one parity, so a subset's
    sensitivity is the product of its columns' levels, and the whole is the sum over subsets.
    """
    wanted = task.workload.axis_sets(task.shape)
    wavelets = [Haar(size) for size in task.shape]
    matrices = [wavelet.matrix() for wavelet in wavelets]
    levels = [(size - 1).bit_length() for size in task.shape]
    costs = {part: math.prod(levels[axis] for axis in part) for part in closure(wanted)}
    unit = task.meter.left * Fraction(1, sum(costs.values()))
    table = np.zeros(task.shape)
    for part, cost in costs.items():
        if cost:
            rows = tuple(slice(1, None) if a in part else slice(1) for a in range(table.ndim))
            chosen = [matrix[some] for matrix, some in zip(matrices, rows, strict=True)]
            table[rows] = task.meter.noise(transformed(task.counts, chosen), unit * cost).values
    for axis, wavelet in enumerate(wavelets):
        table = along(table, axis, wavelet.solve)
    return Estimate(fit_marginals(table, wanted, np.ones(task.shape)))
